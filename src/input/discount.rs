//! A discount, as scenarios write it.

use serde::{Deserialize, Deserializer};

use crate::objects::{parse_scalar, scalar_schema};

/// The share taken off a price: `0.6` or `60%`.
#[derive(Clone, Copy, Debug)]
pub struct Discount(pub f64);

impl Default for Discount {
    fn default() -> Self {
        Self(0.6)
    }
}

impl<'de> Deserialize<'de> for Discount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_scalar(deserializer, "a share such as 0.6 or 60%", |text| {
            let share = text
                .strip_suffix('%')
                .map_or(text.parse(), |percent| percent.trim().parse().map(|percent: f64| percent / 100.0));
            share
                .ok()
                .filter(|share| (0.0..1.0).contains(share))
                .map(Self)
                .ok_or(format!("{text:?} is not a share below 1, such as 0.6 or 60%"))
        })
    }
}

scalar_schema!(Discount, "a share such as 0.6 or 60%");
