//! Follows every zonal spread constraint that pods declare, and journals its counts when they change.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::cluster::{Cluster, Inclusion, PlacementId, PodId, SelectionId, ShapeId, Spread, Table, TopologyKeyId};
use crate::objects::{Sym, keys};
use crate::sim::journal::{Change, SkewFacts};

/// Which nodes a constraint counts; no placement if it counts all.
type Reach = (TopologyKeyId, Option<(PlacementId, Inclusion)>);

#[derive(Clone, Debug)]
struct Watched {
    declared_by: Arc<str>,
    declarers: i32,
    reported: Option<Arc<SkewFacts>>,
}

#[derive(Clone, Debug, Default)]
pub struct SkewWatch {
    constraints: IndexMap<(Spread, Reach), Watched, FxBuildHasher>,
    by_selection: Table<SelectionId, SmallVec<[usize; 2]>>,
    /// Sorted, as of `layout_version`.
    zones: FxHashMap<Reach, Vec<Sym>>,
    layout_version: u64,
    stale: BTreeSet<usize>,
}

impl SkewWatch {
    /// A pod begins or ceases to be active.
    pub fn declare(&mut self, cluster: &Cluster, pod: PodId, sign: i32) {
        let shape = cluster.shape_of(pod);
        let is_zonal =
            |spread: &&Spread| keys::successor(cluster.topology.keys[spread.term.topology_key].key) == *keys::ZONE;
        for &spread in shape.spreads.iter().filter(is_zonal) {
            let is_choosy = !cluster.placements[shape.placement].counts_all(spread.inclusion);
            let entry = self
                .constraints
                .entry((spread, (spread.term.topology_key, is_choosy.then_some((shape.placement, spread.inclusion)))));
            let index = entry.index();
            let watched = entry.or_insert_with(|| {
                self.by_selection.entry(spread.term.selection).push(index);
                let name = cluster.pods[pod]
                    .workload
                    .map_or_else(|| cluster.pod_name(pod), |owner| cluster.workloads[owner].full_name());
                Watched { declared_by: name.into(), declarers: 0, reported: None }
            });
            watched.declarers += sign;
            self.stale.insert(index);
        }
    }

    /// A pod of this shape was bound, or began to terminate.
    pub fn touch(&mut self, cluster: &Cluster, shape: ShapeId) {
        let watching =
            cluster.topology.selecting(shape).iter().filter_map(|&selection| self.by_selection.get(selection));
        self.stale.extend(watching.flatten());
    }

    pub fn report(&mut self, cluster: &Cluster) -> Vec<Change> {
        if std::mem::replace(&mut self.layout_version, cluster.layout_version()) != cluster.layout_version() {
            let known = self.zones.len();
            self.zones.retain(|&reach, zones| *zones == zones_within(cluster, reach));
            if self.zones.len() < known {
                let is_affected = |&index: &usize| {
                    self.constraints.get_index(index).is_some_and(|(key, _)| !self.zones.contains_key(&key.1))
                };
                self.stale.extend((0..self.constraints.len()).filter(is_affected).collect::<Vec<_>>());
            }
        }
        if cluster.plain {
            self.stale.extend(0..self.constraints.len());
        }
        let mut changes = Vec::new();
        if self.stale.is_empty() {
            return changes;
        }
        for index in std::mem::take(&mut self.stale) {
            let Some((&(spread, reach), watched)) = self.constraints.get_index_mut(index) else { continue };
            let zones = self.zones.entry(reach).or_insert_with(|| zones_within(cluster, reach));
            let facts = (watched.declarers > 0).then(|| SkewFacts {
                declared_by: watched.declared_by.clone(),
                limit: spread.max_skew,
                hard: spread.hard,
                pods: count(cluster, &spread, reach, zones),
            });
            if watched.reported.as_deref() != facts.as_ref() {
                watched.reported = facts.map(Arc::new);
                changes.push(Change::Skew(index, watched.reported.clone()));
            }
        }
        changes
    }
}

fn zones_within(cluster: &Cluster, (topology_key, only): Reach) -> Vec<Sym> {
    let all = || {
        cluster.topology.keys[topology_key]
            .occupied()
            .filter_map(|zone| cluster.topology.keys[topology_key].value(zone))
            .collect()
    };
    let mut zones =
        only.map_or_else(all, |(placement, by)| cluster.verdicts(placement).counted_values(topology_key, by, |_| true));
    zones.sort_unstable();
    zones.dedup();
    zones
}

fn count(cluster: &Cluster, spread: &Spread, reach: Reach, zones: &[Sym]) -> Vec<(Sym, i32)> {
    let (topology_key, tally) =
        (&cluster.topology.keys[reach.0], &cluster.topology.selections[spread.term.selection].pods);
    let mut counts: Vec<_> = zones.iter().map(|&zone| (zone, 0)).collect();
    let mut add = |domain, live| {
        counts.iter_mut().filter(|zone| Some(zone.0) == topology_key.value(domain)).for_each(|zone| zone.1 += live)
    };
    if reach == (TopologyKeyId::ZONE, None) && !cluster.plain {
        tally.zones().for_each(|(zone, count)| add(zone, count.live));
    } else {
        let is_counted =
            |node| reach.1.is_none_or(|(placement, by)| cluster.verdicts(placement).on(node).is_counted(by));
        tally
            .nodes()
            .filter(|entry| is_counted(entry.0))
            .for_each(|(node, count)| add(topology_key.of_node[node], count.live));
    }
    counts
}
