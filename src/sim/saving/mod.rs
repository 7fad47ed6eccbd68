//! The cluster at one moment, as Kubernetes objects that load again.

mod jobs;
mod nodes;
mod workloads;

use super::Simulation;
use super::script::Target;
use super::underway::Underway;
use super::world::World;
use crate::cluster::{Cluster, Workload};
use crate::objects::{Meta, Namespace, NodePool, Object, Pdb, Service, ServiceSpec, Snapshot, Sym};

/// An empty namespace whose age tells when the snapshot was taken, and whose annotation what was under way.
const CLOCK: &str = "sandtable-saved";
const HASH_VERSION: &str = "v3";

fn named(name: Sym) -> Meta {
    Meta::named(Sym::default(), &name)
}

/// All objects but nodes, workloads and pods.
pub fn references(cluster: &Cluster) -> Snapshot {
    let storage = &cluster.storage;
    let mut saved = Snapshot::default();
    for (&name, labels) in cluster.topology.namespaces.iter().filter(|entry| *entry.0 != CLOCK) {
        saved.namespaces.push(Namespace { metadata: Meta { labels: labels.clone(), ..named(name) } });
    }
    saved.priority_classes.extend(cluster.admission.priority_classes.values().cloned());
    saved.runtime_classes.extend(cluster.admission.runtime_classes.values().cloned());
    for (&namespace, services) in cluster.services.iter() {
        saved.services.extend(services.iter().map(|(name, selector)| Service {
            metadata: Meta::named(namespace, name),
            spec: ServiceSpec { selector: selector.match_labels.clone() },
        }));
    }
    let (quotas, scalers) = (&cluster.quotas, &cluster.scalers);
    saved.quotas.extend(quotas.quotas.values().flat_map(|all| all.values()).map(|quota| (*quota.object).clone()));
    saved.limit_ranges.extend(quotas.limit_ranges.values().flat_map(|all| all.values()).map(|range| (**range).clone()));
    saved.hpas.extend(scalers.hpas.values().map(|hpa| (**hpa).clone()));
    saved.scaled_objects.extend(scalers.scaled_objects.values().map(|object| (**object).clone()));
    saved.storage_classes.extend(storage.classes.values().map(|class| (**class).clone()));
    saved.volumes.extend(storage.volumes.values().map(|volume| (**volume).clone()));
    saved.claims.extend(storage.claims.values().filter_map(|claim| claim.object.as_deref().cloned()));
    saved.pdbs.extend(cluster.pdbs.iter().filter(|(_, pdb)| !pdb.deleted).map(|(id, pdb)| Pdb {
        metadata: Meta::named(pdb.namespace, &pdb.name),
        spec: pdb.spec.clone(),
        status: cluster.status_as_witness(id),
    }));
    for class in cluster.node_config.node_classes.values() {
        if let Some(mut object) = class.aks().cloned() {
            let annotations = object.metadata.annotations_mut();
            (annotations.aks_class_hash, annotations.aks_class_hash_version) =
                (class.hash(), Some(HASH_VERSION.into()));
            saved.aks_classes.push(object);
            continue;
        }
        let mut object = class.object().clone();
        let annotations = object.metadata.annotations_mut();
        (annotations.class_hash, annotations.class_hash_version) = (class.hash(), Some(HASH_VERSION.into()));
        saved.node_classes.push(object);
    }
    saved.overlays.extend(cluster.node_config.overlays.values().cloned());
    for pool in cluster.pools.values().filter(|pool| !pool.deleted) {
        let mut object = NodePool::clone(&pool.object);
        let annotations = object.metadata.annotations_mut();
        (annotations.pool_hash, annotations.pool_hash_version) = (pool.hash(), Some(HASH_VERSION.into()));
        annotations.evidence = serde_json::to_string(&*pool.evidence).ok().map(|text| Sym::new(&text));
        saved.pools.push(object);
    }
    saved
}

/// Any object but a node or a pod.
pub fn object(cluster: &Cluster, target: Target) -> Option<Object> {
    match target.workload(cluster).map(|id| &cluster.workloads[id]) {
        Some(workload @ Workload { batch: Some(batch), .. }) => jobs::batch_object(cluster, workload, batch),
        Some(workload) => workload.to_object(),
        None => references(cluster).into_objects().into_iter().find(|object| target.names(object)),
    }
}

/// Any object, as `kubectl get` would show it now.
pub fn live_object(world: &World, target: Target) -> Option<Object> {
    let cluster = &world.cluster;
    match target.kind?.as_str() {
        "Pod" => {
            let pod =
                cluster.find_pod(target.namespace(), &target.name).filter(|&pod| cluster.pods[pod].is_active())?;
            Some(Object::Pod(workloads::pod_object(cluster, pod, world.now).into()))
        }
        "Node" => {
            let mut saved = Snapshot::default();
            nodes::save_node(world, cluster.find_node(target.name)?, &mut saved);
            Some(Object::Node(saved.nodes.pop()?.into()))
        }
        _ => object(cluster, target),
    }
}

impl Simulation {
    pub fn objects(&self) -> Vec<Object> {
        let mut saved = references(self.cluster());
        let mut metadata = Meta { creation_timestamp: Some(self.now()), ..named(CLOCK.into()) };
        let mut underway = Underway::default();
        self.world.save(&mut underway);
        self.actors.save(&self.world, &mut underway);
        underway.sort();
        metadata.annotations_mut().underway = Some(Sym::new(&serde_json::json!(underway).to_string()));
        saved.namespaces.push(Namespace { metadata });
        self.actors.pod_autoscalers.write_statuses(&self.world, &mut saved);
        nodes::save_nodes(&self.world, &mut saved);
        workloads::save_workloads(
            &self.world,
            &self.actors.kubelet.deletion_timestamps(&self.world).collect(),
            &mut saved,
        );

        let mut objects = saved.into_objects();
        for of_kind in objects.chunk_by_mut(|a, b| a.kind() == b.kind()) {
            of_kind.sort_by_cached_key(|it| (it.metadata().namespace, it.metadata().name.clone()));
        }
        objects
    }
}
