//! The rules of Karpenter's AWS provider and of EKS Auto Mode.

use std::borrow::Cow;
use std::sync::LazyLock;

use smallvec::SmallVec;

use super::generic::{self, EVICTION_MEMORY};
use super::kwok;
use super::rules::{CloudRules, Hardware, InTreePlugin, PoolSizing};
use crate::cluster::{Catalog, InstanceType, NodeConfig, Pool, Requirements, Resources, TypeSet};
use crate::objects::{Ec2NodeClassSpec, KubeletConfiguration, Labels, NodeClassRef, Quantity, Sym, SymMap, keys};

/// The provider and Auto Mode name the same facts of a type under these prefixes.
const LABEL_PREFIX: &str = "karpenter.k8s.aws/instance-";
const AUTO_MODE_LABEL_PREFIX: &str = "eks.amazonaws.com/instance-";

const AUTO_MODE_GROUP: &str = "eks.amazonaws.com";
const AUTO_MODE_PODS: i64 = 110;
const AUTO_MODE_VOLUME: i64 = 80 << 30;
const ROOT_VOLUME: i64 = 20 << 30;

pub struct Aws;

impl CloudRules for Aws {
    fn is_own_type_name(&self, name: &str) -> bool {
        let size = TypeName::of(name).size.trim_start_matches(|c: char| c.is_ascii_digit());
        ["nano", "micro", "small", "medium", "large", "xlarge"].contains(&size) || size.starts_with("metal")
    }

    fn instance_type(&self, hardware: Hardware, reported_memory: Option<i64>) -> InstanceType {
        let mut capacity = hardware.resources();
        capacity.memory = reported_memory.unwrap_or_else(|| guessed_memory(&hardware));
        capacity.set(*keys::EPHEMERAL_STORAGE, ROOT_VOLUME);
        let mut reserved = Resources::default();
        (reserved.cpu, reserved.memory) = (reserved_cpu(hardware.vcpu), reserved_memory(hardware.max_pods));
        reserved.set(*keys::EPHEMERAL_STORAGE, 1 << 30);
        let allocatable =
            capacity.minus(&reserved).minus(&eviction_thresholds(&KubeletConfiguration::default(), &capacity));
        let has_accelerator = hardware.devices.others().iter().any(|(device, _)| !device.starts_with("vpc."));
        InstanceType {
            name: hardware.name,
            exotic: has_accelerator || TypeName::of(&hardware.name).is_metal(),
            attach_limits: ebs_limit(&hardware).map(|limit| (*keys::EBS_DRIVER, limit)).into_iter().collect(),
            labels: labels(&hardware),
            capacity,
            allocatable,
            kube_reserved: Some(reserved),
            offerings: Vec::new(),
        }
    }

    fn pool_sizing(&self, pool: &Pool, config: &NodeConfig) -> PoolSizing {
        let (class, is_auto_mode) = (config.class_of(pool), pool.is_auto_mode());
        let is_bottlerocket = is_auto_mode || class.is_some_and(|class| class.is_of_family("bottlerocket"));
        let mut kubelet = config.kubelet_of(pool).cloned().unwrap_or_default();
        if is_bottlerocket {
            // Bottlerocket has no such setting.
            kubelet.pods_per_core = None;
        }
        let volume = class.and_then(Ec2NodeClassSpec::pod_volume).map(Quantity::units);
        PoolSizing {
            kubelet,
            pod_ceiling: is_auto_mode.then_some(AUTO_MODE_PODS),
            reserves_for_allowed_pods: is_bottlerocket,
            volume: volume.or(is_auto_mode.then_some(AUTO_MODE_VOLUME)),
            uses_local_disks: class.is_some_and(|class| class.instance_store_policy == "RAID0"),
        }
    }

    fn resize(&self, instance_type: &mut InstanceType, sizing: &PoolSizing) {
        let Some(mut reserved) = instance_type.kube_reserved.clone() else { return };
        let local_disks = if sizing.uses_local_disks { local_disk_bytes(instance_type) } else { None };
        let (kubelet, capacity) = (&sizing.kubelet, &mut instance_type.capacity);
        let max_pods = kubelet.max_pods.and_then(|text| text.parse::<u32>().ok());
        let per_core = kubelet.pods_per_core.filter(|&pods| pods > 0);
        let by_cores = per_core.map(|pods| i64::from(pods).saturating_mul(capacity.cpu / 1000));
        let ceiling = by_cores.or(sizing.pod_ceiling).unwrap_or(i64::MAX);
        capacity.pods = max_pods.map_or(capacity.pods, i64::from).min(ceiling);
        if sizing.reserves_for_allowed_pods {
            reserved.memory = reserved_memory(capacity.pods);
        }
        if let Some(bytes) = local_disks.or(sizing.volume) {
            capacity.set(*keys::EPHEMERAL_STORAGE, bytes);
        }

        let overhead = overridden(Resources::default(), &kubelet.system_reserved)
            .plus(&overridden(reserved, &kubelet.kube_reserved));
        instance_type.allocatable =
            capacity.minus(&overhead).minus(&eviction_thresholds(kubelet, capacity)).at_least_zero();
    }

    fn normalize(&self, key: Sym) -> Sym {
        key.strip_prefix(AUTO_MODE_LABEL_PREFIX).map_or_else(|| generic::normalize(key), label_key)
    }

    fn label_of_node_class(&self, class: &NodeClassRef) -> Option<(Sym, Sym)> {
        (class.group == AUTO_MODE_GROUP).then(|| ("eks.amazonaws.com/compute-type".into(), "auto".into()))
    }

    fn relabel(&self, labels: Labels, pool: &Pool) -> Labels {
        if !pool.is_auto_mode() {
            return labels;
        }
        labels
            .iter()
            .map(|(key, value)| (Sym::new(&key.replace(LABEL_PREFIX, AUTO_MODE_LABEL_PREFIX)), value))
            .collect()
    }

    /// Exotic types are launched only if no other would do.
    fn launchable<'a>(&self, catalog: &Catalog, types: &'a TypeSet, requirements: &Requirements) -> Cow<'a, TypeSet> {
        let ordinary = types.filtered(|id| !catalog.types[id].exotic);
        if generic::may_narrow(requirements) && !ordinary.is_empty() {
            Cow::Owned(ordinary)
        } else {
            Cow::Borrowed(types)
        }
    }

    fn general_purpose(&self) -> Option<(Sym, &'static [&'static str])> {
        Some((label_key("category"), &["c", "m", "r"]))
    }

    fn in_tree_plugin(&self) -> Option<InTreePlugin> {
        Some(InTreePlugin {
            name: "kubernetes.io/aws-ebs",
            zone_key: *keys::EBS_ZONE,
            serves: |volume| volume.spec.aws_elastic_block_store.is_some(),
        })
    }
}

impl Pool {
    /// The name of its EC2NodeClass. Older versions may leave the kind out.
    pub fn ec2_class(&self) -> Option<Sym> {
        let class = &self.claim_spec().node_class_ref;
        class.name.non_empty().filter(|_| ["", "EC2NodeClass", "AWSNodeTemplate"].contains(&class.kind.as_str()))
    }

    pub fn is_auto_mode(&self) -> bool {
        self.claim_spec().node_class_ref.group == AUTO_MODE_GROUP
    }
}

/// The provider's label for a fact of a type, such as `family`.
pub fn label_key(fact: &str) -> Sym {
    Sym::new(&format!("{LABEL_PREFIX}{fact}"))
}

/// What a node of Auto Mode says, under its own key, for one of the provider's labels.
pub(super) fn auto_mode_value(labels: &Labels, key: Sym) -> Option<Sym> {
    let fact = key.strip_prefix(LABEL_PREFIX)?;
    labels.iter().find(|(own, _)| own.strip_prefix(AUTO_MODE_LABEL_PREFIX) == Some(fact)).map(|(_, value)| value)
}

/// For `m7i-flex.large` these are `m7i-flex`, `large`, `m` and `7`.
struct TypeName<'a> {
    family: &'a str,
    size: &'a str,
    category: &'a str,
    generation: &'a str,
}

impl<'a> TypeName<'a> {
    fn of(name: &'a str) -> Self {
        let (family, size) = name.split_once('.').unwrap_or((name, ""));
        let (category, rest) = family.split_at(family.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(family.len()));
        let rest = rest.split_once("tb").filter(|_| rest.starts_with('-')).map_or(rest, |(_, after)| after);
        let generation = &rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())];
        Self { family, size, category, generation }
    }

    fn is_metal(&self) -> bool {
        self.size.starts_with("metal")
    }
}

fn labels(hardware: &Hardware) -> Vec<(Sym, SmallVec<[Sym; 1]>)> {
    static KEYS: LazyLock<[Sym; 7]> = LazyLock::new(|| {
        ["family", "size", "category", "generation", "capability-flex", "cpu", "memory"].map(label_key)
    });
    let TypeName { family, size, category, generation } = TypeName::of(&hardware.name);
    let flex = if family.ends_with("-flex") { "true" } else { "false" };
    let (cpu, memory) = (hardware.vcpu.to_string(), hardware.memory_mib.to_string());
    let own = KEYS.iter().copied().zip([family, size, category, generation, flex, &cpu, &memory].map(Sym::new));
    let platform = [(*keys::ARCH, hardware.arch), (*keys::OS, "linux".into())];
    let mut labels = kwok::labels(hardware.name, &hardware.resources());
    labels.extend(own.chain(platform).map(|(key, value)| (key, [value].into())));
    labels.extend(hardware.labels.iter().map(|&(key, value)| (key, SmallVec::from_iter(value))));
    labels
}

/// Karpenter's guess: 7.5% goes to the hypervisor and the kernel, and 64 MiB more on Graviton.
fn guessed_memory(hardware: &Hardware) -> i64 {
    let mib = hardware.memory_mib - if hardware.arch == "arm64" { 64 } else { 0 };
    (mib - (mib as f64 * 0.075).ceil() as i64) << 20
}

/// 60m for the first core, 10m for the second, 5m each for the next two and 2.5m each for the rest.
fn reserved_cpu(vcpu: i64) -> i64 {
    let cores = |from: i64, to: i64| vcpu.clamp(from, to) - from;
    60 * cores(0, 1) + 10 * cores(1, 2) + 5 * cores(2, 4) + 5 * cores(4, i64::MAX) / 2
}

fn reserved_memory(pods: i64) -> i64 {
    (255 + 11 * pods) << 20
}

fn overridden(mut resources: Resources, settings: &SymMap<Sym>) -> Resources {
    for (name, text) in settings.iter() {
        if let Ok(quantity) = text.parse() {
            resources.set(name, Resources::amount_of(name, quantity));
        }
    }
    resources
}

fn eviction_thresholds(kubelet: &KubeletConfiguration, capacity: &Resources) -> Resources {
    let stated = |signal: &str, capacity: i64| {
        let text = kubelet.eviction_hard.get(signal.into())?;
        match text.strip_suffix('%') {
            Some(percent) => Some((capacity as f64 * (percent.parse::<f64>().ok()? % 100.0) / 100.0).ceil() as i64),
            None => text.parse().ok().map(Quantity::units),
        }
    };
    let (mut thresholds, storage) = (Resources::default(), capacity.get(*keys::EPHEMERAL_STORAGE));
    thresholds.memory = stated("memory.available", capacity.memory).unwrap_or(EVICTION_MEMORY);
    thresholds.set(*keys::EPHEMERAL_STORAGE, stated("nodefs.available", storage).unwrap_or((storage + 9) / 10));
    thresholds
}

fn local_disk_bytes(instance_type: &InstanceType) -> Option<i64> {
    let (_, values) = instance_type.labels.iter().find(|(key, _)| key.ends_with("local-nvme"))?;
    Some(i64::from(values.first()?.parse::<u32>().ok()?) * 1_000_000_000)
}

/// The EBS driver's figure for the type, less the root volume.
fn ebs_limit(hardware: &Hardware) -> Option<u32> {
    let label = |fact: &str| hardware.labels.iter().find(|(key, _)| key.ends_with(fact))?.1;
    let name = TypeName::of(&hardware.name);
    let shares_slots = name.generation.parse::<u32>().ok()? < if hardware.arch == "arm64" { 8 } else { 7 };
    let slots = match hardware.vcpu {
        _ if label("hypervisor")? == "xen" => 39,
        _ if shares_slots && name.is_metal() => 31,
        _ if shares_slots => 27 - u32::from(label("local-nvme").is_some()),
        ..=48 => 32,
        49..=64 => 48,
        65..=96 => 64,
        97..=128 => 88,
        _ => 128,
    };
    Some(slots - 1)
}
