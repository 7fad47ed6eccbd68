//! Builds a trace from whole objects as they come, change and go.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::owners::target;
use crate::cluster::{Resources, take_claims};
use crate::input::trace::Trace;
use crate::objects::{Controller, ControllerSpec, Meta, Object, PodSpec, PodTemplate, ResourceList, Span, Sym, Time};
use crate::sim::script::{Action, Event, Place, Row, Target};

/// The workload in an object.
pub fn controller(object: &Object) -> Option<(Target, &Controller)> {
    let (Object::Deployment(it) | Object::ReplicaSet(it) | Object::StatefulSet(it) | Object::DaemonSet(it)) = object
    else {
        return None;
    };
    Some((target(object.kind(), it.metadata.namespace(), &it.metadata.name), it))
}

/// What a pod asks for in all, as the scheduler counts it.
pub fn requests(spec: &PodSpec) -> ResourceList {
    let mut total = Resources::of_containers(spec, |container| {
        (&container.resources.limits.iter().chain(container.resources.requests.iter()).collect::<ResourceList>()).into()
    });
    for (name, quantity) in spec.resources.iter().flat_map(|own| own.requests.iter()) {
        total.set(name, Resources::amount_of(name, quantity));
    }
    let total = total.plus(&(&spec.overhead).into());
    let asked = total.iter().filter(|&(name, amount)| amount > 0 && name != "pods");
    asked.map(|(name, amount)| (name, Resources::quantity_of(name, amount))).collect()
}

/// Templates that are alike, kept once.
#[derive(Default)]
pub struct Models(FxHashSet<Arc<PodTemplate>>);

impl Models {
    /// A pod without its name, node and claims.
    pub fn of(&mut self, metadata: &Meta, spec: &PodSpec) -> Arc<PodTemplate> {
        let metadata =
            Meta { labels: metadata.labels.clone(), annotations: metadata.annotations.clone(), ..Meta::default() };
        let mut spec = PodSpec { node_name: Sym::default(), ..spec.clone() };
        take_claims(&mut spec);
        let model = Arc::new(PodTemplate { metadata, spec });
        self.0.get(&model).cloned().unwrap_or_else(|| {
            self.0.insert(model.clone());
            model
        })
    }
}

fn is_only_scaled(old: &Arc<Controller>, new: &Arc<Controller>) -> bool {
    Arc::ptr_eq(old, new) || ControllerSpec { replicas: new.spec.replicas, ..old.spec.clone() } == new.spec
}

pub struct Timeline {
    pub trace: Trace,
    beginning: Time,
    /// The workloads that exist: the object with its replicas left out, and the replicas.
    pub workloads: IndexMap<Target, (Arc<Controller>, u32)>,
}

impl Timeline {
    pub fn new(beginning: Time, end: Time) -> Self {
        let trace = Trace { beginning: Some(beginning), until: end - beginning, ..Trace::default() };
        Self { trace, beginning, workloads: IndexMap::new() }
    }

    fn elapsed(&self, at: Time) -> Span {
        at.max(self.beginning) - self.beginning
    }

    pub fn act(&mut self, at: Time, action: Action, place: Place) {
        self.trace.events.push(Event { at: self.elapsed(at), action, place });
    }

    /// A change of replicas alone is a scaling, which leaves the snapshot's template in place.
    pub fn put(&mut self, at: Time, workload: Target, object: &Arc<Controller>, replicas: u32, place: Place) {
        let kind = workload.kind.unwrap_or_default();
        match self.workloads.insert(workload, (object.clone(), replicas)) {
            Some((known, before)) if is_only_scaled(&known, object) => {
                if before != replicas && workload.workload_kind().has_replicas() {
                    self.act(at, Action::Scale(workload, replicas), place);
                }
            }
            _ => {
                let mut object = Box::new(Controller::clone(object));
                object.spec.replicas = Some(replicas);
                let object = match kind.as_str() {
                    "DaemonSet" => Object::DaemonSet(object),
                    "StatefulSet" => Object::StatefulSet(object),
                    "ReplicaSet" => Object::ReplicaSet(object),
                    _ => Object::Deployment(object),
                };
                self.act(at, Action::Apply([object].into()), place);
            }
        }
    }

    pub fn remove(&mut self, at: Time, workload: Target, place: Place) {
        if self.workloads.swap_remove(&workload).is_some() {
            self.act(at, Action::Delete(workload), place);
        }
    }

    /// Returns the pod's row.
    pub fn start(&mut self, at: Time, name: &str, workload: Target, model: &Arc<PodTemplate>, place: Place) -> usize {
        let (start, model, requests) = (self.elapsed(at), Some(model.clone()), ResourceList::default());
        let name = name.into();
        self.trace.rows.push(Row {
            name,
            workload,
            like: None,
            model,
            start,
            end: None,
            requests,
            max_per_node: None,
            place,
        });
        self.trace.rows.len() - 1
    }

    /// The earliest end counts.
    pub fn end(&mut self, row: usize, at: Time) {
        let (at, row) = (self.elapsed(at), &mut self.trace.rows[row]);
        row.end = Some(row.end.map_or(at, |known| known.min(at)).max(row.start));
    }
}
