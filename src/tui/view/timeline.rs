//! The whole run from left to right, with the cursor and the scenario's events.

use ratatui::prelude::{Buffer, Line, Rect, Widget};

use super::{theme, words};
use crate::objects::Span;
use crate::tui::app::App;

/// Left of the time axis, for the charts' scales.
pub const GUTTER: u16 = 7;

/// Maps the run to a row of places.
#[derive(Clone, Copy)]
pub struct Axis {
    pub duration: Span,
    pub places: usize,
}

impl Axis {
    pub fn place(self, elapsed: Span) -> usize {
        let place =
            i128::from(elapsed.as_micros()) * self.places as i128 / i128::from(self.duration.as_micros().max(1));
        (place as usize).min(self.places - 1)
    }

    /// The shortest round length that leaves room for labels.
    fn tick(self) -> Span {
        let seconds = [1, 5, 15, 30].map(Span::seconds).into_iter();
        let minutes = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map(Span::minutes);
        let days = [1, 2, 5, 10, 30, 90, 365].map(|days| Span::hours(24 * days));
        seconds.chain(minutes).chain(days).find(|&tick| self.place(tick) >= 8).unwrap_or(Span::hours(2 * 8760))
    }
}

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let (recording, left) = (&app.recording, area.x + GUTTER);
    let axis = Axis { duration: recording.duration, places: usize::from(area.width - GUTTER) };
    let (cursor, reached) = (axis.place(app.cursor), axis.place(recording.reached()));
    let tone = |place| if place <= cursor { theme::ACCENT } else { theme::MUTED };
    let mut put = |place: usize, sign, style| _ = buffer[(left + place as u16, area.y)].set_char(sign).set_style(style);
    for place in 0..axis.places {
        put(
            place,
            if place <= cursor {
                '━'
            } else if place <= reached {
                '─'
            } else {
                '·'
            },
            tone(place),
        );
    }
    for place in recording.events.iter().map(|event| axis.place(event.0)) {
        put(place, if place <= cursor { '┷' } else { '┴' }, tone(place));
    }
    put(cursor, '●', theme::ACCENT.bold());

    let end = match recording.is_complete() {
        true => Line::styled(words::length(recording.duration), theme::MUTED),
        false => {
            let done = recording.reached().as_seconds_f64() / recording.duration.as_seconds_f64().max(1e-6);
            Line::styled(format!("simulating {:.0}%", (100.0 * done).floor()), theme::NOTICE)
        }
    };
    let tick = axis.tick();
    for at in (0..).map(|ticks| tick * ticks).take_while(|&at| at < recording.duration) {
        let label = if at == Span::ZERO {
            "0".into()
        } else if at == Span::hours(24) {
            "1d".into()
        } else {
            words::length(at)
        };
        if axis.place(at) + label.len() + end.width() < axis.places {
            buffer.set_string(left + axis.place(at) as u16, area.y + 1, label, theme::MUTED);
        }
    }
    end.right_aligned().render(Rect { y: area.y + 1, height: 1, ..area }, buffer);
}
