//! What actors hear of each other's work, as a controller hears from its informers.

use std::sync::Arc;

use super::journal::{CommandFacts, NodeCause, PodCause};
use super::script::Action;
use crate::cluster::{GroupId, JobId, NodeId, PodId, WorkloadId};
use crate::objects::{Sym, Time};

/// Every actor hears every notice, before the next turn. The world may have moved on a little since it was sent.
#[derive(Clone, Debug)]
pub enum Notice {
    /// The replay begins, so that what the snapshot caught halfway has to be taken up.
    Started,
    /// An event of the scenario, for the actor that carries it out.
    Event(Box<Action>),
    SettingsChanged,
    /// A fleet's member that was down as a whole is back.
    ClusterRecovered,

    PodCreated(PodId),
    /// A quota or a LimitRange has kept the workload from making one.
    PodRefused(WorkloadId),
    /// A pod has no node in sight: kube-scheduler found none, or it lost its nomination.
    PodUnschedulable,
    PodBound(PodId),
    /// Its node can start it now, though it was bound earlier.
    PodStartable(PodId),
    PodStarted(PodId),
    /// The control plane has missed its node.
    PodUnready(PodId),
    /// Its Node is gone.
    PodOrphaned(PodId, NodeCause),
    PodRelabelled(PodId),
    PodStopping(PodId, PodCause),
    PodRemoved(PodId),

    NodeAdded(NodeId),
    /// Its instance boots.
    NodeLaunched {
        node: NodeId,
        ready_at: Time,
    },
    NodeClaimCreated(NodeId),
    NodeInitialized,
    /// It has become ready, or has other labels or taints, so that other pods may suit it.
    NodeOpened(NodeId),
    /// It was cordoned or uncordoned.
    NodeCordonChanged,
    /// An autoscaler has tainted it, to remove it.
    NodeLeaving,
    /// That taint is lifted.
    NodeStaying(NodeId),
    NodeDeleting(NodeId),
    NodeRemoved(NodeId),
    /// Their machines have failed.
    NodesDied(Box<[NodeId]>),
    NodeTaintedUnreachable(NodeId),
    /// The cloud has given notice that it takes the instance back.
    SpotInterrupted(NodeId),
    /// The cloud has taken a node that its owner still wants.
    NodeLost(NodeId),
    GroupHandedOver,
    /// An autoscaled group could not make up for a node in this zone, and stays smaller.
    GroupLaunchFailed(GroupId, Option<Sym>),
    CommandIssued(Arc<CommandFacts>),

    /// It wants other pods than before.
    WorkloadChanged(WorkloadId),
    /// Its object was written.
    WorkloadApplied(WorkloadId),
    /// It was made, rewritten or deleted.
    JobWritten(JobId),
    /// It has an outcome, and its last pod has stopped.
    JobFinished(JobId),
    NodePoolApplied,
    PdbApplied,
    /// An object that only kube-scheduler watches, such as a claim or a storage class.
    OtherObjectApplied,

    CapacitySoldOut {
        until: Time,
    },
    /// Capacity is on sale again, or prices have moved.
    OfferingsChanged,
    /// Instances can be looked at and ended again, in a zone where they could not.
    CloudApiRecovered,
}
