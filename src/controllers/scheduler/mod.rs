//! kube-scheduler v1.34: filters, scores and preemption for one pod at a time.
//!
//! Upstream: kubernetes/kubernetes, `pkg/scheduler/schedule_one.go`.

mod cache;
mod filter;
mod moves;
mod overlay;
mod preemption;
mod profile;
mod score;
mod topology;
mod volumes;

use std::sync::Arc;

pub use filter::{Feasibility, Rejection};
pub use overlay::{Overlay, TemplateNode};
pub use preemption::Preemption;
pub use profile::{Plugin, PluginSet, Profiles};

use self::cache::{Failures, FitCache};
use self::filter::Filter;
use self::overlay::NodeInfo;
use self::volumes::{NO_ASSUMED_VOLUMES, VolumeNeeds};
use super::dice::{Dice, Purpose};
use crate::cluster::{ClaimId, Cluster, Id, NodeId, PodId, TopologyKeyId};
use crate::objects::PersistentVolume;

#[derive(Clone, Debug)]
pub enum ScheduleResult {
    Bind(NodeId),
    /// `obstacles` are the plugins that rejected some node.
    Wait {
        obstacles: PluginSet,
        preemption: Option<Preemption>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Scores {
    /// Normalised and weighted.
    pub by_plugin: Vec<(Plugin, i64)>,
    pub total: i64,
}

/// A decision with every node's part in it.
#[derive(Clone, Debug)]
pub struct Review {
    pub nodes: Vec<(NodeId, Result<Scores, Rejection>)>,
    pub chosen: Option<NodeId>,
    pub preemption: Option<Preemption>,
}

#[derive(Clone, Debug)]
pub struct Scheduler {
    pub profiles: Arc<Profiles>,
    dice: Dice,
    /// The registered nodes with their zones interleaved, as of `node_order_version`.
    node_order: Vec<NodeId>,
    node_order_version: Option<u64>,
    next_start: usize,
    cache: FitCache,
    failures: Failures,
}

impl Scheduler {
    /// Has the cluster index the topology keys of the default spread constraints.
    pub fn new(cluster: &mut Cluster, profiles: Arc<Profiles>, dice: Dice) -> Self {
        for constraint in profiles.all.iter().flat_map(|profile| &profile.default_constraints) {
            cluster.topology_key(constraint.topology_key);
        }
        Self {
            profiles,
            dice,
            node_order: Vec::new(),
            node_order_version: None,
            next_start: 0,
            cache: FitCache::default(),
            failures: Failures::default(),
        }
    }

    pub fn decide(&mut self, cluster: &Cluster, pod: PodId) -> ScheduleResult {
        if cluster.pods[pod].pinned.is_none()
            && (self.node_order_version != Some(cluster.layout_version()) || cluster.plain)
        {
            (self.node_order, self.node_order_version) = (interleave_zones(cluster), Some(cluster.layout_version()));
        }
        let filter = filter_for(&self.profiles, cluster, pod);
        if let Some(obstacles) = self.failures.of(&filter) {
            return ScheduleResult::Wait { obstacles, preemption: None };
        }
        let is_there = |&node: &NodeId| cluster.nodes[node].is_registered();
        if let Some(node) = cluster.pods[pod].nominated.filter(|node| is_there(node) && filter.check(*node).is_ok()) {
            return ScheduleResult::Bind(node);
        }
        let named = filter.named.as_ref().map(|named| named.iter().copied().filter(is_there).collect::<Vec<_>>());
        let nodes = named.as_ref().unwrap_or(&self.node_order);
        let wanted = sample_size(nodes.len(), filter.profile.percentage_to_score);
        let (behind, ahead) = nodes.split_at(self.next_start % nodes.len().max(1));
        let (mut feasible, mut seen) = (Vec::with_capacity(wanted), 0);
        let has_all_filters = filter.profile.enabled == PluginSet::ALL;
        let mut cache = (has_all_filters && named.is_none() && !cluster.plain).then(|| self.cache.scores_for(&filter));
        for mut part in [ahead, behind] {
            while feasible.len() < wanted && !part.is_empty() {
                let (next, rest) = part.split_at((wanted - feasible.len()).min(part.len()));
                match &mut cache {
                    Some(cache) => cache.append_feasible(&filter, next, &mut feasible),
                    None => feasible.extend(next.iter().filter(|&&node| filter.check(node).is_ok())),
                }
                (part, seen) = (rest, seen + next.len());
            }
        }
        let totals = || match &cache {
            Some(cache) => score::complete(&filter, &feasible, cache.scores(&feasible)),
            None => score::totals(&filter, &feasible, |_, _, _| {}),
        };
        let Some(node) = best(&filter, &feasible, self.dice, totals) else {
            let mut obstacles = PluginSet::default();
            let obstacle =
                |node| cache.as_ref().map_or_else(|| filter.obstacle(node), |own| own.obstacle(&filter, node));
            nodes.iter().copied().filter_map(obstacle).for_each(|plugin| obstacles |= plugin);
            let start = || self.dice.draw(Purpose::PreemptionStart, cluster.pods[pod].uid.0);
            let preemption =
                preemption::is_possible(&filter).then(|| preemption::find(&filter, nodes, Some(start()))).flatten();
            if preemption.is_none() {
                self.failures.note(&filter, obstacles);
            }
            return ScheduleResult::Wait { obstacles, preemption };
        };
        if named.is_none() {
            self.next_start = (behind.len() + seen) % nodes.len();
        }
        ScheduleResult::Bind(node)
    }

    /// The filters for one pod, which must be on none of the overlay's nodes.
    pub fn feasibility<'a>(&'a self, overlay: &'a Overlay<'a>, pod: PodId) -> Feasibility<'a> {
        Feasibility::new(filter_for(&self.profiles, overlay.cluster(), pod), overlay)
    }

    /// The same decision over all nodes, with no sampling.
    pub fn review(&self, cluster: &Cluster, pod: PodId) -> Review {
        let filter = filter_for(&self.profiles, cluster, pod);
        let all: Vec<_> = cluster.registered_nodes().collect();
        let mut nodes: Vec<_> =
            all.iter().map(|&node| (node, filter.check(node).map(|()| Scores::default()))).collect();
        let feasible: Vec<_> = nodes.iter().filter(|entry| entry.1.is_ok()).map(|entry| entry.0).collect();
        let observe = |plugin, weight, scores: &[i64]| {
            for (entry, score) in nodes.iter_mut().filter_map(|entry| entry.1.as_mut().ok()).zip(scores) {
                entry.by_plugin.push((plugin, weight * score));
                entry.total += weight * score;
            }
        };
        let chosen = best(&filter, &feasible, self.dice, || score::totals(&filter, &feasible, observe));
        let may_preempt = chosen.is_none() && preemption::is_possible(&filter);
        Review { nodes, chosen, preemption: may_preempt.then(|| preemption::find(&filter, &all, None)).flatten() }
    }
}

fn filter_for<'a>(profiles: &'a Profiles, cluster: &'a Cluster, pod: PodId) -> Filter<'a> {
    Filter::new(cluster, profiles.serving(cluster.shape_of(pod).spec().scheduler_name), pod)
}

/// A single feasible node is not scored.
fn best(filter: &Filter, feasible: &[NodeId], dice: Dice, totals: impl FnOnce() -> Vec<i64>) -> Option<NodeId> {
    if feasible.len() < 2 {
        return feasible.first().copied();
    }
    let totals = totals();
    let highest = totals.iter().copied().max()?;
    let ties = totals.iter().filter(|&&total| total == highest).count() as u64;
    let pick = if ties > 1 { dice.draw(Purpose::NodeTie, filter.cluster.pods[filter.pod].uid.0) % ties } else { 0 };
    feasible.iter().zip(totals).filter(|entry| entry.1 == highest).nth(pick as usize).map(|entry| *entry.0)
}

/// What becomes of a pod's unbound claims on `node`: an existing volume, or `None` for a new one.
pub fn volumes_to_bind(cluster: &Cluster, pod: PodId, node: NodeId) -> Vec<(ClaimId, Option<PersistentVolume>)> {
    let needs = VolumeNeeds::of(cluster, &NO_ASSUMED_VOLUMES, pod).ok().flatten();
    let assignment = needs.and_then(|needs| needs.assign(NodeInfo::of(cluster, node)).ok()).unwrap_or_default();
    assignment.into_iter().map(|(claim, volume)| (claim, volume.cloned())).collect()
}

/// How many feasible nodes are enough.
fn sample_size(nodes: usize, percentage: usize) -> usize {
    let percentage = if percentage == 0 { 50usize.saturating_sub(nodes / 125).max(5) } else { percentage };
    (nodes * percentage / 100).max(100).min(nodes)
}

fn interleave_zones(cluster: &Cluster) -> Vec<NodeId> {
    let topology_key = &cluster.topology.keys[TopologyKeyId::ZONE];
    let mut zones = Vec::from_iter(topology_key.nodes.values().map(|&nodes| Vec::with_capacity(nodes as usize)));
    cluster.registered_nodes().for_each(|node| zones[topology_key.of_node[node].index()].push(node));
    let longest = zones.iter().map(Vec::len).max().unwrap_or(0);
    let mut order = Vec::with_capacity(zones.iter().map(Vec::len).sum());
    for place in 0..longest {
        zones.iter().filter_map(|zone| zone.get(place)).for_each(|&node| order.push(node));
    }
    order
}

#[cfg(test)]
mod tests {
    #[test]
    fn large_clusters_are_sampled() {
        let sizes = [(99, 0), (100, 0), (300, 0), (1000, 0), (5000, 0), (10_000, 0), (1000, 100), (1000, 1)];
        assert_eq!(sizes.map(|(nodes, set)| super::sample_size(nodes, set)), [99, 100, 144, 420, 500, 500, 1000, 100]);
    }
}
