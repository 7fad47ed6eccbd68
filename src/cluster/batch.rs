//! A Job as a workload, or a CronJob with all its Jobs.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Cluster, JobRun, PodId, WorkloadId};
use crate::objects::{Controller, ControllerSpec, CronJobSpec, JobSpec, Meta, Schedule, Span, Sym, Time, keys};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId {
    pub workload: WorkloadId,
    pub serial: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// By serial number, and so the oldest first.
    pub jobs: BTreeMap<u32, JobRun>,
    next_serial: u32,
    /// Of one pod, where the snapshot shows it.
    pub run_time: Option<Span>,
    /// An assumed run time counts from here at the earliest, since a pod of the snapshot may have outlasted it.
    pub timed_from: Time,
    pub cron: Option<Cron>,
}

#[derive(Clone, Debug)]
pub struct Cron {
    pub spec: Arc<CronJobSpec>,
    pub job_spec: Arc<JobSpec>,
    /// `None` if it cannot be read.
    pub schedule: Option<Arc<Schedule>>,
    /// No firing up to here is owed.
    pub last_schedule: Time,
}

impl Cron {
    pub fn new(spec: CronJobSpec, last_schedule: Time) -> Self {
        let (job_spec, schedule) = (spec.job_template.spec.without_template(), spec.parsed_schedule().ok());
        Self { spec: Arc::new(spec), job_spec, schedule: schedule.map(Arc::new), last_schedule }
    }
}

impl Batch {
    pub fn add(&mut self, job: JobRun) -> u32 {
        self.next_serial += 1;
        self.jobs.insert(self.next_serial, job);
        self.next_serial
    }

    pub fn wanted(&self) -> u32 {
        self.jobs.values().map(JobRun::wanted).fold(0, u32::saturating_add)
    }

    /// Whether it will never make a pod again.
    pub fn is_over(&self) -> bool {
        self.cron.is_none() && self.jobs.values().all(|job| job.outcome.is_some())
    }

    pub fn learn_run_time(&mut self, metadata: &Meta) {
        self.run_time = metadata.annotations().run_time.or(self.run_time);
    }
}

impl Cluster {
    /// `None` also for one that is deleted, or whose pods a trace decides.
    pub fn batch(&self, id: WorkloadId) -> Option<&Batch> {
        let workload = &self.workloads[id];
        workload.batch.as_deref().filter(|_| !workload.traced && !workload.deleted)
    }

    pub fn job(&self, id: JobId) -> Option<&JobRun> {
        self.batch(id.workload)?.jobs.get(&id.serial)
    }

    /// With the pod's completion index.
    pub fn job_of(&self, pod: PodId) -> Option<(JobId, u32)> {
        let (workload, own) = self.pods[pod].workload.zip(self.pods[pod].job)?;
        Some((JobId { workload, serial: own.serial }, own.index))
    }

    /// Does nothing where `batch` finds none.
    pub fn change_batch(&mut self, id: WorkloadId, change: impl FnOnce(&mut Batch)) {
        if self.batch(id).is_some() {
            self.change_workload(id, |workload| {
                if let Some(batch) = &mut workload.batch {
                    change(batch);
                    workload.replicas = batch.wanted();
                }
            });
        }
    }

    pub fn add_job(&mut self, workload: WorkloadId, job: JobRun) -> Option<JobId> {
        self.batch(workload)?;
        self.change_workload(workload, |own| {
            own.replicas = own.replicas.saturating_add(job.wanted());
            Some(JobId { workload, serial: own.batch.as_mut()?.add(job) })
        })
    }

    /// Does nothing where `job` finds none.
    pub fn change_job(&mut self, id: JobId, change: impl FnOnce(&mut JobRun)) {
        let Some(before) = self.job(id).map(JobRun::wanted) else { return };
        let batch = self.workloads[id.workload].batch.as_mut();
        let Some(job) = batch.and_then(|batch| batch.jobs.get_mut(&id.serial)) else { return };
        change(job);
        let after = job.wanted();
        if after != before {
            self.change_workload(id.workload, |own| {
                own.replicas = own.replicas.saturating_sub(before).saturating_add(after)
            });
        }
    }
}

impl CronJobSpec {
    pub fn parsed_schedule(&self) -> Result<Schedule, String> {
        let zone = self.time_zone.non_empty().map(|zone| format!("TZ={zone} ")).unwrap_or_default();
        format!("{zone}{}", self.schedule).parse()
    }
}

impl JobSpec {
    /// The API server labels the template, and spread constraints and PDBs select by that.
    pub fn with_name_labels(&self, name: Sym) -> Self {
        let mut spec = self.clone();
        if !spec.manual_selector {
            for key in [*keys::JOB_NAME, *keys::LEGACY_JOB_NAME] {
                spec.template.metadata.labels.insert_if_absent(key, name);
            }
        }
        spec
    }
}

/// The part that a Job has in common with other workloads.
pub fn as_controller(metadata: &Meta, spec: &JobSpec) -> Controller {
    let spec = ControllerSpec { template: spec.template.clone(), ..ControllerSpec::default() };
    Controller { metadata: metadata.clone(), spec, ..Controller::default() }
}
