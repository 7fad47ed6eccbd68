//! The rules of Karpenter's AWS provider and of EKS Auto Mode.

use std::borrow::Cow;
use std::sync::LazyLock;

use smallvec::SmallVec;

use super::generic::{self, EVICTION_MEMORY};
use super::kwok;
use super::rules::{Attachments, CloudRules, Hardware, InTreePlugin, PoolSizing, SizingFacts};
use crate::cluster::{Catalog, InstanceType, NodeClass, NodeConfig, Pool, Requirements, Resources, TypeSet};
use crate::objects::{
    Ec2NodeClassSpec, Expression, KubeletConfiguration, Labels, NodeClassRef, Operator, Quantity, Sym, SymMap, keys,
};

/// The provider and Auto Mode name the same facts of a type under these prefixes.
const LABEL_PREFIX: &str = "karpenter.k8s.aws/instance-";
const AUTO_MODE_LABEL_PREFIX: &str = "eks.amazonaws.com/instance-";

const AUTO_MODE_GROUP: &str = "eks.amazonaws.com";
const AUTO_MODE_PODS: i64 = 110;
const AUTO_MODE_VOLUME: i64 = 80 << 30;
const ROOT_VOLUME: i64 = 20 << 30;
/// The pod limit by interfaces counts these beside the addresses.
const HOST_NETWORK_PODS: i64 = 2;
const WINDOWS_PODS: i64 = 110;
const WINDOWS_VOLUME: i64 = 50 << 30;
/// By the family of images, the commonest first.
const WINDOWS_BUILDS: [(&str, &str); 3] =
    [("windows2022", "10.0.20348"), ("windows2019", "10.0.17763"), ("windows2025", "10.0.26100")];
/// Well-known labels that only a node in a capacity reservation or a placement group has.
const RESERVATION_AND_PLACEMENT: [&str; 5] = [
    "karpenter.k8s.aws/capacity-reservation-id",
    "karpenter.k8s.aws/capacity-reservation-type",
    "karpenter.k8s.aws/capacity-reservation-interruptible",
    "karpenter.k8s.aws/placement-group-id",
    "karpenter.k8s.aws/placement-group-partition",
];

pub struct Aws;

impl CloudRules for Aws {
    fn is_own_type_name(&self, name: &str) -> bool {
        let size = TypeName::of(name).size.trim_start_matches(|c: char| c.is_ascii_digit());
        ["nano", "micro", "small", "medium", "large", "xlarge"].contains(&size) || size.starts_with("metal")
    }

    fn instance_type(&self, hardware: Hardware, reported_memory: Option<i64>) -> InstanceType {
        let mut capacity = hardware.resources();
        capacity.set(*keys::EPHEMERAL_STORAGE, ROOT_VOLUME);
        let mut kube_reserved = Resources::default();
        (kube_reserved.cpu, kube_reserved.memory) =
            (generic::reserved_cpu(hardware.vcpu), reserved_memory(hardware.max_pods));
        kube_reserved.set(*keys::EPHEMERAL_STORAGE, 1 << 30);
        let has_accelerator = hardware.devices.others().iter().any(|(device, _)| !device.starts_with("vpc."));
        let attachments = hardware.attachments.unwrap_or_else(|| usual_attachments(&hardware));
        let local_gigabytes = fact(&hardware, "local-nvme").and_then(|size| size.parse::<u32>().ok());
        let facts = SizingFacts {
            kube_reserved,
            // Graviton keeps 64 MiB for itself.
            memory_mib: hardware.memory_mib - if hardware.arch == "arm64" { 64 } else { 0 },
            reported_memory,
            addresses_per_interface: hardware.addresses_per_interface,
            local_disk_bytes: local_gigabytes.map(|size| i64::from(size) * 1_000_000_000),
            shares_attachments: attachments.are_shared,
        };
        let mut instance_type = InstanceType {
            name: hardware.name,
            exotic: has_accelerator || TypeName::of(&hardware.name).is_metal(),
            attach_limits: vec![(*keys::EBS_DRIVER, attachments.most.saturating_sub(1))],
            labels: labels(&hardware),
            capacity,
            sizing_facts: Some(facts),
            ..InstanceType::default()
        };
        self.resize(&mut instance_type, &PoolSizing::default());
        instance_type
    }

    fn pool_sizing(&self, pool: &Pool, config: &NodeConfig) -> PoolSizing {
        let (class, is_auto_mode) = (config.class_of(pool), pool.is_auto_mode());
        let is_bottlerocket = is_auto_mode || class.is_some_and(|class| class.family() == "bottlerocket");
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
            further_volumes: class.map_or(is_auto_mode.into(), Ec2NodeClassSpec::further_volumes),
            windows_build: windows_build(pool, class),
            memory_overhead: config.options.memory_overhead,
            reserved_enis: config.options.reserved_enis,
            ..PoolSizing::default()
        }
    }

    fn resize(&self, instance_type: &mut InstanceType, sizing: &PoolSizing) {
        let InstanceType { sizing_facts: Some(facts), capacity, allocatable, attach_limits, labels, .. } =
            instance_type
        else {
            return;
        };
        let (kubelet, mut reserved) = (&sizing.kubelet, facts.kube_reserved.clone());
        capacity.memory = facts.reported_memory.unwrap_or_else(|| sizing.memory_overhead.taken_from(facts.memory_mib));
        let secondary_addresses = (facts.addresses_per_interface - 1).max(0);
        if sizing.reserved_enis > 0 {
            let left = capacity.pods - i64::from(sizing.reserved_enis) * secondary_addresses;
            capacity.pods = if left > HOST_NETWORK_PODS { left } else { 0 };
        }
        if let Some(build) = sizing.windows_build {
            capacity.pods = WINDOWS_PODS;
            capacity.set(*keys::EPHEMERAL_STORAGE, WINDOWS_VOLUME);
            capacity.set("vpc.amazonaws.com/PrivateIPv4Address".into(), secondary_addresses);
            labels.retain(|(key, _)| ![*keys::OS, *keys::WINDOWS_BUILD].contains(key));
            labels.extend([(*keys::OS, ["windows".into()].into()), (*keys::WINDOWS_BUILD, [build].into())]);
        }
        let max_pods = kubelet.max_pods.and_then(|text| text.parse::<u32>().ok());
        let per_core = kubelet.pods_per_core.filter(|&pods| pods > 0);
        let by_cores = per_core.map(|pods| i64::from(pods).saturating_mul(capacity.cpu / 1000));
        let ceiling = by_cores.or(sizing.pod_ceiling).unwrap_or(i64::MAX);
        capacity.pods = max_pods.map_or(capacity.pods, i64::from).min(ceiling);
        if sizing.reserves_for_allowed_pods || sizing.windows_build.is_some() {
            reserved.memory = reserved_memory(capacity.pods);
        }
        if let Some(bytes) = facts.local_disk_bytes.filter(|_| sizing.uses_local_disks).or(sizing.volume) {
            capacity.set(*keys::EPHEMERAL_STORAGE, bytes);
        }
        // Kubernetes would read a limit of 0 as none, so the driver never reports it.
        for (_, limit) in attach_limits {
            *limit = limit.saturating_sub(sizing.further_volumes).max(1);
        }

        let overhead = overridden(Resources::default(), &kubelet.system_reserved)
            .plus(&overridden(reserved, &kubelet.kube_reserved));
        *allocatable = capacity.minus(&overhead).minus(&eviction_thresholds(kubelet, capacity)).at_least_zero();
    }

    /// Upstream: `pkg/providers/instancetype/compatibility/` and the families in `pkg/providers/amifamily/`.
    fn class_requirements(&self, _: &Catalog, class: Option<&NodeClass>, sizing: &PoolSizing) -> Vec<Expression> {
        let (class, mut requirements) = (class.map(|class| &class.object().spec), Vec::new());
        let has_alias = class.is_some_and(|class| class.ami_selector_terms.iter().any(|term| !term.alias.is_empty()));
        let but_family = |family: &str| Expression::new(label_key("family"), Operator::NotIn, [Sym::new(family)]);
        match class.map(Ec2NodeClassSpec::family).unwrap_or_default().as_str() {
            "al2023" => requirements.push(but_family("a1")),
            // It has no image for GPUs on Graviton.
            "al2" if has_alias => requirements.push(but_family("g5g")),
            _ => {}
        }
        if sizing.windows_build.is_some() {
            requirements.push(Expression::equals(*keys::ARCH, "amd64".into()));
        }
        if class.is_some_and(|class| !class.connection_tracking.is_empty()) {
            requirements.push(Expression::equals(label_key("hypervisor"), "nitro".into()));
        }
        requirements
    }

    fn normalize(&self, key: Sym) -> Sym {
        key.strip_prefix(AUTO_MODE_LABEL_PREFIX).map_or_else(|| generic::normalize(key, self.csi_zone_key()), label_key)
    }

    fn csi_zone_key(&self) -> Option<Sym> {
        Some(*keys::EBS_ZONE)
    }

    fn learns_memory(&self) -> bool {
        true
    }

    fn karpenter_name(&self) -> Option<&'static str> {
        Some("Karpenter")
    }

    fn label_of_node_class(&self, class: &NodeClassRef) -> Option<(Sym, Sym)> {
        (class.group == AUTO_MODE_GROUP).then(|| (*keys::COMPUTE_TYPE, "auto".into()))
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

    fn has_status_checks(&self) -> bool {
        true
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
    labels.push((label_key("tenancy"), ["default", "dedicated"].into_iter().map(Sym::new).collect()));
    let lacking = RESERVATION_AND_PLACEMENT.into_iter().map(Sym::new).chain([*keys::WINDOWS_BUILD]);
    labels.extend(lacking.map(|key| (key, SmallVec::new())));
    labels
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

fn fact(hardware: &Hardware, name: &str) -> Option<Sym> {
    hardware.labels.iter().find(|(key, _)| key.strip_prefix(LABEL_PREFIX) == Some(name))?.1
}

/// The EBS driver's figures for a type that its table lacks.
fn usual_attachments(hardware: &Hardware) -> Attachments {
    let is_xen = fact(hardware, "hypervisor") == Some("xen".into());
    Attachments { most: if is_xen { 39 } else { 27 }, are_shared: !is_xen }
}

/// Without its class, a pool that allows nothing but Windows is taken to have a class for it.
fn windows_build(pool: &Pool, class: Option<&Ec2NodeClassSpec>) -> Option<Sym> {
    if let Some(class) = class {
        return WINDOWS_BUILDS.iter().find(|(family, _)| class.family() == *family).map(|&(_, build)| build.into());
    }
    let allows = |key, value: &str| pool.requirements.allows(key, value.into());
    let is_for_windows = allows(*keys::OS, "windows") && !allows(*keys::OS, "linux") && !pool.is_auto_mode();
    let mut builds = WINDOWS_BUILDS.iter().map(|&(_, build)| build);
    builds.find(|build| is_for_windows && allows(*keys::WINDOWS_BUILD, build)).map(Sym::new)
}
