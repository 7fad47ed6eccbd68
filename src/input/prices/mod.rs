//! Price files, laid over each other and offered in the snapshot's zones.

mod built_in;
mod ec2;
mod kwok;
mod list;
mod sheet;
mod site;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use self::sheet::{PriceSheets, Specification};
use self::site::Site;
use super::discount::Discount;
use super::limits;
use super::source::Source;
use crate::cloud::Cloud;
use crate::cluster::{CapacityType, Catalog, InstanceType};
use crate::diagnostics::{Code, Warning, counted, some_of};
use crate::objects::{Labels, Snapshot, Sym};

/// Stands for the built-in catalog among the price files.
pub const BUILT_IN: &str = "builtin";

pub struct Prices {
    pub catalog: Catalog,
    /// Whether some spot price is the on-demand price less the discount.
    pub guesses_spot: bool,
    pub warnings: Vec<Warning>,
}

/// `None` among the files is the built-in catalog, which is also the default.
pub fn load(files: &[Option<Source>], snapshot: &Snapshot, discount: Discount) -> Result<Prices> {
    let (site, mut sheets, mut warnings) = (Site::of(snapshot), PriceSheets::default(), Vec::new());
    for file in if files.is_empty() { &[None] } else { files } {
        let layer = match file {
            Some(file) => file.parse(|text| match text.trim_start() {
                _ if ec2::is_reply(text) => ec2::parse(text, &site.zones, &mut warnings),
                start if start.starts_with(['[', '{']) => kwok::parse(text),
                _ => list::parse(text),
            })?,
            None => {
                warnings.push(Warning::new(Code::BuiltInPrices, built_in::assumption(site.region())));
                built_in::sheets()?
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
    let needs_more = sheets
        .values()
        .any(|sheet| !matches!(sheet.specification, Some(Specification::Kwok(_) | Specification::BuiltIn(..))));
    let mut known = if needs_more { built_in::sheets()? } else { PriceSheets::default() };

    let (mut types, mut sizeless, mut guesses_spot) = (Vec::new(), Vec::new(), false);
    let (mut clouds, mut sized_plainly) = (Vec::new(), Vec::new());
    let priceless: Vec<_> =
        sheets.iter().filter(|(_, sheet)| sheet.prices.is_empty() && !sheet.is_kwok()).map(|(&name, _)| name).collect();
    if !priceless.is_empty() {
        let (count, names) = (counted(priceless.len(), "type"), some_of(priceless));
        warnings.push(Warning::new(Code::TypeUnpriced, format!(
            "Described without a price, and so never launched ({count}): {names}. Add --prices builtin or a price list."
        )));
    }
    for (name, mut sheet) in sheets {
        if !sheet.is_kwok() && !sheet.lacks_spot && !sheet.prices.keys().any(|key| key.0 == CapacityType::Spot) {
            let on_demand = sheet.prices.iter().filter(|entry| entry.0.0 == CapacityType::OnDemand);
            let spot: Vec<_> =
                on_demand.map(|(key, price)| ((CapacityType::Spot, key.1), price.scaled(1.0 - discount.0))).collect();
            guesses_spot |= !spot.is_empty();
            sheet.prices.extend(spot);
        }
        let offerings = sheet.offerings(&site.zones);
        let built_in = known.swap_remove(&name).and_then(|sheet| sheet.specification);
        match describe(name, sheet.specification, built_in, &site) {
            Some((cloud, instance_type)) => {
                if cloud == Cloud::Generic && !site.has_node_of(name) {
                    sized_plainly.push(name);
                }
                clouds.push(cloud);
                types.push(InstanceType { offerings, ..instance_type });
            }
            None => {
                clouds.push(Cloud::of_type_name(name));
                sizeless.push(name);
            }
        }
    }
    if !sizeless.is_empty() {
        let names = some_of(&sizeless);
        warnings.push(Warning::new(Code::TypeSizeUnknown, format!("The size of these priced types is unknown, so they are never launched; add the columns vcpu and memory: {names}.")));
    }
    if !sized_plainly.is_empty() {
        let message = format!(
            "The cloud of these types is unknown, so their new nodes reserve nothing for the system and have no cloud's \
             labels; a node of the type in the snapshot would show its real size: {}.",
            some_of(&sized_plainly)
        );
        warnings.push(Warning::new(Code::TypeCloudUnknown, message));
    }
    let cloud = Cloud::of_catalog(&clouds);
    let zone_labels = |zone| if cloud.rules().has_regions() { site.labels_of(zone) } else { Labels::default() };
    let catalog = Catalog::new(cloud, types, zone_labels);
    Ok(Prices { catalog, guesses_spot, warnings })
}

/// Sizes and labels a type by what the files, the built-in catalog and the snapshot tell of it.
fn describe(
    name: Sym,
    own: Option<Specification>,
    built_in: Option<Specification>,
    site: &Site,
) -> Option<(Cloud, InstanceType)> {
    use Specification::{BuiltIn, Described, Kwok, Listed};
    let (cloud, hardware) = match (own, built_in) {
        (Some(Kwok(instance_type)), _) => return Some((Cloud::Kwok, instance_type)),
        (Some(Listed(listed)), Some(BuiltIn(cloud, known))) => (cloud, listed.correct(known)),
        (Some(Described(cloud, own)), Some(BuiltIn(_, known))) => (cloud, own.completed_by(known)),
        (Some(BuiltIn(cloud, hardware) | Described(cloud, hardware)), _) | (_, Some(BuiltIn(cloud, hardware))) => {
            (cloud, hardware)
        }
        (own, _) => match (site.instance_type(name), own) {
            (Some(instance_type), _) => return Some((Cloud::of_type_name(name), instance_type)),
            (None, Some(Listed(listed))) => (Cloud::of_type_name(name), listed.alone(name)?),
            (None, _) => return None,
        },
    };
    Some((cloud, cloud.rules().instance_type(hardware, site.memory_of(name))))
}
