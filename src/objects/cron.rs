//! Cron schedules.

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
}

impl Schedule {
    /// The first firing strictly after `time`.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        let (cron, zone) = match &self.rhythm {
            Rhythm::Cron(cron, zone) => (cron, zone),
            Rhythm::Every(period) => return Some(time + *period),
        };
        let from = zone.to_datetime(time.floor(Span::seconds(1)).timestamp());
        let local = std::iter::successors(Some(from), |last| cron.find_next_occurrence(last, false).ok());
        local.skip(1).map_while(|next| zone.to_timestamp(next).ok().map(Time::from)).find(|&next| next > time)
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
            None => Rhythm::Cron(
                parser.parse(&fields.replace("@midnight", "@daily")).map_err(|it| refuse(&it))?.into(),
                zone,
            ),
        };
        Ok(Self { text: text.into(), rhythm })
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
