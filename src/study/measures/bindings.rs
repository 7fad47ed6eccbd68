//! How each binding of a fleet fared, over all its clusters.

use std::collections::BTreeMap;

use serde::Serialize;

use super::level::Level;
use crate::cluster::{BindingId, SharedTable};
use crate::objects::{Sym, Time};
use crate::sim::fleet::picture::FleetPicture;
use crate::sim::karmada::journal::{BindingFacts, Change, Entry};

/// Where a binding is.
#[derive(Clone, Debug, Serialize)]
pub struct Placed {
    pub clusters: BTreeMap<Sym, u32>,
    pub affinity: Option<Sym>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BindingMeasures {
    #[serde(flatten)]
    pub placed: Placed,
    pub desired_replicas: u64,
    pub running_replicas: u64,
    pub seconds_below_desired: f64,
    pub largest_shortfall: u64,
    /// Its clusters after the first instant.
    pub clusters_at_start: BTreeMap<Sym, u32>,
}

impl From<&BindingFacts> for Placed {
    fn from(facts: &BindingFacts) -> Self {
        let clusters = facts.clusters.iter().map(|share| (share.name, share.replicas)).collect();
        Self { clusters, affinity: facts.affinity, error: facts.failure.map(|failure| failure.to_string()) }
    }
}

#[derive(Clone, Default)]
pub struct Bindings {
    shortfalls: SharedTable<BindingId, u64>,
    /// The replicas that all bindings lack.
    pub missing: Level,
    at_start: SharedTable<BindingId, BTreeMap<Sym, u32>>,
}

impl Bindings {
    pub fn note(&mut self, Entry { at, change }: &Entry, picture: &FleetPicture) {
        let (Change::Binding(id, _) | Change::Work(id, ..)) = *change else { return };
        let short = picture.bindings[id].shortfall();
        self.missing.add(*at, short as i64 - std::mem::replace(self.shortfalls.entry(id), short) as i64);
        if let (Change::Binding(_, facts), true) = (change, *at == picture.start) {
            *self.at_start.entry(id) = Placed::from(&**facts).clusters;
        }
    }

    /// By name.
    pub fn read(&self, picture: &FleetPicture, end: Time) -> BTreeMap<Sym, BindingMeasures> {
        let mut all = BTreeMap::new();
        for (id, view) in picture.bindings.iter() {
            let (below, largest_shortfall) = view.below(end);
            let measures = BindingMeasures {
                placed: (&*view.facts).into(),
                desired_replicas: view.facts.desired,
                running_replicas: view.running,
                seconds_below_desired: below.as_seconds_f64(),
                largest_shortfall,
                clusters_at_start: self.at_start.get(id).cloned().unwrap_or_default(),
            };
            all.insert(view.facts.name, measures);
        }
        all
    }
}
