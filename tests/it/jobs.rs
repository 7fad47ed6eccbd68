//! Jobs finish, and CronJobs fire.

use serde_json::{Value, json};

use crate::small::{series, warns};
use crate::world::*;

fn job(spec: &str) -> Value {
    json!({"kind": "Job", "metadata": {"name": "sum"}, "spec": {"template": pod("sum", "", "1")}})
        .with(&format!("spec: {{{spec}}}"))
}

fn cron(spec: &str) -> Value {
    json!({"kind": "CronJob", "metadata": {"name": "sum"}, "spec": {"jobTemplate": job("")}})
        .with(&format!("spec: {{{spec}}}"))
}

fn starts(objects: impl IntoIterator<Item = Value>, scenario: &str) -> Value {
    each(&decisions(&world(objects.into_iter().chain([node("n", "a", 16)]), scenario), "", "bind"), "seconds")
}

#[test]
fn a_job_runs_its_completions_in_waves() {
    let folder = world([node("n", "a", 16), job("parallelism: 2, completions: 5")], "");
    let run = folder.json("run s.yaml --step 10m --check");
    assert_eq!((series(&run, "runningPods"), &run["evictions"]), (vec![2, 2, 1, 0, 0, 0, 0], &json!(0)));
    assert!(warns(&run, "assumed to run for 10m (1 Job): default/sum"));
    let set = folder.json("run s.yaml --step 10m --set jobs.runTimes.default/sum=15m");
    assert_eq!(series(&set, "runningPods"), [2, 2, 2, 1, 1, 0, 0]);
    assert!(!warns(&set, "assumed to run"));
    folder.refuses("run s.yaml --set jobs.runTimes.default/sun=1m", &["did you mean default/sum"]);
}

#[test]
fn a_pod_of_a_missing_job_finishes_too() {
    let running = pod("sum-1", "n", "1").with("metadata: {ownerReferences: [{kind: Job, name: sum}]}");
    let run = world([node("n", "a", 2), running], "jobs: {runTime: 25m}").json("run s.yaml --step 20m --check");
    assert_eq!(series(&run, "runningPods"), [1, 1, 0, 0]);
}

#[test]
fn a_cron_job_takes_as_long_as_its_earlier_jobs() {
    let done = job("").with(
        "{metadata: {name: sum-1, ownerReferences: [{kind: CronJob, name: sum}]},
          status: {startTime: '2026-03-02T11:00:00Z', completionTime: '2026-03-02T11:07:00Z'}}",
    );
    let folder = world([node("n", "a", 2), cron("schedule: '20 * * * *'"), done], "");
    assert_eq!(each(&decisions(&folder, "", "delete-pod"), "seconds"), json!([27 * 60]));
}

#[test]
fn overlapping_firings_follow_the_concurrency_policy() {
    let under = |spec: &str| starts([cron(&format!("schedule: '*/15 * * * *', {spec}"))], "jobs: {runTime: 20m}");
    assert_eq!(under("concurrencyPolicy: Allow"), json!([900, 1800, 2700, 3600]));
    assert_eq!(under("concurrencyPolicy: Forbid"), json!([900, 2100, 3300]));
    assert_eq!(under("concurrencyPolicy: Forbid, startingDeadlineSeconds: 60"), json!([900, 2700]));
    assert_eq!(under("suspend: true"), json!([]));
}

#[test]
fn a_schedule_may_have_a_time_zone_or_a_period() {
    assert_eq!(starts([cron("schedule: '0 18 * * *', timeZone: Asia/Kolkata")], ""), json!([1800]));
    assert_eq!(starts([cron("schedule: '@every 25m'")], ""), json!([1500, 3000]));
    assert!(warns(&world([cron("schedule: soon")], "").json("inspect s.yaml"), "default/sum never fires"));
}

#[test]
fn too_many_pods_are_refused() {
    world([job("parallelism: 1000000000")], "").refuses("run s.yaml", &["Job sum", "over the limit"]);
    world([cron("schedule: '* * * * *'")], "")
        .refuses("run s.yaml --duration 3600d", &["CronJobs would start", "limit"]);
}
