//! Cron schedules, in UTC.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use croner::parser::{CronParser, Seconds};
use jiff::tz::TimeZone;

use super::{Span, Time, scalar_serde};

#[derive(Clone, Debug)]
pub struct Schedule {
    text: String,
    cron: Box<croner::Cron>,
}

impl Schedule {
    /// The first firing strictly after `time`.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        let from = TimeZone::UTC.to_datetime(time.floor(Span::seconds(1)).timestamp());
        let next = self.cron.find_next_occurrence(&from, false).ok()?;
        TimeZone::UTC.to_timestamp(next).ok().map(Time::from)
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).sloppy_ranges(true).build();
        let cron = parser.parse(&text.replace("@midnight", "@daily"));
        let cron = cron.map_err(|error| format!("{text:?} is not a cron schedule: {error}"))?;
        Ok(Self { text: text.into(), cron: Box::new(cron) })
    }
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
