//! Node groups: resized, and handed over to Karpenter.

use serde_json::{Value, json};

use crate::small::series;
use crate::support::{Folder, shipped};
use crate::world::*;

/// Two large, tainted nodes, each with a small pod that may run nowhere else.
fn group() -> Vec<Value> {
    let member = |name, zone| {
        node(name, zone, 8)
            .with("{metadata: {labels: {agentpool: infra}}, spec: {taints: [{key: infra, effect: NoSchedule}]}}")
    };
    let tenant = |name, on| {
        replica(name, on, "500m")
            .with("spec: {nodeSelector: {agentpool: infra}, tolerations: [{key: infra, operator: Exists}]}")
    };
    vec![member("one", "a"), member("two", "b"), tenant("dns-1", "one"), tenant("dns-2", "two")]
}

#[test]
fn a_group_grows_evenly_and_shrinks_by_draining() {
    let events =
        "events: [{at: 10m, resizeGroup: {group: infra, nodes: 4}}, {at: 30m, resizeGroup: {group: infra, nodes: 1}}]";
    let run = world(group(), events).json("run s.yaml --step 20m --check");
    assert_eq!(series(&run, "nodes"), [2, 4, 1, 1]);
    assert_eq!(each(&run["series"][1]["zones"], "nodes"), json!([2, 2]));
    assert_eq!((&run["end"]["runningPods"], &run["end"]["costPerHour"]), (&json!(2), &json!(0.4)));
}

#[test]
fn a_group_grows_from_zero_in_all_its_zones() {
    let events =
        "events: [{at: 10m, resizeGroup: {group: infra, nodes: 0}}, {at: 30m, resizeGroup: {group: infra, nodes: 2}}]";
    let run = world(group(), events).json("run s.yaml --step 20m --check");
    assert_eq!(series(&run, "nodes"), [2, 0, 2, 2]);
    assert_eq!(each(&run["end"]["zones"], "nodes"), json!([1, 1]));
    assert_eq!((&run["end"]["runningPods"], &run["end"]["costPerHour"]), (&json!(2), &json!(0.8)));
}

#[test]
fn a_pool_made_after_the_group_keeps_its_pods_on_less() {
    let run = world(group(), "events: [{at: 10m, handOver: {group: infra}}]").json("run s.yaml --step 10m --check");
    assert_eq!((&run["series"][1]["costPerHour"], &run["end"]["costPerHour"]), (&json!(0.8), &json!(0.1)));
    assert_eq!(run["end"]["runningPods"], 2);
}

#[test]
fn an_existing_pool_replaces_only_the_nodes_whose_pods_it_can_host() {
    let objects = group().into_iter().take(3).chain([pool("main")]);
    let folder = world(objects, "events: [{at: 0, handOver: {group: infra, nodePool: main}}]");
    let run = folder.json("run s.yaml --check");
    assert_eq!((&run["end"]["runningPods"], &run["terminations"]), (&json!(1), &json!(1)));
}

#[test]
fn unknown_names_are_refused() {
    world(group(), "events: [{at: 0, handOver: {group: infa}}]")
        .refuses("run s.yaml", &["no node group infa", "[infra]"]);
    world(group(), "events: [{at: 0, handOver: {group: infra, nodePool: x}}]")
        .refuses("run s.yaml", &["no NodePool x"]);
}

#[test]
fn the_shops_group_costs_less_under_karpenter() {
    let run = Folder::new().json(&format!("run {} --step 1h", shipped("scenarios/hand-over.yaml")));
    let cost = |hour: usize| run["series"][hour]["costPerHour"].as_f64().unwrap();
    assert!(cost(4) < cost(2) - 0.01, "{} and {}", cost(2), cost(4));
    assert_eq!(run["end"]["pendingPods"], 3);
}
