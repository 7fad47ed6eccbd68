//! New revisions of workloads: `kubectl rollout restart`, or other requests.

use crate::cluster::{Cluster, Workload, WorkloadId};
use crate::diagnostics::Code;
use crate::objects::{
    ClaimSource, Controller, LabelSelector, Meta, PodSpec, ResourceList, RollingUpdate, Sym, Volume, keys,
};
use crate::sim::notice::Notice;
use crate::sim::script::{Factors, WorkloadScope, whole_replicas};
use crate::sim::world::World;

/// A Deployment that is known only by its pods has the default strategy.
fn object_to_roll(cluster: &Cluster, workload: &Workload) -> Option<Controller> {
    if workload.object.is_some() || !workload.kind.owns_replica_sets() {
        return workload.object.as_deref().cloned();
    }
    let model = workload.template.as_ref()?;
    let blueprint = &cluster.shapes[model.shape].blueprint;
    let mut object = Controller { metadata: Meta::named(workload.namespace, &workload.name), ..Controller::default() };
    let template = &mut object.spec.template;
    (template.metadata.labels, template.metadata.annotations) =
        (blueprint.labels.clone(), blueprint.annotations.clone());
    template.metadata.labels.remove(*keys::TEMPLATE_HASH);
    template.spec = cluster.running_spec(workload)?;
    let claims = model
        .claims
        .iter()
        .map(|&claim_name| Volume { persistent_volume_claim: Some(ClaimSource { claim_name }), ..Volume::default() });
    template.spec.volumes = claims.chain(template.spec.volumes.iter().cloned()).collect();
    object.spec.selector = Some(LabelSelector::of(object.spec.template.metadata.labels.clone()));
    Some(object)
}

/// Its object and the spec of its pods, or else a warning.
fn begin(id: WorkloadId, world: &mut World) -> Option<(Controller, PodSpec)> {
    let (cluster, workload) = (&world.cluster, &world.cluster.workloads[id]);
    let found = object_to_roll(cluster, workload).zip(cluster.running_spec(workload));
    if found.is_none() {
        let (name, kind) = (workload.full_name(), workload.kind.name());
        world.warn(
            Code::RolloutImpossible,
            format!("{name} keeps its pods as they are: the snapshot lacks its {kind}."),
        );
    }
    found
}

/// The mark differs from the last even within one instant.
fn mark_restart(object: &mut Controller, id: WorkloadId, world: &World) {
    let mark = format!("{} {}", world.now, world.cluster.workloads[id].revisions.len());
    object.spec.template.metadata.annotations_mut().restarted_at = Some(Sym::new(&mark));
}

fn finish(id: WorkloadId, object: Controller, running: PodSpec, limits: &RollingUpdate, world: &mut World) {
    world.cluster.write_workload(id, object, Some(running));
    world.change_workload(id, |workload| workload.rollout_limits = limits.clone());
    if world.cluster.workloads[id].kind.is_one_per_node() {
        world.notify(Notice::WorkloadApplied(id));
    }
    warn_if_held(id, world);
}

/// `limits` take the place of those of the workload's own strategy.
pub fn restart(id: WorkloadId, limits: &RollingUpdate, world: &mut World) {
    let Some((mut object, running)) = begin(id, world) else { return };
    let workload = &world.cluster.workloads[id];
    let is_stateful = workload.kind.has_stable_identity();
    let is_gated = is_stateful && !world.cluster.admission.allows_stateful_max_unavailable;
    let ignores_surge = limits.max_surge.is_some() && (is_stateful || object.spec.recreates());
    if ignores_surge || (limits.max_unavailable.is_some() && (is_gated || object.spec.recreates())) {
        let name = workload.full_name();
        let message = format!("{name} rolls out by its own strategy, which has no use for the event's limits.");
        world.warn(Code::RolloutLimitsIgnored, message);
    }
    mark_restart(&mut object, id, world);
    finish(id, object, running, limits, world);
}

/// As `kubectl set resources` does. A limit below the new request rises with it.
pub fn set_requests(id: WorkloadId, container: Option<Sym>, requests: &ResourceList, world: &mut World) {
    let change = |spec: &mut PodSpec| {
        let mut all = spec.containers.iter_mut().chain(&mut spec.init_containers);
        let Some(own) = all.find(|own| container.is_none_or(|name| name == own.name)) else { return };
        for (name, amount) in requests.iter() {
            own.resources.requests.insert(name, amount);
            own.resources.limits.extend(own.resources.limits.get(name).map(|limit| (name, limit.max(amount))));
        }
    };
    resize(id, change, world);
}

fn resize(id: WorkloadId, change: impl Fn(&mut PodSpec), world: &mut World) {
    let Some((mut object, before)) = begin(id, world) else { return };
    let (written, mut running) = (object.spec.template.spec.clone(), before.clone());
    change(&mut running);
    change(&mut object.spec.template.spec);
    if object.spec.template.spec == written {
        if running == before {
            return;
        }
        // Its pods have requests that only admission gave them.
        mark_restart(&mut object, id, world);
    }
    finish(id, object, running, &RollingUpdate::default(), world);
}

/// For a workload that has just got another template.
pub fn warn_if_held(id: WorkloadId, world: &mut World) {
    let workload = &world.cluster.workloads[id];
    let Some(object) = &workload.object else { return };
    let name = workload.full_name();
    if workload.own_kind() == "Rollout" && !object.spec.paused {
        let message = format!("{name} is a Rollout, and rolls out as a Deployment does, without its steps and pauses.");
        world.warn(Code::RolloutLimitsIgnored, message);
    } else if object.spec.waits_for_deletion() {
        let message = format!("{name} has the strategy OnDelete, so only pods that it loses get the new revision.");
        world.warn(Code::RolloutOnDelete, message);
    } else if object.spec.paused {
        world.warn(Code::RolloutPaused, format!("{name} is paused, so no pod gets the new revision until it resumes."));
    }
}

/// A trace's rows and random arrivals are multiplied as each of them starts, and an autoscaled workload by its demand.
pub fn multiply(scope: WorkloadScope, factors: Factors, world: &mut World) {
    for id in world.cluster.workloads.ids() {
        let workload = &world.cluster.workloads[id];
        let is_over = workload.batch.as_ref().is_some_and(|batch| batch.is_over());
        if !scope.has(workload.kind, workload.namespace, workload.name)
            || workload.traced
            || workload.deleted
            || is_over
        {
            continue;
        }
        if workload.kind.has_replicas() && !workload.follows_demand {
            let exact = workload.unrounded.unwrap_or(workload.replicas.into()) * factors.replicas;
            world.change_workload(id, |own| (own.replicas, own.unrounded) = (whole_replicas(exact), Some(exact)));
        }
        if factors.changes_requests() {
            resize(id, |spec| factors.resize(spec), world);
        }
    }
}
