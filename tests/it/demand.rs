//! Demand, who sets a workload's replicas, and what holds it back.

use serde_json::{Value, json};

use crate::support::Folder;
use crate::world::*;

/// For `web`, whose pods request one CPU and use `used`.
pub fn hpa(most: u32, target: u32, used: &str) -> Value {
    yaml(&format!(
        "{{kind: HorizontalPodAutoscaler, metadata: {{name: web}},
          spec: {{scaleTargetRef: {{kind: Deployment, name: web}}, maxReplicas: {most},
            metrics: [{{type: Resource, resource: {{name: cpu, target: {{type: Utilization, averageUtilization: {target}}}}}}}]}},
          status: {{currentMetrics: [{{type: Resource, resource: {{name: cpu, current: {{averageValue: {used}}}}}}}]}}}}"
    ))
}

/// `web` has so many pods on one node of a pool.
pub fn service(pods: u32) -> Vec<Value> {
    let named = |mut pod: Value| {
        pod["spec"]["containers"][0]["name"] = "app".into();
        pod
    };
    let running = (0..pods).map(|at| named(replica(&format!("web-{at}"), "big", "1")));
    [pool("main"), pooled("big", "a", 16, "main"), workload("Deployment", named(pod("web", "", "1")), pods)]
        .into_iter()
        .chain(running)
        .collect()
}

fn autoscaled(more: impl IntoIterator<Item = Value>, scenario: &str) -> Folder {
    world(service(4).into_iter().chain([hpa(20, 50, "500m")]).chain(more), scenario)
}

/// Each as its seconds and its new count.
pub fn steps(run: &Value) -> Vec<(u64, u64)> {
    let step = |own: &Value| (own["seconds"].as_u64().unwrap(), own["to"].as_u64().unwrap());
    run["scalings"].as_array().unwrap().iter().map(step).collect()
}

fn end_pods(folder: &Folder, flags: &str) -> Value {
    folder.json(&format!("run s.yaml --check {flags}"))["end"]["runningPods"].clone()
}

#[test]
fn a_calm_cluster_stays_calm_and_one_flag_doubles_its_demand() {
    let folder = autoscaled([], "");
    assert_eq!(steps(&folder.json("run s.yaml --check")), []);
    assert_eq!(steps(&folder.json("run s.yaml --check --demand 2")), [(0, 8)]);
    let sweep = folder.json("sweep s.yaml --seeds 1 --vary demandFactor=1,8");
    assert_eq!(each(&each(&sweep["points"], "secondsAtMaxReplicas"), "mean"), json!([0.0, 3570.0]));
}

#[test]
fn a_curve_repeats_and_a_rate_compounds() {
    let daily = "duration: 48h, demand: [{namespace: default, repeat: 24h, factor: [[0s, 1], [12h, 2]]}]";
    assert_eq!(steps(&autoscaled([], daily).json("run s.yaml")), [(43_200, 8), (86_685, 4), (129_600, 8)]);
    // Sixteen would meet the target, and fifteen are within its tolerance.
    assert_eq!(end_pods(&autoscaled([], "duration: 48h, demand: [{growth: 100%/day}]"), ""), 15);
}

#[test]
fn one_rule_says_who_sets_the_replicas() {
    let scale = "events: [{at: 1m, scale: {workload: web, replicas: 10}}]";
    assert_eq!(end_pods(&autoscaled([], scale), ""), 10);
    assert_eq!(end_pods(&autoscaled([], &format!("{scale}, demand: [{{workload: web, factor: 1}}]")), ""), 4);
    let folder = autoscaled([], "demand: [{workload: web, factor: 3}]");
    folder.write("t.csv", "time,workload,replicas\n10m,web,2\n");
    let run = folder.json("run s.yaml --trace t.csv");
    assert_eq!((steps(&run), &run["end"]["runningPods"]), (vec![], &json!(2)));
    assert_mentions(&run["warningCodes"], &["demand-not-followed"]);
}

#[test]
fn multiplied_replicas_are_demand_where_an_autoscaler_has_the_say() {
    let folder = autoscaled([], "events: [{at: 1m, multiply: {replicas: 10}}]");
    let run = folder.json("run s.yaml --check");
    assert_eq!(steps(&run), [(60, 8), (75, 16), (90, 20)]);
    assert_eq!(run["heldBack"], json!([{"seconds": 90, "workload": "default/web", "by": "maxReplicas", "limit": 20}]));
    assert_eq!(run["workloads"][0]["secondsOverTarget"], 3540.0);
    assert_mentions(folder.text("run s.yaml"), &["default/web, by its maxReplicas of 20 after 1m30s"]);
    assert_mentions(
        folder.text("explain workload web s.yaml --at 30m"),
        &["wants 20 replicas: cpu is at 200% of its target, which asks for 40, but HPA default/web has maxReplicas 20"],
    );
}

#[test]
fn an_hpa_without_readings_is_named_and_still_keeps_its_bounds() {
    let unread = hpa(6, 50, "0").with("status: {currentMetrics: null}");
    let run =
        world(service(4).into_iter().chain([unread]), "events: [{at: 0, multiply: {replicas: 2}}]").json("run s.yaml");
    assert_mentions(&run["warningCodes"], &["demand-unknown"]);
    assert_eq!((&run["end"]["runningPods"], &run["heldBack"][0]["by"]), (&json!(6), &json!("maxReplicas")));
}

#[test]
fn the_answer_names_a_quota_and_a_pools_limit() {
    let quota = yaml("{kind: ResourceQuota, metadata: {name: team}, spec: {hard: {requests.cpu: 6}}}");
    let run = autoscaled([quota], "").json("run s.yaml --demand 2 --check");
    assert_eq!((&run["end"]["runningPods"], each(&run["heldBack"], "limit")[0].clone()), (&json!(6), json!("team")));
    let run = autoscaled([pool("main").with("spec: {limits: {cpu: 16}}")], "").json("run s.yaml --demand 5 --check");
    assert_mentions(&run["heldBack"], &[r#""by":"nodePool","limit":"main""#]);
}

#[test]
fn slow_starts_show_as_time_over_the_requests() {
    let conditions = |pod: Value| {
        match pod["kind"] == "Pod" {
        true => pod.with(
            "status: {phase: Running, conditions: [{type: PodScheduled, status: 'True', lastTransitionTime: '2026-03-02T10:00:00Z'},
              {type: Ready, status: 'True', lastTransitionTime: '2026-03-02T10:00:40Z'}]}",
        ),
        false => pod,
    }
    };
    let objects = service(4).into_iter().map(conditions).chain([hpa(8, 50, "500m")]);
    let folder = world(objects, "karpenter: {consolidation: false}");
    let over = |flags: &str| folder.json(&format!("run s.yaml --demand 3 {flags}"))["secondsOverRequests"].clone();
    assert_eq!([over(""), over("--set pods.startup=2m")], [40.0, 120.0]);
    folder.text("run s.yaml --save-snapshot end.json");
    assert_eq!(folder.json("explain workload web s.yaml --snapshot end.json")["startupSeconds"], 40);
}

#[test]
fn a_saved_snapshot_keeps_the_demand_that_it_had() {
    let folder = autoscaled([], "");
    folder.text("run s.yaml --demand 2 --save-snapshot end.json");
    assert_eq!(steps(&folder.json("run s.yaml --snapshot end.json")), []);
    assert_eq!(end_pods(&folder, "--snapshot end.json --demand 2"), 16);
}

#[test]
fn a_manifest_changes_the_target_and_keeps_the_reading() {
    let folder = autoscaled([], "");
    let old = "{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web},
        spec: {scaleTargetRef: {kind: Deployment, name: web}, maxReplicas: 20, targetCPUUtilizationPercentage: 25}}";
    folder.write("new.yaml", old);
    assert_eq!(end_pods(&folder, "--snapshot cluster.json --snapshot new.yaml"), 8);
    let gone = "events: [{at: 0, delete: {kind: HorizontalPodAutoscaler, name: web}}]";
    assert_eq!(end_pods(&autoscaled([], gone), "--demand 2"), 4);
}

#[test]
fn bad_demand_is_refused_with_its_place() {
    for (entry, cause) in [
        ("{workload: wbe, factor: 2}", "did you mean Deployment default/web"),
        ("{cpu: 2}", "totals of one workload"),
        ("{workload: web, cpu: [[1h, 1], [1m, 2]]}", "the times must rise"),
        ("{workload: web, container: proxy, cpu: 1}", "has no container proxy"),
        ("{factor: -1}", "is not a factor"),
        ("{factor: [[0s, 1], [2h, 2]], repeat: 1h}", "before repeat"),
        ("{growth: fast}", "is not a rate"),
    ] {
        autoscaled([], &format!("demand: [{entry}]")).refuses("run s.yaml", &["s.yaml", "demand[0]", cause]);
    }
}
