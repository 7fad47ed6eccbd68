//! What drifts a node, however the change arrives.

use serde_json::{Value, json};

use crate::eks::{self, cluster, node};
use crate::world::{Patch, replica, yaml};

const TAINTS: &str = "{key: a, effect: PreferNoSchedule}, {key: b, effect: PreferNoSchedule}";

/// As it is kept in git.
fn pool() -> Value {
    eks::pool("m5.large").with(&format!("spec: {{template: {{spec: {{taints: [{TAINTS}]}}}}}}"))
}

fn class() -> Value {
    eks::class(
        "spec: {role: nodes, subnetSelectorTerms: [{tags: {use: nodes}}], securityGroupSelectorTerms: [{tags: {use: nodes}}]}",
    )
}

/// As the API server has them, with one node.
fn dump(claim: &str) -> Vec<Value> {
    let hash = |key| format!("metadata: {{annotations: {{{key}-hash: '1', {key}-hash-version: v3}}}}");
    let (of_pool, of_class) = (hash("karpenter.sh/nodepool"), hash("karpenter.k8s.aws/ec2nodeclass"));
    let class = class().with(&of_class).with(
        "{spec: {metadataOptions: {httpEndpoint: enabled, httpProtocolIPv6: disabled, httpPutResponseHopLimit: 1, httpTokens: required}},
          status: {amis: [{id: ami-arm, requirements: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]},
                          {id: ami-1, name: al2023-x86_64-v20260101, requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}],
                   subnets: [{id: subnet-a, zone: us-east-1a}, {id: subnet-b, zone: us-east-1b}], securityGroups: [{id: sg-1}]}}",
    );
    let own = yaml("{kind: NodeClaim, metadata: {name: n}, status: {nodeName: n, imageID: ami-1}}");
    let pool = pool().with(&of_pool).with("spec: {template: {spec: {expireAfter: 720h}}}");
    vec![pool, class, node("n"), own.with(&of_pool).with(&of_class).with(claim), replica("web-1", "n", "1")]
}

#[test]
fn a_change_drifts_alike_as_a_patch_a_manifest_and_a_second_snapshot() {
    for (manifest, change, launches) in [
        (pool(), "spec: {weight: 5}", 0),
        (
            pool(),
            "spec: {template: {spec: {taints: [{key: b, effect: PreferNoSchedule}, {key: a, effect: PreferNoSchedule}]}}}",
            0,
        ),
        (pool(), "spec: {template: {spec: {expireAfter: 100h}}}", 1),
        (pool(), "spec: {template: {metadata: {annotations: {example.test/owner: me}}}}", 1),
        (class(), "spec: {amiFamily: AL2023, metadataOptions: {httpTokens: required}}", 0),
        (class(), "spec: {amiFamily: AL2023, amiSelectorTerms: [{id: ami-1}]}", 0),
        (class(), "spec: {amiSelectorTerms: [{alias: al2023@v20260101}]}", 0),
        (class(), "spec: {amiSelectorTerms: [{alias: al2023@v20260202}]}", 1),
        (class(), "spec: {userData: echo}", 1),
        (class(), "spec: {tags: {team: a}}", 1),
        (class(), "spec: {kubelet: {imageGCHighThresholdPercent: 70}}", 1),
        (class(), "spec: {subnetSelectorTerms: [{id: subnet-a}]}", 0),
        (class(), "spec: {subnetSelectorTerms: [{id: subnet-b}]}", 1),
        (class(), "spec: {securityGroupSelectorTerms: [{id: sg-1}]}", 0),
        (class(), "spec: {securityGroupSelectorTerms: [{id: sg-1}, {id: sg-2}]}", 1),
    ] {
        let patch = format!("patch: {{kind: {}, name: main, merge: {{{change}}}}}", manifest["kind"]);
        let scenario = format!(
            "duration: 10m, variants: {{patched: {{events: [{{at: 1m, {patch}}}]}}, applied: {{events: [{{at: 1m, apply: {{file: new.json}}}}]}},
                second: {{set: {{snapshot: [cluster.json, new.json]}}}}}}"
        );
        let folder = cluster(dump("{}"), &scenario);
        folder.write("new.json", manifest.with(change).to_string());
        for variant in ["patched", "applied", "second"] {
            assert_eq!(
                folder.json(&format!("run s.yaml --variant {variant}"))["launches"],
                launches,
                "{variant}: {change}"
            );
        }
    }
}

#[test]
fn the_dump_itself_may_show_drift() {
    for (claim, launches) in [
        ("{}", 0),
        ("status: {imageID: ami-0}", 1),
        ("metadata: {annotations: {karpenter.k8s.aws/ec2nodeclass-hash: '0'}}", 1),
        (
            "metadata: {annotations: {karpenter.k8s.aws/ec2nodeclass-hash: '0', karpenter.k8s.aws/ec2nodeclass-hash-version: v2}}",
            0,
        ),
    ] {
        assert_eq!(cluster(dump(claim), "duration: 10m").json("run s.yaml --check")["launches"], launches, "{claim}");
    }
}

#[test]
fn a_change_that_is_undone_drifts_nothing_after_a_save_either() {
    let patch = |at, text| {
        format!("{{at: {at}, patch: {{kind: EC2NodeClass, name: main, merge: {{spec: {{userData: {text}}}}}}}}}")
    };
    let events =
        [patch("1m", "secret"), patch("2m", "null"), "{at: 3m, set: {karpenter.drift: true}}".into()].join(", ");
    let folder = cluster(dump("{}"), &format!("duration: 10m, karpenter: {{drift: false}}, events: [{events}]"));
    assert_eq!(folder.json("run s.yaml --save-snapshot late.json")["launches"], 0);
    folder.text("run s.yaml --duration 90s --save-snapshot early.json");
    assert!(!folder.read("early.json").contains("secret"));
    let launches = ["early", "late"]
        .map(|saved| folder.json(&format!("run --snapshot {saved}.json --duration 10m"))["launches"].clone());
    assert_eq!(launches, [1, 0]);
}

#[test]
fn scrubbing_a_dump_or_a_saved_snapshot_neither_makes_nor_hides_drift() {
    for (claim, launches) in [("{}", 0), ("status: {imageID: ami-0}", 1)] {
        let folder = cluster(dump(claim), "duration: 1m, karpenter: {drift: false}");
        folder.text("run s.yaml --save-snapshot saved.json");
        for file in ["cluster.json", "saved.json"] {
            folder.text(&format!("scrub --snapshot {file} --output scrubbed.json"));
            assert_eq!(
                folder.json("run --snapshot scrubbed.json --duration 10m")["launches"],
                launches,
                "{file}: {claim}"
            );
        }
    }
}

#[test]
fn a_history_replays_changes_to_pools_and_classes() {
    let image =
        "status: {amis: [{id: ami-2, requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}]}";
    for (at, change, launches) in
        [(0, "spec: {weight: 5}", 0), (0, "spec: {template: {spec: {expireAfter: 100h}}}", 1), (1, image, 1)]
    {
        let (folder, mut later) = (cluster([], ""), dump("{}"));
        later[at] = later[at].clone().with(change);
        folder.write("2026-03-02T1200.json", json!({"kind": "List", "items": dump("{}")}).to_string());
        folder.write("2026-03-02T1300.json", json!({"kind": "List", "items": later}).to_string());
        let run = folder.json("run --trace 2026-03-02T1200.json --trace 2026-03-02T1300.json");
        assert_eq!(run["launches"], launches, "{change}");
    }
}
