//! Pods that are being resized in place.

use serde_json::{Value, json};

use crate::world::*;

const INFEASIBLE: &str = "status: {conditions: [{type: PodResizePending, status: 'True', reason: Infeasible}]}";

fn asking(cpu: &str) -> Value {
    replica("web-1", "n", "1")
        .with(&format!("spec: {{containers: [{{name: main, resources: {{requests: {{cpu: {cpu}}}}}}}]}}"))
}

fn resized(from: &str, to: &str) -> Value {
    let status = format!("[{{name: a}}, {{name: main, resources: {{requests: {{cpu: {from}}}}}}}]");
    asking(to).with(&format!("status: {{phase: Running, containerStatuses: {status}}}"))
}

fn held(pod: Value) -> Value {
    world([node("n", "a", 4), pod], "").json("inspect s.yaml")["requested"]["cpuMilli"].clone()
}

#[test]
fn a_pod_holds_the_larger_amount_unless_the_resize_is_infeasible() {
    assert_eq!([held(resized("1", "3")), held(resized("3", "1"))], [3000, 3000]);
    assert_eq!(held(resized("1", "8").with(INFEASIBLE)), 1000);
    assert_eq!(held(resized("1", "8").with("status: {resize: Infeasible}")), 1000);
}

#[test]
fn sidecars_and_pod_level_resources_are_resized_too() {
    let sidecar = "{spec: {initContainers: [{name: proxy, restartPolicy: Always, resources: {requests: {cpu: 100m}}}]},
        status: {initContainerStatuses: [{name: proxy, allocatedResources: {cpu: 500m}}]}}";
    assert_eq!(held(asking("1").with(sidecar)), 1500);
    let whole = "{spec: {resources: {requests: {cpu: 8}}}, status: {resources: {requests: {cpu: 2}}}}";
    assert_eq!(held(asking("1").with(whole).with(INFEASIBLE)), 2000);
}

#[test]
fn the_replacement_asks_for_what_the_template_or_the_spec_says() {
    let pending_at_end = |more: Option<Value>| {
        let objects = [node("n", "a", 4), resized("1", "8").with(INFEASIBLE)].into_iter().chain(more);
        let folder = world(objects, "events: [{at: 1m, delete: {kind: Pod, name: web-1}}]");
        folder.json("run s.yaml --check")["end"]["pendingPods"].clone()
    };
    let set = workload("ReplicaSet", asking("1"), 1).with("metadata: {name: web-old}");
    assert_eq!([pending_at_end(Some(set)), pending_at_end(None)], [json!(0), json!(1)]);
}
