//! The shipped shop and the example scenarios, as a planner meets them.

use serde_json::{Value, json};

use crate::support::{Folder, shipped};
use crate::world::{assert_mentions, each};

const SHOP: &str = "--snapshot shop.json.gz --prices prices.json";

fn example(name: &str, more: &str) -> Value {
    Folder::new().json(&format!("run {} {more}", shipped(&format!("scenarios/{name}.yaml"))))
}

#[test]
fn yaml_and_json_give_every_true_figure() {
    let folder = Folder::with_shop();
    let truth = json!({"seconds": 0, "costPerHour": 8.7927, "totalCost": 0.0, "nodes": 40, "runningPods": 578, "pendingPods": 3,
        "maxSkew": 17, "unpricedNodes": 0, "pendingGpus": 2,
        "requested": {"cpuMilli": 170945, "memoryBytes": 551112960000u64, "gpus": 0},
        "allocatable": {"cpuMilli": 242000, "memoryBytes": 1090502262784u64, "gpus": 0}, "zones": {
            "us-east-1a": {"nodes": 11, "pods": 157, "costPerHour": 3.2742},
            "us-east-1b": {"nodes": 14, "pods": 209, "costPerHour": 2.6676},
            "us-east-1c": {"nodes": 15, "pods": 212, "costPerHour": 2.8509}}});
    for inputs in [SHOP, &SHOP.replace("json.gz", "yaml.gz")] {
        let read = folder.json(&format!("inspect {inputs}"));
        assert_eq!([&read["state"], &folder.json(&format!("run {inputs} --duration 1m"))["start"]], [&truth; 2]);
        assert_eq!(["Pod", "PersistentVolume", "PodDisruptionBudget"].map(|kind| &read["kinds"][kind]), [593, 17, 8]);
        assert_eq!([&read["finishedPods"], &read["capacityTypes"]["spot"]], [12, 18]);
        assert_eq!(
            [each(&read["pools"], "nodes"), each(&read["pools"], "costPerHour")],
            [json!([7, 30, 3]), json!([2.52, 5.9847, 0.288])]
        );
        assert_eq!(
            [each(&read["skewed"], "workload"), each(&read["skewed"], "skew")],
            [json!(["shop/storefront", "shop/search", "shop/catalog"]), json!([17, 6, 5])]
        );
    }
}

#[test]
fn its_cost_falls_and_its_hopeless_pods_stay_pending() {
    let run = Folder::with_shop().json(&format!("run {SHOP} --duration 2h --check"));
    assert!(run["end"]["costPerHour"].as_f64() < Some(8.5));
    assert!(each(&run["series"], "pendingPods").as_array().unwrap().iter().all(|pending| pending.as_u64() >= Some(3)));
    assert_eq!(run["end"]["pendingPods"], 3);
}

#[test]
fn the_descheduler_mends_its_skew() {
    let folder = Folder::with_shop();
    let run = |more: &str| folder.json(&format!("run {SHOP} --duration 2h --set karpenter.consolidation=false {more}"));
    assert_eq!(run("")["end"]["maxSkew"], 17);
    assert!(
        run(&format!("--descheduler {}", shipped("scenarios/spread-policy.yaml")))["end"]["maxSkew"].as_u64()
            <= Some(8)
    );
}

#[test]
fn the_first_line_of_an_explanation_names_the_cause() {
    let folder = Folder::with_shop();
    for (question, parts) in [
        ("pod data/kafka-ui", ["workload=dta", "a typo for workload=data?"]),
        ("pod shop/visual-search", ["1 nvidia.com/gpu", "no instance type that the pool allows has any"]),
        ("node shop/ledger-export", ["stays: shop/ledger-export has do-not-disrupt.", "karpenter.sh/do-not-disrupt"]),
        ("node monitoring/grafana", ["PDB monitoring/grafana allows no disruption", "2 healthy, 2 needed"]),
    ] {
        assert_mentions(folder.text(&format!("explain {question} {SHOP}")).lines().next().unwrap(), &parts);
    }
}

#[test]
fn a_scale_down_leaves_skew_until_the_descheduler_runs() {
    let policy = format!("--descheduler {}", shipped("scenarios/spread-policy.yaml"));
    let (alone, mended) = (example("scale-down-skew", "--check"), example("scale-down-skew", &policy));
    assert!(alone["series"][10]["maxSkew"] == 0 && alone["end"]["maxSkew"].as_u64() > Some(5), "{}", alone["end"]);
    assert!(mended["end"]["maxSkew"].as_u64() <= Some(1), "{}", mended["end"]);
}

#[test]
fn volumes_hold_a_node_in_each_zone() {
    assert_eq!(each(&example("held-by-volumes", "--check")["end"]["zones"], "nodes"), json!([1, 1, 1]));
    let why = Folder::new()
        .json(&format!("explain node db/postgres-0 {} --at 1h", shipped("scenarios/held-by-volumes.yaml")));
    assert_eq!(why["verdict"], "keep");
    assert_mentions(&why["reason"], &["the volume of claim db/data-postgres-0 is in us-east-1"]);
}
