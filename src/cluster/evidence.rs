//! What the snapshot's nodes show of the nodes that a pool will launch, and what Karpenter learns from them.
//!
//! Upstream, for memory: aws/karpenter-provider-aws, `pkg/providers/instancetype/instancetype.go`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Cluster, Drift, InstanceType, NodeId, Pool, PoolId, Resources, Stage, TypeId};
use crate::cloud::{Cloud, PoolSizing};
use crate::objects::{ResourceList, Sym, json_fingerprint, keys};

/// By driver.
pub type AttachLimits = Vec<(Sym, u32)>;

/// It outlives the nodes that gave it, in a saved snapshot too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Evidence {
    /// The node class that the nodes came from.
    pub(super) class: Sym,
    pub(super) basis: Basis,
    /// By instance type.
    pub(super) witnesses: BTreeMap<Sym, Witness>,
    windows_build: Option<Sym>,
    /// Labels that repeat a node's zone, as CSI drivers add them.
    zone_keys: BTreeSet<Sym>,
    /// The least capacity that a node has reported, by the images of its class and by instance type.
    memory: BTreeMap<Sym, BTreeMap<Sym, i64>>,
}

/// Fingerprints of the settings behind each part of a node's size. Once they change, old nodes tell nothing of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Basis {
    pub pods: u64,
    pub disk: u64,
    pub reserves: u64,
    pub further_volumes: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Witness {
    /// Empty if the node states none.
    pub capacity: ResourceList,
    pub allocatable: ResourceList,
    pub attach_limits: AttachLimits,
}

impl Basis {
    pub fn of(sizing: &PoolSizing) -> Self {
        let (kubelet, is_windows) = (&sizing.kubelet, sizing.windows_build.is_some());
        let pods = json_fingerprint(&(kubelet.max_pods, kubelet.pods_per_core, is_windows));
        let reserved_for = sizing.reserves_for_allowed_pods.then_some(pods);
        let reserves = [&kubelet.kube_reserved, &kubelet.system_reserved, &kubelet.eviction_hard];
        Self {
            pods,
            disk: json_fingerprint(&(sizing.volume, sizing.uses_local_disks, is_windows)),
            reserves: json_fingerprint(&(reserves, reserved_for, is_windows)),
            further_volumes: sizing.further_volumes,
        }
    }
}

fn listed(resources: &Resources) -> ResourceList {
    let present = resources.iter().filter(|&(name, amount)| amount > 0 && !name.starts_with("attachable-volumes-"));
    present.map(|(name, amount)| (name, Resources::quantity_of(name, amount))).collect()
}

fn lower(limits: &mut AttachLimits, by: &[(Sym, u32)]) {
    for &(driver, limit) in by {
        match limits.iter_mut().find(|(known, _)| *known == driver) {
            Some((_, known)) => *known = limit.min(*known),
            None => limits.push((driver, limit)),
        }
    }
}

impl Cluster {
    /// Once the snapshot's nodes are loaded.
    pub(super) fn gather_evidence(&mut self) {
        let (mut by_pool, mut limits) = (BTreeMap::<PoolId, Vec<NodeId>>::new(), BTreeMap::new());
        for (id, node) in self.live_nodes().filter(|(_, node)| node.stage == Stage::Initialized) {
            for instance_type in [node.purchase.instance_type, None] {
                lower(limits.entry(instance_type).or_default(), &node.storage.attach_limits);
            }
            if let Some(pool) = node.pool() {
                by_pool.entry(pool).or_default().push(id);
            }
        }
        self.node_config.attach_limits = limits;
        self.gather_cluster_labels();
        let mut common_zone_keys = self.zone_keys(self.registered_nodes());
        // A node group may well be named after its zone.
        common_zone_keys.retain(|key| key.contains("zone") || key.contains("topology"));
        for id in self.pools.ids() {
            let saved = self.pools[id].object.metadata.annotations().evidence;
            let evidence = match (saved.and_then(|text| serde_json::from_str(&text).ok()), by_pool.get(&id)) {
                (Some(saved), _) => saved,
                (None, Some(nodes)) => self.evidence_of(&self.pools[id], nodes),
                (None, None) => Evidence { zone_keys: common_zone_keys.clone(), ..Evidence::default() },
            };
            self.pools[id].evidence = evidence.into();
        }
        self.refresh_pool_catalogs();
    }

    fn gather_cluster_labels(&mut self) {
        let rules = self.catalog.cloud.rules();
        let value = |key| self.registered_classes().filter_map(|(_, class)| class.labels.get(key)).min();
        let labels = rules.cluster_labels().iter().filter_map(|&key| Some((key, value(key)?))).collect();

        let drivers = [*keys::EBS_DRIVER, *keys::PD_DRIVER, *keys::AZURE_DISK_DRIVER];
        let is_in_use = |key: Sym, driver: Sym| {
            let affinities = self.storage.volumes.values().filter_map(|volume| volume.required_nodes());
            let mut terms = affinities.flat_map(|required| &required.node_selector_terms);
            self.storage.classes.values().any(|class| class.driver() == driver)
                || terms.any(|term| term.match_expressions.iter().any(|need| need.key == key))
        };
        let mut zone_keys = Vec::new();
        for (key, driver) in keys::csi_zone_labels().into_iter().zip(drivers) {
            if rules.normalize(key) == *keys::ZONE && (rules.csi_zone_key().is_some() || is_in_use(key, driver)) {
                zone_keys.push(key);
            }
        }
        (self.node_config.cluster_labels, self.node_config.csi_zone_keys) = (labels, zone_keys);
    }

    fn evidence_of(&self, pool: &Pool, nodes: &[NodeId]) -> Evidence {
        let has_class = self.node_config.node_class(pool).is_some();
        let is_current = |&id: &NodeId| {
            !matches!(self.drift_of(id), Some(Drift::Template | Drift::Provider))
                && !matches!(self.class_drift(id), Some(Drift::Class | Drift::Image))
        };
        let mut current = Vec::from_iter(nodes.iter().copied().filter(is_current));
        if current.is_empty() && !has_class {
            current = nodes.to_vec();
        }
        current.sort_by_key(|&id| self.nodes[id].node_claim.as_ref().map(|node_claim| node_claim.created));

        let mut evidence = Evidence {
            class: pool.claim_spec().node_class_ref.name,
            zone_keys: self.zone_keys(nodes.iter().copied()),
            ..Evidence::default()
        };
        evidence.zone_keys.retain(|&key| pool.requirements.get(key).is_none());
        let newest = current.last().filter(|&&id| self.karpenter_label(id, *keys::OS) == Some("windows".into()));
        evidence.windows_build = newest.and_then(|&id| self.label(id, *keys::WINDOWS_BUILD));
        let mut sizing = self.catalog.cloud.rules().pool_sizing(pool, &self.node_config);
        sizing.windows_build = sizing.windows_build.or(evidence.windows_build.filter(|_| !has_class));
        evidence.basis = Basis::of(&sizing);

        let mut by_type = BTreeMap::<TypeId, Vec<NodeId>>::new();
        for &id in &current {
            if let Some(kind) = self.nodes[id].purchase.instance_type.and_then(|name| self.catalog.find(name)) {
                by_type.entry(kind).or_default().push(id);
            }
        }
        for (kind, alike) in by_type {
            let kind = &self.catalog.types[kind];
            evidence.witnesses.insert(kind.name, self.witness(kind, &alike));
        }
        let images = self.images_key(pool);
        for (kind, bytes) in nodes.iter().filter_map(|&id| self.reported_memory(id)) {
            let least = evidence.memory.entry(images).or_default().entry(kind).or_insert(bytes);
            *least = bytes.min(*least);
        }
        evidence
    }

    /// `nodes` have the newest last. Machines of one type differ a little in memory, so of those that are set up as
    /// the newest is, the smallest counts.
    fn witness(&self, kind: &InstanceType, nodes: &[NodeId]) -> Witness {
        let setup = |&id: &NodeId| {
            let node = &self.nodes[id];
            (node.allocatable.pods, node.capacity.memory - node.allocatable.memory, node.allocatable.extended().count())
        };
        let mut witness = Witness::default();
        nodes.iter().for_each(|&id| lower(&mut witness.attach_limits, &self.nodes[id].storage.attach_limits));
        let alike = nodes.iter().rev().filter(|id| Some(setup(id)) == nodes.last().map(setup));
        // KWOK's nodes are as its catalog says.
        let smallest = alike.map(|&id| &self.nodes[id]).min_by_key(|node| node.allocatable.memory);
        if let Some(node) = smallest.filter(|_| self.catalog.cloud != Cloud::Kwok) {
            witness.allocatable = listed(&node.allocatable);
            if node.capacity != kind.capacity {
                witness.capacity = listed(&node.capacity);
            }
        }
        witness
    }

    fn zone_keys(&self, nodes: impl Iterator<Item = NodeId>) -> BTreeSet<Sym> {
        let mut repeats_zone = BTreeMap::new();
        for class in BTreeSet::from_iter(nodes.map(|id| self.nodes[id].class)) {
            let class = &self.classes[class];
            let Some(zone) = class.label_or_beta(*keys::ZONE) else { continue };
            for (key, value) in class.labels.iter() {
                *repeats_zone.entry(key).or_insert(true) &= value == zone;
            }
        }
        repeats_zone
            .into_iter()
            .filter(|&(key, repeats)| repeats && keys::successor(key) != *keys::ZONE)
            .map(|(key, _)| key)
            .collect()
    }

    /// The labels under which a new node of the pool repeats its zone.
    pub fn zone_keys_of(&self, pool: PoolId) -> impl Iterator<Item = Sym> {
        let own = &self.pools[pool].evidence;
        let is_new = **own == Evidence::default();
        let pools = self.pools.iter().filter(move |&(id, _)| id == pool || is_new);
        pools.flat_map(|(_, pool)| pool.evidence.zone_keys.iter().copied())
    }

    /// The pool's own, or else that of a pool with the same class.
    pub(super) fn evidence_for<'a>(&'a self, pool: &'a Pool) -> Option<&'a Evidence> {
        let class = pool.claim_spec().node_class_ref.name;
        let others = self.pools.values().filter(|_| !class.is_empty());
        let mut all = [pool].into_iter().chain(others).map(|pool| &*pool.evidence);
        all.find(|evidence| evidence.class == class && !evidence.witnesses.is_empty())
    }

    /// As the pool and its class state it.
    pub(super) fn sizing_of(&self, pool: &Pool) -> PoolSizing {
        let mut sizing = self.catalog.cloud.rules().pool_sizing(pool, &self.node_config);
        if self.node_config.node_class(pool).is_none() {
            let shown = self.evidence_for(pool).and_then(|evidence| evidence.windows_build);
            sizing.windows_build = shown.or(sizing.windows_build);
        }
        sizing
    }

    pub fn launches_windows(&self, pool: &Pool) -> bool {
        self.sizing_of(pool).windows_build.is_some()
    }

    fn images_key(&self, pool: &Pool) -> Sym {
        self.node_config.node_class(pool).map_or(pool.claim_spec().node_class_ref.name, |class| class.images_key())
    }

    /// Karpenter learns only from its own nodes, and only while their image is current.
    fn reported_memory(&self, id: NodeId) -> Option<(Sym, i64)> {
        let node = &self.nodes[id];
        let kind = &self.catalog.types[self.catalog.find(node.purchase.instance_type?)?];
        kind.sizing_facts.as_ref()?.reported_memory.filter(|_| self.catalog.cloud.rules().learns_memory())?;
        (node.capacity.memory > 0 && self.has_current_image(id)).then_some((kind.name, node.capacity.memory))
    }

    /// By instance type. Classes with the same images share what is learnt. A pool that names no class may have the
    /// images of any node.
    pub(super) fn learnt_memory(&self, pool: &Pool) -> BTreeMap<Sym, i64> {
        if pool.claim_spec().node_class_ref.name.is_empty() && self.catalog.cloud.rules().learns_memory() {
            let reported = |kind: &InstanceType| Some((kind.name, kind.sizing_facts.as_ref()?.reported_memory?));
            return self.catalog.types.values().filter_map(reported).collect();
        }
        let (images, mut learnt) = (self.images_key(pool), BTreeMap::new());
        for (&kind, &bytes) in self.pools.values().filter_map(|pool| pool.evidence.memory.get(&images)).flatten() {
            let least = learnt.entry(kind).or_insert(bytes);
            *least = bytes.min(*least);
        }
        learnt
    }

    /// When a node has registered.
    pub fn learn_memory(&mut self, id: NodeId) {
        let (Some(pool), Some((kind, bytes))) = (self.nodes[id].pool(), self.reported_memory(id)) else { return };
        if self.learnt_memory(&self.pools[pool]).get(&kind).is_none_or(|&known| bytes < known) {
            let images = self.images_key(&self.pools[pool]);
            self.pools[pool].evidence.memory.entry(images).or_default().insert(kind, bytes);
            for id in Vec::from_iter(self.pools.ids().filter(|&id| self.images_key(&self.pools[id]) == images)) {
                self.refresh_pool_catalog(id);
            }
            self.reconfigured();
        }
    }

    /// Until a node registers, it has the size that Karpenter expects. This is the one that it then shows, if it differs.
    pub fn unexpected_size(&self, id: NodeId) -> Option<InstanceType> {
        let node = &self.nodes[id];
        let (pool, kind) = (node.pool()?, self.catalog.find(node.purchase.instance_type?)?);
        // Its pool may make other nodes by now.
        if node.is_registered() || node.node_claim.as_ref()?.drifted_since.is_some() {
            return None;
        }
        let (real, expected) = (self.launched_as(pool, kind), &self.catalog_of(pool).types[kind]);
        ((&real.capacity, &real.allocatable) != (&expected.capacity, &expected.allocatable)).then_some(real)
    }

    /// A new node of the pool as it turns out, which need not be as Karpenter expects.
    pub fn launched_as(&self, pool: PoolId, kind: TypeId) -> InstanceType {
        let mut launched = self.catalog.types[kind].clone();
        if !self.node_config.overlays.is_empty() {
            for (name, amount) in self.catalog_of(pool).types[kind].capacity.others().iter().copied() {
                if name != *keys::EPHEMERAL_STORAGE {
                    launched.capacity.set(name, amount);
                    launched.allocatable.set(name, amount);
                }
            }
        }
        self.pools[pool].likeness.apply(self.catalog.cloud, &mut launched);
        launched.attach_limits = self.attach_limits_of(Some(pool), Some(launched.name));
        launched
    }

    /// Those that the CSI drivers will report for a new node. For each driver, the nearest witness counts.
    pub fn attach_limits_of(&self, pool: Option<PoolId>, instance_type: Option<Sym>) -> AttachLimits {
        let shown = |key: Option<Sym>| self.node_config.attach_limits.get(&key).cloned().unwrap_or_default();
        let kind = instance_type.and_then(|name| self.catalog.find(name)).map(|kind| &self.catalog.types[kind]);
        let of_table = kind.map(|kind| kind.attach_limits.clone()).unwrap_or_default();
        let of_pool = pool.zip(kind).map(|(pool, kind)| self.pools[pool].likeness.attach_limits(kind));
        let mut limits = AttachLimits::new();
        for (driver, limit) in [of_pool.unwrap_or_default(), shown(instance_type), of_table, shown(None)].concat() {
            if limits.iter().all(|(known, _)| *known != driver) {
                limits.push((driver, limit));
            }
        }
        limits
    }
}
