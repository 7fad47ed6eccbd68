//! The run from left to right, with the cursor, the scenario's events and where the fork begins.

use ratatui::prelude::{Buffer, Line, Rect, Widget};

use super::split;
use crate::objects::Span;
use crate::tui::app::{App, ClickTarget};
use crate::tui::clock::{TimeAxis, round_lengths};
use crate::tui::{theme, words};

/// Left of the time axis, for the charts' scales.
pub const GUTTER: u16 = 7;

/// The part of an area that time runs along.
pub fn track(area: Rect) -> Rect {
    Rect { x: area.x + GUTTER, width: area.width - GUTTER, ..area }
}

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let (run, clock, track) = (app.run(), &app.clock, track(area));
    let (axis, events) = (TimeAxis::new(clock, track.width), &run.recording.events);
    let cursor = axis.place(clock.cursor);
    let has_event = |place| {
        events
            .get(events.partition_point(|event| event.0 < axis.time(place)))
            .is_some_and(|event| event.0 < axis.end(place))
    };
    // A trace has an event in nearly every column, and then a mark tells nothing.
    let shows_events = 4 * (0..axis.places).filter(|&place| has_event(place)).count() <= axis.places;
    for place in 0..axis.places {
        let (within, is_past) = (axis.time(place)..axis.end(place), place <= cursor);
        let tone = if is_past { theme::ACCENT } else { theme::MUTED };
        let (sign, style) = match shows_events && has_event(place) {
            _ if place == cursor => ('●', theme::ACCENT.bold()),
            _ if run.changes.iter().any(|change| within.contains(&change.0)) => ('◆', theme::FORK),
            _ if !run.recording.has(within.start) => ('·', theme::MUTED),
            true => (if is_past { '┷' } else { '┴' }, tone),
            false => (if is_past { '━' } else { '─' }, tone),
        };
        buffer[(track.x + place as u16, area.y)].set_char(sign).set_style(style);
    }
    app.offer(track, ClickTarget::TimeAxis);
    if clock.width < clock.duration {
        buffer.set_string(area.x, area.y, "zoom", theme::NOTICE);
        buffer.set_stringn(area.x, area.y + 1, words::length(clock.width), usize::from(GUTTER - 1), theme::NOTICE);
    }

    let until = clock.from + clock.width;
    let end = match run.finished {
        Some(_) if until < clock.duration => Line::styled("→", theme::MUTED),
        Some(_) => Line::styled(words::length(until), theme::MUTED),
        None => {
            let done =
                run.recording.reached.unwrap_or_default().as_seconds_f64() / clock.duration.as_seconds_f64().max(1e-6);
            Line::styled(format!("simulating {:.0}%", (100.0 * done).floor()), theme::NOTICE)
        }
    };
    let tick = round_lengths().find(|&tick| axis.place(clock.from + tick) >= 8).unwrap_or(Span::LONGEST);
    let ticks = (clock.from.as_micros() / tick.as_micros()..).map(|ticks| tick * ticks);
    let mut free = 0;
    for at in ticks.skip_while(|&at| at < clock.from).take_while(|&at| at < until) {
        let (place, label) = (axis.place(at), if at == Span::ZERO { "0".into() } else { words::length(at) });
        if place >= free && place + label.len() + end.width() < axis.places {
            free = place + label.len() + 1;
            buffer.set_string(track.x + place as u16, area.y + 1, label, theme::MUTED);
        }
    }
    end.right_aligned().render(split(area, 1)[1], buffer);
}
