//! Jobs and CronJobs.

use std::fmt;
use std::str::FromStr;

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use super::{Condition, List, Meta, PodTemplate, Span, Sym, Time, Uid, record, scalar_serde};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FailureAction {
    #[default]
    Count,
    Ignore,
    FailIndex,
    FailJob,
}

record! {
    pub struct Job {
        pub metadata: Meta,
        pub spec: JobSpec,
        pub status: JobStatus,
    }

    pub struct JobSpec {
        pub parallelism: Option<u32>,
        pub completions: Option<u32>,
        pub completion_mode: Sym,
        pub active_deadline_seconds: Option<u64>,
        pub backoff_limit: Option<u32>,
        pub backoff_limit_per_index: Option<u32>,
        pub max_failed_indexes: Option<u32>,
        pub pod_failure_policy: Option<PodFailurePolicy>,
        pub pod_replacement_policy: Sym,
        pub success_policy: SuccessPolicy,
        pub ttl_seconds_after_finished: Option<u32>,
        pub managed_by: Sym,
        pub manual_selector: bool,
        pub suspend: bool,
        pub template: PodTemplate,
    }

    pub struct PodFailurePolicy {
        pub rules: List<PodFailureRule>,
    }

    pub struct PodFailureRule {
        pub action: FailureAction,
        pub on_exit_codes: Option<ExitCodes>,
        pub on_pod_conditions: List<Condition>,
    }

    pub struct ExitCodes {
        pub operator: Sym,
        pub values: List<i32>,
    }

    pub struct SuccessPolicy {
        pub rules: List<SuccessRule>,
    }

    pub struct SuccessRule {
        pub succeeded_indexes: Option<IndexSet>,
        pub succeeded_count: Option<u32>,
    }

    pub struct JobStatus {
        pub start_time: Option<Time>,
        pub completion_time: Option<Time>,
        pub succeeded: u32,
        pub failed: u32,
        pub completed_indexes: IndexSet,
        pub failed_indexes: IndexSet,
        pub uncounted_terminated_pods: UncountedPods,
        pub conditions: List<Condition>,
    }

    pub struct UncountedPods {
        pub succeeded: List<Uid>,
        pub failed: List<Uid>,
    }

    /// What the Job controller knows beyond a Job's status. Only saved snapshots have it.
    pub struct JobMemory {
        pub next_sync: Option<Time>,
        pub backoff: Backoff,
        pub indexes: List<(u32, IndexFailures)>,
        /// The pods that count as failed once they have stopped.
        pub failing: List<(Uid, FailureAction)>,
    }

    /// The failures since the last success, ignored ones too.
    #[derive(Copy)]
    pub struct Backoff {
        pub failures: u32,
        pub last_failure: Time,
    }

    #[derive(Copy)]
    pub struct IndexFailures {
        /// Those that count against `backoffLimitPerIndex`.
        pub counted: u32,
        pub backoff: Backoff,
    }

    pub struct CronJob {
        pub metadata: Meta,
        pub spec: CronJobSpec,
        pub status: CronJobStatus,
    }

    pub struct CronJobSpec {
        pub schedule: Sym,
        pub time_zone: Sym,
        pub concurrency_policy: Sym,
        pub starting_deadline_seconds: Option<u64>,
        pub successful_jobs_history_limit: Option<u32>,
        pub failed_jobs_history_limit: Option<u32>,
        pub suspend: bool,
        pub job_template: JobTemplate,
    }

    pub struct CronJobStatus {
        pub last_schedule_time: Option<Time>,
    }

    pub struct JobTemplate {
        pub spec: JobSpec,
    }
}

impl JobSpec {
    pub fn width(&self) -> u32 {
        self.parallelism.unwrap_or(1)
    }

    /// Without `completions`, a Job is done when its first pods are.
    pub fn pods(&self) -> u32 {
        self.completions.unwrap_or(self.width())
    }

    pub fn is_indexed(&self) -> bool {
        self.completion_mode == "Indexed"
    }

    pub fn has_backoff_per_index(&self) -> bool {
        self.is_indexed() && self.backoff_limit_per_index.is_some()
    }

    pub fn failures_allowed(&self) -> u32 {
        self.backoff_limit.unwrap_or(if self.has_backoff_per_index() { u32::MAX } else { 6 })
    }

    pub fn active_deadline(&self) -> Option<Span> {
        self.active_deadline_seconds.map(|seconds| Span::from_seconds_f64(seconds as f64))
    }

    /// Whether a pod has to have stopped before it counts as failed and is replaced.
    pub fn awaits_stopping_pods(&self) -> bool {
        self.pod_failure_policy.is_some() || self.pod_replacement_policy == "Failed"
    }

    pub fn is_managed_elsewhere(&self) -> bool {
        !self.managed_by.is_empty() && self.managed_by != "kubernetes.io/job-controller"
    }
}

/// Completion indexes, written as `1,3-5`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct IndexSet(pub RangeSet<u32>);

impl IndexSet {
    pub fn count(&self) -> u32 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub fn insert(&mut self, index: u32) {
        self.0.extend(index.checked_add(1).map(|end| index..end));
    }

    pub fn remove(&mut self, index: u32) {
        if let Some(end) = index.checked_add(1) {
            self.0.remove(index..end);
        }
    }
}

impl FromStr for IndexSet {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = first.trim().parse::<u32>().ok()?..last.trim().parse::<u32>().ok()?.checked_add(1)?;
            (!range.is_empty()).then_some(range)
        };
        let ranges: Option<_> = text.split_terminator(',').map(range).collect();
        ranges.map(Self).ok_or_else(|| format!("{text:?} is not a list of indexes such as 1,3-5"))
    }
}

impl fmt::Display for IndexSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|range| match (range.start, range.end - 1) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        });
        f.write_str(&Vec::from_iter(parts).join(","))
    }
}

/// As JSON, since an annotation holds only text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct JobMemoryText(pub Box<JobMemory>);

impl FromStr for JobMemoryText {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        serde_json::from_str(text).map(Self).map_err(|cause| format!("this is not the saved state of a Job: {cause}"))
    }
}

impl fmt::Display for JobMemoryText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(&self.0).map_err(|_| fmt::Error)?)
    }
}

scalar_serde!(IndexSet, "a list of indexes such as 1,3-5");
scalar_serde!(JobMemoryText, "the saved state of a Job");
