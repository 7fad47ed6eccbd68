//! Which nodes changed lately, so that a cache over all nodes can catch up without looking at each.

use std::collections::VecDeque;

use super::NodeId;

const REMEMBERED: usize = 8192;

#[derive(Clone, Debug, Default)]
pub struct NodeChanges {
    recent: VecDeque<(u64, NodeId)>,
    forgotten_through: u64,
}

impl NodeChanges {
    pub(super) fn note(&mut self, node: NodeId, version: u64) {
        match self.recent.back_mut() {
            Some(last) if last.1 == node => last.0 = version,
            _ => self.recent.push_back((version, node)),
        }
        if self.recent.len() > REMEMBERED {
            self.forgotten_through = self.recent.pop_front().map_or(0, |oldest| oldest.0);
        }
    }

    /// The nodes changed after `version`, some more than once; `None` if that is too long ago.
    pub fn since(&self, version: u64) -> Option<impl Iterator<Item = NodeId> + '_> {
        let newer = self.recent.iter().rev().take_while(move |change| change.0 > version);
        (version >= self.forgotten_through).then(|| newer.map(|change| change.1))
    }
}
