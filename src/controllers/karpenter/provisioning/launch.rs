//! The cloud provider's part: which offering a planned node becomes, and what that node looks like.

use super::PlannedNodeClaim;
use crate::cluster::{
    CapacityType, Cluster, EquivalenceClass, Id, PodId, PoolId, Price, Provider, Purchase, Requirements, TypeId,
    TypeSet, ZonalOfferingsId,
};
use crate::controllers::dice::{Dice, Purpose};
use crate::objects::{Labels, Sym, keys};

#[derive(Clone, Debug)]
pub struct Launch {
    pub pool: PoolId,
    pub kind: TypeId,
    pub zonal: ZonalOfferingsId,
    /// As billed, whatever a NodeOverlay makes Karpenter think.
    pub price: Price,
    /// The pods that it was planned for. kube-scheduler may put them elsewhere.
    pub pods: Vec<PodId>,
    requirements: Requirements,
}

/// The cheapest offering; chance decides between zones at one price.
pub fn choose(cluster: &Cluster, planned: &PlannedNodeClaim, dice: Dice) -> Option<Launch> {
    let catalog = cluster.catalog_of(planned.pool);
    let is_aws = catalog.provider == Provider::Aws;
    let narrows_freely = is_aws && planned.requirements.iter().all(|(_, requirement)| requirement.min_values == 0);
    let ordinary = narrows_freely.then(|| planned.types.filtered(|kind| !catalog.types[kind].exotic));
    let types: &TypeSet = ordinary.as_ref().filter(|ordinary| !ordinary.is_empty()).unwrap_or(&planned.types);

    let mut offers: Vec<(CapacityType, Price, TypeId, ZonalOfferingsId)> = Vec::new();
    for (id, zonal) in catalog.zonal_offerings.iter().filter(|(_, zonal)| zonal.suits(&planned.requirements)) {
        let cheapest = types.iter().filter_map(|kind| Some((zonal.offer(kind)?, kind))).min();
        offers.extend(cheapest.map(|(price, kind)| (zonal.capacity_type, price, kind, id)));
    }
    let on_demand = offers.iter().filter(|offer| offer.0 == CapacityType::OnDemand).map(|offer| offer.1).min();
    offers.retain(|offer| {
        !narrows_freely || offer.0 != CapacityType::Spot || on_demand.is_none_or(|price| offer.1 <= price)
    });
    // AWS takes the preferred capacity type at any price; KWOK looks at the price alone.
    let rank = |offer: &(CapacityType, Price, TypeId, ZonalOfferingsId)| (is_aws.then_some(offer.0), offer.1, offer.0);
    let best = offers.iter().map(rank).min()?;
    offers.retain(|offer| rank(offer) == best);

    let object = planned.pods.first().map_or(planned.pool.index() as u64, |&pod| cluster.pods[pod].uid.0);
    let (_, _, kind, zonal) = dice.pick(Purpose::OfferingTie, object, &offers)?;
    let price = cluster.catalog.zonal_offerings[zonal].prices[kind]?;
    Some(Launch {
        pool: planned.pool,
        kind,
        zonal,
        price,
        pods: planned.pods.clone(),
        requirements: planned.requirements.clone(),
    })
}

impl Launch {
    pub fn purchase(&self, cluster: &Cluster) -> Purchase {
        let zonal = &cluster.catalog.zonal_offerings[self.zonal];
        let instance_type = Some(cluster.catalog.types[self.kind].name);
        Purchase { instance_type, zone: Some(zonal.zone), capacity_type: zonal.capacity_type, price: Some(self.price) }
    }

    /// The labels and taints of the node, once it has started.
    pub fn class(&self, cluster: &Cluster, chance: u64) -> EquivalenceClass {
        let catalog = &cluster.catalog;
        let mut labels: Labels = self.requirements.pick(chance).collect();
        labels.remove(*keys::HOSTNAME);
        for (key, values) in &catalog.types[self.kind].labels {
            match values.iter().find(|&&value| self.requirements.allows(*key, value)) {
                Some(&value) => labels.insert(*key, value),
                None => drop(labels.remove(*key)),
            }
        }
        if cluster.pools[self.pool].is_auto_mode() {
            let rename = |key: Sym| Sym::new(&key.replace(keys::AWS_INSTANCE, keys::AUTO_MODE_INSTANCE));
            labels = labels.iter().map(|(key, value)| (rename(key), value)).collect();
        }
        let zonal = &catalog.zonal_offerings[self.zonal];
        labels.extend(zonal.labels.iter());
        // The kubelet and the CSI drivers add these.
        for (beta, stable) in keys::beta_labels() {
            labels.extend(labels.get(stable).map(|value| (beta, value)));
        }
        let known_zone_keys = keys::csi_zone_labels().into_iter().filter(|&key| catalog.normalize(key) == *keys::ZONE);
        labels.extend(known_zone_keys.map(|key| (key, zonal.zone)));
        EquivalenceClass { labels, taints: cluster.pools[self.pool].taints().to_vec(), cordoned: false }
    }
}
