//! The rows of a table as the user has sorted and filtered them, and the one that is selected.

use std::cell::RefCell;

use super::scroll::{Movement, Scroll};
use super::sheets::{RowIndex, Sheet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort {
    pub column: usize,
    pub descends: bool,
}

#[derive(Default)]
pub struct List {
    pub rows: Vec<RowIndex>,
    /// The place of the selection.
    pub place: usize,
    pub scroll: Scroll,
    /// `None` leaves it to the sheet.
    pub sort: Option<Sort>,
    pub filter: String,
    /// How many rows there are without the filter.
    pub all: usize,
    /// The widest that each column has been, so that they hold still as one scrolls.
    pub widths: RefCell<Vec<usize>>,
    /// Kept while its object is absent, so that the selection finds it again at another time.
    chosen: Option<RowIndex>,
    made_for: Option<(usize, Option<Sort>, String)>,
}

impl List {
    pub fn selected(&self) -> Option<RowIndex> {
        self.rows.get(self.place).copied()
    }

    pub fn go(&mut self, by: Movement) {
        self.select(self.scroll.row_after(self.place, by));
    }

    pub fn select(&mut self, place: usize) {
        self.place = place.min(self.rows.len().saturating_sub(1));
        self.chosen = self.selected();
    }

    /// Its sheet is now another.
    pub fn outdate(&mut self) {
        self.made_for = None;
        self.rows.clear();
    }

    pub fn sort_of(&self, sheet: &Sheet) -> Option<Sort> {
        self.sort.filter(|sort| sort.column < sheet.columns.len()).or(sheet.sort)
    }

    /// The same column again reverses the order.
    pub fn sort_by(&mut self, column: usize, sheet: &Sheet) {
        let present = self.sort_of(sheet).filter(|sort| sort.column == column);
        let descends = present.map_or(sheet.columns[column].begins_high, |sort| !sort.descends);
        self.sort = Some(Sort { column, descends });
    }

    /// Until the user has chosen a row, the selection rests on the first.
    pub fn refresh(&mut self, sheet: &Sheet) {
        let sort = self.sort_of(sheet);
        let before = self.made_for.replace((sheet.version, sort, self.filter.clone()));
        if before == self.made_for {
            return;
        }
        if !(sheet.only_grows && before.is_some_and(|it| it.1 == sort && it.2 == self.filter)) {
            (self.all, self.rows) = (0, Vec::new());
        }
        let (all, filter) = ((sheet.rows)(), self.filter.to_lowercase());
        self.rows.extend(all[self.all..].iter().filter(|&&row| passes(&filter, sheet, row)));
        self.all = all.len();
        if let Some(Sort { column, descends }) = sort {
            let mut keyed = Vec::from_iter(self.rows.iter().map(|&row| (sheet.cell(row, column), row)));
            keyed.sort_by(|a, b| if descends { b.0.compare(&a.0) } else { a.0.compare(&b.0) });
            self.rows = keyed.into_iter().map(|it| it.1).collect();
        }
        let found = self.chosen.and_then(|chosen| self.rows.iter().position(|&row| row == chosen));
        self.place = found.unwrap_or(self.place.min(self.rows.len().saturating_sub(1)));
    }
}

/// Each word must be somewhere in the row, and one after `!` nowhere.
fn passes(filter: &str, sheet: &Sheet, row: RowIndex) -> bool {
    if filter.is_empty() {
        return true;
    }
    let mut text = String::new();
    (0..sheet.columns.len()).for_each(|column| text.extend([sheet.cell(row, column).words(), " "]));
    let text = text.to_lowercase();
    filter.split_whitespace().all(|word| match word.strip_prefix('!') {
        Some(word) => word.is_empty() || !text.contains(word),
        None => text.contains(word),
    })
}
