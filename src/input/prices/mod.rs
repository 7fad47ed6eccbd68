//! Price files, laid over each other and offered in the snapshot's zones.

mod aws;
mod ec2;
mod kwok;
mod list;
mod site;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use self::aws::AwsType;
use self::site::Site;
use super::limits;
use super::scenario::Discount;
use super::source::Source;
use crate::cluster::{CapacityType, Catalog, InstanceType, Offering, Price, Provider};
use crate::diagnostics::{Code, Warning, counted, some_of};
use crate::objects::{Snapshot, Sym};

/// Stands for the built-in catalog among the price files.
pub const BUILT_IN: &str = "builtin";

/// What a file says about one type.
#[derive(Default)]
struct Sheet {
    specification: Option<Specification>,
    /// A price without a zone holds in every zone that has none of its own.
    prices: BTreeMap<(CapacityType, Option<Sym>), Price>,
    /// It is not sold as spot, so no such price is guessed.
    lacks_spot: bool,
}

enum Specification {
    /// Sold exactly as listed.
    Kwok(InstanceType),
    Aws(AwsType),
    /// By the AWS CLI, which leaves some labels open.
    Described(AwsType),
    /// What a price list's own columns tell.
    Listed(list::Listed),
}

type Sheets = IndexMap<Sym, Sheet>;

pub struct Prices {
    pub catalog: Catalog,
    /// Whether some spot price is the on-demand price less the discount.
    pub guesses_spot: bool,
    pub warnings: Vec<Warning>,
}

/// `None` among the files is the built-in catalog, which is also the default.
pub fn load(files: &[Option<Source>], snapshot: &Snapshot, discount: Discount) -> Result<Prices> {
    let (site, mut sheets, mut warnings) = (Site::of(snapshot), Sheets::default(), Vec::new());
    for file in if files.is_empty() { &[None] } else { files } {
        let layer = match file {
            Some(file) => file.parse(|text| match text.trim_start() {
                _ if ec2::is_reply(text) => ec2::parse(text, &site.zones, &mut warnings),
                start if start.starts_with(['[', '{']) => kwok::parse(text),
                _ => list::parse(text),
            })?,
            None => {
                warnings.push(Warning::new(Code::BuiltInPrices, aws::assumption(site.region())));
                aws::built_in()?
            }
        };
        for (name, sheet) in layer {
            sheets.entry(site.spelling_of(name)).or_default().lay_over(sheet);
        }
    }
    ensure!(
        sheets.len() <= limits::TYPES,
        "the prices name {} types, and the limit is {}",
        sheets.len(),
        limits::TYPES
    );
    let zones = sheets.values().flat_map(|sheet| sheet.prices.keys()).filter_map(|key| key.1);
    let zones = zones.chain(site.zones.iter().copied()).collect::<BTreeSet<_>>().len();
    ensure!(
        zones <= limits::ZONES,
        "the snapshot and the prices name {zones} zones, and the limit is {}",
        limits::ZONES
    );
    let is_kwok = |sheet: &Sheet| matches!(sheet.specification, Some(Specification::Kwok(_)));
    let provider = if sheets.values().all(is_kwok) { Provider::Kwok } else { Provider::Aws };
    let needs_more = sheets
        .values()
        .any(|sheet| !matches!(sheet.specification, Some(Specification::Kwok(_) | Specification::Aws(_))));
    let mut known = if needs_more { aws::built_in()? } else { Sheets::default() };

    let (mut types, mut sizeless, mut guesses_spot) = (Vec::new(), Vec::new(), false);
    let priceless: Vec<_> =
        sheets.iter().filter(|(_, sheet)| sheet.prices.is_empty() && !is_kwok(sheet)).map(|it| *it.0).collect();
    if !priceless.is_empty() {
        let (count, names) = (counted(priceless.len(), "type"), some_of(priceless));
        warnings.push(Warning::new(Code::TypeUnpriced, format!(
            "Described without a price, and so never launched ({count}): {names}. Add --prices builtin or a price list."
        )));
    }
    for (name, mut sheet) in sheets {
        if !is_kwok(&sheet) && !sheet.lacks_spot && !sheet.prices.keys().any(|key| key.0 == CapacityType::Spot) {
            let on_demand = sheet.prices.iter().filter(|entry| entry.0.0 == CapacityType::OnDemand);
            let spot: Vec<_> =
                on_demand.map(|(key, price)| ((CapacityType::Spot, key.1), price.scaled(1.0 - discount.0))).collect();
            guesses_spot |= !spot.is_empty();
            sheet.prices.extend(spot);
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
        warnings.push(Warning::new(Code::TypeSizeUnknown, format!("The size of these priced types is unknown, so they are never launched; add the columns vcpu and memory: {names}.")));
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
        (Some(Specification::Described(own)), Some(Specification::Aws(aws))) => {
            Some(own.completed_by(aws).instance_type(site))
        }
        (Some(Specification::Aws(aws) | Specification::Described(aws)), _) | (_, Some(Specification::Aws(aws))) => {
            Some(aws.instance_type(site))
        }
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
        self.lacks_spot |= later.lacks_spot;
        self.specification = match (later.specification, self.specification.take()) {
            (Some(Specification::Listed(listed)), Some(Specification::Described(known))) => {
                Some(Specification::Described(listed.correct(known)))
            }
            (later, earlier) => later.or(earlier),
        };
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
