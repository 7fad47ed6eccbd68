//! Starts the Jobs of CronJobs, and removes the old ones.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/cronjob/cronjob_controllerv2.go.

use compact_str::format_compact;
use rustc_hash::FxHashMap;

use super::{Actor, ActorSetup};
use crate::cluster::{Batch, JobId, JobRun, WorkloadId};
use crate::controllers::jobs;
use crate::objects::{Span, Time};
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::world::World;

#[derive(Clone, Debug, Default)]
pub struct CronJobs {
    syncs: Timers<WorkloadId>,
    /// The firing for which each has a timer.
    awaited: FxHashMap<WorkloadId, Time>,
}

impl Actor for CronJobs {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::Started => world.cluster.workloads.ids().for_each(|id| self.tidy_and_sync(id, world)),
            Notice::WorkloadApplied(id) | Notice::JobFinished(JobId { workload: id, .. }) => {
                self.tidy_and_sync(id, world)
            }
            _ => {}
        }
    }

    fn due(&self, _: &World) -> Time {
        self.syncs.next()
    }

    fn act(&mut self, world: &mut World) {
        let Some(id) = self.syncs.pop() else { return };
        let Some(batch @ Batch { cron: Some(cron), .. }) = world.cluster.batch(id) else { return };
        let now = world.now;
        if let Some(schedule) = cron.schedule.as_ref().filter(|_| world.settings.jobs.cron && !cron.spec.suspend) {
            let next = schedule.following(cron.last_schedule, now).unwrap_or(Time::NEVER);
            if self.awaited.insert(id, next) != Some(next) {
                self.syncs.set(world, next, id);
            }
            if let Some(due) = jobs::due_firing(batch, cron, now) {
                fire(id, due, world);
            }
        }
    }
}

impl CronJobs {
    fn tidy_and_sync(&mut self, id: WorkloadId, world: &mut World) {
        let Some(batch @ Batch { cron: Some(cron), .. }) = world.cluster.batch(id) else { return };
        for serial in jobs::beyond_history(batch, cron) {
            world.remove_job(JobId { workload: id, serial });
        }
        self.syncs.set(world, world.now, id);
    }
}

fn fire(id: WorkloadId, due: Time, world: &mut World) {
    let workload = &world.cluster.workloads[id];
    let Some(Batch { cron: Some(cron), jobs, .. }) = workload.batch.as_deref() else { return };
    // The name tells the minute of the firing. Only a period can fall between minutes.
    let unit = if due.floor(Span::minutes(1)) == due { 60 } else { 1 };
    let name = format_compact!("{}-{}", workload.name, due.timestamp().as_second() / unit);
    let shape = workload.template.as_ref().map(|template| template.shape);
    let job = JobRun { shape, ..JobRun::new(name, cron.job_spec.clone(), world.now) };
    if cron.spec.concurrency_policy == "Replace" {
        let active = jobs.iter().filter(|(_, job)| job.finished.is_none());
        for serial in Vec::from_iter(active.map(|(&serial, _)| serial)) {
            world.delete_job(JobId { workload: id, serial });
        }
    }
    if let Some(Batch { cron: Some(cron), .. }) = world.cluster.workloads[id].batch.as_deref_mut() {
        cron.last_schedule = due;
    }
    world.start_job(id, job);
}
