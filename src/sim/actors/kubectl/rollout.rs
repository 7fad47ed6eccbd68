//! New revisions of workloads: `kubectl rollout restart`, or other requests.

use std::sync::Arc;

use crate::cluster::{Cluster, RolloutStyle, Workload, WorkloadId, unmerge_label_keys};
use crate::diagnostics::Code;
use crate::objects::{Controller, LabelSelector, Meta, PodSpec, RollingUpdate, keys};
use crate::sim::script::{Factors, WorkloadScope, whole_replicas};
use crate::sim::world::World;

/// The spec that its pods run, with what webhooks added, but without what ties it to one revision.
pub fn running_spec(cluster: &Cluster, workload: &Workload) -> Option<PodSpec> {
    let mut spec = cluster.shapes[workload.template.as_ref()?.shape].spec().clone();
    unmerge_label_keys(&mut spec);
    Some(spec)
}

/// Webhooks would add to the pods of a new template what they added to those of the old one: the containers that
/// it lacks, and any change to those that stay the same.
pub fn with_injections(cluster: &Cluster, workload: &Workload, new: &Controller) -> Controller {
    let mut new = new.clone();
    let Some((old, running)) = workload.object.as_ref().zip(running_spec(cluster, workload)) else { return new };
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

/// A Deployment that is known only by its pods has the default strategy.
fn object_to_roll(cluster: &Cluster, workload: &Workload) -> Option<Controller> {
    if workload.object.is_some() || !workload.kind.owns_replica_sets() {
        return workload.object.as_deref().cloned();
    }
    let blueprint = &cluster.shapes[workload.template.as_ref()?.shape].blueprint;
    let mut object = Controller { metadata: Meta::named(workload.namespace, &workload.name), ..Controller::default() };
    let template = &mut object.spec.template;
    (template.metadata.labels, template.metadata.annotations) =
        (blueprint.labels.clone(), blueprint.annotations.clone());
    template.metadata.labels.remove(*keys::TEMPLATE_HASH);
    template.spec = running_spec(cluster, workload)?;
    object.spec.selector = Some(LabelSelector::of(object.spec.template.metadata.labels.clone()));
    Some(object)
}

/// `limits` take the place of those of the workload's own strategy.
pub fn roll_out(id: WorkloadId, limits: &RollingUpdate, change: impl Fn(&mut PodSpec), world: &mut World) {
    let (cluster, workload) = (&world.cluster, &world.cluster.workloads[id]);
    let (kind, name) = (workload.kind, workload.full_name());
    let (Some(mut object), Some(mut running)) = (object_to_roll(cluster, workload), running_spec(cluster, workload))
    else {
        let message = format!("{name} keeps its pods as they are: the snapshot lacks its {}.", kind.name());
        return world.warn(Code::RolloutImpossible, message);
    };
    let strategy = object.spec.strategy.kind;
    let ignores_limits = match (kind.rollout_style(), strategy.as_str()) {
        (Some(RolloutStyle::ByOrdinal), _) | (_, "Recreate") => limits.max_surge.or(limits.max_unavailable).is_some(),
        (Some(RolloutStyle::ByNode), _) => limits.max_surge.is_some(),
        _ => false,
    };
    change(&mut running);
    change(&mut object.spec.template.spec);
    let revision = workload.revision + u32::from(kind.has_revisions());
    let mut template = world.cluster.template_of(kind, &object, revision, Some(&running));
    world.change_workload(id, |workload| {
        template.claims = workload.template.take().map(|old| old.claims).unwrap_or_default();
        (workload.revision, workload.template, workload.object) = (revision, Some(template), Some(Arc::new(object)));
        workload.rollout_limits = limits.clone();
        workload.vacancies.clear();
    });
    if ignores_limits {
        let message = format!("{name} rolls out by its own strategy, which has no use for the event's limits.");
        world.warn(Code::RolloutLimitsIgnored, message);
    }
    if strategy == "OnDelete" {
        let message = format!("{name} has the strategy OnDelete, so only pods that it loses get the new revision.");
        world.warn(Code::RolloutOnDelete, message);
    }
}

/// A trace's rows and random arrivals are multiplied as each of them starts, and not here.
pub fn multiply(scope: WorkloadScope, factors: Factors, world: &mut World) {
    for id in world.cluster.workloads.ids() {
        let workload = &world.cluster.workloads[id];
        let is_over = workload.batch.as_ref().is_some_and(|batch| batch.runs.is_empty() && batch.cron.is_none());
        if !scope.has(workload.kind, workload.namespace, workload.name)
            || workload.traced
            || workload.deleted
            || is_over
        {
            continue;
        }
        if workload.kind.has_replicas() {
            let exact = workload.unrounded.unwrap_or(workload.replicas.into()) * factors.replicas;
            world.change_workload(id, |own| (own.replicas, own.unrounded) = (whole_replicas(exact), Some(exact)));
        }
        if factors.changes_requests() {
            roll_out(id, &RollingUpdate::default(), |spec| factors.resize(spec), world);
        }
    }
}
