//! Deletes a node when its `expireAfter` is up, whatever the budgets. In v0.29 that is a method of disruption instead.
//!
//! Upstream: kubernetes-sigs/karpenter, pkg/controllers/nodeclaim/expiration/controller.go.

use crate::cluster::NodeId;
use crate::objects::{DisruptionReason, Time};
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::journal::NodeCause;
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::world::World;

#[derive(Clone, Debug, Default)]
pub struct Expiration {
    expiries: Timers<NodeId>,
}

impl Actor for Expiration {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::Started => world.cluster.nodes.ids().for_each(|node| self.await_expiry(node, world)),
            Notice::NodeClaimCreated(node) => self.await_expiry(node, world),
            _ => {}
        }
    }

    fn due(&self, _: &World) -> Time {
        self.expiries.next()
    }

    fn act(&mut self, world: &mut World) {
        if let Some(node) = self.expiries.pop() {
            world.delete_node(node, NodeCause::Disrupted(DisruptionReason::Expired));
        }
    }
}

impl Expiration {
    fn await_expiry(&mut self, id: NodeId, world: &World) {
        let node = &world.cluster.nodes[id];
        if let Some(at) =
            node.expires().filter(|_| node.pool().is_some() && world.settings.karpenter.expires_outright())
        {
            self.expiries.set(world, at, id);
        }
    }
}
