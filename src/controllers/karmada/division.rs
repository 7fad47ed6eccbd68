//! Gives a binding's replicas to the selected clusters.
//!
//! Upstream: karmada-io/karmada, `pkg/scheduler/core/assignment.go`, `pkg/scheduler/core/division_algorithm.go` and
//! `pkg/util/helper/webstermethod.go`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::FeasibleCluster;
use crate::cluster::karmada::BindingFailure;
use crate::objects::Sym;
use crate::objects::karmada::{Binding, Placement, Share, Strategy};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ClusterWeight {
    name: Sym,
    weight: i64,
}

/// Whether the binding has one count of replicas to give out. Any other goes whole to every selected cluster.
fn has_replicas(binding: &Binding) -> bool {
    binding.spec.is_workload() && binding.spec.components.len() <= 1
}

pub fn assign(
    selected: &[FeasibleCluster],
    binding: &Binding,
    placement: &Placement,
) -> Result<Vec<Share>, BindingFailure> {
    if !has_replicas(binding) {
        return Ok(selected.iter().map(|cluster| Share { name: cluster.member.name, replicas: 0 }).collect());
    }
    divide(selected, binding.spec.replicas, binding, placement)
}

/// With overflow affinities, each tier of clusters is filled before the next gets a replica.
pub fn assign_by_tier(
    selected: &[FeasibleCluster],
    binding: &Binding,
    placement: &Placement,
) -> Result<Vec<Share>, BindingFailure> {
    if !has_replicas(binding) {
        return assign(selected, binding, placement);
    }
    let (mut tiers, mut shares, mut left) = (BTreeMap::<usize, Vec<_>>::new(), Vec::new(), binding.spec.replicas);
    for cluster in selected {
        tiers.entry(cluster.tier).or_default().push(*cluster);
    }
    for tier in tiers.values() {
        let replicas = tier.iter().map(FeasibleCluster::available).sum::<i64>().min(left.into()) as u32;
        shares.extend(divide(tier, replicas, binding, placement)?);
        left -= replicas;
        if left == 0 {
            return Ok(shares);
        }
    }
    Err(BindingFailure::Unschedulable {
        available: (binding.spec.replicas - left).into(),
        needed: binding.spec.replicas.into(),
    })
}

fn divide(
    clusters: &[FeasibleCluster],
    replicas: u32,
    binding: &Binding,
    placement: &Placement,
) -> Result<Vec<Share>, BindingFailure> {
    let by = |weigh: &dyn Fn(&FeasibleCluster) -> i64| {
        clusters
            .iter()
            .map(|cluster| ClusterWeight { name: cluster.member.name, weight: weigh(cluster) })
            .collect::<Vec<_>>()
    };

    let mut shares = match placement.strategy() {
        Strategy::Unknown => return Err(BindingFailure::UnknownStrategy),
        Strategy::Duplicated => clusters.iter().map(|cluster| Share { name: cluster.member.name, replicas }).collect(),
        Strategy::StaticWeights => {
            let rules = placement.weights().map_or(&[][..], |weights| &weights.static_weight_list);
            let weights = by(&|cluster| {
                let matching = rules
                    .iter()
                    .filter(|rule| rule.target_cluster.mismatch(cluster.member.name, &cluster.member.object).is_none());
                matching.map(|rule| rule.weight.into()).max().unwrap_or(0)
            });
            webster(
                if weights.iter().all(|cluster| cluster.weight == 0) { by(&|_| 1) } else { weights },
                replicas,
                binding,
            )
        }
        strategy => {
            let is_selected = |share: &&Share| clusters.iter().any(|cluster| cluster.member.name == share.name);
            let earlier: Vec<_> = binding.spec.clusters.iter().filter(is_selected).copied().collect();
            let assigned: i64 = earlier.iter().map(|share| i64::from(share.replicas)).sum();
            let (kept, mut weights, count) = match i64::from(replicas) - assigned {
                _ if binding.is_fresh() => (Vec::new(), by(&|cluster| cluster.available()), replicas),
                ..0 => (
                    Vec::new(),
                    earlier
                        .iter()
                        .map(|share| ClusterWeight { name: share.name, weight: share.replicas.into() })
                        .collect(),
                    replicas,
                ),
                0 => return Ok(earlier.into_iter().filter(|share| share.replicas > 0).collect()),
                more => (earlier, by(&|cluster| cluster.room), more as u32),
            };
            let available = weights.iter().map(|cluster| cluster.weight).sum();
            if available < count.into() {
                return Err(BindingFailure::Unschedulable { available, needed: count.into() });
            }
            if strategy == Strategy::Aggregated {
                let is_in_use = |name| kept.iter().any(|share: &Share| share.name == name && share.replicas > 0);
                weights.sort_by_key(|&ClusterWeight { name, weight }| (!is_in_use(name), Reverse(weight)));
                let mut sum = 0;
                weights.retain(|cluster| {
                    sum += cluster.weight;
                    sum - cluster.weight < count.into()
                });
            }
            let mut totals = BTreeMap::<Sym, u32>::new();
            for share in kept.into_iter().chain(webster(weights, count, binding)) {
                *totals.entry(share.name).or_default() += share.replicas;
            }
            totals.into_iter().map(|(name, replicas)| Share { name, replicas }).collect()
        }
    };
    shares.retain(|share: &Share| share.replicas > 0);
    Ok(shares)
}

/// Each replica in turn goes to the largest weight / (2 × given + 1); ties to fewer given, then by name.
fn webster(mut weights: Vec<ClusterWeight>, replicas: u32, binding: &Binding) -> Vec<Share> {
    // Upstream lets a hash of the workload's uid decide from which end of the alphabet ties are won.
    let last_name_first = binding.spec.resource.uid.1;
    weights.sort_unstable();
    // The bits of a float that is not negative sort as it does.
    let claim = |at: usize, given: u32| {
        let quotient = weights[at].weight as f64 / (2.0 * f64::from(given) + 1.0);
        (quotient.to_bits(), Reverse(given), if last_name_first { at } else { weights.len() - at }, at)
    };
    let mut claims: BinaryHeap<_> = (0..weights.len()).map(|at| claim(at, 0)).collect();
    let mut shares: Vec<_> = weights.iter().map(|cluster| Share { name: cluster.name, replicas: 0 }).collect();
    for _ in 0..replicas {
        let Some(mut best) = claims.peek_mut() else { break };
        let (.., at) = *best;
        shares[at].replicas += 1;
        *best = claim(at, shares[at].replicas);
    }
    shares
}
