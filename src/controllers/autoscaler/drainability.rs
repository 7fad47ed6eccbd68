//! Whether a node's pods may be moved at all.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/simulator/drainability/rules/`.

use super::Context;
use super::memory::Memory;
use crate::cluster::{PdbId, PodId, Role, Shape, WorkloadKind};
use crate::objects::{Span, Volume};

/// Why one pod keeps its node, by upstream's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    ControllerNotFound,
    MinReplicasReached,
    NotReplicated,
    UnmovableKubeSystemPod,
    NotSafeToEvictAnnotation,
    LocalStorageRequested,
    NotEnoughPdb(PdbId),
}

pub(super) fn is_overdue(context: &Context, memory: &Memory, pod: PodId) -> bool {
    memory.overdue.get(&pod).is_some_and(|&from| context.has_come(from))
}

fn is_passed_over(context: &Context, memory: &Memory, pod: PodId) -> bool {
    context.cluster.shape_of(pod).is_mirror() || is_overdue(context, memory, pod)
}

fn is_daemon(shape: &Shape) -> bool {
    shape.role == Role::Daemon || shape.blueprint.annotation(|all| all.daemon_set_pod).is_some_and(|own| own == "true")
}

/// Whether `pods_to_move` would find none, and nothing that holds the node.
pub(super) fn is_empty(context: &Context, memory: &Memory, mut pods: impl Iterator<Item = PodId>) -> bool {
    pods.all(|pod| {
        is_passed_over(context, memory, pod)
            || (is_daemon(context.cluster.shape_of(pod)) && of_owner(context, pod).is_none())
    })
}

/// Those that need another node. `spent` tells how many of a budget's disruptions other nodes have taken.
pub fn pods_to_move(
    context: &Context,
    memory: &Memory,
    pods: impl Iterator<Item = PodId>,
    spent: impl Fn(PdbId) -> u32,
) -> Result<Vec<PodId>, (PodId, Hold)> {
    let mut moving = Vec::new();
    for pod in pods {
        if is_passed_over(context, memory, pod) {
            continue;
        }
        let is_daemon = is_daemon(context.cluster.shape_of(pod));
        if let Some(hold) =
            of_owner(context, pod).or_else(|| (!is_daemon).then(|| of_pod(context, pod, &spent)).flatten())
        {
            return Err((pod, hold));
        }
        moving.extend((!is_daemon).then_some(pod));
    }
    Ok(moving)
}

fn of_owner(context: &Context, pod: PodId) -> Option<Hold> {
    let (cluster, settings) = (context.cluster, context.settings);
    let workload =
        &cluster.workloads[cluster.pods[pod].workload.filter(|_| settings.skip_nodes_with_custom_controller_pods)?];
    if workload.kind.is_built_in() && (workload.deleted || workload.is_missing) {
        return Some(Hold::ControllerNotFound);
    }
    let is_too_few =
        workload.kind.pod_owner() == WorkloadKind::ReplicaSet && workload.replicas < settings.min_replica_count;
    is_too_few.then_some(Hold::MinReplicasReached)
}

fn of_pod(context: &Context, id: PodId, spent: impl Fn(PdbId) -> u32) -> Option<Hold> {
    let (cluster, settings) = (context.cluster, context.settings);
    let (pod, shape) = (&cluster.pods[id], cluster.shape_of(id));
    let safe_to_evict = shape.blueprint.annotation(|all| all.safe_to_evict).unwrap_or_default();
    if safe_to_evict == "true" {
        return None;
    }
    let is_replicated = |kind: WorkloadKind| {
        kind.is_built_in() || kind.name() == "ReplicationController" || !settings.skip_nodes_with_custom_controller_pods
    };
    let is_of_trace =
        pod.demand.is_some() || pod.workload.is_some_and(|own| cluster.workloads[own].kind == WorkloadKind::Demand);
    let controller = shape.blueprint.owner.as_ref().filter(|owner| owner.controller);
    if !is_of_trace && !controller.is_some_and(|owner| is_replicated(WorkloadKind::named(owner.kind))) {
        return Some(Hold::NotReplicated);
    }
    let mut budgets = cluster.pdbs_of(pod.shape).peekable();
    if settings.skip_nodes_with_system_pods && shape.blueprint.namespace == "kube-system" && budgets.peek().is_none() {
        let is_old = context.has_come(pod.created + settings.blocking_system_pod_distruption_timeout + Span::micros(1));
        return (!is_old).then_some(Hold::UnmovableKubeSystemPod);
    }
    let exempt = shape.blueprint.annotation(|all| all.safe_to_evict_local_volumes).unwrap_or_default();
    let holds_data =
        |volume: &Volume| volume.is_on_disk() && !exempt.split_terminator(',').any(|name| volume.name == name);
    if safe_to_evict == "false" {
        Some(Hold::NotSafeToEvictAnnotation)
    } else if settings.skip_nodes_with_local_storage && shape.spec().volumes.iter().any(holds_data) {
        Some(Hold::LocalStorageRequested)
    } else {
        budgets.find(|&pdb| cluster.pdb_status(pdb).disruptions_allowed <= spent(pdb)).map(Hold::NotEnoughPdb)
    }
}
