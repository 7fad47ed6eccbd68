//! Small clusters, written in a few lines.

use serde_json::{Value, json};

use crate::support::Folder;

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const HOST: &str = "kubernetes.io/hostname";

pub fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

pub trait Patch {
    /// Merges a piece of YAML in.
    fn with(self, patch: &str) -> Value;
}

fn merge(into: &mut Value, patch: Value) {
    match patch {
        Value::Object(fields) if into.is_object() => fields.into_iter().for_each(|(key, it)| merge(&mut into[key], it)),
        other => *into = other,
    }
}

impl Patch for Value {
    fn with(mut self, patch: &str) -> Value {
        merge(&mut self, yaml(patch));
        self
    }
}

/// Of type `cN`, for N CPUs, in zone `zone`.
pub fn node(name: &str, zone: &str, cpus: u32) -> Value {
    let labels = json!({HOST: name, ZONE: zone, "node.kubernetes.io/instance-type": format!("c{cpus}")});
    json!({"kind": "Node", "metadata": {"name": name, "labels": labels},
        "status": {"allocatable": {"cpu": cpus, "memory": format!("{}Gi", 4 * cpus), "pods": 110}}})
}

/// The same, launched by a pool.
pub fn pooled(name: &str, zone: &str, cpus: u32, pool: &str) -> Value {
    let labels = format!(
        "karpenter.sh/nodepool: {pool}, karpenter.sh/initialized: 'true', karpenter.sh/capacity-type: on-demand"
    );
    node(name, zone, cpus).with(&format!("metadata: {{labels: {{{labels}}}}}"))
}

/// It takes no pod, in a zone of its own. Without it, the loss of the other nodes' one zone would stop all evictions.
pub fn system_node() -> Value {
    node("system", "d", 2).with("spec: {taints: [{key: system, effect: NoSchedule}]}")
}

pub fn pool(name: &str) -> Value {
    json!({"kind": "NodePool", "metadata": {"name": name}, "spec": {"disruption": {"budgets": [{"nodes": "100%"}]}}})
        .with("spec: {template: {spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]}}}")
}

/// Pending if `node` is empty. Its label `app` is its name up to the first dash.
pub fn pod(name: &str, node: &str, cpu: &str) -> Value {
    json!({"kind": "Pod", "metadata": {"name": name, "labels": {"app": name.split('-').next()}},
        "spec": {"nodeName": node, "containers": [{"resources": {"requests": {"cpu": cpu}}}]}})
}

/// A pod of the Deployment that its label `app` names.
pub fn replica(name: &str, node: &str, cpu: &str) -> Value {
    let app = name.split('-').next().unwrap();
    pod(name, node, cpu).with(&format!(
        "metadata: {{labels: {{pod-template-hash: old}}, ownerReferences: [{{kind: ReplicaSet, name: {app}-old, controller: true}}]}}"
    ))
}

/// A Deployment, StatefulSet or DaemonSet whose pods are like `pod`.
pub fn workload(kind: &str, pod: Value, replicas: u32) -> Value {
    let app = pod["metadata"]["labels"]["app"].clone();
    json!({"kind": kind, "metadata": {"name": app}, "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": pod}})
}

/// A patch that spreads the pods of `app`.
pub fn spread(app: &str, key: &str, more: &str) -> String {
    format!(
        "spec: {{topologySpreadConstraints: [{{maxSkew: 1, topologyKey: {key}, labelSelector: {{matchLabels: {{app: {app}}}}}, {more}}}]}}"
    )
}

/// Types `c2` to `c16` in zones `a`, `b` and `c`, at 0.05 for each CPU and 0.02 as spot; `c16` is billed for 14.
fn prices() -> Value {
    let kind = |cpus: u32| {
        let offering = |(capacity, rate): (&str, u32)| {
            let needs = json!([{"key": ZONE, "values": ["a", "b", "c"]}, {"key": "karpenter.sh/capacity-type", "values": [capacity]}]);
            json!({"Price": f64::from(rate * cpus.min(14)) / 100.0, "Requirements": needs})
        };
        let offerings = [("on-demand", 5), ("spot", 2)].map(offering);
        json!({"name": format!("c{cpus}"), "resources": {"cpu": cpus, "memory": format!("{}Gi", 4 * cpus)}, "offerings": offerings})
    };
    [2, 4, 8, 16].map(kind).into_iter().collect()
}

/// A folder with `cluster.json`, `prices.json`, and a scenario `s.yaml` of one hour on them.
pub fn world(objects: impl IntoIterator<Item = Value>, scenario: &str) -> Folder {
    let (folder, items) = (Folder::new(), Value::from_iter(objects));
    let usual =
        json!({"snapshot": "cluster.json", "prices": "prices.json", "duration": "1h", "now": "2026-03-02T12:00:00Z"});
    folder.write("cluster.json", json!({"kind": "List", "items": items}).to_string());
    folder
        .write("prices.json", prices().to_string())
        .write("s.yaml", usual.with(&format!("{{{scenario}}}")).to_string());
    folder
}

/// Turns on one plugin of the descheduler, as `policy.json`.
pub fn policy(folder: &Folder, point: &str, plugin: &str, arguments: &str) {
    let profile =
        json!({"pluginConfig": [{"name": plugin, "args": yaml(arguments)}], "plugins": {point: {"enabled": [plugin]}}});
    folder.write("policy.json", json!({"kind": "DeschedulerPolicy", "profiles": [profile]}).to_string());
}

/// One field of each element of a list, or of each value of a map.
pub fn each(items: &Value, field: &str) -> Value {
    let items = items.as_array().into_iter().flatten().chain(items.as_object().into_iter().flat_map(|it| it.values()));
    items.map(|item| item[field].clone()).collect()
}

/// The decisions of a checked run that have this action.
pub fn decisions(folder: &Folder, arguments: &str, action: &str) -> Value {
    folder.text(&format!("run s.yaml --check --log log.jsonl {arguments}"));
    let all = folder.read("log.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
    all.into_iter().filter(|decision| decision["action"] == action).collect()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in: {text}"));
}
