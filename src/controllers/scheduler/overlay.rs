//! The cluster as it would be with other nodes and other placements, for the filters to judge. Nothing of the cluster
//! is copied: an overlay holds only what differs, so a clone of it is a cheap way to try something and take it back.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/simulator/clustersnapshot/clustersnapshot.go`.

use std::collections::BTreeMap;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::moves::Moves;
use super::volumes::{AssumedVolumes, VolumeNeeds};
use crate::cluster::{
    ClaimId, Cluster, DomainId, EquivalenceClass, Id, NodeId, NodeStorage, Phase, PlacementVerdict, PodId, Resources,
    ShapeId, Table, TopologyKeyId, Verdicts,
};
use crate::objects::{Sym, keys};

/// A node that does not exist yet.
#[derive(Clone, Debug)]
pub struct TemplateNode {
    /// This is its hostname too. No node of the cluster may have it, and no pod may ask for it.
    pub name: Sym,
    pub class: EquivalenceClass,
    pub allocatable: Resources,
    pub storage: NodeStorage,
    /// The shapes of the DaemonSet pods that it starts with.
    pub daemons: Vec<ShapeId>,
}

#[derive(Clone, Debug)]
struct AddedNode {
    template: TemplateNode,
    domains: Table<TopologyKeyId, DomainId>,
}

/// How a node's pods differ from those that it has in the cluster.
#[derive(Clone, Debug)]
struct PodChanges {
    removed: Vec<PodId>,
    added: Vec<PodId>,
    free: Resources,
}

#[derive(Clone)]
pub struct Overlay<'a> {
    cluster: &'a Cluster,
    /// Their ids follow those of the cluster's nodes, and mean nothing outside this overlay.
    added_nodes: Vec<AddedNode>,
    removed_nodes: Vec<NodeId>,
    /// The ids of the domains that only added nodes are in.
    new_domains: BTreeMap<(TopologyKeyId, Sym), DomainId>,
    /// Every added node has an entry.
    changes: FxHashMap<NodeId, PodChanges>,
    /// Each pod that the overlay has ever put on a node, and where it is. Such a pod has lost its nomination.
    hosts: FxHashMap<PodId, Option<NodeId>>,
    pub(super) volumes: AssumedVolumes,
    pub(super) moves: Moves,
    /// While a removal is tried.
    overwritten: Option<Overwritten>,
}

/// The entries as they were, the oldest first.
#[derive(Clone, Default)]
struct Overwritten {
    changes: Vec<(NodeId, Option<PodChanges>)>,
    hosts: Vec<(PodId, Option<Option<NodeId>>)>,
}

/// `overwritten` are the entries as they were, the oldest first.
pub(super) fn restore<K: Eq + Hash, V>(
    map: &mut FxHashMap<K, V>,
    overwritten: impl DoubleEndedIterator<Item = (K, Option<V>)>,
) {
    for (key, old) in overwritten.rev() {
        match old {
            Some(old) => map.insert(key, old),
            None => map.remove(&key),
        };
    }
}

/// What the filters read of a pod on a node. The DaemonSet pods of an added node have no id.
#[derive(Clone, Copy)]
pub(super) struct Resident<'a> {
    pub shape: ShapeId,
    pub claims: &'a [ClaimId],
    pub is_terminating: bool,
}

impl<'a> Resident<'a> {
    pub fn of(cluster: &'a Cluster, pod: PodId) -> Self {
        let pod = &cluster.pods[pod];
        Self { shape: pod.shape, claims: &pod.claims, is_terminating: pod.phase == Phase::Terminating }
    }

    fn daemon(shape: ShapeId) -> Self {
        Self { shape, claims: &[], is_terminating: false }
    }
}

impl TemplateNode {
    fn label(&self, key: Sym) -> Option<Sym> {
        if key == *keys::HOSTNAME { Some(self.name) } else { self.class.labels.get(key) }
    }
}

impl<'a> Overlay<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let (added_nodes, removed_nodes, new_domains, changes, hosts, volumes, moves, overwritten) = Default::default();
        Self { cluster, added_nodes, removed_nodes, new_domains, changes, hosts, volumes, moves, overwritten }
    }

    pub fn cluster(&self) -> &'a Cluster {
        self.cluster
    }

    /// The nodes that kube-scheduler would see: the registered ones that are left, then the added ones.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.real_nodes().chain(self.new_nodes())
    }

    pub(super) fn real_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.cluster.registered_nodes().filter(|node| self.removed_nodes.binary_search(node).is_err())
    }

    pub(super) fn new_nodes(&self) -> impl Iterator<Item = NodeId> {
        let added = (0..self.added_nodes.len()).map(|at| NodeId::at(self.cluster.nodes.len() + at));
        added.filter(|node| self.removed_nodes.binary_search(node).is_err())
    }

    pub(super) fn removed_count(&self) -> usize {
        self.removed_nodes.len()
    }

    pub fn has_node(&self, id: NodeId) -> bool {
        self.cluster.nodes.get(id).is_none_or(|node| node.is_registered())
            && self.removed_nodes.binary_search(&id).is_err()
    }

    pub fn pods_on(&self, id: NodeId) -> impl Iterator<Item = PodId> + '_ {
        self.node(id).pods()
    }

    pub fn free(&self, id: NodeId) -> Resources {
        self.node(id).free()
    }

    /// Removes one of the cluster's nodes for good if `attempt` succeeds, and else leaves all as it was.
    pub fn try_without<T, E>(&mut self, id: NodeId, attempt: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let (volumes, mark) = (self.volumes.clone(), self.moves.mark());
        self.overwritten = Some(Overwritten::default());
        self.remove_node(id);
        let (outcome, overwritten) = (attempt(self), self.overwritten.take().unwrap_or_default());
        if outcome.is_err() {
            restore(&mut self.changes, overwritten.changes.into_iter());
            restore(&mut self.hosts, overwritten.hosts.into_iter());
            self.removed_nodes.retain(|&other| other != id);
            self.volumes = volumes;
            self.moves.take_back(mark);
        }
        outcome
    }

    pub fn add_node(&mut self, template: TemplateNode) -> NodeId {
        let cluster = self.cluster;
        let mut domains = Table::default();
        for (key_id, topology_key) in cluster.topology.keys.iter() {
            let unused = DomainId::at(topology_key.nodes.len() + self.added_nodes.len());
            domains.push(template.label(topology_key.key).map_or(DomainId::NONE, |value| {
                topology_key.find(value).unwrap_or_else(|| *self.new_domains.entry((key_id, value)).or_insert(unused))
            }));
        }
        let mut free = template.allocatable.clone();
        for &daemon in &template.daemons {
            free -= &cluster.shapes[daemon].requests;
        }
        let id = NodeId::at(cluster.nodes.len() + self.added_nodes.len());
        self.changes.insert(id, PodChanges { removed: Vec::new(), added: Vec::new(), free });
        template.daemons.iter().for_each(|&shape| self.moves.note(cluster, Resident::daemon(shape), id, 1));
        self.added_nodes.push(AddedNode { template, domains });
        id
    }

    /// The node's pods go with it, and may then be placed elsewhere.
    pub fn remove_node(&mut self, id: NodeId) {
        let Err(at) = self.removed_nodes.binary_search(&id) else { return };
        self.removed_nodes.insert(at, id);
        for pod in self.node(id).pods().collect::<Vec<_>>() {
            self.remove_pod(pod);
        }
        if let Some(added) = self.added_index(id) {
            let daemons = self.added_nodes[added].template.daemons.drain(..);
            daemons.for_each(|shape| self.moves.note(self.cluster, Resident::daemon(shape), id, -1));
        }
    }

    /// Takes the pod off the node that it is on, if any.
    pub fn remove_pod(&mut self, pod: PodId) {
        let (cluster, requests) = (self.cluster, &self.cluster.shape_of(pod).requests);
        if let Some(log) = &mut self.overwritten {
            log.hosts.push((pod, self.hosts.get(&pod).copied()));
        }
        if let Some(node) = self.hosts.get_mut(&pod).and_then(Option::take) {
            let changes = self.changes_of(node);
            changes.added.retain(|&other| other != pod);
            changes.free += requests;
            self.moves.note(cluster, Resident::of(cluster, pod), node, -1);
        } else if let Some(node) = cluster.pods[pod].node
            && !self.node(node).removed_pods().contains(&pod)
            && cluster.nodes[node].allocated.pods.contains(&pod)
        {
            let changes = self.changes_of(node);
            changes.removed.push(pod);
            changes.free += requests;
            self.moves.note(cluster, Resident::of(cluster, pod), node, -1);
        }
    }

    /// Moves the pod to the node as a binding would, so that its unbound claims get their volumes there. Whether it
    /// fits is for [`super::Scheduler::feasibility`] to say beforehand.
    pub fn bind(&mut self, pod: PodId, node: NodeId) {
        let node_info = self.node(node);
        let needs = VolumeNeeds::of(self.cluster, &self.volumes, pod).ok().flatten();
        let assignment = needs.and_then(|needs| needs.assign(node_info).ok()).unwrap_or_default();
        let volumes: Vec<_> = assignment
            .into_iter()
            .map(|(claim, volume)| {
                (
                    claim,
                    volume
                        .cloned()
                        .unwrap_or_else(|| self.cluster.new_volume(claim, |key| node_info.label(key)))
                        .into(),
                )
            })
            .collect();
        self.volumes.extend(volumes);
        self.add_pod(pod, node);
    }

    /// Moves the pod to the node, and leaves its claims as they are.
    pub(super) fn add_pod(&mut self, pod: PodId, node: NodeId) {
        debug_assert!(!self.removed_nodes.contains(&node), "a pod is put on a node that the overlay has removed");
        self.remove_pod(pod);
        self.hosts.insert(pod, Some(node));
        let requests = &self.cluster.shape_of(pod).requests;
        let changes = self.changes_of(node);
        changes.added.push(pod);
        changes.free -= requests;
        self.moves.note(self.cluster, Resident::of(self.cluster, pod), node, 1);
    }

    fn changes_of(&mut self, node: NodeId) -> &mut PodChanges {
        if let Some(log) = self.overwritten.as_mut().filter(|log| log.changes.iter().all(|own| own.0 != node)) {
            log.changes.push((node, self.changes.get(&node).cloned()));
        }
        let nodes = &self.cluster.nodes;
        let unchanged = || PodChanges { removed: Vec::new(), added: Vec::new(), free: nodes[node].free() };
        self.changes.entry(node).or_insert_with(unchanged)
    }

    fn added_index(&self, id: NodeId) -> Option<usize> {
        id.index().checked_sub(self.cluster.nodes.len())
    }

    pub(super) fn has_other_nodes(&self) -> bool {
        !self.added_nodes.is_empty() || !self.removed_nodes.is_empty()
    }

    pub(super) fn has_placed(&self, pod: PodId) -> bool {
        self.hosts.contains_key(&pod)
    }

    pub(super) fn node(&self, id: NodeId) -> NodeInfo<'_> {
        NodeInfo { changes: self.changes.get(&id), ..self.bare_node(id) }
    }

    /// Only for its labels and taints. It is quicker to find than `node`, as it does not know of changed pods.
    pub(super) fn bare_node(&self, id: NodeId) -> NodeInfo<'_> {
        NodeInfo { added: self.added_index(id).map(|at| &self.added_nodes[at]), ..NodeInfo::of(self.cluster, id) }
    }

    /// The nodes whose pods may differ from the cluster's, in no particular order.
    pub(super) fn changed_nodes(&self) -> impl Iterator<Item = NodeInfo<'_>> {
        self.changes.keys().map(|&id| self.node(id))
    }
}

/// One node as the filters read it, whether of the cluster or of an overlay.
#[derive(Clone, Copy)]
pub(super) struct NodeInfo<'a> {
    cluster: &'a Cluster,
    pub id: NodeId,
    added: Option<&'a AddedNode>,
    changes: Option<&'a PodChanges>,
}

impl<'a> NodeInfo<'a> {
    #[inline]
    pub fn of(cluster: &'a Cluster, id: NodeId) -> Self {
        Self { cluster, id, added: None, changes: None }
    }

    /// Whether the cluster's indexes are right about this node.
    #[inline]
    pub fn is_unchanged(self) -> bool {
        self.changes.is_none()
    }

    pub fn name(self) -> Sym {
        self.added.map_or_else(|| self.cluster.nodes[self.id].name, |added| added.template.name)
    }

    pub fn class(self) -> &'a EquivalenceClass {
        self.added.map_or_else(|| self.cluster.class_of(self.id), |added| &added.template.class)
    }

    pub fn label(self, key: Sym) -> Option<Sym> {
        self.added.map_or_else(|| self.cluster.label(self.id, key), |added| added.template.label(key))
    }

    pub fn storage(self) -> &'a NodeStorage {
        self.added.map_or_else(|| &self.cluster.nodes[self.id].storage, |added| &added.template.storage)
    }

    #[inline]
    pub fn domain(self, key: TopologyKeyId) -> DomainId {
        self.added.map_or_else(|| self.cluster.topology.keys[key].of_node[self.id], |added| added.domains[key])
    }

    #[inline]
    pub fn verdict(self, verdicts: &Verdicts) -> PlacementVerdict {
        match self.added {
            Some(AddedNode { template, .. }) => {
                verdicts.placement.judge(&template.class, template.name, Some(template.name))
            }
            None => verdicts.on(self.id),
        }
    }

    #[inline]
    pub fn free(self) -> Resources {
        self.changes.map_or_else(|| self.cluster.nodes[self.id].free(), |changes| changes.free.clone())
    }

    /// The pods that have preempted here and wait for their victims to go.
    pub fn nominees(self) -> &'a [PodId] {
        self.cluster.nodes.get(self.id).map_or(&[], |node| &node.allocated.nominees)
    }

    fn removed_pods(self) -> &'a [PodId] {
        self.changes.map_or(&[], |changes| &changes.removed)
    }

    fn added_pods(self) -> &'a [PodId] {
        self.changes.map_or(&[], |changes| &changes.added)
    }

    fn pods(self) -> impl Iterator<Item = PodId> + 'a {
        let bound = self.cluster.nodes.get(self.id).map_or(&[][..], |node| &node.allocated.pods);
        bound.iter().filter(move |pod| !self.removed_pods().contains(pod)).chain(self.added_pods()).copied()
    }

    fn template_daemons(self) -> impl Iterator<Item = Resident<'a>> {
        let shapes = self.added.map_or(&[][..], |added| &added.template.daemons);
        shapes.iter().copied().map(Resident::daemon)
    }

    pub fn residents(self) -> impl Iterator<Item = Resident<'a>> {
        self.template_daemons().chain(self.pods().map(move |pod| Resident::of(self.cluster, pod)))
    }

    /// How many more of the pods that `counts` picks the node has than it has in the cluster.
    pub fn surplus(self, counts: impl Fn(Resident) -> bool) -> i32 {
        let among = |pods: &[PodId]| pods.iter().filter(|&&pod| counts(Resident::of(self.cluster, pod))).count() as i32;
        let daemons = self.template_daemons().filter(|&daemon| counts(daemon)).count() as i32;
        daemons + among(self.added_pods()) - among(self.removed_pods())
    }
}
