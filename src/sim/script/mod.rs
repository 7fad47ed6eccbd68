//! What happens to a cluster from outside, as typed values: a scenario's events and a trace's rows.

mod action;
mod names;
mod rows;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use action::*;

use self::names::{Directory, resolve};
use self::rows::{demand_shape, driven_workload};
use crate::cluster::{Cluster, DemandId, ShapeId, Table, WorkloadId, WorkloadKind};
use crate::objects::{Name, Object, PodTemplate, ResourceList, Span, Sym};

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

    pub fn names(&self, object: &Object) -> bool {
        let meta = object.metadata();
        (self.kind, self.namespace(), self.name) == (Some(object.kind().into()), meta.namespace(), meta.sym())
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
    pub fn new(
        cluster: &mut Cluster,
        mut events: Vec<Event>,
        rows: &[Row],
        most_demands: usize,
    ) -> Result<Self, String> {
        let mut directory =
            Directory(cluster.workloads.values().map(|it| (it.name, it.namespace, it.kind.name().into())).collect());
        let mut script = Self::default();
        let (mut workloads, mut shapes) = (FxHashMap::default(), FxHashMap::default());
        let (multipliers, mut owed) = (Multipliers::of(&events), Table::<WorkloadId, f64>::default());
        for row in rows {
            let workload = match workloads.get(&row.workload) {
                Some(&known) => known,
                None => driven_workload(cluster, &directory, row).map_err(|cause| format!("{}: {cause}", row.place))?,
            };
            workloads.insert(row.workload, workload);
            let own = &cluster.workloads[workload];
            let factors = multipliers.by(row.start, own.kind, own.namespace, own.name);
            let shape = *shapes
                .entry((
                    workload,
                    &row.requests,
                    row.max_per_node,
                    row.model.as_ref().map(Arc::as_ptr),
                    [factors.cpu, factors.memory].map(f64::to_bits),
                ))
                .or_insert_with(|| demand_shape(cluster, workload, row, factors));
            // Whole rows are copied or left out, so that their number grows by the factor.
            let owed = owed.entry(workload);
            let copies = (*owed + factors.replicas).round().max(0.0);
            *owed += factors.replicas - copies;
            if script.demands.len() as f64 + copies > most_demands as f64 {
                return Err(format!("{}: multiplied, the rows are over the limit of {most_demands}", row.place));
            }
            for copy in (0..copies as u32).filter(|_| row.end.is_none_or(|end| end > row.start)) {
                let name = if copy == 0 { row.name.clone() } else { format!("{}-x{copy}", row.name).into() };
                let id = script.demands.push(Demand { name, workload, shape });
                events.push(Event { at: row.start, action: Action::StartDemand(id), place: row.place });
                events.extend(row.end.map(|at| Event { at, action: Action::EndDemand(id), place: row.place }));
            }
        }
        events.sort_by_key(|event| (event.at, matches!(event.action, Action::StartDemand(_))));
        let (mut applied, mut growth) = (BTreeSet::new(), FxHashMap::<WorkloadScope, Factors>::default());
        for event in &mut events {
            resolve(cluster, &mut directory, &mut applied, &mut event.action)
                .map_err(|cause| format!("{}: {cause}", event.place))?;
            match &mut event.action {
                Action::Multiply(scope, factors) => {
                    growth.entry(*scope).and_modify(|it| *it = it.and(*factors)).or_insert(*factors);
                }
                Action::Scale(target, replicas) => {
                    let reaches = [WorkloadScope::All, WorkloadScope::Namespace(target.namespace())].into_iter();
                    let named = [target.namespace, None]
                        .map(|namespace| WorkloadScope::Workload(Target { kind: None, namespace, ..*target }));
                    let factors = reaches.chain(named).filter_map(|scope| growth.get(&scope));
                    *replicas = whole_replicas(factors.fold(f64::from(*replicas), |all, one| all * one.replicas));
                }
                _ => {}
            }
        }
        script.events = events;
        Ok(script)
    }

    /// The most replicas that the workloads want at one time.
    pub fn most_pods(&self, cluster: &Cluster) -> u64 {
        let mut wanted: FxHashMap<_, _> =
            cluster.workloads.values().map(|it| ((it.namespace, it.name), f64::from(it.replicas))).collect();
        let whole = |exact: &f64| u64::from(whole_replicas(*exact));
        let mut total: u64 = wanted.values().map(whole).sum();
        let mut most = total;
        for event in &self.events {
            let mut set = |name, replicas: u32| {
                total = total + u64::from(replicas) - wanted.insert(name, replicas.into()).as_ref().map_or(0, whole)
            };
            match &event.action {
                Action::Scale(target, replicas) => set((target.namespace(), target.name), *replicas),
                Action::Apply(objects) => objects.iter().for_each(|object| {
                    if let Object::Deployment(it) | Object::ReplicaSet(it) | Object::StatefulSet(it) = object {
                        set((it.metadata.namespace(), it.metadata.sym()), it.spec.replicas.unwrap_or(1));
                    }
                }),
                Action::Patch(target, merge) => {
                    let replicas = merge["spec"]["replicas"].as_u64().and_then(|it| u32::try_from(it).ok());
                    replicas.into_iter().for_each(|replicas| set((target.namespace(), target.name), replicas));
                }
                Action::Multiply(scope, factors) => {
                    let reached = wanted.iter_mut().filter(|(it, _)| scope.has(WorkloadKind::Deployment, it.0, it.1));
                    reached.for_each(|(_, replicas)| *replicas *= factors.replicas);
                    total = wanted.values().map(whole).sum();
                }
                _ => {}
            }
            most = most.max(total);
        }
        most
    }
}

/// For each reach, the product of its factors from each time on.
struct Multipliers(Vec<(WorkloadScope, Vec<(Span, Factors)>)>);

impl Multipliers {
    fn of(events: &[Event]) -> Self {
        let mut events: Vec<_> = events.iter().filter(|event| matches!(event.action, Action::Multiply(..))).collect();
        events.sort_by_key(|event| event.at);
        let mut by_reach = indexmap::IndexMap::<WorkloadScope, Vec<(Span, Factors)>>::new();
        for event in events {
            if let Action::Multiply(scope, factors) = event.action {
                let steps = by_reach.entry(scope).or_default();
                steps.push((event.at, steps.last().map_or(factors, |last| last.1.and(factors))));
            }
        }
        Self(by_reach.into_iter().collect())
    }

    fn by(&self, at: Span, kind: WorkloadKind, namespace: Sym, name: Sym) -> Factors {
        let reached = self.0.iter().filter(|entry| entry.0.has(kind, namespace, name));
        let in_force = reached.filter_map(|(_, steps)| steps[..steps.partition_point(|step| step.0 <= at)].last());
        in_force.fold(Factors::ONE, |all, step| all.and(step.1))
    }
}
