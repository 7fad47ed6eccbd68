//! Jobs and CronJobs as objects, each Job with how far it has come.

use super::workloads::owned_by;
use crate::cluster::{Batch, Cluster, JobOutcome, JobRun, PodId, ShapeId, Workload, WorkloadKind};
use crate::objects::{
    ClaimSource, Condition, CronJob, CronJobStatus, Job, JobMemory, JobMemoryText, JobSpec, JobStatus, Meta, Object,
    PodTemplate, Snapshot, Sym, Time, Volume, keys,
};

/// The workload's own object, as it is now. A Job that was known only by its pods gets one while it has work left.
pub fn batch_object(cluster: &Cluster, workload: &Workload, batch: &Batch) -> Option<Object> {
    let (mut metadata, template) = match &workload.object {
        _ if workload.deleted => return None,
        Some(object) => (object.metadata.clone(), object.spec.template.clone()),
        None if batch.is_over() || workload.traced => return None,
        None => {
            let template = template_of(cluster, workload, workload.template.as_ref()?.shape);
            (Meta::named(workload.namespace, &workload.name), template)
        }
    };
    let annotations = metadata.annotations_mut();
    annotations.run_time = batch.run_time;
    let is_older = |&pod: &PodId| cluster.pods[pod].ready_since.is_none_or(|since| since < batch.timed_from);
    annotations.timed_from =
        Some(batch.timed_from).filter(|_| batch.run_time.is_none() && workload.pods.iter().any(is_older));
    if let Some(cron) = &batch.cron {
        let mut spec = (*cron.spec).clone();
        spec.job_template.spec.template = template;
        let status = CronJobStatus { last_schedule_time: Some(cron.last_schedule) };
        return Some(Object::CronJob(CronJob { metadata, spec, status }.into()));
    }
    let job = match batch.jobs.values().next_back() {
        Some(job) if !workload.traced => job_object(cluster, job, metadata, template),
        _ => traced_job(workload, metadata, template),
    };
    Some(Object::Job(job.into()))
}

/// With the Jobs of a CronJob.
pub fn save_batch(cluster: &Cluster, workload: &Workload, batch: &Batch, saved: &mut Snapshot) {
    let Some(object) = batch_object(cluster, workload, batch) else { return };
    if let Object::CronJob(cron) = &object {
        let usual = &cron.spec.job_template.spec.template;
        let child = |name: &str| Meta {
            owner_references: [owned_by(workload.kind, workload.name)].into(),
            ..Meta::named(workload.namespace, name)
        };
        if workload.traced && !workload.pods.is_empty() {
            saved.jobs.push(traced_job(workload, child(&workload.name), usual.clone()));
        }
        for job in batch.jobs.values().filter(|_| !workload.traced) {
            let template = match job.shape.filter(|_| job.outcome.is_none()) {
                Some(shape) if !is_usual(cluster, workload, shape) => template_of(cluster, workload, shape),
                _ => usual.clone(),
            };
            let metadata = Meta { creation_timestamp: Some(job.created), ..child(&job.name) };
            saved.jobs.push(job_object(cluster, job, metadata, template));
        }
    }
    saved.push(object);
}

fn is_usual(cluster: &Cluster, workload: &Workload, shape: ShapeId) -> bool {
    workload.template.as_ref().is_some_and(|usual| cluster.shapes[usual.shape].spec() == cluster.shapes[shape].spec())
}

fn template_of(cluster: &Cluster, workload: &Workload, shape: ShapeId) -> PodTemplate {
    let blueprint = &cluster.shapes[shape].blueprint;
    let claims = workload.template.iter().flat_map(|template| &template.claims).map(|&claim_name| Volume {
        name: claim_name.as_str().into(),
        persistent_volume_claim: Some(ClaimSource { claim_name }),
        ..Volume::default()
    });
    let mut spec = blueprint.spec.clone();
    spec.volumes = claims.chain(spec.volumes).collect();
    let (labels, annotations) = (blueprint.labels.clone(), blueprint.annotations.clone());
    PodTemplate { metadata: Meta { labels, annotations, ..Meta::default() }, spec }
}

/// Without its trace, it is done when the pods that it has are.
fn traced_job(workload: &Workload, metadata: Meta, template: PodTemplate) -> Job {
    let pods = Some(workload.replicas);
    Job {
        metadata,
        spec: JobSpec { parallelism: pods, completions: pods, template, ..JobSpec::default() },
        ..Job::default()
    }
}

fn job_object(cluster: &Cluster, job: &JobRun, mut metadata: Meta, template: PodTemplate) -> Job {
    let failing = job.stopping.iter().filter_map(|(&pod, &action)| Some((cluster.pods[pod].uid, action?)));
    let memory = JobMemory {
        next_sync: Some(job.next_sync).filter(|&time| time != Time::NEVER),
        backoff: job.backoff,
        indexes: job.indexes.failures.iter().map(|(&index, &failures)| (index, failures)).collect(),
        failing: failing.collect(),
    };
    metadata.annotations_mut().job_state = job.finished.is_none().then(|| JobMemoryText(memory.into()));
    metadata.deletion_timestamp = (job.outcome == Some(JobOutcome::Deleted)).then_some(job.created);
    let condition = |interim, last, reason: &str| {
        let kind = if job.finished.is_some() { last } else { interim };
        Condition { reason: reason.into(), ..Condition::new(kind, true, job.finished) }
    };
    let ending = match job.outcome {
        Some(JobOutcome::Complete) => Some(condition("SuccessCriteriaMet", "Complete", "")),
        Some(JobOutcome::Failed(failure)) => Some(condition("FailureTarget", "Failed", failure.name())),
        Some(JobOutcome::Deleted) | None => None,
    };
    // Without `completionTime`, since a run time that was only assumed must not be learnt from it.
    let status = JobStatus {
        start_time: job.started,
        succeeded: job.succeeded,
        failed: job.failed,
        completed_indexes: job.indexes.succeeded.clone(),
        failed_indexes: job.indexes.failed.clone(),
        conditions: ending.into_iter().collect(),
        ..JobStatus::default()
    };
    Job { metadata, spec: JobSpec { template, ..JobSpec::clone(&job.spec) }, status }
}

/// Names the pod's own Job, and its index.
pub fn tie_to_job(cluster: &Cluster, pod: PodId, metadata: &mut Meta) {
    let Some(workload) = cluster.pods[pod].workload.map(|id| &cluster.workloads[id]) else { return };
    if let Some((job, index)) = cluster.job_of(pod).and_then(|(id, index)| Some((cluster.job(id)?, index))) {
        metadata.owner_references = [owned_by(WorkloadKind::Job, Sym::new(&job.name))].into();
        if job.spec.is_indexed() {
            metadata.labels.insert(*keys::JOB_INDEX, Sym::new(&index.to_string()));
        }
    } else if workload.kind == WorkloadKind::CronJob {
        metadata.owner_references = [owned_by(WorkloadKind::Job, workload.name)].into();
    }
}
