//! One cluster's items: what its bill has grown by in a period, shared out among those who held its nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::item::{Amounts, Certainty, Item, ItemKind};
use super::occupancy::Occupancy;
use crate::cluster::Cost;
use crate::input::bill::Tariff;
use crate::objects::{Sym, Time};
use crate::sim::Simulation;
use crate::sim::journal::Entry;
use crate::sim::picture::Picture;
use crate::sim::pricing::CostStatus;
use crate::study::bill::{Billing, DiskCost, Statement};

pub struct MemberAccounts {
    start: Time,
    billing: Billing,
    occupancy: Occupancy,
    /// As of the end of the last period.
    before: Statement,
    /// GiB times seconds up to then, by storage class or kind of disk.
    unpriced_before: BTreeMap<(ItemKind, Sym), f64>,
}

fn growth<K: Ord>(key: &K, cost: Cost, before: &BTreeMap<K, Cost>) -> Amounts {
    Amounts::undiscounted(cost - before.get(key).copied().unwrap_or_default())
}

fn certainty<'a>(mut lines: impl Iterator<Item = &'a DiskCost>) -> Certainty {
    if lines.any(|line| line.is_derived) { Certainty::Derived } else { Certainty::Known }
}

/// By their list costs. The last takes what rounding leaves.
fn share_out(mut billed: Cost, mut effective: Cost, items: &mut [(Item, Amounts)]) {
    let list: Cost = items.iter().map(|(_, amounts)| amounts.list).sum();
    let factors = [billed, effective].map(|cost| cost.ratio(list));
    let Some(((_, last), others)) = items.split_last_mut() else { return };
    for (_, amounts) in others {
        [amounts.billed, amounts.effective] = factors.map(|factor| amounts.list.scaled(factor));
        (billed, effective) = (billed - amounts.billed, effective - amounts.effective);
    }
    (last.billed, last.effective) = (billed, effective);
}

impl MemberAccounts {
    pub fn new(tariff: Arc<Tariff>, start: Time, labels: Vec<Sym>) -> Self {
        let (billing, occupancy) = (Billing::new(tariff, start), Occupancy::new(labels));
        Self { start, billing, occupancy, before: Statement::default(), unpriced_before: BTreeMap::new() }
    }

    pub fn has_seen_label(&self, key: Sym) -> bool {
        self.occupancy.has_seen_label(key)
    }

    pub fn note(&mut self, entry: &Entry, picture: &Picture) {
        self.billing.note(entry);
        self.occupancy.note(entry, picture);
    }

    pub fn end_instant(&mut self, simulation: &Simulation, picture: &Picture) {
        self.occupancy.end_instant(simulation.now(), simulation.cluster(), picture);
    }

    /// Ends the period.
    pub fn close(&mut self, at: Time) -> Vec<(Item, Amounts)> {
        self.billing.catch_up(at);
        let statement = self.billing.statement(at);
        let mut items = self.of_nodes(&statement, at);
        items.extend(self.of_disks_and_fees(&statement, at));
        self.before = statement;
        items
    }

    fn of_nodes(&mut self, statement: &Statement, at: Time) -> Vec<(Item, Amounts)> {
        let (mut held, mut items) = (self.occupancy.close(at), Vec::new());
        let unused = statement.unused_commitments - self.before.unused_commitments;
        let mut paid = unused;
        for (&bought, charge) in &statement.nodes {
            let before = self.before.nodes.get(&bought).copied().unwrap_or_default();
            let (effective, committed) = (charge.billed - before.billed, charge.committed - before.committed);
            let mut own = match held.remove(&bought) {
                Some(own) => own,
                None if effective == Cost::ZERO && committed == Cost::ZERO => continue,
                None => {
                    let item = Item::of_nodes(ItemKind::Adjustment, None, bought);
                    vec![(item, Amounts::default())]
                }
            };
            share_out(effective - committed, effective, &mut own);
            // A reservation may cover a node that has no list price, and what that uses up is known.
            for (item, amounts) in own.iter_mut().filter(|(item, _)| item.certainty == Certainty::Unpriced) {
                let covered = Amounts { effective: std::mem::take(&mut amounts.effective), ..Amounts::default() };
                items.push((Item { certainty: Certainty::Known, ..item.clone() }, covered));
            }
            items.extend(own);
            paid += committed;
        }
        items.push((Item::new(ItemKind::Commitments), Amounts { billed: paid, ..Amounts::default() }));
        items.push((Item::new(ItemKind::UnusedCommitments), Amounts { effective: unused, ..Amounts::default() }));
        items
    }

    fn of_disks_and_fees(&mut self, statement: &Statement, at: Time) -> Vec<(Item, Amounts)> {
        let (bill, mut items) = (self.billing.bill(at, CostStatus::Complete), Vec::new());
        for (key @ &(pool, bought), &cost) in &statement.node_disks {
            let certainty = certainty(bill.node_disks.iter());
            let item = Item { certainty, ..Item::of_nodes(ItemKind::NodeDisks, pool, bought) };
            items.push((item, growth(key, cost, &self.before.node_disks)));
        }
        for (key @ &(class, namespace), &cost) in &statement.volumes {
            let labels = namespace.map(|name| self.occupancy.labels_of_namespace(name)).unwrap_or_default();
            let certainty = certainty(bill.volumes.iter().filter(|line| line.name == class));
            let item =
                Item { namespace, labels, storage_class: Some(class), certainty, ..Item::new(ItemKind::Volumes) };
            items.push((item, growth(key, cost, &self.before.volumes)));
        }
        let fee = statement.control_plane - self.before.control_plane;
        items.push((Item::new(ItemKind::ControlPlane), Amounts::undiscounted(fee)));

        let unpriced = |kind, storage_class| {
            (Item { storage_class, certainty: Certainty::Unpriced, ..Item::new(kind) }, Amounts::default())
        };
        if bill.control_plane.iter().any(|fee| fee.cost.is_none()) {
            items.push(unpriced(ItemKind::ControlPlane, None));
        }
        for (kind, lines) in [(ItemKind::Volumes, &bill.volumes), (ItemKind::NodeDisks, &bill.node_disks)] {
            for line in lines {
                let held = line.unpriced_gib * (at - self.start).as_seconds_f64();
                let before = self.unpriced_before.insert((kind, line.name), held).unwrap_or(0.0);
                // The factor allows for rounding in a mean.
                if held > before * (1.0 + 1e-12) {
                    items.push(unpriced(kind, (kind == ItemKind::Volumes).then_some(line.name)));
                }
            }
        }
        items
    }
}
