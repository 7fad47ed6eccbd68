//! `kubectl delete`, with what the garbage collector and finalizers add to it.

use crate::cluster::WorkloadId;
use crate::objects::Sym;
use crate::sim::journal::{NodeCause, PodCause};
use crate::sim::notice::Notice;
use crate::sim::script::{POLICY_KINDS, Target};
use crate::sim::world::World;

pub fn delete(target: Target, world: &mut World) {
    let (namespace, name) = (target.namespace(), target.name);
    match target.kind.unwrap_or_default().as_str() {
        "Pod" => {
            if let Some(pod) = world.cluster.find_pod(namespace, &name) {
                world.stop_pod(pod, PodCause::Deleted);
                world.delete_finished_pod(pod);
            }
        }
        "Node" | "NodeClaim" => {
            match world.cluster.find_node(name) {
                // Karpenter's finalizer keeps the Node until it is drained.
                Some(node) if world.cluster.nodes[node].is_karpenters() => world.delete_node(node, NodeCause::Deleted),
                Some(node) => world.drop_node(node, NodeCause::Deleted),
                None => {}
            }
        }
        "PodDisruptionBudget" => _ = world.cluster.delete_pdb(namespace, name),
        "NodePool" => {
            let Some(pool) = world.cluster.find_pool(name) else { return };
            world.cluster.delete_pool(pool);
            world.cluster.nodes_of_pool(pool).into_iter().for_each(|node| world.delete_node(node, NodeCause::Deleted));
        }
        "Namespace" => delete_namespace(name, world),
        kind if POLICY_KINDS.contains(&kind) => {
            world.cluster.delete_policy(kind, namespace, name);
            world.notify(Notice::OtherObjectApplied);
        }
        _ => {
            if let Some(id) = target.workload(&world.cluster) {
                delete_workload(id, world);
            }
        }
    }
}

fn delete_namespace(namespace: Sym, world: &mut World) {
    for id in world.cluster.workloads.ids() {
        if world.cluster.workloads[id].namespace == namespace {
            delete_workload(id, world);
        }
    }
    for pod in world.cluster.pods.ids() {
        if world.cluster.shape_of(pod).blueprint.namespace == namespace {
            world.stop_pod(pod, PodCause::Deleted);
        }
    }
    world.delete_claims_in(namespace);
}

fn delete_workload(id: WorkloadId, world: &mut World) {
    world.change_workload(id, |workload| (workload.deleted, workload.replicas) = (true, 0));
    world.cluster.workloads[id].pods.clone().into_iter().for_each(|pod| world.stop_pod(pod, PodCause::Deleted));
    world.delete_claims_of(id);
}
