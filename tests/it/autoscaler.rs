//! Cluster Autoscaler in a replay, and in the commands that explain it.

use serde_json::{Value, json};

use crate::small::series;
use crate::support::Folder;
use crate::world::*;

pub fn member(name: &str, zone: &str, group: &str) -> Value {
    node(name, zone, 4).with(&format!("metadata: {{labels: {{eks.amazonaws.com/nodegroup: {group}}}}}"))
}

/// Group `main` has a node of 4 CPUs in each of two zones, and `web` three pods of one CPU on each.
pub fn cluster() -> Vec<Value> {
    let pods = (0..6).map(|at| replica(&format!("web-{at}"), ["one", "two"][at % 2], "1"));
    [member("one", "a", "main"), member("two", "b", "main")].into_iter().chain(pods).collect()
}

fn grouped(objects: Vec<Value>, groups: &str, scenario: &str) -> Folder {
    let folder = world(objects, &format!("nodeGroups: groups.yaml, {scenario}"));
    folder.write("groups.yaml", groups);
    folder
}

const GROWTH: &str = "events: [{at: 5m, scale: {workload: web, replicas: 14}}]";

#[test]
fn a_group_grows_for_pending_pods_and_shrinks_after_its_timers() {
    let events =
        "events: [{at: 5m, scale: {workload: web, replicas: 14}}, {at: 20m, scale: {workload: web, replicas: 1}}]";
    let folder = grouped(cluster(), "[{name: main, min: 2, max: 9}]", events);
    assert_eq!(series(&folder.json("run s.yaml --step 10m --check"), "nodes"), [2, 4, 4, 4, 2, 2, 2]);
    assert_eq!(each(&decisions(&folder, "", "launch"), "seconds"), json!([310, 310]));
}

#[test]
fn fixed_groups_and_full_ones_tell_what_the_growth_needs() {
    let lacking = |nodes: u32| json!([{"group": "main", "nodes": nodes, "costPerHour": f64::from(2 * nodes) / 10.0}]);
    let fixed = world(cluster(), &format!("variants: {{growth: {{{GROWTH}}}}}"));
    assert_eq!(fixed.json("run s.yaml --variant growth")["missingNodes"], lacking(2));
    assert_mentions(
        fixed.text("compare s.yaml --seeds 1"),
        &["growth needs 2 more nodes in main, for 292 USD a month"],
    );
    assert_eq!(grouped(cluster(), "[{name: main, max: 3}]", GROWTH).json("run s.yaml")["missingNodes"], lacking(1));
    // These pods are only waiting for their nodes.
    assert_eq!(
        grouped(cluster(), "[{name: main}]", GROWTH).json("run s.yaml --duration 320s")["missingNodes"],
        json!([])
    );
}

#[test]
fn a_group_that_is_sold_out_is_backed_off_and_another_grows() {
    let groups = "[{name: main}, {name: spare, instanceType: c8, zone: c}]";
    let scenario = "autoscaler: {expander: priority, priorities: {9: [main], 1: [spare]}}, \
        events: [{at: 0, stockOut: {instanceType: c4}}, {at: 5m, scale: {workload: web, replicas: 14}}]";
    let run = grouped(cluster(), groups, scenario).json("run s.yaml --check");
    assert_eq!((&run["end"]["zones"]["c"]["nodes"], &run["end"]["pendingPods"]), (&json!(1), &json!(0)));
}

#[test]
fn both_autoscalers_keep_to_their_own_nodes() {
    let picky = |name, label| {
        workload("Deployment", pod(name, "", "3").with(&format!("spec: {{nodeSelector: {{{label}}}}}")), 2)
    };
    let more = [
        pool("extra"),
        picky("mine", "karpenter.sh/nodepool: extra"),
        picky("theirs", "eks.amazonaws.com/nodegroup: main"),
    ];
    let folder = grouped([cluster(), more.into()].concat(), "[{name: main}]", "");
    let run = folder.json("run s.yaml --check --save-snapshot end.json");
    let pools = &folder.json("inspect --snapshot end.json --prices prices.json")["pools"];
    assert_eq!(
        (&run["end"]["pendingPods"], &pools["main"]["nodes"], &pools["extra"]["karpenter"]),
        (&json!(0), &json!(4), &json!(true))
    );
}

#[test]
fn explain_node_names_all_that_holds_it_and_where_its_pods_would_go() {
    let precious = replica("db-0", "three", "500m")
        .with("metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'}}");
    let more = [member("three", "a", "main"), precious, member("four", "b", "main")];
    let folder = grouped([cluster(), more.into()].concat(), "[{name: main}]", "");
    let held = folder.json("explain node three s.yaml");
    assert_eq!((&held["verdict"], &held["autoscalerReason"]), (&json!("keep"), &json!("NotSafeToEvictAnnotation")));
    assert!(held["pods"]["default/db-0"]["to"].is_string());
    assert_mentions(
        folder.text("explain node one s.yaml"),
        &["one stays: in group main, more is", "75% of its cpu is requested"],
    );
    assert_mentions(folder.text("explain node four s.yaml"), &["four can go", "removes it in 10m"]);
}

#[test]
fn explain_pod_and_plan_fit_say_which_group_grows_or_why_none_does() {
    let objects = [cluster(), vec![pod("big", "", "3"), pod("huge", "", "5")]].concat();
    let folder = grouped(objects, "[{name: main, max: 4}]", "");
    assert_eq!(folder.json("explain pod default/big s.yaml")["autoscaler"]["group"], "main");
    assert_mentions(
        folder.text("explain pod default/huge s.yaml"),
        &["No group grows for it: main has 4 cpu free on a new node"],
    );
    let fit = &folder.json("plan fit default/web s.yaml")["withNewNodes"];
    assert_eq!((&fit["more"], &fit["nodes"]), (&json!(10), &json!(2)));
    assert_mentions(&fit["stoppedBy"], &["main is at its maximum of 4 nodes"]);
}

#[test]
fn a_lost_zone_is_made_good_in_the_other_unless_the_maximum_forbids() {
    let case = &grouped(cluster(), "[{name: main}]", "").json("resilience s.yaml")["cases"][0];
    assert_eq!(
        (&case["lost"], &case["verdict"], &case["launchesByZone"]["b"]),
        (&json!("a"), &json!("heals"), &json!(1))
    );
    let apart =
        cluster().into_iter().skip(2).chain([member("one", "a", "left"), member("two", "b", "right")]).collect();
    assert_mentions(
        grouped(apart, "[{name: right, max: 1}]", "").text("resilience s.yaml"),
        &["Held by a node group's maximum"],
    );
}

#[test]
fn events_and_sweeps_change_bounds_types_and_settings() {
    let folder =
        grouped(cluster(), "[{name: main}]", "events: [{at: 10m, changeGroup: {group: main, instanceType: c8}}]");
    let run = folder.json("run s.yaml --check");
    assert_eq!((&run["end"]["nodes"], &run["end"]["runningPods"]), (&json!(1), &json!(6)));
    let folder = grouped(cluster(), "[{name: main}]", GROWTH);
    let sweep = folder.json("sweep s.yaml --seeds 1 --vary groups.main.max=2,4");
    let pending = sweep["points"].as_array().unwrap().iter().map(|point| point["endPendingPods"]["mean"].as_f64());
    assert_eq!(Vec::from_iter(pending), [Some(6.0), Some(0.0)]);
    let later = world(
        cluster(),
        "events: [{at: 0, scale: {workload: web, replicas: 14}}, {at: 30m, set: {autoscaler.enabled: true}}]",
    );
    assert_eq!(series(&later.json("run s.yaml --step 20m --check"), "nodes"), [2, 2, 4, 4]);
    let fixed = grouped(cluster(), "[{name: main}]", "events: [{at: 0, resizeGroup: {group: main, nodes: 5}}]");
    assert_eq!(fixed.json("run s.yaml --check")["end"]["nodes"], 5);
}

#[test]
fn a_saved_snapshot_keeps_the_autoscaler_and_a_group_at_zero() {
    let folder = grouped(cluster(), "[{name: main, max: 3}]", "events: [{at: 0, scale: {workload: web, replicas: 0}}]");
    assert_eq!(folder.json("run s.yaml --save-snapshot end.json")["end"]["nodes"], 0);
    let later = json!({"snapshot": "end.json", "prices": "prices.json", "duration": "1h",
        "events": [{"at": "1m", "apply": {"objects": [workload("Deployment", pod("api", "", "1"), 20)]}}]});
    let end = &folder.write("later.yaml", later.to_string()).json("run later.yaml --check")["end"];
    assert_eq!((&end["nodes"], &end["runningPods"]), (&json!(3), &json!(12)));
}

#[test]
fn recommend_tries_thresholds_minimums_and_annotations() {
    let titles = |folder: Folder| each(&folder.json("recommend s.yaml --seeds 1")["recommendations"], "title");
    let spare = [cluster(), vec![member("three", "a", "main")]].concat();
    assert_mentions(
        titles(grouped(spare.clone(), "[{name: main, min: 3}]", "")),
        &["Lower the minimum of node group main"],
    );
    let of_ec2 = |object: &Value| match object["kind"] == "Node" {
        true => object.clone().with(&format!(
            "metadata: {{labels: {{node.kubernetes.io/instance-type: m5.xlarge, {ZONE}: us-east-1a}}}}"
        )),
        false => object.clone(),
    };
    assert_mentions(titles(world(spare.iter().map(of_ec2), "prices: builtin")), &["Turn Cluster Autoscaler on"]);
    assert_mentions(
        titles(grouped([spare.clone(), vec![pod("bare", "three", "100m")]].concat(), "[{name: main}]", "")),
        &["Mark default/bare safe-to-evict"],
    );
    let half_full = ["api-0", "api-1"].map(|name| replica(name, "three", "1"));
    assert_mentions(
        titles(grouped([spare, half_full.into()].concat(), "[{name: main}]", "")),
        &["up to 70% requested"],
    );
}
