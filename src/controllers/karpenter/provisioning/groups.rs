//! Spread, affinity and anti-affinity as Karpenter counts them during one pass.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Destination, Planner};
use crate::cluster::{
    CarriedId, Cluster, Count, DomainId, NodeId, PodId, Pull, Requirement, Requirements, SelectionId, ShapeId, Tally,
    Term, TopologyKeyId,
};
use crate::objects::{Sym, Taint, Toleration};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GroupKind {
    Spread {
        max_skew: i32,
        min_domains: u32,
    },
    Affinity,
    AntiAffinity,
    /// Another pod's required anti-affinity: it counts where its owners are.
    Inverse,
    /// A trace's `max_per_node`.
    Cap(i32),
}

/// Which nodes a spread counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeFilter {
    pub any_of: Vec<Requirements>,
    pub tolerations: Vec<Toleration>,
    pub honor_affinity: bool,
    pub honor_taints: bool,
}

/// Pods whose terms agree in all of this share a group.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GroupSpec {
    pub kind: GroupKind,
    pub term: Term,
    pub filter: Option<NodeFilter>,
}

impl NodeFilter {
    pub fn tolerates<'a>(&self, mut taints: impl Iterator<Item = &'a Taint>) -> bool {
        !self.honor_taints || taints.all(|taint| taint.is_tolerated_by(&self.tolerations))
    }

    fn passes_all(&self) -> bool {
        !self.honor_taints && (!self.honor_affinity || self.any_of.iter().any(Requirements::is_empty))
    }

    fn passes(&self, site: &impl Site) -> bool {
        self.tolerates(site.taints()) && (!self.honor_affinity || self.any_of.iter().any(|wanted| site.meets(wanted)))
    }
}

/// A node, real or planned, as a group sees it.
pub trait Site {
    fn destination(&self) -> Destination;
    fn taints(&self) -> impl Iterator<Item = &Taint>;
    fn meets(&self, wanted: &Requirements) -> bool;
    fn domains(&self, key: Sym) -> Requirement;
}

/// A Node as the API shows it.
struct Standing<'a>(&'a Cluster, NodeId);

impl Site for Standing<'_> {
    fn destination(&self) -> Destination {
        Destination::Node(self.1)
    }

    fn taints(&self) -> impl Iterator<Item = &Taint> {
        self.0.class_of(self.1).taints.iter()
    }

    fn meets(&self, wanted: &Requirements) -> bool {
        wanted.unmet_by(|key| self.0.karpenter_label(self.1, key)).is_none()
    }

    fn domains(&self, key: Sym) -> Requirement {
        Requirement::one_of(self.0.karpenter_label(self.1, key))
    }
}

pub struct Group<'a> {
    pub kind: GroupKind,
    pub key: Sym,
    pub term: Term,
    /// `None` if it passes every node.
    filter: Option<&'a NodeFilter>,
    tally: &'a Tally,
    from_pools: &'a [Sym],
    /// On the hostname: how the pass has changed the tally.
    by_host: FxHashMap<Destination, i32>,
    /// On any other key: every known domain.
    domains: SmallVec<[(Sym, i32); 4]>,
}

/// A group that has a say in where one pod goes.
#[derive(Clone, Copy)]
pub struct Binding {
    pub group: usize,
    selects_pod: bool,
}

impl Group<'_> {
    pub fn is_by_host(&self) -> bool {
        self.term.topology_key == TopologyKeyId::HOSTNAME
    }

    fn counts(&self, count: Count) -> i32 {
        if self.kind == GroupKind::Inverse { count.all() } else { count.live }
    }

    fn passes(&self, site: &impl Site) -> bool {
        self.filter.is_none_or(|filter| filter.passes(site))
    }

    fn on_host(&self, cluster: &Cluster, host: Destination) -> i32 {
        let standing = match host {
            Destination::Node(node) => Some(self.counts(self.tally.on(node)))
                .filter(|&count| count > 0 && self.passes(&Standing(cluster, node))),
            Destination::PlannedNodeClaim(_) => None,
        };
        standing.unwrap_or(0) + self.by_host.get(&host).unwrap_or(&0)
    }

    fn add(&mut self, domain: Sym, change: i32) {
        match self.domains.iter_mut().find(|known| known.0 == domain) {
            Some(known) => known.1 += change,
            None => self.domains.push((domain, change)),
        }
    }

    pub fn allows_host(&self, cluster: &Cluster, host: Destination, binding: Binding) -> bool {
        let count = self.on_host(cluster, host);
        match self.kind {
            GroupKind::Spread { max_skew, .. } => count + i32::from(binding.selects_pod) <= max_skew,
            GroupKind::Affinity => {
                let anywhere = || {
                    self.tally.nodes().map(|(_, count)| count.live).chain(self.by_host.values().copied()).sum::<i32>()
                };
                count > 0 || (binding.selects_pod && anywhere() == 0)
            }
            GroupKind::AntiAffinity | GroupKind::Inverse => count == 0,
            GroupKind::Cap(cap) => count < cap,
        }
    }

    /// The domains, among the node's, to which the pod may go. `strict` are the pod's own requirements.
    pub fn choose(&self, node: &Requirement, strict: &Requirements, binding: Binding) -> Option<Requirement> {
        let own = strict.get(self.key);
        let for_pod = || self.domains.iter().filter(|domain| own.is_none_or(|own| own.has(domain.0)));
        let for_both = || for_pod().filter(|domain| node.has(domain.0));
        let chosen = match self.kind {
            GroupKind::Spread { max_skew, min_domains } => {
                let too_few = min_domains > 1 && for_pod().count() < min_domains as usize;
                let least = if too_few { 0 } else { for_pod().map(|domain| domain.1).min().unwrap_or(i32::MAX) };
                let emptiest = self.domains.iter().filter(|domain| node.has(domain.0)).min_by_key(|domain| domain.1)?;
                Requirement::one_of(
                    (emptiest.1 + i32::from(binding.selects_pod) - least <= max_skew).then_some(emptiest.0),
                )
            }
            GroupKind::Affinity if binding.selects_pod && for_pod().all(|domain| domain.1 == 0) => {
                Requirement::one_of(for_both().map(|domain| domain.0).next())
            }
            GroupKind::Affinity => Requirement::one_of(for_both().filter(|domain| domain.1 > 0).map(|domain| domain.0)),
            _ => Requirement::one_of(for_both().filter(|domain| domain.1 == 0).map(|domain| domain.0)),
        };
        (!chosen.allows_absence()).then_some(chosen)
    }

    fn record(&mut self, site: &impl Site) {
        if !self.passes(site) {
        } else if self.is_by_host() {
            *self.by_host.entry(site.destination()).or_default() += 1;
        } else {
            let domains = site.domains(self.key);
            let counts_everywhere = matches!(self.kind, GroupKind::AntiAffinity | GroupKind::Inverse);
            let listed = domains.listed().filter(|listed| counts_everywhere || listed.len() == 1);
            listed.into_iter().flatten().for_each(|&domain| self.add(domain, 1));
        }
    }
}

pub struct Groups<'a> {
    cluster: &'a Cluster,
    planner: &'a Planner,
    /// Their nodes add no domain.
    without: &'a [NodeId],
    /// Breaks ties between domains.
    rotation: usize,
    pub all: Vec<Group<'a>>,
    by_spec: FxHashMap<usize, usize>,
    by_selection: FxHashMap<SelectionId, SmallVec<[usize; 2]>>,
    inverse: FxHashMap<CarriedId, usize>,
}

impl<'a> Groups<'a> {
    /// All groups that the pods own at their first rung, without those pods in their counts.
    pub fn new(
        cluster: &'a Cluster,
        planner: &'a Planner,
        pods: &[PodId],
        without: &'a [NodeId],
        rotation: usize,
    ) -> Self {
        let (all, by_spec, by_selection, inverse) = Default::default();
        let mut groups = Self { cluster, planner, without, rotation, all, by_spec, by_selection, inverse };
        let mut last = None;
        for shape in pods.iter().map(|&pod| cluster.pods[pod].shape).filter(|&shape| last.replace(shape) != Some(shape))
        {
            planner.ladder(shape).rungs[0].groups.iter().for_each(|&spec| groups.ensure(spec));
            for (id, carried) in
                cluster.topology.carried_towards(shape).filter(|(_, carried)| carried.pull == Pull::Repelled)
            {
                if !groups.inverse.contains_key(&id) {
                    groups.inverse.insert(id, groups.all.len());
                    groups.push(
                        GroupKind::Inverse,
                        carried.term,
                        None,
                        &carried.carriers,
                        planner.pool_domains_on(carried.term.topology_key),
                    );
                }
            }
        }
        groups.leave_out(pods, 0);
        groups
    }

    /// The groups that bind a pod at a rung. One that a relaxation makes misses the pods placed so far.
    pub fn bindings(&mut self, shape: ShapeId, owned: &[usize], pods: &[PodId]) -> SmallVec<[Binding; 4]> {
        let known = self.all.len();
        owned.iter().for_each(|&spec| self.ensure(spec));
        self.leave_out(pods, known);
        let topology = &self.cluster.topology;
        let owned = owned.iter().map(|spec| self.by_spec[spec]);
        let inverse = topology.carried_towards(shape).filter_map(|(id, _)| self.inverse.get(&id).copied());
        let bind =
            |group: usize| Binding { group, selects_pod: topology.selects(self.all[group].term.selection, shape) };
        owned.chain(inverse).map(bind).collect()
    }

    pub fn record(&mut self, shape: ShapeId, site: &impl Site) {
        for group in self.counting(shape) {
            self.all[group].record(site);
        }
    }

    fn counting(&self, shape: ShapeId) -> SmallVec<[usize; 4]> {
        if self.all.is_empty() {
            return SmallVec::new();
        }
        let selecting =
            self.cluster.topology.selecting(shape).iter().filter_map(|selection| self.by_selection.get(selection));
        let owned = self.cluster.shapes[shape].carried.iter().filter_map(|carried| self.inverse.get(carried));
        selecting.flatten().chain(owned).copied().collect()
    }

    fn ensure(&mut self, index: usize) {
        if self.by_spec.contains_key(&index) {
            return;
        }
        let (spec, domains) = self.planner.group_spec(index);
        self.by_spec.insert(index, self.all.len());
        self.by_selection.entry(spec.term.selection).or_default().push(self.all.len());
        let filter = spec.filter.as_ref().filter(|filter| self.cluster.plain || !filter.passes_all());
        self.push(spec.kind, spec.term, filter, &self.cluster.topology.selections[spec.term.selection].pods, domains);
    }

    fn push(
        &mut self,
        kind: GroupKind,
        term: Term,
        filter: Option<&'a NodeFilter>,
        tally: &'a Tally,
        from_pools: &'a [Sym],
    ) {
        let (cluster, topology_key) = (self.cluster, &self.cluster.topology.keys[term.topology_key]);
        let (key, by_host, domains) = (self.planner.key_of(term.topology_key), FxHashMap::default(), SmallVec::new());
        let mut group = Group { kind, key, term, filter, tally, from_pools, by_host, domains };
        if !group.is_by_host() {
            group.domains.extend(from_pools.iter().map(|&domain| (domain, 0)));
            let mut add = |(domain, count): (DomainId, Count)| {
                topology_key.value(domain).into_iter().for_each(|value| group.add(value, group.counts(count)));
            };
            if term.topology_key == TopologyKeyId::ZONE && filter.is_none() && !cluster.plain {
                tally.zones().for_each(add);
            } else {
                let counted = tally
                    .nodes()
                    .filter(|&(node, _)| filter.is_none_or(|filter| filter.passes(&Standing(cluster, node))));
                counted.for_each(|(node, count)| add((topology_key.of_node[node], count)));
            }
        }
        self.all.push(group);
    }

    /// A domain is known from a pool, a counted pod or a node that stays.
    fn settle_domains(&mut self, index: usize) {
        let group = &self.all[index];
        let topology_key = &self.cluster.topology.keys[group.term.topology_key];
        let nodes_add = group.kind != GroupKind::Inverse && self.planner.settings.rules().empty_nodes_add_domains;
        let mut domains = group.domains.clone();
        domains.retain(|domain| domain.1 > 0 || group.from_pools.contains(&domain.0));
        for (domain, value) in topology_key
            .occupied()
            .filter(|_| nodes_add)
            .filter_map(|domain| Some((domain, topology_key.value(domain)?)))
        {
            if !domains.iter().any(|known| known.0 == value) && self.stands_in(group, domain) {
                domains.push((value, 0));
            }
        }
        domains[group.from_pools.len()..].sort_unstable();
        let turn = self.rotation % domains.len().max(1);
        domains.rotate_left(turn);
        self.all[index].domains = domains;
    }

    fn stands_in(&self, group: &Group, domain: DomainId) -> bool {
        let (cluster, topology_key) = (self.cluster, &self.cluster.topology.keys[group.term.topology_key]);
        cluster.live_nodes().any(|(id, node)| {
            topology_key.of_node[id] == domain
                && node.is_registered()
                && node.is_staying()
                && !self.without.contains(&id)
                && group.passes(&Standing(cluster, id))
        })
    }

    /// Takes the pods being placed out of the groups from `first` on.
    fn leave_out(&mut self, pods: &[PodId], first: usize) {
        if first == self.all.len() {
            return;
        }
        let cluster = self.cluster;
        for pod in pods.iter().map(|&pod| &cluster.pods[pod]) {
            let Some(node) = pod.node else { continue };
            for index in self.counting(pod.shape).into_iter().filter(|&index| index >= first) {
                let group = &mut self.all[index];
                if !(pod.is_active() || group.kind == GroupKind::Inverse) || !group.passes(&Standing(cluster, node)) {
                } else if group.is_by_host() {
                    *group.by_host.entry(Destination::Node(node)).or_default() -= 1;
                } else if let Some(value) = cluster.topology.keys[group.term.topology_key].value_at(node) {
                    group.add(value, -1);
                }
            }
        }
        for index in first..self.all.len() {
            if !self.all[index].is_by_host() {
                self.settle_domains(index);
            }
        }
    }
}
