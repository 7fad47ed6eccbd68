//! Starts the pods on a node, ends those whose work is done, and confirms that a stopped pod is gone.
//!
//! Upstream: kubernetes/kubernetes, pkg/kubelet/pod_workers.go.

use std::collections::BTreeMap;

use super::{Actor, ActorSetup};
use crate::cluster::{ClaimId, Phase, PodId};
use crate::diagnostics::Code;
use crate::objects::{Span, Time};
use crate::sim::journal::PodCause;
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::underway::{PodTimer, Underway};
use crate::sim::world::World;

/// Timestamps are in whole seconds, so a quick pod seems to take no time.
const SHORTEST_RUN: Span = Span::seconds(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Stopped(PodId),
    /// With when it became ready, since a pod that starts again has all its work to do.
    Finishes(PodId, Option<Time>),
    DeadlinePasses(PodId),
    Starts(PodId),
}

#[derive(Clone, Debug)]
pub struct Kubelet {
    timers: Timers<Timer>,
    saved_starts: BTreeMap<PodId, Time>,
    /// The pods that wait for another node to let go of a claim's disk.
    awaiting_disks: BTreeMap<ClaimId, Vec<PodId>>,
}

/// What is left of a pod's grace period when it has stopped.
fn unused_grace(pod: PodId, world: &World) -> Span {
    Span::micros(world.cluster.shape_of(pod).grace_period().as_micros() - world.stopping_time(pod).as_micros())
}

fn has_kubelet(pod: PodId, world: &World) -> bool {
    world.cluster.pods[pod].node.is_some() && !world.is_stuck_on_dead_node(pod)
}

fn is_working(id: PodId, since: Option<Time>, world: &World) -> bool {
    let pod = &world.cluster.pods[id];
    pod.really_runs() && pod.ready_since == since
}

impl Actor for Kubelet {
    fn new(setup: &mut ActorSetup) -> Self {
        let mut timers = Timers::default();
        for &(pod, deadline) in &setup.notes.terminating {
            let expected = deadline - unused_grace(pod, setup.world);
            // A pod that has outlasted what we assume takes its whole grace period.
            let end = if expected > setup.world.now { expected } else { deadline };
            timers.set(setup.world, end, Timer::Stopped(pod));
        }
        let saved = setup.underway.pod_timers(&setup.world.cluster).into_iter();
        let saved_starts =
            saved.filter(|(timer, ..)| *timer == PodTimer::Starts).map(|(_, pod, at)| (pod, at)).collect();
        Self { timers, saved_starts, awaiting_disks: BTreeMap::new() }
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::Started => {
                for (id, _) in world.cluster.pods.iter().filter(|(_, pod)| pod.phase == Phase::Running) {
                    self.await_finish(id, world);
                    self.await_deadline(id, world);
                }
            }
            Notice::PodBound(pod) | Notice::PodStartable(pod) => {
                self.await_deadline(pod, world);
                let left = self.saved_starts.remove(&pod).map(|at| at.max(world.now) - world.now);
                self.start_after(left.unwrap_or(world.startup_time(pod)), pod, world);
            }
            Notice::PodRemoved(pod) | Notice::PodOrphaned(pod, _) if !self.awaiting_disks.is_empty() => {
                for claim in world.cluster.pods[pod].claims.clone() {
                    for waiting in self.awaiting_disks.remove(&claim).unwrap_or_default() {
                        self.start_after(world.startup_time(waiting), waiting, world);
                    }
                }
            }
            Notice::PodStarted(pod) => self.await_finish(pod, world),
            Notice::PodStopping(pod, _) if world.cluster.pods[pod].phase == Phase::Terminating => {
                let end = world.now + world.stopping_time(pod);
                self.timers.set(world, end, Timer::Stopped(pod));
            }
            _ => {}
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        for (at, timer) in self.timers.iter() {
            if let Timer::Starts(pod) = *timer {
                underway.save_pod_timer(PodTimer::Starts, &world.cluster, pod, at);
            }
        }
    }

    fn due(&self, _: &World) -> Time {
        self.timers.next()
    }

    fn act(&mut self, world: &mut World) {
        match self.timers.pop() {
            Some(Timer::Stopped(pod)) if !world.is_stuck_on_dead_node(pod) => world.remove_pod(pod),
            Some(Timer::Finishes(pod, since)) if is_working(pod, since, world) => world.finish_pod(pod),
            Some(Timer::DeadlinePasses(pod)) if has_kubelet(pod, world) => {
                world.stop_pod(pod, PodCause::DeadlineExceeded)
            }
            Some(Timer::Starts(pod)) => self.start_after(Span::ZERO, pod, world),
            _ => {}
        }
    }
}

impl Kubelet {
    fn start_after(&mut self, delay: Span, pod: PodId, world: &mut World) {
        match world.cluster.disk_held_elsewhere(pod).filter(|_| world.cluster.pods[pod].is_active()) {
            Some((claim, holder)) => self.await_disk(pod, claim, holder, world),
            None if delay == Span::ZERO => world.start_pod(pod),
            None => self.timers.set(world, world.now + delay, Timer::Starts(pod)),
        }
    }

    fn await_disk(&mut self, pod: PodId, claim: ClaimId, holder: PodId, world: &mut World) {
        let cluster = &world.cluster;
        self.awaiting_disks.entry(claim).or_default().push(pod);
        if cluster.pods[holder].is_active() || world.is_stuck_on_dead_node(holder) {
            let name = cluster.claim_name(claim);
            let message = format!(
                "A pod had to wait for the disk of claim {name}, which another node had attached (Multi-Attach)."
            );
            world.warn(Code::VolumeMultiAttach, message);
        }
    }

    /// When each terminating pod's grace period ends.
    pub fn deletion_timestamps(&self, world: &World) -> impl Iterator<Item = (PodId, Time)> {
        self.timers.iter().filter_map(|(at, timer)| match *timer {
            Timer::Stopped(pod) => Some((pod, at + unused_grace(pod, world))),
            _ => None,
        })
    }

    fn await_deadline(&mut self, id: PodId, world: &World) {
        let (pod, Some(seconds)) = (&world.cluster.pods[id], world.cluster.shape_of(id).spec().active_deadline_seconds)
        else {
            return;
        };
        if pod.workload.is_none_or(|workload| !world.cluster.workloads[workload].traced) {
            let began = pod.started.unwrap_or(world.now).min(world.now);
            self.timers.set(world, began + Span::seconds(seconds.into()).max(SHORTEST_RUN), Timer::DeadlinePasses(id));
        }
    }

    fn await_finish(&mut self, id: PodId, world: &World) {
        let (pod, settings, now) = (&world.cluster.pods[id], &world.settings.jobs, world.now);
        let Some(job) = pod.workload.map(|job| &world.cluster.workloads[job]).filter(|job| !job.traced) else { return };
        let Some(batch) = &job.batch else { return };
        let began = pod.ready_since.or(pod.started).unwrap_or(now).min(now);
        let end = match settings.known_run_time(job) {
            Some(known) => began + known.max(SHORTEST_RUN),
            None => began.max(batch.timed_from) + settings.run_time.max(SHORTEST_RUN),
        };
        self.timers.set(world, end, Timer::Finishes(id, pod.ready_since));
    }
}
