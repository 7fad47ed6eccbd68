//! Reservations, committed use and savings plans, applied in that order to one hour's nodes.

use super::nodes::machine_price;
use super::summary::Commitment;
use crate::cloud::billing::SizeUnits;
use crate::cluster::{CapacityType, Cost, OfferingSelector, Purchase};
use crate::input::bill::{Platform, Reservation, SeriesCommitment, Tariff};
use crate::objects::Span;

/// The nodes that were bought alike, in one hour.
pub struct Line {
    pub bought: Purchase,
    pub list: Cost,
    /// The two parts of `list`, less what commitments have covered.
    pub machine: Cost,
    pub surcharge: Cost,
    /// The part of the commitments that it has used.
    pub committed: Cost,
    /// Of all its nodes together, less what reservations have covered.
    time: Span,
}

impl Line {
    pub fn new(bought: Purchase, time: Span) -> Self {
        let (list, machine) = (bought.price.unwrap_or_default() * time, machine_price(bought) * time);
        Self { bought, list, machine, surcharge: list - machine, committed: Cost::ZERO, time }
    }

    /// No commitment covers spot.
    pub fn is_on_demand(&self) -> bool {
        self.bought.capacity_type != CapacityType::Spot
    }

    fn cover(&mut self, list: Cost, due: Cost, by: &mut Commitment) {
        self.machine -= list;
        self.committed += due;
        by.covered += list;
        by.unused -= due;
    }
}

/// In the order of the scenario.
#[derive(Clone, Default)]
pub struct Commitments {
    pub reservations: Vec<Commitment>,
    pub committed_use: Vec<Commitment>,
    pub savings_plans: Vec<Commitment>,
}

impl Commitment {
    fn pay(&mut self, amount: Cost) {
        self.paid += amount;
        self.unused += amount;
    }
}

impl Commitments {
    pub fn new(tariff: &Tariff) -> Self {
        let named = |name| Commitment { name, ..Commitment::default() };
        let reservations = tariff.terms.reservations.iter().map(|reservation| {
            let zone = reservation.zone.map(|zone| format!(" in {zone}")).unwrap_or_default();
            let platform = if reservation.os == Platform::Windows { " for Windows" } else { "" };
            named(format!("{} x {}{zone}{platform}", reservation.count, reservation.instance_type))
        });
        let plans = tariff.terms.savings_plans.iter().map(|plan| {
            let types = plan.instance_type.map(|name| format!(" for {name}")).unwrap_or_default();
            named(format!("{} an hour{types}", plan.commitment.0.as_f64()))
        });
        Self {
            reservations: reservations.collect(),
            committed_use: tariff.committed_use.iter().map(|commitment| named(commitment.name.clone())).collect(),
            savings_plans: plans.collect(),
        }
    }

    pub fn unused(&self) -> Cost {
        [&self.reservations, &self.committed_use, &self.savings_plans].into_iter().flatten().map(|own| own.unused).sum()
    }

    pub fn apply(&mut self, tariff: &Tariff, lines: &mut [Line], length: Span) {
        let rules = tariff.cloud.rules();
        let mut reservations = Vec::from_iter(tariff.terms.reservations.iter().zip(&mut self.reservations));
        reservations.sort_by_key(|(terms, _)| rules.commitment_rank(terms.instance_type.into(), terms.zone));
        for (terms, account) in reservations {
            reserve(tariff, terms, account, lines, length);
        }

        // Several commitments of one series share its vCPUs and its memory.
        let mut open = vec![[1.0; 2]; lines.len()];
        for (terms, account) in tariff.committed_use.iter().zip(&mut self.committed_use) {
            commit(tariff, terms, account, lines.iter_mut().zip(&mut open), length);
        }

        let mut plans = Vec::from_iter(tariff.terms.savings_plans.iter().zip(&mut self.savings_plans));
        plans.sort_by_key(|(terms, _)| rules.commitment_rank(terms.instance_type, None));
        for (terms, account) in plans {
            let (mut left, rate) = (terms.commitment.0 * length, 1.0 - terms.discount.0);
            account.pay(left);
            let types = OfferingSelector { instance_type: terms.instance_type, ..OfferingSelector::default() };
            for line in lines.iter_mut().filter(|line| line.is_on_demand() && types.cover(line.bought)) {
                let due = line.machine.scaled(rate);
                let taken = if due <= left { line.machine } else { left.scaled(1.0 / rate).min(line.machine) };
                line.cover(taken, due.min(left), account);
                left -= due.min(left);
            }
        }
    }
}

/// One that is flexible covers the smallest sizes of its family first.
fn reserve(tariff: &Tariff, terms: &Reservation, account: &mut Commitment, lines: &mut [Line], length: Span) {
    let (catalog, rules) = (&*tariff.catalog, tariff.cloud.billing());
    let has_licence = rules.reserves_by_platform() && terms.os == Platform::Windows;
    let own = rules.size_units(terms.instance_type, catalog).filter(|_| terms.zone.is_none() && !has_licence);
    let exactly = OfferingSelector { zone: terms.zone, instance_type: Some(terms.instance_type), capacity_type: None };
    let units_of = |bought: Purchase| match own {
        _ if rules.reserves_by_platform() && bought.is_windows != has_licence => None,
        Some(SizeUnits { family, .. }) => {
            rules.size_units(bought.instance_type?, catalog).filter(|size| size.family == family).map(|size| size.units)
        }
        None => exactly.cover(bought).then_some(1),
    };
    let on_demand = lines.iter_mut().filter(|line| line.is_on_demand());
    let mut covered = Vec::from_iter(on_demand.filter_map(|line| Some((i128::from(units_of(line.bought)?), line))));
    covered.sort_by_key(|&(units, _)| units);

    let (reserved, own_units) = (length * terms.count.into(), i128::from(own.map_or(1, |size| size.units)));
    account.pay(terms.price.0 * reserved);
    // In units times microseconds.
    let mut left = i128::from(reserved.as_micros()) * own_units;
    for (units, line) in covered {
        let micros = (left / units).min(line.time.as_micros().into());
        let (time, used) = (Span::micros(micros as i64), Span::micros((micros * units / own_units) as i64));
        (left, line.time) = (left - micros * units, line.time + time * -1);
        line.cover(machine_price(line.bought) * time, terms.price.0 * used, account);
        if has_licence {
            let licence = (line.bought.surcharge * time).min(line.surcharge);
            line.surcharge -= licence;
            account.covered += licence;
        }
    }
}

/// Each line comes with the shares of its vCPUs and of its memory that no commitment has covered yet.
fn commit<'a>(
    tariff: &Tariff,
    terms: &SeriesCommitment,
    account: &mut Commitment,
    lines: impl Iterator<Item = (&'a mut Line, &'a mut [f64; 2])>,
    length: Span,
) {
    let whole = terms.amounts.map(|amount| amount * length.as_seconds_f64());
    let (mut left, paid) = (whole, terms.prices.map(|price| price * length));
    account.pay(paid[0] + paid[1]);
    for (line, open) in lines.filter(|(line, _)| line.is_on_demand()) {
        let size = line.bought.instance_type.and_then(|name| tariff.series_of(name));
        let Some((_, amounts, price_shares)) = size.filter(|&(series, ..)| terms.series == series) else { continue };
        for resource in 0..2 {
            let used = amounts[resource] * line.time.as_seconds_f64();
            let taken = left[resource].min(used * open[resource]);
            if taken > 0.0 {
                let list = (machine_price(line.bought) * line.time).scaled(price_shares[resource] * taken / used);
                let due = paid[resource].scaled(taken / whole[resource]).min(account.unused);
                line.cover(list.min(line.machine), due, account);
                (left[resource], open[resource]) = (left[resource] - taken, open[resource] - taken / used);
            }
        }
    }
}
