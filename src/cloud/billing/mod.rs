//! What each cloud charges for beside its machines, and how it applies commitments. No price of a disk is here.

mod aws;
mod azure;
mod gcp;
mod managed;

pub use managed::ManagedService;

use super::Cloud;
use crate::cluster::{Catalog, Cluster, Node};
use crate::objects::{Labels, PersistentVolume, StorageClass, StorageParameters, Sym};

const GIB: i64 = 1 << 30;

/// A block device that is paid for by its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Disk {
    pub cloud: Cloud,
    /// As the cloud's price list names it, in small letters: `gp3`, `pd-balanced`, `premium_lrs`.
    pub kind: Sym,
    pub gib: i64,
    /// Each is paid for.
    pub replicas: u8,
    /// Whether its IOPS or its throughput are charged on top.
    pub has_paid_performance: bool,
}

/// The types that one regional reservation covers, and how much of it one of them takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeUnits {
    pub family: Sym,
    pub units: i64,
}

/// The default answers are those for a cloud that we do not know.
pub trait BillingRules: Sync {
    /// Without those whose price is part of the machine's.
    fn node_disks(&self, _cluster: &Cluster, _node: &Node, _labels: &Labels) -> Vec<Disk> {
        Vec::new()
    }

    /// `None` if a reservation of this type covers no other size.
    fn size_units(&self, _instance_type: Sym, _catalog: &Catalog) -> Option<SizeUnits> {
        None
    }

    /// Whether a reservation is for one operating system and its licence, and not for the bare machine.
    fn reserves_by_platform(&self) -> bool {
        true
    }

    /// Whether a spot machine is free if the cloud ends it within its first hour.
    fn waives_first_spot_hour(&self) -> bool {
        false
    }
}

struct Unknown;

impl BillingRules for Unknown {}

impl Cloud {
    pub fn billing(self) -> &'static dyn BillingRules {
        match self {
            Self::Aws => &aws::Aws,
            Self::Gcp => &gcp::Gcp,
            Self::Azure => &azure::Azure,
            Self::Kwok | Self::Generic => &Unknown,
        }
    }
}

impl Disk {
    fn new(cloud: Cloud, kind: &str, bytes: i64) -> Self {
        let gib = bytes.max(0).saturating_add(GIB - 1) / GIB;
        Self { cloud, kind: Sym::new(&kind.to_lowercase()), gib, replicas: 1, has_paid_performance: false }
    }

    /// `None` for a volume that is no block device of these clouds. A dump may lack the volume or its class.
    pub fn of_volume(
        volume: Option<&PersistentVolume>,
        class: Option<&StorageClass>,
        class_name: Sym,
        bytes: i64,
    ) -> Option<Self> {
        let own_driver = volume.and_then(|volume| match &volume.spec {
            spec if spec.aws_elastic_block_store.is_some() => Some("kubernetes.io/aws-ebs".into()),
            spec if spec.gce_persistent_disk.is_some() => Some("kubernetes.io/gce-pd".into()),
            spec if spec.azure_disk.is_some() => Some("kubernetes.io/azure-disk".into()),
            spec => spec.csi.as_ref().map(|csi| csi.driver),
        });
        let class = class.filter(|class| class.can_provision());
        let mut parameters = class.map(|class| class.parameters.clone()).unwrap_or_default();
        if let Some(own) = volume.and_then(|volume| volume.spec.csi.as_ref()).map(|csi| &csi.volume_attributes) {
            parameters.sku_name =
                own.sku_name.non_empty().or(own.small_sku_name.non_empty()).unwrap_or(parameters.sku_name);
        }
        let order = VolumeOrder { parameters, usual_class: class.is_none().then_some(class_name), bytes };
        match class.map(|class| class.provisioner).or(own_driver)?.as_str() {
            "ebs.csi.aws.com" | "ebs.csi.eks.amazonaws.com" => Some(aws::volume(&order, "gp3")),
            "kubernetes.io/aws-ebs" => Some(aws::volume(&order, "gp2")),
            "pd.csi.storage.gke.io" | "kubernetes.io/gce-pd" => Some(gcp::volume(&order)),
            "disk.csi.azure.com" | "kubernetes.io/azure-disk" => Some(azure::volume(&order)),
            _ => None,
        }
    }
}

/// What a driver was asked for.
struct VolumeOrder {
    parameters: StorageParameters,
    /// The name of a class that the dump lacks. Those that a cloud installs tell their kind of disk by it.
    usual_class: Option<Sym>,
    bytes: i64,
}

/// The size of the file system that holds the node's ephemeral storage, which is a little less than its disk's.
fn file_system(node: &Node) -> Option<i64> {
    Some(node.capacity.get(*crate::objects::keys::EPHEMERAL_STORAGE)).filter(|&bytes| bytes > 0)
}

fn label(labels: &Labels, key: &str) -> Option<&'static str> {
    labels.get(key.into()).map(Sym::as_str)
}

impl Cluster {
    /// Whose bill it gets. A price file may name no cloud for a cluster that one manages.
    pub fn billed_by(&self) -> Cloud {
        match (self.catalog.cloud, self.managed_by) {
            (Cloud::Kwok | Cloud::Generic, Some(ManagedService::Eks)) => Cloud::Aws,
            (Cloud::Kwok | Cloud::Generic, Some(ManagedService::Gke)) => Cloud::Gcp,
            (Cloud::Kwok | Cloud::Generic, Some(ManagedService::Aks)) => Cloud::Azure,
            (cloud, _) => cloud,
        }
    }

    /// The disks that a node boots with. One that is no machine of the cloud has none.
    pub fn disks_of(&self, node: &Node) -> Vec<Disk> {
        let cloud = self.billed_by();
        let is_clouds = |name: Sym| {
            cloud.rules().is_own_type_name(&name) || (cloud == self.catalog.cloud && self.catalog.find(name).is_some())
        };
        if !node.purchase.instance_type.is_some_and(is_clouds) {
            return Vec::new();
        }
        cloud.billing().node_disks(self, node, &self.classes[node.class].labels)
    }
}
