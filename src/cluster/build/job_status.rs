//! How far a Job of the snapshot has come, by its status and its pods.

use crate::cluster::{Cluster, JobFailure, JobOutcome, JobRun, Phase, PodId, TERMINATED};
use crate::objects::{Backoff, Condition, IndexSet, Job, JobMemory, Pod, Time, keys};

pub fn job_from(object: &Job, pods: &[(PodId, &Pod)], now: Time) -> JobRun {
    let Job { metadata, spec, status } = object;
    let mut job = JobRun::new(metadata.name.clone(), spec.without_template(), now);
    job.created = metadata.creation_timestamp.unwrap_or(now);
    job.started = job.started.map(|now| status.start_time.map_or(now, |started| started.min(now)));
    let uncounted = &status.uncounted_terminated_pods;
    job.succeeded = status.succeeded.saturating_add(uncounted.succeeded.len() as u32);
    job.failed = status.failed.saturating_add(uncounted.failed.len() as u32);
    if spec.is_indexed() {
        let indexes = &mut job.indexes;
        (indexes.succeeded, indexes.failed) = (status.completed_indexes.clone(), status.failed_indexes.clone());
        if indexes.succeeded.0.is_empty() && status.succeeded > 0 {
            indexes.succeeded.0.insert(0..status.succeeded);
        }
        indexes.taken = IndexSet(indexes.succeeded.0.union(&indexes.failed.0).collect());
        job.succeeded = indexes.succeeded.count();
    }
    let since = |kind| Condition::true_since(&status.conditions, kind);
    let ended = status.completion_time.or(since("Complete")).or(since("Failed"));
    job.finished = ended.map(|time| if time == Time::EARLIEST { now } else { time.min(now) });
    job.outcome = outcome_of(object);
    match &metadata.annotations().job_state {
        Some(text) => {
            let memory = &text.0;
            (job.backoff, job.next_sync) = (memory.backoff, memory.next_sync.unwrap_or(now));
            job.indexes.failures = memory.indexes.iter().copied().collect();
        }
        None if spec.has_backoff_per_index() => count_failures_by_index(&mut job, pods, now),
        None => job.backoff = backoff_of(&job, pods, now),
    }
    job
}

fn outcome_of(job: &Job) -> Option<JobOutcome> {
    let holding = |kind| Condition::find(&job.status.conditions, kind).filter(|condition| condition.holds());
    if job.metadata.deletion_timestamp.is_some() {
        return Some(JobOutcome::Deleted);
    }
    if let Some(failure) = holding("Failed").or(holding("FailureTarget")) {
        let reason = JobFailure::ALL.into_iter().find(|reason| failure.reason == reason.name());
        return Some(JobOutcome::Failed(reason.unwrap_or(JobFailure::BackoffLimitExceeded)));
    }
    let is_complete =
        job.status.completion_time.is_some() || holding("Complete").or(holding("SuccessCriteriaMet")).is_some();
    is_complete.then_some(JobOutcome::Complete)
}

/// When the pod failed, if the Job has counted that.
fn failed_at(job: &JobRun, pod: &Pod, now: Time) -> Option<Time> {
    match pod.status.phase.as_str() {
        "Failed" => Some(pod.finished_at().or(pod.metadata.creation_timestamp).map_or(now, |time| time.min(now))),
        "Succeeded" => None,
        _ => pod.metadata.deletion_timestamp.filter(|_| !job.spec.awaits_stopping_pods() && job.failed > 0),
    }
}

fn backoff_of(job: &JobRun, pods: &[(PodId, &Pod)], now: Time) -> Backoff {
    let succeeded = pods.iter().filter(|(_, pod)| pod.status.phase == "Succeeded");
    let last_success = succeeded.filter_map(|(_, pod)| pod.finished_at()).max();
    let failures = pods.iter().filter_map(|(_, pod)| failed_at(job, pod, now));
    let since_success = Vec::from_iter(failures.filter(|&time| Some(time) > last_success));
    // Evicted pods are gone, so only the status counts them.
    let least = if job.succeeded == 0 { job.failed } else { 0 };
    let failures = least.max(since_success.len() as u32);
    Backoff { failures, last_failure: since_success.into_iter().max().unwrap_or_default() }
}

fn count_failures_by_index(job: &mut JobRun, pods: &[(PodId, &Pod)], now: Time) {
    for (_, pod) in pods {
        let Some(index) = index_of(pod).filter(|index| !job.indexes.taken.0.contains(index)) else { continue };
        let earlier = pod.metadata.annotations().index_failures.and_then(|count| count.parse::<u32>().ok());
        let failed_at = failed_at(job, pod, now);
        let counted = earlier.unwrap_or(0).saturating_add(failed_at.is_some().into());
        if counted > job.indexes.failures.get(&index).map_or(0, |known| known.counted) {
            let failures = job.indexes.failures.entry(index).or_default();
            failures.counted = counted;
            failures.backoff = Backoff { failures: counted, last_failure: failed_at.unwrap_or_default() };
        }
    }
}

fn index_of(pod: &Pod) -> Option<u32> {
    pod.metadata.labels.get(*keys::JOB_INDEX)?.parse().ok()
}

/// Returns the index of each pod. One that shows none, or one that is taken, gets the lowest that is open.
pub fn adopt(
    job: &mut JobRun,
    cluster: &Cluster,
    pods: &[(PodId, &Pod)],
    memory: Option<&JobMemory>,
) -> Vec<(PodId, u32)> {
    let mut pods = pods.to_vec();
    pods.sort_by_key(|(_, object)| index_of(object).is_none());
    let mut indexes = Vec::new();
    for (id, object) in pods {
        let pod = &cluster.pods[id];
        let failure = match memory {
            _ if pod.phase != Phase::Terminating || !job.spec.awaits_stopping_pods() => None,
            Some(memory) => memory.failing.iter().find(|(uid, _)| *uid == pod.uid).map(|&(_, action)| action),
            None if job.spec.suspend => None,
            None => {
                let is_disrupted = Condition::true_since(&object.status.conditions, "DisruptionTarget").is_some();
                Some(job.spec.failure_action(is_disrupted, Some(TERMINATED)))
            }
        };
        let mut index = index_of(object).unwrap_or(0);
        if pod.is_active() || failure.is_some() {
            if job.spec.is_indexed() && (index_of(object).is_none() || job.indexes.taken.0.contains(&index)) {
                index = job.open_indexes(1).pop().unwrap_or(job.spec.pods());
            }
            job.add_pod(id, index);
        }
        match pod.phase {
            Phase::Finished => job.finished_pods.push(id),
            Phase::Terminating => {
                job.active.remove(&id);
                job.stopping.insert(id, failure);
            }
            _ => {}
        }
        indexes.push((id, index));
    }
    indexes
}
