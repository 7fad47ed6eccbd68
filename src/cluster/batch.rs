//! What is left to do of a Job, or of all the Jobs of a CronJob.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::objects::{Controller, ControllerSpec, CronJobSpec, JobSpec, Meta, Schedule, Span, Time};

/// One Job. Overlapping Jobs of a CronJob have like pods, so each finished pod is credited to the oldest.
#[derive(Clone, Copy, Debug)]
pub struct ActiveJob {
    pub pods_left: u32,
    pub width: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub runs: VecDeque<ActiveJob>,
    /// Of one pod, where the snapshot shows it.
    pub run_time: Option<Span>,
    pub deadline: Option<Span>,
    /// As written, whatever is left to do.
    pub parallelism: u32,
    pub suspend: bool,
    pub cron: Option<Arc<CronJobSpec>>,
    /// The one timer that counts; earlier ones are stale.
    pub next_firing: Option<(Time, Arc<Schedule>)>,
    /// The last firing that had to wait for a running Job.
    pub missed: Option<Time>,
}

impl ActiveJob {
    pub fn of(spec: &JobSpec, succeeded: u32) -> Self {
        Self { pods_left: spec.pods().saturating_sub(succeeded), width: if spec.suspend { 0 } else { spec.width() } }
    }
}

impl Batch {
    pub fn begin(&mut self, run: ActiveJob) {
        self.runs.extend(Some(run).filter(|run| run.pods_left > 0));
    }

    pub fn wanted(&self) -> u32 {
        self.runs.iter().map(|run| run.pods_left.min(run.width)).fold(0, u32::saturating_add)
    }

    pub fn credit_pod(&mut self) {
        let Some(at) = self.runs.iter().position(|run| run.width > 0) else { return };
        self.runs[at].pods_left -= 1;
        if self.runs[at].pods_left == 0 {
            self.runs.remove(at);
        }
    }

    pub fn describe(&mut self, metadata: &Meta, spec: &JobSpec) {
        self.run_time = metadata.annotations().run_time.or(self.run_time);
        (self.parallelism, self.suspend) = (spec.width(), spec.suspend);
        self.deadline = spec.active_deadline_seconds.map(|seconds| Span::seconds(seconds.into()));
    }
}

impl CronJobSpec {
    pub fn parsed_schedule(&self) -> Result<Schedule, String> {
        let zone = self.time_zone.non_empty().map(|zone| format!("TZ={zone} ")).unwrap_or_default();
        format!("{zone}{}", self.schedule).parse()
    }
}

/// The part that a Job has in common with other workloads.
pub fn as_controller(metadata: &Meta, spec: &JobSpec) -> Controller {
    let spec = ControllerSpec { template: spec.template.clone(), ..ControllerSpec::default() };
    Controller { metadata: metadata.clone(), spec, ..Controller::default() }
}
