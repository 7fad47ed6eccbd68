//! Caches what depends only on one node and on a pod's size and placement, since a binding changes only one node.
//! Upstream has no such cache.

use rustc_hash::FxHashMap;

use super::filter::Filter;
use super::volumes::VolumeNeeds;
use super::{Plugin, PluginSet, preemption, score};
use crate::cluster::{Id, NodeId, PlacementId, Resources};
use crate::objects::Sym;

const MOST_ENTRIES: usize = 256;
const UNKNOWN: i32 = -2;
const UNFIT: i32 = -1;

#[derive(Debug, Default)]
pub struct FitCache {
    entries: FxHashMap<FitKey, CachedScores>,
}

/// A clone begins empty, because this would be much of a checkpoint and is soon filled again.
impl Clone for FitCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct FitKey {
    profile: Sym,
    placement: PlacementId,
    requests: Resources,
    scored: [i64; 2],
}

impl FitKey {
    fn of(Filter { profile, shape, .. }: &Filter) -> Self {
        let requests = shape.requests.clone();
        Self { profile: profile.name, placement: shape.placement, requests, scored: shape.scored_incoming }
    }
}

/// For each node, whether such a pod has room there, and if so its score by load.
#[derive(Clone, Debug, Default)]
pub struct CachedScores {
    nodes: Vec<i32>,
    version: u64,
}

impl FitCache {
    pub fn scores_for(&mut self, filter: &Filter) -> &mut CachedScores {
        let cluster = filter.cluster;
        if self.entries.len() > MOST_ENTRIES {
            self.entries.clear();
        }
        let cached = self.entries.entry(FitKey::of(filter)).or_default();
        let changed = cluster.nodes_changed_since(std::mem::replace(&mut cached.version, cluster.version()));
        match changed.filter(|_| !cached.nodes.is_empty()) {
            Some(changed) => {
                for node in changed {
                    if let Some(score) = cached.nodes.get_mut(node.index()) {
                        *score = UNKNOWN;
                    }
                }
            }
            None => cached.nodes.clear(),
        }
        cached.nodes.resize(cluster.nodes.len(), UNKNOWN);
        cached
    }
}

impl CachedScores {
    /// Appends those of `nodes` that pass every filter. No reason is asked for, so the cheapest tests come first,
    /// each in a tight loop over what the last one left.
    pub fn append_feasible(&mut self, filter: &Filter, nodes: &[NodeId], feasible: &mut Vec<NodeId>) {
        let (first, known) = (feasible.len(), self.nodes.as_mut_slice());
        feasible.extend_from_slice(nodes);
        keep_from(feasible, first, |node| known[node.index()] != UNFIT);
        filter.rules.iter().for_each(|rule| keep_from(feasible, first, rule.test()));
        let mut fresh: Vec<_> =
            feasible[first..].iter().copied().filter(|node| known[node.index()] == UNKNOWN).collect();
        if !fresh.is_empty() {
            fresh.iter().for_each(|node| known[node.index()] = UNFIT);
            fresh.retain(|&node| filter.has_room(node));
            let scores = score::by_load(filter, &fresh);
            fresh.iter().zip(scores).for_each(|(node, score)| known[node.index()] = score as i32);
            keep_from(feasible, first, |node| known[node.index()] != UNFIT);
        }
        if !filter.is_simple {
            keep_from(feasible, first, |node| filter.check(node).is_ok());
        } else if filter.volumes.is_some() {
            keep_from(feasible, first, |node| filter.volumes_allow(node));
        }
    }

    /// The same as the filter's, and quicker for the many nodes that lack room.
    #[inline]
    pub fn obstacle(&self, filter: &Filter, node: NodeId) -> Option<Plugin> {
        let known = self.nodes[node.index()];
        let lacks_room = || known == UNFIT || (known == UNKNOWN && !filter.has_room(node));
        match filter.is_simple && filter.verdicts.on(node).admits() && lacks_room() {
            true => Some(Plugin::NodeResourcesFit),
            false => filter.obstacle(node),
        }
    }

    /// The scores by load of nodes that `append_feasible` has passed.
    pub fn scores(&self, nodes: &[NodeId]) -> Vec<i64> {
        let known = self.nodes.as_slice();
        nodes.iter().map(|node| known[node.index()].into()).collect()
    }
}

/// All that the filters and preemption see of a pod that no other pod's place constrains.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Demands {
    fit: FitKey,
    priority: i32,
    may_preempt: bool,
    /// The classes of its claims.
    new_volumes: Vec<Option<Sym>>,
}

impl Demands {
    fn of(filter: &Filter) -> Option<Self> {
        let (cluster, shape) = (filter.cluster, filter.shape);
        let is_tied = !filter.rules.is_empty() || filter.named.is_some() || !shape.ports.is_empty();
        if is_tied || filter.pre_filter_rejection.is_some() || cluster.nominees > 0 || cluster.plain {
            return None;
        }
        let new_volumes = filter.volumes.as_ref().map_or(Some(Vec::new()), VolumeNeeds::classes_if_all_new)?;
        let may_preempt = preemption::is_possible(filter);
        let has_claims = !cluster.pods[filter.pod].claims.is_empty();
        (has_claims != new_volumes.is_empty()).then(|| Self {
            fit: FitKey::of(filter),
            priority: shape.priority,
            may_preempt,
            new_volumes,
        })
    }
}

/// What stopped the pods that found no node, while the nodes stay as they are.
#[derive(Clone, Debug, Default)]
pub struct Failures {
    version: u64,
    obstacles: FxHashMap<Demands, PluginSet>,
}

impl Failures {
    pub fn of(&self, filter: &Filter) -> Option<PluginSet> {
        let is_current = self.version == filter.cluster.placement_version();
        self.obstacles.get(&is_current.then(|| Demands::of(filter))??).copied()
    }

    pub fn note(&mut self, filter: &Filter, obstacles: PluginSet) {
        let version = filter.cluster.placement_version();
        if std::mem::replace(&mut self.version, version) != version {
            self.obstacles = FxHashMap::default();
        }
        self.obstacles.extend(Demands::of(filter).map(|demands| (demands, obstacles)));
    }
}

#[inline]
fn keep_from(nodes: &mut Vec<NodeId>, first: usize, passes: impl Fn(NodeId) -> bool) {
    let (tail, mut kept) = (&mut nodes[first..], 0);
    for at in 0..tail.len() {
        let node = tail[at];
        tail[kept] = node;
        kept += usize::from(passes(node));
    }
    nodes.truncate(first + kept);
}
