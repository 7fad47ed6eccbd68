//! Which resources are GPUs or other accelerators, and how many of them a list of resources comes to.
//!
//! Kubernetes does not mark them, so they are known by the names that vendors' device plugins give them.

use std::fmt;
use std::ops::{Add, Mul};

use serde::{Serialize, Serializer};

use crate::objects::{Sym, keys};

/// A count in parts so small that MIG's sevenths and a device's cores are whole numbers of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gpus(i64);

const SEVENTH: i64 = 1 << 10;
const WHOLE: i64 = 7 * SEVENTH;

/// A word of a resource's name, without the model's number, as in `Ascend910`.
const DEVICES: [&str; 22] = [
    "gpu", "gpus", "vgpu", "pgpu", "tpu", "npu", "xpu", "ipu", "mlu", "dcu", "gcu", "ppu", "fpga", "neuron", "gaudi",
    "ascend", "qaic", "directx", "spx", "dpx", "qpx", "cpx",
];
/// Under these, a resource may be named after the card's model alone.
const VENDORS: [&str; 4] = ["nvidia.com", "gpu.intel.com", "fpga.intel.com", "cloud-tpus.google.com"];
/// What stands beside a device under a like name: its memory, its cores and network cards.
const NOT_DEVICES: [&str; 22] = [
    "mem",
    "memory",
    "gpumem",
    "core",
    "cores",
    "gpucores",
    "millicores",
    "tiles",
    "monitoring",
    "priority",
    "hostdev",
    "rdma",
    "roce",
    "ib",
    "sriov",
    "mlnx",
    "mlnxnics",
    "nic",
    "net",
    "vf",
    "bf",
    "cx",
];
/// Pods ask for these in place of the devices that the node also lists under another name.
const OTHER_UNITS: [&str; 3] = ["aws.amazon.com/neuroncore", "aws.amazon.com/neurondevice", "aliyun.com/gpu-mem"];

enum Unit {
    Device(Gpus),
    /// All that a node has of it comes to all its devices.
    PartOfNode,
}

fn unit(resource: Sym) -> Option<Unit> {
    if resource == *keys::NVIDIA_GPU {
        return Some(Unit::Device(Gpus(WHOLE)));
    } else if OTHER_UNITS.contains(&resource.as_str()) {
        return Some(Unit::PartOfNode);
    }
    let (domain, name) = resource.split_once('/')?;
    if let Some(profile) = name.strip_prefix("mig-") {
        let slices: u8 = profile.split_once(['c', 'g'])?.0.parse().ok()?;
        return Some(Unit::Device(Gpus(SEVENTH * i64::from(slices))));
    }
    let has_any = |known: &[&str]| {
        let mut words = name.split(|letter: char| !letter.is_ascii_alphabetic());
        words.any(|word| known.iter().any(|known| known.eq_ignore_ascii_case(word)))
    };
    ((VENDORS.contains(&domain) || has_any(&DEVICES)) && !has_any(&NOT_DEVICES)).then_some(Unit::Device(Gpus(WHOLE)))
}

pub fn is_gpu(resource: Sym) -> bool {
    unit(resource).is_some()
}

impl Gpus {
    pub const ZERO: Self = Self(0);

    /// What a node has, or what a pod without a node asks for.
    pub fn among(resources: &[(Sym, i64)]) -> Self {
        let (mut devices, mut least) = (Self::ZERO, Self::ZERO);
        for &(name, amount) in resources {
            match unit(name) {
                Some(Unit::Device(each)) => devices = devices + each * amount,
                Some(Unit::PartOfNode) => least = Self(WHOLE),
                None => {}
            }
        }
        if devices > Self::ZERO { devices } else { least }
    }

    /// What requests take of a node.
    pub fn taken(requests: &[(Sym, i64)], allocatable: &[(Sym, i64)]) -> Self {
        let of_request = |&(name, amount): &(Sym, i64)| match unit(name)? {
            Unit::Device(each) => Some(each * amount),
            Unit::PartOfNode => {
                let all = allocatable.iter().find(|entry| entry.0 == name)?.1;
                Self::among(allocatable).0.saturating_mul(amount).checked_div(all).map(Self)
            }
        };
        requests.iter().filter_map(of_request).fold(Self::ZERO, Add::add)
    }

    /// For ratios and sums over time; `count` turns them back.
    pub fn parts(self) -> i64 {
        self.0
    }

    pub fn count(parts: f64) -> f64 {
        parts / WHOLE as f64
    }

    pub fn as_f64(self) -> f64 {
        Self::count(self.0 as f64)
    }
}

impl Add for Gpus {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Mul<i64> for Gpus {
    type Output = Self;

    fn mul(self, times: i64) -> Self {
        Self(self.0.saturating_mul(times))
    }
}

impl fmt::Display for Gpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", (self.as_f64() * 100.0).round() / 100.0)
    }
}

impl Serialize for Gpus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 % WHOLE {
            0 => serializer.serialize_i64(self.0 / WHOLE),
            _ => serializer.serialize_f64(self.as_f64()),
        }
    }
}
