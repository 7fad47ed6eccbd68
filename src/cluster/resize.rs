//! What a pod holds while it is being resized in place. kube-scheduler and Karpenter count it alike.
//!
//! Upstream: kubernetes/component-helpers, resource/helpers.go.

use std::borrow::Cow;

use super::{Blueprint, Cluster, ShapeId};
use crate::objects::{Condition, Container, ContainerStatus, List, PodSpec, PodStatus, ResourceList, Sym};

/// The requests that count in place of those of the spec.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resize {
    pub is_infeasible: bool,
    /// By the container's name.
    pub containers: List<(Sym, ResourceList)>,
    pub pod_level: Option<ResourceList>,
}

impl Resize {
    /// `None` if the pod holds what its spec asks for.
    pub fn of(spec: &PodSpec, status: &PodStatus) -> Option<Self> {
        let pending = Condition::find(&status.conditions, "PodResizePending");
        let is_infeasible = pending.map_or(status.resize, |pending| pending.reason) == "Infeasible";
        let held = |asked: &ResourceList, actual: &ResourceList, allocated: &ResourceList| {
            if [actual, allocated].iter().all(|granted| granted.is_empty() || *granted == asked) {
                return None;
            }
            let mut held = if is_infeasible { ResourceList::default() } else { asked.clone() };
            for (name, amount) in actual.iter().chain(allocated.iter()) {
                if held.get(name).is_none_or(|known| known.milli() < amount.milli()) {
                    held.insert(name, amount);
                }
            }
            // Only CPU and memory can be resized, and a status may leave the rest out.
            asked.iter().for_each(|(name, amount)| held.insert_if_absent(name, amount));
            (held != *asked).then_some(held)
        };
        let of_container = |container: &Container| {
            let mut statuses = status.container_statuses.iter().chain(&status.init_container_statuses);
            let own = statuses.find(|own| own.name == container.name)?;
            Some((own.name, held(&container.resources.requests, &own.resources.requests, &own.allocated_resources)?))
        };
        let sidecars = spec.init_containers.iter().filter(|container| container.is_sidecar());
        let containers: List<_> = sidecars.chain(&spec.containers).filter_map(of_container).collect();
        let pod_level = spec.resources.as_ref().and_then(|own| {
            let held = held(&own.requests, &status.resources.requests, &status.allocated_resources)?;
            Some(held.iter().filter(|&(name, _)| own.requests.has(name)).collect()).filter(|held| *held != own.requests)
        });
        (!containers.is_empty() || pod_level.is_some()).then_some(Self { is_infeasible, containers, pod_level })
    }

    /// So that `of` reads it back.
    pub fn write_to(&self, status: &mut PodStatus) {
        let own = self.containers.iter().map(|(name, held)| ContainerStatus {
            name: *name,
            allocated_resources: held.clone(),
            ..ContainerStatus::default()
        });
        status.container_statuses = own.chain(std::mem::take(&mut status.container_statuses)).collect();
        status.allocated_resources = self.pod_level.clone().unwrap_or_default();
        if self.is_infeasible {
            let pending = Condition { reason: "Infeasible".into(), ..Condition::new("PodResizePending", true, None) };
            status.conditions = status.conditions.iter().cloned().chain([pending]).collect();
        }
    }
}

impl Blueprint {
    /// Its spec, with the requests that it holds on its node.
    pub fn held_spec(&self) -> Cow<'_, PodSpec> {
        let Some(resize) = &self.resize else { return Cow::Borrowed(&self.spec) };
        let mut spec = self.spec.clone();
        for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
            if let Some((_, held)) = resize.containers.iter().find(|(name, _)| *name == container.name) {
                container.resources.requests = held.clone();
            }
        }
        if let Some((own, held)) = spec.resources.as_mut().zip(resize.pod_level.as_ref()) {
            own.requests = held.clone();
        }
        Cow::Owned(spec)
    }

    /// Its spec as a model for new pods. A resize changes one pod, and leaves the template that it was made from.
    pub fn spec_before_resize(&self, template: &PodSpec) -> PodSpec {
        let mut spec = self.spec.clone();
        if self.resize.is_some() {
            for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
                if let Some(written) = template.all_containers().find(|written| written.name == container.name) {
                    container.resources = written.resources.clone();
                }
            }
            spec.resources = template.resources.clone();
        }
        spec
    }
}

impl Cluster {
    pub(super) fn with_resize(&mut self, shape: ShapeId, status: &PodStatus) -> ShapeId {
        let blueprint = &self.shapes[shape].blueprint;
        let resize = Resize::of(&blueprint.spec, status).map(Box::new);
        if resize == blueprint.resize {
            return shape;
        }
        self.intern_shape(Blueprint { resize, ..Blueprint::clone(blueprint) })
    }

    /// A copy of a pod asks for what the spec says.
    pub fn without_resize(&mut self, shape: ShapeId) -> ShapeId {
        let blueprint = &self.shapes[shape].blueprint;
        match blueprint.resize {
            Some(_) => self.intern_shape(Blueprint { resize: None, ..Blueprint::clone(blueprint) }),
            None => shape,
        }
    }
}
