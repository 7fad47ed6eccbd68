//! Makes a cluster from a snapshot's objects.

mod job_status;
mod jobs;
mod nodes;
mod pods;
mod revisions;
mod startup;

use std::sync::Arc;

use super::{Catalog, Cluster, NodeId, PodId};
use crate::cloud::billing::ManagedService;
use crate::objects::{LabelSelector, Object, Snapshot, Sym, Time};

/// What building had to leave out or guess, and what was under way when the snapshot was taken.
#[derive(Clone, Debug, Default)]
pub struct BuildNotes {
    /// Pods bound to a node that the snapshot lacks, and that node.
    pub pods_on_missing_nodes: Vec<(String, Sym)>,
    /// Claims that running pods name and the snapshot lacks, taken to be zonal volumes where those pods are.
    pub guessed_claims: Vec<String>,
    /// Karpenter's nodes without a NodeClaim, given one from their pool's template.
    pub guessed_node_claims: usize,
    /// NodeClaims that have not been launched.
    pub unlaunched_claims: Vec<Sym>,
    /// StatefulSets whose `maxUnavailable` the API server would drop.
    pub gated_limits: Vec<String>,
    pub terminating: Vec<(PodId, Time)>,
    pub draining: Vec<(NodeId, Time)>,
    /// When the control plane missed each node.
    pub unreachable: Vec<(NodeId, Time)>,
    /// When each node got its first NoExecute taint.
    pub tainted: Vec<(NodeId, Time)>,
}

impl Cluster {
    pub fn build(snapshot: &Snapshot, catalog: Arc<Catalog>, now: Time) -> (Self, BuildNotes) {
        let (mut cluster, mut notes) = (Self { catalog, ..Self::default() }, BuildNotes::default());
        cluster.managed_by = ManagedService::of(snapshot);
        let references = (snapshot.namespaces.iter().map(|object| Object::Namespace(object.clone().into())))
            .chain(snapshot.priority_classes.iter().map(|object| Object::PriorityClass(object.clone().into())))
            .chain(snapshot.runtime_classes.iter().map(|object| Object::RuntimeClass(object.clone().into())))
            .chain(snapshot.services.iter().map(|object| Object::Service(object.clone().into())))
            .chain(snapshot.limit_ranges.iter().map(|object| Object::LimitRange(object.clone().into())))
            .chain(snapshot.quotas.iter().map(|object| Object::ResourceQuota(object.clone().into())))
            .chain(snapshot.hpas.iter().map(|object| Object::HorizontalPodAutoscaler(object.clone().into())))
            .chain(snapshot.scaled_objects.iter().map(|object| Object::ScaledObject(object.clone().into())))
            .chain(snapshot.storage_classes.iter().map(|object| Object::StorageClass(object.clone().into())))
            .chain(snapshot.volumes.iter().map(|object| Object::PersistentVolume(object.clone().into())))
            .chain(snapshot.claims.iter().map(|object| Object::PersistentVolumeClaim(object.clone().into())));
        references.for_each(|object| drop(cluster.put_reference(object)));
        for class in &snapshot.node_classes {
            let earlier = snapshot.earlier_classes.iter().find(|earlier| earlier.metadata.name == class.metadata.name);
            cluster.put_node_class(earlier.unwrap_or(class).clone(), now);
        }
        for class in &snapshot.aks_classes {
            let earlier =
                snapshot.earlier_aks_classes.iter().find(|earlier| earlier.metadata.name == class.metadata.name);
            cluster.put_aks_class(earlier.unwrap_or(class).clone(), now);
        }
        snapshot.overlays.iter().for_each(|overlay| cluster.put_overlay(overlay.clone()));
        for pool in &snapshot.pools {
            let earlier = snapshot.earlier_pools.iter().find(|earlier| earlier.metadata.name == pool.metadata.name);
            cluster.put_pool(earlier.unwrap_or(pool).clone(), now);
        }
        snapshot.pdbs.iter().for_each(|pdb| cluster.put_pdb(pdb));
        cluster.load_nodes(snapshot, now, &mut notes);
        cluster.gather_evidence();
        cluster.put_later_versions(snapshot, now);
        cluster.load_pods(snapshot, now, &mut notes);
        cluster.hear_pdb_witnesses();
        (cluster, notes)
    }

    /// A manifest that follows a dump acts as if it were applied.
    fn put_later_versions(&mut self, snapshot: &Snapshot, now: Time) {
        for class in &snapshot.node_classes {
            if snapshot.earlier_classes.iter().any(|earlier| earlier.metadata.name == class.metadata.name) {
                self.put_node_class(class.clone(), now);
            }
        }
        for class in &snapshot.aks_classes {
            if snapshot.earlier_aks_classes.iter().any(|earlier| earlier.metadata.name == class.metadata.name) {
                self.put_aks_class(class.clone(), now);
            }
        }
        for pool in &snapshot.pools {
            if snapshot.earlier_pools.iter().any(|earlier| earlier.metadata.name == pool.metadata.name) {
                self.put_pool(pool.clone(), now);
            }
        }
    }

    /// Takes an object that pods only refer to, and hands back any other.
    pub fn put_reference(&mut self, object: Object) -> Option<Object> {
        self.invalidate_digest();
        self.storage.given_version += 1;
        let (namespace, name) = (object.metadata().namespace(), object.metadata().sym());
        match object {
            Object::Namespace(object) => drop(self.topology.namespaces.insert(name, object.metadata.labels)),
            Object::PriorityClass(class) => drop(self.admission.priority_classes.insert(name, *class)),
            Object::RuntimeClass(class) => drop(self.admission.runtime_classes.insert(name, *class)),
            Object::Service(service) => {
                self.services.entry(namespace).or_default().insert(name, LabelSelector::of(service.spec.selector));
            }
            Object::StorageClass(class) => drop(self.storage.classes.insert(name, class.into())),
            Object::PersistentVolume(volume) => self.storage.put_given_volume(*volume),
            Object::PersistentVolumeClaim(claim) => drop(self.storage.put_claim(*claim)),
            Object::ResourceQuota(quota) => self.put_quota(*quota),
            Object::LimitRange(range) => {
                self.quotas.limit_ranges.entry(namespace).or_default().insert(name, range.into());
            }
            // A patch may bring the fields of an older version.
            Object::HorizontalPodAutoscaler(mut hpa) => {
                _ = hpa.bring_up_to_date();
                self.scalers.hpas.insert((namespace, name), hpa.into());
                self.scalers.version += 1;
            }
            Object::ScaledObject(mut scaled) => {
                scaled.fill_in_thresholds();
                self.scalers.scaled_objects.insert((namespace, name), scaled.into());
                self.scalers.version += 1;
            }
            Object::NodeOverlay(overlay) => self.put_overlay(*overlay),
            other => return Some(other),
        }
        None
    }
}
