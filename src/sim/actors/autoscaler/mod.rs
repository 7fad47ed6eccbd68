//! Runs Cluster Autoscaler's loop at each interval, and carries out what it decides.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/core/static_autoscaler.go`.

mod deletion;
mod saved;

use std::sync::Arc;

use self::deletion::Deletions;
pub use self::saved::SavedAutoscaler;
use super::{Actor, ActorSetup};
use crate::cluster::{Limit, NodeId, Stage};
use crate::controllers::autoscaler::{
    self, Assessment, Context, GroupPart, GroupRefusal, Increase, Memory, Pass, PodFate,
};
use crate::controllers::scheduler::Scheduler;
use crate::objects::{Effect, Span, Taint, Time, keys};
use crate::sim::journal::{NodeCause, Origin};
use crate::sim::notice::Notice;
use crate::sim::script::Action;
use crate::sim::timers::Timers;
use crate::sim::underway::Underway;
use crate::sim::world::World;

/// A pod that has outlasted its deletion time by its grace period and this much more is passed over.
const LONG_TERMINATING: Span = Span::seconds(30);

#[derive(Clone, Debug)]
pub struct ClusterAutoscaler {
    filters: Scheduler,
    memory: Memory,
    /// Loops fall on this moment and on each interval after it.
    next_loop: Time,
    /// While the cluster has this version, no loop before this moment would do anything.
    rest: Option<(u64, Time)>,
    deletions: Deletions,
    /// When each of its launches is given up.
    deadlines: Timers<(NodeId, GroupPart)>,
}

impl Actor for ClusterAutoscaler {
    fn new(ActorSetup { world, notes, underway, profiles, .. }: &mut ActorSetup) -> Self {
        let filters = Scheduler::new(&mut world.cluster, Arc::new((*profiles).clone()), world.dice);
        let (memory, deletions, deadlines) = Default::default();
        let mut actor = Self { filters, memory, next_loop: world.now, rest: None, deletions, deadlines };
        for &(pod, end) in &notes.terminating {
            actor.memory.overdue.insert(pod, end + world.cluster.shape_of(pod).grace_period() + LONG_TERMINATING);
        }
        if let Some(saved) = &underway.autoscaler {
            actor.resume(saved, world);
        }
        actor
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match notice {
            Notice::Started if world.settings.autoscaler.is_on() => self.take_up_marks(world),
            Notice::SettingsChanged => self.rest = None,
            Notice::Event(action) if matches!(**action, Action::ChangeGroup(_)) => self.memory.forget_templates(),
            &Notice::PodStopping(pod, _) if world.settings.autoscaler.is_on() => {
                let grace = world.cluster.shape_of(pod).grace_period();
                // Any other is gone long before that.
                if world.cluster.pods[pod].node.is_some_and(|node| world.dead_since(node).is_some()) {
                    self.memory.overdue.insert(pod, world.now + grace * 2 + LONG_TERMINATING);
                }
            }
            Notice::PodRemoved(pod) => _ = self.memory.overdue.remove(pod),
            &Notice::GroupLaunchFailed(group, zone) => {
                let zone = zone.filter(|_| world.cluster.groups[group].is_zonal);
                self.memory.back_off(GroupPart { group, zone }, &world.settings.autoscaler, world.now);
                self.rest = None;
            }
            _ => {}
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        underway.autoscaler = world.settings.autoscaler.is_on().then(|| self.saved(world));
    }

    fn due(&self, world: &World) -> Time {
        self.next_loop_that_matters(world).min(self.deletions.next()).min(self.deadlines.next())
    }

    fn act(&mut self, world: &mut World) {
        if self.deletions.next() <= world.now {
            self.rest = None;
            return self.deletions.advance(&mut self.memory, &self.filters, world);
        }
        if self.deadlines.next() <= world.now {
            return self.give_up_launch(world);
        }
        let pass = self.run_loop(world);
        self.next_loop = world.now + world.settings.autoscaler.scan_interval;
        note_full_groups(&pass, world);
        pass.increases.iter().for_each(|&increase| _ = self.grow(increase, world));
        pass.removals.iter().for_each(|&removal| self.deletions.begin(removal, world));
        pass.soft_taints.iter().for_each(|&(node, is_unneeded)| set_soft_taint(node, is_unneeded, world));
        self.rest = pass.rests_until.filter(|_| !world.cluster.plain).map(|until| (world.cluster.version(), until));
    }
}

fn note_full_groups(pass: &Pass, world: &mut World) {
    for (pod, fate) in &pass.fates {
        let (Some(id), PodFate::FitsNoGroup(refusals)) = (world.cluster.pods[*pod].workload, fate) else { continue };
        for (part, _) in refusals.iter().filter(|(_, why)| matches!(why, GroupRefusal::AtMax)) {
            if world.cluster.group_would_suit(part.group, world.cluster.pods[*pod].shape) {
                world.hold_back(id, Limit::NodeGroup(world.cluster.groups[part.group].name));
            }
        }
    }
}

fn set_soft_taint(node: NodeId, is_unneeded: bool, world: &mut World) {
    world.change_class(node, |class| {
        class.taints.retain(|taint| taint.key != *keys::DELETION_CANDIDATE);
        class.taints.extend(is_unneeded.then(|| Taint::new(*keys::DELETION_CANDIDATE, Effect::PreferNoSchedule)));
    });
}

impl ClusterAutoscaler {
    fn next_loop_that_matters(&self, world: &World) -> Time {
        let settings = &world.settings.autoscaler;
        let rests_until = self.rest.filter(|&(version, _)| version == world.cluster.version()).map(|(_, until)| until);
        match rests_until.unwrap_or(world.now).max(world.next_turn()) {
            _ if !settings.is_on() => Time::NEVER,
            Time::NEVER => Time::NEVER,
            earliest if earliest <= self.next_loop => self.next_loop,
            earliest => {
                let (late, interval) = ((earliest - self.next_loop).as_micros(), settings.scan_interval);
                self.next_loop + interval * ((late - 1) / interval.as_micros() + 1)
            }
        }
    }

    /// It changes only what the autoscaler remembers.
    pub fn run_loop(&mut self, world: &World) -> Pass {
        let context = Context::new(&world.cluster, &self.filters, &world.settings.autoscaler, world.dice, world.now);
        autoscaler::run_once(&context, &mut self.memory)
    }

    pub fn assess(&self, node: NodeId, world: &World) -> Assessment {
        let context = Context::new(&world.cluster, &self.filters, &world.settings.autoscaler, world.dice, world.now);
        autoscaler::assess(&context, &self.memory, node)
    }

    /// Returns the new nodes. What the cloud cannot launch is taken back, and the group is backed off.
    pub fn grow(&mut self, Increase { part, nodes, pods }: Increase, world: &mut World) -> Vec<NodeId> {
        let launched = world.grow_group(part.group, part.zone, nodes, Origin::ScaledUp(pods as u32));
        let settings = &world.settings.autoscaler;
        if launched.len() < nodes {
            self.memory.back_off(part, settings, world.now);
        }
        if world.startup_of(part.group) > settings.max_node_provision_time {
            let deadline = world.now + settings.max_node_provision_time;
            launched.iter().for_each(|&node| self.deadlines.set(world, deadline, (node, part)));
        }
        launched
    }

    fn give_up_launch(&mut self, world: &mut World) {
        if let Some((node, part)) =
            self.deadlines.pop().filter(|&(node, _)| world.cluster.nodes[node].stage == Stage::Launched)
        {
            self.memory.back_off(part, &world.settings.autoscaler, world.now);
            world.drop_node(node, NodeCause::LaunchFailed);
        }
    }

    /// The autoscaler's taints in a dump tell since when a node is unneeded, and which nodes are on their way out.
    fn take_up_marks(&mut self, world: &mut World) {
        for id in Vec::from_iter(world.cluster.registered_nodes().filter(|&id| world.cluster.is_autoscaled(id))) {
            let taint = |key| world.cluster.class_of(id).taints.iter().find(|taint| taint.key == key).copied();
            let since = taint(*keys::DELETION_CANDIDATE).and_then(|taint| taint.value.parse::<u32>().ok());
            if let Some(seconds) = since {
                self.memory
                    .unneeded
                    .entry(id)
                    .or_insert((Time::UNIX_EPOCH + Span::seconds(seconds.into())).min(world.now));
            }
            if taint(*keys::TO_BE_DELETED).is_some() && world.deletion(id).is_none() {
                self.deletions.resume(id, &mut self.memory, world);
            }
        }
    }
}
