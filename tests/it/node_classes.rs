//! What changes a pool's types: kubelet settings, EKS Auto Mode and NodeOverlays.

use serde_json::{Value, json};

use crate::small::warns;
use crate::support::Folder;

const TWO_TYPES: &str = "requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.large, m5.xlarge]}, \
    {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]";

fn pool(spec: &str) -> String {
    format!("---\n{{kind: NodePool, metadata: {{name: p}}, spec: {{template: {{spec: {{{spec}}}}}}}}}\n")
}

fn pod(requests: &str, spec: &str) -> String {
    format!(
        "---\n{{kind: Pod, metadata: {{name: a}}, spec: {{containers: [{{resources: {{requests: {{{requests}}}}}}}], {spec}}}}}\n"
    )
}

fn overlay(name: &str, kind: &str, spec: &str) -> String {
    let needs = format!("[{{key: node.kubernetes.io/instance-type, operator: In, values: [{kind}]}}]");
    format!("---\n{{kind: NodeOverlay, metadata: {{name: {name}}}, spec: {{requirements: {needs}, {spec}}}}}\n")
}

fn answer(command: &str, objects: &str) -> Value {
    Folder::new().write("c.yaml", objects).json(&format!("{command} --snapshot c.yaml"))
}

fn launched(objects: &str) -> Value {
    answer("plan provision", objects)["launch"][0]["instanceType"].clone()
}

#[test]
fn kubelet_settings_size_new_nodes_to_the_mebibyte() {
    // An m5.large has 7,577 MiB and 29 pods.
    for (class, resource, most, unit) in [
        ("", "memory", 6903, "Mi"),
        ("kubelet: {maxPods: 110}", "memory", 6903, "Mi"),
        ("kubelet: {maxPods: 110}, amiSelectorTerms: [{alias: bottlerocket@latest}]", "memory", 6012, "Mi"),
        ("kubelet: {kubeReserved: {memory: 1Gi}, systemReserved: {memory: 100Mi}}", "memory", 6353, "Mi"),
        ("kubelet: {evictionHard: {memory.available: 10%}}", "memory", 6245, "Mi"),
        ("kubelet: {evictionHard: {memory.available: 100%}}", "memory", 7003, "Mi"),
        ("kubelet: {systemReserved: {cpu: 500m}}", "cpu", 1430, "m"),
    ] {
        let objects = pool(&format!("nodeClassRef: {{name: c}}, {TWO_TYPES}"))
            + &format!("---\n{{kind: EC2NodeClass, metadata: {{name: c}}, spec: {{{class}}}}}\n");
        let kinds = [most, most + 1]
            .map(|amount| launched(&(objects.clone() + &pod(&format!("{resource}: {amount}{unit}"), ""))));
        assert_eq!(kinds, ["m5.large", "m5.xlarge"], "{class}");
    }
}

#[test]
fn older_pools_carry_their_own_kubelet_and_the_node_gets_that_size() {
    let kubelet = "{maxPods: 2, systemReserved: {cpu: 1}}";
    let provisioner = format!(
        "{{apiVersion: karpenter.sh/v1alpha5, kind: Provisioner, metadata: {{name: p}}, spec: {{kubeletConfiguration: {kubelet}, {TWO_TYPES}}}}}\n"
    );
    let web =
        "---\n{kind: Deployment, metadata: {name: web}, spec: {replicas: 6, template: {spec: {containers: [{}]}}}}\n";
    for objects in [pool(&format!("kubelet: {kubelet}, {TWO_TYPES}")), provisioner] {
        assert_eq!(launched(&(objects.clone() + &pod("cpu: 1", ""))), "m5.xlarge");
        let end = &answer("run --duration 10m --check", &(objects + web))["end"];
        assert_eq!([&end["nodes"], &end["runningPods"]], [3, 6]);
    }
}

#[test]
fn a_larger_root_volume_holds_more() {
    let class = "---\n{kind: EC2NodeClass, metadata: {name: c}, spec: {blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 100Gi}}]}}\n";
    let objects = |size| {
        pool(&format!("nodeClassRef: {{name: c}}, {TWO_TYPES}"))
            + class
            + &pod(&format!("ephemeral-storage: {size}Gi"), "")
    };
    assert_eq!([89, 90].map(|size| launched(&objects(size))), [json!("m5.large"), Value::Null]);
}

#[test]
fn auto_modes_labels_select_built_in_types_and_reach_the_node() {
    let objects =
        pool(
            "nodeClassRef: {group: eks.amazonaws.com, kind: NodeClass, name: default}, \
        requirements: [{key: eks.amazonaws.com/instance-family, operator: In, values: [r6i]}]",
        ) + &pod("cpu: 1", "nodeSelector: {eks.amazonaws.com/instance-cpu: '8', eks.amazonaws.com/compute-type: auto}");
    assert_eq!(launched(&objects), "r6i.2xlarge");
    let run = answer("run --duration 1h --check", &objects);
    assert_eq!([&run["end"]["runningPods"], &run["launches"]], [1, 1]);
    assert!(warns(&run, "Auto Mode's fee"));
}

#[test]
fn an_overlay_steers_the_choice_and_not_the_bill() {
    let base = pool(TWO_TYPES) + &pod("cpu: 1", "");
    let light = overlay("a", "m5.xlarge", "weight: 1, priceAdjustment: '-60%'");
    for (overlays, kind, price) in [
        (light.clone(), "m5.xlarge", 0.192),
        (overlay("a", "m5.large", "priceAdjustment: '+0.1'"), "m5.xlarge", 0.192),
        (overlay("a", "m5.xlarge", "price: '0.05'"), "m5.xlarge", 0.192),
        (light + &overlay("b", "m5.xlarge", "weight: 2, priceAdjustment: '-10%'"), "m5.large", 0.096),
    ] {
        let launch = &answer("plan provision", &(base.clone() + &overlays))["launch"][0];
        assert_eq!([&launch["instanceType"], &launch["price"]], [&json!(kind), &json!(price)], "{overlays}");
        let run = answer("run --duration 1h", &(base.clone() + &overlays));
        assert_eq!([&run["launches"], &run["end"]["costPerHour"]], [&json!(1), &json!(price)], "{overlays}");
    }
    let fuse = pool(TWO_TYPES) + &pod("example.test/fuse: 1", "");
    assert_eq!(launched(&fuse), Value::Null);
    assert_eq!(launched(&(fuse + &overlay("a", "m5.xlarge", "capacity: {example.test/fuse: 2}"))), "m5.xlarge");
}
