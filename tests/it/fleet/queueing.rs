//! Which changes make Karmada's scheduler look at a binding again. The real one was seen to do all in the first four tests.

use serde_json::{Value, json};

use super::{BY_ROOM, DUPLICATED, EVENLY, WEB, binding, cluster, fleet, homes, logged};
use crate::support::Folder;
use crate::world::Patch;

const STOPS_MATCHING: &str = "relabel: {cluster: b, labels: {env: test}}";
const STARTS_MATCHING: &str = "relabel: {cluster: other, labels: {env: prod}}";
const LOSES_ITS_TAINT: &str = "untaint: {cluster: tainted, key: repair}";
const IS_TAINTED: &str = "taint: {cluster: b, key: repair, effect: NoExecute}";
const GAINS_ROOM: &str =
    "patch: {kind: Cluster, name: b, merge: {status: {resourceSummary: {allocatable: {cpu: 40}}}}}";
const JOINS: &str = "clusterJoins: {cluster: new}";
const TERMINATES: &str = "clusterLeaves: {cluster: b}";
const DISAPPEARS: &str = "clusterLeaves: {cluster: b, abruptly: true}";

/// Clusters `a` and `b`, of 4 CPUs, match if `env` is prod. The event is at 10m, and the scheduler runs alone.
fn upon(event: &str, env: &str, binding: Value) -> Folder {
    let label = format!("metadata: {{labels: {{env: {env}}}}}");
    let mut objects = vec![cluster("a", 4).with(&label), cluster("b", 4).with(&label), binding];
    objects.push(cluster("other", 40).with("metadata: {labels: {env: test}}"));
    objects.push(cluster("tainted", 40).with("spec: {taints: [{key: repair, effect: NoSchedule}]}"));
    objects.extend(event.contains(JOINS).then(|| cluster("new", 40)));
    fleet(objects, &format!("fleet: {{failover: false}}, events: [{{at: 10m, {event}}}]"))
}

#[test]
fn a_duplicated_binding_follows_labels_and_taints_but_not_joins() {
    for (event, outcome) in [
        (STOPS_MATCHING, json!({"a": 2})),
        (STARTS_MATCHING, json!({"a": 2, "b": 2, "other": 2})),
        (LOSES_ITS_TAINT, json!({"a": 2, "b": 2, "tainted": 2})),
        (IS_TAINTED, json!({"a": 2, "b": 2})),
        (GAINS_ROOM, json!({"a": 2, "b": 2})),
        (JOINS, json!({"a": 2, "b": 2})),
        (TERMINATES, json!({"a": 2})),
        (DISAPPEARS, json!({"a": 2, "b": 2})),
    ] {
        assert_eq!(homes(&upon(event, "prod", binding(DUPLICATED, 2)), "1h"), outcome, "{event}");
    }
}

#[test]
fn a_complete_division_leaves_only_a_terminating_cluster() {
    for event in [STOPS_MATCHING, STARTS_MATCHING, LOSES_ITS_TAINT, IS_TAINTED, GAINS_ROOM, JOINS, DISAPPEARS] {
        assert_eq!(homes(&upon(event, "prod", binding(EVENLY, 4)), "1h"), json!({"a": 2, "b": 2}), "{event}");
    }
    assert_eq!(homes(&upon(TERMINATES, "prod", binding(EVENLY, 4)), "1h"), json!({"a": 4}));
}

#[test]
fn where_no_cluster_fits_nothing_is_retried() {
    for (event, outcome) in
        [(STARTS_MATCHING, json!({"other": 2})), (LOSES_ITS_TAINT, json!({"tainted": 2})), (JOINS, json!({}))]
    {
        let folder = upon(event, "test", binding(DUPLICATED, 2));
        assert_eq!([homes(&folder, "9m"), homes(&folder, "1h")], [json!({}), outcome], "{event}");
    }
}

#[test]
fn an_unschedulable_binding_is_placed_at_once_or_at_a_retry() {
    // Retries double from 5 ms, so the first after 10m is at 655 s.
    for (event, seconds) in
        [(STARTS_MATCHING, 600.0), (LOSES_ITS_TAINT, 600.0), (GAINS_ROOM, 655.355), (JOINS, 655.355)]
    {
        let folder = upon(event, "prod", binding(BY_ROOM, 20));
        assert!(folder.json("run s.yaml --duration 9m")["bindings"][WEB]["error"].is_string());
        assert_eq!(Vec::from_iter(logged(&folder, "place").into_iter().map(|it| it.0)), [seconds], "{event}");
    }
}

#[test]
fn retries_end_up_1000_seconds_apart() {
    let retries = logged(&upon(IS_TAINTED, "prod", binding(BY_ROOM, 20)), "queue");
    let [.., before, last] = &retries[..] else { panic!("{retries:?}") };
    assert_eq!(((last.0 - before.0).round(), &*last.1), (1000.0, "a retry is due"));
}

#[test]
fn the_log_says_which_event_queued_a_binding() {
    for (event, cause) in [
        (STOPS_MATCHING, Some("the labels of cluster b changed")),
        (IS_TAINTED, Some("the spec of cluster b changed")),
        (TERMINATES, Some("cluster b is being removed")),
        ("scale: {workload: web, replicas: 6}", Some("its replicas changed")),
        ("rebalance: {workload: web}", Some("a rebalance was asked for")),
        ("relabel: {cluster: other, labels: {tier: gold}}", None),
        (GAINS_ROOM, None),
        (JOINS, None),
        (DISAPPEARS, None),
    ] {
        let queued = logged(&upon(event, "prod", binding(EVENLY, 4)), "queue");
        assert_eq!(queued.first().map(|it| &*it.1), cause, "{event}");
    }
}

#[test]
fn a_join_is_noticed_at_the_next_change_of_any_cluster_that_matches() {
    let events = format!("{JOINS}}}, {{at: 20m, relabel: {{cluster: a, labels: {{tier: gold}}}}");
    assert_eq!(homes(&upon(&events, "prod", binding(DUPLICATED, 2)), "1h"), json!({"a": 2, "b": 2, "new": 2}));
}

#[test]
fn some_bindings_are_left_alone() {
    let mut unlabelled = binding(DUPLICATED, 2);
    unlabelled["metadata"]["labels"] = json!({});
    // A cluster's change does not look at a binding's labels.
    for (binding, later) in [
        (binding(DUPLICATED, 2).with("spec: {schedulerName: theirs}"), json!({})),
        (binding(DUPLICATED, 2).with("spec: {suspension: {scheduling: true}}"), json!({})),
        (unlabelled, json!({"a": 2})),
    ] {
        let folder = upon(STOPS_MATCHING, "prod", binding);
        assert_eq!([homes(&folder, "9m"), homes(&folder, "1h")], [json!({}), later]);
    }
    let folder = upon(JOINS, "prod", binding(DUPLICATED, 2).with("spec: {schedulerName: theirs}"));
    let plan = folder.json("plan fleet s.yaml --set fleet.schedulerName=theirs");
    assert_eq!(plan["bindings"][WEB]["clusters"], json!({"a": 2, "b": 2}));
}

#[test]
fn a_binding_on_its_backup_ignores_the_return_of_its_primary() {
    let mut binding = binding(DUPLICATED, 2);
    binding["spec"]["placement"] = json!({"clusterAffinities": [
        {"affinityName": "primary", "clusterNames": ["tainted"]}, {"affinityName": "backup", "clusterNames": ["a"]}]});
    let folder = upon(LOSES_ITS_TAINT, "prod", binding);
    assert_eq!((homes(&folder, "1h"), logged(&folder, "queue")), (json!({"a": 2}), vec![]));
}
