//! The one table. It builds only the rows on the screen, and a column shrinks before it drops out.

use std::ops::Range;

use ratatui::prelude::*;
use ratatui::widgets::{Scrollbar, ScrollbarOrientation, ScrollbarState};

use super::{theme, words};
use crate::tui::scroll::Scroll;

/// Right of a bar, for `100%`.
const PERCENT: usize = 4;

#[derive(Clone, Copy)]
pub struct Column {
    title: &'static str,
    least: usize,
    most: usize,
    alignment: Alignment,
    /// Of those that may drop out, the highest goes first.
    spare: u8,
}

pub enum Cell {
    Text(String, Style),
    /// A share, as a bar and a percentage.
    Bar(f64, Style),
}

pub struct Table<'a> {
    pub columns: &'a [Column],
    pub rows: usize,
    pub scroll: &'a Scroll,
    pub selected: Option<usize>,
    /// The column, and whether it descends.
    pub sorted: Option<(usize, bool)>,
    /// Why there would be no rows.
    pub if_empty: &'a str,
}

impl Column {
    pub fn text(title: &'static str, least: usize, most: usize) -> Self {
        let most = most.max(title.len());
        Self { title, least: least.min(most), most, alignment: Alignment::Left, spare: 0 }
    }

    pub fn figure(title: &'static str, width: usize) -> Self {
        Self { alignment: Alignment::Right, ..Self::text(title, width, width) }
    }

    pub fn spare(self, spare: u8) -> Self {
        Self { spare, ..self }
    }
}

impl Cell {
    pub fn plain(text: impl ToString) -> Self {
        Self::Text(text.to_string(), theme::PLAIN)
    }

    fn line(self, width: usize) -> Line<'static> {
        match self {
            Self::Text(text, style) => Span::styled(words::fit(&text, width), style).into(),
            Self::Bar(share, style) => {
                let length = width.saturating_sub(PERCENT + usize::from(width > 12));
                let filled = (share.clamp(0.0, 1.0) * length as f64).round() as usize;
                Line::from_iter([
                    Span::styled("■".repeat(filled), style),
                    Span::styled("·".repeat(length - filled), theme::MUTED),
                    Span::raw(format!("{:>1$.0}%", 100.0 * share, (width - length).saturating_sub(1))),
                ])
            }
        }
    }
}

impl Table<'_> {
    /// It also draws in the column on either side of `area`.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer, cells: impl Fn(usize) -> Vec<Cell>) {
        let places = self.places(area);
        let body = Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area };
        for (index, (column, place)) in self.columns.iter().zip(&places).enumerate() {
            let Some(place) = *place else { continue };
            let order = self.sorted.filter(|sorted| sorted.0 == index).map(|sorted| if sorted.1 { "↓" } else { "↑" });
            let style = if order.is_some() { theme::ACCENT.bold() } else { theme::MUTED };
            let width = column.title.len() as u16;
            let x = if column.alignment == Alignment::Right { place.right().saturating_sub(width) } else { place.x };
            buffer.set_string(x, area.y, format!("{}{}", column.title, order.unwrap_or_default()), style);
        }
        if self.rows == 0 {
            Line::raw(self.if_empty).render(body, buffer);
        }
        let window = self.scroll.window(self.rows, body.height.into(), self.selected);
        for (row, line) in window.clone().zip(body.rows()) {
            for ((cell, column), place) in cells(row).into_iter().zip(self.columns).zip(&places) {
                let Some(place) = *place else { continue };
                cell.line(place.width.into()).alignment(column.alignment).render(Rect { y: line.y, ..place }, buffer);
            }
            if self.selected == Some(row) {
                buffer.set_style(line, Style::new().fg(Color::Reset).reversed());
                buffer.set_string(line.x - 1, line.y, "›", theme::ACCENT.bold());
            }
        }
        draw_scrollbar(window, self.rows, body, buffer);
    }

    fn places(&self, area: Rect) -> Vec<Option<Rect>> {
        let (columns, room) = (self.columns, usize::from(area.width));
        let mut widths: Vec<_> = columns.iter().map(|column| Some(column.least)).collect();
        let needed =
            |widths: &[Option<usize>], gap| widths.iter().flatten().map(|width| width + gap).sum::<usize>() - gap;
        let is_sorted = |index| self.sorted.is_some_and(|sorted| sorted.0 == index);
        while needed(&widths, 1) > room {
            let spare = (0..columns.len()).filter(|&index| widths[index].is_some() && !is_sorted(index));
            let Some(index) = spare.max_by_key(|&index| columns[index].spare) else { break };
            widths[index] = None;
        }
        let gap = if needed(&widths, 4) <= room { 2 } else { 1 };
        // What is left goes round the columns that can use it, a cell at a time.
        let mut left = room.saturating_sub(needed(&widths, gap));
        for _ in 0..room {
            for (width, column) in widths.iter_mut().zip(columns) {
                if let Some(width) = width.as_mut().filter(|width| left > 0 && **width < column.most) {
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
