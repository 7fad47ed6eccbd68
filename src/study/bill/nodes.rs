//! What nodes are billed. Each hour from the run's beginning is settled by itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::HOUR;
use super::commitments::{Commitments, Line};
use super::statement::Charge;
use super::sustained::SustainedUse;
use crate::cluster::{CapacityType, Cost, Price, Purchase};
use crate::input::bill::Tariff;
use crate::objects::{Span, Time};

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

#[derive(Clone)]
pub struct NodeLedger {
    tariff: Arc<Tariff>,
    settled_until: Time,
    usage: BTreeMap<Purchase, Usage>,
    sustained: SustainedUse,
    least_on_demand: Option<Price>,
    so_far: Settled,
}

#[derive(Clone, Default)]
pub struct Settled {
    pub charges: BTreeMap<Purchase, Charge>,
    pub commitments: Commitments,
    pub discounts: Cost,
    pub sustained_use: Cost,
    pub spot_waived: Cost,
    pub floor: Price,
}

/// Without a licence, attached GPUs or a service's fee.
pub fn machine_price(bought: Purchase) -> Price {
    bought.price.map_or(Price::ZERO, |price| (price - bought.surcharge).max(Price::ZERO))
}

/// EC2 sells Windows as one with the machine.
pub fn instance_price(bought: Purchase) -> Price {
    if bought.is_windows { bought.price.unwrap_or_default() } else { machine_price(bought) }
}

impl NodeLedger {
    pub fn new(tariff: Arc<Tariff>, start: Time) -> Self {
        let so_far = Settled { commitments: Commitments::new(&tariff), ..Settled::default() };
        let (usage, sustained) = Default::default();
        Self { tariff, settled_until: start, usage, sustained, least_on_demand: None, so_far }
    }

    pub fn count(&mut self, bought: Purchase, nodes: i64, at: Time) {
        self.settle_whole_hours(at);
        self.usage.entry(bought).or_insert(Usage { nodes: 0, since: at, time: Span::ZERO }).add(at, nodes);
    }

    /// For a node that the cloud took back, and that has had this list cost.
    pub fn reclaim_in_first_hour(&mut self, bought: Purchase, list: Cost) {
        if bought.capacity_type == CapacityType::Spot && self.tariff.cloud.billing().waives_first_spot_hour() {
            let waived = list - list.scaled(self.discount(bought));
            self.so_far.charges.entry(bought).or_default().billed -= waived;
            self.so_far.spot_waived += waived;
        }
    }

    /// As if the run ended then.
    pub fn settled(&self, end: Time) -> Settled {
        let mut ledger = self.clone();
        ledger.settle_whole_hours(end);
        let of_whole_hours = ledger.least_on_demand;
        ledger.settle(end - ledger.settled_until);
        ledger.close_month();
        let at_end = || {
            let on_demand = ledger.usage.iter().filter(|(bought, _)| bought.capacity_type != CapacityType::Spot);
            on_demand.map(|(&bought, usage)| machine_price(bought).part(usage.nodes, 1)).sum()
        };
        // A last stretch of less than an hour counts only if the run has no whole one.
        let floor = of_whole_hours.or(ledger.least_on_demand).unwrap_or_else(at_end);
        Settled { floor, ..ledger.so_far }
    }

    pub fn settle_whole_hours(&mut self, until: Time) {
        while self.settled_until + HOUR <= until {
            self.settle(HOUR);
            if self.sustained.has_whole_month() {
                self.close_month();
            }
        }
    }

    fn close_month(&mut self) {
        for (bought, credit) in std::mem::take(&mut self.sustained).credits() {
            self.so_far.charges.entry(bought).or_default().billed -= credit;
            self.so_far.sustained_use += credit;
        }
    }

    /// Commitments cover what they can, and what is left gets its discounts.
    fn settle(&mut self, length: Span) {
        self.settled_until = self.settled_until + length;
        let mut lines = Vec::new();
        for (&bought, usage) in &mut self.usage {
            usage.add(self.settled_until, 0);
            lines.push(Line::new(bought, std::mem::take(&mut usage.time)));
        }
        self.usage.retain(|_, usage| usage.nodes > 0);
        let on_demand: Cost = lines.iter().filter(|line| line.is_on_demand()).map(|line| line.machine).sum();
        self.least_on_demand = self.least_on_demand.into_iter().chain(on_demand.over(length)).min();

        self.so_far.commitments.apply(&self.tariff, &mut lines, length);
        let mut sustainable = Vec::new();
        for line in lines {
            let (bought, left, discount) = (line.bought, line.machine + line.surcharge, self.discount(line.bought));
            let charge = self.so_far.charges.entry(bought).or_default();
            charge.list += line.list;
            charge.committed += line.committed;
            charge.billed += line.committed + left - left.scaled(discount);
            self.so_far.discounts += left.scaled(discount);
            if line.is_on_demand() {
                // Attached GPUs earn that discount too, and licences do not.
                sustainable.push((bought, if bought.is_windows { line.machine } else { left }.scaled(1.0 - discount)));
            }
        }
        self.sustained.add(&self.tariff, sustainable, length);
    }

    /// A node in a capacity reservation is billed as on-demand.
    fn discount(&self, bought: Purchase) -> f64 {
        let capacity_type =
            if bought.capacity_type == CapacityType::Spot { CapacityType::Spot } else { CapacityType::OnDemand };
        let (terms, as_billed) = (&self.tariff.terms, Purchase { capacity_type, ..bought });
        let own = terms
            .discounts
            .iter()
            .find(|rebate| rebate.offerings().cover(bought) || rebate.offerings().cover(as_billed));
        own.map(|rebate| rebate.discount).or(terms.discount).map_or(0.0, |discount| discount.0)
    }
}
