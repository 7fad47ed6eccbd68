//! Tells the journal when a volume comes and goes. An ephemeral volume ends with its pod.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::World;
use crate::cloud::billing::Disk;
use crate::cloud::storage_drivers::DriverKind;
use crate::cluster::{Phase, PodId, Shared};
use crate::objects::{StorageClass, Sym};
use crate::sim::journal::{Change, VolumeFacts};

#[derive(Clone, Debug, Default)]
pub struct AnnouncedVolumes {
    live: Shared<FxHashMap<Sym, Arc<VolumeFacts>>>,
    /// A pod's claims cannot tell these when it goes, as a successor of the same name makes them anew.
    ephemeral: FxHashMap<PodId, Vec<Sym>>,
}

impl World {
    /// A dump may have the claims without their volumes.
    pub(super) fn announce_snapshot_volumes(&mut self) {
        let storage = &self.cluster.storage;
        let mut implied = Vec::new();
        for claim in storage.claims.values().filter_map(|claim| claim.object.as_deref()) {
            if let Some(name) = claim.spec.volume_name.non_empty().filter(|_| storage.volume_of(claim).is_none()) {
                let namespace = Some(claim.metadata.namespace());
                implied.push(self.volume_facts(name, claim.class_name().unwrap_or_default(), namespace, claim.size()));
            }
        }
        implied.into_iter().for_each(|facts| self.announce_volume(facts));
        self.announce_changed_volumes();
    }

    pub(super) fn announce_changed_volumes(&mut self) {
        for name in self.cluster.storage.take_changed_volumes() {
            let volume = &self.cluster.storage.volumes[&name];
            let namespace = volume.spec.claim_ref.as_ref().and_then(|claim| claim.namespace.non_empty());
            self.announce_volume(self.volume_facts(name, volume.spec.storage_class_name, namespace, volume.size()));
        }
    }

    fn volume_facts(&self, name: Sym, class_name: Sym, namespace: Option<Sym>, bytes: i64) -> VolumeFacts {
        let storage = &self.cluster.storage;
        let (volume, class) =
            (storage.volumes.get(&name).map(Arc::as_ref), storage.classes.get(&class_name).map(Arc::as_ref));
        let driver =
            volume.and_then(|volume| Some(volume.spec.csi.as_ref()?.driver)).or(class.map(StorageClass::driver));
        let is_local = volume.is_some_and(|volume| volume.spec.local.is_some() || volume.spec.host_path.is_some())
            || driver.and_then(DriverKind::of) == Some(DriverKind::Local);
        let disk = Disk::of_volume(volume, class, class_name, bytes);
        VolumeFacts { name, class: class_name.non_empty(), namespace, bytes, disk, is_local }
    }

    /// For a pod that has just been added or bound, either of which may have made its volumes.
    pub(super) fn announce_volumes_of(&mut self, id: PodId) {
        if self.cluster.pods[id].claims.is_empty() {
            return;
        }
        self.announce_changed_volumes();
        let (pod, storage) = (&self.cluster.pods[id], &self.cluster.storage);
        let ephemeral = pod.claims[self.cluster.named_claims(pod).len()..].iter();
        let names = Vec::from_iter(ephemeral.filter_map(|&claim| storage.claim(claim)?.spec.volume_name.non_empty()));
        if !names.is_empty() {
            self.volumes.ephemeral.insert(id, names);
        }
        if pod.phase == Phase::Gone {
            self.end_ephemeral_volumes(id);
        }
    }

    pub(super) fn end_ephemeral_volumes(&mut self, id: PodId) {
        for name in self.volumes.ephemeral.remove(&id).unwrap_or_default() {
            self.end_volume(name);
        }
    }

    fn announce_volume(&mut self, facts: VolumeFacts) {
        if self.volumes.live.get(&facts.name).is_some_and(|known| **known == facts) {
            return;
        }
        self.end_volume(facts.name);
        let facts = Arc::new(facts);
        self.volumes.live.insert(facts.name, facts.clone());
        self.record(Change::VolumeAdded(facts));
    }

    pub(super) fn end_volume(&mut self, name: Sym) {
        if let Some(facts) = self.volumes.live.remove(&name) {
            self.record(Change::VolumeGone(facts));
        }
    }
}
