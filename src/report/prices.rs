//! The answer of `prices`, and the catalog as a price list.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::Answer;
use super::text::Page;
use crate::cloud::Cloud;
use crate::cluster::{CapacityType, InstanceType, Price, PriceBasis};
use crate::diagnostics::counted;
use crate::input::{Prices, as_text};
use crate::objects::{Sym, keys};

/// Without a snapshot, the text shows this many types.
const SHOWN: usize = 15;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PriceList {
    cloud: Cloud,
    region: Option<Sym>,
    currency: Sym,
    date: Option<Sym>,
    zones: BTreeSet<Sym>,
    types: Vec<Row>,
}

/// A type has one for each zone only if its zones differ.
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    instance_type: Sym,
    zone: Option<Sym>,
    price: Option<Price>,
    price_basis: Option<PriceBasis>,
    spot_price: Option<Price>,
    spot_basis: Option<PriceBasis>,
    windows_price: Option<Price>,
    vcpu: i64,
    #[serde(rename = "memoryMiB")]
    memory_mib: i64,
    arch: Option<Sym>,
    gpus: i64,
    /// Those of the snapshot.
    nodes: usize,
}

fn rows(kind: &InstanceType, zones: &BTreeSet<Sym>, nodes: usize) -> Vec<Row> {
    let in_zone = |&zone: &Sym| {
        let offer = |wanted| kind.offerings.iter().find(|offer| (offer.zone, offer.capacity_type) == (zone, wanted));
        let (on_demand, spot) = (offer(CapacityType::OnDemand), offer(CapacityType::Spot));
        Row {
            instance_type: kind.name,
            zone: Some(zone),
            price: on_demand.map(|offer| offer.price),
            price_basis: on_demand.map(|offer| offer.basis),
            spot_price: spot.map(|offer| offer.price),
            spot_basis: spot.map(|offer| offer.basis),
            windows_price: on_demand.zip(kind.terms.windows_licence).map(|(offer, licence)| offer.price + licence),
            vcpu: kind.capacity.cpu / 1000,
            memory_mib: kind.advertised_memory_mib.unwrap_or(kind.capacity.memory >> 20),
            arch: kind
                .labels
                .iter()
                .find(|(key, _)| *key == *keys::ARCH)
                .and_then(|(_, values)| values.first().copied()),
            gpus: kind.capacity.get(*keys::NVIDIA_GPU),
            nodes,
        }
    };
    let mut rows = Vec::from_iter(zones.iter().map(in_zone));
    let anywhere = |row: &Row| Row { zone: None, ..row.clone() };
    if rows.windows(2).all(|pair| anywhere(&pair[0]) == anywhere(&pair[1])) {
        rows = Vec::from_iter(rows.first().map(anywhere));
    }
    rows.retain(|row| row.price.or(row.spot_price).is_some());
    rows
}

impl PriceList {
    pub fn of(Prices { catalog, nodes, .. }: &Prices) -> Self {
        let (listing, zones) = (&catalog.listing, catalog.zonal_offerings.values().map(|zonal| zonal.zone).collect());
        let of_type = |kind: &InstanceType| rows(kind, &zones, nodes.get(&kind.name).copied().unwrap_or(0));
        let types = catalog.types.values().flat_map(of_type).collect();
        Self {
            cloud: catalog.cloud,
            region: listing.region,
            currency: listing.currency,
            date: listing.date,
            zones,
            types,
        }
    }

    pub fn write_csv(&self, to: impl Write) -> Result<()> {
        let mut writer = csv::Writer::from_writer(to);
        let prices = ["instance_type", "region", "zone", "price", "spot_price", "windows_price", "currency"];
        writer.write_record(prices.iter().chain(&[
            "price_basis",
            "spot_basis",
            "vcpu",
            "memory_mib",
            "arch",
            "gpus",
        ]))?;
        for row in &self.types {
            let texts = [Some(row.instance_type), self.region, row.zone].map(|text| as_text(&text.unwrap_or_default()));
            let amount = |price: Option<Price>| price.map(|price| price.as_f64().to_string()).unwrap_or_default();
            let amounts = [row.price, row.spot_price, row.windows_price].map(amount);
            let bases = [row.price_basis, row.spot_basis].map(|basis| basis.map_or("", PriceBasis::name).to_owned());
            let arch = as_text(&row.arch.unwrap_or_default());
            let size = [row.vcpu.to_string(), row.memory_mib.to_string(), arch, row.gpus.to_string()];
            writer.write_record(
                texts.into_iter().chain(amounts).chain([as_text(&self.currency)]).chain(bases).chain(size),
            )?;
        }
        Ok(writer.flush()?)
    }
}

impl Answer for PriceList {
    fn render(&self, page: &mut Page) {
        let count = |is_counted: &dyn Fn(&Row) -> bool| {
            BTreeSet::from_iter(self.types.iter().filter(|row| is_counted(row)).map(|row| row.instance_type)).len()
        };
        page.say(format_args!(
            "{} of {}{}, in {} an hour{}. {} have a listed on-demand price, and {} a listed spot price.",
            counted(count(&|_| true), "instance type"),
            self.cloud,
            self.region.map(|region| format!(" in {region}")).unwrap_or_default(),
            self.currency,
            self.date.map(|date| format!(", as of {date}")).unwrap_or_default(),
            count(&|row| row.price_basis == Some(PriceBasis::Listed)),
            count(&|row| row.spot_basis == Some(PriceBasis::Listed)),
        ));
        let has_nodes = self.types.iter().any(|row| row.nodes > 0);
        let shown = self.types.iter().filter(|row| row.nodes > 0 || !has_nodes).take(if has_nodes {
            usize::MAX
        } else {
            SHOWN
        });
        let cell = |price: Option<Price>, basis: Option<PriceBasis>| match price.zip(basis) {
            Some((price, PriceBasis::Listed)) => price.to_string(),
            Some((price, basis)) => format!("({}) {price}", basis.name()),
            None => String::new(),
        };
        page.table(
            ["type", "zone", ">nodes", ">vCPUs", ">GiB", ">on-demand", ">spot"],
            shown.map(|row| {
                [
                    row.instance_type.to_string(),
                    row.zone.map_or("all", Sym::as_str).to_owned(),
                    row.nodes.to_string(),
                    row.vcpu.to_string(),
                    format!("{:.1}", row.memory_mib as f64 / 1024.0),
                    cell(row.price, row.price_basis),
                    cell(row.spot_price, row.spot_basis),
                ]
            }),
        );
        let which = if has_nodes { "the snapshot's types" } else { "the first types" };
        page.say(format_args!("These are {which}. --csv FILE writes all of them, to edit and give as --prices FILE."));
    }
}
