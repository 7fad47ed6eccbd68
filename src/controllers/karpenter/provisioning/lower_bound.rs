//! A cost that no packing of some pods can go below. This models nothing upstream.
//!
//! Each group of pods with the same placement is charged a rate for CPU, memory and GPUs. The rates are chosen so that
//! no node, however it is filled, collects more than its price. So the charges add up to a lower bound whether or not
//! the rates are the best ones. The bound respects taints, selectors and node affinity. It ignores spread, volumes and
//! limits, and lets a pod be split between nodes.

use indexmap::IndexMap;

use super::templates::NodeClaimTemplate;
use super::{Provisioner, movable_pods};
use crate::cluster::{
    CapacityType, Cluster, NodeId, PlacementId, PodId, Price, Requirements, Resources, Table, TypeId, TypeSet,
};
use crate::objects::keys;

/// CPU, memory and GPUs.
type PerResource = [f64; 3];

fn amounts(resources: &Resources) -> PerResource {
    [resources.cpu, resources.memory, resources.get(*keys::NVIDIA_GPU)].map(|amount| amount.max(0) as f64)
}

fn worth(amounts: PerResource, rates: PerResource) -> f64 {
    amounts.iter().zip(rates).map(|(amount, rate)| amount * rate).sum()
}

fn highest(one: PerResource, other: PerResource) -> PerResource {
    std::array::from_fn(|at| one[at].max(other[at]))
}

/// A kind of node that pods could be on, any number of times.
struct NodeOption {
    source: NodeSource,
    room: PerResource,
    price: f64,
    /// The highest among the groups so far that may use it.
    rates: PerResource,
}

#[derive(Clone, Copy)]
enum NodeSource {
    Existing(NodeId),
    New { template: usize, kind: TypeId, sold_as: CapacityType },
}

/// The free room of a node that is not repacked.
struct SpareRoom {
    node: NodeId,
    room: PerResource,
    /// The highest among the groups so far that may use it.
    rates: PerResource,
}

struct PodGroup {
    example: PodId,
    demand: PerResource,
    hosts: Vec<NodeId>,
}

impl Provisioner {
    /// The bound for the movable pods of `nodes`, which must be priced and sorted. Spare room on the other nodes is free.
    pub fn lower_bound(&mut self, cluster: &Cluster, nodes: &[NodeId]) -> Price {
        let mut groups = IndexMap::<(PlacementId, bool), PodGroup>::new();
        for (node, pod) in nodes.iter().flat_map(|&node| movable_pods(cluster, node).map(move |pod| (node, pod))) {
            let (shape, asked) = (cluster.shape_of(pod), amounts(&cluster.shape_of(pod).requests));
            let group = groups.entry((shape.placement, asked[2] > 0.0));
            let group = group.or_insert(PodGroup { example: pod, demand: [0.0; 3], hosts: Vec::new() });
            group.demand = std::array::from_fn(|at| group.demand[at] + asked[at]);
            group.hosts.push(node);
        }
        groups.sort_by(|_, one, _, other| other.demand[0].total_cmp(&one.demand[0]));
        self.prepare(cluster, &groups.values().map(|group| group.example).collect::<Vec<_>>());
        let mut options = self.options(cluster, nodes);
        let others = cluster.live_nodes().filter(|(id, _)| nodes.binary_search(id).is_err());
        let mut spare: Vec<_> =
            others.map(|(id, node)| SpareRoom { node: id, room: amounts(&node.free()), rates: [0.0; 3] }).collect();

        let mut bound = 0.0;
        for (&(placement, needs_gpu), group) in &groups {
            let admits = |node| {
                let verdict = cluster.verdicts(placement).on(node);
                // Karpenter knows of a cordon only by its taint.
                (verdict.affinity_met && verdict.taints_tolerated)
                    || !cluster.nodes[node].is_staying()
                    || !cluster.nodes[node].is_registered()
            };
            let types: Vec<_> =
                self.templates.usable.iter().map(|template| self.types_for(cluster, template, group.example)).collect();
            let suits = |option: &&mut NodeOption| match option.source {
                _ if needs_gpu && option.room[2] == 0.0 => false,
                NodeSource::Existing(node) => admits(node) || group.hosts.binary_search(&node).is_ok(),
                NodeSource::New { template, kind, sold_as } => types[template]
                    .iter()
                    .any(|(wanted, types)| types.has(kind) && wanted.allows(*keys::CAPACITY_TYPE, sold_as.sym())),
            };
            let mut usable: Vec<_> = options.iter_mut().filter(suits).collect();
            let rates = best_rates(&usable, group.demand, [0.0; 3], 2);
            bound += worth(group.demand, rates);
            for option in &mut usable {
                option.rates = highest(option.rates, rates);
            }
            for spare in spare.iter_mut().filter(|spare| admits(spare.node)) {
                spare.rates = highest(spare.rates, rates);
            }
        }
        bound -= spare.iter().map(|spare| worth(spare.room, spare.rates)).sum::<f64>();
        Price::per_hour(1.0).unwrap_or_default().scaled(bound.max(0.0) * (1.0 - 1e-9))
    }

    fn options(&self, cluster: &Cluster, nodes: &[NodeId]) -> Vec<NodeOption> {
        let option = |source, room, price: Price| NodeOption { source, room, price: price.as_f64(), rates: [0.0; 3] };
        let mut options = Vec::new();
        for &id in nodes {
            // A node whose pods request more than its capacity counts as having room for them all.
            let (node, asked) = (&cluster.nodes[id], &cluster.nodes[id].allocated.requested);
            let room = [&node.allocatable, asked].map(|all| amounts(&all.minus(&node.allocated.daemons)));
            options.push(option(NodeSource::Existing(id), highest(room[0], room[1]), node.price()));
        }
        for (at, template) in self.templates.usable.iter().enumerate() {
            let (catalog, taints) = (cluster.catalog_of(template.pool), cluster.pools[template.pool].taints());
            let everywhere = self.templates.daemons_on(cluster, taints.iter(), Requirements::is_empty);
            let daemons = everywhere.fold(Resources::default(), |sum, shape| sum.plus(&cluster.shapes[shape].requests));
            // A node may turn out larger than Karpenter expects, and kube-scheduler fills it all the same.
            let mut rooms = Table::<TypeId, Resources>::default();
            for kind in template.types.iter() {
                *rooms.entry(kind) = cluster.launched_as(template.pool, kind).allocatable;
                rooms[kind].raise_to(&catalog.types[kind].allocatable);
            }
            for (kind, sold_as) in
                template.types.iter().flat_map(|kind| CapacityType::ALL.map(|sold_as| (kind, sold_as)))
            {
                let zonal_offerings = cluster
                    .catalog
                    .offerings_for(&template.requirements)
                    .filter(|zonal| zonal.capacity_type == sold_as);
                let room = amounts(&rooms[kind].minus(&daemons));
                let cheapest = zonal_offerings.filter_map(|zonal| zonal.offer(kind)).min();
                options
                    .extend(cheapest.map(|price| option(NodeSource::New { template: at, kind, sold_as }, room, price)));
            }
        }
        options
    }

    /// The instance types that suit the pod, at each step of its relaxation that the pool can meet.
    fn types_for(&self, cluster: &Cluster, template: &NodeClaimTemplate, pod: PodId) -> Vec<(&Requirements, TypeSet)> {
        let (catalog, taints) = (cluster.catalog_of(template.pool), cluster.pools[template.pool].taints());
        let steps = self.relaxations(cluster.pods[pod].shape).steps.iter().filter(|constraints| {
            taints.iter().all(|taint| !taint.is_hard() || taint.is_tolerated_by(&constraints.tolerations))
                && template.requirements.conflict(&constraints.strict, |key| catalog.is_well_known(key)).is_none()
        });
        let meeting = |wanted: &Requirements| {
            let mut types = template.types.clone();
            wanted.iter().for_each(|(key, requirement)| catalog.keep_meeting(&mut types, key, requirement));
            types
        };
        steps.map(|constraints| (&constraints.strict, meeting(&constraints.strict))).collect()
    }
}

/// Sets the rates up to index `at`. The charge is concave in each, so a ternary search finds its peak.
fn best_rates(options: &[&mut NodeOption], demand: PerResource, rates: PerResource, at: usize) -> PerResource {
    let with = |rate| std::array::from_fn(|index| if index == at { rate } else { rates[index] });
    let ceiling = |option: &&mut NodeOption| {
        let mut others = highest(option.rates, rates);
        others[at] = 0.0;
        (option.room[at] > 0.0).then(|| (option.price - worth(option.room, others)) / option.room[at])
    };
    let most = options.iter().filter_map(ceiling).reduce(f64::min).filter(|_| demand[at] > 0.0).unwrap_or(0.0).max(0.0);
    if at == 0 {
        return with(most);
    }
    let best = |rate| best_rates(options, demand, with(rate), at - 1);
    let (mut low, mut high) = (0.0, most);
    while high - low > most * 1e-4 {
        let (left, right) = (low + (high - low) / 3.0, high - (high - low) / 3.0);
        if worth(demand, best(left)) < worth(demand, best(right)) { low = left } else { high = right }
    }
    best(low)
}
