//! Small clusters on which the real controllers surprised their users.

use serde_json::{Value, json};

use crate::world::*;

#[test]
fn finished_pods_take_no_room() {
    let phases = ["Succeeded"; 5].into_iter().chain(["Failed"]).enumerate();
    let finished =
        phases.map(|(at, phase)| pod(&format!("done-{at}"), "n", "1").with(&format!("status: {{phase: {phase}}}")));
    let world = world(finished.chain([node("n", "a", 2), pod("live", "n", "500m"), pod("new", "", "1")]), "");
    let read = world.json("inspect s.yaml");
    assert_eq!([&read["state"]["runningPods"], &read["requested"]["cpuMilli"]], [1, 500]);
    assert_eq!(world.json("explain pod default/new s.yaml")["chosen"], "n");
}

#[test]
fn a_sidecar_adds_to_the_pods_requests() {
    let sidecar = "spec: {initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 300m}}}]}";
    let world = world([node("n", "a", 2), pod("web", "n", "500m").with(sidecar)], "");
    assert_eq!(world.json("inspect s.yaml")["requested"]["cpuMilli"], 800);
}

#[test]
fn a_templates_limit_stands_for_a_missing_request() {
    let agent =
        workload("DaemonSet", pod("agent", "", "0").with("spec: {containers: [{resources: {limits: {cpu: 1}}}]}"), 0);
    let plan = world([pool("main"), agent, pod("web", "", "1500m")], "").json("plan provision s.yaml");
    assert_eq!(each(&plan["launch"], "instanceType"), json!(["c4"]));
}

#[test]
fn every_providers_mark_of_spot_counts() {
    let marks = [
        "metadata: {labels: {karpenter.sh/capacity-type: spot}}",
        "metadata: {labels: {eks.amazonaws.com/capacityType: SPOT}}",
        "metadata: {labels: {cloud.google.com/gke-spot: 'true'}}",
        "metadata: {labels: {cloud.google.com/gke-preemptible: 'true'}}",
        "metadata: {labels: {cloud.google.com/gke-provisioning: spot}}",
        "metadata: {labels: {cloud.google.com/gke-provisioning: preemptible}}",
        "metadata: {labels: {kubernetes.azure.com/scalesetpriority: spot}}",
        "spec: {taints: [{key: kubernetes.azure.com/scalesetpriority, value: spot, effect: NoSchedule}]}",
        "metadata: {labels: {cloud.google.com/gke-provisioning: standard}}",
    ];
    let nodes = marks.iter().enumerate().map(|(at, mark)| node(&format!("n{at}"), "a", 2).with(mark));
    assert_eq!(world(nodes, "").json("inspect s.yaml")["capacityTypes"], json!({"spot": 8, "on-demand": 1}));
}

#[test]
fn spot_to_spot_needs_fifteen_cheaper_types() {
    let spot = pooled("n", "a", 4, "main").with("metadata: {labels: {karpenter.sh/capacity-type: spot}}");
    let pool = pool("main").with("spec: {template: {spec: {requirements: []}}}");
    let plan = world([pool, spot, replica("web-1", "n", "100m")], "karpenter: {spotToSpotConsolidation: true}")
        .json("plan consolidate s.yaml");
    assert_eq!(plan["action"], "none");
    assert_mentions(&plan["blocked"]["n"], &["15 cheaper types are needed, and 1 was found"]);
}

#[test]
fn a_hole_between_budgets_is_no_limit_and_is_warned_of() {
    let budgets = "spec: {disruption: {budgets: [
        {nodes: 20%, reasons: [Empty], schedule: 0 6 * * *, duration: 20h},
        {nodes: 20%, reasons: [Empty, Underutilized], schedule: 0 2 * * *, duration: 4h}]}}";
    let nodes = ["n1", "n2", "n3"]
        .into_iter()
        .flat_map(|name| [pooled(name, "a", 2, "main"), replica(&format!("web-{name}"), name, "100m")]);
    let world = world(nodes.chain([pool("main").with(budgets), node("roomy", "a", 8)]), "");
    let [noon, night] =
        ["12", "03"].map(|hour| world.json(&format!("plan consolidate s.yaml --now 2026-03-02T{hour}:00:00Z")));
    assert_eq!([&noon, &night].map(|plan| plan["nodes"].as_array().unwrap().len()), [3, 1]);
    assert_mentions(&noon["warnings"], &["NodePool main has a hole between its budgets", "Underutilized"]);
}

#[test]
fn a_soft_spread_by_host_launches_a_node_for_each_pod() {
    let pods = (0..6).map(|at| {
        pod(&format!("web-{at}"), "", "100m").with(&spread("web", HOST, "whenUnsatisfiable: ScheduleAnyway"))
    });
    let world = world(pods.chain([pool("main")]), "");
    let plan = |policy| world.json(&format!("plan provision s.yaml --set karpenter.preferencePolicy={policy}"));
    assert_eq!(["Respect", "Ignore"].map(|policy| plan(policy)["launch"].as_array().unwrap().len()), [6, 1]);
}

/// Nodes in the order of disruption. Two of one pool would fit one cheaper node, and none can go alone.
pub fn two_tainted_pools(order: [&str; 4]) -> Vec<Value> {
    let taint = |pool: &str| format!("[{{key: team, value: {pool}, effect: NoSchedule}}]");
    let mut objects = Vec::from(
        ["a", "b"].map(|name| pool(name).with(&format!("spec: {{template: {{spec: {{taints: {}}}}}}}", taint(name)))),
    );
    for (cost, name) in order.into_iter().enumerate() {
        let team = &name[..1];
        objects.push(pooled(name, "a", 8, team).with(&format!("spec: {{taints: {}}}", taint(team))));
        let own = format!(
            "{{metadata: {{annotations: {{controller.kubernetes.io/pod-deletion-cost: '{cost}000'}}}}, spec: {{tolerations: {}}}}}",
            taint(team)
        );
        objects.push(replica(&format!("{team}-{name}"), name, "7").with(&own));
    }
    objects
}

#[test]
fn only_prefixes_of_the_order_are_merged() {
    let plan = |order| world(two_tainted_pools(order), "").json("plan consolidate s.yaml");
    assert_eq!(plan(["a1", "b1", "a2", "b2"])["action"], "none");
    let merged = plan(["a1", "a2", "b1", "b2"]);
    assert_eq!((&merged["nodes"], &merged["saving"]), (&json!(["a1", "a2"]), &json!(0.1)));
}

#[test]
fn a_node_of_the_type_replaces_the_guess_at_its_memory() {
    let only = "spec: {template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [i4i.32xlarge]}]}}}";
    let pods = (0..4).map(|at| {
        pod(&format!("db-{at}"), "", "0")
            .with("spec: {containers: [{resources: {requests: {cpu: 31, memory: 240954Mi}}}]}")
    });
    let seen = node("seen", "us-east-1a", 1).with(
        "{metadata: {labels: {node.kubernetes.io/instance-type: i4i.32xlarge}}, status: {capacity: {cpu: 128, memory: 1007423Mi}}}",
    );
    for (nodes, launches) in [(None, 2), (Some(seen), 1)] {
        let world = world(pods.clone().chain([pool("main").with(only)]).chain(nodes), "prices: builtin");
        assert_eq!(world.json("plan provision s.yaml")["launch"].as_array().unwrap().len(), launches);
    }
}

#[test]
fn a_scale_down_ignores_zones_and_the_skew_stays() {
    let hard = spread("web", ZONE, "");
    let mut objects = vec![workload("Deployment", pod("web", "", "100m").with(&hard), 6)];
    for (zone, cost) in [("a", 0), ("b", 0), ("c", -1)] {
        let cost = format!("metadata: {{annotations: {{controller.kubernetes.io/pod-deletion-cost: '{cost}'}}}}");
        objects.push(node(zone, zone, 2));
        objects.extend([1, 2].map(|at| replica(&format!("web-{zone}{at}"), zone, "100m").with(&hard).with(&cost)));
    }
    let world = world(objects, "events: [{at: 1m, scale: {workload: web, replicas: 4}}]");
    assert_eq!(each(&world.json("run s.yaml --check")["end"]["zones"], "pods"), json!([2, 2, 0]));
    policy(&world, "balance", "RemovePodsViolatingTopologySpreadConstraint", "{}");
    assert_eq!(world.json("run s.yaml --check --descheduler policy.json")["end"]["maxSkew"], 1);
}

#[test]
fn old_pods_skew_the_new_unless_the_hash_tells_them_apart() {
    for (keys, outcome) in [("", [0, 2]), ("matchLabelKeys: [pod-template-hash]", [1, 1])] {
        let hard = spread("web", ZONE, keys);
        let old = ["a", "a", "a", "b"]
            .into_iter()
            .enumerate()
            .map(|(at, zone)| replica(&format!("web-{at}"), zone, "100m").with(&hard));
        let new = workload("Deployment", pod("web", "", "100m").with(&hard), 2).with("metadata: {name: next}");
        let events = format!("events: [{{at: 1m, apply: {{objects: [{new}]}}}}, {{at: 2m, delete: {{name: web}}}}]");
        let run = world(old.chain([node("a", "a", 2), node("b", "b", 2)]), &events).json("run s.yaml --check");
        assert_eq!(each(&run["end"]["zones"], "pods"), json!(outcome));
    }
}

#[test]
fn karpenter_launches_a_node_that_kube_scheduler_rejects() {
    // Karpenter takes each affinity term on its own, and kube-scheduler wants one pod that meets them all.
    let term = |app: &str| json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": app}}});
    let rejected_by = |apps: &[&str]| {
        let terms = Value::from_iter(apps.iter().copied().map(term));
        let affinity = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        let new = pod("new", "", "1").with(&format!("spec: {{affinity: {affinity}}}"));
        let world = world([pool("main"), node("n", "a", 2), pod("db", "n", "1"), pod("cache", "n", "1"), new], "");
        let answer = world.json("explain pod default/new s.yaml");
        assert_eq!(answer["karpenter"]["launch"]["zone"], "a");
        answer["karpenter"]["launchRejectedBy"].clone()
    };
    assert_eq!(rejected_by(&["db"]), Value::Null);
    assert_eq!(rejected_by(&["db", "cache"]), "InterPodAffinity");
}
