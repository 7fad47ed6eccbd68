//! What changes the instance types of a NodePool: its node class, its kubelet's settings and NodeOverlays.

use std::fmt;
use std::str::FromStr;

use super::{
    Condition, ConditionStatus, Expression, List, Meta, Quantity, ResourceList, Sym, SymMap, fingerprint, record,
    scalar_serde,
};

const ROOT_DEVICES: [&str; 2] = ["/dev/xvda", "/dev/sda1"];
const BOTTLEROCKET_DATA: &str = "/dev/xvdb";

record! {
    /// Also an AWSNodeTemplate of v1alpha1.
    pub struct Ec2NodeClass {
        pub metadata: Meta,
        pub spec: Ec2NodeClassSpec,
        pub status: Ec2NodeClassStatus,
    }

    /// Most fields are read only because a change to them drifts nodes.
    pub struct Ec2NodeClassSpec {
        pub kubelet: Option<Box<KubeletConfiguration>>,
        pub ami_family: Sym,
        pub ami_selector_terms: List<SelectorTerm>,
        pub subnet_selector_terms: List<SelectorTerm>,
        pub security_group_selector_terms: List<SelectorTerm>,
        pub capacity_reservation_selector_terms: List<SelectorTerm>,
        pub placement_group_selector: Option<SelectorTerm>,
        pub block_device_mappings: List<BlockDevice>,
        pub instance_store_policy: Sym,
        pub user_data: Option<TextDigest>,
        pub role: Option<TextDigest>,
        pub instance_profile: Option<TextDigest>,
        pub context: Option<TextDigest>,
        pub tags: SymMap<TextDigest>,
        pub metadata_options: SymMap<Sym>,
        pub detailed_monitoring: Option<bool>,
        #[serde(rename = "associatePublicIPAddress")]
        pub associate_public_ip_address: Option<bool>,
        pub network_interfaces: List<SymMap<Sym>>,
        pub connection_tracking: SymMap<Sym>,
        pub cpu_options: SymMap<Sym>,
    }

    /// It selects images, subnets or security groups.
    pub struct SelectorTerm {
        pub alias: Sym,
        pub id: Sym,
        pub name: Sym,
        pub owner: Option<TextDigest>,
        pub ssm_parameter: Option<TextDigest>,
        pub tags: SymMap<TextDigest>,
    }

    pub struct Ec2NodeClassStatus {
        pub amis: List<Selected>,
        pub subnets: List<Selected>,
        pub security_groups: List<Selected>,
        pub conditions: List<Condition>,
    }

    /// An image, a subnet or a security group that a selector has found.
    pub struct Selected {
        pub id: Sym,
        pub name: Sym,
        pub zone: Sym,
        #[serde(rename = "zoneID")]
        pub zone_id: Sym,
        /// The instance types that an image suits.
        pub requirements: List<Expression>,
    }

    pub struct BlockDevice {
        pub device_name: Sym,
        pub root_volume: bool,
        pub ebs: EbsDevice,
    }

    pub struct EbsDevice {
        pub volume_size: Option<Quantity>,
        pub volume_type: Sym,
        pub iops: Option<u32>,
        pub throughput: Option<u32>,
        pub volume_initialization_rate: Option<u32>,
        pub encrypted: Option<bool>,
        pub delete_on_termination: Option<bool>,
        #[serde(rename = "kmsKeyID")]
        pub kms_key_id: Option<TextDigest>,
        #[serde(rename = "snapshotID")]
        pub snapshot_id: Option<TextDigest>,
    }

    /// Values are text, since some may be CEL expressions or percentages.
    pub struct KubeletConfiguration {
        pub max_pods: Option<Sym>,
        pub pods_per_core: Option<u32>,
        pub kube_reserved: SymMap<Sym>,
        pub system_reserved: SymMap<Sym>,
        pub eviction_hard: SymMap<Sym>,
        pub eviction_soft: SymMap<Sym>,
        pub eviction_soft_grace_period: SymMap<Sym>,
        pub eviction_max_pod_grace_period: Option<i32>,
        #[serde(rename = "clusterDNS")]
        pub cluster_dns: List<TextDigest>,
        #[serde(rename = "imageGCHighThresholdPercent")]
        pub image_gc_high_threshold_percent: Option<u32>,
        #[serde(rename = "imageGCLowThresholdPercent")]
        pub image_gc_low_threshold_percent: Option<u32>,
        #[serde(rename = "cpuCFSQuota")]
        pub cpu_cfs_quota: Option<bool>,
    }

    pub struct NodeOverlay {
        pub metadata: Meta,
        pub spec: OverlaySpec,
        pub status: ConditionStatus,
    }

    pub struct OverlaySpec {
        pub requirements: List<Expression>,
        pub weight: i32,
        pub price: Option<OverlayAmount>,
        pub price_adjustment: Option<OverlayAmount>,
        pub capacity: ResourceList,
    }
}

impl Ec2NodeClassSpec {
    /// In small letters, as an alias has it.
    pub fn family(&self) -> String {
        let alias = self.ami_selector_terms.iter().find_map(|term| term.alias.non_empty());
        let name = self.ami_family.non_empty().or(alias).unwrap_or_default();
        name.split('@').next().unwrap_or_default().to_lowercase()
    }

    /// The size of the volume that holds the pods' ephemeral storage.
    pub fn pod_volume(&self) -> Option<Quantity> {
        let family = self.family();
        let usual = if family == "bottlerocket" { &[BOTTLEROCKET_DATA] } else { &ROOT_DEVICES[..] };
        let devices = || self.block_device_mappings.iter();
        let device = (devices().find(|device| device.root_volume))
            .or(devices().next_back().filter(|_| family == "custom"))
            .or(devices().find(|device| usual.contains(&device.device_name.as_str())));
        device?.ebs.volume_size
    }

    /// How many volumes an instance boots with, beside its root volume.
    pub fn further_volumes(&self) -> u32 {
        let mut names = Vec::from_iter(self.block_device_mappings.iter().map(|device| device.device_name.as_str()));
        if self.family() == "bottlerocket" && !names.contains(&BOTTLEROCKET_DATA) {
            names.push(BOTTLEROCKET_DATA);
        }
        names.iter().filter(|name| !ROOT_DEVICES.contains(name)).count() as u32
    }
}

impl KubeletConfiguration {
    /// The values that are no plain amounts.
    pub fn expressions(&self) -> impl Iterator<Item = Sym> {
        let reserves = self.kube_reserved.iter().chain(self.system_reserved.iter()).map(|entry| entry.1);
        reserves.chain(self.max_pods).filter(|value| value.parse::<Quantity>().is_err())
    }
}

/// Text of which only a change matters. It may be long or secret, so a saved snapshot has the digest alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TextDigest(u64);

impl FromStr for TextDigest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let written = text.strip_prefix("digest-").and_then(|digits| u64::from_str_radix(digits, 16).ok());
        Ok(Self(written.unwrap_or_else(|| fingerprint(text))))
    }
}

impl fmt::Display for TextDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "digest-{:016x}", self.0)
    }
}

scalar_serde!(TextDigest, "text");

/// `0.5`, `+0.1` or `-15%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OverlayAmount(Sym);

impl OverlayAmount {
    pub fn number(self) -> f64 {
        self.0.trim_end_matches('%').parse().unwrap_or_default()
    }

    pub fn is_percent(self) -> bool {
        self.0.ends_with('%')
    }
}

impl FromStr for OverlayAmount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_suffix('%').unwrap_or(text).parse::<f64>() {
            Ok(number) if number.abs() <= 1e5 => Ok(Self(Sym::new(text))),
            _ => Err(format!("{text:?} is not an amount such as 0.5, +0.1 or -15%")),
        }
    }
}

impl fmt::Display for OverlayAmount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

scalar_serde!(OverlayAmount, "an amount such as 0.5, +0.1 or -15%");
