//! `migrate`: node groups against Karpenter.

use serde_json::{Value, json};

use crate::autoscaler::{cluster, member};
use crate::support::Folder;
use crate::world::*;

/// What EKS bills for a cluster in a month.
const CONTROL_PLANE: f64 = 73.0;

fn month(answer: &Value, option: usize) -> f64 {
    answer["variants"][option]["month"]["bill"]["mean"].as_f64().unwrap()
}

/// A third node holds nothing but a small pod that is not safe to evict.
fn folder() -> Folder {
    let annotation = "metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'}}";
    let more = [member("three", "a", "main"), workload("Deployment", pod("db", "", "500m").with(annotation), 1)];
    world([cluster(), more.into()].concat(), "autoscaler: {enabled: true}")
}

#[test]
fn a_month_holds_the_rush_and_not_only_the_quiet_end() {
    let rush = "[{at: 10m, scale: {workload: web, replicas: 40}}, {at: 2h, scale: {workload: web, replicas: 1}}]";
    let folder = world(cluster(), &format!("autoscaler: {{enabled: true}}, duration: 3h, events: {rush}"));
    let answer = folder.json("migrate s.yaml --seeds 1");
    for (option, own) in answer["variants"].as_array().unwrap().iter().enumerate() {
        let [mean, end] = ["monthlyCost", "endMonthlyCost"].map(|figure| own[figure]["mean"].as_f64().unwrap());
        assert!((month(&answer, option) - mean - CONTROL_PLANE).abs() < 0.01 && mean > 2.0 * end, "{own}");
    }
    assert_mentions(folder.text("migrate s.yaml --seeds 1"), &["A month goes by the mean of the run"]);
}

#[test]
fn it_compares_three_options_and_carries_the_annotation_over() {
    let answer = folder().json("migrate s.yaml --seeds 1");
    assert_eq!(each(&answer["variants"], "name"), json!(["groups", "tuned", "karpenter"]));
    assert_eq!([0, 1, 2].map(|option| month(&answer, option) - CONTROL_PLANE), [438.0, 292.0, 365.0]);
    assert_eq!(
        (&answer["doNotDisrupt"], &answer["variants"][2]["endPendingPods"]["mean"]),
        (&json!(["default/db"]), &json!(0.0))
    );
}

#[test]
fn the_written_node_pools_are_the_ones_that_it_ran() {
    let folder = folder();
    let answer = folder.json("migrate s.yaml --seeds 1 --node-pools pools.yaml");
    assert_eq!(yaml(&folder.read("pools.yaml")), answer["nodePools"][0]);
    assert_eq!(answer["nodePools"][0]["apiVersion"], "karpenter.sh/v1");
    let run = folder.write("move.json", answer["variant"].to_string()).json("run s.yaml --patch move.json --check");
    assert_eq!(run["totalCost"], answer["variants"][2]["totalCost"]["mean"]);
}

#[test]
fn it_is_offered_only_where_karpenter_runs() {
    let of_gke = node("one", "us-central1-a", 4).with(
        "metadata: {labels: {cloud.google.com/gke-nodepool: main, node.kubernetes.io/instance-type: n2-standard-4}}",
    );
    world([of_gke], "prices: builtin").refuses("migrate s.yaml", &["Karpenter is not offered on GCP"]);
    folder().refuses("migrate s.yaml --keep main", &["no node group to hand over"]);
}
