//! Gives a binding's replicas to the selected clusters.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::Candidate;
use crate::cluster::karmada::BindingFailure;
use crate::objects::Sym;
use crate::objects::karmada::{Binding, Placement, Share, Strategy};

type Weights = Vec<(Sym, i64)>;

pub fn assign(
    selected: &[Candidate],
    binding: &Binding,
    placement: &Placement,
    overflows: bool,
) -> Result<Vec<Share>, BindingFailure> {
    if !binding.spec.is_workload() || binding.spec.components.len() > 1 {
        return Ok(selected.iter().map(|it| Share { name: it.member.name, replicas: 0 }).collect());
    } else if !overflows {
        return divide(selected, binding.spec.replicas, binding, placement);
    }
    let (mut tiers, mut shares, mut left) = (BTreeMap::<usize, Vec<_>>::new(), Vec::new(), binding.spec.replicas);
    selected.iter().for_each(|it| tiers.entry(it.tier).or_default().push(*it));
    for tier in tiers.values() {
        let replicas = tier.iter().map(Candidate::available).sum::<i64>().min(left.into()) as u32;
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
    clusters: &[Candidate],
    replicas: u32,
    binding: &Binding,
    placement: &Placement,
) -> Result<Vec<Share>, BindingFailure> {
    let by =
        |weigh: &dyn Fn(&Candidate) -> i64| clusters.iter().map(|it| (it.member.name, weigh(it))).collect::<Weights>();
    let last_name_first = binding.spec.resource.uid.1;
    let mut shares = match placement.strategy() {
        Strategy::Unknown => return Err(BindingFailure::UnknownStrategy),
        Strategy::Duplicated => clusters.iter().map(|it| Share { name: it.member.name, replicas }).collect(),
        Strategy::StaticWeights => {
            let rules = placement.weights().map_or(&[][..], |weights| &weights.static_weight_list);
            let weights = by(&|it| {
                let matching = rules
                    .iter()
                    .filter(|rule| rule.target_cluster.mismatch(it.member.name, &it.member.object).is_none());
                matching.map(|rule| rule.weight.into()).max().unwrap_or(0)
            });
            webster(if weights.iter().all(|it| it.1 == 0) { by(&|_| 1) } else { weights }, replicas, last_name_first)
        }
        strategy => {
            let is_selected = |share: &&Share| clusters.iter().any(|it| it.member.name == share.name);
            let earlier: Vec<_> = binding.spec.clusters.iter().filter(is_selected).copied().collect();
            let assigned: i64 = earlier.iter().map(|share| i64::from(share.replicas)).sum();
            let (kept, mut weights, count) = match i64::from(replicas) - assigned {
                _ if binding.is_fresh() => (Vec::new(), by(&|it| it.available()), replicas),
                ..0 => (Vec::new(), earlier.iter().map(|it| (it.name, it.replicas.into())).collect(), replicas),
                0 => return Ok(earlier.into_iter().filter(|share| share.replicas > 0).collect()),
                more => (earlier, by(&|it| it.room), more as u32),
            };
            let available = weights.iter().map(|it| it.1).sum();
            if available < count.into() {
                return Err(BindingFailure::Unschedulable { available, needed: count.into() });
            }
            if strategy == Strategy::Aggregated {
                let is_in_use = |name| kept.iter().any(|share: &Share| share.name == name && share.replicas > 0);
                weights.sort_by_key(|&(name, weight)| (!is_in_use(name), Reverse(weight)));
                let mut sum = 0;
                weights.retain(|it| {
                    sum += it.1;
                    sum - it.1 < count.into()
                });
            }
            let mut totals = BTreeMap::<Sym, u32>::new();
            for share in kept.into_iter().chain(webster(weights, count, last_name_first)) {
                *totals.entry(share.name).or_default() += share.replicas;
            }
            totals.into_iter().map(|(name, replicas)| Share { name, replicas }).collect()
        }
    };
    shares.retain(|share: &Share| share.replicas > 0);
    Ok(shares)
}

/// Each replica in turn goes to the largest weight / (2 × given + 1); ties to fewer given, then by name.
fn webster(mut weights: Weights, replicas: u32, last_name_first: bool) -> Vec<Share> {
    weights.sort_unstable();
    // The bits of a float that is not negative sort as it does.
    let claim = |at: usize, given: u32| {
        let quotient = weights[at].1 as f64 / (2.0 * f64::from(given) + 1.0);
        (quotient.to_bits(), Reverse(given), if last_name_first { at } else { weights.len() - at }, at)
    };
    let mut claims: BinaryHeap<_> = (0..weights.len()).map(|at| claim(at, 0)).collect();
    let mut shares: Vec<_> = weights.iter().map(|it| Share { name: it.0, replicas: 0 }).collect();
    for _ in 0..replicas {
        let Some(mut best) = claims.peek_mut() else { break };
        shares[best.3].replicas += 1;
        *best = claim(best.3, shares[best.3].replicas);
    }
    shares
}
