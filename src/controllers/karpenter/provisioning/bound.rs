//! A cost that no packing of some pods can go below.
//!
//! Each group of like-minded pods is charged a rate for CPU, memory and GPUs. The rates are chosen so that no node, however
//! it is filled, collects more than its price. So the charges add up to a lower bound whether or not the rates are the best
//! ones. It knows of taints, selectors and affinity to nodes, and not of spread, volumes, limits or that pods are whole.

use indexmap::IndexMap;

use super::templates::Template;
use super::{Planner, movable_pods};
use crate::cluster::{
    CapacityType, Cluster, NodeId, PlacementId, PodId, Price, Requirements, Resources, TypeId, TypeSet,
};
use crate::objects::keys;

type Amounts = [f64; 3];

fn amounts(resources: &Resources) -> Amounts {
    [resources.cpu, resources.memory, resources.get(*keys::NVIDIA_GPU)].map(|amount| amount.max(0) as f64)
}

fn worth(amounts: Amounts, rates: Amounts) -> f64 {
    amounts.iter().zip(rates).map(|(amount, rate)| amount * rate).sum()
}

fn highest(one: Amounts, other: Amounts) -> Amounts {
    std::array::from_fn(|at| one[at].max(other[at]))
}

/// A kind of node that pods could be on, any number of times.
struct Offer {
    source: Source,
    room: Amounts,
    price: f64,
    /// The highest among the groups so far that may use it.
    rates: Amounts,
}

#[derive(Clone, Copy)]
enum Source {
    Existing(NodeId),
    New(usize, TypeId, CapacityType),
}

struct Group {
    example: PodId,
    demand: Amounts,
    homes: Vec<NodeId>,
}

impl Planner {
    /// For the movable pods of `nodes`, which are priced. Spare room on the other nodes is free.
    pub fn lower_bound(&mut self, cluster: &Cluster, nodes: &[NodeId]) -> Price {
        let mut groups = IndexMap::<(PlacementId, bool), Group>::new();
        for (node, pod) in nodes.iter().flat_map(|&node| movable_pods(cluster, node).map(move |pod| (node, pod))) {
            let (shape, asked) = (cluster.shape_of(pod), amounts(&cluster.shape_of(pod).requests));
            let group = groups.entry((shape.placement, asked[2] > 0.0));
            let group = group.or_insert(Group { example: pod, demand: [0.0; 3], homes: Vec::new() });
            group.demand = std::array::from_fn(|at| group.demand[at] + asked[at]);
            group.homes.push(node);
        }
        groups.sort_by(|_, one, _, other| other.demand[0].total_cmp(&one.demand[0]));
        self.prepare(cluster, &groups.values().map(|group| group.example).collect::<Vec<_>>());
        let mut offers = self.offers(cluster, nodes);
        let others = cluster.live_nodes().filter(|(id, _)| nodes.binary_search(id).is_err());
        let mut spare: Vec<_> = others.map(|(id, node)| (id, amounts(&node.free()), [0.0; 3])).collect();

        let mut bound = 0.0;
        for (&(placement, needs_gpu), group) in &groups {
            let welcomes = |node| {
                let verdict = cluster.verdicts(placement).on(node);
                // Karpenter knows of a cordon only by its taint.
                (verdict.affinity_met && verdict.taints_tolerated)
                    || !cluster.nodes[node].is_staying()
                    || !cluster.nodes[node].is_registered()
            };
            let types: Vec<_> =
                self.templates.usable.iter().map(|it| self.types_for(cluster, it, group.example)).collect();
            let suits = |offer: &&mut Offer| match offer.source {
                _ if needs_gpu && offer.room[2] == 0.0 => false,
                Source::Existing(node) => welcomes(node) || group.homes.binary_search(&node).is_ok(),
                Source::New(pool, kind, sold_as) => types[pool]
                    .iter()
                    .any(|(wanted, types)| types.has(kind) && wanted.allows(*keys::CAPACITY_TYPE, sold_as.sym())),
            };
            let mut usable: Vec<_> = offers.iter_mut().filter(suits).collect();
            let rates = best_rates(&usable, group.demand, [0.0; 3], 2);
            bound += worth(group.demand, rates);
            usable.iter_mut().for_each(|offer| offer.rates = highest(offer.rates, rates));
            spare.iter_mut().filter(|it| welcomes(it.0)).for_each(|it| it.2 = highest(it.2, rates));
        }
        bound -= spare.iter().map(|&(_, room, rates)| worth(room, rates)).sum::<f64>();
        Price::per_hour(1.0).unwrap_or_default().scaled(bound.max(0.0) * (1.0 - 1e-9))
    }

    fn offers(&self, cluster: &Cluster, nodes: &[NodeId]) -> Vec<Offer> {
        let offer = |source, room, price: Price| Offer { source, room, price: price.as_f64(), rates: [0.0; 3] };
        let mut offers = Vec::new();
        for &id in nodes {
            // One that is over its capacity holds what it holds.
            let (node, asked) = (&cluster.nodes[id], &cluster.nodes[id].allocated.requested);
            let room = [&node.allocatable, asked].map(|all| amounts(&all.minus(&node.allocated.daemons)));
            offers.push(offer(Source::Existing(id), highest(room[0], room[1]), node.price()));
        }
        for (at, template) in self.templates.usable.iter().enumerate() {
            let (catalog, taints) = (cluster.catalog_of(template.pool), cluster.pools[template.pool].taints());
            let everywhere = self.templates.daemons_on(cluster, taints.iter(), Requirements::is_empty);
            let daemons = everywhere.fold(Resources::default(), |sum, shape| sum.plus(&cluster.shapes[shape].requests));
            for (kind, sold_as) in template.types.iter().flat_map(|kind| CapacityType::ALL.map(|it| (kind, it))) {
                let zonal_offerings =
                    cluster.catalog.offerings_for(&template.requirements).filter(|it| it.capacity_type == sold_as);
                let room = amounts(&catalog.types[kind].allocatable.minus(&daemons));
                let cheapest = zonal_offerings.filter_map(|zonal| zonal.offer(kind)).min();
                offers.extend(cheapest.map(|price| offer(Source::New(at, kind, sold_as), room, price)));
            }
        }
        offers
    }

    /// By each rung of the pod's ladder that the pool can meet.
    fn types_for(&self, cluster: &Cluster, template: &Template, pod: PodId) -> Vec<(&Requirements, TypeSet)> {
        let (catalog, taints) = (cluster.catalog_of(template.pool), cluster.pools[template.pool].taints());
        let rungs = self.ladder(cluster.pods[pod].shape).rungs.iter().filter(|rung| {
            taints.iter().all(|taint| !taint.is_hard() || taint.is_tolerated_by(&rung.tolerations))
                && template.requirements.conflict(&rung.strict, |key| catalog.is_well_known(key)).is_none()
        });
        let meeting = |wanted: &Requirements| {
            let mut types = template.types.clone();
            wanted.iter().for_each(|(key, requirement)| catalog.keep_meeting(&mut types, key, requirement));
            types
        };
        rungs.map(|rung| (&rung.strict, meeting(&rung.strict))).collect()
    }
}

/// Sets the rates up to index `at`. The charge is concave in each, so a ternary search finds its peak.
fn best_rates(offers: &[&mut Offer], demand: Amounts, rates: Amounts, at: usize) -> Amounts {
    let with = |rate| std::array::from_fn(|index| if index == at { rate } else { rates[index] });
    let ceiling = |offer: &&mut Offer| {
        let mut others = highest(offer.rates, rates);
        others[at] = 0.0;
        (offer.room[at] > 0.0).then(|| (offer.price - worth(offer.room, others)) / offer.room[at])
    };
    let most = offers.iter().filter_map(ceiling).reduce(f64::min).filter(|_| demand[at] > 0.0).unwrap_or(0.0).max(0.0);
    if at == 0 {
        return with(most);
    }
    let best = |rate| best_rates(offers, demand, with(rate), at - 1);
    let (mut low, mut high) = (0.0, most);
    while high - low > most * 1e-4 {
        let (left, right) = (low + (high - low) / 3.0, high - (high - low) / 3.0);
        if worth(demand, best(left)) < worth(demand, best(right)) { low = left } else { high = right }
    }
    best(low)
}
