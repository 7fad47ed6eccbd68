//! Cost over time as CSV. Users' text appears only in headings, after a prefix, so no cell is a formula.

use std::io::Write;

use anyhow::Result;

use super::text::printable;
use crate::objects::Time;
use crate::sim::picture::State;
use crate::sim::replay::Outcome;

pub const COLUMNS: [&str; 8] =
    ["time", "seconds", "cost_per_hour", "total_cost", "nodes", "running_pods", "pending_pods", "max_skew"];

pub fn write(outcome: &Outcome, to: impl Write) -> Result<()> {
    let mut writer = csv::Writer::from_writer(to);
    let of_zone =
        |zone: &str| ["nodes", "pods", "cost_per_hour"].map(|measure| format!("{measure}_{}", printable(zone)));
    writer.write_record(
        COLUMNS.map(String::from).into_iter().chain(outcome.end.zones.keys().flat_map(|zone| of_zone(zone))),
    )?;
    for row in &outcome.series {
        let zones = row
            .zones
            .values()
            .flat_map(|zone| [zone.nodes.to_string(), zone.pods.to_string(), zone.cost_per_hour.as_f64().to_string()]);
        writer.write_record(cells(outcome.began, row).chain(zones))?;
    }
    Ok(writer.flush()?)
}

pub fn cells(began: Time, row: &State) -> impl Iterator<Item = String> {
    let amounts = [row.elapsed.as_seconds_f64(), row.cost_per_hour.as_f64(), row.total_cost.as_f64()];
    let counts = [row.nodes, row.running_pods, row.pending_pods, row.max_skew.into()];
    [(began + row.elapsed).to_string()]
        .into_iter()
        .chain(amounts.map(|it| it.to_string()))
        .chain(counts.map(|it| it.to_string()))
}
