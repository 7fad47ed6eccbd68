//! Price files, laid over each other and offered in the snapshot's zones.

mod aws;
mod kwok;
mod list;
mod site;

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;

use self::aws::AwsType;
use self::site::Site;
use super::scenario::Discount;
use super::source::Source;
use super::warnings::some_of;
use crate::cluster::{CapacityType, Catalog, InstanceType, Offering, Price, Provider};
use crate::objects::{Snapshot, Sym};

/// Stands for the built-in catalog among the price files.
pub const BUILT_IN: &str = "builtin";

/// What a file says about one type.
#[derive(Default)]
struct Sheet {
    specification: Option<Specification>,
    /// A price without a zone holds in every zone that has none of its own.
    prices: BTreeMap<(CapacityType, Option<Sym>), Price>,
}

enum Specification {
    /// Sold exactly as listed.
    Kwok(InstanceType),
    Aws(AwsType),
    /// What a price list's own columns tell.
    Listed(list::Listed),
}

type Sheets = IndexMap<Sym, Sheet>;

pub struct Prices {
    pub catalog: Catalog,
    /// Whether some spot price is the on-demand price less the discount.
    pub guesses_spot: bool,
    pub warnings: Vec<String>,
}

/// `None` among the files is the built-in catalog, which is also the default.
pub fn load(files: &[Option<Source>], snapshot: &Snapshot, discount: Discount) -> Result<Prices> {
    let (site, mut sheets, mut warnings) = (Site::of(snapshot), Sheets::default(), Vec::new());
    for file in if files.is_empty() { &[None] } else { files } {
        let layer = match file {
            Some(file) => file.parse(|text| {
                if text.trim_start().starts_with(['[', '{']) { kwok::parse(text) } else { list::parse(text) }
            })?,
            None => {
                warnings.push(aws::assumption(site.region()));
                aws::built_in()?
            }
        };
        layer.into_iter().for_each(|(name, sheet)| sheets.entry(name).or_default().lay_over(sheet));
    }
    let is_kwok = |sheet: &Sheet| matches!(sheet.specification, Some(Specification::Kwok(_)));
    let provider = if sheets.values().all(is_kwok) { Provider::Kwok } else { Provider::Aws };
    let needs_more = sheets.values().any(|sheet| matches!(sheet.specification, None | Some(Specification::Listed(_))));
    let mut known = if needs_more { aws::built_in()? } else { Sheets::default() };

    let (mut types, mut sizeless, mut guesses_spot) = (Vec::new(), Vec::new(), false);
    for (name, mut sheet) in sheets {
        if !is_kwok(&sheet) && !sheet.prices.keys().any(|key| key.0 == CapacityType::Spot) {
            let on_demand = sheet.prices.iter().filter(|entry| entry.0.0 == CapacityType::OnDemand);
            let spot: Vec<_> =
                on_demand.map(|(key, price)| ((CapacityType::Spot, key.1), price.scaled(1.0 - discount.0))).collect();
            sheet.prices.extend(spot);
            guesses_spot = true;
        }
        let offerings = sheet.offerings(&site.zones);
        let built_in = known.swap_remove(&name).and_then(|sheet| sheet.specification);
        match describe(name, sheet.specification, built_in, &site) {
            Some(kind) => types.push(InstanceType { offerings, ..kind }),
            None => sizeless.push(name),
        }
    }
    if !sizeless.is_empty() {
        let names = some_of(&sizeless);
        warnings.push(format!("The size of these priced types is unknown, so they are never launched; add the columns vcpu and memory: {names}."));
    }
    let catalog = Catalog::new(provider, types, |zone| site.labels_of(zone, provider));
    Ok(Prices { catalog, guesses_spot, warnings })
}

fn describe(
    name: Sym,
    own: Option<Specification>,
    built_in: Option<Specification>,
    site: &Site,
) -> Option<InstanceType> {
    match (own, built_in) {
        (Some(Specification::Kwok(kind)), _) => Some(kind),
        (Some(Specification::Listed(listed)), Some(Specification::Aws(aws))) => {
            Some(listed.correct(aws).instance_type(site))
        }
        (Some(Specification::Aws(aws)), _) | (_, Some(Specification::Aws(aws))) => Some(aws.instance_type(site)),
        (Some(Specification::Listed(listed)), _) => {
            site.instance_type(name).or_else(|| Some(listed.alone(name)?.instance_type(site)))
        }
        (None, _) => site.instance_type(name),
    }
}

impl Sheet {
    fn lay_over(&mut self, later: Self) {
        if matches!(later.specification, Some(Specification::Kwok(_))) {
            self.prices.clear();
        }
        self.prices.retain(|key, _| !later.prices.contains_key(&(key.0, None)));
        self.prices.extend(later.prices);
        self.specification = later.specification.or(self.specification.take());
    }

    fn offerings(&self, zones: &[Sym]) -> Vec<Offering> {
        let mut offerings = Vec::new();
        for (&(capacity_type, zone), &price) in &self.prices {
            let elsewhere = zones
                .iter()
                .filter(|&&other| zone.is_none() && !self.prices.contains_key(&(capacity_type, Some(other))));
            offerings.extend(zone.iter().chain(elsewhere).map(|&zone| Offering { zone, capacity_type, price }));
        }
        offerings
    }
}
