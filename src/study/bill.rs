//! What is paid, as opposed to the list price. Commitments are settled hour by hour, from the run's beginning.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::measures::level::Level;
use super::outcome::Outcome;
use crate::cloud::Cloud;
use crate::cluster::{CapacityType, Cost, NodeId, OfferingSelector, Price, Purchase, SharedTable};
use crate::diagnostics::{Code, Warning, some_of};
use crate::input::bill::Terms;
use crate::objects::{Span, Sym, Time};
use crate::sim::journal::{Change, Entry};
use crate::sim::picture::State;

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

/// The nodes that were bought alike.
#[derive(Clone)]
struct Usage {
    nodes: i64,
    since: Time,
    /// Of all of them together, in the hour that is not settled yet.
    time: Span,
}

impl Usage {
    fn add(&mut self, at: Time, nodes: i64) {
        (self.time, self.since, self.nodes) = (self.time + (at - self.since) * self.nodes, at, self.nodes + nodes);
    }
}

/// Works out the bill from the journal alone.
#[derive(Clone, Default)]
pub struct Billing {
    terms: Arc<Terms>,
    cloud: Cloud,
    bill: Bill,
    settled: Time,
    floor: Option<Price>,
    nodes: SharedTable<NodeId, Option<Purchase>>,
    usage: BTreeMap<Purchase, Usage>,
    /// Bytes by storage class.
    volumes: BTreeMap<Sym, Level>,
}

fn list_cost(bought: Purchase, time: Span) -> Cost {
    bought.price.unwrap_or_default() * time
}

/// No commitment covers spot.
fn covers(instance_type: Option<Sym>, zone: Option<Sym>, bought: Purchase) -> bool {
    bought.capacity_type != CapacityType::Spot
        && OfferingSelector { zone, instance_type, capacity_type: None }.cover(bought)
}

impl Billing {
    pub fn new(terms: Option<&Terms>, cloud: Cloud, start: Time) -> Self {
        let (has_terms, terms) = (terms.is_some(), Arc::new(terms.cloned().unwrap_or_default()));
        let named = |name| Commitment { name, ..Commitment::default() };
        let reservations = terms.reservations.iter().map(|reservation| {
            let zone = reservation.zone.map(|zone| format!(" in {zone}")).unwrap_or_default();
            named(format!("{} x {}{zone}", reservation.count, reservation.instance_type))
        });
        let plans = terms.savings_plans.iter().map(|plan| {
            let types = plan.instance_type.map(|name| format!(" for {name}")).unwrap_or_default();
            named(format!("{} an hour{types}", plan.commitment.0.as_f64()))
        });
        let bill =
            Bill { reservations: reservations.collect(), savings_plans: plans.collect(), has_terms, ..Bill::default() };
        Self { terms, cloud, bill, settled: start, ..Self::default() }
    }

    pub fn note(&mut self, &Entry { at, ref change }: &Entry) {
        match change {
            Change::NodeAdded(id, facts, _) | Change::NodeRevised(id, facts) => {
                self.set_node(*id, Some(facts.purchase), at)
            }
            Change::NodeGone(id, _) => self.set_node(*id, None, at),
            Change::VolumeAdded(volume) => self.add_bytes(volume.class, volume.bytes, at),
            Change::VolumeGone(volume) => self.add_bytes(volume.class, -volume.bytes, at),
            _ => {}
        }
    }

    fn set_node(&mut self, id: NodeId, bought: Option<Purchase>, at: Time) {
        self.settle_whole_hours(at);
        let before = std::mem::replace(self.nodes.entry(id), bought);
        for (bought, nodes) in [(before, -1), (bought, 1)] {
            if let Some(bought) = bought {
                self.usage.entry(bought).or_insert(Usage { nodes: 0, since: at, time: Span::ZERO }).add(at, nodes);
            }
        }
    }

    fn add_bytes(&mut self, class: Option<Sym>, bytes: i64, at: Time) {
        self.volumes.entry(class.unwrap_or_else(|| "none".into())).or_default().add(at, bytes);
    }

    fn settle_whole_hours(&mut self, until: Time) {
        while self.settled + HOUR <= until {
            self.settle(HOUR);
        }
    }

    /// Reservations cover time, plans then cover what the rest would cost, and what is left gets its discount.
    fn settle(&mut self, length: Span) {
        self.settled = self.settled + length;
        let mut times = Vec::new();
        for (&bought, usage) in &mut self.usage {
            usage.add(self.settled, 0);
            times.push((bought, std::mem::take(&mut usage.time)));
        }
        self.usage.retain(|_, usage| usage.nodes > 0);
        let on_demand = times.iter().filter(|(bought, _)| bought.capacity_type == CapacityType::OnDemand);
        let on_demand: Cost = on_demand.map(|&(bought, time)| list_cost(bought, time)).sum();
        self.floor = self.floor.into_iter().chain(on_demand.over(length)).min();

        self.apply_reservations(&mut times, length);
        let mut costs = Vec::from_iter(times.into_iter().map(|(bought, time)| (bought, list_cost(bought, time))));
        self.apply_plans(&mut costs, length);
        for (bought, cost) in costs {
            let own = self.terms.discounts.iter().find(|rebate| rebate.offerings().cover(bought));
            let discount = own.map(|rebate| rebate.discount).or(self.terms.discount);
            self.bill.discounts += cost.scaled(discount.map_or(0.0, |discount| discount.0));
        }
    }

    fn apply_reservations(&mut self, uncovered: &mut [(Purchase, Span)], length: Span) {
        let mut reservations = Vec::from_iter(self.terms.reservations.iter().zip(&mut self.bill.reservations));
        reservations
            .sort_by_key(|(terms, _)| self.cloud.rules().commitment_rank(terms.instance_type.into(), terms.zone));
        for (terms, line) in reservations {
            let mut left = length * terms.count.into();
            line.paid += terms.price.0 * left;
            for (bought, time) in uncovered.iter_mut() {
                if covers(Some(terms.instance_type), terms.zone, *bought) {
                    let taken = left.min(*time);
                    line.covered += list_cost(*bought, taken);
                    (left, *time) = (left + taken * -1, *time + taken * -1);
                }
            }
            line.unused += terms.price.0 * left;
        }
    }

    fn apply_plans(&mut self, uncovered: &mut [(Purchase, Cost)], length: Span) {
        let mut plans = Vec::from_iter(self.terms.savings_plans.iter().zip(&mut self.bill.savings_plans));
        plans.sort_by_key(|(terms, _)| self.cloud.rules().commitment_rank(terms.instance_type, None));
        for (terms, line) in plans {
            let (mut left, rate) = (terms.commitment.0 * length, 1.0 - terms.discount.0);
            line.paid += left;
            for (_, cost) in uncovered.iter_mut().filter(|(bought, _)| covers(terms.instance_type, None, *bought)) {
                let due = cost.scaled(rate);
                let taken = if due <= left { *cost } else { left.scaled(1.0 / rate).min(*cost) };
                (left, *cost, line.covered) = (left - due.min(left), *cost - taken, line.covered + taken);
            }
            line.unused += left;
        }
    }

    pub fn finish(mut self, outcome: &Outcome) -> Bill {
        let (duration, end) = (outcome.end.elapsed, outcome.began + outcome.end.elapsed);
        self.settle_whole_hours(end);
        let floor = self.floor;
        self.settle(end - self.settled);
        let class = |(&name, bytes): (&Sym, &Level)| {
            let mean_gib = bytes.closed(end).mean(duration) / f64::from(1 << 30);
            let cost = self.terms.volumes.get(&name).map(|price| (price.0 * duration).scaled(mean_gib / 730.0));
            ClassCost { name, mean_gib, cost }
        };
        let volumes = Vec::from_iter(self.volumes.iter().map(class));
        let (bill, list_cost) = (self.bill, outcome.end.total_cost);
        let total = list_cost - bill.discounts
            + bill.commitments().map(|line| line.paid - line.covered).sum()
            + volumes.iter().filter_map(|class| class.cost).sum();
        let on_demand = self.usage.iter().filter(|(bought, _)| bought.capacity_type == CapacityType::OnDemand);
        let at_end = || on_demand.map(|(bought, usage)| bought.price.unwrap_or_default().part(usage.nodes, 1)).sum();
        Bill {
            total,
            monthly: total.over(duration).unwrap_or_default().monthly(),
            list_cost,
            unused: bill.commitments().map(|line| line.unused).sum(),
            volumes,
            // A last stretch of less than an hour counts only if the run has no whole one.
            on_demand_floor: floor.or(self.floor).unwrap_or_else(at_end),
            ..bill
        }
    }
}

impl Bill {
    /// A fleet's. Each commitment covers only its own member, and a member without a snapshot pays its list price.
    pub fn sum<'a>(end: &State, members: impl Iterator<Item = (Sym, &'a Self)>) -> Self {
        let mut all = Self { total: end.total_cost, list_cost: end.total_cost, ..Self::default() };
        for (member, own) in members {
            all.total += own.total - own.list_cost;
            all.discounts += own.discounts;
            all.unused += own.unused;
            all.on_demand_floor += own.on_demand_floor;
            all.has_terms |= own.has_terms;
            let renamed = |line: &Commitment| Commitment { name: format!("{member}/{}", line.name), ..line.clone() };
            all.reservations.extend(own.reservations.iter().map(renamed));
            all.savings_plans.extend(own.savings_plans.iter().map(renamed));
            let renamed =
                |class: &ClassCost| ClassCost { name: Sym::new(&format!("{member}/{}", class.name)), ..*class };
            all.volumes.extend(own.volumes.iter().map(renamed));
        }
        Self { monthly: all.total.over(end.elapsed).unwrap_or(end.cost_per_hour).monthly(), ..all }
    }

    pub fn commitments(&self) -> impl Iterator<Item = &Commitment> {
        self.reservations.iter().chain(&self.savings_plans)
    }

    pub fn warning(&self) -> Option<Warning> {
        let unpriced = self.volumes.iter().filter(|class| self.has_terms && class.cost.is_none());
        let classes = some_of(unpriced.map(|class| format!("{} ({:.0} GiB)", class.name, class.mean_gib)));
        (!classes.is_empty()).then(|| {
            Warning::new(
                Code::VolumeUnpriced,
                format!("The bill leaves out volumes of classes that have no price in bill.volumes: {classes}."),
            )
        })
    }
}
