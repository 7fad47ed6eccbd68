//! Instants and lengths of time, in whole microseconds.

use std::fmt;
use std::ops::{Add, Mul, Sub};
use std::str::FromStr;

use jiff::{SpanRelativeTo, Timestamp};

use super::scalar_serde;

/// An instant, counted from the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Time(i64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span(i64);

impl Time {
    pub const EARLIEST: Self = Self(i64::MIN / 4);
    pub const NEVER: Self = Self(i64::MAX / 4);
    pub const UNIX_EPOCH: Self = Self(0);
    /// Where a run starts when its inputs hold no timestamp.
    pub const Y2K: Self = Self(946_684_800_000_000);

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_microsecond(self.0).unwrap_or(if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX })
    }

    /// The first instant `self + k * period` that is not before `earliest`, for `k` of 1 or more.
    pub fn next_tick(self, period: Span, earliest: Time) -> Time {
        let ticks = ((earliest.0 - self.0).max(1) as u64).div_ceil(period.0 as u64);
        self + period * ticks as i64
    }

    pub fn floor(self, unit: Span) -> Time {
        Self(self.0 - self.0.rem_euclid(unit.0))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_microsecond())
    }
}

impl Span {
    pub const ZERO: Self = Self(0);
    pub const LONGEST: Self = Self::hours(300 * 8760);

    pub const fn micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn millis(millis: i64) -> Self {
        Self(millis * 1000)
    }

    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds * 1_000_000)
    }

    pub const fn minutes(minutes: i64) -> Self {
        Self::seconds(minutes * 60)
    }

    pub const fn hours(hours: i64) -> Self {
        Self::minutes(hours * 60)
    }

    pub fn from_seconds_f64(seconds: f64) -> Self {
        Self(((seconds * 1e6).round() as i64).clamp(0, Self::LONGEST.0))
    }

    pub const fn as_micros(self) -> i64 {
        self.0
    }

    pub fn as_seconds_f64(self) -> f64 {
        self.0 as f64 / 1e6
    }

    /// Cut to whole seconds, for people.
    pub fn rough(self) -> Self {
        Self::seconds(self.0 / 1_000_000)
    }
}

impl Add<Span> for Time {
    type Output = Time;

    fn add(self, span: Span) -> Time {
        Time(self.0.saturating_add(span.0).min(Self::NEVER.0))
    }
}

impl Sub<Span> for Time {
    type Output = Time;

    fn sub(self, span: Span) -> Time {
        Time(self.0 - span.0)
    }
}

impl Sub for Time {
    type Output = Span;

    fn sub(self, earlier: Time) -> Span {
        Span(self.0 - earlier.0)
    }
}

impl Add for Span {
    type Output = Span;

    fn add(self, other: Span) -> Span {
        Span(self.0.saturating_add(other.0))
    }
}

impl Mul<i64> for Span {
    type Output = Span;

    fn mul(self, times: i64) -> Span {
        Span(self.0.saturating_mul(times))
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.trim().parse::<Timestamp>();
        parsed.map(Self::from).map_err(|_| format!("{text:?} is not an RFC 3339 time such as 2026-01-05T08:00:00Z"))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

impl FromStr for Span {
    type Err = String;

    /// Go's durations, days and weeks, or a bare number of seconds.
    fn from_str(text: &str) -> Result<Self, String> {
        let written = || {
            let span: jiff::Span = text.trim().to_lowercase().parse().ok()?;
            Some(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_secs_f64())
        };
        match text.trim().parse::<f64>().ok().or_else(written) {
            Some(seconds) if seconds > Self::LONGEST.as_seconds_f64() => Err(format!("{text:?} is over 300 years")),
            Some(seconds) if seconds >= 0.0 => Ok(Self::from_seconds_f64(seconds)),
            _ => Err(format!("{text:?} is not a duration such as 90s, 1h30m or 7d")),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut left = self.0.max(0);
        for (size, unit) in [(Self::hours(1).0, "h"), (Self::minutes(1).0, "m")] {
            if left >= size {
                write!(f, "{}{unit}", left / size)?;
                left %= size;
            }
        }
        if left > 0 || self.0 <= 0 { write!(f, "{}s", Self(left).as_seconds_f64()) } else { Ok(()) }
    }
}

/// A duration that may be `Never`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpanOrNever(pub Option<Span>);

impl FromStr for SpanOrNever {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("never") { Ok(Self(None)) } else { text.parse().map(|span| Self(Some(span))) }
    }
}

impl fmt::Display for SpanOrNever {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(span) => span.fmt(f),
            None => f.write_str("Never"),
        }
    }
}

scalar_serde!(Time, "an RFC 3339 time");
scalar_serde!(Span, "a duration such as 90s or 1h30m");
scalar_serde!(SpanOrNever, "a duration or Never");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_durations() {
        for (text, span) in [
            ("168h0m0s", Span::hours(168)),
            ("1.5h", Span::minutes(90)),
            ("0.9ms", Span::micros(900)),
            ("7d", Span::hours(168)),
            ("2H", Span::hours(2)),
            ("45", Span::seconds(45)),
        ] {
            assert_eq!(text.parse(), Ok(span), "{text}");
            assert_eq!(span.to_string().parse(), Ok(span));
        }
        for text in ["", "soon", "-5m", "NaN", "inf", "1 month"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn ticks_stay_on_their_grid() {
        let at = |seconds| Time::Y2K + Span::seconds(seconds);
        assert_eq!(at(3).next_tick(Span::seconds(10), at(3)), at(13));
        assert_eq!(at(3).next_tick(Span::seconds(10), at(23)), at(23));
        assert_eq!(at(3).next_tick(Span::seconds(10), at(24)), at(33));
    }
}
