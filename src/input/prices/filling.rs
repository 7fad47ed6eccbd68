//! Fills in from the built-in list what the user's files leave open: types, spot prices and terms.

use rustc_hash::FxHashMap;

use super::built_in::{self, ListPrice, ListPrices, Region};
use super::kin::{self, Medians};
use super::sheet::{PriceSheet, PriceSheets, Specification};
use super::site::Site;
use crate::cloud::{Cloud, Hardware};
use crate::cluster::{CapacityType, PriceBasis, PriceTerms};
use crate::input::discount::Discount;
use crate::objects::Sym;

/// A region's list, with what can be derived for the types that it lacks.
pub struct Reference {
    pub region: &'static Region,
    pub prices: ListPrices,
    /// Of those that the list lacks.
    bases: FxHashMap<Sym, PriceBasis>,
    /// Of types that no table has.
    pub sizes: FxHashMap<Sym, Hardware>,
    /// Its prices over those of the cloud's first region.
    pub ratio: f64,
}

impl Reference {
    pub fn of(region: &'static Region, site: &Site) -> Self {
        let (listed, first) = (region.prices(), Region::first_of(region.cloud).unwrap_or(region).prices());
        let (ratios, families) = (Medians::of_ratios(listed, first), site.families_in_use());
        let ratio = ratios.of_all().unwrap_or(1.0);
        let mut all =
            Self { region, prices: ListPrices::new(), bases: FxHashMap::default(), sizes: FxHashMap::default(), ratio };
        for &name in built_in::hardware(region.cloud).keys() {
            if let Some(&price) = listed.get(&name) {
                all.prices.insert(site.spelling_of(name), price);
            } else if let Some(there) = first.get(&name).filter(|_| region.cloud == Cloud::Aws) {
                // AWS's other regions have an older list, so a type that it lacks may be sold by now.
                let on_demand = there.on_demand.scaled(ratios.nearest(&name).unwrap_or(1.0));
                all.prices.insert(name, ListPrice { on_demand, spot_share: None, terms: PriceTerms::default() });
                let is_sold = families.contains(&kin::family(&name));
                all.bases.insert(name, if is_sold { PriceBasis::Derived } else { PriceBasis::Guessed });
            }
        }
        for &name in site.types_in_use.iter().chain(&site.asked_for) {
            if all.prices.contains_key(&name) || Cloud::of_type_name(name) != region.cloud {
                continue;
            }
            let Some((price, size)) = kin::derive(name, region) else { continue };
            all.prices.insert(name, price);
            all.sizes.extend(size.map(|size| (name, size)));
            let is_sold = site.types_in_use.contains(&name) || all.sizes.contains_key(&name);
            let basis = if is_sold { PriceBasis::Derived } else { PriceBasis::Guessed };
            all.bases.extend((!listed.contains_key(&name)).then_some((name, basis)));
        }
        all
    }

    /// The list's types in its order, beneath the user's. `factor` scales its prices, and none is surer than `at_best`.
    pub fn beneath(&self, mut own: PriceSheets, factor: f64, at_best: PriceBasis) -> PriceSheets {
        let is_described = |sheet: &PriceSheet| matches!(sheet.specification, Some(Specification::Described(..)));
        // Where a region's types are described, no others exist in it.
        let has_descriptions = own.values().any(is_described);
        let mut sheets = PriceSheets::default();
        for (&name, listed) in &self.prices {
            let own = own.get_mut(&name).map(std::mem::take);
            let exists = !has_descriptions || own.is_some();
            let basis = match self.bases.get(&name) {
                _ if !exists => PriceBasis::Unsold,
                Some(_) if has_descriptions => PriceBasis::Derived,
                basis => basis.copied().unwrap_or_default(),
            };
            let sheet = sheets.entry(name).or_default();
            sheet.prices.insert((CapacityType::OnDemand, None), (listed.on_demand.scaled(factor), basis.max(at_best)));
            own.into_iter().for_each(|own| sheet.lay_over(own));
        }
        sheets.extend(own.into_iter().filter(|(name, _)| !self.prices.contains_key(name)));
        sheets
    }
}

/// Where the spot prices that are on sale come from.
#[derive(Clone, Copy, PartialEq)]
pub enum SpotPrices {
    Quoted,
    PublishedSavings,
    FlatDiscount,
}

/// Gives each type its spot price and its terms.
pub fn complete(sheets: &mut PriceSheets, reference: Option<&Reference>, discount: Option<Discount>) -> SpotPrices {
    let is_quote = |(&(capacity_type, _), &(_, basis)): (&_, &_)| {
        (capacity_type, basis) == (CapacityType::Spot, PriceBasis::Listed)
    };
    let has_quotes = sheets.values().any(|sheet| !sheet.is_kwok() && sheet.prices.iter().any(is_quote));
    let none = ListPrices::new();
    let list = reference.map_or(&none, |reference| &reference.prices);
    let medians = |figure: fn(&ListPrice) -> Option<f64>| {
        Medians::of(list.iter().filter_map(|(&name, listed)| Some((name, figure(listed)?))))
    };
    let (shares, reclaimed) = (medians(|listed| listed.spot_share), medians(|listed| listed.terms.reclaimed_a_month));
    let mut source = SpotPrices::Quoted;
    for (name, sheet) in sheets.iter_mut().filter(|(_, sheet)| !sheet.is_kwok()) {
        let listed = list.get(name);
        if sheet.terms == PriceTerms::default() {
            sheet.terms = listed.map(|listed| listed.terms).unwrap_or_default();
        }
        sheet.terms.reclaimed_a_month = sheet.terms.reclaimed_a_month.or_else(|| reclaimed.nearest(name));
        let licence = sheet.windows_price.zip(sheet.on_demand()).filter(|(windows, linux)| windows >= linux);
        sheet.terms.windows_licence = licence.map(|(windows, linux)| windows - linux);

        let own_share = listed.and_then(|listed| listed.spot_share).map(|share| (share, PriceBasis::Listed));
        let published = own_share.or_else(|| Some((shares.nearest(name)?, PriceBasis::Guessed)));
        let published = published.filter(|_| discount.is_none());
        let (share, of_share) = published.unwrap_or((1.0 - discount.unwrap_or_default().0, PriceBasis::Derived));
        let has_spot_everywhere = sheet.prices.contains_key(&(CapacityType::Spot, None));
        for ((capacity_type, zone), (price, basis)) in sheet.prices.clone() {
            let key = (CapacityType::Spot, zone);
            if capacity_type != CapacityType::OnDemand || has_spot_everywhere || sheet.prices.contains_key(&key) {
                continue;
            }
            let basis = match listed {
                _ if has_quotes || sheet.lacks_spot => PriceBasis::Unsold,
                Some(listed) if listed.on_demand == price => basis.max(of_share),
                _ => basis.max(of_share).max(PriceBasis::Derived),
            };
            if basis != PriceBasis::Unsold {
                source = if published.is_some() { SpotPrices::PublishedSavings } else { SpotPrices::FlatDiscount };
            }
            sheet.prices.insert(key, (price.scaled(share), basis));
        }
    }
    source
}
