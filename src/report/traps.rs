//! The traps that `inspect` lists, in words.

use serde::Serialize;

use super::words::{self, failure};
use crate::cluster::{NodeId, PodId};
use crate::objects::PersistentVolume;
use crate::sim::Simulation;
use crate::study::traps::{self, Hazard};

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
    traps::find(simulation).into_iter().map(|hazard| describe(simulation, hazard)).collect()
}

fn describe(simulation: &Simulation, hazard: Hazard) -> Trap {
    let cluster = simulation.cluster();
    let misplaced = |pod: PodId, node: NodeId, rule: &str| {
        let (name, node) = (cluster.pod_name(pod), cluster.nodes[node].name);
        let message = format!("Pod {name} on {node} breaks its required {rule}, and could not come back there.");
        Trap::new(TrapKind::BrokenConstraint, name, message)
    };
    match hazard {
        Hazard::NoPoolFor { pod, error, existing_refusals } => {
            let (name, why) = (cluster.pod_name(pod), failure(simulation, pod, &error));
            let message = if cluster.pods[pod].node.is_some() {
                format!("Pod {name} and its like run, but no pool can host them on a new node: {why}.")
            } else if existing_refusals.is_empty() {
                format!("Pod {name} is pending, and no pool can host it: {why}.")
            } else {
                let nodes = words::existing_refusals(simulation, pod, &existing_refusals);
                format!("Pod {name} is pending, and no pool can host it: {why}. Nor can a node: {nodes}.")
            };
            Trap::new(TrapKind::HomelessPod, name, message)
        }
        Hazard::PdbNeverAllows { pdb, expected, healthy } => {
            let terms = if cluster.pdbs[pdb].forbids_all() {
                "lets no pod be unavailable".into()
            } else {
                format!("wants {healthy} healthy pods of {expected}")
            };
            let name = cluster.pdb_name(pdb);
            let message = format!("PodDisruptionBudget {name} can never allow an eviction: it {terms}.");
            Trap::new(TrapKind::BlockingPdb, name, message)
        }
        Hazard::PdbCannotCount(pdb, fault) => {
            let (name, why) = (cluster.pdb_name(pdb), words::pdb_fault(cluster, fault));
            let message = format!(
                "PodDisruptionBudget {name} can never allow an eviction: {why}. A whole number as minAvailable would work."
            );
            Trap::new(TrapKind::BlockingPdb, name, message)
        }
        Hazard::OverlappingPdbs(one, other) => {
            let [one, other] = [one, other].map(|pdb| cluster.pdb_name(pdb));
            let message =
                format!("PodDisruptionBudgets {one} and {other} select the same pods, which can never be evicted.");
            Trap::new(TrapKind::BlockingPdb, one, message)
        }
        Hazard::InTreeVolume { volume, plugin } => {
            Trap::new(TrapKind::InTreeVolume, &volume.metadata.name, in_tree_volume(&volume, plugin))
        }
        Hazard::BrokenAntiAffinity { pod, node, topology_key } => {
            misplaced(pod, node, &format!("anti-affinity on {}", cluster.topology.keys[topology_key].key))
        }
        Hazard::BrokenNodeAffinity { pod, node } => misplaced(pod, node, "node selector or affinity"),
        Hazard::Overcommitted { node, resource } => {
            let name = cluster.nodes[node].name;
            let message = format!("The pods of node {name} request more {resource} than it has.");
            Trap::new(TrapKind::BrokenConstraint, name, message)
        }
    }
}

fn in_tree_volume(volume: &PersistentVolume, plugin: &str) -> String {
    let claim = volume.spec.claim_ref.as_ref().map(|claim| format!(" of claim {}/{}", claim.namespace, claim.name));
    let terms = volume.required_nodes().into_iter().flat_map(|nodes| &nodes.node_selector_terms);
    let pin = terms.flat_map(|term| &term.match_expressions).find(|need| need.key.ends_with("zone"));
    let (claim, pin) = (claim.unwrap_or_default(), pin.map(|need| format!(", pinned by {need}")).unwrap_or_default());
    format!(
        "PersistentVolume {}{claim} uses the in-tree plugin {plugin}{pin}: Karpenter may not count it against a node's attach limit.",
        volume.metadata.name
    )
}
