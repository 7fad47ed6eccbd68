//! A row for each live node.

use super::Kind::{Bar, Figure, Name};
use super::{Cell, RowIndex, Sheet, share};
use crate::cluster::{CapacityType, Departure, Id, NodeId, Stage};
use crate::sim::picture::NodeView;
use crate::tui::pane::Subject;
use crate::tui::recording::Moment;
use crate::tui::{theme, words};

/// The troubled ones sort first.
pub fn state(node: &NodeView) -> Cell {
    let (rank, word, style) = match node.status.departure {
        _ if node.until.is_some() => (0, "Gone", theme::MUTED),
        Departure::Draining => (1, "Draining", theme::NOTICE),
        Departure::Marked => (2, "Marked", theme::NOTICE),
        Departure::Staying if node.status.stage < Stage::Initialized => (3, "Starting", theme::ACCENT),
        Departure::Staying if node.status.ready => (5, "Ready", theme::PLAIN),
        Departure::Staying => (4, "NotReady", theme::BAD),
    };
    Cell::ranked(rank, word).styled(style)
}

pub fn sheet(moment: &Moment) -> Sheet<'_> {
    let node = move |row: RowIndex| &moment.picture.nodes[NodeId::at(row)];
    let bought = move |row| node(row).facts.purchase;
    let bar = |part, whole| Cell::bar(share(part, whole), theme::fullness(share(part, whole)));
    let rows = || moment.picture.live_nodes().map(|it| it.0.index()).collect();
    let mut sheet = Sheet::new(moment.entries, "There are no nodes at this moment.", rows)
        .about(|row| Some(Subject::Node(NodeId::at(row))))
        .column("NAME", Name(13), 0, move |row| Cell::text(words::host(node(row).facts.name.as_str())))
        .column("POOL", Name(7), 4, move |row| Cell::name(node(row).facts.owner))
        .column("TYPE", Name(11), 0, move |row| Cell::name(bought(row).instance_type))
        .column("ZONE", Name(4), 2, move |row| Cell::name(bought(row).zone))
        .column("BOUGHT", Name(9), 1, move |row| {
            let kind = bought(row).capacity_type;
            Cell::text(kind.name()).styled(if kind == CapacityType::Spot { theme::ACCENT } else { theme::PLAIN })
        })
        .column("PRICE", Figure, 0, move |row| match bought(row).price {
            Some(price) => Cell::figure(price.as_f64(), words::price),
            None => Cell::text("none").styled(theme::BAD),
        })
        .column("IDLE", Figure, 0, move |row| {
            let idle = bought(row).price.map(|price| node(row).usage.idle(price));
            idle.map_or_else(Cell::none, |idle| Cell::figure(idle.as_f64(), words::price))
        })
        .sorted()
        .column("CPU", Bar, 0, move |row| bar(node(row).requested.cpu, node(row).facts.allocatable.cpu))
        .column("MEMORY", Bar, 3, move |row| bar(node(row).requested.memory, node(row).facts.allocatable.memory));
    if moment.picture.live_nodes().any(|(_, node)| node.usage.has_gpus()) {
        sheet = sheet.column("GPUS", Figure, 0, move |row| match node(row).usage {
            usage if usage.has_gpus() => {
                let (taken, all) = (usage.requested.gpus, usage.allocatable.gpus);
                let fullness = share(taken.parts(), all.parts());
                Cell::ranked(fullness, format!("{taken}/{all}")).styled(theme::fullness(fullness))
            }
            _ => Cell::none(),
        });
    }
    sheet
        .column("PODS", Figure, 5, move |row| {
            let (pods, most) = (node(row).requested.pods, node(row).facts.allocatable.pods);
            Cell::ranked(pods as f64, format!("{pods}/{most}"))
        })
        .column("STATE", Name(8), 0, move |row| state(node(row)))
}
