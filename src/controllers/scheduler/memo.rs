//! Remembers the scores that depend only on a pod's size and a node's load. A binding changes one node's.

use rustc_hash::FxHashMap;

use super::filter::Filter;
use crate::cluster::{Id, NodeId, Resources};
use crate::objects::Sym;

/// Pods of further sizes are scored afresh.
const MOST_SIZES: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct ScoreMemo {
    /// By profile and size: for each node, the stamp of its load and its score then.
    known: FxHashMap<(Sym, Resources, [i64; 2]), Vec<(u32, i32)>>,
}

impl ScoreMemo {
    /// `score` works out the nodes that have changed since a pod of this size last saw them.
    pub fn scores(&mut self, filter: &Filter, nodes: &[NodeId], score: impl FnOnce(&[NodeId]) -> Vec<i64>) -> Vec<i64> {
        let key = (filter.profile.name, filter.shape.requests.clone(), filter.shape.scored_incoming);
        if self.known.len() == MOST_SIZES && !self.known.contains_key(&key) {
            return score(nodes);
        }
        let (known, loads) = (self.known.entry(key).or_default(), &filter.cluster.loads);
        known.resize(loads.len(), (0, 0));
        let stale: Vec<_> = nodes.iter().copied().filter(|&node| known[node.index()].0 != loads[node].stamp).collect();
        for (&node, score) in stale.iter().zip(score(&stale)) {
            known[node.index()] = (loads[node].stamp, score as i32);
        }
        nodes.iter().map(|node| known[node.index()].1.into()).collect()
    }
}
