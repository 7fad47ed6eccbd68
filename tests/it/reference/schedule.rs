//! Verdicts, scores and victims must be the recorded ones. The pick among equal totals is free.

use super::*;

#[test]
fn explain_pod_agrees_with_kube_scheduler() {
    suite("schedule", 310, judge);
}

fn judge(case: &Value, folder: &Folder) -> Verdict {
    folder.write("scheduler.json", case["schedulerConfig"].to_string());
    let config = case.get("schedulerConfig").map_or("", |_| "--scheduler-config scheduler.json");
    let answer = folder
        .json(&format!("explain pod {} --snapshot snapshot.json --prices prices.json {config}", text(&case["pod"])));
    let real = &case["expected"];
    if real["gated"] == true {
        one_of(entries(&answer["nodes"]).any(|(_, node)| node["feasible"] == true), [false])?;
    } else {
        let verdicts = |of: &Value| {
            sorted(
                entries(&of["nodes"]).map(|(name, node)| format!("{name} {} {}", node["feasible"], node["rejectedBy"])),
            )
        };
        one_of(verdicts(&answer), [verdicts(real)])?;
    }
    for (name, scored) in entries(&real["nodes"]).filter(|(_, node)| node.get("scores").is_some()) {
        let points = |node: &Value| {
            let earned = entries(&node["scores"]).filter(|score| score.1 != 0).map(|score| format!("{score:?}"));
            (name, node["total"].as_i64(), sorted(earned))
        };
        one_of(points(&answer["nodes"][name]), [points(scored)])?;
    }
    let feasible = entries(&real["nodes"]).filter(|(_, node)| node["feasible"] == true);
    let highest = feasible.clone().map(|(_, node)| node["total"].as_i64()).max();
    let best =
        feasible.filter(|(_, node)| Some(node["total"].as_i64()) == highest).map(|(name, _)| Some(name.as_str()));
    one_of(answer["chosen"].as_str(), best.chain(highest.is_none().then_some(None)))?;
    let [ours, real] = [&answer, real]
        .map(|of| (&of["preemption"]["node"], sorted(list(&of["preemption"]["victims"]).iter().map(text))));
    one_of(ours, [real])
}
