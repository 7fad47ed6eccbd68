//! Which part of a list is on the screen.

use std::cell::Cell;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Movement {
    Rows(isize),
    Pages(isize),
    First,
    Last,
}

/// Only drawing knows how much fits, so it leaves that here.
#[derive(Default)]
pub struct Scroll {
    top: Cell<usize>,
    height: Cell<usize>,
}

impl Scroll {
    /// It may be past the last row.
    pub fn row_after(&self, row: usize, by: Movement) -> usize {
        match by {
            Movement::Rows(rows) => row.saturating_add_signed(rows),
            Movement::Pages(pages) => row.saturating_add_signed(pages * self.height.get() as isize),
            Movement::First => 0,
            Movement::Last => usize::MAX,
        }
    }

    /// For a list without a selection.
    pub fn shift(&mut self, by: Movement) {
        self.top.set(self.row_after(self.top.get(), by));
    }

    pub fn shown(&self) -> Range<usize> {
        self.top.get()..self.top.get().saturating_add(self.height.get())
    }

    pub fn window(&self, rows: usize, height: usize, selected: Option<usize>) -> Range<usize> {
        let top = selected.map_or(self.top.get(), |row| self.top.get().max((row + 1).saturating_sub(height)).min(row));
        let top = top.min(rows.saturating_sub(height));
        self.top.set(top);
        self.height.set(height);
        top..rows.min(top + height)
    }
}
