//! Karmada's control plane and its member clusters, on one clock.

mod events;
mod failover;
pub mod journal;
mod members;
pub mod picture;
mod plane;
pub mod replay;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

pub use members::Member;
pub use plane::ControlPlane;

use self::journal::Change;
use super::script::{Action, Event, MemberChange};
use crate::cluster::{BindingId, MemberId, Table};
use crate::controllers::karmada::triggers::DEFAULT_SCHEDULER;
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
    /// Bindings are evicted from clusters with a NoExecute taint, which a failed cluster gets.
    pub failover: bool,
    /// How long an evicted workload stays while its replacements are not ready.
    pub graceful_eviction_timeout: Span,
}

impl Default for FleetSettings {
    fn default() -> Self {
        Self {
            scheduler_name: DEFAULT_SCHEDULER.into(),
            estimator: false,
            failover: true,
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

#[derive(Clone, Debug)]
pub struct FleetSimulation {
    pub start: Time,
    pub plane: ControlPlane,
    pub sites: Table<MemberId, Member>,
    pub settings: FleetSettings,
    site_ids: BTreeMap<Sym, MemberId>,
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

impl FleetSimulation {
    /// Each of `listed` has its Cluster object as `outside`. The plane's other clusters are known by their summaries.
    pub fn new(
        plane: ControlPlane,
        listed: Vec<Member>,
        settings: FleetSettings,
        mut events: Vec<Event>,
    ) -> Result<Self, String> {
        events.sort_by_key(|event| event.at);
        let applied =
            events.iter().filter_map(|it| if let Action::Apply(all) = &it.action { Some(all.iter()) } else { None });
        let applied = applied
            .flatten()
            .filter_map(|it| if let Object::Cluster(it) = it { Some((it.metadata.sym(), it)) } else { None });
        let mut sites: BTreeMap<_, _> = applied.map(|(name, it)| (name, Member::outside((**it).clone()))).collect();
        sites.extend(plane.fleet.clusters.keys().map(|&name| (name, Member::new(name))));
        let names: BTreeSet<_> = listed.iter().map(|site| site.name).collect();
        sites.extend(listed.into_iter().map(|site| (site.name, site)));
        let sites: Table<MemberId, Member> = sites.into_values().collect();
        let (timers, homes, reviewed, noticing, tainted_since, evicting) = Default::default();
        let mut fleet = Self {
            start: plane.now,
            next_eviction: plane.now,
            site_ids: sites.iter().map(|(id, site)| (site.name, id)).collect(),
            events: [].into(),
            events_done: 0,
            is_started: false,
            plane,
            sites,
            settings,
            timers,
            homes,
            reviewed,
            noticing,
            tainted_since,
            evicting,
        };
        fleet.check_events(&mut events)?;
        for at in fleet.sites.ids() {
            let name = fleet.sites[at].name;
            let first = events.iter().find_map(|event| match event.action {
                Action::ToMember(
                    own,
                    change @ (MemberChange::Joins | MemberChange::Unjoins | MemberChange::Vanishes),
                ) if own == name => Some(change),
                _ => None,
            });
            fleet.seat(at, names.contains(&name), first == Some(MemberChange::Joins));
        }
        fleet.events = events.into();
        Ok(fleet)
    }

    /// A member whose first event is to join starts outside.
    fn seat(&mut self, at: MemberId, is_listed: bool, joins_later: bool) {
        let (site, members) = (&mut self.sites[at], &mut self.plane.fleet.clusters);
        let Some(object) = site.outside.clone().or(members.get(&site.name).map(|member| member.object.clone())) else {
            return;
        };
        site.free = crate::cluster::karmada::SpareCapacity::of(&object).free;
        site.report.1 = if site.simulation.is_some() { Time::EARLIEST } else { self.start };
        site.is_down = site.simulation.is_none()
            && Condition::find(&object.status.conditions, "Ready").is_some_and(|it| !it.holds());
        site.is_connected = !site.is_down;
        if is_listed || joins_later {
            members.remove(&site.name);
            site.outside = Some(object);
        }
        if is_listed && !joins_later {
            self.change_member(at, MemberChange::Joins);
        }
        self.report_readiness(at);
    }

    /// Finds the replicas that the dump's bindings have running, so that none is counted twice.
    pub fn take_stock(&mut self) {
        for id in std::mem::take(&mut self.plane.changed) {
            self.propagate(id, true);
        }
        for at in self.sites.ids().filter(|&at| self.sites[at].is_down).collect::<Vec<_>>() {
            self.fill_summary(at);
        }
    }

    pub fn next_time(&self) -> Time {
        let event = self.events.get(self.events_done).map(|event| self.start + event.at);
        let members = self.sites.values().filter_map(|site| Some(site.simulation.as_ref()?.next_time()));
        let own = [event, self.timers.first().map(|timer| timer.0), (!self.is_started).then_some(self.start)];
        members.chain(own.into_iter().flatten()).fold(self.plane.next_time(), Time::min)
    }

    /// Does all that happens at the next instant, unless that is after `limit`; then time moves to `limit`.
    pub fn step(&mut self, limit: Time) -> bool {
        let next = self.next_time();
        let now = next.min(limit).max(self.plane.now);
        self.plane.now = now;
        if next > limit {
            self.sites.values_mut().filter_map(|site| site.simulation.as_mut()).for_each(|it| _ = it.step(now));
            return false;
        }
        if !std::mem::replace(&mut self.is_started, true) {
            self.take_stock();
            self.site_ids.clone().into_keys().for_each(|name| self.review_taints(name));
        }
        self.sites.ids().for_each(|at| self.run_site(at, |_| {}));
        while self.take_turn() {}
        true
    }

    pub fn clear_journals(&mut self) {
        self.plane.journal = Vec::new();
        self.sites.values_mut().filter_map(|site| site.simulation.as_mut()).for_each(|it| it.clear_journal());
    }

    /// The first thing that is due, in a fixed order; false if nothing is.
    fn take_turn(&mut self) -> bool {
        let now = self.plane.now;
        if self.plane.next_time() <= now {
            self.collect_statuses();
            self.plane.run_scheduler();
        } else if self.events.get(self.events_done).is_some_and(|event| self.start + event.at <= now) {
            self.events_done += 1;
            self.carry_out(&self.events.clone()[self.events_done - 1].action);
        } else if let Some(id) = self.plane.changed.pop_first() {
            self.propagate(id, false);
            self.reviewed.insert(id);
            self.plane.fleet.bindings[id]
                .object
                .spec
                .clusters
                .clone()
                .iter()
                .for_each(|it| self.await_eviction(id, it.name));
        } else if let Some(&(_, timer)) = self.timers.first().filter(|timer| timer.0 <= now) {
            self.timers.pop_first();
            self.ring(timer);
        } else if let Some(at) = self.sites.ids().find(|&at| self.dispatch(at)) {
            self.run_site(at, |_| {});
        } else if !self.reviewed.is_empty() {
            std::mem::take(&mut self.reviewed).into_iter().for_each(|id| self.review_evictions(id));
        } else {
            return false;
        }
        true
    }

    fn ring(&mut self, timer: Timer) {
        match timer {
            Timer::Recovers(at) => {
                self.plane.record(Change::Event(format!("cluster {} recovers", self.sites[at].name).into()));
                self.set_down(at, false);
            }
            Timer::Noticed(at) => self.notice_readiness(at),
            Timer::Unjoined(at) => self.change_member(at, MemberChange::Vanishes),
            Timer::Evict(id, cluster) => self.evict_if_due(id, cluster),
            Timer::EvictInTurn(id, cluster) => self.evict(id, cluster),
            Timer::Review(id) => self.review_evictions(id),
        }
    }

    fn set_timer(&mut self, at: Time, timer: Timer) {
        self.timers.insert((at.max(self.plane.now), timer));
    }
}
