//! Plain rules, for a cloud that we do not know and for whatever a known one does no differently.

use smallvec::SmallVec;

use super::rules::{CloudRules, Hardware, LaunchOption, keep_lowest};
use super::{Cloud, kwok};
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
    if let cloud @ (Cloud::Gcp | Cloud::Azure) = Cloud::of_type_name(name) {
        let (vcpu, memory_mib, devices) = (capacity.cpu / 1000, capacity.memory >> 20, capacity.clone());
        let hardware = Hardware { name, arch: "amd64".into(), vcpu, memory_mib, devices, ..Hardware::default() };
        labels = cloud.rules().instance_type(hardware, None).labels;
    }
    for (key, value) in node.metadata.labels.iter() {
        let is_of_type =
            ["/sku-", "aws/instance-", "gcp/instance-", "/gke-accelerator"].iter().any(|part| key.contains(part));
        if key == *keys::ARCH || key == *keys::OS || is_of_type {
            labels.retain(|(known, _)| *known != key);
            labels.push((key, [value].into()));
        }
    }
    InstanceType { name, labels, capacity, allocatable, ..InstanceType::default() }
}

/// A real provider reads its CSI driver's zone key as the zone. That of an unknown cloud may be any that we know.
pub(super) fn normalize(key: Sym, own_zone_key: Option<Sym>) -> Sym {
    let names_zone = own_zone_key.map_or_else(|| keys::csi_zone_labels().contains(&key), |own| own == key);
    if names_zone { *keys::ZONE } else { keys::successor(key) }
}

/// Those of a Linux machine, with a provider's `facts` of it. An empty fact is one that the type lacks.
pub(super) fn labels<'a>(
    hardware: &Hardware,
    facts: impl Iterator<Item = (Sym, &'a str)>,
) -> Vec<(Sym, SmallVec<[Sym; 1]>)> {
    let mut labels = kwok::labels(hardware.name, &hardware.resources());
    let platform = [(*keys::ARCH, hardware.arch.as_str()), (*keys::OS, "linux"), (*keys::WINDOWS_BUILD, "")];
    labels.extend(facts.chain(platform).map(|(key, value)| (key, SmallVec::from_iter(Sym::new(value).non_empty()))));
    labels
}

/// As on GKE and AKS: a quarter of the first 4 GiB, a fifth of the next 4, a tenth of the next 8, 6% up to 128 GiB and
/// 2% of the rest. In bytes, rounded down to a mebibyte.
pub(super) fn reserved_by_size(memory_mib: i64) -> i64 {
    let mib = |from: i64, to: i64| memory_mib.clamp(from << 10, to << 10) - (from << 10);
    ((25 * mib(0, 4) + 20 * mib(4, 8) + 10 * mib(8, 16) + 6 * mib(16, 128) + 2 * mib(128, 1 << 30)) / 100) << 20
}

/// As on EKS and GKE: 60m for the first core, 10m for the second, 5m each for the next two and 2.5m each for the rest.
pub(super) fn reserved_cpu(vcpu: i64) -> i64 {
    let cores = |from: i64, to: i64| vcpu.clamp(from, to) - from;
    60 * cores(0, 1) + 10 * cores(1, 2) + 5 * cores(2, 4) + 5 * cores(4, i64::MAX) / 2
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
