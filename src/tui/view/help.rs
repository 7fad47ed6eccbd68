//! The footer and the help page, both from the table of keys.

use crossterm::event::KeyCode;
use ratatui::prelude::*;

use crate::tui::app::{App, ClickTarget, Mode};
use crate::tui::dialog::Dialog;
use crate::tui::keys::{self, GROUPS, KeyAction, KeyBinding};
use crate::tui::{theme, words};

const KEYS_WIDTH: usize = 13;
const COLUMN_WIDTH: usize = 38;

fn hint(keys: String, word: &str) -> Line<'static> {
    Line::from_iter([Span::styled(keys, theme::ACCENT.bold()), Span::raw(format!(" {word}  "))])
}

pub fn draw_footer(app: &App, area: Rect, buffer: &mut Buffer) {
    let Some(hints) = keys::modal_hints(app) else {
        return match &app.notice {
            Some(notice) => {
                Line::styled(words::cut(notice, area.width.into()), theme::NOTICE.bold()).render(area, buffer)
            }
            None => draw_hints(app, area, buffer),
        };
    };
    let list = if let Some(Dialog::Menu(menu)) = app.dialogs.last() { &menu.list } else { &app.pane().list };
    let typed = (app.mode == Mode::Filtering).then(|| format!("/{}▏ ", words::fit(&list.filter, 30)).bold());
    Line::from_iter(typed.into_iter().chain(hints.into_iter().flat_map(|(keys, word)| hint(keys, word))))
        .render(area, buffer);
}

fn draw_hints(app: &App, mut area: Rect, buffer: &mut Buffer) {
    let of = |binding: &KeyBinding| -> Option<(u8, Line, (KeyCode, KeyAction))> {
        let it = binding.hint.as_ref()?;
        Some((it.spare, hint(binding.names()[..it.keys].concat(), (it.word)(app)?), binding.keys[it.keys - 1]))
    };
    let mut hints = Vec::from_iter(keys::bindings().filter_map(of));
    while hints.iter().map(|it| it.1.width()).sum::<usize>() > usize::from(area.width) + 2 {
        hints.remove((0..hints.len()).max_by_key(|&at| hints[at].0).unwrap_or(0));
    }
    for (_, line, key) in hints {
        let width = area.width.min(line.width() as u16);
        line.render(area, buffer);
        app.offer(Rect { width, ..area }, ClickTarget::Key(key.1));
        (area.x, area.width) = (area.x + width, area.width - width);
    }
}

/// In two columns, if there is room.
pub fn page(width: u16) -> Vec<Line<'static>> {
    let line = |binding: &KeyBinding| {
        let names = binding.names();
        let keys =
            if names.len() > 4 { format!("{} to {}", names[0], names[names.len() - 1]) } else { names.join(" ") };
        let help = format!("{:1$}", binding.help, COLUMN_WIDTH - KEYS_WIDTH - 1);
        Line::from_iter([Span::styled(format!("{keys:KEYS_WIDTH$} "), theme::ACCENT.bold()), help.into()])
    };
    let group = |&(title, bindings): &(&str, &[KeyBinding])| {
        let title = Line::from(format!("{title:COLUMN_WIDTH$}").bold());
        Vec::from_iter([title].into_iter().chain(bindings.iter().map(line)).chain([" ".repeat(COLUMN_WIDTH).into()]))
    };
    let [mut left, right] = [&GROUPS[..2], &GROUPS[2..]].map(|groups| Vec::from_iter(groups.iter().flat_map(group)));
    left.pop();
    match usize::from(width) >= 2 * COLUMN_WIDTH {
        true => left.iter_mut().zip(right).for_each(|(left, right)| left.extend(right)),
        false => left.extend([Line::default()].into_iter().chain(right)),
    }
    left
}
