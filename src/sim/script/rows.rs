//! Gives the rows of a trace their workloads and shapes.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::names::Directory;
use super::target::{Place, Target};
use crate::cluster::{Blueprint, Cluster, DemandId, ShapeId, Table, Template, Workload, WorkloadId, WorkloadKind};
use crate::objects::{Container, Name, OwnerReference, PodTemplate, ResourceList, Span, Sym};

/// A pod that is wanted for a while: a trace's row or a random arrival.
#[derive(Clone, Debug)]
pub struct Row {
    pub name: Name,
    pub workload: Target,
    /// Takes this workload's template without driving it.
    pub like: Option<Target>,
    /// The pod as it was recorded, in place of its workload's template.
    pub model: Option<Arc<PodTemplate>>,
    pub start: Span,
    pub end: Option<Span>,
    pub requests: ResourceList,
    pub max_per_node: Option<u32>,
    pub place: Place,
}

/// A row, with its names resolved.
#[derive(Clone, Debug)]
pub struct Demand {
    pub name: Name,
    pub workload: WorkloadId,
    pub shape: ShapeId,
    pub place: Place,
}

/// At one instant, rows end before others start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transition {
    End(DemandId),
    Start(DemandId),
}

#[derive(Debug, Default)]
pub struct Demands {
    pub all: Table<DemandId, Demand>,
    /// By time.
    pub transitions: Vec<(Span, Transition)>,
}

impl Demands {
    pub(super) fn new(
        cluster: &mut Cluster,
        directory: &Directory,
        rows: impl Iterator<Item = Row>,
    ) -> Result<Self, String> {
        let (mut demands, mut workloads, mut shapes) = (Self::default(), FxHashMap::default(), FxHashMap::default());
        for row in rows {
            let (row, place) = (&row, row.place);
            let workload = match workloads.get(&row.workload) {
                Some(&known) => known,
                None => driven_workload(cluster, directory, row).map_err(|cause| format!("{place}: {cause}"))?,
            };
            workloads.insert(row.workload, workload);
            // The model is kept, so that no other takes its address.
            let (shape, _) = *shapes
                .entry((workload, row.requests.clone(), row.max_per_node, row.model.as_ref().map(Arc::as_ptr)))
                .or_insert_with(|| (demand_shape(cluster, workload, row), row.model.clone()));
            if row.end.is_none_or(|end| end > row.start) {
                let id = demands.all.push(Demand { name: row.name.clone(), workload, shape, place });
                demands.transitions.push((row.start, Transition::Start(id)));
                demands.transitions.extend(row.end.map(|end| (end, Transition::End(id))));
            }
        }
        demands.transitions.sort_unstable();
        Ok(demands)
    }
}

fn driven_workload(cluster: &mut Cluster, directory: &Directory, row: &Row) -> Result<WorkloadId, String> {
    let with_template =
        |cluster: &Cluster, target: Target| match target.workload(cluster).map(|id| (id, &cluster.workloads[id])) {
            Some((id, Workload { template: Some(template), kind, .. })) if !kind.is_one_per_node() => {
                Ok((id, template.clone()))
            }
            _ => Err(format!("{target} is a DaemonSet, or has no pod to copy")),
        };
    let id = match (row.like, directory.find(row.workload)?) {
        (None, Some(own)) => match own.workload(cluster).filter(|_| !own.workload_kind().is_one_per_node()) {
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
fn demand_shape(cluster: &mut Cluster, workload: WorkloadId, row: &Row) -> ShapeId {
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
    if let Some(cap) = row.max_per_node {
        Arc::make_mut(blueprint.annotations.get_or_insert_default()).max_per_node = Some(Sym::new(&cap.to_string()));
    }
    cluster.intern_shape(blueprint)
}
