//! What changes the instance types of a NodePool: its node class, its kubelet's settings and NodeOverlays.

use std::fmt;
use std::str::FromStr;

use super::{ConditionStatus, Expression, List, Meta, Quantity, ResourceList, Sym, SymMap, record, scalar_serde};

record! {
    /// Also an AWSNodeTemplate of v1alpha1.
    pub struct Ec2NodeClass {
        pub metadata: Meta,
        pub spec: Ec2NodeClassSpec,
    }

    pub struct Ec2NodeClassSpec {
        pub kubelet: Option<Box<KubeletConfiguration>>,
        pub ami_family: Sym,
        pub ami_selector_terms: List<AmiTerm>,
        pub block_device_mappings: List<BlockDevice>,
        pub instance_store_policy: Sym,
    }

    pub struct AmiTerm {
        pub alias: Sym,
    }

    pub struct BlockDevice {
        pub device_name: Sym,
        pub root_volume: bool,
        pub ebs: BlockDeviceSize,
    }

    pub struct BlockDeviceSize {
        pub volume_size: Option<Quantity>,
    }

    /// Values are text, since some may be CEL expressions or percentages.
    pub struct KubeletConfiguration {
        pub max_pods: Option<Sym>,
        pub pods_per_core: Option<u32>,
        pub kube_reserved: SymMap<Sym>,
        pub system_reserved: SymMap<Sym>,
        pub eviction_hard: SymMap<Sym>,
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
    pub fn is_of_family(&self, family: &str) -> bool {
        let aliases = self.ami_selector_terms.iter().map(|term| term.alias);
        aliases.chain([self.ami_family]).any(|name| name.to_lowercase().starts_with(family))
    }

    /// The size of the volume that holds the pods' ephemeral storage.
    pub fn pod_volume(&self) -> Option<Quantity> {
        let usual: &[_] = if self.is_of_family("bottlerocket") { &["/dev/xvdb"] } else { &["/dev/xvda", "/dev/sda1"] };
        let devices = || self.block_device_mappings.iter();
        let device = (devices().find(|device| device.root_volume))
            .or(devices().next_back().filter(|_| self.is_of_family("custom")))
            .or(devices().find(|device| usual.contains(&device.device_name.as_str())));
        device?.ebs.volume_size
    }
}

impl KubeletConfiguration {
    /// The values that are no plain amounts.
    pub fn expressions(&self) -> impl Iterator<Item = Sym> {
        let reserves = self.kube_reserved.iter().chain(self.system_reserved.iter()).map(|entry| entry.1);
        reserves.chain(self.max_pods).filter(|value| value.parse::<Quantity>().is_err())
    }
}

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
