//! The entries that a bill follows, kept so that its curve is worked out only if someone asks for it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Billing, Statement};
use crate::cluster::{Cost, NodeId, Price, SharedTable};
use crate::input::bill::Tariff;
use crate::objects::Time;
use crate::sim::journal::{Change, Entry, NodeFacts};
use crate::study::measures::level::Level;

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

    pub fn tariff(&self) -> &Tariff {
        &self.tariff
    }

    /// The same nodes and volumes on other terms.
    pub fn under(&self, tariff: Tariff) -> Self {
        Self { tariff: tariff.into(), ..self.clone() }
    }

    /// The times are in order.
    fn statements(&self, times: impl Iterator<Item = Time>) -> impl Iterator<Item = Statement> {
        let (mut billing, mut entries) =
            (Billing::new(self.tariff.clone(), self.start), self.entries.values().peekable());
        times.map(move |at| {
            while let Some(entry) = entries.next_if(|entry| entry.at <= at) {
                billing.note(entry);
            }
            billing.catch_up(at);
            billing.statement(at)
        })
    }

    /// What the bill so far comes to beyond the nodes' list cost, at each of these times, which are in order.
    pub fn beyond_list_cost(&self, times: impl Iterator<Item = Time>) -> impl Iterator<Item = Cost> {
        self.statements(times).map(|own| own.total() - own.nodes.values().map(|charge| charge.list).sum())
    }

    /// At the rate of this stretch. `None` if it has no length.
    pub fn monthly(&self, [from, to]: [Time; 2]) -> Option<Cost> {
        let totals = Vec::from_iter(self.statements([from, to].into_iter()).map(|own| own.total()));
        Some((totals[1] - totals[0]).over(to - from)?.monthly())
    }

    /// Each time that a node's list price begins or ends, with that price or its negative.
    pub fn price_changes(&self) -> impl Iterator<Item = (Time, &NodeFacts, Price)> {
        let mut live = FxHashMap::<NodeId, &NodeFacts>::default();
        self.entries.values().flat_map(move |entry| {
            let (old, new) = match &entry.change {
                Change::NodeAdded(id, facts, _) | Change::NodeRevised(id, facts) => {
                    (live.insert(*id, facts), Some(&**facts))
                }
                Change::NodeGone(id, _) => (live.remove(id), None),
                _ => (None, None),
            };
            let signed = [(old, -1), (new, 1)].into_iter().filter_map(|(facts, sign)| Some((facts?, sign)));
            signed.map(|(facts, sign)| (entry.at, facts, facts.purchase.price.unwrap_or_default().part(sign, 1)))
        })
    }

    /// The mean and the peak of nodes in a stretch. `None` if it has no length.
    pub fn nodes_in(&self, [from, to]: [Time; 2]) -> Option<[f64; 2]> {
        let mut nodes = Level::default();
        for entry in self.entries.values() {
            match entry.change {
                Change::NodeAdded(..) => nodes.add(entry.at.max(from), 1),
                Change::NodeGone(..) => nodes.add(entry.at.max(from), -1),
                _ => {}
            }
        }
        (to > from).then(|| [nodes.closed(to).mean(to - from), nodes.closed(to).peak as f64])
    }

    /// The nodes' list cost an hour. Each holds until the next.
    pub fn list_rates(&self) -> Vec<(Time, Price)> {
        let (mut rates, mut rate) = (Vec::<(Time, Price)>::new(), Price::ZERO);
        for (at, _, change) in self.price_changes() {
            rate += change;
            rates.pop_if(|last| last.0 == at);
            rates.push((at, rate));
        }
        rates
    }
}
