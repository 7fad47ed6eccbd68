//! The sizes and prices of Fargate on EKS.
//!
//! Upstream: the EKS user guide, "Understand Fargate Pod configuration details", and AWS's page of Fargate's prices.

use std::fmt;

use crate::cluster::{Price, Resources};
use crate::objects::{Sym, keys};

/// EKS's webhook gives it to each pod that a Fargate profile selects.
pub const SCHEDULER: &str = "fargate-scheduler";
/// The value of its nodes' label, and of their taint.
pub const COMPUTE_TYPE: &str = "fargate";

/// For the kubelet, kube-proxy and containerd.
const OVERHEAD_MIB: i64 = 256;
const LARGEST_DISK: i64 = 175 << 30;

/// Millicores, and then the least memory, the most and the step between them, in MiB.
const SIZES: [(i64, i64, i64, i64); 8] = [
    (250, 512, 512, 512),
    (250, 1 << 10, 2 << 10, 1 << 10),
    (500, 1 << 10, 4 << 10, 1 << 10),
    (1000, 2 << 10, 8 << 10, 1 << 10),
    (2000, 4 << 10, 16 << 10, 1 << 10),
    (4000, 8 << 10, 30 << 10, 1 << 10),
    (8000, 16 << 10, 60 << 10, 4 << 10),
    (16000, 32 << 10, 120 << 10, 8 << 10),
];

/// US dollars for an hour of a vCPU and of a GB, on Linux and x86, as theuves/fgcalc keeps AWS's list.
const RATES: [(Rates, &[&str]); 12] = [
    (Rates::US_EAST_1, &["us-east-1", "us-east-2", "us-west-2", "eu-west-1"]),
    (Rates(0.04256, 0.004655), &["ap-south-1"]),
    (Rates(0.0445, 0.0049), &["eu-north-1"]),
    (Rates(0.04456, 0.004865), &["ca-central-1"]),
    (Rates(0.04656, 0.00511), &["us-west-1", "eu-west-2", "eu-central-1", "ap-northeast-2"]),
    (Rates(0.04856, 0.00532), &["ap-southeast-2"]),
    (Rates(0.0486, 0.0053), &["eu-west-3", "eu-south-1", "us-gov-east-1", "us-gov-west-1"]),
    (Rates(0.05056, 0.00553), &["ap-northeast-1", "ap-southeast-1"]),
    (Rates(0.0526, 0.0058), &["me-south-1"]),
    (Rates(0.0546, 0.006), &["af-south-1"]),
    (Rates(0.0556, 0.0061), &["ap-east-1"]),
    (Rates(0.0696, 0.0076), &["sa-east-1"]),
];

/// Types of which every region sells one, with their on-demand prices in us-east-1.
pub const YARDSTICKS: [(&str, f64); 3] = [("m5.large", 0.096), ("m6i.large", 0.096), ("m7i.large", 0.1008)];

#[derive(Clone, Copy, Debug)]
pub struct Rates(f64, f64);

impl Rates {
    pub const US_EAST_1: Self = Self(0.04048, 0.004445);

    pub fn of_region(region: Sym) -> Option<Self> {
        RATES.iter().find(|(_, regions)| regions.contains(&region.as_str())).map(|&(rates, _)| rates)
    }

    pub fn price(self, size: Size) -> Option<Price> {
        Price::per_hour(self.0 * size.vcpu() + self.1 * size.gigabytes()).ok()
    }
}

/// What a pod is billed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// In millicores.
    pub cpu: i64,
    /// In bytes.
    pub memory: i64,
}

impl Size {
    /// The smallest that holds a pod, if any does.
    pub fn holding(requests: &Resources) -> Option<Self> {
        let mib = (requests.memory.max(0) as u64).div_ceil(1 << 20) as i64 + OVERHEAD_MIB;
        let &(cpu, least, _, step) = SIZES.iter().find(|&&(cpu, _, most, _)| requests.cpu <= cpu && mib <= most)?;
        let size = Self { cpu, memory: ((mib + step - 1) / step * step).max(least) << 20 };
        (requests.get(*keys::EPHEMERAL_STORAGE) <= LARGEST_DISK).then_some(size)
    }

    /// From a pod's annotation `CapacityProvisioned`, such as `0.25vCPU 0.5GB`.
    pub fn parse(text: &str) -> Option<Self> {
        let (vcpu, rest) = text.split_once("vCPU")?;
        let amount = |text: &str| text.trim().parse::<f64>().ok().filter(|amount| (0.1..=1000.0).contains(amount));
        let (vcpu, gigabytes) = (amount(vcpu)?, amount(rest.trim().strip_suffix("GB")?)?);
        Some(Self { cpu: (vcpu * 1000.0) as i64, memory: ((gigabytes * 1024.0) as i64) << 20 })
    }

    /// It stands where a machine has its instance type.
    pub fn name(self) -> Sym {
        Sym::new(&format!("{COMPUTE_TYPE}-{}vCPU-{}GB", self.vcpu(), self.gigabytes()))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::parse(&name.strip_prefix(COMPUTE_TYPE)?.replace('-', " "))
    }

    fn vcpu(self) -> f64 {
        self.cpu as f64 / 1000.0
    }

    fn gigabytes(self) -> f64 {
        (self.memory >> 20) as f64 / 1024.0
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}vCPU {}GB", self.vcpu(), self.gigabytes())
    }
}
