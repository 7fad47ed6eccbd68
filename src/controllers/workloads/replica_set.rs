//! Keeps a number of like pods.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/replicaset/replica_set.go and pkg/controller/controller_utils.go.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::PodAction;
use crate::cluster::{Cluster, NodeId, Phase, Pod, PodId, Workload};
use crate::objects::Time;

pub fn reconcile(cluster: &Cluster, workload: &Workload, now: Time) -> Vec<PodAction> {
    let recreated = workload.vacancies.iter().map(|&pod| PodAction::Recreate(pod));
    match workload.replicas.checked_sub(workload.active) {
        Some(missing) => recreated.chain(std::iter::repeat(PodAction::Create)).take(missing as usize).collect(),
        None => first_to_go(cluster, workload, workload.active - workload.replicas, |_| true, now)
            .map(PodAction::ScaleDown)
            .collect(),
    }
}

/// ReplicaSets sort once and delete from the front, so the most crowded nodes are cleared whole and zones are ignored.
pub fn first_to_go<F: Fn(PodId) -> bool>(
    cluster: &Cluster,
    workload: &Workload,
    count: u32,
    among: F,
    now: Time,
) -> impl Iterator<Item = PodId> + use<F> {
    let active = workload.pods.iter().map(|&id| (id, &cluster.pods[id])).filter(|(_, pod)| pod.is_active());
    let (mut pods, mut crowding) = (Vec::new(), FxHashMap::<Option<NodeId>, u32>::default());
    for (id, pod) in active.take_while(|_| count > 0) {
        *crowding.entry(pod.node).or_default() += 1;
        pods.extend(among(id).then_some((id, pod)));
    }
    let standing = |(id, pod): (PodId, &Pod)| {
        let progress = (pod.node.is_some(), pod.phase == Phase::Running, pod.is_ready());
        ((progress, cluster.shapes[pod.shape].deletion_cost, Reverse(crowding[&pod.node])), id)
    };
    let mut pods = Vec::from_iter(pods.into_iter().map(standing));
    if let Some(last) = (count as usize).checked_sub(1).filter(|&last| last < pods.len() && !cluster.plain) {
        let cut = pods.select_nth_unstable(last).1.0;
        pods.retain(|&(standing, _)| standing <= cut);
    }
    // Ages are compared by the logarithm of their nanoseconds, and within one step the uid decides.
    let age = |since: Time| (i128::from((now - since).as_micros()) * 1000).checked_ilog2();
    let rank = |(standing, id): (_, PodId)| {
        let pod = &cluster.pods[id];
        (standing, (pod.ready_since.and_then(age), Reverse(pod.restarts), age(pod.created), pod.uid), id)
    };
    let mut ranks = BinaryHeap::from_iter(pods.into_iter().map(rank).map(Reverse));
    std::iter::from_fn(move || ranks.pop()).take(count as usize).map(|Reverse((.., id))| id)
}
