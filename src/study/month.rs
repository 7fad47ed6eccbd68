//! What a month costs, going by a run that may have begun unsettled.

use serde::Serialize;

use super::bill::BillHistory;
use super::finished::Finished;
use crate::cluster::{Cost, Price};
use crate::objects::{Span, Time};
use crate::sim::picture::as_seconds;

/// A cost that keeps within this share of its last value has settled.
const BAND: f64 = 0.01;

/// Of a run whose load stays as it begins.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Settled {
    /// From when on the cost has kept to it.
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    pub since: Span,
    pub cost_per_hour: Price,
}

impl Finished {
    /// `None` for a fleet.
    pub fn bill_history(&self) -> Option<&BillHistory> {
        self.bill_histories.first().filter(|_| self.fleet.is_none())
    }

    pub fn settled(&self) -> Option<Settled> {
        let (last, history) = (self.outcome.end.cost_per_hour, self.bill_history()?);
        let is_apart = |price: Price| (price - last).as_f64().abs() > BAND * last.as_f64();
        let rates = history.list_rates();
        let since = rates.iter().rposition(|&(_, price)| is_apart(price)).and_then(|at| rates.get(at + 1));
        let since = since.map_or(Span::ZERO, |&(time, _)| time - self.outcome.began);
        (since <= self.settling_time?).then_some(Settled { since, cost_per_hour: last })
    }

    /// The part of the run that stands for a month: all of it, or under a steady load what follows the settling.
    pub fn typical_stretch(&self) -> [Time; 2] {
        [self.settling_time.unwrap_or_default(), self.outcome.end.elapsed].map(|elapsed| self.outcome.began + elapsed)
    }

    /// At the rate of the typical stretch.
    pub fn monthly_bill(&self) -> Cost {
        self.bill_history().and_then(|history| history.monthly(self.typical_stretch())).unwrap_or(self.bill.monthly)
    }

    pub fn month_basis(&self) -> MonthBasis {
        let [from, to] = self.typical_stretch();
        match from > self.outcome.began {
            true => MonthBasis::Last { lasting: to - from },
            false => MonthBasis::Mean,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(tag = "of", rename_all = "camelCase")]
pub enum MonthBasis {
    #[default]
    Mean,
    Last {
        #[serde(rename = "seconds", serialize_with = "as_seconds")]
        lasting: Span,
    },
}
