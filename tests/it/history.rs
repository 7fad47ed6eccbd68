//! Histories from Prometheus, periodic dumps and SimKube, replayed and imported.

use serde_json::{Value, json};

use crate::small::{CLUSTER, folder, gzip, list, series, utf16, warns};
use crate::support::Folder;

/// When the small cluster was dumped.
pub const NOW: i64 = 1_772_352_000;
const RUN: &str = "run --snapshot c.yaml --step 10m";

/// A sample each ten minutes; `-` is none.
pub fn sampled(metric: Value, values: &str) -> Value {
    let samples = (NOW..).step_by(600).zip(values.split(' ')).filter(|sample| sample.1 != "-");
    json!({"metric": metric, "values": samples.collect::<Vec<_>>()})
}

pub fn reply(result: &[Value]) -> String {
    json!({"status": "success", "data": {"resultType": "matrix", "result": result}}).to_string()
}

/// The running pods, which must be the same from the history and from its CSV.
#[track_caller]
fn running(folder: &Folder, run: &str, history: &str) -> Vec<u64> {
    folder.text(&format!("import {history} --output t.csv"));
    let direct = series(&folder.json(&format!("{run} --trace {}", history.replace(' ', " --trace "))), "runningPods");
    assert_eq!(
        series(&folder.json(&format!("{run} --trace t.csv")), "runningPods"),
        direct,
        "{}",
        folder.read("t.csv")
    );
    direct
}

#[test]
fn replicas_scale_workloads_however_the_reply_was_saved() {
    let folder = folder();
    let web = |values| sampled(json!({"namespace": "shop", "deployment": "web"}), values);
    let scraped = |name, pod, values| {
        let labels = json!({"__name__": name, "namespace": "mon", "pod": pod, "exported_namespace": "shop", "deployment": "web"});
        sampled(labels, values)
    };
    let set = |name, values| sampled(json!({"namespace": "shop", "replicaset": name}), values);
    let whole = reply(&[web("2 5 1 1")]);
    let forms: [Vec<u8>; 7] = [
        whole.clone().into(),
        utf16(&whole),
        gzip(&whole),
        json!([web("2 5 1 1")]).to_string().into(),
        [reply(&[web("- 5 1 1")]), reply(&[web("2 5")])].join("\r\n").into(),
        reply(&[
            scraped("kube_deployment_status_replicas_available", "a", "1 1 1 1"),
            scraped("kube_deployment_spec_replicas", "a", "2 5 1"),
            scraped("kube_deployment_spec_replicas", "b", "2 5 1 1"),
        ])
        .into(),
        reply(&[set("web-5d8f9c7b6", "2 3"), set("web-7c4b8d9f5", "- 2 1 1")]).into(),
    ];
    for (index, form) in forms.into_iter().enumerate() {
        assert_eq!(running(folder.write("p.json", form), RUN, "p.json"), [2, 5, 1, 1], "form {index}");
    }
    folder.write("h/1.json", reply(&[web("2 5")])).write("h/2.json", reply(&[web("- - 1 1")]));
    assert_eq!(running(&folder, RUN, "h"), [2, 5, 1, 1]);
    folder.write("s.yaml", "trace: [h/2.json, h/1.json]");
    assert_eq!(series(&folder.json(&format!("{RUN} s.yaml")), "runningPods"), [2, 5, 1, 1]);
}

#[test]
fn a_workload_is_absent_where_its_series_is_and_others_go_on() {
    let folder = folder();
    let of = |name, values| sampled(json!({"namespace": "shop", "deployment": name}), values);
    folder.write("p.json", reply(&[of("web", "- 3 - 4 -"), of("gone", "1 1 1 1 1")]));
    let run = folder.json(&format!("{RUN} --trace p.json"));
    assert_eq!(series(&run, "runningPods"), [0, 3, 0, 4, 0]);
    assert!(warns(&run, "so they are left out: shop/gone"));
    folder.refuses("run --trace p.json", &["give a --snapshot"]);
}

#[test]
fn a_pod_lives_to_one_step_past_its_last_sample_and_its_containers_add_up() {
    let folder = folder();
    let of = |namespace, container, node, values| {
        sampled(json!({"namespace": namespace, "pod": "one", "container": container, "node": node}), values)
    };
    folder.write(
        "cpu.json",
        reply(&[
            of("a", "app", "", "0.25"),
            of("a", "app", "n", "- 0.25"),
            of("a", "log", "n", "0.1 0.1"),
            of("b", "app", "n", "- - 2"),
        ]),
    );
    folder.write("memory.json", json!([of("a", "app", "n", "1073741824 1073741824")]).to_string());
    let output = folder.run("import cpu.json memory.json");
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "name,start,end,cpu,memory,namespace,workload,gpu,max_per_node\n\
         one,2026-03-01T08:00:00Z,2026-03-01T08:20:00Z,350m,1Gi,a,,,\n\
         one,2026-03-01T08:20:00Z,2026-03-01T08:30:00Z,2,0,b,,,\n"
    );
    assert!(String::from_utf8_lossy(&output.stderr).contains("above 10,000 are read as bytes"));
}

#[test]
fn no_pod_of_the_snapshot_counts_twice() {
    let folder = folder();
    let pod = |name: &str, owners: &str| {
        format!(
            "---\n{{kind: Pod, metadata: {{name: {name}, namespace: shop, ownerReferences: [{owners}]}}, spec: {{nodeName: node-b, containers: [{{}}]}}, status: {{phase: Running}}}}\n"
        )
    };
    let others = [
        pod("bare", ""),
        pod("logs-b2c4d", "{kind: DaemonSet, name: logs}"),
        pod("etcd", "{kind: Node, name: node-b}"),
    ];
    folder.write("c.yaml", [CLUSTER.into(), others.concat()].concat());
    let of = |pod, values| sampled(json!({"namespace": "shop", "pod": pod, "resource": "cpu"}), values);
    let pods = [
        of("web-1-x", "0.1 0.1 0.1"),
        of("web-5d8f9c7b6-x2k4p", "0.1"),
        of("renamed", "- - 0.1"),
        of("bare", "0.1 0.1"),
        of("logs-z9x8w", "0.1 0.1 0.1"),
        of("etcd", "0.1 0.1 0.1"),
    ];
    let owner = json!({"namespace": "shop", "pod": "renamed", "owner_kind": "DaemonSet", "owner_name": "logs"});
    folder.write("p.json", reply(&pods)).write("o.json", reply(&[sampled(owner, "- - 1")]));
    assert_eq!(running(&folder, RUN, "p.json o.json"), [5, 4, 3, 2]);

    folder.write("r.json", reply(&[sampled(json!({"namespace": "shop", "deployment": "web"}), "4 4 4 4")]));
    let run = folder.json(&format!("{RUN} --trace p.json --trace o.json --trace r.json --check"));
    assert_eq!(series(&run, "runningPods"), [7, 7, 6, 6]);
    assert!(warns(&run, "the replicas count: shop/web"));
}

#[test]
fn recorded_pods_take_the_place_of_a_cron_jobs_schedule() {
    let folder = folder();
    let cron = "---\n{kind: CronJob, metadata: {name: sync}, spec: {schedule: '*/10 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{}]}}}}}}";
    let pod = sampled(json!({"pod": "sync-29539210-x2k4p", "resource": "cpu"}), "- 0.1");
    let other = sampled(json!({"pod": "other", "resource": "cpu"}), "0.1 0.1 0.1");
    folder.write("c.yaml", [CLUSTER, cron].concat()).write("p.json", reply(&[pod, other]));
    assert_eq!(running(&folder, RUN, "p.json"), [3, 4, 3, 2]);
}

#[test]
fn a_reply_that_holds_no_history_is_refused_with_the_cause() {
    let folder = folder();
    let web = json!({"deployment": "web"});
    for (text, cause) in [
        (reply(&[sampled(json!({"method": "GET"}), "4 6")]), "0 pods"),
        (
            reply(&[sampled(json!({"__name__": "container_cpu_usage_seconds_total", "pod": "a"}), "4 6")]),
            "only container_cpu_usage",
        ),
        (reply(&[]), "matched no series"),
        (format!("[{}", "{\"metric\":{}},".repeat(1_000_001)), "series, which is over the limit"),
        (reply(&[json!({"metric": web, "value": [NOW, "1"]})]), "query_range"),
        (reply(&[sampled(web.clone(), "1 1.5")]), "1.5 is not a count"),
        (reply(&[sampled(web.clone(), "1 1e9")]), "over the limit"),
        (reply(&[sampled(web.clone(), "1 +Inf")]), "is not an amount"),
        (reply(&[sampled(web, "1 2")])[..60].into(), "cut off"),
        (json!({"status": "error", "error": "too many points"}).to_string(), "too many points"),
        (CLUSTER.into(), "one dump"),
    ] {
        folder.write("p.json", text).refuses(&format!("{RUN} --trace p.json"), &["p.json", cause]);
    }
}

#[test]
fn names_stay_text_and_read_back() {
    let folder = folder();
    let of = |pod| sampled(json!({"namespace": "@x", "pod": pod, "resource": "cpu"}), "1 1");
    folder.write("p.json", reply(&["=1+1", "#a", "'b", "c\u{1b}[2J"].map(of)));
    let csv = folder.text("import p.json");
    assert!(csv.contains("\n'=1+1,") && csv.contains(",'@x,") && !csv.contains('\u{1b}'), "{csv}");
    assert_eq!(folder.write("t.csv", &csv).text("import t.csv"), csv);
    folder.refuses("import p.json --output p.json", &["this is an input"]);
}

#[test]
fn dumps_give_the_start_and_the_load() {
    let folder = folder();
    let dump = |replicas: u32, extra: &[Value]| {
        let mut dump = list();
        dump["items"][2]["spec"]["replicas"] = replicas.into();
        dump["items"].as_array_mut().unwrap().extend_from_slice(extra);
        dump.to_string()
    };
    let spec = json!({"containers": [{"resources": {"requests": {"cpu": "100m"}}}]});
    let bare =
        json!({"kind": "Pod", "metadata": {"name": "one", "creationTimestamp": "2026-03-01T08:35:00Z"}, "spec": spec});
    let api =
        json!({"kind": "Deployment", "metadata": {"name": "api"}, "spec": {"replicas": 2, "template": {"spec": spec}}});
    folder
        .write("d/2026-03-01T0800.json", dump(2, &[]))
        .write("d/2026-03-01T0840.json.gz", gzip(dump(5, &[bare, api])));
    folder.write("d/2026-03-01T0920.json", dump(1, &[]));
    let expected = [2, 2, 7, 7, 8, 8, 1, 1, 1];
    assert_eq!(series(&folder.json("run --trace d --step 10m --check"), "runningPods"), expected);
    assert_eq!(running(&folder, &format!("{RUN} --duration 80m"), "d"), expected);
}

#[test]
fn simkube_traces_run_on_the_empty_cluster() {
    let folder = folder();
    let spec = json!({"containers": [{"resources": {"limits": {"cpu": "1", "memory": "1Gi"}}}]});
    let web = |replicas| json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "a"}, "spec": {"replicas": replicas, "template": {"spec": spec}}});
    let mut pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one", "namespace": "a"}, "spec": spec});
    let event = |minutes: i64, applied: &[&Value], deleted: &[&Value]| json!({"ts": NOW + minutes * 60, "applied_objs": applied, "deleted_objs": deleted});
    let events = |pod: &Value| {
        [event(0, &[], &[]), event(0, &[&web(2), pod], &[]), event(15, &[&web(4)], &[]), event(40, &[], &[&web(4)])]
    };
    let runs = json!({"7": [{"Finished": [NOW, NOW + 1500]}]});
    let second = |events: [Value; 4], version| {
        #[derive(serde::Serialize)]
        struct Trace<T> {
            version: u32,
            events: [Value; 4],
            pod_lifecycles: T,
        }
        let pod_lifecycles = std::collections::BTreeMap::from([(("v1.Pod", "a/one"), &runs)]);
        rmp_serde::to_vec_named(&Trace { version, events, pod_lifecycles }).unwrap()
    };
    let first = rmp_serde::to_vec(&json!([{}, events(&pod), {}, {"a/one": runs}])).unwrap();
    for bytes in [second(events(&pod), 2), gzip(second(events(&pod), 2)), first] {
        assert_eq!(running(folder.write("t.sktrace", bytes), "run --step 10m", "t.sktrace"), [0, 3, 5, 4, 0]);
    }
    folder.write("t.sktrace", second(events(&pod), 3)).refuses("run --trace t.sktrace", &["t.sktrace", "not 3"]);

    pod["spec"]["nodeSelector"] = json!({"disk": "none"});
    let run = folder.write("t.sktrace", second(events(&pod), 2)).json("run --step 10m --trace t.sktrace");
    assert_eq!(series(&run, "pendingPods")[1..], [1, 1, 0, 0]);
    assert!(String::from_utf8_lossy(&folder.run("import t.sktrace").stderr).contains("cannot carry the selectors"));
}
