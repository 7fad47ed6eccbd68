//! Holds a command until its replacements are initialised, and then deletes its old nodes.
//!
//! Upstream: kubernetes-sigs/karpenter, pkg/controllers/disruption/queue.go.

use std::sync::Arc;

use crate::cluster::{Departure, NodeId, Price, Stage};
use crate::objects::{Span, Sym, Time, keys};
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::journal::{CommandFacts, NodeCause};
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::underway::{SavedCommand, Underway};
use crate::sim::world::World;

/// From a command, or its last replacement, to the first eviction. The next pass of disruption has begun by then, so it
/// plans on pods that have yet to move, and its command often fails validation.
const DELAY: Span = Span::millis(500);
const REPLACEMENT_TIMEOUT: Span = Span::minutes(10);

#[derive(Clone, Debug)]
struct QueuedCommand {
    command: Arc<CommandFacts>,
    deadline: Time,
}

#[derive(Clone, Debug)]
pub struct Orchestration {
    queue: Vec<QueuedCommand>,
    checks: Timers<()>,
}

impl Actor for Orchestration {
    fn new(ActorSetup { world, underway, .. }: &mut ActorSetup) -> Self {
        let find = |names: &[Sym]| Option::<Vec<_>>::from_iter(names.iter().map(|&name| world.cluster.find_node(name)));
        let queued = |saved: &SavedCommand| {
            let nodes = saved.nodes.iter().filter_map(|&name| world.cluster.find_node(name)).collect();
            let command = CommandFacts {
                reason: saved.reason,
                nodes,
                replacements: find(&saved.replacements)?,
                saving: Price::ZERO,
            };
            Some(QueuedCommand { command: command.into(), deadline: saved.deadline })
        };
        Self { queue: underway.commands.iter().filter_map(queued).collect(), checks: Timers::default() }
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match notice {
            Notice::Started => {
                for QueuedCommand { command, deadline } in &self.queue {
                    for &node in &command.nodes {
                        if world.cluster.nodes[node].is_staying() {
                            world.set_departure(node, Departure::Marked);
                        }
                    }
                    self.checks.set(world, *deadline, ());
                    self.checks.set(world, world.now + DELAY, ());
                }
                world.cluster.nodes.ids().for_each(|node| lift_stray_taint(node, world));
            }
            Notice::CommandIssued(command) => {
                let deadline = world.now + if command.replacements.is_empty() { DELAY } else { REPLACEMENT_TIMEOUT };
                self.queue.push(QueuedCommand { command: command.clone(), deadline });
                self.checks.set(world, deadline, ());
            }
            Notice::NodeInitialized => self.checks.set(world, world.now + DELAY, ()),
            _ => {}
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        let names = |nodes: &[NodeId]| nodes.iter().map(|&node| world.cluster.nodes[node].name).collect();
        for QueuedCommand { command, deadline } in &self.queue {
            let (nodes, replacements) = (names(&command.nodes), names(&command.replacements));
            underway.commands.push(SavedCommand { reason: command.reason, nodes, replacements, deadline: *deadline });
        }
    }

    fn due(&self, _: &World) -> Time {
        self.checks.next()
    }

    /// If a replacement vanishes or time runs out, the old nodes stay.
    fn act(&mut self, world: &mut World) {
        self.checks.pop();
        self.queue.retain(|QueuedCommand { command, deadline }| {
            let replacements = || command.replacements.iter().map(|&node| &world.cluster.nodes[node]);
            let are_alive = replacements().all(|node| node.is_staying());
            let are_ready = are_alive && replacements().all(|node| node.stage == Stage::Initialized);
            if are_alive && !are_ready && world.now < *deadline {
                return true;
            }
            for &id in &command.nodes {
                match world.cluster.nodes[id].departure {
                    Departure::Marked if are_ready => world.delete_node(id, NodeCause::Disrupted(command.reason)),
                    Departure::Marked => world.set_departure(id, Departure::Staying),
                    _ => {}
                }
            }
            false
        });
    }
}

/// A dump does not show the command that tainted a node, and Karpenter lifts a taint that has none.
fn lift_stray_taint(id: NodeId, world: &mut World) {
    let (node, taints) = (&world.cluster.nodes[id], &world.cluster.class_of(id).taints);
    if node.is_staying() && node.pool().is_some() && taints.iter().any(|taint| taint.key == *keys::DISRUPTED) {
        world.set_departure(id, Departure::Staying);
    }
}
