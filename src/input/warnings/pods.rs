//! Pods that the replay cannot treat as their cluster would.

use std::collections::BTreeSet;

use super::audit::Audit;
use crate::cluster::{PdbWitness, Phase, PodId, Role};
use crate::diagnostics::Code;

impl Audit<'_> {
    pub(super) fn pods(&mut self) {
        let (cluster, profiles) = (self.cluster, self.profiles);
        let pods_where = |keep: &dyn Fn(PodId) -> bool| {
            let active = cluster.pods.iter().filter(|(id, pod)| pod.is_active() && keep(*id));
            active.map(|(id, _)| cluster.pod_name(id)).collect::<Vec<_>>()
        };
        let spec = |pod| cluster.shape_of(pod).spec();
        let homeless = self.notes.pods_on_missing_nodes.iter().map(|(pod, node)| format!("{pod} on {node}"));
        self.about(Code::PodNodeMissing, "pod", homeless, "Bound to a node that the snapshot lacks, and left out");
        let gated = "Its maxUnavailable needs a feature gate, so it replaces one pod at a time";
        self.about(Code::RolloutLimitsIgnored, "StatefulSet", &self.notes.gated_limits, gated);
        let foreign = pods_where(&|pod| {
            profiles.named(spec(pod).scheduler_name).is_none() && !cluster.shape_of(pod).is_on_fargate
        });
        self.about(
            Code::PodOfOtherScheduler,
            "pod",
            foreign,
            "Meant for another scheduler, and placed here as by the default one",
        );
        self.about(
            Code::ResourceClaimsNotModelled,
            "pod",
            pods_where(&|pod| !spec(pod).resource_claims.is_empty()),
            "Dynamic resource claims are not modelled, and never hold a pod back",
        );
        self.about(
            Code::PodGated,
            "pod",
            pods_where(&|pod| cluster.shape_of(pod).is_gated()),
            "Held by scheduling gates that nothing here lifts",
        );
        let is_bare = |pod| {
            cluster.pods[pod].workload.is_none()
                && cluster.shape_of(pod).role == Role::Ordinary
                && cluster.pods[pod].phase == Phase::Running
        };
        self.about(
            Code::PodWithoutOwner,
            "pod",
            pods_where(&is_bare),
            "Without an owner, and so gone for good if evicted",
        );
        let lost = cluster.storage.claims.iter().filter(|(_, claim)| claim.object.is_none()).map(|(id, _)| id);
        let in_use: BTreeSet<_> =
            cluster.pods.values().filter(|pod| pod.is_active()).flat_map(|pod| pod.claims.iter().copied()).collect();
        let lost = lost.filter(|claim| in_use.contains(claim)).map(|claim| cluster.claim_name(claim));
        self.about(
            Code::VolumeClaimMissing,
            "claim",
            lost,
            "Named by a pod and missing from the snapshot, so that the pod cannot be placed",
        );
        let specs = cluster.shapes.values().map(|shape| shape.spec().priority_class_name);
        let unknown = specs.filter(|&class| {
            !class.is_empty() && cluster.admission.priority_of(class).is_none() && self.snapshot.pods.is_empty()
        });
        self.about(
            Code::PriorityClassMissing,
            "name",
            BTreeSet::from_iter(unknown),
            "PriorityClasses that the snapshot lacks count as priority 0",
        );
    }

    pub(super) fn pdbs(&mut self) {
        let cluster = self.cluster;
        let unwitnessed =
            cluster.pdbs.values().filter(|pdb| pdb.spec.needs_scale() && pdb.witness == PdbWitness::Silent);
        let kinds = unwitnessed.flat_map(|pdb| cluster.unseen_owners(pdb)).map(|id| cluster.workloads[id].kind);
        let custom = kinds.filter(|kind| !kind.is_built_in() && kind.name() != "ReplicationController");
        self.about(
            Code::PdbScaleAssumed,
            "kind",
            BTreeSet::from_iter(custom.map(|kind| kind.name())),
            "No PDB's status shows whether these owners have a scale, without which it allows nothing; all but Jobs are taken to have one",
        );
    }
}
