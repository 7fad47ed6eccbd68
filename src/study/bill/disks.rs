//! What volumes and the nodes' own disks cost, for as long as they exist.

use std::collections::BTreeMap;

use super::summary::DiskCost;
use crate::cloud::billing::Disk;
use crate::cluster::{Cost, Price, Purchase};
use crate::input::bill::{DiskPrice, Tariff};
use crate::objects::{Span, Sym, Time};
use crate::sim::journal::{NodeFacts, VolumeFacts};
use crate::study::measures::level::{Level, Meter};

#[derive(Clone, Default)]
pub struct DiskLedger {
    classes: BTreeMap<Sym, Account>,
    kinds: BTreeMap<Sym, Account>,
    by_namespace: BTreeMap<(Sym, Option<Sym>), Meter>,
    by_purchase: BTreeMap<(Option<Sym>, Purchase), Meter>,
}

/// Of one storage class, or one kind of the nodes' disks.
#[derive(Clone, Default)]
struct Account {
    bytes: Level,
    unpriced_bytes: Level,
    /// `None` until one has a price.
    cost: Option<Meter>,
    is_derived: bool,
    has_paid_performance: bool,
}

impl Account {
    /// Returns the change in the cost an hour.
    fn count(&mut self, price: Option<DiskPrice>, bytes: i64, sign: i64, at: Time) -> Option<Price> {
        self.bytes.add(at, sign * bytes);
        let Some(DiskPrice { hourly, is_derived }) = price else {
            self.unpriced_bytes.add(at, sign * bytes);
            return None;
        };
        self.is_derived |= is_derived;
        self.cost.get_or_insert_default().add(at, hourly.part(sign, 1));
        Some(hourly.part(sign, 1))
    }

    fn read(&self, name: Sym, end: Time, duration: Span) -> DiskCost {
        let gib = |bytes: Level| bytes.closed(end).mean(duration) / f64::from(1 << 30);
        DiskCost {
            name,
            mean_gib: gib(self.bytes),
            cost: self.cost.map(|meter| meter.total(end)),
            unpriced_gib: gib(self.unpriced_bytes),
            is_derived: self.is_derived,
            has_paid_performance: self.has_paid_performance,
        }
    }
}

impl DiskLedger {
    pub fn count_node(&mut self, tariff: &Tariff, node: &NodeFacts, sign: i64, at: Time) {
        for &disk @ Disk { kind, gib, .. } in &node.disks {
            let account = self.kinds.entry(kind).or_default();
            account.has_paid_performance |= disk.has_paid_performance && !tariff.terms.prices_disks_of(kind);
            if let Some(change) = account.count(tariff.node_disk(disk), gib.saturating_mul(1 << 30), sign, at) {
                self.by_purchase.entry((node.owner, node.purchase)).or_default().add(at, change);
            }
        }
    }

    /// One that lies on a node's own disk is paid for with that.
    pub fn count_volume(&mut self, tariff: &Tariff, volume: &VolumeFacts, sign: i64, at: Time) {
        let class = volume.class.unwrap_or_else(|| "none".into());
        let on_node = volume.is_local.then_some(DiskPrice { hourly: Price::ZERO, is_derived: false });
        let price = tariff.volume(class, volume.disk, volume.bytes).or(on_node);
        let account = self.classes.entry(class).or_default();
        account.has_paid_performance |= !tariff.terms.volumes.contains_key(&class)
            && volume.disk.is_some_and(|disk| disk.has_paid_performance && !tariff.terms.prices_disks_of(disk.kind));
        if let Some(change) = account.count(price, volume.bytes, sign, at) {
            self.by_namespace.entry((class, volume.namespace)).or_default().add(at, change);
        }
    }

    pub fn volumes_by_namespace(&self, at: Time) -> BTreeMap<(Sym, Option<Sym>), Cost> {
        self.by_namespace.iter().map(|(&key, meter)| (key, meter.total(at))).collect()
    }

    pub fn node_disks_by_purchase(&self, at: Time) -> BTreeMap<(Option<Sym>, Purchase), Cost> {
        self.by_purchase.iter().map(|(&key, meter)| (key, meter.total(at))).collect()
    }

    pub fn volumes_by_class(&self, end: Time, duration: Span) -> Vec<DiskCost> {
        self.classes.iter().map(|(&name, account)| account.read(name, end, duration)).collect()
    }

    pub fn node_disks_by_kind(&self, end: Time, duration: Span) -> Vec<DiskCost> {
        self.kinds.iter().map(|(&name, account)| account.read(name, end, duration)).collect()
    }
}
