//! Keeps node groups at their size, as a cloud's auto-scaling groups do, until a scenario hands one over to Karpenter.

use std::collections::{BTreeMap, VecDeque};

use crate::cluster::{
    BoundsSource, Departure, GroupDescription, GroupId, GroupTemplate, Node, NodeClaim, NodeGroup, NodeId, Owner,
};
use crate::diagnostics::Code;
use crate::objects::{Span, Sym, Time, keys};
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::journal::{NodeCause, Origin};
use crate::sim::notice::Notice;
use crate::sim::script::Action;
use crate::sim::timers::Timers;
use crate::sim::underway::{NodeTimer, Underway};
use crate::sim::world::World;

/// While a group's capacity is sold out.
const RETRY: Span = Span::minutes(1);
/// EC2 Auto Scaling gives an instance that fails its status checks a few minutes to recover.
const PATIENCE: Span = Span::minutes(5);

/// A node that its group has yet to make up for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Vacancy {
    /// `None` if it went before the snapshot was saved.
    lost: Option<NodeId>,
    group: GroupId,
    zone: Option<Sym>,
}

#[derive(Clone, Debug, Default)]
pub struct NodeGroups {
    vacancies: Timers<Vacancy>,
    health_checks: Timers<NodeId>,
    /// Nodes of a group's earlier type, which are drained once their successors are ready.
    superseded: Timers<NodeId>,
}

impl Actor for NodeGroups {
    fn new(ActorSetup { world, underway, .. }: &mut ActorSetup) -> Self {
        let mut groups = Self::default();
        for &(name, zone, at) in &underway.vacancies {
            if let Some(group) = world.cluster.find_group(name) {
                groups.vacancies.set(world, at, Vacancy { lost: None, group, zone });
            }
        }
        for (node, at) in underway.node_timers(NodeTimer::Superseded, &world.cluster) {
            world.cluster.change_node(node, |node| node.departure = Departure::Marked);
            groups.superseded.set(world, at, node);
        }
        groups
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match notice {
            &Notice::NodeLost(lost) => {
                if let Node { owner: Owner::Group(group), purchase, .. } = world.cluster.nodes[lost] {
                    self.vacancies.set(world, world.now, Vacancy { lost: Some(lost), group, zone: purchase.zone });
                }
            }
            Notice::NodesDied(_) | Notice::CloudApiRecovered if world.cluster.catalog.cloud.rules().has_machines() => {
                for (node, since) in world.dead_nodes() {
                    self.health_checks.set(world, since + PATIENCE, node);
                }
            }
            Notice::Event(action) => match **action {
                Action::ResizeGroup(name, nodes) => {
                    let Some(group) = world.cluster.find_group(name) else { return };
                    self.forget_vacancies(group);
                    world.cluster.bound_group(group, Some(nodes), Some(nodes), BoundsSource::Scenario);
                    bring_within_bounds(group, world);
                }
                Action::ChangeGroup(ref change) => self.change(change, world),
                Action::HandOver(name, pool) => {
                    let Some(group) = world.cluster.find_group(name) else { return };
                    self.forget_vacancies(group);
                    hand_over(group, pool, world);
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        let saved = |(at, vacancy): (Time, &Vacancy)| (world.cluster.groups[vacancy.group].name, vacancy.zone, at);
        underway.vacancies = self.vacancies.iter().map(saved).collect();
        for (at, &node) in self.superseded.iter() {
            underway.save_node_timer(NodeTimer::Superseded, &world.cluster, node, at);
        }
    }

    fn due(&self, _: &World) -> Time {
        self.vacancies.next().min(self.health_checks.next()).min(self.superseded.next())
    }

    fn act(&mut self, world: &mut World) {
        if self.health_checks.next() <= world.now {
            self.health_checks.pop().into_iter().for_each(|node| end_if_unhealthy(node, world));
        } else if self.superseded.next() <= world.now {
            self.superseded.pop().into_iter().for_each(|node| world.delete_node(node, NodeCause::Deleted));
        } else if let Some(vacancy) = self.vacancies.pop() {
            self.replace(vacancy, world);
        }
    }
}

/// The instance is ended without a drain, and then replaced.
fn end_if_unhealthy(id: NodeId, world: &mut World) {
    let node = &world.cluster.nodes[id];
    if matches!(node.owner, Owner::Group(_)) && world.is_seen_dead_for(id, PATIENCE) {
        let is_wanted = node.is_staying();
        world.drop_node(id, NodeCause::Unhealthy);
        if is_wanted {
            world.notify(Notice::NodeLost(id));
        }
    }
}

impl NodeGroups {
    /// A group may mix types within a zone, so it tries the lost node's own first, and then its other zones.
    fn replace(&mut self, vacancy @ Vacancy { lost, group, .. }: Vacancy, world: &mut World) {
        let own = lost.map(|lost| GroupTemplate::of(lost, &world.cluster.nodes[lost]));
        let own = own.or_else(|| world.cluster.groups[group].templates.get(&vacancy.zone).cloned());
        let (known, size) = (&world.cluster.groups[group], world.cluster.staying_in_group(group).count());
        let (is_zonal, is_above_min) = (known.is_zonal && is_autoscaled(group, world), size >= *known.bounds.start());
        if size >= *known.bounds.end() {
            return;
        }
        if let Some(template) = own.filter(|template| !world.is_sold_out(template.purchase)) {
            world.launch_in_group(group, &template, Origin::Scenario);
        } else if !is_zonal && let Some(&node) = world.grow_group(group, None, 1, Origin::Scenario).first() {
            let message = format!(
                "Node group {} replaced a node in another zone. It is not evened out again, as a real group may be.",
                world.cluster.groups[group].name
            );
            if world.cluster.nodes[node].purchase.zone != vacancy.zone {
                world.warn(Code::NodeGroupUneven, message);
            }
        } else if is_above_min && is_autoscaled(group, world) {
            world.notify(Notice::GroupLaunchFailed(group, vacancy.zone));
        } else {
            self.vacancies.set(world, world.now + RETRY, vacancy);
        }
    }

    /// An autoscaled group gets as much capacity as it had, and a fixed one as many nodes.
    fn change(&mut self, change: &GroupDescription, world: &mut World) {
        let Some(group) = world.cluster.find_group(change.name) else { return };
        world.cluster.bound_group(group, change.min, change.max, change.source);
        world.cluster.retype_group(group, change.instance_type, change.capacity_type);
        let is_outdated = |node: &Node| {
            change.instance_type.is_some_and(|new| node.purchase.instance_type != Some(new))
                || change.capacity_type.is_some_and(|new| node.purchase.capacity_type != new)
        };
        let (cluster, mut needed) = (&world.cluster, 0.0);
        let old =
            Vec::from_iter(cluster.staying_in_group(group).filter(|(_, node)| is_outdated(node)).map(|(id, _)| id));
        for node in old.iter().map(|&id| &cluster.nodes[id]) {
            let new = cluster.groups[group].templates.get(&node.purchase.zone).filter(|_| is_autoscaled(group, world));
            let share = |new: &GroupTemplate| {
                let [old, new] = [&node.allocatable, &new.allocatable];
                (old.cpu as f64 / new.cpu.max(1) as f64).max(old.memory as f64 / new.memory.max(1) as f64)
            };
            needed += new.map_or(1.0, share);
        }
        let room =
            cluster.groups[group].bounds.end().saturating_sub(cluster.staying_in_group(group).count() - old.len());
        for node in old {
            world.set_departure(node, Departure::Marked);
            self.superseded.set(world, world.now + world.startup_of(group), node);
        }
        world.grow_group(group, None, (needed.ceil() as usize).min(room), Origin::Scenario);
        bring_within_bounds(group, world);
    }

    /// A new size, or a new owner, settles what the group still had to make up for.
    fn forget_vacancies(&mut self, group: GroupId) {
        self.vacancies.retain(|vacancy| vacancy.group != group);
    }
}

fn is_autoscaled(group: GroupId, world: &World) -> bool {
    world.settings.autoscaler.is_on() && world.cluster.autoscaled_groups.contains(&group)
}

/// A group keeps its zones even: it grows in the smallest, and the oldest node of the largest goes.
fn bring_within_bounds(id: GroupId, world: &mut World) {
    let (NodeGroup { name, bounds, .. }, mut zones) =
        (world.cluster.groups[id].clone(), BTreeMap::<_, VecDeque<_>>::new());
    world
        .cluster
        .staying_in_group(id)
        .for_each(|(id, node)| zones.entry(node.purchase.zone).or_default().push_back(id));
    let present: usize = zones.values().map(VecDeque::len).sum();
    let missing = bounds.start().saturating_sub(present);
    if world.grow_group(id, None, missing, Origin::Scenario).len() < missing {
        world.warn(Code::NodeGroupSoldOut, format!("Node group {name} could not grow, as its capacity was sold out."));
    }
    for _ in *bounds.end()..present {
        let oldest = zones.values_mut().max_by_key(|nodes| nodes.len()).and_then(VecDeque::pop_front);
        oldest.into_iter().for_each(|node| world.delete_node(node, NodeCause::Deleted));
    }
}

/// A pool that exists finds the nodes drifted, and replaces them within its budgets. Without one, a pool is made
/// after the group, and consolidates them like its own.
fn hand_over(group: GroupId, to: Option<Sym>, world: &mut World) {
    let (cluster, now) = (&mut world.cluster, world.now);
    cluster.set_autoscaled(group, false);
    let existing = cluster.find_pool(to.unwrap_or(cluster.groups[group].name));
    let nodes = Vec::from_iter(cluster.staying_in_group(group).map(|(id, _)| id));
    let pool = existing.unwrap_or_else(|| cluster.put_pool(cluster.pool_like_group(group), now));
    let (name, node_claim) = (cluster.pools[pool].name, cluster.pools[pool].node_claim(now));
    let node_claim = NodeClaim { pool_hash: node_claim.pool_hash.filter(|_| existing.is_none()), ..node_claim };
    for id in nodes {
        let (catalog, purchase) = (world.cluster.catalog.clone(), world.cluster.nodes[id].purchase);
        let kind = purchase.instance_type.and_then(|name| catalog.find(name));
        let of_type = kind.into_iter().flat_map(|kind| &catalog.types[kind].labels);
        let class = world.changed_class(id, |class| {
            for (key, values) in of_type.filter(|(_, values)| values.len() == 1) {
                class.labels.insert_if_absent(*key, values[0]);
            }
            class.taints.retain(|taint| taint.key != *keys::DELETION_CANDIDATE);
            class.labels.extend([(*keys::NODE_POOL, name), (*keys::CAPACITY_TYPE, purchase.capacity_type.sym())]);
            class.labels.extend([*keys::REGISTERED, *keys::INITIALIZED].map(|key| (key, "true".into())));
        });
        world.change_node(id, |node| {
            (node.owner, node.node_claim, node.class) = (Owner::Pool(pool), Some(node_claim.clone()), class)
        });
        world.announce_revision(id);
        world.cluster.review_drift(id, now);
        world.notices.extend([Notice::NodeClaimCreated(id), Notice::NodeOpened(id)]);
    }
    world.notify(Notice::GroupHandedOver);
}
