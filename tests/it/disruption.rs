//! Karpenter over time: the rules that no recorded case shows.

use serde_json::{Value, json};

use crate::world::*;

fn seconds(decisions: &Value) -> Vec<i64> {
    decisions.as_array().unwrap().iter().map(|decision| decision["seconds"].as_f64().unwrap() as i64).collect()
}

/// It neither launches nor consolidates.
fn calm_pool() -> Value {
    pool("main").with("spec: {limits: {cpu: 0}, disruption: {consolidateAfter: Never}}")
}

fn objects(decisions: &Value) -> Vec<&str> {
    decisions.as_array().unwrap().iter().map(|decision| decision["objects"][0].as_str().unwrap()).collect()
}

#[test]
fn a_batch_closes_after_a_second_and_the_node_costs_from_its_launch() {
    let world = world([pool("main"), pod("web", "", "1")], "karpenter: {nodeStartup: 2m}");
    let launches = decisions(&world, "", "launch");
    assert_eq!((seconds(&launches), each(&launches, "costChange")), (vec![1], json!([0.1])));
    assert!((121..=123).contains(&seconds(&decisions(&world, "", "bind"))[0]));
    assert_eq!(world.json("run s.yaml --duration 3601s")["totalCost"], 0.1);
}

#[test]
fn a_replaced_node_is_paid_for_until_its_replacement_has_started() {
    let world = world([pool("main"), pooled("n", "a", 8, "main"), replica("web-1", "n", "1")], "");
    assert_eq!(seconds(&decisions(&world, "", "replace")), [15]);
    let costs = each(&world.json("run s.yaml --duration 3m")["series"], "costPerHour");
    assert_eq!(costs, json!([0.4, 0.5, 0.1, 0.1]));
}

#[test]
fn a_drain_goes_in_four_waves() {
    let of_set = |name: &str| {
        pod(name, "n", "10m").with(&format!("metadata: {{ownerReferences: [{{kind: DaemonSet, name: {name}}}]}}"))
    };
    let critical = "spec: {priorityClassName: system-node-critical}";
    let pods =
        [of_set("proxy").with(critical), pod("dns", "n", "10m").with(critical), of_set("logs"), pod("web", "n", "10m")];
    let world = world(
        pods.into_iter().chain([calm_pool(), pooled("n", "a", 2, "main")]),
        "events: [{at: 10s, delete: {kind: Node, name: n}}]",
    );
    let evictions = decisions(&world, "", "evict");
    assert_eq!(objects(&evictions), ["pod/default/web", "pod/default/logs", "pod/default/dns", "pod/default/proxy"]);
    assert_eq!((seconds(&evictions), seconds(&decisions(&world, "", "terminate"))), (vec![10, 40, 70, 100], vec![131]));
}

#[test]
fn expiry_waits_for_a_protected_pod_only_until_the_grace_period_ends() {
    for (grace, ends) in [("", vec![]), (", terminationGracePeriod: 5m", vec![901])] {
        let pool = pool("main").with(&format!("spec: {{template: {{spec: {{expireAfter: 10m{grace}}}}}}}"));
        let precious = pod("job", "n", "1").with("metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}}");
        let world = world([pool, pooled("n", "a", 2, "main"), precious], "");
        assert_eq!(seconds(&decisions(&world, "", "drain")), [600]);
        assert_eq!(seconds(&decisions(&world, "", "terminate")), ends);
    }
}

#[test]
fn a_pdb_lets_pods_go_one_at_a_time() {
    let pdb = yaml(
        "{kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}",
    );
    let pods = ["web-1", "web-2", "web-3"].map(|name| replica(name, "n", "100m"));
    let scenario = "pods: {startup: 1m}, events: [{at: 0s, delete: {kind: Node, name: n}}]";
    let world =
        world(pods.into_iter().chain([pdb, calm_pool(), pooled("n", "a", 2, "main"), node("m", "a", 2)]), scenario);
    let times = seconds(&decisions(&world, "", "evict"));
    assert!(times.len() == 3 && times.windows(2).all(|pair| (60..=70).contains(&(pair[1] - pair[0]))), "{times:?}");
}

#[test]
fn a_changed_template_drifts_nodes_one_budget_at_a_time_and_a_changed_limit_does_not() {
    let pool = pool("main").with("spec: {disruption: {consolidateAfter: Never, budgets: [{nodes: '1'}]}}");
    let drifted = |patch: &str| {
        let nodes = ["n1", "n2"]
            .into_iter()
            .flat_map(|name| [pooled(name, "a", 2, "main"), replica(&format!("web-{name}"), name, "1500m")]);
        let event = format!("events: [{{at: 5m, apply: {{objects: [{}]}}}}]", pool.clone().with(patch));
        decisions(&world(nodes.chain([pool.clone()]), &event), "", "replace")
    };
    assert_eq!(drifted("spec: {limits: {cpu: 100}}"), json!([]));
    let commands = drifted("spec: {template: {metadata: {labels: {team: new}}}}");
    assert_eq!(each(&commands, "reason"), json!(["Drifted", "Drifted"]));
    assert!(seconds(&commands)[1] - seconds(&commands)[0] > 90);
}

#[test]
fn a_scheduled_budget_holds_nodes_until_it_ends() {
    let frozen =
        pool("main").with("spec: {disruption: {budgets: [{nodes: '0', schedule: 30 11 * * *, duration: 1h}]}}");
    let world = world([frozen, pooled("n", "a", 2, "main")], "");
    assert_eq!(seconds(&decisions(&world, "", "delete")), [1815]);
    assert_mentions(&world.json("explain node n s.yaml --at 10m")["reason"], &["budget of pool main", "30 11 * * *"]);
}

#[test]
fn trials_take_time_and_the_search_for_one_node_times_out() {
    // Only the last in line can go: it has the most pods, and they are tiny.
    let full = (0..9).flat_map(|at| {
        [pooled(&format!("n{at}"), "a", 2, "main"), replica(&format!("big-{at}"), &format!("n{at}"), "1800m")]
    });
    let last = [
        pool("main"),
        pooled("last", "a", 2, "main"),
        replica("tiny-1", "last", "150m"),
        replica("tiny-2", "last", "150m"),
    ];
    let only_small = "spec: {template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, values: [c2]}, {key: karpenter.sh/capacity-type, values: [on-demand]}]}}}";
    let world = world(full.chain(last).map(|it| if it["kind"] == "NodePool" { it.with(only_small) } else { it }), "");
    let deleted =
        |time: &str| seconds(&decisions(&world, &format!("--set karpenter.trialTimePerNode={time}"), "delete"));
    assert_eq!(deleted("0s"), [15]);
    // Three trials of several nodes, ten of one and one to validate, at 10 s each.
    assert_eq!(deleted("1s"), [155]);
    assert_eq!(deleted("3s"), [0; 0]);
}

#[test]
fn v1_14_takes_the_dearest_node_for_its_disruption_first() {
    let pods = [replica("web-1", "small", "1"), replica("web-2", "large", "500m"), replica("web-3", "large", "500m")];
    let one = pool("main").with("spec: {disruption: {budgets: [{nodes: '1'}]}}");
    let world = world(
        [one, pooled("small", "a", 2, "main"), pooled("large", "a", 8, "main"), node("free", "a", 4)]
            .into_iter()
            .chain(pods),
        "",
    );
    let first =
        |version| world.json(&format!("plan consolidate s.yaml --set karpenter.version={version}"))["nodes"].clone();
    assert_eq!([first("v1.13"), first("v1.14")], [json!(["small"]), json!(["large"])]);
}

#[test]
fn the_balanced_policy_refuses_much_disruption_for_a_small_saving() {
    let many = (0..9).map(|at| replica(&format!("web-{at}"), "busy", "100m"));
    let others = [pooled("busy", "a", 2, "main"), pooled("dear", "a", 16, "main"), replica("db-1", "dear", "15")];
    let balanced = pool("main").with("spec: {disruption: {consolidationPolicy: Balanced}}");
    let world = world(many.chain(others).chain([balanced]), "karpenter: {version: v1.14}");
    assert_mentions(&world.json("explain node busy s.yaml")["reason"], &["scores the move 0.15, and needs 0.5"]);
    assert_eq!(world.json("explain node busy s.yaml --set karpenter.version=v1.13")["verdict"], "delete");
}

#[test]
fn v0_29_reads_provisioners_and_knows_only_the_old_annotations() {
    let provisioner = yaml(
        "{apiVersion: karpenter.sh/v1alpha5, kind: Provisioner, metadata: {name: old}, spec: {consolidation: {enabled: true}}}",
    );
    let machine =
        yaml("{apiVersion: karpenter.sh/v1alpha5, kind: Machine, metadata: {name: m}, status: {providerID: i-1}}");
    let node = node("n", "a", 8).with("{metadata: {labels: {karpenter.sh/provisioner-name: old, karpenter.sh/initialized: 'true'}}, spec: {providerID: i-1}}");
    for (annotation, verdicts) in [("do-not-evict", ["keep", "replace"]), ("do-not-disrupt", ["replace", "keep"])] {
        let pod = replica("web-1", "n", "1")
            .with(&format!("metadata: {{annotations: {{karpenter.sh/{annotation}: 'true'}}}}"));
        let world = world([provisioner.clone(), machine.clone(), node.clone(), pod], "");
        let verdict = |version| {
            world.json(&format!("explain node n s.yaml --set karpenter.version={version}"))["verdict"].clone()
        };
        assert_eq!([verdict("v0.29"), verdict("v1.13")], verdicts);
    }
}

#[test]
fn aws_launches_ordinary_types_and_prefers_spot() {
    let types = "spec: {template: {spec: {requirements: [{key: node.kubernetes.io/instance-type, values: [g4dn.xlarge, m5.4xlarge]}]}}}";
    let plan = world([pool("main").with(types), pod("web", "", "1")], "prices: builtin").json("plan provision s.yaml");
    assert_eq!([&plan["launch"][0]["instanceType"], &plan["launch"][0]["capacityType"]], ["m5.4xlarge", "spot"]);
}

#[test]
fn explain_node_says_where_each_pod_goes_or_which_price_holds_it() {
    let pods = [replica("web-1", "n", "1"), replica("db-1", "full", "3900m")];
    let world = world(
        [pool("main"), pooled("n", "a", 2, "main"), pooled("full", "a", 4, "main"), node("free", "a", 2)]
            .into_iter()
            .chain(pods),
        "",
    );
    let [goes, stays] = ["n", "full"].map(|node| world.json(&format!("explain node {node} s.yaml")));
    assert_eq!([&goes["verdict"], &goes["pods"]["default/web-1"]["to"]], ["delete", "free"]);
    assert_eq!([&stays["verdict"], &stays["pods"]["default/db-1"]["to"]], ["keep", "new"]);
    assert_mentions(&stays["reason"], &["default/db-1", "c4 at 0.2000 USD an hour, is not below its own 0.2000"]);
    world.refuses("explain node n s.yaml --at 10m", &["node n is gone by then"]);
}

#[test]
fn a_budget_for_a_day_that_never_comes_holds_nothing_and_is_warned_of() {
    let run = |day: &str| {
        let budget = format!("{{nodes: '0', schedule: '0 0 {day} *', duration: 48h}}");
        let own = pool("main").with(&format!("spec: {{disruption: {{budgets: [{budget}]}}}}"));
        world([own, pooled("n", "a", 8, "main")], "").json("run s.yaml")
    };
    let (never, yesterday, leap_day) = (run("30 2"), run("1 3"), run("29 2"));
    assert_eq!([&never["terminations"], &yesterday["terminations"]], [1, 0]);
    assert_mentions(&never["warningCodes"], &["budget-never-applies"]);
    assert!(!leap_day["warningCodes"].to_string().contains("budget-never-applies"));
}
