//! How Cluster Autoscaler, its flags and its groups' bounds are found.

use serde_json::{Value, json};

use crate::autoscaler::{cluster, member};
use crate::support::Folder;
use crate::world::*;

const ASG: &str = "eks-main-0ac5b2de-1111-2222-3333-444455556666";

fn deployment(tag: &str, flags: &[&str]) -> Value {
    let container = json!({"image": format!("example.com/autoscaling/cluster-autoscaler:{tag}"), "command": ["./cluster-autoscaler"], "args": flags});
    json!({"kind": "Deployment", "metadata": {"name": "scaler", "namespace": "kube-system"}, "spec": {"template": {"spec": {"containers": [container]}}}})
}

fn config_map(name: &str, key: &str, text: &str) -> Value {
    json!({"kind": "ConfigMap", "metadata": {"name": format!("cluster-autoscaler-{name}"), "namespace": "kube-system"}, "data": {key: text}})
}

fn status(groups: &[(&str, u32, u32, u32)]) -> Value {
    let group = |&(name, size, min, max): &(&str, u32, u32, u32)| {
        format!("- name: {name}\n  health: {{cloudProviderTarget: {size}, minSize: {min}, maxSize: {max}}}\n")
    };
    config_map(
        "status",
        "status",
        &format!("autoscalerStatus: Running\nnodeGroups:\n{}", String::from_iter(groups.iter().map(group))),
    )
}

fn with(more: impl IntoIterator<Item = Value>) -> Folder {
    world(cluster().into_iter().chain(more), "")
}

/// Of each group that is autoscaled: `name min max source`.
fn bounds(answer: &Value) -> Vec<String> {
    let groups = answer["groups"].as_array().unwrap().iter().filter(|group| group["autoscaled"] == true);
    groups
        .map(|own| format!("{} {} {} {}", own["name"], own["min"], own["max"], own["maxSource"]).replace('"', ""))
        .collect()
}

fn has(answer: &Value, code: &str) -> bool {
    answer["warningCodes"].as_array().unwrap().contains(&code.into())
}

#[test]
fn without_a_sign_of_it_groups_are_fixed() {
    assert_eq!(bounds(&with([]).json("inspect s.yaml")), [""; 0]);
    assert_eq!(
        bounds(
            &with([deployment("v1.34.0", &[]).with("spec: {replicas: 0}"), status(&[(ASG, 2, 1, 5)])])
                .json("inspect s.yaml")
        ),
        [""; 0]
    );
}

#[test]
fn its_deployment_gives_flags_and_bounds_and_the_scenario_has_the_last_word() {
    let flags = [
        "--v=4",
        "--nodes=1:7:main",
        "--scale-down-unneeded-time",
        "5m0s",
        "--balance-similar-node-groups",
        "--expander=grpc",
        "--cloud-provider=aws",
    ];
    let folder = with([deployment("v1.30.2", &flags)]);
    let answer = folder.json("inspect s.yaml");
    let settings = &answer["controllers"]["autoscaler"]["settings"];
    assert_eq!(bounds(&answer), ["main 1 7 deployment"]);
    assert_eq!(
        [&settings["scaleDownUnneededTime"], &settings["balanceSimilarNodeGroups"], &settings["expander"]],
        [&json!("5m"), &json!(true), &json!("random")]
    );
    assert_mentions(&answer["warnings"], &["not modelled: --expander."]);
    let answer = folder.json("inspect s.yaml --set autoscaler.scaleDownUnneededTime=1h --set groups.main.max=3");
    assert_eq!(
        (bounds(&answer), &answer["controllers"]["autoscaler"]["settings"]["scaleDownUnneededTime"]),
        (vec!["main 1 3 scenario".into()], &json!("1h"))
    );
}

#[test]
fn bounds_that_nothing_gives_are_named_as_assumed() {
    let answer = with([deployment("v1.34.0", &["--node-group-auto-discovery=asg:tag=private"])]).json("inspect s.yaml");
    assert_eq!(bounds(&answer), ["main 0 null assumed"]);
    assert!(has(&answer, "group-bounds-assumed"));
}

#[test]
fn the_status_gives_bounds_in_both_its_forms_and_leaves_other_groups_fixed() {
    let old = format!(
        "Cluster-autoscaler status at 2026-03-02 11:59:58.1 +0000 UTC:\nNodeGroups:\n  Name:        {ASG}\n  Health:      Healthy (ready=2 unready=0 (resourceUnready=0) cloudProviderTarget=2 (minSize=1, maxSize=5))\n"
    );
    for map in [status(&[(ASG, 2, 1, 5)]), config_map("status", "status", &old)] {
        assert_eq!(bounds(&with([map, member("three", "a", "other")]).json("inspect s.yaml")), ["main 1 5 status"]);
    }
    let answer = with([status(&[(ASG, 2, 1, 5), ("eks-main-spot-0ac5b2de-1111-2222-3333-444455556666", 0, 0, 9)])])
        .json("inspect s.yaml");
    assert_eq!((bounds(&answer), has(&answer, "group-without-template")), (vec!["main 1 5 status".into()], true));
}

fn of_cloud(label: &str, kind: &str, zones: [&str; 2], more: impl IntoIterator<Item = Value>) -> Folder {
    let labelled = |at: usize| {
        node(&format!("gke-prod-mai-1a2b3c4{at}-x"), zones[at], 4)
            .with(&format!("metadata: {{labels: {{{label}: main, node.kubernetes.io/instance-type: {kind}}}}}"))
    };
    world((0..2).map(labelled).chain(more), "prices: builtin")
}

fn gke(more: impl IntoIterator<Item = Value>) -> Folder {
    of_cloud("cloud.google.com/gke-nodepool", "n2-standard-4", ["us-central1-a", "us-central1-b"], more)
}

fn aks() -> Folder {
    of_cloud("kubernetes.azure.com/agentpool", "Standard_D4s_v5", ["eastus-1", "eastus-2"], [pod("web", "", "1")])
}

#[test]
fn on_gke_and_aks_it_is_assumed_to_run_with_their_defaults() {
    let (of_gke, of_aks) = (gke([pod("web", "", "1")]).json("inspect s.yaml"), aks().json("inspect s.yaml"));
    assert_eq!(gke([]).json("run s.yaml")["end"]["nodes"], 2, "a dump of the nodes alone keeps them");
    assert!(
        has(&of_gke, "autoscaler-assumed")
            && has(&of_gke, "autoscaler-approximated")
            && has(&of_aks, "autoscaler-assumed")
    );
    assert_eq!(of_aks["controllers"]["autoscaler"]["settings"]["expander"], "random");
    assert_eq!(bounds(&aks().json("inspect s.yaml --set autoscaler.enabled=false")), [""; 0]);
    let zonal = [
        ("https://example.com/instanceGroups/gke-prod-mai-1a2b3c40-grp", 1, 1, 4),
        ("https://example.com/instanceGroups/gke-prod-mai-1a2b3c41-grp", 1, 1, 4),
    ];
    let shown = gke([status(&zonal)]).json("inspect s.yaml");
    assert_eq!((bounds(&shown), has(&shown, "autoscaler-assumed")), (vec!["main 2 8 status".into()], false));
}

#[test]
fn nodes_without_a_groups_label_are_grouped_by_type() {
    let answer =
        world([node("one", "a", 4), node("two", "b", 4), node("three", "a", 8), deployment("v1.34.0", &[])], "")
            .json("inspect s.yaml");
    assert_eq!(bounds(&answer), ["c4-on-demand 0 null assumed", "c8-on-demand 0 null assumed"]);
}

#[test]
fn the_replies_of_each_clouds_tool_are_read() {
    let described = |name, kind| {
        json!({"nodegroup": {"nodegroupName": name, "scalingConfig": {"minSize": 1, "maxSize": 6}, "instanceTypes": [kind], "labels": null,
        "taints": [{"key": "own", "effect": "NO_SCHEDULE"}]}})
    };
    let asg = |name, id| {
        json!({"AutoScalingGroupName": name, "MinSize": 1, "MaxSize": 6, "AvailabilityZones": ["a"], "Instances": [{"InstanceId": id, "InstanceType": "c8"}],
        "Tags": [{"Key": "k8s.io/cluster-autoscaler/enabled", "Value": "true"}]})
    };
    let eksctl = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmanagedNodeGroups:\n- {name: main, minSize: 1, maxSize: 6}\nnodeGroups:\n- {name: big, instanceType: c8, minSize: 1, maxSize: 6, taints: {own: 'true:NoSchedule'}}";
    let plain = node("three", "a", 8).with("spec: {providerID: 'aws:///a/i-1'}");
    for (text, more, expected) in [
        (
            format!("{:#}\n{:#}", described("main", "c4"), described("big", "c8")),
            None,
            ["main 1 6 file", "big 1 6 file"],
        ),
        (eksctl.into(), None, ["main 1 6 file", "big 1 6 file"]),
        (
            json!({"AutoScalingGroups": [asg("big", "i-1"), asg("elsewhere", "i-2")]}).to_string(),
            Some(plain),
            ["main 0 null assumed", "big 1 6 file"],
        ),
    ] {
        assert_eq!(
            bounds(&with(more).write("groups", &text).json("inspect s.yaml --node-groups groups")),
            expected,
            "{text}"
        );
    }
    let of_gcloud = json!([{"name": "main", "autoscaling": {"enabled": true, "minNodeCount": 1, "maxNodeCount": 3}, "config": {"machineType": "n2-standard-4"},
        "locations": ["us-central1-a", "us-central1-b"]}]);
    assert_eq!(
        bounds(&gke([]).write("groups", of_gcloud.to_string()).json("inspect s.yaml --node-groups groups")),
        ["main 2 6 file"]
    );
    let of_az = json!([{"name": "main", "vmSize": "Standard_D4s_v5", "enableAutoScaling": false, "minCount": null, "maxCount": null, "nodeTaints": null},
        {"name": "spot", "vmSize": "Standard_D8s_v5", "enableAutoScaling": true, "minCount": 0, "maxCount": 4, "availabilityZones": ["3"],
        "scaleSetPriority": "Spot", "nodeTaints": ["kubernetes.azure.com/scalesetpriority=spot:NoSchedule"]}]);
    let answer = aks().write("groups", of_az.to_string()).json("inspect s.yaml --node-groups groups");
    assert_eq!((bounds(&answer), &answer["groups"][1]["zones"]), (vec!["spot 0 4 file".into()], &json!(["eastus-3"])));
}

#[test]
fn inspect_writes_the_groups_in_a_form_that_loads_and_scrub_keeps_their_bounds() {
    let priorities = config_map("priority-expander", "priorities", "10: ['.*main.*']");
    let folder = with([
        status(&[(ASG, 2, 1, 5)]),
        priorities,
        deployment("v1.34.0", &["--expander=priority", "--nodes=1:5:secret"]),
    ]);
    folder.text("inspect s.yaml --save-groups groups.yaml");
    assert_eq!(bounds(&folder.json("inspect s.yaml --node-groups groups.yaml")), ["main 1 5 file"]);
    folder.text("scrub --snapshot cluster.json --output shared.json");
    let answer = folder.json("inspect --snapshot shared.json --prices prices.json");
    let settings = &answer["controllers"]["autoscaler"]["settings"];
    assert!(bounds(&answer)[0].ends_with(" 1 5 status") && !folder.read("shared.json").contains("secret"));
    assert!(settings["expander"] == "priority" && settings["priorities"]["10"].is_array());
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    for (text, cause) in [
        ("", "empty"),
        ("[{name: main, min: 3, max: 2}]", "min: it is above max"),
        ("[{name: main}, {name: main}]", "there twice"),
        ("[{name: new}]", "needs an instanceType"),
        ("[{name: new, instanceType: c5}]", "no instance type c5"),
        ("[{name: main, maxSize: 3}]", "maxSize"),
        ("{kind: Pod}", "no list of node groups"),
    ] {
        with([])
            .write("groups.yaml", text)
            .refuses("inspect s.yaml --node-groups groups.yaml", &["groups.yaml", cause]);
    }
}
