//! What the cloud has on sale, and at which price.

use super::World;
use crate::cluster::{OfferingSelector, Price, Purchase};
use crate::diagnostics::Code;
use crate::objects::{Span, Time};
use crate::sim::notice::Notice;
use crate::sim::underway::SavedShortage;

#[derive(Clone, Copy, Debug)]
pub struct Shortage {
    offerings: OfferingSelector,
    until: Time,
    kind: ShortageKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ShortageKind {
    SoldOut,
    /// It is on sale, but Karpenter takes it to be unavailable.
    AvoidedByKarpenter,
}

impl Shortage {
    pub(super) fn saved(self) -> SavedShortage {
        let (until, is_avoided) =
            ((self.until != Time::NEVER).then_some(self.until), self.kind != ShortageKind::SoldOut);
        SavedShortage { offerings: self.offerings, until, is_avoided }
    }
}

impl From<SavedShortage> for Shortage {
    fn from(SavedShortage { offerings, until, is_avoided }: SavedShortage) -> Self {
        let kind = if is_avoided { ShortageKind::AvoidedByKarpenter } else { ShortageKind::SoldOut };
        Self { offerings, until: until.unwrap_or(Time::NEVER), kind }
    }
}

impl World {
    /// Without a length, for good.
    pub fn sell_out(&mut self, offerings: OfferingSelector, lasts: Option<Span>) {
        let until = lasts.map_or(Time::NEVER, |lasts| self.now + lasts);
        self.add_shortage(Shortage { offerings, until, kind: ShortageKind::SoldOut });
    }

    pub fn avoid_offerings(&mut self, offerings: OfferingSelector, lasts: Span) {
        self.add_shortage(Shortage { offerings, until: self.now + lasts, kind: ShortageKind::AvoidedByKarpenter });
    }

    pub(super) fn add_shortage(&mut self, shortage: Shortage) {
        let is_known = self.shortages.iter().any(|known| known.offerings == shortage.offerings);
        self.shortages.push(shortage);
        if !is_known {
            self.cluster.set_sold_out(self.shortages.iter().map(|shortage| shortage.offerings));
        }
        self.notify(Notice::CapacitySoldOut { until: shortage.until });
    }

    /// Ends the shortages whose time is up.
    pub fn restock(&mut self) {
        if self.shortages.extract_if(.., |shortage| shortage.until <= self.now).count() > 0 {
            self.cluster.set_sold_out(self.shortages.iter().map(|shortage| shortage.offerings));
            self.notify(Notice::OfferingsChanged);
        }
    }

    pub fn is_sold_out(&self, purchase: Purchase) -> bool {
        self.shortages.iter().any(|shortage| {
            shortage.kind == ShortageKind::SoldOut && shortage.until > self.now && shortage.offerings.cover(purchase)
        })
    }

    /// Running nodes pay the new price too.
    pub fn change_prices(&mut self, offerings: OfferingSelector, change: impl Fn(Price) -> Price) {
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
        for (id, purchase) in Vec::from_iter(self.cluster.live_nodes().map(|(id, node)| (id, node.purchase))) {
            let price = self.cluster.list_price(purchase);
            if price != purchase.price {
                self.cluster.change_node(id, |node| node.purchase.price = price);
                self.announce_revision(id);
            }
        }
        self.notify(Notice::OfferingsChanged);
    }
}
