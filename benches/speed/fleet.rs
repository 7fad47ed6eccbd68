//! A control plane of 100 clusters and 10,000 bindings, none of them scheduled yet.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::{measure, row};

const CLUSTERS: usize = 100;
const BINDINGS: usize = 10_000;
const OWN_RESULT: &str = "its result was written";

fn cluster(index: usize) -> Value {
    let amounts = |cpus: usize| json!({"cpu": cpus, "memory": format!("{}Gi", 4 * cpus), "pods": 10 * cpus});
    json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster",
        "metadata": {"name": format!("c{index}"), "labels": {"env": if index.is_multiple_of(10) { "test" } else { "prod" }}},
        "spec": {"provider": "aws", "region": format!("r{}", index % 8)},
        "status": {"resourceSummary": {"allocatable": amounts(4000 + 37 * index), "allocated": amounts(11 * index)},
            "apiEnablements": [{"groupVersion": "apps/v1", "resources": [{"kind": "Deployment"}]}]}})
}

/// All four strategies, each with and without spread constraints.
fn binding(index: usize) -> Value {
    let divided = |preference, weights| json!({"replicaSchedulingType": "Divided", "replicaDivisionPreference": preference, "weightPreference": weights});
    let favourite = json!([{"targetCluster": {"fieldSelector": {"matchExpressions": [
        {"key": "region", "operator": "In", "values": [format!("r{}", index % 7)]}]}}, "weight": 3}]);
    let scheduling = [
        json!({"replicaSchedulingType": "Duplicated"}),
        divided("Weighted", json!({"staticWeightList": favourite})),
        divided("Weighted", json!({"dynamicWeight": "AvailableReplicas"})),
        divided("Aggregated", Value::Null),
    ];
    let by = |field, most| json!({"spreadByField": field, "minGroups": 2, "maxGroups": most});
    let spread = [json!([]), json!([by("cluster", 5)]), json!([by("region", 3), by("cluster", 6)])];
    let name = format!("app-{index}");
    json!({"apiVersion": "work.karmada.io/v1alpha2", "kind": "ResourceBinding",
        "metadata": {"name": name, "namespace": "apps", "labels": {"propagationpolicy.karmada.io/permanent-id": "x"}},
        "spec": {"resource": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "apps", "name": name},
            "replicas": 1 + index % 97,
            "replicaRequirements": {"resourceRequest": {"cpu": format!("{}m", 10 + index % 50), "memory": "64Mi"}},
            "placement": {"clusterAffinity": {"labelSelector": {"matchLabels": {"env": "prod"}}},
                "replicaScheduling": scheduling[index % 4], "spreadConstraints": spread[index % 3]}}})
}

pub fn placing(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    // Nothing large is held, as a child's peak memory begins at its parent's.
    let mut dump = BufWriter::new(File::create(folder.join("karmada.json"))?);
    for (index, item) in (0..CLUSTERS).map(cluster).chain((0..BINDINGS).map(binding)).enumerate() {
        write!(dump, "{}{item:#}", if index == 0 { r#"{"kind": "List", "items": ["# } else { "," })?;
    }
    write!(dump, "]}}").and_then(|()| dump.flush())?;
    let bare = measure::bare(&folder.join("karmada.json"))?;
    let ours = measure::sandtable(folder, "plan fleet --snapshot karmada.json")?;
    let remark = format!("a bare parse of the dump takes {:.3} s", bare.seconds);
    row(&format!("fleet: {BINDINGS} bindings on {CLUSTERS} clusters"), ours, &remark);

    let status = json!({"status": {"resourceSummary": {"allocated": {"cpu": 1}}}});
    for (what, merge) in [("status", status), ("labels", json!({"metadata": {"labels": {"tier": "gold"}}}))] {
        let events = json!([{"at": "1m", "patch": {"kind": "Cluster", "name": "c1", "merge": merge}}]);
        fs::write(
            folder.join("s.json"),
            json!({"snapshot": "karmada.json", "duration": "2m", "events": events}).to_string(),
        )?;
        let ours = measure::sandtable(folder, "run s.json --log log.jsonl")?;
        let mut queued = 0;
        for line in BufReader::new(File::open(folder.join("log.jsonl"))?).lines() {
            let line: Value = serde_json::from_str(&line?)?;
            queued += usize::from(line["action"] == "queue" && line["seconds"] != 0 && line["reason"] != OWN_RESULT);
        }
        row(&format!("fleet: a replay with a change of {what}"), ours, &format!("it queues {queued} bindings"));
    }
    Ok(())
}
