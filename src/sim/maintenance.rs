//! `kubectl cordon`, `uncordon` and `drain`, and the choice of the nodes that an event is about.

use super::journal::PodCause;
use super::script::NodeChoice;
use super::{Simulation, Timer};
use crate::cluster::{NodeId, Role};
use crate::controllers::dice::Purpose;
use crate::controllers::scheduler::PluginSet;
use crate::objects::{Span, fingerprint, stir};

/// kubectl's wait after a PDB has refused an eviction.
const RETRY: Span = Span::seconds(5);

impl Simulation {
    /// Chance goes by name, so variants that share nodes choose the same ones.
    pub(super) fn choose_nodes(&self, choice: &NodeChoice) -> Vec<NodeId> {
        let suited = self.cluster.live_nodes().filter(|&(id, node)| {
            node.is_registered()
                && choice.offerings.cover(node.purchase)
                && choice.node.is_none_or(|name| name == node.name)
                && choice.owner.is_none_or(|name| Some(name) == self.cluster.owner_name(id))
        });
        let salt = self.dice.draw(Purpose::NodeChoice, (self.now - self.start).as_micros() as u64);
        let mut nodes: Vec<_> = suited.map(|(id, node)| (stir(salt, fingerprint(&node.name)), id)).collect();
        nodes.sort_unstable();
        let count = choice.count.map_or(usize::MAX, |count| count.rounded_up(nodes.len() as u32) as usize);
        nodes.into_iter().take(count).map(|node| node.1).collect()
    }

    pub(super) fn cordon(&mut self, id: NodeId, cordoned: bool) {
        self.change_class(id, |class| class.cordon(cordoned));
        self.queue.wake(PluginSet::ALL, self.now);
        self.batcher.trigger(self.now);
        self.disruption.unconsolidated(self.now);
    }

    /// PDBs hold it up, and `do-not-disrupt` does not. The node stays, cordoned, until something removes it.
    pub(super) fn evacuate(&mut self, id: NodeId) {
        let mut was_refused = false;
        for pod in self.cluster.nodes[id].allocated.pods.clone() {
            let is_ordinary = self.cluster.pods[pod].is_active() && self.cluster.shape_of(pod).role == Role::Ordinary;
            match self.cluster.may_evict(pod, |_| 0) {
                _ if !is_ordinary || !self.cluster.class_of(id).cordoned => {}
                Ok(_) => self.stop_pod(pod, PodCause::Evacuated),
                Err(_) => was_refused = true,
            }
        }
        if was_refused {
            self.set_timer(self.now + RETRY, Timer::Evacuate(id));
        }
    }
}
