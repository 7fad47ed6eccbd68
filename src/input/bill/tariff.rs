//! A scenario's terms, joined with one cluster's catalog and the built-in prices.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::disk_prices;
use super::terms::{Amount, CommittedUse, ControlPlaneTerms, SavingsPlan, Terms, Tier};
use crate::cloud::Cloud;
use crate::cloud::billing::{Disk, ManagedService};
use crate::cluster::{CapacityType, Catalog, Cluster, InstanceType, Price};
use crate::diagnostics::{Code, Warning};
use crate::input::discount::Discount;
use crate::objects::{Sym, keys};

/// Of all built-in prices.
const DOLLARS: &str = "USD";
/// GCP prices a GiB of memory at this share of a vCPU, in nearly every machine series.
const GIB_IN_CPUS: f64 = 0.134;

#[derive(Clone, Debug, Default)]
pub struct Tariff {
    pub terms: Terms,
    pub cloud: Cloud,
    /// As it was at the beginning.
    pub catalog: Arc<Catalog>,
    pub control_plane: Option<ControlPlaneFee>,
    pub committed_use: Vec<SeriesCommitment>,
    region: Option<Sym>,
}

#[derive(Clone, Debug)]
pub struct ControlPlaneFee {
    pub service: Option<ManagedService>,
    /// `None` if only a built-in price is known, and the bill is in another currency.
    pub price: Option<Price>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DiskPrice {
    pub hourly: Price,
    pub is_derived: bool,
}

/// So many vCPUs and GiB of one machine series.
#[derive(Clone, Debug)]
pub struct SeriesCommitment {
    pub name: String,
    pub series: Sym,
    pub amounts: [f64; 2],
    /// What all of each costs.
    pub prices: [Price; 2],
}

impl Tariff {
    /// `discount` is a share.
    pub fn with_savings_plan(&self, commitment: Price, discount: f64) -> Self {
        let mut tariff = self.clone();
        let plan = SavingsPlan { commitment: Amount(commitment), discount: Discount(discount), instance_type: None };
        tariff.terms.savings_plans.push(plan);
        tariff
    }

    pub fn new(terms: Terms, cluster: &Cluster) -> Result<Self> {
        let catalog = cluster.catalog.clone();
        let of_nodes = || cluster.classes.values().find_map(|class| class.label_or_beta(*keys::REGION));
        let region = catalog.listing.region.or_else(of_nodes);
        let mut committed_use = Vec::new();
        for (index, commitment) in terms.committed_use.iter().enumerate() {
            let priced = SeriesCommitment::new(commitment, &catalog);
            committed_use.push(priced.with_context(|| format!("bill.committedUse[{index}]"))?);
        }
        let usual = cluster.managed_by.map(|_| ControlPlaneTerms::Tier(Tier::Standard));
        let control_plane = terms.control_plane.or(usual).map(|fee| {
            let price = match fee {
                ControlPlaneTerms::Price(price) => Some(price),
                ControlPlaneTerms::Tier(Tier::Free) => Some(Price::ZERO),
                ControlPlaneTerms::Tier(_) if catalog.listing.currency != DOLLARS => None,
                ControlPlaneTerms::Tier(Tier::Standard) => Price::per_hour(0.1).ok(),
                ControlPlaneTerms::Tier(Tier::Extended) => Price::per_hour(0.6).ok(),
            };
            ControlPlaneFee { service: cluster.managed_by, price }
        });
        Ok(Self { terms, cloud: cluster.billed_by(), catalog, control_plane, committed_use, region })
    }

    pub fn node_disk(&self, disk: Disk) -> Option<DiskPrice> {
        let replicas = f64::from(disk.replicas);
        if let Some((_, own)) = self.terms.disks.iter().find(|(kind, _)| kind.eq_ignore_ascii_case(&disk.kind)) {
            return Some(DiskPrice::of_gib(own.0, disk.gib as f64 * replicas));
        }
        let listed = disk_prices::monthly(disk, self.region).filter(|_| self.catalog.listing.currency == DOLLARS)?;
        let hourly = Price::per_hour(listed.amount * replicas / 730.0).unwrap_or(Price::HIGHEST);
        Some(DiskPrice { hourly, is_derived: listed.is_derived })
    }

    /// The price of its class counts before that of its kind of disk.
    pub fn volume(&self, class: Sym, disk: Option<Disk>, bytes: i64) -> Option<DiskPrice> {
        match self.terms.volumes.get(&class) {
            Some(own) => Some(DiskPrice::of_gib(own.0, bytes.max(0) as f64 / f64::from(1 << 30))),
            None => self.node_disk(disk?),
        }
    }

    /// GCP's machine series of a type, such as `n2`, with its vCPUs and GiB, and the share of each in its price.
    pub fn series_of(&self, instance_type: Sym) -> Option<(&'static str, [f64; 2], [f64; 2])> {
        let kind = &self.catalog.types[self.catalog.find(instance_type)?];
        Some((series(kind), amounts(kind), price_shares(kind)))
    }

    /// About the control plane.
    pub fn warning(&self) -> Option<Warning> {
        let ControlPlaneFee { service, price } = self.control_plane.as_ref()?;
        if price.is_none() {
            let currency = self.catalog.listing.currency;
            let message = format!(
                "The bill leaves out the control plane, whose built-in fee is not in {currency}; give it as bill.controlPlane."
            );
            return Some(Warning::new(Code::ControlPlaneUnpriced, message));
        }
        let message = "A dump does not show the tier of AKS, so the bill takes it for standard; the setting is bill.controlPlane.";
        (*service == Some(ManagedService::Aks) && self.terms.control_plane.is_none())
            .then(|| Warning::new(Code::ControlPlaneTierAssumed, message))
    }
}

impl DiskPrice {
    fn of_gib(monthly: Price, gib: f64) -> Self {
        Self { hourly: monthly.scaled(gib / 730.0).min(Price::HIGHEST), is_derived: false }
    }
}

/// N1's custom types have no prefix.
fn series(kind: &InstanceType) -> &'static str {
    match kind.name.as_str().split('-').next().unwrap_or_default() {
        "custom" => "n1",
        series => series,
    }
}

fn amounts(kind: &InstanceType) -> [f64; 2] {
    let mib = kind.sizing_facts.as_ref().map_or(kind.capacity.memory >> 20, |facts| facts.memory_mib);
    [kind.capacity.cpu as f64 / 1000.0, mib as f64 / 1024.0]
}

fn price_shares(kind: &InstanceType) -> [f64; 2] {
    let [cpus, gib] = amounts(kind);
    let of_cpus = cpus / (cpus + gib * GIB_IN_CPUS).max(f64::MIN_POSITIVE);
    [of_cpus, 1.0 - of_cpus]
}

impl SeriesCommitment {
    /// Its prices are those of the series' standard type, which has no extra memory and no shared core.
    fn new(terms: &CommittedUse, catalog: &Catalog) -> Result<Self> {
        let CommittedUse { series: name, cpus, memory, years, discount } = *terms;
        ensure!([1, 3].contains(&years), "years: a commitment lasts 1 or 3 years, and not {years}");
        let on_demand = |kind: &InstanceType| {
            kind.offerings
                .iter()
                .find(|offering| offering.capacity_type == CapacityType::OnDemand)
                .map(|offering| offering.price)
        };
        let (kind, list) = (catalog.types.values())
            .filter(|kind| name.eq_ignore_ascii_case(series(kind)) && amounts(kind).iter().all(|&amount| amount > 0.0))
            .filter_map(|kind| Some((kind, on_demand(kind)?)))
            .min_by_key(|(kind, _)| (!kind.name.contains("-standard-"), kind.name.len()))
            .with_context(|| format!("series: the prices have no type of the machine series {name}"))?;
        let listed = if years == 1 { kind.terms.commit_1y } else { kind.terms.commit_3y };
        let rate = (discount.map(|discount| 1.0 - discount.0).or(listed))
            .with_context(|| format!("the prices have no committed rate for {name}; give its discount"))?;
        let committed = [f64::from(cpus), memory.map_or(0, |memory| memory.units().max(0)) as f64 / f64::from(1 << 30)];
        let price = |at: usize| {
            list.scaled(rate * price_shares(kind)[at] * committed[at] / amounts(kind)[at]).min(Price::HIGHEST)
        };
        Ok(Self {
            name: format!("{cpus} vCPUs and {:.0} GiB of {name}", committed[1]),
            series: series(kind).into(),
            amounts: committed,
            prices: [price(0), price(1)],
        })
    }
}
