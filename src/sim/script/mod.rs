//! What happens to a cluster from outside, as typed values: a scenario's events and a trace's rows.

mod action;
mod curve;
mod multipliers;
mod names;
mod rows;
mod target;
mod traffic;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use self::action::*;
pub use self::curve::{Curve, Factor};
pub use self::multipliers::Copies;
pub use self::names::POLICY_KINDS;
pub use self::rows::{Demand, Demands, Row, Transition};
pub use self::target::{Place, Target};
pub use self::traffic::{Observed, Sharing, Traffic, WorkloadDemand};

use self::multipliers::Multipliers;
use self::names::{Directory, Resolver};
use crate::cluster::{Cluster, Workload, WorkloadKind};
use crate::objects::{Object, Span, Sym};

#[derive(Clone, Debug)]
pub struct Event {
    pub at: Span,
    pub action: Action,
    pub place: Place,
}

impl Event {
    /// At one instant a trace's events come first, then the patches of variants, then the scenario's events.
    pub fn order(&self) -> (Span, u8) {
        let rank = match self.place {
            Place::Patch { .. } => 1,
            Place::Event { .. } => 2,
            _ => 0,
        };
        (self.at, rank)
    }
}

#[derive(Clone, Debug)]
pub struct Script {
    /// In their `order`, and otherwise as written.
    pub events: Vec<Event>,
    pub demands: Arc<Demands>,
    pub traffic: Arc<Traffic>,
    multipliers: Multipliers,
    /// What the events' names are looked up in: the cluster before any of them, and the workloads of its snapshot.
    origin: Arc<(Cluster, Directory)>,
}

pub fn workload_kind(object: &Object) -> Option<WorkloadKind> {
    Some(WorkloadKind::named(object.kind().into())).filter(|kind| kind.is_built_in())
}

impl Script {
    /// Resolves every name, and gives the cluster the workloads and shapes that the rows need.
    pub fn new(cluster: &mut Cluster, events: Vec<Event>, rows: impl Iterator<Item = Row>) -> Result<Self, String> {
        let directory = Directory::of(cluster);
        let demands = Arc::new(Demands::new(cluster, &directory, rows)?);
        Self::resolved(events, demands, Arc::new((cluster.clone(), directory)))
    }

    /// The script that there would be if these events had been written after its own.
    pub fn with(&self, more: &[Event]) -> Result<Self, String> {
        let resolved = Self::resolved([&self.events, more].concat(), self.demands.clone(), self.origin.clone())?;
        Ok(Self { traffic: self.traffic.clone(), ..resolved })
    }

    fn resolved(
        mut events: Vec<Event>,
        demands: Arc<Demands>,
        origin: Arc<(Cluster, Directory)>,
    ) -> Result<Self, String> {
        events.sort_by_key(Event::order);
        events.shrink_to_fit();
        let mut resolver = Resolver::new(&origin.0, origin.1.clone());
        for event in &mut events {
            resolver.resolve(&mut event.action).map_err(|cause| format!("{}: {cause}", event.place))?;
        }
        Ok(Self { multipliers: Multipliers::of(&events), events, demands, traffic: Arc::default(), origin })
    }

    /// Finds a workload of the snapshot, or one that an event applies.
    pub fn finder(&self) -> impl Fn(Target) -> Result<Target, String> + use<> {
        let mut directory = self.origin.1.clone();
        for event in &self.events {
            if let Action::Apply(objects) = &event.action {
                objects.iter().for_each(|object| _ = directory.add(object));
            }
        }
        move |target| directory.expect(target)
    }

    /// The workloads whose replicas a trace gives. Some come more than once.
    pub fn traced_replicas(&self) -> impl Iterator<Item = Target> {
        self.events.iter().filter_map(|event| match event.action {
            Action::Scale(target, _) if event.order().1 == 0 => Some(target),
            _ => None,
        })
    }

    /// How long a run of this length is given to settle. `None` if its load changes after the beginning.
    pub fn settling_time(&self, duration: Span) -> Option<Span> {
        let (cluster, is_later) = (self.origin(), |at: Span| at > Span::ZERO && at < duration);
        let has_steps = |workload| self.traffic.on(workload).next_step(Span::ZERO).is_some_and(is_later);
        let changes = self.events.iter().any(|event| is_later(event.at))
            || self.demands.transitions.iter().any(|&(at, _)| is_later(at))
            || cluster.workloads.values().any(has_steps);
        // What the clock starts may come at any hour, so little of the run may be left out.
        let mut triggers = cluster.scalers.scaled_objects.values().flat_map(|object| &object.spec.triggers);
        let has_clock = triggers.any(|trigger| trigger.kind == "cron")
            || cluster.workloads.values().any(|own| own.batch.as_ref().is_some_and(|batch| batch.cron.is_some()));
        let most = Span::micros(duration.as_micros() / 4 * 3).rough();
        (!changes).then(|| if has_clock { most.min(Span::hours(1)) } else { most })
    }

    /// The cluster before any event.
    pub fn origin(&self) -> &Cluster {
        &self.origin.0
    }

    /// What the event at this index does. The multipliers before it also apply to the replicas that it sets.
    pub fn action(&self, index: usize) -> Action {
        match self.events[index].action {
            Action::Scale(target, replicas) => {
                let factors = self.multipliers.before(index, target.namespace(), target.name);
                Action::Scale(target, whole_replicas(f64::from(replicas) * factors.replicas))
            }
            ref action => action.clone(),
        }
    }

    /// The multipliers in force for a row that starts at this time.
    pub fn factors_at(&self, at: Span, workload: &Workload) -> Factors {
        if self.multipliers.is_empty() {
            return Factors::ONE;
        }
        let events_by_then = self.events.partition_point(|event| event.at <= at);
        self.multipliers.before(events_by_then, workload.namespace, workload.name)
    }

    /// The row with which the rows and their multiplied copies come to more than `limit`.
    pub fn first_row_over(&self, limit: usize) -> Option<Place> {
        let (mut copies, mut total) = (Copies::default(), 0);
        self.demands.transitions.iter().find_map(|&(at, transition)| {
            let Transition::Start(id) = transition else { return None };
            let Demand { workload, place, .. } = self.demands.all[id];
            total =
                copies.next(workload, self.factors_at(at, &self.origin().workloads[workload])).saturating_add(total);
            (total > limit).then_some(place)
        })
    }

    /// The most replicas that the workloads want at one time.
    pub fn most_pods(&self) -> u64 {
        let workloads = self.origin().workloads.values();
        let mut wanted: FxHashMap<(Sym, Sym), f64> =
            workloads.map(|workload| ((workload.namespace, workload.name), workload.replicas.into())).collect();
        let whole = |exact: &f64| u64::from(whole_replicas(*exact));
        let mut total: u64 = wanted.values().map(whole).sum();
        let mut most = total;
        for index in 0..self.events.len() {
            let mut set = |name, replicas: u32| {
                total = total + u64::from(replicas) - wanted.insert(name, replicas.into()).as_ref().map_or(0, whole)
            };
            match self.action(index) {
                Action::Scale(target, replicas) => set((target.namespace(), target.name), replicas),
                Action::Apply(objects) => {
                    for object in objects.iter() {
                        if let Object::Deployment(own) | Object::ReplicaSet(own) | Object::StatefulSet(own) = object {
                            set((own.metadata.namespace(), own.metadata.sym()), own.spec.replicas.unwrap_or(1));
                        }
                    }
                }
                Action::Patch(target, merge) => {
                    if let Some(Ok(replicas)) = merge["spec"]["replicas"].as_u64().map(u32::try_from) {
                        set((target.namespace(), target.name), replicas);
                    }
                }
                Action::Multiply(scope, factors) => {
                    for (&(namespace, name), replicas) in &mut wanted {
                        if scope.has(WorkloadKind::Deployment, namespace, name) {
                            *replicas *= factors.replicas;
                        }
                    }
                    total = wanted.values().map(whole).sum();
                }
                _ => {}
            }
            most = most.max(total);
        }
        most
    }
}
