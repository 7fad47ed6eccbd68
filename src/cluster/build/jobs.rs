//! Loads Jobs and CronJobs, and learns from those that are over how long their pods run.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::pods::{Lineage, Lineages};
use crate::cluster::{ActiveJob, Cluster, Workload, WorkloadId, WorkloadKind, as_controller};
use crate::objects::{Job, JobSpec, Meta, Snapshot, Span};

impl Cluster {
    pub(super) fn load_jobs(&mut self, snapshot: &Snapshot, lineages: &mut Lineages) {
        for cron in &snapshot.cron_jobs {
            let id = self.add_batch(WorkloadKind::CronJob, &cron.metadata, &cron.spec.job_template.spec);
            self.workloads[id].batch.iter_mut().for_each(|batch| batch.cron = Some(Arc::new(cron.spec.clone())));
        }
        for job in &snapshot.jobs {
            let (namespace, owner) =
                (job.metadata.namespace(), job.metadata.owner().filter(|owner| owner.kind == "CronJob"));
            let cron = owner.and_then(|owner| self.find_workload(WorkloadKind::CronJob, namespace, owner.name));
            let workload = cron.unwrap_or_else(|| self.add_batch(WorkloadKind::Job, &job.metadata, &job.spec));
            for batch in self.workloads[workload].batch.iter_mut().filter(|_| !job.is_over()) {
                batch.begin(ActiveJob::of(&job.spec, job.status.succeeded));
            }
            let lineage = Lineage { workload, selector: None };
            lineages.insert((namespace, "Job".into(), job.metadata.sym()), lineage);
        }
    }

    fn add_batch(&mut self, kind: WorkloadKind, metadata: &Meta, spec: &JobSpec) -> WorkloadId {
        let mut workload = Workload {
            object: Some(Arc::new(as_controller(metadata, spec))),
            ..Workload::new(kind, metadata.namespace(), metadata.sym())
        };
        workload.batch.iter_mut().for_each(|batch| batch.describe(metadata, spec));
        self.add_workload(workload)
    }

    /// Once the pods are in. A Job that is known only by its pods is done when they are.
    pub(super) fn settle_jobs(&mut self, snapshot: &Snapshot, lineages: &Lineages) {
        let workload = |meta: &Meta, job| Some(lineages.get(&(meta.namespace(), "Job".into(), job))?.workload);
        let of_jobs =
            snapshot.jobs.iter().filter_map(|job| Some((workload(&job.metadata, job.metadata.sym())?, per_pod(job)?)));
        let of_pods = snapshot.pods.iter().filter_map(|pod| {
            let run_time = pod.run_time()?;
            Some((workload(&pod.metadata, pod.metadata.owner()?.name)?, run_time))
        });
        let (of_pods, of_jobs) = (medians(of_pods), medians(of_jobs));
        for id in self.workloads.ids() {
            let Workload { batch: Some(batch), object, replicas, active, .. } = &mut self.workloads[id] else {
                continue;
            };
            batch.run_time = batch.run_time.or(of_pods.get(&id).or(of_jobs.get(&id)).copied());
            if object.is_none() {
                batch.begin(ActiveJob { pods_left: *active, width: *active });
            }
            *replicas = batch.wanted();
        }
    }
}

fn per_pod(job: &Job) -> Option<Span> {
    let waves = job.spec.pods().div_ceil(job.spec.width().max(1)).max(1);
    Some(Span::micros((job.status.completion_time? - job.status.start_time?).as_micros() / i64::from(waves)))
}

fn medians(samples: impl Iterator<Item = (WorkloadId, Span)>) -> FxHashMap<WorkloadId, Span> {
    let mut samples: Vec<_> = samples.collect();
    samples.sort_unstable();
    samples.chunk_by(|a, b| a.0 == b.0).map(|own| own[own.len() / 2]).collect()
}
