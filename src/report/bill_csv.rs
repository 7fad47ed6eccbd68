//! The bill in long form, for a pivot table.
//!
//! Columns that mean what FinOps' FOCUS 1.2 means have its names. The others begin with `x_`, as it asks of custom ones.

use std::io::Write;

use anyhow::Result;

use super::text::printable;
use crate::cluster::Cost;
use crate::input::as_text;
use crate::objects::{Sym, Time};
use crate::study::itemized::{Certainty, Detail, Dimension, Item, ItemKind, ItemSink, Items};

const OF_CHARGE: [&str; 7] = [
    "ChargePeriodStart",
    "ChargePeriodEnd",
    "ChargeCategory",
    "BilledCost",
    "EffectiveCost",
    "ListCost",
    "BillingCurrency",
];

#[derive(Clone, Copy)]
enum Column {
    Of(Dimension),
    Cluster,
    Kind,
    /// Its place among those asked for, and its key.
    Label(usize, Sym),
    StorageClass,
    Certainty,
}

pub struct BillCsv<W: Write> {
    writer: csv::Writer<W>,
    currency: Sym,
    columns: Vec<Column>,
    /// What rounding has left of each column of costs. It goes to the next row, so that no sum drifts.
    carried: [Cost; 3],
}

impl Column {
    fn heading(self) -> String {
        let fixed = match self {
            Self::Of(Dimension::Zone) => "AvailabilityZone",
            Self::Of(Dimension::Pool) => "x_Pool",
            Self::Of(Dimension::Type) => "x_InstanceType",
            Self::Of(Dimension::CapacityType) => "x_CapacityType",
            Self::Of(Dimension::Namespace) => "x_Namespace",
            Self::Cluster => "x_Cluster",
            Self::Kind => "x_Item",
            Self::Label(_, key) => return format!("x_Label_{}", printable(&key)),
            Self::StorageClass => "x_StorageClass",
            Self::Certainty => "x_CostStatus",
        };
        fixed.into()
    }

    fn value(self, cluster: Sym, item: &Item) -> Option<&'static str> {
        match self {
            Self::Of(Dimension::Zone) => item.zone.map(Sym::as_str),
            Self::Of(Dimension::Pool) => item.pool.map(Sym::as_str),
            Self::Of(Dimension::Type) => item.instance_type.map(Sym::as_str),
            Self::Of(Dimension::CapacityType) => item.capacity_type.map(|capacity_type| capacity_type.name()),
            Self::Of(Dimension::Namespace) => item.namespace.map(Sym::as_str),
            Self::Cluster => Some(cluster.as_str()),
            Self::Kind => Some(kind_name(item.kind)),
            Self::Label(at, _) => item.labels.get(at)?.map(Sym::as_str),
            Self::StorageClass => item.storage_class.map(Sym::as_str),
            Self::Certainty => Some(match item.certainty {
                Certainty::Known => "known",
                Certainty::Derived => "derived",
                Certainty::Unpriced => "unpriced",
            }),
        }
    }
}

fn kind_name(kind: ItemKind) -> &'static str {
    match kind {
        ItemKind::Pods => "pods",
        ItemKind::DaemonSets => "daemonsets",
        ItemKind::Idle => "idle",
        ItemKind::Adjustment => "adjustment",
        ItemKind::NodeDisks => "node-disks",
        ItemKind::Volumes => "volumes",
        ItemKind::ControlPlane => "control-plane",
        ItemKind::Commitments => "commitments",
        ItemKind::UnusedCommitments => "unused-commitments",
        ItemKind::Cluster => "cluster",
    }
}

impl<W: Write> BillCsv<W> {
    pub fn new(to: W, detail: &Detail, currency: Sym, is_fleet: bool) -> Result<Self> {
        let of = |dimension| detail.dimensions.contains(&dimension).then_some(Column::Of(dimension));
        let mut columns = Vec::from_iter(of(Dimension::Zone));
        columns.extend(is_fleet.then_some(Column::Cluster));
        columns.push(Column::Kind);
        let others = [Dimension::Pool, Dimension::Type, Dimension::CapacityType, Dimension::Namespace];
        columns.extend(others.into_iter().filter_map(of));
        columns.extend(detail.labels.iter().enumerate().map(|(at, &key)| Column::Label(at, key)));
        columns.extend([Column::StorageClass, Column::Certainty]);

        let mut writer = csv::Writer::from_writer(to);
        let headings = OF_CHARGE.map(String::from).into_iter().chain(columns.iter().map(|column| column.heading()));
        writer.write_record(headings.chain(["x_NodeHours".into()]))?;
        Ok(Self { writer, currency, columns, carried: [Cost::ZERO; 3] })
    }
}

impl<W: Write> ItemSink for BillCsv<W> {
    fn period(&mut self, from: Time, to: Time, items: Items) -> Result<()> {
        let (from, to, currency) = (from.to_string(), to.to_string(), as_text(&printable(&self.currency)));
        for ((cluster, item), amounts) in items {
            let category = if item.kind == ItemKind::Commitments { "Purchase" } else { "Usage" };
            let mut cells = vec![from.clone(), to.clone(), category.into()];
            for (carried, cost) in self.carried.iter_mut().zip([amounts.billed, amounts.effective, amounts.list]) {
                let shown = (*carried + cost).as_shown();
                *carried += cost - shown;
                cells.push(if item.certainty == Certainty::Unpriced {
                    String::new()
                } else {
                    shown.as_f64().to_string()
                });
            }
            cells.push(currency.clone());
            let values = self.columns.iter().map(|column| column.value(cluster, &item).unwrap_or_default());
            cells.extend(values.map(|value| as_text(&printable(value))));
            let hours = amounts.node_hours;
            cells.push(if hours == Cost::ZERO { String::new() } else { hours.as_f64().to_string() });
            self.writer.write_record(cells)?;
        }
        Ok(self.writer.flush()?)
    }
}
