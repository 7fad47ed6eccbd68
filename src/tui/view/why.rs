//! An explanation, in which the names of nodes, pods and workloads can be followed.

use ratatui::prelude::*;
use unicode_width::UnicodeWidthStr;

use super::table::draw_scrollbar;
use super::{WIDEST, split};
use crate::tui::app::{App, ClickTarget};

use crate::tui::{theme, words};

/// A word without its punctuation, to find where the wrapping has put a link's name.
fn bare(word: &str) -> &str {
    word.trim_matches(|letter: char| !letter.is_alphanumeric())
}

/// A table that is too wide becomes a list, a row to an item.
fn fitted(block: &str, width: usize) -> Vec<String> {
    let hanging = |first: &str, text: &str| {
        let lines = words::wrap(text, WIDEST.min(width) - first.len()).into_iter().enumerate();
        Vec::from_iter(lines.map(|(at, line)| format!("{:1$}{line}", if at == 0 { first } else { "" }, first.len())))
    };
    let cells = |line| str::split(line, "  ").map(str::trim).filter(|cell| !cell.is_empty());
    let fits = block.lines().all(|line| line.width() <= width);
    let lines = block.lines().flat_map(|line| match line.strip_prefix("  ") {
        None => hanging("", line),
        Some(item) if item.starts_with("- ") => hanging("  - ", &item[2..]),
        Some(_) if fits => vec![line.into()],
        Some(row) => hanging(
            if row.contains(char::is_lowercase) { "  - " } else { "    " },
            &Vec::from_iter(cells(row)).join(" · "),
        ),
    });
    lines.chain([String::new()]).collect()
}

pub fn draw(app: &App, area: Rect, buffer: &mut Buffer) {
    let pane = app.pane();
    let Some(answer) = &pane.answer else {
        return Line::styled("Asking the controllers…", theme::NOTICE).render(area, buffer);
    };
    let [status, area] = split(area, (!pane.is_answered(app.clock.cursor)).into());
    let stale = format!("This was at {}. Asking again…", words::clock(answer.asker.1, app.clock.duration));
    Line::styled(stale, theme::NOTICE).render(status, buffer);

    let blocks = Vec::from_iter(answer.text.split("\n\n").map(|block| fitted(block, area.width.into())));
    let (lead, lines) = (blocks.first().map_or(0, Vec::len), blocks.concat());
    let link = |word: &str| answer.links.get_index_of(bare(word));
    let mut first_lines = vec![usize::MAX; answer.links.len()];
    for (at, line) in lines.iter().enumerate().rev() {
        line.split(' ').filter_map(link).for_each(|link| first_lines[link] = at);
    }
    let window = pane.list.scroll.window(lines.len(), area.height.into(), None);
    for (at, row) in window.clone().zip(area.rows()) {
        let is_heading = lines[at].starts_with("  ") && !lines[at].contains(char::is_lowercase);
        let style = if at < lead {
            theme::PLAIN.bold()
        } else if is_heading {
            theme::MUTED
        } else {
            theme::PLAIN
        };
        Line::styled(&*lines[at], style).render(row, buffer);
        let mut x = row.x;
        for word in lines[at].split(' ') {
            if let Some(link) = link(word) {
                let inset = word.find(bare(word)).map_or(0, |at| word[..at].width());
                let place = Rect { x: x + inset as u16, width: bare(word).width() as u16, ..row }.intersection(row);
                let is_selected = link == pane.list.place && first_lines[link] == at;
                buffer
                    .set_style(place, if is_selected { theme::ACCENT.reversed() } else { theme::ACCENT.underlined() });
                app.offer(place, ClickTarget::RowIndex(link));
            }
            x += word.width() as u16 + 1;
        }
    }
    pane.link_lines.replace(first_lines);
    draw_scrollbar(window, lines.len(), area, buffer);
}
