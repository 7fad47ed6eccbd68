//! KEDA 2.20. The times are worked out from its executor and its cron scaler: a poll each 30 s, and a sync each 15 s.

use serde_json::Value;

use crate::demand::{service, steps};
use crate::world::*;

const QUEUE: &str = "{type: rabbitmq, name: orders, metadata: {value: '10', activationValue: '5', host: secret}}";

fn scaled(pods: u32, trigger: &str, more: &str, queue: &str) -> Vec<(u64, u64)> {
    let object = yaml(&format!(
        "{{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {{name: web, creationTimestamp: '2026-03-02T12:00:00Z'}},
          spec: {{scaleTargetRef: {{name: web}}, triggers: [{trigger}]}}}}"
    ));
    let demand = if queue.is_empty() {
        String::new()
    } else {
        format!("demand: [{{workload: web, metrics: {{orders: {queue}}}}}]")
    };
    let objects: Vec<Value> = service(pods).into_iter().chain([object.with(more)]).collect();
    steps(&world(objects, &demand).json("run s.yaml --check"))
}

#[test]
fn a_trigger_above_its_activation_switches_on_and_the_hpa_does_the_rest() {
    assert_eq!(scaled(0, QUEUE, "{}", "[[0s, 5], [70s, 60]]"), [(90, 1), (90, 4), (105, 6)]);
    assert_eq!(scaled(0, QUEUE, "spec: {pollingInterval: 100}", "[[0s, 5], [70s, 6]]"), [(100, 1)]);
}

#[test]
fn the_first_poll_after_the_cooldown_goes_to_zero_from_any_count() {
    // The last active poll is at 90 s. The HPA's window would hold the count until 390 s.
    assert_eq!(scaled(6, QUEUE, "spec: {cooldownPeriod: 60}", "[[0s, 60], [100s, 0]]"), [(180, 0)]);
    assert_eq!(scaled(6, QUEUE, "{}", "[[0s, 60], [100s, 0]]"), [(390, 1), (420, 0)]);
}

#[test]
fn one_that_was_never_active_waits_for_its_initial_cooldown() {
    assert_eq!(scaled(1, QUEUE, "spec: {initialCooldownPeriod: 600}", "0"), [(630, 0)]);
    assert_eq!(scaled(1, QUEUE, "status: {lastActiveTime: '2026-03-02T11:57:00Z'}", "0"), [(150, 0)]);
}

#[test]
fn a_minimum_keeps_it_on_unless_it_has_an_idle_count() {
    assert_eq!(scaled(0, QUEUE, "spec: {minReplicaCount: 3}", "0"), [(0, 3)]);
    let idle = "spec: {minReplicaCount: 3, idleReplicaCount: 0}";
    assert_eq!(scaled(3, QUEUE, idle, "[[0s, 0], [10m, 6]]"), [(30, 0), (600, 3)]);
}

#[test]
fn a_cron_trigger_is_a_floor_in_its_own_zone() {
    let cron =
        "{type: cron, metadata: {timezone: Europe/Berlin, start: 10 13 * * *, end: 30 13 * * *, desiredReplicas: '7'}}";
    assert_eq!(scaled(0, cron, "{}", ""), [(600, 1), (600, 4), (615, 7), (2085, 1), (2100, 0)]);
}

#[test]
fn cpu_alone_never_goes_to_zero_and_nor_does_a_trigger_that_cannot_be_read() {
    assert_eq!(scaled(2, "{type: cpu, metricType: Utilization, metadata: {value: '50'}}", "{}", ""), []);
    assert_eq!(scaled(2, QUEUE, "{}", ""), []);
}

#[test]
fn pauses_freeze_fix_or_stop_one_way() {
    let paused = |mark: &str, queue| {
        scaled(2, QUEUE, &format!("metadata: {{annotations: {{autoscaling.keda.sh/{mark}}}}}"), queue)
    };
    assert_eq!(paused("paused: 'true'", "40"), []);
    assert_eq!(paused("paused-replicas: '5'", "0"), [(0, 5)]);
    assert_eq!(paused("paused-scale-in: 'true'", "[[0s, 0], [20m, 40]]"), [(1200, 4)]);
    assert_eq!(paused("paused-scale-out: 'true'", "[[0s, 40], [20m, 10]]"), [(1485, 1)]);
}

#[test]
fn a_scaled_object_and_its_hpa_are_one_autoscaler_also_when_scrubbed() {
    let both = yaml(&format!(
        "[{{kind: ScaledObject, metadata: {{name: web}}, spec: {{scaleTargetRef: {{name: web}}, advanced: {{horizontalPodAutoscalerConfig: {{name: own}}}}, triggers: [{QUEUE}]}}}},
          {{kind: HorizontalPodAutoscaler, metadata: {{name: own}}, spec: {{scaleTargetRef: {{kind: Deployment, name: web}}, maxReplicas: 100,
            metrics: [{{type: External, external: {{metric: {{name: s0-rabbitmq-orders}}, target: {{averageValue: 10}}}}}}]}},
           status: {{currentReplicas: 2, currentMetrics: [{{type: External, external: {{metric: {{name: s0-rabbitmq-orders}}, current: {{averageValue: 10}}}}}}]}}}}]"
    ));
    let folder = world(service(2).into_iter().chain(both.as_array().unwrap().clone()), "");
    folder.text("scrub cluster.json --output safe.json");
    assert!(!folder.read("safe.json").contains("secret"));
    for snapshot in ["cluster.json", "safe.json"] {
        assert_eq!(steps(&folder.json(&format!("run s.yaml --demand 2 --snapshot {snapshot}"))), [(0, 4)]);
    }
}
