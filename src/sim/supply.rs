//! What the cloud does: capacity sells out, spot is taken back, prices move.

use super::journal::{Change, NodeCause};
use super::{Simulation, Timer};
use crate::cluster::{CapacityType, NodeId, OfferingSelector, Price, Purchase, Stage};
use crate::controllers::dice::{self, Purpose};
use crate::diagnostics::Code;
use crate::objects::{Span, Time, fingerprint, stir};

const RECLAIM_NOTICE: Span = Span::minutes(2);
/// Karpenter leaves a reclaimed offering out for this long.
const SHUNNED: Span = Span::minutes(3);

#[derive(Clone, Copy, Debug)]
pub struct Shortage {
    offerings: OfferingSelector,
    until: Time,
    /// False if it is on sale, and only Karpenter avoids it.
    is_real: bool,
}

impl Simulation {
    pub(super) fn sell_out(&mut self, offerings: OfferingSelector, lasts: Option<Span>) {
        self.add_shortage(Shortage { offerings, until: lasts.map_or(Time::NEVER, |it| self.now + it), is_real: true });
    }

    fn add_shortage(&mut self, shortage: Shortage) {
        self.set_timer(shortage.until, Timer::Restocked);
        let is_known = self.shortages.iter().any(|known| known.offerings == shortage.offerings);
        self.shortages.push(shortage);
        if !is_known {
            self.cluster.set_sold_out(self.shortages.iter().map(|it| it.offerings));
        }
    }

    pub(super) fn review_supply(&mut self) {
        if self.shortages.extract_if(.., |shortage| shortage.until <= self.now).count() > 0 {
            self.cluster.set_sold_out(self.shortages.iter().map(|it| it.offerings));
            self.disruption.unconsolidated(self.now);
        }
    }

    pub(super) fn is_sold_out(&self, bought: Purchase) -> bool {
        self.shortages.iter().any(|it| it.is_real && it.until > self.now && it.offerings.cover(bought))
    }

    /// Running nodes pay the new price too.
    pub(super) fn change_prices(&mut self, offerings: OfferingSelector, change: impl Fn(Price) -> Price) {
        let catalog = &self.cluster.catalog;
        let old = offerings.within(catalog).filter_map(|(zonal, kind)| catalog.zonal_offerings[zonal].prices[kind]);
        match old.map(&change).max() {
            None => self.warn(
                Code::EventMatchedNothing,
                format!("A price change found no price of {offerings}; give one with --prices."),
            ),
            Some(new) if new > Price::HIGHEST => self.warn(
                Code::PriceLimitReached,
                format!("Price changes stop at the limit of {} an hour.", Price::HIGHEST.as_f64()),
            ),
            Some(_) => {}
        }
        self.cluster.change_prices(offerings, |old| change(old).min(Price::HIGHEST));
        for (id, bought) in self.cluster.live_nodes().map(|(id, node)| (id, node.purchase)).collect::<Vec<_>>() {
            let price = self.cluster.list_price(bought);
            if price != bought.price {
                self.cluster.change_node(id, |node| node.purchase.price = price);
                self.record(Change::NodeRevised(id, self.node_facts(id)));
            }
        }
        self.disruption.unconsolidated(self.now);
    }

    /// Each name has its own Poisson stream on the run's clock, so variants that share a node lose it at one time.
    pub(super) fn await_reclaim(&mut self, id: NodeId) {
        let node = &self.cluster.nodes[id];
        let is_spot = node.purchase.capacity_type == CapacityType::Spot;
        let Some(mean) = self.settings.spot.mean_lifetime.filter(|_| is_spot) else { return };
        let within = |window: i64| {
            let mut chance = self.dice.stream(Purpose::Reclaim, stir(fingerprint(&node.name), window as u64));
            let mut share = 0.0;
            let shares = std::iter::repeat_with(|| {
                share += dice::exponential(&mut chance);
                share
            });
            let at = |share: f64| self.start + mean * window + Span::from_seconds_f64(mean.as_seconds_f64() * share);
            shares.take_while(|&share| share < 1.0).map(at).find(|&at| at > self.now)
        };
        let first = (self.now - self.start).as_micros() / mean.as_micros();
        (first..).find_map(within).into_iter().for_each(|at| self.set_timer(at, Timer::Reclaim(id)));
    }

    /// The drain begins at once, whatever the budgets, and the node ends with the notice, whatever the PDBs.
    pub(super) fn reclaim(&mut self, id: NodeId) {
        let (node, drain) = (&self.cluster.nodes[id], self.drains.get(&id));
        if node.stage == Stage::Gone || drain.is_some_and(|drain| drain.cause == NodeCause::Reclaimed) {
            return;
        }
        let (offerings, was_staying) = (OfferingSelector::of(node.purchase), node.is_staying());
        if node.pool().is_some() && offerings.instance_type.is_some() {
            self.add_shortage(Shortage { offerings, until: self.now + SHUNNED, is_real: false });
        }
        self.drain(id, NodeCause::Reclaimed);
        self.drains.entry(id).and_modify(|drain| drain.cause = NodeCause::Reclaimed);
        self.set_timer(self.now + RECLAIM_NOTICE, Timer::NodeEnds(id));
        if was_staying {
            self.set_timer(self.now, Timer::Replace(id));
        }
    }
}
