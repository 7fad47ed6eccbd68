//! Keeps a number of like pods.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/replicaset/replica_set.go and pkg/controller/controller_utils.go.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::PodAction;
use crate::cluster::{Cluster, NodeId, Phase, PodId, Workload};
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
    let mut pods: Vec<_> =
        workload.pods.iter().copied().filter(|&pod| count > 0 && cluster.pods[pod].is_active()).collect();
    let mut crowding = FxHashMap::<Option<NodeId>, u32>::default();
    pods.iter().for_each(|&pod| *crowding.entry(cluster.pods[pod].node).or_default() += 1);
    // Ages are compared by the logarithm of their nanoseconds, and within one step the uid decides.
    let age = |since: Time| (i128::from((now - since).as_micros()) * 1000).checked_ilog2();
    pods.retain(|&pod| among(pod));
    pods.sort_by_cached_key(|&id| {
        let pod = &cluster.pods[id];
        let progress = (pod.node.is_some(), pod.phase == Phase::Running, pod.is_ready());
        let seniority = (pod.ready_since.and_then(age), Reverse(pod.restarts), age(pod.created), pod.uid);
        (progress, cluster.shape_of(id).deletion_cost, Reverse(crowding[&pod.node]), seniority)
    });
    pods.into_iter().take(count as usize)
}
