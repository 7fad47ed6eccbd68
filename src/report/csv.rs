//! Cost over time as CSV. Users' names appear only in headings, after a prefix, so no cell is a formula.

use std::io::Write;

use anyhow::Result;

use super::figures::pricing_cells;
use super::text::printable;
use crate::objects::Sym;
use crate::sim::fleet::picture::FleetState;
use crate::sim::picture::State;
use crate::sim::pricing::Pricing;
use crate::sim::usage::Usage;
use crate::study::finished::Finished;

const TOTALS: [&str; 8] =
    ["time", "seconds", "cost_per_hour", "total_cost", "nodes", "running_pods", "pending_pods", "max_skew"];
const OF_ZONE: [&str; 3] = ["nodes", "pods", "cost_per_hour"];
const OF_BINDINGS: [&str; 2] = ["desired_replicas", "running_replicas"];
const OF_MEMBER: [&str; 6] = ["nodes", "replicas", "running_replicas", "pending_pods", "cost_per_hour", "total_cost"];
const OF_BILL: [&str; 3] = ["billed_cost", "unpriced_nodes", "unpriced_node_hours"];
const OF_RESOURCES: [&str; 7] = [
    "requested_cpu",
    "allocatable_cpu",
    "requested_memory_bytes",
    "allocatable_memory_bytes",
    "requested_gpus",
    "allocatable_gpus",
    "pending_gpus",
];

/// After the totals come the columns of each zone, or in a fleet those of the bindings and of each member. The bill
/// and the resources stand last, as scripts find the others by their place.
pub fn write(Finished { outcome, fleet, bill_histories, pricing, .. }: &Finished, to: impl Write) -> Result<()> {
    let mut writer = csv::Writer::from_writer(to);
    let mut headings = Vec::from(TOTALS.map(String::from));
    match fleet {
        Some(fleet) => {
            headings.extend(OF_BINDINGS.map(String::from));
            headings.extend(fleet.end.clusters.keys().flat_map(|&name| OF_MEMBER.map(|of| heading(of, name))));
        }
        None => headings.extend(outcome.end.zones.keys().flat_map(|&name| OF_ZONE.map(|of| heading(of, name)))),
    }
    headings.extend(OF_BILL.into_iter().chain(OF_RESOURCES).map(String::from));
    headings.extend(fleet.as_ref().map(|_| "unpriced_clusters".into()));
    headings.extend(["currency", "cost_status"].map(String::from));
    writer.write_record(headings)?;
    let times = || outcome.series.iter().map(|row| outcome.began + row.elapsed);
    let mut bills = Vec::from_iter(bill_histories.iter().map(|history| history.beyond_list_cost(times())));
    for (index, row) in outcome.series.iter().enumerate() {
        let parts = fleet.as_ref().map_or_else(|| of_zones(row), |fleet| of_members(&fleet.series[index]));
        let billed = row.total_cost + bills.iter_mut().filter_map(Iterator::next).sum();
        let (of_run, time) = (Pricing::of_run(row, pricing.currency), outcome.began + row.elapsed);
        let mut figures = Vec::from_iter(totals(row).into_iter().chain(parts));
        figures.extend([billed.as_f64(), row.unpriced_nodes as f64, of_run.unpriced_node_hours]);
        figures.extend(resources(row));
        figures.extend(fleet.as_ref().map(|_| of_run.unpriced_clusters as f64));
        let [currency, status, _] = pricing_cells(&of_run);
        let cells = [time.to_string()].into_iter().chain(figures.iter().map(f64::to_string));
        writer.write_record(cells.chain([currency, status]))?;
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

fn resources(row: &State) -> [f64; 7] {
    let Usage { requested, allocatable } = row.usage;
    [
        requested.cpu_milli as f64 / 1000.0,
        allocatable.cpu_milli as f64 / 1000.0,
        requested.memory_bytes as f64,
        allocatable.memory_bytes as f64,
        requested.gpus.as_f64(),
        allocatable.gpus.as_f64(),
        row.pending_gpus.as_f64(),
    ]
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
