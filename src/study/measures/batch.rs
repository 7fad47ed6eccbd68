//! How batch work fared: the Jobs that ended, and the work that was lost.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::Serialize;

use crate::cluster::{JobFailure, JobOutcome, WorkloadId};
use crate::sim::journal::{Change, Entry};
use crate::sim::picture::Picture;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BatchMeasures {
    pub completed_jobs: u64,
    pub failed_jobs: u64,
    /// How long pods had run when they were evicted or their nodes died.
    pub lost_pod_seconds: f64,
    /// The same, times the CPUs that they request.
    pub lost_cpu_seconds: f64,
}

impl AddAssign for BatchMeasures {
    fn add_assign(&mut self, more: Self) {
        self.completed_jobs += more.completed_jobs;
        self.failed_jobs += more.failed_jobs;
        self.lost_pod_seconds += more.lost_pod_seconds;
        self.lost_cpu_seconds += more.lost_cpu_seconds;
    }
}

#[derive(Clone, Default)]
pub struct BatchRecords {
    by_workload: BTreeMap<WorkloadId, BatchMeasures>,
    failures: BTreeMap<JobFailure, u64>,
}

impl BatchRecords {
    pub fn note(&mut self, entry: &Entry, picture: &Picture) {
        match entry.change {
            Change::JobEnded(workload, ref job) => {
                let own = self.by_workload.entry(workload).or_default();
                match job.outcome {
                    JobOutcome::Complete => own.completed_jobs += 1,
                    JobOutcome::Failed(failure) => {
                        own.failed_jobs += 1;
                        *self.failures.entry(failure).or_default() += 1;
                    }
                    JobOutcome::Deleted => {}
                }
            }
            Change::WorkLost(pod, work) => {
                let facts = &picture.pods[pod].facts;
                let Some(workload) = facts.workload else { return };
                let own = self.by_workload.entry(workload).or_default();
                own.lost_pod_seconds += work.as_seconds_f64();
                own.lost_cpu_seconds += work.as_seconds_f64() * facts.requests.cpu as f64 / 1000.0;
            }
            _ => {}
        }
    }

    pub fn of(&self, workload: WorkloadId) -> BatchMeasures {
        self.by_workload.get(&workload).copied().unwrap_or_default()
    }

    pub fn total(&self) -> BatchMeasures {
        let mut total = BatchMeasures::default();
        self.by_workload.values().for_each(|&own| total += own);
        total
    }

    /// With every reason, so that `expect:` can bound each.
    pub fn failures_by_reason(&self) -> BTreeMap<&'static str, u64> {
        JobFailure::ALL.iter().map(|reason| (reason.name(), self.failures.get(reason).copied().unwrap_or(0))).collect()
    }
}
