//! Remembers what depends only on a pod's size and placement and on one node. A binding changes one node.

use rustc_hash::FxHashMap;

use super::filter::Filter;
use super::score;
use crate::cluster::{Id, NodeId, PlacementId, Resources};
use crate::objects::Sym;

const MOST_ROWS: usize = 256;
const UNKNOWN: i32 = -2;
const UNFIT: i32 = -1;

#[derive(Clone, Debug, Default)]
pub struct Memo(FxHashMap<(Sym, PlacementId, Resources, [i64; 2]), Row>);

/// For each node, whether such a pod has room there, and if so its score by load.
#[derive(Clone, Debug, Default)]
pub struct Row {
    nodes: Vec<i32>,
    version: u64,
}

impl Memo {
    pub fn row(&mut self, filter: &Filter) -> &mut Row {
        let (cluster, shape) = (filter.cluster, filter.shape);
        if self.0.len() > MOST_ROWS {
            self.0.clear();
        }
        let row = self
            .0
            .entry((filter.profile.name, shape.placement, shape.requests.clone(), shape.scored_incoming))
            .or_default();
        let changed = cluster.nodes_changed_since(std::mem::replace(&mut row.version, cluster.version()));
        match changed.filter(|_| !row.nodes.is_empty()) {
            Some(changed) => {
                changed.for_each(|node| row.nodes.get_mut(node.index()).into_iter().for_each(|it| *it = UNKNOWN))
            }
            None => row.nodes.clear(),
        }
        row.nodes.resize(cluster.nodes.len(), UNKNOWN);
        row
    }
}

impl Row {
    /// Appends those of `nodes` that pass every filter. No reason is asked for, so the cheapest tests come first,
    /// each in a tight loop over what the last one left.
    pub fn sift(&mut self, filter: &Filter, nodes: &[NodeId], feasible: &mut Vec<NodeId>) {
        let first = feasible.len();
        feasible.extend_from_slice(nodes);
        filter.rules.iter().for_each(|rule| keep_from(feasible, first, rule.test()));
        let known = self.nodes.as_mut_slice();
        let mut fresh: Vec<_> =
            feasible[first..].iter().copied().filter(|node| known[node.index()] == UNKNOWN).collect();
        fresh.iter().for_each(|node| known[node.index()] = UNFIT);
        fresh.retain(|&node| filter.has_room(node));
        if !fresh.is_empty() {
            fresh
                .iter()
                .zip(score::by_load(filter, &fresh))
                .for_each(|(node, score)| known[node.index()] = score as i32);
        }
        keep_from(feasible, first, |node| known[node.index()] != UNFIT);
        if !filter.is_simple {
            keep_from(feasible, first, |node| filter.check(node).is_ok());
        }
    }

    /// Of nodes that `sift` has passed.
    pub fn scores(&self, nodes: &[NodeId]) -> Vec<i64> {
        let known = self.nodes.as_slice();
        nodes.iter().map(|node| known[node.index()].into()).collect()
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
