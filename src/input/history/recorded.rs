//! A history as it has been read, whatever its format.

use super::observed::Observation;
use crate::diagnostics::{Code, Warning};
use crate::input::source::Source;
use crate::input::trace::Trace;
use crate::objects::{Span, Time};

#[derive(Clone, Default)]
pub struct History {
    pub trace: Trace,
    /// Whether a program recorded it. A name that the snapshot lacks is then no typo.
    pub(super) is_recorded: bool,
    /// The files of the earliest dump, and when it was taken.
    pub first_dump: Option<(Vec<Source>, Time)>,
    /// By time.
    pub observed: Vec<Observation>,
    pub files: Vec<Source>,
}

impl History {
    /// Keeps to the clock: what came before `now` has happened by then, and the rest happens when it did.
    pub fn begin_at(&mut self, now: Time) {
        let trace = &mut self.trace;
        let Some(beginning) = trace.beginning.replace(now) else { return };
        trace.rows.retain(|row| row.end.is_none_or(|end| beginning + end > now));
        trace.events.sort_by_key(|event| event.at);
        trace.move_times(|at| if at == Span::ZERO { at } else { (beginning + at).max(now) - now });
        if beginning > now + Span::minutes(5) {
            trace.warnings.push(Warning::new(
                Code::HistoryBeginsLate,
                format!(
                    "The history begins at {beginning}, after the first dump; its first load is assumed from {now} on."
                ),
            ));
        }
    }
}
