//! The cluster as the journal tells it, and the ledger of what it has cost. It simulates nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::journal::{
    Change, Entry, LoadFacts, NodeFacts, NodeStatus, Origin, PodFacts, Size, SkewFacts, WorkloadFacts,
};
use super::pricing::{CostStatus, PriceTally, derived_price};
use super::usage::{Compute, Usage, Used};
use crate::cluster::{Cost, Gpus, NodeId, Phase, PodId, Price, SharedTable, WorkloadId};
use crate::diagnostics::Warning;
use crate::objects::{Span, Sym, Time};

/// Where nodes without a zone label are counted.
pub const NO_ZONE: &str = "unknown";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ZoneState {
    pub nodes: i64,
    /// Running ones.
    pub pods: i64,
    pub cost_per_hour: Price,
    #[serde(skip_serializing_if = "crate::objects::goes_without_saying")]
    pub unpriced_nodes: i64,
}

impl ZoneState {
    pub fn status(&self) -> CostStatus {
        CostStatus::new(self.unpriced_nodes > 0, self.cost_per_hour > Price::ZERO)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    pub elapsed: Span,
    pub cost_per_hour: Price,
    /// Since the beginning.
    pub total_cost: Cost,
    pub nodes: i64,
    pub running_pods: i64,
    pub pending_pods: i64,
    pub max_skew: u32,
    pub unpriced_nodes: i64,
    /// Of the nodes, and the pods that are bound to them.
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(skip_serializing_if = "Used::is_unknown")]
    pub used: Used,
    /// What pods without a node ask for.
    pub pending_gpus: Gpus,
    pub zones: BTreeMap<Sym, ZoneState>,
    #[serde(skip)]
    pub tally: PriceTally,
}

impl State {
    /// People are shown GPUs only where there are some, or some are asked for.
    pub fn involves_gpus(&self) -> bool {
        self.usage.has_gpus() || self.pending_gpus > Gpus::ZERO
    }
}

pub fn as_seconds<S: Serializer>(span: &Span, serializer: S) -> Result<S::Ok, S::Error> {
    match *span == span.rough() {
        true => serializer.serialize_i64(span.as_micros() / 1_000_000),
        false => serializer.serialize_f64(span.as_seconds_f64()),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Churn {
    pub launches: u64,
    pub terminations: u64,
    pub evictions: u64,
}

impl std::iter::Sum for Churn {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, own| Self {
            launches: sum.launches + own.launches,
            terminations: sum.terminations + own.terminations,
            evictions: sum.evictions + own.evictions,
        })
    }
}

#[derive(Clone, Debug)]
pub struct NodeView {
    pub facts: Arc<NodeFacts>,
    pub status: NodeStatus,
    pub requested: Size,
    pub usage: Usage,
    pub until: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct PodView {
    pub facts: Arc<PodFacts>,
    pub node: Option<NodeId>,
    pub phase: Phase,
}

#[derive(Clone, Debug)]
pub struct WorkloadView {
    pub facts: Arc<WorkloadFacts>,
    /// `None` for a DaemonSet.
    pub desired: Option<u32>,
    pub running: i64,
    pub pending: i64,
    pub evictions: u64,
    pub load: Option<Arc<LoadFacts>>,
}

#[derive(Clone, Debug)]
pub struct Picture {
    pub start: Time,
    pub nodes: SharedTable<NodeId, NodeView>,
    pub pods: SharedTable<PodId, PodView>,
    /// What stands in for the facts of every pod that has been forgotten.
    forgotten: Option<Arc<PodFacts>>,
    pub workloads: SharedTable<WorkloadId, WorkloadView>,
    pub warnings: Vec<Warning>,
    pub skews: BTreeMap<usize, Arc<SkewFacts>>,
    pub churn: Churn,
    /// How many it has taken in.
    pub entries: usize,
    /// As of the last change to a node.
    state: State,
    /// How many constraints have each skew.
    skew_counts: BTreeMap<u32, u32>,
}

impl NodeView {
    pub fn zone(&self) -> Sym {
        self.facts.purchase.zone.unwrap_or_else(|| Sym::new(NO_ZONE))
    }

    /// The part of its price that falls to a pod with these requests.
    pub fn share(&self, requests: &Size) -> Price {
        let price = self.facts.purchase.price.unwrap_or_default();
        self.usage.share(price, Compute::taken(requests, &self.facts.allocatable))
    }
}

impl Picture {
    pub fn new(start: Time) -> Self {
        let (nodes, pods, workloads, warnings, skews, churn, entries, state, skew_counts) = Default::default();
        Self { forgotten: None, start, nodes, pods, workloads, warnings, skews, churn, entries, state, skew_counts }
    }

    /// For any moment from the last entry on.
    pub fn state(&self, at: Time) -> State {
        let max_skew = self.skew_counts.last_key_value().map_or(0, |entry| *entry.0);
        State {
            elapsed: at - self.start,
            total_cost: self.total_cost(at),
            tally: self.tally(at),
            max_skew,
            ..self.state.clone()
        }
    }

    /// Its time and total are those of the last change to a node, and it has no skew.
    pub fn counts(&self) -> &State {
        &self.state
    }

    pub fn total_cost(&self, at: Time) -> Cost {
        self.state.total_cost + self.state.cost_per_hour * (at - (self.start + self.state.elapsed))
    }

    fn tally(&self, at: Time) -> PriceTally {
        self.state.tally.after(at - (self.start + self.state.elapsed), self.state.unpriced_nodes)
    }

    pub fn live_nodes(&self) -> impl Iterator<Item = (NodeId, &NodeView)> {
        self.nodes.iter().filter(|(_, node)| node.until.is_none())
    }

    pub fn pod_name(&self, pod: PodId) -> String {
        let facts = &self.pods[pod].facts;
        format!("{}/{}", facts.namespace, facts.name)
    }

    pub fn apply(&mut self, Entry { at, change }: &Entry) {
        self.entries += 1;
        match change {
            Change::NodeAdded(id, facts, origin) => {
                self.nodes.push(NodeView {
                    facts: facts.clone(),
                    status: facts.status,
                    requested: Size::default(),
                    usage: Usage::default(),
                    until: None,
                });
                self.churn.launches += u64::from(*origin != Origin::Snapshot);
                self.state.tally.unpriced_nodes += u64::from(facts.purchase.price.is_none());
                self.count_node(*id, *at, 1);
            }
            Change::NodeChanged(id, status) => self.nodes[*id].status = *status,
            Change::NodeRevised(id, facts) => {
                self.count_node(*id, *at, -1);
                let before = std::mem::replace(&mut self.nodes[*id].facts, facts.clone());
                self.state.tally.unpriced_nodes +=
                    u64::from(before.purchase.price.is_some() && facts.purchase.price.is_none());
                self.count_node(*id, *at, 1);
            }
            Change::NodeGone(id, _) => {
                self.nodes[*id].until = Some(*at);
                self.churn.terminations += 1;
                self.count_node(*id, *at, -1);
            }
            Change::PodAdded(id, facts) => {
                self.pods.push(PodView { facts: facts.clone(), node: facts.node, phase: facts.phase });
                self.count_pod(*id, 1);
            }
            Change::PodBound(id, node) => self.change_pod(*id, |pod| pod.node = Some(*node)),
            Change::PodStarted(id) => self.change_pod(*id, |pod| pod.phase = Phase::Running),
            Change::PodStopping(id, cause) => {
                let evicted = u64::from(cause.is_eviction());
                self.churn.evictions += evicted;
                self.pods[*id].facts.workload.into_iter().for_each(|it| self.workloads[it].evictions += evicted);
                self.change_pod(*id, |pod| pod.phase = Phase::Terminating);
            }
            Change::PodGone(id) => self.change_pod(*id, |pod| pod.phase = Phase::Gone),
            Change::Skew(id, facts) => self.set_skew(*id, facts.clone()),
            Change::PodStalled(id) => self.change_pod(*id, |pod| pod.phase = Phase::Pending),
            Change::WorkloadAdded(_, facts) => {
                let facts = facts.clone();
                self.workloads.push(WorkloadView {
                    facts,
                    desired: None,
                    running: 0,
                    pending: 0,
                    evictions: 0,
                    load: None,
                });
            }
            Change::Desired(id, replicas) => self.workloads[*id].desired = Some(*replicas),
            Change::Load(id, facts) => {
                if let Some(before) = self.workloads[*id].load.replace(facts.clone()) {
                    self.state.used.add(Used::of(&before), -1);
                }
                self.state.used.add(Used::of(facts), 1);
            }
            Change::Warning(warning) => self.warnings.push(Warning::clone(warning)),
            Change::PodUnschedulable(_)
            | Change::PodRevised(_)
            | Change::WorkLost(..)
            | Change::JobEnded(..)
            | Change::VolumeAdded(_)
            | Change::VolumeGone(_)
            | Change::DrainBegun(..)
            | Change::Scaled(..)
            | Change::HeldBack(..)
            | Change::Command(_)
            | Change::Event(_) => {}
        }
    }

    /// For a picture that is never asked about the past. `entries` are those of an instant that has been dealt with.
    pub fn forget_gone_pods(&mut self, entries: &[Entry]) {
        for entry in entries {
            if let Change::PodGone(id) = entry.change {
                let facts = &mut self.pods[id].facts;
                *facts = self.forgotten.get_or_insert_with(|| facts.clone()).clone();
                self.pods.blank_chunk(id, |pod| pod.phase == Phase::Gone, |pod| PodView { node: None, ..pod.clone() });
            }
        }
    }

    fn count_node(&mut self, id: NodeId, at: Time, sign: i64) {
        self.state.tally = self.tally(at);
        (self.state.total_cost, self.state.elapsed) = (self.total_cost(at), at - self.start);
        let (node, state) = (&mut self.nodes[id], &mut self.state);
        if sign > 0 {
            node.usage = Usage::of_node(&node.requested, &node.facts.allocatable);
        }
        state.usage.add(node.usage, sign);
        let price = node.facts.purchase.price.map(|price| if sign > 0 { price } else { -price });
        let zone = state.zones.entry(node.zone()).or_default();
        (state.nodes, zone.nodes) = (state.nodes + sign, zone.nodes + sign);
        state.unpriced_nodes += sign * i64::from(price.is_none());
        zone.unpriced_nodes += sign * i64::from(price.is_none());
        state.tally.derived_per_hour += derived_price(node.facts.purchase).part(sign, 1);
        state.cost_per_hour += price.unwrap_or_default();
        zone.cost_per_hour += price.unwrap_or_default();
    }

    fn change_pod(&mut self, id: PodId, change: impl FnOnce(&mut PodView)) {
        self.count_pod(id, -1);
        change(&mut self.pods[id]);
        self.count_pod(id, 1);
    }

    fn count_pod(&mut self, id: PodId, sign: i64) {
        let pod = &self.pods[id];
        self.state.pending_pods += sign * i64::from(pod.phase == Phase::Pending);
        if let Some(workload) = pod.facts.workload.map(|it| &mut self.workloads[it]) {
            workload.pending += sign * i64::from(pod.phase == Phase::Pending);
            workload.running += sign * i64::from(pod.phase == Phase::Running);
        }
        if pod.node.is_none() && pod.phase == Phase::Pending {
            self.state.pending_gpus = self.state.pending_gpus + Gpus::among(&pod.facts.requests.extended) * sign;
        }
        let Some(node) = pod.node.filter(|_| !matches!(pod.phase, Phase::Finished | Phase::Gone)) else { return };
        let host = &mut self.nodes[node];
        host.requested.add(&pod.facts.requests, sign);
        let before = host.usage;
        host.usage.requested = Compute::taken(&host.requested, &host.facts.allocatable);
        if host.until.is_none() {
            self.state.usage.add(before, -1);
            self.state.usage.add(host.usage, 1);
        }
        if pod.phase == Phase::Running {
            self.state.running_pods += sign;
            self.state.zones.entry(self.nodes[node].zone()).or_default().pods += sign;
        }
    }

    fn set_skew(&mut self, id: usize, facts: Option<Arc<SkewFacts>>) {
        if let Some(skew) = self.skews.remove(&id).map(|before| before.skew()) {
            let count = self.skew_counts.entry(skew).or_default();
            *count -= 1;
            if *count == 0 {
                self.skew_counts.remove(&skew);
            }
        }
        if let Some(facts) = facts {
            *self.skew_counts.entry(facts.skew()).or_default() += 1;
            self.skews.insert(id, facts);
        }
    }
}
