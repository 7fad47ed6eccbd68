//! Each zone's nodes, pods, cost and skew.

use std::cmp::Reverse;

use ratatui::prelude::*;

use super::table::{Cell, Column, Table};
use super::{theme, words};
use crate::objects::Sym;
use crate::sim::journal::SkewFacts;
use crate::sim::picture::{Picture, State};
use crate::tui::app::App;

/// The constraint by which a zone is furthest above the emptiest one, and by how many pods.
fn worst_spread(picture: &Picture, zone: Sym) -> Option<(i32, &SkewFacts)> {
    let excess = |facts: &SkewFacts| {
        Some(facts.pods.iter().find(|it| it.0 == zone)?.1 - facts.pods.iter().map(|it| it.1).min()?)
    };
    let spreads = picture.skews.values().filter_map(|facts| Some((excess(facts)?, &**facts)));
    spreads.min_by_key(|(excess, facts)| (Reverse(*excess), facts.limit, !facts.hard))
}

fn skew_cells(picture: &Picture, zone: Sym) -> [Cell; 3] {
    let muted = |text: &str| Cell::Text(text.into(), theme::MUTED);
    match worst_spread(picture, zone) {
        None => [muted("-"), muted(""), muted("no zonal spread")],
        Some((0, _)) => [Cell::plain(0), muted(""), muted("")],
        Some((excess, facts)) => {
            let (sign, style) =
                if excess as u32 > facts.limit { (">", theme::BAD.bold()) } else { ("≤", theme::PLAIN) };
            let limit = format!("{sign} {} {}", facts.limit, if facts.hard { "hard" } else { "soft" });
            [
                Cell::Text(excess.to_string(), style),
                Cell::Text(limit, style.not_bold()),
                Cell::plain(&facts.declared_by),
            ]
        }
    }
}

pub fn draw(app: &App, state: &State, area: Rect, buffer: &mut Buffer) {
    let zones: Vec<_> = state.zones.iter().collect();
    let longest = zones.iter().map(|zone| zone.0.len()).max().unwrap_or(0);
    let columns = [
        Column::text("ZONE", 8, longest),
        Column::figure("NODES", 5),
        Column::figure("PODS", 7),
        Column::figure("COST/H", 7),
        Column::text("OF ALL COST", 24, 40).spare(1),
        Column::figure("SKEW", 4),
        Column::text("LIMIT", 9, 9),
        Column::text("WORST SPREAD", 12, 60),
    ];
    let if_empty = "There are no nodes, and so no zones.";
    let table = Table {
        columns: &columns,
        rows: zones.len(),
        scroll: &app.zone_scroll,
        selected: None,
        sorted: None,
        if_empty,
    };
    table.draw(area, buffer, |row| {
        let (&name, zone) = zones[row];
        let share = zone.cost_per_hour.as_f64() / state.cost_per_hour.as_f64().max(f64::MIN_POSITIVE);
        let figures = [words::count(zone.nodes), words::count(zone.pods), words::money(zone.cost_per_hour.as_f64())];
        let cells = [Cell::plain(name)].into_iter().chain(figures.map(Cell::plain));
        cells.chain([Cell::Bar(share, theme::COST)]).chain(skew_cells(app.picture(), name)).collect()
    });
}
