//! The rules of AKS and its node auto-provisioning.
//!
//! Upstream: Azure/karpenter-provider-azure, `pkg/providers/instancetype/`, `pkg/providers/labels/` and
//! `pkg/providers/allocationstrategy/stages/offering_rank.go`.

use std::sync::LazyLock;

use smallvec::SmallVec;

use super::generic;
use super::rules::{CloudRules, Hardware, LaunchOption, PoolSizing, SizingFacts, SpotHandling, keep_lowest};
use crate::cluster::{
    CapacityType, Catalog, InstanceType, NodeClass, NodeConfig, Pool, Requirement, Requirements, Resources,
};
use crate::objects::{AksNodeClassSpec, Expression, Labels, Operator, Span, Sym, keys};

const LABEL_PREFIX: &str = "karpenter.azure.com/sku-";
const OS_SKU: &str = "kubernetes.azure.com/os-sku";
const FIPS: &str = "kubernetes.azure.com/fips_enabled";
pub const MODE: &str = "kubernetes.azure.com/mode";
pub const PLACEMENT_SCOPE: &str = "karpenter.azure.com/placement-scope";
/// AKS's own DaemonSets select nodes by these.
pub const CLUSTER_LABELS: [&str; 5] = [
    "kubernetes.azure.com/cluster",
    "kubernetes.azure.com/role",
    "kubernetes.azure.com/ebpf-dataplane",
    "kubernetes.azure.com/azure-cni-overlay",
    "kubernetes.azure.com/podnetwork-type",
];
/// The zone of a node that is placed anywhere in its region.
pub const REGIONAL: &str = "0";

/// That of Azure CNI Overlay, the default network.
const PODS: i64 = 250;
const EVICTION_MEMORY: i64 = 750 << 20;
const SMALLEST_MEMORY_MIB: i64 = 3584;

pub struct Azure;

impl CloudRules for Azure {
    fn is_own_type_name(&self, name: &str) -> bool {
        name.split_once('_').is_some_and(|(tier, _)| tier.eq_ignore_ascii_case("standard"))
    }

    fn instance_type(&self, mut hardware: Hardware, reported_memory: Option<i64>) -> InstanceType {
        let (name, gpus) = (SizeName::of(hardware.name.as_str()).unwrap_or_default(), hardware.gpus());
        if name.has_amd_gpus() {
            hardware.devices.set(*keys::NVIDIA_GPU, 0);
            hardware.devices.set("amd.com/gpu".into(), gpus);
        }
        let mut capacity = hardware.resources();
        if capacity.pods == 0 {
            capacity.pods = PODS;
        }
        capacity.set(*keys::EPHEMERAL_STORAGE, i64::from(AksNodeClassSpec::DISK_GB) << 30);
        let mut kube_reserved = Resources::default();
        kube_reserved.cpu = reserved_cpu(hardware.vcpu);
        kube_reserved.memory = generic::reserved_by_size(hardware.memory_mib);
        let facts =
            SizingFacts { kube_reserved, memory_mib: hardware.memory_mib, reported_memory, ..Default::default() };
        let mut instance_type = InstanceType {
            name: hardware.name,
            exotic: gpus > 0,
            attach_limits: vec![(*keys::AZURE_DISK_DRIVER, name.data_disks(hardware.vcpu))],
            labels: labels(&hardware, &name),
            capacity,
            sizing_facts: Some(facts),
            ..InstanceType::default()
        };
        self.resize(&mut instance_type, &PoolSizing::default());
        instance_type
    }

    fn pool_sizing(&self, pool: &Pool, config: &NodeConfig) -> PoolSizing {
        let mut sizing = PoolSizing { memory_overhead: config.options.memory_overhead, ..PoolSizing::default() };
        if let Some(class) = config.node_class(pool).and_then(NodeClass::aks) {
            let class = class.spec.defaulted();
            sizing.kubelet.max_pods = class.max_pods.map(|pods| Sym::new(&pods.to_string()));
            sizing.volume = class.os_disk_size_gb.map(|size| i64::from(size) << 30);
            let os = if class.image_family.starts_with("Ubuntu") { "Ubuntu".into() } else { class.image_family };
            let fips = (class.fips_mode == "FIPS").then(|| "true".into());
            sizing.labels = vec![(OS_SKU.into(), Some(os)), (FIPS.into(), fips)];
        }
        sizing
    }

    fn resize(&self, instance_type: &mut InstanceType, sizing: &PoolSizing) {
        let InstanceType { sizing_facts: Some(facts), capacity, allocatable, labels, .. } = instance_type else {
            return;
        };
        let whole_gibibytes = (facts.memory_mib >> 10).max(1) << 10;
        capacity.memory = facts.reported_memory.unwrap_or_else(|| sizing.memory_overhead.taken_from(whole_gibibytes));
        let max_pods = sizing.kubelet.max_pods.and_then(|text| text.parse().ok());
        capacity.pods = max_pods.or(sizing.pods_by_network).unwrap_or(capacity.pods);
        let disk = sizing.volume.unwrap_or(capacity.get(*keys::EPHEMERAL_STORAGE));
        capacity.set(*keys::EPHEMERAL_STORAGE, disk);
        *allocatable = capacity.minus(&facts.kube_reserved).at_least_zero();
        allocatable.memory = (allocatable.memory - EVICTION_MEMORY).max(0);
        // The provider counts each gibibyte of the disk as a gigabyte, and holds nothing else back.
        allocatable.set(*keys::EPHEMERAL_STORAGE, (disk >> 30) * 1_000_000_000);
        for (key, values) in labels {
            if let Some(&(_, value)) = sizing.labels.iter().find(|(own, _)| own == key) {
                *values = SmallVec::from_iter(value);
            }
        }
    }

    fn class_requirements(&self, catalog: &Catalog, class: Option<&NodeClass>, _: &PoolSizing) -> Vec<Expression> {
        let class = class.and_then(NodeClass::aks);
        let spec = class.map(|class| class.spec.clone()).unwrap_or_default().defaulted();
        let has_local_dns = spec.local_dns.as_ref().is_some_and(|dns| match dns.mode.as_str() {
            "Preferred" => class.is_some_and(|class| class.status.local_dns_state == "Enabled"),
            mode => mode == "Required",
        });
        let is_refused = |kind: &&InstanceType| {
            let memory_mib = kind.sizing_facts.as_ref().map_or(kind.capacity.memory >> 20, |facts| facts.memory_mib);
            kind.capacity.cpu < if has_local_dns { 4000 } else { 2000 }
                || memory_mib < SMALLEST_MEMORY_MIB
                || SizeName::of(&kind.name).is_some_and(|name| !name.is_supported(&spec))
        };
        let refused = catalog.types.values().filter(is_refused).map(|kind| kind.name);
        let mut requirements = vec![Expression::new(*keys::INSTANCE_TYPE, Operator::NotIn, refused)];
        if spec.artifact_streaming.enabled {
            requirements.push(Expression::equals(*keys::ARCH, "amd64".into()));
        }
        requirements
    }

    fn csi_zone_key(&self) -> Option<Sym> {
        Some(*keys::AZURE_DISK_ZONE)
    }

    fn csi_zone(&self, zone: Sym) -> Sym {
        if is_regional(zone) { Sym::default() } else { zone }
    }

    fn requirement(&self, term: &Expression) -> Requirement {
        if term.key != *keys::AZURE_DISK_ZONE {
            return term.into();
        }
        let values = term.values.iter().map(|zone| zone.non_empty().unwrap_or(REGIONAL.into())).collect();
        (&Expression { values, ..term.clone() }).into()
    }

    fn offering_labels(&self, zone: Sym, capacity_type: CapacityType) -> Labels {
        let priority = if capacity_type == CapacityType::Spot { "spot" } else { "regular" };
        let labels = [
            ("kubernetes.azure.com/scalesetpriority", priority),
            ("kubernetes.azure.com/priority", priority),
            (PLACEMENT_SCOPE, if is_regional(zone) { "regional" } else { "zonal" }),
        ];
        labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
    }

    fn cluster_labels(&self) -> &'static [Sym] {
        static KEYS: LazyLock<[Sym; 5]> = LazyLock::new(|| CLUSTER_LABELS.map(Sym::new));
        &*KEYS
    }

    fn keep_best(&self, options: &mut Vec<LaunchOption>, _: &Requirements) {
        keep_lowest(options, |option| {
            (option.price, option.capacity_type, is_regional(option.zone).then(|| option.zone != REGIONAL))
        });
    }

    fn karpenter_name(&self) -> Option<&'static str> {
        Some("node auto-provisioning")
    }

    fn general_purpose(&self) -> Option<(Sym, &'static [&'static str])> {
        Some((Sym::new(&format!("{LABEL_PREFIX}family")), &["D", "E", "F"]))
    }

    fn spot_handling(&self) -> SpotHandling {
        SpotHandling { notice: Span::seconds(30), needs_queue: false, avoids_offering: false }
    }
}

/// Such a node names its fault domain as its zone.
fn is_regional(zone: Sym) -> bool {
    zone.bytes().all(|byte| byte.is_ascii_digit())
}

/// 60m for the first core, 40m for the second, 20m each for the next two and 10m each for the rest.
fn reserved_cpu(vcpu: i64) -> i64 {
    let cores = |from: i64, to: i64| vcpu.clamp(from, to) - from;
    60 * cores(0, 1) + 40 * cores(1, 2) + 20 * cores(2, 4) + 10 * cores(4, i64::MAX)
}

/// For `Standard_NC24ads_A100_v4` these are `NC`, `ads`, `A100` and `v4`. All but the letters may be empty.
#[derive(Default)]
struct SizeName {
    /// The family, and then any subfamily.
    letters: String,
    features: String,
    accelerator: String,
    version: String,
    /// It has fewer vCPUs than its hardware, as `Standard_E8-4s_v5` has.
    is_constrained: bool,
}

impl SizeName {
    /// Nodes spell their sizes in any letter case.
    fn of(name: &str) -> Option<Self> {
        let name = name.to_ascii_uppercase();
        let mut parts = name.strip_prefix("STANDARD_")?.split('_');
        let first = parts.next()?;
        let (letters, rest) = first.split_at(first.find(|c: char| c.is_ascii_digit()).filter(|&at| at > 0)?);
        let mut size = Self {
            letters: letters.into(),
            features: rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-').to_ascii_lowercase(),
            is_constrained: rest.contains('-'),
            ..Self::default()
        };
        for part in parts.filter(|part| part.ends_with(|c: char| c.is_ascii_digit()) || *part == "MI300X") {
            if part.len() == 2 && part.starts_with('V') {
                size.version = part.to_ascii_lowercase();
            } else if part.starts_with(|c: char| c.is_ascii_alphabetic()) {
                size.accelerator = part.into();
            }
        }
        Some(size)
    }

    fn generation(&self) -> &str {
        self.version.strip_prefix('v').unwrap_or("1")
    }

    fn series(&self) -> String {
        let separator = if self.version.is_empty() { "" } else { "_" };
        format!("{}{}{separator}{}", self.letters, self.features, self.version)
    }

    /// The Radeon of the fourth NV series is in no name.
    fn has_amd_gpus(&self) -> bool {
        ["MI300X", "V620", "V710"].contains(&self.accelerator.as_str()) || self.series() == "NVas_v4"
    }

    /// Whether node auto-provisioning launches it for a class.
    fn is_supported(&self, class: &AksNodeClassSpec) -> bool {
        let series = self.series();
        let is_confidential = ["DC", "EC", "NCC"].contains(&self.letters.as_str());
        let has_driver = match series.as_str() {
            "NVas_v4" | "NGads_v1" | "NVs_v2" => false,
            _ if self.has_amd_gpus() => class.gpu.mode == "None" && class.image_family != "AzureLinux",
            "NVs_v3" | "NCs_v2" | "NC" | "NCr" | "NDs" | "NDrs" | "NV" => class.image_family != "AzureLinux",
            _ => true,
        };
        let is_troublesome = ["Ei_v3", "Eis_v3"].contains(&series.as_str());
        has_driver && !is_confidential && !is_troublesome && !self.is_constrained
    }

    /// The usual figure of Azure's tables of sizes. Some later series take more.
    fn data_disks(&self, vcpu: i64) -> u32 {
        let is_early = ["1", "2"].contains(&self.generation()) && ["D", "DS", "G", "GS"].contains(&&*self.letters);
        (if is_early { (4 * vcpu).min(64) } else { (2 * vcpu).min(32) }) as u32
    }
}

fn labels(hardware: &Hardware, name: &SizeName) -> Vec<(Sym, SmallVec<[Sym; 1]>)> {
    static KEYS: LazyLock<[Sym; 10]> = LazyLock::new(|| {
        let facts = [
            "name",
            "family",
            "series",
            "version",
            "cpu",
            "memory",
            "storage-premium-capable",
            "gpu-count",
            "gpu-manufacturer",
            "gpu-name",
        ];
        facts.map(|fact| Sym::new(&format!("{LABEL_PREFIX}{fact}")))
    });
    let (cpu, memory, gpus) = (hardware.vcpu.to_string(), hardware.memory_mib.to_string(), hardware.gpus().to_string());
    let (family, series) = (name.letters.get(..1).unwrap_or_default(), name.series());
    let is_premium = (name.features.contains('s') || name.letters.ends_with('S')).to_string();
    let (maker, gpu) = match hardware.gpus() {
        0 => ("", ""),
        _ => (if name.has_amd_gpus() { "amd" } else { "nvidia" }, name.accelerator.as_str()),
    };
    let values =
        [hardware.name.as_str(), family, &series, name.generation(), &cpu, &memory, &is_premium, &gpus, maker, gpu];
    let of_aks = [
        ("kubernetes.azure.com/sku-cpu", cpu.as_str()),
        ("kubernetes.azure.com/sku-memory", &memory),
        (OS_SKU, "Ubuntu"),
        (FIPS, ""),
    ];
    let facts = KEYS.iter().copied().zip(values).chain(of_aks.map(|(key, value)| (key.into(), value)));
    let mut labels = generic::labels(hardware, facts);
    labels.push((MODE.into(), ["user", "system"].into_iter().map(Sym::new).collect()));
    labels
}
