//! The scores, with upstream's arithmetic: where it truncates, and in which order floats are combined.
//!
//! Upstream: kubernetes/kubernetes, `pkg/scheduler/framework/plugins/noderesources/fit.go`,
//! `pkg/scheduler/framework/plugins/noderesources/balanced_allocation.go`,
//! `pkg/scheduler/framework/plugins/podtopologyspread/scoring.go` and
//! `pkg/scheduler/framework/plugins/interpodaffinity/scoring.go`.

use super::filter::Filter;
use super::profile::Plugin;
use super::topology::{has_keys, spread_counts};
use crate::cluster::{DomainId, Id, NodeId, Pull, Tally, TopologyKeyId};
use crate::objects::scheduler::StrategyKind;
use crate::objects::{Sym, keys};

/// Writes a score from 0 to 100 for each node; false if it has nothing to say.
type Scorer = fn(&Filter, &[NodeId], &mut [i64]) -> bool;

/// These look at one node at a time, and at nothing of the pod but its requests.
const BY_LOAD: [(Plugin, Scorer); 2] =
    [(Plugin::NodeResourcesFit, resources_fit), (Plugin::NodeResourcesBalancedAllocation, balance)];

const OTHERS: [(Plugin, Scorer); 5] = [
    (Plugin::TaintToleration, taints),
    (Plugin::NodeAffinity, node_affinity),
    (Plugin::PodTopologySpread, spread),
    (Plugin::InterPodAffinity, pod_affinity),
    (Plugin::ImageLocality, images),
];

pub fn by_load(filter: &Filter, nodes: &[NodeId]) -> Vec<i64> {
    add(&BY_LOAD, filter, nodes, vec![0; nodes.len()], |_, _, _| {})
}

/// Each node's total, from its score by load. Without soft taints all get the same for those, so they are left out.
pub fn complete(filter: &Filter, nodes: &[NodeId], by_load: Vec<i64>) -> Vec<i64> {
    add(&OTHERS[usize::from(!filter.cluster.has_soft_taints)..], filter, nodes, by_load, |_, _, _| {})
}

/// Each node's total. `observe` is shown every plugin's weight and scores.
pub fn totals(filter: &Filter, nodes: &[NodeId], observe: impl FnMut(Plugin, i64, &[i64])) -> Vec<i64> {
    add(&[&BY_LOAD[..], &OTHERS].concat(), filter, nodes, vec![0; nodes.len()], observe)
}

fn add(
    scorers: &[(Plugin, Scorer)],
    filter: &Filter,
    nodes: &[NodeId],
    mut totals: Vec<i64>,
    mut observe: impl FnMut(Plugin, i64, &[i64]),
) -> Vec<i64> {
    let mut scores = vec![0; nodes.len()];
    for &(plugin, scorer) in scorers {
        let weight = filter.profile.weight(plugin);
        if weight > 0 && scorer(filter, nodes, &mut scores) {
            totals.iter_mut().zip(&scores).for_each(|(total, score)| *total += weight * score);
            observe(plugin, weight, &scores);
        }
    }
    totals
}

#[inline]
fn fill(scores: &mut [i64], nodes: &[NodeId], mut of: impl FnMut(NodeId) -> i64) {
    scores.iter_mut().zip(nodes).for_each(|(score, &node)| *score = of(node));
}

/// `100 * part / whole`, truncated. A float division is exact for these magnitudes, and much quicker.
#[inline]
fn percent(part: i64, whole: i64) -> i64 {
    if whole < 1 << 45 { ((part * 100) as f64 / whole as f64) as i64 } else { part * 100 / whole }
}

fn scale_to_highest(scores: &mut [i64]) {
    if let Some(highest @ 1..) = scores.iter().copied().max() {
        scores.iter_mut().for_each(|score| *score = percent(*score, highest));
    }
}

fn taints(filter: &Filter, nodes: &[NodeId], scores: &mut [i64]) -> bool {
    fill(scores, nodes, |node| filter.verdicts.on(node).soft_taints.into());
    scale_to_highest(scores);
    scores.iter_mut().for_each(|score| *score = 100 - *score);
    true
}

fn node_affinity(filter: &Filter, nodes: &[NodeId], scores: &mut [i64]) -> bool {
    if filter.verdicts.placement.affinity.preferred.is_empty() {
        return false;
    }
    fill(scores, nodes, |node| filter.verdicts.on(node).preference.into());
    scale_to_highest(scores);
    true
}

/// What a container without a request for CPU or memory counts as.
#[derive(Clone, Copy, PartialEq)]
enum MissingRequest {
    Default,
    Zero,
}

/// A resource's allocatable amount and its use with the pod there; `None` if it is not to be scored.
fn allocated(filter: &Filter, node: NodeId, name: Sym, missing: MissingRequest) -> Option<(i64, i64)> {
    let (node, shape) = (&filter.cluster.nodes[node], filter.shape);
    let asked = shape.requests.get(name);
    let used = match [*keys::CPU, *keys::MEMORY].iter().position(|&usual| usual == name) {
        Some(at) if missing == MissingRequest::Default => node.allocated.scored[at] + shape.scored_incoming[at],
        None if name == *keys::PODS || (asked == 0 && name != *keys::EPHEMERAL_STORAGE) => return None,
        _ => node.allocated.requested.get(name) + asked,
    };
    Some((node.allocatable.get(name), used)).filter(|allocated| allocated.0 > 0)
}

fn resources_fit(filter: &Filter, nodes: &[NodeId], scores: &mut [i64]) -> bool {
    let profile = filter.profile;
    let in_general = |node| {
        let score = |(allocatable, used): (i64, i64)| match profile.strategy {
            StrategyKind::LeastAllocated => percent((allocatable - used).max(0), allocatable),
            StrategyKind::MostAllocated => percent(used.min(allocatable), allocatable),
            StrategyKind::RequestedToCapacityRatio => {
                along(&profile.ratio_shape, percent(used.min(allocatable), allocatable))
            }
        };
        let by_ratio = profile.strategy == StrategyKind::RequestedToCapacityRatio;
        let scored = profile.fit_resources.iter().filter_map(|&(name, weight)| {
            Some((score(allocated(filter, node, name, MissingRequest::Default)?), weight))
        });
        let counted = scored.filter(|&(score, _)| score > 0 || !by_ratio);
        let (sum, weights) =
            counted.fold((0, 0), |(sum, weights), (score, weight)| (sum + score * weight, weights + weight));
        (sum + if by_ratio { weights / 2 } else { 0 }).checked_div(weights).unwrap_or(0)
    };
    let is_default = profile.strategy == StrategyKind::LeastAllocated
        && profile.fit_resources == [(*keys::CPU, 1), (*keys::MEMORY, 1)];
    let (loads, asked, quick) =
        (&filter.cluster.loads, filter.shape.scored_incoming, is_default && !filter.cluster.plain);
    fill(scores, nodes, |node| {
        let load = &loads[node];
        let free =
            |at: usize| percent((load.allocatable[at] - load.scored[at] - asked[at]).max(0), load.allocatable[at]);
        if quick && load.allocatable[0] > 0 && load.allocatable[1] > 0 {
            (free(0) + free(1)) >> 1
        } else {
            in_general(node)
        }
    });
    true
}

/// The broken line through `points`, flat beyond its ends.
fn along(points: &[(i64, i64)], x: i64) -> i64 {
    match points.iter().position(|point| x <= point.0) {
        None => points.last().map_or(0, |point| point.1),
        Some(0) => points[0].1,
        Some(at) => {
            let (from, to) = (points[at - 1], points[at]);
            from.1 + (to.1 - from.1) * (x - from.0) / (to.0 - from.0)
        }
    }
}

fn balance(filter: &Filter, nodes: &[NodeId], scores: &mut [i64]) -> bool {
    let (names, requests) = (&filter.profile.balanced_resources, &filter.shape.requests);
    if names.iter().all(|&name| requests.get(name) == 0) {
        return false;
    }
    let share = |allocatable: i64, used: i64| (used as f64 / allocatable as f64).min(1.0);
    let in_general = |node| {
        let shares: Vec<_> = names
            .iter()
            .filter_map(|&name| allocated(filter, node, name, MissingRequest::Zero))
            .map(|(all, used)| share(all, used))
            .collect();
        match shares[..] {
            [] | [_] => 0.0,
            [a, b] => ((a - b) / 2.0).abs(),
            _ => {
                let mean = shares.iter().sum::<f64>() / shares.len() as f64;
                (shares.iter().map(|share| (share - mean) * (share - mean)).sum::<f64>() / shares.len() as f64).sqrt()
            }
        }
    };
    let (loads, quick) = (&filter.cluster.loads, names[..] == [*keys::CPU, *keys::MEMORY] && !filter.cluster.plain);
    fill(scores, nodes, |node| {
        let load = &loads[node];
        let of = |at: usize, asked| share(load.allocatable[at], load.requested[at] + asked);
        let deviation = match quick && load.allocatable[0] > 0 && load.allocatable[1] > 0 {
            true => ((of(0, requests.cpu) - of(1, requests.memory)) / 2.0).abs(),
            false => in_general(node),
        };
        ((1.0 - deviation) * 100.0) as i64
    });
    true
}

fn spread(filter: &Filter, nodes: &[NodeId], scores: &mut [i64]) -> bool {
    const LEFT_OUT: i64 = -1;
    let (cluster, soft) = (filter.cluster, || filter.spreads.iter().filter(|spread| !spread.hard));
    if soft().next().is_none() {
        return false;
    }
    let lenient = filter.shape.spreads.is_empty() && filter.profile.built_in_defaults;
    let needed: Vec<_> = soft().filter(|_| !lenient).map(|spread| spread.term.topology_key).collect();
    fill(scores, nodes, |node| if has_keys(cluster, node, &needed) { 0 } else { LEFT_OUT });

    let mut raw = vec![0.0; nodes.len()];
    for spread in soft() {
        let topology_key = &cluster.topology.keys[spread.term.topology_key];
        let scored = || {
            nodes.iter().zip(&*scores).filter(|entry| *entry.1 != LEFT_OUT).map(|entry| topology_key.of_node[*entry.0])
        };
        let size = if spread.term.topology_key == TopologyKeyId::HOSTNAME {
            scored().count()
        } else {
            let mut seen = vec![false; topology_key.nodes.len()];
            scored().for_each(|domain| seen[domain.index()] = true);
            seen.into_iter().filter(|&seen| seen).count()
        };
        let counts = spread_counts(cluster, filter.verdicts, spread, &needed);
        let (weight, slack) = (libm::log((size + 2) as f64), f64::from(spread.max_skew - 1));
        for (sum, domain) in raw.iter_mut().zip(nodes.iter().map(|&node| topology_key.of_node[node])) {
            if domain != DomainId::NONE {
                *sum += f64::from(counts[domain]) * weight + slack;
            }
        }
    }
    let (mut lowest, mut highest) = (i64::MAX, 0);
    for (score, raw) in scores.iter_mut().zip(raw).filter(|entry| *entry.0 != LEFT_OUT) {
        *score = (raw + 0.5) as i64;
        (lowest, highest) = (lowest.min(*score), highest.max(*score));
    }
    for score in scores {
        *score = match *score {
            LEFT_OUT => 0,
            _ if highest == 0 => 100,
            raw => percent(highest + lowest - raw, highest),
        };
    }
    true
}

fn pod_affinity(filter: &Filter, nodes: &[NodeId], scores: &mut [i64]) -> bool {
    let (topology, profile) = (&filter.cluster.topology, filter.profile);
    if profile.ignores_preferences_of_others && filter.shape.preferred.is_empty() {
        return false;
    }
    let own = filter
        .shape
        .preferred
        .iter()
        .map(|(weight, term)| (i64::from(*weight), term.topology_key, &topology.selections[term.selection].pods));
    let theirs = topology.carried_towards(filter.cluster.pods[filter.pod].shape).map(|(_, carried)| {
        let weight = match carried.pull {
            Pull::Required => profile.hard_affinity_weight,
            Pull::Preferred(weight) => weight.into(),
            Pull::Repelled => 0,
        };
        (weight, carried.term.topology_key, &carried.carriers)
    });
    let pulls: Vec<(i64, TopologyKeyId, &Tally)> =
        own.chain(theirs).filter(|pull| pull.0 != 0 && !pull.2.is_empty()).collect();
    if pulls.is_empty() {
        return false;
    }
    scores.fill(0);
    for (weight, topology_key, tally) in pulls {
        let topology_key = &topology.keys[topology_key];
        let mut counts = vec![0; topology_key.nodes.len()];
        tally.nodes().for_each(|(node, count)| counts[topology_key.of_node[node].index()] += count.all());
        counts[DomainId::NONE.index()] = 0;
        scores
            .iter_mut()
            .zip(nodes)
            .for_each(|(score, &node)| *score += weight * i64::from(counts[topology_key.of_node[node].index()]));
    }
    let (lowest, highest) =
        scores.iter().fold((i64::MAX, i64::MIN), |(low, high), &score| (low.min(score), high.max(score)));
    for score in scores {
        *score =
            if highest > lowest { (100.0 * ((*score - lowest) as f64 / (highest - lowest) as f64)) as i64 } else { 0 };
    }
    true
}

fn images(filter: &Filter, nodes: &[NodeId], scores: &mut [i64]) -> bool {
    let cluster = filter.cluster;
    if cluster.image_spread.is_empty() {
        return false;
    }
    let all_nodes = f64::from(cluster.topology.keys[TopologyKeyId::ZONE].nodes.values().sum::<u32>());
    let containers = || filter.shape.spec().all_containers();
    let tagged = |image: Sym| match image.rfind(':') > image.rfind('/') {
        true => image,
        false => Sym::new(&format!("{image}:latest")),
    };
    let spread_of = |image| Some((image, f64::from(*cluster.image_spread.get(&image)?) / all_nodes));
    let wanted: Vec<_> = containers().filter_map(|container| spread_of(tagged(container.image))).collect();
    if wanted.is_empty() {
        return false;
    }
    let (lowest, highest) = (23 << 20, (1000 << 20) * containers().count() as i64);
    fill(scores, nodes, |node| {
        let held = |&(image, spread): &(Sym, f64)| {
            cluster.nodes[node].images.iter().find(|own| own.0 == image).map_or(0, |own| (own.1 as f64 * spread) as i64)
        };
        percent(wanted.iter().map(held).fold(0, i64::saturating_add).clamp(lowest, highest) - lowest, highest - lowest)
    });
    true
}
