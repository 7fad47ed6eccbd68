//! Keeps node groups at their size, as a cloud's auto-scaling groups do, until a scenario hands one over to Karpenter.

use rand::Rng;

use super::{Actor, ActorSetup};
use crate::cluster::{GroupId, GroupTemplate, Node, NodeClaim, NodeGroup, NodeId, Owner};
use crate::diagnostics::Code;
use crate::objects::{Span, Sym, Time, keys};
use crate::sim::journal::{NodeCause, Origin};
use crate::sim::notice::Notice;
use crate::sim::script::Action;
use crate::sim::timers::Timers;
use crate::sim::world::World;

/// While a group's capacity is sold out.
const RETRY: Span = Span::minutes(1);

#[derive(Clone, Debug, Default)]
pub struct NodeGroups {
    /// The lost nodes that their groups have yet to make up for.
    replacements: Timers<NodeId>,
}

impl Actor for NodeGroups {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match notice {
            Notice::NodeLost(node) => self.replacements.set(world, world.now, *node),
            Notice::Event(action) => match **action {
                Action::ResizeGroup(name, nodes) => {
                    let Some(group) = world.cluster.find_group(name) else { return };
                    self.forget_replacements(group, world);
                    world.cluster.set_group_bounds(group, nodes as usize..=nodes as usize);
                    bring_within_bounds(group, world);
                }
                Action::HandOver(name, pool) => {
                    let Some(group) = world.cluster.find_group(name) else { return };
                    self.forget_replacements(group, world);
                    hand_over(group, pool, world);
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn due(&self, _: &World) -> Time {
        self.replacements.next()
    }

    fn act(&mut self, world: &mut World) {
        let Some(lost) = self.replacements.pop() else { return };
        let Node { owner: Owner::Group(group), purchase, .. } = world.cluster.nodes[lost] else { return };
        if world.is_sold_out(purchase) {
            self.replacements.set(world, world.now + RETRY, lost);
        } else {
            // A group may mix types within a zone, and it replaces a node by one of the same type.
            launch(group, &GroupTemplate::of(lost, &world.cluster.nodes[lost]), world);
        }
    }
}

impl NodeGroups {
    /// A new size, or a new owner, settles what the group still had to make up for.
    fn forget_replacements(&mut self, group: GroupId, world: &World) {
        self.replacements.retain(|&lost| world.cluster.nodes[lost].owner != Owner::Group(group));
    }
}

/// A group's part in one zone.
struct Zone {
    template: GroupTemplate,
    /// Oldest first.
    nodes: Vec<NodeId>,
}

/// A group keeps its zones even: it grows in the smallest, and the oldest node of the largest goes.
fn bring_within_bounds(id: GroupId, world: &mut World) {
    let NodeGroup { name, bounds, templates } = world.cluster.groups[id].clone();
    let mut zones = Vec::new();
    for (zone, template) in templates {
        let nodes = world.cluster.staying_in_group(id).filter(|(_, node)| node.purchase.zone == zone);
        zones.push(Zone { template, nodes: nodes.map(|(node, _)| node).collect() });
    }
    let present: usize = zones.iter().map(|zone| zone.nodes.len()).sum();
    for _ in present..*bounds.start() {
        let open = zones.iter_mut().filter(|zone| !world.is_sold_out(zone.template.purchase));
        let Some(zone) = open.min_by_key(|zone| zone.nodes.len()) else {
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
