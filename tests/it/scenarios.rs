//! Scenarios, `--set`, and the configurations of the descheduler and the scheduler.

use crate::small::{POLICY, folder, series, warns};

const BATCH: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: batch}, spec: {replicas: 3, \
    selector: {matchLabels: {app: batch}}, template: {metadata: {labels: {app: batch}}, spec: {containers: [{image: x}]}}}}";

#[test]
fn events_happen_at_their_times() {
    let folder = folder();
    folder.write("in/batch.yaml", BATCH);
    for (events, running) in [
        ("", [2, 2, 2, 2, 2]),
        ("[{at: 10m, scale: {workload: shop/web, replicas: 4}}]", [2, 4, 4, 4, 4]),
        (
            "[{at: 30m, scale: {workload: web, replicas: 0}}, {at: 0s, scale: {workload: web, replicas: 3}}]",
            [3, 3, 3, 0, 0],
        ),
        (
            "[{at: 0s, every: 20m, scale: {workload: web, replicas: 1}}, {at: 10m, every: 20m, scale: {workload: web, replicas: 5}}]",
            [1, 5, 1, 5, 1],
        ),
        (
            "[{at: 10m, apply: {file: batch.yaml}}, {at: 20m, scale: {workload: batch, replicas: 1}}, {at: 30m, delete: {kind: Deployment, name: default/batch}}]",
            [2, 5, 3, 2, 2],
        ),
        (&format!("[{{at: 20m, apply: {{objects: [{BATCH}]}}}}]"), [2, 2, 5, 5, 5]),
        ("[{at: 20m, delete: {kind: Namespace, name: shop}}]", [2, 2, 0, 0, 0]),
        ("[{at: 5m, delete: {kind: Pod, name: shop/web-1-x}}]", [2, 2, 2, 2, 2]),
    ] {
        folder.write("in/s.yaml", format!("---\nversion: 1\nsnapshot: ../c.yaml\nprices:\nkarpenter:\nduration: 40m\nstep: 10m\nevents: {events}\n---\n"));
        assert_eq!(series(&folder.json("run in/s.yaml"), "runningPods"), running, "{events}");
    }
}

#[test]
fn an_event_past_the_end_is_warned_of() {
    let folder = folder();
    folder.write("s.yaml", "{snapshot: c.yaml, duration: 1h, events: [{at: 2h, scale: {workload: web, replicas: 1}}]}");
    assert!(warns(&folder.json("run s.yaml"), "The run ends at 1h, before 1 event"));
    assert!(!warns(&folder.json("run s.yaml --set duration=2h"), "The run ends"));
}

#[test]
fn arrivals_follow_their_rate_and_their_seed() {
    let folder = folder();
    let stream = "{name: job, perHour: 60, lifetime: 20m, cpu: 1m, memory: 1Mi, from: 1h, until: 21h}";
    folder.write("s.yaml", format!("{{snapshot: c.yaml, step: 1h, arrivals: [{stream}]}}"));
    let running = |flags| series(&folder.json(&format!("run s.yaml {flags}")), "runningPods");
    let day = running("");
    assert_eq!([day[1], day[24]], [2, 2]);
    let mean = day[3..21].iter().sum::<u64>() as f64 / 18.0 - 2.0;
    assert!((16.0..24.0).contains(&mean), "60 an hour for 20 minutes each are 20 at a time, not {mean}");
    assert_eq!(running("--duration 6h"), day[..7]);
    assert_ne!(running("--seed 1"), day);
    assert_eq!(running("--seed 1"), running("--set seed=1"));
}

#[test]
fn flags_override_set_and_set_overrides_the_file() {
    let folder = folder();
    folder.write("t.csv", "name,start,end,cpu,memory\na,0,,1,1Gi\n");
    folder.write("s.yaml", "{trace: t.csv, duration: 4m, karpenter: {nodeStartup: 90s}}");
    for (flags, running) in [
        ("", &[0, 0, 1, 1, 1][..]),
        ("--set karpenter.nodeStartup=150s", &[0, 0, 0, 1, 1]),
        ("--set pods.startup=1m --set duration=3m", &[0, 0, 0, 1]),
        ("--set duration=1h --duration 2m", &[0, 0, 1]),
    ] {
        assert_eq!(series(&folder.json(&format!("run s.yaml {flags}")), "runningPods"), running, "{flags}");
    }
}

#[test]
fn a_policy_is_read_bare_or_from_a_config_map() {
    let folder = folder();
    let policy = POLICY.replace(
        "- plugins: {balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint]}}",
        "\
- plugins: {deschedule: {enabled: [PodLifeTime, RemoveFailedThings]}}
  pluginConfig: [{name: PodLifeTime, args: {<<: {maxPodLifeTimeSeconds: 60}}}]",
    );
    let wrapped = serde_json::json!({"kind": "ConfigMap", "data": {"policy.yaml": policy}}).to_string();
    for text in [policy, wrapped] {
        let plan = folder.write("p.yaml", text).json("plan rebalance --snapshot c.yaml --descheduler p.yaml --at 110s");
        assert_eq!(plan["evict"].as_array().unwrap().len(), 2, "{plan}");
        assert!(warns(&plan, "not modelled: plugin RemoveFailedThings"));
    }
}

#[test]
fn the_schedulers_configuration_moves_pods_and_a_misspelt_key_is_named() {
    let folder = folder();
    folder.write(
        "pod.yaml",
        "{kind: Pod, metadata: {name: p}, spec: {containers: [{resources: {requests: {cpu: 100m}}}]}}",
    );
    for (key, node) in [("scoringStrategy", "node-a"), ("scoringStrategi", "node-b")] {
        let profile =
            format!("{{pluginConfig: [{{name: NodeResourcesFit, args: {{{key}: {{type: MostAllocated}}}}}}]}}");
        folder.write(
            "k.yaml",
            format!("{{kind: KubeSchedulerConfiguration, leaderElection: {{}}, profiles: [{profile}]}}"),
        );
        let answer =
            folder.json("explain pod default/p --snapshot c.yaml --snapshot pod.yaml --scheduler-config k.yaml");
        assert_eq!(answer["chosen"], node);
        assert_eq!(warns(&answer, "have no effect"), warns(&answer, "have no effect: scoringStrategi."));
        assert_eq!(warns(&answer, "have no effect"), node == "node-b");
    }
}
