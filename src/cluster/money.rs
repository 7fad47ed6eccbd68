//! Prices and what they add up to, as integers, so that sums are exact in any order.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Neg, Sub, SubAssign};

use serde::{Serialize, Serializer};

use crate::objects::Span;

/// Billionths of the currency for each hour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Price(i64);

/// A price held over time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost(i128);

const BILLION: f64 = 1e9;
const HIGHEST: f64 = 100_000.0;

impl Price {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(BILLION as i64);
    pub const HIGHEST: Self = Self((HIGHEST * BILLION) as i64);

    pub fn per_hour(amount: f64) -> Result<Self, String> {
        match (0.0..=HIGHEST).contains(&amount) {
            true => Ok(Self((amount * BILLION).round() as i64)),
            false => Err(format!("{amount} is not a price between 0 and {HIGHEST} an hour")),
        }
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64 / BILLION
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor).round().min(1e18) as i64)
    }

    /// Rounded down, so that parts never add up to more than the whole.
    pub fn part(self, part: i64, whole: i64) -> Self {
        Self((i128::from(self.0) * i128::from(part)).checked_div(whole.into()).unwrap_or(0) as i64)
    }

    /// Over the 730 hours of an average month.
    pub fn monthly(self) -> Cost {
        self * Span::hours(730)
    }
}

impl Cost {
    pub const ZERO: Self = Self(0);

    pub fn scaled(self, factor: f64) -> Self {
        if factor == 1.0 { self } else { Self((self.0 as f64 * factor) as i128) }
    }

    /// 0 if `whole` is.
    pub fn ratio(self, whole: Self) -> f64 {
        if whole.0 == 0 { 0.0 } else { self.0 as f64 / whole.0 as f64 }
    }

    /// Without what is less than a billionth, which no figure shows.
    pub fn as_shown(self) -> Self {
        Self(self.0 - self.0 % i128::from(Span::hours(1).as_micros()))
    }

    /// The steady price that comes to this over `span`.
    pub fn over(self, span: Span) -> Option<Price> {
        self.0.checked_div(span.as_micros().into()).map(|price| Price(price as i64))
    }

    pub fn as_f64(self) -> f64 {
        (self.0 / i128::from(Span::hours(1).as_micros())) as f64 / BILLION
    }
}

impl Mul<Span> for Price {
    type Output = Cost;

    fn mul(self, span: Span) -> Cost {
        Cost(i128::from(self.0) * i128::from(span.as_micros()))
    }
}

macro_rules! amount {
    ($type:ident, $decimals:literal) => {
        impl Add for $type {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl Neg for $type {
            type Output = Self;

            fn neg(self) -> Self {
                Self(-self.0)
            }
        }

        impl Sub for $type {
            type Output = Self;

            fn sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl AddAssign for $type {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl SubAssign for $type {
            fn sub_assign(&mut self, other: Self) {
                *self = *self - other;
            }
        }

        impl Sum for $type {
            fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
                amounts.fold(Self(0), Add::add)
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_f64(self.as_f64())
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:.*}", f.precision().unwrap_or($decimals), self.as_f64())
            }
        }
    };
}

amount!(Price, 4);
amount!(Cost, 2);
