//! A scenario's `demand`. The comments become the schema's descriptions.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::objects::{Quantity, Span, Sym, scalar_serde};
use crate::sim::script::{Curve, Factor};

const LARGEST_FACTOR: f64 = 1000.0;
pub const MONTH: Span = Span::hours(730);

/// For one workload, for a namespace, or for all.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[serde(expecting = "a demand such as {workload: shop/web, factor: 2}")]
pub struct WrittenDemand {
    pub workload: Option<String>,
    pub kind: Option<Sym>,
    pub namespace: Option<Sym>,
    /// Whose `cpu` and `memory` these are.
    pub container: Option<Sym>,
    /// Of all its pods together.
    pub cpu: Option<Steps<Quantity>>,
    pub memory: Option<Steps<Quantity>>,
    /// By the name of a Pods, Object or External metric, or of a trigger of KEDA.
    pub metrics: BTreeMap<String, Steps<Quantity>>,
    /// Of today's demand.
    pub factor: Option<Steps<f64>>,
    /// The steps begin again after this, such as 24h.
    pub repeat: Option<Span>,
    pub growth: Option<Growth>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "one value, or steps of a time and a value, such as [[0s, 2], [90s, 4.5]]")]
pub enum Steps<T> {
    Flat(T),
    Timed(Vec<(Span, T)>),
}

impl<T: Copy> Steps<T> {
    pub(super) fn curve(&self, period: Option<Span>, value: fn(T) -> Result<f64>) -> Result<Curve> {
        let steps = match self {
            Self::Flat(only) => return value(*only).map(Curve::flat),
            Self::Timed(steps) => steps,
        };
        ensure!(!steps.is_empty(), "it has no step");
        if let Some(pair) = steps.windows(2).find(|pair| pair[1].0 <= pair[0].0) {
            anyhow::bail!("the times must rise, and {} follows {}", pair[1].0, pair[0].0);
        }
        if let Some(period) = period {
            ensure!(period >= Span::minutes(1), "repeat must be 1m or more");
            ensure!(steps.iter().all(|step| step.0 < period), "every step must come before repeat, at {period}");
        }
        Ok(Curve::new(steps.iter().map(|&(at, own)| Ok((at, value(own)?))).collect::<Result<_>>()?, period))
    }
}

pub fn checked_factor(factor: f64) -> Result<f64> {
    ensure!((0.0..=LARGEST_FACTOR).contains(&factor), "{factor} is not a factor from 0 to {LARGEST_FACTOR}");
    Ok(factor)
}

/// A compound rate: `5%` a month, or `60%/year`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Growth {
    percent: f64,
    period: (&'static str, Span),
}

const PERIODS: [(&str, Span); 5] = [
    ("month", MONTH),
    ("day", Span::hours(24)),
    ("week", Span::hours(168)),
    ("quarter", Span::hours(3 * 730)),
    ("year", Span::hours(12 * 730)),
];

impl Growth {
    /// What it multiplies by in this time.
    pub fn over(self, span: Span) -> f64 {
        libm::pow(1.0 + self.percent / 100.0, span.as_seconds_f64() / self.period.1.as_seconds_f64())
    }

    pub(super) fn factor(self) -> Factor {
        Factor::Growth(self.over(Span::hours(1)))
    }
}

impl FromStr for Growth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = || {
            let (number, rest) = text.split_once('%')?;
            let name = rest.rsplit(['/', ' ']).next().filter(|name| !name.is_empty()).unwrap_or("month");
            let period = PERIODS.into_iter().find(|(own, _)| own.eq_ignore_ascii_case(name))?;
            let percent =
                number.trim().replace(',', ".").parse().ok().filter(|own| (-99.0..=10_000.0).contains(own))?;
            Some(Self { percent, period })
        };
        read().ok_or_else(|| format!("{text:?} is not a rate such as 5%, which is for a month, or 60%/year"))
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}% a {}", self.percent, self.period.0)
    }
}

scalar_serde!(Growth, "a rate such as 5%, which is for a month, or 60%/year");
