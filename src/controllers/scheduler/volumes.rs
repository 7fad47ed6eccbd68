//! The four volume filters.
//!
//! Upstream: kubernetes/kubernetes, `pkg/scheduler/framework/plugins/volumerestrictions/volume_restrictions.go`,
//! `pkg/scheduler/framework/plugins/nodevolumelimits/csi.go`, `pkg/scheduler/framework/plugins/volumebinding/binder.go`
//! and `pkg/scheduler/framework/plugins/volumezone/volume_zone.go`.

use std::collections::BTreeMap;
use std::iter::once_with;
use std::sync::Arc;

use smallvec::SmallVec;

use super::filter::Rejection;
use super::overlay::{NodeInfo, Overlay, Resident};
use crate::cluster::{ClaimId, Cluster, NodeStorage, PodId, VolumesInUse};
use crate::objects::{PersistentVolume, PersistentVolumeClaim, Sym, keys};

/// What tells one attached volume from another, under one driver.
#[derive(Clone, Copy, PartialEq, Eq)]
enum VolumeId {
    Handle(Sym),
    Unbound(ClaimId),
}

type Volumes = SmallVec<[VolumeId; 32]>;

fn add(volumes: &mut Volumes, volume: VolumeId) {
    if !volumes.contains(&volume) {
        volumes.push(volume);
    }
}

/// The volumes that an overlay's bindings have given to claims that are unbound in the cluster.
pub type AssumedVolumes = BTreeMap<ClaimId, Arc<PersistentVolume>>;

pub static NO_ASSUMED_VOLUMES: AssumedVolumes = BTreeMap::new();

pub struct VolumeNeeds<'a> {
    cluster: &'a Cluster,
    assumed: &'a AssumedVolumes,
    pod: PodId,
    bound: Vec<(ClaimId, &'a PersistentVolume)>,
    /// Smallest first.
    unbound: Vec<(ClaimId, &'a PersistentVolumeClaim)>,
}

/// For each unbound claim, the volume that it takes; `None` if one is to be provisioned.
pub type Assignment<'a> = Vec<(ClaimId, Option<&'a PersistentVolume>)>;

fn inline_disks<'a>(cluster: &'a Cluster, pod: Resident) -> impl Iterator<Item = (Sym, Sym)> + use<'a> {
    let shape = &cluster.shapes[pod.shape];
    let volumes = shape.has_inline_disks.then(|| &shape.spec().volumes).into_iter().flatten();
    volumes.filter_map(|volume| Some(volume.aws_elastic_block_store.as_ref()?.attachment()))
}

/// The driver and handle of each volume that a node's claims attach. `None` if they have to be looked up pod by pod.
fn bound_volumes<'a>(cluster: &Cluster, node: &'a NodeStorage) -> Option<&'a [(Sym, Sym)]> {
    let (storage, given_version) = (&cluster.storage, cluster.storage.given_version());
    if node.in_use.get().is_none() {
        let mut volumes = Vec::new();
        for &(claim, _) in &node.claims {
            let attachment = storage.volume_of(storage.claim(claim)?)?.attachment();
            volumes.extend(attachment.filter(|own| !volumes.contains(own)));
        }
        _ = node.in_use.set(VolumesInUse { given_version, volumes }.into());
    }
    node.in_use.get().filter(|known| known.given_version == given_version).map(|known| &known.volumes[..])
}

impl<'a> VolumeNeeds<'a> {
    /// `None` for a pod without volumes; an error if no node will do.
    pub fn of(cluster: &'a Cluster, assumed: &'a AssumedVolumes, pod: PodId) -> Result<Option<Self>, Rejection> {
        let (claims, storage) = (&cluster.pods[pod].claims, &cluster.storage);
        if claims.is_empty() && !cluster.shape_of(pod).has_inline_disks {
            return Ok(None);
        }
        if let Some(&missing) = cluster.named_claims(&cluster.pods[pod]).iter().find(|&&id| storage.claim(id).is_none())
        {
            return Err(Rejection::MissingClaim(missing));
        }
        let mut needs = Self { cluster, assumed, pod, bound: Vec::new(), unbound: Vec::new() };
        let mut lost_volume = None;
        for &id in claims {
            let is_sound = |claim: &&PersistentVolumeClaim| {
                claim.status.phase != "Lost" && claim.metadata.deletion_timestamp.is_none()
            };
            let claim = storage.claim(id).filter(is_sound).ok_or(Rejection::UnusableClaim(id))?;
            if let Some(volume) = assumed.get(&id) {
                needs.bound.push((id, volume));
                continue;
            }
            let waits = claim.spec.volume_name.is_empty()
                && storage.class_of(claim).is_some_and(|class| class.waits_for_consumer());
            match (claim.is_bound(), storage.volume_of(claim)) {
                (true, Some(volume)) => needs.bound.push((id, volume)),
                (true, None) => lost_volume = Some(Rejection::MissingVolume(id)),
                (false, _) if waits => needs.unbound.push((id, claim)),
                (false, _) => return Err(Rejection::UnusableClaim(id)),
            }
        }
        needs.unbound.sort_by_key(|(_, claim)| claim.size());
        lost_volume.map_or(Ok(Some(needs)), Err)
    }

    /// The class of each claim, if each is the pod's alone and will get a new volume wherever the pod goes.
    pub fn classes_if_all_new(&self) -> Option<Vec<Option<Sym>>> {
        let storage = &self.cluster.storage;
        let is_new = |(at, &(id, claim)): (usize, &(ClaimId, &PersistentVolumeClaim))| {
            let is_repeated = self.unbound[..at].iter().any(|earlier| earlier.0 == id);
            !is_repeated && storage.claims[id].users == 0 && claim.metadata.annotations().selected_node.is_none()
        };
        let has_others = !self.bound.is_empty() || self.cluster.shape_of(self.pod).has_inline_disks;
        (!has_others && storage.unbound.is_empty() && self.unbound.iter().enumerate().all(is_new))
            .then(|| self.unbound.iter().map(|(_, claim)| claim.class_name()).collect())
    }

    /// What each of the four filters has against the node, in their order, and only as far as it is asked.
    pub fn rejections(&self, node: NodeInfo<'a>, overlay: Option<&Overlay>) -> impl Iterator<Item = Rejection> {
        once_with(move || self.restriction(node, overlay))
            .chain(once_with(move || self.over_limit(node).map(Rejection::AttachLimit)))
            .chain(once_with(move || self.assign(node).err()))
            .chain(once_with(move || self.in_other_zone(node).map(Rejection::VolumeZone)))
            .flatten()
    }

    fn restriction(&self, node: NodeInfo, overlay: Option<&Overlay>) -> Option<Rejection> {
        let (cluster, pod) = (self.cluster, Resident::of(self.cluster, self.pod));
        let is_taken = |disk| node.residents().any(|other| inline_disks(cluster, other).any(|theirs| theirs == disk));
        if inline_disks(cluster, pod).any(is_taken) {
            return Some(Rejection::DiskInUse);
        }
        let users = |id: ClaimId| {
            let changed = overlay.into_iter().flat_map(Overlay::changed_nodes);
            cluster.storage.claims[id].users as i32
                + changed.map(|node| node.surplus(|other| other.claims.contains(&id))).sum::<i32>()
        };
        let is_exclusive = |id| cluster.storage.claim(id).is_some_and(|claim| claim.has_mode("ReadWriteOncePod"));
        pod.claims.iter().find(|&&id| is_exclusive(id) && users(id) > 0).map(|&id| Rejection::ClaimInUse(id))
    }

    /// Each of a pod's volumes that is attached to its node, with the driver.
    fn attachments(&self, pod: Resident<'a>) -> impl Iterator<Item = (Sym, VolumeId)> {
        let storage = &self.cluster.storage;
        let of_claim = |&id: &ClaimId| {
            let claim = storage.claim(id)?;
            match storage.volume_of(claim).or_else(|| self.assumed.get(&id).map(Arc::as_ref)) {
                Some(volume) => volume.attachment().map(|(driver, handle)| (driver, VolumeId::Handle(handle))),
                None => Some((storage.class_of(claim)?.driver(), VolumeId::Unbound(id))),
            }
        };
        let inline = inline_disks(self.cluster, pod).map(|(driver, handle)| (driver, VolumeId::Handle(handle)));
        pod.claims.iter().filter_map(of_claim).chain(inline)
    }

    /// The driver whose limit the pod would pass.
    fn over_limit(&self, node: NodeInfo<'a>) -> Option<Sym> {
        let (cluster, storage, pod) = (self.cluster, node.storage(), Resident::of(self.cluster, self.pod));
        // The node's own count of its claims is an upper bound, unless its pods have changed or name disks directly.
        let has_only_claims =
            node.is_unchanged() && cluster.nodes[node.id].allocated.inline_disk_users == 0 && !cluster.plain;
        let at_most = if has_only_claims {
            storage.claims.len()
                + storage.attached.len()
                + pod.claims.len()
                + cluster.shapes[pod.shape].spec().volumes.len()
        } else {
            usize::MAX
        };
        let is_over = |&&(driver, limit): &&(Sym, u32)| {
            let of_driver =
                |pod| self.attachments(pod).filter(move |&(other, _)| other == driver).map(|(_, volume)| volume);
            let (mut in_use, mut new) = (Volumes::new(), Volumes::new());
            match has_only_claims.then(|| bound_volumes(cluster, storage)).flatten() {
                Some(known) => {
                    in_use.extend(known.iter().filter(|own| own.0 == driver).map(|own| VolumeId::Handle(own.1)))
                }
                None => node.residents().flat_map(of_driver).for_each(|volume| add(&mut in_use, volume)),
            }
            of_driver(pod).filter(|volume| !in_use.contains(volume)).for_each(|volume| add(&mut new, volume));
            let attached = storage.attached.iter().filter(|&&(other, _)| other == driver);
            attached.for_each(|&(_, handle)| add(&mut in_use, VolumeId::Handle(handle)));
            !new.is_empty() && in_use.len() + new.len() > limit as usize
        };
        let mut near_limits = storage.attach_limits.iter().filter(|&&(_, limit)| at_most > limit as usize);
        near_limits.find(is_over).map(|&(driver, _)| driver)
    }

    pub fn assign(&self, node: NodeInfo) -> Result<Assignment<'a>, Rejection> {
        if let Some(&(id, _)) = self.bound.iter().find(|(_, volume)| !reaches(volume, node)) {
            return Err(Rejection::VolumeElsewhere(id));
        }
        let mut assignment = Assignment::new();
        for &(id, claim) in &self.unbound {
            let selected = claim.metadata.annotations().selected_node;
            let volume = selected.is_none().then(|| self.smallest_match(claim, node, &assignment)).flatten();
            let class = self.cluster.storage.class_of(claim);
            let can_provision = selected.is_none_or(|name| name == node.name())
                && class.is_some_and(|class| class.can_provision() && class.allows(|key| node.label(key)));
            if volume.is_none() && !can_provision {
                return Err(Rejection::NoVolume(id));
            }
            assignment.push((id, volume));
        }
        Ok(assignment)
    }

    fn smallest_match(
        &self,
        claim: &PersistentVolumeClaim,
        node: NodeInfo,
        taken: &Assignment,
    ) -> Option<&'a PersistentVolume> {
        let mode = |mode: Sym| mode.non_empty().map_or("Filesystem", Sym::as_str);
        let could_do = |volume: &&PersistentVolume| {
            volume.spec.storage_class_name == claim.class_name().unwrap_or_default()
                && volume.size() >= claim.size()
                && mode(volume.spec.volume_mode) == mode(claim.spec.volume_mode)
                && volume.metadata.deletion_timestamp.is_none()
                && !self.assumed.values().any(|other| other.metadata.name == volume.metadata.name)
                && !taken.iter().any(|(_, other)| other.is_some_and(|other| std::ptr::eq(other, *volume)))
        };
        let volumes = || self.cluster.storage.unbound.values().map(AsRef::as_ref).filter(could_do);
        let is_reserved = |volume: &&PersistentVolume| {
            let named = volume.spec.claim_ref.as_ref().map(|named| (named.namespace, named.name.as_str()));
            named == Some((claim.metadata.namespace(), &claim.metadata.name))
        };
        if let Some(reserved) = volumes().find(is_reserved) {
            return reaches(reserved, node).then_some(reserved);
        }
        let suits = |volume: &&PersistentVolume| {
            volume.spec.claim_ref.is_none()
                && matches!(volume.status.phase.as_str(), "Available" | "")
                && claim.spec.selector.as_ref().is_none_or(|selector| selector.matches(&volume.metadata.labels))
                && claim.spec.access_modes.iter().all(|mode| volume.spec.access_modes.contains(mode))
                && reaches(volume, node)
        };
        volumes().filter(suits).min_by_key(|volume| volume.size())
    }

    /// The claim whose volume's zone or region labels leave the node out.
    fn in_other_zone(&self, node: NodeInfo) -> Option<ClaimId> {
        let labels = &node.class().labels;
        let zonal = [*keys::ZONE, *keys::REGION, *keys::BETA_ZONE, *keys::BETA_REGION];
        let excludes = |volume: &PersistentVolume, key: Sym| {
            let own = || labels.get(key).or(labels.get(keys::successor(key)));
            volume
                .metadata
                .labels
                .get(key)
                .is_some_and(|listed| !own().is_some_and(|own| listed.split("__").any(|zone| own == zone)))
        };
        let excluded = self.bound.iter().find(|(_, volume)| zonal.iter().any(|&key| excludes(volume, key)));
        excluded.filter(|_| zonal.iter().any(|&key| labels.has(key))).map(|bound| bound.0)
    }
}

fn reaches(volume: &PersistentVolume, node: NodeInfo) -> bool {
    let migrated = node.storage().migrated.filter(|plugin| (plugin.serves)(volume));
    let label = |key| match (migrated, keys::successor(key)) {
        (Some(plugin), stable) if stable == *keys::ZONE => node.label(plugin.zone_key),
        (Some(_), stable) if stable == *keys::REGION => node.label(stable),
        _ => node.label(key),
    };
    volume.required_nodes().is_none_or(|required| required.matches(node.name(), label))
}
