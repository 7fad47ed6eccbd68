//! Judges the binary against recorded answers of the real controllers.

mod autoscale;
mod consolidate;
mod fleet;
mod hpa;
mod provision;
mod rebalance;
mod replay;
mod schedule;
mod upsets;

use std::fmt::Debug;
use std::fs::File;
use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::support::{Folder, shipped};

type Verdict = Result<(), String>;

/// `judge` gets each case, and a folder that holds its `snapshot.json` and `prices.json`.
fn suite(name: &str, size: usize, judge: fn(&Value, &Folder) -> Verdict) {
    let file = File::open(shipped(&format!("tests/reference/{name}.jsonl.gz"))).unwrap();
    let (mut cases, mut wrong) = (0, Vec::new());
    for line in BufReader::new(GzDecoder::new(file)).lines() {
        let (case, folder): (Value, _) = (serde_json::from_str(&line.unwrap()).unwrap(), Folder::new());
        folder.write("snapshot.json", json!({"kind": "List", "items": case["objects"]}).to_string());
        // Where prices play no part, one type saves reading the built-in catalog hundreds of times.
        let one_type = json!([{"name": "any", "resources": {"cpu": "1", "memory": "1Gi"}, "offerings": []}]);
        folder.write("prices.json", case.get("prices").unwrap_or(&one_type).to_string());
        wrong.extend(judge(&case, &folder).err().map(|why| format!("{}: {why}", case["name"])));
        cases += 1;
    }
    assert_eq!(cases, size);
    assert!(wrong.is_empty(), "{} of {cases} cases differ:\n{}", wrong.len(), wrong.join("\n"));
}

fn one_of<T: PartialEq + Debug>(ours: T, real: impl IntoIterator<Item = T>) -> Verdict {
    let real = Vec::from_iter(real);
    if real.contains(&ours) { Ok(()) } else { Err(format!("{ours:?}, and really one of {real:?}")) }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> + Clone {
    value.as_object().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

fn of_kind<'a>(case: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> + Clone {
    list(&case["objects"]).iter().filter(move |object| object["kind"] == kind)
}

fn pod_name(pod: &Value) -> String {
    format!("{}/{}", text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]))
}

fn settings(case: &Value) -> String {
    entries(&case["settings"])
        .map(|(key, value)| format!(" --set {key}={}", value.to_string().trim_matches('"')))
        .collect()
}

fn offering(launch: &Value) -> String {
    let names = ["nodePool", "instanceType", "zone", "capacityType"].map(|key| text(&launch[key]));
    format!("{} at {:.6}", names.join(" "), launch["price"].as_f64().unwrap())
}
