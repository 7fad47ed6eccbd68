//! How far a new volume reaches, and how many nodes it attaches to.

use serde_json::{Value, json};

use crate::small::warns;
use crate::upsets::after;
use crate::world::*;

fn class(driver: &str, parameters: &str) -> Value {
    yaml(&format!(
        "{{kind: StorageClass, metadata: {{name: c}}, provisioner: {driver}, parameters: {{{parameters}}}, volumeBindingMode: WaitForFirstConsumer}}"
    ))
}

fn claim() -> Value {
    yaml(
        "{kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: c, accessModes: [ReadWriteOnce]}}",
    )
}

fn user() -> Value {
    workload(
        "Deployment",
        pod("web", "", "1500m").with("spec: {volumes: [{persistentVolumeClaim: {claimName: data}}]}"),
        1,
    )
}

/// The volume is made on `a1`, which is then drained. Which of `a2`, `b` and `c` could take the pod?
fn reach(storage: &[Value]) -> (Vec<&'static str>, bool) {
    let others = [("a2", "a"), ("b", "b"), ("c", "c")];
    let (mut takers, mut is_unknown) = (Vec::new(), false);
    for (taker, _) in others {
        let cordoned = others.map(|(name, zone)| node(name, zone, 2).with("spec: {unschedulable: true}"));
        let objects = [node("a1", "a", 2), claim(), user()].into_iter().chain(cordoned).chain(storage.iter().cloned());
        let events = format!("{{at: 1m, uncordon: {{node: {taker}}}}}, {{at: 2m, drain: {{node: a1}}}}");
        let run = after(objects, &events).json("run s.yaml --check");
        takers.extend((run["end"]["runningPods"] == 1).then_some(taker));
        is_unknown = warns(&run, "how far");
    }
    (takers, is_unknown)
}

#[test]
fn a_drivers_name_and_parameters_tell_the_reach() {
    for (driver, parameters, takers) in [
        ("ebs.csi.aws.com", "type: gp3", &["a2"][..]),
        ("efs.csi.aws.com", "", &["a2", "b", "c"]),
        ("disk.csi.azure.com", "skuName: Premium_LRS", &["a2"]),
        ("disk.csi.azure.com", "skuname: StandardSSD_ZRS", &["a2", "b", "c"]),
        ("kubernetes.io/gce-pd", "replication-type: regional-pd", &["a2", "b"]),
        ("rook-ceph.rbd.csi.ceph.com", "", &["a2", "b", "c"]),
        ("rancher.io/local-path", "", &[]),
    ] {
        assert_eq!(reach(&[class(driver, parameters)]), (takers.to_vec(), false), "{driver} {parameters}");
    }
    assert_eq!(reach(&[class("example.com", "")]), (vec!["a2"], true));
}

#[test]
fn the_classes_own_volumes_tell_better() {
    let tied = |key, values| {
        format!(
            "spec: {{nodeAffinity: {{required: {{nodeSelectorTerms: [{{matchExpressions: [{{key: {key}, values: [{values}]}}]}}]}}}}}}"
        )
    };
    for (affinity, takers) in [
        ("{}".into(), &["a2", "b", "c"][..]),
        (tied("topology.example.com/zone", "c"), &["a2"]),
        (tied(ZONE, "b, c"), &["a2", "b"]),
        (tied("topology.example.com/node", "b"), &[]),
    ] {
        let volume = yaml(
            "{kind: PersistentVolume, metadata: {name: v}, spec: {storageClassName: c, csi: {driver: example.com}}, status: {phase: Bound}}",
        );
        assert_eq!(reach(&[class("example.com", ""), volume.with(&affinity)]), (takers.to_vec(), false), "{affinity}");
    }
}

#[test]
fn a_rollout_hangs_on_a_disk_that_the_old_pod_holds() {
    let pending = |driver, limits| {
        let objects = [node("one", "a", 2), node("two", "a", 2), class(driver, ""), claim(), user()];
        let run =
            after(objects, &format!("{{at: 10m, rollout: {{workload: web, {limits}}}}}")).json("run s.yaml --check");
        (run["end"]["pendingPods"].clone(), warns(&run, "Multi-Attach"))
    };
    assert_eq!(pending("ebs.csi.aws.com", ""), (json!(1), true));
    assert_eq!(pending("ebs.csi.aws.com", "maxUnavailable: 1"), (json!(0), false));
    assert_eq!(pending("nfs.csi.k8s.io", ""), (json!(0), false));
}
