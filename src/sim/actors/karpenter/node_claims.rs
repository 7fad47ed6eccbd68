//! What provisioning and disruption both do with a plan: launch its new nodes, and nominate the existing ones.
//!
//! Upstream: kubernetes-sigs/karpenter, pkg/controllers/nodeclaim/lifecycle/launch.go.

use rand::Rng;

use crate::cluster::{Node, NodeId, Owner};
use crate::controllers::karpenter::provisioning::Launch;
use crate::objects::Span;
use crate::sim::journal::Origin;
use crate::sim::world::World;

/// A node is initialised up to this long after it is ready.
const INITIALISATION_LAG: Span = Span::seconds(2);

pub fn launch(launch: &Launch, origin: Origin, world: &mut World) -> NodeId {
    let owner = Owner::Pool(launch.pool);
    let (name, mut chance) = world.next_node_identity(owner, world.cluster.pools[launch.pool].name);
    let class = world.cluster.intern_class(launch.class(&world.cluster, chance.next_u64()));
    let (pool, kind) = (&world.cluster.pools[launch.pool], &world.cluster.catalog_of(launch.pool).types[launch.kind]);
    let is_marked = |key: &str| pool.object.spec.template.metadata.annotations.get(key.into()) == Some("true".into());
    let node = Node {
        // Real names are random, and so is a new node's place among them.
        rank: chance.next_u64(),
        owner,
        node_claim: Some(pool.node_claim(world.now)),
        do_not_disrupt: is_marked("karpenter.sh/do-not-disrupt"),
        do_not_consolidate: is_marked("karpenter.sh/do-not-consolidate"),
        capacity: kind.capacity.clone(),
        allocatable: kind.allocatable.clone(),
        ..Node::new(name, class, launch.purchase(&world.cluster))
    };
    let lag = Span::millis((chance.next_u64() % (INITIALISATION_LAG.as_micros() as u64 / 1000)) as i64);
    let id = world.launch_node(node, origin, world.now + world.settings.karpenter.node_startup + lag);
    world.cluster.review_drift(id, world.now);
    id
}

/// Keeps disruption away from nodes that pods are expected on.
pub fn nominate(nodes: &[NodeId], world: &mut World) {
    for &node in nodes {
        if world.cluster.nodes[node].is_staying() {
            world.cluster.nominate_node(node, world.now + world.settings.karpenter.nomination_window());
        }
    }
}
