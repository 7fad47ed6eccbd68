//! One trial: can these nodes go, and if a replacement is needed, is it cheaper?
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/disruption/consolidation.go` and
//! `pkg/controllers/disruption/helpers.go`.

use super::Command;
use crate::cluster::{CapacityType, Catalog, Cluster, NodeId, PodId, Price, Requirement, Stage, TypeId, TypeSet};
use crate::controllers::karpenter::provisioning::{
    Ceiling, Destination, Packing, PackingRequest, PlannedNodeClaim, Provisioner, Refusal, check_min_values,
};
use crate::controllers::karpenter::{KarpenterSettings, Method};
use crate::objects::{Time, keys};

/// With fewer types to choose from, a spot node would be replaced again and again by ever less available types.
pub const SPOT_TYPES_NEEDED: usize = 15;

#[derive(Clone, Debug, PartialEq)]
pub enum Unconsolidatable {
    /// A running pod finds no place.
    PodUnschedulable(PodId),
    LandsOnStartingNode(PodId, NodeId),
    SeveralNodesNeeded(usize),
    Unpriced,
    /// It names the type that comes nearest, at the price by which it is judged.
    NothingCheaper(Option<(TypeId, Price)>),
    TooFewValues(Refusal),
    SpotToSpotOff,
    TooFewSpotTypes(usize),
    /// Its score under the Balanced policy.
    NotWorthIt(f64),
}

pub fn request<'a>(settings: &KarpenterSettings, method: Method, nodes: &'a [NodeId], now: Time) -> PackingRequest<'a> {
    let needs_settled_nodes = !method.rotates() && !settings.rules().unsettled_nodes_receive;
    PackingRequest {
        without: nodes,
        leaves_stuck_pods: method.rotates(),
        most_new_nodes: if method.rotates() { usize::MAX } else { 1 },
        settled_by: needs_settled_nodes.then_some(now),
        ..PackingRequest::at(now)
    }
}

/// What `cheaper_than` will ask of a replacement, at the least.
pub fn ceiling(cluster: &Cluster, settings: &KarpenterSettings, nodes: &[NodeId]) -> Ceiling {
    let removed = || nodes.iter().map(|&node| &cluster.nodes[node]);
    let is_all_spot = removed().all(|node| node.purchase.capacity_type == CapacityType::Spot);
    Ceiling {
        price: removed().map(|node| cluster.price_in_decisions(node)).sum(),
        allows_spot: !is_all_spot || (settings.spot_to_spot_consolidation && settings.rules().spot_to_spot),
    }
}

/// Whether every pod that was running has a place on an initialised node or on the replacement.
pub fn check_placements(
    cluster: &Cluster,
    method: Method,
    nodes: &[NodeId],
    packing: &Packing,
) -> Result<(), Unconsolidatable> {
    if let Some(&(pod, _)) = packing.failed.iter().find(|(pod, _)| cluster.pods[*pod].node.is_some()) {
        return Err(Unconsolidatable::PodUnschedulable(pod));
    }
    for &(pod, destination) in &packing.placed {
        if let Destination::ExistingNode(node) = destination
            && cluster.nodes[node].stage != Stage::Initialized
            && cluster.pods[pod].node.is_some_and(|home| nodes.contains(&home))
        {
            return Err(Unconsolidatable::LandsOnStartingNode(pod, node));
        }
    }
    match packing.planned.len() {
        needed @ 2.. if !method.rotates() => Err(Unconsolidatable::SeveralNodesNeeded(needed)),
        _ => Ok(()),
    }
}

pub fn judge(
    cluster: &Cluster,
    provisioner: &Provisioner,
    method: Method,
    nodes: &[NodeId],
    packing: &Packing,
) -> Result<Command, Unconsolidatable> {
    let settings = &provisioner.settings;
    if !(method.rotates() && settings.rules().forced_rotation) {
        check_placements(cluster, method, nodes, packing)?;
    }
    let options = match &packing.planned[..] {
        [only] if !method.rotates() => vec![cheaper_than(cluster, settings, nodes, only)?],
        all => all.to_vec(),
    };
    let launches = options
        .iter()
        .map(|planned| provisioner.launch(cluster, planned).ok_or(Unconsolidatable::NothingCheaper(None)));
    Ok(Command {
        method,
        nodes: nodes.to_vec(),
        launches: launches.collect::<Result<_, _>>()?,
        options: options.into_iter().next().map(|planned| planned.types),
        destinations: packing.destinations(),
    })
}

/// The planned node with only the types that save money.
fn cheaper_than(
    cluster: &Cluster,
    settings: &KarpenterSettings,
    nodes: &[NodeId],
    planned: &PlannedNodeClaim,
) -> Result<PlannedNodeClaim, Unconsolidatable> {
    let (catalog, removed) = (cluster.catalog_of(planned.pool), || nodes.iter().map(|&node| &cluster.nodes[node]));
    if settings.rules().needs_known_price && removed().any(|node| node.purchase.price.is_none()) {
        return Err(Unconsolidatable::Unpriced);
    }
    let price = removed().map(|node| cluster.price_in_decisions(node)).sum();
    let spot = Requirement::one_of([CapacityType::Spot.sym()]);
    let may_be_spot = planned.requirements.allows(*keys::CAPACITY_TYPE, CapacityType::Spot.sym());
    let spot_to_spot = may_be_spot && removed().all(|node| node.purchase.capacity_type == CapacityType::Spot);
    if spot_to_spot && !(settings.spot_to_spot_consolidation && settings.rules().spot_to_spot) {
        return Err(Unconsolidatable::SpotToSpotOff);
    }

    let mut node = planned.clone();
    if spot_to_spot {
        node.requirements.narrow(*keys::CAPACITY_TYPE, &spot);
    }
    node.types = below(cluster, &node, price)?;
    if spot_to_spot && nodes.len() == 1 {
        node.types = cheapest_spot_types(catalog, &node)?;
    }
    if may_be_spot {
        node.requirements.narrow(*keys::CAPACITY_TYPE, &spot);
    }
    // Replacing a node and its neighbours by its own type would only move pods that could have stayed.
    let is_left = |name| catalog.find(name).is_some_and(|kind| node.types.has(kind));
    let same_type = removed().filter(|old| nodes.len() > 1 && old.purchase.instance_type.is_some_and(is_left));
    if let Some(price) = same_type.map(|old| cluster.price_in_decisions(old)).min() {
        node.types = below(cluster, &node, price)?;
    }
    Ok(node)
}

/// The types whose worst price is under `limit`: the dearest offering of the capacity type that would be launched.
fn below(cluster: &Cluster, node: &PlannedNodeClaim, limit: Price) -> Result<TypeSet, Unconsolidatable> {
    let (catalog, PlannedNodeClaim { requirements, types, .. }) = (cluster.catalog_of(node.pool), node);
    let (mut undecided, mut cheaper) = (types.clone(), types.none());
    for capacity_type in CapacityType::ALL {
        let (mut offered, mut too_dear, mut guessed) = (types.none(), types.none(), types.none());
        for zonal in catalog.offerings_for(requirements).filter(|zonal| zonal.capacity_type == capacity_type) {
            offered.add_all(&zonal.available);
            guessed.add_all(&zonal.guessed);
            let one_by_one = || zonal.available.filtered(|kind| zonal.prices[kind] >= Some(limit));
            too_dear.add_all(&if cluster.plain { one_by_one() } else { zonal.at_or_above(limit) });
        }
        offered.keep_only(&undecided);
        undecided.remove_all(&offered);
        // Beside sure prices, a guessed one is no ground to replace a node.
        if !offered.is_subset(&guessed) {
            offered.remove_all(&guessed);
        }
        offered.remove_all(&too_dear);
        cheaper.add_all(&offered);
    }
    if cheaper.is_empty() {
        return Err(Unconsolidatable::NothingCheaper(None));
    }
    check_min_values(catalog, requirements, &cheaper).map_err(Unconsolidatable::TooFewValues)?;
    Ok(cheaper)
}

/// The type with the lowest worst price, to tell a planner how far off a saving is.
pub fn nearest_miss(catalog: &Catalog, planned: &PlannedNodeClaim) -> Option<(TypeId, Price)> {
    let worst = |kind| {
        let of =
            |wanted| catalog.offerings_for(&planned.requirements).filter(move |zonal| zonal.capacity_type == wanted);
        CapacityType::ALL.into_iter().find_map(|wanted| of(wanted).filter_map(|zonal| zonal.offer(kind)).max())
    };
    planned.types.iter().filter_map(|kind| Some((kind, worst(kind)?))).min_by_key(|entry| entry.1)
}

fn cheapest_spot_types(catalog: &Catalog, node: &PlannedNodeClaim) -> Result<TypeSet, Unconsolidatable> {
    let mut types: Vec<_> = node.types.iter().collect();
    if types.len() < SPOT_TYPES_NEEDED {
        return Err(Unconsolidatable::TooFewSpotTypes(types.len()));
    }
    types.sort_by_cached_key(|&kind| {
        catalog.offerings_for(&node.requirements).filter_map(|zonal| zonal.offer(kind)).min()
    });
    let mut kept = node.types.none();
    for (count, kind) in (1..).zip(types) {
        kept.set(kind, true);
        if count >= SPOT_TYPES_NEEDED && check_min_values(catalog, &node.requirements, &kept).is_ok() {
            break;
        }
    }
    Ok(kept)
}
