//! The filters, in upstream's order. What depends on the pod alone is worked out once.

use super::domains::{Rule, rules_for, spreads_of};
use super::profile::{Plugin, Profile};
use super::volumes::VolumeNeeds;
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
    Repelled(TopologyKeyId),
    Cap(i32),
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
            Self::PodAffinity(_) | Self::AntiAffinity(_) | Self::Repelled(_) => Plugin::InterPodAffinity,
            Self::Cap(_) => Plugin::MaxPerNode,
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
                | Repelled(_)
                | Cap(_)
        )
    }
}

/// A node's pods as they would be: without some, and with others.
#[derive(Clone, Copy, Default)]
pub struct Change<'a> {
    pub without: &'a [PodId],
    pub with: &'a [PodId],
}

impl<'a> Change<'a> {
    pub fn is_none(&self) -> bool {
        self.without.is_empty() && self.with.is_empty()
    }

    pub fn residents(self, cluster: &'a Cluster, node: NodeId) -> impl Iterator<Item = PodId> + 'a {
        cluster.nodes[node]
            .allocated
            .pods
            .iter()
            .filter(move |pod| !self.without.contains(pod))
            .chain(self.with)
            .copied()
    }
}

pub struct Filter<'a> {
    pub cluster: &'a Cluster,
    pub profile: &'a Profile,
    pub pod: PodId,
    pub shape: &'a Shape,
    pub verdicts: Verdicts<'a>,
    /// Its own constraints, or the defaults.
    pub spreads: Vec<Spread>,
    /// What rules out every node.
    pub early: Option<Rejection>,
    /// The only nodes that the pod's terms name.
    pub named: Option<Vec<NodeId>>,
    pub volumes: Option<VolumeNeeds<'a>>,
    pub rules: Vec<Rule<'a>>,
    /// Whether it asks only for what `has_room` and the rules can answer.
    pub is_simple: bool,
}

impl<'a> Filter<'a> {
    pub fn new(cluster: &'a Cluster, profile: &'a Profile, pod: PodId) -> Self {
        let shape = cluster.shape_of(pod);
        let verdicts = cluster.verdicts(shape.placement);
        let spreads = spreads_of(cluster, profile, shape);
        let (volumes, early) = match VolumeNeeds::of(cluster, pod) {
            _ if shape.is_gated() => (None, Some(Rejection::Gated)),
            Ok(volumes) => (volumes, None),
            Err(rejection) => (None, Some(rejection).filter(|rejection| profile.enabled.has(rejection.plugin()))),
        };
        let mut rules = rules_for(cluster, pod, &spreads);
        rules.retain(|rule| profile.enabled.has(rule.plugin()));
        let named = cluster.pods[pod].pinned.map(|node| vec![node]).or_else(|| named_nodes(cluster, &verdicts));
        let asks_more = !shape.ports.is_empty() || !shape.requests.others().is_empty() || volumes.is_some();
        let is_simple = !asks_more && named.is_none() && early.is_none() && cluster.nominees == 0;
        Self { cluster, profile, pod, shape, verdicts, spreads, early, named, volumes, rules, is_simple }
    }

    /// Pods nominated to the node count as if they were there, unless they rank lower or it is them that the pod needs.
    #[inline]
    pub fn check(&self, node: NodeId) -> Result<(), Rejection> {
        if self.cluster.nominees > 0 { self.check_without(node, &[]) } else { self.run(node, Change::default()) }
    }

    /// The filters that look only at the node itself and its usual resources.
    pub fn has_room(&self, node: NodeId) -> bool {
        let (load, asked) = (&self.cluster.loads[node], &self.shape.requests);
        let fits = |at: usize, asked: i64| asked == 0 || asked <= load.allocatable[at] - load.requested[at];
        load.free_slots > 0 && fits(0, asked.cpu) && fits(1, asked.memory) && self.verdicts.on(node).admits()
    }

    pub fn check_without(&self, node: NodeId, without: &[PodId]) -> Result<(), Rejection> {
        let outranks =
            |&other: &PodId| other != self.pod && self.cluster.shape_of(other).priority >= self.shape.priority;
        let nominees: Vec<_> = self.cluster.nodes[node].allocated.nominees.iter().copied().filter(outranks).collect();
        if !nominees.is_empty() {
            self.run(node, Change { without, with: &nominees })?;
        }
        self.run(node, Change { without, with: &[] })
    }

    fn run(&self, node: NodeId, change: Change) -> Result<(), Rejection> {
        let require = |met: bool, rejection: Rejection| match met || !self.profile.enabled.has(rejection.plugin()) {
            true => Ok(()),
            false => Err(rejection),
        };
        let refuse = |found: Option<Rejection>| found.map_or(Ok(()), |rejection| require(false, rejection));
        self.early.map_or(Ok(()), Err)?;
        require(self.named.as_ref().is_none_or(|named| named.contains(&node)), Rejection::Affinity)?;
        let verdict = self.verdicts.on(node);
        require(verdict.cordon_tolerated, Rejection::Cordoned)?;
        require(verdict.taints_tolerated, Rejection::Taint)?;
        require(verdict.affinity_met, Rejection::Affinity)?;
        refuse(self.clashing_port(node, change).map(Rejection::Port))?;
        refuse(self.lacking_resource(node, change).map(Rejection::Resource))?;
        if let Some(volumes) = &self.volumes {
            refuse(volumes.restriction(node, change))?;
            refuse(volumes.over_limit(node, change).map(Rejection::AttachLimit))?;
            refuse(volumes.assign(node).err())?;
            refuse(volumes.in_other_zone(node).map(Rejection::VolumeZone))?;
        }
        self.rules.iter().try_for_each(|rule| rule.check(self.cluster, node, change))
    }

    fn clashing_port(&self, node: NodeId, change: Change) -> Option<HostPort> {
        let wanted = Some(&self.shape.ports).filter(|ports| !ports.is_empty())?;
        change
            .residents(self.cluster, node)
            .find_map(|pod| HostPort::first_clash(wanted, &self.cluster.shape_of(pod).ports))
    }

    fn lacking_resource(&self, id: NodeId, change: Change) -> Option<Sym> {
        let (load, asked) = (&self.cluster.loads[id], &self.shape.requests);
        if change.is_none()
            && load.free_slots > 0
            && asked.cpu > 0
            && asked.cpu > load.allocatable[0] - load.requested[0]
        {
            return Some(*keys::CPU);
        }
        let mut free = self.cluster.nodes[id].free();
        change.without.iter().for_each(|&pod| free += &self.cluster.shape_of(pod).requests);
        change.with.iter().for_each(|&pod| free -= &self.cluster.shape_of(pod).requests);
        asked.lacking_in(&free)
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
