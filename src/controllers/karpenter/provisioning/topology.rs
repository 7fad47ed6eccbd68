//! Spread, affinity and anti-affinity as Karpenter counts them during one pass.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/topology.go`,
//! `pkg/controllers/provisioning/scheduling/topologygroup.go` and
//! `pkg/controllers/provisioning/scheduling/topologynodefilter.go`.

use smallvec::SmallVec;

use super::preferences::OwnedGroup;
use super::queue::Turn;
use super::scratch::GroupIndex;
use super::{Destination, Provisioner};
use crate::cluster::{
    Cluster, Count, DomainId, Id, NodeId, Pull, Requirement, Requirements, ShapeId, Signature, Tally, Term,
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

    pub fn passes_all(&self) -> bool {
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

    /// Its only domain, if a label settles that.
    fn label(&self, _key: Sym) -> Option<Sym> {
        None
    }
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
    by_host: SmallVec<[(Destination, i32); 2]>,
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
        let mut chosen = SmallVec::<[_; 4]>::new();
        self.each_chosen(|value| node.has(value), strict, matching, |value| chosen.push(value));
        (!chosen.is_empty()).then(|| Requirement::one_of(chosen))
    }

    /// The same, for a node whose domain is settled.
    pub fn allows(&self, domain: Sym, strict: &Requirements, matching: MatchingGroup) -> bool {
        let mut is_chosen = false;
        self.each_chosen(|value| value == domain, strict, matching, |_| is_chosen = true);
        is_chosen
    }

    #[inline]
    fn each_chosen(
        &self,
        node_has: impl Fn(Sym) -> bool,
        strict: &Requirements,
        matching: MatchingGroup,
        mut visit: impl FnMut(Sym),
    ) {
        let own = strict.get(self.key);
        let for_pod = || self.domains.iter().filter(|domain| own.is_none_or(|own| own.has(domain.value)));
        let for_both = || for_pod().filter(|domain| node_has(domain.value));
        let choose = |domain: &DomainCount| visit(domain.value);
        match self.kind {
            TopologyType::Spread { max_skew, min_domains } => {
                let too_few = min_domains > 1 && for_pod().count() < min_domains as usize;
                let least = if too_few { 0 } else { for_pod().map(|domain| domain.pods).min().unwrap_or(i32::MAX) };
                let emptiest = self.domains.iter().filter(|domain| node_has(domain.value)).min_by_key(|own| own.pods);
                let is_within_skew =
                    |own: &&DomainCount| own.pods + i32::from(matching.selects_pod) - least <= max_skew;
                emptiest.filter(is_within_skew).into_iter().for_each(choose)
            }
            TopologyType::Affinity if matching.selects_pod && for_pod().all(|domain| domain.pods == 0) => {
                for_both().take(1).for_each(choose)
            }
            TopologyType::Affinity => for_both().filter(|domain| domain.pods > 0).for_each(choose),
            _ => for_both().filter(|domain| domain.pods == 0).for_each(choose),
        }
    }

    fn record(&mut self, node: &impl TopologyNode) {
        if !self.passes(node) {
            return;
        }
        if self.is_by_host() {
            self.add_on_host(node.destination(), 1);
        } else if let Some(domain) = node.label(self.key) {
            self.add(domain, 1);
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

impl GroupIndex {
    /// Visits the groups that count a pod of this shape when it is placed.
    #[inline]
    fn each_counting(&self, cluster: &Cluster, shape: ShapeId, mut visit: impl FnMut(usize)) {
        for selection in cluster.topology.selecting(shape) {
            self.by_selection.get(selection.index()).for_each(&mut visit);
        }
        if !self.inverse_by_term.is_empty() && cluster.topology.carries_terms(shape) {
            let carried = cluster.shapes[shape].carried.iter();
            carried.filter_map(|term| self.inverse_by_term.first(term.index())).for_each(visit);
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
    index: &'a mut GroupIndex,
    /// Of the selections whose pods some group counts.
    counted: Signature,
}

impl<'a> TopologyGroups<'a> {
    /// The groups that the first `count` pods own before any relaxation. None of the pods is in their counts.
    pub fn new(
        cluster: &'a Cluster,
        provisioner: &'a Provisioner,
        turns: &'a [Turn],
        count: usize,
        without: &'a [NodeId],
        index: &'a mut GroupIndex,
    ) -> Self {
        let all = Vec::with_capacity(count + 2);
        let mut groups =
            Self { cluster, provisioner, turns, without, tie_break: None, all, index, counted: Signature::default() };
        for alike in turns[..count].chunk_by(|one, other| one.shape == other.shape) {
            let shape = alike[0].shape;
            provisioner.relaxations(shape).steps[0].groups.iter().for_each(|owned| _ = groups.ensure(owned));
            for (id, carried) in
                cluster.topology.carried_towards(shape).filter(|(_, carried)| carried.pull == Pull::Repelled)
            {
                if groups.index.inverse_by_term.first(id.index()).is_none() {
                    groups.index.inverse_by_term.push(id.index(), groups.all.len());
                    groups.index.inverse_by_selection.push(carried.term.selection.index(), groups.all.len());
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
    pub fn matching_groups(&mut self, shape: ShapeId, owned: &[OwnedGroup]) -> SmallVec<[MatchingGroup; 4]> {
        let (known, topology, mut matching) = (self.all.len(), &self.cluster.topology, SmallVec::new());
        for owned in owned {
            let selects_pod = topology.selects(owned.term.selection, shape);
            matching.push(MatchingGroup { group: self.ensure(owned), selects_pod });
        }
        self.leave_out(known);
        for selection in topology.selecting(shape) {
            let inverse = self.index.inverse_by_selection.get(selection.index());
            inverse.for_each(|group| matching.push(MatchingGroup { group, selects_pod: true }));
        }
        matching
    }

    pub fn record(&mut self, shape: ShapeId, node: &impl TopologyNode) {
        if self.may_count(shape) {
            self.index.each_counting(self.cluster, shape, |group| self.all[group].record(node));
        }
    }

    #[inline]
    fn may_count(&self, shape: ShapeId) -> bool {
        let topology = &self.cluster.topology;
        topology.may_select(self.counted, shape)
            || (!self.index.inverse_by_term.is_empty() && topology.carries_terms(shape))
            || self.cluster.plain
    }

    fn ensure(&mut self, owned: &OwnedGroup) -> usize {
        let &OwnedGroup { spec, kind, term, is_filtered } = owned;
        if let Some(known) = self.index.by_spec.first(spec) {
            return known;
        }
        let (filter, domains) = match is_filtered {
            true => self.provisioner.group_filter(spec),
            false => (None, self.provisioner.pool_domains_on(term.topology_key)),
        };
        self.index.by_spec.push(spec, self.all.len());
        let listed = self.cluster.topology.listed_for(term.selection);
        let groups = if listed == term.selection { &mut self.index.by_selection } else { &mut self.index.by_listing };
        groups.push(listed.index(), self.all.len());
        self.counted.add(listed);
        self.push(kind, term, filter, &self.cluster.topology.selections[listed].pods, domains);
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
        let (key, by_host, domains) = (self.provisioner.key_of(term.topology_key), SmallVec::new(), SmallVec::new());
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
            let Some(node) = pod.node.filter(|_| self.may_count(pod.shape)) else { continue };
            let mut leave = |index: usize| {
                let group = &mut self.all[index];
                let is_counted = pod.is_active || group.kind == TopologyType::InverseAntiAffinity;
                if index < first || !is_counted || !group.passes(&RegisteredNode { cluster, id: node }) {
                    return;
                }
                if group.is_by_host() {
                    group.add_on_host(Destination::ExistingNode(node), -1);
                } else if let Some(value) = cluster.topology.keys[group.term.topology_key].value_at(node) {
                    group.add(value, -1);
                }
            };
            self.index.each_counting(cluster, pod.shape, &mut leave);
            if !self.index.by_listing.is_empty() {
                let selections = cluster.topology.selecting(pod.shape).iter();
                selections.flat_map(|selection| self.index.by_listing.get(selection.index())).for_each(leave);
            }
        }
        for index in first..self.all.len() {
            if !self.all[index].is_by_host() {
                self.finish_domains(index);
            }
        }
    }
}
