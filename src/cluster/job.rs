//! One Job: its pods, and what has become of the earlier ones.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/job/backoff_utils.go, pod_failure_policy.go and indexed_job_utils.go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{PodId, ShapeId};
use crate::objects::{
    Backoff, Condition, FailureAction, IndexFailures, IndexSet, JobSpec, Name, PodFailureRule, Span, Time,
};

const FIRST_BACKOFF: Span = Span::seconds(10);
const LONGEST_BACKOFF: Span = Span::minutes(10);

/// The exit codes of a container that ends on SIGTERM, and of one that is killed.
pub const TERMINATED: i32 = 143;
pub const KILLED: i32 = 137;

/// Which of its workload's Jobs a pod belongs to, and its completion index if that Job is indexed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JobPod {
    pub serial: u32,
    pub index: u32,
}

/// The reasons of the condition `Failed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum JobFailure {
    BackoffLimitExceeded,
    DeadlineExceeded,
    PodFailurePolicy,
    MaxFailedIndexesExceeded,
    FailedIndexes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobOutcome {
    Complete,
    Failed(JobFailure),
    Deleted,
}

#[derive(Clone, Debug, Default)]
pub struct Indexes {
    pub succeeded: IndexSet,
    pub failed: IndexSet,
    /// Those, and the ones that have a pod.
    pub taken: IndexSet,
    pub failures: BTreeMap<u32, IndexFailures>,
}

#[derive(Clone, Debug)]
pub struct JobRun {
    pub name: Name,
    pub created: Time,
    /// Without its template.
    pub spec: Arc<JobSpec>,
    /// A CronJob's Job keeps the template that it was made with.
    pub shape: Option<ShapeId>,
    /// `None` while it is suspended.
    pub started: Option<Time>,
    pub succeeded: u32,
    pub failed: u32,
    pub backoff: Backoff,
    pub indexes: Indexes,
    pub active: BTreeSet<PodId>,
    /// Each with what its end is still to count as.
    pub stopping: BTreeMap<PodId, Option<FailureAction>>,
    /// They last as long as the Job's object.
    pub finished_pods: Vec<PodId>,
    /// A rule of its `podFailurePolicy` has said `FailJob`.
    pub is_doomed: bool,
    pub outcome: Option<JobOutcome>,
    /// When it had an outcome and its last pod had stopped.
    pub finished: Option<Time>,
    pub next_sync: Time,
}

impl JobFailure {
    pub const ALL: [Self; 5] = [
        Self::BackoffLimitExceeded,
        Self::DeadlineExceeded,
        Self::PodFailurePolicy,
        Self::MaxFailedIndexesExceeded,
        Self::FailedIndexes,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::BackoffLimitExceeded => "BackoffLimitExceeded",
            Self::DeadlineExceeded => "DeadlineExceeded",
            Self::PodFailurePolicy => "PodFailurePolicy",
            Self::MaxFailedIndexesExceeded => "MaxFailedIndexesExceeded",
            Self::FailedIndexes => "FailedIndexes",
        }
    }
}

impl Backoff {
    pub fn ends(self) -> Time {
        match self.failures.checked_sub(1) {
            Some(doublings) => self.last_failure + (FIRST_BACKOFF * (1 << doublings.min(10))).min(LONGEST_BACKOFF),
            None => Time::EARLIEST,
        }
    }

    pub fn extend(&mut self, failed_at: Time) {
        *self = Self { failures: self.failures.saturating_add(1), last_failure: failed_at };
    }
}

impl JobSpec {
    /// `is_disrupted` is the pod's condition `DisruptionTarget`.
    pub fn failure_action(&self, is_disrupted: bool, exit_code: Option<i32>) -> FailureAction {
        let is_met = |pattern: &Condition| {
            is_disrupted && pattern.kind == "DisruptionTarget" && (pattern.status.is_empty() || pattern.holds())
        };
        let applies = |rule: &&PodFailureRule| match &rule.on_exit_codes {
            _ if rule.action == FailureAction::FailIndex && !self.has_backoff_per_index() => false,
            Some(codes) => exit_code.is_some_and(|code| codes.values.contains(&code) == (codes.operator == "In")),
            None => rule.on_pod_conditions.iter().any(is_met),
        };
        let mut rules = self.pod_failure_policy.iter().flat_map(|policy| &policy.rules);
        rules.find(applies).map_or(FailureAction::Count, |rule| rule.action)
    }

    pub fn without_template(&self) -> Arc<Self> {
        Arc::new(Self { template: Default::default(), ..self.clone() })
    }
}

impl JobRun {
    pub fn new(name: Name, spec: Arc<JobSpec>, now: Time) -> Self {
        Self {
            name,
            created: now,
            started: (!spec.suspend).then_some(now),
            spec,
            shape: None,
            succeeded: 0,
            failed: 0,
            backoff: Backoff::default(),
            indexes: Indexes::default(),
            active: BTreeSet::new(),
            stopping: BTreeMap::new(),
            finished_pods: Vec::new(),
            is_doomed: false,
            outcome: None,
            finished: None,
            next_sync: now,
        }
    }

    /// The mode cannot change. A Job that is resumed has its whole deadline again.
    pub fn rewrite(&mut self, spec: &JobSpec, now: Time) {
        self.spec = JobSpec { completion_mode: self.spec.completion_mode, ..spec.clone() }.without_template();
        self.started = if spec.suspend { None } else { self.started.or(Some(now)) };
        self.next_sync = now;
    }

    /// How many pods it should have, whatever its back-off.
    pub fn wanted(&self) -> u32 {
        match self.spec.completions {
            _ if self.outcome.is_some() => 0,
            _ if self.spec.is_managed_elsewhere() => self.active.len() as u32,
            _ if self.spec.suspend => 0,
            Some(all) => {
                let left = all.saturating_sub(self.succeeded).saturating_sub(self.indexes.failed.count());
                left.min(self.spec.width())
            }
            // The first success tells that the queue is empty, and the other pods are left to end.
            None if self.succeeded > 0 => self.active.len() as u32,
            None => self.spec.width(),
        }
    }

    pub fn deadline(&self) -> Time {
        self.started.zip(self.spec.active_deadline()).map_or(Time::NEVER, |(started, span)| started + span)
    }

    /// Those that are still to be done and have no pod, from the lowest.
    pub fn open_indexes(&self, most: usize) -> Vec<u32> {
        self.indexes.taken.0.gaps(&(0..self.spec.pods())).flatten().take(most).collect()
    }

    pub fn add_pod(&mut self, pod: PodId, index: u32) {
        self.active.insert(pod);
        if self.spec.is_indexed() {
            self.indexes.taken.insert(index);
        }
    }

    pub fn count_success(&mut self, pod: PodId, index: u32) {
        self.active.remove(&pod);
        (self.succeeded, self.backoff) = (self.succeeded.saturating_add(1), Backoff::default());
        if self.spec.is_indexed() {
            self.indexes.succeeded.insert(index);
            self.indexes.failures.remove(&index);
        }
    }

    /// `failure` is `None` for a pod that the Job itself has deleted. `end` is when the pod will have stopped.
    pub fn note_stopping(&mut self, pod: PodId, index: u32, failure: Option<FailureAction>, end: Time) {
        self.active.remove(&pod);
        if self.spec.awaits_stopping_pods() && failure.is_some() {
            self.stopping.insert(pod, failure);
        } else {
            self.stopping.insert(pod, None);
            self.free_index(index, failure, end);
        }
    }

    pub fn note_stopped(&mut self, pod: PodId, index: u32, end: Time) {
        if let Some(failure @ Some(_)) = self.stopping.remove(&pod) {
            self.free_index(index, failure, end);
        }
    }

    fn free_index(&mut self, index: u32, failure: Option<FailureAction>, end: Time) {
        self.indexes.taken.remove(index);
        let Some(action) = failure.filter(|_| self.outcome.is_none()) else { return };
        let counted = u32::from(action != FailureAction::Ignore);
        self.failed = self.failed.saturating_add(counted);
        self.is_doomed |= action == FailureAction::FailJob;
        let Some(limit) = self.spec.backoff_limit_per_index.filter(|_| self.spec.is_indexed()) else {
            return self.backoff.extend(end);
        };
        let failures = self.indexes.failures.entry(index).or_default();
        failures.counted = failures.counted.saturating_add(counted);
        failures.backoff.extend(end);
        if failures.counted > limit || action == FailureAction::FailIndex {
            self.indexes.failures.remove(&index);
            self.indexes.failed.insert(index);
            self.indexes.taken.insert(index);
        }
    }
}
