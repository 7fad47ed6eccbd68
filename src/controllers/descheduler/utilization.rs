//! LowNodeUtilization and HighNodeUtilization.
//!
//! Upstream: kubernetes-sigs/descheduler, `pkg/framework/plugins/nodeutilization/lownodeutilization.go`,
//! `pkg/framework/plugins/nodeutilization/highnodeutilization.go` and
//! `pkg/framework/plugins/nodeutilization/nodeutilization.go`.

use super::evictor::Evictor;
use super::policy::DeschedulerPlugin;
use crate::cluster::{Cluster, NodeId, PodId, Resources};
use crate::objects::{PodSpec, Sym, SymMap, keys};

type Percentages = SymMap<f64>;

fn used_percent(cluster: &Cluster, node: NodeId, resource: Sym) -> f64 {
    let node = &cluster.nodes[node];
    match node.allocatable.get(resource) {
        0 => 0.0,
        allocatable => (node.allocated.requested.get(resource) as f64 / allocatable as f64 * 100.0).clamp(0.0, 100.0),
    }
}

/// How much of each tracked resource a node may use.
fn cap(cluster: &Cluster, node: NodeId, tracked: &[Sym], targets: &Percentages) -> Resources {
    let mut cap = Resources::default();
    for &name in tracked {
        let allocatable = cluster.nodes[node].allocatable.get(name);
        cap.set(name, targets.get(name).map_or(allocatable, |percent| (percent * 0.01 * allocatable as f64) as i64));
    }
    cap
}

/// The thresholds below which a node is underused and above which it is overused.
fn thresholds(evictor: &Evictor) -> (Percentages, Percentages) {
    let arguments = &evictor.plugin.arguments;
    if evictor.plugin.strategy == DeschedulerPlugin::HighNodeUtilization {
        return (arguments.thresholds.clone(), Percentages::default());
    }
    let around_mean = |written: &Percentages, sign: f64| {
        let mean = |name| {
            evictor.nodes.iter().map(|&node| used_percent(evictor.cluster, node, name)).sum::<f64>()
                / evictor.nodes.len() as f64
        };
        let shifted = |(name, by): (Sym, f64)| (name, (mean(name) + sign * by).clamp(0.0, 100.0));
        if arguments.use_deviation_thresholds { written.iter().map(shifted).collect() } else { written.clone() }
    };
    (around_mean(&arguments.thresholds, -1.0), around_mean(&arguments.target_thresholds, 1.0))
}

pub fn run(evictor: &mut Evictor) {
    let (cluster, arguments) = (evictor.cluster, &evictor.plugin.arguments);
    let spreads_out = evictor.plugin.strategy == DeschedulerPlugin::LowNodeUtilization;
    let (low, high) = thresholds(evictor);
    let mut tracked = vec![*keys::CPU, *keys::MEMORY, *keys::PODS];
    tracked.extend(
        low.iter().map(|entry| entry.0).filter(|name| ![*keys::CPU, *keys::MEMORY, *keys::PODS].contains(name)),
    );

    let is_open = |node: &NodeId| !cluster.class_of(*node).cordoned;
    let is_under = |&node: &NodeId| {
        low.iter().all(|(name, limit)| used_percent(cluster, node, name) <= limit) && (!spreads_out || is_open(&node))
    };
    let is_over = |&node: &NodeId| high.iter().any(|(name, limit)| used_percent(cluster, node, name) > limit);
    let (under, others): (Vec<_>, Vec<_>) = evictor.nodes.iter().copied().partition(is_under);
    if under.len() <= arguments.number_of_nodes {
        return;
    }
    let (mut sources, destinations): (Vec<_>, Vec<_>) = match spreads_out {
        true => (others.into_iter().filter(is_over).collect(), under),
        false => (under, others.into_iter().filter(is_open).collect()),
    };
    let fullness = |node: NodeId| {
        tracked.iter().map(|&name| i128::from(cluster.nodes[node].allocated.requested.get(name))).sum::<i128>()
    };
    sources.sort_by_key(|&node| if spreads_out { -fullness(node) } else { fullness(node) });

    let mut room = Resources::default();
    destinations
        .iter()
        .for_each(|&node| room += &cap(cluster, node, &tracked, &high).minus(&cluster.nodes[node].allocated.requested));
    for node in sources {
        let mut left = cap(cluster, node, &tracked, &high).minus(&cluster.nodes[node].allocated.requested);
        let mut allowed = arguments.eviction_limits.node.filter(|_| spreads_out).unwrap_or(u32::MAX);
        for pod in candidates(evictor, node) {
            let is_relieved = spreads_out && tracked.iter().all(|&name| left.get(name) >= 0);
            if is_relieved || allowed == 0 || tracked.iter().any(|&name| room.get(name) <= 0) {
                break;
            }
            let shape = cluster.shape_of(pod);
            let is_excluded = arguments.evictable_namespaces.exclude.contains(&shape.blueprint.namespace);
            let has_destination = destinations.iter().any(|&to| tolerates_all(cluster, shape.spec(), to));
            if !is_excluded && has_destination && evictor.passes_pre_eviction_filter(pod) && evictor.evict(pod) {
                left += &shape.requests;
                room -= &shape.requests;
                allowed -= 1;
            }
        }
    }
}

fn candidates(evictor: &Evictor, node: NodeId) -> Vec<PodId> {
    let (cluster, arguments) = (evictor.cluster, &evictor.plugin.arguments);
    let only_thresholding = arguments.eviction_modes.iter().any(|&mode| mode == "OnlyThresholdingResources");
    let asks = |pod| {
        arguments.thresholds.iter().any(|(name, _)| name != *keys::PODS && cluster.shape_of(pod).requests.get(name) > 0)
    };
    let mut pods: Vec<_> =
        evictor.pods_on(node).filter(|&pod| evictor.is_evictable(pod) && (!only_thresholding || asks(pod))).collect();
    pods.sort_by_cached_key(|&pod| eviction_order(cluster, pod));
    pods
}

/// Upstream also wants at least as many tolerations as taints.
fn tolerates_all(cluster: &Cluster, spec: &PodSpec, node: NodeId) -> bool {
    let taints = &cluster.class_of(node).taints;
    spec.tolerations.len() >= taints.len() && taints.iter().all(|taint| taint.is_tolerated_by(&spec.tolerations))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Qos {
    BestEffort,
    Burstable,
    Guaranteed,
}

/// The least is evicted first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct EvictionOrder {
    priority: i32,
    qos: Qos,
    prefers_no_eviction: bool,
}

pub fn eviction_order(cluster: &Cluster, pod: PodId) -> EvictionOrder {
    let shape = cluster.shape_of(pod);
    let amounts = shape.spec().all_containers().flat_map(|container| {
        let set = |list: &crate::objects::ResourceList, name| list.get(name).filter(|amount| amount.milli() > 0);
        [*keys::CPU, *keys::MEMORY]
            .map(|name| (set(&container.resources.requests, name), set(&container.resources.limits, name)))
    });
    let amounts: Vec<_> = amounts.collect();
    let qos = if amounts.iter().all(|&amount| amount == (None, None)) {
        Qos::BestEffort
    } else if amounts.iter().all(|(request, limit)| limit.is_some() && request == limit) {
        Qos::Guaranteed
    } else {
        Qos::Burstable
    };
    let prefers_no_eviction = shape.blueprint.annotation(|all| all.prefer_no_eviction).is_some();
    EvictionOrder { priority: shape.priority, qos, prefers_no_eviction }
}
