//! What pod autoscalers add to a replay.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::{measure, row};

const FLAT: usize = 1000;
const BUSY: usize = 200;
const WEEK_IN_MINUTES: usize = 7 * 24 * 60;

/// Deployments of three small pods, each with its HPA if asked.
fn services(count: usize, with_hpas: bool) -> String {
    let mut items = Vec::new();
    for name in (0..count).map(|at| format!("service-{at}")) {
        let (metadata, labels) = (json!({"name": name}), json!({"app": name}));
        let pod =
            json!({"containers": [{"name": "main", "resources": {"requests": {"cpu": "250m", "memory": "256Mi"}}}]});
        items.push(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
            "spec": {"replicas": 3, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}}));
        let spec = json!({"scaleTargetRef": {"kind": "Deployment", "name": name}, "minReplicas": 2, "maxReplicas": 40});
        items.extend(with_hpas.then(|| json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec})));
    }
    Value::from(items).to_string()
}

/// A daily wave, with a ripple of up to a tenth from minute to minute.
fn week() -> Result<String> {
    let mut text = String::from("time,workload,cpu\n");
    for (minute, service) in (0..WEEK_IN_MINUTES).flat_map(|minute| (0..BUSY).map(move |service| (minute, service))) {
        let wave = 1.0 - ((minute + 2 * service) as f64 * std::f64::consts::TAU / 1440.0).cos();
        let ripple = 1.0 + ((minute * 7919 + service * 104_729) % 101) as f64 / 1000.0;
        writeln!(text, "{},service-{service},{:.0}m", minute * 60, (600.0 + 900.0 * wave) * ripple)?;
    }
    Ok(text)
}

/// The generated day in `folder`, with a thousand more services.
pub fn flat(folder: &Path, nodes: usize) -> Result<()> {
    fs::write(folder.join("fixed.json"), services(FLAT, false))?;
    fs::write(folder.join("autoscaled.json"), services(FLAT, true))?;
    let usage = (0..FLAT).fold(String::from("workload,cpu\n"), |text, at| text + &format!("service-{at},600m\n"));
    fs::write(folder.join("flat.csv"), usage)?;
    let day = |more: &str| measure::alone(folder, &format!("run day.yaml --snapshot snapshot.json --snapshot {more}"));
    let (without, with) = (day("fixed.json")?, day("autoscaled.json --usage flat.csv")?);
    let remark =
        format!("{:+.1}% on {:.3} s without them", 100.0 * (with.seconds / without.seconds - 1.0), without.seconds);
    row(&format!("{nodes} nodes: that day with {FLAT} flat HPAs"), with, &remark);
    Ok(())
}

pub fn busy(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let pool = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "default"},
        "spec": {"disruption": {"consolidateAfter": "1m"}}});
    fs::write(folder.join("services.json"), services(BUSY, true) + &pool.to_string())?;
    fs::write(folder.join("week.csv"), week()?)?;
    let week = measure::alone(folder, "run --snapshot services.json --usage week.csv")?;
    row(&format!("{BUSY} HPAs: a week of one-minute demand"), week, "");
    Ok(())
}
