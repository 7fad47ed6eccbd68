//! Marks and taints the nodes that have stopped answering.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/nodelifecycle/node_lifecycle_controller.go.

use std::collections::BTreeMap;

use super::{Actor, ActorSetup};
use crate::cluster::NodeId;
use crate::objects::{Effect, Span, Taint, Time, keys};
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::underway::{NodeTimer, Underway};
use crate::sim::world::{Death, Recovery, World};

/// kube-controller-manager's `--node-monitor-grace-period` and `--node-eviction-rate`.
pub const MONITOR_GRACE_PERIOD: Span = Span::seconds(50);
const BETWEEN_NODES: Span = Span::seconds(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    MarkUnreachable,
    BeginEvicting,
}

#[derive(Clone, Debug)]
pub struct NodeLifecycle {
    saved_turns: BTreeMap<NodeId, Time>,
    timers: Timers<(NodeId, Step)>,
}

impl Actor for NodeLifecycle {
    fn new(ActorSetup { world, notes, underway, .. }: &mut ActorSetup) -> Self {
        for &(node, noticed) in &notes.unreachable {
            world.adopt_dead_node(node, Death { since: noticed - MONITOR_GRACE_PERIOD, recovery: Recovery::Never });
        }
        let saved_turns = underway.node_timers(NodeTimer::BeginEvicting, &world.cluster).into_iter().collect();
        Self { timers: Timers::default(), saved_turns }
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        let Notice::NodesDied(nodes) = notice else { return };
        for (turn, &node) in (0..).zip(nodes) {
            let noticed = world.dead_since(node).unwrap_or(world.now) + MONITOR_GRACE_PERIOD;
            self.timers.set(world, noticed, (node, Step::MarkUnreachable));
            let evicted = self.saved_turns.remove(&node).unwrap_or(noticed + BETWEEN_NODES * turn);
            self.timers.set(world, evicted, (node, Step::BeginEvicting));
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        for (at, &(node, _)) in self.timers.iter().filter(|(_, (_, step))| *step == Step::BeginEvicting) {
            underway.save_node_timer(NodeTimer::BeginEvicting, &world.cluster, node, at);
        }
    }

    fn due(&self, _: &World) -> Time {
        self.timers.next()
    }

    fn act(&mut self, world: &mut World) {
        let Some((id, step)) = self.timers.pop() else { return };
        if world.dead_since(id).is_none_or(|since| since + MONITOR_GRACE_PERIOD > world.now) {
            return;
        }
        let effect = match step {
            Step::MarkUnreachable => Effect::NoSchedule,
            Step::BeginEvicting
                if world.cluster.live_nodes().any(|(other, node)| node.ready && world.dead_since(other).is_none()) =>
            {
                Effect::NoExecute
            }
            // With every node dead, the control plane suspects its own network and evicts nothing.
            Step::BeginEvicting => return self.timers.set(world, world.now + MONITOR_GRACE_PERIOD, (id, step)),
        };
        world.mark_not_ready(id);
        let taint = Taint::new(*keys::UNREACHABLE, effect);
        if !world.cluster.class_of(id).taints.contains(&taint) {
            world.change_class(id, |class| class.taints.push(taint));
            world.notify(Notice::NodeTaintedUnreachable(id));
        }
    }
}
