//! Writing a Job or a CronJob.

use super::apply::apply_workload;
use crate::cluster::{Cron, JobId, JobRun, WorkloadId, WorkloadKind, as_controller};
use crate::objects::{CronJob, Job, JobSpec, Meta, Span};
use crate::sim::notice::Notice;
use crate::sim::world::World;

fn write(kind: WorkloadKind, metadata: &Meta, spec: &JobSpec, world: &mut World) -> WorkloadId {
    let id = apply_workload(kind, as_controller(metadata, spec), world);
    world.cluster.change_batch(id, |batch| batch.learn_run_time(metadata));
    id
}

fn newest_job(workload: WorkloadId, world: &World) -> Option<(JobId, &JobRun)> {
    let (&serial, job) = world.cluster.batch(workload)?.jobs.last_key_value()?;
    Some((JobId { workload, serial }, job))
}

fn rewrite(id: JobId, spec: &JobSpec, world: &mut World) {
    let now = world.now;
    world.cluster.change_job(id, |job| job.rewrite(spec, now));
    world.notify(Notice::JobWritten(id));
}

/// A Job that is still running keeps its progress; one that is over starts again.
pub fn apply_job(Job { metadata, spec, .. }: Job, world: &mut World) {
    let workload = write(WorkloadKind::Job, &metadata, &spec.with_name_labels(metadata.sym()), world);
    match newest_job(workload, world) {
        Some((id, job)) if job.outcome.is_none() => return rewrite(id, &spec, world),
        Some((id, _)) => world.delete_job(id),
        None => {}
    }
    world.start_job(workload, JobRun::new(metadata.name, spec.without_template(), world.now));
}

/// A Job that is over stays so.
pub fn patch_job(Job { metadata, spec, .. }: Job, world: &mut World) {
    let workload = write(WorkloadKind::Job, &metadata, &spec, world);
    if let Some((id, _)) = newest_job(workload, world) {
        rewrite(id, &spec, world);
    }
}

pub fn apply_cron_job(CronJob { metadata, spec, .. }: CronJob, world: &mut World) {
    let (id, now) = (write(WorkloadKind::CronJob, &metadata, &spec.job_template.spec, world), world.now);
    world.cluster.change_batch(id, |batch| {
        let mut cron = Cron::new(spec, now);
        cron.last_schedule = match &batch.cron {
            Some(old) if old.schedule == cron.schedule || old.spec.suspend => old.last_schedule,
            // Another schedule is owed nothing but a firing of this very moment.
            Some(old) => old.last_schedule.max(now - Span::micros(1)),
            None => now,
        };
        batch.cron = Some(cron);
    });
}
