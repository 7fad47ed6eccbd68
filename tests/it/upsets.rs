//! The events that break things or change them: outages, reclaims, rollouts, patches, prices and multipliers.

use serde_json::{Value, json};

use crate::small::{series, warns};
use crate::support::Folder;
use crate::world::*;

/// Two pods of `web`, each alone on a small node of pool `main`, in zones a and b.
pub fn pair() -> Vec<Value> {
    let (one, two) = (replica("web-1", "one", "1500m"), replica("web-2", "two", "1500m"));
    let web = workload("Deployment", pod("web", "", "1500m"), 2);
    let idle = pool("main").with("spec: {disruption: {consolidationPolicy: WhenEmpty}}");
    vec![idle, pooled("one", "a", 2, "main"), pooled("two", "b", 2, "main"), web, one, two]
}

pub fn on_spot(objects: Vec<Value>) -> impl Iterator<Item = Value> {
    objects.into_iter().map(|object| match object["kind"].as_str() {
        Some("Node") => object.with("metadata: {labels: {karpenter.sh/capacity-type: spot}}"),
        Some("NodePool") => object.with("spec: {template: {spec: {requirements: []}}}"),
        _ => object,
    })
}

pub fn after(objects: impl IntoIterator<Item = Value>, events: &str) -> Folder {
    world(objects, &format!("events: [{events}]"))
}

#[test]
fn a_pod_on_a_dead_node_is_pending_until_its_toleration_ends() {
    let folder = after(pair(), "{at: 10m, zoneOutage: {zone: a, for: 30m}}");
    let run = folder.json("run s.yaml --step 5m --duration 20m");
    assert_eq!((series(&run, "runningPods"), series(&run, "pendingPods")), (vec![2, 2, 1, 1, 2], vec![0, 0, 1, 1, 0]));
    assert_eq!(each(&decisions(&folder, "", "evict"), "seconds"), json!([600 + 50 + 300]));
    assert!(!decisions(&folder, "", "launch")[0]["reason"].as_str().unwrap().contains(" in a,"));
}

#[test]
fn a_short_outage_moves_nothing() {
    let run = after(pair(), "{at: 10m, zoneOutage: {zone: a, for: 4m}}").json("run s.yaml --check");
    assert_eq!([&run["evictions"], &run["launches"], &run["end"]["runningPods"]], [0, 0, 2]);
}

#[test]
fn failing_launches_leave_the_nodes_alone() {
    let events =
        ["a", "b", "c"].map(|zone| format!("{{at: 0, zoneOutage: {{zone: {zone}, for: 30m, launchesOnly: true}}}}"));
    let folder = after(pair(), &format!("{}, {{at: 1m, scale: {{workload: web, replicas: 3}}}}", events.join(", ")));
    assert_eq!(series(&folder.json("run s.yaml --step 20m --check"), "runningPods"), [2, 2, 3, 3]);
}

#[test]
fn the_shop_loses_a_zone_and_recovers() {
    let folder = Folder::with_shop();
    folder.write("s.yaml", "{snapshot: shop.json.gz, prices: prices.json, duration: 50m, events: [{at: 5m, zoneOutage: {zone: us-east-1a, for: 30m}}]}");
    let run = folder.json("run s.yaml");
    let in_zone = |minute: usize| run["series"][minute]["zones"]["us-east-1a"]["pods"].as_u64().unwrap();
    assert!((5..35).all(|minute| in_zone(minute) == 0) && in_zone(4) > 100 && in_zone(50) > 50);
    assert_eq!(run["end"]["pendingPods"], 3);
}

#[test]
fn a_reclaim_ends_a_node_in_two_minutes_whatever_its_pdb() {
    let pdb = yaml("{kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 0, selector: {}}}");
    let folder = after(on_spot(pair()).chain([pdb]), "{at: 10m, spotReclaim: {zone: a}}");
    assert_eq!(each(&decisions(&folder, "", "terminate"), "seconds"), json!([720]));
    assert_eq!(folder.json("run s.yaml")["end"]["runningPods"], 2);
}

#[test]
fn spot_that_is_sold_out_falls_back_on_demand() {
    let folder = after(on_spot(pair()), "{at: 10m, spotReclaim: {for: 2h}}");
    let launches = each(&decisions(&folder, "", "launch"), "reason").to_string();
    assert!(launches.contains("on-demand") && !launches.contains("spot"), "{launches}");
}

#[test]
fn reclaims_come_at_their_rate_and_alike_in_variants() {
    let folder = world(
        on_spot(pair()),
        "spot: {meanLifetime: 1h}, duration: 100h, variants: {slow: {set: {karpenter.nodeStartup: 90s}}}",
    );
    let times = |arguments| each(&decisions(&folder, arguments, "drain"), "seconds");
    let (usual, slow) = (times(""), times("--variant slow"));
    assert!((70..260).contains(&usual.as_array().unwrap().len()), "{usual}");
    assert_eq!(usual[0], slow[0]);
}

#[test]
fn a_price_change_reaches_running_nodes() {
    let run =
        after(pair(), "{at: 30m, priceChange: {zone: a, instanceType: 'c*', factor: 3}}").json("run s.yaml --check");
    assert_eq!((&run["totalCost"], &run["end"]["costPerHour"]), (&json!(0.3), &json!(0.4)));
}

#[test]
fn a_rollout_surges_or_makes_room_as_told() {
    let launches = |limits| {
        let run = after(pair(), &format!("{{at: 1m, rollout: {{workload: web, {limits}}}}}"))
            .json("run s.yaml --step 10s --check");
        (
            series(&run, "runningPods").into_iter().min().unwrap(),
            run["end"]["runningPods"].clone(),
            run["evictions"].clone(),
        )
    };
    assert_eq!(launches("maxSurge: 1, maxUnavailable: 0"), (2, json!(2), json!(0)));
    assert_eq!(launches("maxSurge: 0, maxUnavailable: 1"), (1, json!(2), json!(0)));
}

#[test]
fn a_patch_drifts_nodes_only_through_the_template_or_the_requirements() {
    let drifted = |merge| {
        let folder =
            after(pair(), &format!("{{at: 1m, patch: {{kind: NodePool, name: main, merge: {{spec: {merge}}}}}}}"));
        decisions(&folder, "", "terminate").as_array().unwrap().len()
    };
    assert_eq!(drifted("{disruption: {consolidateAfter: 10m}, weight: 5}"), 0);
    assert_eq!(drifted("{template: {metadata: {labels: {team: x}}}}"), 2);
    assert_eq!(drifted("{template: {metadata: {annotations: {note: x}}}}"), 2);
    assert_eq!(
        drifted(&format!("{{template: {{spec: {{requirements: [{{key: {ZONE}, operator: NotIn, values: [a]}}]}}}}}}")),
        1
    );
}

#[test]
fn patches_to_pods_and_nodes_free_or_clear_a_node() {
    let guarded =
        replica("web-1", "big", "100m").with("metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}");
    let objects = [pool("main"), pooled("big", "a", 8, "main"), guarded];
    let free = "{at: 30m, patch: {kind: pod, name: web-1, merge: {metadata: {annotations: {karpenter.sh/do-not-disrupt: null}}}}}";
    let run = after(objects, free).json("run s.yaml --step 20m --check");
    assert_eq!(each(&run["series"], "costPerHour"), json!([0.4, 0.4, 0.1, 0.1]));
    let taint = "{at: 1m, patch: {kind: Node, name: one, merge: {spec: {taints: [{key: x, effect: NoExecute}]}}}}";
    assert_eq!(each(&decisions(&after(pair(), taint), "", "evict"), "reason"), json!(["Expelled"]));
}

#[test]
fn a_drain_leaves_an_unmanaged_node_standing() {
    let objects = [node("one", "a", 2), node("two", "b", 2), replica("web-1", "one", "1")];
    let run = after(objects, "{at: 1m, drain: {node: one}}, {at: 2m, cordon: {zone: c}}").json("run s.yaml --check");
    assert_eq!((each(&run["end"]["zones"], "pods"), &run["end"]["nodes"]), (json!([0, 1]), &json!(2)));
    assert!(warns(&run, "\"cordon the nodes in c\" found no such node"));
}

#[test]
fn multipliers_reach_later_scaling_and_arrivals() {
    let events =
        "events: [{at: 0, multiply: {replicas: 2, requests: 0.25}}, {at: 30m, scale: {workload: web, replicas: 3}}]";
    let folder = world(pair(), events);
    let run = folder.json("run s.yaml --step 20m --check --save-snapshot end.json");
    assert_eq!(series(&run, "runningPods")[1..], [4, 6, 6]);
    assert_eq!(folder.json("inspect --snapshot end.json")["requested"]["cpuMilli"], 6 * 375);
    folder.write("t.csv", "name,start,end,cpu,memory\na,0,,1,1Gi\nb,0,,1,1Gi");
    assert_eq!(folder.json("run s.yaml --trace t.csv --check")["end"]["runningPods"], 10);
}

#[test]
fn a_setting_changes_in_the_middle_of_a_run() {
    let objects = [pool("main"), pooled("big", "a", 8, "main")];
    let folder =
        world(objects, "karpenter: {consolidation: false}, events: [{at: 30m, set: {karpenter.consolidation: true}}]");
    assert_eq!(series(&folder.json("run s.yaml --step 20m --check"), "nodes"), [1, 1, 0, 0]);
}

#[test]
fn slips_in_events_are_refused_by_name() {
    for (event, message) in [
        ("zoneOutage: {zone: d}", "there is no zone d"),
        ("stockOut: {instanceType: m5.large}", "neither the prices nor a node have m5.large"),
        ("drain: {node: three}", "there is no node three"),
        ("patch: {kind: NodePool, name: mian, merge: {}}", "there is no NodePool mian; there are [main]"),
        (
            "patch: {kind: NodePool, name: main, merge: {spec: {disruption: {consolidateAftr: 1m}}}}",
            "has no spec.disruption.consolidateAftr",
        ),
        (
            "patch: {kind: NodePool, name: main, merge: {spec: {disruption: {consolidateAfter: soon}}}}",
            "not a duration",
        ),
        ("patch: {kind: Deployment, name: web, merge: {spec: {replicas: 1000000000}}}", "over the limit"),
        ("every: 1s, multiply: {replicas: 2}", "the limit is"),
        ("every: 1s, multiply: {replicas: 1.01}", "the limit is"),
        ("patch: {kind: Deployment, name: web, merge: {spec: null}}", "its pods have no containers"),
        ("patch: {kind: Deployment, name: web, merge: {spec: {template: {metadata: null}}}}", "does not match"),
        ("set: {karpenter.nodeStartp: 1m}", "did you mean `nodeStartup`"),
    ] {
        after(pair(), &format!("{{at: 1m, {event}}}")).refuses("run s.yaml", &[message]);
    }
}
