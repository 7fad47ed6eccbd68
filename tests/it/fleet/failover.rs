//! A cluster fails or is tainted: tolerations, graceful eviction, and the way back.

use serde_json::{Value, json};

use super::{EVENLY, WEB, binding, cluster, fleet, homes, logged};
use crate::small::warns;
use crate::support::Folder;
use crate::world::{Patch, each, yaml};

const FAILS: &str = "{at: 10m, clusterFails: {cluster: a, for: 10m}}";
const TAINTED: &str = "{at: 10m, taint: {cluster: a, key: repair, effect: NoExecute}}";

fn pair(cpus_of_b: u32, binding: Value, events: &str) -> Folder {
    fleet(
        [cluster("a", 4), cluster("b", cpus_of_b), binding],
        &format!("fleet: {{failover: true}}, events: [{events}]"),
    )
}

fn tolerating(seconds: u32) -> Value {
    let toleration = format!("{{operator: Exists, effect: NoExecute, tolerationSeconds: {seconds}}}");
    binding(EVENLY, 4).with(&format!("spec: {{placement: {{clusterTolerations: [{toleration}]}}}}"))
}

#[test]
fn replicas_do_not_return_until_a_rebalance() {
    let folder = pair(4, binding(EVENLY, 4), &format!("{FAILS}, {{at: 50m, rebalance: {{}}}}"));
    let (even, moved) = (json!({"a": 2, "b": 2}), json!({"b": 4}));
    assert_eq!(["9m", "15m", "49m", "1h"].map(|at| homes(&folder, at)), [even.clone(), moved.clone(), moved, even]);
    let plan = folder.json("plan fleet s.yaml --at 40m");
    assert_eq!(each(&plan["explanations"][0]["ifRebalanced"][0]["clusters"], "replicas"), json!([2, 2]));
}

#[test]
fn a_toleration_delays_the_move_and_can_outlast_the_failure() {
    // A failure is noticed after 40 s.
    for (binding, below, failovers) in
        [(binding(EVENLY, 4), 40.0, 1), (tolerating(120), 160.0, 1), (tolerating(900), 600.0, 0)]
    {
        let run = pair(4, binding, FAILS).json("run s.yaml");
        assert_eq!((run["secondsBelowDesired"].as_f64(), &run["failovers"]), (Some(below), &json!(failovers)));
        assert_eq!(run["bindings"][WEB]["largestShortfall"], 2);
    }
}

#[test]
fn without_failover_nothing_moves() {
    let folder = pair(4, binding(EVENLY, 4), FAILS);
    let run = folder.json("run s.yaml --duration 19m --set fleet.failover=false");
    assert_eq!(
        (&run["bindings"][WEB]["clusters"], &run["end"]["runningReplicas"]),
        (&json!({"a": 2, "b": 2}), &json!(2))
    );
    assert!(folder.text("run s.yaml").contains("assumed to get a NoExecute taint"));
}

#[test]
fn failover_is_off_unless_the_dump_shows_it() {
    let moves =
        |more: Option<&str>, scenario: &str| {
            let policy = more.map(|effect| yaml(&format!(
            "{{kind: ClusterTaintPolicy, metadata: {{name: p}}, spec: {{taints: [{{key: down, effect: {effect}}}], \
             addOnConditions: [{{conditionType: Ready, operator: NotIn, statusValues: ['True']}}]}}}}"
        )));
            let objects = [cluster("a", 4), cluster("b", 4), binding(EVENLY, 4)].into_iter().chain(policy);
            let run = fleet(objects, &format!("events: [{FAILS}], {scenario}")).json("run s.yaml");
            (run["failovers"] == 1, warns(&run, "Failover is off"))
        };
    assert_eq!([moves(None, ""), moves(Some("NoSchedule"), "")], [(false, true); 2]);
    assert_eq!(
        [moves(Some("NoExecute"), ""), moves(Some("NoExecute"), "fleet: {failover: false}")],
        [(true, false), (false, false)]
    );
}

#[test]
fn a_taints_date_and_a_suppressed_deletion_count() {
    let tainted =
        cluster("a", 4).with("spec: {taints: [{key: x, effect: NoExecute, timeAdded: '2026-03-02T11:50:00Z'}]}");
    let placed = tolerating(900)
        .with("metadata: {annotations: {policy.karmada.io/applied-placement: same}}")
        .with("spec: {clusters: [{name: a, replicas: 2}, {name: b, replicas: 2}]}");
    let folder = fleet([tainted, cluster("b", 4), placed], "now: 2026-03-02T12:00:00Z");
    assert_eq!(logged(&folder, "evict")[0].0, 300.0);
    let running = |suppressed| {
        let task = format!("{{fromCluster: a, replicas: 2, suppressDeletion: {suppressed}}}");
        let moved = binding(EVENLY, 4)
            .with(&format!("spec: {{clusters: [{{name: b, replicas: 4}}], gracefulEvictionTasks: [{task}]}}"));
        fleet([cluster("a", 4), cluster("b", 4), moved], "").json("run s.yaml")["end"]["runningReplicas"].take()
    };
    assert_eq!([running(true), running(false)], [6, 4]);
}

#[test]
fn old_replicas_stay_until_the_new_run_or_time_is_up() {
    let purged = |cpus_of_b| logged(&pair(cpus_of_b, binding(EVENLY, 4), TAINTED), "purge");
    assert_eq!(purged(4), [(600.0, "it is healthy in its other clusters".into())]);
    assert_eq!(purged(3), [(1200.0, "the time for a graceful eviction ran out".into())]);
    let run = pair(3, binding(EVENLY, 4), TAINTED).json("run s.yaml");
    assert_eq!([15, 25].map(|minute| run["series"][minute]["runningReplicas"].clone()), [5, 3]);
}

#[test]
fn resilience_loses_each_cluster_in_turn() {
    // Only `a` has room for all four, and none goes back to it unasked.
    let answer = pair(2, binding(EVENLY, 4), "").json("resilience s.yaml");
    assert_eq!(
        [each(&answer["cases"], "lost"), each(&answer["cases"], "verdict")],
        [json!(["a", "b"]), json!(["stuck", "heals"])]
    );
    assert_eq!(answer["cases"][1]["recoveredAfterSeconds"], 40.0);
}
