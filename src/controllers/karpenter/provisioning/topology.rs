//! Spread, affinity and anti-affinity as Karpenter counts them during one pass.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/topology.go`,
//! `pkg/controllers/provisioning/scheduling/topologygroup.go` and
//! `pkg/controllers/provisioning/scheduling/topologynodefilter.go`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::queue::Turn;
use super::{Destination, Provisioner};
use crate::cluster::{
    CarriedId, Cluster, Count, DomainId, NodeId, Pull, Requirement, Requirements, SelectionId, ShapeId, Tally, Term,
    TopologyKeyId,
};
use crate::objects::{Sym, Taint, Toleration};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TopologyType {
    Spread {
        max_skew: i32,
        min_domains: u32,
    },
    Affinity,
    AntiAffinity,
    /// Other pods' required anti-affinity. The group counts the pods that have the term.
    InverseAntiAffinity,
    /// A trace's `max_per_node`.
    MaxPerNode(i32),
}

/// Which nodes a spread counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopologyNodeFilter {
    pub any_of: Vec<Requirements>,
    pub tolerations: Vec<Toleration>,
    pub honor_affinity: bool,
    pub honor_taints: bool,
}

/// Pods whose terms agree in all of this share a group.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopologyGroupSpec {
    pub kind: TopologyType,
    pub term: Term,
    pub filter: Option<TopologyNodeFilter>,
}

impl TopologyNodeFilter {
    pub fn tolerates<'a>(&self, mut taints: impl Iterator<Item = &'a Taint>) -> bool {
        !self.honor_taints || taints.all(|taint| taint.is_tolerated_by(&self.tolerations))
    }

    fn passes_all(&self) -> bool {
        !self.honor_taints && (!self.honor_affinity || self.any_of.iter().any(Requirements::is_empty))
    }

    fn passes(&self, node: &impl TopologyNode) -> bool {
        self.tolerates(node.taints()) && (!self.honor_affinity || self.any_of.iter().any(|wanted| node.meets(wanted)))
    }
}

/// A node, real or planned, as a group sees it.
pub trait TopologyNode {
    fn destination(&self) -> Destination;
    fn taints(&self) -> impl Iterator<Item = &Taint>;
    fn meets(&self, wanted: &Requirements) -> bool;
    fn domains(&self, key: Sym) -> Requirement;
}

/// A Node as the API shows it.
struct RegisteredNode<'a> {
    cluster: &'a Cluster,
    id: NodeId,
}

impl TopologyNode for RegisteredNode<'_> {
    fn destination(&self) -> Destination {
        Destination::ExistingNode(self.id)
    }

    fn taints(&self) -> impl Iterator<Item = &Taint> {
        self.cluster.class_of(self.id).taints.iter()
    }

    fn meets(&self, wanted: &Requirements) -> bool {
        wanted.unmet_by(|key| self.cluster.karpenter_label(self.id, key)).is_none()
    }

    fn domains(&self, key: Sym) -> Requirement {
        Requirement::one_of(self.cluster.karpenter_label(self.id, key))
    }
}

pub struct TopologyGroup<'a> {
    pub kind: TopologyType,
    pub key: Sym,
    pub term: Term,
    /// `None` if it passes every node.
    filter: Option<&'a TopologyNodeFilter>,
    tally: &'a Tally,
    from_pools: &'a [Sym],
    /// For the hostname key, how the pass has changed each node's count. Sorted.
    by_host: Vec<(Destination, i32)>,
    /// For any other key, every known domain.
    domains: SmallVec<[DomainCount; 4]>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct DomainCount {
    value: Sym,
    pods: i32,
}

/// A group that constrains the pod that is being placed.
#[derive(Clone, Copy)]
pub struct MatchingGroup {
    pub group: usize,
    selects_pod: bool,
}

impl TopologyGroup<'_> {
    pub fn is_by_host(&self) -> bool {
        self.term.topology_key == TopologyKeyId::HOSTNAME
    }

    fn counts(&self, count: Count) -> i32 {
        if self.kind == TopologyType::InverseAntiAffinity { count.all() } else { count.live }
    }

    fn passes(&self, node: &impl TopologyNode) -> bool {
        self.filter.is_none_or(|filter| filter.passes(node))
    }

    fn on_host(&self, cluster: &Cluster, host: Destination) -> i32 {
        let bound = match host {
            Destination::ExistingNode(node) => Some(self.counts(self.tally.on(node)))
                .filter(|&count| count > 0 && self.passes(&RegisteredNode { cluster, id: node })),
            Destination::NewNodeClaim(_) => None,
        };
        bound.unwrap_or(0) + self.by_host.binary_search_by_key(&host, |own| own.0).map_or(0, |at| self.by_host[at].1)
    }

    fn add_on_host(&mut self, host: Destination, change: i32) {
        match self.by_host.binary_search_by_key(&host, |own| own.0) {
            Ok(at) => self.by_host[at].1 += change,
            Err(at) => self.by_host.insert(at, (host, change)),
        }
    }

    fn add(&mut self, domain: Sym, change: i32) {
        match self.domains.iter_mut().find(|known| known.value == domain) {
            Some(known) => known.pods += change,
            None => self.domains.push(DomainCount { value: domain, pods: change }),
        }
    }

    pub fn allows_host(&self, cluster: &Cluster, host: Destination, matching: MatchingGroup) -> bool {
        let count = self.on_host(cluster, host);
        match self.kind {
            TopologyType::Spread { max_skew, .. } => count + i32::from(matching.selects_pod) <= max_skew,
            TopologyType::Affinity => {
                let anywhere = || {
                    self.tally
                        .nodes()
                        .map(|(_, count)| count.live)
                        .chain(self.by_host.iter().map(|own| own.1))
                        .sum::<i32>()
                };
                count > 0 || (matching.selects_pod && anywhere() == 0)
            }
            TopologyType::AntiAffinity | TopologyType::InverseAntiAffinity => count == 0,
            TopologyType::MaxPerNode(cap) => count < cap,
        }
    }

    /// The domains, among the node's, to which the pod may go. `strict` are the pod's own requirements.
    pub fn choose(&self, node: &Requirement, strict: &Requirements, matching: MatchingGroup) -> Option<Requirement> {
        let own = strict.get(self.key);
        let for_pod = || self.domains.iter().filter(|domain| own.is_none_or(|own| own.has(domain.value)));
        let for_both = || for_pod().filter(|domain| node.has(domain.value));
        let chosen = match self.kind {
            TopologyType::Spread { max_skew, min_domains } => {
                let too_few = min_domains > 1 && for_pod().count() < min_domains as usize;
                let least = if too_few { 0 } else { for_pod().map(|domain| domain.pods).min().unwrap_or(i32::MAX) };
                let emptiest =
                    self.domains.iter().filter(|domain| node.has(domain.value)).min_by_key(|domain| domain.pods)?;
                Requirement::one_of(
                    (emptiest.pods + i32::from(matching.selects_pod) - least <= max_skew).then_some(emptiest.value),
                )
            }
            TopologyType::Affinity if matching.selects_pod && for_pod().all(|domain| domain.pods == 0) => {
                Requirement::one_of(for_both().map(|domain| domain.value).next())
            }
            TopologyType::Affinity => {
                Requirement::one_of(for_both().filter(|domain| domain.pods > 0).map(|domain| domain.value))
            }
            _ => Requirement::one_of(for_both().filter(|domain| domain.pods == 0).map(|domain| domain.value)),
        };
        (!chosen.allows_absence()).then_some(chosen)
    }

    fn record(&mut self, node: &impl TopologyNode) {
        if !self.passes(node) {
            return;
        }
        if self.is_by_host() {
            self.add_on_host(node.destination(), 1);
        } else {
            let domains = node.domains(self.key);
            let counts_everywhere = matches!(self.kind, TopologyType::AntiAffinity | TopologyType::InverseAntiAffinity);
            let listed = domains.listed().filter(|listed| counts_everywhere || listed.len() == 1);
            for &domain in listed.unwrap_or_default() {
                self.add(domain, 1);
            }
        }
    }
}

pub struct TopologyGroups<'a> {
    cluster: &'a Cluster,
    provisioner: &'a Provisioner,
    turns: &'a [Turn],
    /// The candidates for disruption, which add no domain.
    without: &'a [NodeId],
    /// Breaks ties between domains. It is drawn when first needed.
    tie_break: Option<usize>,
    pub all: Vec<TopologyGroup<'a>>,
    by_spec: FxHashMap<usize, usize>,
    by_selection: FxHashMap<SelectionId, SmallVec<[usize; 2]>>,
    /// The groups without a selector. They begin with every pod of their namespaces, and add none that the pass places.
    by_listing: FxHashMap<SelectionId, SmallVec<[usize; 2]>>,
    inverse: FxHashMap<CarriedId, usize>,
    inverse_by_selection: FxHashMap<SelectionId, SmallVec<[usize; 2]>>,
}

impl<'a> TopologyGroups<'a> {
    /// The groups that the first `count` pods own before any relaxation. None of the pods is in their counts.
    pub fn new(
        cluster: &'a Cluster,
        provisioner: &'a Provisioner,
        turns: &'a [Turn],
        count: usize,
        without: &'a [NodeId],
    ) -> Self {
        let (all, by_spec, by_selection, by_listing, inverse, inverse_by_selection) = Default::default();
        let mut groups = Self {
            cluster,
            provisioner,
            turns,
            without,
            tie_break: None,
            all,
            by_spec,
            by_selection,
            by_listing,
            inverse,
            inverse_by_selection,
        };
        let mut shapes = Vec::from_iter(turns[..count].iter().map(|turn| turn.shape));
        shapes.dedup();
        let expected = shapes.iter().map(|&shape| provisioner.relaxations(shape).steps[0].groups.len()).sum();
        groups.all.reserve(expected + expected / 2);
        groups.by_spec.reserve(expected);
        groups.by_selection.reserve(expected);
        for shape in shapes {
            provisioner.relaxations(shape).steps[0].groups.iter().for_each(|&spec| _ = groups.ensure(spec));
            for (id, carried) in
                cluster.topology.carried_towards(shape).filter(|(_, carried)| carried.pull == Pull::Repelled)
            {
                if !groups.inverse.contains_key(&id) {
                    groups.inverse.insert(id, groups.all.len());
                    groups.inverse_by_selection.entry(carried.term.selection).or_default().push(groups.all.len());
                    groups.push(
                        TopologyType::InverseAntiAffinity,
                        carried.term,
                        None,
                        &carried.carriers,
                        provisioner.pool_domains_on(carried.term.topology_key),
                    );
                }
            }
        }
        groups.leave_out(0);
        groups
    }

    /// The groups that constrain a pod. As upstream, a group that is first made by a relaxation does not count the
    /// pods that the pass has placed so far.
    pub fn matching_groups(&mut self, shape: ShapeId, owned: &[usize]) -> SmallVec<[MatchingGroup; 4]> {
        let (known, topology, mut matching) = (self.all.len(), &self.cluster.topology, SmallVec::new());
        for &spec in owned {
            let group = self.ensure(spec);
            matching
                .push(MatchingGroup { group, selects_pod: topology.selects(self.all[group].term.selection, shape) });
        }
        self.leave_out(known);
        for selection in topology.selecting(shape) {
            let inverse = self.inverse_by_selection.get(selection).into_iter().flatten();
            inverse.for_each(|&group| matching.push(MatchingGroup { group, selects_pod: true }));
        }
        matching
    }

    pub fn record(&mut self, shape: ShapeId, node: &impl TopologyNode) {
        for group in self.counting(shape) {
            self.all[group].record(node);
        }
    }

    fn counting(&self, shape: ShapeId) -> SmallVec<[usize; 4]> {
        if self.all.is_empty() {
            return SmallVec::new();
        }
        let mut groups = SmallVec::new();
        for selection in self.cluster.topology.selecting(shape) {
            self.by_selection.get(selection).into_iter().flatten().for_each(|&group| groups.push(group));
        }
        if !self.inverse.is_empty() && self.cluster.topology.carries_terms(shape) {
            let owned = self.cluster.shapes[shape].carried.iter().filter_map(|carried| self.inverse.get(carried));
            owned.for_each(|&group| groups.push(group));
        }
        groups
    }

    fn ensure(&mut self, index: usize) -> usize {
        if let Some(&known) = self.by_spec.get(&index) {
            return known;
        }
        let (spec, domains) = self.provisioner.group_spec(index);
        self.by_spec.insert(index, self.all.len());
        let listed = self.cluster.topology.listed_for(spec.term.selection);
        let groups = if listed == spec.term.selection { &mut self.by_selection } else { &mut self.by_listing };
        groups.entry(listed).or_default().push(self.all.len());
        let filter = spec.filter.as_ref().filter(|filter| self.cluster.plain || !filter.passes_all());
        self.push(spec.kind, spec.term, filter, &self.cluster.topology.selections[listed].pods, domains);
        self.all.len() - 1
    }

    fn push(
        &mut self,
        kind: TopologyType,
        term: Term,
        filter: Option<&'a TopologyNodeFilter>,
        tally: &'a Tally,
        from_pools: &'a [Sym],
    ) {
        let (cluster, topology_key) = (self.cluster, &self.cluster.topology.keys[term.topology_key]);
        let (key, by_host, domains) = (self.provisioner.key_of(term.topology_key), Vec::new(), SmallVec::new());
        let mut group = TopologyGroup { kind, key, term, filter, tally, from_pools, by_host, domains };
        if !group.is_by_host() {
            group.domains.extend(from_pools.iter().map(|&value| DomainCount { value, pods: 0 }));
            let mut add = |(domain, count): (DomainId, Count)| {
                if let Some(value) = topology_key.value(domain) {
                    group.add(value, group.counts(count));
                }
            };
            if term.topology_key == TopologyKeyId::ZONE && filter.is_none() && !cluster.plain {
                tally.zones().for_each(add);
            } else {
                let counted = tally.nodes().filter(|&(node, _)| {
                    filter.is_none_or(|filter| filter.passes(&RegisteredNode { cluster, id: node }))
                });
                counted.for_each(|(node, count)| add((topology_key.of_node[node], count)));
            }
        }
        self.all.push(group);
    }

    /// Keeps the domains that a pool, a counted pod or a staying node has, and puts them in the order that breaks ties.
    fn finish_domains(&mut self, index: usize) {
        let group = &self.all[index];
        let topology_key = &self.cluster.topology.keys[group.term.topology_key];
        let nodes_add = group.kind != TopologyType::InverseAntiAffinity
            && self.provisioner.settings.rules().empty_nodes_add_domains;
        let mut domains = SmallVec::<[_; 4]>::from_slice(&group.domains);
        domains.retain(|domain| domain.pods > 0 || group.from_pools.contains(&domain.value));
        for (domain, value) in topology_key
            .occupied()
            .filter(|_| nodes_add)
            .filter_map(|domain| Some((domain, topology_key.value(domain)?)))
        {
            if !domains.iter().any(|known| known.value == value) && self.has_node_in(group, domain) {
                domains.push(DomainCount { value, pods: 0 });
            }
        }
        domains[group.from_pools.len()..].sort_unstable();
        let tie_break = *self.tie_break.get_or_insert_with(|| self.provisioner.tie_break(self.cluster, self.turns));
        let first = tie_break % domains.len().max(1);
        domains.rotate_left(first);
        self.all[index].domains = domains;
    }

    fn has_node_in(&self, group: &TopologyGroup, domain: DomainId) -> bool {
        let (cluster, topology_key) = (self.cluster, &self.cluster.topology.keys[group.term.topology_key]);
        cluster.live_nodes().any(|(id, node)| {
            topology_key.of_node[id] == domain
                && node.is_registered()
                && node.is_staying()
                && !self.without.contains(&id)
                && group.passes(&RegisteredNode { cluster, id })
        })
    }

    /// Takes the pods being placed out of the groups from `first` on.
    fn leave_out(&mut self, first: usize) {
        if first == self.all.len() {
            return;
        }
        let cluster = self.cluster;
        for pod in self.turns {
            let Some(node) = pod.node else { continue };
            let mut counting = self.counting(pod.shape);
            if !self.by_listing.is_empty() {
                let selections = cluster.topology.selecting(pod.shape).iter();
                counting.extend(selections.filter_map(|selection| self.by_listing.get(selection)).flatten().copied());
            }
            for index in counting.into_iter().filter(|&index| index >= first) {
                let group = &mut self.all[index];
                if !(pod.is_active || group.kind == TopologyType::InverseAntiAffinity)
                    || !group.passes(&RegisteredNode { cluster, id: node })
                {
                    continue;
                }
                if group.is_by_host() {
                    group.add_on_host(Destination::ExistingNode(node), -1);
                } else if let Some(value) = cluster.topology.keys[group.term.topology_key].value_at(node) {
                    group.add(value, -1);
                }
            }
        }
        for index in first..self.all.len() {
            if !self.all[index].is_by_host() {
                self.finish_domains(index);
            }
        }
    }
}
