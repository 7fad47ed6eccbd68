//! Shapes: all that pods with the same scheduling-relevant spec share, worked out once.

use std::sync::Arc;

use super::{
    CarriedId, EquivalenceClass, PlacementId, Resize, Resources, SelectionId, SizeId, TopologyKeyId, WorkloadKind,
};
use crate::objects::{
    Annotations, Effect, LabelSelector, Labels, Meta, NodeAffinity, NodeSelector, NodeSelectorTerm, OwnerReference,
    PodSpec, Span, Sym, Taint, Time, Toleration, keys,
};

/// A pod without its name, node and claims.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Blueprint {
    pub namespace: Sym,
    pub labels: Labels,
    pub annotations: Option<Arc<Annotations>>,
    pub owner: Option<OwnerReference>,
    /// That of its ReplicaSet or StatefulSet, from which default spread constraints are made.
    pub owner_selector: Option<LabelSelector>,
    pub spec: PodSpec,
    pub resize: Option<Box<Resize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    Daemon,
    /// Owned by its node.
    Static,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostPort {
    /// `None` for every address.
    pub address: Option<Sym>,
    pub port: u16,
    pub protocol: Sym,
}

/// The pods of a selection, counted by the domains of a topology key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub selection: SelectionId,
    pub topology_key: TopologyKeyId,
}

/// Which nodes a spread constraint counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inclusion {
    pub honor_affinity: bool,
    pub honor_taints: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    pub term: Term,
    /// The selection as it is without `matchLabelKeys`.
    pub bare_selection: SelectionId,
    pub max_skew: u32,
    pub min_domains: u32,
    pub hard: bool,
    pub inclusion: Inclusion,
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub blueprint: Arc<Blueprint>,
    pub role: Role,
    /// As its owner's kind has it.
    pub has_stable_identity: bool,
    pub priority: i32,
    pub deletion_cost: i32,
    /// Whether it has `do-not-disrupt` or `do-not-evict`, with any value.
    pub is_marked: bool,
    pub has_inline_disks: bool,
    /// Neither kube-scheduler nor Karpenter places such a pod.
    pub is_on_fargate: bool,
    pub requests: Resources,
    /// The same for all shapes with these requests.
    pub size: SizeId,
    pub asks_for_gpus: bool,
    /// CPU and memory as NodeResourcesFit scores them: for a pod on a node, and for the pod being placed.
    pub scored: [i64; 2],
    pub scored_incoming: [i64; 2],
    pub placement: PlacementId,
    pub ports: Vec<HostPort>,
    pub spreads: Vec<Spread>,
    /// What kube-scheduler's default constraints would select.
    pub default_selection: Option<SelectionId>,
    pub affinity: Vec<Term>,
    /// The pods that meet every required affinity term at once.
    pub affinity_selection: Option<SelectionId>,
    pub anti_affinity: Vec<Term>,
    /// Negative weights are anti-affinity.
    pub preferred: Vec<(i32, Term)>,
    pub carried: Vec<CarriedId>,
    pub per_node_cap: Option<(u32, SelectionId)>,
}

impl Role {
    pub fn of_owner(kind: WorkloadKind) -> Self {
        match kind {
            WorkloadKind::Other(name) if name == "Node" => Self::Static,
            kind if kind.is_one_per_node() => Self::Daemon,
            _ => Self::Ordinary,
        }
    }
}

impl Blueprint {
    /// A trace's `max_per_node`, and the pods that count against it.
    pub fn per_node_cap(&self) -> Option<(u32, LabelSelector)> {
        let cap = self.annotation(|all| all.max_per_node)?.parse().ok().filter(|&cap| cap > 0)?;
        Some((cap, self.owner_selector.clone().unwrap_or_else(|| LabelSelector::of(self.labels.clone()))))
    }

    pub fn from_template(namespace: Sym, metadata: &Meta, spec: PodSpec) -> Self {
        // Two of these only tell templates apart, and the third tells of one pod's node.
        let annotations = Annotations {
            restarted_at: None,
            unread_fields: None,
            capacity_provisioned: None,
            ..metadata.annotations().clone()
        };
        Self {
            namespace,
            labels: metadata.labels.clone(),
            annotations: (annotations != Annotations::default()).then(|| annotations.into()),
            spec,
            ..Self::default()
        }
    }

    pub fn annotation(&self, read: impl Fn(&Annotations) -> Option<Sym>) -> Option<Sym> {
        read(self.annotations.as_ref()?)
    }

    /// The kind that its owner reference names: a ReplicaSet for a Deployment's pod.
    pub fn owner_kind(&self) -> Option<WorkloadKind> {
        Some(WorkloadKind::named(self.owner.as_ref()?.kind))
    }

    pub fn role(&self) -> Role {
        self.owner_kind().map_or(Role::Ordinary, Role::of_owner)
    }
}

impl Shape {
    pub fn spec(&self) -> &PodSpec {
        &self.blueprint.spec
    }

    pub fn grace_period(&self) -> Span {
        Span::seconds(self.spec().termination_grace_period_seconds.unwrap_or(30).into())
    }

    /// How long the pod holds its room once it is deleted, where processes take `shutdown` to end.
    pub fn stopping_time(&self, shutdown: Span) -> Span {
        let hooks = self.spec().all_containers().filter_map(|container| container.lifecycle.as_ref());
        let sleep = hooks.map(|hooks| hooks.pre_stop.sleep.seconds).max().unwrap_or(0);
        shutdown.max(Span::seconds(sleep.into())).min(self.grace_period())
    }

    /// The API's copy of a static pod. Old kubelets gave it no owner.
    pub fn is_mirror(&self) -> bool {
        self.role == Role::Static || self.blueprint.annotation(|all| all.mirror).is_some()
    }

    pub fn is_gated(&self) -> bool {
        !self.spec().scheduling_gates.is_empty()
    }

    pub fn is_critical(&self) -> bool {
        matches!(self.spec().priority_class_name.as_str(), "system-cluster-critical" | "system-node-critical")
    }

    /// Such a pod is never evicted by a drain, and ends with its node.
    pub fn stays_through_drain(&self) -> bool {
        self.role == Role::Static
            || Taint::new(*keys::DISRUPTED, Effect::NoSchedule).is_tolerated_by(&self.spec().tolerations)
    }

    /// Until when `karpenter.sh/do-not-disrupt` protects a pod that started at `started`.
    pub fn protected_until(&self, started: Option<Time>) -> Option<Time> {
        let value = self.is_marked.then(|| self.blueprint.annotation(|all| all.do_not_disrupt))??;
        if value == "true" {
            return Some(Time::NEVER);
        }
        let span = value.parse::<Span>().ok().filter(|&span| span > Span::ZERO && value.parse::<f64>().is_err())?;
        Some(started.map_or(Time::NEVER, |started| started + span))
    }
}

impl HostPort {
    pub fn clashes(&self, other: &Self) -> bool {
        (self.port, self.protocol) == (other.port, other.protocol)
            && self.address.zip(other.address).is_none_or(|(a, b)| a == b)
    }

    pub fn first_clash(wanted: &[Self], taken: &[Self]) -> Option<Self> {
        wanted.iter().find(|port| taken.iter().any(|other| port.clashes(other))).copied()
    }
}

/// What a pod asks of a node's labels and taints.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodPlacement {
    pub node_selector: Labels,
    pub affinity: NodeAffinity,
    pub tolerations: Vec<Toleration>,
}

/// What kube-scheduler's rules say of a placement on a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PlacementVerdict {
    pub cordon_tolerated: bool,
    pub taints_tolerated: bool,
    pub affinity_met: bool,
    /// Untolerated PreferNoSchedule taints.
    pub soft_taints: u8,
    /// The weight of the preferred terms that match.
    pub preference: u16,
}

impl PlacementVerdict {
    pub fn admits(self) -> bool {
        self.cordon_tolerated && self.taints_tolerated && self.affinity_met
    }

    pub fn is_counted(self, by: Inclusion) -> bool {
        (self.affinity_met || !by.honor_affinity) && (self.taints_tolerated || !by.honor_taints)
    }
}

impl PodPlacement {
    pub fn of(spec: &PodSpec) -> Self {
        Self {
            node_selector: spec.node_selector.clone(),
            affinity: spec.node_affinity().cloned().unwrap_or_default(),
            tolerations: spec.tolerations.to_vec(),
        }
    }

    pub fn required(&self) -> Option<&NodeSelector> {
        self.affinity.required.as_ref()
    }

    /// Whether it can tell two nodes of one class apart.
    pub fn names_nodes(&self) -> bool {
        self.goes_by(*keys::HOSTNAME) || self.terms().any(|term| !term.match_fields.is_empty())
    }

    pub fn goes_by(&self, label: Sym) -> bool {
        self.node_selector.has(label)
            || self.terms().any(|term| term.match_expressions.iter().any(|need| need.key == label))
    }

    fn terms(&self) -> impl Iterator<Item = &NodeSelectorTerm> {
        let required = self.required().into_iter().flat_map(|required| &required.node_selector_terms);
        required.chain(self.affinity.preferred.iter().map(|term| &term.preference))
    }

    /// Whether a spread constraint with these policies counts every node.
    pub fn counts_all(&self, by: Inclusion) -> bool {
        !by.honor_taints && (!by.honor_affinity || (self.node_selector.is_empty() && self.required().is_none()))
    }

    pub fn judge(&self, class: &EquivalenceClass, name: Sym, hostname: Option<Sym>) -> PlacementVerdict {
        let label = |key| if key == *keys::HOSTNAME { hostname } else { class.labels.get(key) };
        let untolerated = || class.taints.iter().filter(|taint| !taint.is_tolerated_by(&self.tolerations));
        let preferred = self.affinity.preferred.iter().filter(|term| term.preference.matches(name, label));
        PlacementVerdict {
            cordon_tolerated: !class.cordoned
                || Taint::new(*keys::UNSCHEDULABLE, Effect::NoSchedule).is_tolerated_by(&self.tolerations),
            taints_tolerated: !untolerated().any(Taint::is_hard),
            affinity_met: self.node_selector.iter().all(|(key, value)| label(key) == Some(value))
                && self.required().is_none_or(|required| required.matches(name, label)),
            soft_taints: untolerated().filter(|taint| !taint.is_hard()).count().min(255) as u8,
            preference: preferred.fold(0, |sum, term| sum.saturating_add(term.weight.into())),
        }
    }
}
