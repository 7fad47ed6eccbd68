//! `compare`, `sweep` and `resilience`.

use serde_json::{Value, json};

use crate::support::{Folder, shipped};
use crate::world::*;

/// Two pods of `web`, each alone on a node of pool `main` that could hold both, in zones a and b.
fn roomy(web: &str) -> Vec<Value> {
    let pods = [replica("web-1", "one", "1500m").with(web), replica("web-2", "two", "1500m").with(web)];
    let web = workload("Deployment", pod("web", "", "1500m").with(web), 2);
    [pool("main"), pooled("one", "a", 4, "main"), pooled("two", "b", 4, "main"), web].into_iter().chain(pods).collect()
}

fn busy(more: &str) -> Folder {
    let arrivals = "arrivals: [{name: job, perHour: 12, lifetime: 10m, cpu: 1, memory: 1Gi}]";
    world(roomy("{}"), &format!("{arrivals}, {more}"))
}

fn patch(spec: &str) -> String {
    format!("{{patch: [{{kind: NodePool, name: main, merge: {{spec: {spec}}}}}]}}")
}

const GRID: &str = "sweep: {seeds: 2, vary: {'NodePool/main:spec.disruption.consolidateAfter': [0s, 5m, Never], karpenter.nodeStartup: [30s, 2m]}}";

#[test]
fn a_variant_that_changes_nothing_differs_in_nothing() {
    let same = patch("{disruption: {budgets: [{nodes: 100%}]}}");
    let folder =
        busy(&format!("variants: {{empty: {{}}, patched: {same}, set: {{set: {{karpenter.nodeStartup: 60s}}}}}}"));
    let mut variants = folder.json("compare s.yaml --seeds 3")["variants"].take();
    assert_eq!(each(&variants, "name"), json!(["baseline", "empty", "patched", "set"]));
    assert!(variants[0]["totalCost"]["low"].as_f64() < variants[0]["totalCost"]["high"].as_f64());
    (0..4).for_each(|index| drop(variants[index]["name"].take()));
    (1..4).for_each(|index| assert_eq!(variants[index], variants[0]));
    assert_mentions(folder.text("compare s.yaml --seeds 2"), &["patched differs in nothing"]);
}

#[test]
fn a_comparison_is_made_of_the_runs_of_its_seeds() {
    let folder = busy("variants: {kept: {set: {karpenter.consolidation: false}}}");
    let cost = |more: String| folder.json(&format!("run s.yaml {more}"))["totalCost"].as_f64().unwrap();
    let extra = [7, 8].map(|seed| cost(format!("--seed {seed} --variant kept")) - cost(format!("--seed {seed}")));
    let found = &folder.json("compare s.yaml --seeds 2 --seed 7")["variants"][1]["differences"]["totalCost"];
    assert!((found["mean"].as_f64().unwrap() - (extra[0] + extra[1]) / 2.0).abs() < 1e-8);
    assert!((found["margin"].as_f64().unwrap() - 12.706 * (extra[0] - extra[1]).abs() / 2.0).abs() < 1e-7);
    assert_mentions(folder.text("compare s.yaml --seeds 1"), &["the noise is unknown"]);
    assert_mentions(busy("").text("compare s.yaml --seeds 1"), &["has no variants"]);
}

#[test]
fn a_comparison_names_the_nodes_that_a_change_replaces() {
    let narrow = |more| {
        patch(&format!("{{{more} template: {{spec: {{requirements: [{{key: {ZONE}, operator: In, values: [b]}}]}}}}}}"))
    };
    let (moved, held) = (narrow(""), narrow("disruption: {budgets: [{nodes: '0'}]},"));
    let odd = "{events: [{at: 1m, spotReclaim: {}}]}";
    let scenario =
        format!("karpenter: {{consolidation: false}}, variants: {{applied: {moved}, held: {held}, odd: {odd}}}");
    let answer = world(roomy("{}"), &scenario).json("compare s.yaml --seeds 2");
    assert_eq!(each(&answer["variants"], "replacedNodes"), json!([{}, {"one": 2}, {}, {}]));
    assert_eq!(each(&answer["variants"], "driftedNodesLeft"), json!([{}, {}, {"one": 2}, {}]));
    assert_eq!(answer["warnings"].to_string().matches(r#"In \"odd\": The event"#).count(), 1);
}

#[test]
fn options_are_judged_by_their_bill() {
    let folder = world([node("one", "a", 8)], "variants: {deal: {set: {bill.discount: 25%}}}");
    let deal = &folder.json("compare s.yaml --seeds 2")["variants"][1];
    assert_eq!([&deal["totalCost"]["mean"], &deal["billedCost"]["mean"]], [0.4, 0.3]);
    assert_mentions(folder.text("compare s.yaml"), &["deal costs 0.10 USD less (-25.0%)"]);
    assert_eq!(each(&folder.json("sweep s.yaml --vary bill.discount=10%,20%")["points"], "best"), json!([false, true]));
}

#[test]
fn threads_change_no_byte() {
    let folder = busy(&format!("{GRID}, variants: {{slow: {{set: {{karpenter.nodeStartup: 5m}}}}}}"));
    for command in ["compare", "sweep", "resilience"] {
        let [one, many] = [1, 4].map(|jobs| {
            (folder.text(&format!("{command} s.yaml --json --jobs {jobs} --html page.html")), folder.read("page.html"))
        });
        assert_eq!(one, many, "{command}");
    }
}

#[test]
fn a_sweep_marks_the_points_that_nothing_beats() {
    let folder = world(roomy("{}"), "");
    let answer = folder.json(
        "sweep s.yaml --seeds 1 --vary NodePool/main:spec.disruption.consolidateAfter=0s,20m,Never --csv out.csv",
    );
    assert_eq!(each(&each(&answer["points"], "evictions"), "mean"), json!([1.0, 1.0, 0.0]));
    assert_eq!(each(&answer["points"], "best"), json!([true, false, true]));
    assert_mentions(folder.read("out.csv"), &["consolidateAfter,best,total_cost,", "\nNever,true,0.4,0.4,0.4,"]);
}

#[test]
fn merged_shards_equal_the_whole_sweep() {
    let folder = busy(GRID);
    let whole = folder.text("sweep s.yaml --json --csv whole.csv");
    (0..=3).for_each(|index| drop(folder.text(&format!("sweep s.yaml --shard {index}/3 --results {index}.jsonl"))));
    assert_eq!(folder.text("sweep --json --csv merged.csv --merge 2.jsonl 0.jsonl 1.jsonl"), whole);
    assert_eq!(folder.read("merged.csv"), folder.read("whole.csv"));
    assert_eq!(folder.text("sweep s.yaml --json --merge 1.jsonl 2.jsonl 3.jsonl"), whole);
    folder.refuses("sweep --merge 0.jsonl 1.jsonl 3.jsonl", &["8 of 12 runs", "2, 5, 8, 11"]);
    folder.refuses("sweep s.yaml --seed 9 --merge 0.jsonl", &["0.jsonl", "other inputs"]);
    folder.refuses("sweep --merge 0.jsonl 1.jsonl 2.jsonl --csv 0.jsonl", &["this is an input"]);
}

#[test]
fn a_sweep_resumes_where_it_was_cut_off() {
    let (folder, command) = (busy(GRID), "sweep s.yaml --json --jobs 1 --results r.jsonl");
    let (whole, file) = (folder.text(command), folder.read("r.jsonl"));
    for length in [0, 5, 40, file.len() / 2, file.len() - 1] {
        folder.write("r.jsonl", &file[..length]);
        assert_eq!((folder.text(command), folder.read("r.jsonl")), (whole.clone(), file.clone()), "{length}");
    }
    // A finished run is not made again.
    folder.write(
        "r.jsonl",
        file.replacen("\"warnings\":[", "\"warnings\":[\"kept\",", 1).replace("\"kept\",]", "\"kept\"]"),
    );
    assert_mentions(folder.text(command), &["kept"]);

    folder.write("prices.json", folder.read("prices.json").replace("0.2", "0.3"));
    folder.refuses(command, &["r.jsonl", "other inputs"]);
    let scenario = folder.read("s.yaml");
    folder.refuses("sweep s.yaml --results s.yaml", &["not a file that sweep --results wrote"]);
    assert_eq!(folder.read("s.yaml"), scenario);
}

#[test]
fn results_of_the_first_release_merge_and_resume() {
    let (folder, stored) = (crate::small::folder(), include_str!("files/results-v1.jsonl"));
    folder.write("s.yaml", "{snapshot: c.yaml, duration: 10m, sweep: {vary: {pods.startup: [1s, 2s]}}}");
    folder.write("r.jsonl", stored);
    let merged = folder.text("sweep --json --merge r.jsonl");
    assert_eq!(folder.text("sweep s.yaml --json --results r.jsonl"), merged);
    assert_eq!(folder.read("r.jsonl"), stored);
    assert!(!merged.contains("failedJobs"));
    folder.text("sweep --merge r.jsonl --csv points.csv");
    assert!(folder.read("points.csv").lines().skip(1).all(|row| row.ends_with(",,,,,,,,,,USD,complete,0")));
}

#[test]
fn a_bad_grid_is_refused_before_any_run() {
    let folder = busy("");
    for (flags, part) in [
        ("", "nothing to vary"),
        ("--vary pods.startup=1s,2s --prices -", "not a pipe"),
        ("--vary karpenter.nodeStartup=30s,soon", "soon"),
        ("--vary karpenter.nodeStartup=30s,30s", "comes twice"),
        ("--vary karpenter.nodeStartup=", "no values"),
        ("--vary NodePool/mian:spec.weight=1,2", "no NodePool mian"),
        ("--vary NodePool/main.spec.weight=1,2", "KIND/NAME:FIELD"),
        ("--vary NodePool/main:spec.disruption.budgets.0.nodes=1,2", "replaces a list whole"),
        ("--vary variant=baseline,other", "no variant other"),
        ("--vary pods.startup=1s,2s --seeds 10001", "limit of 20000 runs"),
        ("--vary pods.startup=1s,2s --seeds 0", "1 or more"),
        ("--vary pods.startup=1s,2s --shard 3/2", "I/N"),
    ] {
        folder.refuses(&format!("sweep s.yaml --results r.jsonl {flags}"), &[part]);
        assert!(!folder.path("r.jsonl").exists());
    }
}

#[test]
fn the_shipped_sweep_has_a_hundred_runs() {
    let command = format!(
        "sweep {} --duration 1s --shard 0/100 --results r.jsonl",
        shipped("scenarios/consolidation-sweep.yaml")
    );
    let answer = Folder::new().json(&command);
    assert_eq!([&answer["finished"], &answer["runs"]], [1, 100]);
}

/// The first case of a cluster that Karpenter does not consolidate.
fn first_loss(objects: Vec<Value>) -> Value {
    world(objects, "karpenter: {consolidation: false}").json("resilience s.yaml")["cases"][0].take()
}

#[test]
fn a_pod_on_a_dead_node_is_short_until_it_is_evicted() {
    let case = first_loss(roomy("{}"));
    assert_eq!([&case["lost"], &case["verdict"]], ["a", "heals"]);
    let web = &case["workloads"][0];
    assert_eq!([&web["secondsShort"], &web["secondsDown"], &web["recoveredAfterSeconds"]], [350.0, 0.0, 350.0]);
    assert_eq!(each(&web["reasons"], "cause"), json!(["deadNode"]));
}

#[test]
fn what_holds_a_pod_through_an_outage_is_named() {
    let causes = |objects| {
        let case = first_loss(objects);
        (case["verdict"].clone(), case["workloads"][0]["reasons"][0]["cause"].clone())
    };
    let limited = roomy("spec: {containers: [{resources: {requests: {cpu: 3}}}]}").into_iter();
    let limited = limited.map(|it| if it["kind"] == "NodePool" { it.with("spec: {limits: {cpu: 8}}") } else { it });
    assert_eq!(causes(limited.collect()).1, "poolLimit");

    let mut spread_out = roomy(&spread("web", ZONE, "whenUnsatisfiable: DoNotSchedule"));
    spread_out[0] = pool("main").with(&format!(
        "spec: {{template: {{spec: {{requirements: [{{key: {ZONE}, operator: In, values: [a, b]}}]}}}}}}"
    ));
    assert_eq!(causes(spread_out), (json!("waits"), json!("hardSpread")));

    let with_bare = roomy("{}").into_iter().chain([pod("bare", "one", "1")]);
    assert_eq!(causes(with_bare.collect()), (json!("stuck"), json!("noOwner")));
}

#[test]
fn the_shop_loses_a_zone_and_its_pods_with_volumes_there_are_named() {
    let answer =
        Folder::with_shop().json("resilience --snapshot shop.json.gz --prices prices.json --at 1m --duration 40m");
    assert_eq!(each(&answer["cases"], "lost"), json!(["us-east-1a", "us-east-1b", "us-east-1c", "spot"]));
    let case = &answer["cases"][0];
    let reasons = case["workloads"].as_array().unwrap().iter().flat_map(|it| it["reasons"].as_array().unwrap());
    let waiting = reasons.filter(|it| it["cause"] == "zonalVolume").flat_map(|it| it["pods"].as_array().unwrap());
    let mut waiting: Vec<_> = waiting.filter_map(Value::as_str).collect();
    waiting.sort_unstable();
    assert_eq!(
        waiting,
        ["data/kafka-1", "data/kafka-4", "data/postgres-0", "data/redis-1", "data/redis-3", "monitoring/prometheus-1"]
    );
    assert_eq!(case["verdict"], "waits");
    assert!((1800.0..2000.0).contains(&case["recoveredAfterSeconds"].as_f64().unwrap()));
}

#[test]
fn names_stay_text_in_pages_and_sheets() {
    let name = "=<script>alert(1)</script>";
    let objects = roomy("{}").into_iter().chain([pod(name, "one", "1")]);
    let folder = world(objects, &format!("variants: {{'{name}': {{}}}}, sweep: {{vary: {{variant: ['{name}']}}}}"));
    for command in ["compare --csv out.csv", "sweep --csv out.csv", "resilience"] {
        folder.text(&format!("{command} s.yaml --html page.html"));
        let page = folder.read("page.html");
        assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("http:"), "{command}");
        assert_mentions(folder.read("out.csv"), &["\n'=<script>"]);
    }
}
