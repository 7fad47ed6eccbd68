//! The figures, the forks against the baseline, and the charts above the timeline.

use ratatui::prelude::*;

use super::chart::{BarChart, ChartColumns};
use super::timeline::track;
use super::{comparison, draw_waiting, figures, split, stack, table};
use crate::tui::app::{App, ClickTarget};
use crate::tui::clock::TimeAxis;
use crate::tui::track::Track;
use crate::tui::{theme, words};

const CHARTS: [BarChart; 4] = [
    BarChart {
        title: "Cost an hour",
        style: theme::COST,
        value: |it| it.cost_per_hour.as_f64(),
        words: words::money,
        finest_floor: Some(0.01),
        weight: 5,
    },
    BarChart {
        title: "Nodes",
        style: theme::NODES,
        value: |it| it.nodes as f64,
        words: words::whole,
        finest_floor: Some(1.0),
        weight: 4,
    },
    BarChart {
        title: "Pending pods",
        style: theme::PENDING,
        value: |it| it.pending_pods as f64,
        words: words::whole,
        finest_floor: None,
        weight: 3,
    },
    BarChart {
        title: "Max skew",
        style: theme::SKEW,
        value: |it| it.max_skew.into(),
        words: words::whole,
        finest_floor: None,
        weight: 3,
    },
];

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let (is_tall, is_alone) = (area.height >= 30, app.rival().is_none());
    let [above, area] = split(area, figures::HEIGHT + u16::from(is_tall || is_alone));
    match app.is_known() {
        true => figures::draw(app, above, buffer),
        false => draw_waiting(app, above, buffer),
    }
    let has_room = 2 * app.counterparts().count() <= usize::from(area.height) / 4;
    let is_charted = |run: &&Track| run.id == app.run().id || app.rival().is_some_and(|rival| rival.id == run.id);
    let compared = Vec::from_iter(app.counterparts().filter(|run| has_room || is_charted(run)));
    let [above, mut area] = split(area, if is_alone { 0 } else { 2 * compared.len() as u16 + u16::from(is_tall) });
    if !is_alone {
        table::draw_plain(&comparison::sheet(&compared, app.run()), above, buffer);
    }

    let axis = TimeAxis::new(&app.clock, track(area).width);
    let series = |run: &Track| {
        let reached = (0..axis.places).take_while(|&place| run.recording.has(axis.time(place)));
        let columns = reached.map(|place| run.recording.highest(axis.time(place), axis.end(place))).collect();
        ChartColumns { name: run.name(), at_cursor: run.recording.levels_at(app.clock.cursor), columns }
    };
    let (shown, rival) = (series(app.run()), app.rival().map(series));
    // An unknown cost has no curve.
    let is_unknown = app.run().results().is_some_and(|run| run.pricing.is_unknown());
    let charts = &CHARTS[usize::from(is_unknown)..];
    let charts = match app.stack.filter(|_| !is_unknown && app.shown_fleet().is_none()) {
        Some(by) => {
            let [above, below] = split(area, area.height * 3 / 5);
            stack::draw(app, by, above, buffer);
            app.offer(track(above), ClickTarget::TimeAxis);
            area = below;
            &CHARTS[1..if is_tall { 4 } else { 3 }]
        }
        None => charts,
    };
    let heights = Layout::vertical(charts.iter().map(|chart| Constraint::Fill(chart.weight)));
    for (chart, &place) in charts.iter().zip(heights.spacing(u16::from(is_tall)).split(area).iter()) {
        chart.draw(&shown, rival.as_ref(), axis.place(app.clock.cursor), place, buffer);
    }
    app.offer(track(area), ClickTarget::TimeAxis);
}
