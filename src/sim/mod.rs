//! One clock for all the controllers. A simulation is a value: it clones, with its queues and timers.

pub mod check;
mod demands;
mod disrupting;
mod drains;
mod events;
mod fitting;
mod groups;
mod jobs;
pub mod journal;
pub mod karmada;
mod maintenance;
mod nodes;
mod outages;
mod patches;
pub mod picture;
mod pods;
mod provisioning;
pub mod questions;
mod queue;
pub mod replay;
mod rollouts;
mod saving;
pub mod script;
pub mod settings;
mod skew;
mod spawning;
mod supply;

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::journal::{Change, Entry, NodeCause, Origin, PodCause, WorkloadFacts};
use self::script::Script;
use self::settings::Settings;
use crate::cluster::{BuildNotes, Cluster, DemandId, NodeId, Phase, PodId, PoolId, Stage, Table, Workload, WorkloadId};
use crate::controllers::descheduler::{self, Eviction, Policy};
use crate::controllers::dice::{Dice, Purpose};
use crate::controllers::karpenter::disruption::Disruptor;
use crate::controllers::karpenter::provisioning::{Planner, pending_pods};
use crate::controllers::scheduler::{Profiles, Scheduler};
use crate::diagnostics::{Code, Warning};
use crate::objects::{DisruptionReason, Sym, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    PodEnds(PodId),
    PodFinishes(PodId),
    PodStarts(PodId),
    CronFires(WorkloadId),
    NodeReady(NodeId),
    NodeExpires(NodeId),
    CheckReplacements,
    DrainRound(NodeId),
    NodeEnds(NodeId),
    /// A shortage of capacity is over.
    Restocked,
    /// Only makes the controllers look.
    Nudge,
    ZoneRecovers(Sym),
    /// The control plane has missed a dead node's heartbeats; with `true` it begins to evict.
    NodeMissed(NodeId, bool),
    TolerationEnds(PodId),
    Reclaim(NodeId),
    /// Its group launches another like it.
    Replace(NodeId),
    Evacuate(NodeId),
}

/// All that a simulation starts from.
pub struct Setup {
    pub cluster: Cluster,
    pub notes: BuildNotes,
    pub now: Time,
    pub settings: Settings,
    pub profiles: Profiles,
    pub policy: Option<Policy>,
    pub script: Script,
}

#[derive(Clone, Debug)]
pub struct Simulation {
    pub start: Time,
    pub now: Time,
    pub cluster: Cluster,
    pub settings: Settings,
    pub policy: Option<Arc<Policy>>,
    /// The entries that nobody has taken yet.
    pub journal: Vec<Entry>,

    dice: Dice,
    scheduler: Scheduler,
    planner: Planner,
    disruptor: Disruptor,
    /// What was under way in the snapshot, until the first step takes it up.
    unstarted: Option<Arc<BuildNotes>>,
    script: Arc<Script>,
    events_done: usize,
    timers: BinaryHeap<Reverse<(Time, Timer)>>,
    queue: queue::Queue,
    batcher: provisioning::Batcher,
    disruption: disrupting::Loop,
    flights: Vec<disrupting::Flight>,
    drains: FxHashMap<NodeId, drains::Drain>,
    next_rebalance: Time,
    /// The cluster's version at the last descheduler pass.
    rebalanced_version: Option<u64>,
    dirty: BTreeSet<WorkloadId>,
    dirty_daemons: BTreeSet<(WorkloadId, NodeId)>,
    demand_pods: Table<DemandId, Option<PodId>>,
    /// Counts from which new pods and nodes draw their identity.
    spawned: Table<WorkloadId, u64>,
    launched: Table<PoolId, u64>,
    group_launches: FxHashMap<Sym, u64>,
    attach_limits: Arc<nodes::AttachLimits>,
    skew: skew::SkewWatch,
    /// The replicas of each workload, as last journalled.
    desired: Table<WorkloadId, Option<u32>>,
    outages: outages::Outages,
    shortages: Vec<supply::Shortage>,
    warnings: BTreeSet<Arc<Warning>>,
}

impl Simulation {
    /// The journal begins with the snapshot as loaded.
    pub fn new(Setup { mut cluster, notes, now, settings, profiles, policy, script }: Setup) -> Self {
        let dice = Dice { seed: settings.seed };
        let mut simulation = Self {
            start: now,
            now,
            scheduler: Scheduler::new(&mut cluster, Arc::new(profiles), dice),
            planner: Planner::new(settings.karpenter, dice),
            disruptor: Disruptor::new(settings.karpenter, dice),
            attach_limits: Arc::new(nodes::observed_attach_limits(&cluster)),
            next_rebalance: if policy.is_some() { now } else { Time::NEVER },
            policy: policy.map(Arc::new),
            unstarted: Some(Arc::new(notes)),
            script: Arc::new(script),
            disruption: disrupting::Loop::new(now),
            journal: Vec::with_capacity(cluster.nodes.len() + cluster.pods.len()),
            cluster,
            settings,
            dice,
            events_done: 0,
            timers: BinaryHeap::new(),
            queue: Default::default(),
            batcher: Default::default(),
            flights: Vec::new(),
            drains: FxHashMap::default(),
            rebalanced_version: None,
            dirty: BTreeSet::new(),
            dirty_daemons: BTreeSet::new(),
            demand_pods: Table::default(),
            spawned: Table::default(),
            launched: Table::default(),
            group_launches: FxHashMap::default(),
            skew: Default::default(),
            desired: Table::default(),
            outages: Default::default(),
            shortages: Vec::new(),
            warnings: BTreeSet::new(),
        };
        simulation.cluster.nodes.ids().for_each(|node| simulation.announce_node(node, Origin::Snapshot));
        simulation.cluster.pods.ids().for_each(|pod| simulation.announce_pod(pod));
        simulation.report_counts();
        simulation
    }

    pub fn start(&self) -> Time {
        self.start
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn profiles(&self) -> &Profiles {
        &self.scheduler.profiles
    }

    /// When something next happens. Time in between costs nothing.
    pub fn next_time(&self) -> Time {
        if self.outages.is_dark {
            return Time::NEVER;
        }
        let event = self.script.events.get(self.events_done).map(|event| self.start + event.at);
        let timer = self.timers.peek().map(|timer| timer.0.0);
        let controllers =
            self.batcher.next.min(self.queue.next_time()).min(self.next_rebalance).min(self.disruption.next);
        controllers.min(event.unwrap_or(Time::NEVER)).min(timer.unwrap_or(Time::NEVER))
    }

    /// Does all that happens at the next instant, unless that is after `limit`; then time moves to `limit`.
    pub fn step(&mut self, limit: Time) -> bool {
        let next = self.next_time();
        self.now = next.min(limit).max(self.now);
        if next > limit {
            return false;
        }
        if let Some(notes) = self.unstarted.take() {
            self.take_up(&notes);
        }
        if self.batcher.next <= self.now {
            self.provision();
        }
        while self.take_turn() {}
        self.batcher.notice(self.cluster.version, self.now);
        self.report_counts();
        true
    }

    /// The first thing that is due, in a fixed order; false if nothing is.
    fn take_turn(&mut self) -> bool {
        let now = self.now;
        if self.script.events.get(self.events_done).is_some_and(|event| self.start + event.at <= now) {
            self.events_done += 1;
            self.carry_out(&self.script.clone().events[self.events_done - 1].action);
        } else if let Some(&Reverse((_, timer))) = self.timers.peek().filter(|timer| timer.0.0 <= now) {
            self.timers.pop();
            self.ring(timer);
        } else if let Some((set, node)) = self.dirty_daemons.pop_first() {
            self.reconcile_daemon(set, node);
        } else if let Some(workload) = self.dirty.pop_first() {
            self.reconcile(workload);
        } else if let Some(pod) = self.queue.pop(&self.cluster, now) {
            self.schedule(pod);
        } else if self.next_rebalance <= now {
            self.rebalance();
        } else {
            self.disruption.notice(self.cluster.version, now);
            if self.disruption.next > now {
                return false;
            }
            self.disrupt();
        }
        true
    }

    fn ring(&mut self, timer: Timer) {
        match timer {
            Timer::PodEnds(pod) if self.is_stuck_on_dead_node(pod) => {}
            Timer::PodEnds(pod) => self.remove_pod(pod),
            Timer::PodFinishes(pod) => self.finish_pod(pod),
            Timer::PodStarts(pod) => self.start_pod(pod),
            Timer::CronFires(cron) => self.fire(cron),
            Timer::NodeReady(node) => self.initialize(node),
            Timer::NodeExpires(node) => self.drain(node, NodeCause::Disrupted(DisruptionReason::Expired)),
            Timer::CheckReplacements => self.check_replacements(),
            Timer::DrainRound(node) => self.drain_round(node),
            Timer::NodeEnds(node) => self.end_node(node),
            Timer::Nudge => {}
            Timer::Restocked => self.review_supply(),
            Timer::ZoneRecovers(zone) => self.recover(zone),
            Timer::NodeMissed(node, evicts) => self.miss(node, evicts),
            Timer::TolerationEnds(pod) => self.expel_if_due(pod),
            Timer::Reclaim(node) => self.reclaim(node),
            Timer::Replace(node) => self.replace_in_group(node),
            Timer::Evacuate(node) => self.evacuate(node),
        }
    }

    /// Sets in motion what the snapshot caught halfway.
    fn take_up(&mut self, notes: &BuildNotes) {
        self.planner.reshuffles = true;
        self.cluster.forget_recorded_pdb_status();
        for id in self.cluster.nodes.ids() {
            self.await_expiry(id);
            self.await_reclaim(id);
            self.forget_command(id);
            let node = &self.cluster.nodes[id];
            if let Some(node_claim) = node.node_claim.as_ref().filter(|_| node.stage < Stage::Initialized) {
                self.set_timer(
                    node_claim.created.min(self.now) + self.settings.karpenter.node_startup,
                    Timer::NodeReady(id),
                );
            }
        }
        notes
            .draining
            .iter()
            .for_each(|&(node, since)| self.drain_since(node, NodeCause::Deleted, since.min(self.now)));
        notes.terminating.iter().for_each(|&(pod, end)| self.set_timer(end, Timer::PodEnds(pod)));
        for id in self.cluster.pods.ids() {
            match &self.cluster.pods[id] {
                pod if pod.is_unbound() => self.queue.add(&self.cluster, id, pod.created),
                pod if pod.phase == Phase::Pending => self.start_soon(id),
                pod if pod.phase == Phase::Running => self.await_finish(id),
                _ => {}
            }
        }
        if pending_pods(&self.cluster).next().is_some() {
            self.batcher.trigger(self.now);
        }
        self.adopt_traced_pods();
        self.cluster.workloads.ids().for_each(|id| self.wind_cron(id));
        self.dirty.extend(self.cluster.workloads.ids());
        // Where a DaemonSet is known only from its pods, we cannot tell which other nodes it would want.
        for (set, _) in self.cluster.daemons().filter(|&(set, _)| self.cluster.workloads[set].object.is_some()) {
            self.dirty_daemons.extend(self.cluster.registered_nodes().map(|node| (set, node)));
        }
    }

    /// Carries out an action from outside, such as Karmada's. The next step takes up what follows from it.
    fn intervene(&mut self, action: &script::Action) {
        self.carry_out(action);
        self.set_timer(self.now, Timer::Nudge);
    }

    fn rebalance(&mut self) {
        self.next_rebalance = self.now + self.settings.descheduler_interval;
        let is_unchanged =
            self.rebalanced_version.replace(self.cluster.version) == Some(self.cluster.version) && !self.cluster.plain;
        let Some(policy) = self.policy.clone().filter(|policy| !is_unchanged || policy.watches_the_clock()) else {
            return;
        };
        for eviction in self.rebalancing_by(&policy) {
            self.stop_pod(eviction.pod, PodCause::Descheduled(eviction.strategy));
        }
    }

    fn rebalancing_by(&self, policy: &Policy) -> Vec<Eviction> {
        let chance = self
            .unstarted
            .is_none()
            .then(|| self.dice.draw(Purpose::EvictionOrder, (self.now - self.start).as_micros() as u64));
        descheduler::pass(&self.cluster, policy, self.now, chance)
    }

    fn set_timer(&mut self, at: Time, timer: Timer) {
        self.timers.push(Reverse((at.max(self.now), timer)));
    }

    fn record(&mut self, change: Change) {
        self.journal.push(Entry { at: self.now, change });
    }

    fn warn(&mut self, code: Code, message: String) {
        let warning = Arc::new(Warning::new(code, message));
        if self.warnings.insert(warning.clone()) {
            self.record(Change::Warning(warning));
        }
    }

    fn report_counts(&mut self) {
        self.skew.report(&self.cluster).into_iter().for_each(|change| self.record(change));
        self.announce_workloads();
        for id in std::mem::take(&mut self.cluster.changed_workloads) {
            let wanted = self.cluster.workloads[id].desired();
            if let Some(replicas) = wanted.filter(|_| std::mem::replace(&mut self.desired[id], wanted) != wanted) {
                self.record(Change::Desired(id, replicas));
            }
        }
    }

    fn announce_workloads(&mut self) {
        while let Some(&Workload { kind, namespace, name, .. }) = self.cluster.workloads.get(self.desired.next_id()) {
            let id = self.desired.push(None);
            self.cluster.changed_workloads.push(id);
            self.record(Change::WorkloadAdded(id, Arc::new(WorkloadFacts { kind, namespace, name })));
        }
    }
}
