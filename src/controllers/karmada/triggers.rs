//! Which bindings the scheduler looks at, which changes queue them, and which it then leaves as they are.
//!
//! Upstream: karmada-io/karmada, `pkg/scheduler/event_handler.go`, `pkg/scheduler/scheduler.go` and
//! `pkg/scheduler/helper.go`.

use crate::cluster::karmada::{ApiObjects, BindingState};
use crate::objects::Sym;
use crate::objects::karmada::{Binding, MemberCluster, Placement, Strategy};

pub(super) const POLICY_LABEL: &str = "propagationpolicy.karmada.io/permanent-id";
pub(super) const CLUSTER_POLICY_LABEL: &str = "clusterpropagationpolicy.karmada.io/permanent-id";
/// The scheduler watches the bindings that have one of these.
const LABELS: [&str; 3] = [POLICY_LABEL, CLUSTER_POLICY_LABEL, "binding.karmada.io/managed-by"];
pub const DEFAULT_SCHEDULER: &str = "default-scheduler";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ignored {
    OtherScheduler(Sym),
    Suspended,
    Unlabelled,
    NoPlacement,
    Deleted,
}

/// Why a queued binding is scheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScheduleReason {
    NewPlacement,
    Replicas,
    Rebalance,
    /// A Duplicated binding, or one without a workload, is scheduled whenever it is queued.
    Always,
    TerminatingCluster,
}

/// `Unlabelled` comes last, since a change to a cluster queues such a binding all the same.
pub fn ignored(bound: &BindingState, scheduler: Sym) -> Option<Ignored> {
    let Binding { metadata, spec, .. } = &bound.object;
    let wanted = spec.scheduler_name.non_empty().unwrap_or(DEFAULT_SCHEDULER.into());
    let is_labelled =
        || LABELS.iter().any(|&key| metadata.labels.get(key.into()).is_some_and(|value| !value.is_empty()));
    if bound.deleted || metadata.deletion_timestamp.is_some() {
        Some(Ignored::Deleted)
    } else if wanted != scheduler {
        Some(Ignored::OtherScheduler(wanted))
    } else if spec.suspension.scheduling {
        Some(Ignored::Suspended)
    } else if spec.placement.is_none() {
        Some(Ignored::NoPlacement)
    } else {
        (!is_labelled()).then_some(Ignored::Unlabelled)
    }
}

pub fn need(api: &ApiObjects, bound: &BindingState) -> Option<ScheduleReason> {
    let (binding, placement) = (&bound.object, bound.object.spec.placement.as_ref()?);
    let (shares, observed) = (&binding.spec.clusters, binding.status.scheduler_observing_affinity_name);
    let assigned: u64 = shares.iter().map(|share| u64::from(share.replicas)).sum();
    let is_leaving = |name| api.clusters.get(&name).is_some_and(|member| member.is_terminating());
    if bound.applied.as_ref().is_none_or(|applied| differs(placement, applied, observed)) {
        Some(ScheduleReason::NewPlacement)
    } else if binding.is_fresh() {
        Some(ScheduleReason::Rebalance)
    } else if placement.strategy() == Strategy::Duplicated || !binding.spec.is_workload() {
        Some(ScheduleReason::Always)
    } else if assigned != u64::from(binding.spec.replicas) {
        Some(ScheduleReason::Replicas)
    } else {
        shares.iter().any(|share| is_leaving(share.name)).then_some(ScheduleReason::TerminatingCluster)
    }
}

/// Of ordered affinities, only the observed term counts.
fn differs(placement: &Placement, applied: &Placement, observed: Sym) -> bool {
    let rest = |whole: &Placement| Placement { cluster_affinities: [].into(), ..whole.clone() };
    let term = placement.term(observed).filter(|_| !observed.is_empty());
    placement != applied && (term.is_none() || term != applied.term(observed) || rest(placement) != rest(applied))
}

/// Whether a change to a cluster's labels, spec or deletion queues the binding. It is asked of the old and the new cluster.
pub fn concerns(bound: &BindingState, scheduler: Sym, cluster: &MemberCluster) -> bool {
    let Binding { metadata, spec, status } = &bound.object;
    let is_watched = matches!(ignored(bound, scheduler), None | Some(Ignored::Unlabelled));
    let Some(placement) = spec.placement.as_ref().filter(|_| is_watched) else { return false };
    let term = placement.terms_from(status.scheduler_observing_affinity_name).first();
    let lags = term.is_some() && status.scheduler_observed_generation != metadata.generation;
    let affinity = term.or(placement.cluster_affinity.as_ref());
    lags || affinity.is_none_or(|affinity| affinity.mismatch(cluster.metadata.sym(), cluster).is_none())
}
