//! Dumps of other clouds, other tools and older versions.

use serde_json::{Value, json};

use crate::small::{CLUSTER, POLICY, folder, list, utf16, warns};

fn node(name: &str, labels: &str) -> String {
    format!(
        "---\n{{kind: Node, metadata: {{name: {name}, labels: {{{labels}}}}}, status: {{allocatable: {{cpu: 2, memory: 4Gi, pods: 9}}}}}}\n"
    )
}

#[test]
fn each_clouds_labels_give_zone_type_group_and_price() {
    let folder = folder();
    folder.write("p.csv", "box_v1,1\n");
    let (old, new) = (
        "failure-domain.beta.kubernetes.io/zone: '0', beta.kubernetes.io/instance-type: Box_v1",
        "topology.kubernetes.io/zone: '0', node.kubernetes.io/instance-type: Box_v1",
    );
    for (place, labels, group, cost) in [
        (new, "eks.amazonaws.com/nodegroup: g, eks.amazonaws.com/capacityType: ON_DEMAND", "g", 1.0),
        (new, "eks.amazonaws.com/nodegroup: g, eks.amazonaws.com/capacityType: SPOT", "g", 0.4),
        (old, "alpha.eksctl.io/nodegroup-name: g, lifecycle: Ec2Spot", "g", 0.4),
        (new, "karpenter.sh/provisioner-name: g, karpenter.sh/capacity-type: spot", "g", 0.4),
        (old, "cloud.google.com/gke-nodepool: g, cloud.google.com/gke-preemptible: 'true'", "g", 0.4),
        (new, "cloud.google.com/gke-nodepool: g, cloud.google.com/gke-provisioning: standard", "g", 1.0),
        (old, "agentpool: g, kubernetes.azure.com/scalesetpriority: spot", "g", 0.4),
        (
            new,
            "node.openshift.io/os_id: rhcos, node-role.kubernetes.io/worker: '', node-role.kubernetes.io/infra: ''",
            "infra",
            1.0,
        ),
    ] {
        let answer = folder
            .write("n.yaml", node("a", &format!("{place}, {labels}")))
            .json("inspect --snapshot n.yaml --prices p.csv --set spotDiscount=60%");
        assert_eq!(answer["pools"][group], json!({"nodes": 1, "costPerHour": cost, "karpenter": false}), "{labels}");
        assert_eq!(answer["state"]["zones"]["0"]["nodes"], 1);
    }
    let answer = folder.write("n.yaml", node("a", old) + &node("b", "")).json("inspect --snapshot n.yaml");
    assert_eq!(
        answer["unpriced"],
        json!([{"what": "Box_v1", "nodes": 1}, {"what": "no instance type label", "nodes": 1}])
    );
}

fn typed_lists() -> Vec<Value> {
    let of_kind = |kind: &str| {
        let items =
            list()["items"].as_array().unwrap().iter().filter(|item| item["kind"] == kind).cloned().collect::<Vec<_>>();
        let bare =
            items.iter().map(|it| json!({"metadata": it["metadata"], "spec": it["spec"], "status": it["status"]}));
        json!({"kind": format!("{kind}List"), "items": bare.collect::<Vec<_>>()})
    };
    ["Node", "Service", "Deployment", "Pod", "ReplicaSet", "ConfigMap"].map(of_kind).into()
}

#[test]
fn what_tools_print_around_the_objects_changes_nothing() {
    let (folder, lists) = (folder(), typed_lists());
    let logs = "==== START logs for container c of pod shop/web ====\n{\"kind\": \"Pod\"\n---\n\tno: [end==== END logs for container c of pod shop/web ====\n";
    let json: String =
        lists.iter().map(|it| format!("{{\"kind\": {}, \"items\": {:#}}}\n{logs}", it["kind"], it["items"])).collect();
    let yaml: String = lists.iter().map(|it| format!("---\n{}{logs}", serde_yaml::to_string(it).unwrap())).collect();
    let helm = format!(
        "NAME: web\nSTATUS: pending-install\nHOOKS:\nMANIFEST:\n---\n# Source: none\n---\n{CLUSTER}\nNOTES:\nVisit: it: now\n"
    );
    lists.iter().enumerate().for_each(|(at, it)| _ = folder.write(&format!("dir/shop/{at}.json"), it.to_string()));
    folder
        .write("dir/shop/web/logs.txt", logs)
        .write("yaml", yaml)
        .write("helm", helm)
        .write("wide", &utf16(&json)[2..]);
    folder
        .write("json", json.clone() + "Cluster info dumped to standard output\n")
        .write("cut", &json[..json.len() - 60]);
    let clean = folder.json("inspect --snapshot c.yaml");
    for name in ["json", "yaml", "dir", "helm", "wide"] {
        assert_eq!(folder.json(&format!("inspect --snapshot {name}")), clean, "{name}");
    }
    folder.refuses("inspect --snapshot cut", &["cut: ", "cut off"]);
}

#[test]
fn a_watch_counts_as_its_end() {
    let (folder, items) = (folder(), list()["items"].clone());
    let event = |kind: &str, at: usize| json!({"type": kind, "object": items[at]});
    let bookmark = json!({"type": "BOOKMARK", "object": {"kind": "Pod", "metadata": {}}});
    let events = [
        event("ADDED", 4),
        event("MODIFIED", 4),
        bookmark,
        event("DELETED", 4),
        event("MODIFIED", 5),
        event("DELETED", 1),
    ];
    folder.write("w.json", events.iter().map(|it| format!("{it}\n")).collect::<String>());
    folder.write(
        "w.yaml",
        events.iter().map(|it| format!("---\n{}", serde_yaml::to_string(it).unwrap())).collect::<String>(),
    );
    for name in ["w.json", "w.yaml"] {
        let answer = folder.json(&format!("inspect --snapshot c.yaml --snapshot {name}"));
        assert_eq!([&answer["kinds"]["Pod"], &answer["state"]["nodes"], &answer["state"]["runningPods"]], [1, 1, 1]);
        assert!(warns(&answer, "Watch events") && !warns(&answer, "more than once"));
    }
    folder
        .write("w", format!("{}\n{}", events[0], events[3]))
        .refuses("inspect --snapshot w", &["w: ", "end of the watch"]);
}

#[test]
fn an_older_version_is_converted_or_refused_by_name() {
    let folder = folder();
    let pdb = |api| {
        format!(
            "{{apiVersion: {api}, kind: PodDisruptionBudget, metadata: {{name: p, namespace: shop}}, spec: {{minAvailable: 2, selector: {{}}}}}}"
        )
    };
    for (api, traps) in [("policy/v1", 1), ("policy/v1beta1", 0)] {
        let answer = folder.write("x", pdb(api)).json("inspect --snapshot c.yaml --snapshot x");
        assert_eq!(answer["traps"].as_array().unwrap().len(), traps, "{api}");
    }
    folder.write("x", "{apiVersion: karpenter.sh/v1alpha4, kind: Provisioner, metadata: {name: p}}");
    folder.refuses("inspect --snapshot x", &["karpenter.sh/v1alpha4 is too old"]);
    folder.write("x", "{apiVersion: kubescheduler.config.k8s.io/v1beta1, kind: KubeSchedulerConfiguration}");
    folder.refuses("inspect --snapshot c.yaml --scheduler-config x", &["v1beta1 is too old"]);
}

#[test]
fn controllers_that_the_replay_lacks_are_named() {
    let folder = folder();
    let map = |name: &str, text: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": text}});
    let pod = "{kind: Pod, metadata: {name: a}, spec: {containers: [{image: 'example.test/cluster-autoscaler:v1'}]}}";
    for (text, sign) in [
        (json!([map("cluster-autoscaler-status", "")]).to_string(), "Cluster Autoscaler runs here, by its status ConfigMap"),
        (pod.into(), "by its pods"),
        ("{kind: Node, metadata: {name: n1}, spec: {taints: [{key: ToBeDeletedByClusterAutoscaler, effect: NoSchedule}]}}".into(), "by its taints"),
        (map("policy", POLICY).to_string(), "--descheduler"),
    ] {
        assert!(warns(&folder.write("x", text).json("inspect --snapshot c.yaml --snapshot x"), sign), "{sign}");
    }
    folder.refuses("inspect --snapshot x", &["only ConfigMap", "--descheduler"]);
    assert!(!warns(&folder.json("inspect --snapshot c.yaml --snapshot x --descheduler x"), "--descheduler"));
    assert!(!warns(&folder.json("inspect --snapshot c.yaml"), "Autoscaler"));
}

#[test]
fn inspect_names_each_trap() {
    let folder = folder();
    assert_eq!(folder.json("inspect --snapshot c.yaml --snapshot pool.yaml")["traps"], json!([]));
    let pod = |name, spec| {
        format!("{{kind: Pod, metadata: {{name: {name}, namespace: shop}}, spec: {{containers: [{{}}], {spec}}}}}")
    };
    let shy = "nodeName: node-a, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
        [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}]}}";
    for (text, kind, part) in [
        ("{kind: NodePool, metadata: {name: p}, spec: {disruption: {budgets: [{nodes: '0', schedule: '@daily', duration: 8h}]}}}".into(), "budgetHole", "NodePool p has a hole"),
        ("{kind: PodDisruptionBudget, metadata: {name: p, namespace: shop}, spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}".into(), "blockingPdb", "wants 2 healthy pods of 2"),
        (pod("a", "nodeSelector: {team: x}"), "homelessPod", "team"),
        (node("own", "karpenter.sh/nodepool: default, team: x") + "---\n" + &pod("a", "nodeName: own, nodeSelector: {team: x}"), "homelessPod", "on a new node"),
        ("{kind: PersistentVolume, metadata: {name: v}, spec: {gcePersistentDisk: {pdName: d}}}".into(), "inTreeVolume", "gcePersistentDisk"),
        (pod("a", "nodeName: node-b, nodeSelector: {disk: ssd}"), "brokenConstraint", "node selector"),
        (pod("a", shy), "brokenConstraint", "anti-affinity on topology.kubernetes.io/zone"),
    ] {
        let command = "inspect --snapshot c.yaml --snapshot pool.yaml --snapshot x";
        let traps = folder.write("x", text).json(command)["traps"].clone();
        let message = traps[0]["message"].as_str().unwrap_or_default();
        assert!(traps[0]["kind"] == kind && message.contains(part), "{part}: {traps}");
        assert_eq!(folder.text(command).matches(message).count(), 1);
    }
}

#[test]
fn a_second_scheduler_that_no_pod_names_is_reported() {
    let folder = folder();
    folder.write("x", "{kind: KubeSchedulerConfiguration, profiles: [{schedulerName: packer}]}");
    assert!(warns(&folder.json("inspect --snapshot c.yaml --scheduler-config x"), "none does (1 profile): packer"));
}
