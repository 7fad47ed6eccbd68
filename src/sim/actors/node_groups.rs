//! Keeps node groups at their size, as a cloud's auto-scaling groups do, until a scenario hands one over to Karpenter.

use std::collections::BTreeMap;

use rand::Rng;

use super::{Actor, ActorSetup};
use crate::cluster::{Node, NodeClaim, NodeId, NodeStorage, Owner, Purchase};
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
                Action::ResizeGroup(group, nodes) => {
                    self.forget_replacements(group, world);
                    resize(group, nodes as usize, world);
                }
                Action::HandOver(group, pool) => {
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
            launch_like(lost, group, world);
        }
    }
}

impl NodeGroups {
    /// A new size, or a new owner, settles what the group still had to make up for.
    fn forget_replacements(&mut self, group: Sym, world: &World) {
        self.replacements.retain(|&lost| world.cluster.nodes[lost].owner != Owner::Group(group));
    }
}

/// A group's part in one zone.
struct Zone {
    /// The node that new ones are copies of.
    model: NodeId,
    /// Oldest first.
    nodes: Vec<NodeId>,
}

/// A group keeps its zones even: it grows in the smallest, and the oldest node of the largest goes.
fn resize(group: Sym, wanted: usize, world: &mut World) {
    let mut zones = BTreeMap::<Option<Sym>, Zone>::new();
    for id in world.cluster.nodes_of_group(group) {
        let node = &world.cluster.nodes[id];
        let zone = zones.entry(node.purchase.zone).or_insert(Zone { model: id, nodes: Vec::new() });
        zone.nodes.extend(node.is_staying().then_some(id));
    }
    let present: usize = zones.values().map(|zone| zone.nodes.len()).sum();
    for _ in present..wanted {
        let open = zones.values_mut().filter(|zone| !world.is_sold_out(world.cluster.nodes[zone.model].purchase));
        let Some(zone) = open.min_by_key(|zone| zone.nodes.len()) else {
            let message = format!("Node group {group} could not grow, as its capacity was sold out.");
            return world.warn(Code::NodeGroupSoldOut, message);
        };
        zone.nodes.push(launch_like(zone.model, group, world));
    }
    for _ in wanted..present {
        let Some(zone) = zones.values_mut().max_by_key(|zone| zone.nodes.len()) else { return };
        world.delete_node(zone.nodes.remove(0), NodeCause::Deleted);
    }
}

fn launch_like(model: NodeId, group: Sym, world: &mut World) -> NodeId {
    let class = world.changed_class(model, |class| {
        class.cordoned = false;
        class.taints.retain(|taint| !taint.key.starts_with("node.kubernetes.io/") && taint.key != *keys::DISRUPTED);
    });
    let (name, mut chance) = world.next_node_identity(Owner::Group(group), group);
    let model = &world.cluster.nodes[model];
    let node = Node {
        rank: chance.next_u64(),
        owner: Owner::Group(group),
        capacity: model.capacity.clone(),
        allocatable: model.allocatable.clone(),
        storage: NodeStorage { attach_limits: model.storage.attach_limits.clone(), ..NodeStorage::default() },
        ..Node::new(name, class, Purchase { price: world.cluster.list_price(model.purchase), ..model.purchase })
    };
    world.launch_node(node, Origin::Scenario, world.now + world.settings.karpenter.node_startup)
}

/// A pool that exists finds the nodes drifted, and replaces them within its budgets. Without one, a pool is made
/// after the group, and consolidates them like its own.
fn hand_over(group: Sym, to: Option<Sym>, world: &mut World) {
    let (cluster, now) = (&mut world.cluster, world.now);
    let existing = cluster.find_pool(to.unwrap_or(group));
    let nodes = Vec::from_iter(cluster.nodes_of_group(group).filter(|&id| cluster.nodes[id].is_staying()));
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
