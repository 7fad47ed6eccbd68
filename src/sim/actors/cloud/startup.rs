//! A machine boots, and its node joins the cluster.

use crate::cluster::{NodeId, Stage};
use crate::objects::Time;
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::world::World;

#[derive(Clone, Debug, Default)]
pub struct Startup {
    booting: Timers<NodeId>,
}

impl Actor for Startup {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::Started => {
                for (id, node) in world.cluster.live_nodes().filter(|(_, node)| node.stage < Stage::Initialized) {
                    if let Some(node_claim) = &node.node_claim {
                        let launched = node_claim.created.min(world.now);
                        self.booting.set(world, launched + world.settings.karpenter.node_startup, id);
                    }
                }
            }
            Notice::NodeLaunched { node, ready_at } => self.booting.set(world, ready_at, node),
            _ => {}
        }
    }

    fn due(&self, _: &World) -> Time {
        self.booting.next()
    }

    fn act(&mut self, world: &mut World) {
        if let Some(node) = self.booting.pop() {
            world.initialize_node(node);
        }
    }
}
