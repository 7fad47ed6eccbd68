//! `kubectl apply`.

use super::jobs::{apply_cron_job, apply_job};
use super::rollout::warn_if_held;
use crate::cluster::{EquivalenceClass, NodeId, Workload, WorkloadId, WorkloadKind};
use crate::diagnostics::Code;
use crate::objects::{self, Controller, Object, keys};
use crate::sim::journal::Origin;
use crate::sim::notice::Notice;
use crate::sim::script::workload_kind;
use crate::sim::world::World;

pub fn apply(mut object: Object, world: &mut World) {
    if let Some(kind) = workload_kind(&object)
        && let Object::Deployment(new) | Object::StatefulSet(new) | Object::DaemonSet(new) = &mut object
        && let Some(id) = world.cluster.find_workload(kind, new.metadata.namespace(), new.metadata.sym())
        && let Some(live) = &world.cluster.workloads[id].object
    {
        new.spec.template.keep_restart_of(&live.spec.template);
    }
    replace(object, world);
}

/// Stores the object just as it is.
pub fn replace(object: Object, world: &mut World) {
    use Object::{DaemonSet, Deployment, ReplicaSet, StatefulSet};
    let kind = workload_kind(&object);
    if object.metadata().annotations().program.is_some() {
        let name = &object.metadata().name;
        let message =
            format!("A change to {name} reaches only its pods; an event `set` changes a controller's settings.");
        world.warn(Code::ControllerChangeIgnored, message);
    }
    match (world.cluster.put_reference(object), kind) {
        (Some(Deployment(object) | ReplicaSet(object) | StatefulSet(object) | DaemonSet(object)), Some(kind)) => {
            apply_workload(kind, *object, world);
        }
        (Some(Object::Job(job)), _) => apply_job(*job, world),
        (Some(Object::CronJob(cron)), _) => apply_cron_job(*cron, world),
        (Some(Object::NodePool(pool)), _) => {
            world.cluster.put_pool(*pool, world.now);
            world.notify(Notice::NodePoolApplied);
        }
        (Some(Object::EC2NodeClass(class)), _) => apply_node_class(*class, world),
        (Some(Object::AKSNodeClass(class)), _) => {
            world.cluster.put_aks_class(*class, world.now);
            world.notify(Notice::NodePoolApplied);
        }
        (Some(Object::PodDisruptionBudget(pdb)), _) => {
            world.cluster.put_pdb(&objects::Pdb { status: None, ..*pdb });
            world.notify(Notice::PdbApplied);
        }
        (Some(Object::Pod(pod)), _) => apply_pod(*pod, world),
        (Some(Object::Node(node)), _) => apply_node(&node, world),
        _ => world.notify(Notice::OtherObjectApplied),
    }
}

pub(super) fn apply_workload(kind: WorkloadKind, mut object: Controller, world: &mut World) -> WorkloadId {
    let (cluster, namespace, name) = (&mut world.cluster, object.metadata.namespace(), object.metadata.sym());
    let id = cluster
        .find_workload(kind, namespace, name)
        .unwrap_or_else(|| cluster.add_workload(Workload { replicas: 1, ..Workload::new(kind, namespace, name) }));
    let (replicas, revision) = (object.spec.replicas.take(), cluster.workloads[id].revision);
    let is_gated = cluster.drop_gated_limit(kind, &mut object);
    cluster.write_workload(id, object, None);
    world.change_workload(id, |workload| {
        if let Some(new) = replicas.filter(|&new| !workload.traced && new != workload.replicas) {
            (workload.replicas, workload.unrounded) = (new, None);
        }
    });
    if is_gated {
        let message =
            format!("{namespace}/{name} replaces one pod at a time: its maxUnavailable needs a feature gate.");
        world.warn(Code::RolloutLimitsIgnored, message);
    }
    if world.cluster.workloads[id].revision != revision {
        warn_if_held(id, world);
    }
    world.notify(Notice::WorkloadApplied(id));
    id
}

fn apply_node_class(class: objects::Ec2NodeClass, world: &mut World) {
    let name = class.metadata.sym();
    for (zone, model) in world.cluster.open_zones(&class) {
        let message =
            format!("EC2NodeClass {name} gets a subnet in {zone}, which is taken to have the prices of {model}.");
        world.warn(Code::NodeClassAssumed, message);
    }
    if let Some(message) = world.cluster.put_node_class(class, world.now).assumption() {
        world.warn(Code::NodeClassAssumed, message);
    }
    world.notify(Notice::NodePoolApplied);
}

fn apply_pod(mut object: objects::Pod, world: &mut World) {
    let cluster = &mut world.cluster;
    let namesake = cluster.find_pod(object.metadata.namespace(), &object.metadata.name);
    if namesake.is_some_and(|pod| cluster.pods[pod].is_active()) {
        return;
    }
    let node = std::mem::take(&mut object.spec.node_name);
    (object.status, object.metadata.creation_timestamp, object.metadata.deletion_timestamp) =
        (Default::default(), None, None);
    let mut pod = cluster.pod_from(&object, None, None, world.now);
    (pod.pinned, pod.unschedulable, pod.shape) =
        (cluster.find_node(node), false, cluster.with_default_limits(pod.shape));
    match cluster.quotas.refusal(&cluster.shapes[pod.shape]) {
        Some(limit) => world.warn(Code::PodNotCreated, format!("Pod {} was not made: {limit} refuses it.", pod.name)),
        None => _ = world.add_pod(pod),
    }
}

fn apply_node(object: &objects::Node, world: &mut World) {
    let cluster = &mut world.cluster;
    let mut node = cluster.node_from(Some(object), None, world.now);
    match cluster.find_node(node.name).filter(|&id| cluster.nodes[id].is_registered()) {
        Some(id) => {
            let mut written = EquivalenceClass::clone(&cluster.classes[node.class]);
            cluster.class_of(id).labels.iter().for_each(|(key, value)| written.labels.insert_if_absent(key, value));
            edit_node(id, written, world);
        }
        None => {
            node.rank = objects::fingerprint(&node.name);
            let id = world.add_node(node, Origin::Scenario);
            world.notify(Notice::NodeOpened(id));
        }
    }
}

/// A machine cannot move or become another, so its zone and type stay.
pub fn edit_node(id: NodeId, written: EquivalenceClass, world: &mut World) {
    world.change_class(id, |class| {
        let is_fixed = |key| [*keys::ZONE, *keys::INSTANCE_TYPE].contains(&keys::successor(key));
        let free = written.labels.iter().filter(|&(key, _)| !is_fixed(key));
        let labels = free.chain(class.labels.iter().filter(|&(key, _)| is_fixed(key))).collect();
        *class = EquivalenceClass { labels, ..written };
        class.cordon(class.cordoned);
    });
    world.cluster.review_drift(id, world.now);
    world.notify(Notice::NodeOpened(id));
}
