//! The billed cost in `--csv`, and the bill in long form.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::measures::assert_near;
use crate::support::{Folder, shipped};
use crate::world::*;

type Row = BTreeMap<String, String>;

fn rows(folder: &Folder, name: &str) -> Vec<Row> {
    csv::Reader::from_reader(folder.read(name).as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// Over the rows that have these cells.
fn sum(rows: &[Row], column: &str, cells: &[(&str, &str)]) -> Value {
    let chosen = rows.iter().filter(|row| cells.iter().all(|&(column, value)| row[column] == value));
    chosen.filter(|row| !row[column].is_empty()).map(|row| row[column].parse::<f64>().unwrap()).sum::<f64>().into()
}

/// One node at 0.4 an hour. Pods hold a quarter, an eighth and a sixteenth of it.
fn teams(more: impl IntoIterator<Item = Value>, scenario: &str) -> Folder {
    let objects = [
        node("one", "a", 8),
        yaml("{kind: Namespace, metadata: {name: shop, labels: {team: retail}}}"),
        pod("cart", "one", "4").with("metadata: {namespace: shop}"),
        pod("pay", "one", "2").with("metadata: {namespace: shop, labels: {team: '=1+1'}}"),
        pod("agent", "one", "1").with("metadata: {ownerReferences: [{kind: DaemonSet, name: agent}]}"),
    ];
    world(objects.into_iter().chain(more), scenario)
}

#[test]
fn costs_go_by_day_and_by_the_pods_label_or_else_its_namespaces() {
    let relabel = "patch: {kind: Namespace, name: shop, merge: {metadata: {labels: {team: online}}}}";
    let folder = teams([], &format!("duration: 24h, bill: {{discount: 50%}}, events: [{{at: 18h, {relabel}}}]"));
    let run = folder.json("run s.yaml --bill-csv b.csv --label team --label taem");
    assert_mentions(&run["warnings"], &["columns are empty: taem"]);
    assert!(folder.read("b.csv").starts_with(
        "ChargePeriodStart,ChargePeriodEnd,ChargeCategory,BilledCost,EffectiveCost,ListCost,BillingCurrency,\
        AvailabilityZone,x_Item,x_Pool,x_InstanceType,x_CapacityType,x_Namespace,x_Label_team,x_Label_taem,\
        x_StorageClass,x_CostStatus,x_NodeHours\n\
        2026-03-02T12:00:00Z,2026-03-03T00:00:00Z,Usage,0.3,0.3,0.6,USD,a,pods,,c8,on-demand,shop,'=1+1,,,known,1.5\n"
    ));
    let rows = rows(&folder, "b.csv");
    assert_eq!(rows.len(), 4 + 5);
    assert_near(&sum(&rows, "BilledCost", &[]), run["bill"]["total"].as_f64().unwrap());
    assert_near(&sum(&rows, "BilledCost", &[("x_Label_team", "retail")]), 0.05 * 18.0);
    assert_near(&sum(&rows, "BilledCost", &[("x_Label_team", "online")]), 0.05 * 6.0);
    for (item, cost) in [("idle", "idle"), ("daemonsets", "daemonSets")] {
        assert_near(&sum(&rows, "ListCost", &[("x_Item", item)]), run["cost"][cost].as_f64().unwrap());
    }
}

#[test]
fn a_commitment_is_billed_once_and_takes_effect_where_it_is_used() {
    let folder = teams([], "duration: 2h, bill: {savingsPlans: [{commitment: 0.5, discount: 25%}]}");
    folder.text("run s.yaml --bill-csv b.csv --period 1h --by namespace --csv o.csv");
    let items = rows(&folder, "b.csv");
    assert!(!items[0].contains_key("x_Pool") && items.len() == 2 * 5);
    assert_near(&sum(&items, "BilledCost", &[("ChargeCategory", "Purchase")]), 1.0);
    assert_near(&sum(&items, "EffectiveCost", &[("x_Item", "unused-commitments")]), 0.4);
    assert_near(&sum(&items, "EffectiveCost", &[("x_Namespace", "shop")]), 0.6 * 0.375);
    ["BilledCost", "EffectiveCost"].into_iter().for_each(|column| assert_near(&sum(&items, column, &[]), 1.0));

    let halfway = &rows(&folder, "o.csv")[30];
    let cells = ["total_cost", "billed_cost", "requested_cpu", "allocatable_cpu"].map(|column| &halfway[column]);
    assert_eq!(cells, ["0.2", "0.25", "7", "8"]);
}

#[test]
fn what_has_no_price_has_no_cost_and_not_one_of_zero() {
    let volume = |name: &str, class: &str| {
        let claim = format!("storageClassName: {class}, claimRef: {{namespace: shop, name: {name}}}");
        yaml(&format!(
            "{{kind: PersistentVolume, metadata: {{name: {name}}}, spec: {{capacity: {{storage: 730Gi}}, {claim}}}}}"
        ))
    };
    let more = [node("odd", "b", 3), pod("web", "odd", "3"), volume("data", "fast"), volume("logs", "other")];
    let folder = teams(more, "bill: {volumes: {fast: 0.1}}");
    let run = folder.json("run s.yaml --bill-csv b.csv --by pool --label team --csv o.csv");
    let items = rows(&folder, "b.csv");
    let unpriced = items.iter().filter(|row| row["x_CostStatus"] == "unpriced");
    let cells = Vec::from_iter(unpriced.map(|row| ["x_Item", "BilledCost", "x_NodeHours"].map(|column| &row[column])));
    assert_eq!(cells, [["pods", "", "0.5"], ["idle", "", "0.5"], ["volumes", "", ""]]);
    assert_near(&sum(&items, "BilledCost", &[("x_Item", "volumes"), ("x_Label_team", "retail")]), 0.1);
    assert_near(&sum(&items, "BilledCost", &[]), run["bill"]["total"].as_f64().unwrap());
    let last = rows(&folder, "o.csv").pop().unwrap();
    assert_eq!([&last["unpriced_nodes"], &last["unpriced_node_hours"], &last["cost_status"]], ["1", "1", "partial"]);
}

#[test]
fn a_fleets_items_name_their_cluster() {
    let folder = Folder::new();
    let run = folder.json(&format!("run {} --bill-csv b.csv --csv o.csv", shipped("scenarios/fleet-failover.yaml")));
    let (items, total) = (rows(&folder, "b.csv"), run["bill"]["total"].as_f64().unwrap());
    assert_near(&sum(&items, "BilledCost", &[]), total);
    assert_eq!(rows(&folder, "o.csv").pop().unwrap()["billed_cost"], total.to_string());
    for (name, member) in run["clusters"].as_object().unwrap() {
        let own = member["bill"]["total"].as_f64().or(member["totalCost"].as_f64());
        assert_near(&sum(&items, "BilledCost", &[("x_Cluster", name)]), own.unwrap());
    }
}

#[test]
fn bad_options_are_refused() {
    let folder = teams([], "");
    folder.refuses("run s.yaml --label team", &["--bill-csv"]);
    folder.refuses("run s.yaml --bill-csv b.csv --by team", &["namespace", "--label team"]);
    folder.refuses("run s.yaml --bill-csv b.csv --label team=retail", &["key of a label"]);
    folder.refuses("run s.yaml --bill-csv b.csv --csv b.csv", &["the same file"]);
    for period in ["0s", "90m"] {
        folder.refuses(&format!("run s.yaml --bill-csv b.csv --period {period}"), &["whole hours"]);
    }
}
