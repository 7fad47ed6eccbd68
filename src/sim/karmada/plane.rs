//! Karmada's control plane: its objects, the detector that makes bindings, and the scheduler with its queue.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::journal::{BindingFacts, Change, Entry, QueueCause};
use crate::cluster::BindingId;
use crate::cluster::karmada::{ApiObjects, BindingFailure, BindingState, JoinedCluster, Key};
use crate::controllers::karmada::{attempts, detector, triggers};
use crate::objects::karmada::{Binding, MemberCluster, Strategy};
use crate::objects::{Condition, Object, Span, Sym, Time};

const FIRST_RETRY: Span = Span::millis(5);
const LONGEST_RETRY: Span = Span::seconds(1000);
/// A rebalance that is dated ahead keeps a binding fresh, so that each result can lead to another.
const MOST_ROUNDS: u32 = 20;

#[derive(Clone, Debug)]
pub struct ControlPlane {
    pub now: Time,
    pub api: ApiObjects,
    pub scheduler: Sym,
    pub journal: Vec<Entry>,
    /// The bindings that have changed since someone took the set.
    pub(super) changed: BTreeSet<BindingId>,
    queue: VecDeque<BindingId>,
    queued: FxHashSet<BindingId>,
    retries: BTreeSet<(Time, BindingId)>,
    /// When each failing binding is tried next, and the wait after that.
    backoffs: FxHashMap<BindingId, (Time, Span)>,
}

impl ControlPlane {
    /// As the scheduler finds it when it starts. A policy that differs from its bindings has been applied.
    pub fn new(objects: Vec<Object>, scheduler: Sym, now: Time) -> Self {
        let (api, journal, changed, queue, queued, retries, backoffs) = Default::default();
        let mut plane = Self { now, api, scheduler, journal, changed, queue, queued, retries, backoffs };
        objects.into_iter().for_each(|object| plane.store(object, QueueCause::StartUp));
        plane.detect_all();
        plane
    }

    pub(super) fn record(&mut self, change: Change) {
        self.journal.push(Entry { at: self.now, change });
    }

    pub(super) fn apply(&mut self, object: Object) {
        let (workload, is_policy) = (detector::workload_key(&object), object.kind().ends_with("PropagationPolicy"));
        self.store(object, QueueCause::Created);
        match workload {
            Some(key) => self.detect(key, true),
            None if is_policy => self.detect_all(),
            None => {}
        }
    }

    fn store(&mut self, object: Object, if_new: QueueCause) {
        let (namespace, name) = (object.metadata().namespace(), object.metadata().sym());
        match object {
            Object::Cluster(cluster) => self.put_cluster(*cluster),
            Object::ResourceBinding(it) => self.put_binding(Sym::new(&format!("{namespace}/{name}")), *it, if_new),
            Object::ClusterResourceBinding(it) => self.put_binding(name, *it, if_new),
            Object::PropagationPolicy(it) => drop(self.api.policies.insert((Some(namespace), name), it.into())),
            Object::ClusterPropagationPolicy(it) => drop(self.api.policies.insert((None, name), it.into())),
            Object::ClusterTaintPolicy(it) => drop(self.api.taint_policies.insert(name, *it)),
            other => self.api.workloads.extend(detector::workload_key(&other).map(|key| (key, Arc::new(other)))),
        }
    }

    pub(super) fn detect_all(&mut self) {
        if !self.api.policies.is_empty() {
            let keys: BTreeSet<_> = self.api.workloads.keys().chain(self.api.by_resource.keys()).copied().collect();
            keys.into_iter().for_each(|key| self.detect(key, false));
        }
    }

    fn detect(&mut self, key: Key, workload_changed: bool) {
        if let Some(binding) = detector::binding_for(&self.api, key, workload_changed) {
            let known = self.api.by_resource.get(&key).map(|&id| self.api.bindings[id].name);
            let name = known.unwrap_or_else(|| Sym::new(&format!("{}/{}", key.1, binding.metadata.name)));
            self.put_binding(name, binding, QueueCause::Created);
        }
    }

    /// A manifest leaves out what controllers write, so one that is applied again keeps that.
    fn put_binding(&mut self, name: Sym, mut object: Binding, if_new: QueueCause) {
        let written =
            object.metadata.annotations.as_mut().and_then(|marks| Arc::make_mut(marks).applied_placement.take());
        if let Some(&id) = self.api.by_name.get(&name) {
            let old = &self.api.bindings[id].object;
            (object.status, object.metadata.generation) = (old.status.clone(), old.metadata.generation);
            if object.spec.clusters.is_empty() {
                object.spec.clusters = old.spec.clusters.clone();
            }
            let cause = if object.spec.replicas == old.spec.replicas { QueueCause::Spec } else { QueueCause::Replicas };
            return self.change_binding(id, cause, |binding| *binding = object);
        }
        // Upstream takes an annotation that it cannot read for no change.
        let applied = written
            .and_then(Sym::non_empty)
            .and_then(|it| serde_json::from_str(&it).ok().or(object.spec.placement.clone()));
        let scheduled = Condition::find(&object.status.conditions, "Scheduled");
        let failure = scheduled.filter(|it| it.status == "False").map(|it| BindingFailure::Recorded(it.reason));
        let key = object.spec.resource.key();
        let id = self.api.bindings.push(BindingState { name, object, applied, failure, deleted: false });
        self.api.by_name.insert(name, id);
        self.api.by_resource.insert(key, id);
        self.announce(id);
        self.notice(id, if_new);
    }

    /// A change to its spec raises its generation, and that queues it.
    pub(super) fn change_binding(&mut self, id: BindingId, cause: QueueCause, change: impl FnOnce(&mut Binding)) {
        let binding = &mut self.api.bindings[id].object;
        let before = binding.spec.clone();
        change(binding);
        if binding.spec != before {
            binding.metadata.generation = binding.metadata.generation.wrapping_add(1);
            self.announce(id);
            self.notice(id, cause);
        }
    }

    pub(super) fn delete_binding(&mut self, id: BindingId) {
        let bound = &mut self.api.bindings[id];
        let spec = &mut bound.object.spec;
        (bound.deleted, spec.replicas, spec.clusters, spec.graceful_eviction_tasks) = (true, 0, Vec::new(), Vec::new());
        self.api.by_name.remove(&bound.name);
        self.api.by_resource.remove(&spec.resource.key());
        self.announce(id);
    }

    fn announce(&mut self, id: BindingId) {
        self.changed.insert(id);
        self.record(Change::Binding(id, Arc::new(self.facts(id))));
    }

    pub fn facts(&self, id: BindingId) -> BindingFacts {
        let BindingState { name, object: Binding { spec, status, .. }, failure, .. } = &self.api.bindings[id];
        let is_duplicated = spec.placement.as_ref().is_none_or(|it| it.strategy() == Strategy::Duplicated);
        BindingFacts {
            name: *name,
            workload: spec.resource.key(),
            replicas: spec.replicas,
            desired: u64::from(spec.replicas) * if is_duplicated { spec.clusters.len().max(1) as u64 } else { 1 },
            clusters: spec.clusters.clone(),
            affinity: status.scheduler_observing_affinity_name.non_empty(),
            failure: *failure,
        }
    }

    fn notice(&mut self, id: BindingId, cause: QueueCause) {
        if triggers::ignored(&self.api.bindings[id], self.scheduler).is_none() {
            self.enqueue(id, cause);
        }
    }

    fn enqueue(&mut self, id: BindingId, cause: QueueCause) {
        if self.queued.insert(id) {
            self.queue.push_back(id);
            self.record(Change::Queued(id, cause));
        }
    }

    /// A join, and a change of status alone, queue nothing.
    pub fn put_cluster(&mut self, object: MemberCluster) {
        let mut member = JoinedCluster::new(object);
        let Some(old) = self.api.clusters.remove(&member.name) else {
            return drop(self.api.clusters.insert(member.name, member));
        };
        if member.object.status.api_enablements == old.object.status.api_enablements {
            member.apis = old.apis;
        }
        if member.object.status.resource_summary == old.object.status.resource_summary {
            member.room = old.room;
        }
        let (name, old, new) = (member.name, &old.object, &member.object);
        let cause = if member.is_terminating() && old.metadata.deletion_timestamp.is_none() {
            Some(QueueCause::ClusterDeletion(name))
        } else if old.metadata.labels != new.metadata.labels {
            Some(QueueCause::ClusterLabels(name))
        } else {
            (old.spec != new.spec).then_some(QueueCause::ClusterSpec(name))
        };
        for (id, cause) in self.api.bindings.ids().map_while(|id| Some((id, cause?))) {
            if [old, new].iter().any(|cluster| triggers::concerns(&self.api.bindings[id], self.scheduler, cluster)) {
                self.enqueue(id, cause);
            }
        }
        self.api.clusters.insert(name, member);
    }

    pub(super) fn change_cluster(&mut self, name: Sym, change: impl FnOnce(&mut MemberCluster)) {
        if let Some(mut object) = self.api.clusters.get(&name).map(|member| member.object.clone()) {
            change(&mut object);
            self.put_cluster(object);
        }
    }

    pub fn next_time(&self) -> Time {
        if self.queue.is_empty() { self.retries.first().map_or(Time::NEVER, |retry| retry.0) } else { self.now }
    }

    /// Works off all that is due.
    pub fn run_scheduler(&mut self) {
        while let Some(&(_, id)) = self.retries.first().filter(|retry| retry.0 <= self.now) {
            self.retries.pop_first();
            self.enqueue(id, QueueCause::Retry);
        }
        let mut rounds = FxHashMap::<BindingId, u32>::default();
        while let Some(id) = self.queue.pop_front() {
            self.queued.remove(&id);
            if *rounds.entry(id).and_modify(|rounds| *rounds += 1).or_default() < MOST_ROUNDS {
                self.schedule(id);
            }
        }
    }

    fn schedule(&mut self, id: BindingId) {
        let (bound, now) = (&self.api.bindings[id], self.now);
        let backoff = self.backoffs.remove(&id).inspect(|&(at, _)| _ = self.retries.remove(&(at, id)));
        if bound.deleted || triggers::need(&self.api, bound).is_none() {
            let binding = &mut self.api.bindings[id].object;
            return binding.status.scheduler_observed_generation = binding.metadata.generation;
        }
        // If every term fails, the first failure decides.
        let mut attempts = attempts(&self.api, bound);
        attempts.truncate(if attempts.last().is_some_and(|last| last.result.is_ok()) { usize::MAX } else { 1 });
        let Some((term, result)) = attempts.pop().map(|attempt| (attempt.term, attempt.result)) else { return };

        let bound = &mut self.api.bindings[id];
        let before =
            (bound.failure, bound.object.status.scheduler_observing_affinity_name, bound.object.metadata.generation);
        bound.failure = result.as_ref().err().copied();
        if result.is_ok() {
            let status = &mut bound.object.status;
            status.scheduler_observing_affinity_name = term.unwrap_or(before.1);
            (status.last_scheduled_time, status.scheduler_observed_generation) = (Some(now), before.2);
        }
        if matches!(result, Ok(_) | Err(BindingFailure::NoClusterFit)) {
            bound.applied = bound.object.spec.placement.clone();
            let (binding, clusters) = (&mut bound.object, result.unwrap_or_default());
            if std::mem::replace(&mut binding.spec.clusters, clusters) != binding.spec.clusters {
                binding.metadata.generation = binding.metadata.generation.wrapping_add(1);
            }
        } else {
            let wait = backoff.map_or(FIRST_RETRY, |last| last.1);
            self.backoffs.insert(id, (now + wait, (wait * 2).min(LONGEST_RETRY)));
            self.retries.insert((now + wait, id));
        }
        let BindingState { object, failure, .. } = &self.api.bindings[id];
        let after = (*failure, object.status.scheduler_observing_affinity_name, object.metadata.generation);
        if after != before {
            self.announce(id);
            self.record(Change::Scheduled(id));
        }
        if after.2 != before.2 {
            self.notice(id, QueueCause::OwnResult);
        }
    }
}
