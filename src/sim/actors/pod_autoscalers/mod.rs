//! Follows each workload's demand, and runs the HPAs and KEDA. One that has settled is woken only by a change.

mod saved;
mod watch;

use std::collections::{BTreeMap, BTreeSet};

pub use self::watch::ReplicaReview;
use self::watch::{Step, Watch};
use super::{Actor, ActorSetup};
use crate::cluster::{Scaler, WorkloadId};
use crate::objects::Time;
use crate::sim::notice::Notice;
use crate::sim::script::{Action, Target};
use crate::sim::timers::Timers;
use crate::sim::world::World;

#[derive(Clone, Debug, Default)]
pub struct PodAutoscalers {
    /// The workloads that have a demand or an autoscaler.
    watches: BTreeMap<WorkloadId, Watch>,
    /// A `scale` event or a trace has taken these from their autoscalers.
    overruled: BTreeSet<WorkloadId>,
    steps: Timers<(Step, WorkloadId)>,
    /// The last one taken. What is stirred after its turn waits for its next tick.
    latest: Option<(Time, Step, WorkloadId)>,
    scalers_version: u64,
    /// Some autoscaler's workload does not exist yet.
    lacks_target: bool,
}

impl Actor for PodAutoscalers {
    fn new(ActorSetup { world, .. }: &mut ActorSetup) -> Self {
        let traced = world.script.traced_replicas().filter_map(|target| target.workload(&world.cluster));
        let mut actor = Self { overruled: traced.collect(), ..Self::default() };
        for id in world.cluster.workloads.ids() {
            actor.take_up(id, world);
        }
        actor.attach_autoscalers(world);
        actor
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::PodCreated(pod)
            | Notice::PodStarted(pod)
            | Notice::PodUnready(pod)
            | Notice::PodOrphaned(pod, _)
            | Notice::PodStopping(pod, _) => {
                world.cluster.pods[pod].workload.into_iter().for_each(|id| self.stir(id, world))
            }
            Notice::WorkloadChanged(id) => self.stir(id, world),
            Notice::NodesDied(_) => {
                Vec::from_iter(self.watches.keys().copied()).into_iter().for_each(|id| self.stir(id, world))
            }
            Notice::WorkloadApplied(id) if !self.watches.contains_key(&id) => {
                self.take_up(id, world);
                if self.lacks_target || world.cluster.workloads[id].pods.is_empty() {
                    self.attach_autoscalers(world);
                }
            }
            Notice::OtherObjectApplied if self.scalers_version != world.cluster.scalers.version => {
                self.attach_autoscalers(world)
            }
            Notice::Event(ref action) => self.follow_event(action, world),
            _ => {}
        }
    }

    fn due(&self, _: &World) -> Time {
        self.steps.next()
    }

    fn act(&mut self, world: &mut World) {
        world.last_turn = world.now;
        let Some((step, id)) = self.steps.pop() else { return };
        let Some(watch) = self.watches.get_mut(&id).filter(|watch| watch.due[step as usize] <= world.now) else {
            return;
        };
        (watch.due[step as usize], self.latest) = (Time::NEVER, self.latest.max(Some((world.now, step, id))));
        let next = watch.take(step, world);
        self.set(step, id, next, world);
        if step == Step::Demand {
            self.stir(id, world);
        }
    }
}

impl PodAutoscalers {
    fn take_up(&mut self, id: WorkloadId, world: &World) {
        if world.script.traffic.knows(&world.cluster.workloads[id]) {
            self.watches.insert(id, Watch::new(id, world));
            self.set(Step::Demand, id, world.now, world);
        }
    }

    fn attach_autoscalers(&mut self, world: &mut World) {
        (self.scalers_version, self.lacks_target) = (world.cluster.scalers.version, false);
        let mut by_workload = BTreeMap::<WorkloadId, Vec<Scaler>>::new();
        for scaler in world.cluster.all_scalers() {
            match world.cluster.scale_target(scaler.namespace(), scaler.target()) {
                Some(id) if world.cluster.workloads[id].kind.has_replicas() => {
                    by_workload.entry(id).or_default().push(scaler)
                }
                _ => self.lacks_target = true,
            }
        }
        for id in BTreeSet::from_iter(by_workload.keys().chain(self.watches.keys()).copied()) {
            let is_overruled = self.overruled.contains(&id) || world.cluster.workloads[id].traced;
            let watch = self.watches.entry(id).or_insert_with(|| Watch::new(id, world));
            if watch.attach(by_workload.remove(&id).unwrap_or_default(), is_overruled, world) {
                self.set(Step::Demand, id, world.now, world);
            }
        }
    }

    fn follow_event(&mut self, action: &Action, world: &mut World) {
        match *action {
            Action::Scale(target, _) => self.overrule(target, world),
            Action::Multiply(scope, factors) => {
                let is_reached = |&id: &WorkloadId| {
                    let workload = &world.cluster.workloads[id];
                    scope.has(workload.kind, workload.namespace, workload.name)
                };
                for id in Vec::from_iter(self.watches.keys().copied().filter(is_reached)) {
                    self.watches.entry(id).and_modify(|watch| watch.multiply(factors));
                    self.stir(id, world);
                }
            }
            _ => {}
        }
    }

    fn overrule(&mut self, target: Target, world: &mut World) {
        let Some(id) = target.workload(&world.cluster) else { return };
        let yields = |watch: &Watch| watch.autoscaler.is_some() && !watch.is_named();
        if self.watches.get(&id).is_some_and(yields) && self.overruled.insert(id) {
            self.watches.entry(id).and_modify(|watch| watch.overrule(world));
            self.stir(id, world);
        }
    }

    fn set(&mut self, step: Step, id: WorkloadId, at: Time, world: &World) {
        let Some(due) = self.watches.get_mut(&id).map(|watch| &mut watch.due[step as usize]) else { return };
        if at < *due {
            *due = at;
            self.steps.set(world, at, (step, id));
        }
    }

    /// Its pods, its demand or its autoscaler have changed.
    fn stir(&mut self, id: WorkloadId, world: &World) {
        let Some(watch) = self.watches.get_mut(&id) else { return };
        for (step, period) in watch.stir().into_iter().flatten() {
            let has_had_its_turn = self.latest >= Some((world.now, step, id));
            let tick = match world.now > world.start || has_had_its_turn {
                true => {
                    world.start.next_tick(period, world.now + crate::objects::Span::micros(has_had_its_turn.into()))
                }
                false => world.start,
            };
            self.set(step, id, tick, world);
        }
        self.set(Step::Report, id, world.now, world);
    }

    /// The snapshot's usage belongs to the journal of the snapshot as loaded.
    pub fn report_snapshot(&mut self, world: &mut World) {
        self.watches.values_mut().for_each(|watch| _ = watch.take(Step::Report, world));
    }

    pub fn review(&self, id: WorkloadId, world: &World) -> ReplicaReview {
        let unwatched = || Watch::new(id, world);
        self.watches.get(&id).cloned().unwrap_or_else(unwatched).review(world)
    }
}
