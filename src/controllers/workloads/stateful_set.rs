//! Keeps one pod for each ordinal, and replaces them from the highest down.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/statefulset/stateful_set_control.go and stateful_set_utils.go.

use super::{PodAction, Reconciliation, next_available};
use crate::cluster::{Cluster, PodId, Workload};
use crate::objects::{ControllerSpec, Span, Time};

struct StatefulSet<'a> {
    cluster: &'a Cluster,
    workload: &'a Workload,
    /// Without it we cannot tell which ordinals are wanted, so those that exist are.
    spec: Option<&'a ControllerSpec>,
    in_order: bool,
    min_ready: Span,
    now: Time,
    /// The pods that it wants and those that it does not, each by ordinal.
    kept: Vec<(u32, PodId)>,
    condemned: Vec<(u32, PodId)>,
}

pub fn reconcile(cluster: &Cluster, workload: &Workload, spec: Option<&ControllerSpec>, now: Time) -> Reconciliation {
    let mut kept = Vec::from_iter(workload.pods.iter().map(|&id| (cluster.pods[id].ordinal.unwrap_or(0), id)));
    kept.sort_unstable();
    let condemned = match spec {
        Some(spec) => kept.extract_if(.., |pod| !spec.ordinals(workload.replicas).contains(&pod.0)).collect(),
        None => kept.split_off(kept.len().min(workload.replicas as usize)),
    };
    let in_order = spec.is_some_and(|spec| spec.pod_management_policy != "Parallel");
    let min_ready = spec.map(ControllerSpec::min_ready).unwrap_or_default();
    let set = StatefulSet { cluster, workload, spec, in_order, min_ready, now, kept, condemned };

    let mut actions = Vec::new();
    if set.fill(&mut actions) {
        set.scale_down(&mut actions);
        if actions.is_empty() && (!in_order || set.condemned.is_empty()) {
            actions.extend(set.outdated_to_replace().into_iter().map(PodAction::Retire));
        }
    }
    let goes_on = !in_order && workload.outdated > 0 && !actions.is_empty();
    let again_at = if goes_on { Some(now) } else { next_available(cluster, workload, min_ready, now) };
    Reconciliation { actions, sets: None, has_settled: set.has_settled(), again_at }
}

impl StatefulSet<'_> {
    fn is_available(&self, pod: PodId) -> bool {
        self.cluster.pods[pod].is_available(self.min_ready, self.now)
    }

    fn is_outdated(&self, pod: PodId) -> bool {
        self.cluster.pods[pod].revision != self.workload.revision
    }

    /// Makes the pods that are missing. Returns false if it has to wait for one before it does anything else.
    fn fill(&self, actions: &mut Vec<PodAction>) -> bool {
        let mut missing = (self.workload.replicas as usize).saturating_sub(self.kept.len());
        let lost = Vec::from_iter(self.workload.vacancies.iter().copied().take(missing));
        missing -= lost.len();
        let held_below = if missing > 0 { self.first_ordinal_of_latest() } else { 0 };
        for ordinal in self.spec.map_or(0..u32::MAX, |spec| spec.ordinals(self.workload.replicas)) {
            let is_available = match self.kept.binary_search_by_key(&ordinal, |pod| pod.0) {
                Ok(at) => self.is_available(self.kept[at].1),
                Err(_) if lost.iter().any(|&pod| self.cluster.pods[pod].ordinal == Some(ordinal)) => false,
                Err(_) if missing == 0 => break,
                Err(_) => {
                    actions.push(if ordinal < held_below {
                        PodAction::CreateFrom { revision: self.workload.settled_revision, ordinal: Some(ordinal) }
                    } else {
                        PodAction::CreateOrdinal(ordinal)
                    });
                    missing -= 1;
                    false
                }
            };
            if self.in_order && !is_available {
                return false;
            }
        }
        actions.extend(lost.into_iter().map(PodAction::Recreate));
        true
    }

    /// A pod below this one comes back with the revision that it had before the rollout. A strategy that names its type
    /// alone gets no partition from the API server, and then that is as far as the rollout has come.
    fn first_ordinal_of_latest(&self) -> u32 {
        let Workload { revision, settled_revision, .. } = *self.workload;
        let Some(spec) = self.spec.filter(|spec| settled_revision != revision && !spec.waits_for_deletion()) else {
            return 0;
        };
        let held = match spec.strategy.rolling_update.partition {
            None if spec.strategy.kind == "RollingUpdate" => {
                let pods = self.kept.iter().map(|pod| &self.cluster.pods[pod.1]);
                pods.filter(|pod| pod.is_active() && pod.revision == settled_revision).count() as u32
            }
            partition => partition.unwrap_or(0),
        };
        spec.ordinals(held).end
    }

    fn scale_down(&self, actions: &mut Vec<PodAction>) {
        let mut leaving = Vec::from_iter(self.condemned.iter().rev().map(|pod| pod.1));
        if self.in_order {
            // The highest waits if both it and a lower one are unavailable.
            let unavailable = leaving.iter().filter(|&&pod| !self.is_available(pod)).count();
            leaving.truncate(1);
            leaving.retain(|&pod| self.is_available(pod) || unavailable == 1);
        }
        actions.extend(leaving.into_iter().filter(|&pod| self.cluster.pods[pod].is_active()).map(PodAction::ScaleDown));
    }

    fn outdated_to_replace(&self) -> Vec<PodId> {
        let Some(spec) = self.spec.filter(|spec| self.workload.outdated > 0 && !spec.waits_for_deletion()) else {
            return Vec::new();
        };
        let limits = &spec.strategy.rolling_update;
        let first = spec.ordinals(limits.partition.unwrap_or(0)).end;
        let mut from_the_top = self.kept.iter().rev().take_while(|pod| pod.0 >= first).map(|pod| pod.1);
        let is_due = |&pod: &PodId| self.is_outdated(pod) && self.cluster.pods[pod].is_active();
        if !self.cluster.admission.allows_stateful_max_unavailable {
            // Under `Parallel`, a lower pod that is unavailable holds nothing up.
            return from_the_top
                .find(|pod| is_due(pod) || !self.is_available(*pod))
                .filter(is_due)
                .into_iter()
                .collect();
        }
        let allowed = self.workload.rollout_limits.max_unavailable.or(limits.max_unavailable);
        let allowed = allowed.map_or(1, |portion| portion.rounded_down(self.workload.replicas).max(1));
        let unavailable = self.kept.iter().filter(|pod| !self.is_available(pod.1)).count();
        from_the_top.filter(is_due).take((allowed as usize).saturating_sub(unavailable)).collect()
    }

    fn has_settled(&self) -> bool {
        self.workload.settled_revision != self.workload.revision
            && self.spec.is_some_and(|spec| !spec.waits_for_deletion())
            && self.condemned.is_empty()
            && self.kept.len() == self.workload.replicas as usize
            && self.kept.iter().all(|pod| !self.is_outdated(pod.1) && self.cluster.pods[pod.1].is_ready())
    }
}
