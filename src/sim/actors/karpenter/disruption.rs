//! Karpenter's disruption loop over time: trials that take a while, the wait before validation, and commands.
//!
//! Upstream: kubernetes-sigs/karpenter, pkg/controllers/disruption/controller.go and consolidation.go.

use std::sync::Arc;

use super::node_claims::{launch, nominate};

use crate::cluster::Departure;
use crate::controllers::karpenter::Method;
use crate::controllers::karpenter::disruption::{Command, Disruptor, PassEffort, Search, SearchStep, Timeout};
use crate::controllers::karpenter::provisioning::Provisioner;
use crate::objects::{Span, Time};
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::journal::{Change, CommandFacts, Origin};
use crate::sim::notice::Notice;
use crate::sim::world::World;

const POLLING_PERIOD: Span = Span::seconds(10);
const VALIDATION_WAIT: Span = Span::seconds(15);
const AFTER_COMMAND: Span = Span::millis(100);
/// Karpenter takes the cluster to have changed after this long, whatever it has heard.
const CONSOLIDATION_STATE_LIFETIME: Span = Span::minutes(5);
/// After this many passes over an unchanged cluster that try no new node, more of them are taken to be fruitless.
/// This is a rule of the model and no shortcut, so the plain path follows it too.
const PASSES_TO_SETTLE: u32 = 8;

#[derive(Clone, Debug, Default)]
enum State {
    #[default]
    Idle,
    /// Passes would go on every `period` from `anchor`, and find nothing while the cluster has this version.
    Dormant {
        anchor: Time,
        period: Span,
        version: u64,
    },
    Searching(Search),
    AwaitingValidation(Command),
}

/// A method of consolidation that has found nothing is skipped until this differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct ConsolidationState {
    changes: u64,
    /// The lifetimes that have run out since the last change.
    expiries: i64,
}

#[derive(Clone, Copy, Debug)]
struct Pass {
    began: Time,
    methods_done: usize,
    skipped_single_node: bool,
}

#[derive(Clone, Debug)]
pub struct Disruption {
    pub disruptor: Disruptor,
    provisioner: Provisioner,
    state: State,
    next: Time,
    pass: Pass,
    /// How often, and when last, something happened that may let the cluster be consolidated further.
    changes: u64,
    changed_at: Time,
    /// The state in which each method of consolidation last found nothing.
    multi_node_exhausted: Option<ConsolidationState>,
    single_node_exhausted: Option<ConsolidationState>,
    fruitless_passes: u32,
}

impl Actor for Disruption {
    fn new(setup: &mut ActorSetup) -> Self {
        Self::restarted(setup.world)
    }

    /// Every notice is listed, so that a new one cannot be overlooked here.
    fn observe(&mut self, notice: &Notice, world: &mut World) {
        use Notice::*;
        let is_change = match *notice {
            SettingsChanged => return *self = Self::restarted(world),
            PodRemoved(pod) => world.cluster.pods[pod].node.is_some(),
            PodBound(_) | PodRelabelled(_) | NodePoolApplied | PdbApplied | OfferingsChanged => true,
            NodeAdded(_) | NodeOpened(_) | NodeCordonChanged | NodeDeleting(_) | NodeRemoved(_) => true,
            Started | Event(_) | ClusterRecovered | GroupHandedOver | CommandIssued(_) => false,
            CapacitySoldOut { .. } | CloudApiRecovered | JobWritten(_) | JobFinished(_) => false,
            PodCreated(_) | PodUnschedulable | PodStartable(_) | PodStarted(_) | PodStopping(..) => false,
            PodUnready(_) | PodOrphaned(..) | PodRefused(_) => false,
            NodeLaunched { .. } | NodeClaimCreated(_) | NodeInitialized | NodeLeaving => false,
            NodeStaying(_) | NodesDied(_) | NodeTaintedUnreachable(_) | NodeLost(_) | GroupLaunchFailed(..) => false,
            SpotInterrupted(_) | WorkloadChanged(_) | WorkloadApplied(_) | OtherObjectApplied => false,
        };
        if is_change {
            (self.changes, self.changed_at) = (self.changes + 1, world.now);
        }
    }

    fn due(&self, world: &World) -> Time {
        match self.state {
            State::Dormant { version, .. } if version != world.cluster.version() => world.now,
            _ => self.next,
        }
    }

    fn act(&mut self, world: &mut World) {
        match std::mem::take(&mut self.state) {
            State::Dormant { anchor, period, version } if version != world.cluster.version() => {
                self.wait(State::Idle, anchor.next_tick(period, world.next_turn()))
            }
            State::Idle | State::Dormant { .. } => self.begin_pass(world),
            State::Searching(search) => self.search(search, world),
            State::AwaitingValidation(command) => {
                match self.disruptor.validate(&world.cluster, &mut self.provisioner, command, world.now) {
                    Some(command) => self.execute(command, world),
                    None => self.next_method(world),
                }
            }
        }
    }
}

impl Disruption {
    /// Karpenter forgets what it has tried when it restarts.
    fn restarted(world: &World) -> Self {
        Self {
            disruptor: Disruptor::new(world.settings.karpenter, world.dice),
            provisioner: Provisioner::for_replay(world.settings.karpenter, world.dice),
            state: State::Idle,
            next: world.now,
            pass: Pass { began: world.now, methods_done: 0, skipped_single_node: false },
            changes: 0,
            changed_at: world.now,
            multi_node_exhausted: None,
            single_node_exhausted: None,
            fruitless_passes: 0,
        }
    }

    fn wait(&mut self, state: State, until: Time) {
        (self.state, self.next) = (state, until);
    }

    fn consolidation_state(&self, now: Time) -> ConsolidationState {
        let expiries = (now - self.changed_at).as_micros() / CONSOLIDATION_STATE_LIFETIME.as_micros();
        ConsolidationState { changes: self.changes, expiries }
    }

    fn exhausted(&mut self, method: Method) -> Option<&mut Option<ConsolidationState>> {
        match method {
            Method::MultiNodeConsolidation => Some(&mut self.multi_node_exhausted),
            Method::SingleNodeConsolidation => Some(&mut self.single_node_exhausted),
            _ => None,
        }
    }

    fn begin_pass(&mut self, world: &World) {
        let (cluster, now) = (&world.cluster, world.now);
        if !world.settings.karpenter.rules().commands_overlap && !cluster.departing.is_empty() {
            let dormant = State::Dormant { anchor: now, period: Span::seconds(1), version: cluster.version() };
            return self.wait(dormant, Time::NEVER);
        }
        if self.disruptor.unchanged_until(cluster, now).is_none() {
            self.fruitless_passes = 0;
        }
        self.disruptor.begin_pass(cluster, now);
        self.pass = Pass { began: now, methods_done: 0, skipped_single_node: false };
        self.next_method(world);
    }

    fn next_method(&mut self, world: &World) {
        let state = self.consolidation_state(world.now);
        while let Some(&method) = world.settings.karpenter.rules().methods.get(self.pass.methods_done) {
            self.pass.methods_done += 1;
            if self.exhausted(method).is_some_and(|exhausted| *exhausted == Some(state)) {
                self.pass.skipped_single_node |= method == Method::SingleNodeConsolidation;
            } else if let Some(search) = self.disruptor.begin(&world.cluster, method, world.now, Timeout::AsUpstream) {
                return self.wait(State::Searching(search), world.now);
            }
        }
        self.end_fruitless_pass(world);
    }

    fn search(&mut self, mut search: Search, world: &mut World) {
        let now = world.now;
        let after_trial = now + world.settings.karpenter.trial_time_per_node * world.cluster.live_nodes().len() as i64;
        match self.disruptor.step(&world.cluster, &mut self.provisioner, &mut search, now) {
            SearchStep::Tried => self.wait(State::Searching(search), after_trial),
            SearchStep::Found(command) if command.method.rotates() || command.method == Method::EmptinessTtl => {
                self.execute(command, world)
            }
            SearchStep::Found(command) => {
                let found = if command.method == Method::Emptiness { now } else { after_trial };
                self.wait(State::AwaitingValidation(command), found + VALIDATION_WAIT)
            }
            SearchStep::Exhausted { is_complete } => {
                let state = self.consolidation_state(now);
                if let Some(exhausted) = self.exhausted(search.method).filter(|_| is_complete) {
                    *exhausted = Some(state);
                }
                self.next_method(world);
            }
        }
    }

    /// The loop sleeps through the passes that are sure to find nothing.
    fn end_fruitless_pass(&mut self, world: &World) {
        let (cluster, now) = (&world.cluster, world.now);
        let PassEffort { ran_trial, tried_new_node } = self.disruptor.effort();
        if tried_new_node {
            self.fruitless_passes = 0;
        } else if ran_trial && !self.pass.skipped_single_node {
            self.fruitless_passes += 1;
        }
        let (anchor, period, until) = match self.disruptor.unchanged_until(cluster, now) {
            Some(until) if ran_trial && self.fruitless_passes >= PASSES_TO_SETTLE => {
                (self.pass.began, (now - self.pass.began) + POLLING_PERIOD, until)
            }
            Some(until) if !ran_trial && !cluster.plain => {
                let state = self.consolidation_state(now);
                let is_skipping = [self.multi_node_exhausted, self.single_node_exhausted].contains(&Some(state));
                let expiry = self.changed_at + CONSOLIDATION_STATE_LIFETIME * (state.expiries + 1);
                (now, POLLING_PERIOD, if is_skipping { until.min(expiry) } else { until })
            }
            _ => return self.wait(State::Idle, now + POLLING_PERIOD),
        };
        let wakes = if until == Time::NEVER { until } else { anchor.next_tick(period, until) };
        self.wait(State::Dormant { anchor, period, version: cluster.version() }, wakes);
    }

    fn execute(&mut self, command: Command, world: &mut World) {
        if !self.disruptor.may_execute(&world.cluster, &command, world.now) {
            return self.wait(State::Idle, world.now + POLLING_PERIOD);
        }
        self.wait(State::Idle, world.now + AFTER_COMMAND);
        let (reason, saving) = (command.method.reason(), command.saving(&world.cluster));
        let replacements = command.launches.iter().map(|new| launch(new, Origin::Replacement(reason), world)).collect();
        let facts = Arc::new(CommandFacts { reason, nodes: command.nodes, replacements, saving });
        world.record(Change::Command(facts.clone()));
        nominate(&command.destinations, world);
        facts.nodes.iter().for_each(|&node| world.set_departure(node, Departure::Marked));
        world.notify(Notice::CommandIssued(facts));
    }
}
