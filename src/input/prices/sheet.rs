//! What a price file says about one type, whatever the file's format.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::cloud::{Cloud, Hardware};
use crate::cluster::{CapacityType, InstanceType, Offering, Price};
use crate::objects::{Sym, keys};

pub type PriceSheets = IndexMap<Sym, PriceSheet>;

#[derive(Default)]
pub struct PriceSheet {
    pub specification: Option<Specification>,
    /// A price without a zone holds in every zone that has none of its own.
    pub prices: BTreeMap<(CapacityType, Option<Sym>), Price>,
    /// It is not sold as spot, so no such price is guessed.
    pub lacks_spot: bool,
}

pub enum Specification {
    /// Sold exactly as listed.
    Kwok(InstanceType),
    BuiltIn(Cloud, Hardware),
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

impl PriceSheet {
    pub fn is_kwok(&self) -> bool {
        matches!(self.specification, Some(Specification::Kwok(_)))
    }

    pub fn lay_over(&mut self, later: Self) {
        if later.is_kwok() {
            self.prices.clear();
        }
        self.prices.retain(|key, _| !later.prices.contains_key(&(key.0, None)));
        self.prices.extend(later.prices);
        self.lacks_spot |= later.lacks_spot;
        self.specification = match (later.specification, self.specification.take()) {
            (Some(Specification::Listed(listed)), Some(Specification::Described(cloud, known))) => {
                Some(Specification::Described(cloud, listed.correct(known)))
            }
            (later, earlier) => later.or(earlier),
        };
    }

    pub fn offerings(&self, zones: &[Sym]) -> Vec<Offering> {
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

impl Listed {
    /// A known type, with whatever the list says of it.
    pub fn correct(self, mut known: Hardware) -> Hardware {
        known.vcpu = self.vcpu.map_or(known.vcpu, i64::from);
        known.memory_mib = self.memory_mib.unwrap_or(known.memory_mib);
        known.arch = self.arch.unwrap_or(known.arch);
        known.max_pods = self.max_pods.map_or(known.max_pods, i64::from);
        if let Some(gpus) = self.gpus.filter(|_| known.labels.is_empty()) {
            known.devices.set(*keys::NVIDIA_GPU, gpus.into());
        }
        known
    }

    /// A type that only the list tells of, if it gives a size.
    pub fn alone(self, name: Sym) -> Option<Hardware> {
        self.vcpu.and(self.memory_mib)?;
        Some(self.correct(Hardware { name, arch: "amd64".into(), max_pods: 110, ..Hardware::default() }))
    }
}
