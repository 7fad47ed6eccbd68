//! Karpenter's disruption loop over time: trials that take a while, the wait before validation, and commands.

use std::sync::Arc;

use super::journal::{Change, CommandFacts, NodeCause, Origin};
use super::{Simulation, Timer};
use crate::cluster::{Departure, Stage};
use crate::controllers::karpenter::Method;
use crate::controllers::karpenter::disruption::{Command, Search, SearchStep};
use crate::objects::{Span, Time};

const POLL: Span = Span::seconds(10);
const VALIDATION_WAIT: Span = Span::seconds(15);
const AFTER_COMMAND: Span = Span::millis(100);
/// From a command, or its last replacement, to the first eviction. The next pass has begun by then, so it plans on
/// pods that have yet to move, and its command often fails validation.
pub(super) const HANDOVER: Span = Span::millis(500);
const LONGEST_REST: Span = Span::minutes(5);
const REPLACEMENT_TIMEOUT: Span = Span::minutes(10);
/// After this many passes over an unchanged cluster that try no new node, more of them are taken to be fruitless.
const PASSES_TO_SETTLE: u32 = 8;

#[derive(Clone, Debug, Default)]
enum Phase {
    #[default]
    Idle,
    /// Passes go on every `period` from `anchor`, and find nothing until the cluster changes.
    Dormant {
        anchor: Time,
        period: Span,
        version: u64,
    },
    Searching(Search),
    Waiting(Command),
}

/// Differs once the cluster may have become less consolidated: the count of marks, and rests since the last.
type Mark = (u64, i64);

#[derive(Clone, Debug)]
pub struct Loop {
    pub next: Time,
    phase: Phase,
    pass_start: Time,
    /// Those of this pass that have had their turn.
    methods_done: usize,
    marks: u64,
    marked_at: Time,
    /// When the search for several nodes, and that for one, last found nothing.
    resting: [Option<Mark>; 2],
    single_rested: bool,
    fruitless_passes: u32,
}

/// A command that waits for its replacements.
#[derive(Clone, Debug)]
pub struct Flight {
    command: Arc<CommandFacts>,
    deadline: Time,
}

impl Loop {
    pub fn new(start: Time) -> Self {
        let (phase, resting) = (Phase::Idle, [None; 2]);
        Self {
            next: start,
            phase,
            pass_start: start,
            methods_done: 0,
            marks: 0,
            marked_at: start,
            resting,
            single_rested: false,
            fruitless_passes: 0,
        }
    }

    pub fn unconsolidated(&mut self, now: Time) {
        (self.marks, self.marked_at) = (self.marks + 1, now);
    }

    pub fn notice(&mut self, current_version: u64, now: Time) {
        if let Phase::Dormant { anchor, period, version } = self.phase
            && version != current_version
        {
            (self.phase, self.next) = (Phase::Idle, anchor.next_tick(period, now));
        }
    }

    fn mark(&self, now: Time) -> Mark {
        (self.marks, (now - self.marked_at).as_micros() / LONGEST_REST.as_micros())
    }

    fn rest_of(&mut self, method: Method) -> Option<&mut Option<Mark>> {
        [Method::MultiNodeConsolidation, Method::SingleNodeConsolidation]
            .iter()
            .position(|&it| it == method)
            .map(|at| &mut self.resting[at])
    }

    fn wait(&mut self, phase: Phase, until: Time) {
        (self.phase, self.next) = (phase, until);
    }
}

impl Simulation {
    pub(super) fn disrupt(&mut self) {
        let now = self.now;
        let after_trial = now + self.settings.karpenter.trial_time_per_node * self.cluster.live_nodes().len() as i64;
        match std::mem::take(&mut self.disruption.phase) {
            Phase::Idle | Phase::Dormant { .. } => self.begin_pass(),
            Phase::Searching(mut search) => {
                match self.disruptor.step(&self.cluster, &mut self.planner, &mut search, now) {
                    SearchStep::Tried => self.disruption.wait(Phase::Searching(search), after_trial),
                    SearchStep::Found(command)
                        if command.method.rotates() || command.method == Method::EmptinessTtl =>
                    {
                        self.execute(command)
                    }
                    SearchStep::Found(command) => {
                        let validated = if command.method == Method::Emptiness { now } else { after_trial };
                        self.disruption.wait(Phase::Waiting(command), validated + VALIDATION_WAIT)
                    }
                    SearchStep::Exhausted { rests } => {
                        let mark = self.disruption.mark(now);
                        self.disruption
                            .rest_of(search.method)
                            .filter(|_| rests)
                            .into_iter()
                            .for_each(|rest| *rest = Some(mark));
                        self.next_method();
                    }
                }
            }
            Phase::Waiting(command) => match self.disruptor.validate(&self.cluster, &mut self.planner, command, now) {
                Some(command) => self.execute(command),
                None => self.next_method(),
            },
        }
    }

    fn begin_pass(&mut self) {
        let (now, version) = (self.now, self.cluster.version);
        if !self.settings.karpenter.rules().commands_overlap && !self.cluster.departing.is_empty() {
            return self
                .disruption
                .wait(Phase::Dormant { anchor: now, period: Span::seconds(1), version }, Time::NEVER);
        }
        if self.disruptor.calm_until(&self.cluster, now).is_none() {
            self.disruption.fruitless_passes = 0;
        }
        self.disruptor.begin_pass(&self.cluster, now);
        (self.disruption.pass_start, self.disruption.methods_done, self.disruption.single_rested) = (now, 0, false);
        self.next_method();
    }

    fn next_method(&mut self) {
        let (now, mark) = (self.now, self.disruption.mark(self.now));
        while let Some(&method) = self.settings.karpenter.rules().methods.get(self.disruption.methods_done) {
            self.disruption.methods_done += 1;
            if self.disruption.rest_of(method).is_some_and(|rest| *rest == Some(mark)) {
                self.disruption.single_rested |= method == Method::SingleNodeConsolidation;
            } else if let Some(search) = self.disruptor.begin(&self.cluster, method, now, true) {
                return self.disruption.wait(Phase::Searching(search), now);
            }
        }
        self.end_fruitless_pass(mark);
    }

    fn end_fruitless_pass(&mut self, mark: Mark) {
        let (now, version, state) = (self.now, self.cluster.version, &mut self.disruption);
        let (ran_trials, broke_new_ground) = self.disruptor.effort();
        state.fruitless_passes =
            if broke_new_ground { 0 } else { state.fruitless_passes + u32::from(ran_trials && !state.single_rested) };
        let (anchor, period, until) = match self.disruptor.calm_until(&self.cluster, now) {
            Some(until) if ran_trials && state.fruitless_passes >= PASSES_TO_SETTLE => {
                (state.pass_start, (now - state.pass_start) + POLL, until)
            }
            Some(until) if !ran_trials && !self.cluster.plain => {
                let rest_ends =
                    state.resting.contains(&Some(mark)).then(|| state.marked_at + LONGEST_REST * (mark.1 + 1));
                (now, POLL, until.min(rest_ends.unwrap_or(Time::NEVER)))
            }
            _ => return state.wait(Phase::Idle, now + POLL),
        };
        state.wait(
            Phase::Dormant { anchor, period, version },
            if until == Time::NEVER { until } else { anchor.next_tick(period, until) },
        );
    }

    fn execute(&mut self, command: Command) {
        if !self.disruptor.may_execute(&self.cluster, &command, self.now) {
            return self.disruption.wait(Phase::Idle, self.now + POLL);
        }
        self.disruption.wait(Phase::Idle, self.now + AFTER_COMMAND);
        let (reason, saving) = (command.method.reason(), command.saving(&self.cluster));
        let replacements =
            command.launches.iter().map(|launch| self.launch(launch, Origin::Replacement(reason))).collect();
        let facts = Arc::new(CommandFacts { reason, nodes: command.nodes, replacements, saving });
        self.record(Change::Command(facts.clone()));
        self.nominate(&command.destinations);
        facts.nodes.iter().for_each(|&node| self.set_departure(node, Departure::Marked));
        let wait = if facts.replacements.is_empty() { HANDOVER } else { REPLACEMENT_TIMEOUT };
        self.flights.push(Flight { command: facts, deadline: self.now + wait });
        self.set_timer(self.now + wait, Timer::CheckReplacements);
    }

    /// Old nodes are deleted once all their replacements are initialised. If one vanishes or time runs out, they stay.
    pub(super) fn check_replacements(&mut self) {
        for flight in std::mem::take(&mut self.flights) {
            let replacements = || flight.command.replacements.iter().map(|&node| &self.cluster.nodes[node]);
            let arrived = replacements().all(|node| node.stage == Stage::Initialized && node.is_staying());
            if !arrived && self.now < flight.deadline && replacements().all(|node| node.is_staying()) {
                self.flights.push(flight);
                continue;
            }
            for &id in &flight.command.nodes {
                match self.cluster.nodes[id].departure {
                    Departure::Marked if arrived => self.drain(id, NodeCause::Disrupted(flight.command.reason)),
                    Departure::Marked => self.set_departure(id, Departure::Staying),
                    _ => {}
                }
            }
        }
    }
}
