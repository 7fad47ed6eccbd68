//! The help line and the help page, both from the table of keys.

use ratatui::prelude::*;
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};

use super::theme;
use crate::tui::app::App;
use crate::tui::keys::{Action, BINDINGS, Binding};

pub fn draw_line(app: &App, area: Rect, buffer: &mut Buffer) {
    let hint = |binding: &Binding| {
        let hint = binding.hint.as_ref().filter(|hint| hint.screens.contains(&app.screen))?;
        let word = if app.is_playing && binding.keys[0].1 == Action::PlayOrPause { "pause" } else { hint.word };
        let keys = Span::styled(binding.names()[..hint.keys].concat(), theme::ACCENT.bold());
        Some(Line::from_iter([keys, Span::raw(format!(" {word}  "))]))
    };
    let mut hints: Vec<_> = BINDINGS.iter().filter_map(hint).collect();
    while hints.len() > 2 && hints.iter().map(Line::width).sum::<usize>() > usize::from(area.width) + 2 {
        hints.remove(hints.len() - 3);
    }
    Line::from_iter(hints.into_iter().flatten()).render(area, buffer);
}

pub fn draw_page(area: Rect, buffer: &mut Buffer) {
    let line = |binding: &Binding| {
        let place = binding.only.map(|screen| format!("{screen:?}: ")).unwrap_or_default();
        let keys = Span::styled(format!("{:<15}", binding.names().join(" ")), theme::ACCENT.bold());
        Line::from_iter([keys, Span::styled(place, theme::MUTED), binding.help.into()])
    };
    let text = Text::from_iter(BINDINGS.iter().map(line));
    let area = area.centered(Constraint::Length(text.width() as u16 + 4), Constraint::Length(text.height() as u16 + 2));
    let frame = Block::bordered().border_type(BorderType::Rounded).padding(Padding::horizontal(1));
    Clear.render(area, buffer);
    Paragraph::new(text).block(frame.title(" Keys ".bold())).render(area, buffer);
}
