//! What is paid, as opposed to the list price. Commitments are settled hour by hour, from the run's beginning.

mod volumes;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use self::volumes::Volumes;
use super::measures::level::Level;
use crate::cluster::{CapacityType, Cost, NodeId, OfferingSelector, Price, Purchase, Table};
use crate::diagnostics::{Code, Warning, some_of};
use crate::input::bill::Terms;
use crate::objects::{Span, Sym, Time};
use crate::sim::Simulation;
use crate::sim::journal::{Change, Entry};
use crate::sim::picture::Picture;
use crate::sim::replay::{Observer, Outcome};

const HOUR: Span = Span::hours(1);

/// `total` is the list cost, less `discounts` and what commitments cover, plus what they and the volumes cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bill {
    pub total: Cost,
    pub monthly: Cost,
    pub list_cost: Cost,
    pub discounts: Cost,
    pub reservations: Vec<Commitment>,
    pub savings_plans: Vec<Commitment>,
    /// Of all commitments.
    pub unused: Cost,
    pub volumes: Vec<ClassCost>,
    /// The list cost of on-demand nodes in the hour that had least.
    pub on_demand_floor: Price,
    #[serde(skip)]
    pub has_terms: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Commitment {
    pub name: String,
    pub paid: Cost,
    /// The part of `paid` that bought nothing.
    pub unused: Cost,
    /// At list prices.
    pub covered: Cost,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassCost {
    pub name: Sym,
    #[serde(rename = "meanGiB")]
    pub mean_gib: f64,
    /// `None` without a price.
    pub cost: Option<Cost>,
}

type Kind = (Option<Sym>, Option<Sym>, CapacityType, Option<Price>);

/// The nodes of one kind.
struct Use {
    bought: Purchase,
    nodes: i64,
    since: Time,
    /// Of all of them, in the open hour.
    time: Span,
}

impl Use {
    fn add(&mut self, at: Time, nodes: i64) {
        (self.time, self.since, self.nodes) = (self.time + (at - self.since) * self.nodes, at, self.nodes + nodes);
    }
}

#[derive(Default)]
pub struct Billing {
    terms: Terms,
    bill: Bill,
    settled: Time,
    floor: Option<Price>,
    nodes: Table<NodeId, Option<Purchase>>,
    uses: BTreeMap<Kind, Use>,
    volumes: Volumes,
}

impl Observer for Billing {
    fn instant(&mut self, simulation: &Simulation, entries: &[Entry], _: &Picture) -> Result<()> {
        let now = simulation.now();
        self.reach(now);
        for entry in entries {
            let (id, bought) = match &entry.change {
                Change::NodeAdded(id, facts, _) | Change::NodeRevised(id, facts) => (*id, Some(facts.purchase)),
                Change::NodeGone(id, _) => (*id, None),
                _ => continue,
            };
            let before = std::mem::replace(self.nodes.entry(id), bought);
            for (bought, nodes) in before.map(|it| (it, -1)).into_iter().chain(bought.map(|it| (it, 1))) {
                let kind = self.uses.entry((bought.instance_type, bought.zone, bought.capacity_type, bought.price));
                kind.or_insert(Use { bought, nodes: 0, since: now, time: Span::ZERO }).add(now, nodes);
            }
        }
        self.volumes.follow(simulation.cluster(), entries, now);
        Ok(())
    }
}

impl Billing {
    pub fn new(terms: Option<&Terms>, start: Time) -> Self {
        let (has_terms, terms) = (terms.is_some(), terms.cloned().unwrap_or_default());
        let named = |name| Commitment { name, ..Commitment::default() };
        let reservations = terms.reservations.iter().map(|it| {
            let zone = it.zone.map(|zone| format!(" in {zone}")).unwrap_or_default();
            named(format!("{} x {}{zone}", it.count, it.instance_type))
        });
        let plans = terms.savings_plans.iter().map(|it| {
            let types = it.instance_type.map(|name| format!(" for {name}")).unwrap_or_default();
            named(format!("{} an hour{types}", it.commitment.0.as_f64()))
        });
        let bill =
            Bill { reservations: reservations.collect(), savings_plans: plans.collect(), has_terms, ..Bill::default() };
        Self { terms, bill, settled: start, ..Self::default() }
    }

    fn reach(&mut self, now: Time) {
        while self.settled + HOUR <= now {
            self.settle(HOUR);
        }
    }

    /// In AWS's order: zonal reservations, regional ones, plans for some types, then plans for all.
    fn settle(&mut self, length: Span) {
        self.settled = self.settled + length;
        self.uses.values_mut().for_each(|it| it.add(self.settled, 0));
        let mut open = Vec::from_iter(self.uses.values_mut().map(|it| (it.bought, std::mem::take(&mut it.time))));
        self.uses.retain(|_, it| it.nodes > 0);
        let listed = |&(bought, time): &(Purchase, Span)| bought.price.unwrap_or_default() * time;
        let on_demand = open.iter().filter(|it| it.0.capacity_type == CapacityType::OnDemand).map(listed).sum::<Cost>();
        self.floor = self.floor.into_iter().chain(on_demand.over(length)).min();
        let covers = |instance_type, zone, bought: Purchase| {
            bought.capacity_type != CapacityType::Spot
                && OfferingSelector { zone, instance_type, capacity_type: None }.cover(bought)
        };

        let mut reservations = Vec::from_iter(self.terms.reservations.iter().zip(&mut self.bill.reservations));
        reservations.sort_by_key(|(terms, _)| terms.zone.is_none());
        for (terms, line) in reservations {
            let mut left = length * terms.count.into();
            line.paid += terms.price.0 * left;
            for (bought, time) in open.iter_mut().filter(|it| covers(Some(terms.instance_type), terms.zone, it.0)) {
                let taken = left.min(*time);
                line.covered += listed(&(*bought, taken));
                (left, *time) = (left + taken * -1, *time + taken * -1);
            }
            line.unused += terms.price.0 * left;
        }

        let mut open = Vec::from_iter(open.iter().map(|it| (it.0, listed(it))));
        let mut plans = Vec::from_iter(self.terms.savings_plans.iter().zip(&mut self.bill.savings_plans));
        plans.sort_by_key(|(terms, _)| terms.instance_type.is_none());
        for (terms, line) in plans {
            let (mut left, rate) = (terms.commitment.0 * length, 1.0 - terms.discount.0);
            line.paid += left;
            for (_, cost) in open.iter_mut().filter(|it| covers(terms.instance_type, None, it.0)) {
                let due = cost.scaled(rate);
                let taken = if due <= left { *cost } else { left.scaled(1.0 / rate).min(*cost) };
                (left, *cost, line.covered) = (left - due.min(left), *cost - taken, line.covered + taken);
            }
            line.unused += left;
        }

        for (bought, cost) in open {
            let own = self.terms.discounts.iter().find(|it| it.offerings().cover(bought)).map(|it| it.discount);
            self.bill.discounts += cost.scaled(own.or(self.terms.discount).map_or(0.0, |discount| discount.0));
        }
    }

    pub fn finish(mut self, outcome: &Outcome) -> Bill {
        let (duration, end) = (outcome.end.elapsed, outcome.began + outcome.end.elapsed);
        self.reach(end);
        let floor = self.floor;
        self.settle(end - self.settled);
        let class = |(&name, bytes): (&Sym, &Level)| {
            let mean_gib = bytes.closed(end).mean(duration) / f64::from(1 << 30);
            let cost = self.terms.volumes.get(&name).map(|price| (price.0 * duration).scaled(mean_gib / 730.0));
            ClassCost { name, mean_gib, cost }
        };
        let volumes = Vec::from_iter(self.volumes.classes.iter().map(class));
        let (bill, list_cost) = (self.bill, outcome.end.total_cost);
        let total = list_cost - bill.discounts
            + bill.commitments().map(|it| it.paid - it.covered).sum()
            + volumes.iter().filter_map(|it| it.cost).sum();
        let on_demand = self.uses.values().filter(|it| it.bought.capacity_type == CapacityType::OnDemand);
        let at_end = || on_demand.map(|it| it.bought.price.unwrap_or_default().part(it.nodes, 1)).sum();
        Bill {
            total,
            monthly: total.over(duration).unwrap_or_default().monthly(),
            list_cost,
            unused: bill.commitments().map(|it| it.unused).sum(),
            volumes,
            // A last stretch of less than an hour counts only if the run has no whole one.
            on_demand_floor: floor.or(self.floor).unwrap_or_else(at_end),
            ..bill
        }
    }
}

impl Bill {
    pub fn commitments(&self) -> impl Iterator<Item = &Commitment> {
        self.reservations.iter().chain(&self.savings_plans)
    }

    pub fn warning(&self) -> Option<Warning> {
        let unpriced = self.volumes.iter().filter(|it| self.has_terms && it.cost.is_none());
        let classes = some_of(unpriced.map(|it| format!("{} ({:.0} GiB)", it.name, it.mean_gib)));
        (!classes.is_empty()).then(|| {
            Warning::new(
                Code::VolumeUnpriced,
                format!("The bill leaves out volumes of classes that have no price in bill.volumes: {classes}."),
            )
        })
    }
}
