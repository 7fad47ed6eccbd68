//! Whether the user's prices and the built-in ones are of one level, where both are in use.
//!
//! If they are not, Karpenter would "save" by moving to whichever types were left uncorrected.

use super::built_in::ListPrices;
use super::kin::median;
use super::sheet::PriceSheets;
use super::site::Site;
use crate::diagnostics::{Code, Warning, counted, some_of};
use crate::objects::Sym;

/// Prices that differ by less are the same but for rounding and age.
const SAME: f64 = 0.01;
/// Corrections within this share of their median have one cause, such as a discount.
const ALIKE: f64 = 0.05;
/// No discount or tax is outside this. Such a price is there to steer a choice.
const PLAUSIBLE: std::ops::RangeInclusive<f64> = 0.4..=2.0;

/// The user's on-demand prices over the list's.
pub struct Corrections {
    ratios: Vec<(Sym, f64)>,
    pub median: Option<f64>,
}

impl Corrections {
    pub fn of(own: &PriceSheets, list: &ListPrices) -> Self {
        let ratio = |name: Sym| Some((name, own[&name].on_demand()?.as_f64() / list.get(&name)?.on_demand.as_f64()));
        let ratios = Vec::from_iter(own.keys().copied().filter_map(ratio));
        Self { median: median(&mut Vec::from_iter(ratios.iter().map(|&(_, ratio)| ratio))), ratios }
    }

    /// What the types that the files leave out are multiplied by, if anything.
    pub fn factor(&self, site: &Site, is_other_currency: bool, warnings: &mut Vec<Warning>) -> Option<f64> {
        let (median, count) = (self.median?, counted(self.ratios.len(), "type"));
        let percent = |ratio: f64| format!("{:+.0}%", (ratio - 1.0) * 100.0);
        let alike = self.ratios.iter().filter(|(_, ratio)| (ratio / median - 1.0).abs() <= ALIKE).count();
        let is_corrected = |name: &Sym| self.ratios.iter().any(|(corrected, _)| corrected == name);
        let covers_nodes = !site.types_in_use.is_empty() && site.types_in_use.iter().all(is_corrected);
        let is_level = alike * 4 >= self.ratios.len() * 3 && (alike > 1 || covers_nodes) && PLAUSIBLE.contains(&median);
        if is_other_currency || (is_level && (median - 1.0).abs() > SAME) {
            let message = format!(
                "Your prices for {count} are {median:.3} times the built-in list's, so its other types are scaled alike."
            );
            warnings.push(Warning::new(Code::PriceLevelFollowed, message));
            return Some(median);
        }
        let differing = self.ratios.iter().filter(|(_, ratio)| (ratio - 1.0).abs() > SAME);
        let differing = some_of(differing.map(|&(name, ratio)| format!("{name} {}", percent(ratio))));
        if !differing.is_empty() {
            let message = format!(
                "Your prices differ from the built-in list's ({differing}), and its other types keep theirs, so a saving may \
                 come from the two levels alone. `sandtable prices --csv FILE` writes all prices, to correct them alike."
            );
            warnings.push(Warning::new(Code::PriceLevelsMixed, message));
        }
        None
    }
}
