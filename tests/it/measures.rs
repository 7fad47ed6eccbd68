//! What `run` measures, the loops that it finds, and its page.

use serde_json::{Value, json};

use crate::support::{Folder, shipped};
use crate::world::*;

#[track_caller]
pub fn assert_near(found: &Value, wanted: f64) {
    assert!(found.as_f64().is_some_and(|found| (found - wanted).abs() < 1e-6), "{found} is not {wanted}");
}

fn assert_adds_up(run: &Value) {
    let sum = |by: &str| run["cost"][by].as_object().unwrap().values().map(|it| it.as_f64().unwrap()).sum::<f64>();
    ["byPool", "byType", "byCapacityType", "byZone"].iter().for_each(|by| assert_near(&run["totalCost"], sum(by)));
    let [idle, daemons] = ["idle", "daemonSets"].map(|part| run["cost"][part].as_f64().unwrap());
    assert!(idle >= 0.0);
    assert_near(&run["totalCost"], sum("byNamespace") + idle + daemons);
}

#[test]
fn a_pod_costs_its_share_of_the_node_also_across_a_price_change() {
    let web = pod("web", "", "1").with("spec: {containers: [{resources: {requests: {cpu: 1, memory: 8Gi}}}]}");
    let objects =
        [node("one", "a", 4), workload("Deployment", web, 1), workload("DaemonSet", pod("agent", "", "400m"), 0)];
    let run = world(objects, "events: [{at: 30m, priceChange: {factor: 2}}]").json("run s.yaml");
    assert_near(&run["totalCost"], 0.3);
    assert_near(&run["monthlyCost"], 0.3 * 730.0);
    assert_near(&run["cost"]["byNamespace"]["default"], 0.3 * (0.25 + 0.5) / 2.0);
    assert_near(&run["cost"]["daemonSets"], 0.3 * 0.1 / 2.0);
    assert_eq!(run["cpu"], json!({"requested": 1.4, "allocatable": 4.0, "share": 0.35}));
    assert_adds_up(&run);
}

#[test]
fn an_overfull_node_is_shared_out_only_once() {
    let run = world([node("one", "a", 2), pod("x", "one", "3"), pod("y", "one", "1")], "").json("run s.yaml");
    assert_near(&run["cost"]["byNamespace"]["default"], 0.05);
    assert_adds_up(&run);
}

#[test]
fn waits_and_shortfalls_are_exact_whatever_the_step() {
    let objects = [node("one", "a", 2), workload("Deployment", pod("web", "", "1"), 1)];
    let events = "{at: 10m, scale: {workload: web, replicas: 4}}, {at: 25m, scale: {workload: web, replicas: 2}}";
    let run = world(objects, &format!("pods: {{startup: 10s}}, events: [{events}]")).json("run s.yaml --step 1h");
    let (waiting, web) = (&run["waiting"], &run["workloads"][0]);
    assert_eq!([&waiting["pods"], &waiting["neverStarted"], &web["largestShortfall"]], [4, 2, 3]);
    assert_eq!([&waiting["p50Seconds"], &waiting["p90Seconds"], &web["secondsBelowDesired"]], [10.0, 900.0, 910.0]);
    assert_eq!([&run["pendingPodSeconds"], &run["missingPodSeconds"]], [1820.0, 1820.0]);
}

#[test]
fn skew_counts_until_it_is_mended() {
    let spread = spread("web", ZONE, "whenUnsatisfiable: DoNotSchedule");
    let pods = ["web-1", "web-2", "web-3"].map(|name| replica(name, "one", "100m").with(&spread));
    let rest =
        [node("one", "a", 2), node("two", "b", 2), workload("Deployment", pod("web", "", "100m").with(&spread), 3)];
    let events = "events: [{at: 20m, scale: {workload: web, replicas: 6}}]";
    let run = world(pods.into_iter().chain(rest), events).json("run s.yaml");
    assert_eq!([&run["secondsOverSkewLimit"], &run["workloads"][0]["secondsOverSkewLimit"]], [1200.0, 1200.0]);
    assert_eq!(run["workloads"][0]["peakSkew"], 3);
}

#[test]
fn a_pod_that_never_reaches_the_node_it_prefers_is_a_loop() {
    let command = format!("run {}", shipped("scenarios/eviction-loop.yaml"));
    let run = Folder::new().json(&command);
    assert_eq!(each(&run["loops"], "name"), json!(["default/web"]));
    assert_eq!(run["loops"][0]["controllers"], json!(["descheduler", "kube-scheduler"]));
    assert_eq!(run["loops"][0]["evictionsByCause"], json!({"RemovePodsViolatingNodeAffinity": run["evictions"]}));
    assert_mentions(Folder::new().text(&command), &["Pods of default/web are evicted again and again"]);
}

#[test]
fn the_descheduler_against_consolidation_is_a_loop_that_costs_nodes() {
    let prefers = format!(
        "spec: {{terminationGracePeriodSeconds: 120, affinity: {{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution:
            [{{weight: 1, preference: {{matchExpressions: [{{key: {HOST}, operator: In, values: [full]}}]}}}}]}}}}}}"
    );
    let web = workload("Deployment", pod("web", "", "450m").with(&prefers), 3);
    let small = pool("main").with("spec: {template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [c2]}]}}}");
    let busy = [0, 1].map(|n| format!("{{at: {}m, every: 4m, scale: {{workload: other, replicas: {n}}}}}", 2 * n));
    let objects = [
        small,
        node("full", "a", 2),
        pod("db", "full", "1900m"),
        web,
        workload("Deployment", pod("other", "", "0"), 0),
    ];
    for events in [String::new(), busy.join(", ")] {
        let folder = world(objects.clone(), &format!("descheduler: {{policy: policy.json}}, events: [{events}]"));
        let arguments = "{nodeAffinityType: [preferredDuringSchedulingIgnoredDuringExecution]}";
        policy(&folder, "deschedule", "RemovePodsViolatingNodeAffinity", arguments);
        let run = folder.json("run s.yaml");
        assert_eq!(each(&run["loops"], "name"), json!(["default/web"]), "{}", run["evictionsByCause"]);
        let found = &run["loops"][0];
        assert_eq!(found["controllers"], json!(["descheduler", "karpenter", "kube-scheduler"]));
        assert!(found["nodes"].as_u64() > Some(5) && found["cost"].as_f64() > Some(0.01), "{found}");
    }
}

#[test]
fn a_node_that_karpenter_removes_and_launches_in_turn_is_a_loop() {
    // With this seed Karpenter finds room for a node's pods that kube-scheduler then gives to others.
    let (shop, folder) = (shipped("scenarios/settling.yaml"), Folder::new());
    folder.write("reclaim.yaml", "events: [{at: 10m, spotReclaim: {for: 30m}}]");
    let run = folder.json(&format!("run {shop} --patch reclaim.yaml --duration 100m --seed 3"));
    let found = &run["loops"][0];
    assert_eq!([&found["kind"], &found["name"]], ["nodes", "general"]);
    assert!(found["nodes"].as_u64() > Some(10) && found["cost"].as_f64() > Some(0.01), "{found}");
    assert_mentions(&found["controllers"], &["karpenter"]);
}

#[test]
fn the_shops_day_adds_up_has_no_loop_and_is_dearest_in_the_evening() {
    let run = Folder::new().json(&format!("run {} --step 1h", shipped("scenarios/daily-wave.yaml")));
    let [night, noon, evening] = [4, 13, 20].map(|hour| run["series"][hour]["costPerHour"].as_f64().unwrap());
    assert!(night < noon && noon < evening, "{night} {noon} {evening}");
    assert_eq!(run["loops"], json!([]));
    assert_adds_up(&run);
    let causes = run["evictionsByCause"].as_object().unwrap().values();
    assert_eq!(run["evictions"], causes.map(|count| count.as_u64().unwrap()).sum::<u64>());
}

#[test]
fn the_page_asks_for_nothing_and_keeps_markup_as_text() {
    let name = "<img src=//x onerror=f()>";
    let web = workload("Deployment", pod(name, "", "1"), 9).with(&format!("metadata: {{namespace: '{name}'}}"));
    let scenario = format!("description: '</title>{name}', events: [{{at: 1m, cordon: {{zone: '{name}'}}}}]");
    let folder = world([node(name, name, 2), node("two", "a", 2), web], &scenario);
    folder.text("run s.yaml --html page.html");
    let page = folder.read("page.html");
    assert_mentions(&page, &["&lt;img src=//x onerror=f()&gt;", "Cost an hour", "without a price", "on-demand floor"]);
    let page = page.replace("&lt;img src=//x", "").replace("href=\"data:,\"", "");
    for part in ["<img", "<script", "src=", "href=", "url(", "@import", "NaN"] {
        assert!(!page.contains(part), "{part}");
    }
    folder.text("run s.yaml --html page.html --duration 0s");
    assert!(!folder.read("page.html").contains("NaN"));
}
