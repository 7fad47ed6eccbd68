//! Loads Jobs and CronJobs, and learns from those that are over how long their pods run.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::job_status::{adopt, job_from};
use super::pods::{Lineage, Lineages};
use crate::cluster::{
    Cluster, Cron, JobOutcome, JobPod, JobRun, Phase, PodId, ShapeId, Workload, WorkloadId, WorkloadKind, as_controller,
};
use crate::objects::{self, CronJob, Job, JobSpec, Meta, Snapshot, Span, Sym, Time};

/// A Job's pods, each with its object.
type PodsByJob<'a> = FxHashMap<(WorkloadId, Sym), Vec<(PodId, &'a objects::Pod)>>;

impl Cluster {
    pub(super) fn load_jobs(&mut self, snapshot: &Snapshot, lineages: &mut Lineages, now: Time) {
        for cron in &snapshot.cron_jobs {
            let id = self.add_batch(WorkloadKind::CronJob, &cron.metadata, &cron.spec.job_template.spec);
            self.change_batch(id, |batch| batch.cron = Some(Cron::new(cron.spec.clone(), last_schedule(cron, now))));
        }
        for job in &snapshot.jobs {
            let (namespace, owner) =
                (job.metadata.namespace(), job.metadata.owner().filter(|owner| owner.kind == "CronJob"));
            let cron = owner.and_then(|owner| self.find_workload(WorkloadKind::CronJob, namespace, owner.name));
            let workload = cron.unwrap_or_else(|| {
                self.add_batch(WorkloadKind::Job, &job.metadata, &job.spec.with_name_labels(job.metadata.sym()))
            });
            let lineage = Lineage { workload, selector: None };
            lineages.insert((namespace, "Job".into(), job.metadata.sym()), lineage);
        }
    }

    fn add_batch(&mut self, kind: WorkloadKind, metadata: &Meta, spec: &JobSpec) -> WorkloadId {
        let mut workload = Workload {
            object: Some(Arc::new(as_controller(metadata, spec))),
            ..Workload::new(kind, metadata.namespace(), metadata.sym())
        };
        workload.batch.iter_mut().for_each(|batch| batch.learn_run_time(metadata));
        self.add_workload(workload)
    }

    /// Once the pods are in. `pods` are those of Jobs.
    pub(super) fn settle_jobs(
        &mut self,
        snapshot: &Snapshot,
        lineages: &Lineages,
        pods: &[(PodId, &objects::Pod)],
        now: Time,
    ) {
        let mut by_job = PodsByJob::default();
        for &(id, object) in pods {
            if let Some(key) = self.pods[id].workload.zip(object.metadata.owner().map(|owner| owner.name)) {
                by_job.entry(key).or_default().push((id, object));
            }
        }
        let mut jobs = Vec::from_iter(&snapshot.jobs);
        jobs.sort_by_key(|job| (job.metadata.creation_timestamp, &job.metadata.name));
        for object in jobs {
            let name = object.metadata.sym();
            let workload = lineages[&(object.metadata.namespace(), "Job".into(), name)].workload;
            let pods = by_job.remove(&(workload, name)).unwrap_or_default();
            let mut job = job_from(object, &pods, now);
            if self.workloads[workload].kind == WorkloadKind::CronJob && job.outcome.is_none() {
                job.shape = self.shape_of_job(workload, object, &pods);
            }
            self.add_loaded_job(workload, job, Some(object), &pods);
        }
        // A Job that is known only by its pods is done when they are.
        for ((workload, name), pods) in by_job {
            let active = Some(self.workloads[workload].active);
            let spec = JobSpec { parallelism: active, completions: active, ..JobSpec::default() };
            let outcome = (active == Some(0)).then_some(JobOutcome::Complete);
            let job = JobRun { outcome, ..JobRun::new(name.as_str().into(), Arc::new(spec), now) };
            self.add_loaded_job(workload, job, None, &pods);
        }
        self.learn_run_times(snapshot, lineages, now);
    }

    fn shape_of_job(&mut self, cron: WorkloadId, job: &Job, pods: &[(PodId, &objects::Pod)]) -> Option<ShapeId> {
        if let Some(&(pod, _)) = pods.iter().find(|&&(pod, _)| self.pods[pod].phase != Phase::Finished) {
            return Some(self.without_resize(self.pods[pod].shape));
        }
        let Workload { object, template, .. } = &self.workloads[cron];
        if object.as_ref()?.spec.template.spec == job.spec.template.spec {
            return Some(template.as_ref()?.shape);
        }
        Some(self.template_of(WorkloadKind::Job, &as_controller(&job.metadata, &job.spec), None).shape)
    }

    fn add_loaded_job(
        &mut self,
        workload: WorkloadId,
        mut job: JobRun,
        object: Option<&Job>,
        pods: &[(PodId, &objects::Pod)],
    ) {
        let memory = object.and_then(|object| object.metadata.annotations().job_state.as_ref());
        let indexes = adopt(&mut job, self, pods, memory.map(|text| &*text.0));
        let Some(batch) = &mut self.workloads[workload].batch else { return };
        let serial = batch.add(job);
        for (pod, index) in indexes {
            self.pods[pod].job = Some(JobPod { serial, index });
        }
    }

    fn learn_run_times(&mut self, snapshot: &Snapshot, lineages: &Lineages, now: Time) {
        let workload = |meta: &Meta, job| Some(lineages.get(&(meta.namespace(), "Job".into(), job))?.workload);
        let of_jobs =
            snapshot.jobs.iter().filter_map(|job| Some((workload(&job.metadata, job.metadata.sym())?, per_pod(job)?)));
        let of_pods = snapshot.pods.iter().filter_map(|pod| {
            let run_time = pod.run_time()?;
            Some((workload(&pod.metadata, pod.metadata.owner()?.name)?, run_time))
        });
        let (of_pods, of_jobs) = (medians(of_pods), medians(of_jobs));
        for id in self.workloads.ids() {
            let Workload { batch: Some(batch), object, replicas, .. } = &mut self.workloads[id] else {
                continue;
            };
            batch.run_time = batch.run_time.or(of_pods.get(&id).or(of_jobs.get(&id)).copied());
            let timed_from = object.as_ref().and_then(|object| object.metadata.annotations().timed_from);
            batch.timed_from = timed_from.map_or(now, |time| time.min(now));
            *replicas = batch.wanted();
        }
    }
}

/// One that could have fired and shows no status has had that stripped, and is owed nothing.
fn last_schedule(cron: &CronJob, now: Time) -> Time {
    let created = cron.metadata.creation_timestamp.filter(|_| cron.spec.suspend);
    cron.status.last_schedule_time.or(created).map_or(now, |time| time.min(now))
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
