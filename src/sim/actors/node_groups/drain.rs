//! Drains a node that its group gives up, as a managed node group does. PDBs hold that up for a limited time, and
//! Karpenter's annotations mean nothing.

use crate::cluster::{NodeId, Role};
use crate::objects::{Span, Time};
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::journal::PodCause;
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::world::World;

/// The wait after a PDB has refused an eviction.
const RETRY: Span = Span::seconds(5);
/// From the last pod to the end of the instance.
const SHUTDOWN: Span = Span::seconds(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Round(NodeId),
    InstanceEnds(NodeId),
}

#[derive(Clone, Debug, Default)]
pub struct GroupDrains {
    timers: Timers<Timer>,
}

fn is_drained_by_group(node: NodeId, world: &World) -> bool {
    !world.cluster.nodes[node].is_karpenters() && world.deletion(node).is_some()
}

impl Actor for GroupDrains {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::NodeDeleting(node) if is_drained_by_group(node, world) => {
                let since = world.deletion(node).map_or(world.now, |deletion| deletion.since);
                let deadline = since + world.cluster.class_of(node).group_drain_timeout();
                self.timers.set(world, world.now, Timer::Round(node));
                self.timers.set(world, deadline, Timer::InstanceEnds(node));
            }
            Notice::PodRemoved(pod) => {
                if let Some(node) = world.cluster.pods[pod].node.filter(|&node| is_drained_by_group(node, world)) {
                    self.end_if_empty(node, world);
                }
            }
            _ => {}
        }
    }

    fn due(&self, _: &World) -> Time {
        self.timers.next()
    }

    fn act(&mut self, world: &mut World) {
        match self.timers.pop() {
            Some(Timer::Round(node)) => {
                let Some(deletion) = world.deletion(node) else { return };
                let pods = world.cluster.nodes[node].allocated.pods.clone();
                if world.evict(&pods, PodCause::Drained(deletion.cause)).is_err() {
                    self.timers.set(world, world.now + RETRY, Timer::Round(node));
                }
                self.end_if_empty(node, world);
            }
            Some(Timer::InstanceEnds(node)) => world.remove_node(node),
            None => {}
        }
    }
}

impl GroupDrains {
    fn end_if_empty(&mut self, node: NodeId, world: &World) {
        let pods = &world.cluster.nodes[node].allocated.pods;
        if pods.iter().all(|&pod| world.cluster.shape_of(pod).role != Role::Ordinary) {
            self.timers.set(world, world.now + SHUTDOWN, Timer::InstanceEnds(node));
        }
    }
}
