//! Cluster Autoscaler keeps each group within its bounds, and takes no node with a pod that it has to leave alone.

use super::books::{Books, PodRecord};
use super::{CheckResult, Invariant, require};
use crate::cluster::{Cluster, Departure, GroupId, NodeId, Owner, Role};
use crate::objects::{Sym, keys};
use crate::sim::Simulation;
use crate::sim::journal::Change;

/// An event of the same instant may have changed the bounds, the settings or the node's owner since.
fn is_in_doubt(simulation: &Simulation) -> bool {
    simulation.journal().iter().any(|entry| matches!(entry.change, Change::Event(_)))
        && simulation.now() > simulation.start()
}

fn group_of(simulation: &Simulation, id: NodeId) -> Result<GroupId, (Invariant, String)> {
    let cluster = simulation.cluster();
    match cluster.nodes[id].owner {
        Owner::Group(group)
            if simulation.settings().autoscaler.is_on() && cluster.autoscaled_groups.contains(&group) =>
        {
            Ok(group)
        }
        _ => Err((Invariant::GroupBounds, format!("node {} is not Cluster Autoscaler's", cluster.nodes[id].name))),
    }
}

fn is_being_deleted(books: &Books, cluster: &Cluster, id: NodeId) -> bool {
    cluster.classes[books.nodes[id].status.class].taints.iter().any(|taint| taint.key == *keys::TO_BE_DELETED)
}

fn members<'a>(books: &'a Books, cluster: &'a Cluster, group: GroupId) -> impl Iterator<Item = NodeId> + 'a {
    let staying = books.live_nodes().filter(|(_, record)| record.status.departure == Departure::Staying);
    staying.map(|(id, _)| id).filter(move |&id| cluster.nodes[id].owner == Owner::Group(group))
}

pub fn check_launch(books: &Books, simulation: &Simulation, id: NodeId) -> CheckResult {
    if is_in_doubt(simulation) {
        return Ok(());
    }
    let (cluster, group) = (simulation.cluster(), group_of(simulation, id)?);
    let (size, most) = (members(books, cluster, group).count(), *cluster.groups[group].bounds.end());
    require(size < most, Invariant::GroupBounds, || format!("group {} grew beyond {most}", cluster.groups[group].name))
}

fn holds_its_node(pod: &PodRecord, simulation: &Simulation) -> bool {
    let (settings, blueprint) = (&simulation.settings().autoscaler, &pod.blueprint);
    let safe_to_evict = blueprint.annotation(|all| all.safe_to_evict).map(Sym::as_str);
    let is_expendable = pod.spec().priority.is_some_and(|own| own < settings.expendable_pods_priority_cutoff);
    let is_exempt =
        safe_to_evict == Some("true") || blueprint.annotation(|all| all.daemon_set_pod.or(all.mirror)).is_some();
    if !pod.is_active()
        || blueprint.role() != Role::Ordinary
        || is_expendable
        || is_exempt
        || blueprint.namespace == "kube-system"
    {
        return false;
    }
    let has_data = pod.spec().volumes.iter().any(|volume| volume.is_on_disk())
        && blueprint.annotation(|all| all.safe_to_evict_local_volumes).is_none();
    safe_to_evict == Some("false") || (has_data && settings.skip_nodes_with_local_storage)
}

pub fn check_removal(books: &Books, simulation: &Simulation, id: NodeId) -> CheckResult {
    let cluster = simulation.cluster();
    // The snapshot shows this one on its way out.
    if is_in_doubt(simulation) || is_being_deleted(books, cluster, id) {
        return Ok(());
    }
    let (group, name) = (group_of(simulation, id)?, cluster.nodes[id].name);
    let size = members(books, cluster, group).filter(|&other| !is_being_deleted(books, cluster, other)).count();
    let least = *cluster.groups[group].bounds.start();
    require(size > least, Invariant::GroupBounds, || {
        format!("group {} shrank below {least}", cluster.groups[group].name)
    })?;
    let is_protected = cluster.nodes[id].scale_down_disabled
        || books.nodes[id].pods.iter().any(|&pod| holds_its_node(&books.pods[pod], simulation));
    require(!is_protected, Invariant::SafeToEvict, || {
        format!("node {name} was scaled down, though it or one of its pods is protected")
    })
}
