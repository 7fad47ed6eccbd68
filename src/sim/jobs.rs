//! Jobs finish, and CronJobs fire.

use std::sync::Arc;

use super::journal::PodCause;
use super::{Simulation, Timer};
use crate::cluster::{ActiveJob, Batch, Phase, PodId, WorkloadId, WorkloadKind, as_controller};
use crate::objects::{CronJob, Job, Span};

/// Timestamps are in whole seconds, so a quick pod seems to take no time.
const SHORTEST_RUN: Span = Span::seconds(1);

impl Simulation {
    fn change_batch(&mut self, id: WorkloadId, change: impl FnOnce(&mut Batch)) {
        self.cluster.change_workload(id, |workload| {
            if let Some(batch) = workload.batch.as_mut().filter(|_| !workload.traced && !workload.deleted) {
                change(batch);
                workload.replicas = batch.wanted();
            }
        });
        self.dirty.insert(id);
    }

    /// An assumed run time counts from now, since a pod of the snapshot may have outlasted it already.
    pub(super) fn await_finish(&mut self, id: PodId) {
        let pod = &self.cluster.pods[id];
        let Some(job) = pod.workload.map(|job| &self.cluster.workloads[job]).filter(|job| !job.traced) else { return };
        let Some(batch) = &job.batch else { return };
        let began = pod.ready_since.or(pod.started).unwrap_or(self.now).min(self.now);
        let end = match self.settings.jobs.known_run_time(job) {
            Some(known) => began + known.max(SHORTEST_RUN),
            None => self.now + self.settings.jobs.run_time.max(SHORTEST_RUN),
        };
        let deadline = batch.deadline.map_or(end, |deadline| began + deadline.max(SHORTEST_RUN));
        self.set_timer(end.min(deadline), Timer::PodFinishes(id));
    }

    pub(super) fn finish_pod(&mut self, id: PodId) {
        let pod = &self.cluster.pods[id];
        let Some(job) = pod.workload.filter(|_| pod.phase == Phase::Running) else { return };
        self.stop_pod(id, PodCause::Finished);
        self.remove_pod(id);
        let now = self.now;
        self.change_batch(job, |batch| {
            batch.credit_pod();
            let Some(cron) = batch.cron.clone().filter(|_| batch.runs.is_empty()) else { return };
            let patience = cron.starting_deadline_seconds.map_or(Span::LONGEST, |it| Span::seconds(it.into()));
            if batch.missed.take().is_some_and(|due| now - due <= patience) {
                batch.begin(ActiveJob::of(&cron.job_template.spec, 0));
            }
        });
    }

    pub(super) fn wind_cron(&mut self, id: WorkloadId) {
        let Some(cron) = self.cluster.workloads[id].batch.as_ref().and_then(|batch| batch.cron.clone()) else { return };
        let schedule = cron.parsed_schedule().ok().filter(|_| self.settings.jobs.cron && !cron.suspend);
        // An event comes before the timers of its instant, and must not cost the firing.
        let due = self.cluster.workloads[id].batch.as_ref().and_then(|batch| Some(batch.next_firing.as_ref()?.0));
        let after = if due == Some(self.now) { self.now + Span::seconds(-1) } else { self.now };
        let next = schedule.and_then(|schedule| Some((schedule.next_after(after)?, Arc::new(schedule))));
        next.iter().for_each(|next| self.set_timer(next.0, Timer::CronFires(id)));
        self.change_batch(id, |batch| batch.next_firing = next);
    }

    pub(super) fn fire(&mut self, id: WorkloadId) {
        let (now, workload) = (self.now, &self.cluster.workloads[id]);
        let Some(Batch { cron: Some(cron), next_firing: Some((due, schedule)), .. }) = workload.batch.as_deref() else {
            return;
        };
        if *due > now || workload.deleted {
            return;
        }
        let (cron, next) = (cron.clone(), schedule.next_after(now).map(|next| (next, schedule.clone())));
        next.iter().for_each(|next| self.set_timer(next.0, Timer::CronFires(id)));
        let replaces = cron.concurrency_policy == "Replace";
        if replaces {
            self.cluster.workloads[id].pods.clone().into_iter().for_each(|pod| self.stop_pod(pod, PodCause::RolledOut));
        }
        self.change_batch(id, |batch| {
            batch.next_firing = next;
            if replaces {
                batch.runs.clear();
            }
            match cron.concurrency_policy == "Forbid" && !batch.runs.is_empty() {
                true => batch.missed = Some(now),
                false => batch.begin(ActiveJob::of(&cron.job_template.spec, 0)),
            }
        });
    }

    /// A Job that is still running keeps its progress; one that is over starts again.
    pub(super) fn apply_job(&mut self, Job { metadata, spec, .. }: Job) {
        let id = self.apply_workload(WorkloadKind::Job, as_controller(&metadata, &spec));
        self.change_batch(id, |batch| {
            batch.describe(&metadata, &spec);
            let fresh = ActiveJob::of(&spec, 0);
            match batch.runs.front_mut() {
                Some(running) => running.width = fresh.width,
                None => batch.begin(fresh),
            }
        });
    }

    pub(super) fn apply_cron_job(&mut self, CronJob { metadata, spec }: CronJob) {
        let id = self.apply_workload(WorkloadKind::CronJob, as_controller(&metadata, &spec.job_template.spec));
        self.change_batch(id, |batch| {
            batch.describe(&metadata, &spec.job_template.spec);
            batch.cron = Some(Arc::new(spec));
        });
        self.wind_cron(id);
    }
}
