//! Jobs finish or fail, and CronJobs fire.

use serde_json::{Value, json};

use crate::small::{series, warns};
use crate::support::Folder;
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
    assert_eq!(each(&decisions(&folder, "", "bind"), "seconds"), json!([0, 0, 601, 601, 1202]));
    let run = folder.json("run s.yaml");
    assert_eq!([&run["completedJobs"], &run["failedJobs"], &run["evictions"]], [1, 0, 0]);
    assert!(warns(&run, "assumed to run for 10m (1 Job): default/sum"));
    let set = folder.json("run s.yaml --step 10m --set jobs.runTimes.default/sum=14m");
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
    assert_eq!(under("concurrencyPolicy: Forbid"), json!([900, 2101, 3302]));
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

/// The only node is drained at each of `minutes`, and open again ten seconds later.
fn drained(object: Value, minutes: &[u32]) -> Folder {
    let events =
        minutes.iter().map(|at| format!("{{at: {at}m, drain: {{node: n}}}}, {{at: {at}m10s, uncordon: {{node: n}}}}"));
    world(
        [node("n", "a", 16), object],
        &format!("jobs: {{runTime: 30m}}, events: [{}]", Vec::from_iter(events).join(", ")),
    )
}

fn binds(folder: &Folder) -> Value {
    each(&decisions(folder, "", "bind"), "seconds")
}

fn failures(folder: &Folder) -> Value {
    let failed = decisions(folder, "", "fail-job");
    json!([each(&failed, "seconds"), each(&failed, "reason")])
}

fn on_disruption(action: &str) -> String {
    format!("podFailurePolicy: {{rules: [{{action: {action}, onPodConditions: [{{type: DisruptionTarget}}]}}]}}")
}

#[test]
fn the_deadline_counts_from_the_jobs_start_and_ends_it() {
    let alone = |job| failures(&drained(job, &[]));
    assert_eq!(alone(job("completions: 9, activeDeadlineSeconds: 2000")), json!([[2000], ["DeadlineExceeded"]]));
    let begun = job("activeDeadlineSeconds: 900").with("status: {startTime: '2026-03-02T11:50:00Z'}");
    assert_eq!(alone(begun), json!([[300], ["DeadlineExceeded"]]));
    let stuck = world([cron("schedule: '*/10 * * * *', jobTemplate: {spec: {activeDeadlineSeconds: 300}}")], "");
    let run = stuck.json("run s.yaml --check");
    assert_eq!([&run["peakPendingPods"], &run["failedJobsByReason"]["DeadlineExceeded"]], [1, 5]);
}

#[test]
fn a_pods_own_deadline_is_a_failure() {
    let folder = drained(job("backoffLimit: 1, template: {spec: {activeDeadlineSeconds: 60}}"), &[]);
    assert_eq!((binds(&folder), failures(&folder)), (json!([0, 100]), json!([[161], ["BackoffLimitExceeded"]])));
}

#[test]
fn the_back_off_doubles_from_the_end_of_each_evicted_pod_until_the_limit() {
    let folder = drained(job("backoffLimit: 2"), &[5, 10, 15]);
    assert_eq!((binds(&folder), failures(&folder)), (json!([0, 340, 650]), json!([[901], ["BackoffLimitExceeded"]])));
    let worn = drained(job("").with("status: {failed: 6}"), &[5]);
    assert_eq!(failures(&worn), json!([[301], ["BackoffLimitExceeded"]]));
}

#[test]
fn a_failure_policy_spares_the_count_or_fails_the_job() {
    let ignoring = drained(job(&format!("backoffLimit: 0, {}", on_disruption("Ignore"))), &[5, 10]);
    assert_eq!((binds(&ignoring), failures(&ignoring)), (json!([0, 340, 650]), json!([[], []])));
    assert_eq!(failures(&drained(job(&on_disruption("FailJob")), &[5])), json!([[330], ["PodFailurePolicy"]]));
    let by_code =
        "backoffLimit: 0, podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [137]}}]}";
    let run = drained(job(by_code), &[5]).json("run s.yaml");
    assert!(run["completedJobs"] == 1 && warns(&run, "goes by exit codes"));
}

#[test]
fn each_index_may_have_a_limit_of_its_own() {
    let indexed = |more: &str| drained(job(&format!("completionMode: Indexed, completions: 2, {more}")), &[5]);
    let lenient = indexed("backoffLimitPerIndex: 0");
    assert_eq!((binds(&lenient), failures(&lenient)), (json!([0, 310]), json!([[2111], ["FailedIndexes"]])));
    let strict = indexed("backoffLimitPerIndex: 0, maxFailedIndexes: 0");
    assert_eq!(failures(&strict), json!([[301], ["MaxFailedIndexesExceeded"]]));
    let content = indexed("successPolicy: {rules: [{succeededIndexes: '0'}]}");
    assert_eq!(each(&decisions(&content, "", "complete-job"), "seconds"), json!([2141]));
}

#[test]
fn suspending_is_no_failure_and_renews_the_deadline() {
    let set =
        |at, suspend| format!("{{at: {at}, patch: {{kind: Job, name: sum, merge: {{spec: {{suspend: {suspend}}}}}}}}}");
    let events = format!("events: [{}, {}, {}]", set("5m", true), set("20m", false), set("50m", false));
    let folder = world([node("n", "a", 2), job("backoffLimit: 0, activeDeadlineSeconds: 700")], &events);
    assert_eq!((binds(&folder), failures(&folder)), (json!([0, 1200]), json!([[], []])));
}

#[test]
fn a_job_of_another_controller_makes_no_pods() {
    let run = world([node("n", "a", 2), job("managedBy: kueue.x-k8s.io/multikueue")], "").json("run s.yaml --check");
    assert!(run["waiting"]["pods"] == 0 && warns(&run, "Managed by another controller"));
}

#[test]
fn finished_pods_hold_a_budget_at_zero_until_their_job_goes() {
    let pdb = yaml("{kind: PodDisruptionBudget, metadata: {name: all}, spec: {maxUnavailable: 1, selector: {}}}");
    let evictions = |spec| {
        let objects = [node("n", "a", 1), node("m", "a", 2), replica("web-1", "n", "1"), pdb.clone(), job(spec)];
        each(&decisions(&world(objects, "events: [{at: 15m, drain: {node: n}}]"), "", "evict"), "seconds")
    };
    assert_eq!([evictions(""), evictions("ttlSecondsAfterFinished: 600")], [json!([]), json!([1205])]);
}

#[test]
fn a_missed_firing_is_made_up_for_within_its_deadline() {
    let resumed = |more: &str| {
        let object = cron(&format!("schedule: '0 9 * * *', suspend: true, {more}"));
        let resume = "events: [{at: 20m, patch: {kind: CronJob, name: sum, merge: {spec: {suspend: false}}}}]";
        starts([object.with("status: {lastScheduleTime: '2020-03-01T09:00:00Z'}")], resume)
    };
    assert_eq!([resumed(""), resumed("startingDeadlineSeconds: 3600")], [json!([1200]), json!([])]);
}

#[test]
fn an_hour_that_the_clocks_skip_has_no_firing_and_a_repeated_one_has_two() {
    let firings = |schedule: &str, now: &str| {
        let object = cron(&format!("schedule: '{schedule}', timeZone: America/New_York"));
        starts([object], &format!("now: '{now}T05:00:00Z', duration: 4h"))
    };
    assert_eq!(firings("30 2 * * *", "2026-03-08"), json!([]));
    assert_eq!(firings("0 3 * * *", "2026-03-08"), json!([7200]));
    assert_eq!(firings("30 1 * * *", "2026-11-01"), json!([1800, 5400]));
    // The 2nd is a Monday, and the 3rd a Tuesday.
    assert_eq!(
        [firings("0 1 */2 * 1", "2026-03-02"), firings("0 1 */1 * 1", "2026-03-03")],
        [json!([3600]), json!([])]
    );
}

#[test]
fn a_saved_job_goes_on_with_its_failures_and_its_back_off() {
    let folder = drained(
        job(&format!("parallelism: 2, completionMode: Indexed, completions: 2, {}", on_disruption("Count"))),
        &[5],
    );
    for (duration, next) in [("310s", 40), ("340s", 10)] {
        folder.text(&format!("run s.yaml --duration {duration} --save-snapshot saved.json"));
        let resumed = world(yaml(&folder.read("saved.json"))["items"].as_array().unwrap().clone(), "now: null");
        assert_eq!(binds(&resumed), json!([next, next]), "{duration}");
    }
}

#[test]
fn failed_jobs_and_lost_work_are_in_every_answer() {
    let folder =
        drained(job("backoffLimit: 1, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}"), &[5, 10]);
    let run = folder.json("run s.yaml --html page.html");
    for of in [&run, &run["workloads"][0]] {
        assert_eq!(
            [&of["failedJobs"], &of["lostPodSeconds"], &of["lostCpuSeconds"]],
            [&json!(1), &json!(560.0), &json!(1680.0)]
        );
    }
    let words = ["1 Job failed (BackoffLimitExceeded 1)", "lost 9m20s of work, or 28m of CPU time: default/sum"];
    assert_mentions(folder.text("run s.yaml"), &words);
    assert_mentions(folder.read("page.html"), &words);
    assert_eq!(decisions(&folder, "", "lose-work")[0]["reason"], "5m of work has to be done again");
    assert_eq!(folder.json("compare s.yaml --seeds 1")["variants"][0]["failedJobs"]["mean"], 1.0);
    assert_mentions(folder.text("sweep s.yaml --seeds 1 --vary jobs.runTime=1m,1h"), &["FAILED JOBS", "9m20s"]);
}

#[test]
fn a_study_says_when_its_answer_comes_at_the_price_of_failed_jobs() {
    let folder =
        world([node("n", "a", 2), job("backoffLimit: 0, activeDeadlineSeconds: 36000")], "jobs: {runTime: 9h}");
    let sweep = folder.json("sweep s.yaml --seeds 1 --vary Job/sum:spec.activeDeadlineSeconds=60,36000");
    assert!(warns(&sweep, "fail more Jobs"));
    let folder = world([node("n", "a", 2), node("m", "b", 2), job("backoffLimit: 0")], "jobs: {runTime: 9h}");
    assert_mentions(
        folder.text("resilience s.yaml --details"),
        &["Some Jobs fail for good", "It fails 1 Job", "Batch pods lose"],
    );
}

#[test]
fn the_pods_of_a_job_carry_its_name() {
    let term = format!("[{{topologyKey: {HOST}, labelSelector: {{matchLabels: {{job-name: sum}}}}}}]");
    let apart =
        format!("{{affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {term}}}}}}}");
    assert_eq!(
        starts([job(&format!("parallelism: 2, completions: 2, template: {{spec: {apart}}}"))], ""),
        json!([0, 600])
    );
}
