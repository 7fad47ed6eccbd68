//! Cost over time as CSV. Users' text appears only in headings, after a prefix, so no cell is a formula.

use std::io::Write;

use anyhow::Result;

use super::text::printable;
use crate::objects::Sym;
use crate::sim::fleet::picture::FleetState;
use crate::sim::picture::State;
use crate::study::finished::Finished;

const TOTALS: [&str; 8] =
    ["time", "seconds", "cost_per_hour", "total_cost", "nodes", "running_pods", "pending_pods", "max_skew"];
const OF_ZONE: [&str; 3] = ["nodes", "pods", "cost_per_hour"];
const OF_BINDINGS: [&str; 2] = ["desired_replicas", "running_replicas"];
const OF_MEMBER: [&str; 6] = ["nodes", "replicas", "running_replicas", "pending_pods", "cost_per_hour", "total_cost"];

/// After the totals come the columns of each zone, or in a fleet those of the bindings and of each member.
pub fn write(Finished { outcome, fleet, .. }: &Finished, to: impl Write) -> Result<()> {
    let mut writer = csv::Writer::from_writer(to);
    let mut headings = Vec::from(TOTALS.map(String::from));
    match fleet {
        Some(fleet) => {
            headings.extend(OF_BINDINGS.map(String::from));
            headings.extend(fleet.end.clusters.keys().flat_map(|&name| OF_MEMBER.map(|of| heading(of, name))));
        }
        None => headings.extend(outcome.end.zones.keys().flat_map(|&name| OF_ZONE.map(|of| heading(of, name)))),
    }
    writer.write_record(headings)?;
    for (index, row) in outcome.series.iter().enumerate() {
        let parts = fleet.as_ref().map_or_else(|| of_zones(row), |fleet| of_members(&fleet.series[index]));
        let figures = totals(row).into_iter().chain(parts).map(|figure| figure.to_string());
        writer.write_record([(outcome.began + row.elapsed).to_string()].into_iter().chain(figures))?;
    }
    Ok(writer.flush()?)
}

fn heading(measure: &str, name: Sym) -> String {
    format!("{measure}_{}", printable(&name))
}

fn totals(row: &State) -> [f64; 7] {
    let [nodes, running, pending] = [row.nodes, row.running_pods, row.pending_pods].map(|count| count as f64);
    let (seconds, skew) = (row.elapsed.as_seconds_f64(), row.max_skew.into());
    [seconds, row.cost_per_hour.as_f64(), row.total_cost.as_f64(), nodes, running, pending, skew]
}

fn of_zones(row: &State) -> Vec<f64> {
    row.zones.values().flat_map(|zone| [zone.nodes as f64, zone.pods as f64, zone.cost_per_hour.as_f64()]).collect()
}

fn of_members(row: &FleetState) -> Vec<f64> {
    let mut figures = vec![row.desired_replicas as f64, row.running_replicas as f64];
    for member in row.clusters.values() {
        figures.extend([member.nodes as f64, member.replicas as f64, member.running_replicas as f64]);
        figures.extend([member.pending_pods as f64, member.cost_per_hour.as_f64(), member.total_cost.as_f64()]);
    }
    figures
}
