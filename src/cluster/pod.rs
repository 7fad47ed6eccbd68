//! A pod: what sets it apart from the others of its shape.

use super::{ClaimId, DemandId, JobPod, NodeId, ShapeId, WorkloadId};
use crate::objects::{List, Name, Span, Time, Uid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Unbound, or bound and not started.
    Pending,
    Running,
    Terminating,
    /// It holds no room, but its object is still there.
    Finished,
    Gone,
}

impl Phase {
    pub(super) fn may_become(self, next: Self) -> bool {
        use Phase::{Finished, Gone, Pending, Running, Terminating};
        self == next
            || matches!(
                (self, next),
                (Pending | Running, Running | Terminating) | (Terminating | Finished, Finished | Gone)
            )
    }
}

/// Whether a kubelet looks after a bound pod. Its phase does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contact {
    Kept,
    /// Its node has died, and has not started it again yet.
    Lost,
    /// It holds no room, and waits for the garbage collector.
    NodeDeleted,
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub name: Name,
    pub uid: Uid,
    pub shape: ShapeId,
    pub workload: Option<WorkloadId>,
    pub claims: List<ClaimId>,
    pub phase: Phase,
    pub contact: Contact,
    pub node: Option<NodeId>,
    pub created: Time,
    pub started: Option<Time>,
    pub ready_since: Option<Time>,
    pub restarts: u32,
    /// Its place among its workload's revisions.
    pub revision: u32,
    pub ordinal: Option<u32>,
    pub demand: Option<DemandId>,
    pub job: Option<JobPod>,
    /// The only node for a DaemonSet's pod.
    pub pinned: Option<NodeId>,
    /// The node on which it has preempted other pods.
    pub nominated: Option<NodeId>,
    /// kube-scheduler has tried it and failed, which is what Karpenter waits for.
    pub unschedulable: bool,
}

impl Pod {
    pub fn new(name: Name, uid: Uid, shape: ShapeId, created: Time) -> Self {
        Self {
            name,
            uid,
            shape,
            workload: None,
            claims: List::default(),
            phase: Phase::Pending,
            contact: Contact::Kept,
            node: None,
            created,
            started: None,
            ready_since: None,
            restarts: 0,
            revision: 0,
            ordinal: None,
            demand: None,
            job: None,
            pinned: None,
            nominated: None,
            unschedulable: false,
        }
    }

    /// Pending or running: one of its owner's replicas.
    pub fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Pending | Phase::Running)
    }

    pub fn is_unbound(&self) -> bool {
        self.phase == Phase::Pending && self.node.is_none() && self.contact == Contact::Kept
    }

    pub fn really_runs(&self) -> bool {
        self.phase == Phase::Running && self.contact == Contact::Kept
    }

    pub fn is_ready(&self) -> bool {
        self.phase == Phase::Running && self.ready_since.is_some()
    }

    /// When it has been ready for `min_ready`, if it stays so. Rollouts go by that.
    pub fn available_from(&self, min_ready: Span) -> Option<Time> {
        let since = self.ready_since.filter(|_| self.is_ready())?;
        Some(if min_ready == Span::ZERO { Time::EARLIEST } else { since + min_ready })
    }

    pub fn is_available(&self, min_ready: Span, now: Time) -> bool {
        self.available_from(min_ready).is_some_and(|from| from <= now)
    }
}
