//! What a node was bought as, and what that costs.

use super::{CapacityType, Catalog, Cluster, EquivalenceClass, NodeMatch, Price, PriceBasis, Resources, TypeId};
use crate::cloud::surcharges::Extras;
use crate::objects::{Sym, keys};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Purchase {
    pub instance_type: Option<Sym>,
    pub zone: Option<Sym>,
    pub capacity_type: CapacityType,
    /// `None` if nothing prices it.
    pub price: Option<Price>,
    /// The part of `price` that is a licence, attached GPUs or Auto Mode's fee. Karpenter does not see it.
    pub surcharge: Price,
    pub is_windows: bool,
    pub source: PriceSource,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PriceSource {
    #[default]
    Listed,
    /// Some of it is worked out from other prices.
    Derived,
    /// It does not follow the catalog.
    Fixed,
}

impl Catalog {
    /// By the first that prices it: its name, its pool or a label, its type, the rates for all other nodes.
    pub fn purchase(&self, name: Sym, class: &EquivalenceClass, capacity: &Resources) -> Purchase {
        let (instance_type, zone) = (class.label_or_beta(*keys::INSTANCE_TYPE), class.label_or_beta(*keys::ZONE));
        let by_type = self.purchase_of_type(instance_type, zone, class.capacity_type(), Extras::of(class, capacity));
        let (named, chosen) = (&self.listing.of_named_nodes, &self.listing.of_chosen_nodes);
        let own = (!named.is_empty()).then(|| named.get(&Sym::new(&name.to_lowercase()))).flatten();
        let matches = |choice: NodeMatch| match choice {
            NodeMatch::Pool(pool) => class.labels.get(*keys::PROVISIONER).or(class.group_name()) == Some(pool),
            NodeMatch::Label(key, value) => class.labels.get(key).is_some_and(|own| value.unwrap_or(own) == own),
            NodeMatch::Unpriced => false,
        };
        let is_fallback = |choice: NodeMatch| choice == NodeMatch::Unpriced && by_type.price.is_none();
        let last = |suits: &dyn Fn(NodeMatch) -> bool| chosen.iter().rfind(|rule| suits(rule.0)).map(|rule| &rule.1);
        let Some(rates) = own.or_else(|| last(&matches)).or_else(|| last(&is_fallback)) else { return by_type };
        let price = Some(rates.of(by_type.capacity_type, capacity));
        Purchase { price, surcharge: Price::ZERO, source: PriceSource::Fixed, ..by_type }
    }

    pub fn purchase_of_type(
        &self,
        instance_type: Option<Sym>,
        zone: Option<Sym>,
        capacity_type: CapacityType,
        extras: Extras,
    ) -> Purchase {
        let unpriced =
            Purchase { instance_type, zone, capacity_type, is_windows: extras.is_windows, ..Purchase::default() };
        let priced = |kind: TypeId| {
            let (price, basis) = self.quote(kind, zone, capacity_type)?;
            let on_demand = self.price(kind, zone, CapacityType::OnDemand).unwrap_or(price);
            let surcharge = extras.surcharge(self, &self.types[kind], capacity_type, price, on_demand)?;
            let is_listed = basis == PriceBasis::Listed && surcharge.derived == Price::ZERO;
            let source = if is_listed { PriceSource::Listed } else { PriceSource::Derived };
            let surcharge = surcharge.listed + surcharge.derived;
            Some(Purchase { price: Some(price + surcharge), surcharge, source, ..unpriced })
        };
        instance_type.and_then(|name| self.find(name)).and_then(priced).unwrap_or(unpriced)
    }

    /// Whether a node's price may be another than its offering's.
    pub fn has_prices_of_nodes(&self) -> bool {
        !self.listing.of_chosen_nodes.is_empty()
    }
}

impl Cluster {
    /// Today's price for the same. What was unpriced stays so.
    pub fn list_price(&self, bought: Purchase) -> Option<Price> {
        if bought.source == PriceSource::Fixed || bought.price.is_none() {
            return bought.price;
        }
        // Fargate's sizes are in no catalog.
        let Some(kind) = self.catalog.find(bought.instance_type?) else { return bought.price };
        Some(self.catalog.price(kind, bought.zone, bought.capacity_type)? + bought.surcharge)
    }
}
