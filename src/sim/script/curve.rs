//! Values over the time of a run.

use std::sync::Arc;

use crate::objects::Span;

/// Steps, each in force from its instant.
#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    /// By time, and never empty.
    steps: Arc<[(Span, f64)]>,
    /// After this it begins again. All its steps lie within.
    period: Option<Span>,
}

/// What a demand is multiplied by.
#[derive(Clone, Debug)]
pub enum Factor {
    Steps(Curve),
    /// By so much an hour, at the end of each hour.
    Growth(f64),
}

const HOUR: Span = Span::hours(1);

impl Curve {
    pub fn new(steps: Vec<(Span, f64)>, period: Option<Span>) -> Self {
        debug_assert!(!steps.is_empty() && steps.is_sorted_by_key(|step| step.0));
        Self { period: period.filter(|_| steps.len() > 1 || steps[0].0 > Span::ZERO), steps: steps.into() }
    }

    pub fn flat(value: f64) -> Self {
        Self::new(vec![(Span::ZERO, value)], None)
    }

    /// When the present period began, and how many of its steps have come.
    fn place(&self, elapsed: Span) -> (Span, usize) {
        let within = self.period.map_or(elapsed, |period| Span::micros(elapsed.as_micros() % period.as_micros()));
        (Span::micros(elapsed.as_micros() - within.as_micros()), self.steps.partition_point(|step| step.0 <= within))
    }

    /// `None` before its first step.
    pub fn at(&self, elapsed: Span) -> Option<f64> {
        match self.place(elapsed) {
            (Span::ZERO, 0) => None,
            (_, 0) => self.steps.last().map(|step| step.1),
            (_, past) => Some(self.steps[past - 1].1),
        }
    }

    pub fn next_step(&self, elapsed: Span) -> Option<Span> {
        let (began, past) = self.place(elapsed);
        self.steps.get(past).map(|step| began + step.0).or(self.period.map(|period| began + period + self.steps[0].0))
    }
}

impl Factor {
    pub fn at(&self, elapsed: Span) -> f64 {
        match self {
            Self::Steps(curve) => curve.at(elapsed).unwrap_or(1.0),
            Self::Growth(hourly) => libm::pow(*hourly, (elapsed.as_micros() / HOUR.as_micros()) as f64).min(1e12),
        }
    }

    pub fn next_step(&self, elapsed: Span) -> Option<Span> {
        match self {
            Self::Steps(curve) => curve.next_step(elapsed),
            Self::Growth(_) => Some(HOUR * (elapsed.as_micros() / HOUR.as_micros() + 1)),
        }
    }
}
