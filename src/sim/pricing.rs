//! How far a cost can be trusted: what it leaves out for want of a price, and how much of it is derived.

use serde::{Deserialize, Serialize};

use super::picture::State;
use crate::cluster::{Cost, Price, PriceSource, Purchase};
use crate::objects::{Span, Sym};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CostStatus {
    #[default]
    Complete,
    /// The real cost is higher.
    Partial,
    /// Its zero means nothing.
    Unknown,
}

impl CostStatus {
    pub fn new(lacks_prices: bool, is_above_zero: bool) -> Self {
        match (lacks_prices, is_above_zero) {
            (false, _) => Self::Complete,
            (true, true) => Self::Partial,
            (true, false) => Self::Unknown,
        }
    }
}

/// Kept beside a state's costs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PriceTally {
    /// Since the beginning, also those that are gone.
    pub unpriced_nodes: u64,
    pub unpriced_micros: i128,
    /// Members of a fleet that have neither a snapshot nor a price.
    pub unpriced_clusters: u64,
    pub derived_per_hour: Price,
    pub derived_cost: Cost,
}

impl PriceTally {
    /// `unpriced` nodes were there throughout.
    pub fn after(self, span: Span, unpriced: i64) -> Self {
        let unpriced_micros = self.unpriced_micros + i128::from(unpriced) * i128::from(span.as_micros());
        Self { unpriced_micros, derived_cost: self.derived_cost + self.derived_per_hour * span, ..self }
    }

    pub fn add(&mut self, other: Self) {
        self.unpriced_nodes += other.unpriced_nodes;
        self.unpriced_micros += other.unpriced_micros;
        self.unpriced_clusters += other.unpriced_clusters;
        self.derived_per_hour += other.derived_per_hour;
        self.derived_cost += other.derived_cost;
    }
}

pub fn derived_price(bought: Purchase) -> Price {
    bought.price.filter(|_| bought.source == PriceSource::Derived).unwrap_or_default()
}

impl State {
    pub fn hourly_status(&self) -> CostStatus {
        CostStatus::new(self.unpriced_nodes > 0 || self.tally.unpriced_clusters > 0, self.cost_per_hour > Price::ZERO)
    }

    pub fn total_status(&self) -> CostStatus {
        let is_above_zero = self.total_cost > Cost::ZERO || self.cost_per_hour > Price::ZERO;
        CostStatus::new(self.tally.unpriced_nodes + self.tally.unpriced_clusters > 0, is_above_zero)
    }
}

/// Its fields stand beside the costs of every answer. Sweeps store it, so a field may be added and none may change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pricing {
    pub currency: Sym,
    #[serde(rename = "costStatus")]
    pub status: CostStatus,
    pub unpriced_nodes: u64,
    pub unpriced_node_hours: f64,
    pub unpriced_clusters: u64,
    pub derived_share: f64,
}

impl Default for Pricing {
    fn default() -> Self {
        let (status, unpriced_nodes, unpriced_node_hours, unpriced_clusters, derived_share) = Default::default();
        Self { currency: "USD".into(), status, unpriced_nodes, unpriced_node_hours, unpriced_clusters, derived_share }
    }
}

fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole * 1e6).round() / 1e6 } else { 0.0 }
}

impl Pricing {
    /// Of the cost an hour.
    pub fn of_moment(state: &State, currency: Sym) -> Self {
        Self {
            currency,
            status: state.hourly_status(),
            unpriced_nodes: state.unpriced_nodes as u64,
            unpriced_node_hours: 0.0,
            unpriced_clusters: state.tally.unpriced_clusters,
            derived_share: share(state.tally.derived_per_hour.as_f64(), state.cost_per_hour.as_f64()),
        }
    }

    /// Of the cost since the beginning.
    pub fn of_run(end: &State, currency: Sym) -> Self {
        Self {
            status: end.total_status(),
            unpriced_nodes: end.tally.unpriced_nodes,
            unpriced_node_hours: end.tally.unpriced_micros as f64 / Span::hours(1).as_micros() as f64,
            derived_share: share(end.tally.derived_cost.as_f64(), end.total_cost.as_f64()),
            ..Self::of_moment(end, currency)
        }
    }

    pub fn of_nodes(nodes: impl IntoIterator<Item = Purchase>, currency: Sym) -> Self {
        let mut state = State::default();
        for bought in nodes {
            state.unpriced_nodes += i64::from(bought.price.is_none());
            state.cost_per_hour += bought.price.unwrap_or_default();
            state.tally.derived_per_hour += derived_price(bought);
        }
        Self::of_moment(&state, currency)
    }

    /// The worst of several runs in each respect.
    pub fn worst(all: impl IntoIterator<Item = Self>) -> Self {
        let worse = |one: Self, other: Self| Self {
            currency: one.currency,
            status: one.status.max(other.status),
            unpriced_nodes: one.unpriced_nodes.max(other.unpriced_nodes),
            unpriced_node_hours: one.unpriced_node_hours.max(other.unpriced_node_hours),
            unpriced_clusters: one.unpriced_clusters.max(other.unpriced_clusters),
            derived_share: one.derived_share.max(other.derived_share),
        };
        all.into_iter().reduce(worse).unwrap_or_default()
    }

    pub fn is_complete(&self) -> bool {
        self.status == CostStatus::Complete
    }

    /// Whether the difference of two runs' costs is a real one. Unpriced nodes that both have alike cancel out.
    pub fn compares_with(&self, other: &Self) -> bool {
        let lack = |own: &Self| (own.status, own.unpriced_nodes, own.unpriced_node_hours, own.unpriced_clusters);
        let is_counted = self.is_complete() || self.unpriced_nodes + self.unpriced_clusters > 0;
        self.currency == other.currency && self.status != CostStatus::Unknown && is_counted && lack(self) == lack(other)
    }
}
