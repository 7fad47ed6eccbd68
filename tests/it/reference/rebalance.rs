//! The victims must be those of an observed pass, up to swapping pods or places that only their names tell apart.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

#[test]
fn plan_rebalance_agrees_with_the_descheduler() {
    suite("rebalance", 104, judge);
}

/// Zones, unless something in the case looks at single nodes.
fn place_key(case: &Value) -> &'static str {
    let plugins = list(&case["policy"]["profiles"]).iter().flat_map(|it| list(&it["plugins"]["balance"]["enabled"]));
    let constraints = of_kind(case, "Pod").flat_map(|pod| list(&pod["spec"]["topologySpreadConstraints"]));
    let in_play: BTreeSet<_> = plugins.chain(constraints.map(|it| &it["topologyKey"])).map(text).collect();
    let is_zonal = in_play == ["RemovePodsViolatingTopologySpreadConstraint", ZONE].into();
    if is_zonal && case["policy"].get("maxNoOfPodsToEvictPerNode").is_none() { ZONE } else { HOST }
}

fn anonymous(object: &Value, labels: &[&str]) -> String {
    let (mut object, meta) = (object.clone(), &object["metadata"]);
    let kept = entries(&meta["labels"]).filter(|label| !labels.contains(&label.0.as_str())).collect::<Vec<_>>();
    object["metadata"] = json!([
        kept,
        meta["namespace"],
        meta["annotations"],
        meta["ownerReferences"],
        meta["deletionTimestamp"].is_null()
    ]);
    object["spec"]["nodeName"] = Value::Null;
    object.to_string()
}

/// For each place: its kinds of node, and its pods, each with the plugin that evicts it.
fn pattern(case: &Value, evictions: &[Value]) -> String {
    let (key, mut places) = (place_key(case), BTreeMap::<_, (BTreeSet<_>, Vec<_>)>::new());
    for node in of_kind(case, "Node") {
        let (kinds, pods) = places.entry(node["metadata"]["labels"][key].as_str()).or_default();
        kinds.insert(anonymous(node, &[key, HOST]));
        for pod in of_kind(case, "Pod").filter(|pod| pod["spec"]["nodeName"] == node["metadata"]["name"]) {
            let own = evictions.iter().filter(|it| it["pod"] == pod_name(pod) && it["node"] == pod["spec"]["nodeName"]);
            pods.push((anonymous(pod, &[]), own.map(|it| text(&it["plugin"])).collect::<String>()));
        }
    }
    let places = sorted(places.into_iter().map(|(name, (kinds, pods))| (name.is_none(), kinds, sorted(pods))));
    format!("{} {places:?}", evictions.len())
}

fn judge(case: &Value, folder: &Folder) -> Verdict {
    folder.write("policy.json", case["policy"].to_string());
    let answer = folder.json(&format!(
        "plan rebalance --snapshot snapshot.json --prices prices.json --descheduler policy.json --now {}",
        text(&case["now"])
    ));
    let outcomes = list(&case["expected"]["outcomes"]);
    one_of(pattern(case, list(&answer["evict"])), outcomes.iter().map(|outcome| pattern(case, list(&outcome["evict"]))))
        .map_err(|_| format!("{}, and a real pass evicted {}", answer["evict"], outcomes[0]["evict"]))
}
