//! The templates that a workload has had: a Deployment's ReplicaSets, or the ControllerRevisions of the other kinds.

use std::sync::Arc;

use super::admission::unmerge_label_keys;
use super::{Cluster, Template, Workload, WorkloadId, WorkloadKind};
use crate::objects::{Controller, ControllerSpec, Meta, PodSpec, Portion, Span, Sym, Time, json_fingerprint, keys};

/// A scaling in mid-rollout makes every pod that `maxSurge` allows, so an absurd one counts as this or the replicas.
const LARGEST_SURGE: u32 = 1000;

#[derive(Clone, Debug, Default)]
pub struct Revision {
    /// That of its ReplicaSet, or else its pods' `controller-revision-hash`.
    pub name: Sym,
    /// Its selector and template, with its label. `None` if only pods show it.
    pub written: Option<Arc<Controller>>,
    /// `None` for one that has no pods to make.
    pub template: Option<Template>,
    pub set: ReplicaSet,
}

/// What a Deployment has asked of one revision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReplicaSet {
    /// `None` until the Deployment makes it, which a paused one does not.
    pub created: Option<Time>,
    pub replicas: u32,
    /// The Deployment's replicas when it last scaled this set, and those with the surge.
    pub desired_replicas: u32,
    pub max_replicas: u32,
    pub min_ready: Span,
}

impl Revision {
    /// For the template of `object`, under a name that a dump gives, or else under its hash.
    pub(super) fn of(kind: WorkloadKind, object: &Controller, name: Option<Sym>) -> Self {
        let name = name.unwrap_or_else(|| Self::name_for(kind, object));
        let mut spec = ControllerSpec {
            selector: object.spec.selector.clone(),
            template: object.spec.template.clone(),
            ..ControllerSpec::default()
        };
        let mut metadata = Meta::named(object.metadata.namespace(), &object.metadata.name);
        if kind.owns_replica_sets() {
            let hash = Sym::new(name.rsplit('-').next().unwrap_or_default());
            spec.template.metadata.labels.insert(*keys::TEMPLATE_HASH, hash);
            spec.selector.get_or_insert_default().match_labels.insert(*keys::TEMPLATE_HASH, hash);
            metadata.name = name.as_str().into();
        } else {
            spec.template.metadata.labels.insert(*keys::REVISION_HASH, name);
        }
        Self {
            name,
            written: Some(Arc::new(Controller { metadata, spec, ..Controller::default() })),
            ..Self::default()
        }
    }

    fn name_for(kind: WorkloadKind, object: &Controller) -> Sym {
        let hash = format!("{:010x}", json_fingerprint(&object.spec.template.normalized()) >> 24);
        Sym::new(&if kind.is_one_per_node() { hash } else { format!("{}-{hash}", object.metadata.name) })
    }
}

impl Workload {
    /// How many pods a Deployment may have beyond its replicas.
    pub fn max_surge(&self) -> u32 {
        let Some(object) = self.object.as_ref().filter(|object| !object.spec.recreates()) else { return 0 };
        let surge = self.rollout_limits.max_surge.or(object.spec.strategy.rolling_update.max_surge);
        surge.unwrap_or(Portion::Percent(25)).rounded_up(self.replicas).min(self.replicas.max(LARGEST_SURGE))
    }

    pub fn max_replicas(&self) -> u32 {
        self.replicas.saturating_add(self.max_surge())
    }

    /// The revision that has this template.
    fn find_revision(&self, object: &Controller) -> Option<usize> {
        let (wanted, name) = (object.spec.template.normalized(), Revision::name_for(self.kind, object));
        self.revisions.iter().rposition(|revision| match &revision.written {
            Some(written) => written.spec.template.normalized() == wanted,
            None => revision.name == name,
        })
    }
}

impl Cluster {
    /// The spec that its pods run, with what webhooks added, but without what ties it to one revision.
    pub fn running_spec(&self, workload: &Workload) -> Option<PodSpec> {
        let mut spec = self.shapes[workload.template.as_ref()?.shape].spec().clone();
        unmerge_label_keys(&mut spec);
        Some(spec)
    }

    /// Webhooks would add to the pods of a new template what they added to those of the old one: the containers that
    /// it lacks, and any change to those that stay the same.
    fn with_injections(&self, workload: &Workload, new: &Controller) -> Controller {
        let mut new = new.clone();
        let Some((old, running)) = workload.object.as_ref().zip(self.running_spec(workload)) else { return new };
        let (old, spec) = (&old.spec.template.spec, &mut new.spec.template.spec);
        for (own, old, running) in [
            (&mut spec.containers, &old.containers, running.containers),
            (&mut spec.init_containers, &old.init_containers, running.init_containers),
        ] {
            let added = running.iter().filter(|container| old.iter().all(|known| known.image != container.image));
            let added = added.take(running.len().saturating_sub(old.len()));
            *own = if own == old { running.clone() } else { own.iter().chain(added).cloned().collect() };
        }
        new
    }

    /// Stores a workload's object. Another template is another revision, or an earlier one again. `running` is the
    /// spec of its pods, if the caller knows better than the template.
    pub fn write_workload(&mut self, id: WorkloadId, object: Controller, running: Option<PodSpec>) {
        let workload = &self.workloads[id];
        let old = workload.object.as_ref().map(|old| old.spec.template.normalized());
        let new = object.spec.template.normalized();
        if running.is_some() || old.as_ref() != Some(&new) {
            let has_same_spec = old.is_some_and(|old| old.spec == new.spec);
            let running = running.or_else(|| self.running_spec(workload).filter(|_| has_same_spec));
            if workload.kind.rollout_style().is_some() {
                self.turn_to_revision(id, &object, running.as_ref());
            } else {
                let admitted = self.with_injections(workload, &object);
                self.workloads[id].template = Some(self.template_of(workload.kind, &admitted, running.as_ref()));
            }
        }
        self.change_workload(id, |workload| {
            if let Some(current) = workload.revisions.get_mut(workload.revision as usize) {
                current.set.min_ready = object.spec.min_ready();
            }
            workload.object = Some(Arc::new(object));
            workload.vacancies.retain(|_| workload.traced);
        });
    }

    fn turn_to_revision(&mut self, id: WorkloadId, object: &Controller, running: Option<&PodSpec>) {
        let workload = &self.workloads[id];
        let (kind, index) = (workload.kind, workload.find_revision(object).unwrap_or(workload.revisions.len()));
        let mut revision = workload.revisions.get(index).cloned().unwrap_or_default();
        if revision.written.is_none() {
            revision = Revision { set: revision.set, ..Revision::of(kind, object, None) };
        }
        if let (None, Some(written)) = (&revision.template, &revision.written) {
            let admitted = self.with_injections(workload, written);
            revision.template = Some(self.template_of(kind, &admitted, running));
        }
        let active = self.active_by_revision(id);
        self.change_workload(id, |workload| {
            // Without its object, nothing has kept the sizes of its sets.
            if workload.object.is_none() {
                workload.settled_revision = index as u32;
                for (old, &active) in workload.revisions.iter_mut().zip(&active) {
                    (old.set.replicas, old.set.desired_replicas) = (active, workload.replicas);
                    old.set.max_replicas = workload.replicas;
                }
            }
            workload.outdated = workload.active - active.get(index).copied().unwrap_or(0);
            (workload.revision, workload.template) = (index as u32, revision.template.clone());
            workload.rollout_limits = Default::default();
            match workload.revisions.get_mut(index) {
                Some(known) => *known = revision,
                None => workload.revisions.push(revision),
            }
        });
    }

    pub fn active_by_revision(&self, id: WorkloadId) -> Vec<u32> {
        let workload = &self.workloads[id];
        let mut active = vec![0; workload.revisions.len()];
        for pod in workload.pods.iter().map(|&pod| &self.pods[pod]).filter(|pod| pod.is_active()) {
            if let Some(count) = active.get_mut(pod.revision as usize) {
                *count += 1;
            }
        }
        active
    }

    /// The API server drops a StatefulSet's `maxUnavailable` unless its feature gate is on. Returns whether it did.
    pub fn drop_gated_limit(&self, kind: WorkloadKind, object: &mut Controller) -> bool {
        kind.has_stable_identity()
            && !self.admission.allows_stateful_max_unavailable
            && object.spec.strategy.rolling_update.max_unavailable.take().is_some()
    }
}
