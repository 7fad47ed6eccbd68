//! What is on sale, and at what price, as both change during a run.

use std::fmt;
use std::sync::Arc;

use super::{CapacityType, Catalog, Cluster, MarketId, Price, Purchase, TypeId};
use crate::objects::Sym;

/// Some offerings; a part that is left out stands for all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Offerings {
    pub zone: Option<Sym>,
    /// A name, or the beginning of one and a `*`.
    pub instance_type: Option<Sym>,
    pub capacity_type: Option<CapacityType>,
}

impl Offerings {
    pub fn of(bought: Purchase) -> Self {
        Self { zone: bought.zone, instance_type: bought.instance_type, capacity_type: Some(bought.capacity_type) }
    }

    fn has_type(&self, name: Sym) -> bool {
        self.instance_type.is_none_or(|own| own.strip_suffix('*').map_or(own == name, |start| name.starts_with(start)))
    }

    fn has_market(&self, zone: Option<Sym>, capacity_type: CapacityType) -> bool {
        self.zone.is_none_or(|own| Some(own) == zone) && self.capacity_type.is_none_or(|own| own == capacity_type)
    }

    pub fn cover(&self, bought: Purchase) -> bool {
        self.has_market(bought.zone, bought.capacity_type) && self.has_type(bought.instance_type.unwrap_or_default())
    }

    pub fn within<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = (MarketId, TypeId)> + 'a {
        let markets = catalog.markets.iter().filter(|(_, it)| self.has_market(Some(it.zone), it.capacity_type));
        markets.flat_map(move |(id, market)| {
            let sold = market.prices.iter().filter(|it| it.1.is_some() && self.has_type(catalog.types[it.0].name));
            sold.map(move |(kind, _)| (id, kind))
        })
    }
}

impl fmt::Display for Offerings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.instance_type.map_or("every type", Sym::as_str))?;
        self.capacity_type.iter().try_for_each(|kind| write!(f, " as {}", kind.name()))?;
        self.zone.iter().try_for_each(|zone| write!(f, " in {zone}"))
    }
}

impl Cluster {
    /// Those of the catalog and of the nodes.
    pub fn zones(&self) -> std::collections::BTreeSet<Sym> {
        let of_nodes = self.nodes.values().filter_map(|node| node.purchase.zone);
        of_nodes.chain(self.catalog.markets.values().map(|market| market.zone)).collect()
    }

    pub fn list_price(&self, bought: Purchase) -> Option<Price> {
        self.catalog.price(self.catalog.find(bought.instance_type?)?, bought.zone, bought.capacity_type)
    }

    /// These cannot be launched, and all others can.
    pub fn set_sold_out(&mut self, sold_out: impl Iterator<Item = Offerings>) {
        let gone: Vec<_> = sold_out.flat_map(|it| it.within(&self.catalog).collect::<Vec<_>>()).collect();
        let markets = &mut Arc::make_mut(&mut self.catalog).markets;
        for market in markets.values_mut() {
            market.prices.iter().for_each(|(kind, price)| market.available.set(kind, price.is_some()));
        }
        gone.into_iter().for_each(|(market, kind)| markets[market].available.set(kind, false));
        self.tailor_all();
    }

    pub fn change_prices(&mut self, offerings: Offerings, change: impl Fn(Price) -> Price) {
        let changed: Vec<_> = offerings.within(&self.catalog).collect();
        let catalog = Arc::make_mut(&mut self.catalog);
        for (market, kind) in changed {
            catalog.markets[market].prices[kind].iter_mut().for_each(|price| *price = change(*price));
        }
        catalog.reindex();
        self.tailor_all();
    }
}
