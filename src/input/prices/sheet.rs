//! What a price file says, whatever its format.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;

use crate::cloud::{Cloud, Hardware};
use crate::cluster::{CapacityType, InstanceType, NodeMatch, NodeRates, Offering, Price, PriceBasis, PriceTerms};
use crate::diagnostics::Warning;
use crate::objects::{Sym, keys};

pub type PriceSheets = IndexMap<Sym, PriceSheet>;

#[derive(Default)]
pub struct PriceFile {
    /// Under `None` are those that name no region.
    pub by_region: BTreeMap<Option<Sym>, PriceSheets>,
    /// By a node's name or its provider's id, in small letters.
    pub of_named_nodes: BTreeMap<Sym, NodeRates>,
    pub of_chosen_nodes: Vec<(NodeMatch, NodeRates)>,
    pub currency: Option<Sym>,
    pub warnings: Vec<Warning>,
}

/// All about one type.
#[derive(Default)]
pub struct PriceSheet {
    pub specification: Option<Specification>,
    /// A price without a zone holds in every zone that has none of its own.
    pub prices: BTreeMap<(CapacityType, Option<Sym>), (Price, PriceBasis)>,
    pub lacks_spot: bool,
    /// On demand, with the licence.
    pub windows_price: Option<Price>,
    pub terms: PriceTerms,
}

pub enum Specification {
    /// Sold exactly as listed.
    Kwok(Box<InstanceType>),
    /// By a cloud's command line, which leaves some labels open.
    Described(Cloud, Hardware),
    Listed(Listed),
}

/// What a price list's own columns tell.
#[derive(Default, PartialEq)]
pub struct Listed {
    pub vcpu: Option<u32>,
    pub memory_mib: Option<i64>,
    pub arch: Option<Sym>,
    pub gpus: Option<u32>,
    pub max_pods: Option<u32>,
}

pub fn price_of(amount: f64) -> Result<Price> {
    Price::per_hour(amount).map_err(|cause| anyhow!(cause))
}

impl From<PriceSheets> for PriceFile {
    fn from(sheets: PriceSheets) -> Self {
        Self { by_region: [(None, sheets)].into(), ..Self::default() }
    }
}

impl PriceFile {
    /// A region may be written as Azure's portal does: `East US`.
    pub fn sheet(&mut self, region: Option<&str>, name: Sym) -> &mut PriceSheet {
        let region = region.map(|text| Sym::new(&text.to_lowercase().replace(' ', "")));
        self.by_region.entry(region.and_then(Sym::non_empty)).or_default().entry(name).or_default()
    }

    pub fn note_currency(&mut self, code: &str) -> Result<()> {
        let code = Sym::new(&code.to_uppercase());
        let earlier = *self.currency.get_or_insert(code);
        ensure!(earlier == code, "this price is in {code}, and an earlier one in {earlier}");
        Ok(())
    }
}

impl PriceSheet {
    pub fn is_kwok(&self) -> bool {
        matches!(self.specification, Some(Specification::Kwok(_)))
    }

    /// For all zones.
    pub fn list(&mut self, capacity_type: CapacityType, price: Price) {
        self.prices.insert((capacity_type, None), (price, PriceBasis::Listed));
    }

    /// The lowest of its zones.
    pub fn on_demand(&self) -> Option<Price> {
        let on_demand = self.prices.iter().filter(|((capacity_type, _), _)| *capacity_type == CapacityType::OnDemand);
        on_demand.map(|(_, &(price, _))| price).min()
    }

    pub fn lay_over(&mut self, later: Self) {
        if later.is_kwok() {
            self.prices.clear();
        }
        self.prices.retain(|key, _| !later.prices.contains_key(&(key.0, None)));
        self.prices.extend(later.prices);
        self.lacks_spot |= later.lacks_spot;
        self.windows_price = later.windows_price.or(self.windows_price);
        if later.terms != PriceTerms::default() {
            self.terms = later.terms;
        }
        self.specification = match (later.specification, self.specification.take()) {
            (Some(Specification::Listed(listed)), Some(Specification::Described(cloud, known))) => {
                Some(Specification::Described(cloud, listed.correct(known)))
            }
            (later, earlier) => later.or(earlier),
        };
    }

    pub fn offerings(&self, zones: &[Sym]) -> Vec<Offering> {
        let mut offerings = Vec::new();
        for (&(capacity_type, zone), &(price, basis)) in &self.prices {
            let elsewhere = zones
                .iter()
                .filter(|&&other| zone.is_none() && !self.prices.contains_key(&(capacity_type, Some(other))));
            offerings.extend(zone.iter().chain(elsewhere).map(|&zone| Offering { zone, capacity_type, price, basis }));
        }
        offerings
    }
}

impl Listed {
    pub fn arch_named(text: &str) -> Sym {
        match text.to_lowercase().as_str() {
            "x86_64" | "x86-64" | "x64" => "amd64".into(),
            "aarch64" => "arm64".into(),
            other => Sym::new(other),
        }
    }

    pub fn mib_of(gib: f64) -> i64 {
        (gib.clamp(0.0, 1e6) * 1024.0) as i64
    }

    /// A known type, with whatever the list says of it.
    pub fn correct(self, mut known: Hardware) -> Hardware {
        known.vcpu = self.vcpu.map_or(known.vcpu, i64::from);
        known.memory_mib = self.memory_mib.unwrap_or(known.memory_mib);
        known.arch = self.arch.unwrap_or(known.arch);
        known.max_pods = self.max_pods.map_or(known.max_pods, i64::from);
        if let Some(gpus) = self.gpus.filter(|_| known.labels.is_empty() && known.gpu_name.is_none()) {
            known.devices.set(*keys::NVIDIA_GPU, gpus.into());
        }
        known
    }

    /// A type that only the list tells of, if it gives a size.
    pub fn alone(self, name: Sym, cloud: Cloud) -> Option<Hardware> {
        self.vcpu.and(self.memory_mib)?;
        let max_pods = if matches!(cloud, Cloud::Gcp | Cloud::Azure) { 0 } else { 110 };
        Some(self.correct(Hardware { name, arch: "amd64".into(), max_pods, ..Hardware::default() }))
    }
}
