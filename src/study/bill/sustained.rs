//! GCP's sustained-use discounts, by Compute Engine's guide to them.
//!
//! A month's use of one machine series is stacked in layers, whichever machines made it up. A layer gets cheaper with
//! each quarter of the month that it lasts. Less than a month is taken for a sample of a month that goes on like it,
//! as a cluster's does; billed by itself, a day would earn nothing, and its monthly figure would be too high.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::cluster::{Cost, Price, PriceSource, Purchase};
use crate::input::bill::Tariff;
use crate::objects::Span;

const MONTH: Span = Span::hours(730);
/// The discount in each quarter of the month, as a multiple of that for the whole month.
const QUARTERS: [f64; 4] = [0.0, 2.0 / 3.0, 4.0 / 3.0, 2.0];

/// The month so far.
#[derive(Clone, Default)]
pub struct SustainedUse {
    length: Span,
    series: BTreeMap<&'static str, SeriesUse>,
}

#[derive(Clone, Default)]
struct SeriesUse {
    /// For how long each mean cost an hour has held.
    levels: BTreeMap<Reverse<Price>, Span>,
    /// What each would be credited if all use lasted the whole month.
    most: BTreeMap<Purchase, Cost>,
}

impl SustainedUse {
    /// Takes one hour's costs that no commitment has covered.
    pub fn add(&mut self, tariff: &Tariff, costs: Vec<(Purchase, Cost)>, length: Span) {
        self.length = self.length + length;
        let mut totals = BTreeMap::<_, Cost>::new();
        for (bought, cost) in costs {
            let Some((series, discount)) = full_discount(tariff, bought) else { continue };
            *self.series.entry(series).or_default().most.entry(bought).or_default() += cost.scaled(discount);
            *totals.entry(series).or_default() += cost;
        }
        for (series, total) in totals {
            if let Some(level) = total.over(length) {
                let time = self.series.entry(series).or_default().levels.entry(Reverse(level)).or_default();
                *time = *time + length;
            }
        }
    }

    pub fn has_whole_month(&self) -> bool {
        self.length >= MONTH
    }

    pub fn credits(self) -> impl Iterator<Item = (Purchase, Cost)> {
        self.series.into_values().flat_map(move |series| {
            let earned = series.earned(self.length);
            series.most.into_iter().map(move |(bought, most)| (bought, most.scaled(earned)))
        })
    }
}

/// Its series, and its discount for a whole month.
fn full_discount(tariff: &Tariff, bought: Purchase) -> Option<(&'static str, f64)> {
    let name = bought
        .instance_type
        .filter(|_| tariff.terms.sustained_use != Some(false) && bought.source != PriceSource::Fixed)?;
    let rate = tariff.catalog.types[tariff.catalog.find(name)?].terms.sustained.filter(|&rate| rate < 1.0)?;
    Some((tariff.series_of(name)?.0, 1.0 - rate))
}

impl SeriesUse {
    /// The share of the full discount that its layers have earned.
    fn earned(&self, month: Span) -> f64 {
        let (mut used, mut earned, mut lasted) = (0.0, 0.0, 0.0);
        let below = self.levels.keys().skip(1).map(|level| level.0).chain([Price::ZERO]);
        for ((Reverse(level), time), next) in self.levels.iter().zip(below) {
            lasted += time.as_seconds_f64() / month.as_seconds_f64();
            let within = |quarter: usize| (lasted - quarter as f64 / 4.0).clamp(0.0, 0.25);
            let height = (*level - next).as_f64();
            used += height * lasted;
            earned += height * (0..4).map(|quarter| within(quarter) * QUARTERS[quarter]).sum::<f64>();
        }
        if used > 0.0 { earned / used } else { 0.0 }
    }
}
