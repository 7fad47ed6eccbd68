//! Gives the rows of a trace their workloads and shapes.

use super::names::Directory;
use super::{Factors, Row, Target};
use crate::cluster::{Blueprint, Cluster, ShapeId, Template, Workload, WorkloadId, WorkloadKind};
use crate::objects::{Container, LabelSelector, OwnerReference, Sym};

pub fn driven_workload(cluster: &mut Cluster, directory: &Directory, row: &Row) -> Result<WorkloadId, String> {
    let with_template =
        |cluster: &Cluster, target: Target| match cluster.targeted(target).map(|id| (id, &cluster.workloads[id])) {
            Some((id, Workload { template: Some(template), kind, .. })) if *kind != WorkloadKind::DaemonSet => {
                Ok((id, template.clone()))
            }
            _ => Err(format!("{target} is a DaemonSet, or has no pod to copy")),
        };
    let id = match (row.like, directory.find(row.workload)?) {
        (None, Some(own)) => match cluster.targeted(own).filter(|_| own.kind != Some("DaemonSet".into())) {
            // All its pods have finished.
            Some(id) if cluster.workloads[id].template.is_none() => {
                let template = bare_template(cluster, own.namespace(), own.name);
                cluster.change_workload(id, |workload| workload.template = Some(template));
                id
            }
            _ => with_template(cluster, own)?.0,
        },
        (like, _) => {
            let model = like.map(|like| with_template(cluster, directory.expect(like)?)).transpose()?;
            let namespace =
                model.as_ref().map_or(row.workload.namespace(), |model| cluster.workloads[model.0].namespace);
            let (name, known) =
                (row.workload.name, cluster.find_workload(WorkloadKind::Demand, namespace, row.workload.name));
            let template = model.map_or_else(|| bare_template(cluster, namespace, name), |model| model.1);
            let workload =
                Workload { template: Some(template), ..Workload::new(WorkloadKind::Demand, namespace, name) };
            known.unwrap_or_else(|| cluster.add_workload(workload))
        }
    };
    cluster.change_workload(id, |workload| workload.traced = true);
    Ok(id)
}

fn bare_template(cluster: &mut Cluster, namespace: Sym, name: Sym) -> Template {
    let owner = OwnerReference { kind: WorkloadKind::Demand.name().into(), name, controller: true };
    let labels = [(Sym::new("app"), name)].into_iter().collect();
    Template {
        shape: cluster.intern_shape(Blueprint { namespace, labels, owner: Some(owner), ..Blueprint::default() }),
        claims: [].into(),
    }
}

/// The template with the row's requests in place of its own.
pub fn demand_shape(cluster: &mut Cluster, workload: WorkloadId, row: &Row, factors: Factors) -> ShapeId {
    let template =
        cluster.workloads[workload].template.as_ref().map(|template| &cluster.shapes[template.shape].blueprint);
    let mut blueprint = template.map(|blueprint| Blueprint::clone(blueprint)).unwrap_or_default();
    if let Some(model) = &row.model {
        let recorded = Blueprint::from_template(blueprint.namespace, &model.metadata, model.spec.clone());
        blueprint = Blueprint { owner: blueprint.owner, ..recorded };
    }
    let spec = &mut blueprint.spec;
    if spec.containers.is_empty() {
        spec.containers = [Container::default()].into();
    }
    for (name, amount) in row.requests.iter() {
        let containers =
            spec.containers.iter_mut().chain(&mut spec.init_containers).map(|container| &mut container.resources);
        for needs in containers.chain(spec.resources.as_deref_mut()) {
            needs.requests.remove(name);
            needs.limits.remove(name);
        }
        spec.overhead.remove(name);
        spec.containers[0].resources.requests.insert(name, amount);
    }
    factors.resize(spec);
    let peers = || blueprint.owner_selector.clone().unwrap_or_else(|| LabelSelector::of(blueprint.labels.clone()));
    blueprint.per_node_cap = row.max_per_node.map(|cap| (cap, peers()));
    cluster.intern_shape(blueprint)
}
