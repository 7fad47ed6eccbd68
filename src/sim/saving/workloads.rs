//! Workloads and pods as objects, with the ReplicaSets and Jobs that stand between them.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::{Blueprint, Cluster, Phase, PodId, Workload, WorkloadKind};
use crate::objects::{
    self, ClaimSource, Condition, ContainerStatus, Controller, ControllerSpec, CronJob, Expression, Job, JobSpec, Meta,
    NodeSelector, NodeSelectorTerm, Object, OwnerReference, PodSpec, PodStatus, Snapshot, Sym, Time, Volume,
};
use crate::sim::world::World;

fn owned_by(kind: WorkloadKind, name: Sym) -> OwnerReference {
    OwnerReference { kind: kind.name().into(), name, controller: true }
}

impl Workload {
    /// Its own object, as it is now.
    pub fn to_object(&self) -> Option<Object> {
        let mut object = Controller::clone(self.object.as_ref().filter(|_| !self.deleted)?);
        object.spec.replicas = self.desired();
        if let Some(run_time) = self.batch.as_ref().and_then(|batch| batch.run_time) {
            object.metadata.annotations_mut().run_time = Some(run_time);
        }
        Some(match (self.kind, self.batch.as_ref().and_then(|batch| batch.cron.as_deref())) {
            (_, Some(cron)) => {
                let mut spec = cron.clone();
                spec.job_template.spec.template = object.spec.template;
                Object::CronJob(CronJob { metadata: object.metadata, spec }.into())
            }
            (WorkloadKind::Job, _) => Object::Job(self.work_left(object.metadata)?.into()),
            (WorkloadKind::Deployment, _) => Object::Deployment(object.into()),
            (WorkloadKind::StatefulSet, _) => Object::StatefulSet(object.into()),
            (WorkloadKind::DaemonSet, _) => Object::DaemonSet(object.into()),
            _ => Object::ReplicaSet(object.into()),
        })
    }

    fn work_left(&self, metadata: Meta) -> Option<Job> {
        let batch = self.batch.as_ref()?;
        let pods_left = batch.runs.iter().map(|run| run.pods_left).fold(0, u32::saturating_add);
        let is_written = self.kind == WorkloadKind::Job && !self.traced;
        let spec = JobSpec {
            parallelism: Some(if is_written { batch.parallelism } else { self.replicas }),
            completions: Some(if self.traced { self.replicas } else { pods_left }),
            active_deadline_seconds: batch.deadline.map(|deadline| deadline.as_seconds_f64() as u32),
            suspend: is_written && batch.suspend,
            template: self.object.as_ref()?.spec.template.clone(),
        };
        Some(Job { metadata, spec, ..Job::default() })
    }
}

/// `deletions` has the end of each terminating pod's grace period.
pub fn save_workloads(world: &World, deletions: &FxHashMap<PodId, Time>, saved: &mut Snapshot) {
    let cluster = &world.cluster;
    for workload in cluster.workloads.values() {
        let Some(object) = workload.to_object() else { continue };
        saved.push(object);
        let owner_references = [owned_by(workload.kind, workload.name)].into();
        let child = Meta { owner_references, ..Meta::named(workload.namespace, &workload.name) };
        match workload.kind {
            WorkloadKind::Deployment => saved.replica_sets.extend(replica_sets(cluster, workload, &child)),
            WorkloadKind::CronJob if workload.replicas > 0 => saved.jobs.extend(workload.work_left(child)),
            _ => {}
        }
    }
    let mut taken = FxHashSet::default();
    for id in cluster.pods.ids().filter(|&id| is_saved(cluster, id)) {
        let mut pod = pod_object(cluster, id, deletions.get(&id).copied().unwrap_or(world.now));
        // A trace's pod comes back under its name while the evicted one is still there.
        while !taken.insert((pod.metadata.namespace, pod.metadata.name.clone())) {
            pod.metadata.name.insert(0, 'x');
        }
        saved.pods.push(pod);
    }
}

/// A finished pod matters only to a PDB.
fn is_saved(cluster: &Cluster, id: PodId) -> bool {
    let pod = &cluster.pods[id];
    match pod.phase {
        Phase::Gone => false,
        Phase::Finished => {
            cluster.pdbs_of(pod.shape).next().is_some()
                && pod.workload.is_none_or(|owner| !cluster.workloads[owner].deleted)
        }
        _ => true,
    }
}

fn replica_sets(cluster: &Cluster, workload: &Workload, child: &Meta) -> Vec<Controller> {
    let Some((object, template)) = workload.object.as_ref().zip(workload.template.as_ref()) else { return Vec::new() };
    let name_of = |blueprint: &Blueprint| blueprint.owner.as_ref().map(|owner| owner.name);
    let current = &*cluster.shapes[template.shape].blueprint;
    let mut sets = BTreeMap::from([(name_of(current), (current, 0))]);
    for &pod in &workload.pods {
        let blueprint = &*cluster.shape_of(pod).blueprint;
        sets.entry(name_of(blueprint)).or_insert((blueprint, 0)).1 += u32::from(cluster.pods[pod].is_active());
    }
    let set = |(name, (blueprint, replicas)): (Option<Sym>, (&Blueprint, u32))| {
        let mut metadata = Meta { name: name?.as_str().into(), ..child.clone() };
        metadata.annotations_mut().revision = Some(if name == name_of(current) { "2" } else { "1" }.into());
        let mut template = object.spec.template.clone();
        template.metadata.labels = blueprint.labels.clone();
        let selector = blueprint.owner_selector.clone();
        let spec = ControllerSpec { replicas: Some(replicas), selector, template, ..ControllerSpec::default() };
        Some(Controller { metadata, spec })
    };
    sets.into_iter().filter_map(set).collect()
}

pub fn pod_object(cluster: &Cluster, id: PodId, end: Time) -> objects::Pod {
    let (pod, blueprint) = (&cluster.pods[id], &cluster.shape_of(id).blueprint);
    let cron = pod.workload.map(|it| &cluster.workloads[it]).filter(|it| it.kind == WorkloadKind::CronJob);
    let metadata = Meta {
        uid: pod.uid,
        creation_timestamp: Some(pod.created),
        deletion_timestamp: (pod.phase == Phase::Terminating).then_some(end),
        labels: blueprint.labels.clone(),
        annotations: blueprint.annotations.clone(),
        owner_references: cron
            .map(|it| owned_by(WorkloadKind::Job, it.name))
            .or(blueprint.owner.clone())
            .into_iter()
            .collect(),
        ..Meta::named(blueprint.namespace, &pod.name)
    };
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
