//! The checker's own record of nodes and pods, with rules worked out afresh from their objects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{CheckResult, Invariant, require};
use crate::cluster::{Blueprint, Cluster, Cost, NodeId, Phase, PodId, Price, Resources, Stage, Table, WorkloadId};
use crate::objects::{
    Effect, InclusionPolicy, LabelSelector, PodSpec, ResourceList, SpreadConstraint, Sym, Taint, Time, keys,
};
use crate::sim::journal::{Change, Entry, NodeStatus, VolumeFacts};

pub type Totals = BTreeMap<Sym, i64>;

pub struct NodeRecord {
    pub status: NodeStatus,
    pub zone: Option<Sym>,
    pub price: Option<Price>,
    /// When it got that price.
    pub launched: Time,
    /// When its status last changed.
    pub changed: Time,
    pub ended: Option<Time>,
    pub pods: Vec<PodId>,
}

pub struct PodRecord {
    pub blueprint: Arc<Blueprint>,
    pub requests: Totals,
    pub node: Option<NodeId>,
    pub phase: Phase,
    pub ready: bool,
    /// It counts as pending, whatever its phase.
    pub stalled: bool,
    pub bound: Time,
}

#[derive(Default)]
pub struct Books {
    pub nodes: Table<NodeId, NodeRecord>,
    pub pods: Table<PodId, PodRecord>,
    /// Those that have neither finished nor gone.
    pub present: BTreeSet<PodId>,
    /// `None` for one that has gone.
    pub volumes: BTreeMap<Sym, Option<Arc<VolumeFacts>>>,
    /// What nodes cost at prices that they no longer have.
    pub earlier_cost: Cost,
    /// The replicas before each scaling of this instant that has yet to be entered, the next one last.
    before_scalings: BTreeMap<WorkloadId, Vec<u32>>,
}

impl PodRecord {
    pub fn spec(&self) -> &PodSpec {
        &self.blueprint.spec
    }

    pub fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Pending | Phase::Running)
    }

    pub fn is_ready(&self) -> bool {
        self.phase == Phase::Running && self.ready
    }

    pub fn shown_phase(&self) -> Phase {
        if self.stalled { Phase::Pending } else { self.phase }
    }

    pub fn is_selected(&self, namespace: Sym, selector: Option<&LabelSelector>) -> bool {
        self.blueprint.namespace == namespace && selector.is_some_and(|it| it.matches(&self.blueprint.labels))
    }
}

fn requests(spec: &PodSpec) -> Totals {
    let amount = |list: &ResourceList, name| list.get(name).map(|quantity| Resources::amount_of(name, quantity));
    let whole = spec.resources.as_ref().map(|own| &own.requests);
    let lists = spec.all_containers().map(|it| &it.resources.requests).chain(whole).chain([&spec.overhead]);
    let of = |name| {
        let (mut sidecars, mut peak) = (0i64, 0);
        for container in &spec.init_containers {
            let own = amount(&container.resources.requests, name).unwrap_or(0);
            peak = peak.max(sidecars.saturating_add(own));
            sidecars = sidecars.saturating_add(if container.is_sidecar() { own } else { 0 });
        }
        let main = spec.containers.iter().filter_map(|it| amount(&it.resources.requests, name));
        let total =
            whole.and_then(|whole| amount(whole, name)).unwrap_or(main.fold(sidecars, i64::saturating_add).max(peak));
        (name, total.saturating_add(amount(&spec.overhead, name).unwrap_or(0)))
    };
    lists.flat_map(ResourceList::iter).map(|(name, _)| of(name)).chain([(*keys::PODS, 1)]).collect()
}

impl Books {
    pub fn begin_instant(&mut self, journal: &[Entry]) {
        for entry in journal.iter().rev() {
            if let Change::Scaled(id, facts) = &entry.change {
                self.before_scalings.entry(*id).or_default().push(facts.from);
            }
        }
    }

    /// The cluster is as at the end of the instant, by when an autoscaler may have changed them.
    pub fn replicas(&self, cluster: &Cluster, id: WorkloadId) -> u32 {
        let before = self.before_scalings.get(&id).and_then(|before| before.last());
        before.copied().unwrap_or(cluster.workloads[id].replicas)
    }

    pub fn enter(&mut self, cluster: &Cluster, Entry { at, change }: &Entry) -> CheckResult {
        let in_order = match *change {
            Change::NodeAdded(id, ref facts, _) => {
                let (status, zone, price) = (facts.status, facts.purchase.zone, facts.purchase.price);
                self.nodes.push(NodeRecord {
                    status,
                    zone,
                    price,
                    launched: *at,
                    changed: *at,
                    ended: None,
                    pods: Vec::new(),
                }) == id
            }
            Change::NodeChanged(id, status) => {
                let node = &mut self.nodes[id];
                node.changed = *at;
                if node.status.ready && !status.ready {
                    node.pods.iter().for_each(|&pod| self.pods[pod].ready = false);
                }
                std::mem::replace(&mut node.status, status).stage <= status.stage && node.ended.is_none()
            }
            Change::NodeRevised(id, ref facts) => {
                let node = &mut self.nodes[id];
                self.earlier_cost += node.price.unwrap_or_default() * (*at - node.launched);
                (node.price, node.launched) = (facts.purchase.price, *at);
                node.ended.is_none()
            }
            Change::NodeGone(id, _) => {
                let left = std::mem::take(&mut self.nodes[id].pods);
                self.nodes[id].ended.replace(*at).is_none()
                    && left.iter().all(|&pod| self.pods[pod].shown_phase() != Phase::Running)
            }
            Change::PodAdded(id, ref facts) => {
                let (blueprint, node, phase) = (cluster.shape_of(id).blueprint.clone(), facts.node, facts.phase);
                let record = PodRecord {
                    requests: requests(&blueprint.held_spec()),
                    blueprint,
                    node,
                    phase,
                    ready: facts.ready,
                    stalled: false,
                    bound: *at,
                };
                if !matches!(phase, Phase::Finished | Phase::Gone) {
                    self.present.insert(id);
                    node.into_iter().for_each(|node| self.nodes[node].pods.push(id));
                }
                self.pods.push(record) == id
            }
            Change::PodBound(id, node) => {
                self.nodes[node].pods.push(id);
                self.pods[id].bound = *at;
                self.pods[id].node.replace(node).is_none() && self.pods[id].is_active() && self.is_registered(node)
            }
            Change::PodStarted(id) => {
                self.pods[id].ready = true;
                self.pods[id].is_active()
                    && self.advance(id, Phase::Running) == Phase::Pending
                    && self.pods[id].node.is_some_and(|node| self.nodes[node].status.ready)
            }
            Change::PodStalled(id) => {
                self.pods[id].stalled = true;
                self.present.contains(&id) && self.pods[id].node.is_some()
            }
            Change::PodRevised(id) => {
                self.pods[id].blueprint = cluster.shape_of(id).blueprint.clone();
                self.pods[id].is_active()
            }
            Change::PodStopping(id, _) => {
                self.pods[id].is_active() && self.advance(id, Phase::Terminating) != Phase::Terminating
            }
            Change::PodGone(id) => {
                self.present.remove(&id);
                self.pods[id].node.into_iter().for_each(|node| self.nodes[node].pods.retain(|&other| other != id));
                std::mem::replace(&mut self.pods[id].phase, Phase::Gone) == Phase::Terminating
            }
            Change::Scaled(id, _) => self.before_scalings.get_mut(&id).and_then(Vec::pop).is_some(),
            Change::VolumeAdded(ref facts) => self.volumes.insert(facts.name, Some(facts.clone())).flatten().is_none(),
            Change::VolumeGone(ref facts) => self.volumes.insert(facts.name, None).flatten().as_ref() == Some(facts),
            _ => true,
        };
        require(in_order, Invariant::Lifecycle, || format!("{change:?} is out of order"))
    }

    /// Returns the phase that it was shown in.
    fn advance(&mut self, id: PodId, to: Phase) -> Phase {
        let pod = &mut self.pods[id];
        let before = pod.shown_phase();
        (pod.phase, pod.stalled) = (to, false);
        before
    }

    pub fn live_nodes(&self) -> impl Iterator<Item = (NodeId, &NodeRecord)> {
        self.nodes.iter().filter(|(_, node)| node.ended.is_none())
    }

    pub fn is_registered(&self, node: NodeId) -> bool {
        self.nodes[node].ended.is_none() && self.nodes[node].status.stage != Stage::Launched
    }

    pub fn bound_pods(&self) -> impl Iterator<Item = (&PodRecord, NodeId)> {
        self.present.iter().filter_map(|&id| {
            Some((&self.pods[id], self.pods[id].node.filter(|&node| self.nodes[node].ended.is_none())?))
        })
    }

    pub fn residents(&self, node: NodeId) -> impl Iterator<Item = &PodRecord> {
        self.nodes[node].pods.iter().map(|&pod| &self.pods[pod])
    }

    pub fn requested(&self, node: NodeId, name: Sym) -> i64 {
        self.residents(node).filter_map(|pod| pod.requests.get(&name).copied()).fold(0, i64::saturating_add)
    }

    pub fn label(&self, cluster: &Cluster, node: NodeId, key: Sym) -> Option<Sym> {
        let own = cluster.nodes[node].hostname.filter(|_| key == *keys::HOSTNAME);
        own.or(cluster.classes[self.nodes[node].status.class].labels.get(key))
    }

    pub fn meets_affinity(&self, cluster: &Cluster, spec: &PodSpec, node: NodeId) -> bool {
        let label = |key| self.label(cluster, node, key);
        let required = spec.node_affinity().and_then(|affinity| affinity.required.as_ref());
        spec.node_selector.iter().all(|(key, value)| label(key) == Some(value))
            && required.is_none_or(|required| required.matches(cluster.nodes[node].name, label))
    }

    pub fn tolerates(&self, cluster: &Cluster, spec: &PodSpec, node: NodeId) -> bool {
        let is_bearable = |it: &Taint| it.effect == Effect::PreferNoSchedule || it.is_tolerated_by(&spec.tolerations);
        cluster.classes[self.nodes[node].status.class].taints.iter().all(is_bearable)
    }

    /// The pods that a constraint of `owner` selects in each domain, over the nodes that it counts and that have
    /// all of `needed`.
    pub fn spread(
        &self,
        cluster: &Cluster,
        owner: &PodRecord,
        constraint: &SpreadConstraint,
        needed: &[Sym],
    ) -> BTreeMap<Sym, usize> {
        let mut counts = BTreeMap::new();
        for (id, _) in self.live_nodes().filter(|&(id, _)| self.is_registered(id)) {
            let is_counted = needed.iter().all(|&key| self.label(cluster, id, key).is_some())
                && (constraint.node_affinity_policy == Some(InclusionPolicy::Ignore)
                    || self.meets_affinity(cluster, owner.spec(), id))
                && (constraint.node_taints_policy != Some(InclusionPolicy::Honor)
                    || self.tolerates(cluster, owner.spec(), id));
            if let Some(domain) = self.label(cluster, id, constraint.topology_key).filter(|_| is_counted) {
                let (namespace, selector) = (owner.blueprint.namespace, constraint.label_selector.as_ref());
                let selected = self.residents(id).filter(|pod| pod.is_active() && pod.is_selected(namespace, selector));
                *counts.entry(domain).or_default() += selected.count();
            }
        }
        counts
    }
}
