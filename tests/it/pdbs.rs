//! The ways in which a PodDisruptionBudget comes to allow nothing.

use serde_json::{Value, json};

use crate::small::warns;
use crate::support::Folder;
use crate::world::*;

const SYNC_FAILED: &str = "status: {conditions: [{type: DisruptionAllowed, status: 'False', reason: SyncFailed}]}";

fn budget(terms: &str) -> Value {
    json!({"kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": {"selector": {"matchLabels": {"app": "web"}}}})
        .with(&format!("spec: {{{terms}}}"))
}

fn owned(name: &str, node: &str, kind: &str) -> Value {
    pod(name, node, "100m").with(&format!("metadata: {{ownerReferences: [{{kind: {kind}, name: other}}]}}"))
}

fn pair(kind: &str) -> Vec<Value> {
    vec![owned("web-1", "m", kind), owned("web-2", "n", kind)]
}

/// Two nodes, of which Karpenter would remove one.
fn cluster(pdb: Value, more: Vec<Value>, scenario: &str) -> Folder {
    let usual = [pool("main"), pooled("m", "a", 2, "main"), pooled("n", "a", 2, "main"), pdb];
    world(usual.into_iter().chain(more), &format!("jobs: {{runTime: 2h}}, {scenario}"))
}

/// `plan`, `run` and the traps must agree.
#[track_caller]
fn blocks(pdb: Value, more: Vec<Value>) -> bool {
    let folder = cluster(pdb, more, "");
    let is_blocked = folder.json("run s.yaml --check")["evictions"] == 0;
    assert_eq!(folder.json("plan consolidate s.yaml")["action"] != "delete", is_blocked);
    assert_eq!(folder.text("inspect s.yaml").contains("can never allow"), is_blocked);
    is_blocked
}

#[test]
fn only_a_whole_min_available_does_without_the_owners_scale() {
    for (terms, is_blocked) in [("maxUnavailable: 1", true), ("minAvailable: 10%", true), ("minAvailable: 1", false)] {
        assert_eq!(blocks(budget(terms), pair("Job")), is_blocked, "{terms}");
        let bare = vec![pod("web-1", "m", "100m"), pod("web-2", "n", "100m")];
        assert_eq!(blocks(budget(terms), bare), is_blocked, "{terms}");
        assert!(!blocks(budget(terms), pair("ReplicaSet")), "{terms}");
    }
    assert!(blocks(budget(""), pair("ReplicaSet")));
}

#[test]
fn one_finished_pod_of_a_job_blocks_the_others() {
    let finished = owned("web-migrate", "m", "Job").with("status: {phase: Succeeded}");
    let pods = [pair("ReplicaSet"), vec![finished]].concat();
    assert!(blocks(budget("maxUnavailable: 1"), pods.clone()));
    let folder =
        cluster(budget("maxUnavailable: 1"), pods, "events: [{at: 30m, delete: {kind: Pod, name: web-migrate}}]");
    assert_mentions(folder.text("explain node n s.yaml"), &["a pod of Job default/other, which has no scale"]);
    assert!(decisions(&folder, "", "evict")[0]["seconds"].as_f64().unwrap() > 1800.0);
}

#[test]
fn a_drain_deletes_the_finished_pods_of_its_node() {
    let finished = owned("web-migrate", "m", "Job").with("status: {phase: Succeeded}");
    let evictions = |drained: &str| {
        let usual = [node("m", "a", 2), node("n", "a", 2), budget("maxUnavailable: 1"), finished.clone()];
        let folder = world(
            usual.into_iter().chain(pair("ReplicaSet")),
            &format!("events: [{{at: 1m, drain: {{node: {drained}}}}}]"),
        );
        folder.json("run s.yaml --check")["evictions"].clone()
    };
    assert_eq!([evictions("m"), evictions("n")], [1, 0]);
}

#[test]
fn the_status_is_the_witness_of_what_the_snapshot_lacks() {
    let one = || budget("maxUnavailable: 1");
    let counted =
        |expected, allowed| one().with(&format!("status: {{expectedPods: {expected}, disruptionsAllowed: {allowed}}}"));
    assert!(blocks(one().with(SYNC_FAILED), pair("StrimziPodSet")));
    assert!(blocks(one().with(SYNC_FAILED), pair("ReplicaSet")));
    assert!(!blocks(counted(2, 1), pair("CloneSet")));
    assert_eq!(cluster(counted(3, 0), pair("CloneSet"), "").json("run s.yaml --check")["evictions"], 0);
    let is_assumed = |pdb| warns(&cluster(pdb, pair("CloneSet"), "").json("inspect s.yaml"), "have a scale");
    assert_eq!([is_assumed(one()), is_assumed(counted(2, 1))], [true, false]);
}

#[test]
fn an_empty_selector_takes_every_pod_and_a_missing_one_none() {
    let evictions = |selector: Value| {
        let mut pdb = budget("minAvailable: 2");
        pdb["spec"]["selector"] = selector;
        cluster(pdb, pair("ReplicaSet"), "").json("run s.yaml --check")["evictions"].clone()
    };
    assert_eq!([evictions(json!({})), evictions(Value::Null)], [0, 1]);
}

#[test]
fn a_drain_takes_pods_that_are_pending_or_by_policy_unhealthy() {
    let unready = "status: {phase: Running, conditions: [{type: Ready, status: 'False'}]}";
    for (status, policy, evictions) in
        [(unready, "", 0), (unready, "unhealthyPodEvictionPolicy: AlwaysAllow", 1), ("status: {phase: Pending}", "", 1)]
    {
        let objects =
            [node("n", "a", 2), budget(&format!("maxUnavailable: 1, {policy}")), pod("web-1", "n", "1").with(status)];
        let folder = world(objects, "duration: 2m, pods: {startup: 5m}, events: [{at: 1m, drain: {node: n}}]");
        assert_eq!(folder.json("run s.yaml --check")["evictions"], evictions, "{status} {policy}");
    }
}
