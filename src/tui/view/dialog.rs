//! The help, menus, prompts and questions, in a frame over the screen.

use ratatui::prelude::*;
use ratatui::widgets::{Block, BorderType, Clear, Padding};

use super::{help, prose, table};
use crate::tui::app::App;
use crate::tui::dialog::{self, Dialog};
use crate::tui::keys::{NO, YES};
use crate::tui::{theme, words};

const WIDTH: u16 = 72;

/// The room within it.
fn frame(title: &str, style: Style, inside: Size, area: Rect, buffer: &mut Buffer) -> Rect {
    let area = area.centered(Constraint::Length(inside.width + 4), Constraint::Length(inside.height + 2));
    let title = format!(" {} ", words::cut(title, usize::from(area.width) - 4));
    let frame = Block::bordered().border_type(BorderType::Rounded).border_style(style).padding(Padding::horizontal(1));
    let inside = frame.inner(area);
    Clear.render(area, buffer);
    frame.title(title.bold()).render(area, buffer);
    inside
}

pub fn draw(app: &App, dialog: &Dialog, area: Rect, buffer: &mut Buffer) {
    let width = WIDTH.min(area.width - 4);
    let mut say = |title: &str, style, text: Text| {
        let inside = frame(title, style, Size::new(width, text.height().min(100) as u16), area, buffer);
        text.render(inside, buffer);
    };
    match dialog {
        Dialog::Confirm(question, _) => {
            say("Are you sure?", theme::NOTICE, prose(&format!("{question} ({YES}/{NO})"), width))
        }
        Dialog::Failure(title, cause) => say(title, theme::BAD, prose(cause, width)),
        Dialog::Prompt(prompt) => {
            let typed = words::fit(&prompt.text, usize::from(width) - 3);
            let typed = if prompt.is_suggested { typed.reversed() } else { typed.bold() };
            let mut text = Text::from(Line::from_iter([Span::styled("› ", theme::ACCENT), typed, "▏".into()]));
            let (advice, style) = match &prompt.advice {
                Ok(advice) => (advice.clone(), theme::MUTED),
                Err(cause) => (format!("! {cause}"), theme::BAD),
            };
            text.extend(prose(&advice, width).into_iter().map(|line| line.style(style)));
            say(&prompt.title, theme::ACCENT, text);
        }
        Dialog::Menu(menu) => {
            let size = Size::new(width, menu.choices.len().clamp(1, usize::from(area.height) - 7) as u16);
            let filter = if menu.list.filter.is_empty() { String::new() } else { format!(" /{}", menu.list.filter) };
            let inside = frame(&format!("{}{filter}", menu.title), theme::ACCENT, size, area, buffer);
            table::draw(Some(app), &dialog::sheet(&menu.choices), &menu.list, inside, buffer);
        }
        Dialog::Help(scroll) => {
            let text = Text::from(help::page(area.width - 4));
            let size = Size::new(text.width() as u16, text.height() as u16);
            let inside = frame("Keys, and the mouse clicks, drags and scrolls", theme::ACCENT, size, area, buffer);
            let window = scroll.window(text.height(), inside.height.into(), None);
            Text::from(text.lines[window.clone()].to_vec()).render(inside, buffer);
            table::draw_scrollbar(window, text.height(), inside, buffer);
        }
    }
}
