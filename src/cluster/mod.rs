//! The state of one cluster and its indexes. No files, no clock, no policy.
//!
//! Other layers read the fields and change them only through methods, which keep the indexes right.

mod admission;
mod batch;
mod build;
mod catalog;
mod changes;
mod drift;
mod eviction_cost;
mod evidence;
mod fargate;
mod gpus;
mod group_description;
mod groups;
mod ids;
mod job;
pub mod karmada;
mod likeness;
mod listing;
mod money;
mod mutate;
mod node;
mod node_class;
mod offerings;
mod order;
mod pdb;
mod pdb_count;
mod pod;
mod pool;
mod pool_catalog;
mod purchase;
mod quota;
mod requirements;
mod resize;
mod resources;
mod revisions;
mod saved_groups;
mod scalers;
mod shape;
mod shaping;
mod shared;
mod storage;
mod topology;
mod volume_reach;
mod widening;
mod workload;
mod workload_kind;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use batch::*;
pub use build::*;
pub use catalog::*;
pub use drift::{ClassMarks, Drift};
pub use eviction_cost::EvictionCosts;
pub use fargate::{FargateOffer, FargateRefusal};
pub use gpus::{Gpus, is_gpu};
pub use group_description::GroupDescription;
pub use groups::*;
pub use ids::*;
pub use job::*;
pub use listing::*;
pub use money::*;
pub use node::*;
pub use node_class::NodeClass;
pub use offerings::OfferingSelector;
pub use order::{NodeOrder, Position, Room};
pub use pdb::*;
pub use pdb_count::{PdbFault, PdbWitness, PodOwner};
pub use pod::*;
pub use pool::*;
pub use pool_catalog::NodeConfig;
pub use purchase::*;
pub use quota::Limit;
pub use requirements::*;
pub use resize::Resize;
pub use resources::*;
pub use revisions::{ReplicaSet, Revision};
pub use saved_groups::SavedGroup;
pub use scalers::Scaler;
pub use shape::*;
pub use shared::{Shared, SharedTable};
pub use storage::*;
pub use topology::*;
pub use volume_reach::VolumeReach;
pub use widening::Widening;
pub use workload::*;
pub use workload_kind::*;

use crate::cloud::billing::ManagedService;
use crate::objects::{LabelSelector, Sym, keys};

/// A clone shares most of its memory with the original. Only small tables, and those that are scanned for every pod,
/// are copied.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub catalog: Arc<Catalog>,
    pub managed_by: Option<ManagedService>,
    pub nodes: Table<NodeId, Node>,
    pub pods: SharedTable<PodId, Pod>,
    pub workloads: SharedTable<WorkloadId, Workload>,
    pub pools: Table<PoolId, Pool>,
    pub groups: Table<GroupId, NodeGroup>,
    /// Those that Cluster Autoscaler sizes if it runs, in the order in which they were described.
    pub autoscaled_groups: Vec<GroupId>,
    pub node_config: Shared<NodeConfig>,
    pub pdbs: Table<PdbId, Pdb>,
    pub storage: Storage,
    pub admission: Shared<admission::Admission>,
    pub quotas: Shared<quota::Quotas>,
    pub scalers: Shared<scalers::Scalers>,
    /// Selectors by namespace and name.
    pub services: Shared<FxHashMap<Sym, BTreeMap<Sym, LabelSelector>>>,

    pub shapes: Table<ShapeId, Arc<Shape>>,
    pub placements: Table<PlacementId, Arc<PodPlacement>>,
    pub classes: Table<ClassId, Arc<EquivalenceClass>>,
    pub topology: Topology,

    /// Registered nodes of each class.
    pub class_nodes: Table<ClassId, u32>,
    pub loads: Table<NodeId, Load>,
    pub unbound: BTreeSet<PodId>,
    /// Unbound pods that have preempted somewhere.
    pub nominees: i32,
    /// Nodes that are marked or draining.
    pub departing: BTreeSet<NodeId>,
    /// How many nodes hold each image.
    pub image_spread: Shared<FxHashMap<Sym, i32>>,
    /// Whether any node has ever had a PreferNoSchedule taint.
    pub has_soft_taints: bool,
    pub bound_by_priority: BTreeMap<i32, i32>,

    /// The workloads whose replicas may have changed since the list was last taken.
    pub changed_workloads: Vec<WorkloadId>,

    /// Makes every controller take its plain path, without caches or shortcuts. No decision may differ.
    pub plain: bool,

    version: u64,
    /// The changes that concerned only a workload, or a pod without a node or a nomination.
    changes_off_nodes: u64,
    layout_version: u64,
    config_version: u64,
    digest: u64,
    node_changes: changes::NodeChanges,
    order: NodeOrder,
    live: Vec<NodeId>,
    daemon_sets: Vec<WorkloadId>,
    /// `None` for a placement that tells the nodes of a class apart.
    verdicts: Shared<Table<PlacementId, Option<Table<ClassId, PlacementVerdict>>>>,
    node_ids: Shared<FxHashMap<Sym, NodeId>>,
    workload_ids: Shared<FxHashMap<(Sym, Sym), Vec<WorkloadId>>>,
    sizes: Shared<IndexSet<Resources, FxBuildHasher>>,
    pdb_ids: Shared<FxHashMap<(Sym, Sym), PdbId>>,
    shape_ids: Shared<FxHashMap<Arc<Blueprint>, ShapeId>>,
    placement_ids: Shared<FxHashMap<Arc<PodPlacement>, PlacementId>>,
    class_ids: Shared<FxHashMap<Arc<EquivalenceClass>, ClassId>>,
}

/// One placement's verdict on any node.
#[derive(Clone, Copy)]
pub struct Verdicts<'a> {
    cluster: &'a Cluster,
    pub placement: &'a PodPlacement,
    by_class: Option<&'a Table<ClassId, PlacementVerdict>>,
}

impl Verdicts<'_> {
    #[inline]
    pub fn on(&self, id: NodeId) -> PlacementVerdict {
        match self.by_class {
            Some(by_class) => by_class[self.cluster.loads[id].class],
            None => self.judge(id),
        }
    }

    #[cold]
    fn judge(&self, id: NodeId) -> PlacementVerdict {
        let node = &self.cluster.nodes[id];
        self.placement.judge(&self.cluster.classes[node.class], node.name, node.hostname)
    }

    /// The values of a topology key on the registered nodes that a spread constraint counts, if these also pass `keep`.
    /// Some come more than once.
    pub fn counted_values(
        &self,
        topology_key: TopologyKeyId,
        by: Inclusion,
        keep: impl Fn(&EquivalenceClass) -> bool,
    ) -> Vec<Sym> {
        let (cluster, key_id) = (self.cluster, topology_key);
        let topology_key = &cluster.topology.keys[key_id];
        if let Some(by_class) = self.by_class.filter(|_| key_id != TopologyKeyId::HOSTNAME) {
            let counted =
                cluster.registered_classes().filter(|&(id, class)| by_class[id].is_counted(by) && keep(class));
            return counted.filter_map(|(_, class)| class.labels.get(topology_key.key)).collect();
        }
        let counted = cluster.registered_nodes().filter(|&id| self.on(id).is_counted(by) && keep(cluster.class_of(id)));
        counted.filter_map(|id| topology_key.value_at(id)).collect()
    }
}

impl Cluster {
    /// Rises with every change.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Rises with every change that could give a waiting pod a place.
    pub fn placement_version(&self) -> u64 {
        self.version - self.changes_off_nodes
    }

    /// Rises when a node registers, goes, or changes its labels or taints.
    pub fn layout_version(&self) -> u64 {
        self.layout_version
    }

    /// Rises when pools, DaemonSets, PDBs or the catalog change.
    pub fn config_version(&self) -> u64 {
        self.config_version
    }

    /// A hash of all that packing pods depends on. Unlike the version, it comes back when a short-lived pod has gone.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// Gives every state another digest. It is only a cache key, so no result may differ.
    #[cfg(test)]
    pub fn shift_digest(&mut self) {
        self.digest = self.digest.wrapping_add(0x5eed);
    }

    /// The nodes that have changed after `version`, some more than once. `None` if that is too long ago.
    pub fn nodes_changed_since(&self, version: u64) -> Option<impl Iterator<Item = NodeId> + '_> {
        self.node_changes.since(version)
    }

    pub fn order(&self) -> &NodeOrder {
        &self.order
    }

    /// The nodes that are launched and not gone, oldest first.
    pub fn live_nodes(&self) -> impl ExactSizeIterator<Item = (NodeId, &Node)> {
        self.live.iter().map(|&id| (id, &self.nodes[id]))
    }

    /// Those that wait for a node or hold room on one.
    pub fn live_pods(&self) -> usize {
        self.unbound.len() + self.bound_by_priority.values().sum::<i32>() as usize
    }

    pub fn registered_nodes(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.live_nodes().filter(|(_, node)| node.is_registered()).map(|(id, _)| id)
    }

    pub fn registered_classes(&self) -> impl Iterator<Item = (ClassId, &EquivalenceClass)> {
        self.class_nodes.iter().filter(|entry| *entry.1 > 0).map(|(id, _)| (id, &*self.classes[id]))
    }

    /// It also finds a node that is gone.
    pub fn find_node(&self, name: Sym) -> Option<NodeId> {
        self.node_ids.get(&name).copied()
    }

    /// The newest pod of that name that is still there.
    pub fn find_pod(&self, namespace: Sym, name: &str) -> Option<PodId> {
        let is_named = |pod: &Pod| pod.name == name && self.shapes[pod.shape].blueprint.namespace == namespace;
        self.pods.iter().filter(|(_, pod)| pod.phase != Phase::Gone && is_named(pod)).map(|(id, _)| id).last()
    }

    pub fn class_of(&self, node: NodeId) -> &EquivalenceClass {
        &self.classes[self.nodes[node].class]
    }

    pub fn shape_of(&self, pod: PodId) -> &Shape {
        &self.shapes[self.pods[pod].shape]
    }

    pub fn requests_of(&self, size: SizeId) -> &Resources {
        &self.sizes[size.index()]
    }

    pub fn label(&self, node: NodeId, key: Sym) -> Option<Sym> {
        if key == *keys::HOSTNAME { self.nodes[node].hostname } else { self.class_of(node).labels.get(key) }
    }

    /// Karpenter reads beta labels as their successors, and knows every node's hostname.
    pub fn karpenter_label(&self, id: NodeId, key: Sym) -> Option<Sym> {
        let node = &self.nodes[id];
        if key == *keys::HOSTNAME {
            node.hostname.or(Some(node.name))
        } else {
            self.classes[node.class].label_or_beta(key)
        }
    }

    pub fn verdicts(&self, placement: PlacementId) -> Verdicts<'_> {
        let by_class = self.verdicts[placement].as_ref().filter(|_| !self.plain);
        Verdicts { cluster: self, placement: &self.placements[placement], by_class }
    }

    /// A pod's claims without those of its ephemeral volumes, which come last.
    pub fn named_claims<'a>(&self, pod: &'a Pod) -> &'a [ClaimId] {
        let ephemeral = self.shapes[pod.shape].spec().volumes.iter().filter(|volume| volume.ephemeral.is_some());
        &pod.claims[..pod.claims.len() - ephemeral.count()]
    }

    pub fn pod_name(&self, pod: PodId) -> String {
        format!("{}/{}", self.shape_of(pod).blueprint.namespace, self.pods[pod].name)
    }

    pub fn pdb_name(&self, pdb: PdbId) -> String {
        format!("{}/{}", self.pdbs[pdb].namespace, self.pdbs[pdb].name)
    }

    pub fn claim_name(&self, claim: ClaimId) -> String {
        format!("{}/{}", self.storage.claims[claim].namespace, self.storage.claims[claim].name)
    }

    /// The name of a node's pool or group, or `fargate`.
    pub fn owner_name(&self, node: NodeId) -> Option<Sym> {
        match self.nodes[node].owner {
            Owner::Pool(pool) => Some(self.pools[pool].name),
            Owner::Group(group) => Some(self.groups[group].name),
            Owner::Nobody => self.class_of(node).is_fargate().then(|| crate::cloud::fargate::COMPUTE_TYPE.into()),
        }
    }
}
