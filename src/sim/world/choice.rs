//! Chooses the nodes that an event is about.

use super::World;
use crate::cluster::NodeId;
use crate::controllers::dice::Purpose;
use crate::diagnostics::Code;
use crate::objects::{fingerprint, stir};
use crate::sim::script::{NodeChoice, NodeOperation};

impl World {
    /// Chance goes by name, so variants that share nodes choose the same ones. Warns if there are none.
    pub fn choose_nodes(&mut self, choice: &NodeChoice, operation: NodeOperation) -> Vec<NodeId> {
        let suited = self.cluster.live_nodes().filter(|&(id, node)| {
            node.is_registered()
                && choice.offerings.cover(node.purchase)
                && choice.node.is_none_or(|name| name == node.name)
                && choice.owner.is_none_or(|name| Some(name) == self.cluster.owner_name(id))
        });
        let salt = self.dice.draw(Purpose::NodeChoice, self.elapsed().as_micros() as u64);
        let mut drawn = Vec::from_iter(suited.map(|(id, node)| (stir(salt, fingerprint(&node.name)), id)));
        drawn.sort_unstable();
        drawn.truncate(choice.count.map_or(usize::MAX, |count| count.rounded_up(drawn.len() as u32) as usize));
        if drawn.is_empty() {
            self.warn(Code::EventMatchedNothing, format!("The event \"{operation} {choice}\" found no such node."));
        }
        drawn.into_iter().map(|(_, id)| id).collect()
    }
}
