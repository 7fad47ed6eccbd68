//! Scales with round ticks.

use super::number;
use crate::objects::{Span, Time};

pub struct Axis {
    low: f64,
    high: f64,
    pub ticks: Vec<(f64, String)>,
}

/// The first tick of each day has its date.
fn dates(began: Time, seconds: f64, step: Span) -> Vec<(f64, String)> {
    let (first, mut day) = (began.floor(step), None);
    let times = (0..).map(|ticks| first + step * ticks).skip_while(|&time| time < began);
    let tick = |time: Time| {
        let is_new_day = day.replace(time.floor(Span::hours(24))) != day;
        let form = match step {
            _ if step >= Span::hours(24 * 60) => "%b %Y",
            _ if step >= Span::hours(24) => "%-d %b",
            _ if step < Span::minutes(1) => "%H:%M:%S",
            _ if is_new_day => "%H:%M\n%-d %b",
            _ => "%H:%M",
        };
        ((time - began).as_seconds_f64(), time.timestamp().strftime(form).to_string())
    };
    times.take_while(|&time| (time - began).as_seconds_f64() <= seconds).map(tick).collect()
}

impl Axis {
    /// From the round number below the values to the one above them.
    pub fn around(values: impl Iterator<Item = f64> + Clone) -> Self {
        let finite = values.filter(|value| value.is_finite());
        let (low, high) =
            (finite.clone().reduce(f64::min).unwrap_or(0.0), finite.clone().reduce(f64::max).unwrap_or(0.0));
        let high = if high - low > 1e-9 * high.abs().max(1.0) { high } else { low + (low.abs() / 10.0).max(1.0) };
        let least = ((high - low) / 5.0).max(f64::from(finite.clone().all(|value| value.fract() == 0.0)));
        let power = libm::floor(libm::log10(least));
        let step = [1.0, 2.0, 5.0, 10.0].map(|it| it * libm::pow(10.0, power)).into_iter().find(|&step| step >= least);
        let step = step.unwrap_or(least);
        let (first, last) = ((low / step).floor() as i64, (high / step).ceil() as i64);
        let decimals = (-libm::log10(step) - 1e-9).ceil().max(0.0) as usize;
        let ticks = (first..=last).map(|at| at as f64 * step).map(|value| (value, number(value, decimals)));
        Self { low: first as f64 * step, high: last as f64 * step, ticks: ticks.collect() }
    }

    /// Seconds from the beginning. If it is known when that was, the ticks are dates and times in UTC.
    pub fn elapsed(seconds: f64, began: Option<Time>) -> Self {
        const DAY: i64 = 86_400;
        let short = [1, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400, 21_600, 43_200];
        let mut steps = short.into_iter().chain([1, 2, 5, 10, 30, 60, 100, 365].map(|days| days * DAY));
        let step = steps.find(|&step| step as f64 * 5.0 >= seconds).unwrap_or(730 * DAY);
        if let Some(began) = began {
            return Self { low: 0.0, high: seconds.max(1.0), ticks: dates(began, seconds, Span::seconds(step)) };
        }
        let label = |at: i64| match at {
            0 => "0".into(),
            _ if step >= DAY => format!("{}d", at / DAY),
            _ => Span::seconds(at).to_string(),
        };
        let ticks = (0..=seconds as i64 / step).map(|at| ((at * step) as f64, label(at * step)));
        Self { low: 0.0, high: seconds.max(1.0), ticks: ticks.collect() }
    }

    /// From 0 to 100.
    pub fn place(&self, value: f64) -> f64 {
        100.0 * (value - self.low) / (self.high - self.low)
    }
}
