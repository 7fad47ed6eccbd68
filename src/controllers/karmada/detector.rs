//! Karmada's resource detector: which policy claims a workload, and the binding that the two make.
//!
//! Upstream: karmada-io/karmada, `pkg/detector/detector.go` and `pkg/detector/compare.go`.

use std::cmp::Reverse;

use super::triggers::{CLUSTER_POLICY_LABEL, POLICY_LABEL};
use crate::cluster::Resources;
use crate::cluster::karmada::{ApiObjects, Key};
use crate::objects::karmada::{
    Binding, BoundResource, Division, NodeNeeds, Placement, Policy, ReplicaRequirements, ResourceSelector, Scheduling,
    SpreadField,
};
use crate::objects::{Labels, Meta, Object, PodSpec, Sym};

/// What a binding says of a workload.
struct WorkloadReplicas<'a> {
    api_version: &'static str,
    replicas: Option<(u32, &'a PodSpec)>,
}

fn workload_replicas(object: &Object) -> Option<WorkloadReplicas<'_>> {
    let (api_version, replicas) = match object {
        Object::Deployment(workload) | Object::StatefulSet(workload) | Object::ReplicaSet(workload) => {
            ("apps/v1", Some((workload.spec.replicas.unwrap_or(1), &workload.spec.template.spec)))
        }
        Object::DaemonSet(_) => ("apps/v1", None),
        Object::Job(workload) => ("batch/v1", Some((workload.spec.width(), &workload.spec.template.spec))),
        Object::CronJob(_) => ("batch/v1", None),
        _ => return None,
    };
    Some(WorkloadReplicas { api_version, replicas })
}

pub fn workload_key(object: &Object) -> Option<Key> {
    workload_replicas(object).map(|_| (object.kind().into(), object.metadata().namespace(), object.metadata().sym()))
}

/// How a selector matches a resource, from the least exact to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MatchedBy {
    Kind,
    Labels,
    Name,
}

/// Unknown labels are taken to match.
fn exactness(selector: &ResourceSelector, resource: &BoundResource, labels: Option<&Labels>) -> Option<MatchedBy> {
    let is_in_scope = (selector.api_version, selector.kind) == (resource.api_version, resource.kind)
        && (selector.namespace.is_empty() || selector.namespace == resource.namespace);
    match (selector.name.non_empty(), &selector.label_selector) {
        _ if !is_in_scope => None,
        (Some(name), _) => (name == resource.name).then_some(MatchedBy::Name),
        (None, Some(wanted)) => labels.is_none_or(|labels| wanted.matches(labels)).then_some(MatchedBy::Labels),
        (None, None) => Some(MatchedBy::Kind),
    }
}

/// A policy keeps what it has claimed for as long as it selects it. Otherwise one of the namespace goes before one of the
/// cluster, then the higher priority, the more exact selector and the first name.
fn claiming_policy<'a>(
    api: &'a ApiObjects,
    binding: &Binding,
    labels: Option<&Labels>,
) -> Option<(Option<Sym>, &'a Policy)> {
    let (resource, marks) = (&binding.spec.resource, binding.metadata.annotations());
    let selects = |policy: &Policy| {
        policy.spec.resource_selectors.iter().filter_map(|selector| exactness(selector, resource, labels)).max()
    };
    let own = Some(resource.namespace);
    let claim =
        marks.claiming_policy.map(|name| (own, name)).or(marks.claiming_cluster_policy.map(|name| (None, name)));
    match claim.map(|key| (key.0, api.policies.get(&key))) {
        Some((_, None)) => return None,
        Some((scope, Some(policy))) if selects(policy).is_some() => return Some((scope, policy)),
        _ => {}
    }
    let in_scope =
        |scope| api.policies.range((scope, Sym::default())..).take_while(move |((other, _), _)| *other == scope);
    let ranked = in_scope(own).chain(in_scope(None)).filter_map(|(&(scope, name), policy)| {
        let exactness = selects(policy).filter(|&exactness| labels.is_some() || exactness != MatchedBy::Labels)?;
        Some(((scope.is_some(), policy.spec.priority, exactness, Reverse(name)), (scope, &**policy)))
    });
    ranked.max_by_key(|entry| entry.0).map(|entry| entry.1)
}

/// The binding of a resource as policies and its workload would have it; `None` if no policy claims it.
pub fn binding_for(api: &ApiObjects, key: Key, workload_changed: bool) -> Option<Binding> {
    let known = api.by_resource.get(&key).map(|&id| &api.bindings[id].object);
    let workload = api.workloads.get(&key).and_then(|object| Some((object.metadata(), workload_replicas(object)?)));
    let mut binding = match (known, &workload) {
        (Some(known), _) => known.clone(),
        (None, Some((meta, workload_replicas))) => {
            let (kind, namespace, name) = key;
            let metadata = Meta::named(namespace, &format!("{}-{}", name.replace(':', "."), kind.to_lowercase()));
            let mut binding = Binding { metadata, ..Binding::default() };
            binding.spec.resource = BoundResource {
                api_version: workload_replicas.api_version.into(),
                kind,
                namespace,
                name,
                uid: meta.uid,
            };
            binding
        }
        (None, None) => return None,
    };
    let (scope, policy) = claiming_policy(api, &binding, workload.as_ref().map(|(meta, _)| &meta.labels))?;
    if known.is_some() && policy.spec.activation_preference == "Lazy" && !workload_changed {
        return Some(binding);
    }
    let (name, marks) = (Some(policy.metadata.sym()), binding.metadata.annotations_mut());
    (marks.claiming_policy, marks.claiming_cluster_policy) = if scope.is_some() { (name, None) } else { (None, name) };
    let label = if scope.is_some() { POLICY_LABEL } else { CLUSTER_POLICY_LABEL };
    binding.metadata.labels.insert_if_absent(label.into(), "sandtable".into());
    let spec = &mut binding.spec;
    spec.placement = Some(with_defaults(policy.spec.placement.clone()));
    spec.scheduler_name = policy.spec.scheduler_name.non_empty().unwrap_or(spec.scheduler_name);
    (spec.failover, spec.suspension.dispatching) = (policy.spec.failover.clone(), policy.spec.suspension.dispatching);
    if let Some((replicas, pod)) = workload.and_then(|(_, workload)| workload.replicas) {
        spec.replicas = replicas;
        if known.is_none() || workload_changed {
            spec.replica_requirements = Some(requirements(pod));
        }
    }
    Some(binding)
}

/// What Karmada's webhook fills in.
fn with_defaults(mut placement: Placement) -> Placement {
    for spread in &mut placement.spread_constraints {
        spread.spread_by_field =
            spread.spread_by_field.or(spread.spread_by_label.is_empty().then_some(SpreadField::Cluster));
        spread.min_groups = spread.min_groups.max(1);
    }
    for scheduling in placement
        .replica_scheduling
        .iter_mut()
        .filter(|scheduling| scheduling.replica_scheduling_type == Scheduling::Divided)
    {
        scheduling.replica_division_preference.get_or_insert(Division::Weighted);
    }
    placement
}

fn requirements(pod: &PodSpec) -> ReplicaRequirements {
    let request = Resources::of_containers(pod, |container| {
        (&container
            .resources
            .limits
            .iter()
            .chain(container.resources.requests.iter())
            .collect::<crate::objects::ResourceList>())
            .into()
    });
    let asked = request.iter().filter(|&(name, amount)| amount > 0 && name != "pods");
    ReplicaRequirements {
        resource_request: asked.map(|(name, amount)| (name, Resources::quantity_of(name, amount))).collect(),
        node_claim: NodeNeeds {
            node_selector: pod.node_selector.clone(),
            tolerations: pod.tolerations.clone(),
            hard_node_affinity: pod.node_affinity().and_then(|affinity| affinity.required.clone()),
        },
    }
}
