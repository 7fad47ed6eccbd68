//! The controllers that make and remove pods: ReplicaSets, Deployments, StatefulSets and DaemonSets.

mod daemon_set;
mod deployment;
mod replica_set;
mod stateful_set;

pub use self::daemon_set::{is_surging, reconcile_daemon};
pub use self::replica_set::first_to_go;

use crate::cluster::{Cluster, NodeId, PodId, ReplicaSet, RolloutStyle, Workload, WorkloadId};
use crate::objects::{Span, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodAction {
    Create,
    CreateOrdinal(u32),
    /// From a revision that need not be the workload's latest.
    CreateFrom {
        revision: u32,
        ordinal: Option<u32>,
    },
    CreateOn(NodeId),
    /// A copy of a pod that was lost.
    Recreate(PodId),
    ScaleDown(PodId),
    /// Deletes a pod of an old revision.
    Retire(PodId),
}

impl PodAction {
    pub fn makes_a_pod(self) -> bool {
        !matches!(self, Self::ScaleDown(_) | Self::Retire(_))
    }
}

/// One step of a workload's controller.
#[derive(Debug, Default)]
pub struct Reconciliation {
    pub actions: Vec<PodAction>,
    /// A Deployment's ReplicaSets, by revision, if any has changed.
    pub sets: Option<Vec<ReplicaSet>>,
    /// A StatefulSet has finished its rollout.
    pub has_settled: bool,
    /// When it may have more to do, even if no pod starts or goes.
    pub again_at: Option<Time>,
}

impl From<Vec<PodAction>> for Reconciliation {
    fn from(actions: Vec<PodAction>) -> Self {
        Self { actions, ..Self::default() }
    }
}

pub fn reconcile(cluster: &Cluster, id: WorkloadId, now: Time) -> Reconciliation {
    let workload = &cluster.workloads[id];
    match (workload.kind.rollout_style(), workload.object.as_ref().map(|object| &object.spec)) {
        _ if workload.deleted => Reconciliation::default(),
        _ if workload.traced => Vec::from_iter(workload.vacancies.iter().map(|&pod| PodAction::Recreate(pod))).into(),
        _ if workload.kind.runs_to_completion() => Reconciliation::default(),
        (Some(RolloutStyle::ByNode), Some(spec)) => daemon_set::roll(cluster, workload, spec, now),
        (Some(RolloutStyle::ByNode), None) => Reconciliation::default(),
        (Some(RolloutStyle::ByOrdinal), spec) => stateful_set::reconcile(cluster, workload, spec, now),
        (Some(RolloutStyle::Surging), Some(spec)) => deployment::reconcile(cluster, workload, spec, now),
        _ => replica_set::reconcile(cluster, workload, now).into(),
    }
}

/// When the next pod that is ready will have been so for `min_ready`.
fn next_available(cluster: &Cluster, workload: &Workload, min_ready: Span, now: Time) -> Option<Time> {
    if min_ready == Span::ZERO {
        return None;
    }
    workload.pods.iter().filter_map(|&pod| cluster.pods[pod].available_from(min_ready)).filter(|&at| at > now).min()
}
