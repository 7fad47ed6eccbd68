//! The fleet as its journals tell it. It simulates nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::{Fleet, Member};
use crate::cluster::{BindingId, Cost, MemberId, Price, SharedTable, Table};
use crate::diagnostics::Warning;
use crate::objects::{Span, Sym, Time};
use crate::sim::karmada::journal::{BindingFacts, Change, Entry, Readiness, Work};
use crate::sim::picture::{Picture, State};
use crate::sim::pricing::{CostStatus, PriceTally};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FleetState {
    /// Over all members. Their zones are summed by name.
    #[serde(flatten)]
    pub total: State,
    /// Of the bindings.
    pub desired_replicas: u64,
    pub running_replicas: u64,
    /// Empty for a single cluster.
    pub clusters: BTreeMap<Sym, MemberState>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MemberState {
    pub status: Readiness,
    pub cost_per_hour: Price,
    pub total_cost: Cost,
    pub nodes: i64,
    /// Those that Karmada wants there.
    pub replicas: u64,
    pub running_replicas: u64,
    pub running_pods: i64,
    pub pending_pods: i64,
    pub unpriced_nodes: i64,
    #[serde(skip)]
    pub hourly_status: CostStatus,
    #[serde(skip)]
    pub total_status: CostStatus,
}

#[derive(Clone, Debug)]
pub struct MemberView {
    pub name: Sym,
    pub readiness: Readiness,
    /// `None` for one that is known only by its summary; then its only pods are the bindings'.
    pub picture: Option<Picture>,
    pub price: Option<Price>,
    pub wanted: u64,
    pub running: u64,
}

#[derive(Clone, Debug)]
pub struct BindingView {
    pub facts: Arc<BindingFacts>,
    pub works: BTreeMap<MemberId, Work>,
    pub running: u64,
    /// Up to `since`: how long it has been below its desired replicas, and by how many at most.
    below: (Span, u64),
    since: Time,
}

#[derive(Clone, Debug)]
pub struct FleetPicture {
    pub start: Time,
    pub members: Table<MemberId, MemberView>,
    pub bindings: SharedTable<BindingId, BindingView>,
    pub warnings: Vec<Warning>,
    /// Of bindings from clusters.
    pub failovers: u64,
    /// How many of Karmada's entries it has taken in.
    pub entries: usize,
    /// Otherwise they are forgotten, so that memory follows what is alive.
    pub keeps_gone_pods: bool,
    desired: u64,
    has_karmada: bool,
}

impl BindingView {
    pub fn shortfall(&self) -> u64 {
        self.facts.desired.saturating_sub(self.running)
    }

    /// The time below its desired replicas, and the largest shortfall that lasted, up to any moment from the last entry on.
    pub fn below(&self, at: Time) -> (Span, u64) {
        match self.shortfall() {
            short @ 1.. if at > self.since => (self.below.0 + (at - self.since), self.below.1.max(short)),
            _ => self.below,
        }
    }

    fn catch_up(&mut self, at: Time) -> &mut Self {
        (self.below, self.since) = (self.below(at), at);
        self
    }
}

impl FleetPicture {
    /// Empty: the journals fill it.
    pub fn new(fleet: &Fleet) -> Self {
        let view = |member: &Member| MemberView {
            name: member.name,
            readiness: Readiness::Ready,
            picture: member.simulation.as_ref().map(|_| Picture::new(fleet.start())),
            price: member.price,
            wanted: 0,
            running: 0,
        };
        let members = fleet.members.values().map(view).collect();
        Self {
            start: fleet.start(),
            members,
            bindings: SharedTable::default(),
            warnings: Vec::new(),
            failovers: 0,
            entries: 0,
            keeps_gone_pods: false,
            desired: 0,
            has_karmada: fleet.karmada.is_some(),
        }
    }

    /// An entry of the control plane's. A member's go to its own picture.
    pub fn apply(&mut self, Entry { at, change }: &Entry) {
        self.entries += 1;
        match change {
            Change::Binding(id, facts) if *id == self.bindings.next_id() => {
                let (facts, works) = (facts.clone(), BTreeMap::new());
                self.desired += facts.desired;
                self.bindings.push(BindingView { facts, works, running: 0, below: (Span::ZERO, 0), since: *at });
            }
            Change::Binding(id, facts) => {
                let old = std::mem::replace(&mut self.bindings[*id].catch_up(*at).facts, facts.clone());
                self.desired = self.desired + facts.desired - old.desired;
            }
            Change::Work(id, member, work) => {
                let (binding, view) = (self.bindings[*id].catch_up(*at), &mut self.members[*member]);
                let old = binding.works.insert(*member, *work).unwrap_or_default();
                let moved = |total: u64, new: u32, old: u32| total + u64::from(new) - u64::from(old);
                binding.running = moved(binding.running, work.running, old.running);
                (view.wanted, view.running) =
                    (moved(view.wanted, work.wanted, old.wanted), moved(view.running, work.running, old.running));
            }
            Change::Readiness(member, readiness) => self.members[*member].readiness = *readiness,
            Change::Evicted(..) => self.failovers += 1,
            Change::Warning(warning) => self.warnings.push(Warning::clone(warning)),
            Change::Event(_) | Change::Queued(..) | Change::Scheduled(_) | Change::Purged(..) => {}
        }
    }

    /// For any moment from the last entry on.
    pub fn state(&self, at: Time) -> FleetState {
        self.state_with(at, |id| Some(self.members[id].picture.as_ref()?.state(at)))
    }

    /// For one who keeps the members' pictures elsewhere.
    pub fn state_with(&self, at: Time, of_member: impl Fn(MemberId) -> Option<State>) -> FleetState {
        let elapsed = at - self.start;
        let mut fleet = FleetState {
            total: State { elapsed, ..State::default() },
            desired_replicas: self.desired,
            ..FleetState::default()
        };
        for (id, member) in self.members.iter() {
            let own = of_member(id).unwrap_or_else(|| member.by_summary(elapsed));
            let state = MemberState {
                status: member.readiness,
                cost_per_hour: own.cost_per_hour,
                total_cost: own.total_cost,
                nodes: own.nodes,
                replicas: member.wanted,
                running_replicas: member.running,
                running_pods: own.running_pods,
                pending_pods: own.pending_pods,
                unpriced_nodes: own.unpriced_nodes,
                hourly_status: own.hourly_status(),
                total_status: own.total_status(),
            };
            fleet.clusters.extend(self.has_karmada.then_some((member.name, state)));
            fleet.running_replicas += member.running;
            add(&mut fleet.total, own);
        }
        fleet
    }
}

impl MemberView {
    pub fn nodes(&self) -> i64 {
        self.picture.as_ref().map_or(0, |picture| picture.counts().nodes)
    }

    pub fn pending_pods(&self) -> i64 {
        let by_summary = self.wanted.saturating_sub(self.running) as i64;
        self.picture.as_ref().map_or(by_summary, |picture| picture.counts().pending_pods)
    }

    fn by_summary(&self, elapsed: Span) -> State {
        let cost_per_hour = self.price.unwrap_or_default();
        let (running_pods, pending_pods) = (self.running as i64, self.pending_pods());
        State {
            elapsed,
            cost_per_hour,
            total_cost: cost_per_hour * elapsed,
            running_pods,
            pending_pods,
            tally: PriceTally { unpriced_clusters: self.price.is_none().into(), ..PriceTally::default() },
            ..State::default()
        }
    }
}

fn add(total: &mut State, own: State) {
    total.cost_per_hour += own.cost_per_hour;
    total.total_cost += own.total_cost;
    total.nodes += own.nodes;
    total.running_pods += own.running_pods;
    total.pending_pods += own.pending_pods;
    total.unpriced_nodes += own.unpriced_nodes;
    total.usage.add(own.usage, 1);
    total.used.add(own.used, 1);
    total.pending_gpus = total.pending_gpus + own.pending_gpus;
    total.tally.add(own.tally);
    total.max_skew = total.max_skew.max(own.max_skew);
    for (name, zone) in own.zones {
        let sum = total.zones.entry(name).or_default();
        sum.unpriced_nodes += zone.unpriced_nodes;
        (sum.nodes, sum.pods, sum.cost_per_hour) =
            (sum.nodes + zone.nodes, sum.pods + zone.pods, sum.cost_per_hour + zone.cost_per_hour);
    }
}
