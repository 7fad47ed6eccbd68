//! `bill:` and `expect:`.

use serde_json::{Value, json};

use crate::measures::assert_near;
use crate::support::{Folder, shipped};
use crate::world::*;

/// For two hours: 0.1 an hour in each of zones a and b, 0.08 of spot, and 0.4 that is free after the first hour.
fn billed(terms: &str) -> Value {
    let spot = node("spot", "a", 4).with("metadata: {labels: {karpenter.sh/capacity-type: spot}}");
    let nodes = [node("one", "a", 2), node("two", "b", 2), node("big", "a", 8), spot];
    let scenario =
        format!("duration: 2h, events: [{{at: 1h, priceChange: {{instanceType: c8, price: 0}}}}], bill: {{{terms}}}");
    let run = world(nodes, &scenario).json("run s.yaml");
    assert_near(&run["totalCost"], 0.96);
    run["bill"].clone()
}

#[test]
fn without_terms_the_bill_is_the_list_cost() {
    let bill = billed("");
    assert_near(&bill["total"], 0.96);
    assert_near(&bill["onDemandFloor"], 0.2);
}

#[test]
fn a_savings_plan_is_settled_hour_by_hour() {
    // It buys 0.4 at list prices an hour. The first hour needs 0.6, and the second 0.2, for which 0.15 is enough.
    let bill = billed("savingsPlans: [{commitment: 0.3, discount: 25%}]");
    assert_near(&bill["savingsPlans"][0]["covered"], 0.6);
    assert_near(&bill["unused"], 0.15);
    assert_near(&bill["total"], 2.0 * 0.3 + 0.2 + 0.16);
}

#[test]
fn reservations_come_first_then_plans_then_discounts() {
    let bill = billed(
        "reservations: [{instanceType: c2, zone: a, count: 2, price: 0.06}, {instanceType: c4, count: 1, price: 0.1}],
         savingsPlans: [{commitment: 0.1, discount: 50%}], discount: 10%, discounts: [{capacityType: spot, discount: 0}]",
    );
    assert_eq!(each(&bill["reservations"], "unused"), json!([0.12, 0.2]));
    assert_near(&bill["savingsPlans"][0]["unused"], 0.05);
    assert_near(&bill["total"], 0.24 + 0.2 + 0.2 + 0.3 * 0.9 + 0.16);
}

#[test]
fn volumes_count_while_they_exist_and_never_as_free() {
    let class =
        yaml("{kind: StorageClass, metadata: {name: fast}, provisioner: x, volumeBindingMode: WaitForFirstConsumer}");
    let old = yaml(
        "{kind: PersistentVolume, metadata: {name: old}, spec: {storageClassName: slow, capacity: {storage: 5Gi}}}",
    );
    let claim = "{spec: {storageClassName: fast, resources: {requests: {storage: 730Gi}}}}";
    let web = pod("web", "", "1").with(&format!(
        "spec: {{terminationGracePeriodSeconds: 0, volumes: [{{name: v, ephemeral: {{volumeClaimTemplate: {claim}}}}}]}}"
    ));
    let scenario = "bill: {volumes: {fast: 0.1}}, events: [{at: 30m, scale: {workload: web, replicas: 1}}]";
    let run = world([node("one", "a", 2), class, old, workload("Deployment", web, 2)], scenario).json("run s.yaml");
    assert_near(&run["bill"]["total"], 0.1 + 0.15);
    assert_eq!(run["bill"]["volumes"][1], json!({"name": "slow", "meanGiB": 5.0, "cost": null}));
    assert_mentions(&run["warnings"], &["bill.volumes takes one for each class: slow."]);
}

#[test]
fn the_shops_bill_meets_its_expectations() {
    let text = Folder::new().text(&format!("run {}", shipped("scenarios/bill.yaml")));
    assert_mentions(text, &["reserved, 4 x r5.xlarge", "volumes, gp3", "1700 GiB", "nodes' disks, gp3", "met"]);
}

fn expecting(expectations: &str) -> Folder {
    world(
        [node("one", "a", 2), workload("Deployment", pod("web.v2", "", "1"), 3)],
        &format!("expect: [{expectations}]"),
    )
}

#[test]
fn a_metric_leads_through_maps_and_lists() {
    let run = expecting(
        "{metric: totalCost, atLeast: 0.1, atMost: 0.1}, {metric: 'series[60].zones.a.nodes', equals: 1.0},
         {metric: workloads.default/web.v2.largestShortfall, equals: 1}, {metric: loops, atMost: 0},
         {metric: evictionsByCause.Preempted, atMost: 0}, {metric: cost.byCapacityType.spot, atMost: 0}",
    )
    .json("run s.yaml");
    assert_eq!(each(&run["expect"], "value"), json!([0.1, 1, 1, 0, 0, 0.0]));
}

#[test]
fn a_missed_expectation_is_exit_1_after_the_answer_and_the_files() {
    let folder = expecting("{metric: end.pendingPods, atMost: 0}, {metric: end.nodes, atLeast: 1}");
    let output = folder.run("run s.yaml --json --html page.html");
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), each(&answer["expect"], "met")), (Some(1), json!([false, true])));
    assert_mentions(String::from_utf8_lossy(&output.stderr), &["end.pendingPods is 1, and should be at most 0"]);
    assert_mentions(folder.read("page.html"), &["It meets 1 of 2 expectations"]);
}

#[test]
fn slips_are_refused_with_a_hint() {
    for (expectation, hint) in [
        ("{metric: end.pendingPod, atMost: 0}", "did you mean pendingPods?"),
        ("{metric: end.zones.z9.nodes, atMost: 0}", "zones has no z9; it has a"),
        ("{metric: evictionsByCause.Preemted, atMost: 0}", "did you mean Preempted?"),
        ("{metric: waiting, atMost: 0}", "not one figure"),
        ("{metric: totalCost}", "give atMost"),
    ] {
        expecting(expectation).refuses("run s.yaml", &["s.yaml", "expect[0]", hint]);
    }
    for (terms, hint) in
        [("discount: 20", "share below 1"), ("volumes: {gp3: -1}", "not a price"), ("savingPlans: []", "savingsPlans")]
    {
        world([node("one", "a", 2)], &format!("bill: {{{terms}}}")).refuses("run s.yaml", &["s.yaml", "bill", hint]);
    }
}
