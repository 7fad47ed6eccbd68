//! The rules of GKE.
//!
//! Upstream: GKE's guide "Plan node sizes"; cloudpilot-ai/karpenter-provider-gcp, `pkg/providers/instancetype/types.go`;
//! kubernetes-sigs/gcp-compute-persistent-disk-csi-driver, `pkg/gce-pd-csi-driver/node.go` and `pkg/constants/`.

use std::sync::LazyLock;

use smallvec::SmallVec;

use super::generic::{self, EVICTION_MEMORY};
use super::rules::{CloudRules, Hardware, InTreePlugin, PoolSizing, SizingFacts, SpotHandling};
use crate::cluster::{InstanceType, NodeConfig, Pool, Resources};
use crate::objects::{Span, Sym, keys};

const PODS: i64 = 110;
const BOOT_DISK_GIB: i64 = 100;
const SHARED_CORE: [&str; 5] = ["e2-micro", "e2-small", "e2-medium", "f1-micro", "g1-small"];

/// Up to so many vCPUs, so many disks beside the boot disk.
type DisksByCpus = &'static [(i64, u32)];

/// For the families that take only Hyperdisks.
const HYPERDISKS: [(&[&str], DisksByCpus); 5] = [
    (&["c4"], &[(2, 7), (4, 15), (24, 31), (48, 63), (i64::MAX, 127)]),
    (&["c4a"], &[(2, 7), (8, 15), (48, 31), (i64::MAX, 63)]),
    (&["c4d"], &[(2, 3), (4, 7), (8, 15), (96, 31), (192, 63), (i64::MAX, 127)]),
    (&["n4", "n4a", "n4d"], &[(8, 15), (i64::MAX, 31)]),
    (&["x4"], &[(i64::MAX, 39)]),
];

pub struct Gcp;

impl CloudRules for Gcp {
    /// Such as `n2-standard-4`, `e2-medium` or `custom-4-16384`.
    fn is_own_type_name(&self, name: &str) -> bool {
        const SHAPES: [&str; 14] = [
            "standard", "highmem", "highcpu", "custom", "micro", "small", "medium", "megamem", "ultramem", "hypermem",
            "highgpu", "megagpu", "ultragpu", "edgegpu",
        ];
        let mut parts = name.split('-');
        let (family, shape) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let is_family =
            matches!(family.as_bytes(), [b'a'..=b'z', b'1'..=b'9'] | [b'a'..=b'z', b'1'..=b'9', b'a'..=b'z']);
        // Linode's types are named alike.
        let is_linodes = ["g6", "g7", "g8"].contains(&family);
        (is_family && !is_linodes && SHAPES.contains(&shape)) || (family == "custom" && shape.parse::<u16>().is_ok())
    }

    fn instance_type(&self, hardware: Hardware, reported_memory: Option<i64>) -> InstanceType {
        let mut capacity = hardware.resources();
        if capacity.pods == 0 {
            capacity.pods = PODS;
        }
        capacity.set(*keys::EPHEMERAL_STORAGE, BOOT_DISK_GIB << 30);
        let mut kube_reserved = Resources::default();
        let is_shared_e2 = SHARED_CORE[..3].contains(&hardware.name.as_str());
        kube_reserved.cpu = if is_shared_e2 { 1060 } else { generic::reserved_cpu(hardware.vcpu) };
        kube_reserved.memory =
            if hardware.memory_mib <= 1024 { 255 << 20 } else { generic::reserved_by_size(hardware.memory_mib) };
        kube_reserved.set(*keys::EPHEMERAL_STORAGE, (BOOT_DISK_GIB * 35 / 100 + 6) << 30);
        let facts =
            SizingFacts { kube_reserved, memory_mib: hardware.memory_mib, reported_memory, ..Default::default() };
        let mut instance_type = InstanceType {
            name: hardware.name,
            exotic: hardware.gpus() > 0,
            attach_limits: vec![(*keys::PD_DRIVER, attach_limit(&hardware))],
            labels: labels(&hardware),
            capacity,
            sizing_facts: Some(facts),
            ..InstanceType::default()
        };
        self.resize(&mut instance_type, &PoolSizing::default());
        instance_type
    }

    fn pool_sizing(&self, _: &Pool, config: &NodeConfig) -> PoolSizing {
        PoolSizing { memory_overhead: config.options.memory_overhead, ..PoolSizing::default() }
    }

    fn resize(&self, instance_type: &mut InstanceType, sizing: &PoolSizing) {
        let InstanceType { sizing_facts: Some(facts), capacity, allocatable, .. } = instance_type else { return };
        capacity.memory = facts.reported_memory.unwrap_or_else(|| sizing.memory_overhead.taken_from(facts.memory_mib));
        let mut thresholds = Resources::default();
        thresholds.memory = EVICTION_MEMORY;
        thresholds.set(*keys::EPHEMERAL_STORAGE, capacity.get(*keys::EPHEMERAL_STORAGE) / 10);
        *allocatable = capacity.minus(&facts.kube_reserved).minus(&thresholds).at_least_zero();
    }

    fn csi_zone_key(&self) -> Option<Sym> {
        Some(*keys::GKE_ZONE)
    }

    fn cluster_labels(&self) -> &'static [Sym] {
        static KEYS: LazyLock<[Sym; 5]> = LazyLock::new(|| READINESS_LABELS.map(Sym::new));
        &*KEYS
    }

    /// The later general-purpose families cannot attach the persistent disks that most clusters have.
    fn general_purpose(&self) -> Option<(Sym, &'static [&'static str])> {
        Some((Sym::new(MACHINE_FAMILY), &["c3", "c3d", "e2", "n2", "n2d", "t2a", "t2d"]))
    }

    fn spot_handling(&self) -> SpotHandling {
        SpotHandling { notice: Span::seconds(30), needs_queue: false, avoids_offering: true }
    }

    fn in_tree_plugin(&self) -> Option<InTreePlugin> {
        Some(InTreePlugin {
            name: "kubernetes.io/gce-pd",
            zone_key: *keys::GKE_ZONE,
            serves: |volume| volume.spec.gce_persistent_disk.is_some(),
        })
    }
}

pub const MACHINE_FAMILY: &str = "cloud.google.com/machine-family";
pub const ACCELERATOR: &str = "cloud.google.com/gke-accelerator";
/// GKE's own DaemonSets select nodes by these.
pub const READINESS_LABELS: [&str; 5] = [
    "projectcalico.org/ds-ready",
    "iam.gke.io/gke-metadata-server-enabled",
    "node.kubernetes.io/masq-agent-ds-ready",
    "cloud.google.com/gke-netd-ready",
    "addon.gke.io/node-local-dns-ds-ready",
];

/// For `c3d-highmem-16-lssd` these are `c3d`, `highmem` and `16`.
struct TypeName<'a> {
    family: &'a str,
    shape: &'a str,
    size: &'a str,
}

impl<'a> TypeName<'a> {
    fn of(name: &'a str) -> Self {
        // The custom types of the first family do not name it.
        let mut words = name.starts_with("custom-").then_some("n1").into_iter().chain(name.split('-'));
        let (family, shape) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        Self { family, shape, size: words.next().unwrap_or(shape) }
    }
}

fn labels(hardware: &Hardware) -> Vec<(Sym, SmallVec<[Sym; 1]>)> {
    static KEYS: LazyLock<[Sym; 8]> = LazyLock::new(|| {
        ["family", "shape", "size", "generation", "cpu", "memory", "gpu-count", "gpu-name"]
            .map(|fact| Sym::new(&format!("karpenter.k8s.gcp/instance-{fact}")))
    });
    let TypeName { family, shape, size } = TypeName::of(&hardware.name);
    let generation = family.trim_matches(|c: char| !c.is_ascii_digit());
    let (cpu, memory) = (hardware.vcpu.to_string(), hardware.memory_mib.to_string());
    let count = if hardware.gpus() > 0 { hardware.gpus().to_string() } else { String::new() };
    let gpu = accelerator(hardware);
    let facts = KEYS.iter().copied().zip([family, shape, size, generation, &cpu, &memory, &count, &gpu]);
    generic::labels(hardware, facts.chain([(MACHINE_FAMILY.into(), family), (ACCELERATOR.into(), gpu.as_str())]))
}

/// As Compute Engine names it. Empty for a type without GPUs.
fn accelerator(hardware: &Hardware) -> String {
    match hardware.gpu_name.unwrap_or_default().as_str() {
        "" => String::new(),
        "a100" => "nvidia-tesla-a100".into(),
        "h100-80gb-mega" => "nvidia-h100-mega-80gb".into(),
        "rtx6000" => "nvidia-rtx-pro-6000".into(),
        model => format!("nvidia-{}", model.trim_start_matches("nvidia-")),
    }
}

fn attach_limit(hardware: &Hardware) -> u32 {
    let (name, family) = (hardware.name.as_str(), TypeName::of(&hardware.name).family);
    if SHARED_CORE.contains(&name) || (family == "c3" && name.ends_with("-metal")) {
        return 15;
    }
    let steps = HYPERDISKS.iter().filter(|(families, _)| families.contains(&family)).flat_map(|(_, steps)| *steps);
    steps.filter(|(vcpu, _)| hardware.vcpu <= *vcpu).map(|&(_, disks)| disks).min().unwrap_or(127)
}
