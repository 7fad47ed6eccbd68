//! Ends the pods that operators run once, such as Spark's and Airflow's. None comes back, and executors go with their driver.

use std::collections::BTreeMap;

use super::{Actor, ActorSetup};
use crate::cluster::{Cluster, PodId, WorkloadKind};
use crate::objects::{Span, Sym, Time};
use crate::sim::journal::PodCause;
use crate::sim::notice::Notice;
use crate::sim::run_once::RunTime;
use crate::sim::timers::Timers;
use crate::sim::underway::{PodTimer, Underway};
use crate::sim::world::World;

#[derive(Clone, Debug, Default)]
pub struct RunOnce {
    ends: Timers<PodId>,
    saved_ends: BTreeMap<PodId, Time>,
}

fn run_time(id: PodId, world: &World) -> Option<RunTime> {
    let pod = &world.cluster.pods[id];
    let is_traced = pod.workload.is_some_and(|own| world.cluster.workloads[own].traced);
    world.settings.jobs.run_once_time(&world.cluster.shapes[pod.shape].blueprint).filter(|_| !is_traced)
}

fn executors(driver: PodId, cluster: &Cluster) -> Vec<PodId> {
    let (namespace, name) = (cluster.shape_of(driver).blueprint.namespace, Sym::new(&cluster.pods[driver].name));
    let owned =
        cluster.find_workload(WorkloadKind::Other("Pod".into()), namespace, name).map(|id| &cluster.workloads[id]);
    owned.into_iter().filter(|own| !own.traced).flat_map(|own| own.pods.iter().copied()).collect()
}

impl Actor for RunOnce {
    fn new(ActorSetup { world, underway, .. }: &mut ActorSetup) -> Self {
        let saved = underway.pod_timers(&world.cluster).into_iter().filter(|(timer, ..)| *timer == PodTimer::Finishes);
        Self { saved_ends: saved.map(|(_, pod, at)| (pod, at)).collect(), ..Self::default() }
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::Started => {
                let active =
                    world.cluster.pods.iter().filter(|(id, pod)| pod.is_active() && run_time(*id, world).is_some());
                let active = Vec::from_iter(active.map(|(id, _)| id));
                let driven = active.iter().flat_map(|&driver| executors(driver, &world.cluster));
                self.saved_ends.extend(driven.map(|executor| (executor, Time::NEVER)));
                active
                    .into_iter()
                    .filter(|&id| world.cluster.pods[id].really_runs())
                    .for_each(|id| self.await_end(id, world));
            }
            Notice::PodStarted(pod) => self.await_end(pod, world),
            Notice::PodStopping(pod, cause) if run_time(pod, world).is_some() => {
                if let Some(id) = world.cluster.pods[pod].workload.filter(|_| cause != PodCause::ScaledDown) {
                    world.change_workload(id, |own| {
                        (own.replicas, own.unrounded) = (own.replicas.saturating_sub(1), None)
                    });
                }
                executors(pod, &world.cluster)
                    .into_iter()
                    .for_each(|executor| world.stop_pod(executor, PodCause::JobEnded));
            }
            _ => {}
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        self.ends.iter().for_each(|(at, &pod)| underway.save_pod_timer(PodTimer::Finishes, &world.cluster, pod, at));
    }

    fn due(&self, _: &World) -> Time {
        self.ends.next()
    }

    fn act(&mut self, world: &mut World) {
        if let Some(pod) = self.ends.pop().filter(|&pod| world.cluster.pods[pod].really_runs()) {
            world.finish_pod(pod);
        }
    }
}

impl RunOnce {
    fn await_end(&mut self, id: PodId, world: &World) {
        let Some(run_time) = run_time(id, world) else { return };
        let end = match (self.saved_ends.get(&id), run_time) {
            (Some(&Time::NEVER), _) => Time::NEVER,
            (_, RunTime::Set(span)) => world.cluster.pods[id].ready_since.unwrap_or(world.now).min(world.now) + span,
            (Some(&saved), RunTime::Assumed) => saved,
            (None, RunTime::Assumed) => world.now + world.settings.jobs.run_time.max(Span::seconds(1)),
        };
        self.ends.set(world, end, id);
    }
}
