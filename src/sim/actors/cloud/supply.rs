//! Zones fail and recover, capacity sells out and comes back, and prices move.

use std::collections::BTreeMap;

use crate::cluster::{OfferingSelector, Stage};
use crate::objects::{Span, Sym, Time};
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::journal::{Change, NodeCause};
use crate::sim::notice::Notice;
use crate::sim::script::{Action, NewPrice};
use crate::sim::timers::Timers;
use crate::sim::underway::{Underway, ZoneDown};
use crate::sim::world::{Recovery, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    ShortageEnds,
    ZoneRecovers(Sym),
    ApiRecovers,
}

#[derive(Clone, Debug, Default)]
pub struct Supply {
    timers: Timers<Timer>,
    /// The zones that are down, each until the end of its longest outage.
    outages: BTreeMap<Sym, Time>,
}

impl Actor for Supply {
    fn new(ActorSetup { world, underway, .. }: &mut ActorSetup) -> Self {
        let mut supply = Self::default();
        for outage in &underway.outages {
            supply.outages.insert(outage.zone, outage.end());
            supply.timers.set(world, outage.end(), Timer::ZoneRecovers(outage.zone));
        }
        underway.api_outages.iter().for_each(|outage| supply.timers.set(world, outage.end(), Timer::ApiRecovers));
        supply
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match notice {
            Notice::CapacitySoldOut { until } => self.timers.set(world, *until, Timer::ShortageEnds),
            Notice::ClusterRecovered => self.revive_nodes(world),
            Notice::Event(action) => match **action {
                Action::Outage { zone, lasts, kills_nodes, api_down } => {
                    world.sell_out(OfferingSelector { zone: Some(zone), ..OfferingSelector::default() }, lasts);
                    if kills_nodes {
                        self.fail_zone(zone, lasts, world);
                    }
                    if api_down {
                        let end = lasts.map_or(Time::NEVER, |lasts| world.now + lasts);
                        world.take_api_down(zone, end);
                        self.timers.set(world, end, Timer::ApiRecovers);
                    }
                }
                Action::StockOut(offerings, lasts) => world.sell_out(offerings, lasts),
                Action::Reprice(offerings, NewPrice::Fixed(price)) => world.change_prices(offerings, |_| price),
                Action::Reprice(offerings, NewPrice::Times(factor)) => {
                    world.change_prices(offerings, |price| price.scaled(factor))
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn save(&self, _: &World, underway: &mut Underway) {
        underway.outages = self.outages.iter().map(|(&zone, &until)| ZoneDown::new(zone, until)).collect();
    }

    fn due(&self, _: &World) -> Time {
        self.timers.next()
    }

    fn act(&mut self, world: &mut World) {
        match self.timers.pop() {
            Some(Timer::ShortageEnds) => world.restock(),
            Some(Timer::ApiRecovers) => world.restore_api(),
            Some(Timer::ZoneRecovers(zone)) if self.outages.get(&zone).is_some_and(|&end| end <= world.now) => {
                self.outages.remove(&zone);
                world.record(Change::event(format!("zone {zone} recovers"), None));
                self.revive_nodes(world);
            }
            _ => {}
        }
    }
}

impl Supply {
    fn fail_zone(&mut self, zone: Sym, lasts: Option<Span>, world: &mut World) {
        let end = lasts.map_or(Time::NEVER, |lasts| world.now + lasts);
        self.outages.entry(zone).and_modify(|known| *known = end.max(*known)).or_insert(end);
        self.timers.set(world, end, Timer::ZoneRecovers(zone));
        let there = world.cluster.live_nodes().filter(|(_, node)| node.purchase.zone == Some(zone));
        let mut killed = Vec::new();
        for id in Vec::from_iter(there.map(|(id, _)| id)) {
            if world.cluster.nodes[id].stage < Stage::Initialized {
                world.delete_node(id, NodeCause::LaunchFailed);
                world.remove_node(id);
                world.notify(Notice::NodeLost(id));
            } else if world.dead_since(id).is_none() {
                world.kill_node(id, Recovery::WithOutage);
                killed.push(id);
            }
        }
        world.notify(Notice::NodesDied(killed.into()));
    }

    fn revive_nodes(&self, world: &mut World) {
        world.revive_nodes(|zone| !self.outages.contains_key(&zone));
    }
}
