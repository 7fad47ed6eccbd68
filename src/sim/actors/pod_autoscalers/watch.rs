//! One workload's demand, and what its autoscaler remembers.

use std::sync::Arc;

use crate::cluster::{Limit, Scaler, WorkloadId};
use crate::controllers::hpa::keda::Keda;
use crate::controllers::hpa::{Autoscaler, Limiter, Memory, Pods, Recommendation, Resource, SYNC_PERIOD, Signal};
use crate::diagnostics::Code;
use crate::objects::{Span, Time};
use crate::sim::journal::{Change, LoadFacts, ResourceLoad, ScalingCause, ScalingFacts};
use crate::sim::script::{Factors, Sharing, WorkloadDemand};
use crate::sim::world::World;

/// No autoscaler takes a workload further, nor the cluster beyond ten times as many pods.
const MOST_REPLICAS: u32 = 200_000;

/// At one instant they come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    Demand,
    Poll,
    Sync,
    Report,
}

#[derive(Clone, Debug)]
pub(super) struct Watch {
    id: WorkloadId,
    demand: WorkloadDemand,
    pub autoscaler: Option<Arc<Autoscaler>>,
    /// With more than one, none acts.
    autoscalers: usize,
    is_overruled: bool,
    memory: Memory,
    /// Until something changes.
    reading: Option<Reading>,
    /// With what it remembered. The syncs that it has slept through would have remembered the same.
    last_sync: Option<(Time, Option<u32>)>,
    last_active: Option<Time>,
    was_active: bool,
    reported: Option<LoadFacts>,
    /// By step.
    pub due: [Time; 4],
}

#[derive(Clone, Debug)]
struct Reading {
    recommendation: Option<Recommendation>,
    facts: LoadFacts,
}

/// Why a workload has its count.
pub struct ReplicaReview {
    pub autoscaler: Option<Arc<Autoscaler>>,
    pub autoscalers: usize,
    pub is_overruled: bool,
    pub recommendation: Option<Recommendation>,
    /// What a sync would leave now.
    pub next: Option<(u32, Option<Limiter>)>,
    /// Of KEDA's triggers, and until when an idle workload is left on.
    pub activity: Option<(bool, Time)>,
    pub load: LoadFacts,
}

impl Watch {
    pub fn new(id: WorkloadId, world: &World) -> Self {
        Self {
            id,
            demand: world.script.traffic.on(&world.cluster.workloads[id]),
            autoscaler: None,
            autoscalers: 0,
            is_overruled: false,
            memory: Memory::default(),
            reading: None,
            last_sync: None,
            last_active: None,
            was_active: false,
            reported: None,
            due: [Time::NEVER; 4],
        }
    }

    pub fn is_named(&self) -> bool {
        self.demand.is_named()
    }

    /// The autoscaler, if it has the say.
    pub fn in_charge(&self) -> Option<&Arc<Autoscaler>> {
        let is_paused = |own: &Autoscaler| own.keda.as_ref().is_some_and(|keda| keda.is_paused);
        self.autoscaler.as_ref().filter(|own| self.autoscalers == 1 && !self.is_overruled && !is_paused(own))
    }

    fn keda(&self) -> Option<&Keda> {
        self.autoscaler.as_ref()?.keda.as_ref().filter(|_| !self.is_overruled)
    }

    /// Returns whether anything has changed.
    pub fn attach(&mut self, mut scalers: Vec<Scaler>, is_overruled: bool, world: &mut World) -> bool {
        let (count, scaler) = (scalers.len(), scalers.pop());
        if count == self.autoscalers && scaler.as_ref() == self.autoscaler.as_ref().map(|own| &own.scaler) {
            return false;
        }
        if let Some(Scaler::Keda(object, _)) = &scaler {
            self.last_active = self.last_active.or(object.status.last_active_time);
        }
        (self.autoscaler, self.autoscalers) = (scaler.map(|own| Autoscaler::new(own).into()), count);
        (self.is_overruled, self.reading) = (is_overruled, None);
        self.mark_workload(world);
        true
    }

    pub fn overrule(&mut self, world: &mut World) {
        self.is_overruled = true;
        self.mark_workload(world);
    }

    fn mark_workload(&self, world: &mut World) {
        let follows = self.in_charge().is_some_and(|own| {
            let mut crons = own.keda.iter().flat_map(|keda| &keda.switches).filter(|switch| switch.cron.is_some());
            crons.next().is_some() || own.gauges.iter().flatten().any(|gauge| self.demand.knows(gauge.signal))
        });
        if follows != world.cluster.workloads[self.id].follows_demand {
            world.cluster.change_workload(self.id, |workload| workload.follows_demand = follows);
        }
    }

    pub fn multiply(&mut self, factors: Factors) {
        let capped = |product: f64| product.min(1e12);
        self.demand.multiplied_demand = capped(self.demand.multiplied_demand * factors.demand);
        self.demand.multiplied_replicas = capped(self.demand.multiplied_replicas * factors.replicas);
    }

    /// Returns the steps that have to look again, with their periods.
    pub fn stir(&mut self) -> [Option<(Step, Span)>; 2] {
        self.reading = None;
        let has_to_sync = self.in_charge().is_some() || self.last_sync.is_some();
        [self.keda().map(|keda| (Step::Poll, keda.interval)), has_to_sync.then_some((Step::Sync, SYNC_PERIOD))]
    }

    /// Returns when the step is due again, if nothing changes.
    pub fn take(&mut self, step: Step, world: &mut World) -> Time {
        world.announce_workloads();
        if world.cluster.plain {
            self.reading = None;
        }
        match step {
            Step::Demand => self.next_demand(world),
            Step::Poll => self.poll(world),
            Step::Sync => self.sync(world),
            Step::Report => {
                let facts = self.read(world).facts;
                if self.reported.replace(facts) != Some(facts) {
                    world.record(Change::Load(self.id, facts.into()));
                }
                Time::NEVER
            }
        }
    }

    fn next_demand(&self, world: &World) -> Time {
        let crons = self.keda().into_iter().flat_map(|keda| &keda.switches).flat_map(|switch| &switch.cron);
        let of_curves = self.demand.next_step(world.elapsed()).map(|elapsed| world.start + elapsed);
        crons.map(|cron| cron.at(world.now).1).chain(of_curves).min().unwrap_or(Time::NEVER)
    }

    /// In thousandths. `running` counts the pods that are ready.
    pub fn total(&self, signal: Signal, running: u32, world: &World) -> Option<f64> {
        let workload = &world.cluster.workloads[self.id];
        let switches = self.keda().map_or(&[][..], |keda| &keda.switches);
        if let Some(cron) = switches.iter().find(|own| own.signal == signal).and_then(|own| own.cron.as_ref()) {
            // Nothing else would let `multiply` reach a workload that only the clock scales.
            let has_only_crons =
                self.autoscaler.as_ref()?.gauges.len() == switches.iter().flat_map(|own| &own.cron).count();
            return Some(cron.at(world.now).0 * if has_only_crons { self.demand.multiplied_replicas } else { 1.0 });
        }
        let mut gauges = self.in_charge().into_iter().flat_map(|own| own.gauges.iter().flatten());
        let sharing = Sharing {
            follows_demand: workload.follows_demand,
            scales_on_memory: gauges.any(|gauge| matches!(gauge.signal, Signal::Resource(Resource::Memory, _))),
            wanted: if workload.kind.has_replicas() { workload.replicas } else { running },
            running,
        };
        self.demand.total(signal, world.elapsed(), sharing).filter(|_| !workload.deleted)
    }

    fn read(&mut self, world: &World) -> &Reading {
        let reading = self.reading.take().unwrap_or_else(|| self.measure(world));
        self.reading.insert(reading)
    }

    fn measure(&self, world: &World) -> Reading {
        let workload = &world.cluster.workloads[self.id];
        let pods = Pods::of(&world.cluster, workload);
        let total = |signal| self.total(signal, pods.measured, world);
        let in_charge = self.in_charge().filter(|_| !workload.deleted);
        let recommendation = in_charge.map(|own| own.recommend(&pods, workload.replicas, total));
        let load = |resource: Resource| {
            let signal = Signal::Resource(resource, None);
            let (total, requested) = (total(signal)?, pods.requested(resource));
            let [demand, used] = [total, pods.used(signal, total)].map(|milli| resource.in_request_units(milli));
            let template = workload.template.as_ref().map(|template| &world.cluster.shapes[template.shape]);
            let has_request = requested > 0 || template.is_some_and(|shape| shape.requests.get(resource.name()) > 0);
            Some(ResourceLoad { used, requested, is_over_requests: has_request && demand > requested })
        };
        let facts = LoadFacts {
            resources: Resource::BOTH.map(load),
            bounds: in_charge.map(|own| [own.min, own.max]),
            is_at_max: in_charge.is_some_and(|own| workload.replicas >= own.max && own.min < own.max),
            is_over_target: recommendation.as_ref().is_some_and(|own| own.is_over_target),
        };
        Reading { recommendation, facts }
    }

    fn catch_up(&mut self, now: Time) {
        if let Some((at, Some(recommended))) = self.last_sync.take()
            && now - at > SYNC_PERIOD
        {
            self.memory.remember(now - SYNC_PERIOD, recommended);
        }
    }

    fn sync(&mut self, world: &mut World) -> Time {
        let (now, workload) = (world.now, &world.cluster.workloads[self.id]);
        let current = workload.replicas;
        self.catch_up(now);
        let Some(autoscaler) = self.in_charge().filter(|_| !workload.deleted).cloned() else { return Time::NEVER };
        let recommendation = self.read(world).recommendation.as_ref();
        let recommended = recommendation.and_then(|own| own.replicas).filter(|_| autoscaler.asks_metrics(current));
        let cause = recommendation.filter(|_| recommended.is_some()).and_then(|own| {
            let read = own.proposals.iter().zip(&autoscaler.gauges).filter_map(|(own, gauge)| own.ok().zip(*gauge));
            let (proposal, gauge) = read.max_by_key(|(proposal, _)| proposal.replicas)?;
            Some(ScalingCause::Metric(gauge.signal, proposal.ratio))
        });
        let (count, limiter) = autoscaler.sync(&mut self.memory, current, recommended, now);
        self.last_sync = Some((now, recommended));
        if limiter == Some(Limiter::MaxReplicas) {
            world.hold_back(self.id, Limit::MaxReplicas(autoscaler.max));
        }
        self.scale(count, cause.unwrap_or(ScalingCause::Bounds), world);
        let may_rest =
            count == current && !world.cluster.plain && autoscaler.is_settled(&self.memory, current, recommended, now);
        if may_rest { Time::NEVER } else { now + SYNC_PERIOD }
    }

    fn is_active(&self, keda: &Keda, world: &World) -> Option<bool> {
        keda.is_active(|signal| self.total(signal, 0, world))
    }

    fn poll(&mut self, world: &mut World) -> Time {
        let (now, workload) = (world.now, &world.cluster.workloads[self.id]);
        let Some(autoscaler) = self.autoscaler.clone().filter(|_| !self.is_overruled && !workload.deleted) else {
            return Time::NEVER;
        };
        let Some(keda) = &autoscaler.keda else { return Time::NEVER };
        if std::mem::take(&mut self.was_active) {
            self.last_active = self.last_active.max(Some(now - keda.interval));
        }
        let mut next = Time::NEVER;
        if let Some(count) = keda.paused_replicas {
            self.scale(count, ScalingCause::Paused, world);
        } else if let Some(is_active) = self.is_active(keda, world).filter(|_| !keda.is_paused) {
            let count = keda.poll(is_active, workload.replicas, self.last_active, now);
            (self.was_active, self.last_active) = (is_active, self.last_active.max(is_active.then_some(now)));
            self.scale(count, if is_active { ScalingCause::Activated } else { ScalingCause::Inactive }, world);
            let cooled = keda.cooldown_ends(self.last_active);
            if !is_active && cooled >= now {
                next = world.start.next_tick(keda.interval, cooled + Span::micros(1));
            }
        }
        if world.cluster.plain { now + keda.interval } else { next }
    }

    fn scale(&self, wanted: u32, cause: ScalingCause, world: &mut World) {
        let from = world.cluster.workloads[self.id].replicas;
        let room = (10 * MOST_REPLICAS as usize).saturating_sub(world.cluster.live_pods()) as u32;
        let to = wanted.min(MOST_REPLICAS.min(from.saturating_add(room)).max(from));
        if to < wanted {
            let name = world.cluster.workloads[self.id].full_name();
            let message = format!("The autoscaler of {name} asks for more pods than a run can hold, and gets fewer.");
            world.warn(Code::ReplicaLimitReached, message);
        }
        if to != from {
            world.record(Change::Scaled(self.id, Arc::new(ScalingFacts { from, to, cause })));
            world.change_workload(self.id, |workload| (workload.replicas, workload.unrounded) = (to, None));
        }
    }

    pub fn review(mut self, world: &World) -> ReplicaReview {
        let (Reading { recommendation, facts }, current) =
            (self.measure(world), world.cluster.workloads[self.id].replicas);
        self.catch_up(world.now);
        let recommended = recommendation.as_ref().and_then(|own| own.replicas);
        let next = self.in_charge().cloned().map(|own| own.sync(&mut self.memory, current, recommended, world.now));
        let activity = self.keda().and_then(|keda| {
            Some((self.is_active(keda, world)?, keda.cooldown_ends(self.last_active_time(world.now))))
        });
        let Self { autoscaler, autoscalers, is_overruled, .. } = self;
        ReplicaReview { autoscaler, autoscalers, is_overruled, recommendation, next, activity, load: facts }
    }

    /// As KEDA would have written it by now.
    pub fn last_active_time(&self, now: Time) -> Option<Time> {
        if self.was_active { Some(now) } else { self.last_active }
    }
}
