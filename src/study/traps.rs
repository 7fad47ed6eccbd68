//! Finds what in the cluster itself will surprise its owner, whatever the scenario.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::{Cluster, DomainId, NodeId, PdbFault, PdbId, PodId, Role, Term, TopologyKeyId};
use crate::controllers::karpenter::provisioning::{Packing, PodError, Refusal};
use crate::objects::{PersistentVolume, Sym};
use crate::sim::Simulation;

pub enum Hazard {
    /// No pool could launch a node for the pod, which may be pending or running.
    NoPoolFor {
        pod: PodId,
        error: PodError,
        /// For a pending pod, how many existing nodes refuse it for each reason.
        existing_refusals: Vec<(Refusal, u32)>,
    },
    PdbNeverAllows {
        pdb: PdbId,
        expected: u32,
        healthy: u32,
    },
    PdbCannotCount(PdbId, PdbFault),
    OverlappingPdbs(PdbId, PdbId),
    InTreeVolume {
        volume: Arc<PersistentVolume>,
        plugin: &'static str,
    },
    BrokenAntiAffinity {
        pod: PodId,
        node: NodeId,
        topology_key: TopologyKeyId,
    },
    BrokenNodeAffinity {
        pod: PodId,
        node: NodeId,
    },
    Overcommitted {
        node: NodeId,
        resource: Sym,
    },
}

pub fn find(simulation: &mut Simulation) -> Vec<Hazard> {
    let Packing { failed, mut existing_refusals, .. } = simulation.find_unschedulable();
    let cluster = simulation.cluster();
    let mut hazards = Vec::new();
    for (pod, error) in failed {
        let existing_refusals = existing_refusals.remove(&pod).unwrap_or_default();
        hazards.push(Hazard::NoPoolFor { pod, error, existing_refusals });
    }
    hazards.extend(blocking_pdbs(cluster));
    hazards.extend(BTreeMap::from_iter(cluster.storage.volumes.iter()).into_values().filter_map(in_tree_volume));
    hazards.extend(broken_constraints(cluster));
    for (id, node) in cluster.live_nodes() {
        hazards.extend(node.free().overdrawn().map(|resource| Hazard::Overcommitted { node: id, resource }));
    }
    hazards
}

fn blocking_pdbs(cluster: &Cluster) -> Vec<Hazard> {
    let mut hazards = Vec::new();
    for (id, pdb) in cluster.pdbs.iter().filter(|(_, pdb)| !pdb.deleted) {
        let (count, expected) = (cluster.expected_pods(pdb), cluster.most_healthy(pdb));
        let healthy = pdb.desired_healthy(count.unwrap_or(expected));
        match count {
            Err(fault) if pdb.guards_live_pods() => hazards.push(Hazard::PdbCannotCount(id, fault)),
            _ if healthy >= expected && (expected > 0 || pdb.forbids_all()) => {
                hazards.push(Hazard::PdbNeverAllows { pdb: id, expected, healthy });
            }
            _ => {}
        }
    }
    let pairs = cluster.shapes.ids().filter_map(|shape| {
        let mut pdbs = cluster.pdbs_of(shape);
        Some((pdbs.next()?, pdbs.next()?))
    });
    hazards.extend(BTreeSet::from_iter(pairs).into_iter().map(|(one, other)| Hazard::OverlappingPdbs(one, other)));
    hazards
}

fn in_tree_volume(volume: &Arc<PersistentVolume>) -> Option<Hazard> {
    let plugins = [
        (volume.spec.aws_elastic_block_store.is_some(), "awsElasticBlockStore"),
        (volume.spec.gce_persistent_disk.is_some(), "gcePersistentDisk"),
        (volume.spec.azure_disk.is_some(), "azureDisk"),
    ];
    let (_, plugin) = plugins.into_iter().find(|&(is_used, _)| is_used)?;
    Some(Hazard::InTreeVolume { volume: volume.clone(), plugin })
}

/// One pod of each shape that would not be placed where it runs.
fn broken_constraints(cluster: &Cluster) -> Vec<Hazard> {
    let (mut hazards, mut shapes) = (Vec::new(), FxHashSet::default());
    let mut tallies = FxHashMap::<Term, FxHashMap<DomainId, i32>>::default();
    let mut sharing = |term: Term, node: NodeId| {
        let topology_key = &cluster.topology.keys[term.topology_key];
        let by_domain = tallies.entry(term).or_insert_with(|| {
            let mut sums = FxHashMap::default();
            for (node, count) in cluster.topology.selections[term.selection].pods.nodes() {
                *sums.entry(topology_key.of_node[node]).or_default() += count.live;
            }
            sums
        });
        topology_key.value_at(node).and_then(|_| by_domain.get(&topology_key.of_node[node]).copied()).unwrap_or(0)
    };
    for (id, pod) in cluster.pods.iter().filter(|(_, pod)| pod.is_active()) {
        let shape = &cluster.shapes[pod.shape];
        let Some(node) = pod.node.filter(|_| shape.role == Role::Ordinary) else { continue };
        let is_crowded =
            |term: &&Term| sharing(**term, node) > cluster.topology.selects(term.selection, pod.shape).into();
        let hazard = match shape.anti_affinity.iter().find(is_crowded) {
            Some(term) => Hazard::BrokenAntiAffinity { pod: id, node, topology_key: term.topology_key },
            None if !cluster.verdicts(shape.placement).on(node).affinity_met => {
                Hazard::BrokenNodeAffinity { pod: id, node }
            }
            None => continue,
        };
        if shapes.insert(pod.shape) {
            hazards.push(hazard);
        }
    }
    hazards
}
