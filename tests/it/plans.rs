//! The plans of `recommend`, and the event `allow`.

use serde_json::{Value, json};

use crate::demand::service;
use crate::support::Folder;
use crate::world::*;

/// Each of two pools holds a large node for one small pod. One needs two changes before either gains.
fn wasteful(scenario: &str) -> Folder {
    let pdb = yaml(
        "{kind: PodDisruptionBudget, metadata: {name: db}, spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}}",
    );
    let mut objects = vec![pdb];
    for (name, cpus) in [("web", 8), ("db", 16)] {
        let pinned = format!("spec: {{nodeSelector: {{karpenter.sh/nodepool: {name}}}}}");
        objects.push(pool(name).with("spec: {disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 1m}}"));
        objects.extend([pooled(name, "a", cpus, name), replica(&format!("{name}-1"), name, "1").with(&pinned)]);
    }
    world(objects, scenario)
}

fn titles(plan: &Value) -> Value {
    each(&plan["steps"], "title")
}

fn monthly(folder: &Folder, flags: &str) -> f64 {
    730.0 * folder.json(&format!("run s.yaml {flags}"))["end"]["costPerHour"].as_f64().unwrap()
}

#[test]
fn the_search_comes_within_two_percent_of_trying_every_set() {
    let folder = wasteful("");
    let advice = folder.json("recommend s.yaml --seeds 1 --runs 30 --patches out");
    let ideas =
        Vec::from_iter(["recommendations", "rejected"].iter().flat_map(|list| advice[list].as_array().unwrap()));
    assert_eq!(ideas.len(), 5, "{advice}");
    let of_set = |set: u32| {
        let chosen = ideas.iter().enumerate().filter(|(at, _)| set >> at & 1 == 1);
        let all = |list: &str| {
            Value::from_iter(chosen.clone().flat_map(|(_, idea)| idea[list].as_array().cloned().unwrap_or_default()))
        };
        monthly(
            folder.write("set.json", json!({"patch": all("patch"), "events": all("events")}).to_string()),
            "--patch set.json",
        )
    };
    let (best, found) =
        ((0..32).map(of_set).fold(f64::MAX, f64::min), monthly(&folder, "--patch out/bold.yaml --seed 99"));
    assert!(found <= 1.02 * best && best < 0.1 * of_set(0), "{found} against {best}");

    let plans = advice["plans"].as_array().unwrap();
    assert_eq!(each(&advice["plans"], "name"), json!(["safe", "balanced", "bold"]));
    assert_eq!(titles(&plans[0]), json!(["Let pool web consolidate underused nodes"]));
    assert_mentions(titles(&plans[1]), &["Let pool db consolidate", "Let PDB default/db"]);
    let claimed = plans[2]["monthlySaving"]["mean"].as_f64().unwrap();
    let steps: f64 =
        plans[2]["steps"].as_array().unwrap().iter().map(|step| step["monthlySaving"].as_f64().unwrap()).sum();
    assert!((claimed - (of_set(0) - found)).abs() < 0.01 && (claimed - steps).abs() < 0.01, "{advice}");

    assert_mentions(
        folder.read("out/bold/apply.sh"),
        &["kubectl patch 'poddisruptionbudget/db' --namespace='default' --type=merge"],
    );
    assert_eq!(
        yaml(&folder.read("out/safe/1.1-nodepool.yaml")),
        yaml("spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized}}")
    );
}

#[test]
fn a_plan_keeps_the_expectations_and_is_shown_as_a_diff() {
    let folder = wasteful("expect: [{metric: workloads.default/db.evictions, atMost: 0}]");
    let text = folder.text("recommend s.yaml --seeds 1 --html o.html");
    assert_mentions(
        &text,
        &["-   consolidationPolicy: WhenEmpty\n", "+   consolidationPolicy: WhenEmptyOrUnderutilized"],
    );
    assert!(!text.contains(". Let PDB") && !text.contains("{\""), "{text}");
    assert_mentions(folder.read("o.html"), &["The bold plan"]);
}

#[test]
fn a_pod_that_is_starting_at_the_end_hides_no_saving() {
    let folder = wasteful("events: [{at: 59m55s, scale: {workload: web, replicas: 4}}]");
    let advice = folder.json("recommend s.yaml --seeds 1 --runs 0");
    assert_mentions(each(&advice["recommendations"], "title"), &["Let pool web consolidate"]);
}

#[test]
fn no_plan_gives_up_a_zone_that_is_survived_today() {
    let ruled = "spec: {disruption: {consolidationPolicy: WhenEmpty}, limits: {cpu: 16}}";
    let objects = [pool("main").with(ruled), pooled("one", "a", 8, "main"), pooled("two", "b", 8, "main")];
    let pods = [replica("web-1", "one", "1"), replica("web-2", "two", "1")];
    let only_today = "events: [{at: 0, stockOut: {}}]";
    let advice = world(objects.into_iter().chain(pods), only_today).json("recommend s.yaml --seeds 1");
    assert_eq!(advice["plans"], json!([]));
    assert_mentions(each(&advice["rejected"], "flaw"), &["losesZone"]);
}

#[test]
fn changes_of_the_same_effect_are_one_and_none_names_what_the_run_made() {
    let marked = "spec: {template: {metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}}}";
    let late = format!(
        "events: [{{at: 0, apply: {{objects: [{}]}}}}]",
        workload("Deployment", pod("late", "", "14"), 1).with(marked)
    );
    let advice = world(service(4), &late).json("recommend s.yaml --seeds 1 --runs 0");
    assert!(!advice["warningCodes"].to_string().contains("change-not-tried"), "{advice}");

    // Each node is 60% requested, and the pods of one fit on the others. Both thresholds remove just that one.
    let nodes = ["one", "two", "three"];
    let pods = (0..9).map(|at| replica(&format!("web-{at}"), nodes[at % 3], "800m"));
    let members = nodes.map(|name| crate::autoscaler::member(name, "a", "main"));
    let folder = world(members.into_iter().chain(pods), "nodeGroups: groups.yaml");
    let advice = folder.write("groups.yaml", "[{name: main, min: 1}]").json("recommend s.yaml --seeds 1 --runs 0");
    let effects = Vec::from_iter(
        advice["recommendations"].as_array().unwrap().iter().map(|own| [&own["saving"], &own["moreEvictions"]]),
    );
    assert!(effects.windows(2).all(|pair| pair[0] != pair[1]), "{advice}");
    assert_mentions(each(&advice["recommendations"], "sameAs"), &["up to 90% requested"]);
}

#[test]
fn the_savings_plan_covers_the_hours_in_which_it_gains() {
    // 0.20 an hour throughout, and 0.20 more for half of the time, which a discount of 25% does not pay for and one of 60% does.
    let group = "duration: 8h, events: [{at: 4h, scale: {workload: web, replicas: 2}}, {at: 4h, resizeGroup: {group: main, nodes: 1}}]";
    let folder = world(crate::autoscaler::cluster(), group);
    let sized =
        |percent| folder.json(&format!("recommend s.yaml --seeds 1 --plan-discount {percent}"))["commitment"].clone();
    assert_eq!((&sized(25)["commitment"], &sized(25)["monthlySaving"]), (&json!(0.15), &json!(36.5)));
    assert_eq!(sized(60)["commitment"], 0.16);
}

#[test]
fn allow_keeps_the_other_requirements_and_a_patch_that_drops_them_is_warned_of() {
    let needs =
        "spec: {template: {spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]},
        {key: node.kubernetes.io/instance-type, operator: In, values: [c8]}]}}}";
    let objects = [pool("main").with(needs), workload("Deployment", pod("web", "", "1"), 1)];
    let run = |event: &str| world(objects.clone(), &format!("events: [{{at: 0, {event}}}]")).json("run s.yaml");
    assert_eq!(run("allow: {nodePool: main, capacityType: spot}")["end"]["costPerHour"], 0.16);
    let obvious = "patch: {kind: NodePool, name: main, merge: {spec: {template: {spec: {requirements:
        [{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}]}}}}}";
    assert_eq!(run(obvious)["end"]["costPerHour"], 0.04);
    assert_mentions(
        &run(obvious)["warnings"],
        &["drops node.kubernetes.io/instance-type; the event `allow` keeps them"],
    );
    world(objects.clone(), "events: [{at: 0, allow: {nodePool: mian, capacityType: spot}}]")
        .refuses("run s.yaml", &["did you mean main?"]);
}

#[test]
fn a_family_and_an_architecture_need_each_other() {
    let needs = "spec: {template: {spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]},
        {key: kubernetes.io/arch, operator: In, values: [amd64]}, {key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]}]}}}";
    let objects = [pool("main").with(needs), workload("Deployment", pod("web", "", "1"), 1)];
    let run = |what: &str| {
        world(objects.clone(), &format!("prices: builtin, events: [{{at: 0, allow: {{{what}}}}}]")).json("run s.yaml")
    };
    assert_mentions(&run("arch: arm64, family: m7g")["cost"]["byType"], &["m7g."]);
    assert_mentions(
        &run("arch: arm64")["warnings"],
        &["launches no arm64, as its requirement of karpenter.k8s.aws/instance-family"],
    );
    assert_mentions(&run("family: m7g")["warnings"], &["launches no m7g, as its requirement of kubernetes.io/arch"]);
}
