//! Spread constraints choose among the clusters that have passed the filter.
//!
//! Upstream: karmada-io/karmada, `pkg/scheduler/core/spreadconstraint/select_clusters_by_cluster.go`,
//! `pkg/scheduler/core/spreadconstraint/select_clusters_by_region.go`,
//! `pkg/scheduler/core/spreadconstraint/group_clusters.go` and `pkg/scheduler/core/spreadconstraint/select_groups.go`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::FeasibleCluster;
use crate::cluster::karmada::BindingFailure;
use crate::objects::Sym;
use crate::objects::karmada::{ClusterSpread, Placement, SpreadField, Strategy};

/// Upstream lists every subset of regions. We give up after this many steps.
const MOST_STEPS: u32 = 200_000;

/// `candidates` are ranked.
pub fn select<'a>(
    candidates: &[FeasibleCluster<'a>],
    placement: &Placement,
    replicas: u32,
) -> Result<Vec<FeasibleCluster<'a>>, BindingFailure> {
    let has_fixed_weights = placement.strategy() == Strategy::StaticWeights
        && placement.weights().is_none_or(|weights| !weights.static_weight_list.is_empty());
    let needed = (placement.strategy() != Strategy::Duplicated).then_some(i64::from(replicas));
    match (placement.spread_by(SpreadField::Region), placement.spread_by(SpreadField::Cluster)) {
        _ if placement.spread_constraints.is_empty() || has_fixed_weights => Ok(candidates.to_vec()),
        (Some(regions), clusters) => {
            by_region(candidates, regions, clusters.unwrap_or_default(), replicas, placement.strategy())
        }
        (None, Some(clusters)) => by_cluster(candidates, clusters, needed),
        (None, None) => Err(BindingFailure::UnsupportedSpread),
    }
}

fn total(clusters: &[FeasibleCluster]) -> i64 {
    clusters.iter().map(FeasibleCluster::available).sum()
}

fn by_cluster<'a>(
    candidates: &[FeasibleCluster<'a>],
    spread: ClusterSpread,
    needed: Option<i64>,
) -> Result<Vec<FeasibleCluster<'a>>, BindingFailure> {
    if candidates.len() < spread.min_groups as usize {
        return Err(BindingFailure::TooFewClusters { found: candidates.len(), needed: spread.min_groups });
    } else if spread.max_groups == 0 {
        return Err(BindingFailure::NoMaxGroups);
    }
    let mut all = candidates.to_vec();
    let (taken, rest) = all.split_at_mut(candidates.len().min(spread.max_groups as usize));
    let is_short = |taken: &[FeasibleCluster]| needed.is_some_and(|needed| total(taken) < needed);
    for at in (0..taken.len()).rev() {
        let roomiest = rest.iter_mut().min_by_key(|cluster| Reverse(cluster.available()));
        if let Some(other) = roomiest.filter(|other| is_short(taken) && other.available() > taken[at].available()) {
            std::mem::swap(&mut taken[at], other);
        }
    }
    if is_short(taken) { Err(BindingFailure::ShortWithin { groups: taken.len() }) } else { Ok(taken.to_vec()) }
}

struct Region<'a> {
    name: Sym,
    clusters: Vec<FeasibleCluster<'a>>,
    weight: i64,
}

fn mean_score<'a>(clusters: impl Iterator<Item = &'a FeasibleCluster<'a>>) -> i64 {
    let (count, sum) = clusters.fold((0, 0), |(count, sum), cluster| (count + 1, sum + cluster.score()));
    sum / count.max(1)
}

fn by_region<'a>(
    candidates: &[FeasibleCluster<'a>],
    regions: ClusterSpread,
    clusters: ClusterSpread,
    replicas: u32,
    strategy: Strategy,
) -> Result<Vec<FeasibleCluster<'a>>, BindingFailure> {
    let weigh = |own: &[FeasibleCluster]| {
        if strategy == Strategy::Duplicated {
            let roomy = own.iter().filter(|cluster| cluster.available() >= replicas.into());
            return 1000 * roomy.clone().count() as i64 + mean_score(roomy);
        }
        let (need, least) =
            (replicas.div_ceil(regions.min_groups.max(1)).into(), regions.min_groups.max(clusters.min_groups));
        let enough =
            (least.max(1) as usize..own.len()).find(|&count| total(&own[..count]) >= need).unwrap_or(own.len());
        1000 * total(&own[..enough]).min(need) + mean_score(own[..enough].iter())
    };
    let mut grouped = BTreeMap::<Sym, Vec<_>>::new();
    for cluster in candidates {
        grouped.entry(cluster.member.object.spec.region).or_default().push(*cluster);
    }
    if grouped.len() < regions.min_groups as usize {
        return Err(BindingFailure::TooFewRegions { found: grouped.len(), needed: regions.min_groups });
    }
    let mut all: Vec<_> =
        grouped.into_iter().map(|(name, clusters)| Region { name, weight: weigh(&clusters), clusters }).collect();
    all.sort_by_key(|region| (region.clusters.len(), Reverse(region.weight)));

    let mut search = Subsets { regions, least_clusters: clusters.min_groups as usize, found: Vec::new(), steps: 0 };
    search.extend(&mut Vec::new(), &all)?;
    let size = |subset: &[&Region]| subset.iter().map(|region| region.clusters.len()).sum::<usize>();
    search.found.sort_by_key(|subset| Reverse((subset.iter().map(|region| region.weight).sum::<i64>(), size(subset))));
    let is_prefix = |short: &[&Region], long: &[&Region]| {
        short.len() < long.len() && short.iter().zip(long).all(|(one, other)| one.name == other.name)
    };
    let best = search.found.into_iter().reduce(|best, next| if is_prefix(&next, &best) { next } else { best });
    let best = best.filter(|subset| !subset.is_empty()).ok_or(BindingFailure::NoRegionsMeetBoth)?;

    let mut rest: Vec<_> = best.iter().flat_map(|region| &region.clusters[1..]).copied().collect();
    rest.sort_by_key(FeasibleCluster::rank);
    rest.truncate((clusters.max_groups as usize).saturating_sub(best.len()));
    Ok(best.iter().map(|region| region.clusters[0]).chain(rest).collect())
}

struct Subsets<'r, 'a> {
    regions: ClusterSpread,
    least_clusters: usize,
    /// Each by falling weight, then name.
    found: Vec<Vec<&'r Region<'a>>>,
    steps: u32,
}

impl<'r, 'a> Subsets<'r, 'a> {
    /// Depth first. One that meets both minimums is not extended.
    fn extend(&mut self, path: &mut Vec<&'r Region<'a>>, ahead: &'r [Region<'a>]) -> Result<(), BindingFailure> {
        let (least, most) = (self.regions.min_groups as usize, self.regions.max_groups as usize);
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return Err(BindingFailure::TooManyRegions);
        } else if path.len() >= least
            && path.iter().map(|region| region.clusters.len()).sum::<usize>() >= self.least_clusters
        {
            let mut subset = path.clone();
            subset.sort_by_key(|region| (Reverse(region.weight), region.name));
            self.found.push(subset);
        } else if path.len() < most && path.len() + ahead.len() >= least {
            for (at, region) in ahead.iter().enumerate() {
                path.push(region);
                self.extend(path, &ahead[at + 1..])?;
                path.pop();
            }
        }
        Ok(())
    }
}
