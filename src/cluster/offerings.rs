//! What is on sale, and at what price, as both change during a run.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{CapacityType, Catalog, Cluster, Price, Purchase, TypeId, ZonalOfferingsId};
use crate::objects::Sym;

/// Some offerings; a part that is left out stands for all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfferingSelector {
    pub zone: Option<Sym>,
    /// A name, or the beginning of one and a `*`.
    pub instance_type: Option<Sym>,
    pub capacity_type: Option<CapacityType>,
}

impl OfferingSelector {
    pub fn of(bought: Purchase) -> Self {
        Self { zone: bought.zone, instance_type: bought.instance_type, capacity_type: Some(bought.capacity_type) }
    }

    fn has_type(&self, name: Sym) -> bool {
        self.instance_type.is_none_or(|own| own.strip_suffix('*').map_or(own == name, |start| name.starts_with(start)))
    }

    fn has_zone_and_capacity_type(&self, zone: Option<Sym>, capacity_type: CapacityType) -> bool {
        self.zone.is_none_or(|own| Some(own) == zone) && self.capacity_type.is_none_or(|own| own == capacity_type)
    }

    pub fn cover(&self, bought: Purchase) -> bool {
        self.has_zone_and_capacity_type(bought.zone, bought.capacity_type)
            && self.has_type(bought.instance_type.unwrap_or_default())
    }

    pub fn within<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = (ZonalOfferingsId, TypeId)> + 'a {
        let zonal_offerings = catalog
            .zonal_offerings
            .iter()
            .filter(|(_, zonal)| self.has_zone_and_capacity_type(Some(zonal.zone), zonal.capacity_type));
        zonal_offerings.flat_map(move |(id, zonal)| {
            let sold =
                zonal.prices.iter().filter(|&(id, price)| price.is_some() && self.has_type(catalog.types[id].name));
            sold.map(move |(kind, _)| (id, kind))
        })
    }
}

impl fmt::Display for OfferingSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.instance_type.map_or("every type", Sym::as_str))?;
        self.capacity_type.iter().try_for_each(|kind| write!(f, " as {}", kind.name()))?;
        self.zone.iter().try_for_each(|zone| write!(f, " in {zone}"))
    }
}

impl Cluster {
    /// The zones of the catalog and of the nodes.
    pub fn zones(&self) -> std::collections::BTreeSet<Sym> {
        let of_nodes = self.nodes.values().filter_map(|node| node.purchase.zone);
        of_nodes.chain(self.catalog.zonal_offerings.values().map(|zonal| zonal.zone)).collect()
    }

    /// Makes these offerings unavailable, and all others available.
    pub fn set_sold_out(&mut self, sold_out: impl Iterator<Item = OfferingSelector>) {
        let gone: Vec<_> = sold_out.flat_map(|selector| selector.within(&self.catalog).collect::<Vec<_>>()).collect();
        let zonal_offerings = &mut self.catalog_mut().zonal_offerings;
        for zonal in zonal_offerings.values_mut() {
            zonal.restock();
        }
        gone.into_iter().for_each(|(zonal, kind)| zonal_offerings[zonal].available.set(kind, false));
        self.follow_in_pools(Catalog::follow_supply);
    }

    /// Each selector is for one offering.
    pub fn set_prices(&mut self, prices: impl Iterator<Item = (OfferingSelector, Price)>) {
        let (prices, catalog) = (FxHashMap::from_iter(prices), self.catalog_mut());
        for (zonal, kind) in Vec::from_iter(OfferingSelector::default().within(catalog)) {
            let (instance_type, zonal) = (Some(catalog.types[kind].name), &mut catalog.zonal_offerings[zonal]);
            let offering =
                OfferingSelector { zone: Some(zonal.zone), instance_type, capacity_type: Some(zonal.capacity_type) };
            zonal.prices[kind] = prices.get(&offering).copied().or(zonal.prices[kind]);
        }
        catalog.reindex_prices();
        self.refresh_pool_catalogs();
    }

    pub fn change_prices(&mut self, offerings: OfferingSelector, change: impl Fn(Price) -> Price) {
        let changed: Vec<_> = offerings.within(&self.catalog).collect();
        let catalog = self.catalog_mut();
        for (zonal, kind) in changed {
            catalog.zonal_offerings[zonal].prices[kind].iter_mut().for_each(|price| *price = change(*price));
        }
        catalog.reindex_prices();
        if self.node_config.overlays_in_force().is_empty() {
            self.follow_in_pools(Catalog::follow_prices);
        } else {
            self.refresh_pool_catalogs();
        }
    }
}
