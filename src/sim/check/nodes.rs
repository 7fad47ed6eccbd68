//! What may happen on a node that is tainted, dead or gone, and to a disk that two nodes want.

use super::books::{Books, PodRecord};
use super::{CheckResult, Invariant, require};
use crate::cluster::{Cluster, NodeId, Phase, PodId, Role, Stage};
use crate::objects::{Effect, Span, Taint, Time, keys};
use crate::sim::Simulation;

/// The longest that the real garbage collector took.
const ORPHAN_LIFE: Span = Span::seconds(63);

pub fn check_start(books: &Books, simulation: &Simulation, id: PodId) -> CheckResult {
    let (cluster, Some(node)) = (simulation.cluster(), books.pods[id].node) else { return Ok(()) };
    for &claim in cluster.pods[id].claims.iter().filter(|&&claim| cluster.storage.attaches_once(claim)) {
        let runs_with_it =
            |&&other: &&PodId| books.pods[other].phase == Phase::Running && cluster.pods[other].claims.contains(&claim);
        let users = books.present.iter().filter(runs_with_it).filter_map(|&other| books.pods[other].node);
        let hosts = Vec::from_iter(users.filter(|&host| books.nodes[host].ended.is_none()));
        require(hosts.is_empty() || hosts.contains(&node), Invariant::MultiAttach, || {
            format!("pod {} started while another node had its disk", cluster.pod_name(id))
        })?;
    }
    Ok(())
}

/// After each instant.
pub fn check(books: &Books, simulation: &Simulation) -> CheckResult {
    let (cluster, now) = (simulation.cluster(), simulation.now());
    for &id in &books.present {
        let (pod, Some(node)) = (&books.pods[id], books.pods[id].node) else { continue };
        let detail = || format!("pod {} is still on node {}", cluster.pod_name(id), cluster.nodes[node].name);
        if let Some(ended) = books.nodes[node].ended {
            require(now <= ended + ORPHAN_LIFE, Invariant::Lifecycle, detail)?;
        } else if pod.is_active() {
            require(now <= end_of_toleration(books, cluster, pod, node), Invariant::NoExecute, detail)?;
            let is_dead = simulation.world.dead_since(node).is_some();
            require(!is_dead || pod.shown_phase() == Phase::Pending, Invariant::DeadNode, detail)?;
        }
    }
    Ok(())
}

/// The latest that any order of the node's taints could give.
fn end_of_toleration(books: &Books, cluster: &Cluster, pod: &PodRecord, node: NodeId) -> Time {
    let (record, role) = (&books.nodes[node], pod.blueprint.role());
    let tolerated = |taint: &Taint| match pod.spec().tolerations.iter().find(|own| own.tolerates(taint)) {
        Some(own) => own.toleration_seconds.map(|seconds| Span::from_seconds_f64(seconds.max(0) as f64)),
        None if taint.key == *keys::UNREACHABLE || taint.key == *keys::NOT_READY => {
            Some(Span::minutes(5)).filter(|_| role == Role::Ordinary)
        }
        None => Some(Span::ZERO).filter(|_| role != Role::Static),
    };
    let taints = cluster.classes[record.status.class].taints.iter().filter(|taint| taint.effect == Effect::NoExecute);
    match taints.filter_map(tolerated).max().filter(|_| record.status.stage == Stage::Initialized) {
        Some(span) => record.changed.max(pod.bound) + span.max(Span::seconds(1)),
        None => Time::NEVER,
    }
}
