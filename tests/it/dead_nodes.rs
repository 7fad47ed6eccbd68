//! Nodes that die, are deleted, tainted or drained, and who replaces them.

use serde_json::{Value, json};

use crate::small::{series, warns};
use crate::support::Folder;
use crate::upsets::after;
use crate::world::*;

const OUTAGE: &str = "{at: 10m, zoneOutage: {zone: us-east-1a, for: 40m}}";
const UNREACHABLE: &str = "{spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute, timeAdded: '2026-03-02T11:58:00Z'}]}, \
    status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: '2026-03-02T11:58:00Z'}]}}";

fn on_ec2(node: Value) -> Value {
    node.with("metadata: {labels: {node.kubernetes.io/instance-type: m5.large}}")
}

fn in_group(name: &str, zone: &str) -> Value {
    node(name, zone, 2).with("metadata: {labels: {eks.amazonaws.com/nodegroup: ng}}")
}

/// A StatefulSet with a pod on each of the nodes `one` and `two`, and a PDB that allows nothing.
fn guarded_set() -> Vec<Value> {
    let member =
        |name, node| pod(name, node, "1500m").with("metadata: {ownerReferences: [{kind: StatefulSet, name: db}]}");
    let pdb = yaml("{kind: PodDisruptionBudget, metadata: {name: db}, spec: {maxUnavailable: 0, selector: {}}}");
    vec![workload("StatefulSet", pod("db", "", "1500m"), 2), member("db-0", "one"), member("db-1", "two"), pdb]
}

fn aws(nodes: [Value; 2], events: &str) -> Folder {
    let objects = nodes.map(on_ec2).into_iter().chain(guarded_set()).chain([pool("main")]);
    let folder = world(objects, &format!("prices: p.csv, events: [{events}]"));
    folder.write("p.csv", "type,price\nm5.large,0.1\n");
    folder
}

fn karpenters() -> [Value; 2] {
    [pooled("one", "us-east-1a", 2, "main"), pooled("two", "us-east-1b", 2, "main")]
}

fn times(folder: &Folder, arguments: &str, action: &str) -> Value {
    each(&decisions(folder, arguments, action), "seconds")
}

#[test]
fn karpenter_ends_an_instance_that_fails_its_status_checks_whatever_the_pdb() {
    let folder = aws(karpenters(), OUTAGE);
    let ended = &decisions(&folder, "", "terminate")[0];
    assert_eq!((&ended["seconds"], &ended["reason"]), (&json!(600 + 180), &json!("Unhealthy")));
    assert_eq!(series(&folder.json("run s.yaml --step 10m"), "runningPods")[..3], [2, 1, 2]);
    assert_eq!(times(&folder, "--set karpenter.version=v0.29", "terminate"), json!([]));
}

#[test]
fn nothing_is_ended_while_the_zones_api_is_down() {
    let api_down = OUTAGE.replace("for:", "apiDown: true, for:");
    assert_eq!(
        series(&aws(karpenters(), &api_down).json("run s.yaml --step 15m --check"), "runningPods"),
        [2, 1, 1, 1, 2]
    );
    let deleted = format!(
        "{api_down}, {{at: 11m, delete: {{kind: PodDisruptionBudget, name: db}}}}, {{at: 12m, delete: {{kind: Node, name: one}}}}"
    );
    assert_eq!(times(&aws(karpenters(), &deleted), "", "terminate"), json!([3000]));
}

#[test]
fn a_group_replaces_a_dead_node_in_another_zone_unless_it_is_kwoks() {
    let folder = aws([in_group("one", "us-east-1a"), in_group("two", "us-east-1b")], OUTAGE);
    let run = folder.json("run s.yaml --step 10m --check");
    assert_eq!((each(&run["end"]["zones"], "nodes"), &run["series"][2]["runningPods"]), (json!([0, 2]), &json!(2)));
    assert!(warns(&run, "in another zone"));
    let objects = guarded_set().into_iter().chain([in_group("one", "a"), in_group("two", "b")]);
    assert_eq!(times(&after(objects, &OUTAGE.replace("us-east-1a", "a")), "", "terminate"), json!([]));
}

#[test]
fn a_node_that_is_unreachable_in_the_dump_is_dead_from_then() {
    let [one, two] = karpenters();
    let folder = aws([one.with(UNREACHABLE), two], "");
    let run = folder.json("run s.yaml");
    assert_eq!([&run["start"]["runningPods"], &run["start"]["pendingPods"], &run["end"]["runningPods"]], [1, 1, 2]);
    assert_eq!(times(&folder, "", "terminate"), json!([180 - 120 - 50]));

    let objects = [node("one", "a", 2).with(UNREACHABLE), node("two", "b", 2), replica("web-1", "one", "1")];
    let folder =
        after(objects, "{at: 20m, zoneOutage: {zone: a, for: 5m}}, {at: 30m, scale: {workload: web, replicas: 3}}");
    assert_eq!(times(&folder, "", "evict"), json!([300 - 120]));
    assert_eq!(each(&folder.json("run s.yaml")["end"]["zones"], "pods"), json!([0, 2]));
}

#[test]
fn a_shrinking_group_ignores_do_not_disrupt_and_waits_for_a_pdb_only_so_long() {
    let (nodes, shrink) =
        ([in_group("one", "a"), in_group("two", "b")], "{at: 1m, resizeGroup: {group: ng, nodes: 1}}");
    let marked =
        |name, node| replica(name, node, "500m").with("metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}");
    let free = nodes.clone().into_iter().chain([marked("web-1", "one"), marked("web-2", "two")]);
    assert_eq!(times(&after(free, shrink), "", "terminate"), json!([60 + 30 + 1]));
    assert_eq!(times(&after(nodes.into_iter().chain(guarded_set()), shrink), "", "terminate"), json!([60 + 900]));
}

#[test]
fn the_pods_of_a_deleted_node_are_replaced_once_they_are_collected() {
    let objects = [node("one", "a", 2), node("two", "b", 2), replica("web-1", "one", "1")];
    let folder = after(objects, "{at: 1m, delete: {kind: Node, name: one}}");
    assert_eq!([times(&folder, "", "terminate"), times(&folder, "", "bind")], [json!([60]), json!([60 + 53])]);
}

#[test]
fn a_toleration_counts_from_the_binding_too() {
    let tolerant =
        replica("web-1", "one", "1").with("spec: {tolerations: [{key: x, operator: Exists, tolerationSeconds: 1000}]}");
    let taint = "{at: 1m, patch: {kind: Node, name: one, merge: {spec: {taints: [{key: x, effect: NoExecute}]}}}}";
    assert_eq!(times(&after([node("one", "a", 2), tolerant], taint), "", "evict"), json!([1060, 2060, 3060]));
}

#[test]
fn kubectl_drains_one_node_after_another() {
    let objects = [
        node("one", "a", 2),
        node("two", "a", 2),
        node("spare", "b", 4),
        replica("web-1", "one", "1"),
        replica("api-1", "two", "1"),
    ];
    assert_eq!(times(&after(objects, "{at: 1m, drain: {zone: a}}"), "", "evict"), json!([60, 90]));
}
