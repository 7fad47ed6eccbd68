//! Small random fleets, as the files that a user would give. Two members are random clusters, and one is a summary.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::random::World;

const MEMBERS: [&str; 3] = ["east", "west", "edge"];
const WORKLOADS: u64 = 3;

fn pick<T: Clone>(chance: &mut ChaCha8Rng, among: &[T]) -> T {
    among[chance.random_range(0..among.len())].clone()
}

fn control_plane(chance: &mut ChaCha8Rng) -> Value {
    let mut objects = Vec::from_iter(MEMBERS.map(|name| {
        json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": name, "labels": {"env": "prod"}},
            "status": {"resourceSummary": {"allocatable": {"cpu": 12, "memory": "48Gi", "pods": 110}},
                "apiEnablements": [{"groupVersion": "apps/v1", "resources": [{"kind": "Deployment"}]}]}})
    }));
    for name in (0..WORKLOADS).map(|index| format!("global-{index}")) {
        let (metadata, labels) = (json!({"name": name, "namespace": "default"}), json!({"app": name}));
        let pod = json!({"containers": [{"resources": {"requests": {"cpu": pick(chance, &["250m", "1"])}}}]});
        objects.push(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {
            "replicas": chance.random_range(1..9), "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod}}}));
        let divided = json!({"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"});
        let packed = json!({"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"});
        let scheduling = pick(chance, &[json!({"replicaSchedulingType": "Duplicated"}), divided, packed]);
        objects.push(json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "metadata": metadata,
            "spec": {"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": name}], "placement": {
                "clusterAffinity": {"labelSelector": {"matchLabels": {"env": "prod"}}}, "replicaScheduling": scheduling}}}));
    }
    objects.into()
}

/// For Karmada.
pub fn event(chance: &mut ChaCha8Rng) -> Value {
    let (cluster, workload) = (pick(chance, &MEMBERS), format!("global-{}", chance.random_range(0..WORKLOADS)));
    let mut event = match chance.random_range(0..7) {
        0 | 1 => json!({"scale": {"workload": workload, "replicas": chance.random_range(0..15)}}),
        2 => json!({"clusterFails": {"cluster": cluster, "for": pick(chance, &["20s", "9m"])}}),
        3 => {
            json!({"taint": {"cluster": cluster, "key": "upkeep", "effect": pick(chance, &["NoSchedule", "NoExecute"])}})
        }
        4 => json!({"relabel": {"cluster": cluster, "labels": {"env": pick(chance, &["prod", "test"])}}}),
        5 => json!({"clusterLeaves": {"cluster": cluster}}),
        _ => json!({"rebalance": {}}),
    };
    event["at"] = format!("{}m", chance.random_range(0..35)).into();
    event
}

/// The first is the scenario. The member `east` is the random cluster of the same seed.
pub fn files(seed: u64) -> Vec<(String, String)> {
    let mut chance = ChaCha8Rng::seed_from_u64(seed);
    let events = Vec::from_iter((0..5).map(|_| event(&mut chance)));
    let mut scenario = json!({"snapshot": "karmada", "duration": "40m", "seed": seed, "events": events,
        "fleet": {"failover": true, "estimator": chance.random::<bool>()}, "members": {"edge": {"costPerHour": 0.5}}});
    let mut files = vec![("karmada".into(), control_plane(&mut chance).to_string())];
    for (member, seed) in MEMBERS.into_iter().zip([seed, seed + 500]) {
        let [(_, own), others @ ..] = World::files(seed);
        let mut own: Value = serde_json::from_str(&own).unwrap();
        own.as_object_mut().unwrap().retain(|key, _| key != "seed" && key != "duration");
        for pointer in ["/snapshot", "/prices", "/schedulerConfig", "/nodeGroups", "/descheduler/policy"] {
            if let Some(Value::String(file)) = own.pointer_mut(pointer) {
                *file = format!("{member}-{file}");
            }
        }
        scenario["members"][member] = own;
        files.extend(others.map(|(name, text)| (format!("{member}-{name}"), text)));
    }
    files.insert(0, ("scenario".into(), scenario.to_string()));
    files
}
