//! A Job's life: started, ended, deleted and removed, and the work that its pods lose.

use std::sync::Arc;

use super::World;
use crate::cluster::{JobId, JobOutcome, JobRun, PodId, WorkloadId};
use crate::objects::Span;
use crate::sim::journal::{Change, JobFacts, PodCause};
use crate::sim::notice::Notice;

impl World {
    pub fn start_job(&mut self, workload: WorkloadId, job: JobRun) {
        if let Some(id) = self.cluster.add_job(workload, job) {
            self.notify(Notice::JobWritten(id));
        }
    }

    pub fn end_job(&mut self, id: JobId, outcome: JobOutcome) {
        let Some(name) = self.cluster.job(id).map(|job| job.name.clone()) else { return };
        self.cluster.change_job(id, |job| job.outcome = Some(outcome));
        self.announce_workloads();
        self.record(Change::JobEnded(id.workload, Arc::new(JobFacts { name, outcome })));
    }

    /// To make way for another. It stays until its pods have stopped.
    pub fn delete_job(&mut self, id: JobId) {
        let (now, Some(job)) = (self.now, self.cluster.job(id)) else { return };
        let pods = job.active.clone();
        if job.outcome.is_none() {
            self.end_job(id, JobOutcome::Deleted);
        }
        self.cluster.change_job(id, |job| (job.outcome, job.next_sync) = (Some(JobOutcome::Deleted), now));
        pods.into_iter().for_each(|pod| self.stop_pod(pod, PodCause::RolledOut));
        self.notify(Notice::JobWritten(id));
    }

    /// For one that is finished. A Job that is a workload of its own keeps its record, as events may still name it.
    pub fn remove_job(&mut self, id: JobId) {
        let mut pods = Vec::new();
        self.cluster.change_job(id, |job| pods = std::mem::take(&mut job.finished_pods));
        pods.into_iter().for_each(|pod| self.delete_finished_pod(pod));
        if let Some(batch) = &mut self.cluster.workloads[id.workload].batch
            && (batch.cron.is_some() || batch.jobs.len() > 1)
        {
            batch.jobs.remove(&id.serial);
        }
    }

    /// For a pod that is about to be evicted, or whose node is about to die.
    pub(super) fn record_lost_work(&mut self, id: PodId) {
        let pod = &self.cluster.pods[id];
        let is_working = pod.really_runs();
        if is_working && pod.workload.is_some_and(|workload| self.cluster.workloads[workload].kind.is_batch()) {
            let work = pod.ready_since.or(pod.started).map_or(Span::ZERO, |began| self.now - began);
            if work > Span::ZERO {
                self.record(Change::WorkLost(id, work));
            }
        }
    }
}
