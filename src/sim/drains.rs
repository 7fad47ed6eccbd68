//! A node's departure: tainted, drained in waves, then gone.

use super::journal::{Change, NodeCause, PodCause};
use super::queue::BY_TOPOLOGY;
use super::{Simulation, Timer};
use crate::cluster::{Departure, NodeId, PodId, Role, Stage};
use crate::controllers::karpenter::disruption::protection;
use crate::controllers::scheduler::PluginSet;
use crate::objects::{Effect, Span, Taint, Time, keys};

const SHORTEST_DRAIN: Span = Span::seconds(5);
/// From the last pod to the end of the instance.
const SHUTDOWN: Span = Span::seconds(1);
const FIRST_RETRY: Span = Span::millis(100);
const LONGEST_RETRY: Span = Span::seconds(10);

#[derive(Clone, Copy, Debug)]
pub struct Drain {
    pub cause: NodeCause,
    pub since: Time,
    /// When `terminationGracePeriod` runs out.
    deadline: Time,
    /// The wait after the next refusal by a PDB.
    backoff: Span,
    /// The one timer that counts; earlier ones are stale.
    next_round: Time,
}

impl Simulation {
    /// Keeps new pods off the node, or lets them back on.
    pub(super) fn set_departure(&mut self, id: NodeId, departure: Departure) {
        let (taint, leaving) = (Taint::new(*keys::DISRUPTED, Effect::NoSchedule), departure != Departure::Staying);
        let cordons = !self.settings.karpenter.rules().commands_overlap;
        let class = self.changed_class(id, |class| {
            class.taints.retain(|own| own.key != taint.key);
            if cordons { class.cordoned = leaving } else { class.taints.extend(leaving.then_some(taint)) }
        });
        self.change_node(id, |node| (node.departure, node.class) = (departure, class));
        if leaving {
            self.batcher.trigger(self.now);
        } else {
            self.dirty_daemons.extend(self.cluster.daemons().map(|(set, _)| (set, id)));
        }
        self.queue.wake(if leaving { BY_TOPOLOGY } else { PluginSet::ALL }, self.now);
    }

    /// A snapshot does not show the command that tainted a node, and Karpenter lifts a taint that has none.
    pub(super) fn forget_command(&mut self, id: NodeId) {
        let (node, taints) = (&self.cluster.nodes[id], &self.cluster.class_of(id).taints);
        if node.is_staying() && node.pool().is_some() && taints.iter().any(|taint| taint.key == *keys::DISRUPTED) {
            self.set_departure(id, Departure::Staying);
        }
    }

    pub(super) fn drain(&mut self, id: NodeId, cause: NodeCause) {
        self.drain_since(id, cause, self.now);
    }

    pub(super) fn drain_since(&mut self, id: NodeId, cause: NodeCause, since: Time) {
        let node = &self.cluster.nodes[id];
        if node.stage == Stage::Gone || self.drains.contains_key(&id) {
            return;
        }
        let deadline = node
            .node_claim
            .as_ref()
            .and_then(|node_claim| node_claim.grace_period)
            .map_or(Time::NEVER, |grace| since + grace);
        self.drains.insert(id, Drain { cause, since, deadline, backoff: FIRST_RETRY, next_round: Time::NEVER });
        self.record(Change::DrainBegun(id, cause));
        self.set_departure(id, Departure::Draining);
        self.disruption.unconsolidated(self.now);
        self.release_stuck_pods(id);
        self.next_round(id, self.now);
    }

    /// A pod has left the node, which may end a wave.
    pub(super) fn nudge_drain(&mut self, id: NodeId) {
        self.next_round(id, self.now);
    }

    fn next_round(&mut self, id: NodeId, at: Time) {
        if let Some(drain) = self.drains.get_mut(&id).filter(|drain| at < drain.next_round) {
            drain.next_round = at;
            self.set_timer(at, Timer::DrainRound(id));
        }
    }

    /// Ordinary pods, then those of DaemonSets; then the critical ones of each.
    fn wave_of(&self, pod: PodId) -> Option<(bool, bool)> {
        let shape = self.cluster.shape_of(pod);
        let is_daemon = shape.role == Role::Daemon;
        let stays = shape.stays_through_drain() || (is_daemon && !self.settings.karpenter.rules().commands_overlap);
        (!stays).then(|| (shape.is_critical(), is_daemon))
    }

    pub(super) fn drain_round(&mut self, id: NodeId) {
        let now = self.now;
        let Some(entry) = self.drains.get_mut(&id).filter(|drain| drain.next_round <= now) else { return };
        entry.next_round = Time::NEVER;
        let (drain, pods) = (*entry, self.cluster.nodes[id].allocated.pods.clone());
        let Some(wave) = pods.iter().filter_map(|&pod| self.wave_of(pod)).min().filter(|_| now < drain.deadline) else {
            return self
                .set_timer(now.max(drain.since + SHORTEST_DRAIN).min(drain.deadline) + SHUTDOWN, Timer::NodeEnds(id));
        };
        let (mut next, mut refused) = (drain.deadline, false);
        for pod in pods {
            let Some(own_wave) = self.wave_of(pod).filter(|_| self.cluster.pods[pod].is_active()) else { continue };
            let last_moment = if drain.deadline == Time::NEVER {
                Time::NEVER
            } else {
                drain.deadline - self.cluster.shape_of(pod).grace_period()
            };
            let protected = protection(&self.cluster, &self.settings.karpenter, pod).filter(|&until| until > now);
            let is_due = own_wave == wave && protected.is_none();
            if is_due && self.cluster.may_evict(pod, |_| 0).is_ok() {
                self.stop_pod(pod, PodCause::Drained(drain.cause));
            } else if last_moment <= now {
                self.stop_pod(pod, PodCause::Forced(drain.cause));
            } else {
                refused |= is_due;
                next = next.min(last_moment).min(protected.unwrap_or(Time::NEVER));
            }
        }
        if let Some(entry) = self.drains.get_mut(&id).filter(|_| refused) {
            next = next.min(now + drain.backoff);
            entry.backoff = (drain.backoff * 2).min(LONGEST_RETRY);
        }
        self.next_round(id, next);
    }

    pub(super) fn end_node(&mut self, id: NodeId) {
        let Some(drain) = self.drains.remove(&id) else { return };
        let allocated = &self.cluster.nodes[id].allocated;
        for pod in [allocated.pods.as_slice(), &allocated.pinned].concat() {
            let is_lost = self.cluster.shape_of(pod).role == Role::Ordinary;
            self.stop_pod(pod, if is_lost { PodCause::Forced(drain.cause) } else { PodCause::NodeEnded });
            self.remove_pod(pod);
        }
        self.clear_nominees(id, i32::MAX);
        self.cluster.change_node(id, |node| node.stage = Stage::Gone);
        self.record(Change::NodeGone(id, drain.cause));
        self.disruption.unconsolidated(self.now);
        self.queue.wake(BY_TOPOLOGY, self.now);
    }
}
