//! The entries that a bill follows, kept so that its curve is worked out only if someone asks for it.

use std::sync::Arc;

use super::Billing;
use crate::cluster::{Cost, SharedTable};
use crate::input::bill::Tariff;
use crate::objects::Time;
use crate::sim::journal::{Change, Entry};

#[derive(Clone, Debug)]
pub struct BillHistory {
    tariff: Arc<Tariff>,
    start: Time,
    entries: SharedTable<usize, Entry>,
}

impl BillHistory {
    pub fn new(tariff: Arc<Tariff>, start: Time) -> Self {
        Self { tariff, start, entries: SharedTable::default() }
    }

    pub fn note(&mut self, entry: &Entry) {
        use Change::{NodeAdded, NodeGone, NodeRevised, VolumeAdded, VolumeGone};
        if matches!(entry.change, NodeAdded(..) | NodeRevised(..) | NodeGone(..) | VolumeAdded(_) | VolumeGone(_)) {
            self.entries.push(entry.clone());
        }
    }

    /// What the bill so far comes to beyond the nodes' list cost, at each of these times, which are in order.
    pub fn beyond_list_cost(&self, times: impl Iterator<Item = Time>) -> impl Iterator<Item = Cost> {
        let (mut billing, mut entries) =
            (Billing::new(self.tariff.clone(), self.start), self.entries.values().peekable());
        times.map(move |at| {
            while let Some(entry) = entries.next_if(|entry| entry.at <= at) {
                billing.note(entry);
            }
            billing.catch_up(at);
            let statement = billing.statement(at);
            statement.total() - statement.nodes.values().map(|charge| charge.list).sum()
        })
    }
}
