//! A node, from its launch to its termination.

use std::sync::OnceLock;

use super::{ClaimId, ClassId, ClassMarks, GroupId, PodId, PoolId, Price, Purchase, Resources, SizeId};
use crate::cloud::InTreePlugin;
use crate::objects::{Effect, Labels, List, Span, Sym, Taint, Time, keys};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Paid for, but without a Node object: only Karpenter knows of it.
    #[default]
    Launched,
    Registered,
    Initialized,
    Gone,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Departure {
    #[default]
    Staying,
    /// Chosen by a command that waits for its replacements.
    Marked,
    Draining,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Owner {
    Pool(PoolId),
    Group(GroupId),
    #[default]
    Nobody,
}

/// What many nodes have in common, so that a pod's selector and tolerations are tested once for all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct EquivalenceClass {
    /// Without the hostname.
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
}

impl EquivalenceClass {
    /// The control plane mirrors a cordon in a taint, and Karpenter looks only at that.
    pub fn cordon(&mut self, cordoned: bool) {
        let taint = Taint::new(*keys::UNSCHEDULABLE, Effect::NoSchedule);
        self.cordoned = cordoned;
        self.taints.retain(|own| cordoned || own.key != taint.key);
        self.taints.extend((cordoned && !self.taints.contains(&taint)).then_some(taint));
    }
}

/// The part of a NodeClaim that outlasts the launch.
#[derive(Clone, Debug, Default)]
pub struct NodeClaim {
    pub created: Time,
    pub expire_after: Option<Span>,
    pub grace_period: Option<Span>,
    pub startup_taints: List<Taint>,
    /// The last pod event, or the time of initialisation.
    pub quiet_since: Time,
    pub drifted_since: Option<Time>,
    /// Drift that the snapshot shows and we cannot derive.
    pub provider_drift: bool,
    pub pool_hash: Option<Sym>,
    pub class_marks: ClassMarks,
}

#[derive(Clone, Debug, Default)]
pub struct NodeStorage {
    pub attach_limits: Vec<(Sym, u32)>,
    /// Driver and handle of each VolumeAttachment.
    pub attached: Vec<(Sym, Sym)>,
    pub migrated: Option<InTreePlugin>,
    /// Each claim in use, and by how many pods.
    pub claims: Vec<(ClaimId, u32)>,
    /// A cache for kube-scheduler, which is emptied when a pod with claims comes or goes.
    pub in_use: OnceLock<Box<VolumesInUse>>,
}

/// The volumes of a node's pods, when all their claims were bound.
#[derive(Clone, Debug)]
pub struct VolumesInUse {
    pub given_version: u64,
    /// Driver and handle, each once.
    pub volumes: Vec<(Sym, Sym)>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: Sym,
    pub hostname: Option<Sym>,
    /// Its place in the order of names.
    pub rank: u64,
    pub class: ClassId,
    pub owner: Owner,
    pub node_claim: Option<NodeClaim>,
    pub purchase: Purchase,
    pub stage: Stage,
    pub departure: Departure,
    pub created: Time,
    pub ready: bool,
    pub ready_since: Time,
    pub scale_down_disabled: bool,
    pub do_not_disrupt: bool,
    pub do_not_consolidate: bool,
    /// Karpenter expects pods here until then.
    pub nominated_until: Time,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub images: List<(Sym, i64)>,
    pub storage: NodeStorage,
    pub allocated: Allocated,
}

/// Kept by the cluster as pods come and go.
#[derive(Clone, Debug, Default)]
pub struct Allocated {
    /// Terminating ones too.
    pub pods: Vec<PodId>,
    pub finished: Vec<PodId>,
    /// Pods that preempted here and wait for their victims to go.
    pub nominees: Vec<PodId>,
    /// DaemonSet pods that wait to be bound here.
    pub pinned: Vec<PodId>,
    pub requested: Resources,
    pub daemons: Resources,
    /// CPU and memory as kube-scheduler's scores count them.
    pub scored: [i64; 2],
    /// Pods that name an EBS volume without a claim.
    pub inline_disk_users: u32,
    pub(super) eviction_costs: super::EvictionCosts,
    /// Rises whenever the node or one of its pods changes.
    pub version: u64,
    /// How many of its movable pods have each size.
    pub movable_sizes: Vec<(SizeId, u32)>,
    pub(super) marked: Vec<PodId>,
    /// At least those that a PDB selects.
    pub budgeted: Vec<PodId>,
}

/// The few figures of a node that kube-scheduler reads for every pod, packed into one cache line.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Load {
    pub class: ClassId,
    pub free_slots: i32,
    /// CPU, then memory.
    pub allocatable: [i64; 2],
    pub requested: [i64; 2],
    pub scored: [i64; 2],
}

impl Node {
    pub fn new(name: Sym, class: ClassId, purchase: Purchase) -> Self {
        Self {
            name,
            hostname: Some(name),
            rank: 0,
            class,
            owner: Owner::Nobody,
            node_claim: None,
            purchase,
            stage: Stage::Launched,
            departure: Departure::Staying,
            created: Time::EARLIEST,
            ready: false,
            ready_since: Time::EARLIEST,
            scale_down_disabled: false,
            do_not_disrupt: false,
            do_not_consolidate: false,
            nominated_until: Time::EARLIEST,
            capacity: Resources::default(),
            allocatable: Resources::default(),
            images: List::default(),
            storage: NodeStorage::default(),
            allocated: Allocated::default(),
        }
    }

    /// Whether a Node object exists.
    pub fn is_registered(&self) -> bool {
        matches!(self.stage, Stage::Registered | Stage::Initialized)
    }

    pub fn is_staying(&self) -> bool {
        self.stage != Stage::Gone && self.departure == Departure::Staying
    }

    pub fn pool(&self) -> Option<PoolId> {
        if let Owner::Pool(pool) = self.owner { Some(pool) } else { None }
    }

    /// Also if the snapshot lacks its NodePool.
    pub fn is_karpenters(&self) -> bool {
        self.pool().is_some() || self.node_claim.is_some()
    }

    pub fn price(&self) -> Price {
        self.purchase.price.unwrap_or(Price::ZERO)
    }

    pub fn free(&self) -> Resources {
        self.allocatable.minus(&self.allocated.requested)
    }

    pub fn expires(&self) -> Option<Time> {
        self.node_claim.as_ref().and_then(|node_claim| Some(node_claim.created + node_claim.expire_after?))
    }

    /// A taint that will be gone once the node has started.
    pub fn is_passing_taint(&self, taint: &Taint) -> bool {
        let Some(node_claim) = self.node_claim.as_ref().filter(|_| self.stage < Stage::Initialized) else {
            return false;
        };
        [*keys::NOT_READY, *keys::UNREACHABLE, *keys::UNREGISTERED, *keys::CLOUD_UNINITIALIZED].contains(&taint.key)
            || node_claim
                .startup_taints
                .iter()
                .any(|startup| (startup.key, startup.effect) == (taint.key, taint.effect))
    }

    pub(super) fn load(&self) -> Load {
        let requested = &self.allocated.requested;
        Load {
            class: self.class,
            free_slots: (self.allocatable.pods - requested.pods).clamp(i32::MIN.into(), i32::MAX.into()) as i32,
            allocatable: [self.allocatable.cpu, self.allocatable.memory],
            requested: [requested.cpu, requested.memory],
            scored: self.allocated.scored,
        }
    }
}
