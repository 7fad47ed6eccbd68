//! RemoveDuplicates.
//!
//! Upstream: kubernetes-sigs/descheduler, `pkg/framework/plugins/removeduplicates/removeduplicates.go`.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::evictor::{Evictor, OwnerKey, owner_of};
use crate::cluster::{PlacementId, PodId};
use crate::objects::Sym;

pub fn run(evictor: &mut Evictor) {
    let cluster = evictor.cluster;
    let mut groups = IndexMap::<(OwnerKey, Vec<Sym>), Vec<PodId>, FxBuildHasher>::default();
    for pod in evictor.selected_pods().filter(|&pod| evictor.passes_filters(pod)) {
        let blueprint = &cluster.shape_of(pod).blueprint;
        let Some(owner) =
            owner_of(cluster, pod).filter(|owner| !evictor.plugin.arguments.exclude_owner_kinds.contains(&owner.kind))
        else {
            continue;
        };
        let mut images: Vec<_> = blueprint.spec.containers.iter().map(|container| container.image).collect();
        images.sort();
        groups.entry((owner, images)).or_default().push(pod);
    }

    let mut targets = FxHashMap::<Vec<PlacementId>, usize>::default();
    for pods in groups.into_values() {
        let mut placements: Vec<_> = pods.iter().map(|&pod| cluster.shape_of(pod).placement).collect();
        placements.sort();
        placements.dedup();
        let targets = *targets.entry(placements).or_insert_with_key(|placements| {
            let verdicts = |node| placements.iter().map(move |&placement| cluster.verdicts(placement).on(node));
            let suits = |node| {
                verdicts(node).any(|verdict| verdict.taints_tolerated)
                    && verdicts(node).any(|verdict| verdict.affinity_met)
            };
            evictor.nodes.iter().filter(|&&node| suits(node)).count()
        });
        for together in pods.chunk_by(|&a, &b| cluster.pods[a].node == cluster.pods[b].node).filter(|_| targets >= 2) {
            for &pod in together.iter().skip(pods.len().div_ceil(targets)) {
                evictor.evict(pod);
            }
        }
    }
}
