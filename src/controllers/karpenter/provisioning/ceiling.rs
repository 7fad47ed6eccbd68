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
const REMEMBERED_NODES: usize = 8192;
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
        let &[node] = request.without else {
            let mut needs = needs_of(cluster, request.without);
            self.recent.places.count_homeless(cluster, &mut needs);
            return self.is_too_much(cluster, ceiling, &needs);
        };
        if self.recent.proofs.len() > REMEMBERED_NODES {
            self.recent.proofs.clear();
        }
        let basis = Some((cluster.nodes[node].allocated.version, ceiling));
        let proof = self.recent.proofs.entry(node).or_default();
        let is_new = std::mem::replace(&mut proof.basis, basis) != basis;
        if is_new {
            proof.needs = needs_of(cluster, request.without);
        }
        if !self.recent.places.count_homeless(cluster, &mut proof.needs) && !is_new {
            return proof.is_hopeless;
        }
        let needs = proof.needs.clone();
        let is_hopeless = self.is_too_much(cluster, ceiling, &needs);
        self.recent.proofs.entry(node).or_default().is_hopeless = is_hopeless;
        is_hopeless
    }

    fn is_too_much(&mut self, cluster: &Cluster, ceiling: Ceiling, needs: &[Need]) -> bool {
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
        let mut homeless = Resources::default();
        for need in needs.iter().filter(|need| need.homeless > 0) {
            homeless += &cluster.requests_of(need.size).times(need.homeless);
        }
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

    /// Each size of pod is given all the room, as if there were no other. Returns whether any count has changed.
    fn count_homeless(&mut self, cluster: &Cluster, needs: &mut [Need]) -> bool {
        needs.iter_mut().fold(false, |has_changed, need| {
            let homeless = (need.places - self.up_to(cluster, need.size, need.places)).max(0);
            has_changed | (std::mem::replace(&mut need.homeless, homeless) != homeless)
        })
    }
}

/// What the candidates' pods of one size ask of the cluster.
#[derive(Clone, Copy, Debug)]
struct Need {
    size: SizeId,
    /// The candidates are staying, so their own free places are counted with all others, and needed on top.
    places: i64,
    /// How many the replacement has to hold, at the least.
    homeless: i64,
}

type Needs = SmallVec<[Need; 4]>;

/// What `is_hopeless` last found for a single node. It holds while the node, the ceiling and the counts are the same.
#[derive(Debug, Default)]
pub(super) struct Proof {
    basis: Option<(u64, Ceiling)>,
    needs: Needs,
    is_hopeless: bool,
}

fn needs_of(cluster: &Cluster, candidates: &[NodeId]) -> Needs {
    let mut needs = Needs::new();
    for &(size, pods) in candidates.iter().flat_map(|&node| &cluster.nodes[node].allocated.movable_sizes) {
        let at = needs.binary_search_by_key(&size, |need| need.size).unwrap_or_else(|at| {
            let requests = cluster.requests_of(size);
            let places = candidates.iter().map(|&node| places_on(cluster, node, requests)).sum();
            needs.insert(at, Need { size, places, homeless: 0 });
            at
        });
        needs[at].places += i64::from(pods);
    }
    needs
}

#[inline]
fn places_on(cluster: &Cluster, id: NodeId, requests: &Resources) -> i64 {
    let (node, load) = (&cluster.nodes[id], &cluster.loads[id]);
    let usual = [requests.cpu, requests.memory].into_iter().enumerate();
    let usual = usual.map(|(at, asked)| (load.allocatable[at] - load.requested[at], asked));
    if usual.clone().any(|(free, asked)| free < asked) || node.stage != Stage::Initialized {
        return 0;
    }
    let others = requests.others().iter();
    let others =
        others.map(|&(name, asked)| (node.allocatable.other(name) - node.allocated.requested.other(name), asked));
    let each = usual.chain(others).filter(|&(_, asked)| asked > 0).map(|(free, asked)| free / asked);
    each.fold(load.free_slots.into(), i64::min).max(0)
}
