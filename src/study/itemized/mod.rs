//! The bill in items: for each period, who is charged what. The items of a run add up to its bill exactly.

mod item;
mod member;
mod occupancy;

use std::collections::BTreeMap;

use anyhow::Result;

pub use self::item::{Amounts, Certainty, Dimension, Item, ItemKind, Items};

use self::member::MemberAccounts;
use crate::cluster::{MemberId, Price};
use crate::diagnostics::{Code, Warning};
use crate::input::RunSpec;
use crate::objects::{Span, Sym, Time};
use crate::sim::Simulation;
use crate::sim::fleet::Fleet;
use crate::sim::journal::Entry;
use crate::sim::observer::Observer;
use crate::sim::picture::Picture;

/// How finely the bill is divided.
#[derive(Clone, Debug)]
pub struct Detail {
    pub period: Span,
    pub dimensions: Vec<Dimension>,
    /// Keys of pods' labels, or else of their namespaces'.
    pub labels: Vec<Sym>,
}

/// Takes each period's items as the period ends, so that a long run holds only one period's.
pub trait ItemSink {
    fn period(&mut self, from: Time, to: Time, items: Items) -> Result<()>;
}

pub struct Itemizer<S> {
    sink: S,
    detail: Detail,
    /// The period that is open.
    from: Time,
    to: Time,
    end: Time,
    members: BTreeMap<MemberId, (Sym, MemberAccounts)>,
    /// The members of a fleet that have no snapshot.
    summaries: Vec<(Sym, Option<Price>)>,
}

impl<S: ItemSink> Itemizer<S> {
    /// Periods are counted from midnight UTC, so the first and the last may be cut short.
    pub fn new(fleet: &Fleet, spec: &RunSpec, detail: Detail, sink: S) -> Self {
        let (from, mut members, mut summaries) = (fleet.start(), BTreeMap::new(), Vec::new());
        for (id, member) in fleet.members.iter() {
            if member.simulation.is_some() {
                let accounts = MemberAccounts::new(spec.members[&id].tariff.clone(), from, detail.labels.clone());
                members.insert(id, (member.name, accounts));
            } else {
                summaries.push((member.name, member.price));
            }
        }
        let midnight = from.floor(Span::hours(24));
        let to = midnight + detail.period * ((from - midnight).as_micros() / detail.period.as_micros() + 1);
        Self { sink, detail, from, to, end: from + spec.duration, members, summaries }
    }

    /// Once the run has ended. The warning is of labels that nothing had.
    pub fn finish(mut self) -> Result<(S, Option<Warning>)> {
        self.close_periods(self.end)?;
        self.close(self.end)?;
        let is_found = |key: Sym| self.members.values().any(|(_, accounts)| accounts.has_seen_label(key));
        let missing = Vec::from_iter(self.detail.labels.iter().copied().filter(|&key| !is_found(key)));
        let words = "No pod on a node and no namespace has these labels, so their columns are empty";
        Ok((self.sink, Warning::naming(Code::LabelUnused, words, missing)))
    }

    /// The last stays open, as what happens at the run's last instant belongs to it.
    fn close_periods(&mut self, until: Time) -> Result<()> {
        while self.to <= until && self.to < self.end {
            self.close(self.to)?;
        }
        Ok(())
    }

    fn close(&mut self, to: Time) -> Result<()> {
        let mut items = Items::new();
        let mut add = |cluster: Sym, item: Item, amounts: Amounts| {
            if amounts != Amounts::default() || item.certainty == Certainty::Unpriced {
                *items.entry((cluster, item.told_apart_by(&self.detail.dimensions))).or_default() += amounts;
            }
        };
        for (name, accounts) in self.members.values_mut() {
            accounts.close(to).into_iter().for_each(|(item, amounts)| add(*name, item, amounts));
        }
        for &(name, price) in &self.summaries {
            let certainty = if price.is_some() { Certainty::Known } else { Certainty::Unpriced };
            let cost = price.unwrap_or_default() * (to - self.from);
            add(name, Item { certainty, ..Item::new(ItemKind::Cluster) }, Amounts::undiscounted(cost));
        }
        self.sink.period(self.from, to, items)?;
        (self.from, self.to) = (to, to + self.detail.period);
        Ok(())
    }
}

impl<S: ItemSink> Observer for Itemizer<S> {
    fn entry(&mut self, member: MemberId, entry: &Entry, picture: &Picture) -> Result<()> {
        self.close_periods(entry.at)?;
        if let Some((_, accounts)) = self.members.get_mut(&member) {
            accounts.note(entry, picture);
        }
        Ok(())
    }

    fn member_instant(&mut self, member: MemberId, simulation: &Simulation, picture: &Picture) -> Result<()> {
        if let Some((_, accounts)) = self.members.get_mut(&member) {
            accounts.end_instant(simulation, picture);
        }
        Ok(())
    }
}
