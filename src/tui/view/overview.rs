//! The figures, the zones, and the charts above the timeline.

use ratatui::prelude::*;

use super::chart::Chart;
use super::{figures, theme, words, zones};
use crate::tui::app::App;

fn whole(number: f64) -> String {
    words::decimal(number, 0)
}

/// The last is left out on a low screen.
const CHARTS: [Chart; 4] = [
    Chart {
        title: "Cost an hour",
        style: theme::COST,
        value: |it| it.cost_per_hour.as_f64(),
        words: words::money,
        finest_floor: Some(0.01),
        weight: 5,
    },
    Chart {
        title: "Nodes",
        style: theme::NODES,
        value: |it| it.nodes as f64,
        words: whole,
        finest_floor: Some(1.0),
        weight: 4,
    },
    Chart {
        title: "Pending pods",
        style: theme::PENDING,
        value: |it| it.pending_pods as f64,
        words: whole,
        finest_floor: None,
        weight: 3,
    },
    Chart {
        title: "Max skew",
        style: theme::SKEW,
        value: |it| it.max_skew.into(),
        words: whole,
        finest_floor: None,
        weight: 3,
    },
];

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let (state, is_tall) = (app.state(), area.height >= 30);
    let zone_rows = state.zones.len().clamp(1, (usize::from(area.height) / 4).max(3)) as u16;
    let rows = [figures::HEIGHT, u16::from(area.height >= 19), 1 + zone_rows, u16::from(area.height >= 19)];
    let [figures, _, zones, _, charts] =
        Layout::vertical(rows.map(Constraint::Length).into_iter().chain([Constraint::Fill(1)])).areas(area);
    figures::draw(app, figures, buffer);
    zones::draw(app, &state, zones, buffer);

    let shown = &CHARTS[..if is_tall { 4 } else { 3 }];
    let heights = shown.iter().map(|chart| Constraint::Fill(chart.weight));
    for (chart, &place) in shown.iter().zip(Layout::vertical(heights).spacing(u16::from(is_tall)).split(charts).iter())
    {
        chart.draw(app, place, buffer);
    }
}
