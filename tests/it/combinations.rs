//! Events that meet each other, and dumps that lack what an event needs.

use serde_json::{Value, json};

use crate::small::{series, warns};
use crate::support::Folder;
use crate::upsets::{after, on_spot, pair};
use crate::world::*;

fn cpu_at_end(folder: &Folder) -> Value {
    folder.text("run s.yaml --check --save-snapshot end.json");
    folder.json("inspect --snapshot end.json")["requested"]["cpuMilli"].clone()
}

#[test]
fn karpenter_counts_no_room_on_a_cordoned_node() {
    let objects = || [pool("main"), node("one", "a", 2), replica("web-1", "one", "1")];
    let patch = "patch: {kind: Node, name: one, merge: {spec: {unschedulable: true}}}}, {at: 2m, delete: {kind: Pod, name: web-1}";
    for events in ["drain: {node: one}", patch] {
        let run = after(objects(), &format!("{{at: 1m, {events}}}")).json("run s.yaml --check");
        assert_eq!([&run["launches"], &run["end"]["runningPods"]], [1, 1]);
    }
}

#[test]
fn uncordon_lifts_the_taint_of_a_dumped_cordon() {
    let cordon = "spec: {unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}";
    let folder = after([node("one", "a", 2).with(cordon), pod("web", "", "1")], "{at: 40m, uncordon: {}}");
    assert_eq!(series(&folder.json("run s.yaml --step 30m --check"), "runningPods"), [0, 0, 1]);
}

#[test]
fn the_reclaim_of_one_node_leaves_other_spot_on_sale() {
    let folder = after(on_spot(pair()), "{at: 10m, spotReclaim: {node: one, for: 2h}}");
    assert_mentions(&decisions(&folder, "", "launch")[0]["reason"], &["c2 spot"]);
}

#[test]
fn small_steps_of_growth_add_up() {
    let run = after(pair(), "{at: 0, every: 10m, multiply: {replicas: 1.1}}").json("run s.yaml --check");
    assert_eq!(run["end"]["runningPods"], (2.0 * 1.1f64.powi(7)).round());
}

#[test]
fn a_multiplier_names_one_workload_that_has_replicas() {
    let namesake = workload("Deployment", pod("web", "", "1"), 0).with("metadata: {namespace: test}");
    let agent = workload("DaemonSet", pod("agent", "", "1m"), 0);
    for (name, message) in [("web", "ambiguous"), ("agent", "no replicas to multiply")] {
        let objects = pair().into_iter().chain([namesake.clone(), agent.clone()]);
        after(objects, &format!("{{at: 0, multiply: {{workload: {name}, replicas: 2}}}}"))
            .refuses("run s.yaml", &[message]);
    }
}

#[test]
fn the_limits_of_one_rollout_do_not_reach_the_next() {
    let events =
        "{at: 1m, rollout: {workload: web, maxSurge: 0, maxUnavailable: 2}}, {at: 30m, rollout: {workload: web}}";
    let running = series(&after(pair(), events).json("run s.yaml --step 10s --check"), "runningPods");
    assert_eq!((running[..170].iter().min(), running[170..].iter().min()), (Some(&0), Some(&2)));
}

#[test]
fn a_patched_template_keeps_an_injected_sidecar() {
    let meshed =
        "spec: {containers: [{resources: {requests: {cpu: 1}}}, {image: proxy, resources: {requests: {cpu: 100m}}}]}";
    for (spec, cpu) in [("tolerations: [{key: x}]", 1100), ("containers: [{resources: {requests: {cpu: 2}}}]", 2100)] {
        let web = workload("Deployment", pod("web", "", "1"), 1);
        let objects = [node("one", "a", 8), web, replica("web-1", "one", "1").with(meshed)];
        let merge = format!("{{spec: {{template: {{spec: {{{spec}}}}}}}}}");
        assert_eq!(
            cpu_at_end(&after(objects, &format!("{{at: 1m, patch: {{kind: Deployment, name: web, merge: {merge}}}}}"))),
            cpu
        );
    }
}

#[test]
fn patches_that_would_mislead_are_named() {
    let image = "{at: 1m, patch: {kind: Deployment, name: web, merge: {spec: {template: {spec: {containers: [{image: v2}]}}}}}}";
    assert!(warns(&after(pair(), image).json("run s.yaml"), "drops the request of cpu"));
    let pdb = yaml("{kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 2, selector: {}}}");
    after(
        pair().into_iter().chain([pdb]),
        "{at: 1m, patch: {kind: pdb, name: web, merge: {spec: {maxUnavailable: 1}}}}",
    )
    .refuses("run s.yaml", &["set the other to null"]);
}

#[test]
fn a_suspended_job_resumes_at_its_own_width() {
    let job = json!({"kind": "Job", "metadata": {"name": "sum"},
        "spec": {"suspend": true, "parallelism": 3, "completions": 6, "template": pod("sum", "", "1")}});
    let folder =
        after([node("one", "a", 8), job], "{at: 5m, patch: {kind: Job, name: sum, merge: {spec: {suspend: false}}}}");
    assert_eq!(series(&folder.json("run s.yaml --step 10m --duration 30m --check"), "runningPods"), [0, 3, 3, 0]);
}

#[test]
fn a_patch_keeps_a_cron_jobs_firing_and_its_multiplied_requests() {
    let cron = json!({"kind": "CronJob", "metadata": {"name": "sum"},
        "spec": {"schedule": "55 * * * *", "jobTemplate": {"spec": {"template": pod("sum", "", "1")}}}});
    let events = "{at: 0, multiply: {cpu: 2}}, {at: 55m, patch: {kind: CronJob, name: sum, merge: {spec: {concurrencyPolicy: Forbid}}}}";
    assert_eq!(cpu_at_end(&after([node("one", "a", 8), cron], events)), 2000);
}

#[test]
fn a_stateful_set_grows_in_a_dump_of_nodes_and_pods() {
    let db = pod("db-0", "one", "1").with("metadata: {ownerReferences: [{kind: StatefulSet, name: db}]}");
    let db = db.with("spec: {volumes: [{persistentVolumeClaim: {claimName: data-db-0}}]}");
    let folder = after([node("one", "a", 2), node("two", "b", 2), db], "{at: 1m, scale: {workload: db, replicas: 4}}");
    let run = folder.json("run s.yaml --check");
    assert!(run["end"]["runningPods"] == 4 && warns(&run, "no StorageClasses"));
    assert_mentions(folder.text("plan fit db s.yaml"), &["3 more of default/db", "no StorageClasses"]);
}

#[test]
fn prices_stop_at_their_limit() {
    let run = after(pair(), "{at: 0, every: 1m, priceChange: {factor: 1000}}").json("run s.yaml --check");
    assert!(run["end"]["costPerHour"] == 200_000.0 && warns(&run, "stop at the limit"));
}

#[test]
fn a_snapshot_from_an_outage_goes_on_with_it() {
    let folder = after(pair(), "{at: 59m, zoneOutage: {zone: a, for: 4m}}");
    folder.text("run s.yaml --save-snapshot end.json");
    let run = folder.json("run --snapshot end.json --prices prices.json --duration 4m --check");
    assert_eq!(each(&run["series"], "runningPods"), json!([1, 1, 1, 2, 2]));
    folder.write("end.json", folder.read("end.json").replace("\\\"outages\\\":", "\\\"outages\\\""));
    folder.refuses("run --snapshot end.json", &["end.json", "sandtable/underway is damaged"]);
}

#[test]
fn json_in_a_fence_is_not_taken_for_a_csv() {
    let folder = Folder::new();
    folder.write("t.json", "# from the wiki\n```json\n[{\"metric\": {}}]\n```\n");
    folder.refuses("run --trace t.json", &["line 3: JSON begins here"]);
}

#[test]
fn a_fleet_without_pools_has_no_lower_bound_to_speak_of() {
    let folder = world([node("one", "a", 8), replica("web-1", "one", "1")], "");
    assert_mentions(folder.text("recommend s.yaml"), &["costs 0.4000 USD an hour", "nothing to pack afresh"]);
}

#[test]
fn a_group_that_has_shrunk_does_not_make_up_for_a_reclaim() {
    let spot = "metadata: {labels: {eks.amazonaws.com/nodegroup: batch, eks.amazonaws.com/capacityType: SPOT}}";
    let events = "{at: 1m, spotReclaim: {for: 20m}}, {at: 10m, resizeGroup: {group: batch, nodes: 0}}";
    assert_eq!(after([node("one", "a", 2).with(spot)], events).json("run s.yaml --check")["end"]["nodes"], 0);
}
