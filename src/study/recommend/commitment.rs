//! The savings plan that costs least over the replayed hours.

use serde::Serialize;

use crate::cluster::{Cost, Price};
use crate::study::finished::Finished;

/// Commitments are tried in steps of a cent an hour.
const STEPS_IN_ONE: i64 = 100;
/// About what a year's flexible commitment takes off general-purpose machines on the three clouds.
const USUAL_DISCOUNT: f64 = 0.25;

/// Beside the commitments that the scenario has.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SavingsPlanAdvice {
    /// For an hour.
    pub commitment: Price,
    pub discount: f64,
    #[serde(rename = "discountAssumed")]
    pub is_assumed: bool,
    pub monthly_saving: Cost,
}

impl SavingsPlanAdvice {
    /// `None` where none gains. Without `discount`, it is that of the scenario's own plan, or else a usual one.
    pub fn size(run: &Finished, discount: Option<f64>) -> Option<Self> {
        let history = run.bill_history().filter(|_| run.pricing.is_complete())?;
        let tariff = history.tariff();
        let known = discount.or(tariff.terms.savings_plans.last().map(|plan| plan.discount.0));
        let discount = known.or(tariff.cloud.rules().has_regions().then_some(USUAL_DISCOUNT))?;
        let price = |steps| Price::ONE.part(steps, STEPS_IN_ONE);
        let bill =
            |steps| history.under(tariff.with_savings_plan(price(steps), discount)).monthly(run.typical_stretch());
        // Each further cent is used in no more hours than the one before, so the bill falls and then rises.
        let peak = history.list_rates().into_iter().map(|(_, rate)| rate).max()?;
        let (mut low, mut high) = (0, (peak.as_f64() * STEPS_IN_ONE as f64).ceil() as i64);
        while low < high {
            let middle = (low + high) / 2;
            (low, high) = if bill(middle + 1)? < bill(middle)? { (middle + 1, high) } else { (low, middle) };
        }
        let monthly_saving = bill(0)? - bill(low)?;
        (low > 0).then_some(Self { commitment: price(low), discount, is_assumed: known.is_none(), monthly_saving })
    }
}
