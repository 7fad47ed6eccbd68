//! Deployments, StatefulSets and DaemonSets: what starts a rollout, what paces or holds it, and what becomes of claims.

use serde_json::{Value, json};

use crate::small::{series, warns};
use crate::support::Folder;
use crate::upsets::after;
use crate::world::*;

const RESTART: &str = "{at: 5m, rollout: {workload: web}}";
const TOO_LARGE: &str = "{at: 5m, multiply: {workload: web, cpu: 100}}";

fn web(kind: &str, replicas: u32, spec: &str) -> Value {
    workload(kind, pod("web", "", "1"), replicas).with(&format!("spec: {{{spec}}}"))
}

fn run(folder: &Folder) -> Value {
    folder.json("run s.yaml --step 1m --check")
}

/// Running and pending pods, at a minute.
fn pods_at(run: &Value, minute: usize) -> (u64, u64) {
    (series(run, "runningPods")[minute], series(run, "pendingPods")[minute])
}

/// The names of the pods that were bound, in order.
fn bound(folder: &Folder) -> Vec<String> {
    let names = each(&decisions(folder, "", "bind"), "objects");
    names.as_array().unwrap().iter().map(|objects| objects[0].as_str().unwrap().replace("pod/default/", "")).collect()
}

fn patch(at: &str, kind: &str, spec: &str) -> String {
    format!("{{at: {at}, patch: {{kind: {kind}, name: web, merge: {{spec: {{{spec}}}}}}}}}")
}

fn saved(folder: &Folder, arguments: &str, kind: &str) -> Value {
    folder.text(&format!("run s.yaml --check --save-snapshot end.json {arguments}"));
    let all: Value = serde_json::from_str(&folder.read("end.json")).unwrap();
    all["items"].as_array().unwrap().iter().filter(|object| object["kind"] == kind).cloned().collect()
}

/// Smallest first.
fn set_sizes(folder: &Folder) -> Vec<u64> {
    let sizes = each(&each(&saved(folder, "", "ReplicaSet"), "spec"), "replicas");
    let mut sizes = Vec::from_iter(sizes.as_array().unwrap().iter().map(|size| size.as_u64().unwrap()));
    sizes.sort_unstable();
    sizes
}

/// Takes the state at `minute` for the snapshot of another scenario.
fn resumed(folder: &Folder, minute: u32, events: &str) -> Folder {
    folder.text(&format!("run s.yaml --duration {minute}m --save-snapshot end.json"));
    let next = world([], &format!("now: '2026-03-02T12:{minute:02}:00Z', events: [{events}]"));
    next.write("cluster.json", folder.read("end.json"));
    next
}

#[test]
fn a_stuck_rollout_keeps_its_old_pods_and_shares_a_scaling() {
    let cluster = [node("one", "a", 16), node("two", "a", 16), web("Deployment", 4, "")];
    let later = "{at: 10m, drain: {node: one}}, {at: 20m, scale: {workload: web, replicas: 8}}";
    let folder = after(cluster, &format!("{TOO_LARGE}, {later}"));
    let whole = run(&folder);
    assert_eq!([6, 15, 60].map(|minute| pods_at(&whole, minute)), [(3, 2), (3, 2), (6, 4)]);
    let next = resumed(&folder, 7, "{at: 1m, drain: {node: one}}, {at: 9m, scale: {workload: web, replicas: 8}}");
    assert_eq!(set_sizes(&next), [4, 6]);
}

#[test]
fn a_paused_deployment_scales_and_rolls_only_when_resumed() {
    let cluster = [node("one", "a", 16), web("Deployment", 2, "paused: true")];
    let events = format!("{TOO_LARGE}, {{at: 10m, scale: {{workload: web, replicas: 4}}}}");
    let folder = after(cluster.clone(), &format!("{events}, {}", patch("20m", "Deployment", "paused: false")));
    let whole = run(&folder);
    assert_eq!([6, 15, 25].map(|minute| pods_at(&whole, minute)), [(2, 0), (4, 0), (3, 2)]);
    assert!(warns(&whole, "default/web is paused"));
    let next = run(&resumed(&after(cluster, &events), 15, &patch("5m", "Deployment", "paused: false")));
    assert_eq!([4, 6].map(|minute| pods_at(&next, minute)), [(4, 0), (3, 2)]);
}

#[test]
fn min_ready_seconds_paces_every_kind() {
    let slow = "minReadySeconds: 120, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}";
    let nodes = || ["one", "two", "three"].map(|name| node(name, "a", 4)).into_iter();
    for kind in ["Deployment", "DaemonSet"] {
        let running = series(&run(&after(nodes().chain([web(kind, 3, slow)]), RESTART)), "runningPods");
        assert_eq!((&running[6..11], running[12]), (&[4; 5][..], 3), "{kind}");
    }
    let running =
        series(&run(&after(nodes().chain([web("StatefulSet", 3, "minReadySeconds: 150")]), "")), "runningPods");
    assert_eq!([running[2], running[3], running[4], running[6]], [1, 2, 2, 3]);
}

#[test]
fn recreate_waits_until_the_last_old_pod_is_gone() {
    let folder = after([node("one", "a", 16), web("Deployment", 3, "strategy: {type: Recreate}")], RESTART);
    let running = series(&folder.json("run s.yaml --step 20s --check"), "runningPods");
    assert_eq!([running[14], running[16], running[17]], [3, 0, 3]);
}

#[test]
fn any_change_of_a_template_rolls_out_and_the_servers_defaults_do_not() {
    let with = |container: &str, more: &str| {
        let container = format!("{{name: main, image: 'app:1', resources: {{requests: {{cpu: 1}}}}, {container}}}");
        format!("template: {{spec: {{containers: [{container}], {more}}}}}")
    };
    let stored = with(
        "imagePullPolicy: IfNotPresent, terminationMessagePolicy: File, ports: [{containerPort: 80, protocol: TCP}], \
         livenessProbe: {httpGet: {path: /, port: 80, scheme: HTTP}, periodSeconds: 10, timeoutSeconds: 1}, \
         lifecycle: {preStop: {exec: {command: [drain]}}}",
        "serviceAccount: web, serviceAccountName: web, dnsPolicy: ClusterFirst, restartPolicy: Always, \
         securityContext: {}, schedulerName: default-scheduler, terminationGracePeriodSeconds: 30",
    );
    let restarted = "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: then}}}}";
    let manifest = |more: &str| {
        let hook = if more.contains("lifecycle") { "" } else { "lifecycle: {preStop: {exec: {command: [drain]}}}," };
        let own = format!("ports: [{{containerPort: 80}}], livenessProbe: {{httpGet: {{port: 80}}}}, {hook} {more}");
        with(&own, "serviceAccountName: web")
    };
    for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
        let first = after([node("one", "a", 8), web(kind, 1, &stored).with(restarted)], "");
        for (change, replaced) in [
            ("", 0),
            ("env: [{name: A, value: b}]", 1),
            ("imagePullPolicy: Always", 1),
            ("lifecycle: {preStop: {exec: {command: [flush]}}}", 1),
        ] {
            let new = web(kind, 1, &manifest(change));
            let applied = resumed(&first, 1, &format!("{{at: 5m, apply: {{objects: [{new}]}}}}"));
            assert_eq!(bound(&applied).len(), replaced, "{kind} applied with {change}");
            let layered = resumed(&first, 1, "");
            layered.write("new.json", new.to_string());
            let bindings = decisions(&layered, "--snapshot cluster.json --snapshot new.json", "bind");
            assert_eq!(bindings.as_array().unwrap().len(), replaced, "{kind} in a later file with {change}");
        }
    }
}

#[test]
fn going_back_to_a_template_takes_up_its_replica_set() {
    let checksum = |value: &str| format!("template: {{metadata: {{annotations: {{checksum: {value}}}}}}}");
    let events = [("5m", "b"), ("10m", "b"), ("15m", "a")].map(|(at, value)| patch(at, "Deployment", &checksum(value)));
    let folder = after([node("one", "a", 8), web("Deployment", 1, &checksum("a"))], &events.join(", "));
    let sets = Vec::from_iter(bound(&folder).iter().map(|pod| pod.rsplit_once('-').unwrap().0.to_owned()));
    assert!(sets.len() == 3 && sets[0] == sets[2] && sets[0] != sets[1], "{sets:?}");

    // The pods that a stuck rollout has left are up to date again, and stay.
    let cluster = [node("one", "a", 8), web("Deployment", 4, "")];
    let undo = format!("{{at: 10m, apply: {{objects: [{}]}}}}", cluster[1]);
    assert_eq!(bound(&after(cluster, &format!("{TOO_LARGE}, {undo}"))).len(), 5);
}

#[test]
fn a_scrubbed_dump_goes_on_with_its_rollout() {
    let env = "template: {spec: {containers: [{env: [{name: A, value: b}]}]}}";
    for (kind, held, freed) in [
        ("Deployment", "paused: true", "paused: false"),
        ("StatefulSet", "updateStrategy: {rollingUpdate: {partition: 9}}", "updateStrategy: null"),
    ] {
        let object = web(kind, 2, held).with("spec: {template: {spec: {containers: [{name: main}]}}}");
        let folder = resumed(&after([node("one", "a", 8), object], &patch("1m", kind, env)), 2, "");
        folder.text("scrub --snapshot cluster.json --output safe.json");
        folder.write("cluster.json", folder.read("safe.json"));
        assert!(bound(&folder).is_empty(), "{kind}");
        let name = &saved(&folder, "", kind)[0]["metadata"]["name"];
        let event = patch("1m", kind, freed).replace("web", name.as_str().unwrap());
        assert_eq!(bound(&resumed(&folder, 3, &event)).len(), 2, "{kind}");
    }
}

#[test]
fn a_history_of_dumps_replays_a_new_env_and_a_pause() {
    let folder = world([], "");
    for (minute, value, paused) in
        [(0, "a", false), (10, "b", false), (20, "b", true), (30, "c", true), (40, "c", true)]
    {
        let spec = format!("paused: {paused}, template: {{spec: {{containers: [{{args: [{value}]}}]}}}}");
        let dump = json!({"kind": "List", "items": [node("one", "a", 8), web("Deployment", 1, &spec)]});
        folder.write(&format!("dumps/2026-03-02T12{minute:02}.json"), dump.to_string());
    }
    folder.text("run --trace dumps --prices prices.json --check --log log.jsonl");
    assert_eq!(folder.read("log.jsonl").matches(r#""action":"bind""#).count(), 2);
}

#[test]
fn pods_below_a_partition_keep_their_revision_even_when_lost() {
    let held = "ordinals: {start: 3}, updateStrategy: {rollingUpdate: {partition: 2}}";
    let cluster = || [node("one", "a", 16), web("StatefulSet", 4, held)];
    assert_eq!(bound(&after(cluster(), RESTART))[4..], ["web-6", "web-5"]);
    let next = resumed(&after(cluster(), TOO_LARGE), 9, "{at: 1m, delete: {kind: Pod, name: web-3}}");
    assert_eq!((bound(&next), pods_at(&run(&next), 60)), (vec!["web-3".to_owned()], (3, 1)));
    let moved = after(cluster(), &patch("5m", "StatefulSet", "ordinals: {start: 4}"));
    assert_eq!(each(&each(&saved(&moved, "", "Pod"), "metadata"), "name"), json!(["web-4", "web-5", "web-6", "web-7"]));
}

#[test]
fn only_a_parallel_stateful_set_replaces_a_pod_that_never_started() {
    for (policy, pods) in [("Parallel", (2, 0)), ("OrderedReady", (1, 1))] {
        let spec = format!("podManagementPolicy: {policy}, updateStrategy: {{rollingUpdate: {{partition: 0}}}}");
        let events = format!("{TOO_LARGE}, {{at: 10m, multiply: {{workload: web, cpu: 0.02}}}}");
        assert_eq!(pods_at(&run(&after([node("one", "a", 8), web("StatefulSet", 2, &spec)], &events)), 60), pods);
    }
}

#[test]
fn a_stateful_sets_max_unavailable_counts_only_where_a_server_has_stored_it() {
    let manifest = web("StatefulSet", 4, "updateStrategy: {rollingUpdate: {maxUnavailable: 3}}");
    let stored = manifest.clone().with("status: {currentRevision: web-1, updateRevision: web-1}");
    for (object, fewest) in [(manifest, 3), (stored, 1)] {
        let run = after([node("one", "a", 8), object], RESTART).json("run s.yaml --step 10s --check");
        assert_eq!(series(&run, "runningPods")[1..].iter().min(), Some(&fewest));
        assert_eq!(warns(&run, "feature gate"), fewest == 3);
    }
}

#[test]
fn a_daemon_set_replaces_a_pending_pod_at_once() {
    let cluster = [node("one", "a", 2), node("two", "a", 2), pod("hog", "one", "1500m"), web("DaemonSet", 0, "")];
    let run = run(&after(cluster, "{at: 5m, multiply: {workload: web, cpu: 0.25}}"));
    assert_eq!([4, 60].map(|minute| pods_at(&run, minute)), [(2, 1), (3, 0)]);
}

#[test]
fn a_daemon_set_that_was_dumped_in_mid_rollout_goes_on() {
    let daemon = |node: &str, generation: u32| {
        pod(&format!("web-{node}"), node, "1").with(&format!(
            "metadata: {{labels: {{controller-revision-hash: h{generation}, pod-template-generation: '{generation}'}}, \
             ownerReferences: [{{kind: DaemonSet, name: web}}]}}"
        ))
    };
    for (generation, strategy, replaced) in [(2, "RollingUpdate", 1), (3, "RollingUpdate", 2), (2, "OnDelete", 0)] {
        let set = web("DaemonSet", 0, &format!("updateStrategy: {{type: {strategy}}}"))
            .with(&format!("metadata: {{annotations: {{deprecated.daemonset.template.generation: '{generation}'}}}}"));
        let folder = after([node("one", "a", 2), node("two", "a", 2), set, daemon("one", 2), daemon("two", 1)], "");
        assert_eq!(bound(&folder).len(), replaced);
    }
}

#[test]
fn claims_go_by_their_retention_policy_and_volumes_by_their_reclaim_policy() {
    let events = "{at: 10m, scale: {workload: web, replicas: 1}}, {at: 20m, scale: {workload: web, replicas: 2}}, \
        {at: 30m, delete: {kind: StatefulSet, name: web}}";
    for (retention, reclaim, before, at_the_end) in [
        ("whenScaled: Retain", "Delete", (3, 3), (3, 3)),
        ("whenScaled: Delete", "Delete", (2, 2), (2, 2)),
        ("whenScaled: Delete", "Retain", (2, 4), (2, 4)),
        ("whenDeleted: Delete", "Delete", (3, 3), (0, 0)),
    ] {
        let class = json!({"kind": "StorageClass", "metadata": {"name": "gp3"}, "provisioner": "ebs.csi.aws.com",
            "volumeBindingMode": "WaitForFirstConsumer", "reclaimPolicy": reclaim});
        let claim = "{metadata: {name: data}, spec: {storageClassName: gp3, resources: {requests: {storage: 100Gi}}}}";
        let spec = format!("volumeClaimTemplates: [{claim}], persistentVolumeClaimRetentionPolicy: {{{retention}}}");
        let folder = after([node("one", "a", 8), class, web("StatefulSet", 3, &spec)], events);
        let count = |arguments, kind| saved(&folder, arguments, kind).as_array().unwrap().len();
        let left = |arguments| (count(arguments, "PersistentVolumeClaim"), count(arguments, "PersistentVolume"));
        assert_eq!([left("--duration 25m"), left("")], [before, at_the_end], "{retention}, {reclaim}");
        if at_the_end == (0, 0) {
            let mean = run(&folder)["bill"]["volumes"][0]["meanGiB"].as_f64().unwrap();
            assert!((150.0..153.0).contains(&mean), "{mean}");
        }
    }
}
