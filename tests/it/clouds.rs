//! What GKE and AKS do differently: sizes, labels, AKSNodeClass, spot and advice.

use serde_json::{Value, json};

use crate::eks::{asking, cluster, has_warning, web};
use crate::support::Folder;
use crate::world::{self, Patch, assert_mentions, decisions, each, yaml};

const TYPE: &str = "node.kubernetes.io/instance-type";

fn pool(requirements: &str) -> Value {
    world::pool("main").with(&format!(
        "spec: {{template: {{spec: {{requirements: [{{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}}, {requirements}]}}}}}}"
    ))
}

fn only(types: &str) -> String {
    format!("{{key: {TYPE}, operator: In, values: [{types}]}}")
}

fn aks_pool(requirements: &str) -> Value {
    pool(requirements)
        .with("spec: {template: {spec: {nodeClassRef: {group: karpenter.azure.com, kind: AKSNodeClass, name: main}}}}")
}

fn aks_class(patch: &str) -> Value {
    yaml("{apiVersion: karpenter.azure.com/v1beta1, kind: AKSNodeClass, metadata: {name: main}}").with(patch)
}

/// It takes no pod.
fn system_node(kind: &str, zone: &str, region: &str, labels: &str) -> Value {
    world::node("system", zone, 4)
        .with(&format!("metadata: {{labels: {{{TYPE}: {kind}, topology.kubernetes.io/region: {region}, {labels}}}}}"))
        .with("spec: {taints: [{key: CriticalAddonsOnly, effect: NoSchedule}]}")
}

fn aks_node(zone: &str) -> Value {
    system_node("Standard_D4s_v5", zone, "eastus", "agentpool: system, kubernetes.azure.com/cluster: MC_shop")
}

fn gke_node() -> Value {
    system_node("n2-standard-4", "europe-west4-a", "europe-west4", "cloud.google.com/gke-nodepool: system")
}

fn launches(objects: impl IntoIterator<Item = Value>) -> Value {
    cluster(objects, "").json("plan provision s.yaml")["launch"].take()
}

/// The objects after five minutes.
fn saved(folder: &Folder) -> Vec<Value> {
    folder.text("run s.yaml --check --duration 5m --save-snapshot saved.json");
    serde_json::from_value(serde_json::from_str::<Value>(&folder.read("saved.json")).unwrap()["items"].take()).unwrap()
}

fn new_object(objects: &[Value], kind: &str) -> Value {
    objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] != "system").unwrap().clone()
}

#[test]
fn a_new_node_of_aks_is_as_large_as_a_real_one() {
    // A public report's Standard_D8s_v3, with 30 pods.
    let real = aks_node("0")
        .with(&format!("metadata: {{labels: {{{TYPE}: Standard_D8s_v3}}}}"))
        .with("status: {capacity: {cpu: 8, memory: 32918628Ki}}");
    let class = aks_class("spec: {maxPods: 30, osDiskSizeGB: 64, imageFamily: AzureLinux}");
    let objects = saved(&cluster([real, class, aks_pool(&only("Standard_D8s_v3")), web(1, "cpu: 1")], ""));
    let node = new_object(&objects, "Node");
    let (room, labels) = (&node["status"]["allocatable"], &node["metadata"]["labels"]);
    assert_eq!([&room["cpu"], &room["memory"], &room["pods"]], ["7820m", "29100183552", "30"]);
    assert_eq!(node["status"]["capacity"]["ephemeral-storage"], "64Gi");
    let drivers = &new_object(&objects, "CSINode")["spec"]["drivers"];
    assert_eq!(*drivers, json!([{"name": "disk.csi.azure.com", "allocatable": {"count": 16}}]));
    for (key, value) in [
        ("karpenter.azure.com/sku-series", "Ds_v3"),
        ("karpenter.azure.com/sku-version", "3"),
        ("karpenter.azure.com/placement-scope", "regional"),
        ("kubernetes.azure.com/os-sku", "AzureLinux"),
        ("kubernetes.azure.com/scalesetpriority", "regular"),
        ("kubernetes.azure.com/cluster", "MC_shop"),
        ("topology.disk.csi.azure.com/zone", ""),
    ] {
        assert_eq!(labels[key], value, "{key}");
    }
    let text = json!(objects).to_string();
    assert!(!text.contains("aws") && !text.contains("gke"), "{text}");
}

#[test]
fn a_new_node_of_gke_reserves_what_its_guide_says() {
    for (kind, cpu, memory, disks) in [
        ("e2-standard-4", "3920m", "12393Mi", 127),
        ("e2-medium", "940m", "2664Mi", 15),
        ("n4-standard-2", "1930m", "5634Mi", 15),
    ] {
        let objects = saved(&cluster([gke_node(), pool(&only(kind)), web(1, "cpu: 100m")], ""));
        let node = new_object(&objects, "Node");
        let room = &node["status"]["allocatable"];
        assert_eq!([&room["cpu"], &room["memory"], &room["pods"]], [cpu, memory, "110"]);
        assert_eq!(room["ephemeral-storage"], "49Gi");
        assert_eq!(node["metadata"]["labels"]["cloud.google.com/machine-family"], kind[..2]);
        assert_eq!(new_object(&objects, "CSINode")["spec"]["drivers"][0]["allocatable"]["count"], disks);
        let text = json!(objects).to_string();
        assert!(!text.contains("aws") && !text.contains("azure"), "{text}");
    }
}

#[test]
fn sku_labels_follow_from_the_name() {
    let types = only("Standard_B4ms, Standard_D4s_v5, Standard_DS3_v2, Standard_E4s_v5, Standard_NC4as_T4_v3");
    for (fact, value, kind) in [
        ("family", "D", "Standard_D4s_v5"),
        ("family", "E", "Standard_E4s_v5"),
        ("series", "DS_v2", "Standard_DS3_v2"),
        ("version", "'1'", "Standard_B4ms"),
        ("gpu-name", "T4", "Standard_NC4as_T4_v3"),
    ] {
        let need = format!("{{key: karpenter.azure.com/sku-{fact}, operator: In, values: [{value}]}}");
        let launched = launches([aks_node("eastus-1"), aks_pool(&format!("{types}, {need}")), asking("a", "cpu: 2")]);
        assert_eq!(each(&launched, "instanceType"), json!([kind]), "{fact}");
    }
}

#[test]
fn auto_provisioning_leaves_out_small_and_confidential_sizes() {
    let pool =
        || aks_pool(&only("Standard_B1ms, Standard_B2ats_v2, Standard_DC2as_v5, Standard_E2s_v5, Standard_E4s_v5"));
    for (spec, kind) in [("{}", "Standard_E2s_v5"), ("{localDNS: {mode: Required}}", "Standard_E4s_v5")] {
        let class = aks_class(&format!("spec: {spec}"));
        let launched = launches([aks_node("eastus-1"), class, pool(), asking("a", "cpu: 10m")]);
        assert_eq!(each(&launched, "instanceType"), json!([kind]));
    }
}

#[test]
fn a_zone_is_preferred_unless_a_disk_or_the_pool_is_regional() {
    let regional = || aks_node("0").with("metadata: {name: regional}");
    let zone_of = |pod: Value, more: &str| {
        let pool = aks_pool(&format!("{}, {more}", only("Standard_D2s_v5")));
        launches([aks_node("eastus-2"), regional(), pool, pod])[0]["zone"].take()
    };
    let pod = || asking("a", "cpu: 1");
    assert!(zone_of(pod(), "").as_str().unwrap().starts_with("eastus-"));
    assert_eq!(zone_of(pod(), "{key: karpenter.azure.com/placement-scope, operator: In, values: [regional]}"), "0");
    assert_eq!(zone_of(pod().with("spec: {nodeSelector: {topology.disk.csi.azure.com/zone: ''}}"), ""), "0");
}

#[test]
fn a_change_to_an_aks_class_drifts_its_nodes() {
    for (merge, replaced) in [
        ("{spec: {maxPods: 50}}", 1),
        ("{spec: {kubelet: {podPidsLimit: 1000}}}", 1),
        ("{status: {kubernetesVersion: 1.34.1}}", 1),
        ("{status: {images: [{id: later}]}}", 1),
        ("{spec: {osDiskSizeGB: 128, imageFamily: Ubuntu, tags: {team: web}}}", 0),
    ] {
        let class = aks_class("status: {kubernetesVersion: 1.33.2, images: [{id: first}]}");
        let folder = cluster(
            [aks_node("eastus-1"), class, aks_pool(&only("Standard_D2s_v5")), web(1, "cpu: 1")],
            &format!("events: [{{at: 10m, patch: {{kind: AKSNodeClass, name: main, merge: {merge}}}}}]"),
        );
        assert_eq!(each(&decisions(&folder, "", "replace"), "reason"), json!(vec!["Drifted"; replaced]), "{merge}");
    }
}

#[test]
fn a_dump_tells_drift_by_hash_and_image_and_so_do_its_copies() {
    let path =
        "/subscriptions/1/resourceGroups/g/providers/Microsoft.Compute/galleries/AKSUbuntu/images/2204/versions/2";
    let hashed = |hash: &str| {
        format!(
            "metadata: {{annotations: {{karpenter.azure.com/aksnodeclass-hash: '{hash}', karpenter.azure.com/aksnodeclass-hash-version: v3}}}}"
        )
    };
    for (hash, image, reason) in [
        ("1", path, None),
        ("1", "AKSUbuntu-2204-2", None),
        ("1", "AKSUbuntu-2204-1", Some("Drifted")),
        ("2", path, Some("Drifted")),
    ] {
        let node = world::pooled("a", "eastus-1", 2, "main")
            .with(&format!("metadata: {{labels: {{{TYPE}: Standard_D2s_v5}}}}"));
        let claim = json!({"kind": "NodeClaim", "metadata": node["metadata"],
            "status": {"nodeName": "a", "providerID": "a", "imageID": image}});
        let class = aks_class(&hashed("1")).with(&format!("status: {{images: [{{id: {path}}}]}}"));
        let pod = world::replica("web-1", "a", "1");
        let folder = cluster([node, claim.with(&hashed(hash)), class, aks_pool(&only("Standard_D2s_v5")), pod], "");
        folder.write("scrubbed.json", folder.text("scrub --snapshot cluster.json"));
        folder.text("run s.yaml --duration 1s --set karpenter.drift=false --save-snapshot saved.json");
        for file in ["cluster.json", "scrubbed.json", "saved.json"] {
            let plan = folder.json(&format!("plan consolidate --snapshot {file}"));
            assert_eq!(plan["reason"].as_str(), reason, "{hash} {image} {file}");
        }
    }
}

#[test]
fn without_max_pods_the_pools_nodes_tell_the_networks_limit() {
    let node = world::pooled("a", "eastus-1", 2, "main")
        .with(&format!("{{metadata: {{labels: {{{TYPE}: Standard_D2s_v5}}}}, spec: {{taints: [{{key: full, effect: NoSchedule}}]}}, status: {{allocatable: {{pods: 3}}}}}}"));
    let pods = ["a", "b", "c", "d"].map(|name| asking(name, "cpu: 10m"));
    let launched = launches([node, aks_class("{}"), aks_pool(&only("Standard_D4s_v5"))].into_iter().chain(pods));
    assert_eq!(launched.as_array().unwrap().len(), 2);
}

#[test]
fn spot_has_thirty_seconds_of_notice_and_needs_no_queue() {
    for (node, kind) in [(aks_node("eastus-1"), "Standard_D2s_v5"), (gke_node(), "n2-standard-2")] {
        let pool =
            world::pool("main").with(&format!("spec: {{template: {{spec: {{requirements: [{}]}}}}}}", only(kind)));
        let pdb = yaml("{kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 0, selector: {}}}");
        let folder = cluster([node, pool, pdb, web(1, "cpu: 1")], "events: [{at: 10m, spotReclaim: {}}]");
        assert_eq!(decisions(&folder, "", "terminate")[0]["seconds"], 630);
        assert!(!has_warning(&folder.json("run s.yaml"), "interruption-queue-assumed"));
    }
}

#[test]
fn advice_names_only_what_the_cloud_offers() {
    let advice = |node: Value| {
        let node = node.with("spec: {taints: []}");
        cluster([node, world::replica("web-1", "system", "100m")], "").text("recommend s.yaml --seeds 1")
    };
    assert_mentions(advice(aks_node("eastus-1")), &["Hand node group system over to node auto-provisioning"]);
    let system = aks_node("eastus-1").with("metadata: {labels: {kubernetes.azure.com/mode: system}}");
    assert!(!advice(system).contains("Hand node group"));
    assert!(!advice(gke_node()).contains("Hand node group"));
}

#[test]
fn installers_mark_spot_in_their_own_words() {
    for (labels, capacity_type) in [
        ("cluster.x-k8s.io/interruptible: ''", "spot"),
        ("cluster.x-k8s.io/interruptible: 'true'", "spot"),
        ("scheduling.cast.ai/spot: 'true'", "spot"),
        ("scheduling.cast.ai/spot: 'true', scheduling.cast.ai/spot-fallback: 'true'", "on-demand"),
    ] {
        let node = world::node("a", "a", 2).with(&format!("metadata: {{labels: {{{labels}}}}}"));
        let answer = world::world([node], "").json("inspect s.yaml");
        assert_eq!(answer["capacityTypes"], json!({capacity_type: 1}), "{labels}");
    }
}
