//! Draws the state, and changes none of it.
//!
//! ```text
//! header     the screens, the speed and the clock; the latest event
//! body       overview (figures, zones, charts) | nodes | warnings
//! timeline   under the charts, as their axis
//! help line
//! ```

mod chart;
mod figures;
mod header;
mod help;
mod nodes;
mod overview;
mod table;
mod theme;
mod timeline;
mod warnings;
mod words;
mod zones;

use ratatui::prelude::*;
use ratatui::widgets::{Paragraph, Wrap};

use super::app::{App, Overlay, Screen};

const SMALLEST: Size = Size::new(60, 20);

pub fn draw(app: &App, buffer: &mut Buffer) {
    let area = buffer.area;
    if area.width < SMALLEST.width || area.height < SMALLEST.height {
        let message =
            format!("The terminal is too small: {}, and sandtable needs {SMALLEST}. q quits.", area.as_size());
        return Paragraph::new(message).wrap(Wrap { trim: true }).render(area, buffer);
    }
    let rows = [Constraint::Length(2), Constraint::Fill(1), Constraint::Length(2), Constraint::Length(1)];
    let [header, body, timeline, help_line] = Layout::vertical(rows).areas(area);
    header::draw(app, header, buffer);
    match app.screen {
        Screen::Overview => overview::draw(app, padded(body), buffer),
        Screen::Nodes => nodes::draw(app, padded(body), buffer),
        Screen::Warnings => warnings::draw(app, padded(body), buffer),
    }
    timeline::draw(app, padded(timeline), buffer);
    help::draw_line(app, padded(help_line), buffer);
    match app.overlay {
        Some(Overlay::Help) => help::draw_page(area, buffer),
        None => {}
    }
    // Left to crossterm, each colour under NO_COLOR becomes a reset, which also ends bold and reverse.
    if !app.has_colour {
        buffer.set_style(area, Style::new().fg(Color::Reset));
    }
}

/// The margins are for the selection's mark and the scrollbar.
fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}
