//! `forecast`.

use serde_json::{Value, json};

use crate::autoscaler::cluster;
use crate::demand::{hpa, service};
use crate::world::*;

/// Each as its month and its kind. `web` has 4 pods today, and at 10% a month 4 × 1.1ⁿ, rounded.
fn breaks(objects: Vec<Value>, scenario: &str) -> Vec<(u64, String)> {
    let forecast = world(objects, scenario).json("forecast s.yaml --growth 10% --seeds 1");
    let all = forecast["breaks"].as_array().unwrap().iter();
    all.map(|own| (own["month"].as_u64().unwrap(), own["by"].as_str().unwrap().into())).collect()
}

#[test]
fn each_limit_is_named_in_the_month_that_reaches_it() {
    let with = |object: Value| [service(4), vec![system_node(), object]].concat();
    // Month 6 has 7.09 pods, and month 7 has 7.79.
    let quota = yaml("{kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: 7}}}");
    assert_eq!(breaks(with(quota), "karpenter: {consolidation: false}"), [(7, "resourceQuota".into())]);
    // Month 9 asks for 9.43 replicas, and so for 10.
    assert_eq!(breaks(with(hpa(9, 50, "500m")), ""), [(9, "maxReplicas".into())]);
    // Month 7 has 7.79 pods, and month 8 has 8.57.
    let limited = [pool("main").with("spec: {limits: {cpu: 8}}"), pooled("big", "a", 8, "main")];
    let pods = (0..4).map(|at| replica(&format!("web-{at}"), "big", "1"));
    let found = breaks(limited.into_iter().chain(pods).collect(), "karpenter: {consolidation: false}");
    assert!(found.contains(&(8, "nodePool".into())), "{found:?}");
}

#[test]
fn fixed_groups_lose_a_zone_first_and_then_fill_up() {
    // Two nodes hold 8 pods and one holds 4. Month 4 has 4.39 of them, month 5 has 4.83, and month 11 has 8.56.
    let found = breaks(cluster()[..5].to_vec(), "");
    assert_eq!(found, [(5, "zoneLoss".into()), (5, "zoneLoss".into()), (11, "fixedGroup".into())]);
}

#[test]
fn the_text_the_page_and_the_csv_agree_and_a_held_back_bill_is_a_least_one() {
    let folder = world(cluster(), "nodeGroups: groups.yaml");
    let text = folder
        .write("groups.yaml", "[{name: main, max: 3}]")
        .text("forecast s.yaml --growth 20% --months 5 --seeds 2 --csv o.csv --html o.html");
    // Three nodes hold 12 pods. Month 4 has 12.44 of them, and month 5 has 14.93.
    let first = "month 5 (2026-08), the maximum of node group main holds back default/web";
    assert_mentions(&text, &["the bill goes from 365 USD a month to at least 511 USD in 2026-08", first]);
    assert_mentions(folder.read("o.html"), &[first]);
    let csv = folder.read("o.csv");
    assert!(csv.starts_with("month,date,factor,bill,bill_low,bill_high,nodes,") && csv.lines().count() == 7, "{csv}");
    assert_eq!(
        each(&folder.json("forecast s.yaml --growth 20% --months 2 --seeds 1")["months"], "factor"),
        json!([1.0, 1.2, 1.44])
    );
    folder.refuses("forecast s.yaml --growth 5", &["a rate such as 5%"]);
    folder.refuses("forecast s.yaml --growth 900%", &["month 12 of --growth"]);
}
