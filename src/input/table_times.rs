//! The times in a CSV: dates, Unix times, or seconds from the beginning.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::limits::check_trace_rows;
use super::table::{ColumnNames, CsvColumn, CsvRow, CsvTable};
use crate::objects::{Span, Time};

pub const TIME: ColumnNames = &["time", "timestamp"];

/// The years 2000 to 2050, as a spreadsheet counts days.
const DAY_NUMBERS: Range<Span> = Span::seconds(36_526)..Span::seconds(55_154);
/// Three years of them.
const MOST_DAYS: Span = Span::seconds(1100);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TableTime {
    Elapsed(Span),
    Dated(Time),
}

/// A Unix time from 2001 on, in seconds, milliseconds, microseconds or nanoseconds: its size tells which.
pub fn unix_time(number: f64) -> Option<Time> {
    let seconds = [1.0, 1e3, 1e6, 1e9].into_iter().map(|unit| number / unit).find(|size| (1e9..8e9).contains(size))?;
    Some(Time::default() + Span::from_seconds_f64(seconds))
}

/// Checks the times of a table. Returns the earliest, if they are dates.
pub fn beginning(table: &CsvTable, columns: &[CsvColumn]) -> Result<Option<Time>> {
    let (mut earliest, mut elapsed, mut rows) = (None::<Time>, None::<(Span, Span)>, 0);
    // The first that nobody would choose as a number of seconds, and whether any has a unit.
    let (mut uneven, mut has_units) = (None, false);
    table.for_each(|row| {
        rows += 1;
        check_trace_rows(rows)?;
        for &column in columns {
            match read(row, column)? {
                Some(TableTime::Dated(time)) => earliest = Some(earliest.map_or(time, |known| known.min(time))),
                Some(TableTime::Elapsed(span)) => {
                    elapsed = Some(elapsed.map_or((span, span), |(least, most)| (least.min(span), most.max(span))));
                    has_units |= row.text(column).is_some_and(|text| text.ends_with(char::is_alphabetic));
                    if span.as_micros() % Span::seconds(10).as_micros() != 0 {
                        uneven.get_or_insert((row.number, span.as_seconds_f64()));
                    }
                }
                None => {}
            }
        }
        ensure!(elapsed.is_none() || earliest.is_none(), "the times mix dates with seconds from the beginning");
        Ok(())
    })?;
    if let (Some((least, most)), Some((line, number))) = (elapsed, uneven)
        && DAY_NUMBERS.contains(&least)
        && most <= least + MOST_DAYS
        && !has_units
    {
        bail!(
            "line {line}: the times look like a spreadsheet's day numbers; format them as dates such as \
             2026-01-31 08:00, or write {number}s if they are seconds"
        );
    }
    Ok(earliest)
}

pub fn read(row: &CsvRow, column: CsvColumn) -> Result<Option<TableTime>> {
    row.parse_with(column, |text| {
        if let Some(time) = date(text)? {
            return Ok(TableTime::Dated(time));
        }
        let number = row.with_decimal_point(text)?;
        match number.parse().ok().and_then(unix_time) {
            Some(_) if number.find("E+").is_some_and(|digits| digits <= 10) => {
                Err(format!("a spreadsheet has rounded the Unix time {text}; format its column as whole numbers"))
            }
            Some(time) => Ok(TableTime::Dated(time)),
            None => (number.parse().map(TableTime::Elapsed))
                .map_err(|_| format!("{text:?} is neither seconds from the beginning nor an RFC 3339 time")),
        }
    })
}

/// A date without an offset is in UTC.
fn date(text: &str) -> Result<Option<Time>, String> {
    if text.len() < 8 || text.parse::<f64>().is_ok() {
        return Ok(None);
    }
    let bare = text.trim_end_matches(" UTC");
    let written = |day: &str| {
        let timed = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
            .iter()
            .find_map(|clock| DateTime::strptime(format!("{day} {clock}"), bare).ok());
        timed.or_else(|| Date::strptime(day, bare).ok().map(DateTime::from)).filter(|date| date.year() > 1900)
    };
    let local = || match (
        bare.parse()
            .ok()
            .or_else(|| ["%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"].into_iter().find_map(written)),
        written("%m/%d/%Y").or(written("%d/%m/%Y")),
    ) {
        (None, Some(_)) => Err(format!(
            "{text:?} is ambiguous: with slashes the day or the month may come first; write it as 2026-01-31T08:00:00Z"
        )),
        (local, _) => Ok(local.and_then(|local| TimeZone::UTC.to_timestamp(local).ok()).map(Time::from)),
    };
    text.parse().map_or_else(|_| local(), |time| Ok(Some(time)))
}
