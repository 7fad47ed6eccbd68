//! Fargate's scheduler: each pod that names it waits for a node of its own, which ends when the pod has.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::{FargateRefusal, NodeId, PodId, WorkloadKind};
use crate::diagnostics::Code;
use crate::objects::Time;
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::underway::{PodTimer, Underway};
use crate::sim::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Vacated(NodeId),
    NodeReady(PodId),
}

#[derive(Clone, Debug, Default)]
pub struct Fargate {
    timers: Timers<Timer>,
    /// Those that wait for a zone or a volume.
    held: BTreeSet<PodId>,
}

fn waits(pod: PodId, world: &World) -> bool {
    let shape = world.cluster.shape_of(pod);
    shape.is_on_fargate && !shape.is_gated() && world.cluster.pods[pod].is_unbound()
}

impl Actor for Fargate {
    fn new(ActorSetup { world, underway, .. }: &mut ActorSetup) -> Self {
        for &(kind, namespace, name) in &underway.fargate_workloads {
            if let Some(id) = world.cluster.find_workload(WorkloadKind::named(kind), namespace, name) {
                world.cluster.workloads[id].is_on_fargate = true;
            }
        }
        let saved = underway.pod_timers(&world.cluster).into_iter().filter(|(timer, ..)| *timer == PodTimer::GetsNode);
        let (saved, mut fargate) = (BTreeMap::from_iter(saved.map(|(_, pod, at)| (pod, at))), Self::default());
        for &pod in world.cluster.unbound.iter().filter(|&&pod| waits(pod, world)) {
            let usual = world.cluster.pods[pod].created.min(world.now) + world.settings.pods.fargate_startup;
            fargate.timers.set(world, saved.get(&pod).copied().unwrap_or(usual), Timer::NodeReady(pod));
        }
        fargate
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        let ready_at = world.now + world.settings.pods.fargate_startup;
        match *notice {
            Notice::PodCreated(pod) if waits(pod, world) => self.timers.set(world, ready_at, Timer::NodeReady(pod)),
            Notice::PodRemoved(pod) if world.cluster.shape_of(pod).is_on_fargate => {
                self.held.remove(&pod);
                if let Some(node) =
                    world.cluster.pods[pod].node.filter(|&node| world.cluster.class_of(node).is_fargate())
                {
                    self.timers.set(world, world.now, Timer::Vacated(node));
                }
            }
            Notice::OfferingsChanged | Notice::OtherObjectApplied => {
                for pod in std::mem::take(&mut self.held) {
                    self.timers.set(world, ready_at, Timer::NodeReady(pod));
                }
            }
            _ => {}
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        for workload in world.cluster.workloads.values().filter(|workload| workload.is_on_fargate && !workload.deleted)
        {
            underway.fargate_workloads.push((workload.kind.name().into(), workload.namespace, workload.name));
        }
        for (at, timer) in self.timers.iter() {
            if let Timer::NodeReady(pod) = *timer
                && waits(pod, world)
            {
                underway.save_pod_timer(PodTimer::GetsNode, &world.cluster, pod, at);
            }
        }
    }

    fn due(&self, _: &World) -> Time {
        self.timers.next()
    }

    fn act(&mut self, world: &mut World) {
        match self.timers.pop() {
            Some(Timer::Vacated(node)) => world.end_fargate_node(node),
            Some(Timer::NodeReady(pod)) if waits(pod, world) => {
                let Err(refusal) = world.place_on_fargate(pod) else { return };
                self.held.insert(pod);
                if refusal != FargateRefusal::NoZone {
                    let cluster = &world.cluster;
                    let owner = cluster.pods[pod].workload.map(|id| cluster.workloads[id].full_name());
                    let name = owner.unwrap_or_else(|| cluster.pod_name(pod));
                    world.warn(Code::FargatePodRefused, format!("A pod of {name} stays pending: {refusal}."));
                }
            }
            _ => {}
        }
    }
}
