//! Ends a node whose instance fails the cloud's status checks, whatever the budgets, PDBs and annotations.
//!
//! Upstream: aws/karpenter-provider-aws, pkg/controllers/interruption/instancestatus_controller.go and
//! pkg/providers/instancestatus/instancestatus.go.

use crate::cluster::{NodeId, Role};
use crate::objects::{Span, Time};
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::journal::{NodeCause, PodCause};
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::world::World;

/// The checks have to fail for 120 s. EC2 makes them once a minute, and Karpenter asks once a minute, which adds half a
/// minute each on average.
const PATIENCE: Span = Span::minutes(3);

#[derive(Clone, Debug, Default)]
pub struct InstanceStatus {
    polls: Timers<NodeId>,
}

impl Actor for InstanceStatus {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        let has_checks = || {
            world.settings.karpenter.polls_instance_status() && world.cluster.catalog.cloud.rules().has_status_checks()
        };
        if matches!(notice, Notice::NodesDied(_) | Notice::CloudApiRecovered) && has_checks() {
            for (node, since) in world.dead_nodes() {
                self.polls.set(world, since + PATIENCE, node);
            }
        }
    }

    fn due(&self, _: &World) -> Time {
        self.polls.next()
    }

    fn act(&mut self, world: &mut World) {
        let Some(node) = self.polls.pop() else { return };
        if world.cluster.nodes[node].pool().is_none() || !world.is_seen_dead_for(node, PATIENCE) {
            return;
        }
        world.delete_node(node, NodeCause::Unhealthy);
        for pod in world.cluster.nodes[node].allocated.pods.clone() {
            if world.cluster.shape_of(pod).role == Role::Ordinary {
                world.stop_pod(pod, PodCause::Forced(NodeCause::Unhealthy));
            }
        }
        world.remove_node(node);
    }
}
