//! Claims, the volumes that they are bound to and the classes that make more.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{ClaimId, Shared, SharedTable};
use crate::objects::{ClaimRef, ClaimSpec, Meta, PersistentVolume, PersistentVolumeClaim, StorageClass, Sym, keys};

#[derive(Clone, Debug)]
pub struct VolumeClaim {
    pub namespace: Sym,
    pub name: Sym,
    /// `None` if a pod names it and it does not exist.
    pub object: Option<Arc<PersistentVolumeClaim>>,
    /// Bound pods that use it.
    pub users: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Storage {
    pub claims: SharedTable<ClaimId, VolumeClaim>,
    pub volumes: Shared<FxHashMap<Sym, Arc<PersistentVolume>>>,
    pub classes: BTreeMap<Sym, Arc<StorageClass>>,
    /// The volumes that a claim could still get.
    pub unbound: Shared<BTreeMap<Sym, Arc<PersistentVolume>>>,
    /// By class, the newest volume that the user has shown us.
    pub(super) witnesses: BTreeMap<Sym, Arc<PersistentVolume>>,
    /// The drivers that the snapshot shows to attach volumes.
    pub(super) attachers: BTreeSet<Sym>,
    /// Goes up with each class, claim or volume that a user gives, and with each claim that goes while in use.
    pub(super) given_version: u64,
    changed_volumes: Vec<Sym>,
    claim_ids: Shared<FxHashMap<(Sym, Sym), ClaimId>>,
}

impl Storage {
    pub fn claim_id(&mut self, namespace: Sym, name: Sym) -> ClaimId {
        if let Some(&known) = self.claim_ids.get(&(namespace, name)) {
            return known;
        }
        let id = self.claims.push(VolumeClaim { namespace, name, object: None, users: 0 });
        self.claim_ids.insert((namespace, name), id);
        id
    }

    pub fn given_version(&self) -> u64 {
        self.given_version
    }

    pub fn claim(&self, id: ClaimId) -> Option<&PersistentVolumeClaim> {
        self.claims[id].object.as_deref()
    }

    pub fn volume_of(&self, claim: &PersistentVolumeClaim) -> Option<&PersistentVolume> {
        self.volumes.get(&claim.spec.volume_name).map(Arc::as_ref)
    }

    pub fn class_of(&self, claim: &PersistentVolumeClaim) -> Option<&StorageClass> {
        self.classes.get(&claim.class_name()?).map(Arc::as_ref)
    }

    /// The newest of the classes that are marked as the default.
    pub fn default_class(&self) -> Option<&StorageClass> {
        let is_default =
            |class: &&Arc<StorageClass>| class.metadata.annotations().is_default_class == Some("true".into());
        self.classes
            .values()
            .rev()
            .filter(is_default)
            .max_by_key(|class| class.metadata.creation_timestamp)
            .map(Arc::as_ref)
    }

    /// For a volume of a snapshot or a manifest.
    pub fn put_given_volume(&mut self, volume: PersistentVolume) {
        let (name, class, created) =
            (volume.metadata.sym(), volume.spec.storage_class_name, volume.metadata.creation_timestamp);
        self.put_volume(volume);
        if self.witnesses.get(&class).is_none_or(|known| known.metadata.creation_timestamp < created) {
            self.witnesses.insert(class, self.volumes[&name].clone());
        }
    }

    fn put_volume(&mut self, volume: PersistentVolume) {
        let (name, volume) = (volume.metadata.sym(), Arc::new(volume));
        if matches!(volume.status.phase.as_str(), "Bound" | "Released") {
            self.unbound.remove(&name);
        } else {
            self.unbound.insert(name, volume.clone());
        }
        self.volumes.insert(name, volume);
        self.changed_volumes.push(name);
    }

    /// The names of the volumes that were put since the last call.
    pub fn take_changed_volumes(&mut self) -> Vec<Sym> {
        std::mem::take(&mut self.changed_volumes)
    }

    pub fn put_claim(&mut self, claim: PersistentVolumeClaim) -> ClaimId {
        let id = self.claim_id(claim.metadata.namespace(), claim.metadata.sym());
        self.claims[id].object = Some(Arc::new(claim));
        id
    }

    /// Returns the name of its volume if that goes with it. One that is retained serves no claim again.
    pub fn remove_claim(&mut self, id: ClaimId) -> Option<Sym> {
        let claim = self.claims[id].object.take()?;
        self.given_version += u64::from(self.claims[id].users > 0);
        let (name, volume) = (claim.spec.volume_name.non_empty()?, self.volume_of(&claim));
        // A volume that states no policy has its class's, if it may come from one.
        let is_retained =
            match (volume.and_then(|volume| volume.spec.reclaim_policy.non_empty()), self.class_of(&claim)) {
                (Some(policy), _) => policy != "Delete",
                (None, Some(class)) => class.reclaim_policy == "Retain" || !class.can_provision(),
                (None, None) => claim.class_name().is_none(),
            };
        if !is_retained {
            self.volumes.remove(&name);
            self.unbound.remove(&name);
            return Some(name);
        }
        let mut volume = volume?.clone();
        volume.status.phase = "Released".into();
        self.put_volume(volume);
        None
    }

    /// Makes the claim unless it exists, and stands in for admission by giving it the default class.
    pub fn ensure_claim(&mut self, id: ClaimId, spec: &ClaimSpec) {
        let VolumeClaim { namespace, name, object: None, .. } = self.claims[id] else { return };
        let class = spec.storage_class_name.or(self.default_class().map(|class| class.metadata.sym()));
        let spec = ClaimSpec { storage_class_name: class, ..spec.clone() };
        self.put_claim(PersistentVolumeClaim { metadata: Meta::named(namespace, &name), spec, ..Default::default() });
    }

    pub fn bind(&mut self, id: ClaimId, mut volume: PersistentVolume) {
        let VolumeClaim { namespace, name, object, .. } = &mut self.claims[id];
        let blank =
            || Arc::new(PersistentVolumeClaim { metadata: Meta::named(*namespace, name), ..Default::default() });
        let claim = Arc::make_mut(object.get_or_insert_with(blank));
        claim.spec.volume_name = volume.metadata.sym();
        claim.metadata.annotations_mut().bind_completed = Some("yes".into());
        claim.status.phase = "Bound".into();
        volume.spec.claim_ref = Some(ClaimRef { namespace: *namespace, name: *name });
        volume.status.phase = "Bound".into();
        self.put_volume(volume);
    }

    /// The zones that a bound claim's volume is confined to.
    pub fn zones_of(&self, id: ClaimId) -> Vec<Sym> {
        let volume = self.claim(id).and_then(|claim| self.volume_of(claim));
        let terms =
            volume.and_then(PersistentVolume::required_nodes).into_iter().flat_map(|nodes| &nodes.node_selector_terms);
        let is_zonal = |key: Sym| keys::successor(key) == *keys::ZONE || keys::csi_zone_labels().contains(&key);
        let zonal = terms.flat_map(|term| &term.match_expressions).filter(|need| is_zonal(need.key));
        zonal.flat_map(|need| need.values.iter().copied()).collect()
    }
}
