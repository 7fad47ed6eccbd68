//! The rules of Karpenter's KWOK provider, whose nodes are only objects. Upstream has it in `kwok/cloudprovider/`.

use std::sync::LazyLock;

use smallvec::SmallVec;

use super::rules::{CloudRules, LaunchOption, keep_lowest};
use crate::cluster::{InstanceType, Requirements, Resources};
use crate::objects::{Sym, keys};

pub struct Kwok;

impl CloudRules for Kwok {
    fn normalize(&self, key: Sym) -> Sym {
        keys::successor(key)
    }

    fn karpenter_name(&self) -> Option<&'static str> {
        Some("Karpenter")
    }

    fn has_machines(&self) -> bool {
        false
    }

    fn has_regions(&self) -> bool {
        false
    }

    fn keep_best(&self, options: &mut Vec<LaunchOption>, _: &Requirements) {
        keep_lowest(options, |option| (option.price, option.capacity_type));
    }

    fn drifts_without_offering(&self) -> bool {
        true
    }
}

/// A type of KWOK's catalog, which states its capacity outright.
pub fn instance_type(name: Sym, capacity: Resources, arch: Sym, operating_systems: SmallVec<[Sym; 1]>) -> InstanceType {
    let mut allocatable = capacity.clone();
    (allocatable.cpu, allocatable.memory) = (capacity.cpu - 100, capacity.memory - (10 << 20));
    let mut labels = labels(name, &capacity);
    labels.extend([(*keys::ARCH, [arch].into()), (*keys::OS, operating_systems)]);
    InstanceType { name, labels, capacity, allocatable, ..InstanceType::default() }
}

/// Types of every catalog get these, so that a NodePool written for KWOK keeps its meaning.
pub(super) fn labels(name: Sym, capacity: &Resources) -> Vec<(Sym, SmallVec<[Sym; 1]>)> {
    static KEYS: LazyLock<[Sym; 4]> = LazyLock::new(|| {
        ["cpu", "memory", "family", "size"].map(|fact| Sym::new(&format!("karpenter.kwok.sh/instance-{fact}")))
    });
    let [cpu, memory] =
        [*keys::CPU, *keys::MEMORY].map(|name| Resources::quantity_of(name, capacity.get(name)).to_string());
    let family = name.split(['.', '-']).next().unwrap_or_default();
    let size = name.split_once('.').map_or(cpu.as_str(), |parts| parts.1);
    KEYS.iter().zip([&cpu, &memory, family, size]).map(|(&key, value)| (key, [Sym::new(value)].into())).collect()
}
