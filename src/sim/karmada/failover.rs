//! What Karmada's other controllers do about a failed or tainted cluster: taint it, evict bindings, clear it at last.

use super::journal::{Change, Purge, QueueCause};
use super::{FleetSettings, Karmada, STATUS_PERIOD, Timer};
use crate::cluster::karmada::ApiObjects;
use crate::cluster::{BindingId, MemberId};
use crate::objects::karmada::{ConditionMatch, EvictionTask};
use crate::objects::{Condition, DatedTaint, Effect, Expression, Span, Sym, Taint, Time};
use crate::sim::Simulation;
use crate::sim::fleet::Members;

/// `--cluster-failure-threshold` and `--cluster-success-threshold`.
const THRESHOLD: Span = Span::seconds(30);
/// `--resource-eviction-rate` is one binding in this time.
const BETWEEN_EVICTIONS: Span = Span::seconds(2);
const NOT_READY: &str = "cluster.karmada.io/not-ready";
const UNREACHABLE: &str = "cluster.karmada.io/unreachable";

/// Karmada's feature gate `Failover` together with `--enable-no-execute-taint-eviction`. Both are off by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailoverMode {
    Off,
    /// The dump has a NoExecute taint or a policy for one, which would be of no use otherwise.
    ShownByDump,
    /// The scenario asks for it. Without any ClusterTaintPolicy, a failed cluster is taken to get a NoExecute taint.
    Asked {
        assumes_taint: bool,
    },
}

impl FailoverMode {
    pub fn of(settings: FleetSettings, api: &ApiObjects) -> Self {
        let of_policies = api.taint_policies.values().flat_map(|policy| &policy.spec.taints).map(|taint| taint.effect);
        let of_clusters =
            api.clusters.values().flat_map(|cluster| &cluster.object.spec.taints).map(|taint| taint.effect);
        match settings.failover {
            Some(true) => Self::Asked { assumes_taint: api.taint_policies.is_empty() },
            None if of_policies.chain(of_clusters).any(|effect| effect == Effect::NoExecute) => Self::ShownByDump,
            _ => Self::Off,
        }
    }
}

impl Karmada {
    pub(super) fn set_down(&mut self, at: MemberId, is_down: bool, members: &mut Members) {
        if std::mem::replace(&mut self.agents[at].is_down, is_down) == is_down {
            return;
        }
        self.report_readiness(at);
        if self.agents[at].has_nodes {
            self.run_member(at, if is_down { Simulation::go_down } else { Simulation::come_back }, members);
        } else {
            self.fill_summary(at);
        }
        let noticed = self.plane.now + STATUS_PERIOD + THRESHOLD;
        self.noticing.insert(at, noticed);
        self.set_timer(noticed, Timer::Noticed(at));
    }

    /// The Ready condition follows, and the taints follow that: Karmada's own, and those of the policies.
    pub(super) fn notice_readiness(&mut self, at: MemberId) {
        if self.noticing.get(&at) != Some(&self.plane.now) {
            return;
        }
        let (name, is_ready) = (self.agents[at].name, !self.agents[at].is_down);
        self.agents[at].is_connected = is_ready;
        let (policies, ready) =
            (self.plane.api.taint_policies.clone(), Condition::new("Ready", is_ready, Some(self.plane.now)));
        let holds = |all: &[ConditionMatch]| {
            let meets = |it: &ConditionMatch| {
                Expression::new(it.condition_type, it.operator, it.status_values.clone()).admits(Some(ready.status))
            };
            !all.is_empty() && all.iter().all(|it| it.condition_type == "Ready" && meets(it))
        };
        let (evicts, has_policies) = (
            matches!(self.failover, FailoverMode::Asked { .. }) && policies.is_empty(),
            self.failover != FailoverMode::Off,
        );
        self.plane.change_cluster(name, |cluster| {
            let mut taints = cluster.spec.taints.to_vec();
            taints.retain(|taint| taint.key != NOT_READY && taint.key != UNREACHABLE);
            let effects = [Some(Effect::NoSchedule), evicts.then_some(Effect::NoExecute)].into_iter().flatten();
            taints.extend(
                effects.filter(|_| !is_ready).map(|effect| DatedTaint::from(Taint::new(NOT_READY.into(), effect))),
            );
            for spec in policies.values().filter(|_| has_policies).map(|policy| &policy.spec) {
                let is_targeted = spec.target_clusters.as_ref().is_none_or(|it| it.mismatch(name, cluster).is_none());
                let (adds, removes) =
                    (is_targeted && holds(&spec.add_on_conditions), is_targeted && holds(&spec.remove_on_conditions));
                taints.retain(|taint| !(spec.taints.contains(&taint.into()) && (adds || removes)));
                taints.extend(spec.taints.iter().filter(|_| adds && !removes).map(|&taint| DatedTaint::from(taint)));
            }
            (cluster.spec.taints, cluster.status.conditions) = (taints.into(), [ready.clone()].into());
        });
        self.review_taints(name);
    }

    /// After any change to the cluster's taints.
    pub(super) fn review_taints(&mut self, name: Sym) {
        let taints = self.plane.api.clusters.get(&name).map_or(&[][..], |member| &member.object.spec.taints);
        self.tainted_since.retain(|(cluster, key), _| {
            *cluster != name || taints.iter().any(|it| it.key == *key && it.effect == Effect::NoExecute)
        });
        for taint in taints.iter().filter(|taint| taint.effect == Effect::NoExecute) {
            self.tainted_since
                .entry((name, taint.key))
                .or_insert(taint.time_added.map_or(self.plane.now, |added| added.min(self.plane.now)));
        }
        self.plane.api.bindings.ids().for_each(|id| self.await_eviction(id, name));
    }

    pub(super) fn await_eviction(&mut self, id: BindingId, cluster: Sym) {
        self.eviction_time(id, cluster).into_iter().for_each(|due| self.set_timer(due, Timer::Evict(id, cluster)));
    }

    fn eviction_time(&self, id: BindingId, cluster: Sym) -> Option<Time> {
        let (bound, member) = (&self.plane.api.bindings[id], self.plane.api.clusters.get(&cluster)?);
        let tolerations = &bound.applied.as_ref().filter(|_| self.failover != FailoverMode::Off)?.cluster_tolerations;
        let due = |taint: &DatedTaint| {
            let since = *self.tainted_since.get(&(cluster, taint.key)).filter(|_| taint.effect == Effect::NoExecute)?;
            let Some(toleration) = tolerations.iter().find(|it| it.tolerates(&taint.into())) else {
                return Some(since);
            };
            Some(since + Span::from_seconds_f64(toleration.toleration_seconds? as f64))
        };
        member.object.spec.taints.iter().filter_map(due).min().filter(|_| bound.object.spec.share_of(cluster).is_some())
    }

    pub(super) fn evict_if_due(&mut self, id: BindingId, cluster: Sym) {
        if self.eviction_time(id, cluster).is_some_and(|due| due <= self.plane.now)
            && self.evicting.insert((id, cluster))
        {
            let turn = self.next_eviction.max(self.plane.now);
            self.next_eviction = turn + BETWEEN_EVICTIONS;
            self.set_timer(turn, Timer::EvictInTurn(id, cluster));
        }
    }

    pub(super) fn evict(&mut self, id: BindingId, cluster: Sym) {
        let now = self.plane.now;
        self.evicting.remove(&(id, cluster));
        if self.eviction_time(id, cluster).is_none_or(|due| due > now) {
            return;
        }
        self.plane.record(Change::Evicted(id, cluster));
        self.plane.change_binding(id, QueueCause::Evicted(cluster), |binding| {
            let spec = &mut binding.spec;
            let (replicas, purge_mode) = (spec.share_of(cluster).unwrap_or(0), spec.failover.cluster.purge_mode);
            spec.clusters.retain(|share| share.name != cluster);
            spec.graceful_eviction_tasks.retain(|task| task.from_cluster != cluster);
            let task = EvictionTask {
                from_cluster: cluster,
                replicas,
                purge_mode,
                creation_timestamp: Some(now),
                grace_period_seconds: None,
                suppress_deletion: None,
            };
            spec.graceful_eviction_tasks.push(task);
        });
    }

    /// An eviction is over when the binding is healthy in all its new clusters, or when its time has run out.
    pub(super) fn review_evictions(&mut self, id: BindingId) {
        let (binding, now) = (&self.plane.api.bindings[id].object, self.plane.now);
        if binding.spec.graceful_eviction_tasks.is_empty() {
            return;
        }
        let is_healthy = |name| self.member_ids.get(&name).is_some_and(|&member| self.agents[member].is_healthy(id));
        let has_moved = binding.status.scheduler_observed_generation == binding.metadata.generation
            && binding.spec.clusters.iter().all(|share| is_healthy(share.name));
        for task in binding.spec.graceful_eviction_tasks.clone() {
            if task.suppress_deletion == Some(true) {
                continue;
            }
            let patience = task
                .grace_period_seconds
                .map_or(self.settings.graceful_eviction_timeout, |it| Span::seconds(it.into()));
            let (deadline, cluster) = (task.creation_timestamp.unwrap_or(self.start) + patience, task.from_cluster);
            let ends = [
                (task.suppress_deletion.is_some(), Purge::Confirmed),
                (has_moved, Purge::Moved),
                (deadline <= now, Purge::TimedOut),
            ];
            if let Some((_, why)) = ends.into_iter().find(|&(is_so, _)| is_so) {
                self.plane.record(Change::Purged(id, cluster, why));
                let end = |it: &mut crate::objects::karmada::Binding| {
                    it.spec.graceful_eviction_tasks.retain(|own| *own != task)
                };
                self.plane.change_binding(id, QueueCause::EvictionOver(cluster), end);
            } else {
                self.set_timer(deadline, Timer::Review(id));
            }
        }
    }
}
