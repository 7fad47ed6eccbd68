//! Fleets, from small control planes.

mod failover;
mod members;
mod queueing;
mod shipped;

use serde_json::{Value, json};

use crate::support::Folder;
use crate::world::{Patch, yaml};

const DUPLICATED: &str = "{replicaSchedulingType: Duplicated}";
const EVENLY: &str = "{replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}";
const BY_ROOM: &str = "{replicaSchedulingType: Divided, replicaDivisionPreference: Weighted, \
    weightPreference: {dynamicWeight: AvailableReplicas}}";
const WEB: &str = "default/web-deployment";

/// It is labelled `env: prod`.
fn cluster(name: &str, cpus: u32) -> Value {
    json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster",
        "metadata": {"name": name, "labels": {"env": "prod"}},
        "status": {"resourceSummary": {"allocatable": {"cpu": cpus, "pods": 110}},
            "apiEnablements": [{"groupVersion": "apps/v1", "resources": [{"kind": "Deployment"}]}]}})
}

fn placement(scheduling: &str) -> Value {
    yaml(&format!(
        "{{clusterAffinity: {{labelSelector: {{matchLabels: {{env: prod}}}}}}, replicaScheduling: {scheduling}}}"
    ))
}

/// Of the Deployment `web`, whose pods ask for one CPU each.
fn binding(scheduling: &str, replicas: u32) -> Value {
    json!({"apiVersion": "work.karmada.io/v1alpha2", "kind": "ResourceBinding",
        "spec": {"replicas": replicas, "placement": placement(scheduling)}})
    .with(
        "metadata: {name: web-deployment, namespace: default, labels: {propagationpolicy.karmada.io/permanent-id: x}}",
    )
    .with("spec: {resource: {apiVersion: apps/v1, kind: Deployment, namespace: default, name: web}}")
    .with("spec: {replicaRequirements: {resourceRequest: {cpu: 1}}}")
}

/// `s.yaml` runs it for an hour, with what `scenario` adds.
fn fleet(objects: impl IntoIterator<Item = Value>, scenario: &str) -> Folder {
    let folder = Folder::new();
    folder.write("karmada.json", json!({"kind": "List", "items": Vec::from_iter(objects)}).to_string());
    folder.write("s.yaml", yaml("{snapshot: karmada.json, duration: 1h}").with(&format!("{{{scenario}}}")).to_string());
    folder
}

/// Where `web` is at that time.
fn homes(folder: &Folder, at: &str) -> Value {
    folder.json(&format!("run s.yaml --duration {at}"))["bindings"][WEB]["clusters"].take()
}

/// The seconds and the reason of each of Karmada's decisions of one kind, after the first instant.
fn logged(folder: &Folder, action: &str) -> Vec<(f64, String)> {
    folder.text("run s.yaml --log log.jsonl");
    let lines = Vec::from_iter(folder.read("log.jsonl").lines().map(yaml));
    let own = lines.iter().filter(|it| it["action"] == action && it["cluster"].is_null() && it["seconds"] != 0);
    own.map(|it| (it["seconds"].as_f64().unwrap(), it["reason"].as_str().unwrap().into())).collect()
}
