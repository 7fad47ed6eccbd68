//! Taints the nodes that have stopped answering, and evicts the pods that do not tolerate a NoExecute taint.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/nodelifecycle/node_lifecycle_controller.go and
//! pkg/controller/tainteviction/taint_eviction.go.

use std::collections::{BTreeMap, BTreeSet};

use super::{Actor, ActorSetup};
use crate::cluster::{Cluster, NodeId, PodId, Role};
use crate::objects::{Effect, Span, Taint, Time, keys};
use crate::sim::journal::PodCause;
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::world::World;

/// kube-controller-manager's `--node-monitor-grace-period` and `--node-eviction-rate`.
pub const MONITOR_GRACE_PERIOD: Span = Span::seconds(50);
const BETWEEN_NODES: Span = Span::seconds(10);
/// The API server gives every pod this toleration of an unreachable node.
const DEFAULT_TOLERATION: Span = Span::minutes(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    TaintUnreachable(NodeId, UnreachableTaint),
    TolerationEnds(PodId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum UnreachableTaint {
    NoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, Default)]
pub struct NodeLifecycle {
    timers: Timers<Timer>,
    /// When each pod's toleration of its node's taints ends.
    evictions: BTreeMap<PodId, Time>,
    /// StatefulSet pods that were deleted on a dead node. Nothing replaces them before they are gone, so they count
    /// as pending until then.
    deleted_on_dead_node: BTreeSet<PodId>,
}

impl Actor for NodeLifecycle {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::NodesDied(ref nodes) => {
                let noticed = world.now + MONITOR_GRACE_PERIOD;
                for (turn, &node) in (0..).zip(nodes) {
                    self.timers.set(world, noticed, Timer::TaintUnreachable(node, UnreachableTaint::NoSchedule));
                    let evicted = noticed + BETWEEN_NODES * turn;
                    self.timers.set(world, evicted, Timer::TaintUnreachable(node, UnreachableTaint::NoExecute));
                }
            }
            Notice::NodeEdited(node) => self.enforce_taints(node, world),
            Notice::NodeRevived(node) => {
                self.enforce_taints(node, world);
                for pod in world.cluster.nodes[node].allocated.pods.clone() {
                    if self.deleted_on_dead_node.remove(&pod) {
                        world.stop_pod(pod, PodCause::Expelled);
                    }
                    world.remove_pod(pod);
                    world.notify(Notice::PodStartable(pod));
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
            Some(Timer::TaintUnreachable(node, taint)) => self.taint_unreachable(node, taint, world),
            Some(Timer::TolerationEnds(pod)) => self.evict_if_due(pod, world),
            None => {}
        }
    }
}

impl NodeLifecycle {
    fn taint_unreachable(&mut self, id: NodeId, which: UnreachableTaint, world: &mut World) {
        let is_missed = world.dead_since(id).is_some_and(|since| since + MONITOR_GRACE_PERIOD <= world.now);
        if !is_missed || !world.cluster.nodes[id].is_registered() {
            return;
        }
        let effect = match which {
            UnreachableTaint::NoSchedule => Effect::NoSchedule,
            UnreachableTaint::NoExecute if world.cluster.live_nodes().any(|(_, node)| node.ready) => Effect::NoExecute,
            // With every node dead, the control plane suspects its own network and evicts nothing.
            UnreachableTaint::NoExecute => {
                return self.timers.set(world, world.now + MONITOR_GRACE_PERIOD, Timer::TaintUnreachable(id, which));
            }
        };
        let taint = Taint::new(*keys::UNREACHABLE, effect);
        world.change_class(id, |class| class.taints.extend((!class.taints.contains(&taint)).then_some(taint)));
        world.notify(Notice::NodeTaintedUnreachable);
        self.enforce_taints(id, world);
    }

    /// After a change of the node's taints.
    fn enforce_taints(&mut self, node: NodeId, world: &World) {
        for &pod in &world.cluster.nodes[node].allocated.pods {
            match tolerated_for(&world.cluster, pod, node) {
                Some(span) => {
                    let due = *self.evictions.entry(pod).or_insert(world.now + span);
                    self.timers.set(world, due, Timer::TolerationEnds(pod));
                }
                None => _ = self.evictions.remove(&pod),
            }
        }
    }

    fn evict_if_due(&mut self, pod: PodId, world: &mut World) {
        if self.evictions.get(&pod).is_none_or(|&due| due > world.now) {
            return;
        }
        self.evictions.remove(&pod);
        if world.is_stuck_on_dead_node(pod) && world.cluster.shape_of(pod).has_stable_identity {
            self.deleted_on_dead_node.insert(pod);
        } else {
            world.stop_pod(pod, PodCause::Expelled);
        }
    }
}

/// How long the pod may stay on the node; `None` is for good.
fn tolerated_for(cluster: &Cluster, pod: PodId, node: NodeId) -> Option<Span> {
    let shape = cluster.shape_of(pod);
    let of = |taint: &Taint| match shape.spec().tolerations.iter().find(|toleration| toleration.tolerates(taint)) {
        Some(toleration) => toleration.toleration_seconds.map(|seconds| Span::from_seconds_f64(seconds as f64)),
        None if taint.key == *keys::UNREACHABLE => (shape.role == Role::Ordinary).then_some(DEFAULT_TOLERATION),
        None => (shape.role != Role::Static).then_some(Span::ZERO),
    };
    cluster.class_of(node).taints.iter().filter(|taint| taint.effect == Effect::NoExecute).filter_map(of).min()
}
