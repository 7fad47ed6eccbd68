//! Finds the pod or node that a question names.

use anyhow::{Context, Result, bail, ensure};

use crate::cluster::{BindingId, Cluster, NodeId, Phase, PodId, Stage, WorkloadId, karmada};
use crate::diagnostics::did_you_mean;
use crate::sim::script::Target;

/// The pod of that name, or the active pods of the workload of that name.
fn pods_named(cluster: &Cluster, name: &str) -> Vec<PodId> {
    let target = Target::parse(name, None);
    let of_workloads =
        || cluster.workloads_named(target.namespace(), target.name).flat_map(|id| &cluster.workloads[id].pods).copied();
    match cluster.find_pod(target.namespace(), &target.name) {
        Some(pod) => vec![pod],
        None => of_workloads().filter(|&pod| cluster.pods[pod].is_active()).collect(),
    }
}

/// Of a workload's pods, a pending one is the one of interest.
pub fn pod(cluster: &Cluster, name: &str) -> Result<PodId> {
    let Some(pod) = pods_named(cluster, name).into_iter().min_by_key(|&pod| !cluster.pods[pod].is_unbound()) else {
        let active = cluster.pods.iter().filter(|(_, pod)| pod.is_active());
        bail!(
            "there is no pod {name} at that moment{}",
            did_you_mean(name, active.map(|(id, _)| cluster.pod_name(id)))
        );
    };
    match cluster.pods[pod].phase {
        Phase::Finished => bail!("pod {name} has finished, and nothing will place it"),
        _ => Ok(pod),
    }
}

pub fn node(cluster: &Cluster, name: &str) -> Result<NodeId> {
    let of_pod = || pods_named(cluster, name).into_iter().find_map(|pod| cluster.pods[pod].node);
    match cluster.find_node(name.into()).or_else(of_pod) {
        Some(node) if cluster.nodes[node].stage == Stage::Gone => {
            bail!("node {name} is gone by then; `run --log` tells when and why")
        }
        Some(node) => Ok(node),
        None => bail!(
            "there is no node {name} at that moment{}",
            did_you_mean(name, cluster.live_nodes().map(|(_, node)| node.name.to_string()))
        ),
    }
}

/// Its name alone is enough if no other namespace has it. An operator's object stands for its only workload.
pub fn any_workload(cluster: &Cluster, name: &str) -> Result<WorkloadId> {
    let (target, alive) = (Target::parse(name, None), || cluster.workloads.iter().filter(|(_, own)| !own.deleted));
    let named = alive()
        .filter(|(_, own)| own.name == target.name && target.namespace.is_none_or(|wanted| wanted == own.namespace));
    match named.collect::<Vec<_>>()[..] {
        [] => cluster.only_workload_of(target.namespace(), None, target.name).with_context(|| {
            format!(
                "there is no workload {name} at that moment{}",
                did_you_mean(name, alive().map(|(_, own)| own.full_name()))
            )
        }),
        [(_, first), .., (_, last)] if first.namespace != last.namespace => {
            bail!("{name} is ambiguous: give its namespace")
        }
        [(id, _), ..] => Ok(id),
    }
}

/// One that can have more pods.
pub fn workload(cluster: &Cluster, name: &str) -> Result<WorkloadId> {
    let id = any_workload(cluster, name)?;
    let found = &cluster.workloads[id];
    ensure!(!found.kind.is_one_per_node(), "{name} is a {}, with one pod for each node", found.kind.name());
    ensure!(found.template.is_some(), "{name} has no pod or template to copy");
    Ok(id)
}

/// By its own name, or by that of its workload.
pub fn binding(api: &karmada::ApiObjects, name: &str) -> Result<BindingId> {
    let mut of_workloads =
        api.by_resource.iter().filter(|((_, namespace, own), _)| format!("{namespace}/{own}") == name);
    match api.by_name.get(&name.into()).or_else(|| of_workloads.next().map(|(_, id)| id)) {
        Some(&id) => Ok(id),
        None => bail!("there is no binding {name}{}", did_you_mean(name, api.by_name.keys().map(|own| own.as_str()))),
    }
}
