//! kube-scheduler, the workload controllers and the descheduler over time: the rules that no recorded case shows.

use serde_json::{Value, json};

use crate::support::Folder;
use crate::world::*;

fn timeline(decisions: &Value) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {}", it["seconds"], it["objects"][0].as_str().unwrap().trim_start_matches("pod/default/"))
    };
    decisions.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_preemptor_gets_the_room_that_its_victim_leaves() {
    let pods = [replica("low-1", "n", "2"), pod("urgent", "", "2").with("spec: {priority: 10}")];
    let world = world(pods.into_iter().chain([node("n", "a", 2)]), "");
    assert_eq!(timeline(&decisions(&world, "", "evict")), ["0 low-1"]);
    assert_eq!(timeline(&decisions(&world, "", "bind")), ["30 urgent"]);
    assert_eq!(world.json("run s.yaml")["end"]["pendingPods"], 1);
}

#[test]
fn a_pod_backs_off_before_it_is_tried_again() {
    let brief = "spec: {terminationGracePeriodSeconds: 0}";
    let pods = [pod("one", "n", "1").with(brief), pod("two", "n", "1").with(brief), pod("waiting", "", "2")];
    let events = "events: [{at: 5s, delete: {kind: Pod, name: one}}, {at: 6s, delete: {kind: Pod, name: two}}]";
    assert_eq!(
        timeline(&decisions(&world(pods.into_iter().chain([node("n", "a", 2)]), events), "", "bind")),
        ["7 waiting"]
    );
}

#[test]
fn a_stateful_set_goes_in_order_and_its_pods_return_to_their_volumes() {
    let class = yaml(
        "{kind: StorageClass, provisioner: disk, volumeBindingMode: WaitForFirstConsumer,
        metadata: {name: disk, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}}",
    );
    let set =
        workload("StatefulSet", pod("db", "", "1"), 3).with("spec: {volumeClaimTemplates: [{metadata: {name: data}}]}");
    let scenario = "pods: {startup: 10s}, events: [{at: 100s, scale: {workload: db, replicas: 1}}, {at: 200s, scale: {workload: db, replicas: 3}}]";
    let world = world([class, set, node("a", "a", 2), node("b", "b", 2), node("c", "c", 2)], scenario);
    assert_eq!(timeline(&decisions(&world, "", "delete-pod")), ["100 db-2", "130 db-1"]);
    for seed in 0..4 {
        let binds = decisions(&world, &format!("--seed {seed}"), "bind");
        assert_eq!(timeline(&binds), ["0 db-0", "10 db-1", "20 db-2", "200 db-1", "210 db-2"]);
        assert_eq!([&binds[1]["objects"], &binds[2]["objects"]], [&binds[3]["objects"], &binds[4]["objects"]]);
    }
}

#[test]
fn a_daemon_set_follows_new_nodes_and_launches_none() {
    let world = world(
        [
            pool("main"),
            workload("DaemonSet", pod("agent", "", "100m"), 0),
            workload("Deployment", pod("web", "", "1"), 0),
        ],
        "events: [{at: 10m, scale: {workload: web, replicas: 1}}, {at: 30m, scale: {workload: web, replicas: 0}}]",
    );
    let series = &world.json("run s.yaml --check --step 20m")["series"];
    assert_eq!([each(series, "nodes"), each(series, "runningPods")], [json!([0, 1, 0, 0]), json!([0, 2, 0, 0])]);
}

#[test]
fn explain_pod_tells_what_karpenter_launches_at_any_moment() {
    let world = world(
        [pool("main"), workload("Deployment", pod("web", "", "3"), 0)],
        "events: [{at: 10m, scale: {workload: web, replicas: 1}}]",
    );
    let at = |time| world.json(&format!("explain pod default/web s.yaml --at {time}"));
    assert_eq!(at("10m")["karpenter"]["launch"]["instanceType"], "c4");
    assert_mentions(&at("2026-03-02T12:10:30Z")["summary"], &["is still starting"]);
    assert_mentions(&at("20m")["boundTo"], &["main-"]);
}

fn victims(world: &Folder, plugin: &str, arguments: &str) -> Value {
    policy(world, "deschedule", plugin, arguments);
    each(&world.json("plan rebalance s.yaml --descheduler policy.json")["evict"], "pod")
}

#[test]
fn node_affinity_evicts_only_a_pod_that_has_somewhere_to_go() {
    let wants = |zone: &str| {
        replica(&format!("web-{zone}"), "a", "1").with(&format!(
            "spec: {{affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{{matchExpressions: [{{key: {ZONE}, values: [{zone}]}}]}}]}}}}}}}}"
        ))
    };
    let world = world([node("a", "a", 4), node("b", "b", 4), wants("a"), wants("b"), wants("c")], "");
    let arguments = "nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]";
    assert_eq!(victims(&world, "RemovePodsViolatingNodeAffinity", arguments), json!(["default/web-b"]));
}

#[test]
fn node_taints_evicts_pods_that_do_not_tolerate_them() {
    let tainted = node("a", "a", 4).with("spec: {taints: [{key: own, value: x, effect: NoSchedule}]}");
    let tolerant = replica("web-2", "a", "1").with("spec: {tolerations: [{key: own, operator: Exists}]}");
    let world = world([tainted, node("b", "b", 4), replica("web-1", "a", "1"), tolerant], "");
    assert_eq!(victims(&world, "RemovePodsViolatingNodeTaints", "{}"), json!(["default/web-1"]));
    assert_eq!(victims(&world, "RemovePodsViolatingNodeTaints", "excludedTaints: [own=x]"), json!([]));
}

#[test]
fn anti_affinity_evicts_one_of_two_pods_that_shun_each_other() {
    let shy = format!(
        "spec: {{affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{topologyKey: {HOST}, labelSelector: {{matchLabels: {{app: web}}}}}}]}}}}}}"
    );
    let pods = [
        replica("web-1", "a", "1").with("spec: {priority: 5}"),
        replica("web-2", "a", "1"),
        replica("web-3", "b", "1"),
    ];
    let world = world(pods.map(|pod| pod.with(&shy)).into_iter().chain([node("a", "a", 4), node("b", "b", 4)]), "");
    assert_eq!(victims(&world, "RemovePodsViolatingInterPodAntiAffinity", "{}"), json!(["default/web-2"]));
}

#[test]
fn lifetime_evicts_the_oldest_first_and_an_unknown_plugin_is_named() {
    let born = |name: &str, time: &str| {
        replica(name, "a", "1").with(&format!("metadata: {{creationTimestamp: '2026-03-02T{time}:00Z'}}"))
    };
    let world = world(
        [node("a", "a", 4), node("b", "b", 4), born("web-1", "10:30"), born("web-2", "09:00"), born("web-3", "11:30")],
        "",
    );
    assert_eq!(
        victims(&world, "PodLifeTime", "maxPodLifeTimeSeconds: 3600"),
        json!(["default/web-2", "default/web-1"])
    );
    policy(&world, "deschedule", "RemoveFailedPods", "{}");
    assert_mentions(
        &world.json("run s.yaml --descheduler policy.json")["warnings"],
        &["not modelled: plugin RemoveFailedPods"],
    );
}
