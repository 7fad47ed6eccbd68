//! How a pool's new nodes turn out, by the evidence of its old ones. User data, images and device plugins shape a node
//! in ways that no object tells.

use std::collections::BTreeMap;

use super::evidence::{AttachLimits, Basis};
use super::{Cluster, InstanceType, Pool, Resources};
use crate::cloud::{Cloud, PoolSizing};
use crate::objects::{Sym, keys};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Likeness {
    /// As stated, with what the nodes give away: local disks, or an interface without pods.
    sizing: PoolSizing,
    /// By instance type, without the parts that the settings decide.
    shown: BTreeMap<Sym, Shown>,
    /// This and the rest carry over to the pool's other types.
    fixed_pods: Option<i64>,
    /// Capacity and allocatable.
    disk: Option<(i64, i64)>,
    further_reserved: Resources,
    devices: Resources,
    /// The attachments that nodes lack of the table's figure: where the slots are dedicated, and where they are shared.
    missing_attachments: [Option<u32>; 2],
    fixed_attachments: Option<u32>,
}

/// An amount of 0 tells nothing.
#[derive(Clone, Debug, Default, PartialEq)]
struct Shown {
    capacity: Resources,
    allocatable: Resources,
    attach_limits: AttachLimits,
}

impl Shown {
    fn forget(&mut self, name: Sym) {
        self.capacity.set(name, 0);
        self.allocatable.set(name, 0);
    }

    fn disk(&self) -> i64 {
        self.allocatable.get(*keys::EPHEMERAL_STORAGE)
    }
}

/// A type of the catalog, and what a node of it shows.
type Sighted<'a> = (&'a InstanceType, Shown);

fn resized(cloud: Cloud, kind: &InstanceType, sizing: &PoolSizing) -> InstanceType {
    let mut kind = kind.clone();
    cloud.rules().resize(&mut kind, sizing);
    kind
}

fn local_disks(kind: &InstanceType) -> Option<i64> {
    kind.sizing_facts.as_ref()?.local_disk_bytes
}

fn shares_attachments(kind: &InstanceType) -> bool {
    kind.sizing_facts.as_ref().is_some_and(|facts| facts.shares_attachments)
}

/// A file system and the kubelet take about a tenth of a disk.
fn is_left_of(allocatable: i64, disk: i64) -> bool {
    (disk / 10 * 8..=disk).contains(&allocatable)
}

fn only<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}

impl Cluster {
    pub(super) fn likeness(&self, pool: &Pool, sizing: &PoolSizing) -> Likeness {
        let mut likeness = Likeness { sizing: sizing.clone(), ..Likeness::default() };
        let Some(evidence) = self.evidence_for(pool) else { return likeness };
        let (cloud, kubelet, then, now) = (self.catalog.cloud, &sizing.kubelet, evidence.basis, Basis::of(sizing));
        // Karpenter hands its settings to the kubelet of every family of images but Custom.
        let obeys = self.node_config.class_of(pool).is_none_or(|class| class.family() != "custom");
        let states_pods =
            kubelet.max_pods.is_some_and(|text| text.parse::<u32>().is_ok()) || kubelet.pods_per_core.is_some();
        let states_reserves = [&kubelet.kube_reserved, &kubelet.system_reserved, &kubelet.eviction_hard]
            .iter()
            .any(|map| !map.is_empty());

        let mut sighted = Vec::new();
        for (&name, witness) in &evidence.witnesses {
            let Some(kind) = self.catalog.find(name).map(|kind| &self.catalog.types[kind]) else { continue };
            let (capacity, allocatable) = ((&witness.capacity).into(), (&witness.allocatable).into());
            let mut shown = Shown { capacity, allocatable, attach_limits: witness.attach_limits.clone() };
            let stated = resized(cloud, kind, sizing);
            let is_cut_by_option = sizing.reserved_enis > 0 && stated.capacity.pods < shown.allocatable.pods;
            if then.pods != now.pods || (obeys && (states_pods || is_cut_by_option)) {
                shown.forget(*keys::PODS);
            }
            let states_disk = !pool.is_auto_mode() && (sizing.volume.is_some() || sizing.uses_local_disks);
            let is_other_disk = !is_left_of(shown.disk(), stated.capacity.get(*keys::EPHEMERAL_STORAGE));
            if then.disk != now.disk || then.reserves != now.reserves || (obeys && states_disk && is_other_disk) {
                shown.forget(*keys::EPHEMERAL_STORAGE);
            }
            if then.reserves != now.reserves || (obeys && states_reserves) {
                shown.forget(*keys::CPU);
                shown.forget(*keys::MEMORY);
            }
            for (_, limit) in shown.attach_limits.iter_mut().filter(|(driver, _)| *driver == *keys::EBS_DRIVER) {
                *limit =
                    limit.saturating_add(then.further_volumes).saturating_sub(now.further_volumes).max(1.min(*limit));
            }
            sighted.push((kind, shown));
        }
        likeness.carry_pods(cloud, &sighted);
        likeness.carry_disk(&sighted);
        likeness.carry_reserves(cloud, &sighted);
        likeness.carry_attachments(&sighted);
        // A device that some type is known to have belongs to the hardware, and so may any beside an accelerator.
        let is_of_software = |name: Sym| self.catalog.types.values().all(|kind| kind.capacity.get(name) == 0);
        for (name, amount) in sighted.iter().take(1).flat_map(|(_, shown)| shown.allocatable.extended()) {
            let is_everywhere =
                sighted.iter().all(|(kind, shown)| !kind.exotic && shown.allocatable.get(name) == amount);
            if is_everywhere && !name.starts_with("vpc.") && is_of_software(name) {
                likeness.devices.set(name, amount);
            }
        }
        likeness.shown = sighted.into_iter().map(|(kind, shown)| (kind.name, shown)).collect();
        likeness
    }
}

impl Likeness {
    /// Whether no node tells anything of sizes.
    pub fn is_blank(&self) -> bool {
        self.shown.values().all(|shown| shown.allocatable == Resources::default())
    }

    pub fn fixed_pods(&self) -> Option<i64> {
        self.fixed_pods
    }

    /// One number on every type is a fixed `maxPods`. Custom networking takes one interface from each.
    fn carry_pods(&mut self, cloud: Cloud, sighted: &[Sighted]) {
        let telling = || sighted.iter().filter(|(_, shown)| shown.allocatable.pods > 0);
        let explains = |sizing: &PoolSizing| {
            telling().all(|(kind, shown)| resized(cloud, kind, sizing).allocatable.pods == shown.allocatable.pods)
        };
        if explains(&self.sizing) {
            return;
        }
        self.fixed_pods = only(telling().map(|(_, shown)| shown.allocatable.pods));
        let with_one_less = PoolSizing { reserved_enis: 1, ..self.sizing.clone() };
        if self.fixed_pods.is_none() && explains(&with_one_less) {
            self.sizing = with_one_less;
        }
    }

    fn carry_disk(&mut self, sighted: &[Sighted]) {
        let is_local = |(kind, shown): &&Sighted| local_disks(kind).is_some_and(|size| is_left_of(shown.disk(), size));
        let telling = sighted.iter().filter(|(_, shown)| shown.disk() > 0);
        let (local, on_volumes): (Vec<_>, Vec<_>) = telling.partition(is_local);
        let smallest = on_volumes.iter().map(|(_, shown)| shown).min_by_key(|shown| shown.disk());
        self.disk =
            smallest.map(|shown| (shown.capacity.get(*keys::EPHEMERAL_STORAGE).max(shown.disk()), shown.disk()));
        // A volume may happen to be as large as a type's local disks.
        self.sizing.uses_local_disks |=
            !local.is_empty() && on_volumes.iter().all(|(kind, _)| local_disks(kind).is_none());
    }

    /// The least that any node reserves beyond what the settings make it.
    fn carry_reserves(&mut self, cloud: Cloud, sighted: &[Sighted]) {
        for name in [*keys::CPU, *keys::MEMORY] {
            let telling =
                sighted.iter().filter(|(_, shown)| shown.capacity.get(name).min(shown.allocatable.get(name)) > 0);
            let further = telling.map(|(kind, shown)| {
                let stated = resized(cloud, kind, &self.sizing);
                shown.capacity.minus(&shown.allocatable).get(name)
                    - stated.capacity.minus(&stated.allocatable).get(name)
            });
            self.further_reserved.set(name, further.min().unwrap_or(0).max(0));
        }
    }

    /// One number on types that the table tells apart is the driver's own setting.
    fn carry_attachments(&mut self, sighted: &[Sighted]) {
        let mut figures = Vec::new();
        for (kind, shown) in sighted {
            let Some(&(driver, of_table)) = kind.attach_limits.first() else { continue };
            let Some(&(_, own)) = shown.attach_limits.iter().find(|(known, _)| *known == driver) else { continue };
            let missing = &mut self.missing_attachments[usize::from(shares_attachments(kind))];
            *missing = Some(of_table.saturating_sub(own).min(missing.unwrap_or(u32::MAX)));
            figures.push((of_table, own));
        }
        if only(figures.iter().map(|&(of_table, _)| of_table)).is_none() {
            self.fixed_attachments = only(figures.iter().map(|&(_, own)| own));
        }
    }

    /// Those that the pool's nodes or its class tell of.
    pub fn attach_limits(&self, kind: &InstanceType) -> AttachLimits {
        let mut limits = self.shown.get(&kind.name).map(|shown| shown.attach_limits.clone()).unwrap_or_default();
        let further_volumes = Some(self.sizing.further_volumes).filter(|&volumes| volumes > 0);
        let missing = self.missing_attachments[usize::from(shares_attachments(kind))].or(further_volumes);
        for &(driver, of_table) in &kind.attach_limits {
            let limit = self.fixed_attachments.or(missing.map(|missing| of_table.saturating_sub(missing).max(1)));
            limits.extend(limit.map(|limit| (driver, limit)));
        }
        limits
    }

    /// Sizes a type of the cluster's catalog.
    pub fn apply(&self, cloud: Cloud, kind: &mut InstanceType) {
        cloud.rules().resize(kind, &self.sizing);
        let is_on_volume = !(self.sizing.uses_local_disks && local_disks(kind).is_some());
        let InstanceType { name, capacity, allocatable, .. } = kind;
        if let Some(pods) = self.fixed_pods {
            (capacity.pods, allocatable.pods) = (pods, pods);
        }
        if let Some((whole, usable)) = self.disk.filter(|_| is_on_volume) {
            capacity.set(*keys::EPHEMERAL_STORAGE, whole);
            allocatable.set(*keys::EPHEMERAL_STORAGE, usable);
        }
        *allocatable = allocatable.minus(&self.further_reserved).at_least_zero();
        allocatable.raise_to(&self.devices);
        if let Some(shown) = self.shown.get(name) {
            for (own, shown) in [(&mut *capacity, &shown.capacity), (&mut *allocatable, &shown.allocatable)] {
                shown.iter().filter(|&(_, amount)| amount > 0).for_each(|(name, amount)| own.set(name, amount));
            }
        }
        capacity.raise_to(allocatable);
    }
}
