//! The label, annotation, taint and resource names that have a meaning.

use std::sync::LazyLock;

use super::Sym;

macro_rules! symbols {
    ($($name:ident = $text:literal;)*) => {
        $(pub static $name: LazyLock<Sym> = LazyLock::new(|| Sym::new($text));)*

        pub const ALL: &[&str] = &[$($text),*];
    };
}

symbols! {
    CPU = "cpu";
    MEMORY = "memory";
    PODS = "pods";
    NODES = "nodes";
    STORAGE = "storage";
    EPHEMERAL_STORAGE = "ephemeral-storage";
    NVIDIA_GPU = "nvidia.com/gpu";

    ROLLOUT_HASH = "rollouts-pod-template-hash";
    HOSTNAME = "kubernetes.io/hostname";
    ZONE = "topology.kubernetes.io/zone";
    REGION = "topology.kubernetes.io/region";
    INSTANCE_TYPE = "node.kubernetes.io/instance-type";
    ARCH = "kubernetes.io/arch";
    OS = "kubernetes.io/os";
    WINDOWS_BUILD = "node.kubernetes.io/windows-build";
    BETA_ZONE = "failure-domain.beta.kubernetes.io/zone";
    BETA_REGION = "failure-domain.beta.kubernetes.io/region";
    BETA_INSTANCE_TYPE = "beta.kubernetes.io/instance-type";
    BETA_ARCH = "beta.kubernetes.io/arch";
    BETA_OS = "beta.kubernetes.io/os";
    EBS_ZONE = "topology.ebs.csi.aws.com/zone";
    GKE_ZONE = "topology.gke.io/zone";
    AZURE_DISK_ZONE = "topology.disk.csi.azure.com/zone";
    ZONE_ID = "topology.k8s.aws/zone-id";
    COMPUTE_TYPE = "eks.amazonaws.com/compute-type";
    NAMESPACE_NAME = "kubernetes.io/metadata.name";

    NODE_POOL = "karpenter.sh/nodepool";
    PROVISIONER = "karpenter.sh/provisioner-name";
    CAPACITY_TYPE = "karpenter.sh/capacity-type";
    INITIALIZED = "karpenter.sh/initialized";
    REGISTERED = "karpenter.sh/registered";
    DISRUPTED = "karpenter.sh/disrupted";
    UNREGISTERED = "karpenter.sh/unregistered";

    DELETION_CANDIDATE = "DeletionCandidateOfClusterAutoscaler";
    TO_BE_DELETED = "ToBeDeletedByClusterAutoscaler";

    TEMPLATE_HASH = "pod-template-hash";
    REVISION_HASH = "controller-revision-hash";
    TEMPLATE_GENERATION = "pod-template-generation";
    POD_NAME = "statefulset.kubernetes.io/pod-name";
    POD_INDEX = "apps.kubernetes.io/pod-index";
    JOB_NAME = "batch.kubernetes.io/job-name";
    LEGACY_JOB_NAME = "job-name";
    JOB_INDEX = "batch.kubernetes.io/job-completion-index";

    NOT_READY = "node.kubernetes.io/not-ready";
    UNREACHABLE = "node.kubernetes.io/unreachable";
    UNSCHEDULABLE = "node.kubernetes.io/unschedulable";
    CLOUD_UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized";

    EBS_DRIVER = "ebs.csi.aws.com";
    PD_DRIVER = "pd.csi.storage.gke.io";
    AZURE_DISK_DRIVER = "disk.csi.azure.com";
}

/// The stable label that a beta label stands for.
pub fn successor(key: Sym) -> Sym {
    beta_labels().into_iter().find(|&(beta, _)| beta == key).map_or(key, |(_, stable)| stable)
}

/// Pairs of a beta label and its successor.
pub fn beta_labels() -> [(Sym, Sym); 5] {
    [
        (*BETA_ZONE, *ZONE),
        (*BETA_REGION, *REGION),
        (*BETA_INSTANCE_TYPE, *INSTANCE_TYPE),
        (*BETA_ARCH, *ARCH),
        (*BETA_OS, *OS),
    ]
}

/// The keys under which CSI drivers name a node's zone.
pub fn csi_zone_labels() -> [Sym; 3] {
    [*EBS_ZONE, *GKE_ZONE, *AZURE_DISK_ZONE]
}

/// Whether a label's values are instance types or their families.
pub fn names_types(key: Sym) -> bool {
    ["/instance-type", "/instance-family", "/machine-family", "/sku-name"].iter().any(|end| key.ends_with(end))
}

/// Cluster Autoscaler takes a node with such a taint to be starting still.
pub fn is_startup_taint(key: Sym) -> bool {
    ["startup-taint.", "ignore-taint."]
        .iter()
        .any(|start| key.strip_prefix(start).is_some_and(|rest| rest.starts_with("cluster-autoscaler.kubernetes.io/")))
}
