//! What a replay has to assume about Jobs and CronJobs, and how many pods they may make.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::limits;
use crate::cluster::Cluster;
use crate::diagnostics::{Code, Warning, counted, did_you_mean, some_of};
use crate::objects::{CronJobSpec, JobSpec, Object, Span, Time};
use crate::sim::script::{Action, Script};
use crate::sim::settings::JobSettings;

/// A schedule's rate is judged by this many of its firings.
const SAMPLED_FIRINGS: usize = 200;

/// A Job or CronJob that may yet run a pod.
struct Upcoming<'a> {
    name: String,
    has_run_time: bool,
    cron: Option<&'a CronJobSpec>,
}

fn pods_within(cron: &CronJobSpec, now: Time, duration: Span) -> f64 {
    let Some(schedule) = cron.parsed_schedule().ok().filter(|_| !cron.suspend) else { return 0.0 };
    let firings = std::iter::successors(schedule.next_after(now), |&last| schedule.next_after(last));
    let firings: Vec<_> = firings.take_while(|&at| at <= now + duration).take(SAMPLED_FIRINGS).collect();
    let stretch =
        firings.get(SAMPLED_FIRINGS - 1).map_or(1.0, |&last| duration.as_seconds_f64() / (last - now).as_seconds_f64());
    firings.len() as f64 * stretch * f64::from(cron.job_template.spec.pods())
}

pub fn audit(
    cluster: &Cluster,
    script: &Script,
    settings: &JobSettings,
    now: Time,
    duration: Span,
) -> Result<Vec<Warning>> {
    let (mut jobs, mut names, mut foreign) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (job, batch) in cluster.workloads.values().filter_map(|it| Some((it, it.batch.as_deref()?))) {
        let cron = batch.cron.as_ref().map(|cron| &*cron.spec).filter(|cron| settings.cron && !cron.suspend);
        names.push(job.full_name());
        let unfinished = batch.jobs.values().filter(|run| run.outcome.is_none()).map(|run| &*run.spec);
        if unfinished.chain(cron.map(|cron| &cron.job_template.spec)).any(JobSpec::is_managed_elsewhere) {
            foreign.insert(job.full_name());
        }
        if !job.traced && (job.replicas > 0 || cron.is_some()) {
            jobs.push(Upcoming { name: job.full_name(), has_run_time: batch.run_time.is_some(), cron });
        }
    }
    let applied =
        script.events.iter().filter_map(|it| if let Action::Apply(all) = &it.action { Some(all) } else { None });
    for object in applied.flat_map(|objects| objects.iter()) {
        let cron = if let Object::CronJob(cron) = object { Some(&cron.spec) } else { None };
        if cron.is_some() || matches!(object, Object::Job(_)) {
            let name = format!("{}/{}", object.metadata().namespace(), object.metadata().name);
            names.push(name.clone());
            let spec =
                if let Object::Job(job) = object { Some(&job.spec) } else { cron.map(|cron| &cron.job_template.spec) };
            if spec.is_some_and(JobSpec::is_managed_elsewhere) {
                foreign.insert(name.clone());
            }
            let has_run_time = object.metadata().annotations().run_time.is_some();
            jobs.push(Upcoming { name, has_run_time, cron: cron.filter(|_| settings.cron) });
        }
    }
    jobs.sort_by(|a, b| a.name.cmp(&b.name));
    jobs.dedup_by(|a, b| a.name == b.name);
    if let Some(unknown) = settings.run_times.keys().find(|name| !names.contains(name)) {
        bail!("jobs.runTimes: there is no Job or CronJob {unknown}{}", did_you_mean(unknown, &names));
    }
    let pods: f64 = jobs.iter().filter_map(|job| job.cron).map(|cron| pods_within(cron, now, duration)).sum();
    ensure!(
        pods <= limits::EVENTS as f64,
        "the CronJobs would start some {pods:.0} pods, and the limit is {}; shorten the run, or set jobs.cron=false",
        limits::EVENTS
    );

    let unparsed = jobs.iter().filter_map(|job| Some((&job.name, job.cron?.parsed_schedule().err()?)));
    let mut warnings: Vec<_> = unparsed
        .map(|(name, cause)| Warning::new(Code::CronScheduleInvalid, format!("CronJob {name} never fires: {cause}.")))
        .collect();
    let left_alone = "Managed by another controller, as spec.managedBy says, and so never given a new pod here";
    warnings.extend(Warning::about(Code::JobManagedElsewhere, "Job", foreign, left_alone));
    let assumed: Vec<_> = jobs
        .iter()
        .filter(|job| !job.has_run_time && !settings.run_times.contains_key(&job.name))
        .map(|job| &job.name)
        .collect();
    if !assumed.is_empty() {
        warnings.push(Warning::new(Code::JobRunTimeAssumed, format!(
            "No finished pod shows the run time, so each pod is assumed to run for {} ({}): {}. The settings are jobs.runTime and jobs.runTimes.",
            settings.run_time,
            counted(assumed.len(), "Job"),
            some_of(assumed)
        )));
    }
    Ok(warnings)
}
