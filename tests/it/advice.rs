//! `recommend` and `plan fit`.

use serde_json::{Value, json};

use crate::world::*;

/// A large node that a PDB holds, in a pool that could also use spot.
fn wasteful() -> Vec<Value> {
    let pdb = yaml("{kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: {}}}");
    vec![pool("main"), pooled("big", "a", 8, "main"), replica("web-1", "big", "1"), pdb]
}

#[test]
fn a_recommendations_patch_saves_what_it_claims() {
    let folder = world(
        wasteful().into_iter().chain([
            system_node(),
            pooled("other", "b", 8, "main"),
            replica("db-1", "other", "7500m").with("metadata: {namespace: db}"),
        ]),
        "",
    );
    let advice = folder.json("recommend s.yaml --patches out");
    assert_mentions(&advice["holds"][0]["cause"], &["PDB default/web"]);
    let (plain, changes) = (folder.json("run s.yaml"), advice["recommendations"].as_array().unwrap());
    assert_eq!(changes.len(), 2, "{advice}");
    for (number, change) in (1..).zip(changes) {
        let changed = folder.json(&format!("run s.yaml --patch out/{number}.yaml"));
        let saved = plain["totalCost"].as_f64().unwrap() - changed["totalCost"].as_f64().unwrap();
        assert!(saved > 0.05 && (saved - change["saving"].as_f64().unwrap()).abs() < 1e-8, "{change}");
        assert_eq!(changed["evictions"], change["moreEvictions"]);
    }
    assert_mentions(each(&advice["recommendations"], "condition"), &["without one pod", "can take spot"]);
}

#[test]
fn the_gap_runs_from_the_fleet_to_its_pods_worth() {
    let advice = world(wasteful(), "").json("recommend s.yaml");
    assert_eq!((&advice["settled"], &advice["freshPacking"]), (&json!(0.4), &json!(0.1)));
    // One CPU of the cheapest there is: a sixteenth of c16 at 0.70, less what its kubelet keeps.
    assert!((0.043..0.045).contains(&advice["lowerBound"].as_f64().unwrap()), "{advice}");
}

#[test]
fn a_merge_that_karpenter_misses_is_shown() {
    let mut objects = Vec::new();
    for (name, costs) in [("a", [1, 3]), ("b", [2, 4])] {
        let taints = format!("taints: [{{key: {name}, effect: NoSchedule}}]");
        objects.push(pool(name).with(&format!("spec: {{template: {{spec: {{{taints}}}}}}}")));
        for cost in costs {
            let node = format!("{name}{cost}");
            objects.push(pooled(&node, "a", 8, name).with(&format!("spec: {{{taints}}}")));
            let annotations = format!("annotations: {{controller.kubernetes.io/pod-deletion-cost: '{cost}0000000'}}");
            let cpu = if name == "a" { "7" } else { "8" };
            objects.push(replica(&format!("{name}-{cost}"), &node, cpu).with(&format!(
                "{{metadata: {{{annotations}}}, spec: {{tolerations: [{{key: {name}, operator: Exists}}]}}}}"
            )));
        }
    }
    let advice = world(objects, "").json("recommend s.yaml");
    assert_eq!((&advice["settled"], each(&advice["missedMerges"], "nodes")), (&json!(1.6), json!([["a1", "a3"]])));
    assert_eq!(
        (&advice["missedMerges"][0]["saving"], &advice["missedMerges"][0]["launch"][0]["instanceType"]),
        (&json!(0.1), &json!("c16"))
    );
    assert_mentions(each(&advice["recommendations"], "title"), &["Delete nodes a1 and a3 together"]);
}

#[test]
fn more_pods_fit_until_the_nodes_and_then_the_limit_are_full() {
    let objects = [
        pool("main").with("spec: {limits: {cpu: 16}}"),
        pooled("big", "a", 8, "main"),
        replica("web-1", "big", "1500m"),
    ];
    let fit = world(objects, "").json("plan fit web s.yaml");
    let (without, with) = (&fit["withoutNewNodes"], &fit["withNewNodes"]);
    assert_eq!((&without["more"], &without["stoppedBy"][0]["plugin"]), (&json!(4), &json!("NodeResourcesFit")));
    assert_eq!((&with["more"], &with["nodes"], &with["costPerHour"]), (&json!(9), &json!(1), &json!(0.4)));
    assert_mentions(&with["stoppedBy"], &["limit"]);
}

#[test]
fn a_hard_spread_stops_the_next_pod_while_there_is_room() {
    let web = |name, on| replica(name, on, "1").with(&spread("web", ZONE, ""));
    let folder = world([node("small", "a", 2), node("large", "b", 16), web("web-1", "small")], "");
    let fit = folder.json("plan fit default/web s.yaml");
    assert_eq!((&fit["withoutNewNodes"]["more"], &fit["withNewNodes"]["more"]), (&json!(4), &json!(4)));
    assert_mentions(each(&fit["withoutNewNodes"]["stoppedBy"], "plugin"), &["PodTopologySpread"]);
    folder.refuses("plan fit default/wbe s.yaml", &["did you mean default/web"]);
}
