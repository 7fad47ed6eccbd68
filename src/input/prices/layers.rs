//! The user's price files, laid over each other and narrowed to the cluster's cloud and region.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

use super::built_in::{self, Region};
use super::sheet::{PriceFile, PriceSheets, Specification};
use super::site::Site;
use super::{aws_offer, azure, ec2, gcp, instances_info, kwok, list, opencost};
use crate::cloud::Cloud;
use crate::cluster::{NodeMatch, NodeRates};
use crate::diagnostics::{Code, Warning, counted, some_of};
use crate::input::source::Source;
use crate::objects::{Snapshot, Sym};

#[derive(Default)]
pub struct Layers {
    pub sheets: PriceSheets,
    pub of_named_nodes: BTreeMap<Sym, NodeRates>,
    pub of_chosen_nodes: Vec<(NodeMatch, NodeRates)>,
    pub currency: Option<Sym>,
    pub has_built_in: bool,
}

/// A format is told by words that only it has.
fn parse(text: &str, zones: &[Sym]) -> Result<PriceFile> {
    let is_json = text.trim_start().starts_with(['[', '{']);
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    match is_json {
        true if has(&["\"PriceList\"", "\"offerCode\""]) => aws_offer::parse_json(text),
        true if has(&["\"armSkuName\"", "\"BillingCurrency\""]) => azure::parse_json(text),
        true if has(&["\"instance_type\""]) => instances_info::parse(text),
        true if has(&["\"nodeType\""]) => opencost::parse_assets(text),
        true if has(&["\"RAM\""]) => opencost::parse_rates(text),
        _ if ec2::is_reply(text) => ec2::parse(text, zones),
        true => kwok::parse(text).map(PriceFile::from),
        false => {
            let of_vendor = [aws_offer::parse_csv, azure::parse_csv, gcp::parse_csv, opencost::parse_csv];
            of_vendor.into_iter().find_map(|parse| parse(text).transpose()).unwrap_or_else(|| list::parse(text))
        }
    }
}

impl Layers {
    /// `None` among the files is the built-in list. A file may tell the site its region and its cloud.
    pub fn read(
        files: &[Option<Source>],
        snapshot: &Snapshot,
        site: &mut Site,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let mut layers = Self { has_built_in: files.is_empty(), ..Self::default() };
        for file in files {
            let Some(source) = file else {
                layers.yield_to_built_in(site.cloud_or_default());
                continue;
            };
            let mut file = source.parse(|text| parse(text, &site.zones()))?;
            warnings.append(&mut file.warnings);
            let sheets = of_own_region(&mut file, source, site, warnings).with_context(|| source.to_string())?;
            for (name, sheet) in sheets {
                layers.sheets.entry(site.spelling_of(name)).or_default().lay_over(sheet);
            }
            if let Some((earlier, own)) = layers.currency.zip(file.currency) {
                ensure!(earlier == own, "{source}: its prices are in {own}, and those of an earlier file in {earlier}");
            }
            layers.currency = layers.currency.or(file.currency);
            layers.of_chosen_nodes.extend(file.of_chosen_nodes);
            layers.name_nodes(file.of_named_nodes, snapshot);
        }
        let mut clouds = layers.sheets.keys().map(|&name| Cloud::of_type_name(name));
        site.cloud = site.cloud.or_else(|| clouds.find(|&cloud| cloud != Cloud::Generic));
        layers.drop_other_clouds(site, warnings);
        Ok(layers)
    }

    fn yield_to_built_in(&mut self, cloud: Cloud) {
        self.has_built_in = true;
        for (_, sheet) in self.sheets.iter_mut().filter(|(name, _)| built_in::hardware(cloud).contains_key(*name)) {
            sheet.prices.clear();
            sheet.specification.take_if(|own| matches!(own, Specification::Kwok(_)));
        }
    }

    fn name_nodes(&mut self, rates: BTreeMap<Sym, NodeRates>, snapshot: &Snapshot) {
        let small = |text: &str| Sym::new(&text.to_lowercase());
        for node in snapshot.nodes.iter().filter(|_| !rates.is_empty()) {
            let (name, id) = (small(&node.metadata.name), node.spec.provider_id.as_str());
            let known_as = [name, small(id), small(id.rsplit('/').next().unwrap_or_default())];
            self.of_named_nodes.extend(known_as.iter().find_map(|key| rates.get(key)).map(|&own| (name, own)));
        }
    }

    fn drop_other_clouds(&mut self, site: &Site, warnings: &mut Vec<Warning>) {
        let Some(cloud) = site.cloud.filter(|&cloud| cloud != Cloud::Generic) else { return };
        let mut others = Vec::new();
        self.sheets.retain(|&name, sheet| {
            let is_own = [cloud, Cloud::Generic].contains(&Cloud::of_type_name(name));
            let stays = is_own || sheet.is_kwok() || site.types_in_use.contains(&name);
            others.extend((!stays).then_some(name));
            stays
        });
        let what = format!("The cluster is on {cloud}, so these types of other clouds are left out");
        warnings.extend(Warning::naming(Code::PricesOfElsewhere, &what, others));
    }
}

/// A file may call its only region anything. One that the lists know is held against the cluster's.
fn of_own_region(
    file: &mut PriceFile,
    source: &Source,
    site: &mut Site,
    warnings: &mut Vec<Warning>,
) -> Result<PriceSheets> {
    let named = BTreeSet::from_iter(file.by_region.keys().copied().flatten());
    let is_known = |name: &Sym| Region::named(name).is_some();
    let own = match site.region {
        Some(region) if named.contains(&region) || named.iter().any(is_known) => Some(region),
        _ if named.len() <= 1 => named.first().copied(),
        Some(region) => bail!(
            "it has prices of {}, and none is called {region}; choose one with --set region=NAME",
            some_of(&named)
        ),
        None => bail!(
            "it has prices of {} ({}), and nothing tells the cluster's; choose one with --set region=NAME",
            counted(named.len(), "region"),
            some_of(&named)
        ),
    };
    site.region = site.region.or(own.filter(is_known));
    if let Some(region) = own.filter(|own| !named.contains(own) && !file.by_region.contains_key(&None)) {
        let message = format!(
            "{source} has no price for {region}, and those of {} are left out; the setting is region.",
            some_of(&named)
        );
        warnings.push(Warning::new(Code::PricesOfElsewhere, message));
    }
    let mut sheets = file.by_region.remove(&None).unwrap_or_default();
    for (name, sheet) in file.by_region.remove(&own).unwrap_or_default() {
        sheets.entry(name).or_default().lay_over(sheet);
    }
    let mut elsewhere = BTreeSet::new();
    sheets.retain(|_, sheet| {
        let (had_prices, is_kwok) = (!sheet.prices.is_empty(), sheet.is_kwok());
        let is_elsewhere = |zone: &Sym| !is_kwok && site.is_of_other_region(*zone);
        elsewhere.extend(sheet.prices.keys().filter_map(|(_, zone)| zone.filter(is_elsewhere)));
        sheet.prices.retain(|(_, zone), _| zone.filter(is_elsewhere).is_none());
        !had_prices || !sheet.prices.is_empty()
    });
    let what = format!("These zones of {source} are in another region, and are left out");
    warnings.extend(Warning::naming(Code::PricesOfElsewhere, &what, elsewhere));
    Ok(sheets)
}
