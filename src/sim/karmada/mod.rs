//! Karmada's control plane over time, and what it has its member clusters do.

mod agents;
mod events;
mod failover;
pub mod journal;
mod plane;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

pub use failover::FailoverMode;
pub use plane::ControlPlane;

use self::agents::{Agent, Propagation};
use self::events::EventTargets;
use self::journal::Change;
use super::fleet::{Fleet, InjectError, Member, Members};
use super::script::{Action, Event, MemberChange};
use crate::cluster::karmada::SpareCapacity;
use crate::cluster::{BindingId, MemberId, Table};
use crate::controllers::karmada::triggers::DEFAULT_SCHEDULER;
use crate::objects::karmada::MemberCluster;
use crate::objects::{Condition, Object, Span, Sym, Time};

/// `--cluster-status-update-frequency`.
const STATUS_PERIOD: Span = Span::seconds(10);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct FleetSettings {
    /// Bindings for another scheduler are left alone.
    pub scheduler_name: Sym,
    /// Room comes from each member's real nodes, as with karmada-scheduler-estimator.
    pub estimator: bool,
    /// Bindings are evicted from clusters with a NoExecute taint, which a failed cluster gets. By default that is off,
    /// unless the dump has such a taint or a policy for one.
    pub failover: Option<bool>,
    /// How long an evicted workload stays while its replacements are not ready.
    pub graceful_eviction_timeout: Span,
}

impl Default for FleetSettings {
    fn default() -> Self {
        Self {
            scheduler_name: DEFAULT_SCHEDULER.into(),
            estimator: false,
            failover: None,
            graceful_eviction_timeout: Span::minutes(10),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Recovers(MemberId),
    /// Karmada's view of its readiness catches up.
    Noticed(MemberId),
    Unjoined(MemberId),
    Evict(BindingId, Sym),
    EvictInTurn(BindingId, Sym),
    Review(BindingId),
}

/// Where a cluster is when the run begins.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seat {
    /// Joined or not, as the control plane's dump has it.
    AsDumped,
    /// Joined, with the Cluster object that the scenario describes.
    AsListed,
    Outside,
}

#[derive(Clone, Debug)]
pub struct Karmada {
    pub start: Time,
    pub plane: ControlPlane,
    pub settings: FleetSettings,
    pub failover: FailoverMode,
    member_ids: BTreeMap<Sym, MemberId>,
    agents: Table<MemberId, Agent>,
    /// What the events can name, before any of them.
    names: Arc<EventTargets>,
    events: Arc<[Event]>,
    events_done: usize,
    timers: BTreeSet<(Time, Timer)>,
    /// The members that have a work of each binding.
    homes: Table<BindingId, Vec<MemberId>>,
    /// Bindings whose evictions may be over.
    reviewed: BTreeSet<BindingId>,
    noticing: BTreeMap<MemberId, Time>,
    /// By cluster and the key of a NoExecute taint.
    tainted_since: BTreeMap<(Sym, Sym), Time>,
    evicting: BTreeSet<(BindingId, Sym)>,
    next_eviction: Time,
    is_started: bool,
}

/// The clusters that these events apply, each as the last of them has it.
fn applied_clusters(events: &[Event]) -> BTreeMap<Sym, &MemberCluster> {
    let mut clusters = BTreeMap::new();
    for event in events {
        let Action::Apply(objects) = &event.action else { continue };
        for object in objects.iter() {
            if let Object::Cluster(cluster) = object {
                clusters.insert(cluster.metadata.sym(), &**cluster);
            }
        }
    }
    clusters
}

/// The clusters that start outside the fleet, because they join before they ever leave.
fn late_joiners(events: &[Event]) -> BTreeSet<Sym> {
    let mut first_changes = BTreeMap::new();
    for event in events {
        if let Action::ToMember(name, change @ (MemberChange::Joins | MemberChange::Unjoins | MemberChange::Vanishes)) =
            event.action
        {
            first_changes.entry(name).or_insert(change);
        }
    }
    first_changes.into_iter().filter(|&(_, change)| change == MemberChange::Joins).map(|(name, _)| name).collect()
}

impl Karmada {
    /// `listed` are the scenario's members, with their Cluster objects. The other clusters are known by their summaries.
    pub fn fleet(
        plane: ControlPlane,
        listed: Vec<(Member, MemberCluster)>,
        settings: FleetSettings,
        mut events: Vec<Event>,
    ) -> Result<Fleet, String> {
        events.sort_by_key(Event::order);
        let by_summary = |name, outside| (name, (Member { name, simulation: None, price: None }, outside));
        let applied = applied_clusters(&events).into_iter();
        let mut all = BTreeMap::from_iter(applied.map(|(name, cluster)| by_summary(name, Some(cluster.clone()))));
        all.extend(plane.api.clusters.keys().map(|&name| by_summary(name, None)));
        let is_listed = BTreeSet::from_iter(listed.iter().map(|(member, _)| member.name));
        all.extend(listed.into_iter().map(|(member, cluster)| (member.name, (member, Some(cluster)))));
        let (mut members, mut agents) = (Members::default(), Table::default());
        for (member, outside) in all.into_values() {
            agents.push(Agent::new(&member, outside));
            members.push(member);
        }
        let member_ids = BTreeMap::from_iter(members.iter().map(|(id, member)| (member.name, id)));
        let names = EventTargets::new(&plane.api, member_ids.keys().copied());
        names.resolve(&mut events)?;
        let joiners = late_joiners(&events);
        let mut karmada = Self {
            start: plane.now,
            next_eviction: plane.now,
            failover: FailoverMode::of(settings, &plane.api),
            plane,
            settings,
            member_ids,
            agents,
            names: names.into(),
            events: events.into(),
            events_done: 0,
            timers: BTreeSet::new(),
            homes: Table::default(),
            reviewed: BTreeSet::new(),
            noticing: BTreeMap::new(),
            tainted_since: BTreeMap::new(),
            evicting: BTreeSet::new(),
            is_started: false,
        };
        for id in members.ids() {
            let name = members[id].name;
            let seat = match (joiners.contains(&name), is_listed.contains(&name)) {
                (true, _) => Seat::Outside,
                (false, true) => Seat::AsListed,
                (false, false) => Seat::AsDumped,
            };
            karmada.seat(id, seat, &mut members);
        }
        Ok(Fleet::under_karmada(karmada, members))
    }

    fn seat(&mut self, id: MemberId, seat: Seat, members: &mut Members) {
        let (agent, joined) = (&mut self.agents[id], &mut self.plane.api.clusters);
        let Some(object) = agent.outside.clone().or(joined.get(&agent.name).map(|cluster| cluster.object.clone()))
        else {
            return;
        };
        agent.free = SpareCapacity::of(&object).free;
        agent.status_updated = if agent.has_nodes { Time::EARLIEST } else { self.start };
        let ready = Condition::find(&object.status.conditions, "Ready");
        agent.is_down = !agent.has_nodes && ready.is_some_and(|ready| !ready.holds());
        agent.is_connected = !agent.is_down;
        if seat != Seat::AsDumped {
            joined.remove(&agent.name);
            agent.outside = Some(object);
        }
        if seat == Seat::AsListed {
            self.change_member(id, MemberChange::Joins, members);
        }
        self.report_readiness(id);
    }

    pub fn is_started(&self) -> bool {
        self.is_started
    }

    /// By time.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Adds events that are still ahead.
    pub(super) fn inject(&mut self, more: &[Event]) -> Result<(), InjectError> {
        let mut events = [&self.events, more].concat();
        events.sort_by_key(Event::order);
        if !applied_clusters(more).is_empty() || late_joiners(&events) != late_joiners(&self.events) {
            return Err(InjectError::ChangesThePast);
        }
        self.names.resolve(&mut events)?;
        self.events = events.into();
        Ok(())
    }

    /// Finds the replicas that the dump's bindings have running, so that none is counted twice.
    pub(super) fn take_stock(&mut self, members: &Members) {
        for id in std::mem::take(&mut self.plane.changed) {
            self.propagate(id, Propagation::AlreadyRunning, members);
        }
        for id in self.agents.ids() {
            if self.agents[id].is_down {
                self.fill_summary(id);
            }
        }
    }

    fn next_time(&self, members: &Members) -> Time {
        let event = self.events.get(self.events_done).map(|event| self.start + event.at);
        let of_members = members.values().filter_map(|member| Some(member.simulation.as_ref()?.next_time()));
        let own = [event, self.timers.first().map(|timer| timer.0), (!self.is_started).then_some(self.start)];
        of_members.chain(own.into_iter().flatten()).fold(self.plane.next_time(), Time::min)
    }

    /// At each instant the members run first.
    pub(super) fn step(&mut self, limit: Time, members: &mut Members) -> bool {
        let next = self.next_time(members);
        let now = next.min(limit).max(self.plane.now);
        self.plane.now = now;
        if next > limit {
            members.values_mut().filter_map(|member| member.simulation.as_mut()).for_each(|own| _ = own.step(now));
            return false;
        }
        if !std::mem::replace(&mut self.is_started, true) {
            self.take_stock(members);
            members.values().for_each(|member| self.review_taints(member.name));
        }
        members.ids().for_each(|id| self.run_member(id, |_| {}, members));
        while self.take_turn(members) {}
        true
    }

    /// The first thing that is due, in a fixed order; false if nothing is.
    fn take_turn(&mut self, members: &mut Members) -> bool {
        let now = self.plane.now;
        if self.plane.next_time() <= now {
            self.collect_statuses(members);
            self.plane.run_scheduler();
        } else if self.events.get(self.events_done).is_some_and(|event| self.start + event.at <= now) {
            self.events_done += 1;
            self.carry_out(&self.events.clone()[self.events_done - 1].action, members);
        } else if let Some(id) = self.plane.changed.pop_first() {
            self.propagate(id, Propagation::ToDispatch, members);
            self.reviewed.insert(id);
            for share in self.plane.api.bindings[id].object.spec.clusters.clone() {
                self.await_eviction(id, share.name);
            }
        } else if let Some(&(_, timer)) = self.timers.first().filter(|timer| timer.0 <= now) {
            self.timers.pop_first();
            self.on_timer(timer, members);
        } else if let Some(id) = members.ids().find(|&id| self.dispatch(id, members)) {
            self.run_member(id, |_| {}, members);
        } else if !self.reviewed.is_empty() {
            std::mem::take(&mut self.reviewed).into_iter().for_each(|id| self.review_evictions(id));
        } else {
            return false;
        }
        true
    }

    fn on_timer(&mut self, timer: Timer, members: &mut Members) {
        match timer {
            Timer::Recovers(id) => {
                self.plane.record(Change::Event(format!("cluster {} recovers", self.agents[id].name).into()));
                self.change_member(id, MemberChange::Recovers, members);
            }
            Timer::Noticed(id) => self.notice_readiness(id),
            Timer::Unjoined(id) => self.change_member(id, MemberChange::Vanishes, members),
            Timer::Evict(id, cluster) => self.evict_if_due(id, cluster),
            Timer::EvictInTurn(id, cluster) => self.evict(id, cluster),
            Timer::Review(id) => self.review_evictions(id),
        }
    }

    fn set_timer(&mut self, at: Time, timer: Timer) {
        self.timers.insert((at.max(self.plane.now), timer));
    }
}
