//! Headlines, each against a case that is built to fool it.

use serde_json::{Value, json};

use crate::autoscaler::cluster;
use crate::demand::service;
use crate::world::*;

/// `web`, and a pod that no node can ever take.
fn with_a_hopeless_pod() -> Vec<Value> {
    [service(4), vec![replica("huge-1", "", "100")]].concat()
}

#[test]
fn what_the_dump_had_broken_is_told_once_and_counts_for_nothing_else() {
    let folder = world(with_a_hopeless_pod(), "karpenter: {consolidation: false}");
    let run = folder.json("run s.yaml");
    assert_eq!([&run["stuckPods"], &run["stuckInDump"], &run["waiting"]["neverStarted"]], [1, 1, 0]);
    assert_eq!([&run["missingPodSeconds"], &run["secondsBelowDesired"]], [0.0, 0.0]);
    let text = folder.text("run s.yaml --html o.html");
    assert_mentions(&text, &["1 pod was already pending in the dump, and never found a node: default/huge."]);
    assert!(!text.contains("the longest") && !folder.read("o.html").contains("verdict bad"), "{text}");
}

#[test]
fn a_pod_of_the_dump_that_does_start_has_waited() {
    let run = world([with_a_hopeless_pod(), vec![replica("late-1", "", "14")]].concat(), "").json("run s.yaml");
    let waited = run["waiting"]["maxSeconds"].as_f64().unwrap();
    assert!(waited > 30.0 && run["secondsBelowDesired"].as_f64().unwrap() >= waited, "{run}");
    assert!(run["secondsBelowDesired"].as_f64().unwrap() < 600.0 && run["stuckPods"] == 1, "{run}");
}

#[test]
fn a_pod_that_the_run_strands_has_waited_to_the_end() {
    let folder = world(cluster(), "events: [{at: 0s, scale: {workload: web, replicas: 9}}]");
    let run = folder.json("run s.yaml --html o.html");
    assert_eq!((&run["waiting"]["maxSeconds"], &run["stuckInDump"]), (&json!(3600.0), &json!(0)));
    assert_mentions(folder.read("o.html"), &["1 pod is stuck at the end", "verdict bad", "never start"]);
}

#[test]
fn a_pod_that_is_starting_as_the_run_ends_raises_no_alarm() {
    let folder = world(service(4), "");
    folder.write("t.csv", "time,workload,replicas\n0,web,4\n1h,web,40\n");
    let run = folder.json("run s.yaml --trace t.csv --html o.html");
    assert!(run["end"]["pendingPods"].as_i64().unwrap() > 20 && run["stuckPods"] == 0, "{run}");
    assert!(!folder.read("o.html").contains("verdict bad") && !folder.read("o.html").contains("stuck"));
}

#[test]
fn a_variant_that_runs_less_is_never_the_winner() {
    let variants = "variants: {one-node: {events: [{at: 0, resizeGroup: {group: main, nodes: 1}}]},
        idle: {events: [{at: 0, scale: {workload: web, replicas: 1}}, {at: 0, resizeGroup: {group: main, nodes: 1}}]},
        rebate: {set: {bill.discount: 5%}}}";
    let folder = world(cluster(), variants);
    let text = folder.text("compare s.yaml --seeds 2 --html o.html");
    assert_mentions(folder.read("o.html"), &["rebate is the cheapest option that runs the whole workload."]);
    assert_mentions(text, &["It leaves 2 more pods stuck.", "It runs 8"]);
    let sweep = folder.json("sweep s.yaml --seeds 1 --vary variant=baseline,one-node,idle");
    assert_eq!(each(&sweep["points"], "best"), json!([true, false, false]));
}

#[test]
fn a_settled_month_does_not_move_with_the_duration_and_a_mean_says_so() {
    let folder = world(service(4), "");
    for duration in ["1h", "9h"] {
        let text = folder.text(&format!("run s.yaml --duration {duration} --html o.html"));
        assert_mentions(text, &["It is settled after", "at 292 USD a month"]);
        assert_mentions(folder.read("o.html"), &["Once settled, the cluster costs 292 USD a month"]);
    }
    // It is flat for most of the run, and still no guide to the next day.
    let wave = world(service(4), "duration: 9h, events: [{at: 10m, scale: {workload: web, replicas: 1}}]");
    assert!(wave.json("run s.yaml")["settled"].is_null());
    assert_mentions(wave.text("run s.yaml"), &["At its mean that is"]);
}

#[test]
fn the_page_names_its_subject_and_has_the_money_before_the_events() {
    let named = |object: Value| object.with("metadata: {labels: {alpha.eksctl.io/cluster-name: payments}}");
    let folder = world(cluster().into_iter().map(named), "events: [{at: 5m, scale: {workload: web, replicas: 2}}]");
    folder.text("run s.yaml --html o.html");
    let page = folder.read("o.html");
    assert_mentions(
        &page,
        &["<b>payments</b>", "2 Mar 2026 12:00 to 2 Mar 2026 13:00 UTC", ">12:30<", "Cost an hour by pool"],
    );
    assert!(page.find("The bill").unwrap() < page.find("What was made to happen").unwrap());
}

#[test]
fn an_explanation_opens_with_its_cause() {
    let pdb = yaml(
        "{kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 4, selector: {matchLabels: {app: web}}}}",
    );
    let folder = world([with_a_hopeless_pod(), vec![pdb]].concat(), "");
    assert!(folder.text("explain node big s.yaml").starts_with("big stays: PDB default/web allows no eviction. "));
    assert!(
        folder
            .text("explain pod huge-1 s.yaml")
            .starts_with("default/huge-1 fits no node: those that suit it lack room. ")
    );
}
