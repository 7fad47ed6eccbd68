//! The one table. It builds only the rows on the screen, and a column shrinks before it drops out.

use std::ops::Range;

use ratatui::prelude::*;
use ratatui::widgets::{Scrollbar, ScrollbarOrientation, ScrollbarState};
use unicode_width::UnicodeWidthStr;

use super::split;
use crate::tui::app::{App, ClickTarget};
use crate::tui::list::List;
use crate::tui::sheets::{Cell, Content, Kind, Sheet};
use crate::tui::{theme, words};

/// Right of a bar, for `100%`.
const PERCENT: usize = 4;
const BAR: Range<usize> = 9..26;

fn text_of(cell: &Cell) -> String {
    match cell.content {
        Content::Figure(value, words) => words(value),
        _ => cell.words().into(),
    }
}

fn line(cell: &Cell, kind: Kind, width: usize) -> Line<'static> {
    match (&cell.content, kind) {
        (&Content::Bar(share), _) => {
            let length = width.saturating_sub(PERCENT + usize::from(width > 12));
            let filled = (share.clamp(0.0, 1.0) * length as f64).round() as usize;
            Line::from_iter([
                Span::styled("■".repeat(filled), cell.style),
                Span::styled("·".repeat(length - filled), theme::MUTED),
                Span::raw(format!("{:>1$.0}%", 100.0 * share, (width - length).saturating_sub(1))),
            ])
        }
        (_, Kind::Prose(_)) => Span::styled(words::cut(&text_of(cell), width), cell.style).into(),
        (_, Kind::Figure) => Span::styled(words::fit(&text_of(cell), width), cell.style).into_right_aligned_line(),
        _ => Span::styled(words::fit(&text_of(cell), width), cell.style).into(),
    }
}

/// A table that takes no keys.
pub fn draw_plain(sheet: &Sheet, area: Rect, buffer: &mut Buffer) {
    let mut list = List::default();
    list.refresh(sheet);
    draw(None, sheet, &list, area, buffer);
}

/// With `app`, it has a selection and takes clicks. It also draws in the column on either side of `area`.
pub fn draw(app: Option<&App>, sheet: &Sheet, list: &List, area: Rect, buffer: &mut Buffer) {
    let [head, body] = split(area, sheet.columns.iter().any(|it| !it.title.is_empty()).into());
    let window = list.scroll.window(list.rows.len(), body.height.into(), app.map(|_| list.place));
    let cells = |&row| Vec::from_iter((0..sheet.columns.len()).map(|column| sheet.cell(row, column)));
    let rows = Vec::from_iter(list.rows[window.clone()].iter().map(cells));
    let (places, sort) = (places(sheet, list, &rows, area), list.sort_of(sheet));
    let offer = |area, target| app.into_iter().for_each(|app| app.offer(area, target));

    for (index, (column, place)) in sheet.columns.iter().zip(&places).enumerate().filter(|_| !head.is_empty()) {
        let Some(place) = *place else { continue };
        let order = sort.filter(|sort| sort.column == index).map(|sort| if sort.descends { "↓" } else { "↑" });
        let style = if order.is_some() { theme::ACCENT.bold() } else { theme::MUTED };
        let title = Line::from(Span::styled(format!("{}{}", column.title, order.unwrap_or_default()), style));
        if column.kind == Kind::Figure { title.right_aligned() } else { title }.render(place, buffer);
        offer(place, ClickTarget::Heading(index));
    }
    if rows.is_empty() {
        Line::raw(if list.all > 0 { "Nothing passes the filter." } else { sheet.if_empty }).render(body, buffer);
    }
    for ((at, cells), row) in window.clone().zip(&rows).zip(body.rows()) {
        for ((cell, column), place) in cells.iter().zip(&sheet.columns).zip(&places) {
            let Some(place) = *place else { continue };
            line(cell, column.kind, place.width.into()).render(Rect { y: row.y, ..place }, buffer);
        }
        if app.is_some() && at == list.place {
            // Reversed, a full bar or a dark shade would look empty.
            for at in row.positions() {
                if !buffer[at].symbol().starts_with(['■', '·', '░', '▒', '█']) {
                    buffer[at].set_style(Style::new().fg(Color::Reset).reversed());
                }
            }
            buffer.set_string(row.x - 1, row.y, "›", theme::ACCENT.bold());
        }
        offer(row, ClickTarget::RowIndex(at));
    }
    draw_scrollbar(window, list.rows.len(), body, buffer);
}

fn places(sheet: &Sheet, list: &List, rows: &[Vec<Cell>], area: Rect) -> Vec<Option<Rect>> {
    let (columns, room, mut widest) = (&sheet.columns, usize::from(area.width), list.widths.borrow_mut());
    widest.resize(columns.len(), 0);
    let is_sorted = |index| list.sort_of(sheet).is_some_and(|sort| sort.column == index);
    let mut widths = Vec::new();
    for (index, (column, most)) in columns.iter().zip(widest.iter_mut()).enumerate() {
        let title = column.title.width() + usize::from(is_sorted(index));
        *most = rows.iter().map(|row| text_of(&row[index]).width()).fold(title.max(*most), usize::max);
        widths.push(Some(match column.kind {
            Kind::Name(least) | Kind::Prose(least) => least.max(title).min(*most),
            Kind::Figure => *most,
            Kind::Bar => {
                *most = BAR.end;
                BAR.start.max(title)
            }
        }));
    }
    let needed =
        |widths: &[Option<usize>], gap| widths.iter().flatten().map(|it| it + gap).sum::<usize>().max(gap) - gap;
    while needed(&widths, 1) > room {
        let spare = (0..columns.len()).filter(|&index| widths[index].is_some() && !is_sorted(index));
        let Some(index) = spare.max_by_key(|&index| columns[index].spare) else { break };
        widths[index] = None;
    }
    let gap = if needed(&widths, 3) <= room { 2 } else { 1 };
    // What is left goes round the columns that can use it, a cell at a time; the bars come last.
    let mut left = room.saturating_sub(needed(&widths, gap));
    for for_bars in [false, true].into_iter().flat_map(|for_bars| std::iter::repeat_n(for_bars, room)) {
        for ((width, column), most) in widths.iter_mut().zip(columns).zip(widest.iter()) {
            let may_grow = left > 0 && (column.kind == Kind::Bar) == for_bars;
            if let Some(width) = width.as_mut().filter(|width| may_grow && **width < *most) {
                (*width, left) = (*width + 1, left - 1);
            }
        }
    }
    let mut x = area.x;
    let mut place = |width: usize| {
        let place = Rect::new(x, area.y, width as u16, 1).intersection(area);
        x += (width + gap) as u16;
        place
    };
    widths.into_iter().map(|width| width.map(&mut place)).collect()
}

/// Right of `area`, if there are more rows than it shows.
pub fn draw_scrollbar(window: Range<usize>, rows: usize, area: Rect, buffer: &mut Buffer) {
    if !window.is_empty() && window.len() < rows {
        let mut state = ScrollbarState::new(rows - window.len() + 1).position(window.start);
        let bar = Scrollbar::new(ScrollbarOrientation::VerticalRight).begin_symbol(None).end_symbol(None);
        let bar = bar.track_symbol(Some("│")).thumb_symbol("┃").track_style(theme::MUTED);
        bar.render(Rect { x: area.right(), width: 1, ..area }, buffer, &mut state);
    }
}
