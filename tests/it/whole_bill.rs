//! The bill at built-in prices: disks, the control plane, and each cloud's commitments and discounts.

use serde_json::{Value, json};

use crate::support::Folder;
use crate::world::*;

const EKS: &str = "eks.amazonaws.com/nodegroup: main";
const GKE: &str = "cloud.google.com/gke-nodepool: main";
const AKS: &str = "kubernetes.azure.com/agentpool: main";

/// With a file system of 73Gi, which costs a tenth of a GiB's monthly price each hour.
fn machine(name: &str, instance_type: &str, region: &str, labels: &str) -> Value {
    let zone = match region {
        "us-central1" => "us-central1-a".into(),
        "eastus" => "eastus-1".into(),
        _ => format!("{region}a"),
    };
    node(name, &zone, 2)
        .with(&format!("metadata: {{labels: {{node.kubernetes.io/instance-type: {instance_type}, topology.kubernetes.io/region: {region}, {labels}}}}}"))
        .with("status: {capacity: {cpu: 2, memory: 8Gi, pods: 110, ephemeral-storage: 73Gi}}")
}

fn volume(class: &str, size: &str) -> Value {
    json!({"kind": "PersistentVolume", "metadata": {"name": format!("of-{class}")},
        "spec": {"storageClassName": class, "capacity": {"storage": size}}})
}

fn class(name: &str, provisioner: &str, parameters: &str) -> Value {
    yaml(&format!(
        "{{kind: StorageClass, metadata: {{name: {name}}}, provisioner: {provisioner}, parameters: {{{parameters}}}}}"
    ))
}

fn cluster(objects: impl IntoIterator<Item = Value>, scenario: &str) -> Folder {
    world(objects, &format!("prices: builtin, {scenario}"))
}

fn run(objects: impl IntoIterator<Item = Value>, scenario: &str) -> Value {
    cluster(objects, scenario).json("run s.yaml")
}

/// Prices an hour are rounded to a billionth.
#[track_caller]
fn assert_about(found: &Value, wanted: f64) {
    assert!(found.as_f64().is_some_and(|found| (found - wanted).abs() < 1e-5), "{found} is not {wanted}");
}

#[test]
fn eks_is_billed_for_volumes_disks_and_its_control_plane() {
    let objects = [
        machine("one", "m5.large", "us-east-1", EKS),
        class("fast", "ebs.csi.aws.com", ""),
        class("old", "kubernetes.io/aws-ebs", ""),
        class("cold", "ebs.csi.aws.com", "type: sc1"),
        class("shared", "efs.csi.aws.com", ""),
    ];
    let volumes = ["fast", "old", "cold", "shared"].map(|class| volume(class, "730Gi"));
    let folder = cluster(objects.into_iter().chain(volumes), "");
    let run = folder.json("run s.yaml");
    assert_about(&run["totalCost"], 0.096);
    assert_eq!(each(&run["bill"]["volumes"], "cost"), json!([0.015, 0.08, 0.1, null]));
    assert_about(&run["bill"]["total"], 0.096 + 0.195 + 0.008 + 0.1);
    assert_mentions(
        folder.text("run s.yaml"),
        &["nodes' disks, gp3", "control plane, EKS", "0.40+", "each class: shared."],
    );
    let own = folder.json("run s.yaml --set bill.controlPlane=extended --set bill.disks.gp3=0.8");
    assert_about(&own["bill"]["total"], 0.096 + 0.915 + 0.08 + 0.6);
}

#[test]
fn only_a_managed_cluster_pays_for_its_control_plane_and_a_saved_one_still_does() {
    let plain = machine("one", "m5.large", "us-east-1", "");
    assert_eq!(run([plain.clone()], "")["bill"]["controlPlane"], json!([]));
    let folder = cluster([plain.with("status: {nodeInfo: {kubeletVersion: v1.33.1-eks-49d8fe8}}")], "");
    folder.text("run s.yaml --save-snapshot saved.json");
    let resumed = folder.json("run --snapshot saved.json --duration 2h");
    assert_eq!(resumed["bill"]["controlPlane"], json!([{"name": "EKS", "cost": 0.2}]));
}

#[test]
fn a_node_class_tells_its_nodes_disks_and_instance_stores_are_free() {
    let class = yaml(
        "{kind: EC2NodeClass, metadata: {name: rocket}, spec: {amiFamily: Bottlerocket,
          blockDeviceMappings: [{deviceName: /dev/xvdb, ebs: {volumeSize: 100Gi, volumeType: gp2}}]}}",
    );
    let pool = pool("main")
        .with("spec: {disruption: {consolidateAfter: Never}, template: {spec: {nodeClassRef: {name: rocket}}}}");
    let local = machine("local", "m5d.xlarge", "us-east-1", "").with("status: {capacity: {ephemeral-storage: 149G}}");
    let bill = &run([class, pool, local, workload("Deployment", pod("web", "", "3"), 1)], "")["bill"];
    assert_eq!(each(&bill["nodeDisks"], "name"), json!(["gp2", "gp3"]));
    let gib = Vec::from_iter(
        bill["nodeDisks"].as_array().unwrap().iter().map(|own| own["meanGiB"].as_f64().unwrap().round()),
    );
    assert_eq!(gib, [100.0, 24.0]);
}

#[test]
fn a_regional_reservation_covers_its_family_from_the_smallest_size_on() {
    let nodes =
        || ["m5.large", "m5.xlarge", "c5.large", "g4dn.2xlarge"].map(|kind| machine(kind, kind, "us-east-1", ""));
    let reserved = |terms: &str| {
        run(nodes(), &format!("bill: {{reservations: [{{price: 0.1, {terms}}}]}}"))["bill"]["reservations"][0].clone()
    };
    let flexible = reserved("instanceType: m5.2xlarge, count: 1");
    assert_about(&flexible["covered"], 0.096 + 0.192);
    assert_about(&flexible["unused"], 0.025);
    assert_about(&reserved("instanceType: m5.large, count: 2")["covered"], 0.096 + 0.096);
    assert_about(&reserved("instanceType: m5.large, count: 2, zone: us-east-1a")["covered"], 0.096);
    assert_about(&reserved("instanceType: g4dn.xlarge, count: 2")["covered"], 0.0);
    assert_about(&reserved("instanceType: m5.large, count: 1, os: windows")["covered"], 0.0);
}

#[test]
fn a_linux_reservation_covers_a_reserved_node_and_no_windows_one() {
    let terms = "bill: {reservations: [{instanceType: m5.large, count: 1, price: 0.06}]}";
    for (labels, covered) in [("karpenter.sh/capacity-type: reserved", 0.096), ("kubernetes.io/os: windows", 0.0)] {
        let run = run([machine("one", "m5.large", "us-east-1", labels)], terms);
        assert_about(&run["bill"]["reservations"][0]["covered"], covered);
    }
}

#[test]
fn dollars_are_not_added_to_another_currency() {
    let folder = world([machine("one", "m5.large", "us-east-1", EKS)], "prices: own.csv");
    let run = folder.write("own.csv", "type,price,currency\nm5.large,0.09,EUR\n").json("run s.yaml");
    assert_eq!(
        json!([run["currency"], run["bill"]["total"], run["bill"]["costStatus"]]),
        json!(["EUR", 0.09, "partial"])
    );
    assert_mentions(&run["warningCodes"], &["node-disk-unpriced", "control-plane-unpriced"]);
    assert_mentions(folder.text("run s.yaml"), &["1h cost 0.09 EUR"]);
}

#[test]
fn ec2_waives_a_spot_node_that_it_takes_back_in_its_first_hour() {
    let spot = pool("main").with(
        "spec: {template: {spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}}",
    );
    let reclaimed = |at: &str| {
        let scenario = format!("duration: 2h, events: [{{at: {at}, spotReclaim: {{}}}}]");
        run(
            [spot.clone(), machine("one", "m5.large", "us-east-1", ""), workload("Deployment", pod("web", "", "3"), 1)],
            &scenario,
        )
    };
    let early = reclaimed("30m");
    let hourly = early["series"][10]["costPerHour"].as_f64().unwrap() - 0.096;
    assert!((0.49..0.54).contains(&(early["bill"]["spotWaived"].as_f64().unwrap() / hourly)), "{}", early["bill"]);
    assert_eq!(reclaimed("70m")["bill"]["spotWaived"], 0.0);
}

#[test]
fn gcp_discounts_sustained_use_by_how_long_each_layer_lasts() {
    let nodes = || ["one", "two"].map(|name| machine(name, "n1-standard-4", "us-central1", GKE));
    let steady = run(nodes(), "duration: 4h");
    assert_about(&steady["bill"]["sustainedUse"], 8.0 * (0.189999 - 0.132999));
    assert_about(&steady["bill"]["total"], 8.0 * (0.132999 + 0.01) + 0.4);
    // The second node lasts for half of the time, which earns it 10%.
    let shrinking = run(nodes(), "duration: 4h, events: [{at: 2h, delete: {kind: Node, name: two}}]");
    let credit = shrinking["bill"]["sustainedUse"].as_f64().unwrap();
    assert!((credit - 0.19 * (4.0 * 0.3 + 2.0 * 0.1)).abs() < 0.002, "{credit}");
    assert_eq!(run(nodes(), "bill: {sustainedUse: false}")["bill"]["sustainedUse"], 0.0);
}

#[test]
fn committed_use_covers_any_size_of_its_series() {
    let nodes =
        || [machine("one", "n2-standard-8", "us-central1", GKE), machine("two", "e2-standard-4", "us-central1", GKE)];
    let bill = &run(nodes(), "bill: {committedUse: [{series: n2, cpus: 16, memory: 64Gi, years: 3}]}")["bill"];
    assert_about(&bill["committedUse"][0]["paid"], 4.0 * 0.087412);
    assert_about(&bill["committedUse"][0]["covered"], 2.0 * 0.194236);
    assert_about(&bill["unused"], 2.0 * 0.087412);
    assert_about(&bill["sustainedUse"], 0.0);
    cluster(nodes(), "bill: {committedUse: [{series: z9, cpus: 1, years: 1}]}")
        .refuses("run s.yaml", &["s.yaml", "committedUse[0]", "z9"]);
}

#[test]
fn azure_bills_disks_by_tier_and_no_ephemeral_one() {
    let objects = [
        machine("managed", "Standard_D4s_v5", "eastus", AKS),
        machine("ephemeral", "Standard_D4ds_v5", "eastus", AKS),
        class("plain", "disk.csi.azure.com", ""),
        volume("plain", "200Gi"),
    ];
    let run = run(objects, "duration: 730h");
    assert_about(&run["bill"]["nodeDisks"][0]["cost"], 19.71);
    assert_about(&run["bill"]["volumes"][0]["cost"], 19.2);
    assert_about(&run["bill"]["controlPlane"][0]["cost"], 73.0);
    assert_mentions(&run["warningCodes"], &["control-plane-tier-assumed"]);
}
