//! The mouse acts on what the last frame drew under it.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use crate::objects::Span;
use crate::tui::app::{App, ClickTarget, Mode};
use crate::tui::clock::TimeAxis;
use crate::tui::keys::KeyAction;
use crate::tui::pane::Page;
use crate::tui::scroll::Movement;

impl App {
    pub(super) fn point(&mut self, MouseEvent { kind, column, row, .. }: MouseEvent) {
        let under = self.targets.borrow().iter().rfind(|it| it.0.contains(Position::new(column, row))).copied();
        let by = if kind == MouseEventKind::ScrollUp { -1 } else { 1 };
        match (kind, under, self.mode) {
            (MouseEventKind::Drag(_), _, Mode::Dragging(area)) => self.scrub(area, column),
            (MouseEventKind::Up(_), _, Mode::Dragging(_)) => self.mode = Mode::Browsing,
            (MouseEventKind::Down(MouseButton::Left), Some((area, target)), _) => {
                (self.notice, self.mode) = (None, Mode::Browsing);
                self.click(area, target, column);
            }
            (MouseEventKind::ScrollUp | MouseEventKind::ScrollDown, Some((_, ClickTarget::TimeAxis)), _) => {
                self.act(KeyAction::Step(by))
            }
            (MouseEventKind::ScrollUp | MouseEventKind::ScrollDown, ..) => self.act(KeyAction::Go(Movement::Rows(by))),
            _ => {}
        }
    }

    /// A click on what is selected opens it; in a menu or a text, the first does.
    fn click(&mut self, area: Rect, target: ClickTarget, column: u16) {
        self.settle();
        match target {
            ClickTarget::Key(action) => self.act(action),
            ClickTarget::RowIndex(place) if self.dialogs.is_empty() && matches!(self.pane().page, Page::Why(_)) => {
                self.list().place = place;
                self.act(KeyAction::Open);
            }
            ClickTarget::RowIndex(place) => {
                let opens = self.list().place == place || !self.dialogs.is_empty();
                self.list().select(place);
                if opens { self.act(KeyAction::Open) } else { self.lead_the_cursor() }
            }
            ClickTarget::Heading(column) => self.with_sheet(|list, sheet| {
                (column < sheet.columns.len()).then(|| list.sort_by(column, sheet));
            }),
            ClickTarget::TimeAxis if self.dialogs.is_empty() => {
                self.mode = Mode::Dragging(area);
                self.scrub(area, column);
            }
            ClickTarget::TimeAxis => {}
        }
    }

    /// To the first whole second of that column.
    fn scrub(&mut self, area: Rect, column: u16) {
        let axis = TimeAxis::new(&self.clock, area.width);
        let at = axis.time(usize::from(column.saturating_sub(area.x)).min(axis.places));
        self.clock.go((at + Span::micros(999_999)).rough().min(self.clock.from + self.clock.width));
    }
}
