//! A trial of consolidation fails once its replacement cannot be cheap enough. This finds that out early.
//!
//! Upstream has no such shortcut. It rests on three things: room on existing nodes only shrinks during a pass, so do
//! the types of a planned node, and a trial fails if it moves a pod to a node that is still starting.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Packing, PackingRequest, Provisioner, scheduler};
use crate::cluster::{
    CapacityType, Cluster, NodeId, PoolId, Position, Price, Resources, Room, Shared, SizeId, Stage, Table, TypeSet,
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
        let turns = self.turns(cluster, request);
        let opening = (turns.len() / 8).clamp(SHORTEST_OPENING, LONGEST_OPENING);
        if request.ceiling.is_some() && turns.len() > 2 * opening {
            self.prepare_shapes(cluster, turns[..opening].iter().map(|turn| turn.shape));
            if self
                .with_scratch(|own, scratch| scheduler::opening_fails(cluster, own, &turns, opening, request, scratch))
            {
                return None;
            }
        }
        Some(self.pack_turns(cluster, &turns, request))
    }

    /// Whether the candidates' pods that the other nodes have no room for are too much for any one node below the ceiling.
    pub fn is_hopeless(&mut self, cluster: &Cluster, request: &PackingRequest) -> bool {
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
        let homeless = self.recent.places.homeless(cluster, request.without);
        homeless.pods > 0
            && self.templates.usable.iter().zip(&self.cheap_types[&ceiling]).all(|(template, cheap)| {
                !cluster.catalog_of(template.pool).any_holds(cheap, &homeless.plus(&template.daemon_requests))
            })
    }

    /// Only a ceiling that `is_hopeless` has seen rules anything out.
    pub(super) fn is_too_dear(&self, ceiling: Ceiling, pool: PoolId, types: &TypeSet) -> bool {
        let mut each = self.templates.usable.iter().zip(self.cheap_types.get(&ceiling).into_iter().flatten());
        each.any(|(template, cheap)| template.pool == pool && types.is_disjoint(cheap))
    }
}

/// For each size, the places that initialised nodes have for it, as far as they have been counted.
#[derive(Debug, Default)]
pub(super) struct CountedPlaces(Table<SizeId, Places>);

#[derive(Clone, Copy, Debug, Default)]
struct Places {
    version: u64,
    found: i64,
    uncounted: Position,
}

impl CountedPlaces {
    /// All that there are, or at least `enough`.
    fn up_to(&mut self, cluster: &Cluster, size: SizeId, enough: i64) -> i64 {
        let (places, requests) = (self.0.entry(size), cluster.requests_of(size));
        if places.version != cluster.placement_version() {
            *places = Places { version: cluster.placement_version(), ..Places::default() };
        }
        while places.found < enough {
            let next = cluster.order().find(Some(Room::of(requests)), places.uncounted);
            let Some((at, node)) = next.filter(|&(_, node)| cluster.nodes[node].stage == Stage::Initialized) else {
                places.uncounted = Position::END;
                break;
            };
            (places.found, places.uncounted) = (places.found + places_on(cluster, node, requests), at.next());
        }
        places.found
    }

    /// The least that the replacement has to hold. Each size of pod is given all the room, as if there were no other.
    /// The candidates are staying, so their own places are among those that are counted.
    fn homeless(&mut self, cluster: &Cluster, candidates: &[NodeId]) -> Resources {
        let each = candidates.iter().flat_map(|&node| &cluster.nodes[node].allocated.movable_sizes);
        let mut sizes = SmallVec::<[(SizeId, u32); 32]>::from_iter(each.copied());
        sizes.sort_unstable();
        let mut homeless = Resources::default();
        for alike in sizes.chunk_by(|one, other| one.0 == other.0) {
            let (size, pods) = (alike[0].0, alike.iter().map(|own| i64::from(own.1)).sum::<i64>());
            let requests = cluster.requests_of(size);
            let needed = pods + candidates.iter().map(|&node| places_on(cluster, node, requests)).sum::<i64>();
            let left = needed - self.up_to(cluster, size, needed);
            if left > 0 {
                homeless += &requests.times(left);
            }
        }
        homeless
    }
}

fn places_on(cluster: &Cluster, id: NodeId, requests: &Resources) -> i64 {
    let (node, load) = (&cluster.nodes[id], &cluster.loads[id]);
    let usual = [requests.cpu, requests.memory].into_iter().enumerate();
    let usual = usual.map(|(at, asked)| (load.allocatable[at] - load.requested[at], asked));
    if usual.clone().any(|(free, _)| free < 0) || node.stage != Stage::Initialized {
        return 0;
    }
    let others = requests.others().iter();
    let others =
        others.map(|&(name, asked)| (node.allocatable.other(name) - node.allocated.requested.other(name), asked));
    let each = usual.chain(others).filter(|&(_, asked)| asked > 0).map(|(free, asked)| free / asked);
    each.fold(load.free_slots.into(), i64::min).max(0)
}
