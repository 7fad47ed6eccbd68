//! Drains a deleted node in waves, and then ends its instance.
//!
//! Upstream: kubernetes-sigs/karpenter, pkg/controllers/node/termination/controller.go and terminator/terminator.go.

use rustc_hash::FxHashMap;

use crate::cluster::{NodeId, PodId, Role};
use crate::controllers::karpenter::disruption::protection;
use crate::objects::{Span, Time};
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::journal::{NodeCause, PodCause};
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::underway::{NodeTimer, Underway};
use crate::sim::world::{Deletion, World};

const SHORTEST_DRAIN: Span = Span::seconds(5);
/// From the last pod to the end of the instance.
const SHUTDOWN: Span = Span::seconds(1);
const FIRST_RETRY: Span = Span::millis(100);
const LONGEST_RETRY: Span = Span::seconds(10);
/// A pod that no kubelet confirms as stopped holds a drain up for about its grace period and a minute more.
const STUCK_AFTER: Span = Span::seconds(90);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Round(NodeId),
    InstanceEnds(NodeId),
}

#[derive(Clone, Copy, Debug)]
struct Drain {
    /// When `terminationGracePeriod` runs out.
    deadline: Time,
    /// The wait after the next refusal by a PDB.
    backoff: Span,
    /// The one timer that counts; later ones are stale.
    next_round: Time,
}

/// Ordinary pods go first, then those of DaemonSets; then the critical ones of each.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Wave {
    is_critical: bool,
    is_daemon: bool,
}

#[derive(Clone, Debug)]
pub struct Termination {
    timers: Timers<Timer>,
    drains: FxHashMap<NodeId, Drain>,
    /// The deletions that the snapshot shows, until the replay begins.
    under_way: Vec<(NodeId, Deletion)>,
}

impl Actor for Termination {
    fn new(ActorSetup { world, notes, underway, .. }: &mut ActorSetup) -> Self {
        let (causes, mut timers) = (FxHashMap::from_iter(underway.deletions.iter().copied()), Timers::default());
        for (node, at) in underway.node_timers(NodeTimer::InstanceEnds, &world.cluster) {
            timers.set(world, at, Timer::InstanceEnds(node));
        }
        let deletion = |&(node, since): &(NodeId, Time)| {
            let cause = causes.get(&world.cluster.nodes[node].name).copied().unwrap_or(NodeCause::Deleted);
            (node, Deletion { cause, since: since.min(world.now) })
        };
        Self { timers, drains: FxHashMap::default(), under_way: notes.draining.iter().map(deletion).collect() }
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::Started => {
                for (node, deletion) in std::mem::take(&mut self.under_way) {
                    world.resume_deletion(node, deletion);
                }
            }
            Notice::NodeDeleting(node) if world.cluster.nodes[node].is_karpenters() => self.begin_drain(node, world),
            // That may end a wave.
            Notice::PodRemoved(pod) => {
                if let Some(node) = world.cluster.pods[pod].node {
                    self.plan_round(node, world.now, world);
                }
            }
            Notice::SpotInterrupted(node) => {
                let notice = world.cluster.catalog.cloud.rules().spot_handling().notice;
                self.timers.set(world, world.now + notice, Timer::InstanceEnds(node));
            }
            Notice::NodesDied(ref nodes) => nodes.iter().for_each(|&node| self.plan_round(node, world.now, world)),
            Notice::NodeRemoved(node) => _ = self.drains.remove(&node),
            _ => {}
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        for (at, timer) in self.timers.iter() {
            if let Timer::InstanceEnds(node) = *timer
                && world.deletion(node).is_some()
            {
                underway.save_node_timer(NodeTimer::InstanceEnds, &world.cluster, node, at);
            }
        }
    }

    fn due(&self, _: &World) -> Time {
        self.timers.next()
    }

    fn act(&mut self, world: &mut World) {
        match self.timers.pop() {
            Some(Timer::Round(node)) => self.evict_wave(node, world),
            Some(Timer::InstanceEnds(node)) => world.remove_node(node),
            None => {}
        }
    }
}

/// `None` for a pod that stays until the instance ends.
fn wave_of(pod: PodId, world: &World) -> Option<Wave> {
    let shape = world.cluster.shape_of(pod);
    let is_daemon = shape.role == Role::Daemon;
    let stays = shape.stays_through_drain() || (is_daemon && !world.settings.karpenter.rules().commands_overlap);
    (!stays).then(|| Wave { is_critical: shape.is_critical(), is_daemon })
}

impl Termination {
    fn begin_drain(&mut self, id: NodeId, world: &World) {
        let Some(Deletion { since, .. }) = world.deletion(id) else { return };
        let grace_period = world.cluster.nodes[id].node_claim.as_ref().and_then(|node_claim| node_claim.grace_period);
        let deadline = grace_period.map_or(Time::NEVER, |grace_period| since + grace_period);
        self.drains.insert(id, Drain { deadline, backoff: FIRST_RETRY, next_round: Time::NEVER });
        self.plan_round(id, world.now, world);
    }

    fn plan_round(&mut self, id: NodeId, at: Time, world: &World) {
        if let Some(drain) = self.drains.get_mut(&id).filter(|drain| at < drain.next_round) {
            drain.next_round = at;
            self.timers.set(world, at, Timer::Round(id));
        }
    }

    fn evict_wave(&mut self, id: NodeId, world: &mut World) {
        let now = world.now;
        let Some(drain) = self.drains.get_mut(&id).filter(|drain| drain.next_round <= now) else { return };
        let Some(Deletion { cause, since }) = world.deletion(id) else { return };
        drain.next_round = Time::NEVER;
        let (deadline, mut pods) = (drain.deadline, world.cluster.nodes[id].allocated.pods.clone());
        let is_dead = world.dead_since(id).is_some();
        pods.retain(|&pod| !is_dead || now < since + STUCK_AFTER || world.cluster.pods[pod].is_active());
        let Some(wave) = pods.iter().filter_map(|&pod| wave_of(pod, world)).min().filter(|_| now < deadline) else {
            let end = now.max(since + SHORTEST_DRAIN).min(deadline) + SHUTDOWN;
            return self.timers.set(world, end, Timer::InstanceEnds(id));
        };
        let (mut next, mut was_refused) = (deadline, false);
        for pod in pods {
            let Some(own_wave) = wave_of(pod, world).filter(|_| world.cluster.pods[pod].is_active()) else { continue };
            let grace_period = world.cluster.shape_of(pod).grace_period();
            let last_moment = if deadline == Time::NEVER { Time::NEVER } else { deadline - grace_period };
            let protected = protection(&world.cluster, &world.settings.karpenter, pod).filter(|&until| until > now);
            let is_due = own_wave == wave && protected.is_none();
            if is_due && world.cluster.may_evict(pod, |_| 0).is_ok() {
                world.stop_pod(pod, PodCause::Drained(cause));
            } else if last_moment <= now {
                world.stop_pod(pod, PodCause::Forced(cause));
            } else {
                was_refused |= is_due;
                next = next.min(last_moment).min(protected.unwrap_or(Time::NEVER));
            }
        }
        if was_refused {
            next = next.min(now + drain.backoff);
            drain.backoff = (drain.backoff * 2).min(LONGEST_RETRY);
        }
        self.plan_round(id, if is_dead { next.min(now + STUCK_AFTER) } else { next }, world);
    }
}
