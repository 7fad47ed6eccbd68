//! Runs a pass of the descheduler at each interval, or as its CronJob fires.
//!
//! Upstream: kubernetes-sigs/descheduler, pkg/descheduler/descheduler.go.

use std::sync::Arc;

use super::{Actor, ActorSetup};
use crate::controllers::descheduler::{self, Eviction, Policy};
use crate::controllers::dice::Purpose;
use crate::objects::{Span, Time};
use crate::sim::journal::PodCause;
use crate::sim::underway::Underway;
use crate::sim::world::World;

#[derive(Clone, Debug)]
pub struct Descheduler {
    pub policy: Option<Arc<Policy>>,
    next_pass: Time,
    /// The cluster's version at the last pass.
    seen_version: Option<u64>,
}

impl Actor for Descheduler {
    fn new(setup: &mut ActorSetup) -> Self {
        let now = setup.world.now;
        let saved =
            setup.underway.descheduler_pass.map(|at| at.clamp(now, now + setup.world.settings.descheduler_interval));
        let first = next_firing(setup.world, now - Span::micros(1)).or(saved).unwrap_or(now);
        let next_pass = if setup.policy.is_some() { first } else { Time::NEVER };
        Self { policy: setup.policy.cloned().map(Arc::new), next_pass, seen_version: None }
    }

    fn save(&self, _: &World, underway: &mut Underway) {
        underway.descheduler_pass = (self.next_pass != Time::NEVER).then_some(self.next_pass);
    }

    fn due(&self, _: &World) -> Time {
        self.next_pass
    }

    fn act(&mut self, world: &mut World) {
        self.next_pass = next_firing(world, world.now).unwrap_or(world.now + world.settings.descheduler_interval);
        let version = Some(world.cluster.version());
        let is_unchanged = std::mem::replace(&mut self.seen_version, version) == version && !world.cluster.plain;
        if is_unchanged && self.policy.as_ref().is_none_or(|policy| !policy.watches_the_clock()) {
            return;
        }
        for eviction in self.plan(world) {
            world.stop_pod(eviction.pod, PodCause::Descheduled(eviction.strategy));
        }
    }
}

/// `None` without a schedule.
fn next_firing(world: &World, after: Time) -> Option<Time> {
    Some(world.settings.descheduler_schedule.as_ref()?.next_after(after).unwrap_or(Time::NEVER))
}

impl Descheduler {
    /// The evictions of a pass at this moment.
    pub fn plan(&self, world: &World) -> Vec<Eviction> {
        let Some(policy) = &self.policy else { return Vec::new() };
        let draw = || world.dice.draw(Purpose::EvictionOrder, world.elapsed().as_micros() as u64);
        descheduler::pass(&world.cluster, policy, world.now, world.is_started.then(draw))
    }
}
