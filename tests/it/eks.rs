//! Small clusters on the built-in catalog.

use serde_json::{Value, json};

use crate::support::Folder;
use crate::world::{self, Patch, workload, yaml};

/// The pool `main` of the class `main`, for on-demand nodes of these types.
pub fn pool(types: &str) -> Value {
    world::pool("main").with(&format!(
        "spec: {{template: {{spec: {{nodeClassRef: {{group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}}, requirements: [
            {{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}},
            {{key: node.kubernetes.io/instance-type, operator: In, values: [{types}]}}]}}}}}}"
    ))
}

pub fn class(patch: &str) -> Value {
    yaml("{kind: EC2NodeClass, metadata: {name: main}, spec: {amiSelectorTerms: [{alias: al2023@latest}]}}").with(patch)
}

/// An m5.large of the pool in us-east-1a, as the default settings make it.
pub fn node(name: &str) -> Value {
    world::pooled(name, "us-east-1a", 2, "main").with(
        "{metadata: {labels: {node.kubernetes.io/instance-type: m5.large, kubernetes.io/arch: amd64, kubernetes.io/os: linux}},
          status: {capacity: {cpu: 2, memory: 7700Mi, pods: 29, ephemeral-storage: 20Gi},
                   allocatable: {cpu: 1930m, memory: 7026Mi, pods: 29, ephemeral-storage: 17Gi}}}",
    )
}

/// A pending pod.
pub fn asking(name: &str, requests: &str) -> Value {
    world::pod(name, "", "0").with(&format!("spec: {{containers: [{{resources: {{requests: {{{requests}}}}}}}]}}"))
}

pub fn web(replicas: u32, requests: &str) -> Value {
    workload("Deployment", asking("web", requests), replicas)
}

/// A folder with `cluster.json`, and a scenario `s.yaml` of one hour on it.
pub fn cluster(objects: impl IntoIterator<Item = Value>, scenario: &str) -> Folder {
    world::world(objects, &format!("prices: builtin, {scenario}"))
}

/// The types that the pending pods get.
pub fn launches(objects: impl IntoIterator<Item = Value>, scenario: &str) -> Value {
    world::each(&cluster(objects, scenario).json("plan provision s.yaml")["launch"], "instanceType")
}

pub fn has_warning(answer: &Value, code: &str) -> bool {
    answer["warningCodes"].as_array().is_some_and(|codes| codes.contains(&json!(code)))
}
