//! The pages that are a table: what stands above it, and the selected row in full below it.

use ratatui::prelude::*;

use super::{figures, prose, split, table};
use crate::diagnostics::counted;
use crate::objects::keys;
use crate::report::text::amount;
use crate::sim::picture::{NodeView, Picture};
use crate::tui::app::App;
use crate::tui::pane::{Among, Page, Subject};
use crate::tui::sheets::{decisions, nodes, workloads, zones};
use crate::tui::{theme, words};

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let (Some(sheet), pane, moment) = (app.sheet(), app.pane(), &app.run().moment) else { return };
    let area = match pane.page {
        Page::Decisions | Page::Karmada | Page::Findings => area,
        Page::Pods(among) => {
            let text = prose(&introduce(app, among), area.width);
            let [above, rest] = split(area, text.height() as u16 + 1);
            text.render(above, buffer);
            rest
        }
        _ => {
            let [above, rest] = split(area, figures::HEIGHT + 1);
            figures::draw(app, above, buffer);
            rest
        }
    };
    let state = (pane.page == Page::Zones).then(|| moment.state());
    let [totals, area] =
        split(area, state.as_ref().map_or(0, |it| it.zones.len().clamp(1, (area.height / 2 - 2).into()) as u16 + 2));
    if let Some(state) = &state {
        table::draw_plain(&zones::totals(state), split(totals, totals.height - 1)[0], buffer);
    }

    let detail_rows = match pane.page {
        Page::Findings => 7,
        Page::Decisions | Page::Karmada | Page::Bindings => 2,
        Page::Nodes | Page::Zones => 1,
        _ => 0,
    };
    let [rows, below] = split(area, area.height.saturating_sub(detail_rows + 1));
    table::draw(Some(app), &sheet, &pane.list, rows, buffer);
    let [rule, below] = split(below, 1);
    Line::styled("─".repeat(rule.width.into()), theme::MUTED).render(rule, buffer);
    let (list, place) = (&pane.list, (pane.list.place + 1).min(pane.list.rows.len()));
    let hidden = if list.rows.len() < list.all { format!(", of {} in all", list.all) } else { String::new() };
    Line::styled(format!(" {place} of {}{hidden}", list.rows.len()), theme::MUTED).right_aligned().render(rule, buffer);

    let Some(row) = list.selected() else { return };
    let detail = match (pane.page, (sheet.subject)(row)) {
        (Page::Findings, _) => sheet.cell(row, 1).words().into(),
        (Page::Karmada | Page::Bindings, _) => sheet.cell(row, sheet.columns.len() - 1).words().into(),
        (Page::Zones, _) => "Pods beyond the emptiest zone: ░ within the limit, ▒ over it, █ over twice it".into(),
        (Page::Nodes, Some(Subject::Node(node))) => place_of(&moment.picture.nodes[node]),
        (_, Some(Subject::Decision(index))) => app.run().recording.decision(index).map_or_else(String::new, |it| {
            let names = Vec::from_iter(decisions::names(&it).chain([&*it.reason])).join(", ");
            format!("{}: {} {names}", decisions::actor(&it), it.action)
        }),
        _ => String::new(),
    };
    prose(&detail, below.width).render(below, buffer);
}

/// All that a narrow table leaves out.
fn place_of(node: &NodeView) -> String {
    let (used, all) = (&node.requested, &node.facts.allocatable);
    let of = |resource, used, all| format!("{}/{}", amount(resource, used), amount(resource, all));
    let (cpu, memory) = (of(*keys::CPU, used.cpu, all.cpu), of(*keys::MEMORY, used.memory, all.memory));
    let pool = node.facts.owner.map_or("no pool".into(), |pool| format!("pool {pool}"));
    let gpus = match node.usage {
        usage if usage.has_gpus() => format!(", GPUs {}/{}", usage.requested.gpus, usage.allocatable.gpus),
        _ => String::new(),
    };
    format!("{pool}, {}, cpu {cpu}, memory {memory}{gpus}, pods {}/{}", node.zone(), used.pods, all.pods)
}

fn introduce(app: &App, among: Among) -> String {
    let (Picture { nodes, workloads, .. }, pane) = (&app.run().moment.picture, app.pane());
    let known = match among {
        Among::Pending => Some("The pods that wait for a node, or to start on one.".into()),
        Among::Node(id) => nodes.get(id).map(|node| {
            let bought = node.facts.purchase;
            let price = bought.price.map_or("no price".into(), |it| format!("{} an hour", words::price(it.as_f64())));
            let answer = pane.answer.as_ref().filter(|_| pane.is_answered(app.clock.cursor));
            let volumes = answer.map_or("… volumes".into(), |it| counted(it.volumes.len(), "volume"));
            let (name, state, kind) = (node.facts.name, nodes::state(node), bought.instance_type.unwrap_or_default());
            let (state, capacity) = (state.words(), bought.capacity_type.name());
            format!("{name} is {state}: {kind} {capacity}, {price}, {}, {volumes}", place_of(node))
        }),
        Among::Workload(id) => workloads.get(id).map(|it| {
            let wanted = it.desired.map(|replicas| format!("{replicas} desired, ")).unwrap_or_default();
            let (kind, name, running, pending) = (it.facts.kind.name(), workloads::name(it), it.running, it.pending);
            format!("{kind} {name}: {wanted}{running} running, {pending} pending, {} evicted so far", it.evictions)
        }),
    };
    known.unwrap_or("It does not exist yet.".into())
}
