//! karmada-scheduler v1.18: whether a binding is scheduled, and where its replicas go.
//!
//! Upstream: karmada-io/karmada, `pkg/scheduler/core/generic_scheduler.go`, `pkg/scheduler/scheduler.go` and
//! `pkg/estimator/client/general.go`.

pub mod detector;
mod division;
mod selection;
pub mod triggers;

use std::cmp::Reverse;

use crate::cluster::karmada::{ApiObjects, BindingFailure, BindingState, JoinedCluster};
use crate::cluster::{PodPlacement, Resources};
use crate::objects::karmada::{Binding, ClusterAffinity, Mismatch, Placement, Share, SpreadField};
use crate::objects::{NodeAffinity, Sym, Taint};

const UNBOUNDED: i64 = i32::MAX as i64;

/// Why the filter drops a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfit {
    Terminating,
    BeingLeft,
    Lacks(SpreadField),
    Affinity(Mismatch),
    NoApi,
    Taint(Taint),
}

/// A cluster that has passed the filter.
#[derive(Clone, Copy, Debug)]
pub struct FeasibleCluster<'a> {
    pub member: &'a JoinedCluster,
    /// 0 for the main affinity; the overflow affinities count from 1.
    pub tier: usize,
    pub room: i64,
    /// The binding's replicas that are there.
    pub present: Option<u32>,
}

impl FeasibleCluster<'_> {
    pub fn available(&self) -> i64 {
        self.room + i64::from(self.present.unwrap_or(0))
    }

    fn score(&self) -> i64 {
        100 * i64::from(self.present.is_some())
    }

    fn rank(&self) -> impl Ord + use<> {
        (self.tier, Reverse(self.score()), Reverse(self.available()), self.member.name)
    }
}

/// One try, under one affinity term.
#[derive(Debug)]
pub struct AffinityAttempt<'a> {
    pub term: Option<Sym>,
    pub unfit: Vec<(Sym, Unfit)>,
    /// By rank.
    pub candidates: Vec<FeasibleCluster<'a>>,
    pub selected: Vec<FeasibleCluster<'a>>,
    pub result: Result<Vec<Share>, BindingFailure>,
}

/// Makes one attempt for each term, from the observed one to the first that succeeds. Earlier terms are never tried again.
pub fn attempts<'a>(api: &'a ApiObjects, bound: &BindingState) -> Vec<AffinityAttempt<'a>> {
    let Some(placement) = &bound.object.spec.placement else { return Vec::new() };
    if placement.cluster_affinities.is_empty() {
        return vec![attempt(api, bound, placement, None)];
    }
    let mut attempts = Vec::<AffinityAttempt>::new();
    for term in placement.terms_from(bound.object.status.scheduler_observing_affinity_name) {
        if attempts.last().is_none_or(|last| last.result.is_err()) {
            attempts.push(attempt(api, bound, placement, Some(term)));
        }
    }
    attempts
}

fn attempt<'a>(
    api: &'a ApiObjects,
    bound: &BindingState,
    placement: &Placement,
    term: Option<&ClusterAffinity>,
) -> AffinityAttempt<'a> {
    let (binding, request) = (&bound.object, bound.request());
    let overflow = term.filter(|_| placement.cluster_affinity.is_none() && binding.spec.is_workload());
    let overflow = overflow.map_or(&[][..], |term| &term.overflow_affinities);
    let tiers: Vec<_> = placement.cluster_affinity.as_ref().or(term).into_iter().chain(overflow).collect();
    let (mut unfit, mut candidates) = (Vec::new(), Vec::new());
    for member in api.clusters.values() {
        let present = binding.spec.share_of(member.name);
        match filter(member, binding, placement, &tiers, present.is_some()) {
            Ok(tier) => {
                candidates.push(FeasibleCluster { member, tier, room: room(member, binding, &request), present })
            }
            Err(why) => unfit.push((member.name, why)),
        }
    }
    candidates.sort_by_key(FeasibleCluster::rank);
    let selected = match candidates.is_empty() {
        true => Err(BindingFailure::NoClusterFit),
        false => selection::select(&candidates, placement, binding.spec.replicas),
    };
    let assign = |selected: &Vec<_>| {
        if overflow.is_empty() {
            division::assign(selected, binding, placement)
        } else {
            division::assign_by_tier(selected, binding, placement)
        }
    };
    let result = selected.as_ref().map_err(|failure| *failure).and_then(assign);
    AffinityAttempt {
        term: term.map(|term| term.affinity_name),
        unfit,
        candidates,
        selected: selected.unwrap_or_default(),
        result,
    }
}

/// The first tier that the cluster matches. Readiness is not looked at.
fn filter(
    member: &JoinedCluster,
    binding: &Binding,
    placement: &Placement,
    tiers: &[&ClusterAffinity],
    is_in_use: bool,
) -> Result<usize, Unfit> {
    let (spec, resource) = (&member.object.spec, binding.spec.resource);
    let lacks = |field: &SpreadField| match field {
        SpreadField::Cluster => false,
        SpreadField::Region => spec.region.is_empty(),
        SpreadField::Zone => spec.zones.is_empty(),
        SpreadField::Provider => spec.provider.is_empty(),
    };
    if member.is_terminating() {
        return Err(Unfit::Terminating);
    } else if binding.spec.graceful_eviction_tasks.iter().any(|task| task.from_cluster == member.name) {
        return Err(Unfit::BeingLeft);
    }
    let mismatch = |tier: &&ClusterAffinity| tier.mismatch(member.name, &member.object);
    let tier = match tiers.first().and_then(mismatch) {
        None => 0,
        Some(why) => 1 + tiers[1..].iter().position(|tier| mismatch(tier).is_none()).ok_or(Unfit::Affinity(why))?,
    };
    let repels = |taint: &&Taint| taint.is_hard() && !taint.is_tolerated_by(&placement.cluster_tolerations);
    match placement.spread_constraints.iter().filter_map(|spread| spread.spread_by_field).find(lacks) {
        Some(field) => Err(Unfit::Lacks(field)),
        None if is_in_use => Ok(tier),
        None if member.apis.as_ref().is_some_and(|apis| !apis.contains(&(resource.api_version, resource.kind))) => {
            Err(Unfit::NoApi)
        }
        None => spec
            .taints
            .iter()
            .map(Taint::from)
            .find(|taint| repels(&taint))
            .map_or(Ok(tier), |taint| Err(Unfit::Taint(taint))),
    }
}

fn room(member: &JoinedCluster, binding: &Binding, request: &Resources) -> i64 {
    let (room, needs) = (&member.room, binding.spec.replica_requirements.as_ref());
    if binding.spec.replicas == 0 {
        return UNBOUNDED;
    }
    let by_summary = match needs.is_some() && !room.grades.is_empty() {
        true => {
            let on_grades = room.grades.iter().map(|(node, count)| node.holds(request) * i64::from(*count));
            on_grades.sum::<i64>().min(room.free.pods.max(0))
        }
        false => room.free.holds(request),
    };
    let by_nodes = room.nodes.as_ref().map(|nodes| {
        let needs = needs.map(|needs| needs.node_claim.clone()).unwrap_or_default();
        let affinity = NodeAffinity { required: needs.hard_node_affinity, ..NodeAffinity::default() };
        let placement =
            PodPlacement { node_selector: needs.node_selector, affinity, tolerations: needs.tolerations.to_vec() };
        let suited = nodes.iter().filter(|(name, class, _)| placement.judge(class, *name, Some(*name)).admits());
        suited.map(|(_, _, free)| free.holds(request)).fold(0, i64::saturating_add)
    });
    by_summary.min(by_nodes.unwrap_or(UNBOUNDED)).min(UNBOUNDED)
}
