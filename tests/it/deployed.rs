//! What the snapshot's own Karpenter and descheduler are set to, and rules that differ by version.

use serde_json::{Value, json};

use crate::eks::{self, asking, has_warning};
use crate::world::*;

fn karpenter(tag: &str, container: &str) -> Value {
    let container = json!({"image": format!("public.ecr.aws/karpenter/controller:{tag}@sha256:00")}).with(container);
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "karpenter", "namespace": "kube-system"},
        "spec": {"replicas": 1, "template": {"spec": {"containers": [container], "nodeSelector": {"no": "where"}}}}})
}

#[test]
fn the_deployment_gives_the_settings_that_the_scenario_does_not() {
    let deployment = karpenter(
        "1.12.3",
        "{args: [--batch-idle-duration, 3s, --preference-policy=Ignore], env: [
            {name: FEATURE_GATES, value: 'NodeRepair=false,SpotToSpotConsolidation=true'}, {name: BATCH_IDLE_DURATION, value: 2s},
            {name: RESERVED_ENIS, value: '1'}, {name: MIN_VALUES_POLICY, valueFrom: {configMapKeyRef: {name: a, key: b}}}]}",
    );
    let world = world([pool("main"), deployment], "");
    let expected = yaml(
        "{version: v1.12, batchIdleDuration: 3s, preferencePolicy: Ignore, spotToSpotConsolidation: true, reservedENIs: 1,
          interruptionQueue: false, nodeOverlay: false, minValuesPolicy: Strict}",
    );
    world.text("run s.yaml --duration 1m --save-snapshot saved.json");
    let objects: Value = serde_json::from_str(&world.read("cluster.json")).unwrap();
    world.write("cluster.yaml", serde_yaml::to_string(&objects).unwrap());
    for snapshot in ["cluster.json", "cluster.yaml", "saved.json"] {
        let answer = world.json(&format!("inspect s.yaml --snapshot {snapshot}"));
        let found = &answer["controllers"]["karpenter"];
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| assert_eq!(&found["settings"][key], value, "{key}"));
        assert!(
            has_warning(&answer, "karpenter-options-ignored") && has_warning(&answer, "karpenter-version-approximated")
        );
    }
    let set = world.json("inspect s.yaml --set karpenter.version=v1.13 --set karpenter.spotToSpotConsolidation=false");
    let settings = &set["controllers"]["karpenter"]["settings"];
    assert_eq!(
        json!([settings["version"], settings["spotToSpotConsolidation"], settings["reservedENIs"]]),
        json!(["v1.13", false, 1])
    );
    assert_mentions(
        world.text("inspect s.yaml"),
        &["Deployment kube-system/karpenter, v1.12", "interruptionQueue false"],
    );
}

#[test]
fn its_gate_decides_on_overlays_and_its_window_on_the_first_launch() {
    let overlay = yaml(
        "{kind: NodeOverlay, metadata: {name: cheap},
          spec: {price: '0.01', requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.xlarge]}]}}",
    );
    for (container, nodes_early, price) in [
        ("env: [{name: FEATURE_GATES, value: NodeOverlay=true}]", 1, 0.192),
        ("args: [--batch-idle-duration=1m, --batch-max-duration=2m]", 0, 0.096),
    ] {
        let objects =
            [eks::pool("m5.large, m5.xlarge"), overlay.clone(), karpenter("1.13.0", container), asking("a", "cpu: 1")];
        let run = eks::cluster(objects, "duration: 5m, step: 30s").json("run s.yaml");
        assert_eq!(json!([run["series"][1]["nodes"], run["end"]["costPerHour"]]), json!([nodes_early, price]));
    }
}

#[test]
fn without_a_queue_a_spot_node_is_not_drained_and_dies() {
    let run = |more: Option<Value>| {
        let spot = pooled("n", "a", 2, "main").with("metadata: {labels: {karpenter.sh/capacity-type: spot}}");
        let pool = pool("main").with("spec: {template: {spec: {requirements: []}}}");
        let objects = [pool, spot, replica("web-1", "n", "1"), workload("Deployment", pod("web", "", "1"), 1)];
        let world =
            world(objects.into_iter().chain(more), "duration: 20m, step: 30s, events: [{at: 5m, spotReclaim: {}}]");
        let answer = world.json("run s.yaml --check");
        let running = [11, 13, 15, 20].map(|row| answer["series"][row]["runningPods"].clone());
        (json!(running), has_warning(&answer, "interruption-queue-assumed"))
    };
    let drained = json!([0, 1, 1, 1]);
    assert_eq!(run(None), (drained.clone(), true));
    assert_eq!(run(Some(karpenter("1.13.0", "env: [{name: INTERRUPTION_QUEUE, value: prod}]"))), (drained, false));
    assert_eq!(run(Some(karpenter("1.13.0", "{}"))), (json!([1, 1, 0, 1]), false));
}

#[test]
fn the_descheduler_runs_by_its_own_schedule_and_policy() {
    let policy = "{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy, profiles: [{plugins: {deschedule: {enabled: [PodLifeTime]}},
        pluginConfig: [{name: PodLifeTime, args: {maxPodLifeTimeSeconds: 1}}]}]}";
    let template = |args: &str| {
        yaml(&format!(
            "spec: {{containers: [{{image: 'registry.k8s.io/descheduler/descheduler:v0.36.0', args: [{args}]}}]}}"
        ))
    };
    let cron = json!({"kind": "CronJob", "metadata": {"name": "d"}, "spec": {"schedule": "10,20 * * * *", "jobTemplate": {"spec": {"template": template("")}}}});
    let deployment = |args| json!({"kind": "Deployment", "metadata": {"name": "d"}, "spec": {"template": template(args).with("spec: {nodeSelector: {no: where}}")}});
    for (descheduler, settings, evictions) in [
        (cron.clone(), "", 2),
        (cron.clone(), "descheduler: {interval: 25m}", 3),
        (cron.clone(), "descheduler: {policy: null}", 0),
        (cron.with("spec: {suspend: true}"), "", 0),
        (deployment("--descheduling-interval=17m"), "", 4),
        (deployment("--descheduling-interval=17m, --dry-run"), "", 0),
    ] {
        let config = json!({"kind": "ConfigMap", "metadata": {"name": "d"}, "data": {"policy.yaml": policy}});
        let web = replica("web-1", "n", "1").with("metadata: {creationTimestamp: '2026-03-01T00:00:00Z'}");
        let objects = [
            config,
            descheduler,
            node("n", "a", 4),
            node("m", "a", 4),
            web,
            workload("Deployment", pod("web", "", "1"), 1),
        ];
        let answer = world(objects, &format!("jobs: {{cron: false}}, {settings}")).json("run s.yaml");
        assert_eq!(answer["evictions"], evictions, "{settings}");
        assert!(!has_warning(&answer, "descheduler-policy-missing"));
    }
}

#[test]
fn from_v1_14_a_daemon_set_counts_only_against_its_own_types() {
    let on_large = |patch| {
        let agent = asking("agent", "cpu: 2").with("spec: {nodeSelector: {karpenter.k8s.aws/instance-cpu: '4'}}");
        workload("DaemonSet", agent.with(patch), 1)
    };
    let launched = |version, daemon, pod| {
        eks::launches(
            [eks::pool("m5.large, m5.xlarge, m5.2xlarge"), daemon, pod],
            &format!("karpenter: {{version: {version}}}"),
        )
    };
    assert_eq!(launched("v1.13", on_large("{}"), asking("a", "cpu: 1")), json!(["m5.xlarge"]));
    assert_eq!(launched("v1.14", on_large("{}"), asking("a", "cpu: 1")), json!(["m5.large"]));
    assert_eq!(launched("v1.14", on_large("{}"), asking("a", "cpu: 3")), json!(["m5.2xlarge"]));
    let listens = "spec: {containers: [{ports: [{hostPort: 80}], resources: {requests: {cpu: 1950m}}}]}";
    assert_eq!(launched("v1.14", on_large(listens), asking("a", "").with(listens)), json!(["m5.2xlarge"]));
}

#[test]
fn a_term_without_a_selector_begins_with_every_pod_of_its_namespace() {
    let spread = format!("spec: {{topologySpreadConstraints: [{{maxSkew: 1, topologyKey: {HOST}}}]}}");
    let shy = format!(
        "spec: {{affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{topologyKey: {HOST}}}]}}}}}}"
    );
    for term in [spread, shy] {
        for (namespace, verdict) in [("default", false), ("other", true)] {
            let neighbour = |name| replica(name, "b", "100m").with(&format!("metadata: {{namespace: {namespace}}}"));
            let pods = [replica("web-1", "a", "100m").with(&term), neighbour("api-1"), neighbour("api-2")];
            let objects = [pool("main"), pooled("a", "a", 2, "main"), pooled("b", "a", 2, "main")];
            let answer = world(objects.into_iter().chain(pods), "").json("explain node a s.yaml");
            assert_eq!(answer["verdict"] == "delete", verdict, "{term} {namespace}");
        }
    }
}

#[test]
fn nothing_is_launched_for_a_pod_while_its_protection_lasts() {
    let leaving = pooled("n", "a", 2, "main").with("metadata: {deletionTimestamp: '2026-03-02T12:00:00Z'}");
    let held = replica("web-1", "n", "1").with(
        "{metadata: {annotations: {karpenter.sh/do-not-disrupt: 30m}}, status: {startTime: '2026-03-02T12:00:00Z'}}",
    );
    let answer = world([pool("main"), leaving, held], "").json("run s.yaml --check");
    assert_eq!([&answer["series"][29]["nodes"], &answer["launches"], &answer["end"]["runningPods"]], [1, 1, 1]);
}
