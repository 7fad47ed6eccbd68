//! The command must be an observed one, with its saving, and the pods named for a launch must add up to its claim.

use super::*;

#[test]
fn plan_consolidate_agrees_with_karpenter() {
    suite("consolidate", 125, judge);
}

fn thousandths(quantity: &Value) -> u64 {
    let (number, unit) = text(quantity).split_at(text(quantity).trim_end_matches(char::is_alphabetic).len());
    let scales = [("m", 1), ("", 1000), ("Ki", 1000 << 10), ("Mi", 1000 << 20), ("Gi", 1000 << 30)];
    number.parse::<u64>().unwrap() * scales.iter().find(|scale| scale.0 == unit).unwrap().1
}

fn price(case: &Value, node: &Value) -> f64 {
    let labels = &of_kind(case, "Node").find(|it| it["metadata"]["name"] == *node).unwrap()["metadata"]["labels"];
    let kind =
        list(&case["prices"]).iter().find(|it| it["name"] == labels["node.kubernetes.io/instance-type"]).unwrap();
    let is_met = |need: &Value| list(&need["values"]).contains(&labels[text(&need["key"])]);
    let offering = list(&kind["offerings"]).iter().find(|it| list(&it["Requirements"]).iter().all(is_met));
    offering.unwrap()["Price"].as_f64().unwrap()
}

fn summary(command: &Value, saving: f64, requests: impl Fn(&Value) -> [u64; 3]) -> String {
    let launches = sorted(list(&command["launch"]).iter().map(|new| (offering(new), requests(new))));
    let nodes = sorted(list(&command["nodes"]).iter().map(text));
    format!(
        "{} {} {nodes:?} {launches:?}, saving {}",
        command["action"],
        command["reason"],
        (saving * 1e6).round() as i64
    )
}

fn judge(case: &Value, folder: &Folder) -> Verdict {
    let inputs =
        format!("--snapshot snapshot.json --prices prices.json --now {}{}", text(&case["now"]), settings(case));
    let answer = folder.json(&format!("plan consolidate {inputs}"));
    let ours = summary(&answer, answer["saving"].as_f64().unwrap(), |new| {
        let moves = |pod: &&Value| pod["spec"].get("nodeName").is_none_or(|node| list(&answer["nodes"]).contains(node));
        let pods = of_kind(case, "Pod").filter(moves).filter(|pod| list(&new["pods"]).contains(&pod_name(pod).into()));
        let specs = pods.chain(of_kind(case, "DaemonSet").map(|set| &set["spec"]["template"])).map(|pod| &pod["spec"]);
        let containers = || specs.clone().flat_map(|spec| list(&spec["containers"]));
        let sum = |name: &str| containers().map(|it| thousandths(&it["resources"]["requests"][name])).sum();
        [sum("cpu"), sum("memory"), specs.clone().count() as u64 * 1000]
    });
    let real = list(&case["expected"]["outcomes"]).iter().map(|command| {
        let removed: f64 = list(&command["nodes"]).iter().map(|node| price(case, node)).sum();
        let added: f64 = list(&command["launch"]).iter().filter_map(|new| new["price"].as_f64()).sum();
        summary(command, removed - added, |new| {
            ["cpu", "memory", "pods"].map(|name| thousandths(&new["requests"][name]))
        })
    });
    one_of(ours, real)
}
