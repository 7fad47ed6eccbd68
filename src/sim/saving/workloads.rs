//! Workloads and pods as objects, with the ReplicaSets and Jobs that stand between them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::jobs::{save_batch, tie_to_job};
use crate::cluster::{Cluster, Contact, Phase, PodId, Workload, WorkloadId, WorkloadKind};
use crate::objects::{
    self, ClaimSource, Condition, ContainerStatus, Controller, ControllerStatus, Expression, Meta, NodeSelector,
    NodeSelectorTerm, Object, OwnerReference, PodSpec, PodStatus, Portion, Snapshot, Sym, Time, Volume, keys,
};
use crate::sim::world::World;

pub fn owned_by(kind: WorkloadKind, name: Sym) -> OwnerReference {
    OwnerReference { kind: kind.name().into(), name, controller: true }
}

impl Workload {
    /// Its own object, as it is now.
    pub fn to_object(&self) -> Option<Object> {
        let mut object = Controller::clone(self.object.as_ref().filter(|_| !self.deleted)?);
        object.spec.replicas = self.desired();
        object.status = self.rollout_status();
        Some(match self.kind {
            WorkloadKind::Deployment => Object::Deployment(object.into()),
            WorkloadKind::StatefulSet => Object::StatefulSet(object.into()),
            WorkloadKind::DaemonSet => Object::DaemonSet(object.into()),
            _ => Object::ReplicaSet(object.into()),
        })
    }

    fn rollout_status(&self) -> ControllerStatus {
        let name_of = |revision: u32| self.revisions.get(revision as usize).map(|own| own.name).unwrap_or_default();
        let mut status = ControllerStatus::default();
        if !self.kind.owns_replica_sets() {
            status.update_revision = name_of(self.revision);
        }
        if self.kind.has_stable_identity() {
            status.current_revision = name_of(self.settled_revision);
        }
        status
    }
}

/// `deletions` has the end of each terminating pod's grace period.
pub fn save_workloads(world: &World, deletions: &FxHashMap<PodId, Time>, saved: &mut Snapshot) {
    let cluster = &world.cluster;
    for (id, workload) in cluster.workloads.iter() {
        if let Some(batch) = &workload.batch {
            save_batch(cluster, workload, batch, saved);
            continue;
        }
        let Some(mut object) = workload.to_object() else { continue };
        // Where its gate is on the API server fills this in, and so a dump shows the gate.
        if let Object::StatefulSet(own) = &mut object
            && cluster.admission.allows_stateful_max_unavailable
        {
            own.spec.strategy.rolling_update.max_unavailable.get_or_insert(Portion::Count(1));
        }
        let limits = &workload.rollout_limits;
        if let Object::Deployment(own) | Object::StatefulSet(own) | Object::DaemonSet(own) = &mut object
            && limits.max_surge.or(limits.max_unavailable).is_some()
        {
            let annotations = own.metadata.annotations_mut();
            (annotations.max_surge, annotations.max_unavailable) = (limits.max_surge, limits.max_unavailable);
        }
        saved.push(object);
        let owner_references = [owned_by(workload.kind, workload.name)].into();
        let child = Meta { owner_references, ..Meta::named(workload.namespace, &workload.name) };
        if workload.kind == WorkloadKind::Deployment {
            saved.replica_sets.extend(replica_sets(cluster, id, &child));
        }
    }
    let mut taken = FxHashSet::default();
    for id in cluster.pods.ids().filter(|&id| is_saved(cluster, id)) {
        let mut pod = pod_object(cluster, id, deletions.get(&id).copied().unwrap_or(world.now));
        pod.metadata.labels.extend(revision_label(cluster, id));
        if cluster.pods[id].contact == Contact::NodeDeleted {
            (pod.spec.node_name, pod.metadata.deletion_timestamp, pod.status.phase) =
                (Sym::default(), None, "Pending".into());
        } else if cluster.pods[id].contact == Contact::Lost && !world.is_stuck_on_dead_node(id) {
            pod.status.phase = "Pending".into();
        }
        // A trace's pod comes back under its name while the evicted one is still there.
        while !taken.insert((pod.metadata.namespace, pod.metadata.name.clone())) {
            pod.metadata.name.insert(0, 'x');
        }
        saved.pods.push(pod);
    }
    hand_down_caps(cluster, saved);
}

/// The pods that replace a trace's are to have their `max_per_node`.
fn hand_down_caps(cluster: &Cluster, saved: &mut Snapshot) {
    let mut caps = FxHashMap::default();
    for workload in cluster.workloads.values().filter(|workload| workload.traced) {
        let cap =
            workload.pods.last().and_then(|&pod| cluster.shape_of(pod).blueprint.annotation(|all| all.max_per_node));
        caps.extend(cap.map(|cap| ((workload.namespace, workload.name), cap)));
    }
    for object in [&mut saved.deployments, &mut saved.replica_sets, &mut saved.stateful_sets].into_iter().flatten() {
        let name = object
            .metadata
            .owner()
            .filter(|owner| owner.kind == "Deployment")
            .map_or(object.metadata.sym(), |owner| owner.name);
        if let Some(&cap) = caps.get(&(object.metadata.namespace(), name)) {
            object.spec.template.metadata.annotations_mut().max_per_node = Some(cap);
        }
    }
}

/// A finished pod matters only to a PDB, and a deleted one without a node only where its successor waits for it.
fn is_saved(cluster: &Cluster, id: PodId) -> bool {
    let pod = &cluster.pods[id];
    match pod.phase {
        Phase::Gone => false,
        Phase::Terminating if pod.contact == Contact::NodeDeleted => cluster.shape_of(id).has_stable_identity,
        Phase::Finished => {
            cluster.pdbs_of(pod.shape).next().is_some()
                && pod.workload.is_none_or(|owner| !cluster.workloads[owner].deleted)
        }
        _ => true,
    }
}

/// A pod of a StatefulSet or DaemonSet tells its revision by a label, which one that was written by hand lacks.
fn revision_label(cluster: &Cluster, id: PodId) -> Option<(Sym, Sym)> {
    let pod = &cluster.pods[id];
    let workload = Some(&cluster.workloads[pod.workload?]).filter(|workload| !workload.kind.owns_replica_sets())?;
    Some((*keys::REVISION_HASH, workload.revisions.get(pod.revision as usize)?.name.non_empty()?))
}

fn replica_sets(cluster: &Cluster, id: WorkloadId, child: &Meta) -> Vec<Controller> {
    let (workload, active, mut sets) = (&cluster.workloads[id], cluster.active_by_revision(id), Vec::new());
    for (index, revision) in workload.revisions.iter().enumerate() {
        let (Some(written), Some(created)) = (&revision.written, revision.set.created) else { continue };
        let mut metadata =
            Meta { name: revision.name.as_str().into(), creation_timestamp: Some(created), ..child.clone() };
        let (annotations, text) = (metadata.annotations_mut(), |count: u32| Some(Sym::new(&count.to_string())));
        let rank = if index == workload.revision as usize { workload.revisions.len() } else { index };
        annotations.revision = text(rank as u32 + 1);
        let mut spec = written.spec.clone();
        spec.min_ready_seconds = revision.set.min_ready.as_seconds_f64() as u32;
        if workload.traced {
            spec.replicas = Some(active[index]);
        } else {
            spec.replicas = Some(revision.set.replicas);
            (annotations.desired_replicas, annotations.max_replicas) =
                (text(revision.set.desired_replicas), text(revision.set.max_replicas));
        }
        sets.push(Controller { metadata, spec, ..Controller::default() });
    }
    sets
}

pub fn pod_object(cluster: &Cluster, id: PodId, end: Time) -> objects::Pod {
    let (pod, blueprint) = (&cluster.pods[id], &cluster.shape_of(id).blueprint);
    let mut metadata = Meta {
        uid: pod.uid,
        creation_timestamp: Some(pod.created),
        deletion_timestamp: (pod.phase == Phase::Terminating).then_some(end),
        labels: blueprint.labels.clone(),
        annotations: blueprint.annotations.clone(),
        owner_references: blueprint.owner.clone().into_iter().collect(),
        ..Meta::named(blueprint.namespace, &pod.name)
    };
    tie_to_job(cluster, id, &mut metadata);
    if let Some(size) = pod.node.and_then(|node| cluster.fargate_size(node)) {
        metadata.annotations_mut().capacity_provisioned = Some(Sym::new(&size.to_string()));
    }
    let name_of = |node: Option<_>| node.map(|node| cluster.nodes[node].name).unwrap_or_default();
    let claims =
        cluster.named_claims(pod).iter().map(|&claim| cluster.storage.claims[claim].name).map(|claim_name| Volume {
            name: claim_name.as_str().into(),
            persistent_volume_claim: Some(ClaimSource { claim_name }),
            ..Volume::default()
        });
    let volumes = claims.chain(blueprint.spec.volumes.iter().cloned()).collect();
    let mut spec = PodSpec { node_name: name_of(pod.node), volumes, ..blueprint.spec.clone() };
    if pod.pinned.is_some() {
        let match_fields = [Expression::equals("metadata.name".into(), name_of(pod.pinned))].into();
        let node_selector_terms = [NodeSelectorTerm { match_fields, ..NodeSelectorTerm::default() }].into();
        let affinity = spec.affinity.get_or_insert_default().node_affinity.get_or_insert_default();
        affinity.required = Some(NodeSelector { node_selector_terms });
    }
    let refused = Condition { reason: "Unschedulable".into(), ..Condition::new("PodScheduled", false, None) };
    let ready = Condition::new("Ready", pod.ready_since.is_some(), pod.ready_since);
    let restarts = ContainerStatus { restart_count: pod.restarts, ..ContainerStatus::default() };
    let mut status = PodStatus {
        phase: match pod.phase {
            Phase::Pending => "Pending",
            Phase::Finished => "Succeeded",
            _ => "Running",
        }
        .into(),
        start_time: pod.started,
        nominated_node_name: name_of(pod.nominated),
        conditions: [if pod.unschedulable { refused } else { ready }].into(),
        container_statuses: (pod.restarts > 0).then_some(restarts).into_iter().collect(),
        ..PodStatus::default()
    };
    if let Some(resize) = &blueprint.resize {
        resize.write_to(&mut status);
    }
    objects::Pod { metadata, spec, status }
}
