//! A trial of consolidation fails once its replacement cannot be cheap enough. This finds that out early.
//!
//! Upstream has no such shortcut. It rests on three things: room on existing nodes only shrinks during a pass, so do
//! the types of a planned node, and a trial fails if it moves a pod to a node that is still starting.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Packing, PackingRequest, Provisioner, scheduler};
use crate::cluster::{
    CapacityType, Cluster, NodeId, PoolId, Position, Price, Resources, Room, Shared, SizeId, Stage, TypeSet,
};

const REMEMBERED_CEILINGS: usize = 4096;
/// Most trials that fail do so within their first few pods.
const SHORTEST_OPENING: usize = 5;
const LONGEST_OPENING: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ceiling {
    /// A replacement has to cost less.
    pub price: Price,
    pub allows_spot: bool,
}

/// For each ceiling, the types that each usable pool could launch below it.
pub(super) type CheapTypes = Shared<FxHashMap<Ceiling, Vec<TypeSet>>>;

impl Ceiling {
    /// Those that some offering sells for less.
    fn types(self, cluster: &Cluster, pool: PoolId) -> TypeSet {
        let catalog = cluster.catalog_of(pool);
        let mut cheap = catalog.none();
        let offerings = catalog.zonal_offerings.values();
        for zonal in offerings.filter(|own| self.allows_spot || own.capacity_type != CapacityType::Spot) {
            zonal.add_below(self.price, &mut cheap);
        }
        cheap
    }
}

impl Provisioner {
    /// `None` for a trial that is sure to fail. A packing may break off where it has failed.
    pub fn pack_trial(&mut self, cluster: &Cluster, request: &PackingRequest) -> Option<Packing> {
        if self.is_hopeless(cluster, request) {
            return None;
        }
        let (turns, _) = self.turns(cluster, request);
        let opening = (turns.len() / 8).clamp(SHORTEST_OPENING, LONGEST_OPENING);
        if request.ceiling.is_some() && turns.len() > 2 * opening {
            self.prepare_shapes(cluster, turns[..opening].iter().map(|turn| turn.shape));
            if scheduler::opening_fails(cluster, self, &turns, opening, request) {
                return None;
            }
        }
        Some(self.pack_turns(cluster, &turns, request))
    }

    /// Whether the candidates' pods that the other nodes have no room for are too much for any one node below the ceiling.
    fn is_hopeless(&mut self, cluster: &Cluster, request: &PackingRequest) -> bool {
        let Some(ceiling) = request.ceiling else { return false };
        self.prepare(cluster, &[]);
        if !self.cheap_types.contains_key(&ceiling) {
            if self.cheap_types.len() >= REMEMBERED_CEILINGS {
                self.cheap_types = CheapTypes::default();
            }
            let each = self.templates.usable.iter().map(|template| {
                let mut types = ceiling.types(cluster, template.pool);
                types.keep_only(&template.types);
                types
            });
            self.cheap_types.insert(ceiling, each.collect());
        }
        let homeless = homeless(cluster, request.without);
        homeless.pods > 0
            && self.templates.usable.iter().zip(&self.cheap_types[&ceiling]).all(|(template, cheap)| {
                let mut types = cheap.clone();
                cluster.catalog_of(template.pool).keep_holding(&mut types, &homeless.plus(&template.daemon_requests));
                types.is_empty()
            })
    }

    /// Only a ceiling that `is_hopeless` has seen rules anything out.
    pub(super) fn is_too_dear(&self, ceiling: Ceiling, pool: PoolId, types: &TypeSet) -> bool {
        let mut each = self.templates.usable.iter().zip(self.cheap_types.get(&ceiling).into_iter().flatten());
        each.any(|(template, cheap)| template.pool == pool && types.is_disjoint(cheap))
    }
}

/// The least that the replacement has to hold. Each size of pod is given all the room, as if there were no other.
fn homeless(cluster: &Cluster, candidates: &[NodeId]) -> Resources {
    let each = candidates.iter().flat_map(|&node| &cluster.nodes[node].allocated.movable_sizes);
    let (mut sizes, mut candidates) =
        (SmallVec::<[(SizeId, u32); 32]>::from_iter(each.copied()), SmallVec::<[_; 4]>::from_slice(candidates));
    sizes.sort_unstable();
    candidates.sort_unstable();
    let mut homeless = Resources::default();
    for alike in sizes.chunk_by(|one, other| one.0 == other.0) {
        let (requests, mut left) =
            (cluster.requests_of(alike[0].0), alike.iter().map(|own| i64::from(own.1)).sum::<i64>());
        let (need, mut from) = (Room::of(requests), Position::default());
        while left > 0
            && let Some((at, node)) = cluster.order().find(Some(need), from)
            && cluster.nodes[node].stage == Stage::Initialized
        {
            from = at.next();
            if candidates.binary_search(&node).is_err() {
                left -= places_on(cluster, node, requests).min(left);
            }
        }
        if left > 0 {
            homeless += &requests.times(left);
        }
    }
    homeless
}

fn places_on(cluster: &Cluster, id: NodeId, requests: &Resources) -> i64 {
    let (node, load) = (&cluster.nodes[id], &cluster.loads[id]);
    let usual = [requests.cpu, requests.memory].into_iter().enumerate();
    let usual = usual.map(|(at, asked)| (load.allocatable[at] - load.requested[at], asked));
    let others = requests.others().iter();
    let others =
        others.map(|&(name, asked)| (node.allocatable.other(name) - node.allocated.requested.other(name), asked));
    let each = usual.chain(others).filter(|&(_, asked)| asked > 0).map(|(free, asked)| free / asked);
    each.fold(load.free_slots.into(), i64::min).max(0)
}
