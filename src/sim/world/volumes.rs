//! Tells the journal when a volume comes and goes. An ephemeral volume ends with its pod.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::World;
use crate::cluster::{Phase, PodId, Shared};
use crate::objects::{Sym, keys};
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
                let bytes = claim.spec.resources.requests.get(*keys::STORAGE).map_or(0, |size| size.units());
                implied.push(VolumeFacts { name, class: claim.class_name().and_then(Sym::non_empty), bytes });
            }
        }
        implied.into_iter().for_each(|facts| self.announce_volume(facts));
        self.announce_changed_volumes();
    }

    pub(super) fn announce_changed_volumes(&mut self) {
        for name in self.cluster.storage.take_changed_volumes() {
            let volume = &self.cluster.storage.volumes[&name];
            let facts = VolumeFacts { name, class: volume.spec.storage_class_name.non_empty(), bytes: volume.size() };
            self.announce_volume(facts);
        }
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
