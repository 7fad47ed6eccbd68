//! A row for each live node, and the selected one in full.

use ratatui::prelude::*;

use super::table::{Cell, Column, Table};
use super::{figures, theme, words};
use crate::cluster::CapacityType;
use crate::objects::{Sym, keys};
use crate::report::text::amount;
use crate::sim::picture::NodeView;
use crate::tui::app::App;
use crate::tui::node_list::{Condition, Field, share};

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let rows = [Constraint::Length(figures::HEIGHT + 1), Constraint::Fill(1), Constraint::Length(2)];
    let [figures, rows, detail] = Layout::vertical(rows).areas(area);
    figures::draw(app, figures, buffer);

    let (list, nodes) = (&app.nodes, &app.picture().nodes);
    let table = Table {
        columns: &Field::ALL.map(|field| column(app, field)),
        rows: list.rows.len(),
        scroll: &list.scroll,
        selected: Some(list.row),
        sorted: Some((list.sort as usize, list.is_reversed)),
        if_empty: "There are no nodes at this moment.",
    };
    table.draw(rows, buffer, |row| Field::ALL.into_iter().map(|field| cell(&nodes[list.rows[row]], field)).collect());
    if let Some(node) = list.selected() {
        draw_detail(app, &nodes[node], detail, buffer);
    }
}

/// Without the domain that EC2 gives to all its nodes.
fn host(node: &NodeView) -> &str {
    let name = node.facts.name.as_str();
    name.split_once('.').filter(|parts| parts.1.ends_with(".internal")).map_or(name, |parts| parts.0)
}

fn column(app: &App, field: Field) -> Column {
    let longest = |text: fn(&NodeView) -> Option<&str>| {
        let texts = app.nodes.rows.iter().filter_map(|&node| text(&app.picture().nodes[node]));
        texts.map(|text| text.len()).max().unwrap_or(0)
    };
    match field {
        Field::Name => Column::text("NAME", 12, longest(|node| Some(host(node)))),
        Field::Pool => Column::text("POOL", 7, longest(|node| node.facts.owner.as_deref())).spare(3),
        Field::Type => Column::text("TYPE", 11, longest(|node| node.facts.purchase.instance_type.as_deref())),
        Field::Zone => Column::text("ZONE", 4, longest(|node| node.facts.purchase.zone.as_deref())),
        Field::Capacity => Column::text("SPOT", 4, 4).spare(1),
        Field::Price => Column::figure("PRICE", 6),
        Field::State => Column::text("STATE", 8, 8),
        Field::Cpu => Column::text("CPU", 9, 30),
        Field::Memory => Column::text("MEMORY", 9, 30).spare(2),
        Field::Pods => Column::figure("PODS", 7).spare(4),
    }
}

fn cell(node: &NodeView, field: Field) -> Cell {
    let (facts, bought) = (&node.facts, node.facts.purchase);
    let marked = |text: &str, style| Cell::Text(text.into(), style);
    let name = |name: Option<Sym>| name.map_or_else(|| marked("-", theme::MUTED), Cell::plain);
    let bar = |part, whole| Cell::Bar(share(part, whole), theme::fullness(share(part, whole)));
    match field {
        Field::Name => Cell::plain(host(node)),
        Field::Pool => name(facts.owner),
        Field::Type => name(bought.instance_type),
        Field::Zone => name(bought.zone),
        Field::Capacity => match bought.capacity_type {
            CapacityType::Spot => marked("spot", theme::ACCENT),
            CapacityType::Reserved => Cell::plain("rsvd"),
            CapacityType::OnDemand => marked("no", theme::MUTED),
        },
        Field::Price => match bought.price.map(|price| price.as_f64()) {
            Some(price) => Cell::plain(words::decimal(price, if price < 99.0 { 3 } else { 0 })),
            None => marked("none", theme::BAD),
        },
        Field::State => match Condition::of(node) {
            Condition::Ready => Cell::plain("Ready"),
            Condition::Starting => marked("Starting", theme::ACCENT),
            Condition::Marked => marked("Marked", theme::NOTICE),
            Condition::Draining => marked("Draining", theme::NOTICE),
            Condition::NotReady => marked("NotReady", theme::BAD),
        },
        Field::Cpu => bar(node.requested.cpu, facts.allocatable.cpu),
        Field::Memory => bar(node.requested.memory, facts.allocatable.memory),
        Field::Pods => Cell::plain(format!("{}/{}", node.requested.pods, facts.allocatable.pods)),
    }
}

fn draw_detail(app: &App, node: &NodeView, area: Rect, buffer: &mut Buffer) {
    let (facts, room) = (&node.facts, usize::from(area.width));
    let place = format!(" {} of {}", app.nodes.row + 1, app.nodes.rows.len());
    let name = format!("{} ", words::fit(&facts.name, room - place.len() - 4));
    let rule = Span::styled("─".repeat(room), theme::MUTED);
    Line::from_iter([name.bold(), rule]).render(area, buffer);
    Line::styled(place, theme::MUTED).right_aligned().render(area, buffer);

    let (used, all) = (node.requested, facts.allocatable);
    let of = |resource, used, all| format!("{}/{}", amount(resource, used), amount(resource, all));
    let (cpu, memory) = (of(*keys::CPU, used.cpu, all.cpu), of(*keys::MEMORY, used.memory, all.memory));
    let (zone, capacity) = (node.zone(), facts.purchase.capacity_type.name());
    let details = format!("{zone}  {capacity}  cpu {cpu}  memory {memory}  pods {}/{}", used.pods, all.pods);
    buffer.set_string(area.x, area.y + 1, words::cut(&details, room), theme::PLAIN);
}
