//! Each pool's own view of the catalog: sizes by its kubelet's settings, zones and types by its class, prices and
//! devices by NodeOverlays.
//!
//! Karpenter decides by that view. Nodes are billed by the cluster's catalog, and turn out as `evidence.rs` has it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::evidence::AttachLimits;
use super::likeness::Likeness;
use super::{
    CapacityType, Catalog, Cluster, Node, NodeClass, Pool, PoolId, Price, PriceBasis, PriceSource, Requirements,
    Resources, TypeSet,
};
use crate::cloud::{PoolSizing, ProviderOptions};
use crate::objects::{
    Condition, Ec2NodeClassSpec, Expression, KubeletConfiguration, Labels, List, NodeOverlay, OverlaySpec, Sym, keys,
};

#[derive(Clone, Debug, Default)]
pub struct NodeConfig {
    pub node_classes: BTreeMap<Sym, NodeClass>,
    pub overlays: BTreeMap<Sym, NodeOverlay>,
    pub options: ProviderOptions,
    /// The lowest that the snapshot's CSINodes show: by instance type, and under `None` of all.
    pub(super) attach_limits: BTreeMap<Option<Sym>, AttachLimits>,
    /// What the cloud puts on every new node, as the snapshot's nodes have it.
    pub cluster_labels: Labels,
    /// The keys under which the CSI drivers of the cloud, or of the snapshot's volumes, name a node's zone.
    pub csi_zone_keys: Vec<Sym>,
}

/// All that sets a pool's view apart from the catalog, but for overlays. Pools that agree in it share a view.
#[derive(Clone, Debug, Default, PartialEq)]
struct Tailoring {
    sizing: PoolSizing,
    /// The memory that Karpenter has seen nodes of each type report.
    learnt_memory: BTreeMap<Sym, i64>,
    /// Without its class, the pool's nodes are all that tells what Karpenter expects of new ones.
    likeness: Option<Arc<Likeness>>,
    zones: Option<Vec<Sym>>,
    /// A type has to meet all of these, and all of one of `images`, if there are any.
    requirements: Vec<Expression>,
    images: Vec<List<Expression>>,
    /// For each capacity type that has guessed prices, the types that are offered at one.
    admitted_guesses: Vec<(CapacityType, TypeSet)>,
}

/// The views of a catalog that are in use, so that pools share them, also across members and runs.
#[derive(Debug, Default)]
pub(super) struct Views(Mutex<Vec<(Tailoring, Weak<Catalog>)>>);

/// A catalog is cloned in order to be changed.
impl Clone for Views {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Views {
    fn get_or_make(&self, tailoring: &Tailoring, make: impl FnOnce() -> Arc<Catalog>) -> Arc<Catalog> {
        let mut views = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        views.retain(|(_, view)| view.strong_count() > 0);
        views.iter().find(|(own, _)| own == tailoring).and_then(|(_, view)| view.upgrade()).unwrap_or_else(|| {
            let view = make();
            views.push((tailoring.clone(), Arc::downgrade(&view)));
            view
        })
    }
}

impl Tailoring {
    fn apply(&self, listed: &Catalog) -> Catalog {
        let mut catalog = listed.clone();
        for kind in catalog.types.values_mut() {
            if let Some(facts) = &mut kind.sizing_facts {
                facts.reported_memory = self.learnt_memory.get(&kind.name).copied();
            }
            match &self.likeness {
                Some(likeness) => likeness.apply(listed.cloud, kind),
                None => listed.cloud.rules().resize(kind, &self.sizing),
            }
        }
        if self.sizing.windows_build.is_some() {
            catalog.reindex_labels(|key| key == *keys::OS || key == *keys::WINDOWS_BUILD);
        }
        if !self.sizing.labels.is_empty() {
            catalog.reindex_labels(|key| self.sizing.labels.iter().any(|(own, _)| *own == key));
        }
        let meeting = |terms: &[Expression]| catalog.meeting(&catalog.requirements(&Labels::default(), terms));
        let mut types = meeting(&self.requirements);
        if !self.images.is_empty() {
            let mut with_image = types.none();
            self.images.iter().for_each(|terms| with_image.add_all(&meeting(terms)));
            types.keep_only(&with_image);
        }
        catalog.narrow(&types, self.zones.as_deref(), &self.admitted_guesses);
        catalog
    }
}

impl NodeConfig {
    pub fn node_class(&self, pool: &Pool) -> Option<&NodeClass> {
        self.node_classes.get(&pool.class_name()?)
    }

    pub fn class_of(&self, pool: &Pool) -> Option<&Ec2NodeClassSpec> {
        Some(&self.node_class(pool)?.object().spec)
    }

    pub fn kubelet_of<'a>(&'a self, pool: &'a Pool) -> Option<&'a KubeletConfiguration> {
        pool.claim_spec().kubelet.as_deref().or_else(|| self.class_of(pool)?.kubelet.as_deref())
    }

    /// The heaviest first, and of one weight the later name. Karpenter leaves out those that it found at fault.
    pub fn overlays_in_force(&self) -> Vec<&NodeOverlay> {
        let is_valid = |overlay: &&NodeOverlay| {
            Condition::find(&overlay.status.conditions, "ValidationSucceeded")
                .is_none_or(|valid| valid.status != "False")
                && !self.options.ignores_overlays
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
    let is_sold = |&id: &_| listed.offerings_for(&wanted).any(|zonal| zonal.prices[id].is_some());
    for id in listed.meeting(&wanted).iter().filter(is_sold) {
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

    /// What Karpenter takes a node to cost. It knows no surcharge, and holds a capacity reservation to be paid already.
    pub fn price_in_decisions(&self, node: &Node) -> Price {
        let bought = node.purchase;
        let is_reserved = |capacity_type| capacity_type == CapacityType::Reserved;
        if is_reserved(bought.capacity_type)
            && !self.catalog.zonal_offerings.values().any(|zonal| is_reserved(zonal.capacity_type))
        {
            return Price::ZERO;
        }
        let differs = !self.node_config.overlays.is_empty() || bought.source == PriceSource::Fixed;
        let in_view = || {
            let catalog = self.catalog_of(node.pool().filter(|_| differs)?);
            catalog.price(catalog.find(bought.instance_type?)?, bought.zone, bought.capacity_type)
        };
        in_view().unwrap_or(node.price() - bought.surcharge)
    }

    fn tailoring(&self, pool: &Pool, mut sizing: PoolSizing) -> Tailoring {
        let class = self.node_config.node_class(pool);
        if class.is_some_and(|class| class.aks().is_some()) {
            sizing.pods_by_network = pool.likeness.fixed_pods();
        }
        let images = class.into_iter().flat_map(|class| &class.object().status.amis);
        Tailoring {
            learnt_memory: self.learnt_memory(pool),
            likeness: (class.is_none() && !pool.likeness.is_blank()).then(|| pool.likeness.clone()),
            zones: class.and_then(NodeClass::zones),
            requirements: self.catalog.cloud.rules().class_requirements(&self.catalog, class, &sizing),
            images: images.map(|image| image.requirements.clone()).collect(),
            admitted_guesses: self.admitted_guesses(pool),
            sizing,
        }
    }

    /// A guess is offered only where it is asked for by name, or where the pool would have nothing else.
    fn admitted_guesses(&self, pool: &Pool) -> Vec<(CapacityType, TypeSet)> {
        let (catalog, mut admitted) = (&self.catalog, Vec::new());
        let names_types = pool.requirements.iter().any(|(key, need)| keys::names_types(key) && need.listed().is_some());
        for capacity_type in CapacityType::ALL {
            let offerings = || catalog.zonal_offerings.values().filter(|zonal| zonal.capacity_type == capacity_type);
            let mut guessed = catalog.all().none();
            offerings().for_each(|zonal| guessed.add_all(&zonal.guessed));
            if guessed.is_empty() {
                continue;
            }
            let allowed = catalog.meeting(&pool.requirements);
            let is_sure =
                |kind| offerings().any(|zonal| zonal.prices[kind].is_some() && zonal.basis(kind) < PriceBasis::Guessed);
            let takes_all = names_types || !allowed.iter().any(is_sure);
            let is_admitted = |kind| catalog.types[kind].is_asked_for || (takes_all && allowed.has(kind));
            admitted.push((capacity_type, guessed.filtered(is_admitted)));
        }
        admitted
    }

    pub(super) fn refresh_pool_catalog(&mut self, id: PoolId) {
        let sizing = self.sizing_of(&self.pools[id]);
        self.pools[id].likeness = Arc::new(self.likeness(&self.pools[id], &sizing));
        self.pools[id].is_class_ready = self.node_config.node_class(&self.pools[id]).is_none_or(NodeClass::is_ready);

        let (pool, overlays) = (&self.pools[id], self.node_config.overlays_in_force());
        let tailoring = self.tailoring(pool, sizing);
        let make = || {
            let mut catalog = tailoring.apply(&self.catalog);
            if !overlays.is_empty() {
                let listed = catalog.clone();
                overlays.iter().rev().for_each(|overlay| lay_over(&mut catalog, &listed, pool, &overlay.spec));
                catalog.reindex_prices();
            }
            catalog.reindex_sizes();
            Arc::new(catalog)
        };
        let mut facts = self.catalog.types.values().filter_map(|kind| kind.sizing_facts.as_ref());
        let differs = tailoring != Tailoring::default()
            || !overlays.is_empty()
            || facts.any(|facts| facts.reported_memory.is_some());
        let view = || if overlays.is_empty() { self.catalog.views.get_or_make(&tailoring, make) } else { make() };
        self.pools[id].catalog = differs.then(view);
    }

    pub(super) fn catalog_mut(&mut self) -> &mut Catalog {
        let catalog = Arc::make_mut(&mut self.catalog);
        catalog.views = Views::default();
        catalog
    }

    /// Brings one part of each view up to date, which is far less work than making it anew.
    pub(super) fn follow_in_pools(&mut self, follow: fn(&mut Catalog, &Catalog)) {
        for view in self.pools.values_mut().filter_map(|pool| pool.catalog.as_mut()) {
            follow(Arc::make_mut(view), &self.catalog);
        }
        self.reconfigured();
    }

    pub fn set_provider_options(&mut self, options: ProviderOptions) {
        if self.node_config.options != options {
            self.node_config.options = options;
            self.refresh_pool_catalogs();
        }
    }

    pub(super) fn refresh_pool_catalogs(&mut self) {
        self.pools.ids().collect::<Vec<_>>().into_iter().for_each(|pool| self.refresh_pool_catalog(pool));
        self.reconfigured();
    }

    pub(super) fn put_overlay(&mut self, overlay: NodeOverlay) {
        self.node_config.overlays.insert(overlay.metadata.sym(), overlay);
        self.refresh_pool_catalogs();
    }
}
