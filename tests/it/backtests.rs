//! A replay beside what was observed.

use serde_json::json;

use crate::history::{reply, sampled};
use crate::small::{folder, warns};

const BACKTEST: &str = "backtest --snapshot c.yaml --prices p.csv --observed o.json";
const PRICES: &str = "instance_type,price,spot_price\nm5.large,0.1,0.04\nc5.large,0.08,0.03\n";

#[test]
fn dumps_of_our_own_run_show_little_error_until_a_setting_changes() {
    let folder = folder();
    let app =
        "{kind: Deployment, metadata: {name: app}, spec: {replicas: 2, selector: {matchLabels: {app: app}}, template: {
        metadata: {labels: {app: app}}, spec: {containers: [{resources: {requests: {cpu: 1500m, memory: 1Gi}}}]}}}}";
    let events = [(20, 14), (65, 4), (125, 20), (185, 2)]
        .map(|(at, count)| format!("{{at: {at}m, scale: {{workload: app, replicas: {count}}}}}"));
    folder.write("p.csv", PRICES).write("app.yaml", app).write("dumps/.keep", "");
    folder.write(
        "s.yaml",
        format!("{{snapshot: [c.yaml, pool.yaml, app.yaml], prices: p.csv, events: [{}]}}", events.join(", ")),
    );
    for minutes in (10..=250).step_by(30) {
        folder.text(&format!("run s.yaml --duration {minutes}m --save-snapshot dumps/after-{minutes}.json"));
    }
    let errors = |flags: &str| {
        let answer = folder.json(&format!("backtest dumps --prices p.csv {flags}"));
        assert_eq!(answer["series"].as_array().unwrap().len(), 9);
        ["nodes", "cost"].map(|measure| answer[measure]["meanError"].as_f64().unwrap())
    };
    let (same, changed) = (errors(""), errors("--set karpenter.consolidation=false"));
    assert!(same.iter().all(|&error| error < 0.05), "{same:?}");
    assert!(changed.iter().all(|&error| error > 0.3), "{changed:?}");
}

#[test]
fn prometheus_gives_nodes_or_cost() {
    let folder = folder();
    folder.write("p.csv", PRICES).write("o.json", reply(&[sampled(json!({}), "2 2 4 4")]));
    let answer = folder.json(&format!("{BACKTEST} --csv b.csv"));
    assert_eq!([&answer["nodes"]["meanError"], &answer["nodes"]["largestGap"]], [0.4, 2.0]);
    assert!(answer["cost"].is_null() && warns(&answer, "counts of nodes"));
    assert_eq!(folder.read("b.csv").lines().last(), Some("2026-03-01T08:30:00Z,1800,2,4,0.13,,0,USD"));
    assert!(folder.text(BACKTEST).contains("-33.3%"));

    let answer = folder.write("o.json", reply(&[sampled(json!({}), "0.26 0.26")])).json(BACKTEST);
    assert_eq!(answer["cost"]["error"], -0.5);

    let node = |name, kind, bought, values| {
        let labels = json!({"__name__": "kube_node_labels", "node": name, "label_node_kubernetes_io_instance_type": kind,
            "label_topology_kubernetes_io_zone": "eu-west-1a", "label_eks_amazonaws_com_capacity_type": bought});
        sampled(labels, values)
    };
    let nodes = [
        node("a", "m5.large", "ON_DEMAND", "1 1 1"),
        node("b", "c5.large", "SPOT", "1 1"),
        node("c", "odd", "", "- - 1"),
    ];
    let answer = folder.write("o.json", reply(&nodes)).json(BACKTEST);
    let costs: Vec<_> = answer["series"].as_array().unwrap().iter().map(|it| &it["observedCostPerHour"]).collect();
    assert_eq!(costs, [0.13, 0.13, 0.1]);
    assert!(answer["nodes"]["error"] == 0.0 && warns(&answer, "observed cost: odd"));
}

#[test]
fn the_load_keeps_to_the_clock() {
    let folder = folder();
    folder.write("o.json", reply(&[sampled(json!({}), "2 2 2 2 2")]));
    folder.write("t.csv", "name,start,end,cpu,memory\nover,2026-03-01T07:00:00Z,2026-03-01T07:50:00Z,3,1Gi\nlate,2026-03-01T08:25:00Z,,3,1Gi\n");
    let answer = folder.json("backtest --snapshot c.yaml --snapshot pool.yaml --observed o.json --trace t.csv");
    let nodes: Vec<_> = answer["series"].as_array().unwrap().iter().map(|point| &point["nodes"]).collect();
    assert_eq!(nodes, [2.0, 2.0, 2.0, 3.0, 3.0]);
}

#[test]
fn a_backtest_needs_a_start_and_later_observations() {
    let folder = folder();
    folder.write("p.csv", PRICES).write("o.json", reply(&[sampled(json!({}), "2 2")]));
    folder.refuses("backtest --snapshot c.yaml", &["nothing to compare with"]);
    folder.refuses("backtest --observed o.json", &["starts from a dump"]);
    folder.refuses(&format!("{BACKTEST} --now 2026-04-01T00:00:00Z"), &["nothing was observed after the snapshot"]);
}
