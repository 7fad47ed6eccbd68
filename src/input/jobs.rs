//! What a replay has to assume about Jobs and CronJobs, and how many pods they may make.

use anyhow::{Result, bail, ensure};

use super::{check_replicas, limits};
use crate::cluster::Cluster;
use crate::diagnostics::{Code, Warning, counted, nearest, some_of};
use crate::objects::{CronJobSpec, JobSpec, Object, Span, Time};
use crate::sim::script::{Action, Script};
use crate::sim::settings::JobSettings;

/// A schedule's rate is judged by this many of its firings.
const SAMPLED_FIRINGS: usize = 200;

pub fn check_size(spec: &JobSpec) -> Result<(), String> {
    check_replicas(spec.width().min(spec.pods())).map_err(|cause| format!("parallelism: {cause}"))?;
    match spec.pods() as usize <= limits::EVENTS {
        true => Ok(()),
        false => Err(format!("completions: {} is over the limit of {}", spec.pods(), limits::EVENTS)),
    }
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
    // The name, whether the run time is known, and the schedule of each that may yet run a pod.
    let (mut jobs, mut names) = (Vec::new(), Vec::new());
    for (job, batch) in cluster.workloads.values().filter_map(|it| Some((it, it.batch.as_deref()?))) {
        let cron = batch.cron.as_deref().filter(|cron| settings.cron && !cron.suspend);
        names.push(job.full_name());
        if !job.traced && (job.replicas > 0 || cron.is_some()) {
            jobs.push((job.full_name(), batch.run_time.is_some(), cron));
        }
    }
    let applied =
        script.events.iter().filter_map(|it| if let Action::Apply(all) = &it.action { Some(all) } else { None });
    for object in applied.flat_map(|objects| objects.iter()) {
        let cron = if let Object::CronJob(cron) = object { Some(&cron.spec) } else { None };
        if cron.is_some() || matches!(object, Object::Job(_)) {
            let name = format!("{}/{}", object.metadata().namespace(), object.metadata().name);
            names.push(name.clone());
            jobs.push((name, object.metadata().annotations().run_time.is_some(), cron.filter(|_| settings.cron)));
        }
    }
    jobs.sort_by(|a, b| a.0.cmp(&b.0));
    jobs.dedup_by(|a, b| a.0 == b.0);
    if let Some(unknown) = settings.run_times.keys().find(|name| !names.contains(name)) {
        let meant = nearest(unknown, names.iter().map(String::as_str)).map(|it| format!("; did you mean {it}?"));
        bail!("jobs.runTimes: there is no Job or CronJob {unknown}{}", meant.unwrap_or_default());
    }
    let pods: f64 = jobs.iter().filter_map(|job| job.2).map(|cron| pods_within(cron, now, duration)).sum();
    ensure!(
        pods <= limits::EVENTS as f64,
        "the CronJobs would start some {pods:.0} pods, and the limit is {}; shorten the run, or set jobs.cron=false",
        limits::EVENTS
    );

    let unparsed = jobs.iter().filter_map(|(name, _, cron)| Some((name, (*cron)?.parsed_schedule().err()?)));
    let mut warnings: Vec<_> = unparsed
        .map(|(name, cause)| Warning::new(Code::CronScheduleInvalid, format!("CronJob {name} never fires: {cause}.")))
        .collect();
    let assumed: Vec<_> =
        jobs.iter().filter(|job| !job.1 && !settings.run_times.contains_key(&job.0)).map(|job| &job.0).collect();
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
