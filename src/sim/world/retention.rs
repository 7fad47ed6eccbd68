//! The end of a claim: its StatefulSet's retention policy deletes it, it lasts while a pod on a node uses it, and its
//! volume follows unless that is to be retained.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/statefulset/stateful_pod_control.go,
//! pkg/controller/volume/pvcprotection and pkg/controller/volume/persistentvolume/pv_controller.go.

use std::sync::Arc;

use super::World;
use crate::cluster::{ClaimId, PodId, VolumeClaim, Workload, WorkloadId};
use crate::objects::Sym;

/// Whether the claim was made from one of a StatefulSet's templates.
fn owns(workload: &Workload, claim: &VolumeClaim) -> bool {
    let Some((object, (stem, ordinal))) = workload.object.as_ref().zip(claim.name.rsplit_once('-')) else {
        return false;
    };
    let template = stem.strip_suffix(workload.name.as_str()).and_then(|start| start.strip_suffix('-'));
    claim.namespace == workload.namespace
        && ordinal.parse::<u32>().is_ok()
        && object.spec.volume_claim_templates.iter().any(|own| Some(own.metadata.name.as_str()) == template)
}

impl World {
    /// For a workload that has been deleted. Claims that an earlier scale-down left go too.
    pub fn delete_claims_of(&mut self, id: WorkloadId) {
        let workload = &self.cluster.workloads[id];
        if workload.object.as_ref().is_some_and(|object| object.spec.claim_retention.when_deleted == "Delete") {
            let own = self.cluster.storage.claims.iter().filter(|(_, claim)| owns(workload, claim));
            Vec::from_iter(own.map(|(claim, _)| claim)).into_iter().for_each(|claim| self.delete_claim(claim));
        }
    }

    pub fn delete_claims_in(&mut self, namespace: Sym) {
        for claim in self.cluster.storage.claims.ids() {
            if self.cluster.storage.claims[claim].namespace == namespace {
                self.delete_claim(claim);
            }
        }
    }

    /// For a pod that has just gone.
    pub(super) fn release_claims(&mut self, id: PodId) {
        for claim in self.cluster.pods[id].claims.clone() {
            if self.is_scaled_away(id, claim) || self.is_being_deleted(claim) {
                self.delete_claim(claim);
            }
        }
    }

    fn is_scaled_away(&self, id: PodId, claim: ClaimId) -> bool {
        let pod = &self.cluster.pods[id];
        let Some((workload, ordinal)) = pod.workload.map(|id| &self.cluster.workloads[id]).zip(pod.ordinal) else {
            return false;
        };
        let Some(object) = workload.object.as_ref().filter(|_| !workload.deleted && !workload.traced) else {
            return false;
        };
        object.spec.claim_retention.when_scaled == "Delete"
            && !object.spec.ordinals(workload.replicas).contains(&ordinal)
            && owns(workload, &self.cluster.storage.claims[claim])
    }

    pub(super) fn is_being_deleted(&self, claim: ClaimId) -> bool {
        self.cluster.storage.claim(claim).is_some_and(|claim| claim.metadata.deletion_timestamp.is_some())
    }

    fn delete_claim(&mut self, id: ClaimId) {
        if self.cluster.storage.claims[id].users == 0 {
            return self.remove_claim(id);
        }
        let now = self.now;
        self.cluster.change_storage(|storage| {
            if let Some(claim) = &mut storage.claims[id].object {
                Arc::make_mut(claim).metadata.deletion_timestamp.get_or_insert(now);
            }
        });
    }

    pub(super) fn remove_claim(&mut self, id: ClaimId) {
        self.announce_changed_volumes();
        if let Some(volume) = self.cluster.change_storage(|storage| storage.remove_claim(id)) {
            self.end_volume(volume);
        }
    }
}
