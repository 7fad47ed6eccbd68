//! The log of the whole run. What lies after the cursor is muted.

use std::cell::RefCell;
use std::rc::Rc;

use super::Kind::{Figure, Name, Prose};
use super::{Cell, RowIndex, Sheet};
use crate::cluster::Price;
use crate::objects::Span;
use crate::report::log::Decision;
use crate::tui::pane::Subject;
use crate::tui::recording::Recording;
use crate::tui::{theme, words};

/// Without `pod/` and `node/`.
pub fn names(decision: &Decision) -> impl Iterator<Item = &str> {
    decision.objects.iter().filter_map(|object| Some(object.split_once('/')?.1))
}

/// Of a pod and its node, only the pod.
fn objects(decision: &Decision) -> String {
    let most = if decision.saving.is_some() { usize::MAX } else { 1 };
    Vec::from_iter(names(decision).take(most).map(words::host)).join(" ")
}

pub fn actor(decision: &Decision) -> String {
    format!("{:?}", decision.controller).to_lowercase()
}

pub fn sheet(recording: &Recording, cursor: Span, duration: Span, shows_all: bool) -> Sheet<'_> {
    let log = &recording.log;
    let toned = move |row: RowIndex, cell: Cell| if log[row].at > cursor { cell.styled(theme::MUTED) } else { cell };
    let last = Rc::new(RefCell::new(None::<(RowIndex, Decision)>));
    let of = |cell: fn(&Decision) -> Cell| {
        let last = last.clone();
        move |row: RowIndex| {
            let mut last = last.borrow_mut();
            if last.as_ref().is_none_or(|it| it.0 != row) {
                *last = recording.decision(row).map(|it| (row, it));
            }
            toned(row, last.as_ref().map_or_else(Cell::none, |it| cell(&it.1)))
        }
    };
    let rows = move || (0..log.len()).filter(|&row| shows_all || log[row].is_notable).collect();
    let sheet = Sheet::new(log.len(), "Nothing has been decided so far.", rows)
        .about(|row| Some(Subject::Decision(row)))
        .column("TIME", Name(12), 0, move |row| {
            toned(row, Cell::ranked(row as f64, words::clock(log[row].at, duration)))
        })
        .column("BY", Name(11), 1, of(|it| Cell::text(actor(it))))
        .column("ACTION", Name(13), 0, of(|it| Cell::text(it.action).styled(theme::PLAIN.bold())))
        .column("OBJECT", Name(16), 0, of(|it| Cell::text(objects(it))))
        .column("COST/H", Figure, 0, move |row| match log[row].cost_change {
            Price::ZERO => Cell::ranked(0, ""),
            change => {
                let style = if change > Price::ZERO { theme::NOTICE } else { theme::GOOD };
                toned(row, Cell::figure(change.as_f64(), |it| words::signed(it, words::price)).styled(style))
            }
        })
        .column("REASON", Prose(30), 0, of(|it| Cell::text(it.reason.clone())));
    Sheet { only_grows: true, ..sheet }
}
