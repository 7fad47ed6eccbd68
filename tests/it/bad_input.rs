//! Bad input gets exit 2, with the file, the place and the cause.

use crate::small::{CLUSTER, POLICY, folder, gzip, list};

#[test]
fn a_missing_or_empty_file_is_named() {
    let folder = folder();
    folder.write("empty", "").write("blank", "\u{feff}\n \n").write("empty.gz", gzip(""));
    for flag in ["", "--snapshot", "--prices", "--trace", "--descheduler", "--scheduler-config"] {
        folder.refuses(&format!("run --snapshot c.yaml {flag} absent"), &["absent: ", "(os error 2)"]);
        for name in ["empty", "blank", "empty.gz"] {
            folder.refuses(&format!("run --snapshot c.yaml {flag} {name}"), &[&format!("{name}: the file is empty")]);
        }
    }
}

#[test]
fn a_dump_cut_off_anywhere_is_refused() {
    let (folder, json) = (folder(), serde_json::to_string_pretty(&list()).unwrap());
    for (name, bytes, parts) in [
        ("cut.yaml", CLUSTER.trim_end().into(), &["cut.yaml: ", "line ", "cut off"][..]),
        ("cut.json", json.clone().into_bytes(), &["cut.json: line ", "cut off"]),
        ("cut.yaml.gz", gzip(CLUSTER), &["cut.yaml.gz: ", "cut off"]),
        ("cut.json.gz", gzip(&json), &["cut.json.gz: ", "cut off"]),
    ] {
        for length in (21..bytes.len()).step_by(bytes.len() / 60).chain(bytes.len() - 9..bytes.len()) {
            folder.write(name, &bytes[..length]).refuses(&format!("inspect --snapshot {name}"), parts);
        }
    }
}

#[test]
fn a_bad_object_is_named_with_its_line_and_field() {
    let folder = folder();
    let quantity =
        "Deployment shop/web: spec.template.spec.containers[0].resources.requests.cpu: \"25x\" is not a quantity";
    let node = |rest| format!("kind: Namespace\nmetadata: {{name: a}}\n---\n{rest}\n");
    for (text, parts) in [
        (CLUSTER.replace("250m", "25x"), ["line 18: items[2]: ", quantity]),
        (list().to_string().replace("250m", "25x"), ["line 1: items[2]: ", quantity]),
        (
            CLUSTER.replace("replicas: 2", "replicas: -2"),
            ["line 18", "spec.replicas: invalid value: integer `-2`, expected a whole number"],
        ),
        (
            node("kind: Node\nmetadata: {name: a}\nstatus: {allocatable: {memory: 8GB}}"),
            ["line 4: Node a", "memory: \"8GB\""],
        ),
        (node("kind: node\nmetadata: {name: a}"), ["line 4", "did you mean Node?"]),
        (node("kind: Node"), ["line 4", "no metadata.name"]),
        ("NAME STATUS\nnode-a Ready\n".into(), ["NAME STATUS", "kubectl get -o yaml"]),
        (POLICY.into(), ["holds only DeschedulerPolicy", "NodePool"]),
    ] {
        folder.write("dump", text).refuses("inspect --snapshot dump", &["dump: ", parts[0], parts[1]]);
    }
}

#[test]
fn a_bad_scenario_is_refused() {
    let folder = folder();
    for (text, parts) in [
        ("duraton: 1h", ["line 2", "did you mean `duration`?"]),
        ("karpenter: {node_startup: 1m}", ["line 2", "did you mean `nodeStartup`?"]),
        ("karpenter:\n\tdrift: true", ["line 3", "indented with a tab"]),
        ("duration: soon", ["line 2", "\"soon\" is not a duration"]),
        ("version: 2\nnovelty: 1", ["version: ", "not 2"]),
        ("events: [{at: 1m, scael: {}}]", ["events[0]", "did you mean `scale`?"]),
        ("events: [{at: 1m}]", ["events[0]", "exactly one action"]),
        (
            "events: [{at: 1m, scale: {workload: shop/wbe, replicas: 1}}]",
            ["events[0]", "did you mean Deployment shop/web?"],
        ),
        (
            "events: [{at: 2m, scale: {workload: web, replicas: 1}}, {at: 1m, delete: {name: web}}]",
            ["events[0]", "no workload web at that time"],
        ),
        ("events: [{at: 1m, delete: {kind: Node, name: node-z}}]", ["events[0]", "no Node node-z"]),
        ("events: [{at: 1m, apply: {file: absent.yaml}}]", ["events[0]", "absent.yaml"]),
        (
            "events: [{at: 1m, apply: {objects: [{kind: Deployment, metadata: {name: web}}]}}]",
            ["events[0]", "whole objects"],
        ),
        ("events: [{at: 0s, every: 1ms, delete: {name: web}}]", ["events[0]", "limit"]),
        ("arrivals: [{name: a, perHour: 1, cpu: 1x, memory: 1Gi}]", ["arrivals[0].cpu", "not a quantity"]),
        ("arrivals: [{name: a, perHour: 1e9, like: web}]", ["arrivals[0]", "limit"]),
        (
            "arrivals: [{name: a, perHour: 9, like: web}, {name: a, perHour: 9, like: web}]",
            ["arrivals[1]", "named a too"],
        ),
    ] {
        folder
            .write("s.yaml", format!("snapshot: c.yaml\n{text}\n"))
            .refuses("run s.yaml", &["s.yaml: ", parts[0], parts[1]]);
    }
    folder.write("s.yaml", "# nothing yet\n").refuses("run s.yaml --snapshot c.yaml", &["s.yaml: the file is empty"]);
    folder.refuses("run c.yaml", &["c.yaml: ", "pass it with --snapshot"]);
}

#[test]
fn a_bad_setting_is_refused() {
    let folder = folder();
    for (setting, cause) in [
        ("karpenter.nodeStartp=1m", "did you mean `nodeStartup`?"),
        ("karpentr.drift=true", "did you mean `karpenter`?"),
        ("karpenter.version=1.13", "did you mean `v1.13`?"),
        ("karpenter.consolidation=maybe", "expected a boolean"),
        ("spotDiscount=60", "not a share below 1"),
        ("descheduler.interval=0s", "1s or more"),
        ("seed", "expected KEY=VALUE"),
    ] {
        folder.refuses(&format!("run --snapshot c.yaml --set {setting}"), &[&format!("--set {setting}: "), cause]);
    }
    folder.refuses("run --snapshot c.yaml --step 1ms", &["step: ", "limit"]);
}

#[test]
fn a_bad_configuration_is_refused() {
    let folder = folder();
    for (flag, text, cause) in [
        ("--descheduler", POLICY.replace("v1alpha2", "v1alpha1"), "too old"),
        ("--descheduler", POLICY.replace("balance", "balanse"), "no profile enables a plugin"),
        ("--descheduler", POLICY[..100].into(), "line 4"),
        ("--scheduler-config", POLICY.into(), "no KubeSchedulerConfiguration"),
    ] {
        folder.write("x.yaml", text).refuses(&format!("run --snapshot c.yaml {flag} x.yaml"), &["x.yaml: ", cause]);
    }
}
