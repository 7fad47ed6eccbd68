//! The questions that every cloud answers. The default answers are those for a cloud that we do not know.

use std::borrow::Cow;

use super::{MemoryOverhead, generic};
use crate::cluster::{
    CapacityType, Catalog, InstanceType, NodeClass, NodeConfig, Pool, Price, Requirement, Requirements, Resources,
    TypeId, TypeSet, ZonalOfferingsId,
};
use crate::objects::{Expression, KubeletConfiguration, Labels, NodeClassRef, PersistentVolume, Span, Sym, keys};

/// An instance type as it is advertised, before a cloud's rules size and label it.
#[derive(Clone, Debug, Default)]
pub struct Hardware {
    pub name: Sym,
    pub arch: Sym,
    pub vcpu: i64,
    pub memory_mib: i64,
    /// 0 leaves it to a cloud that has a default.
    pub max_pods: i64,
    /// 0 if it is not known.
    pub addresses_per_interface: i64,
    pub attachments: Option<Attachments>,
    pub devices: Resources,
    /// The model of its GPUs, where no label has it.
    pub gpu_name: Option<Sym>,
    /// A label without a value is one for hardware that the type lacks.
    pub labels: Vec<(Sym, Option<Sym>)>,
}

/// How many disks a type takes, its root volume included.
#[derive(Clone, Copy, Debug)]
pub struct Attachments {
    pub most: u32,
    /// Whether network interfaces use the same slots.
    pub are_shared: bool,
}

/// What it takes to size a type anew for a pool.
#[derive(Clone, Debug, Default)]
pub struct SizingFacts {
    /// What its kubelet reserves by default.
    pub kube_reserved: Resources,
    /// Before the hypervisor and the kernel take theirs.
    pub memory_mib: i64,
    /// The least capacity that a node of it has shown, which takes the place of a guess.
    pub reported_memory: Option<i64>,
    pub addresses_per_interface: i64,
    pub local_disk_bytes: Option<i64>,
    pub shares_attachments: bool,
}

/// What a NodePool and its node class change about the size of their nodes. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PoolSizing {
    pub kubelet: KubeletConfiguration,
    /// A limit on pods that no setting of the kubelet can raise.
    pub pod_ceiling: Option<i64>,
    /// Memory is reserved for as many pods as the kubelet allows, and not as many as the type could hold.
    pub reserves_for_allowed_pods: bool,
    /// The size of the volume that holds ephemeral storage, in bytes.
    pub volume: Option<i64>,
    pub uses_local_disks: bool,
    /// Those that a node boots with, beside its root volume.
    pub further_volumes: u32,
    /// Set if its nodes run Windows.
    pub windows_build: Option<Sym>,
    pub memory_overhead: MemoryOverhead,
    pub reserved_enis: u8,
    /// The limit that the pool's nodes show, on a cloud where the cluster's network sets the default.
    pub pods_by_network: Option<i64>,
    /// Those of its types' labels that the class decides. One without a value is absent.
    pub labels: Vec<(Sym, Option<Sym>)>,
}

/// What happens when the cloud takes a spot instance back.
#[derive(Clone, Copy, Debug)]
pub struct SpotHandling {
    /// From the notice to the end of the instance.
    pub notice: Span,
    /// Karpenter hears of it only through an interruption queue.
    pub needs_queue: bool,
    /// Karpenter then takes the offering to be unavailable for a while.
    pub avoids_offering: bool,
}

/// The cheapest type that a NodeClaim could get as one capacity type in one zone.
#[derive(Clone, Copy, Debug)]
pub struct LaunchOption {
    pub capacity_type: CapacityType,
    pub price: Price,
    pub instance_type: TypeId,
    pub zone: Sym,
    pub zonal: ZonalOfferingsId,
}

/// A volume plugin that was built into Kubernetes, and whose volumes a CSI driver may have taken over.
#[derive(Clone, Copy, Debug)]
pub struct InTreePlugin {
    pub name: &'static str,
    /// The label under which that driver names a node's zone.
    pub zone_key: Sym,
    pub serves: fn(&PersistentVolume) -> bool,
}

pub trait CloudRules: Sync {
    fn is_own_type_name(&self, _name: &str) -> bool {
        false
    }

    /// Sizes and labels a type. `reported_memory` is the least capacity that a node of it has shown.
    fn instance_type(&self, hardware: Hardware, reported_memory: Option<i64>) -> InstanceType {
        generic::instance_type(hardware, reported_memory)
    }

    fn pool_sizing(&self, _pool: &Pool, _config: &NodeConfig) -> PoolSizing {
        PoolSizing::default()
    }

    fn resize(&self, _instance_type: &mut InstanceType, _sizing: &PoolSizing) {}

    /// What a type has to meet to run as the class has it.
    fn class_requirements(
        &self,
        _catalog: &Catalog,
        _class: Option<&NodeClass>,
        _sizing: &PoolSizing,
    ) -> Vec<Expression> {
        Vec::new()
    }

    /// The key under which Karpenter knows a label.
    fn normalize(&self, key: Sym) -> Sym {
        generic::normalize(key, self.csi_zone_key())
    }

    /// What Karpenter takes a term to ask for.
    fn requirement(&self, term: &Expression) -> Requirement {
        term.into()
    }

    /// The label under which its driver of disks names a node's zone.
    fn csi_zone_key(&self) -> Option<Sym> {
        None
    }

    /// The value of that label.
    fn csi_zone(&self, zone: Sym) -> Sym {
        zone
    }

    /// The labels that say in its own words where and how a node is bought.
    fn offering_labels(&self, _zone: Sym, _capacity_type: CapacityType) -> Labels {
        Labels::default()
    }

    /// The keys of labels that a new node gets with the values that the cluster's other nodes have.
    fn cluster_labels(&self) -> &'static [Sym] {
        &[]
    }

    /// Whether its provider of Karpenter corrects the memory of a type by the nodes that it has launched.
    fn learns_memory(&self) -> bool {
        false
    }

    /// The name under which Karpenter is to be had. `None` if the cloud offers none.
    fn karpenter_name(&self) -> Option<&'static str> {
        None
    }

    fn spot_handling(&self) -> SpotHandling {
        SpotHandling { notice: Span::minutes(2), needs_queue: true, avoids_offering: true }
    }

    /// Whether a new node gets the labels that its zone implies, such as the region.
    fn has_regions(&self) -> bool {
        true
    }

    fn label_of_node_class(&self, _class: &NodeClassRef) -> Option<(Sym, Sym)> {
        None
    }

    /// Turns the labels of a type and a NodeClaim into those that a node of this pool shows.
    fn relabel(&self, labels: Labels, _pool: &Pool) -> Labels {
        labels
    }

    /// Those of a NodeClaim's types that its launch considers.
    fn launchable<'a>(&self, _catalog: &Catalog, types: &'a TypeSet, _requirements: &Requirements) -> Cow<'a, TypeSet> {
        Cow::Borrowed(types)
    }

    /// Keeps the options that a launch likes best. Chance decides among them.
    fn keep_best(&self, options: &mut Vec<LaunchOption>, requirements: &Requirements) {
        generic::keep_best(options, requirements);
    }

    /// Whether there are machines behind the nodes, so that a node group can find one dead and replace it.
    fn has_machines(&self) -> bool {
        true
    }

    /// Whether its provider of Karpenter asks it which instances have failed.
    fn has_status_checks(&self) -> bool {
        false
    }

    fn in_tree_plugin(&self) -> Option<InTreePlugin> {
        None
    }

    /// Whether a node has drifted if its type is not sold in its zone and as its capacity type.
    fn drifts_without_offering(&self) -> bool {
        false
    }

    /// The label that sorts types into categories, and the categories that suit any pod.
    fn general_purpose(&self) -> Option<(Sym, &'static [&'static str])> {
        None
    }

    /// Among reservations, and among savings plans, the lower rank is applied first. By default that is the narrower.
    fn commitment_rank(&self, instance_type: Option<Sym>, zone: Option<Sym>) -> u8 {
        u8::from(instance_type.is_none()) + u8::from(zone.is_none())
    }
}

impl Hardware {
    pub(super) fn resources(&self) -> Resources {
        let mut resources = self.devices.clone();
        (resources.cpu, resources.memory, resources.pods) = (self.vcpu * 1000, self.memory_mib << 20, self.max_pods);
        resources
    }

    pub(super) fn gpus(&self) -> i64 {
        self.devices.get(*keys::NVIDIA_GPU) + self.devices.get("amd.com/gpu".into())
    }

    /// Adds the labels and devices that only `known` tells of.
    pub fn completed_by(mut self, known: Self) -> Self {
        for label in known.labels {
            if self.labels.iter().all(|own| own.0 != label.0) {
                self.labels.push(label);
            }
        }
        self.devices.raise_to(&known.devices);
        self.attachments = self.attachments.or(known.attachments);
        self
    }
}

pub(super) fn keep_lowest<Rank: Ord>(options: &mut Vec<LaunchOption>, rank: impl Fn(&LaunchOption) -> Rank) {
    if let Some(best) = options.iter().map(&rank).min() {
        options.retain(|option| rank(option) == best);
    }
}
