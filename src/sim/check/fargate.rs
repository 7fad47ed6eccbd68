//! A pod of Fargate's is alone on a node of Fargate's, which does not outlive it.

use super::books::Books;
use super::{CheckResult, Invariant, require};
use crate::cloud::fargate::SCHEDULER;
use crate::cluster::{Cluster, NodeId, PodId, Role};
use crate::objects::keys;

fn is_fargates(books: &Books, cluster: &Cluster, node: NodeId) -> bool {
    books.label(cluster, node, *keys::COMPUTE_TYPE) == Some("fargate".into())
}

pub fn is_its_pod(books: &Books, pod: PodId) -> bool {
    books.pods[pod].spec().scheduler_name == SCHEDULER && books.pods[pod].blueprint.role() == Role::Ordinary
}

/// It takes the place of kube-scheduler's rules.
pub fn check_binding(books: &Books, cluster: &Cluster, id: PodId, node: NodeId) -> CheckResult {
    let pod = &books.pods[id];
    let holds = is_fargates(books, cluster, node)
        && books.residents(node).next().is_none()
        && books.meets_affinity(cluster, pod.spec(), node)
        && pod.requests.iter().all(|(&name, &amount)| amount <= cluster.nodes[node].allocatable.get(name));
    require(holds, Invariant::Fargate, || {
        format!("pod {} was bound to {}, which was not made for it", cluster.pod_name(id), cluster.nodes[node].name)
    })
}

/// After each instant. A snapshot's node without a pod has no slot, and stays.
pub fn check(books: &Books, cluster: &Cluster) -> CheckResult {
    for (id, _) in books.live_nodes().filter(|&(id, _)| is_fargates(books, cluster, id)) {
        let is_vacant = cluster.fargate_size(id).is_some()
            && cluster.nodes[id].allocatable.pods > 0
            && books.residents(id).next().is_none();
        require(!is_vacant, Invariant::Fargate, || format!("node {} has outlived its pod", cluster.nodes[id].name))?;
    }
    Ok(())
}
