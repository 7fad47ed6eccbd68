//! Keeps node groups at their size, as a cloud's auto-scaling groups do, until a scenario hands one over to Karpenter.

use rand::Rng;

use crate::cluster::{GroupId, GroupTemplate, Node, NodeClaim, NodeGroup, NodeId, Owner};
use crate::diagnostics::Code;
use crate::objects::{Span, Sym, Time, keys};
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::journal::{NodeCause, Origin};
use crate::sim::notice::Notice;
use crate::sim::script::Action;
use crate::sim::timers::Timers;
use crate::sim::underway::Underway;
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
}

impl Actor for NodeGroups {
    fn new(ActorSetup { world, underway, .. }: &mut ActorSetup) -> Self {
        let mut groups = Self::default();
        for &(name, zone, at) in &underway.vacancies {
            if let Some(group) = world.cluster.find_group(name) {
                groups.vacancies.set(world, at, Vacancy { lost: None, group, zone });
            }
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
                    world.cluster.set_group_bounds(group, nodes as usize..=nodes as usize);
                    bring_within_bounds(group, world);
                }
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
    }

    fn due(&self, _: &World) -> Time {
        self.vacancies.next().min(self.health_checks.next())
    }

    fn act(&mut self, world: &mut World) {
        if self.health_checks.next() <= world.now {
            self.health_checks.pop().into_iter().for_each(|node| end_if_unhealthy(node, world));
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
        if let Some(template) = own.filter(|template| !world.is_sold_out(template.purchase)) {
            launch(group, &template, world);
        } else if let Some(zone) = smallest_open(&mut zones_of(group, world), world) {
            launch(group, &zone.template, world);
            let message = format!(
                "Node group {} replaced a node in another zone. It is not evened out again, as a real group may be.",
                world.cluster.groups[group].name
            );
            if zone.template.purchase.zone != vacancy.zone {
                world.warn(Code::NodeGroupUneven, message);
            }
        } else {
            self.vacancies.set(world, world.now + RETRY, vacancy);
        }
    }

    /// A new size, or a new owner, settles what the group still had to make up for.
    fn forget_vacancies(&mut self, group: GroupId) {
        self.vacancies.retain(|vacancy| vacancy.group != group);
    }
}

/// A group's part in one zone.
struct Zone {
    template: GroupTemplate,
    /// Oldest first.
    nodes: Vec<NodeId>,
}

fn zones_of(id: GroupId, world: &World) -> Vec<Zone> {
    let zone = |(&zone, template): (&Option<Sym>, &GroupTemplate)| {
        let nodes = world.cluster.staying_in_group(id).filter(|(_, node)| node.purchase.zone == zone);
        Zone { template: template.clone(), nodes: nodes.map(|(node, _)| node).collect() }
    };
    world.cluster.groups[id].templates.iter().map(zone).collect()
}

fn smallest_open<'a>(zones: &'a mut [Zone], world: &World) -> Option<&'a mut Zone> {
    zones.iter_mut().filter(|zone| !world.is_sold_out(zone.template.purchase)).min_by_key(|zone| zone.nodes.len())
}

/// A group keeps its zones even: it grows in the smallest, and the oldest node of the largest goes.
fn bring_within_bounds(id: GroupId, world: &mut World) {
    let (NodeGroup { name, bounds, .. }, mut zones) = (world.cluster.groups[id].clone(), zones_of(id, world));
    let present: usize = zones.iter().map(|zone| zone.nodes.len()).sum();
    for _ in present..*bounds.start() {
        let Some(zone) = smallest_open(&mut zones, world) else {
            let message = format!("Node group {name} could not grow, as its capacity was sold out.");
            return world.warn(Code::NodeGroupSoldOut, message);
        };
        zone.nodes.push(launch(id, &zone.template, world));
    }
    for _ in *bounds.end()..present {
        let Some(zone) = zones.iter_mut().max_by_key(|zone| zone.nodes.len()) else { return };
        world.delete_node(zone.nodes.remove(0), NodeCause::Deleted);
    }
}

fn launch(group: GroupId, template: &GroupTemplate, world: &mut World) -> NodeId {
    let (name, mut chance) = world.next_node_identity(Owner::Group(group), world.cluster.groups[group].name);
    let node = Node { rank: chance.next_u64(), ..world.cluster.node_of_group(group, template, name) };
    world.launch_node(node, Origin::Scenario, world.now + world.settings.karpenter.node_startup)
}

/// A pool that exists finds the nodes drifted, and replaces them within its budgets. Without one, a pool is made
/// after the group, and consolidates them like its own.
fn hand_over(group: GroupId, to: Option<Sym>, world: &mut World) {
    let (cluster, now) = (&mut world.cluster, world.now);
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
