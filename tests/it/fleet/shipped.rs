//! The shipped fleet that loses a cluster, through every command that takes one.

use serde_json::Value;

use crate::support::{Folder, shipped};

fn scenario() -> String {
    shipped("scenarios/fleet-failover.yaml")
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn its_replicas_move_to_new_nodes_and_return_only_when_asked() {
    let folder = Folder::new();
    let run = folder.json(&format!("run {} --check --csv a.csv --html a.html", scenario()));
    let each = |minute: usize, figure| {
        ["east", "ohio", "west"].map(|it| number(&run["series"][minute]["clusters"][it][figure]))
    };
    assert_eq!(each(29, "runningReplicas"), [22.0, 18.0, 18.0]);
    assert_eq!(each(31, "runningReplicas"), [0.0, 18.0, 18.0]);
    assert_eq!(each(40, "runningReplicas"), [0.0, 31.0, 27.0]);
    assert_eq!(each(179, "replicas"), [0.0, 31.0, 27.0]);
    assert_eq!(run["series"][179]["clusters"]["east"]["status"], "ready");
    // `billing` stays on its backup term.
    assert_eq!(each(240, "runningReplicas"), [18.0, 22.0, 18.0]);
    assert!((1..3).all(|member| each(40, "nodes")[member] > each(29, "nodes")[member]));
    assert!((220.0..400.0).contains(&number(&run["secondsBelowDesired"])));

    for (minute, row) in run["series"].as_array().unwrap().iter().enumerate() {
        for figure in ["totalCost", "costPerHour", "nodes", "pendingPods"] {
            assert!(
                (each(minute, figure).iter().sum::<f64>() - number(&row[figure])).abs() < 1e-5,
                "{figure} at {minute}m"
            );
        }
    }
    let csv = folder.read("a.csv");
    let column = csv.lines().next().unwrap().split(',').position(|it| it == "running_replicas_ohio").unwrap();
    assert_eq!(csv.lines().nth(41).unwrap().split(',').nth(column), Some("31"));
    assert!(folder.read("a.html").contains("shop/billing-deployment"));
    assert_eq!(folder.json(&format!("run {}", scenario())), run);
}

#[test]
fn less_patience_means_less_time_below_desired() {
    let answer = Folder::new().json(&format!("compare {} --seeds 2", scenario()));
    let [patient, impatient, never] =
        [0, 1, 2].map(|at| number(&answer["variants"][at]["secondsBelowDesired"]["mean"]));
    assert!((110.0..130.0).contains(&(patient - impatient)) && never >= 3600.0, "{patient} {impatient} {never}");
}

#[test]
fn a_sweep_and_expectations_work() {
    let folder = Folder::new();
    let sweep = folder.json(&format!("sweep {} --seeds 1 --vary karpenter.nodeStartup=30s,5m", scenario()));
    let [quick, slow] = [0, 1].map(|at| number(&sweep["points"][at]["secondsBelowDesired"]["mean"]));
    assert!(slow > quick + 270.0, "{quick} {slow}");
    let run = |limit| {
        folder.run(&format!(
            "run {} --set expect=[{{\"metric\":\"secondsBelowDesired\",\"atMost\":{limit}}}]",
            scenario()
        ))
    };
    assert_eq!([600, 60].map(|limit| run(limit).status.code()), [Some(0), Some(1)]);
}

#[test]
fn a_member_can_be_asked_about() {
    let (folder, question) = (Folder::new(), format!("explain pod shop/billing {} --at 31m", scenario()));
    assert!(folder.text(&format!("{question} --member ohio")).contains("shop/billing-"));
    folder.refuses(&format!("{question} --member west"), &["shop/billing"]);
    folder.refuses(&question, &["--member", "ohio"]);
}
