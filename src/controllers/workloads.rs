//! The controllers that make and remove pods: ReplicaSets, Deployments, StatefulSets and DaemonSets.
//!
//! Upstream: kubernetes/kubernetes, `pkg/controller/replicaset/replica_set.go`, `pkg/controller/deployment/rolling.go`,
//! `pkg/controller/statefulset/stateful_set_control.go` and `pkg/controller/daemon/daemon_controller.go`.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::cluster::{Cluster, NodeId, Phase, PodId, RolloutStyle, Workload, WorkloadId};
use crate::objects::{ControllerSpec, Effect, Portion, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodAction {
    Create,
    CreateOrdinal(u32),
    CreateOn(NodeId),
    /// A copy of a pod that was lost.
    Recreate(PodId),
    ScaleDown(PodId),
    /// Deletes a pod of an old revision.
    Retire(PodId),
}

pub fn reconcile(cluster: &Cluster, id: WorkloadId, now: Time) -> Vec<PodAction> {
    let workload = &cluster.workloads[id];
    let recreated = workload.vacancies.iter().map(|&pod| PodAction::Recreate(pod));
    match (workload.kind.rollout_style(), workload.object.as_ref().map(|object| &object.spec)) {
        _ if workload.deleted => Vec::new(),
        _ if workload.traced => recreated.collect(),
        (Some(RolloutStyle::ByNode), spec) => {
            spec.map(|spec| daemon_rollout(cluster, workload, spec)).unwrap_or_default()
        }
        (Some(RolloutStyle::ByOrdinal), spec) => stateful_set(cluster, workload, spec),
        (Some(RolloutStyle::Surging), Some(spec)) if workload.outdated > 0 || spec.strategy.kind == "Recreate" => {
            rollout(cluster, workload, spec, now)
        }
        _ => match workload.replicas.checked_sub(workload.active) {
            Some(missing) => recreated.chain(std::iter::repeat(PodAction::Create)).take(missing as usize).collect(),
            None => first_to_go(cluster, workload, workload.active - workload.replicas, |_| true, now)
                .map(PodAction::ScaleDown)
                .collect(),
        },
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

fn rollout(cluster: &Cluster, workload: &Workload, spec: &ControllerSpec, now: Time) -> Vec<PodAction> {
    let is_old = |pod: PodId| cluster.pods[pod].revision != workload.revision;
    let (replicas, current) = (workload.replicas, workload.active - workload.outdated);
    let (room, retiring) = if spec.strategy.kind == "Recreate" {
        (if workload.pods.iter().any(|&pod| is_old(pod)) { 0 } else { replicas }, workload.outdated)
    } else {
        let (limits, quarter) = (&spec.strategy.rolling_update, Portion::Percent(25));
        let surge = workload.rollout_limits.max_surge.or(limits.max_surge).unwrap_or(quarter).rounded_up(replicas);
        let unavailable = workload.rollout_limits.max_unavailable.or(limits.max_unavailable);
        let unavailable = unavailable.unwrap_or(quarter).rounded_down(replicas).max(u32::from(surge == 0));
        let starting = workload
            .pods
            .iter()
            .filter(|&&pod| !is_old(pod) && cluster.pods[pod].is_active() && !cluster.pods[pod].is_ready());
        let needed = replicas.saturating_sub(unavailable) + starting.count() as u32;
        (replicas.saturating_add(surge).saturating_sub(workload.active), workload.active.saturating_sub(needed))
    };
    let created = std::iter::repeat_n(PodAction::Create, replicas.saturating_sub(current).min(room) as usize);
    let surplus = first_to_go(cluster, workload, current.saturating_sub(replicas), |pod| !is_old(pod), now)
        .map(PodAction::ScaleDown);
    let retired = first_to_go(cluster, workload, retiring.min(workload.outdated), is_old, now).map(PodAction::Retire);
    created.chain(surplus).chain(retired).collect()
}

fn stateful_set(cluster: &Cluster, workload: &Workload, spec: Option<&ControllerSpec>) -> Vec<PodAction> {
    let in_order = spec.is_some_and(|spec| spec.pod_management_policy != "Parallel");
    let mut pods: Vec<_> = workload.pods.iter().map(|&id| (cluster.pods[id].ordinal.unwrap_or(0), id)).collect();
    pods.sort_unstable();
    // Without its object we cannot tell which ordinals are wanted, so those that exist are.
    let first: u32 = spec.map_or(0, |spec| spec.ordinals.start.into());
    let wanted = match spec {
        Some(_) => pods.partition_point(|pod| pod.0 < first.saturating_add(workload.replicas)),
        None => pods.len().min(workload.replicas as usize),
    };
    let (kept, condemned) = pods.split_at(wanted);

    let (mut actions, mut missing) = (Vec::new(), (workload.replicas as usize).saturating_sub(kept.len()));
    let mut lost: Vec<_> = workload.vacancies.iter().copied().take(missing).collect();
    missing -= lost.len();
    for ordinal in (first..).take_while(|&ordinal| spec.is_none() || ordinal - first < workload.replicas) {
        let is_lost = lost.iter().any(|&pod| cluster.pods[pod].ordinal == Some(ordinal));
        let is_ready = match kept.binary_search_by_key(&ordinal, |pod| pod.0) {
            Ok(at) => cluster.pods[kept[at].1].is_ready(),
            Err(_) if is_lost => false,
            Err(_) if missing == 0 => break,
            Err(_) => {
                actions.push(PodAction::CreateOrdinal(ordinal));
                missing -= 1;
                false
            }
        };
        if in_order && !is_ready {
            return actions;
        }
    }
    actions.extend(lost.drain(..).map(PodAction::Recreate));

    let leaving = condemned.iter().rev().take(if in_order { 1 } else { usize::MAX }).map(|pod| pod.1);
    actions.extend(leaving.filter(|&pod| cluster.pods[pod].is_active()).map(PodAction::ScaleDown));
    let is_whole = actions.is_empty() && condemned.is_empty() && kept.iter().all(|pod| cluster.pods[pod.1].is_ready());
    let outdated = kept.iter().rev().map(|pod| pod.1).find(|&pod| cluster.pods[pod].revision != workload.revision);
    actions.extend(
        outdated
            .filter(|_| is_whole && spec.is_some_and(|spec| spec.strategy.kind != "OnDelete"))
            .map(PodAction::Retire),
    );
    actions
}

fn daemon_rollout(cluster: &Cluster, workload: &Workload, spec: &ControllerSpec) -> Vec<PodAction> {
    if workload.outdated == 0 || spec.strategy.kind == "OnDelete" {
        return Vec::new();
    }
    let allowed = workload.rollout_limits.max_unavailable.or(spec.strategy.rolling_update.max_unavailable);
    let allowed = allowed.map_or(1, |portion| portion.rounded_up(workload.pods.len() as u32).max(1));
    let unavailable = workload.pods.iter().filter(|&&pod| !cluster.pods[pod].is_ready()).count();
    let outdated = workload
        .pods
        .iter()
        .copied()
        .filter(|&pod| cluster.pods[pod].is_ready() && cluster.pods[pod].revision != workload.revision);
    outdated.take((allowed as usize).saturating_sub(unavailable)).map(PodAction::Retire).collect()
}

/// What a DaemonSet does about one node.
pub fn reconcile_daemon(cluster: &Cluster, id: WorkloadId, node_id: NodeId) -> Option<PodAction> {
    let (workload, node) = (&cluster.workloads[id], &cluster.nodes[node_id]);
    let shape =
        &cluster.shapes[workload.template.as_ref().filter(|_| !workload.deleted && node.is_registered())?.shape];
    let verdict = cluster.verdicts(shape.placement).on(node_id);
    let mut pods = node.allocated.pods.iter().chain(&node.allocated.pinned).copied();
    let Some(pod) = pods.find(|&pod| cluster.pods[pod].workload == Some(id)) else {
        let is_welcome = node.is_staying() || shape.stays_through_drain();
        return (verdict.affinity_met && verdict.taints_tolerated && is_welcome)
            .then_some(PodAction::CreateOn(node_id));
    };
    let expels = |taint: &crate::objects::Taint| {
        taint.effect == Effect::NoExecute && !taint.is_tolerated_by(&shape.spec().tolerations)
    };
    let must_go = !verdict.affinity_met || cluster.class_of(node_id).taints.iter().any(expels);
    (must_go && cluster.pods[pod].is_active()).then_some(PodAction::ScaleDown(pod))
}
