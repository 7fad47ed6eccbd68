//! What was observed, as a CSV of time, nodes and cost.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};

use crate::cluster::Price;
use crate::input::table::{ColumnNames, CsvTable};
use crate::input::table_times::{self, TIME, TableTime};

const NODES: ColumnNames = &["nodes", "node_count"];
const COST: ColumnNames = &["cost", "cost_per_hour", "hourly_cost"];
/// The CSV of a backtest has these beside its own curves.
const OBSERVED_NODES: ColumnNames = &["observed_nodes"];
const OBSERVED_COST: ColumnNames = &["observed_cost_per_hour"];

/// The rows of all such files, which may split the time or the columns between them.
#[derive(Clone, Default)]
pub struct ObservedTable {
    pub nodes: BTreeMap<TableTime, f64>,
    pub cost_per_hour: BTreeMap<TableTime, Price>,
}

impl ObservedTable {
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.cost_per_hour.is_empty()
    }

    pub fn read(&mut self, text: &str) -> Result<()> {
        let (table, _) = CsvTable::find(text, &[&[TIME, NODES], &[TIME, COST]])?;
        let is_backtests = table.field(OBSERVED_NODES).exists();
        let [time, nodes, cost] =
            if is_backtests { [TIME, OBSERVED_NODES, OBSERVED_COST] } else { [TIME, NODES, COST] }
                .map(|column| table.field(column));
        table_times::beginning(&table, &[time])?;
        table.for_each(|row| {
            let at = row.required(time, table_times::read(row, time)?)?;
            let mut agrees = true;
            if let Some(count) = row.number(nodes)? {
                ensure!((0.0..1e9).contains(&count), "nodes: {count} is not a count");
                agrees &= self.nodes.insert(at, count).is_none_or(|earlier| earlier == count);
            }
            if let Some(amount) = row.number(cost)? {
                let price = Price::per_hour(amount).map_err(|cause| anyhow!("cost: {cause}"))?;
                agrees &= self.cost_per_hour.insert(at, price).is_none_or(|earlier| earlier == price);
            }
            ensure!(agrees, "an earlier row has this time and other values; give one row for the whole cluster");
            Ok(())
        })
    }
}
