//! Figures that hold from one change to the next, summed over time.

use crate::cluster::{Cost, Price};
use crate::objects::{Span, Time};

/// A count of zero or more.
#[derive(Clone, Copy, Debug, Default)]
pub struct Level {
    pub value: i64,
    since: Time,
    area: i128,
    /// Of the values that lasted for some time.
    pub peak: i64,
    pub above_zero: Span,
    pub first_above_zero: Option<Time>,
    pub last_above_zero: Option<Time>,
}

impl Level {
    pub fn set(&mut self, at: Time, value: i64) {
        if self.value > 0 && at > self.since {
            self.area += i128::from(self.value) * i128::from((at - self.since).as_micros());
            (self.peak, self.above_zero) = (self.peak.max(self.value), self.above_zero + (at - self.since));
            (self.first_above_zero, self.last_above_zero) = (self.first_above_zero.or(Some(self.since)), Some(at));
        }
        (self.value, self.since) = (value, at);
    }

    pub fn add(&mut self, at: Time, more: i64) {
        self.set(at, self.value.saturating_add(more));
    }

    pub fn closed(mut self, end: Time) -> Self {
        self.add(end, 0);
        Self { peak: self.peak.max(self.value), ..self }
    }

    /// The count times the seconds.
    pub fn seconds(&self) -> f64 {
        self.area as f64 / 1e6
    }

    pub fn mean(&self, duration: Span) -> f64 {
        if duration > Span::ZERO { self.area as f64 / duration.as_micros() as f64 } else { self.value as f64 }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Meter {
    pub rate: Price,
    since: Time,
    total: Cost,
}

impl Meter {
    pub fn set(&mut self, at: Time, rate: Price) {
        *self = Self { rate, since: at, total: self.total(at) };
    }

    pub fn add(&mut self, at: Time, more: Price) {
        self.set(at, self.rate + more);
    }

    /// The total, which then begins anew.
    pub fn take(&mut self, at: Time) -> Cost {
        self.set(at, self.rate);
        std::mem::take(&mut self.total)
    }

    pub fn total(&self, at: Time) -> Cost {
        self.total + self.rate * (at - self.since)
    }
}
