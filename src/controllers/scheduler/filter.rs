//! The filters, in upstream's order. What depends on the pod alone is worked out once.
//!
//! Upstream: kubernetes/kubernetes, `pkg/scheduler/framework/runtime/framework.go` and
//! `pkg/scheduler/framework/plugins/noderesources/fit.go`.

use super::overlay::{NodeInfo, Overlay};
use super::profile::{Plugin, Profile};
use super::topology::{Adjustment, TopologyRule, adjustments, rules_for, spreads_of};
use super::volumes::{NO_ASSUMED_VOLUMES, VolumeNeeds};
use crate::cluster::{ClaimId, Cluster, HostPort, NodeId, PodId, Shape, Spread, TopologyKeyId, Verdicts};
use crate::objects::{Operator, Sym, keys};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    Gated,
    Cordoned,
    Taint,
    Affinity,
    Port(HostPort),
    Resource(Sym),
    MissingClaim(ClaimId),
    DiskInUse,
    ClaimInUse(ClaimId),
    AttachLimit(Sym),
    /// Lost, being deleted, or waiting to be bound.
    UnusableClaim(ClaimId),
    VolumeElsewhere(ClaimId),
    NoVolume(ClaimId),
    MissingVolume(ClaimId),
    VolumeZone(ClaimId),
    MissingKey(TopologyKeyId),
    Skew {
        topology_key: TopologyKeyId,
        skew: i32,
        limit: i32,
    },
    PodAffinity(TopologyKeyId),
    AntiAffinity(TopologyKeyId),
    ExistingAntiAffinity(TopologyKeyId),
    MaxPerNode(i32),
}

impl Rejection {
    pub fn plugin(self) -> Plugin {
        match self {
            Self::Gated => Plugin::SchedulingGates,
            Self::Cordoned => Plugin::NodeUnschedulable,
            Self::Taint => Plugin::TaintToleration,
            Self::Affinity => Plugin::NodeAffinity,
            Self::Port(_) => Plugin::NodePorts,
            Self::Resource(_) => Plugin::NodeResourcesFit,
            Self::MissingClaim(_) | Self::DiskInUse | Self::ClaimInUse(_) => Plugin::VolumeRestrictions,
            Self::AttachLimit(_) => Plugin::NodeVolumeLimits,
            Self::UnusableClaim(_) | Self::VolumeElsewhere(_) | Self::NoVolume(_) => Plugin::VolumeBinding,
            Self::MissingVolume(_) | Self::VolumeZone(_) => Plugin::VolumeZone,
            Self::MissingKey(_) | Self::Skew { .. } => Plugin::PodTopologySpread,
            Self::PodAffinity(_) | Self::AntiAffinity(_) | Self::ExistingAntiAffinity(_) => Plugin::InterPodAffinity,
            Self::MaxPerNode(_) => Plugin::MaxPerNode,
        }
    }

    pub fn eviction_may_cure(self) -> bool {
        use Rejection::*;
        matches!(
            self,
            Port(_)
                | Resource(_)
                | DiskInUse
                | ClaimInUse(_)
                | AttachLimit(_)
                | Skew { .. }
                | AntiAffinity(_)
                | ExistingAntiAffinity(_)
                | MaxPerNode(_)
        )
    }
}

/// The filters for one pod.
pub struct Filter<'a> {
    pub cluster: &'a Cluster,
    pub profile: &'a Profile,
    pub pod: PodId,
    pub shape: &'a Shape,
    pub verdicts: Verdicts<'a>,
    /// Its own constraints, or the defaults.
    pub spreads: Vec<Spread>,
    /// What rules out every node.
    pub pre_filter_rejection: Option<Rejection>,
    /// The only nodes that the pod's terms name.
    pub named: Option<Vec<NodeId>>,
    pub volumes: Option<VolumeNeeds<'a>>,
    pub rules: Vec<TopologyRule<'a>>,
    /// Whether it asks only for what `has_room`, `volumes_allow` and the rules can answer.
    pub is_simple: bool,
}

impl<'a> Filter<'a> {
    pub fn new(cluster: &'a Cluster, profile: &'a Profile, pod: PodId) -> Self {
        let shape = cluster.shape_of(pod);
        let verdicts = cluster.verdicts(shape.placement);
        let spreads = spreads_of(cluster, profile, shape);
        let (volumes, pre_filter_rejection) = match VolumeNeeds::of(cluster, &NO_ASSUMED_VOLUMES, pod) {
            _ if shape.is_gated() => (None, Some(Rejection::Gated)),
            Ok(volumes) => (volumes, None),
            Err(rejection) => (None, Some(rejection).filter(|rejection| profile.enabled.has(rejection.plugin()))),
        };
        let mut rules = rules_for(cluster, pod, &spreads);
        rules.retain(|rule| profile.enabled.has(rule.plugin()));
        let named = cluster.pods[pod].pinned.map(|node| vec![node]).or_else(|| named_nodes(cluster, &verdicts));
        let is_simple =
            shape.ports.is_empty() && named.is_none() && pre_filter_rejection.is_none() && cluster.nominees == 0;
        Self { cluster, profile, pod, shape, verdicts, spreads, pre_filter_rejection, named, volumes, rules, is_simple }
    }

    #[inline]
    pub fn check(&self, node: NodeId) -> Result<(), Rejection> {
        if self.cluster.nominees > 0 && !self.cluster.nodes[node].allocated.nominees.is_empty() {
            return self.check_in(&Overlay::new(self.cluster), node);
        }
        self.check_node(NodeInfo::of(self.cluster, node), self.volumes.as_ref(), None)?;
        self.rules.iter().try_for_each(|rule| rule.check(node))
    }

    /// The filters that look only at the node itself and its resources.
    pub fn has_room(&self, node: NodeId) -> bool {
        let (load, asked) = (&self.cluster.loads[node], &self.shape.requests);
        let fits = |at: usize, asked: i64| asked == 0 || asked <= load.allocatable[at] - load.requested[at];
        let has_other = |&(name, amount): &(Sym, i64)| {
            let node = &self.cluster.nodes[node];
            amount <= node.allocatable.other(name).saturating_sub(node.allocated.requested.other(name))
        };
        (load.free_slots > 0 && fits(0, asked.cpu) && fits(1, asked.memory))
            && self.verdicts.on(node).admits()
            && asked.others().iter().all(has_other)
    }

    pub fn volumes_allow(&self, node: NodeId) -> bool {
        self.volumes
            .as_ref()
            .is_none_or(|volumes| volumes.rejections(NodeInfo::of(self.cluster, node), None).next().is_none())
    }

    /// The first plugin that rejects the node.
    pub fn obstacle(&self, node: NodeId) -> Option<Plugin> {
        self.check(node).err().map(Rejection::plugin)
    }

    /// For one look at an overlay that then changes. [`Feasibility`] is for many nodes of one overlay.
    pub fn check_in(&self, overlay: &Overlay, node: NodeId) -> Result<(), Rejection> {
        self.check_with_nominees(overlay, node)?;
        self.check_adjusted(overlay, &adjustments(self, overlay), node)
    }

    /// The pod must fit with the node's nominated pods of no lower priority, as well as without them, since they may
    /// never come.
    fn check_with_nominees(&self, overlay: &Overlay, node: NodeId) -> Result<(), Rejection> {
        let mut with_nominees = None;
        for &nominee in overlay.node(node).nominees() {
            let outranks = self.cluster.shape_of(nominee).priority >= self.shape.priority;
            if outranks && nominee != self.pod && !overlay.has_placed(nominee) {
                with_nominees.get_or_insert_with(|| overlay.clone()).add_pod(nominee, node);
            }
        }
        with_nominees.map_or(Ok(()), |overlay| self.check_adjusted(&overlay, &adjustments(self, &overlay), node))
    }

    fn check_adjusted(&self, overlay: &Overlay, adjustments: &[Adjustment], node: NodeId) -> Result<(), Rejection> {
        let node = overlay.node(node);
        if self.volumes.is_some() && !overlay.volumes.is_empty() {
            let volumes = VolumeNeeds::of(self.cluster, &overlay.volumes, self.pod)?;
            self.check_node(node, volumes.as_ref(), Some(overlay))?;
        } else {
            self.check_node(node, self.volumes.as_ref(), Some(overlay))?;
        }
        self.rules.iter().zip(adjustments).try_for_each(|(rule, adjustment)| rule.check_adjusted(node, adjustment))
    }

    /// Every filter but those that count pods by topology.
    #[inline(always)]
    fn check_node(
        &self,
        node: NodeInfo,
        volumes: Option<&VolumeNeeds>,
        overlay: Option<&Overlay>,
    ) -> Result<(), Rejection> {
        let require = |met: bool, rejection: Rejection| {
            if met || !self.profile.enabled.has(rejection.plugin()) { Ok(()) } else { Err(rejection) }
        };
        let refuse = |found: Option<Rejection>| found.map_or(Ok(()), |rejection| require(false, rejection));
        self.pre_filter_rejection.map_or(Ok(()), Err)?;
        require(self.named.as_ref().is_none_or(|named| named.contains(&node.id)), Rejection::Affinity)?;
        let verdict = node.verdict(&self.verdicts);
        require(verdict.cordon_tolerated, Rejection::Cordoned)?;
        require(verdict.taints_tolerated, Rejection::Taint)?;
        require(verdict.affinity_met, Rejection::Affinity)?;
        refuse(self.clashing_port(node).map(Rejection::Port))?;
        refuse(self.lacking_resource(node).map(Rejection::Resource))?;
        volumes.map_or(Ok(()), |volumes| volumes.rejections(node, overlay).try_for_each(|own| require(false, own)))
    }

    #[inline]
    fn clashing_port(&self, node: NodeInfo) -> Option<HostPort> {
        if self.shape.ports.is_empty() {
            return None;
        }
        node.residents().find_map(|pod| HostPort::first_clash(&self.shape.ports, &self.cluster.shapes[pod.shape].ports))
    }

    #[inline]
    fn lacking_resource(&self, node: NodeInfo) -> Option<Sym> {
        let asked = &self.shape.requests;
        // Most nodes that refuse a pod lack CPU, which their load tells without a look at the node.
        if node.is_unchanged() && !self.cluster.plain && !self.shape.asks_for_gpus {
            let load = &self.cluster.loads[node.id];
            if load.free_slots > 0 && asked.cpu > 0 && asked.cpu > load.allocatable[0] - load.requested[0] {
                return Some(*keys::CPU);
            }
        }
        asked.lacking_in(&node.free())
    }
}

/// Which nodes of an overlay take one pod. The overlay's pods are counted once, so each node costs only look-ups.
pub struct Feasibility<'a> {
    filter: Filter<'a>,
    overlay: &'a Overlay<'a>,
    adjustments: Vec<Adjustment>,
}

impl<'a> Feasibility<'a> {
    pub(super) fn new(filter: Filter<'a>, overlay: &'a Overlay<'a>) -> Self {
        Self { adjustments: adjustments(&filter, overlay), filter, overlay }
    }

    pub fn check(&self, node: NodeId) -> Result<(), Rejection> {
        self.filter.check_with_nominees(self.overlay, node)?;
        self.filter.check_adjusted(self.overlay, &self.adjustments, node)
    }
}

fn named_nodes(cluster: &Cluster, verdicts: &Verdicts) -> Option<Vec<NodeId>> {
    let terms =
        &verdicts.placement.required().filter(|required| !required.node_selector_terms.is_empty())?.node_selector_terms;
    let mut nodes = Vec::new();
    for term in terms {
        let fields = || term.match_fields.iter().filter(|field| field.operator == Operator::In);
        let names = fields().next()?.values.iter().filter(|name| fields().all(|field| field.values.contains(name)));
        nodes.extend(names.filter_map(|&name| cluster.find_node(name)));
    }
    nodes.sort();
    nodes.dedup();
    Some(nodes)
}
