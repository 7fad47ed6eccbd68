//! What the replay assumes or leaves out.

use ratatui::prelude::*;

use super::table::draw_scrollbar;
use super::{theme, words};
use crate::tui::app::App;

/// Longer lines are hard to read.
const WIDEST: usize = 110;

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let [title, body] = Layout::vertical([Constraint::Length(2), Constraint::Fill(1)]).areas(area);
    if app.warnings.is_empty() {
        return Line::raw("The inputs gave no cause for a warning.").render(title, buffer);
    }
    Line::raw("What the figures assume or leave out").bold().render(title, buffer);
    let mut lines = Vec::new();
    for warning in &app.warnings {
        for (index, text) in words::wrap(warning, WIDEST.min(usize::from(body.width) - 2)).into_iter().enumerate() {
            lines.push(Line::from_iter([
                Span::styled(if index == 0 { "! " } else { "  " }, theme::NOTICE.bold()),
                text.into(),
            ]));
        }
        lines.push(Line::default());
    }
    let window = app.warning_scroll.window(lines.len(), body.height.into(), None);
    lines[window.clone()].iter().zip(body.rows()).for_each(|(line, row)| line.render(row, buffer));
    draw_scrollbar(window, lines.len(), body, buffer);
}
