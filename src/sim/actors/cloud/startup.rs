//! A machine boots, and its node joins the cluster.

use rustc_hash::FxHashMap;

use crate::cluster::{NodeId, Stage};
use crate::objects::{Time, keys};
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::underway::{NodeTimer, Underway};
use crate::sim::world::World;

#[derive(Clone, Debug, Default)]
pub struct Startup {
    booting: Timers<NodeId>,
}

impl Actor for Startup {
    fn new(ActorSetup { world, underway, .. }: &mut ActorSetup) -> Self {
        let (saved, mut booting) =
            (FxHashMap::from_iter(underway.node_timers(NodeTimer::Ready, &world.cluster)), Timers::default());
        for id in world.cluster.nodes.ids() {
            let node = &world.cluster.nodes[id];
            let Some(node_claim) = node.node_claim.as_ref().filter(|_| node.stage < Stage::Initialized) else {
                continue;
            };
            let usual = node_claim.created.min(world.now) + world.settings.karpenter.node_startup;
            booting.set(world, saved.get(&id).copied().unwrap_or(usual), id);
            // A saved snapshot has a NodeClaim for a group's starting node too, as no other object can stand for one.
            if saved.contains_key(&id)
                && !world.cluster.class_of(id).labels.has(*keys::NODE_POOL)
                && node.pool().is_none()
            {
                world.cluster.change_node(id, |node| node.node_claim = None);
            }
        }
        Self { booting }
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        if let Notice::NodeLaunched { node, ready_at } = *notice {
            self.booting.set(world, ready_at, node);
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        for (at, &node) in
            self.booting.iter().filter(|&(_, &node)| world.cluster.nodes[node].stage < Stage::Initialized)
        {
            underway.save_node_timer(NodeTimer::Ready, &world.cluster, node, at);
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
