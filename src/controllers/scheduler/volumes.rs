//! The four volume filters.

use rustc_hash::FxHashSet;

use super::filter::{Change, Rejection};
use crate::cluster::{ClaimId, Cluster, NodeId, PodId};
use crate::objects::{PersistentVolume, PersistentVolumeClaim, Sym, keys};

/// What tells one attached volume from another, under one driver.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity {
    Handle(Sym),
    Unbound(ClaimId),
}

pub struct VolumeNeeds<'a> {
    cluster: &'a Cluster,
    pod: PodId,
    bound: Vec<(ClaimId, &'a PersistentVolume)>,
    /// Smallest first.
    unbound: Vec<(ClaimId, &'a PersistentVolumeClaim)>,
}

/// For each unbound claim, the volume that it takes; `None` if one is to be provisioned.
pub type Assignment<'a> = Vec<(ClaimId, Option<&'a PersistentVolume>)>;

fn inline_disks(cluster: &Cluster, pod: PodId) -> impl Iterator<Item = (Sym, Sym)> {
    let volumes = cluster.shape_of(pod).spec().volumes.iter();
    volumes.filter_map(|volume| Some(volume.aws_elastic_block_store.as_ref()?.attachment()))
}

fn attachments(cluster: &Cluster, pod: PodId) -> impl Iterator<Item = (Sym, Identity)> {
    let storage = &cluster.storage;
    let of_claim = |&id: &ClaimId| {
        let claim = storage.claim(id)?;
        match storage.volume_of(claim) {
            Some(volume) => volume.attachment().map(|(driver, handle)| (driver, Identity::Handle(handle))),
            None => Some((storage.class_of(claim)?.driver(), Identity::Unbound(id))),
        }
    };
    let inline = inline_disks(cluster, pod).map(|(driver, handle)| (driver, Identity::Handle(handle)));
    cluster.pods[pod].claims.iter().filter_map(of_claim).chain(inline)
}

impl<'a> VolumeNeeds<'a> {
    /// `None` for a pod without volumes; an error if no node will do.
    pub fn of(cluster: &'a Cluster, pod: PodId) -> Result<Option<Self>, Rejection> {
        let (claims, storage) = (&cluster.pods[pod].claims, &cluster.storage);
        if claims.is_empty() && !cluster.shape_of(pod).has_inline_disks {
            return Ok(None);
        }
        if let Some(&missing) = cluster.named_claims(&cluster.pods[pod]).iter().find(|&&id| storage.claim(id).is_none())
        {
            return Err(Rejection::MissingClaim(missing));
        }
        let mut needs = Self { cluster, pod, bound: Vec::new(), unbound: Vec::new() };
        let mut lost_volume = None;
        for &id in claims {
            let is_sound = |claim: &&PersistentVolumeClaim| {
                claim.status.phase != "Lost" && claim.metadata.deletion_timestamp.is_none()
            };
            let claim = storage.claim(id).filter(is_sound).ok_or(Rejection::UnusableClaim(id))?;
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

    pub fn restriction(&self, node: NodeId, change: Change) -> Option<Rejection> {
        let cluster = self.cluster;
        let is_taken = |disk| {
            change.residents(cluster, node).any(|other| inline_disks(cluster, other).any(|theirs| theirs == disk))
        };
        if inline_disks(cluster, self.pod).any(is_taken) {
            return Some(Rejection::DiskInUse);
        }
        let is_in_use = |&&id: &&ClaimId| {
            let users = |pods: &[PodId]| pods.iter().filter(|&&pod| cluster.pods[pod].claims.contains(&id)).count();
            cluster.storage.claims[id].users as usize + users(change.with) > users(change.without)
                && cluster.storage.claim(id).is_some_and(|claim| claim.has_mode("ReadWriteOncePod"))
        };
        cluster.pods[self.pod].claims.iter().find(is_in_use).map(|&id| Rejection::ClaimInUse(id))
    }

    /// The driver whose limit the pod would pass.
    pub fn over_limit(&self, node: NodeId, change: Change) -> Option<Sym> {
        let (cluster, storage) = (self.cluster, &self.cluster.nodes[node].storage);
        let at_most = |&pod: &PodId| cluster.pods[pod].claims.len() + cluster.shape_of(pod).spec().volumes.len();
        let bound = match cluster.nodes[node].allocated.inline_disk_users > 0 || cluster.plain {
            true => usize::MAX,
            false => {
                storage.claims.len()
                    + storage.attached.len()
                    + change.with.iter().chain([&self.pod]).map(at_most).sum::<usize>()
            }
        };
        let is_over = |&&(driver, limit): &&(Sym, u32)| {
            let of_driver =
                |pod| attachments(cluster, pod).filter(move |volume| volume.0 == driver).map(|volume| volume.1);
            let mut in_use: FxHashSet<_> = change.residents(cluster, node).flat_map(of_driver).collect();
            let new: FxHashSet<_> = of_driver(self.pod).filter(|volume| !in_use.contains(volume)).collect();
            in_use.extend(
                storage.attached.iter().filter(|volume| volume.0 == driver).map(|volume| Identity::Handle(volume.1)),
            );
            !new.is_empty() && in_use.len() + new.len() > limit as usize
        };
        storage.attach_limits.iter().filter(|limit| bound > limit.1 as usize).find(is_over).map(|limit| limit.0)
    }

    pub fn assign(&self, node: NodeId) -> Result<Assignment<'a>, Rejection> {
        if let Some(&(id, _)) = self.bound.iter().find(|(_, volume)| !self.reaches(volume, node)) {
            return Err(Rejection::VolumeElsewhere(id));
        }
        let mut assignment = Assignment::new();
        for &(id, claim) in &self.unbound {
            let selected = claim.metadata.annotations().selected_node;
            let volume = selected.is_none().then(|| self.smallest_match(claim, node, &assignment)).flatten();
            let class = self.cluster.storage.class_of(claim);
            let can_provision = selected.is_none_or(|name| name == self.cluster.nodes[node].name)
                && class
                    .is_some_and(|class| class.can_provision() && class.allows(|key| self.cluster.label(node, key)));
            if volume.is_none() && !can_provision {
                return Err(Rejection::NoVolume(id));
            }
            assignment.push((id, volume));
        }
        Ok(assignment)
    }

    fn reaches(&self, volume: &PersistentVolume, id: NodeId) -> bool {
        let node = &self.cluster.nodes[id];
        let migrated = node.storage.migrated.filter(|plugin| (plugin.serves)(volume));
        let label = |key| match (migrated, keys::successor(key)) {
            (Some(plugin), stable) if stable == *keys::ZONE => self.cluster.label(id, plugin.zone_key),
            (Some(_), stable) if stable == *keys::REGION => self.cluster.label(id, stable),
            _ => self.cluster.label(id, key),
        };
        volume.required_nodes().is_none_or(|required| required.matches(node.name, label))
    }

    fn smallest_match(
        &self,
        claim: &PersistentVolumeClaim,
        node: NodeId,
        taken: &Assignment,
    ) -> Option<&'a PersistentVolume> {
        let mode = |mode: Sym| mode.non_empty().map_or("Filesystem", Sym::as_str);
        let could_do = |volume: &&PersistentVolume| {
            volume.spec.storage_class_name == claim.class_name().unwrap_or_default()
                && volume.size() >= claim.size()
                && mode(volume.spec.volume_mode) == mode(claim.spec.volume_mode)
                && volume.metadata.deletion_timestamp.is_none()
                && !taken.iter().any(|(_, other)| other.is_some_and(|other| std::ptr::eq(other, *volume)))
        };
        let volumes = || self.cluster.storage.unbound.values().map(AsRef::as_ref).filter(could_do);
        let is_reserved = |volume: &&PersistentVolume| {
            let named = volume.spec.claim_ref.as_ref().map(|named| (named.namespace, named.name.as_str()));
            named == Some((claim.metadata.namespace(), &claim.metadata.name))
        };
        if let Some(reserved) = volumes().find(is_reserved) {
            return self.reaches(reserved, node).then_some(reserved);
        }
        let suits = |volume: &&PersistentVolume| {
            volume.spec.claim_ref.is_none()
                && matches!(volume.status.phase.as_str(), "Available" | "")
                && claim.spec.selector.as_ref().is_none_or(|selector| selector.matches(&volume.metadata.labels))
                && claim.spec.access_modes.iter().all(|mode| volume.spec.access_modes.contains(mode))
                && self.reaches(volume, node)
        };
        volumes().filter(suits).min_by_key(|volume| volume.size())
    }

    /// The claim whose volume's zone or region labels leave the node out.
    pub fn in_other_zone(&self, node: NodeId) -> Option<ClaimId> {
        let labels = &self.cluster.class_of(node).labels;
        let zonal = [*keys::ZONE, *keys::REGION, *keys::BETA_ZONE, *keys::BETA_REGION];
        let excludes = |volume: &PersistentVolume, key: Sym| {
            let own = || labels.get(key).or(labels.get(keys::successor(key)));
            volume
                .metadata
                .labels
                .get(key)
                .is_some_and(|listed| !own().is_some_and(|own| listed.split("__").any(|it| own == it)))
        };
        let excluded = self.bound.iter().find(|(_, volume)| zonal.iter().any(|&key| excludes(volume, key)));
        excluded.filter(|_| zonal.iter().any(|&key| labels.has(key))).map(|bound| bound.0)
    }
}
