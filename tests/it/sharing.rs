//! Saved snapshots, scrubbed dumps, the schema and completions.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::Folder;
use crate::world::*;

fn without_time(state: &Value) -> Value {
    state.clone().with("{seconds: 0, totalCost: 0}")
}

#[test]
fn a_saved_snapshot_loads_to_the_end_of_its_run() {
    let folder = Folder::with_shop();
    for (duration, file) in [("50s", "end.json"), ("4m", "end.yaml.gz")] {
        let run = folder.json(&format!(
            "run --snapshot shop.json.gz --prices prices.json --duration {duration} --save-snapshot {file}"
        ));
        let again = folder.json(&format!("inspect --snapshot {file} --prices prices.json"));
        assert_eq!(without_time(&again["state"]), without_time(&run["end"]));
    }
}

fn texts<'a>(value: &'a Value, field: &str, keep: &dyn Fn(&str) -> bool, found: &mut BTreeSet<&'a str>) {
    match value {
        Value::String(text) if keep(field) => drop(found.insert(text)),
        Value::Array(items) => items.iter().for_each(|item| texts(item, field, keep, found)),
        Value::Object(fields) => fields.iter().for_each(|(field, item)| texts(item, field, keep, found)),
        _ => {}
    }
}

#[test]
fn the_scrubbed_shop_has_none_of_its_names_and_fares_the_same() {
    let folder = Folder::with_shop();
    folder.text("scrub --snapshot shop.json.gz --output safe.json --names names.json");
    let shop: Value = serde_json::from_reader(std::io::BufReader::new(flate2::read::GzDecoder::new(
        std::fs::File::open(folder.path("shop.json.gz")).unwrap(),
    )))
    .unwrap();
    let safe: Value = serde_json::from_str(&folder.read("safe.json")).unwrap();
    let (mut own, mut left) = (BTreeSet::new(), BTreeSet::new());
    let is_own = |field: &str| {
        ["name", "namespace", "image", "value", "providerID", "volumeHandle", "app.kubernetes.io/name"].contains(&field)
    };
    texts(&shop, "", &is_own, &mut own);
    texts(&safe, "", &|_| true, &mut left);
    let public = [
        "cpu",
        "default",
        "ebs.csi.aws.com",
        "gp3",
        "kube-system",
        "system-cluster-critical",
        "system-node-critical",
        "true",
    ];
    let shared: Vec<_> =
        own.intersection(&left).filter(|it| !public.contains(it) && it.parse::<u16>().is_err()).collect();
    assert!(own.len() > 700 && shared.is_empty(), "{shared:?}");
    ["storefront", "shop", "ip-10-", "acme"]
        .iter()
        .for_each(|word| assert!(!safe.to_string().contains(word), "{word}"));
    assert_mentions(folder.read("names.json"), &["storefront"]);

    let run = |file| folder.json(&format!("run --snapshot {file} --prices prices.json --duration 1h"));
    let (before, after) = (run("shop.json.gz"), run("safe.json"));
    assert_eq!((&before["start"], &before["end"]["pendingPods"]), (&after["start"], &after["end"]["pendingPods"]));
    assert!((after["totalCost"].as_f64().unwrap() / before["totalCost"].as_f64().unwrap() - 1.0).abs() < 0.05);
}

#[test]
fn ids_addresses_and_readiness_gates_are_scrubbed() {
    let ids = "metadata: {labels: {alpha.eksctl.io/instance-id: i-0abc, karpenter.k8s.aws/instance-ami-id: ami-0def}}";
    let gate = "status: {conditions: [{type: target-health.elbv2.k8s.aws/k8s-acme, reason: AcmeDown}, {type: Ready}]}";
    let folder = world([node("one", "a", 2).with(ids), pod("web", "ip-10-20-30-40", "1").with(gate)], "");
    folder.text("scrub --snapshot cluster.json --output safe.json");
    let safe = folder.read("safe.json");
    ["0abc", "0def", "cme", "20-30"].iter().for_each(|word| assert!(!safe.contains(word), "{word}"));
    assert_mentions(safe, &["Ready"]);
}

#[test]
fn no_private_word_survives_and_the_key_is_its_owners_alone() {
    let folder = Folder::new();
    folder.write("c.yaml", include_str!("files/canary.yaml")).write("names.json", "readable by all");
    folder.text("scrub c.yaml --output safe.json --names names.json");
    let [before, after] = ["c.yaml", "safe.json"].map(|file| folder.json(&format!("inspect --snapshot {file}")));
    let shared = (folder.read("safe.json") + &after.to_string()).to_lowercase();
    for canary in ["leak", "1eac", "123456789012", "48213", "10.77", "10.78", "10.44", "10-11", "digest-"] {
        assert!(!shared.contains(canary), "{canary} is in {shared}");
    }
    for pointer in [
        "/state/costPerHour",
        "/requested",
        "/controllers/karpenter/fromDeployment",
        "/controllers/descheduler/hasPolicy",
    ] {
        assert_eq!(before.pointer(pointer).unwrap(), after.pointer(pointer).unwrap(), "{pointer}");
    }
    assert_eq!(folder.path("names.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_scrubbed_stateful_set_finds_its_claims_again() {
    let folder = Folder::new();
    folder.text(&format!("scrub {} -o safe.yaml", crate::support::shipped("snapshots/zonal-volumes.yaml")));
    let run = folder.json("run --snapshot safe.yaml --duration 30m --save-snapshot end.json");
    let claims =
        |file: &str| folder.json(&format!("inspect --snapshot {file}"))["kinds"]["PersistentVolumeClaim"].clone();
    assert_eq!((claims("safe.yaml"), claims("end.json"), &run["end"]["pendingPods"]), (json!(3), json!(3), &json!(0)));
}

#[test]
fn the_schema_and_the_completions_know_the_product() {
    let folder = Folder::new();
    let schema: Value = serde_json::from_str(&folder.text("schema")).unwrap();
    assert_eq!(
        (&schema["additionalProperties"], &schema["$defs"]["Scale"]["required"]),
        (&json!(false), &json!(["workload", "replicas"]))
    );
    assert_eq!(schema["$defs"]["KarpenterSettings"]["properties"]["nodeStartup"]["default"], "1m");
    assert_mentions(folder.text("completions bash"), &["--save-snapshot", "scrub"]);
}
