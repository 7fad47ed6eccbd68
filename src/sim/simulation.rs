//! One cluster on a clock. A simulation is a value: it clones, with its actors' queues and timers.

use std::sync::Arc;

use super::actors::{ActorSetup, Actors};
use super::journal::Entry;
use super::notice::Notice;
use super::script::{Action, Event, Script};
use super::settings::Settings;
use super::underway::Underway;
use super::world::{Recovery, World};
use crate::cluster::{BuildNotes, Cluster};
use crate::controllers::descheduler::Policy;
use crate::controllers::scheduler::Profiles;
use crate::objects::Time;

/// All that a simulation starts from.
pub struct Setup {
    pub cluster: Cluster,
    pub notes: BuildNotes,
    pub now: Time,
    pub settings: Settings,
    pub profiles: Profiles,
    pub policy: Option<Policy>,
    pub script: Script,
    pub underway: Underway,
}

#[derive(Clone, Debug)]
pub struct Simulation {
    pub(super) world: World,
    pub(super) actors: Actors,
    /// Something from outside has changed the world, so a step is due even if no actor is.
    is_stirred: bool,
    /// The whole cluster is down, its controllers too.
    is_down: bool,
}

impl Simulation {
    /// The journal begins with the snapshot as loaded.
    pub fn new(Setup { cluster, notes, now, settings, profiles, policy, script, underway }: Setup) -> Self {
        let mut world = World::new(cluster, now, settings, Arc::new(script));
        world.resume(&underway);
        let (notes, underway, profiles, policy) = (&notes, &underway, &profiles, policy.as_ref());
        let mut actors = Actors::new(&mut ActorSetup { world: &mut world, notes, underway, profiles, policy });
        world.announce_snapshot();
        actors.pod_autoscalers.report_snapshot(&mut world);
        Self { world, actors, is_stirred: true, is_down: false }
    }

    pub fn start(&self) -> Time {
        self.world.start
    }

    pub fn now(&self) -> Time {
        self.world.now
    }

    /// False until the first step, while the cluster is the snapshot as loaded.
    pub fn is_started(&self) -> bool {
        self.world.is_started
    }

    pub fn cluster(&self) -> &Cluster {
        &self.world.cluster
    }

    pub fn settings(&self) -> &Settings {
        &self.world.settings
    }

    pub fn script(&self) -> &Script {
        &self.world.script
    }

    pub fn profiles(&self) -> &Profiles {
        &self.actors.scheduler.model.profiles
    }

    pub fn descheduler_policy(&self) -> Option<&Policy> {
        self.actors.descheduler.policy.as_deref()
    }

    /// The entries since the journal was last cleared.
    pub fn journal(&self) -> &[Entry] {
        &self.world.journal
    }

    pub fn clear_journal(&mut self) {
        self.world.journal.clear();
    }

    /// Turns off every cache and shortcut, and changes the caches' keys. No decision may differ.
    #[cfg(test)]
    pub fn take_plain_path(&mut self) {
        self.world.cluster.plain = true;
        self.world.cluster.shift_digest();
    }

    /// Adds events that are still ahead. The simulation goes on as one whose script had them from the start.
    pub fn inject(&mut self, events: &[Event]) -> Result<(), String> {
        debug_assert!(!self.is_started() || events.iter().all(|event| self.start() + event.at > self.now()));
        self.world.script = Arc::new(self.world.script.with(events)?);
        Ok(())
    }

    /// When something next happens. Time in between costs nothing.
    pub fn next_time(&self) -> Time {
        match (self.is_down, self.is_stirred) {
            (true, _) => Time::NEVER,
            (false, true) => self.world.now,
            (false, false) => self.actors.next_due(&self.world),
        }
    }

    /// Does all that happens at the next instant, unless that is after `limit`; then time moves to `limit`.
    pub fn step(&mut self, limit: Time) -> bool {
        let next = self.next_time();
        self.world.advance(next.min(limit));
        if next > limit {
            return false;
        }
        self.is_stirred = false;
        if !self.world.is_started {
            self.change(World::begin);
        }
        while self.actors.take_turn(&mut self.world) {}
        self.world.report_counts();
        true
    }

    /// Changes the world from outside any actor, and lets the actors hear of it.
    pub(super) fn change<T>(&mut self, change: impl FnOnce(&mut World) -> T) -> T {
        let outcome = change(&mut self.world);
        self.actors.hear_notices(&mut self.world);
        outcome
    }

    /// Carries out an action that is not the script's, such as Karmada's. The next step takes up what follows.
    pub(super) fn intervene(&mut self, action: &Action) {
        self.change(|world| world.announce_event(action));
        self.is_stirred = true;
    }

    pub(super) fn go_down(&mut self) {
        self.change(|world| {
            let ready = world.cluster.live_nodes().filter(|&(id, node)| node.ready && world.dead_since(id).is_none());
            for id in Vec::from_iter(ready.map(|(id, _)| id)) {
                world.kill_node(id, Recovery::WithOutage);
                world.mark_not_ready(id);
            }
        });
        self.world.report_counts();
        self.is_down = true;
    }

    pub(super) fn come_back(&mut self) {
        self.change(|world| world.notify(Notice::ClusterRecovered));
        (self.is_down, self.is_stirred) = (false, true);
    }
}
