//! What the price lists say beside each offering's price: whose they are, how sure, and what else they sell.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{CapacityType, Price, Resources};
use crate::objects::{Sym, keys};

#[derive(Clone, Debug)]
pub struct Listing {
    pub region: Option<Sym>,
    pub currency: Sym,
    /// Of the built-in list, if it is among the price files.
    pub date: Option<Sym>,
    /// What a dollar of the built-in lists comes to in `currency`, if anything tells.
    pub dollar: Option<f64>,
    /// The region's prices over those of its cloud's first region, for a figure that is known only there.
    pub regional_ratio: f64,
    /// By a node's name in small letters.
    pub of_named_nodes: BTreeMap<Sym, NodeRates>,
    /// The last that matches a node counts.
    pub of_chosen_nodes: Vec<(NodeMatch, NodeRates)>,
}

impl Default for Listing {
    fn default() -> Self {
        Self {
            region: None,
            currency: "USD".into(),
            date: None,
            dollar: Some(1.0),
            regional_ratio: 1.0,
            of_named_nodes: BTreeMap::new(),
            of_chosen_nodes: Vec::new(),
        }
    }
}

/// How far a price can be relied on, the surest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PriceBasis {
    #[default]
    Listed,
    /// Worked out from other prices, for an offering that is known to exist.
    Derived,
    /// Derived, and launched only where no surer offering would do.
    Guessed,
    /// Derived for the nodes that are there, and never launched.
    Unsold,
}

impl PriceBasis {
    pub const ALL: [Self; 4] = [Self::Listed, Self::Derived, Self::Guessed, Self::Unsold];

    pub fn name(self) -> &'static str {
        match self {
            Self::Listed => "listed",
            Self::Derived => "derived",
            Self::Guessed => "guessed",
            Self::Unsold => "unsold",
        }
    }
}

/// What a list tells of a type beside its offerings.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PriceTerms {
    /// These three are shares of the on-demand price. The first is that of a whole month with GCP's sustained use.
    pub sustained: Option<f64>,
    pub commit_1y: Option<f64>,
    pub commit_3y: Option<f64>,
    /// The share of its spot instances that the cloud takes back in a month.
    pub reclaimed_a_month: Option<f64>,
    pub windows_licence: Option<Price>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeMatch {
    /// A NodePool or a node group.
    Pool(Sym),
    /// Without a value, any value matches.
    Label(Sym, Option<Sym>),
    /// Any node that nothing else prices.
    Unpriced,
}

/// The price of a node by what it has, and not by its type.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NodeRates {
    pub on_demand: Rates,
    /// Without these, a spot node costs the same.
    pub spot: Option<Rates>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rates {
    pub node: Price,
    pub cpu: Price,
    pub gib: Price,
    pub gpu: Price,
}

impl NodeRates {
    pub(super) fn of(&self, capacity_type: CapacityType, capacity: &Resources) -> Price {
        let rates = self.spot.filter(|_| capacity_type == CapacityType::Spot).unwrap_or(self.on_demand);
        let gpus = capacity.get(*keys::NVIDIA_GPU).saturating_add(capacity.get("amd.com/gpu".into()));
        let amounts = [capacity.cpu as f64 / 1e3, capacity.memory as f64 / f64::from(1 << 30), gpus as f64];
        let parts =
            [rates.cpu, rates.gib, rates.gpu].into_iter().zip(amounts).map(|(rate, amount)| rate.scaled(amount));
        (rates.node + parts.sum()).min(Price::HIGHEST)
    }
}
