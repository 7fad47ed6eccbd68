//! What an event can do.

use std::fmt;
use std::sync::Arc;

use super::target::Target;
use crate::cluster::{
    CapacityType, Cluster, GroupDescription, ObjectRef, OfferingSelector, Price, Widening, WorkloadKind,
};
use crate::objects::{Object, PodSpec, Portion, ResourceList, RollingUpdate, Span, Sym, Taint, keys};

#[derive(Clone, Debug)]
pub enum Action {
    Scale(Target, u32),
    Apply(Arc<[Object]>),
    Delete(Target),
    Patch(Target, Arc<serde_json::Value>),
    /// With limits in place of the workload's own.
    Rollout(Target, RollingUpdate),
    Multiply(WorkloadScope, Factors),
    /// Of one container, or of the only one.
    SetRequests(Target, Option<Sym>, ResourceList),
    /// In one NodePool, or in all.
    Allow(Option<Sym>, Widening),
    ResizeGroup(Sym, u32),
    /// Its bounds, its instance type or its capacity type.
    ChangeGroup(Arc<GroupDescription>),
    /// A node group, and the NodePool that takes it.
    HandOver(Sym, Option<Sym>),
    Outage {
        zone: Sym,
        lasts: Option<Span>,
        kills_nodes: bool,
        /// No instance in the zone can be looked at or ended.
        api_down: bool,
    },
    StockOut(OfferingSelector, Option<Span>),
    Reprice(OfferingSelector, NewPrice),
    OnNodes(Arc<NodeChoice>, NodeOperation),
    /// Merge patches to the settings that can change during a run.
    Set(Arc<[serde_json::Value]>),
    /// To the member cluster of this name.
    ToMember(Sym, MemberChange),
    /// Of one workload's binding, or of all.
    Rebalance(Option<Target>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberChange {
    Joins,
    /// `karmadactl unjoin`.
    Unjoins,
    /// Its Cluster object disappears at once.
    Vanishes,
    Fails(Option<Span>),
    Recovers,
    Tainted(Taint),
    Untainted(Sym),
}

#[derive(Clone, Copy, Debug)]
pub enum NewPrice {
    Fixed(Price),
    Times(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeOperation {
    Cordon,
    Uncordon,
    Drain,
    /// With how long that capacity stays sold out.
    Reclaim(Option<Span>),
}

/// The nodes that meet all that is given, or `count` of them.
#[derive(Clone, Debug, Default)]
pub struct NodeChoice {
    pub node: Option<Sym>,
    /// A NodePool or node group.
    pub owner: Option<Sym>,
    pub offerings: OfferingSelector,
    pub count: Option<Portion>,
}

/// The workloads that a multiplier is for. DaemonSets are reached only by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkloadScope {
    All,
    Namespace(Sym),
    Workload(Target),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Factors {
    pub replicas: f64,
    pub demand: f64,
    pub cpu: f64,
    pub memory: f64,
}

impl WorkloadScope {
    pub fn has(self, kind: WorkloadKind, namespace: Sym, name: Sym) -> bool {
        match self {
            Self::Workload(target) => target.name == name && target.namespace.is_none_or(|own| own == namespace),
            Self::Namespace(own) if own != namespace => false,
            _ => !kind.is_one_per_node(),
        }
    }
}

/// A workload that has pods keeps one.
pub fn whole_replicas(exact: f64) -> u32 {
    (exact.round() as u32).max(u32::from(exact > 0.0))
}

impl Factors {
    pub const ONE: Self = Self { replicas: 1.0, demand: 1.0, cpu: 1.0, memory: 1.0 };

    pub fn and(self, other: Self) -> Self {
        Self {
            replicas: self.replicas * other.replicas,
            demand: self.demand * other.demand,
            cpu: self.cpu * other.cpu,
            memory: self.memory * other.memory,
        }
    }

    pub fn changes_requests(self) -> bool {
        (self.cpu, self.memory) != (1.0, 1.0)
    }

    pub fn resize(self, spec: &mut PodSpec) {
        let factors = [(*keys::CPU, self.cpu), (*keys::MEMORY, self.memory)];
        factors.into_iter().filter(|it| it.1 != 1.0).for_each(|(name, factor)| spec.scale_resource(name, factor));
    }
}

impl Action {
    /// The one workload, node or pod that it names.
    pub fn object(&self, cluster: &Cluster) -> Option<ObjectRef> {
        let target = match self {
            Self::Scale(target, _) | Self::Delete(target) | Self::Patch(target, _) | Self::Rollout(target, _) => target,
            Self::SetRequests(target, ..) => target,
            Self::OnNodes(choice, _) => return cluster.find_node(choice.node?).map(ObjectRef::Node),
            _ => return None,
        };
        match target.kind?.as_str() {
            "Node" | "NodeClaim" => cluster.find_node(target.name).map(ObjectRef::Node),
            "Pod" => cluster.find_pod(target.namespace(), &target.name).map(ObjectRef::Pod),
            _ => target.workload(cluster).map(ObjectRef::Workload),
        }
    }

    /// For the log.
    pub fn in_words(&self) -> Vec<String> {
        let lasting = |lasts: &Option<Span>| lasts.map(|lasts| format!(" for {lasts}")).unwrap_or_default();
        vec![match self {
            Self::Scale(target, replicas) => format!("scale {target} to {replicas}"),
            Self::Apply(objects) => {
                return objects.iter().map(|it| format!("apply {} {}", it.kind(), it.metadata().name)).collect();
            }
            Self::Delete(target) => format!("delete {} {target}", target.kind.unwrap_or_default()),
            Self::Patch(target, _) => format!("patch {} {target}", target.kind.unwrap_or_default()),
            Self::Rollout(target, _) => format!("roll out {target}"),
            Self::Multiply(scope, Factors { replicas, demand, cpu, memory }) => {
                let parts = [("replicas", replicas), ("demand", demand), ("cpu", cpu), ("memory", memory)]
                    .into_iter()
                    .filter(|it| *it.1 != 1.0);
                let parts: Vec<_> = parts.map(|(what, factor)| format!("{what} by {factor}")).collect();
                match scope {
                    WorkloadScope::All => format!("multiply {}", parts.join(", ")),
                    WorkloadScope::Namespace(name) => format!("multiply {} in {name}", parts.join(", ")),
                    WorkloadScope::Workload(target) => format!("multiply {} of {target}", parts.join(", ")),
                }
            }
            Self::SetRequests(target, _, requests) => {
                let amounts = Vec::from_iter(requests.iter().map(|(name, amount)| format!("{amount} {name}")));
                format!("let {target} request {}", amounts.join(" and "))
            }
            Self::Allow(pool, widening) => {
                format!("allow {widening} in {}", pool.map_or("every pool".into(), |name| format!("pool {name}")))
            }
            Self::ResizeGroup(group, nodes) => format!("resize node group {group} to {nodes}"),
            Self::ChangeGroup(change) => {
                let bounds =
                    [("min", change.min), ("max", change.max)].map(|(name, bound)| Some(format!("{name} {}", bound?)));
                let kinds = [change.instance_type, change.capacity_type.map(CapacityType::sym)]
                    .map(|name| Some(name?.to_string()));
                format!(
                    "change node group {} to {}",
                    change.name,
                    Vec::from_iter(bounds.into_iter().chain(kinds).flatten()).join(", ")
                )
            }
            Self::HandOver(group, _) => format!("hand node group {group} over to Karpenter"),
            Self::Outage { zone, lasts, kills_nodes, api_down } => {
                let what = if *kills_nodes { format!("zone {zone} fails") } else { format!("launches in {zone} fail") };
                format!("{what}{}{}", lasting(lasts), if *api_down { ", and its API is down" } else { "" })
            }
            Self::StockOut(offerings, lasts) => format!("{offerings} is sold out{}", lasting(lasts)),
            Self::Reprice(offerings, NewPrice::Fixed(price)) => format!("{offerings} costs {price}"),
            Self::Reprice(offerings, NewPrice::Times(factor)) => format!("{offerings} costs {factor} times as much"),
            Self::OnNodes(choice, operation) => format!("{operation} {choice}"),
            Self::Set(_) => "change settings".into(),
            Self::ToMember(name, MemberChange::Joins) => format!("cluster {name} joins"),
            Self::ToMember(name, MemberChange::Unjoins | MemberChange::Vanishes) => format!("cluster {name} leaves"),
            Self::ToMember(name, MemberChange::Fails(lasts)) => format!("cluster {name} fails{}", lasting(lasts)),
            Self::ToMember(name, MemberChange::Recovers) => format!("cluster {name} recovers"),
            Self::ToMember(name, MemberChange::Tainted(taint)) => format!("taint cluster {name} with {taint}"),
            Self::ToMember(name, MemberChange::Untainted(key)) => format!("take the taint {key} off cluster {name}"),
            Self::Rebalance(target) => {
                format!("rebalance {}", target.map_or("every workload".into(), |it| it.to_string()))
            }
        }]
    }
}

impl fmt::Display for NodeOperation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cordon => "cordon",
            Self::Uncordon => "uncordon",
            Self::Drain => "drain",
            Self::Reclaim(_) => "reclaim",
        })
    }
}

impl fmt::Display for NodeChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(node) = self.node {
            return write!(f, "node {node}");
        }
        let OfferingSelector { zone, instance_type, capacity_type } = self.offerings;
        self.count.map_or(Ok(()), |count| write!(f, "{count} of "))?;
        f.write_str("the ")?;
        let kinds = [instance_type.map(Sym::as_str), capacity_type.map(|it| it.name())];
        kinds.into_iter().flatten().try_for_each(|kind| write!(f, "{kind} "))?;
        f.write_str("nodes")?;
        self.owner.map_or(Ok(()), |owner| write!(f, " of {owner}"))?;
        zone.map_or(Ok(()), |zone| write!(f, " in {zone}"))
    }
}
