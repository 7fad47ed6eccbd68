//! Draws the state, and changes none of it.
//!
//! ```text
//! header     the views; where one is, or the latest event; the clock
//! body       the figures, then charts or a table | an explanation
//! timeline   under the charts, as their axis
//! footer     the keys that work here, or a notice
//! ```

mod chart;
mod comparison;
mod dialog;
mod figures;
mod header;
mod help;
mod overview;
mod pages;
mod stack;
mod table;
mod timeline;
mod why;

use ratatui::prelude::*;
use ratatui::widgets::{Paragraph, Wrap};

use super::app::App;
use super::counter::Counter;
use super::keys::KeyAction;
use super::pane::Page;
use super::{theme, words};

const SMALLEST: Size = Size::new(60, 20);
/// Longer lines of prose are hard to read.
const WIDEST: usize = 110;

pub fn draw(app: &App, buffer: &mut Buffer) {
    let area = buffer.area;
    app.targets.borrow_mut().clear();
    if area.width < SMALLEST.width || area.height < SMALLEST.height {
        let message = format!(
            "The terminal is too small: {}, and sandtable needs {SMALLEST}. {} quits.",
            area.as_size(),
            KeyAction::Quit.key()
        );
        return Paragraph::new(message).wrap(Wrap { trim: true }).render(area, buffer);
    }
    let rows = [Constraint::Length(2), Constraint::Fill(1), Constraint::Length(2), Constraint::Length(1)];
    let [header, body, timeline, footer] = Layout::vertical(rows).areas(area);
    header::draw(app, header, buffer);
    match app.pane().page {
        Page::Overview => overview::draw(app, padded(body), buffer),
        Page::Decisions | Page::Karmada | Page::Findings => pages::draw(app, padded(body), buffer),
        _ if !app.is_known() => draw_waiting(app, padded(body), buffer),
        Page::Why(_) => why::draw(app, padded(body), buffer),
        _ => pages::draw(app, padded(body), buffer),
    }
    timeline::draw(app, padded(timeline), buffer);
    if let Some(it) = app.dialogs.last() {
        app.targets.borrow_mut().clear();
        dialog::draw(app, it, Rect { height: area.height - 1, ..area }, buffer);
    }
    help::draw_footer(app, padded(footer), buffer);
    // Left to crossterm, each colour under NO_COLOR becomes a reset, which also ends bold and reverse.
    if !app.has_colour {
        buffer.set_style(area, Style::new().fg(Color::Reset));
    }
}

pub fn draw_loading(progress: &Counter, buffer: &mut Buffer) {
    let (read, all) = (progress.done(), progress.steps());
    let filled = (30 * read).checked_div(all).unwrap_or(0).min(30) as usize;
    let mebibytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let doing = match all {
        0 => "Reading the inputs".into(),
        _ if read >= all => "Building the cluster".into(),
        _ => format!("Reading {:.1} of {:.1} MiB", mebibytes(read), mebibytes(all)),
    };
    let text = format!("{doing}\n{}{}\n{} cancels", "■".repeat(filled), "·".repeat(30 - filled), KeyAction::Quit.key());
    Text::raw(text).centered().render(buffer.area.centered_vertically(Constraint::Length(3)), buffer);
}

fn draw_waiting(app: &App, area: Rect, buffer: &mut Buffer) {
    let (name, clock) = (app.run().name(), |at| words::clock(at, app.clock.duration));
    let words = match app.run().recording.reached {
        Some(reached) => format!("Simulating {name} up to the cursor: now at {}.", clock(reached)),
        None => format!("Setting up {name}…"),
    };
    Line::styled(words, theme::NOTICE).render(area, buffer);
}

/// The margins are for the selection's mark and the scrollbar.
fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// The first rows of an area, and the rest.
fn split(area: Rect, rows: u16) -> [Rect; 2] {
    let rows = rows.min(area.height);
    [Rect { height: rows, ..area }, Rect { y: area.y + rows, height: area.height - rows, ..area }]
}

fn prose(text: &str, width: u16) -> Text<'static> {
    words::wrap(text, WIDEST.min(width.into())).into_iter().collect()
}
