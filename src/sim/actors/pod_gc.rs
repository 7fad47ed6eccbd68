//! Removes the pods of a Node that is gone. Until then they count for their owners.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/podgc/gc_controller.go.

use super::{Actor, ActorSetup};
use crate::cluster::{Contact, PodId};
use crate::objects::{Span, Time};
use crate::sim::journal::NodeCause;
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::underway::{PodTimer, Underway};
use crate::sim::world::World;

/// It looks every 20 s, and then waits 40 s for the Node. Real ones took 43 to 63 s.
const DELAY: Span = Span::seconds(53);

#[derive(Clone, Debug)]
pub struct PodGarbageCollector {
    orphans: Timers<(PodId, NodeCause)>,
}

impl Actor for PodGarbageCollector {
    fn new(ActorSetup { world, underway, .. }: &mut ActorSetup) -> Self {
        let mut orphans = Timers::default();
        for (timer, pod, at) in underway.pod_timers(&world.cluster) {
            if let PodTimer::Collected(cause) = timer
                && world.cluster.pods[pod].is_unbound()
            {
                world.cluster.change_pod(pod, |pod| pod.contact = Contact::NodeDeleted);
                orphans.set(world, at, (pod, cause));
            }
        }
        Self { orphans }
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        if let Notice::PodOrphaned(pod, cause) = *notice {
            self.orphans.set(world, world.now + DELAY, (pod, cause));
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        for (at, &(pod, cause)) in self.orphans.iter() {
            underway.save_pod_timer(PodTimer::Collected(cause), &world.cluster, pod, at);
        }
    }

    fn due(&self, _: &World) -> Time {
        self.orphans.next()
    }

    fn act(&mut self, world: &mut World) {
        if let Some((pod, cause)) = self.orphans.pop() {
            world.remove_with_node(pod, cause);
        }
    }
}
