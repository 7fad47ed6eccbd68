//! A cost that lacks some prices says so, and decides nothing.

use serde_json::{Value, json};

use crate::support::Folder;
use crate::world::*;

fn strange(name: &str) -> Value {
    node(name, "b", 2).with("metadata: {labels: {node.kubernetes.io/instance-type: z9}}")
}

const LEAVES: &str = "events: [{at: 10m, delete: {kind: Node, name: odd}}]";

fn partly(scenario: &str) -> Folder {
    world([node("one", "a", 2), strange("odd")], scenario)
}

#[test]
fn with_nothing_priced_the_cost_is_unknown() {
    let folder = world([strange("odd")], "variants: {slow: {set: {pods.startup: 1m}}}");
    for command in [
        "inspect --snapshot cluster.json --prices prices.json",
        "run s.yaml",
        "compare s.yaml",
        "sweep s.yaml --vary pods.startup=1s,2s",
        "recommend s.yaml",
        "resilience s.yaml --for 10m",
    ] {
        let (text, answer) = (folder.text(command), folder.json(command));
        assert_mentions(&text, &["The cost is unknown, with 1 node unpriced."]);
        assert!(!text.contains("0.00"), "{command}: {text}");
        assert_eq!([&answer["costStatus"], &answer["currency"]], ["unknown", "USD"], "{command}");
    }
    folder.text("run s.yaml --html page.html");
    assert_mentions(folder.read("page.html"), &["The cost of the cluster is unknown."]);
}

#[test]
fn a_node_that_was_unpriced_for_a_while_fails_every_expectation_of_cost() {
    let metrics = ["totalCost", "bill.monthly", "cost.idle", "end.nodes"]
        .map(|metric| format!("{{metric: {metric}, atMost: 1000}}"));
    let folder = partly(&format!("{LEAVES}, expect: [{}]", metrics.join(", ")));
    let output = folder.run("run s.yaml --json");
    let run: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), each(&run["expect"], "met")), (Some(1), json!([false, false, false, true])));
    assert_eq!(
        json!([run["totalCost"], run["costStatus"], run["unpricedNodes"], run["end"]["unpricedNodes"]]),
        json!([0.1, "partial", 1, 0])
    );
    assert_mentions(
        String::from_utf8_lossy(&folder.run("run s.yaml").stdout),
        &["1h cost at least 0.10 USD", "leave out 1 node"],
    );
}

#[test]
fn costs_compare_only_with_the_same_unpriced_nodes() {
    let variants = "variants: {
        fewer: {events: [{at: 0s, delete: {kind: Node, name: odd}}]},
        deal: {set: {bill.discount: 50%}}}";
    let folder = partly(variants);
    assert_eq!(each(&folder.json("compare s.yaml --seeds 1")["variants"], "costsCompare"), json!([true, true, false]));
    assert_mentions(
        folder.text("compare s.yaml --seeds 1"),
        &["fewer differs in cost by an unknown amount", "deal costs 0.05 USD less"],
    );
    let sweep = folder.json("sweep s.yaml --vary variant=fewer,deal --csv sweep.csv");
    assert_eq!(each(&sweep["points"], "best"), json!([false, false]));
    assert_mentions(folder.read("sweep.csv"), &["currency,cost_status,unpriced_nodes", "USD,partial,1"]);
}
