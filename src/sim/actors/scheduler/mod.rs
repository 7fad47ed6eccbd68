//! kube-scheduler over time: it takes pods from its queue, and binds them or preempts for them.
//!
//! Upstream: kubernetes/kubernetes, pkg/scheduler/schedule_one.go and pkg/scheduler/eventhandlers.go.

mod queue;

use std::sync::Arc;

use self::queue::{BY_TOPOLOGY, FREED_BY_DELETION, Queue};
use super::{Actor, ActorSetup};
use crate::cluster::{NodeId, Phase, PodId};
use crate::controllers::scheduler::{PluginSet, Preemption, ScheduleResult, Scheduler};
use crate::objects::Time;
use crate::sim::journal::PodCause;
use crate::sim::notice::Notice;
use crate::sim::world::World;

#[derive(Clone, Debug)]
pub struct KubeScheduler {
    pub model: Scheduler,
    queue: Queue,
}

impl Actor for KubeScheduler {
    fn new(ActorSetup { world, profiles, .. }: &mut ActorSetup) -> Self {
        let model = Scheduler::new(&mut world.cluster, Arc::new(profiles.clone()), world.dice);
        Self { model, queue: Queue::default() }
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        let (cluster, queue, now) = (&world.cluster, &mut self.queue, world.now);
        match *notice {
            Notice::Started => {
                cluster.unbound.iter().for_each(|&pod| queue.add(cluster, pod, cluster.pods[pod].created))
            }
            Notice::PodCreated(pod) => queue.add(cluster, pod, now),
            Notice::PodBound(pod) => {
                queue.forget(pod);
                queue.wake_watchers_of(cluster, cluster.pods[pod].shape, now);
            }
            Notice::PodStopping(pod, _) | Notice::PodRelabelled(pod) if cluster.pods[pod].node.is_some() => {
                queue.wake_watchers_of(cluster, cluster.pods[pod].shape, now)
            }
            Notice::PodRemoved(pod) => {
                queue.forget(pod);
                if cluster.pods[pod].node.is_some() {
                    queue.wake(FREED_BY_DELETION, now);
                }
            }
            Notice::NodeOpened(node) => {
                self.schedule_daemons(node, world);
                self.queue.wake(PluginSet::ALL, now);
            }
            Notice::NodeStaying(_) | Notice::NodeCordonChanged | Notice::OtherObjectApplied => {
                queue.wake(PluginSet::ALL, now)
            }
            Notice::NodeLeaving | Notice::NodeRemoved(_) | Notice::NodeTaintedUnreachable(_) => {
                queue.wake(BY_TOPOLOGY, now)
            }
            _ => {}
        }
    }

    fn due(&self, world: &World) -> Time {
        self.queue.next_time(world.now)
    }

    fn act(&mut self, world: &mut World) {
        if let Some(pod) = self.queue.pop(&world.cluster, world.now) {
            self.schedule(pod, world);
        }
    }
}

impl KubeScheduler {
    /// DaemonSet pods are bound before the pods that wait, as they tolerate a node that is not ready yet.
    fn schedule_daemons(&mut self, node: NodeId, world: &mut World) {
        for pod in world.cluster.nodes[node].allocated.pinned.clone() {
            if !world.cluster.pods[pod].unschedulable {
                self.schedule(pod, world);
            }
        }
    }

    fn schedule(&mut self, pod: PodId, world: &mut World) {
        let decision = match self.queue.known_obstacles(&world.cluster, pod) {
            Some(obstacles) => ScheduleResult::Wait { obstacles, preemption: None },
            None => self.model.decide(&world.cluster, pod),
        };
        let (obstacles, preemption) = match decision {
            ScheduleResult::Bind(node) => return world.bind(pod, node),
            ScheduleResult::Wait { obstacles, preemption } => (obstacles, preemption),
        };
        let cluster = &world.cluster;
        let has_victims = |node: NodeId| {
            cluster.nodes[node].allocated.pods.iter().any(|&other| cluster.pods[other].phase == Phase::Terminating)
        };
        let loses_nomination = cluster.pods[pod].nominated.is_some_and(|node| !has_victims(node));
        if preemption.is_none() {
            self.queue.remember_failure(cluster, pod, obstacles);
        }
        if !cluster.pods[pod].unschedulable || loses_nomination {
            world.mark_unschedulable(pod);
        }
        self.queue.park(&world.cluster, pod, obstacles, &self.model.profiles, world.now);
        if let Some(Preemption { node, victims, .. }) = preemption {
            world.nominate_pod(pod, node);
            victims.into_iter().for_each(|victim| world.stop_pod(victim, PodCause::Preempted));
        }
    }
}
