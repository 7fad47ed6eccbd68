//! The launches and the pods left over must be those of an observed pass. Pods of one group are interchangeable.

use super::*;

#[test]
fn plan_provision_agrees_with_karpenter() {
    suite("provision", 152, judge);
}

fn group(pod: &str) -> &str {
    pod.rsplit_once('-').map_or(pod, |parts| parts.0)
}

fn judge(case: &Value, folder: &Folder) -> Verdict {
    let answer =
        folder.json(&format!("plan provision --snapshot snapshot.json --prices prices.json{}", settings(case)));
    let planned = list(&answer["launch"]).iter().flat_map(|node| list(&node["pods"])).map(text);
    let left = || entries(&answer["unschedulable"]).map(|(pod, _)| pod.as_str());
    let mut pending: Vec<_> =
        of_kind(case, "Pod").filter(|pod| text(&pod["spec"]["nodeName"]).is_empty()).map(pod_name).collect();
    for pod in planned.chain(left()) {
        pending.swap_remove(
            pending.iter().position(|it| it == pod).ok_or(format!("{pod} is not pending, or named twice"))?,
        );
    }
    let ours = list(&answer["launch"])
        .iter()
        .map(|node| (offering(node), sorted(list(&node["pods"]).iter().map(text).map(group))));
    let real = list(&case["expected"]["outcomes"]).iter().map(|outcome| {
        let launches = list(&outcome["launch"]).iter().map(|node| {
            let pods = entries(&node["pods"])
                .flat_map(|(group, count)| vec![group.as_str(); count.as_u64().unwrap() as usize]);
            (offering(node), sorted(pods))
        });
        (sorted(launches), sorted(list(&outcome["unschedulable"]).iter().map(text).map(group)))
    });
    one_of((sorted(ours), sorted(left().map(group))), real)
}
