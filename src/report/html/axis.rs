//! Scales with round ticks.

use super::number;
use crate::objects::Span;

pub struct Axis {
    low: f64,
    high: f64,
    pub ticks: Vec<(f64, String)>,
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

    /// Seconds from the beginning.
    pub fn elapsed(seconds: f64) -> Self {
        const DAY: i64 = 86_400;
        let short = [1, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400, 21_600, 43_200];
        let mut steps = short.into_iter().chain([1, 2, 5, 10, 30, 60, 100, 365].map(|days| days * DAY));
        let step = steps.find(|&step| step as f64 * 6.0 >= seconds).unwrap_or(730 * DAY);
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
