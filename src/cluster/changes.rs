//! Which nodes changed lately, so that a cache over all nodes can catch up without looking at each.

use std::collections::VecDeque;

use super::NodeId;

const REMEMBERED: usize = 8192;

#[derive(Clone, Copy, Debug)]
struct NodeChange {
    version: u64,
    node: NodeId,
}

#[derive(Clone, Debug, Default)]
pub struct NodeChanges {
    recent: VecDeque<NodeChange>,
    forgotten_through: u64,
}

impl NodeChanges {
    pub(super) fn note(&mut self, node: NodeId, version: u64) {
        match self.recent.back_mut() {
            Some(last) if last.node == node => last.version = version,
            _ => self.recent.push_back(NodeChange { version, node }),
        }
        if self.recent.len() > REMEMBERED {
            self.forgotten_through = self.recent.pop_front().map_or(0, |oldest| oldest.version);
        }
    }

    pub(super) fn since(&self, version: u64) -> Option<impl Iterator<Item = NodeId> + '_> {
        let newer = self.recent.iter().rev().take_while(move |change| change.version > version);
        (version >= self.forgotten_through).then(|| newer.map(|change| change.node))
    }
}
