//! Operators' workloads, pods that run once, LimitRanges and ResourceQuotas.

use serde_json::{Value, json};

use crate::demand::{hpa, service};
use crate::small::series;
use crate::world::*;

fn owned(object: Value, kind: &str, name: &str) -> Value {
    object.with(&format!("metadata: {{ownerReferences: [{{kind: {kind}, name: {name}, controller: true}}]}}"))
}

/// A ReplicaSet of the Rollout `web`, with its pods.
fn revision(hash: &str, pods: u32) -> Vec<Value> {
    let (name, label) =
        (format!("web-{hash}"), format!("metadata: {{labels: {{rollouts-pod-template-hash: {hash}}}}}"));
    let set =
        workload("ReplicaSet", pod("web", "", "1").with(&label), pods).with(&format!("metadata: {{name: {name}}}"));
    let running = (0..pods).map(|at| owned(pod(&format!("{name}-{at}"), "big", "1").with(&label), "ReplicaSet", &name));
    running.chain([owned(set, "Rollout", "web")]).collect()
}

fn with_node(objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
    objects.into_iter().chain([node("big", "a", 16)]).collect()
}

#[test]
fn a_rollout_is_a_workload_under_its_own_name_whatever_the_dump_has_of_it() {
    let object = workload("Rollout", pod("web", "", "1"), 2).with("apiVersion: argoproj.io/v1alpha1");
    let all = [revision("7c9d8f6b54", 2), vec![object]].concat();
    for parts in [2, 3, 4] {
        let objects = with_node(all[..parts].to_vec());
        let scaled = world(objects.clone(), "events: [{at: 1m, scale: {workload: web, replicas: 5}}]");
        let run = scaled.json("run s.yaml --check");
        assert_eq!((&run["end"]["runningPods"], each(&run["workloads"], "name")), (&json!(5), json!(["default/web"])));
        assert_eq!(run["workloads"][0]["kind"], if parts == 2 { "Deployment" } else { "Rollout" });
        assert_eq!(scaled.json("plan fit web s.yaml")["withoutNewNodes"]["more"], 14);

        let autoscaler = hpa(9, 50, "500m").with("spec: {scaleTargetRef: {kind: Rollout}}");
        let folder = world(objects.into_iter().chain([autoscaler]), "");
        assert_eq!(folder.json("run s.yaml --demand 2 --check")["end"]["runningPods"], 4);
        let series = json!([{"metric": {"namespace": "default", "replicaset": "web-7c9d8f6b54"}, "values": [[1_772_452_800, "2"], [1_772_452_860, "7"]]}]);
        assert_eq!(
            folder.write("h.json", series.to_string()).json("run s.yaml --trace h.json")["end"]["runningPods"],
            7
        );
    }
}

#[test]
fn a_canary_keeps_its_share_and_a_manifest_starts_pods() {
    let canary = with_node([revision("7c9d8f6b54", 3), revision("5f6b7c8d94", 1)].concat());
    let run = world(canary, "events: [{at: 30m, scale: {workload: web, kind: Rollout, replicas: 8}}]")
        .json("run s.yaml --check --step 20m");
    assert_eq!(series(&run, "runningPods"), [4, 4, 8, 8]);
    assert_mentions(&run["warningCodes"], &["rollout-paused"]);
    let manifest = workload("Rollout", pod("api", "", "1"), 3).with("apiVersion: argoproj.io/v1alpha1");
    let events = format!(
        "events: [{{at: 0, apply: {{objects: [{manifest}]}}}}, {{at: 1m, patch: {{kind: Rollout, name: api, merge: {{spec: {{replicas: 6}}}}}}}}]"
    );
    assert_eq!(world(with_node([]), &events).json("run s.yaml --check")["end"]["runningPods"], 6);
}

#[test]
fn a_deployment_config_and_the_owner_of_a_stateful_set_go_by_their_names() {
    let of_config = |name| {
        owned(pod(name, "big", "1"), "ReplicationController", "shop-3")
            .with("metadata: {labels: {deploymentconfig: shop, deployment: shop-3}}")
    };
    let set = owned(workload("StatefulSet", pod("prometheus", "", "1"), 1), "Prometheus", "main");
    let events =
        "events: [{at: 0, scale: {workload: shop, replicas: 4}}, {at: 0, scale: {workload: main, replicas: 3}}]";
    let run = world(with_node([of_config("shop-3-a"), of_config("shop-3-b"), set]), events).json("run s.yaml --check");
    assert_eq!(
        (&run["end"]["runningPods"], each(&run["workloads"], "kind")),
        (&json!(7), json!(["StatefulSet", "DeploymentConfig"]))
    );
}

fn spark() -> Vec<Value> {
    let role = |name, role: &str| pod(name, "big", "1").with(&format!("metadata: {{labels: {{spark-role: {role}}}}}"));
    let others =
        [owned(role("exec-1", "executor"), "Pod", "driver"), owned(pod("broker", "big", "1"), "PodSet", "kafka")];
    with_node([owned(role("driver", "driver"), "SparkApplication", "etl")].into_iter().chain(others))
}

#[test]
fn pods_that_run_once_end_and_executors_go_with_their_driver() {
    let running =
        |scenario: &str| series(&world(spark(), scenario).json("run s.yaml --check --step 15m"), "runningPods");
    assert_eq!(running(""), [3, 1, 1, 1, 1]);
    for rule in ["owner: SparkApplication/etl", "label: spark-role=driver", "namespace: default"] {
        assert_eq!(running(&format!("jobs: {{runOnce: [{{{rule}, runTime: 40m}}]}}")), [3, 3, 3, 1, 1], "{rule}");
    }
    let forever = "jobs: {runOnce: [{namespace: default, runTime: Never}]}";
    assert_eq!(running(forever), [3; 5]);
    let evicted = "jobs: {runTime: 2h}, events: [{at: 20m, delete: {kind: Pod, name: driver}}]";
    assert_eq!(running(evicted), [3, 3, 1, 1, 1]);
    assert_mentions(&world(spark(), "").json("inspect s.yaml")["warningCodes"], &["job-run-time-assumed"]);
}

#[test]
fn a_limit_range_gives_defaults_to_new_pods_and_refuses_what_is_too_large() {
    let range = yaml(
        "{kind: LimitRange, metadata: {name: usual}, spec: {limits: [{type: Container, defaultRequest: {cpu: 2}, max: {cpu: 3}}]}}",
    );
    let bare = workload("Deployment", pod("bare", "", "1").with("spec: {containers: [{name: app}]}"), 2);
    let run = world(with_node([range, bare, workload("Deployment", pod("large", "", "4"), 1)]), "")
        .json("run s.yaml --check");
    assert_eq!((&run["end"]["requested"]["cpuMilli"], &run["end"]["runningPods"]), (&json!(4000), &json!(2)));
    assert_eq!(
        run["heldBack"],
        json!([{"seconds": 0, "workload": "default/large", "by": "limitRange", "limit": "usual"}])
    );
}

fn quota(spec: &str) -> Value {
    yaml(&format!("{{kind: ResourceQuota, metadata: {{name: team}}, spec: {{{spec}}}}}"))
}

#[test]
fn a_quota_refuses_pods_until_there_is_room() {
    let events = "events: [{at: 0, scale: {workload: web, replicas: 9}},
        {at: 30m, patch: {kind: ResourceQuota, name: team, merge: {spec: {hard: {pods: 7}}}}}, {at: 50m, delete: {kind: ResourceQuota, name: team}}]";
    let folder = world(
        service(4).into_iter().chain([quota("hard: {pods: 5}")]),
        &format!("karpenter: {{consolidation: false}}, {events}"),
    );
    assert_eq!(series(&folder.json("run s.yaml --check --step 20m"), "runningPods"), [5, 5, 7, 9]);
    assert_mentions(
        folder.text("explain workload web s.yaml --at 5m"),
        &["It runs 5, as the ResourceQuota team refuses"],
    );
    let fit = &folder.json("plan fit web s.yaml")["withNewNodes"];
    assert_eq!((&fit["more"], &fit["stoppedBy"]), (&json!(1), &json!("the ResourceQuota team refuses the next")));
}

#[test]
fn a_quota_keeps_to_its_scope_and_a_rollout_goes_on_within_it() {
    let end = |spec: &str, event: &str| {
        let folder = world(
            service(4).into_iter().chain([quota(spec)]),
            &format!("karpenter: {{consolidation: false}}, events: [{{at: 1m, {event}}}]"),
        );
        let end = &folder.json("run s.yaml --check")["end"];
        [end["runningPods"].clone(), end["requested"]["cpuMilli"].clone()]
    };
    assert_eq!(end("hard: {pods: 0}, scopes: [BestEffort]", "scale: {workload: web, replicas: 6}"), [6, 6000]);
    assert_eq!(end("hard: {limits.memory: 1Ti}", "scale: {workload: web, replicas: 6}"), [4, 4000]);
    assert_eq!(end("hard: {pods: 4}", "setRequests: {workload: web, cpu: 500m}"), [4, 2000]);
}
