//! What Karmada's control plane holds: member clusters, bindings, policies and the workloads that they select.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{BindingId, EquivalenceClass, Resources, Table};
use crate::objects::karmada::{Binding, BoundResource, MemberCluster, Placement, Policy, TaintPolicy};
use crate::objects::{Object, Sym};

/// The pod slots of a node that a resource model stands for.
const MODEL_SLOTS: i64 = 110;

/// Kind, namespace and name.
pub type Key = (Sym, Sym, Sym);

#[derive(Clone, Debug, Default)]
pub struct ApiObjects {
    pub clusters: BTreeMap<Sym, JoinedCluster>,
    pub bindings: Table<BindingId, BindingState>,
    pub by_name: BTreeMap<Sym, BindingId>,
    pub by_resource: BTreeMap<Key, BindingId>,
    pub workloads: BTreeMap<Key, Arc<Object>>,
    /// By namespace, which a ClusterPropagationPolicy lacks, and name.
    pub policies: BTreeMap<(Option<Sym>, Sym), Arc<Policy>>,
    pub taint_policies: BTreeMap<Sym, TaintPolicy>,
}

#[derive(Clone, Debug)]
pub struct JoinedCluster {
    pub name: Sym,
    pub object: MemberCluster,
    /// `None` for one that is taken to serve every kind.
    pub apis: Option<FxHashSet<(Sym, Sym)>>,
    pub room: SpareCapacity,
}

/// A member's spare capacity, as the scheduler last heard of it.
#[derive(Clone, Debug, Default)]
pub struct SpareCapacity {
    pub free: Resources,
    /// By resource model: what such a node has, and how many there are.
    pub grades: Vec<(Resources, u32)>,
    /// For the estimator: each real node's name, class and free room.
    pub nodes: Option<Vec<(Sym, Arc<EquivalenceClass>, Resources)>>,
}

#[derive(Clone, Debug)]
pub struct BindingState {
    /// `namespace/name`, or a ClusterResourceBinding's bare name.
    pub name: Sym,
    pub object: Binding,
    /// The placement by which it was last scheduled.
    pub applied: Option<Placement>,
    pub failure: Option<BindingFailure>,
    pub deleted: bool,
}

/// Why a binding's Scheduled condition is False.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BindingFailure {
    NoClusterFit,
    TooFewClusters {
        found: usize,
        needed: u32,
    },
    TooFewRegions {
        found: usize,
        needed: u32,
    },
    NoRegionsMeetBoth,
    TooManyRegions,
    NoMaxGroups,
    ShortWithin {
        groups: usize,
    },
    UnsupportedSpread,
    UnknownStrategy,
    Unschedulable {
        available: i64,
        needed: i64,
    },
    /// As the dump has it.
    Recorded(Sym),
}

impl JoinedCluster {
    pub fn new(object: MemberCluster) -> Self {
        let groups = object.status.api_enablements.iter();
        let apis = groups
            .flat_map(|group| group.resources.iter().map(|resource| (group.group_version, resource.kind)))
            .collect();
        Self { name: object.metadata.sym(), apis: Some(apis), room: SpareCapacity::of(&object), object }
    }

    pub fn is_terminating(&self) -> bool {
        self.object.metadata.deletion_timestamp.is_some()
    }
}

impl SpareCapacity {
    pub fn of(cluster: &MemberCluster) -> Self {
        let Some(summary) = &cluster.status.resource_summary else { return Self::default() };
        let [all, used, asked] = [&summary.allocatable, &summary.allocated, &summary.allocating].map(Resources::from);
        let count = |grade| {
            let counts = summary.allocatable_modelings.iter().filter(|modeling| modeling.grade == grade);
            counts.fold(0, |sum: u32, modeling| sum.saturating_add(modeling.count))
        };
        let grades = models(cluster).filter(|_| !summary.allocatable_modelings.is_empty());
        Self {
            free: all.minus(&used).minus(&asked),
            grades: grades.map(|(grade, least)| (least, count(grade))).collect(),
            nodes: None,
        }
    }
}

/// Each grade, with the least that its nodes have free.
pub fn models(cluster: &MemberCluster) -> impl Iterator<Item = (u32, Resources)> {
    cluster.spec.resource_models.iter().map(|model| {
        let mut least = Resources::from(&model.ranges.iter().map(|range| (range.name, range.min)).collect());
        least.pods = MODEL_SLOTS;
        (model.grade, least)
    })
}

impl BindingState {
    /// Of one replica, with its pod slot.
    pub fn request(&self) -> Resources {
        let asked =
            self.object.spec.replica_requirements.as_ref().map(|needs| Resources::from(&needs.resource_request));
        let mut request = asked.unwrap_or_default();
        request.pods = 1;
        request
    }
}

impl BoundResource {
    pub fn key(&self) -> Key {
        (self.kind, self.namespace, self.name)
    }
}

impl std::fmt::Display for BindingFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NoClusterFit => write!(f, "NoClusterFit: no cluster passes the filter"),
            Self::TooFewClusters { found, needed } => {
                write!(f, "SchedulerError: minGroups asks for {needed} clusters, and {found} pass")
            }
            Self::TooFewRegions { found, needed } => {
                write!(f, "SchedulerError: minGroups asks for {needed} regions, and {found} pass")
            }
            Self::NoRegionsMeetBoth => write!(f, "SchedulerError: no regions within maxGroups have minGroups clusters"),
            Self::TooManyRegions => write!(f, "not simulated: its regions can be combined in too many ways"),
            Self::NoMaxGroups => write!(f, "SchedulerError: a spread by cluster without maxGroups selects none"),
            Self::ShortWithin { groups } => {
                write!(f, "SchedulerError: no {groups} clusters (maxGroups) have room for all replicas")
            }
            Self::UnsupportedSpread => write!(f, "SchedulerError: a spread needs a constraint by cluster or by region"),
            Self::UnknownStrategy => write!(f, "SchedulerError: Divided needs a replicaDivisionPreference"),
            Self::Unschedulable { available, needed } => {
                write!(f, "Unschedulable: {needed} replicas need a place, and there is room for {available}")
            }
            Self::Recorded(reason) => {
                write!(f, "{}, as the dump has it", reason.non_empty().map_or("Not scheduled", Sym::as_str))
            }
        }
    }
}
