//! No rollout goes beyond its surge, its unavailability, its partition or a pause.

use std::collections::BTreeMap;

use super::books::Books;
use super::{CheckResult, Invariant, require};
use crate::cluster::{Cluster, PodId, RolloutStyle, Workload, WorkloadId};
use crate::objects::{ControllerSpec, Portion, RollingUpdate, Span, Time};
use crate::sim::Simulation;

/// The active pods of each revision of each Deployment, at the end of the last instant.
#[derive(Default)]
pub struct Sizes(BTreeMap<WorkloadId, Vec<u32>>);

fn spec_of(workload: &Workload) -> Option<&ControllerSpec> {
    workload.object.as_ref().filter(|_| !workload.traced && !workload.deleted).map(|object| &object.spec)
}

/// A Deployment's surge and unavailability.
fn fenceposts(workload: &Workload, spec: &ControllerSpec, replicas: u32) -> (u32, u32) {
    let limit = |read: fn(&RollingUpdate) -> Option<Portion>| {
        read(&workload.rollout_limits).or(read(&spec.strategy.rolling_update)).unwrap_or(Portion::Percent(25))
    };
    let surge = limit(|limits| limits.max_surge).rounded_up(replicas);
    let unavailable = limit(|limits| limits.max_unavailable).rounded_down(replicas);
    (surge, if surge == 0 { unavailable.max(1) } else { unavailable })
}

/// A workload at the moment before one of its pods is deleted for being outdated.
struct Retirement<'a> {
    books: &'a Books,
    cluster: &'a Cluster,
    workload: &'a Workload,
    spec: &'a ControllerSpec,
    replicas: u32,
    /// Terminating ones too.
    pods: Vec<PodId>,
    now: Time,
}

pub fn check_retirement(books: &Books, simulation: &Simulation, id: PodId) -> CheckResult {
    let cluster = simulation.cluster();
    let Some(owner) = cluster.pods[id].workload else { return Ok(()) };
    let workload = &cluster.workloads[owner];
    let Some((style, spec)) = workload.kind.rollout_style().zip(spec_of(workload)) else { return Ok(()) };
    let pods = books.present.iter().copied().filter(|&pod| cluster.pods[pod].workload == Some(owner)).collect();
    let replicas = books.replicas(cluster, owner);
    let retirement = Retirement { books, cluster, workload, spec, replicas, pods, now: simulation.now() };
    let is_within_limits = match style {
        RolloutStyle::Surging => !spec.paused && (spec.recreates() || retirement.leaves_enough_replicas(id)),
        RolloutStyle::ByOrdinal => !spec.waits_for_deletion() && retirement.is_in_turn(id),
        RolloutStyle::ByNode => !spec.waits_for_deletion() && retirement.leaves_enough_nodes(id),
    };
    let is_outdated = cluster.pods[id].revision != workload.revision;
    require(is_outdated && is_within_limits, Invariant::Rollout, || {
        format!("pod {} was replaced", cluster.pod_name(id))
    })
}

impl Retirement<'_> {
    fn has_been_ready_for(&self, id: PodId, span: Span) -> bool {
        let is_long_enough = |since: Time| span == Span::ZERO || since + span <= self.now;
        // The cluster is as at the end of the instant, by when the pod may have lost its node.
        self.books.pods[id].is_ready() && self.cluster.pods[id].ready_since.is_none_or(is_long_enough)
    }

    fn is_available(&self, id: PodId) -> bool {
        let set = self.workload.revisions[self.cluster.pods[id].revision as usize].set;
        let min_ready = if self.workload.kind.owns_replica_sets() { set.min_ready } else { self.spec.min_ready() };
        self.has_been_ready_for(id, min_ready)
    }

    fn count(&self, holds: impl Fn(PodId) -> bool) -> u32 {
        self.pods.iter().filter(|&&pod| holds(pod)).count() as u32
    }

    /// A ReplicaSet that is to shed a pod which is ready and not yet available may choose an available one.
    fn leaves_enough_replicas(&self, id: PodId) -> bool {
        let needed = self.replicas.saturating_sub(fenceposts(self.workload, self.spec, self.replicas).1);
        let revision = self.cluster.pods[id].revision;
        let is_in_its_place = |pod| {
            self.cluster.pods[pod].revision == revision && self.books.pods[pod].is_ready() && !self.is_available(pod)
        };
        !self.is_available(id) || self.count(is_in_its_place) > 0 || self.count(|pod| self.is_available(pod)) > needed
    }

    fn is_in_turn(&self, id: PodId) -> bool {
        let (limits, wanted) = (&self.spec.strategy.rolling_update, self.spec.ordinals(self.replicas));
        let ordinal = |pod: PodId| self.cluster.pods[pod].ordinal.unwrap_or(0);
        let is_above = |pod| wanted.contains(&ordinal(pod)) && ordinal(pod) > ordinal(id);
        let is_outdated =
            |pod| self.books.pods[pod].is_active() && self.cluster.pods[pod].revision != self.workload.revision;
        let allowed = self.workload.rollout_limits.max_unavailable.or(limits.max_unavailable);
        let allowed = allowed.filter(|_| self.cluster.admission.allows_stateful_max_unavailable);
        let allowed = allowed.map_or(1, |portion| portion.rounded_down(self.replicas).max(1));
        ordinal(id) >= wanted.start.saturating_add(limits.partition.unwrap_or(0))
            && self.count(|pod| is_above(pod) && is_outdated(pod)) == 0
            && self.count(|pod| is_above(pod) && !self.is_available(pod)) < allowed
    }

    fn leaves_enough_nodes(&self, id: PodId) -> bool {
        let (of_event, own) = (&self.workload.rollout_limits, &self.spec.strategy.rolling_update);
        let limits = if of_event.max_surge.or(of_event.max_unavailable).is_some() { of_event } else { own };
        if limits.max_surge.is_some_and(|surge| surge.rounded_up(1) > 0) {
            let is_successor = |pod| pod != id && self.books.pods[pod].node == self.books.pods[id].node;
            return !self.books.pods[id].is_ready()
                || self.count(|pod| is_successor(pod) && self.is_available(pod)) > 0;
        }
        // A pod that had no node is gone at once, and its successor may be yet to come.
        let nodes = self.pods.len().max(self.workload.pods.len()) as u32;
        let allowed = limits.max_unavailable.map_or(1, |portion| portion.rounded_up(nodes).max(1));
        !self.is_available(id) || self.count(|pod| !self.is_available(pod)) < allowed
    }
}

impl Sizes {
    /// Each ReplicaSet has its pods. Together they grow no further than the surge, and under `Recreate` a new one
    /// begins only when the old pods are gone.
    pub fn check(&mut self, books: &Books, simulation: &Simulation) -> CheckResult {
        let cluster = simulation.cluster();
        let (mut sizes, mut with_old_pods) = (BTreeMap::new(), Vec::new());
        for (id, workload) in cluster.workloads.iter().filter(|(_, workload)| workload.kind.owns_replica_sets()) {
            sizes.insert(id, vec![0; workload.revisions.len()]);
        }
        for (&id, pod) in books.present.iter().map(|id| (id, &cluster.pods[*id])) {
            let Some((owner, own)) = pod.workload.and_then(|owner| Some((owner, sizes.get_mut(&owner)?))) else {
                continue;
            };
            own[pod.revision as usize] += u32::from(books.pods[id].is_active());
            with_old_pods.extend((pod.revision != cluster.workloads[owner].revision).then_some(owner));
        }
        for (&id, own) in sizes.iter().filter(|_| simulation.is_started()) {
            let workload = &cluster.workloads[id];
            let Some(spec) = spec_of(workload) else { continue };
            let wanted = Vec::from_iter(workload.revisions.iter().map(|revision| revision.set.replicas));
            let detail =
                || format!("the ReplicaSets of {} want {wanted:?} pods and have {own:?}", workload.full_name());
            let before = self.0.get(&id).map_or(&[][..], Vec::as_slice);
            let (total, latest) = (own.iter().sum::<u32>(), workload.revision as usize);
            let has_begun = own[latest] > 0 && before.get(latest).is_none_or(|&size| size == 0);
            let is_too_early = spec.recreates() && !spec.paused && has_begun && with_old_pods.contains(&id);
            let most = workload
                .replicas
                .saturating_add(fenceposts(workload, spec, workload.replicas).0)
                .max(before.iter().sum());
            require(total <= most && !is_too_early, Invariant::Rollout, detail)?;
            let is_refused = workload.refusal.is_some() && own.iter().zip(&wanted).all(|(own, wanted)| own <= wanted);
            require(*own == wanted || is_refused, Invariant::Replicas, detail)?;
        }
        // A dump may show sets that have yet to make their pods, and a quota may hold some back.
        for (&id, own) in sizes.iter_mut() {
            for (size, revision) in own.iter_mut().zip(&cluster.workloads[id].revisions) {
                *size = revision.set.replicas.max(*size);
            }
        }
        self.0 = sizes;
        Ok(())
    }
}
