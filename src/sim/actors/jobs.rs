//! Counts the pods that Jobs complete, and fires CronJobs.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/job/job_controller.go and
//! pkg/controller/cronjob/cronjob_controllerv2.go.

use std::sync::Arc;

use super::{Actor, ActorSetup};
use crate::cluster::{ActiveJob, Batch, WorkloadId};
use crate::objects::{Span, Time};
use crate::sim::journal::PodCause;
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::world::World;

#[derive(Clone, Debug, Default)]
pub struct Jobs {
    firings: Timers<WorkloadId>,
}

impl Actor for Jobs {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::Started => world.cluster.workloads.ids().for_each(|id| self.schedule_firing(id, world)),
            Notice::WorkloadApplied(id) => self.schedule_firing(id, world),
            Notice::PodStopping(pod, PodCause::Finished) => {
                if let Some(job) = world.cluster.pods[pod].workload {
                    count_completion(job, world);
                }
            }
            _ => {}
        }
    }

    fn due(&self, _: &World) -> Time {
        self.firings.next()
    }

    fn act(&mut self, world: &mut World) {
        if let Some(id) = self.firings.pop() {
            self.fire(id, world);
        }
    }
}

/// A firing that `Forbid` held back is made up for, unless its `startingDeadlineSeconds` have passed.
fn count_completion(job: WorkloadId, world: &mut World) {
    let now = world.now;
    world.change_batch(job, |batch| {
        batch.credit_pod();
        let Some(cron) = batch.cron.clone().filter(|_| batch.runs.is_empty()) else { return };
        let deadline = cron.starting_deadline_seconds.map_or(Span::LONGEST, |seconds| Span::seconds(seconds.into()));
        if batch.missed.take().is_some_and(|due| now - due <= deadline) {
            batch.begin(ActiveJob::of(&cron.job_template.spec, 0));
        }
    });
}

impl Jobs {
    /// Does nothing unless the workload is a CronJob.
    fn schedule_firing(&mut self, id: WorkloadId, world: &mut World) {
        let Some(Batch { cron: Some(cron), next_firing, .. }) = world.cluster.workloads[id].batch.as_deref() else {
            return;
        };
        let schedule = cron.parsed_schedule().ok().filter(|_| world.settings.jobs.cron && !cron.suspend);
        // An event comes before the firing of its instant, which must not be lost when the event rewrites the CronJob.
        let is_due_now = next_firing.as_ref().is_some_and(|(due, _)| *due == world.now);
        let after = if is_due_now { world.now + Span::seconds(-1) } else { world.now };
        let next = schedule.and_then(|schedule| Some((schedule.next_after(after)?, Arc::new(schedule))));
        if let Some((at, _)) = next {
            self.firings.set(world, at, id);
        }
        world.change_batch(id, |batch| batch.next_firing = next);
    }

    fn fire(&mut self, id: WorkloadId, world: &mut World) {
        let (now, workload) = (world.now, &world.cluster.workloads[id]);
        let Some(Batch { cron: Some(cron), next_firing: Some((due, schedule)), .. }) = workload.batch.as_deref() else {
            return;
        };
        if *due > now || workload.deleted {
            return;
        }
        let (cron, next) = (cron.clone(), schedule.next_after(now).map(|next| (next, schedule.clone())));
        if let Some((at, _)) = next {
            self.firings.set(world, at, id);
        }
        let replaces = cron.concurrency_policy == "Replace";
        if replaces {
            workload.pods.clone().into_iter().for_each(|pod| world.stop_pod(pod, PodCause::RolledOut));
        }
        world.change_batch(id, |batch| {
            batch.next_firing = next;
            if replaces {
                batch.runs.clear();
            }
            if cron.concurrency_policy == "Forbid" && !batch.runs.is_empty() {
                batch.missed = Some(now);
            } else {
                batch.begin(ActiveJob::of(&cron.job_template.spec, 0));
            }
        });
    }
}
