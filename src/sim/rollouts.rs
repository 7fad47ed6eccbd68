//! New revisions of workloads: a restart, or other requests.

use std::sync::Arc;

use super::Simulation;
use super::script::{Factors, whole_replicas};
use crate::cluster::{Workload, WorkloadId, WorkloadKind, unmerge_label_keys};
use crate::diagnostics::Code;
use crate::objects::{Controller, LabelSelector, Meta, PodSpec, RollingUpdate, keys};

impl Simulation {
    /// What its pods run, webhooks' additions included, made fit for another revision.
    pub(super) fn running_spec(&self, workload: &Workload) -> Option<PodSpec> {
        let mut spec = self.cluster.shapes[workload.template.as_ref()?.shape].spec().clone();
        unmerge_label_keys(&mut spec);
        Some(spec)
    }

    /// Webhooks would add to the pods of a new template what they added to those of the old one: the containers that
    /// it lacks, and any change to those that stay the same.
    pub(super) fn with_injections(&self, workload: &Workload, new: &Controller) -> Controller {
        let mut new = new.clone();
        let Some((old, running)) = workload.object.as_ref().zip(self.running_spec(workload)) else { return new };
        let (old, spec) = (&old.spec.template.spec, &mut new.spec.template.spec);
        for (own, old, running) in [
            (&mut spec.containers, &old.containers, running.containers),
            (&mut spec.init_containers, &old.init_containers, running.init_containers),
        ] {
            let added = running.iter().filter(|it| old.iter().all(|known| known.image != it.image));
            let added = added.take(running.len().saturating_sub(old.len()));
            *own = if own == old { running.clone() } else { own.iter().chain(added).cloned().collect() };
        }
        new
    }

    /// A Deployment that is known only by its pods has the default strategy.
    fn object_to_roll(&self, workload: &Workload) -> Option<Controller> {
        if workload.object.is_some() || workload.kind != WorkloadKind::Deployment {
            return workload.object.as_deref().cloned();
        }
        let blueprint = &self.cluster.shapes[workload.template.as_ref()?.shape].blueprint;
        let mut object =
            Controller { metadata: Meta::named(workload.namespace, &workload.name), ..Controller::default() };
        let template = &mut object.spec.template;
        (template.metadata.labels, template.metadata.annotations) =
            (blueprint.labels.clone(), blueprint.annotations.clone());
        template.metadata.labels.remove(*keys::TEMPLATE_HASH);
        template.spec = self.running_spec(workload)?;
        object.spec.selector = Some(LabelSelector::of(object.spec.template.metadata.labels.clone()));
        Some(object)
    }

    pub(super) fn roll_out(&mut self, id: WorkloadId, limits: &RollingUpdate, change: impl Fn(&mut PodSpec)) {
        let workload = &self.cluster.workloads[id];
        let (kind, name) = (workload.kind, workload.full_name());
        let (Some(mut object), Some(mut running)) = (self.object_to_roll(workload), self.running_spec(workload)) else {
            return self.warn(
                Code::RolloutImpossible,
                format!("{name} keeps its pods as they are: the snapshot lacks its {}.", kind.name()),
            );
        };
        let is_unlimited = match (kind, object.spec.strategy.kind.as_str()) {
            (WorkloadKind::StatefulSet, _) | (_, "Recreate") => limits.max_surge.or(limits.max_unavailable).is_some(),
            (WorkloadKind::DaemonSet, _) => limits.max_surge.is_some(),
            _ => false,
        };
        [&mut running, &mut object.spec.template.spec].into_iter().for_each(change);
        let revision = workload.revision + u32::from(workload.rolls());
        let mut template = self.cluster.template_of(kind, &object, revision, Some(&running));
        self.cluster.change_workload(id, |workload| {
            template.claims = workload.template.take().map(|old| old.claims).unwrap_or_default();
            (workload.revision, workload.template, workload.object) =
                (revision, Some(template), Some(Arc::new(object)));
            workload.rollout_limits = limits.clone();
            workload.vacancies.clear();
        });
        if is_unlimited {
            self.warn(
                Code::RolloutLimitsIgnored,
                format!("{name} rolls out by its own strategy, which has no use for the event's limits."),
            );
        }
        if self.cluster.workloads[id].object.as_ref().is_some_and(|it| it.spec.strategy.kind == "OnDelete") {
            self.warn(
                Code::RolloutOnDelete,
                format!("{name} has the strategy OnDelete, so only pods that it loses get the new revision."),
            );
        }
        self.dirty.insert(id);
    }

    /// A trace's rows and random arrivals were multiplied as they were read.
    pub(super) fn multiply(&mut self, id: WorkloadId, factors: Factors) {
        let workload = &self.cluster.workloads[id];
        let is_over = workload.batch.as_ref().is_some_and(|batch| batch.runs.is_empty() && batch.cron.is_none());
        if workload.traced || workload.deleted || is_over {
            return;
        }
        if workload.kind.has_replicas() {
            let exact = workload.unrounded.unwrap_or(workload.replicas.into()) * factors.replicas;
            self.cluster.change_workload(id, |it| (it.replicas, it.unrounded) = (whole_replicas(exact), Some(exact)));
            self.dirty.insert(id);
        }
        if factors.changes_requests() {
            self.roll_out(id, &RollingUpdate::default(), |spec| factors.resize(spec));
        }
    }
}
