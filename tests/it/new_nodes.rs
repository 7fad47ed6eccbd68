//! What a class offers, and how a pool's own nodes shape its new ones.

use serde_json::{Value, json};

use crate::eks::*;
use crate::support::Folder;
use crate::world::{Patch, ZONE, each, replica, spread, yaml};

const KEEP: &str = "karpenter: {consolidation: false, drift: false}";

/// The Node and CSINode that a run of one pod on a new node of this type saves.
fn launched(kind: &str, objects: impl IntoIterator<Item = Value>, events: &str) -> (Value, Value) {
    let pod = web(0, "cpu: 10m").with(&format!("spec: {{template: {{spec: {{nodeSelector: {{node.kubernetes.io/instance-type: {kind}, {ZONE}: us-east-1b}}}}}}}}"));
    let elsewhere = crate::world::node("other", "us-east-1b", 1);
    let scenario =
        format!("duration: 5m, {KEEP}, events: [{events} {{at: 1m, scale: {{workload: web, replicas: 1}}}}]");
    let folder = cluster(objects.into_iter().chain([pod, elsewhere]), &scenario);
    folder.text("run s.yaml --check --save-snapshot saved.json");
    let saved: Value = serde_json::from_str(&folder.read("saved.json")).unwrap();
    let new = |kind: &str| {
        let is_new =
            |item: &&Value| item["kind"] == kind && item["metadata"]["name"].as_str().unwrap().starts_with("main-");
        saved["items"].as_array().unwrap().iter().find(is_new).unwrap().clone()
    };
    (new("Node"), new("CSINode"))
}

fn room(kind: &str, objects: impl IntoIterator<Item = Value>, events: &str) -> Value {
    let (node, _) = launched(kind, objects, events);
    let room = &node["status"]["allocatable"];
    json!([room["pods"], room["ephemeral-storage"], room["example.test/fuse"]])
}

fn both() -> Value {
    pool("m5.large, m5.xlarge")
}

fn roomy(name: &str) -> Value {
    node(name).with(
        "status: {capacity: {pods: 110, ephemeral-storage: 100Gi, example.test/fuse: 8},
                  allocatable: {pods: 110, ephemeral-storage: 89Gi, example.test/fuse: 8}}",
    )
}

#[test]
fn a_new_node_is_like_the_pools_own_and_a_fixed_size_carries_over() {
    for kind in ["m5.large", "m5.xlarge"] {
        assert_eq!(room(kind, [both(), roomy("n")], ""), json!(["110", "89Gi", "8"]));
        assert_eq!(room(kind, [both(), class("{}"), roomy("n")], ""), json!(["110", "89Gi", "8"]));
    }
    assert_eq!(room("m5.xlarge", [both(), node("n")], ""), json!(["58", "17Gi", null]));
}

#[test]
fn custom_networking_takes_an_interface_from_every_type() {
    let with = |name, kind, pods| {
        node(name).with(&format!("{{metadata: {{labels: {{node.kubernetes.io/instance-type: {kind}}}}}, status: {{allocatable: {{pods: {pods}}}}}}}"))
    };
    let all = || pool("m5.large, m5.xlarge, m5.4xlarge");
    assert_eq!(room("m5.4xlarge", [all(), with("a", "m5.large", 20), with("b", "m5.xlarge", 44)], "")[0], "205");
    assert_eq!(room("m5.4xlarge", [all()], "{at: 0s, set: {karpenter.reservedENIs: 1}},")[0], "205");
}

#[test]
fn drifted_nodes_and_changed_settings_tell_nothing() {
    let claim = yaml(
        "{kind: NodeClaim, metadata: {name: n}, status: {nodeName: n, conditions: [{type: Drifted, status: 'True'}]}}",
    );
    assert_eq!(room("m5.large", [both(), class("{}"), roomy("n"), claim], ""), json!(["29", "17Gi", null]));
    let unset = "{at: 0s, patch: {kind: EC2NodeClass, name: main, merge: {spec: {kubelet: null}}}},";
    let objects = [both(), class("spec: {kubelet: {maxPods: 110}}"), roomy("n")];
    assert_eq!(room("m5.large", objects, unset), json!(["29", "89Gi", "8"]));
}

#[test]
fn karpenter_plans_by_its_class_and_only_without_one_by_the_nodes() {
    let big = || asking("a", "cpu: 1, ephemeral-storage: 30Gi");
    let full = || [both(), roomy("n"), replica("web-1", "n", "1500m")];
    assert_eq!(launches(full().into_iter().chain([big()]), ""), json!(["m5.large"]));
    assert_eq!(launches(full().into_iter().chain([big(), class("{}")]), ""), json!([]));
    let fuse = [class("{}"), asking("a", "cpu: 1, example.test/fuse: 1")];
    let plan = cluster(full().into_iter().chain(fuse), "").json("plan provision s.yaml");
    assert!(plan["launch"] == json!([]) && has_warning(&plan, "device-unknown-to-karpenter"));
}

#[test]
fn karpenter_learns_memory_only_from_its_own_nodes() {
    let of_group = node("n").with(
        "{metadata: {labels: {karpenter.sh/nodepool: managed}}, spec: {taints: [{key: own, effect: NoSchedule}]}}",
    );
    let pod = || asking("a", "cpu: 1, memory: 7000Mi");
    assert_eq!(launches([both(), class("{}"), node("n"), replica("web-1", "n", "1"), pod()], ""), json!(["m5.large"]));
    assert_eq!(launches([both(), class("{}"), of_group.clone(), pod()], ""), json!(["m5.xlarge"]));
    assert_eq!(launches([both(), pod()], "karpenter: {vmMemoryOverheadPercent: 0.05}"), json!(["m5.large"]));

    let objects = [both(), class("{}"), of_group, asking("first", "cpu: 1500m"), web(0, "cpu: 1, memory: 7000Mi")];
    let run = cluster(objects, &format!("{KEEP}, events: [{{at: 5m, scale: {{workload: web, replicas: 1}}}}]"))
        .json("run s.yaml");
    assert_eq!(run["end"]["costPerHour"], 0.288);
}

#[test]
fn attach_limits_and_zone_labels_follow_the_table_the_class_and_the_nodes() {
    let limit = |kind, more: Vec<Value>| {
        let (_, drivers) =
            launched(kind, [pool("m5.large, m5.xlarge, m7i.large, d3.8xlarge")].into_iter().chain(more), "");
        drivers["spec"]["drivers"][0]["allocatable"]["count"].clone()
    };
    let seen = || {
        vec![
            node("n"),
            yaml(
                "{kind: CSINode, metadata: {name: n}, spec: {drivers: [{name: ebs.csi.aws.com, allocatable: {count: 25}}]}}",
            ),
        ]
    };
    assert_eq!(limit("d3.8xlarge", vec![]), 2);
    assert_eq!(limit("m7i.large", vec![class("spec: {amiSelectorTerms: [{alias: bottlerocket@latest}]}")]), 30);
    assert_eq!(["m5.large", "m5.xlarge", "m7i.large"].map(|kind| limit(kind, seen())), [25, 25, 31]);

    let labelled = node("n").with("metadata: {labels: {topology.example.test/zone: us-east-1a}}");
    assert_eq!(
        launched("m5.xlarge", [both(), labelled], "").0["metadata"]["labels"]["topology.example.test/zone"],
        "us-east-1b"
    );
}

#[test]
fn what_nodes_have_shown_outlives_them_in_a_saved_snapshot() {
    let folder = cluster([both(), roomy("n")], "duration: 10m");
    assert_eq!(folder.json("run s.yaml --save-snapshot saved.json")["end"]["nodes"], 0);
    folder.write("pod.json", asking("a", "ephemeral-storage: 30Gi").to_string());
    assert_eq!(
        folder.json("plan provision --snapshot saved.json --snapshot pod.json")["launch"][0]["instanceType"],
        "m5.large"
    );
}

fn subnets(zones: &str) -> String {
    let subnets = zones.chars().map(|zone| json!({"id": format!("subnet-{zone}"), "zone": format!("us-east-1{zone}"), "zoneID": format!("use1-{zone}")}));
    json!({"status": {"subnets": Vec::from_iter(subnets)}}).to_string()
}

#[test]
fn a_pool_is_offered_the_zones_of_its_subnets() {
    let zones = |folder: Folder| {
        let mut zones = each(&folder.json("plan provision s.yaml")["launch"], "zone").as_array().unwrap().clone();
        zones.sort_by_key(Value::to_string);
        json!(zones)
    };
    let group =
        || crate::world::node("other", "us-east-1a", 1).with("spec: {taints: [{key: own, effect: NoSchedule}]}");
    for key in [ZONE, "topology.k8s.aws/zone-id"] {
        let pods =
            ["web-1", "web-2"].map(|name| asking(name, "cpu: 1").with(&spread("web", key, "nodeTaintsPolicy: Honor")));
        let objects = [both(), class(&subnets("bd")), group()].into_iter().chain(pods);
        assert_eq!(zones(cluster(objects, "")), json!(["us-east-1b", "us-east-1d"]));
    }
    let moved = format!("events: [{{at: 0s, patch: {{kind: EC2NodeClass, name: main, merge: {}}}}}]", subnets("f"));
    let run = cluster([both(), class(&subnets("a")), node("n"), replica("web-1", "n", "1")], &moved)
        .json("run s.yaml --check");
    assert_eq!([&run["end"]["zones"]["us-east-1f"]["nodes"], &run["end"]["nodes"]], [1, 1]);
    assert!(run["end"]["costPerHour"] == 0.096 && has_warning(&run, "node-class-assumed"));
}

#[test]
fn images_and_readiness_narrow_the_types() {
    let types = || pool("a1.large, m6g.large, m5.large");
    let only_amd64 =
        "status: {amis: [{id: ami-1, requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}]}";
    for (patch, expected) in [
        ("spec: {amiSelectorTerms: [{alias: al2@latest}]}", json!(["a1.large"])),
        ("{}", json!(["m6g.large"])),
        (only_amd64, json!(["m5.large"])),
        ("status: {conditions: [{type: Ready, status: 'False'}]}", json!([])),
    ] {
        assert_eq!(launches([types(), class(patch), asking("a", "cpu: 1")], ""), expected, "{patch}");
    }
}

#[test]
fn a_windows_class_makes_windows_nodes_and_no_others() {
    let objects =
        |pod| [pool("m6g.large, m5.large"), class("spec: {amiSelectorTerms: [{alias: windows2022@latest}]}"), pod];
    let windows = asking("a", "ephemeral-storage: 40Gi, vpc.amazonaws.com/PrivateIPv4Address: 1")
        .with("spec: {nodeSelector: {kubernetes.io/os: windows, node.kubernetes.io/windows-build: 10.0.20348}}");
    let run = cluster(objects(windows), "").json("run s.yaml --check");
    assert_eq!(json!([run["end"]["runningPods"], run["launches"], run["end"]["costPerHour"]]), json!([1, 1, 0.188]));
    assert_eq!(
        launches(objects(asking("a", "").with("spec: {nodeSelector: {kubernetes.io/os: linux}}")), ""),
        json!([])
    );
}

#[test]
fn the_providers_labels_can_be_selected() {
    for (label, expected) in [
        ("instance-tenancy: dedicated", json!(["m5.large"])),
        ("instance-nitro-enclaves-supported: 'true'", json!(["m5.xlarge"])),
        ("capacity-reservation-id: cr-1", json!([])),
    ] {
        let pod = asking("a", "").with(&format!("spec: {{nodeSelector: {{karpenter.k8s.aws/{label}}}}}"));
        assert_eq!(launches([both(), pod], ""), expected, "{label}");
    }
}

#[test]
fn karpenter_finds_out_that_a_node_is_smaller_only_when_it_registers() {
    let small = node("n").with("status: {capacity: {pods: 20}, allocatable: {pods: 20}}");
    let run = cluster([pool("m5.large"), class("{}"), small, web(76, "cpu: 10m")], "duration: 5m, step: 30s")
        .json("run s.yaml --check");
    assert_eq!([&run["series"][1]["nodes"], &run["end"]["nodes"], &run["end"]["runningPods"]], [3, 4, 76]);
}
