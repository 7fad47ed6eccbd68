//! Evicts the pods that do not tolerate a NoExecute taint, or whose toleration has run out.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/tainteviction/taint_eviction.go.

use std::collections::BTreeMap;

use super::{Actor, ActorSetup};
use crate::cluster::{Cluster, NodeId, PodId, Role, Stage};
use crate::objects::{Effect, Span, Taint, Time, keys};
use crate::sim::journal::PodCause;
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::underway::{PodTimer, Underway};
use crate::sim::world::World;

/// The API server gives every pod this toleration of a node that is unreachable or not ready.
const DEFAULT_TOLERATION: Span = Span::minutes(5);

#[derive(Clone, Debug, Default)]
pub struct TaintEviction {
    timers: Timers<PodId>,
    /// When each pod's toleration of its node's taints ends.
    evictions: BTreeMap<PodId, Time>,
}

impl Actor for TaintEviction {
    fn new(ActorSetup { world, notes, underway, .. }: &mut ActorSetup) -> Self {
        let mut actor = Self::default();
        for (timer, pod, at) in underway.pod_timers(&world.cluster) {
            if timer == PodTimer::TolerationEnds {
                actor.evictions.insert(pod, at);
                actor.timers.set(world, at, pod);
            }
        }
        for &(node, since) in &notes.tainted {
            for &pod in &world.cluster.nodes[node].allocated.pods {
                let bound = world.cluster.pods[pod].started.unwrap_or(since);
                actor.review(pod, node, since.max(bound).min(world.now), world);
            }
        }
        actor
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::NodeOpened(node) | Notice::NodeTaintedUnreachable(node) => {
                for &pod in &world.cluster.nodes[node].allocated.pods {
                    self.review(pod, node, world.now, world);
                }
            }
            Notice::PodBound(pod) => {
                if let Some(node) = world.cluster.pods[pod].node {
                    self.review(pod, node, world.now, world);
                }
            }
            _ => {}
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        for (&pod, &at) in self.evictions.iter().filter(|&(&pod, _)| world.cluster.pods[pod].is_active()) {
            underway.save_pod_timer(PodTimer::TolerationEnds, &world.cluster, pod, at);
        }
    }

    fn due(&self, _: &World) -> Time {
        self.timers.next()
    }

    fn act(&mut self, world: &mut World) {
        let Some(pod) = self.timers.pop() else { return };
        if self.evictions.get(&pod).is_some_and(|&due| due <= world.now) {
            self.evictions.remove(&pod);
            let is_daemon = world.cluster.shape_of(pod).role == Role::Daemon;
            world.stop_pod(pod, if is_daemon { PodCause::Unsuited } else { PodCause::Expelled });
        }
    }
}

impl TaintEviction {
    /// A toleration that has begun to run is not renewed by a further taint.
    fn review(&mut self, pod: PodId, node: NodeId, since: Time, world: &World) {
        let Some(span) = tolerated_for(&world.cluster, pod, node) else {
            self.evictions.remove(&pod);
            return;
        };
        if span == Span::ZERO || !self.evictions.contains_key(&pod) {
            // A pod that is bound and expelled in one instant would come back without end.
            let soonest =
                world.cluster.pods[pod].started.map_or(since, |bound| bound.min(world.now) + Span::seconds(1));
            let due = soonest.max(since + span);
            self.evictions.insert(pod, due);
            self.timers.set(world, due, pod);
        }
    }
}

/// How long the pod may stay on the node; `None` is for good. A starting node's taints pass before they matter.
fn tolerated_for(cluster: &Cluster, pod: PodId, node: NodeId) -> Option<Span> {
    let shape = cluster.shape_of(pod);
    let of = |taint: &Taint| match shape.spec().tolerations.iter().find(|toleration| toleration.tolerates(taint)) {
        Some(toleration) => toleration.toleration_seconds.map(|seconds| Span::from_seconds_f64(seconds.max(0) as f64)),
        None if [*keys::UNREACHABLE, *keys::NOT_READY].contains(&taint.key) => {
            (shape.role == Role::Ordinary).then_some(DEFAULT_TOLERATION)
        }
        None => (shape.role != Role::Static).then_some(Span::ZERO),
    };
    let taints = cluster.class_of(node).taints.iter().filter(|taint| taint.effect == Effect::NoExecute);
    taints.filter_map(of).min().filter(|_| cluster.nodes[node].stage == Stage::Initialized)
}
