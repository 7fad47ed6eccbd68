//! Every change, with its time and cause. Series, logs and screens derive from these and from nothing else.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cloud::billing::Disk;
use crate::cluster::{
    ClassId, Departure, JobOutcome, Limit, NodeId, ObjectRef, Phase, PodId, Price, Purchase, Role, Stage, WorkloadId,
    WorkloadKind,
};
use crate::controllers::descheduler::DeschedulerPlugin;
use crate::controllers::hpa::Signal;
use crate::diagnostics::Warning;
use crate::objects::{DisruptionReason, List, Name, Span, Sym, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub at: Time,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    NodeAdded(NodeId, Arc<NodeFacts>, Origin),
    NodeChanged(NodeId, NodeStatus),
    /// It has another owner or price.
    NodeRevised(NodeId, Arc<NodeFacts>),
    DrainBegun(NodeId, NodeCause),
    NodeGone(NodeId, NodeCause),
    PodAdded(PodId, Arc<PodFacts>),
    PodUnschedulable(PodId),
    PodBound(PodId, NodeId),
    PodStarted(PodId),
    /// Its node is dead or deleted, so it counts as pending, whatever controllers think.
    PodStalled(PodId),
    /// It has other labels or annotations.
    PodRevised(PodId),
    /// An unbound pod is gone at once.
    PodStopping(PodId, PodCause),
    PodGone(PodId),
    /// A batch pod had run for so long when it was evicted or its node died.
    WorkLost(PodId, Span),
    JobEnded(WorkloadId, Arc<JobFacts>),
    /// A volume that changes its class or size goes, and is added again.
    VolumeAdded(Arc<VolumeFacts>),
    VolumeGone(Arc<VolumeFacts>),
    /// Before any of its pods.
    WorkloadAdded(WorkloadId, Arc<WorkloadFacts>),
    /// The replicas that it wants, at the end of an instant. A DaemonSet has none.
    Desired(WorkloadId, u32),
    /// By its HPA, or by KEDA.
    Scaled(WorkloadId, Arc<ScalingFacts>),
    /// How it fares under its demand, at the end of an instant.
    Load(WorkloadId, Arc<LoadFacts>),
    /// The first time that this limit keeps it from growing.
    HeldBack(WorkloadId, Limit),
    /// The counts of one zonal spread constraint; `None` once no pod declares it.
    Skew(usize, Option<Arc<SkewFacts>>),
    Command(Arc<CommandFacts>),
    Event(Arc<EventFacts>),
    /// A warning that only the run could give, such as an event that matched nothing.
    Warning(Arc<Warning>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Snapshot,
    Scenario,
    /// Launched for this many pods that wait for a place.
    Provisioned(u32),
    Replacement(DisruptionReason),
    /// By Cluster Autoscaler, in a scale-up for this many pods. With none, the group is raised to its minimum.
    ScaledUp(u32),
    /// Made for one pod, which is bound to it at once.
    Fargate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum NodeCause {
    Disrupted(DisruptionReason),
    /// By the scenario, or before the snapshot was taken.
    Deleted,
    /// The cloud took its spot capacity back.
    Reclaimed,
    /// Its zone failed while it was starting.
    LaunchFailed,
    /// Its machine was dead, and its owner gave it up.
    Unhealthy,
    /// Cluster Autoscaler found it unneeded.
    ScaledDown,
    /// The pod that Fargate made it for is gone.
    Vacated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodCause {
    ScaledDown,
    RolledOut,
    Deleted,
    DemandEnded,
    /// A Job's pod has done its work.
    Finished,
    /// Its Job has failed, or has succeeded without it.
    JobEnded,
    /// Its own `activeDeadlineSeconds` have passed.
    DeadlineExceeded,
    Preempted,
    Descheduled(DeschedulerPlugin),
    Drained(NodeCause),
    /// Its node ended under it, or its node's `terminationGracePeriod` ran out.
    Forced(NodeCause),
    /// By `kubectl drain`.
    Evacuated,
    /// By a NoExecute taint, as on a dead node.
    Expelled,
    /// A DaemonSet's pod, whose node no longer suits it.
    Unsuited,
    /// It stayed through the drain.
    NodeEnded,
}

impl PodCause {
    pub fn is_eviction(self) -> bool {
        matches!(
            self,
            Self::Preempted
                | Self::Descheduled(_)
                | Self::Drained(_)
                | Self::Forced(_)
                | Self::Evacuated
                | Self::Expelled
        )
    }
}

/// CPU in millicores, memory in bytes, and pod slots.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub cpu: i64,
    pub memory: i64,
    pub pods: i64,
    /// Such as `nvidia.com/gpu`: sorted by name, and never zero.
    pub extended: List<(Sym, i64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeFacts {
    pub name: Sym,
    /// Its pool or node group.
    pub owner: Option<Sym>,
    pub purchase: Purchase,
    /// Those that are paid for beside the machine.
    pub disks: Vec<Disk>,
    /// When its NodeClaim was made.
    pub claimed: Option<Time>,
    pub allocatable: Size,
    pub status: NodeStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeStatus {
    pub stage: Stage,
    pub departure: Departure,
    pub ready: bool,
    pub class: ClassId,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PodFacts {
    pub namespace: Sym,
    pub name: Name,
    pub workload: Option<WorkloadId>,
    pub role: Role,
    pub requests: Size,
    pub node: Option<NodeId>,
    pub phase: Phase,
    pub ready: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VolumeFacts {
    pub name: Sym,
    pub class: Option<Sym>,
    /// That of its claim.
    pub namespace: Option<Sym>,
    pub bytes: i64,
    pub disk: Option<Disk>,
    /// Whether it lies on a node's own disk.
    pub is_local: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadFacts {
    pub kind: WorkloadKind,
    pub namespace: Sym,
    pub name: Sym,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScalingFacts {
    pub from: u32,
    pub to: u32,
    pub cause: ScalingCause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScalingCause {
    /// The one that asks for most, with what is measured over its target.
    Metric(Signal, f64),
    Bounds,
    /// The rest are KEDA's.
    Activated,
    Inactive,
    Paused,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoadFacts {
    /// CPU and memory, where their demand is known.
    pub resources: [Option<ResourceLoad>; 2],
    /// Those of the autoscaler that has the say.
    pub bounds: Option<[u32; 2]>,
    pub is_at_max: bool,
    pub is_over_target: bool,
}

/// Of the running pods, in millicores or bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResourceLoad {
    pub used: i64,
    pub requested: i64,
    /// The demand is, whatever the limits let them use.
    pub is_over_requests: bool,
}

impl LoadFacts {
    pub fn is_over_requests(&self) -> bool {
        self.resources.iter().flatten().any(|own| own.is_over_requests)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct JobFacts {
    pub name: Name,
    pub outcome: JobOutcome,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SkewFacts {
    /// The workload, or else the pod, that first declared the constraint.
    pub declared_by: Arc<str>,
    pub limit: u32,
    pub hard: bool,
    /// By the zone's name.
    pub pods: Vec<(Sym, i32)>,
}

/// Of a scenario's event.
#[derive(Clone, Debug, PartialEq)]
pub struct EventFacts {
    pub words: String,
    /// The object that the words name, if it exists.
    pub object: Option<ObjectRef>,
}

impl Change {
    pub fn event(words: String, object: Option<ObjectRef>) -> Self {
        Self::Event(Arc::new(EventFacts { words, object }))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct CommandFacts {
    pub reason: DisruptionReason,
    pub nodes: Vec<NodeId>,
    pub replacements: Vec<NodeId>,
    pub saving: Price,
}

impl From<&crate::cluster::Resources> for Size {
    fn from(resources: &crate::cluster::Resources) -> Self {
        Self {
            cpu: resources.cpu,
            memory: resources.memory,
            pods: resources.pods,
            extended: resources.extended().collect(),
        }
    }
}

impl Size {
    pub fn add(&mut self, other: &Self, sign: i64) {
        self.cpu = self.cpu.saturating_add(sign * other.cpu);
        self.memory = self.memory.saturating_add(sign * other.memory);
        self.pods = self.pods.saturating_add(sign * other.pods);
        if other.extended.is_empty() {
            return;
        }
        let mut sums: BTreeMap<_, _> = self.extended.iter().copied().collect();
        for &(name, amount) in &other.extended {
            let sum = sums.entry(name).or_default();
            *sum = sum.saturating_add(sign * amount);
        }
        self.extended = sums.into_iter().filter(|&(_, sum)| sum != 0).collect();
    }
}

impl From<&crate::cluster::Node> for NodeStatus {
    fn from(node: &crate::cluster::Node) -> Self {
        Self { stage: node.stage, departure: node.departure, ready: node.ready, class: node.class }
    }
}

impl SkewFacts {
    pub fn skew(&self) -> u32 {
        let counts = || self.pods.iter().map(|zone| zone.1);
        (counts().max().unwrap_or(0) - counts().min().unwrap_or(0)) as u32
    }
}
