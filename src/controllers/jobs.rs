//! What the Job controller makes of one Job, and the CronJob controller of a schedule.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/job/job_controller.go and success_policy.go, and
//! pkg/controller/cronjob/cronjob_controllerv2.go.

use std::cmp::Reverse;

use crate::cluster::{Batch, Cluster, Cron, JobFailure, JobOutcome, JobRun, Phase, PodId};
use crate::objects::{Span, SuccessRule, Time};

/// Failure goes before success.
pub fn outcome(job: &JobRun, now: Time) -> Option<JobOutcome> {
    let (spec, failed_indexes) = (&job.spec, job.indexes.failed.count());
    let failure = if job.is_doomed {
        JobFailure::PodFailurePolicy
    } else if job.failed > spec.failures_allowed() {
        JobFailure::BackoffLimitExceeded
    } else if job.deadline() <= now {
        JobFailure::DeadlineExceeded
    } else if spec.max_failed_indexes.is_some_and(|most| failed_indexes > most) {
        JobFailure::MaxFailedIndexesExceeded
    } else if failed_indexes > 0 && failed_indexes.saturating_add(job.succeeded) >= spec.pods() {
        JobFailure::FailedIndexes
    } else {
        let is_done = job.succeeded >= spec.completions.unwrap_or(1) && job.active.is_empty();
        let is_enough = spec.is_indexed() && spec.success_policy.rules.iter().any(|rule| is_met(rule, job));
        return (is_done || is_enough).then_some(JobOutcome::Complete);
    };
    Some(JobOutcome::Failed(failure))
}

fn is_met(rule: &SuccessRule, job: &JobRun) -> bool {
    let Some(named) = &rule.succeeded_indexes else {
        return rule.succeeded_count.is_some_and(|count| job.succeeded >= count);
    };
    let done: u32 = named.0.intersection(&job.indexes.succeeded.0).map(|range| range.end - range.start).sum();
    done > 0 && done >= rule.succeeded_count.unwrap_or(named.count())
}

/// The pods beyond those that it wants. Those that have come least far go first.
pub fn surplus(cluster: &Cluster, job: &JobRun) -> Vec<PodId> {
    let count = job.active.len().saturating_sub(job.wanted() as usize);
    if count == 0 {
        return Vec::new();
    }
    let mut pods = Vec::from_iter(job.active.iter().copied());
    pods.sort_by_key(|&id| {
        let pod = &cluster.pods[id];
        let progress = (pod.node.is_some(), pod.phase == Phase::Running, pod.is_ready());
        (progress, Reverse(pod.ready_since), Reverse(pod.restarts), Reverse(pod.created))
    });
    pods.truncate(count);
    pods
}

pub struct MissingPods {
    /// The index of each pod to make now.
    pub indexes: Vec<u32>,
    /// When the back-off of others ends.
    pub retry: Time,
}

pub fn missing(job: &JobRun, now: Time) -> MissingPods {
    let awaited = if job.spec.awaits_stopping_pods() { job.stopping.len() } else { 0 };
    let count = (job.wanted() as usize).saturating_sub(job.active.len() + awaited);
    let mut indexes = if job.spec.is_indexed() { job.open_indexes(count) } else { vec![0; count] };
    let mut retry = Time::NEVER;
    indexes.retain(|index| {
        let allowed = job.indexes.failures.get(index).map_or(job.backoff, |own| own.backoff).ends();
        if allowed > now {
            retry = retry.min(allowed);
        }
        allowed <= now
    });
    MissingPods { indexes, retry }
}

/// The firing to start now. Of several that were missed, only the latest is made up for.
pub fn due_firing(batch: &Batch, cron: &Cron, now: Time) -> Option<Time> {
    let due = cron.schedule.as_ref()?.latest(cron.last_schedule, now)?;
    let deadline = cron.spec.starting_deadline_seconds.map(|seconds| Span::from_seconds_f64(seconds as f64));
    let is_late = deadline.is_some_and(|deadline| due + deadline <= now);
    let is_active = |job: &JobRun| job.finished.is_none() && job.outcome != Some(JobOutcome::Deleted);
    let is_forbidden = cron.spec.concurrency_policy == "Forbid" && batch.jobs.values().any(is_active);
    (!is_late && !is_forbidden).then_some(due)
}

/// The serial numbers of the finished Jobs that are older than the history limits keep.
pub fn beyond_history(batch: &Batch, cron: &Cron) -> Vec<u32> {
    let beyond = |is_complete: bool, limit: u32| {
        let is_such =
            move |job: &JobRun| job.finished.is_some() && (job.outcome == Some(JobOutcome::Complete)) == is_complete;
        batch.jobs.iter().rev().filter(move |(_, job)| is_such(job)).skip(limit as usize).map(|(&serial, _)| serial)
    };
    let complete = beyond(true, cron.spec.successful_jobs_history_limit.unwrap_or(3));
    complete.chain(beyond(false, cron.spec.failed_jobs_history_limit.unwrap_or(1))).collect()
}
