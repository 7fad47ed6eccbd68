//! Volumes, their claims and their limits.

use super::{EbsSource, Expression, LabelSelector, List, Meta, NodeSelector, Present, ResourceList, Sym, keys, record};

record! {
    pub struct PersistentVolume {
        pub metadata: Meta,
        pub spec: VolumeSpec,
        pub status: PhaseStatus,
    }

    pub struct VolumeSpec {
        pub capacity: ResourceList,
        pub access_modes: List<Sym>,
        pub volume_mode: Sym,
        pub storage_class_name: Sym,
        pub claim_ref: Option<ClaimRef>,
        #[serde(rename = "persistentVolumeReclaimPolicy")]
        pub reclaim_policy: Sym,
        pub node_affinity: Option<VolumeAffinity>,
        pub csi: Option<CsiSource>,
        pub aws_elastic_block_store: Option<EbsSource>,
        pub gce_persistent_disk: Option<Present>,
        pub azure_disk: Option<Present>,
        pub local: Option<Present>,
        pub host_path: Option<Present>,
    }

    pub struct ClaimRef {
        pub namespace: Sym,
        pub name: Sym,
    }

    pub struct VolumeAffinity {
        pub required: Option<NodeSelector>,
    }

    pub struct CsiSource {
        pub driver: Sym,
        pub volume_handle: Sym,
        pub volume_attributes: VolumeAttributes,
    }

    /// Azure's driver takes its parameters in any letter case, and a volume may repeat one in two.
    pub struct VolumeAttributes {
        pub sku_name: Sym,
        #[serde(rename = "skuname")]
        pub small_sku_name: Sym,
    }

    pub struct PhaseStatus {
        pub phase: Sym,
    }

    pub struct PersistentVolumeClaim {
        pub metadata: Meta,
        pub spec: ClaimSpec,
        pub status: PhaseStatus,
    }

    pub struct ClaimTemplate {
        pub metadata: Meta,
        pub spec: ClaimSpec,
    }

    pub struct ClaimSpec {
        pub access_modes: List<Sym>,
        pub volume_mode: Sym,
        pub storage_class_name: Option<Sym>,
        pub volume_name: Sym,
        pub selector: Option<LabelSelector>,
        pub resources: ClaimResources,
    }

    pub struct ClaimResources {
        pub requests: ResourceList,
    }

    pub struct StorageClass {
        pub metadata: Meta,
        pub provisioner: Sym,
        pub parameters: StorageParameters,
        pub volume_binding_mode: Sym,
        pub reclaim_policy: Sym,
        pub allowed_topologies: List<TopologyTerm>,
    }

    /// Those that tell how far a disk reaches, and what it costs.
    pub struct StorageParameters {
        #[serde(alias = "skuname", alias = "SkuName")]
        pub sku_name: Sym,
        #[serde(rename = "storageAccountType", alias = "storageaccounttype")]
        pub account_type: Sym,
        #[serde(rename = "replication-type")]
        pub replication_type: Sym,
        #[serde(rename = "type")]
        pub disk_type: Sym,
        pub iops: Sym,
        pub throughput: Sym,
    }

    pub struct TopologyTerm {
        /// These have no operator, which is read as `In`.
        pub match_label_expressions: List<Expression>,
    }

    pub struct CsiNode {
        pub metadata: Meta,
        pub spec: CsiNodeSpec,
    }

    pub struct CsiNodeSpec {
        pub drivers: List<CsiDriver>,
    }

    pub struct CsiDriver {
        pub name: Sym,
        pub allocatable: CsiAllocatable,
    }

    pub struct CsiAllocatable {
        pub count: Option<u32>,
    }

    pub struct VolumeAttachment {
        pub metadata: Meta,
        pub spec: AttachmentSpec,
    }

    pub struct AttachmentSpec {
        pub attacher: Sym,
        pub node_name: Sym,
        pub source: AttachmentSource,
    }

    pub struct AttachmentSource {
        pub persistent_volume_name: Sym,
    }
}

impl PersistentVolume {
    pub fn required_nodes(&self) -> Option<&NodeSelector> {
        self.spec.node_affinity.as_ref()?.required.as_ref()
    }

    /// Its CSI driver and handle. An in-tree disk counts under the driver that has taken its plugin over.
    pub fn attachment(&self) -> Option<(Sym, Sym)> {
        let csi = self.spec.csi.as_ref().map(|csi| (csi.driver, csi.volume_handle));
        csi.or_else(|| self.spec.aws_elastic_block_store.as_ref().map(EbsSource::attachment))
            .or_else(|| self.spec.gce_persistent_disk.as_ref().map(|_| (*keys::PD_DRIVER, self.metadata.sym())))
            .or_else(|| self.spec.azure_disk.as_ref().map(|_| (*keys::AZURE_DISK_DRIVER, self.metadata.sym())))
    }

    pub fn size(&self) -> i64 {
        self.spec.capacity.get(*keys::STORAGE).map_or(0, |size| size.units())
    }
}

impl EbsSource {
    pub fn attachment(&self) -> (Sym, Sym) {
        (*keys::EBS_DRIVER, Sym::new(self.volume_id.rsplit('/').next().unwrap_or_default()))
    }
}

impl PersistentVolumeClaim {
    pub fn class_name(&self) -> Option<Sym> {
        self.metadata.annotations().storage_class.or(self.spec.storage_class_name).and_then(Sym::non_empty)
    }

    pub fn is_bound(&self) -> bool {
        !self.spec.volume_name.is_empty() && self.metadata.annotations().bind_completed.is_some()
    }

    pub fn size(&self) -> i64 {
        self.spec.resources.requests.get(*keys::STORAGE).map_or(0, |size| size.units())
    }

    pub fn has_mode(&self, mode: &str) -> bool {
        self.spec.access_modes.iter().any(|&own| own == mode)
    }
}

impl StorageClass {
    pub fn waits_for_consumer(&self) -> bool {
        self.volume_binding_mode == "WaitForFirstConsumer"
    }

    pub fn can_provision(&self) -> bool {
        !self.provisioner.is_empty() && self.provisioner != "kubernetes.io/no-provisioner"
    }

    pub fn allows(&self, label: impl Fn(Sym) -> Option<Sym>) -> bool {
        let holds = |term: &TopologyTerm| term.match_label_expressions.iter().all(|need| need.admits(label(need.key)));
        self.allowed_topologies.is_empty() || self.allowed_topologies.iter().any(holds)
    }

    /// The provisioner, with an in-tree name translated to the CSI driver that took it over.
    pub fn driver(&self) -> Sym {
        match self.provisioner.as_str() {
            "kubernetes.io/aws-ebs" => *keys::EBS_DRIVER,
            "kubernetes.io/gce-pd" => *keys::PD_DRIVER,
            "kubernetes.io/azure-disk" => *keys::AZURE_DISK_DRIVER,
            "kubernetes.io/azure-file" => Sym::new("file.csi.azure.com"),
            "kubernetes.io/cinder" => Sym::new("cinder.csi.openstack.org"),
            "kubernetes.io/vsphere-volume" => Sym::new("csi.vsphere.vmware.com"),
            "kubernetes.io/portworx-volume" => Sym::new("pxd.portworx.com"),
            _ => self.provisioner,
        }
    }
}
