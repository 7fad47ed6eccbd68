//! The headline figures at the cursor.

use ratatui::layout::Flex;
use ratatui::prelude::*;

use crate::sim::pricing::Pricing;
use crate::tui::app::App;
use crate::tui::{theme, words};

pub const HEIGHT: u16 = 2;

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let (moment, fleet) = (&app.run().moment, app.shown_fleet());
    let (state, churn) =
        fleet.map_or_else(|| (moment.state(), moment.picture.churn), |it| (it.state.total.clone(), it.churn));
    let (hourly, so_far) =
        (Pricing::of_moment(&state, app.run().currency), Pricing::of_run(&state, app.run().currency));
    let mut figures = vec![
        ("COST/HOUR", hourly.figure(words::money(state.cost_per_hour.as_f64())), theme::COST),
        ("AS A MONTH", hourly.figure(words::whole(state.cost_per_hour.monthly().as_f64())), theme::COST),
        ("SO FAR", so_far.figure(words::money(state.total_cost.as_f64())), theme::COST),
        ("NODES", words::count(state.nodes), theme::NODES),
        ("RUNNING", words::count(state.running_pods), theme::PLAIN),
        ("PENDING", words::count(state.pending_pods), theme::PENDING),
        ("MAX SKEW", words::count(state.max_skew.into()), theme::SKEW),
    ];
    if let Some(fleet) = fleet.map(|it| &it.state) {
        let [running, desired] = [fleet.running_replicas, fleet.desired_replicas].map(|it| words::count(it as i64));
        let style = if fleet.running_replicas < fleet.desired_replicas { theme::BAD } else { theme::PLAIN };
        figures[4] = ("REPLICAS", format!("{running} of {desired}"), style);
    }
    if state.involves_gpus() {
        let (taken, all) = (state.usage.requested.gpus, state.usage.allocatable.gpus);
        figures.insert(4, ("GPUS", format!("{taken}/{all}"), theme::NODES));
    }
    if state.unpriced_nodes > 0 {
        figures.insert(4, ("UNPRICED", words::count(state.unpriced_nodes), theme::BAD));
    }
    if let Some(run) = app.run().results().filter(|_| area.width >= 130) {
        let billed = run.bill.pricing(&run.pricing).figure(words::whole(run.bill.monthly.as_f64()));
        figures.insert(3, ("MEAN BILL/MONTH", billed, theme::COST));
    }
    if area.width >= 110 {
        let counts = [("LAUNCHED", churn.launches), ("TERMINATED", churn.terminations), ("EVICTED", churn.evictions)];
        figures.extend(counts.map(|(label, count)| (label, words::count(count as i64), theme::PLAIN)));
    }
    let width = |(label, value, _): &(&str, String, Style)| label.len().max(value.chars().count()) as u16;
    if figures.iter().map(|figure| width(figure) + 1).sum::<u16>() > area.width + 1 {
        figures.remove(1);
    }
    let room =
        usize::from(area.width).saturating_sub(figures.iter().map(|figure| usize::from(width(figure)) + 1).sum());
    let worst = moment.picture.skews.values().filter(|facts| facts.skew() > 0).max_by_key(|facts| facts.skew());
    if let (Some(worst), Some((label, value, _))) = (worst, figures.iter_mut().find(|(label, ..)| *label == "MAX SKEW"))
    {
        let (whole, room) = (&*worst.declared_by, (room + label.len()).saturating_sub(value.len()).min(40));
        let name = if whole.len() <= room { whole } else { whole.rsplit('/').next().unwrap_or(whole) };
        *value += &format!(" {}", words::fit(name, room.max(3)));
    }
    let widths = figures.iter().map(|figure| Constraint::Length(width(figure)));
    let places = Layout::horizontal(widths).flex(Flex::SpaceBetween).split(area);
    for ((label, value, style), &place) in figures.into_iter().zip(places.iter()) {
        Text::from_iter([Line::styled(label, theme::MUTED), Line::styled(value, style.bold())]).render(place, buffer);
    }
}
