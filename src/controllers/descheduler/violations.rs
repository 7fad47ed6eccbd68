//! The plugins that look at one pod at a time: node affinity, node taints, anti-affinity and lifetime.
//!
//! Upstream: kubernetes-sigs/descheduler, `pkg/framework/plugins/removepodsviolatingnodeaffinity/node_affinity.go`,
//! `pkg/framework/plugins/removepodsviolatingnodetaints/node_taint.go`,
//! `pkg/framework/plugins/removepodsviolatinginterpodantiaffinity/pod_antiaffinity.go` and
//! `pkg/framework/plugins/podlifetime/pod_lifetime.go`.

use rustc_hash::FxHashMap;

use super::evictor::{Evictor, TargetNodes, fits};
use super::utilization::eviction_order;
use crate::cluster::{DomainId, NodeId, Phase, PlacementId, PodId, SelectionId, Term, TopologyKeyId};
use crate::objects::{Effect, Span, Sym, Taint};

fn evict_all(evictor: &mut Evictor, pods: impl IntoIterator<Item = PodId>) {
    for pod in pods {
        if evictor.passes_filters(pod) {
            evictor.evict(pod);
        }
    }
}

fn with_nodes<'a>(evictor: &Evictor<'a>) -> impl Iterator<Item = (PodId, NodeId)> + use<'a> {
    let cluster = evictor.cluster;
    evictor.selected_pods().filter_map(|pod| Some((pod, cluster.pods[pod].node?)))
}

pub fn node_affinity(evictor: &mut Evictor) {
    let (cluster, nodes) = (evictor.cluster, evictor.nodes);
    let anywhere = TargetNodes::new(nodes.to_vec());
    let mut best = FxHashMap::<PlacementId, u16>::default();
    for kind in &evictor.plugin.arguments.node_affinity_type {
        let violates = |&(pod, node): &(PodId, NodeId)| {
            let placement = cluster.shape_of(pod).placement;
            let verdicts = cluster.verdicts(placement);
            let is_misplaced = match kind.as_str() {
                "requiredDuringSchedulingIgnoredDuringExecution" => {
                    verdicts.placement.required().is_some() && !verdicts.on(node).affinity_met
                }
                // The best node need not have room, which is how a pod comes to be evicted for ever.
                "preferredDuringSchedulingIgnoredDuringExecution" => {
                    let highest = || nodes.iter().map(|&node| verdicts.on(node).preference).max().unwrap_or(0);
                    verdicts.on(node).preference < *best.entry(placement).or_insert_with(highest)
                }
                _ => false,
            };
            is_misplaced && (anywhere.has_other_place_for(cluster, pod) || fits(cluster, cluster.pods[pod].shape, node))
        };
        let pods: Vec<_> = with_nodes(evictor).filter(violates).map(|entry| entry.0).collect();
        evict_all(evictor, pods);
    }
}

pub fn node_taints(evictor: &mut Evictor) {
    let (cluster, arguments) = (evictor.cluster, &evictor.plugin.arguments);
    let lists = |names: &[Sym], taint: &Taint| {
        names.iter().any(|name| *name == taint.key || **name == format!("{}={}", taint.key, taint.value))
    };
    let counts = |taint: &&Taint| {
        (taint.effect == Effect::NoSchedule
            || (taint.effect == Effect::PreferNoSchedule && arguments.include_prefer_no_schedule))
            && !lists(&arguments.excluded_taints, taint)
            && arguments.included_taints.as_ref().is_none_or(|included| lists(included, taint))
    };
    let violates = |&(pod, node): &(PodId, NodeId)| {
        cluster
            .class_of(node)
            .taints
            .iter()
            .filter(counts)
            .any(|taint| !taint.is_tolerated_by(&cluster.shape_of(pod).spec().tolerations))
    };
    let pods = with_nodes(evictor).filter(violates).map(|entry| entry.0);
    evict_all(evictor, pods);
}

pub fn anti_affinity(evictor: &mut Evictor) {
    let (cluster, topology) = (evictor.cluster, &evictor.cluster.topology);
    let mut pods: Vec<_> = with_nodes(evictor).filter(|&(pod, _)| !evictor.was_evicted(pod)).collect();
    let mut keys = FxHashMap::<SelectionId, Vec<TopologyKeyId>>::default();
    for term in pods.iter().flat_map(|&(pod, _)| &cluster.shape_of(pod).anti_affinity) {
        let known = keys.entry(term.selection).or_default();
        known.extend((!known.contains(&term.topology_key)).then_some(term.topology_key));
    }
    let places = |pod: PodId, node: NodeId| {
        let selections = topology.selecting(cluster.pods[pod].shape).iter();
        let terms = selections.flat_map(|&selection| {
            keys.get(&selection).into_iter().flatten().map(move |&topology_key| Term { selection, topology_key })
        });
        terms.map(move |term| (term, topology.keys[term.topology_key].of_node[node]))
    };
    let mut counts = FxHashMap::<(Term, DomainId), i32>::default();
    pods.iter().flat_map(|&(pod, node)| places(pod, node)).for_each(|place| *counts.entry(place).or_default() += 1);

    pods.retain(|&(pod, _)| !cluster.shape_of(pod).anti_affinity.is_empty());
    pods.sort_by_cached_key(|&(pod, node)| (node, eviction_order(cluster, pod)));
    for (pod, node) in pods {
        let is_broken = |&term: &Term| {
            let (domain, itself) = (
                topology.keys[term.topology_key].of_node[node],
                topology.selects(term.selection, cluster.pods[pod].shape),
            );
            domain != DomainId::NONE && counts.get(&(term, domain)).is_some_and(|&count| count > i32::from(itself))
        };
        if cluster.shape_of(pod).anti_affinity.iter().any(is_broken)
            && evictor.passes_filters(pod)
            && evictor.evict(pod)
        {
            places(pod, node).for_each(|place| *counts.entry(place).or_default() -= 1);
        }
    }
}

pub fn lifetime(evictor: &mut Evictor) {
    let (cluster, arguments, now) = (evictor.cluster, &evictor.plugin.arguments, evictor.now);
    let is_due = |&id: &PodId| {
        let (pod, owner) = (&cluster.pods[id], cluster.shape_of(id).blueprint.owner.as_ref());
        let phase = if pod.phase == Phase::Pending { "Pending" } else { "Running" };
        arguments
            .max_pod_life_time_seconds
            .is_none_or(|limit| (now - pod.created).rough() > Span::seconds(limit.into()))
            && (arguments.states.is_empty() || arguments.states.iter().any(|&state| state == phase))
            && arguments.owner_kinds.admits(owner.map(|owner| owner.kind).unwrap_or_default())
    };
    let mut pods: Vec<_> = evictor.selected_pods().filter(is_due).collect();
    pods.sort_by_key(|&pod| cluster.pods[pod].created);
    evict_all(evictor, pods);
}
