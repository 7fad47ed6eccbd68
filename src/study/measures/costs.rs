//! Who costs what: nodes by what they were bought as, and pods by their share of a node.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Sub};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::level::Meter;
use crate::cluster::{CapacityType, Cost, NodeId, Phase, PodId, Price, Role, SharedTable, WorkloadId};
use crate::objects::{Sym, Time};
use crate::sim::journal::{Change, Entry, PodFacts};
use crate::sim::picture::{NodeView, Picture, PodView};

/// Each `by` adds up to the total; `by_namespace` does so with `daemon_sets` and `idle`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Breakdown<T> {
    pub by_pool: BTreeMap<Sym, T>,
    pub by_type: BTreeMap<Sym, T>,
    pub by_capacity_type: BTreeMap<Sym, T>,
    pub by_zone: BTreeMap<Sym, T>,
    pub by_namespace: BTreeMap<Sym, T>,
    pub daemon_sets: T,
    /// What no pod requests.
    pub idle: T,
    /// DaemonSets too.
    #[serde(skip)]
    pub by_workload: BTreeMap<WorkloadId, T>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Bought {
    pool: Option<Sym>,
    instance_type: Option<Sym>,
    capacity_type: CapacityType,
    zone: Sym,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Payer {
    namespace: Sym,
    workload: Option<WorkloadId>,
    is_daemon: bool,
}

impl From<&NodeView> for Bought {
    fn from(node: &NodeView) -> Self {
        let (pool, bought) = (node.facts.owner, node.facts.purchase);
        Self { pool, instance_type: bought.instance_type, capacity_type: bought.capacity_type, zone: node.zone() }
    }
}

impl From<&PodFacts> for Payer {
    fn from(pod: &PodFacts) -> Self {
        Self { namespace: pod.namespace, workload: pod.workload, is_daemon: pod.role == Role::Daemon }
    }
}

fn host(pod: &PodView, picture: &Picture) -> Option<NodeId> {
    pod.node.filter(|&node| !matches!(pod.phase, Phase::Finished | Phase::Gone) && picture.nodes[node].until.is_none())
}

impl<T: Copy + Default + AddAssign + Sub<Output = T>> Breakdown<T> {
    fn of(nodes: impl Iterator<Item = (Bought, T)>, pods: impl Iterator<Item = (Payer, T)>) -> Self {
        let (mut all, none, unknown) = (Self::default(), Sym::new("none"), Sym::new("unknown"));
        all.by_capacity_type.extend(
            [CapacityType::OnDemand, CapacityType::Spot].map(|capacity_type| (capacity_type.sym(), T::default())),
        );
        for (node, amount) in nodes {
            *all.by_pool.entry(node.pool.unwrap_or(none)).or_default() += amount;
            *all.by_type.entry(node.instance_type.unwrap_or(unknown)).or_default() += amount;
            *all.by_capacity_type.entry(node.capacity_type.sym()).or_default() += amount;
            *all.by_zone.entry(node.zone).or_default() += amount;
            all.idle += amount;
        }
        for (payer, amount) in pods {
            if payer.is_daemon {
                all.daemon_sets += amount;
            } else {
                *all.by_namespace.entry(payer.namespace).or_default() += amount;
            }
            if let Some(workload) = payer.workload {
                *all.by_workload.entry(workload).or_default() += amount;
            }
            all.idle = all.idle - amount;
        }
        all
    }
}

#[cfg(test)]
impl Breakdown<Price> {
    /// The cost an hour at one moment, without the books of `Costs`, which tests hold against it.
    pub fn recount(picture: &Picture) -> Self {
        let nodes = picture.live_nodes().map(|(_, node)| (node.into(), node.facts.purchase.price.unwrap_or_default()));
        let pods = picture.pods.values().filter_map(|pod| Some((&*pod.facts, host(pod, picture)?)));
        Self::of(nodes, pods.map(|(pod, node)| (pod.into(), picture.nodes[node].share(&pod.requests))))
    }
}

#[derive(Clone, Default)]
struct Tenancy {
    /// What the node is bought as and its price, while it lives.
    open: Option<(Bought, Price)>,
    pods: Vec<(PodId, Price)>,
    is_overfull: bool,
}

#[derive(Clone, Default)]
pub struct Costs {
    nodes: SharedTable<NodeId, Tenancy>,
    bought: FxHashMap<Bought, Meter>,
    payers: FxHashMap<Payer, Meter>,
}

impl Costs {
    /// Starts from the picture at a moment. `note` keeps the costs up to date from there.
    pub fn of(picture: &Picture, at: Time) -> Self {
        let mut costs = Self::default();
        for (id, node) in picture.pods.iter().filter_map(|(id, pod)| Some((id, host(pod, picture)?))) {
            costs.nodes.entry(node).pods.push((id, Price::ZERO));
        }
        picture.live_nodes().for_each(|(id, _)| costs.revise(id, at, picture));
        costs
    }

    pub fn note(&mut self, &Entry { at, ref change }: &Entry, picture: &Picture) {
        match *change {
            Change::NodeAdded(id, ..) | Change::NodeRevised(id, _) | Change::NodeGone(id, _) => {
                self.revise(id, at, picture)
            }
            Change::PodAdded(id, _) | Change::PodBound(id, _) => {
                let Some(node) = host(&picture.pods[id], picture) else { return };
                self.nodes[node].pods.push((id, Price::ZERO));
                self.charge(node, self.nodes[node].pods.len() - 1, at, picture);
            }
            Change::PodGone(id) => {
                let Some(node) = picture.pods[id].node else { return };
                let pods = &mut self.nodes[node].pods;
                let Some(place) = pods.iter().position(|pod| pod.0 == id) else { return };
                self.payers.entry((&*picture.pods[id].facts).into()).or_default().add(at, -pods.swap_remove(place).1);
                self.charge(node, self.nodes[node].pods.len(), at, picture);
            }
            _ => {}
        }
    }

    fn revise(&mut self, id: NodeId, at: Time, picture: &Picture) {
        let (node, tenancy) = (&picture.nodes[id], self.nodes.entry(id));
        let price = node.facts.purchase.price.unwrap_or_default();
        let open = node.until.is_none().then(|| (node.into(), price));
        if let Some((bought, price)) = std::mem::replace(&mut tenancy.open, open) {
            self.bought.entry(bought).or_default().add(at, -price);
        }
        if let Some((bought, price)) = open {
            self.bought.entry(bought).or_default().add(at, price);
        }
        self.charge(id, 0, at, picture);
    }

    /// Prices the node's pods from place `first` on. On an overfull node each share depends on all the others.
    fn charge(&mut self, id: NodeId, first: usize, at: Time, picture: &Picture) {
        let (node, tenancy) = (&picture.nodes[id], &mut self.nodes[id]);
        let is_overfull = node.until.is_none() && node.usage.is_overfull();
        let first = if std::mem::replace(&mut tenancy.is_overfull, is_overfull) || is_overfull { 0 } else { first };
        for (pod, charged) in &mut tenancy.pods[first..] {
            let facts = &*picture.pods[*pod].facts;
            let price = if node.until.is_none() { node.share(&facts.requests) } else { Price::ZERO };
            self.payers.entry(facts.into()).or_default().add(at, price - std::mem::replace(charged, price));
        }
        if node.until.is_some() {
            tenancy.pods = Vec::new();
        }
    }

    /// The cost an hour as of the last entry.
    pub fn rates(&self) -> Breakdown<Price> {
        let mut nodes = FxHashMap::<Bought, Price>::default();
        for (bought, price) in self.nodes.values().filter_map(|tenancy| tenancy.open) {
            *nodes.entry(bought).or_default() += price;
        }
        let payers = self.payers.iter().map(|(&payer, meter)| (payer, meter.rate));
        Breakdown::of(nodes.into_iter(), payers.filter(|&(_, rate)| rate != Price::ZERO))
    }

    pub fn until(&self, end: Time) -> Breakdown<Cost> {
        Breakdown::of(
            self.bought.iter().map(|(&bought, meter)| (bought, meter.total(end))),
            self.payers.iter().map(|(&payer, meter)| (payer, meter.total(end))),
        )
    }
}
