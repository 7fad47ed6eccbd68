//! The volumes that exist at each moment, by storage class.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::cluster::{Cluster, Phase, PodId};
use crate::objects::{Sym, Time, keys};
use crate::sim::journal::{Change, Entry};
use crate::study::measures::level::Level;

#[derive(Default)]
pub struct Volumes {
    /// In bytes.
    pub classes: BTreeMap<Sym, Level>,
    live: FxHashMap<Sym, (Sym, i64)>,
    /// The volumes that go with their pod.
    ephemeral: FxHashMap<PodId, Vec<Sym>>,
    /// How much of the storage's history has been read.
    seen: Option<usize>,
}

impl Volumes {
    pub fn follow(&mut self, cluster: &Cluster, entries: &[Entry], now: Time) {
        let storage = &cluster.storage;
        if self.seen.is_none() {
            // A dump may have the claims without their volumes.
            let claims = storage.claims.values().filter_map(|it| it.object.as_deref());
            for claim in claims.filter(|it| !it.spec.volume_name.is_empty() && storage.volume_of(it).is_none()) {
                let size = claim.spec.resources.requests.get(*keys::STORAGE).map_or(0, |size| size.units());
                self.set(claim.spec.volume_name, Some((claim.class_name().unwrap_or_default(), size)), now);
            }
        }
        for entry in if self.ephemeral.is_empty() { &[] } else { entries } {
            if let Change::PodGone(pod) = entry.change {
                self.ephemeral.remove(&pod).into_iter().flatten().for_each(|name| self.set(name, None, now));
            }
        }
        for &name in &storage.history[self.seen.replace(storage.history.len()).unwrap_or(0)..] {
            self.set(name, storage.volumes.get(&name).map(|it| (it.spec.storage_class_name, it.size())), now);
        }
        for entry in if storage.claims.is_empty() { &[] } else { entries } {
            let (Change::PodAdded(id, _) | Change::PodBound(id, _)) = entry.change else { continue };
            let pod = &cluster.pods[id];
            if pod.claims.is_empty() {
                continue;
            }
            let own = pod.claims[cluster.named_claims(pod).len()..].iter();
            let names = Vec::from_iter(own.filter_map(|&claim| storage.claim(claim)?.spec.volume_name.non_empty()));
            if pod.phase == Phase::Gone {
                names.into_iter().for_each(|name| self.set(name, None, now));
            } else if !names.is_empty() {
                self.ephemeral.insert(id, names);
            }
        }
    }

    fn set(&mut self, name: Sym, volume: Option<(Sym, i64)>, now: Time) {
        let before = self.live.remove(&name).map(|(class, size)| (class, -size));
        self.live.extend(volume.map(|volume| (name, volume)));
        for (class, more) in before.into_iter().chain(volume) {
            self.classes.entry(class.non_empty().unwrap_or_else(|| "none".into())).or_default().add(now, more);
        }
    }
}
