//! Takes an unneeded node out: the taint, a second look at its pods, the drain and the end of its instance.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/core/scaledown/actuation/`.

use super::LONG_TERMINATING;
use crate::cluster::{NodeId, Phase, PodId, Role, Shape};
use crate::controllers::autoscaler::{Context, Memory, Removal, pods_to_move};
use crate::controllers::scheduler::Scheduler;
use crate::objects::{Effect, Span, Taint, Time, keys};
use crate::sim::journal::{Change, NodeCause, PodCause};
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::world::World;

const EVICTION_RETRY: Span = Span::seconds(10);
const CHECK: Span = Span::seconds(5);
const CAUSE: NodeCause = NodeCause::ScaledDown;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    LookAgain,
    /// These two hold when they began.
    Evict(Time),
    WaitForPods(Time),
}

#[derive(Clone, Debug, Default)]
pub struct Deletions {
    steps: Timers<(NodeId, Step)>,
}

fn set_taint(node: NodeId, is_leaving: bool, world: &mut World) {
    world.change_class(node, |class| {
        class.taints.retain(|taint| taint.key != *keys::TO_BE_DELETED);
        class.taints.extend(is_leaving.then(|| Taint::new(*keys::TO_BE_DELETED, Effect::NoSchedule)));
        class.cordon(is_leaving);
    });
    world.notify(if is_leaving { Notice::NodeLeaving } else { Notice::NodeStaying(node) });
}

/// Those that the drain waits for.
fn movable(node: NodeId, memory: &Memory, world: &World) -> Vec<PodId> {
    let is_overdue = |pod: &PodId| memory.overdue.get(pod).is_some_and(|&from| from <= world.now);
    let is_movable = |shape: &Shape| shape.role == Role::Ordinary && !shape.is_mirror();
    let pods = world.cluster.nodes[node].allocated.pods.iter().copied();
    pods.filter(|pod| is_movable(world.cluster.shape_of(*pod)) && !is_overdue(pod)).collect()
}

impl Deletions {
    pub fn next(&self) -> Time {
        self.steps.next()
    }

    pub fn begin(&mut self, Removal { node, .. }: Removal, world: &mut World) {
        world.record(Change::DrainBegun(node, CAUSE));
        set_taint(node, true, world);
        self.steps.set(
            world,
            world.now + world.settings.autoscaler.node_delete_delay_after_taint,
            (node, Step::LookAgain),
        );
    }

    /// For a node that the snapshot shows with the taint.
    pub fn resume(&mut self, node: NodeId, memory: &mut Memory, world: &mut World) {
        let has_pods = !movable(node, memory, world).is_empty();
        memory.leaving.insert(node, has_pods);
        self.begin(Removal { node, has_pods }, world);
    }

    pub fn advance(&mut self, memory: &mut Memory, filters: &Scheduler, world: &mut World) {
        let Some((node, step)) = self.steps.pop() else { return };
        // Someone else has taken it over, or is ending it.
        if !world.cluster.nodes[node].is_staying() || !world.cluster.is_autoscaled(node) {
            memory.leaving.remove(&node);
            if world.cluster.nodes[node].is_staying() {
                set_taint(node, false, world);
            }
            return;
        }
        let (settings, now, pods) = (world.settings.autoscaler.clone(), world.now, movable(node, memory, world));
        let grace = Span::seconds(settings.max_graceful_termination_sec.into());
        let next = match step {
            Step::LookAgain => {
                let context = Context::new(&world.cluster, filters, &settings, world.dice, now);
                let seen = pods
                    .iter()
                    .copied()
                    .filter(|&pod| world.cluster.shape_of(pod).priority >= settings.expendable_pods_priority_cutoff);
                match pods_to_move(&context, memory, seen, |_| 0) {
                    Ok(moving) if memory.leaving.get(&node) == Some(&true) || !moving.is_empty() => {
                        Some((now, Step::Evict(now)))
                    }
                    Ok(_) => return end(node, memory, world),
                    Err(_) => None,
                }
            }
            Step::Evict(since) => match world.evict(&pods, PodCause::Drained(CAUSE)) {
                Ok(()) => Some((now, Step::WaitForPods(now))),
                Err(_) => (now + EVICTION_RETRY < since + settings.max_pod_eviction_time)
                    .then_some((now + EVICTION_RETRY, step)),
            },
            Step::WaitForPods(_) if pods.iter().all(|&pod| world.cluster.pods[pod].phase != Phase::Terminating) => {
                return end(node, memory, world);
            }
            Step::WaitForPods(since) => {
                if now >= since + grace && world.dead_since(node).is_none() {
                    pods.iter().for_each(|&pod| world.remove_pod(pod));
                    return end(node, memory, world);
                }
                (now < since + grace + LONG_TERMINATING).then_some((now + CHECK, step))
            }
        };
        match next {
            Some((at, step)) => self.steps.set(world, at, (node, step)),
            None => {
                memory.leaving.remove(&node);
                set_taint(node, false, world);
            }
        }
    }
}

fn end(node: NodeId, memory: &mut Memory, world: &mut World) {
    memory.leaving.remove(&node);
    if world.is_api_down_for(node) {
        memory.last_failure = Some(world.now);
        return set_taint(node, false, world);
    }
    world.end_instance(node, CAUSE);
}
