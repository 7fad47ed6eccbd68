//! GPUs and other accelerators: their part in a node's cost, in reports, and in why a pod waits.

use serde_json::{Value, json};

use crate::measures::assert_near;
use crate::world::*;

/// At 0.4 an hour.
fn gpu_node(name: &str, devices: &str) -> Value {
    node(name, "a", 8).with(&format!("status: {{allocatable: {{{devices}}}}}"))
}

fn asking(name: &str, node: &str, requests: &str) -> Value {
    pod(name, node, "0").with(&format!("spec: {{containers: [{{resources: {{requests: {{{requests}}}}}}}]}}"))
}

#[test]
fn nine_tenths_of_a_gpu_node_go_by_its_gpus() {
    let train = asking("train", "g", "cpu: 2, memory: 16Gi, nvidia.com/gpu: 3").with("metadata: {namespace: ml}");
    let folder = world([gpu_node("g", "nvidia.com/gpu: 4"), train, pod("web", "g", "4")], "");
    let run = folder.json("run s.yaml --check");
    assert_near(&run["cost"]["byNamespace"]["ml"], 0.4 * (0.9 * 0.75 + 0.05 * 0.25 + 0.05 * 0.5));
    assert_near(&run["cost"]["byNamespace"]["default"], 0.4 * 0.05 * 0.5);
    assert_near(&run["cost"]["idle"], 0.105);
    assert_eq!(run["gpu"], json!({"requested": 3.0, "allocatable": 4.0, "share": 0.75}));
    assert_near(&folder.json("recommend s.yaml")["holds"][0]["idlePerHour"], 0.105);

    assert_mentions(folder.text("run s.yaml --html o.html"), &["75% of its GPUs"]);
    assert_mentions(folder.read("o.html"), &["GPUs requested"]);
    assert_mentions(folder.text("inspect s.yaml"), &["GPUs 3 of 4 (75%)"]);
    assert_mentions(folder.text("explain node g s.yaml"), &["3 of its 4 GPUs"]);
    let inspection = folder.json("inspect s.yaml");
    assert_eq!([&inspection["requested"]["gpus"], &inspection["allocatable"]["gpus"]], [3, 4]);
}

#[test]
fn any_vendors_devices_and_their_slices_count() {
    let cases = [
        ("amd.com/gpu: 8", "amd.com/gpu: 2", 0.25),
        ("google.com/tpu: 4", "google.com/tpu: 4", 1.0),
        ("huawei.com/Ascend910: 8", "huawei.com/Ascend910: 4", 0.5),
        ("gpu.intel.com/i915: 2, gpu.intel.com/millicores: 2000", "gpu.intel.com/i915: 1", 0.5),
        ("nvidia.com/gpu.shared: 10", "nvidia.com/gpu.shared: 1", 0.1),
        ("nvidia.com/A100: 2, nvidia.com/hostdev: 8", "nvidia.com/A100: 1, nvidia.com/hostdev: 1", 0.5),
        (
            "nvidia.com/gpu: 1, nvidia.com/mig-1g.5gb: 4, nvidia.com/mig-3g.20gb: 1",
            "nvidia.com/mig-3g.20gb: 1",
            3.0 / 14.0,
        ),
        ("aws.amazon.com/neuron: 6, aws.amazon.com/neuroncore: 12", "aws.amazon.com/neuroncore: 3", 0.25),
        ("aws.amazon.com/neuron: 6, aws.amazon.com/neuroncore: 12", "aws.amazon.com/neuron: 6", 1.0),
        // The device plugin has lost GPUs that a pod still holds.
        ("nvidia.com/gpu: 0", "nvidia.com/gpu: 2", 1.0),
    ];
    let objects = cases.iter().enumerate().flat_map(|(at, (devices, requests, _))| {
        let name = format!("n{at}");
        [gpu_node(&name, devices), asking("p", &name, requests).with(&format!("metadata: {{namespace: {name}}}"))]
    });
    let run = world(objects, "").json("run s.yaml");
    for (at, (.., share)) in cases.iter().enumerate() {
        assert_near(&run["cost"]["byNamespace"][format!("n{at}")], 0.4 * 0.9 * share);
    }
}

#[test]
fn other_devices_are_no_gpus() {
    let devices =
        "vpc.amazonaws.com/pod-eni: 9, vpc.amazonaws.com/efa: 1, devices.kubevirt.io/kvm: 110, nvidia.com/rdma_a: 2";
    let folder = world([gpu_node("g", devices), asking("web", "g", "cpu: 4, vpc.amazonaws.com/pod-eni: 1")], "");
    assert_near(&folder.json("run s.yaml")["cost"]["idle"], 0.3);
    let shown =
        ["run s.yaml --html o.html", "inspect s.yaml", "explain node g s.yaml"].map(|command| folder.text(command));
    assert!(!(shown.concat() + &folder.read("o.html")).contains("GPU"));
}

#[test]
fn a_pod_that_lacks_gpus_is_told_so_first() {
    let nodes = [gpu_node("g", "nvidia.com/gpu: 4"), node("plain", "a", 2), pool("main")];
    let pods = [asking("train", "g", "cpu: 7, nvidia.com/gpu: 3"), asking("next", "", "cpu: 32, nvidia.com/gpu: 2")];
    let folder = world(nodes.into_iter().chain(pods), "");
    let lack = "needs 2 nvidia.com/gpu, and no node has more than 1 free";
    let explained = folder.json("explain pod default/next s.yaml");
    assert_mentions(&explained["summary"], &[&format!("fits no node: it {lack}."), "the pool allows has any"]);
    assert_eq!(
        each(&explained["nodes"], "reason"),
        json!([
            "the pod needs 2 nvidia.com/gpu, and 1 is free",
            "the pod needs 2 nvidia.com/gpu, and the node has none"
        ])
    );
    let planned = folder.json("plan provision s.yaml");
    assert!(planned["unschedulable"]["default/next"].as_str().unwrap().starts_with(&format!("it {lack}; ")));
    assert_mentions(folder.text("inspect s.yaml"), &["Pods without a node ask for 2 GPUs."]);
}

#[test]
fn gpus_that_are_only_asked_for_are_shown() {
    let folder = world([node("plain", "a", 2), asking("train", "", "nvidia.com/gpu: 2")], "");
    assert_mentions(folder.text("inspect s.yaml"), &["GPUs 0 of 0", "ask for 2 GPUs"]);
    assert_mentions(folder.text("run s.yaml"), &["ask for 2 GPUs"]);
    assert_mentions(folder.text("explain pod default/train s.yaml"), &["and no node has any"]);
}
