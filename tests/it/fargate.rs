//! Pods that are billed one by one.

use serde_json::{Value, json};

use crate::eks::{self, asking, cluster, has_warning, web};
use crate::world::{self, Patch, assert_mentions, decisions, each, yaml};

/// Of 0.25 vCPU and 0.5 GB in us-east-1.
const SMALLEST: f64 = 0.0123425;

fn node(name: &str, zone: &str) -> Value {
    json!({"kind": "Node", "metadata": {"name": name, "labels": {world::ZONE: zone, "eks.amazonaws.com/compute-type": "fargate"}},
        "spec": {"taints": [{"key": "eks.amazonaws.com/compute-type", "value": "fargate", "effect": "NoSchedule"}]},
        "status": {"allocatable": {"cpu": 2, "memory": "3800Mi", "pods": 1}}})
}

fn on_fargate(pod: Value) -> Value {
    pod.with("spec: {schedulerName: fargate-scheduler}")
}

/// Two pods of a Deployment on Fargate, beside an empty machine and a pool that would both take them.
fn two_pods() -> Vec<Value> {
    let pod = |name, node| on_fargate(world::replica(name, node, "250m"));
    let machine = world::node("machine", "us-east-1c", 2)
        .with("metadata: {labels: {node.kubernetes.io/instance-type: m5.large}}");
    let nodes = [node("a", "us-east-1a"), node("b", "us-east-1b"), machine];
    [pod("web-1", "a"), pod("web-2", "b"), web(2, "cpu: 250m"), eks::pool("m5.large")]
        .into_iter()
        .chain(nodes)
        .collect()
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 1e-6, "{value} is not {expected}");
}

#[test]
fn requests_and_a_quarter_of_a_gigabyte_are_rounded_up() {
    let sizes = [
        ("cpu: 0", "0.25vCPU-0.5GB"),
        ("cpu: 250m, memory: 256Mi", "0.25vCPU-0.5GB"),
        ("cpu: 250m, memory: 257Mi", "0.25vCPU-1GB"),
        ("cpu: 100m, memory: 2Gi", "0.5vCPU-3GB"),
        ("cpu: 1, memory: 8Gi", "2vCPU-9GB"),
        ("cpu: 5, memory: 17Gi", "8vCPU-20GB"),
    ];
    let pods = sizes.iter().enumerate().map(|(at, size)| on_fargate(asking(&format!("p{at}"), size.0)));
    let refused = [on_fargate(asking("huge", "cpu: 17")), on_fargate(asking("gpu", "nvidia.com/gpu: 1"))];
    let plan = cluster(pods.chain(refused).chain([eks::pool("m5.large")]), "").json("plan provision s.yaml");
    assert_eq!(each(&plan["fargate"], "instanceType"), json!(sizes.map(|size| format!("fargate-{}", size.1))));
    assert_eq!(plan["launch"], json!([]));
    assert_mentions(&plan["unschedulable"], &["largest size", "no nvidia.com/gpu"]);
}

#[test]
fn a_node_costs_what_its_pod_was_given_in_its_region() {
    let cost = |zone: &str| {
        let pod = world::pod("a", "a", "100m").with("metadata: {annotations: {CapacityProvisioned: 1vCPU 2GB}}");
        let folder = cluster([node("a", zone), pod], "");
        folder.text("scrub --snapshot cluster.json --output safe.json");
        let cost = folder.json("inspect s.yaml")["state"]["costPerHour"].take();
        assert_eq!(folder.json("inspect --snapshot safe.json")["state"]["costPerHour"], cost);
        cost
    };
    assert_near(&cost("us-east-1a"), 0.04048 + 2.0 * 0.004445);
    assert_near(&cost("sa-east-1a"), 0.0696 + 2.0 * 0.0076);
    // An m5.large costs 0.124 in Osaka.
    assert_near(&cost("ap-northeast-3a"), (0.04048 + 2.0 * 0.004445) * 0.124 / 0.096);
}

#[test]
fn nodes_come_and_go_with_their_pods() {
    let scale = |at, replicas| format!("{{at: {at}, scale: {{workload: web, replicas: {replicas}}}}}");
    let folder = cluster(two_pods(), &format!("events: [{}, {}]", scale("10m", 0), scale("30m", 3)));
    assert_eq!(each(&decisions(&folder, "", "terminate"), "seconds"), json!([630, 630]));
    assert_eq!(each(&decisions(&folder, "", "launch"), "seconds"), json!([1860, 1860, 1860]));
    assert_near(&folder.json("run s.yaml")["totalCost"], 0.096 + SMALLEST * (2.0 * 630.0 + 3.0 * 1740.0) / 3600.0);

    // Without a pod, and while its pods wait, the workload is still Fargate's.
    for (duration, events) in [("20m", scale("1s", 3)), ("1830s", String::new())] {
        folder.text(&format!("run s.yaml --duration {duration} --save-snapshot saved.json"));
        folder.write("resumed.yaml", format!("{{snapshot: saved.json, duration: 90s, events: [{events}]}}"));
        assert_near(&folder.json("run resumed.yaml --check")["end"]["costPerHour"], 0.096 + 3.0 * SMALLEST);
    }
}

#[test]
fn a_rollout_stays_on_fargate_and_changes_the_size() {
    let merge = "{spec: {template: {spec: {containers: [{resources: {requests: {cpu: 500m}}}]}}}}";
    let folder =
        cluster(two_pods(), &format!("events: [{{at: 1m, patch: {{kind: Deployment, name: web, merge: {merge}}}}}]"));
    assert_near(&folder.json("run s.yaml --check")["end"]["costPerHour"], 0.096 + 4.0 * SMALLEST);
}

#[test]
fn a_cron_job_follows_its_finished_pods() {
    let cron = yaml(
        "{kind: CronJob, metadata: {name: report}, spec: {schedule: '30 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{}]}}}}}}",
    );
    let job = yaml(
        "{kind: Job, metadata: {name: report-1, ownerReferences: [{kind: CronJob, name: report}]}, status: {conditions: [{type: Complete, status: 'True'}]}}",
    );
    let pod = on_fargate(world::pod("report-1-a", "c", "0"))
        .with("{metadata: {ownerReferences: [{kind: Job, name: report-1}]}, status: {phase: Succeeded}}");
    let folder = cluster(two_pods().into_iter().chain([cron, job, pod, node("c", "us-east-1a")]), "");
    assert_eq!(each(&decisions(&folder, "", "launch"), "controller"), json!(["fargate"]));
    assert_eq!(each(&decisions(&folder, "", "terminate"), "reason"), json!(["Vacated"]));
}

#[test]
fn an_outage_moves_pods_to_other_zones() {
    let folder = cluster(two_pods(), "events: [{at: 1m, zoneOutage: {zone: us-east-1a, for: 30m}}]");
    let launched = decisions(&folder, "", "launch");
    assert!(launched.as_array().unwrap().len() == 1 && !launched.to_string().contains("us-east-1a"), "{launched}");
    let end = folder.json("run s.yaml")["end"].take();
    assert_eq!([&end["nodes"], &end["runningPods"]], [3, 2]);
}

#[test]
fn questions_are_answered_by_fargate() {
    let folder = cluster(two_pods(), "");
    let explained = folder.json("explain pod default/web-1 s.yaml");
    assert_eq!(explained["chosen"], Value::Null);
    assert_near(&explained["fargate"]["price"], SMALLEST);
    assert_mentions(folder.text("explain node a s.yaml"), &["Fargate", "fargate-0.25vCPU-0.5GB"]);
    let fit = folder.json("plan fit default/web s.yaml --up-to 4");
    assert_eq!([&fit["withoutNewNodes"]["more"], &fit["withNewNodes"]["nodes"]], [0, 4]);
}

#[test]
fn autopilot_and_virtual_nodes_are_reported() {
    for (name, patch) in [
        ("gk3-shop-pool-1", "metadata: {labels: {cloud.google.com/gke-nodepool: pool-1}}"),
        ("aci", "spec: {taints: [{key: virtual-kubelet.io/provider, effect: NoSchedule}]}"),
    ] {
        let answer = world::world([world::node(name, "a", 2).with(patch)], "").json("inspect s.yaml");
        assert!(has_warning(&answer, "node-billed-by-pod"), "{answer}");
    }
}
