//! A history as it has been read, whatever its format.

use std::collections::BTreeMap;

use super::observed::Observation;
use super::observed_table::ObservedTable;
use crate::diagnostics::{Code, Warning};
use crate::input::source::Source;
use crate::input::table_times::TableTime;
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
    /// It joins `observed` once the beginning is known, from which its times may count.
    pub(super) observed_table: ObservedTable,
    pub files: Vec<Source>,
}

impl History {
    pub fn date_observations(&mut self, now: Time) {
        let ObservedTable { nodes, cost_per_hour } = std::mem::take(&mut self.observed_table);
        let dated = |time| match time {
            TableTime::Elapsed(span) => now + span,
            TableTime::Dated(time) => time,
        };
        let mut all = BTreeMap::from_iter(self.observed.drain(..).map(|seen| (seen.at, seen)));
        for (time, count) in nodes {
            all.entry(dated(time)).or_default().nodes = Some(count);
        }
        for (time, price) in cost_per_hour {
            all.entry(dated(time)).or_default().cost_per_hour = Some(price);
        }
        self.observed = all.into_iter().map(|(at, seen)| Observation { at, ..seen }).collect();
    }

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
