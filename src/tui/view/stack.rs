//! The cost an hour over time, in a layer for each zone or pool.

use std::cmp::Reverse;

use indexmap::IndexMap;
use ratatui::prelude::*;

use super::split;
use super::timeline::{GUTTER, track};
use crate::cluster::Price;
use crate::objects::Sym;
use crate::tui::app::{App, Stack};
use crate::tui::clock::TimeAxis;
use crate::tui::recording::PriceChange;
use crate::tui::{theme, words};

/// Without colour, the signs tell the layers apart. The last is for all the rest.
const LAYERS: [(char, Style); 5] =
    [('█', theme::COST), ('▓', theme::NODES), ('▒', theme::PENDING), ('░', theme::SKEW), ('#', theme::MUTED)];

/// The dearest at the bottom.
pub fn draw(app: &App, by: Stack, area: Rect, buffer: &mut Buffer) {
    let ([title, plot], recording) = (split(track(area), 1), &app.run().recording);
    let axis = TimeAxis::new(&app.clock, plot.width);
    let name = |change: &PriceChange| if by == Stack::Zone { change.zone } else { change.pool };
    let (mut rates, mut peaks) = (IndexMap::<Sym, Price>::new(), IndexMap::<Sym, Price>::new());
    for change in &recording.price_changes {
        *rates.entry(name(change)).or_default() += change.change;
        peaks.entry(name(change)).and_modify(|peak| *peak = rates[&name(change)].max(*peak)).or_insert(change.change);
    }
    peaks.sort_by_cached_key(|_, &peak| Reverse(peak));
    let layer = |change: &PriceChange| peaks.get_index_of(&name(change)).unwrap_or(0).min(LAYERS.len() - 1);
    let cursor = axis.place(app.clock.cursor);
    let (mut changes, mut sums, mut columns) =
        (recording.price_changes.iter().peekable(), [Price::ZERO; LAYERS.len()], Vec::new());
    for place in (0..axis.places).take_while(|&place| recording.has(axis.time(place))) {
        let at = if place == cursor { app.clock.cursor } else { axis.time(place) };
        while let Some(change) = changes.next_if(|change| change.at <= at) {
            sums[layer(change)] += change.change;
        }
        columns.push(sums.map(Price::as_f64));
    }

    let mut line = Line::from(Span::styled("Cost an hour", theme::COST.bold()));
    let room = (usize::from(title.width) - line.width()) / peaks.len().clamp(1, LAYERS.len());
    for (index, (name, &(sign, style))) in peaks.keys().zip(&LAYERS).enumerate() {
        let name = if index + 1 == LAYERS.len() && peaks.len() > LAYERS.len() { "others" } else { name };
        let cost = columns.get(cursor).map_or("…".into(), |column| words::money(column[index]));
        let name = words::fit(name, room.saturating_sub(cost.len() + 4).max(3));
        line.extend([Span::styled(format!(" {sign} "), style), Span::raw(format!("{name} {cost}"))]);
    }
    line.render(title, buffer);

    let peak = columns.iter().map(|column| column.iter().sum()).fold(0.0, f64::max);
    for y in plot.top()..plot.bottom() {
        let label = match y {
            _ if y == plot.top() => words::cut(&words::money(peak), usize::from(GUTTER - 1)),
            _ if y + 1 == plot.bottom() => "0".into(),
            _ => String::new(),
        };
        let edge = if label.is_empty() { '│' } else { '┤' };
        buffer.set_string(area.x, y, format!("{label:>0$}{edge}", usize::from(GUTTER - 1)), theme::MUTED);
        let height = (f64::from(plot.bottom() - y) - 0.5) / f64::from(plot.height) * peak;
        for (place, column) in columns.iter().enumerate() {
            let tops = column.iter().scan(0.0, |top, own| Some(std::mem::replace(top, *top + own) + own));
            let (sign, style) =
                tops.zip(LAYERS).find(|&(top, _)| top > height).map_or((' ', theme::PLAIN), |(_, own)| own);
            let (sign, style) = if place == cursor { ('┊', theme::PLAIN.fg(Color::Reset)) } else { (sign, style) };
            buffer[(plot.x + place as u16, y)].set_char(sign).set_style(style);
        }
    }
}
