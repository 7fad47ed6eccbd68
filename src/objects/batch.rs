//! Jobs and CronJobs.

use super::{Condition, List, Meta, PodTemplate, Sym, Time, record};

record! {
    pub struct Job {
        pub metadata: Meta,
        pub spec: JobSpec,
        pub status: JobStatus,
    }

    pub struct JobSpec {
        pub parallelism: Option<u32>,
        pub completions: Option<u32>,
        pub active_deadline_seconds: Option<u32>,
        pub suspend: bool,
        pub template: PodTemplate,
    }

    pub struct JobStatus {
        pub start_time: Option<Time>,
        pub completion_time: Option<Time>,
        pub succeeded: u32,
        pub conditions: List<Condition>,
    }

    pub struct CronJob {
        pub metadata: Meta,
        pub spec: CronJobSpec,
    }

    pub struct CronJobSpec {
        pub schedule: Sym,
        pub time_zone: Sym,
        pub concurrency_policy: Sym,
        pub starting_deadline_seconds: Option<u32>,
        pub suspend: bool,
        pub job_template: JobTemplate,
    }

    pub struct JobTemplate {
        pub spec: JobSpec,
    }
}

impl Job {
    pub fn is_over(&self) -> bool {
        let holds = |kind| Condition::true_since(&self.status.conditions, kind).is_some();
        self.status.completion_time.is_some() || holds("Complete") || holds("Failed")
    }
}

impl JobSpec {
    pub fn width(&self) -> u32 {
        self.parallelism.unwrap_or(1)
    }

    /// Without `completions`, a Job is done when its first pods are.
    pub fn pods(&self) -> u32 {
        self.completions.unwrap_or(self.width())
    }
}
