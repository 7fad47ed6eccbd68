//! New revisions of workloads: a restart, or other requests.

use std::sync::Arc;

use super::Simulation;
use super::script::Factors;
use crate::cluster::{Workload, WorkloadId, WorkloadKind, unmerge_label_keys};
use crate::objects::{Controller, LabelSelector, Meta, PodSpec, RollingUpdate, keys};

impl Simulation {
    /// What its pods run, webhooks' additions included, made fit for another revision.
    pub(super) fn running_spec(&self, workload: &Workload) -> Option<PodSpec> {
        let mut spec = self.cluster.shapes[workload.template.as_ref()?.shape].spec().clone();
        unmerge_label_keys(&mut spec);
        Some(spec)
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
            return self.remark(format!("{name} keeps its pods as they are: the snapshot lacks its {}.", kind.name()));
        };
        let own = &mut object.spec.strategy.rolling_update;
        (own.max_surge, own.max_unavailable) =
            (limits.max_surge.or(own.max_surge), limits.max_unavailable.or(own.max_unavailable));
        [&mut running, &mut object.spec.template.spec].into_iter().for_each(change);
        let revision = workload.revision + u32::from(workload.rolls());
        let mut template = self.cluster.template_of(kind, &object, revision, Some(&running));
        self.cluster.change_workload(id, |workload| {
            template.claims = workload.template.take().map(|old| old.claims).unwrap_or_default();
            (workload.revision, workload.template, workload.object) =
                (revision, Some(template), Some(Arc::new(object)));
            workload.vacancies.clear();
        });
        self.dirty.insert(id);
    }

    /// A trace's rows and random arrivals were multiplied as they were read.
    pub(super) fn multiply(&mut self, id: WorkloadId, factors: Factors) {
        let workload = &self.cluster.workloads[id];
        if workload.traced || workload.deleted {
            return;
        }
        if workload.kind.has_replicas() {
            self.cluster.change_workload(id, |workload| workload.replicas = factors.replicas_for(workload.replicas));
            self.dirty.insert(id);
        }
        if factors.changes_requests() {
            self.roll_out(id, &RollingUpdate::default(), |spec| factors.resize(spec));
        }
    }
}
