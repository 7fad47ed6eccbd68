//! A Deployment only sizes its ReplicaSets, and each of those keeps its own pods.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/deployment: deployment_controller.go, sync.go, rolling.go,
//! recreate.go and util/deployment_util.go.

use std::cmp::Reverse;

use super::{PodAction, Reconciliation, first_to_go, replica_set};
use crate::cluster::{Cluster, PodCounts, PodId, ReplicaSet, Workload};
use crate::objects::{ControllerSpec, Portion, Span, Time};

/// The pods of one ReplicaSet.
#[derive(Clone, Copy, Default)]
struct Status {
    /// Terminating ones too.
    present: u32,
    active: u32,
    available: u32,
}

struct Deployment<'a> {
    workload: &'a Workload,
    spec: &'a ControllerSpec,
    /// By revision.
    sets: Vec<ReplicaSet>,
    statuses: Vec<Status>,
    new: usize,
    now: Time,
}

pub fn reconcile(cluster: &Cluster, workload: &Workload, spec: &ControllerSpec, now: Time) -> Reconciliation {
    let sets = Vec::from_iter(workload.revisions.iter().map(|revision| revision.set));
    let mut deployment =
        Deployment { workload, spec, sets, statuses: Vec::new(), new: workload.revision as usize, now };
    if deployment.is_at_rest() {
        deployment.resize(deployment.new, workload.replicas);
        return Reconciliation {
            sets: deployment.changed_sets(),
            ..replica_set::reconcile(cluster, workload, now).into()
        };
    }
    let next_available = deployment.count_pods(cluster);
    let mut actions = deployment.keep_sizes(cluster, PodAction::ScaleDown);
    if actions.is_empty() {
        let is_scaled = |set: &ReplicaSet| set.replicas > 0 && set.desired_replicas != workload.replicas;
        if spec.paused || deployment.sets.iter().any(is_scaled) {
            deployment.scale();
            actions = deployment.keep_sizes(cluster, PodAction::ScaleDown);
        } else {
            if spec.recreates() {
                deployment.recreate();
            } else {
                deployment.roll();
            }
            actions = deployment.keep_sizes(cluster, PodAction::Retire);
        }
    }
    let sets = deployment.changed_sets();
    let again_at = if sets.is_some() || !actions.is_empty() { Some(now) } else { next_available };
    Reconciliation { actions, sets, again_at, has_settled: false }
}

impl Deployment<'_> {
    /// Only its latest set has pods, so that there is no need to count them.
    fn is_at_rest(&self) -> bool {
        let new = self.sets[self.new];
        let may_wait_for_old_pods = self.spec.recreates() && new.replicas == 0;
        self.workload.outdated == 0 && new.created.is_some() && self.total() == new.replicas && !may_wait_for_old_pods
    }

    fn changed_sets(self) -> Option<Vec<ReplicaSet>> {
        let is_same = self.workload.revisions.iter().map(|revision| &revision.set).eq(&self.sets);
        (!is_same).then_some(self.sets)
    }

    /// Returns when the next pod becomes available.
    fn count_pods(&mut self, cluster: &Cluster) -> Option<Time> {
        self.statuses = vec![Status::default(); self.sets.len()];
        if !cluster.plain && self.sets.iter().all(|set| set.min_ready == Span::ZERO) {
            for (status, &PodCounts { present, active, ready }) in
                self.statuses.iter_mut().zip(&self.workload.by_revision)
            {
                *status = Status { present, active, available: ready };
            }
            return None;
        }
        let mut next = Time::NEVER;
        for pod in self.workload.pods.iter().map(|&pod| &cluster.pods[pod]) {
            let (status, set) = (&mut self.statuses[pod.revision as usize], self.sets[pod.revision as usize]);
            status.present += 1;
            status.active += u32::from(pod.is_active());
            match pod.available_from(set.min_ready) {
                Some(at) if at <= self.now => status.available += 1,
                Some(at) => next = next.min(at),
                None => {}
            }
        }
        (next != Time::NEVER).then_some(next)
    }

    /// What the ReplicaSets do about their sizes. `delete_old` is for a pod too many in an old one.
    fn keep_sizes(&self, cluster: &Cluster, delete_old: fn(PodId) -> PodAction) -> Vec<PodAction> {
        let mut actions = Vec::new();
        for (index, (set, status)) in self.sets.iter().zip(&self.statuses).enumerate() {
            let revision = index as u32;
            if status.active > set.replicas {
                let is_own = |pod| cluster.pods[pod].revision == revision;
                let surplus = first_to_go(cluster, self.workload, status.active - set.replicas, is_own, self.now);
                actions.extend(surplus.map(if index == self.new { PodAction::ScaleDown } else { delete_old }));
            } else if self.workload.revisions[index].template.is_some() && self.workload.refusal.is_none() {
                let missing = (set.replicas - status.active) as usize;
                actions.extend(std::iter::repeat_n(PodAction::CreateFrom { revision, ordinal: None }, missing));
            }
        }
        actions
    }

    fn total(&self) -> u32 {
        self.sets.iter().map(|set| set.replicas).fold(0, u32::saturating_add)
    }

    /// The sets that want pods, oldest first.
    fn active_sets(&self) -> Vec<usize> {
        let mut active = Vec::from_iter((0..self.sets.len()).filter(|&index| self.sets[index].replicas > 0));
        active.sort_by_key(|&index| self.sets[index].created);
        active
    }

    fn active_old_sets(&self) -> Vec<usize> {
        self.active_sets().into_iter().filter(|&index| index != self.new).collect()
    }

    fn resize(&mut self, index: usize, replicas: u32) {
        let set = &mut self.sets[index];
        set.created.get_or_insert(self.now);
        (set.replicas, set.desired_replicas) = (replicas, self.workload.replicas);
        set.max_replicas = self.workload.max_replicas();
    }

    /// Follows the replicas without bringing the rollout any further.
    fn scale(&mut self) {
        let (replicas, active) = (self.workload.replicas, self.active_sets());
        let new = self.sets[self.new];
        let is_saturated = [new.replicas, new.desired_replicas, self.statuses[self.new].available] == [replicas; 3];
        match active[..] {
            [] => {
                let can_make_pods = |&index: &usize| {
                    self.sets[index].created.is_some() && self.workload.revisions[index].template.is_some()
                };
                let made = (0..self.sets.len()).filter(can_make_pods);
                if let Some(latest) = made.max_by_key(|&index| (index == self.new, self.sets[index].created)) {
                    self.resize(latest, replicas);
                }
            }
            [only] => self.resize(only, replicas),
            _ if is_saturated => self.active_old_sets().into_iter().for_each(|old| self.resize(old, 0)),
            _ if self.spec.recreates() => {
                active.into_iter().for_each(|index| self.resize(index, self.sets[index].replicas));
            }
            _ => self.scale_in_proportion(active),
        }
    }

    /// Each set keeps its share of the replicas and their surge, and the largest takes what rounding leaves.
    fn scale_in_proportion(&mut self, mut active: Vec<usize>) {
        let allowed = if self.workload.replicas == 0 { 0 } else { i64::from(self.workload.max_replicas()) };
        let total = i64::from(self.total());
        let change = allowed - total;
        // Of two sets of one size, the newer grows first and the older shrinks first.
        if change > 0 {
            active.reverse();
        }
        active.sort_by_key(|&index| Reverse(self.sets[index].replicas));
        let (mut sizes, mut left) = (Vec::new(), change);
        for set in active.iter().map(|&index| self.sets[index]) {
            let size = i64::from(set.replicas);
            let before = if set.max_replicas == 0 { total } else { i64::from(set.max_replicas) };
            let fair = (2 * size * allowed + before) / (2 * before) - size;
            let step = match left {
                0 => 0,
                _ if change > 0 => fair.min(left),
                _ => fair.max(left),
            };
            sizes.push(size + step);
            left -= step;
        }
        sizes[0] += left;
        for (index, size) in active.into_iter().zip(sizes) {
            self.resize(index, size.clamp(0, allowed) as u32);
        }
    }

    fn recreate(&mut self) {
        let old = self.active_old_sets();
        let has_old_pods =
            self.statuses.iter().enumerate().any(|(index, status)| index != self.new && status.present > 0);
        if old.is_empty() && !has_old_pods {
            self.resize(self.new, self.workload.replicas);
        }
        old.into_iter().for_each(|old| self.resize(old, 0));
    }

    fn roll(&mut self) {
        let (replicas, new) = (self.workload.replicas, self.sets[self.new]);
        let room = self.workload.max_replicas().saturating_sub(self.total());
        let size = new.replicas.saturating_add(room).min(replicas);
        if size != new.replicas || new.created.is_none() {
            return self.resize(self.new, size);
        }
        let needed = replicas.saturating_sub(self.max_unavailable());
        let starting = new.replicas.saturating_sub(self.statuses[self.new].available);
        let mut removable = self.total().saturating_sub(needed).saturating_sub(starting);
        if removable == 0 {
            return;
        }
        for old in self.active_old_sets() {
            let unavailable = self.sets[old].replicas.saturating_sub(self.statuses[old].available);
            self.shrink(old, unavailable, &mut removable);
        }
        let mut spare = self.statuses.iter().map(|status| status.available).sum::<u32>().saturating_sub(needed);
        for old in self.active_old_sets() {
            self.shrink(old, self.sets[old].replicas, &mut spare);
        }
    }

    fn shrink(&mut self, index: usize, by: u32, allowance: &mut u32) {
        let by = by.min(*allowance);
        if by > 0 {
            *allowance -= by;
            self.resize(index, self.sets[index].replicas - by);
        }
    }

    /// With no surge either, one pod may go, or nothing could move.
    fn max_unavailable(&self) -> u32 {
        let written =
            self.workload.rollout_limits.max_unavailable.or(self.spec.strategy.rolling_update.max_unavailable);
        let unavailable = written.unwrap_or(Portion::Percent(25)).rounded_down(self.workload.replicas);
        unavailable.max(u32::from(self.workload.max_surge() == 0))
    }
}
