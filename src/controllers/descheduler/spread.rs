//! RemovePodsViolatingTopologySpreadConstraint.
//!
//! Upstream: kubernetes-sigs/descheduler,
//! `pkg/framework/plugins/removepodsviolatingtopologyspreadconstraint/topologyspreadconstraint.go`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::evictor::{Evictor, TargetNodes};
use crate::cluster::{Cluster, DomainId, Inclusion, NodeId, PlacementId, PodId, SelectionId, Spread, TopologyKeyId};
use crate::objects::WhenUnsatisfiable;

/// Upstream's sort calls equal pods less than each other. That keeps a short list node by node and scrambles a
/// longer one, so that evictions from a large domain seldom empty a node.
const KEPT_IN_ORDER: usize = 12;

/// The eligible nodes of each domain.
type Eligible = BTreeMap<DomainId, Vec<NodeId>>;

pub fn run(evictor: &mut Evictor) {
    let (cluster, kinds) = (evictor.cluster, &evictor.plugin.arguments.constraints);
    let is_wanted = |spread: &&Spread| match spread.hard {
        true => kinds.is_empty() || kinds.contains(&WhenUnsatisfiable::DoNotSchedule),
        false => kinds.contains(&WhenUnsatisfiable::ScheduleAnyway),
    };
    // Only evictable pods are counted, so protected ones can hide a skew or fake one.
    let pods: Vec<_> =
        evictor.selected_pods().filter(|&pod| evictor.is_evictable(pod) && cluster.pods[pod].is_active()).collect();
    let mut constraints = IndexSet::<(Spread, PlacementId), FxBuildHasher>::default();
    for shape in pods.iter().map(|&pod| cluster.shape_of(pod)) {
        constraints.extend(shape.spreads.iter().filter(is_wanted).map(|&spread| (spread, shape.placement)));
    }
    let mut members: FxHashMap<SelectionId, Vec<PodId>> =
        constraints.iter().map(|(spread, _)| (spread.term.selection, Vec::new())).collect();
    for &pod in &pods {
        for selection in cluster.topology.selecting(cluster.pods[pod].shape) {
            if let Some(members) = members.get_mut(selection) {
                members.push(pod);
            }
        }
    }

    let mut eligible = FxHashMap::<(TopologyKeyId, PlacementId, Inclusion), Eligible>::default();
    let mut victims = IndexSet::<PodId, FxBuildHasher>::default();
    for (spread, placement) in constraints {
        let key = (spread.term.topology_key, placement, spread.inclusion);
        let eligible = eligible.entry(key).or_insert_with(|| eligible_nodes(evictor, key));
        victims.extend(balance(evictor, &spread, eligible, &members[&spread.term.selection]));
    }
    let mut victims = Vec::from_iter(victims);
    evictor.shuffle(&mut victims);
    for pod in victims {
        if evictor.passes_pre_eviction_filter(pod) {
            evictor.evict(pod);
        }
    }
}

fn eligible_nodes(
    evictor: &Evictor,
    (topology_key, placement, inclusion): (TopologyKeyId, PlacementId, Inclusion),
) -> Eligible {
    let (topology_key, verdicts) = (&evictor.cluster.topology.keys[topology_key], evictor.cluster.verdicts(placement));
    let mut eligible = Eligible::new();
    for &node in evictor.nodes.iter().filter(|&&node| verdicts.on(node).is_counted(inclusion)) {
        eligible.entry(topology_key.of_node[node]).or_default().push(node);
    }
    eligible.remove(&DomainId::NONE);
    eligible
}

fn balance(evictor: &Evictor, spread: &Spread, eligible: &Eligible, pods: &[PodId]) -> Vec<PodId> {
    let (cluster, max_skew) = (evictor.cluster, spread.max_skew as usize);
    let topology_key = &cluster.topology.keys[spread.term.topology_key];
    let mut occupied = BTreeMap::<DomainId, Vec<PodId>>::new();
    for (&pod, node) in pods.iter().filter_map(|pod| Some((pod, cluster.pods[*pod].node?))) {
        occupied.entry(topology_key.of_node[node]).or_default().push(pod);
    }
    occupied.remove(&DomainId::NONE);
    let empty = eligible.len() - occupied.keys().filter(|domain| eligible.contains_key(domain)).count();
    let sizes = || occupied.values().map(Vec::len);
    if sizes().max().unwrap_or(0) - sizes().min().filter(|_| empty == 0).unwrap_or(0) <= max_skew {
        return Vec::new();
    }

    let mean = sizes().sum::<usize>() as f64 / (occupied.len() + empty) as f64;
    let is_below = |domain| (occupied.get(domain).map_or(0, Vec::len) as f64) < mean;
    let targets = TargetNodes::new(
        eligible.iter().filter(|entry| is_below(entry.0)).flat_map(|entry| entry.1).copied().collect(),
    );
    let mut domains: Vec<_> = std::iter::repeat_n(Vec::new(), empty).chain(occupied.into_values()).collect();
    domains.sort_by_key(Vec::len);
    domains.iter_mut().filter(|pods| pods.len() > KEPT_IN_ORDER).for_each(|pods| evictor.shuffle(pods));
    domains.iter_mut().for_each(|pods| pods.sort_by_key(|&pod| leaving_order(cluster, pod)));

    let (mut victims, mut low, mut high) = (Vec::new(), 0, domains.len() - 1);
    while low < high {
        high -= usize::from(domains[high].len() as f64 <= mean);
        let (small, large) = (domains[low].len() as f64, domains[high].len() as f64);
        let moving =
            (large - mean).ceil().min((mean - small).ceil()).min(((large - small - max_skew as f64) / 2.0).ceil());
        if moving <= 0.0 {
            low += 1;
            continue;
        }
        domains[high].sort_by_cached_key(|&pod| !targets.has_other_place_for(cluster, pod));
        let moved: Vec<_> = domains[high].drain(..moving as usize).collect();
        let must_fit = evictor.plugin.arguments.topology_balance_node_fit.unwrap_or(true);
        victims.extend(moved.iter().filter(|&&pod| !must_fit || targets.has_other_place_for(cluster, pod)));
        domains[low].extend(moved);
    }
    victims
}

/// Pods that are free to go anywhere first; then, as v0.36 has it, the highest priority.
fn leaving_order(cluster: &Cluster, pod: PodId) -> impl Ord + use<> {
    let shape = cluster.shape_of(pod);
    let selects_nodes = !shape.spec().node_selector.is_empty() || shape.spec().node_affinity().is_some();
    (selects_nodes, Reverse(shape.priority))
}
