//! The cloud takes spot instances back, by chance or as the scenario says.

use crate::cluster::{CapacityType, NodeId, OfferingSelector, Stage};
use crate::controllers::dice::{self, Purpose};
use crate::diagnostics::Code;
use crate::objects::{Span, Time, fingerprint, stir};
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::journal::NodeCause;
use crate::sim::notice::Notice;
use crate::sim::script::{Action, NodeChoice, NodeOperation};
use crate::sim::timers::Timers;
use crate::sim::underway::{NodeTimer, Underway};
use crate::sim::world::{Recovery, World};

/// Karpenter takes an offering to be unavailable for this long after one of its instances was interrupted.
const UNAVAILABLE_FOR: Span = Span::minutes(3);

/// The node's grace period of 50 s passes, and then the cloud's node controller, which looks every 5 s, deletes it.
const UNNOTICED_FOR: Span = Span::seconds(55);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Notice(NodeId),
    /// These two are for a node whose notice nobody hears.
    InstanceEnds(NodeId),
    NodeDeleted(NodeId),
}

#[derive(Clone, Debug)]
pub struct Spot {
    /// Where the clock of random reclaims starts.
    began: Time,
    timers: Timers<Timer>,
}

impl Actor for Spot {
    fn new(ActorSetup { world, underway, .. }: &mut ActorSetup) -> Self {
        let mut timers = Timers::default();
        for (node, at) in underway.node_timers(NodeTimer::EndsUnannounced, &world.cluster) {
            timers.set(world, at, Timer::InstanceEnds(node));
        }
        for (node, at) in underway.node_timers(NodeTimer::FoundGone, &world.cluster) {
            timers.set(world, at, Timer::NodeDeleted(node));
        }
        Self { timers, began: underway.began.map_or(world.start, |began| began.min(world.start)) }
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match notice {
            Notice::Started => world.cluster.nodes.ids().for_each(|node| self.draw_interruption(node, world)),
            Notice::NodeAdded(node) => self.draw_interruption(*node, world),
            Notice::Event(action) => {
                if let Action::OnNodes(choice, operation @ NodeOperation::Reclaim(sold_out_for)) = &**action {
                    let nodes = world.choose_nodes(choice, *operation);
                    if let Some(lasts) = *sold_out_for {
                        sell_out(choice, &nodes, lasts, world);
                    }
                    nodes.into_iter().for_each(|node| self.interrupt(node, world));
                }
            }
            _ => {}
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        underway.began = Some(self.began);
        for (at, timer) in self.timers.iter() {
            match *timer {
                Timer::InstanceEnds(node) => {
                    underway.save_node_timer(NodeTimer::EndsUnannounced, &world.cluster, node, at)
                }
                Timer::NodeDeleted(node) => underway.save_node_timer(NodeTimer::FoundGone, &world.cluster, node, at),
                Timer::Notice(_) => {}
            }
        }
    }

    fn due(&self, _: &World) -> Time {
        self.timers.next()
    }

    fn act(&mut self, world: &mut World) {
        match self.timers.pop() {
            Some(Timer::Notice(node)) => self.interrupt(node, world),
            Some(Timer::InstanceEnds(node)) if world.cluster.nodes[node].stage == Stage::Initialized => {
                world.kill_node(node, Recovery::Never);
                world.notify(Notice::NodesDied([node].into()));
                self.timers.set(world, world.now + UNNOTICED_FOR, Timer::NodeDeleted(node));
            }
            Some(Timer::InstanceEnds(node) | Timer::NodeDeleted(node))
                if world.cluster.nodes[node].stage != Stage::Gone =>
            {
                world.interrupt_spot_node(node);
                world.remove_node(node);
            }
            _ => {}
        }
    }
}

impl Spot {
    /// The drain begins at once, whatever the budgets, if Karpenter hears of the notice.
    fn interrupt(&mut self, id: NodeId, world: &mut World) {
        let node = &world.cluster.nodes[id];
        if node.stage == Stage::Gone
            || world.deletion(id).is_some_and(|deletion| deletion.cause == NodeCause::Reclaimed)
        {
            return;
        }
        let offerings = OfferingSelector::of(node.purchase);
        if let Some(pool) = node.pool() {
            let handling = world.cluster.catalog.cloud.rules().spot_handling();
            match world.settings.karpenter.interruption_queue {
                _ if !handling.needs_queue || world.cluster.pools[pool].is_auto_mode() => {}
                Some(true) => {}
                Some(false) => return self.timers.set(world, world.now + handling.notice, Timer::InstanceEnds(id)),
                None => world.warn(
                    Code::InterruptionQueueAssumed,
                    "Karpenter is taken to have an interruption queue, and so to drain a spot node on its notice; the setting is karpenter.interruptionQueue.".into(),
                ),
            }
            if handling.avoids_offering && offerings.instance_type.is_some() {
                world.avoid_offerings(offerings, UNAVAILABLE_FOR);
            }
        }
        world.interrupt_spot_node(id);
    }

    /// Each name has its own Poisson stream on the run's clock, so variants that share a node lose it at one time.
    fn draw_interruption(&mut self, id: NodeId, world: &mut World) {
        let node = &world.cluster.nodes[id];
        let is_spot = node.purchase.capacity_type == CapacityType::Spot;
        let Some(lifetime) = world.settings.spot.mean_lifetime.filter(|_| is_spot) else { return };
        let Some(mean) = lifetime.of(node.purchase, &world.cluster.catalog) else {
            let message = "The prices tell no rate of interruption for some spot nodes, so those are never reclaimed; \
                           give spot.meanLifetime a duration.";
            return world.warn(Code::SpotRateUnknown, message.into());
        };
        // The stream is drawn in windows of one mean lifetime, so that it can be entered at any time.
        let first_within = |window: i64| {
            let mut chance = world.dice.stream(Purpose::Reclaim, stir(fingerprint(&node.name), window as u64));
            let mut share = 0.0;
            let shares = std::iter::repeat_with(|| {
                share += dice::exponential(&mut chance);
                share
            });
            let at = |share: f64| self.began + mean * window + Span::from_seconds_f64(mean.as_seconds_f64() * share);
            shares.take_while(|&share| share < 1.0).map(at).find(|&at| at > world.now)
        };
        if let Some(at) = ((world.now - self.began).as_micros() / mean.as_micros()..).find_map(first_within) {
            self.timers.set(world, at, Timer::Notice(id));
        }
    }
}

/// An event about some nodes sells out only what those were bought as.
fn sell_out(choice: &NodeChoice, nodes: &[NodeId], lasts: Span, world: &mut World) {
    if choice.node.is_none() && choice.owner.is_none() && choice.count.is_none() {
        return world.sell_out(choice.offerings, Some(lasts));
    }
    for &node in nodes {
        world.sell_out(OfferingSelector::of(world.cluster.nodes[node].purchase), Some(lasts));
    }
}
