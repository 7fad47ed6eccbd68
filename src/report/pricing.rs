//! Money in words. An amount that lacks some prices says so where it stands.

use std::fmt::Display;

use crate::diagnostics::counted;
use crate::sim::pricing::{CostStatus, Pricing};

impl CostStatus {
    /// For a table: `12.30`, `12.30+` or `unknown`.
    pub fn cell(self, amount: impl Display) -> String {
        match self {
            Self::Complete => amount.to_string(),
            Self::Partial => format!("{amount}+"),
            Self::Unknown => "unknown".into(),
        }
    }
}

impl Pricing {
    /// For a sentence: `12.30 USD`, `at least 12.30 USD` or `an unknown amount`.
    pub fn amount(&self, amount: impl Display) -> String {
        match self.status {
            CostStatus::Complete => format!("{amount} {}", self.currency),
            CostStatus::Partial => format!("at least {amount} {}", self.currency),
            CostStatus::Unknown => "an unknown amount".into(),
        }
    }

    /// For a figure that stands alone: `12.30 USD`, `12.30+ USD` or `unknown`.
    pub fn figure(&self, amount: impl Display) -> String {
        let cell = self.status.cell(amount);
        if self.is_unknown() { cell } else { format!("{cell} {}", self.currency) }
    }

    pub fn is_unknown(&self) -> bool {
        self.status == CostStatus::Unknown
    }

    /// What has to follow a headline. Nothing if every price is a listed one.
    pub fn caveats(&self) -> Vec<String> {
        let counts = [(self.unpriced_nodes, "node"), (self.unpriced_clusters, "cluster")];
        let lacking =
            counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| counted(count as usize, noun));
        let lacking = Vec::from_iter(lacking).join(" and ");
        let lacking = if lacking.is_empty() { "some nodes" } else { &lacking };
        let mut sentences = Vec::from_iter(match self.status {
            CostStatus::Complete => None,
            CostStatus::Partial => Some(format!("Costs leave out {lacking} without a price.")),
            CostStatus::Unknown => Some(format!("The cost is unknown, with {lacking} unpriced.")),
        });
        if self.derived_share > 0.0 {
            let percent = format!("{:.0}%", 100.0 * self.derived_share);
            let share = if percent == "0%" { "Under 1%" } else { &percent };
            sentences.push(format!("{share} of the nodes' cost rests on derived prices."));
        }
        sentences
    }

    /// The headline, and then its caveats.
    pub fn qualify(&self, headline: impl Display) -> String {
        [vec![headline.to_string()], self.caveats()].concat().join(" ")
    }
}
