//! What happens to a cluster from outside, as typed values: a scenario's events and a trace's rows.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::cluster::{Blueprint, Cluster, DemandId, ShapeId, Table, Template, Workload, WorkloadId, WorkloadKind};
use crate::objects::{Container, LabelSelector, Name, Object, OwnerReference, PodTemplate, ResourceList, Span, Sym};

/// The kinds, other than workloads, that a scenario can delete.
const DELETABLE: [&str; 6] = ["Pod", "Node", "NodeClaim", "NodePool", "PodDisruptionBudget", "Namespace"];

/// Where in the input something was written.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Item { file: Sym, list: &'static str, index: usize },
    Line { file: Sym, line: u64 },
    File(Sym),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Item { file, list, index } => write!(f, "{file}: {list}[{index}]"),
            Self::Line { file, line } => write!(f, "{file}: line {line}"),
            Self::File(file) => file.fmt(f),
        }
    }
}

/// An object by name. Without a namespace, a name that only one namespace has is enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub kind: Option<Sym>,
    pub namespace: Option<Sym>,
    pub name: Sym,
}

impl Target {
    pub fn parse(text: &str, kind: Option<Sym>) -> Self {
        let (namespace, name) =
            text.trim().split_once('/').map_or((None, text.trim()), |(space, name)| (Some(Sym::new(space)), name));
        Self { kind, namespace, name: Sym::new(name) }
    }

    pub fn namespace(&self) -> Sym {
        self.namespace.unwrap_or_else(|| Sym::new("default"))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}/"))?;
        self.name.fmt(f)
    }
}

#[derive(Clone, Debug)]
pub enum Action {
    Scale(Target, u32),
    Apply(Arc<[Object]>),
    Delete(Target),
    ResizeGroup(Sym, u32),
    /// A node group, and the NodePool that takes it.
    HandOver(Sym, Option<Sym>),
    EndDemand(DemandId),
    StartDemand(DemandId),
}

#[derive(Clone, Debug)]
pub struct Event {
    pub at: Span,
    pub action: Action,
    pub place: Place,
}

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

#[derive(Clone, Debug)]
pub struct Demand {
    pub name: Name,
    pub workload: WorkloadId,
    pub shape: ShapeId,
}

#[derive(Clone, Debug, Default)]
pub struct Script {
    /// By time; those of one instant in the order written.
    pub events: Vec<Event>,
    pub demands: Table<DemandId, Demand>,
}

/// The workloads that exist as a script goes on: namespace, name and kind, by name first.
struct Directory(BTreeSet<(Sym, Sym, Sym)>);

impl Directory {
    fn find(&self, target: Target) -> Result<Option<Target>, String> {
        let named =
            self.0.range((target.name, Sym::default(), Sym::default())..).take_while(|known| known.0 == target.name);
        let suits = |known: &&(Sym, Sym, Sym)| {
            target.namespace.is_none_or(|namespace| namespace == known.1)
                && target.kind.is_none_or(|kind| kind.eq_ignore_ascii_case(&known.2))
        };
        match named.filter(suits).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [&(name, namespace, kind)] => Ok(Some(Target { kind: Some(kind), namespace: Some(namespace), name })),
            ref several => {
                let all: Vec<_> =
                    several.iter().map(|(name, namespace, kind)| format!("{kind} {namespace}/{name}")).collect();
                Err(format!("workload {target} is ambiguous: give the namespace or kind of one of {}", all.join(", ")))
            }
        }
    }

    fn expect(&self, target: Target) -> Result<Target, String> {
        self.find(target)?.ok_or_else(|| {
            let (written, names) = (
                target.to_string(),
                self.0.iter().map(|(name, namespace, kind)| (format!("{namespace}/{name}"), kind)),
            );
            let likeness = |name: &String| (strsim::jaro_winkler(name, &written) * 1000.0) as u32;
            let nearest = names.max_by_key(|known| likeness(&known.0)).filter(|known| likeness(&known.0) > 800);
            let hint = nearest.map(|(name, kind)| format!("; did you mean {kind} {name}?")).unwrap_or_default();
            format!("there is no {} {target} at that time{hint}", target.kind.map_or("workload", Sym::as_str))
        })
    }
}

pub fn workload_kind(object: &Object) -> Option<WorkloadKind> {
    Some(WorkloadKind::named(object.kind().into())).filter(|kind| !matches!(kind, WorkloadKind::Other(_)))
}

impl Cluster {
    /// For a target that a script has resolved.
    pub fn targeted(&self, target: Target) -> Option<WorkloadId> {
        self.workloads_named(target.namespace(), target.name)
            .find(|&id| target.kind == Some(self.workloads[id].kind.name().into()))
    }
}

impl Script {
    /// Resolves every name, and gives the cluster the workloads and shapes that the rows need.
    pub fn new(cluster: &mut Cluster, mut events: Vec<Event>, rows: &[Row]) -> Result<Self, String> {
        let mut directory =
            Directory(cluster.workloads.values().map(|it| (it.name, it.namespace, it.kind.name().into())).collect());
        let mut script = Self::default();
        let (mut workloads, mut shapes) = (FxHashMap::default(), FxHashMap::default());
        for row in rows {
            let workload = match workloads.get(&row.workload) {
                Some(&known) => known,
                None => driven_workload(cluster, &directory, row).map_err(|cause| format!("{}: {cause}", row.place))?,
            };
            workloads.insert(row.workload, workload);
            let shape = *shapes
                .entry((workload, &row.requests, row.max_per_node, row.model.as_ref().map(Arc::as_ptr)))
                .or_insert_with(|| demand_shape(cluster, workload, row));
            if row.end.is_none_or(|end| end > row.start) {
                let id = script.demands.push(Demand { name: row.name.clone(), workload, shape });
                events.push(Event { at: row.start, action: Action::StartDemand(id), place: row.place });
                events.extend(row.end.map(|at| Event { at, action: Action::EndDemand(id), place: row.place }));
            }
        }
        events.sort_by_key(|event| (event.at, matches!(event.action, Action::StartDemand(_))));
        let mut applied = BTreeSet::new();
        for event in &mut events {
            resolve(cluster, &mut directory, &mut applied, &mut event.action)
                .map_err(|cause| format!("{}: {cause}", event.place))?;
        }
        script.events = events;
        Ok(script)
    }

    /// The most replicas that the workloads want at one time.
    pub fn most_pods(&self, cluster: &Cluster) -> u64 {
        let mut wanted: FxHashMap<_, _> =
            cluster.workloads.values().map(|it| ((it.namespace, it.name), it.replicas)).collect();
        let mut total: u64 = wanted.values().map(|&replicas| u64::from(replicas)).sum();
        let mut most = total;
        for event in &self.events {
            let mut set = |name, replicas: u32| {
                total = total + u64::from(replicas) - u64::from(wanted.insert(name, replicas).unwrap_or(0))
            };
            match &event.action {
                Action::Scale(target, replicas) => set((target.namespace(), target.name), *replicas),
                Action::Apply(objects) => objects.iter().for_each(|object| {
                    if let Object::Deployment(it) | Object::ReplicaSet(it) | Object::StatefulSet(it) = object {
                        set((it.metadata.namespace(), it.metadata.sym()), it.spec.replicas.unwrap_or(1));
                    }
                }),
                _ => {}
            }
            most = most.max(total);
        }
        most
    }
}

/// `applied` holds the kind, namespace and name of the other objects that events have brought so far.
fn resolve(
    cluster: &Cluster,
    directory: &mut Directory,
    applied: &mut BTreeSet<(Sym, Sym, Sym)>,
    action: &mut Action,
) -> Result<(), String> {
    match action {
        Action::Scale(target, _) => {
            *target = directory.expect(*target)?;
            if let Some(kind @ ("DaemonSet" | "Job" | "CronJob")) = target.kind.map(Sym::as_str) {
                return Err(format!("{target} is a {kind}, which has no replicas to scale"));
            }
            if cluster.targeted(*target).is_some_and(|id| cluster.workloads[id].traced) {
                return Err(format!("{target} cannot be scaled, as the trace alone drives it"));
            }
        }
        Action::Apply(objects) => {
            for (object, meta) in objects.iter().map(|object| (object, object.metadata())) {
                match workload_kind(object) {
                    Some(_) => directory.0.insert((meta.sym(), meta.namespace(), object.kind().into())),
                    None => applied.insert((object.kind().into(), meta.namespace(), meta.sym())),
                };
            }
        }
        Action::Delete(target) => {
            match DELETABLE.into_iter().find(|kind| target.kind.is_some_and(|own| own.eq_ignore_ascii_case(kind))) {
                Some(kind) => {
                    target.kind = Some(kind.into());
                    if !applied.remove(&(kind.into(), target.namespace(), target.name))
                        && !exists(cluster, directory, kind, *target)
                    {
                        return Err(format!("there is no {kind} {target}"));
                    }
                    directory.0.retain(|known| kind != "Namespace" || known.1 != target.name);
                }
                None => {
                    *target = directory.expect(*target)?;
                    directory.0.remove(&(target.name, target.namespace(), target.kind.unwrap_or_default()));
                }
            }
        }
        Action::ResizeGroup(group, _) | Action::HandOver(group, _) => {
            let (group, groups) = (*group, cluster.groups());
            let pool = |name| (Sym::new("NodePool"), Sym::new("default"), name);
            if !groups.contains(&group) {
                let known = groups.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
                return Err(format!("there is no node group {group}; the snapshot's labels show [{known}]"));
            }
            if applied.contains(&("NodeGroup".into(), Sym::default(), group)) {
                return Err(format!("node group {group} has been handed over by then"));
            }
            if let Action::HandOver(_, to) = *action {
                if let Some(name) = to.filter(|&it| cluster.find_pool(it).is_none() && !applied.contains(&pool(it))) {
                    return Err(format!("there is no NodePool {name}; leave nodePool out to have one made"));
                }
                applied.extend([pool(to.unwrap_or(group)), ("NodeGroup".into(), Sym::default(), group)]);
            }
        }
        Action::StartDemand(_) | Action::EndDemand(_) => {}
    }
    Ok(())
}

fn exists(cluster: &Cluster, directory: &Directory, kind: &str, target: Target) -> bool {
    let (namespace, name) = (target.namespace(), target.name);
    match kind {
        "Pod" => cluster.find_pod(namespace, &name).is_some(),
        "NodePool" => cluster.find_pool(name).is_some(),
        "PodDisruptionBudget" => cluster.pdbs.values().any(|pdb| (pdb.namespace, pdb.name) == (namespace, name)),
        "Namespace" => {
            cluster.topology.namespaces.contains_key(&name) || directory.0.iter().any(|known| known.1 == name)
        }
        _ => cluster.find_node(name).is_some(),
    }
}

fn driven_workload(cluster: &mut Cluster, directory: &Directory, row: &Row) -> Result<WorkloadId, String> {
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
    let peers = || blueprint.owner_selector.clone().unwrap_or_else(|| LabelSelector::of(blueprint.labels.clone()));
    blueprint.per_node_cap = row.max_per_node.map(|cap| (cap, peers()));
    cluster.intern_shape(blueprint)
}
