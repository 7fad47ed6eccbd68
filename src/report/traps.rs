//! What in the cluster itself will surprise its owner, whatever the scenario.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::words::{existing_refusals, failure};
use crate::cluster::{Cluster, DomainId, NodeId, PodId, Role, Term};
use crate::sim::Simulation;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum TrapKind {
    BudgetHole,
    BlockingPdb,
    HomelessPod,
    InTreeVolume,
    BrokenConstraint,
}

#[derive(Serialize)]
pub struct Trap {
    pub kind: TrapKind,
    pub object: String,
    pub message: String,
}

impl Trap {
    pub fn new(kind: TrapKind, object: impl ToString, message: String) -> Self {
        Self { kind, object: object.to_string(), message }
    }
}

pub fn find(simulation: &mut Simulation) -> Vec<Trap> {
    let mut traps = pods_on_missing_nodes(simulation);
    let cluster = simulation.cluster();
    traps.extend(blocking_pdbs(cluster).into_iter().chain(in_tree_volumes(cluster)).chain(broken_constraints(cluster)));
    traps
}

fn pods_on_missing_nodes(simulation: &mut Simulation) -> Vec<Trap> {
    let packing = simulation.find_unschedulable();
    let describe = |(pod, why): &(PodId, _)| {
        let (name, why) = (simulation.cluster().pod_name(*pod), failure(simulation, *pod, why));
        let message = match (
            simulation.cluster().pods[*pod].node,
            packing.existing_refusals.get(pod).filter(|it| !it.is_empty()),
        ) {
            (Some(_), _) => format!("Pod {name} and its like run, but no pool can host them on a new node: {why}."),
            (None, None) => format!("Pod {name} is pending, and no pool can host it: {why}."),
            (None, Some(nodes)) => format!(
                "Pod {name} is pending, and no pool can host it: {why}. Nor can a node: {}.",
                existing_refusals(simulation, *pod, nodes)
            ),
        };
        Trap::new(TrapKind::HomelessPod, name, message)
    };
    packing.failed.iter().map(describe).collect()
}

fn blocking_pdbs(cluster: &Cluster) -> Vec<Trap> {
    let mut traps = Vec::new();
    for (id, pdb) in cluster.pdbs.iter().filter(|(_, pdb)| !pdb.deleted) {
        let ((expected, healthy), name) = (cluster.wanted_by(pdb), cluster.pdb_name(id));
        if healthy >= expected && (expected > 0 || pdb.forbids_all()) {
            let terms = if pdb.forbids_all() {
                "lets no pod be unavailable".into()
            } else {
                format!("wants {healthy} healthy pods of {expected}")
            };
            let message = format!("PodDisruptionBudget {name} can never allow an eviction: it {terms}.");
            traps.push(Trap::new(TrapKind::BlockingPdb, name, message));
        }
    }
    let pairs = cluster.shapes.ids().filter_map(|shape| {
        let mut pdbs = cluster.pdbs_of(shape);
        Some((pdbs.next()?, pdbs.next()?))
    });
    for (one, other) in std::collections::BTreeSet::from_iter(pairs) {
        let [one, other] = [one, other].map(|pdb| cluster.pdb_name(pdb));
        let message =
            format!("PodDisruptionBudgets {one} and {other} select the same pods, which can never be evicted.");
        traps.push(Trap::new(TrapKind::BlockingPdb, one, message));
    }
    traps
}

fn in_tree_volumes(cluster: &Cluster) -> Vec<Trap> {
    let of_volume = |(name, volume): (_, &std::sync::Arc<crate::objects::PersistentVolume>)| {
        let plugins = [
            (volume.spec.aws_elastic_block_store.is_some(), "awsElasticBlockStore"),
            (volume.spec.gce_persistent_disk.is_some(), "gcePersistentDisk"),
            (volume.spec.azure_disk.is_some(), "azureDisk"),
        ];
        let plugin = plugins.into_iter().find(|plugin| plugin.0)?.1;
        let claim = volume.spec.claim_ref.as_ref().map(|claim| format!(" of claim {}/{}", claim.namespace, claim.name));
        let terms = volume.required_nodes().into_iter().flat_map(|nodes| &nodes.node_selector_terms);
        let pin = terms.flat_map(|term| &term.match_expressions).find(|need| need.key.ends_with("zone"));
        let (claim, pin) =
            (claim.unwrap_or_default(), pin.map(|need| format!(", pinned by {need}")).unwrap_or_default());
        let message = format!(
            "PersistentVolume {name}{claim} uses the in-tree plugin {plugin}{pin}: Karpenter may not count it against a node's attach limit."
        );
        Some(Trap::new(TrapKind::InTreeVolume, name, message))
    };
    BTreeMap::from_iter(cluster.storage.volumes.iter()).into_iter().filter_map(of_volume).collect()
}

/// One pod of each shape that would not be placed where it runs, and nodes that hold more than they have.
fn broken_constraints(cluster: &Cluster) -> Vec<Trap> {
    let (mut traps, mut told) = (Vec::new(), FxHashSet::default());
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
        let broken = match shape.anti_affinity.iter().find(is_crowded) {
            Some(term) => ("anti-affinity on ", cluster.topology.keys[term.topology_key].key.as_str()),
            None if !cluster.verdicts(shape.placement).on(node).affinity_met => ("node selector or affinity", ""),
            None => continue,
        };
        if told.insert(pod.shape) {
            let (name, node) = (cluster.pod_name(id), cluster.nodes[node].name);
            let message = format!(
                "Pod {name} on {node} breaks its required {}{}, and could not come back there.",
                broken.0, broken.1
            );
            traps.push(Trap::new(TrapKind::BrokenConstraint, name, message));
        }
    }
    for (_, node) in cluster.live_nodes() {
        if let Some(resource) = node.free().overdrawn() {
            let message = format!("The pods of node {} request more {resource} than it has.", node.name);
            traps.push(Trap::new(TrapKind::BrokenConstraint, node.name, message));
        }
    }
    traps
}
