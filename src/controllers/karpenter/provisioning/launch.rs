//! The cloud provider's part: which offering a planned node becomes, and what that node looks like.
//!
//! Upstream: kubernetes-sigs/karpenter, `kwok/cloudprovider/cloudprovider.go`. Each cloud's own choice is in `cloud/`.

use super::PlannedNodeClaim;
use crate::cloud::LaunchOption;
use crate::cloud::surcharges::Extras;
use crate::cluster::{
    Cluster, EquivalenceClass, Id, PodId, PoolId, Price, Purchase, Requirements, TypeId, ZonalOfferingsId,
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

/// The offering that the cloud likes best. Chance decides between zones at one price.
pub fn choose(cluster: &Cluster, planned: &PlannedNodeClaim, dice: Dice) -> Option<Launch> {
    let catalog = cluster.catalog_of(planned.pool);
    let rules = catalog.cloud.rules();
    let types = rules.launchable(catalog, &planned.types, &planned.requirements);
    let mut options = Vec::new();
    for (id, zonal) in catalog.zonal_offerings.iter().filter(|(_, zonal)| zonal.suits(&planned.requirements)) {
        // A guessed price never wins over a sure one.
        let offers = types.iter().filter_map(|kind| Some((zonal.guessed.has(kind), zonal.offer(kind)?, kind)));
        if let Some((_, price, instance_type)) = offers.min() {
            options.push(LaunchOption {
                capacity_type: zonal.capacity_type,
                price,
                instance_type,
                zone: zonal.zone,
                zonal: id,
            });
        }
    }
    rules.keep_best(&mut options, &planned.requirements);

    let object = planned.pods.first().map_or(planned.pool.index() as u64, |&pod| cluster.pods[pod].uid.0);
    let LaunchOption { instance_type: kind, zonal, .. } = dice.pick(Purpose::OfferingTie, object, &options)?;
    let price = cluster.catalog.zonal_offerings[zonal].prices[kind]?;
    let mut launch = Launch {
        pool: planned.pool,
        kind,
        zonal,
        price,
        pods: planned.pods.clone(),
        requirements: planned.requirements.clone(),
    };
    launch.price = launch.purchase(cluster).price.unwrap_or(price);
    Some(launch)
}

impl Launch {
    pub fn purchase(&self, cluster: &Cluster) -> Purchase {
        let (catalog, pool) = (&cluster.catalog, &cluster.pools[self.pool]);
        let (kind, zonal) = (&catalog.types[self.kind], &catalog.zonal_offerings[self.zonal]);
        if catalog.has_prices_of_nodes() {
            return catalog.purchase(Sym::default(), &self.class(cluster, 0), &kind.capacity);
        }
        let is_windows = cluster.launches_windows(pool);
        let extras = Extras { is_windows, is_auto_mode: pool.is_auto_mode(), accelerators: None };
        catalog.purchase_of_type(Some(kind.name), Some(zonal.zone), zonal.capacity_type, extras)
    }

    /// The labels and taints of the node, once it has started.
    pub fn class(&self, cluster: &Cluster, chance: u64) -> EquivalenceClass {
        let catalog = cluster.catalog_of(self.pool);
        let mut labels: Labels = self.requirements.pick(chance).collect();
        labels.remove(*keys::HOSTNAME);
        for (key, values) in &catalog.types[self.kind].labels {
            match values.iter().find(|&&value| self.requirements.allows(*key, value)) {
                Some(&value) => labels.insert(*key, value),
                None => drop(labels.remove(*key)),
            }
        }
        let mut labels = catalog.cloud.rules().relabel(labels, &cluster.pools[self.pool]);
        let zonal = &catalog.zonal_offerings[self.zonal];
        labels.extend(zonal.labels.iter());
        // The kubelet and the CSI drivers add these.
        for (beta, stable) in keys::beta_labels() {
            labels.extend(labels.get(stable).map(|value| (beta, value)));
        }
        let (config, csi_zone) = (&cluster.node_config, catalog.cloud.rules().csi_zone(zonal.zone));
        labels.extend(config.csi_zone_keys.iter().map(|&key| (key, csi_zone)));
        labels.extend(config.cluster_labels.iter().filter(|&(key, value)| self.requirements.allows(key, value)));
        cluster.zone_keys_of(self.pool).for_each(|key| labels.insert_if_absent(key, zonal.zone));
        EquivalenceClass { labels, taints: cluster.pools[self.pool].taints().to_vec(), cordoned: false }
    }
}
