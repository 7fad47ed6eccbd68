//! Plain rules, for a cloud that we do not know and for whatever a known one does no differently.

use super::kwok;
use super::rules::{CloudRules, Hardware, LaunchOption, keep_lowest};
use crate::cluster::{CapacityType, InstanceType, Requirements, Resources};
use crate::objects::{Node, Sym, keys};

const BOOT_DISK: i64 = 100 << 30;
/// The kubelet's default threshold for evicting pods. That for its disk is a tenth.
pub(super) const EVICTION_MEMORY: i64 = 100 << 20;

pub struct Generic;

impl CloudRules for Generic {}

/// Sized as by a kubelet with its default settings, which reserves nothing.
pub(super) fn instance_type(hardware: Hardware, reported_memory: Option<i64>) -> InstanceType {
    let mut capacity = hardware.resources();
    capacity.pods = if capacity.pods > 0 { capacity.pods } else { 110 };
    let mut labels = kwok::labels(hardware.name, &capacity);
    labels.extend([(*keys::ARCH, [hardware.arch].into()), (*keys::OS, ["linux".into()].into())]);
    capacity.memory = reported_memory.unwrap_or(capacity.memory);
    capacity.set(*keys::EPHEMERAL_STORAGE, BOOT_DISK);
    let mut allocatable = capacity.clone();
    allocatable.memory = (capacity.memory - EVICTION_MEMORY).max(0);
    allocatable.set(*keys::EPHEMERAL_STORAGE, BOOT_DISK - BOOT_DISK / 10);
    InstanceType { name: hardware.name, labels, capacity, allocatable, ..InstanceType::default() }
}

/// A type that is known only from a node of it, whatever its cloud.
pub fn instance_type_like(name: Sym, node: &Node) -> InstanceType {
    let status = &node.status;
    let allocatable =
        Resources::from(if status.allocatable.is_empty() { &status.capacity } else { &status.allocatable });
    let mut capacity = Resources::from(&status.capacity);
    capacity.raise_to(&allocatable);
    let mut labels = kwok::labels(name, &capacity);
    for (key, value) in node.metadata.labels.iter() {
        if key == *keys::ARCH || key == *keys::OS || key.contains("/sku-") || key.contains("aws/instance-") {
            labels.push((key, [value].into()));
        }
    }
    InstanceType { name, labels, capacity, allocatable, ..InstanceType::default() }
}

/// A real provider reads its CSI driver's zone key as the zone.
pub(super) fn normalize(key: Sym) -> Sym {
    if keys::csi_zone_labels().contains(&key) { *keys::ZONE } else { keys::successor(key) }
}

/// Whether a launch may leave out offerings that it dislikes, which `minValues` forbids.
pub(super) fn may_narrow(requirements: &Requirements) -> bool {
    requirements.iter().all(|(_, requirement)| requirement.min_values == 0)
}

/// The preferred capacity type wins at any price, except for spot that costs more than on-demand.
pub(super) fn keep_best(options: &mut Vec<LaunchOption>, requirements: &Requirements) {
    let on_demand = options.iter().filter(|option| option.capacity_type == CapacityType::OnDemand);
    if let Some(ceiling) = on_demand.map(|option| option.price).min()
        && may_narrow(requirements)
    {
        options.retain(|option| option.capacity_type != CapacityType::Spot || option.price <= ceiling);
    }
    keep_lowest(options, |option| (option.capacity_type, option.price));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_eviction_thresholds_are_held_back() {
        let (name, arch) = ("n2-standard-4".into(), "amd64".into());
        let hardware = Hardware { name, arch, vcpu: 4, memory_mib: 16384, max_pods: 110, ..Hardware::default() };
        let room = Generic.instance_type(hardware, None).allocatable;
        assert_eq!([room.cpu, room.memory >> 20, room.pods], [4000, 16284, 110]);
        assert_eq!(room.get(*keys::EPHEMERAL_STORAGE), 90 << 30);
    }
}
