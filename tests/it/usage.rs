//! Usage in each of its forms, and right-sizing by it.

use serde_json::{Value, json};

use crate::demand::{hpa, service, steps};
use crate::support::Folder;
use crate::world::*;

fn two_pods() -> Folder {
    world(service(2), "")
}

#[test]
fn every_form_of_one_sample_gives_the_same_usage() {
    let metrics = |pod: &str, cpu: &str| {
        json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics", "metadata": {"name": pod},
            "containers": [{"name": "app", "usage": {"cpu": cpu, "memory": "102400Ki"}}]})
    };
    let series = |pod: &str, resource: &str, value: &str| json!({"metric": {"namespace": "default", "pod": pod, "container": "app", "resource": resource}, "values": [[1_772_452_800, value]]});
    let forms = [
        json!({"kind": "List", "items": [metrics("web-0", "100000000n"), metrics("web-1", "300m")]}).to_string(),
        "NAMESPACE   NAME    CPU(cores)   MEMORY(bytes)\ndefault     web-0   100m         100Mi\ndefault     web-1   300m         100Mi\n".into(),
        "POD     NAME   CPU(cores)   MEMORY(bytes)\nweb-0   app    100m         100Mi\nweb-1   app    300m         100Mi\n".into(),
        "Usage of the shop\n\nPod;CPU;Memory\ndefault/web-0;0,1;100Mi\ndefault/web-1;0,3;100Mi\nTotal;0,4;200Mi\n".into(),
        "workload,cpu,memory\nweb,400m,200Mi\n".into(),
        json!([series("web-0", "cpu", "0.1"), series("web-1", "cpu", "0.3"), series("web-0", "memory", "104857600")]).to_string(),
    ];
    let (folder, wanted) = (
        two_pods(),
        json!({"cpuMilli": 400, "memoryBytes": 200 << 20, "requestedCpuMilli": 2000, "requestedMemoryBytes": 0}),
    );
    for form in &forms {
        assert_eq!(folder.write("usage", form).json("inspect s.yaml --usage usage")["state"]["used"], wanted, "{form}");
    }
    folder.write("metrics.json", &forms[0]);
    assert_mentions(
        folder.text("inspect s.yaml --snapshot cluster.json --snapshot metrics.json"),
        &["CPU 400m of the 2 that they request (20%)"],
    );
}

#[test]
fn usage_that_cannot_be_meant_is_refused_or_named() {
    let counter =
        json!([{"metric": {"__name__": "container_cpu_usage_seconds_total", "pod": "web-0"}, "values": [[1, "1"]]}]);
    for (text, cause) in [
        ("pod,cpu,memory\nweb-0,1,512\n".to_owned(), "give their unit"),
        ("pod,cpu\nweb-0,much\n".into(), "line 2: cpu"),
        (counter.to_string(), "rate()"),
        (json!([{"metric": {"pod": "web-0"}, "values": [[1, "1"]]}]).to_string(), "CPU or memory"),
    ] {
        two_pods().write("used", text).refuses("run s.yaml --usage used", &["used", cause]);
    }
    let run = two_pods().write("used", "pod,cpu\nstranger-1,1\n").json("run s.yaml --usage used");
    assert_mentions(&run["warningCodes"], &["usage-unmatched"]);
}

/// Each hour, of pods that are named like those of `web` and that the snapshot lacks.
fn history(pods: u32, hours: u32, used: impl Fn(u32) -> &'static str) -> String {
    let rows = (0..hours).flat_map(|hour| (0..pods).map(move |pod| (hour, pod)));
    let rows = rows.map(|(hour, pod)| format!("{hour}h,web-7d9f8b6c4-x{pod},{}\n", used(hour)));
    ["time,pod,cpu,memory\n".to_owned()].into_iter().chain(rows).collect()
}

#[test]
fn a_history_of_usage_is_demand_under_any_target() {
    let folder = world(service(4).into_iter().chain([hpa(20, 50, "500m")]), "duration: null");
    folder.write("week.csv", history(4, 3, |hour| if hour == 1 { "1,1Gi" } else { "500m,1Gi" }));
    let run = folder.json("run s.yaml --usage week.csv --check");
    assert_eq!((steps(&run), &run["end"]["seconds"]), (vec![(3600, 8), (7485, 4)], &json!(10_800)));
    // A heap is not shared out among more pods.
    assert_eq!(run["series"][90]["used"]["memoryBytes"], 8u64 << 30);
    folder.write(
        "other.json",
        json!([{"kind": "hpa", "name": "web", "merge": {"spec": {"targetCPUUtilizationPercentage": 100}}}]).to_string(),
    );
    assert_eq!(steps(&folder.json("run s.yaml --usage week.csv --patch other.json")), [(300, 2), (3600, 4), (7485, 2)]);
}

fn right_sizing(advice: &Value) -> &Value {
    let mut all = advice["recommendations"].as_array().unwrap().iter();
    all.find(|own| own["title"] == "Right-size 1 workload").unwrap_or(&Value::Null)
}

#[test]
fn halved_requests_save_nothing_under_the_same_target_and_right_sizing_saves_what_it_claims() {
    let folder = world(service(12).into_iter().chain([hpa(60, 50, "500m")]), "duration: 4h, usage: day.csv");
    folder.write("day.csv", history(12, 24, |_| "500m,1Gi"));
    let cost = |change: Value| {
        folder.write("change.json", change.to_string()).json("run s.yaml --patch change.json")["totalCost"]
            .as_f64()
            .unwrap()
    };
    let (today, advice) = (cost(json!({})), folder.json("recommend s.yaml --seeds 1"));
    assert!(cost(json!({"events": [{"at": 0, "multiply": {"cpu": 0.5}}]})) > 0.95 * today);

    let advised = right_sizing(&advice);
    assert_eq!(advised["events"][0]["setRequests"]["cpu"], "580m", "{advice}");
    assert_eq!(advised["patch"][0]["merge"]["spec"]["metrics"][0]["resource"]["target"]["averageUtilization"], 86);
    let saved = today - cost(json!({"events": advised["events"], "patch": advised["patch"]}));
    assert!(saved > 0.3 * today && (saved - advised["saving"].as_f64().unwrap()).abs() < 1e-8, "{saved}: {advised}");
    assert!(cost(json!({"events": advised["events"]})) > 0.95 * today, "without its new target it saves nothing");
}

#[test]
fn memory_stays_above_its_peak_and_one_sample_cuts_nothing() {
    let hungry = |mut object: Value| {
        for pointer in ["/spec/containers/0/resources/requests", "/spec/template/spec/containers/0/resources/requests"]
        {
            object.pointer_mut(pointer).into_iter().for_each(|requests| requests["memory"] = "4Gi".into());
        }
        object
    };
    let folder = world(service(12).into_iter().map(hungry), "duration: 2h");
    folder.write("day.csv", history(1, 100, |hour| if hour == 50 { "900m,1000Mi" } else { "100m,200Mi" }));
    let advice = folder.json("recommend s.yaml --seeds 1 --usage day.csv --headroom 0");
    let change = &right_sizing(&advice)["events"][0]["setRequests"];
    assert_eq!((&change["cpu"], &change["memory"]), (&json!("100m"), &json!("1008Mi")));

    let advice =
        folder.write("now.csv", history(12, 1, |_| "100m,200Mi")).json("recommend s.yaml --seeds 1 --usage now.csv");
    assert!(right_sizing(&advice).is_null());
    assert_mentions(&advice["warnings"], &["needs a history of 24h"]);
}

#[test]
fn a_vertical_autoscalers_recommendation_is_usage_with_a_history() {
    let vpa = yaml(
        "{kind: VerticalPodAutoscaler, metadata: {name: web, creationTimestamp: '2026-02-01T00:00:00Z'},
          spec: {targetRef: {kind: Deployment, name: web}, updatePolicy: {updateMode: 'Off'}},
          status: {recommendation: {containerRecommendations: [{containerName: app, target: {cpu: 230m}}]}}}",
    );
    let folder = world(service(12).into_iter().chain([vpa]), "");
    assert_eq!(folder.json("inspect s.yaml")["state"]["used"]["cpuMilli"], 2400);
    assert_eq!(right_sizing(&folder.json("recommend s.yaml --seeds 1"))["events"][0]["setRequests"]["cpu"], "230m");
}
