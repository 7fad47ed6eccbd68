//! The scale-up must be an observed one. Removals combine in too many ways to list, so each node's verdict is judged by itself.

use super::*;

#[test]
fn plan_autoscale_agrees_with_cluster_autoscaler() {
    suite("autoscale", 150, judge);
}

/// The pods of one app are interchangeable.
fn growth(result: &Value) -> String {
    let groups = sorted(list(&result["scaleUp"]).iter().map(|entry| format!("{} +{}", entry["group"], entry["nodes"])));
    let apps = sorted(
        list(&result["unschedulable"]).iter().map(|pod| text(pod).rsplit_once('-').map_or(text(pod), |(app, _)| app)),
    );
    format!("{groups:?}, and no group for {apps:?}")
}

fn verdict(result: &Value, node: &Value) -> String {
    let blocked =
        list(&result["blocked"]).iter().find(|entry| entry["node"] == *node).map(|entry| text(&entry["reason"]));
    format!(
        "{node}: {}",
        if list(&result["unneeded"]).contains(node) { "unneeded" } else { blocked.unwrap_or("not looked at") }
    )
}

fn judge(case: &Value, folder: &Folder) -> Verdict {
    folder.write("groups.yaml", case["nodeGroups"].to_string());
    let inputs =
        format!("--snapshot snapshot.json --node-groups groups.yaml --prices prices.json --now {}", text(&case["now"]));
    let (ours, real) =
        (folder.json(&format!("plan autoscale {inputs}{}", settings(case))), list(&case["expected"]["outcomes"]));
    one_of(growth(&ours), real.iter().map(growth))?;
    for node in of_kind(case, "Node").map(|node| &node["metadata"]["name"]) {
        one_of(verdict(&ours, node), real.iter().map(|outcome| verdict(outcome, node)))?;
    }
    one_of(list(&ours["unneeded"]).len(), real.iter().map(|outcome| list(&outcome["unneeded"]).len()))
}
