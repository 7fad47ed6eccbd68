//! Each pool's own view of the catalog: sizes by its kubelet's settings, prices and devices by NodeOverlays.
//!
//! Karpenter decides by that view. Nodes are billed by the cluster's catalog.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Catalog, Cluster, Node, Pool, PoolId, Price, Requirements, Resources};
use crate::cloud::PoolSizing;
use crate::objects::{
    Condition, Ec2NodeClass, Ec2NodeClassSpec, KubeletConfiguration, NodeOverlay, OverlaySpec, Sym, keys,
};

#[derive(Clone, Debug, Default)]
pub struct NodeConfig {
    pub node_classes: BTreeMap<Sym, Ec2NodeClass>,
    pub overlays: BTreeMap<Sym, NodeOverlay>,
}

impl NodeConfig {
    pub fn class_of(&self, pool: &Pool) -> Option<&Ec2NodeClassSpec> {
        Some(&self.node_classes.get(&pool.ec2_class()?)?.spec)
    }

    pub fn kubelet_of<'a>(&'a self, pool: &'a Pool) -> Option<&'a KubeletConfiguration> {
        pool.claim_spec().kubelet.as_deref().or_else(|| self.class_of(pool)?.kubelet.as_deref())
    }

    /// The heaviest first, and of one weight the later name. Karpenter leaves out those that it found at fault.
    pub fn overlays_in_force(&self) -> Vec<&NodeOverlay> {
        let is_valid = |overlay: &&NodeOverlay| {
            Condition::find(&overlay.status.conditions, "ValidationSucceeded")
                .is_none_or(|valid| valid.status != "False")
        };
        let mut overlays: Vec<_> = self.overlays.values().rev().filter(is_valid).collect();
        overlays.sort_by_key(|overlay| Reverse(overlay.spec.weight));
        overlays
    }
}

fn overlaid(spec: &OverlaySpec, price: Price) -> Option<Price> {
    let amount = match (spec.price, spec.price_adjustment) {
        (Some(fixed), _) => fixed.number(),
        (_, Some(change)) if change.is_percent() => price.as_f64() * (1.0 + change.number() / 100.0),
        (_, change) => price.as_f64() + change?.number(),
    };
    Price::per_hour(amount.max(0.0)).ok()
}

/// Lays an overlay over what lighter ones have left. Adjustments do not add up: each starts from the listed price.
fn lay_over(catalog: &mut Catalog, listed: &Catalog, pool: &Pool, spec: &OverlaySpec) {
    let wanted: Requirements = listed.requirements(&Default::default(), &spec.requirements);
    let of_pool = |key| !listed.is_well_known(key) || key == *keys::NODE_POOL;
    if wanted.iter().any(|(key, need)| of_pool(key) && !pool.requirements.can_meet(key, need, |_| false)) {
        return;
    }
    let mut types = listed.all();
    wanted.iter().for_each(|(key, requirement)| listed.keep_meeting(&mut types, key, requirement));
    listed.keep_offered(&mut types, &wanted);
    for id in types.iter() {
        let kind = &mut catalog.types[id];
        // The API refuses an overlay on the usual resources.
        for &(name, amount) in
            Resources::from(&spec.capacity).others().iter().filter(|(name, _)| *name != *keys::EPHEMERAL_STORAGE)
        {
            kind.capacity.set(name, amount);
            kind.allocatable.set(name, amount);
        }
        for (at, zonal) in listed.zonal_offerings.iter().filter(|(_, zonal)| zonal.suits(&wanted)) {
            if let Some(price) = zonal.prices[id].and_then(|price| overlaid(spec, price)) {
                catalog.zonal_offerings[at].prices[id] = Some(price);
            }
        }
    }
}

impl Cluster {
    /// The types and prices as Karpenter sees them for a pool. Their ids are those of the cluster's catalog.
    pub fn catalog_of(&self, pool: PoolId) -> &Catalog {
        self.pools[pool].catalog.as_deref().unwrap_or(&self.catalog)
    }

    /// What Karpenter takes a node to cost.
    pub fn price_in_decisions(&self, node: &Node) -> Price {
        let overlaid = || {
            let (catalog, bought) =
                (self.catalog_of(node.pool().filter(|_| !self.node_config.overlays.is_empty())?), node.purchase);
            catalog.price(catalog.find(bought.instance_type?)?, bought.zone, bought.capacity_type)
        };
        overlaid().unwrap_or(node.price())
    }

    pub(super) fn refresh_pool_catalog(&mut self, id: PoolId) {
        let (pool, overlays) = (&self.pools[id], self.node_config.overlays_in_force());
        let rules = self.catalog.cloud.rules();
        let sizing = rules.pool_sizing(pool, &self.node_config);
        let is_twin = |other: &&Pool| {
            overlays.is_empty() && other.name != pool.name && rules.pool_sizing(other, &self.node_config) == sizing
        };
        let make = || {
            let mut catalog = Catalog::clone(&self.catalog);
            catalog.types.values_mut().for_each(|kind| rules.resize(kind, &sizing));
            overlays.iter().rev().for_each(|overlay| lay_over(&mut catalog, &self.catalog, pool, &overlay.spec));
            catalog.reindex();
            Arc::new(catalog)
        };
        let shared = || self.pools.values().filter(is_twin).find_map(|twin| twin.catalog.clone());
        let catalog = (sizing != PoolSizing::default() || !overlays.is_empty()).then(|| shared().unwrap_or_else(make));
        self.pools[id].catalog = catalog;
    }

    pub(super) fn refresh_pool_catalogs(&mut self) {
        self.pools.values_mut().for_each(|pool| pool.catalog = None);
        self.pools.ids().collect::<Vec<_>>().into_iter().for_each(|pool| self.refresh_pool_catalog(pool));
        self.reconfigured();
    }

    pub(super) fn put_overlay(&mut self, overlay: NodeOverlay) {
        self.node_config.overlays.insert(overlay.metadata.sym(), overlay);
        self.refresh_pool_catalogs();
    }

    /// A change to a class drifts the nodes that were launched from it.
    pub(super) fn put_node_class(&mut self, class: Ec2NodeClass) {
        let (name, spec) = (class.metadata.sym(), class.spec.clone());
        let is_changed = self.node_config.node_classes.insert(name, class).is_some_and(|earlier| earlier.spec != spec);
        self.refresh_pool_catalogs();
        let is_of_class =
            |node: &Node| is_changed && node.pool().is_some_and(|pool| self.pools[pool].ec2_class() == Some(name));
        for id in self.live_nodes().filter(|(_, node)| is_of_class(node)).map(|(id, _)| id).collect::<Vec<_>>() {
            self.change_node(id, |node| {
                if let Some(node_claim) = &mut node.node_claim {
                    (node_claim.provider_drift, node_claim.drifted_since) =
                        (true, node_claim.drifted_since.or(Some(node_claim.created)));
                }
            });
        }
    }
}
