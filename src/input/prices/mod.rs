//! Price files and the built-in lists, made into the catalog of one cluster.

mod aws_offer;
mod azure;
mod built_in;
mod ec2;
mod filling;
mod gcp;
mod instances_info;
mod kin;
mod kwok;
mod layers;
mod level;
mod list;
mod opencost;
mod place;
mod sheet;
mod site;
mod sizing;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use self::built_in::Region;
use self::filling::{Reference, SpotPrices};
use self::layers::Layers;
use self::level::Corrections;
use self::sheet::PriceSheets;
use self::site::Site;
use super::discount::Discount;
use super::limits;
use super::source::Source;
use crate::cloud::Cloud;
use crate::cluster::{Catalog, EquivalenceClass, Listing, PriceBasis};
use crate::diagnostics::{Code, Warning, did_you_mean};
use crate::objects::{Labels, Snapshot, Sym, keys};

/// Stands for the built-in list among the price files.
pub const BUILT_IN: &str = "builtin";

/// The settings that bear on prices.
#[derive(Clone, Copy, Debug)]
pub struct Pricing {
    pub cloud: Option<Cloud>,
    pub region: Option<Sym>,
    pub currency: Option<Sym>,
    pub spot_discount: Option<Discount>,
}

pub struct Prices {
    pub catalog: Arc<Catalog>,
    pub warnings: Vec<Warning>,
    /// It holds only for a cluster that uses spot.
    pub spot_warning: Option<Warning>,
    /// How many nodes of each type the snapshot has.
    pub nodes: BTreeMap<Sym, usize>,
}

/// `None` among the files is the built-in list, which is also the default.
pub fn load(files: &[Option<Source>], snapshot: &Snapshot, pricing: Pricing) -> Result<Prices> {
    let (mut site, mut warnings) = (Site::of(snapshot, pricing.cloud, pricing.region), Vec::new());
    let Layers { mut sheets, of_named_nodes, of_chosen_nodes, currency, has_built_in } =
        Layers::read(files, snapshot, &mut site, &mut warnings)?;
    if let Some((set, written)) = pricing.currency.zip(currency) {
        ensure!(set == written, "currency: it is set to {set}, and the price files are in {written}");
    }
    let currency = pricing.currency.or(currency).unwrap_or("USD".into());
    let mut listing = Listing { region: site.region, currency, of_named_nodes, of_chosen_nodes, ..Listing::default() };

    let needs_list = has_built_in || sheets.values().any(|sheet| !sheet.is_kwok());
    let region = if needs_list { list_for(&site, pricing, has_built_in)? } else { None };
    let reference = region.map(|region| Reference::of(region, &site));
    let corrections = reference.as_ref().map(|reference| Corrections::of(&sheets, &reference.prices));
    if currency != "USD" {
        listing.dollar = corrections.as_ref().and_then(|corrections| corrections.median);
    }
    listing.regional_ratio = reference.as_ref().map_or(1.0, |reference| reference.ratio);
    if let Some((reference, corrections)) = reference.as_ref().zip(corrections).filter(|_| has_built_in) {
        ensure!(
            listing.dollar.is_some(),
            "the built-in prices are in USD, and no price of a type tells their worth in {currency}"
        );
        let is_neighbour = site.region.is_some_and(|own| own != reference.region.name.as_str());
        warnings.push(about_list(reference.region, &site));
        let factor = corrections.factor(&site, currency != "USD", &mut warnings);
        let at_best = if is_neighbour || factor.is_some() { PriceBasis::Derived } else { PriceBasis::Listed };
        sheets = reference.beneath(sheets, factor.unwrap_or(1.0), at_best);
        (listing.date, listing.region) =
            (Some(Sym::new(&reference.region.date)), site.region.or(Some(Sym::new(&reference.region.name))));
        site.cloud = Some(reference.region.cloud);
    }
    check_limits(&sheets, &site)?;

    let spot_prices = filling::complete(&mut sheets, reference.as_ref(), pricing.spot_discount);
    let spot_warning = about_spot(spot_prices, pricing.spot_discount, region);
    let (cloud, types) = sizing::instance_types(sheets, &site, reference.as_ref(), &mut warnings);
    let zone_labels = |zone| if cloud.rules().has_regions() { site.labels_of(zone) } else { Labels::default() };
    let catalog = Arc::new(Catalog::new(cloud, listing, types, zone_labels));
    let mut nodes = BTreeMap::new();
    for name in
        snapshot.nodes.iter().filter_map(|node| EquivalenceClass::label_in(&node.metadata.labels, *keys::INSTANCE_TYPE))
    {
        *nodes.entry(name).or_default() += 1;
    }
    Ok(Prices { catalog, warnings, spot_warning, nodes })
}

/// The built-in list that holds for the site, or that comes nearest.
fn list_for(site: &Site, pricing: Pricing, has_built_in: bool) -> Result<Option<&'static Region>> {
    let cloud = site.cloud_or_default();
    let Some(name) = site.region else { return Ok(Region::first_of(cloud)) };
    match Region::named(&name).filter(|region| region.cloud == cloud) {
        None if has_built_in && pricing.region.is_some() && cloud != Cloud::Generic => {
            let own = built_in::regions().iter().filter(|region| region.cloud == cloud);
            let hint = did_you_mean(&name, own.map(|region| region.name.as_str()));
            bail!("region: the built-in prices of {cloud} have no region {name}{hint}")
        }
        None => Ok(place::neighbour(cloud, &name)),
        own => Ok(own),
    }
}

fn about_list(Region { cloud, name, date, .. }: &Region, site: &Site) -> Warning {
    let why = match site.region {
        None => ", as nothing tells the cluster's region (the setting is region)".into(),
        Some(own) if own != name.as_str() => format!(", as there are none for {own}"),
        Some(_) => String::new(),
    };
    let message = format!("Prices are {cloud}'s list prices for {name} of {date}{why}; --prices gives your own.");
    Warning::new(Code::BuiltInPrices, message)
}

fn about_spot(source: SpotPrices, discount: Option<Discount>, region: Option<&Region>) -> Option<Warning> {
    let message = match source {
        SpotPrices::Quoted => return None,
        SpotPrices::PublishedSavings => {
            let (name, date) = (&region?.name, region?.spot_date.as_ref()?);
            format!("Spot prices follow each type's saving in {name} of {date}, and do not move.")
        }
        SpotPrices::FlatDiscount => format!(
            "Where no spot price is given, spot is assumed to cost {}% less than on-demand; the setting is spotDiscount.",
            (discount.unwrap_or_default().0 * 1e4).round() / 100.0
        ),
    };
    Some(Warning::new(Code::SpotPriceAssumed, message))
}

fn check_limits(sheets: &PriceSheets, site: &Site) -> Result<()> {
    let (types, limit) = (sheets.len(), limits::TYPES);
    ensure!(types <= limit, "the prices name {types} types, and the limit is {limit}");
    let zones = sheets.values().flat_map(|sheet| sheet.prices.keys()).filter_map(|key| key.1);
    let (zones, limit) = (zones.chain(site.zones()).collect::<BTreeSet<_>>().len(), limits::ZONES);
    ensure!(zones <= limit, "the snapshot and the prices name {zones} zones, and the limit is {limit}");
    Ok(())
}
