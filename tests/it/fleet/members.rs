//! Members with snapshots of their own, and policies that are tried before they are applied.

use serde_json::{Value, json};

use super::{BY_ROOM, DUPLICATED, EVENLY, WEB, binding, cluster, fleet, homes, placement};
use crate::support::Folder;
use crate::world::{Patch, node, pod, replica, workload};

fn web(replicas: u32) -> Value {
    workload("Deployment", pod("web", "", "1"), replicas).with("{apiVersion: apps/v1, metadata: {namespace: default}}")
}

fn policy(scheduling: &str) -> Value {
    json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "spec": {"placement": placement(scheduling)}})
        .with("metadata: {name: all, namespace: default}")
        .with("spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]}")
}

/// Cluster `a` has the snapshot `inside`, and `b` a summary of 4 CPUs.
fn with_member(plane: &[Value], inside: &[Value], scenario: &str) -> Folder {
    let objects = [cluster("a", 100), cluster("b", 4)].into_iter().chain(plane.iter().cloned());
    let folder = fleet(
        objects,
        &format!("members: {{a: {{snapshot: a.json, prices: a.csv}}, b: {{costPerHour: 2}}}}, {scenario}"),
    );
    folder.write("a.json", json!({"kind": "List", "items": inside}).to_string());
    folder.write("a.csv", "type,price\nc3,0.3\nc4,0.4\n");
    folder
}

#[test]
fn what_a_member_runs_already_is_not_counted_twice() {
    let inside = [node("n", "z", 4), web(2), replica("web-1", "n", "1"), replica("web-2", "n", "1")];
    let placed = binding(EVENLY, 4).with("spec: {clusters: [{name: a, replicas: 2}, {name: b, replicas: 2}]}");
    for plane in [[placed, web(4)], [policy(EVENLY), web(4)]] {
        let run = with_member(&plane, &inside, "").json("run s.yaml --check");
        assert_eq!([&run["end"]["runningPods"], &run["end"]["clusters"]["a"]["runningPods"]], [4, 2]);
        assert_eq!([run["secondsBelowDesired"].as_f64(), run["totalCost"].as_f64()], [Some(0.0), Some(2.4)]);
    }
}

#[test]
fn a_members_own_pods_take_from_its_room() {
    let inside = [node("n", "z", 4), pod("other", "n", "3")];
    assert_eq!(homes(&with_member(&[binding(BY_ROOM, 5)], &inside, ""), "1m"), json!({"a": 1, "b": 4}));
}

#[test]
fn a_fleet_is_inspected_and_an_event_reaches_one_member() {
    let inside = [node("n", "z", 4), node("m", "z", 4)];
    let events = "events: [{at: 30m, member: a, delete: {kind: Node, name: m}}]";
    let folder = with_member(&[binding(EVENLY, 2)], &inside, events);
    let inspected = folder.json("inspect s.yaml");
    assert_eq!([&inspected["bindings"], &inspected["clusters"]["a"]["state"]["nodes"]], [1, 2], "{inspected:#}");
    assert_eq!(folder.json("run s.yaml --check")["end"]["clusters"]["a"]["nodes"], 1);
    with_member(&[], &inside, &events.replace("member: a", "member: c"))
        .refuses("run s.yaml", &["events[0]: member: give one of"]);
}

#[test]
fn the_estimator_sees_that_room_is_in_pieces() {
    let large = binding(BY_ROOM, 5).with("spec: {replicaRequirements: {resourceRequest: {cpu: 2}}}");
    let folder = with_member(&[large], &[node("m", "z", 3), node("n", "z", 3)], "");
    let run = folder.json("run s.yaml --check");
    assert_eq!((&run["bindings"][WEB]["clusters"], &run["end"]["pendingPods"]), (&json!({"a": 3, "b": 2}), &json!(1)));
    let error = folder.json("run s.yaml --set fleet.estimator=true")["bindings"][WEB]["error"].take();
    assert!(error.as_str().unwrap().starts_with("Unschedulable"), "{error}");
}

#[test]
fn a_policy_and_a_workload_can_change() {
    let events = format!(
        "events: [{{at: 10m, scale: {{workload: web, replicas: 2}}}}, {{at: 20m, apply: {{objects: [{}]}}}}, \
         {{at: 30m, delete: {{kind: Deployment, name: web}}}}]",
        policy(DUPLICATED)
    );
    let run = with_member(&[policy(EVENLY), web(6)], &[node("n", "z", 4)], &events).json("run s.yaml --check");
    assert_eq!(
        [5, 15, 25, 35].map(|minute| run["series"][minute]["clusters"]["a"]["runningPods"].clone()),
        [3, 1, 2, 0]
    );
}

#[test]
fn the_plan_says_why_each_cluster_was_passed_over() {
    let objects = [
        cluster("a", 4),
        cluster("b", 4).with("metadata: {labels: {env: test}}"),
        cluster("c", 4).with("spec: {taints: [{key: repair, effect: NoSchedule}]}"),
        policy(BY_ROOM),
        web(3),
    ];
    let text = fleet(objects, "").text("plan fleet --snapshot karmada.json");
    for words in ["by its room; it has room for 4 more", "its labels do not meet", "does not tolerate its taint repair"]
    {
        assert!(text.contains(words), "{words:?} is not in:\n{text}");
    }
}

#[test]
fn slips_are_refused_with_their_place() {
    for (scenario, parts) in [
        ("events: [{at: 1m, clusterFails: {cluster: z}}]", ["events", "there is no cluster z"]),
        ("events: [{at: 1m, scale: {workload: api, replicas: 1}}]", ["events", "has no workload api"]),
        ("events: [{at: 1m, zoneOutage: {zone: z}}]", ["events", "a member's own events"]),
        ("members: {z: {}}", ["members.z", "a snapshot or a summary"]),
        ("members: {a: {duration: 1h}}", ["members.a", "the whole fleet"]),
        ("members: {a: {snapshot: lost.json}}", ["members.a", "lost.json"]),
        ("members: {a: {costPerHour: -1}}", ["members.a", "costPerHour"]),
    ] {
        fleet([cluster("a", 4), binding(EVENLY, 1)], scenario).refuses("run s.yaml", &parts);
    }
}

#[test]
fn a_member_that_the_dump_has_too_counts_once_towards_the_limit() {
    let with = |member: &str| {
        let objects = (0..2000).map(|at| cluster(&format!("c{at}"), 4)).chain([binding(EVENLY, 1)]);
        fleet(objects, &format!("members: {{{member}: {{costPerHour: 2}}}}"))
    };
    assert_eq!(with("c7").json("run s.yaml")["totalCost"], 2.0);
    with("new").refuses("run s.yaml", &["2001 clusters are over the limit of 2000"]);
}
