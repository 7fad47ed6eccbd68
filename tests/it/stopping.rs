//! How long a deleted pod holds its room.

use serde_json::{Value, json};

use crate::world::*;

/// When a second pod gets the room of one that is deleted at the beginning.
fn room_is_free_after(patch: &str, settings: &str) -> Value {
    let objects = [node("n", "a", 2), pod("old", "n", "2").with(patch), pod("new", "", "2")];
    let folder = world(objects, &format!("events: [{{at: 0s, delete: {{kind: Pod, name: old}}}}], {settings}"));
    decisions(&folder, "", "bind")[0]["seconds"].clone()
}

#[test]
fn a_pod_stops_in_the_lesser_of_its_grace_period_and_the_setting() {
    for (grace, settings, seconds) in [(600, "", 30), (12, "", 12), (600, "pods: {shutdown: 2m}", 120)] {
        let patch = format!("spec: {{terminationGracePeriodSeconds: {grace}}}");
        assert_eq!(room_is_free_after(&patch, settings), json!(seconds), "{grace} {settings}");
    }
}

#[test]
fn a_pre_stop_sleep_takes_its_time_within_the_grace_period() {
    for (hook, seconds) in [
        ("sleep: {seconds: 90}", 90),
        ("sleep: {seconds: 5}", 30),
        ("sleep: {seconds: 900}", 600),
        ("exec: {command: [/bin/sleep, '2m']}", 120),
        ("exec: {command: [sh, -c, 'sleep 45; nginx -s quit && /bin/sleep 15s']}", 60),
        ("exec: {command: [bash, -ec, 'sleep infinity']}", 600),
        ("exec: {command: [sh, -c, 'echo sleep 99; sleep $WAIT']}", 30),
        ("httpGet: {port: 80}", 30),
    ] {
        let container = format!("{{resources: {{requests: {{cpu: 2}}}}, lifecycle: {{preStop: {{{hook}}}}}}}");
        let patch = format!("spec: {{terminationGracePeriodSeconds: 600, containers: [{container}]}}");
        assert_eq!(room_is_free_after(&patch, ""), json!(seconds), "{hook}");
    }
}

#[test]
fn a_pod_that_is_stopping_in_the_snapshot_counts_from_its_deletion() {
    for (deadline, seconds) in [("12:09:50", 20), ("12:05:00", 300)] {
        let patch = format!(
            "{{metadata: {{deletionTimestamp: '2026-03-02T{deadline}Z'}}, spec: {{terminationGracePeriodSeconds: 600}}}}"
        );
        assert_eq!(room_is_free_after(&patch, ""), json!(seconds), "{deadline}");
    }
}
