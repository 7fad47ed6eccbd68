//! Cron schedules.
//!
//! Upstream: robfig/cron, spec.go and parser.go.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use croner::parser::{CronParser, Seconds};
use jiff::tz::TimeZone;

use super::{Span, Time, scalar_serde};

#[derive(Clone, Debug)]
pub struct Schedule {
    text: String,
    rhythm: Rhythm,
}

#[derive(Clone, Debug)]
enum Rhythm {
    Cron(Box<croner::Cron>, TimeZone),
    Every(Span),
    /// It names a day that does not exist. Each search for that would go through the centuries.
    Never,
}

impl Schedule {
    pub fn never_fires(&self) -> bool {
        matches!(self.rhythm, Rhythm::Never)
    }

    /// The first firing strictly after `time`.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        let (cron, zone) = match &self.rhythm {
            Rhythm::Cron(cron, zone) => (cron, zone),
            Rhythm::Every(period) => return Some(time + *period),
            Rhythm::Never => return None,
        };
        // Each stretch of one offset is searched by itself, so that an hour which the clocks skip has no firing, and
        // one which they repeat has its firings twice.
        let mut earliest = (time.floor(Span::seconds(1)) + Span::seconds(1)).timestamp();
        loop {
            let offset = zone.to_offset(earliest);
            let local = cron.find_next_occurrence(&offset.to_datetime(earliest), true).ok()?;
            let next = offset.to_timestamp(local).ok()?;
            match zone.following(earliest).next().map(|change| change.timestamp()) {
                Some(change) if change <= next => earliest = change,
                _ => return Some(Time::from(next)).filter(|&next| next > time),
            }
        }
    }

    /// The first firing strictly after `time`, where a period counts from the firing at `last`.
    pub fn following(&self, last: Time, time: Time) -> Option<Time> {
        match self.rhythm {
            Rhythm::Every(period) => Some(last.next_tick(period, time + Span::micros(1))),
            Rhythm::Cron(..) | Rhythm::Never => self.next_after(time),
        }
    }

    /// The latest firing after the one at `last`, up to `now`.
    pub fn latest(&self, last: Time, now: Time) -> Option<Time> {
        let is_past = |time: &Time| *time <= now;
        self.following(last, last).filter(is_past)?;
        // It may be years since `last`, so the search goes back from now.
        let mut reach = Span::seconds(1);
        loop {
            let first = self.following(last, last.max(now - reach)).filter(is_past);
            if first.is_some() {
                return std::iter::successors(first, |&time| self.following(last, time).filter(is_past)).last();
            }
            reach = reach * 2;
        }
    }
}

impl FromStr for Schedule {
    type Err = String;

    /// In UTC, unless it begins with `TZ=` or `CRON_TZ=`.
    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |cause: &dyn fmt::Display| format!("{text:?} is not a cron schedule: {cause}");
        let zoned = text.trim_start_matches("CRON_").strip_prefix("TZ=").and_then(|rest| rest.split_once(' '));
        let zone = zoned.map_or(Ok(TimeZone::UTC), |(zone, _)| TimeZone::get(zone)).map_err(|it| refuse(&it))?;
        let fields = zoned.map_or(text, |parts| parts.1).trim();
        let parser = CronParser::builder().seconds(Seconds::Disallowed).sloppy_ranges(true).build();
        let rhythm = match fields.strip_prefix("@every ") {
            Some(period) => Rhythm::Every(period.parse::<Span>().map_err(|it| refuse(&it))?.max(Span::seconds(1))),
            None => Rhythm::Cron(parser.parse(&plainly(fields)).map_err(|it| refuse(&it))?.into(), zone),
        };
        let schedule = Self { text: text.into(), rhythm };
        Ok(if schedule.next_after(Time::Y2K).is_some() { schedule } else { Self { rhythm: Rhythm::Never, ..schedule } })
    }
}

/// The day of the month and that of the week are alternatives unless one is a star, which has several spellings.
fn plainly(fields: &str) -> String {
    let plain = fields.split_whitespace().map(|field| match field {
        "@midnight" => "@daily",
        "?" | "*/1" => "*",
        other => other,
    });
    Vec::from_iter(plain).join(" ")
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl PartialEq for Schedule {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Schedule {}

impl Hash for Schedule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

scalar_serde!(Schedule, "a cron schedule");
