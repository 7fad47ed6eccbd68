//! LimitRanges and ResourceQuotas, which the API server holds each new pod to.
//!
//! Upstream: kubernetes/kubernetes, `plugin/pkg/admission/limitranger/` and `pkg/quota/v1/evaluator/core/pods.go`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::{Blueprint, Cluster, Phase, Pod, Resources, Shape, ShapeId, WorkloadId};
use crate::objects::{
    Expression, LimitRange, LimitRangeItem, Operator, PodSpec, ResourceList, ResourceQuota, Sym, keys,
};

/// What keeps a workload from having the pods that it would.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "by", content = "limit", rename_all = "camelCase")]
#[expect(clippy::enum_variant_names, reason = "LimitRange is the name of a kind")]
pub enum Limit {
    MaxReplicas(u32),
    ResourceQuota(Sym),
    LimitRange(Sym),
    NodePool(Sym),
    NodeGroup(Sym),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MaxReplicas(most) => write!(f, "its maxReplicas of {most}"),
            Self::ResourceQuota(name) => write!(f, "the ResourceQuota {name}"),
            Self::LimitRange(name) => write!(f, "the LimitRange {name}"),
            Self::NodePool(name) => write!(f, "the limits of NodePool {name}"),
            Self::NodeGroup(name) => write!(f, "the maximum of node group {name}"),
        }
    }
}

/// What one key of a quota adds up.
#[derive(Clone, Copy, Debug)]
enum Counted {
    Pods,
    Requests(Sym),
    Limits(Sym),
}

#[derive(Clone, Debug)]
struct Line {
    counted: Counted,
    hard: i64,
    used: i64,
}

#[derive(Clone, Debug)]
pub struct Quota {
    pub object: Arc<ResourceQuota>,
    lines: Vec<Line>,
}

/// By namespace and name.
#[derive(Clone, Debug, Default)]
pub struct Quotas {
    pub quotas: BTreeMap<Sym, BTreeMap<Sym, Quota>>,
    pub limit_ranges: BTreeMap<Sym, BTreeMap<Sym, Arc<LimitRange>>>,
}

fn limits(spec: &PodSpec) -> Resources {
    Resources::of_containers(spec, |container| (&container.resources.limits).into())
}

impl Counted {
    /// `None` for a key that is not about pods.
    fn of(key: Sym) -> Option<Self> {
        match key.split_once('.') {
            _ if key == *keys::PODS || key == "count/pods" => Some(Self::Pods),
            Some(("requests", name)) if name != "storage" => Some(Self::Requests(name.into())),
            Some(("limits", name)) => Some(Self::Limits(name.into())),
            _ if [*keys::CPU, *keys::MEMORY, *keys::EPHEMERAL_STORAGE].contains(&key) => Some(Self::Requests(key)),
            _ => key.starts_with("hugepages-").then_some(Self::Requests(key)),
        }
    }

    fn resource(self) -> Sym {
        match self {
            Self::Pods => *keys::PODS,
            Self::Requests(name) | Self::Limits(name) => name,
        }
    }

    fn amount(self, shape: &Shape) -> i64 {
        match self {
            Self::Pods => 1,
            Self::Requests(name) => shape.requests.get(name),
            Self::Limits(name) => limits(shape.spec()).get(name),
        }
    }

    /// A quota on CPU or memory refuses a pod with a container that leaves it open.
    fn is_left_open_by(self, spec: &PodSpec) -> bool {
        let is_open = |container: &crate::objects::Container| match self {
            Self::Pods => false,
            Self::Requests(name) => !container.resources.requests.has(name),
            Self::Limits(name) => !container.resources.limits.has(name),
        };
        [*keys::CPU, *keys::MEMORY].contains(&self.resource())
            && spec.resources.is_none()
            && spec.all_containers().any(is_open)
    }
}

impl Quota {
    fn covers(&self, shape: &Shape) -> bool {
        let (spec, own) = (shape.spec(), &self.object.spec);
        let is_best_effort = shape.requests.cpu == 0 && shape.requests.memory == 0;
        let is_in = |scope: Sym, operator, values: &[Sym]| match scope.as_str() {
            "Terminating" => spec.active_deadline_seconds.is_some(),
            "NotTerminating" => spec.active_deadline_seconds.is_none(),
            "BestEffort" => is_best_effort,
            "NotBestEffort" => !is_best_effort,
            "PriorityClass" => {
                Expression::new(scope, operator, values.iter().copied()).admits(spec.priority_class_name.non_empty())
            }
            _ => false,
        };
        own.scopes.iter().all(|&scope| is_in(scope, Operator::Exists, &[]))
            && own
                .scope_selector
                .match_expressions
                .iter()
                .all(|need| is_in(need.scope_name, need.operator, &need.values))
    }

    fn count(&mut self, shape: &Shape, sign: i64) {
        if self.covers(shape) {
            self.lines
                .iter_mut()
                .for_each(|line| line.used = line.used.saturating_add(sign * line.counted.amount(shape)));
        }
    }

    fn refuses(&self, shape: &Shape) -> bool {
        let is_over = |line: &Line| {
            let more = line.counted.amount(shape);
            (more > 0 && line.used.saturating_add(more) > line.hard) || line.counted.is_left_open_by(shape.spec())
        };
        self.covers(shape) && self.lines.iter().any(is_over)
    }

    /// Whether it bounds volumes, which is not modelled.
    pub fn bounds_storage(&self) -> bool {
        self.object.spec.hard.iter().any(|(key, _)| key.ends_with("requests.storage") || key.ends_with("volumeclaims"))
    }
}

impl Pod {
    pub(super) fn takes_quota(&self) -> bool {
        !matches!(self.phase, Phase::Finished | Phase::Gone)
    }
}

impl Quotas {
    pub(super) fn count(&mut self, shape: &Shape, sign: i64) {
        for quota in self.quotas.get_mut(&shape.blueprint.namespace).into_iter().flat_map(BTreeMap::values_mut) {
            quota.count(shape, sign);
        }
    }

    fn ranges(&self, namespace: Sym) -> impl Iterator<Item = (Sym, &LimitRangeItem)> {
        let all = self.limit_ranges.get(&namespace).into_iter().flatten();
        all.flat_map(|(&name, range)| range.spec.limits.iter().map(move |item| (name, item)))
    }

    pub fn refusal(&self, shape: &Shape) -> Option<Limit> {
        let namespace = shape.blueprint.namespace;
        let range = self.ranges(namespace).find(|(_, item)| is_outside(item, shape));
        let quota = || self.quotas.get(&namespace)?.iter().find(|(_, quota)| quota.refuses(shape));
        range.map(|(name, _)| Limit::LimitRange(name)).or_else(|| Some(Limit::ResourceQuota(*quota()?.0)))
    }
}

fn is_outside(item: &LimitRangeItem, shape: &Shape) -> bool {
    let breaks = |requests: Resources, limits: Resources| {
        let amounts = |list: &ResourceList| {
            Vec::from_iter(list.iter().map(|(name, own)| (name, Resources::amount_of(name, own))))
        };
        let is_too_far = |(name, ratio): (Sym, crate::objects::Quantity)| {
            let [request, limit] = [&requests, &limits].map(|own| i128::from(own.get(name)));
            limit == 0 || limit * 1000 > request * i128::from(ratio.milli())
        };
        amounts(&item.min).into_iter().any(|(name, least)| requests.get(name) < least)
            || amounts(&item.max).into_iter().any(|(name, most)| !(1..=most).contains(&limits.get(name)))
            || item.max_limit_request_ratio.iter().any(is_too_far)
            // A default limit may lie below the container's own request.
            || item.default.iter().chain(item.max.iter()).any(|(name, _)| (1..requests.get(name)).contains(&limits.get(name)))
    };
    match item.kind.as_str() {
        "Pod" => breaks(shape.requests.clone(), limits(shape.spec())),
        "Container" => shape
            .spec()
            .all_containers()
            .any(|own| breaks((&own.resources.requests).into(), (&own.resources.limits).into())),
        _ => false,
    }
}

impl Cluster {
    pub(super) fn put_quota(&mut self, object: ResourceQuota) {
        let (namespace, name) = (object.metadata.namespace(), object.metadata.sym());
        let line = |(key, hard)| {
            let counted = Counted::of(key)?;
            Some(Line { counted, hard: Resources::amount_of(counted.resource(), hard), used: 0 })
        };
        let mut quota = Quota { lines: object.spec.hard.iter().filter_map(line).collect(), object: object.into() };
        let shapes = self.pods.values().filter(|pod| pod.takes_quota()).map(|pod| &self.shapes[pod.shape]);
        shapes.filter(|shape| shape.blueprint.namespace == namespace).for_each(|shape| quota.count(shape, 1));
        self.quotas.quotas.entry(namespace).or_default().insert(name, quota);
    }

    /// No packing depends on it, so no version changes.
    pub fn set_refusal(&mut self, id: WorkloadId, refusal: Option<Limit>) {
        self.workloads[id].refusal = refusal;
    }

    /// The shape with the limits and requests that its namespace's LimitRanges give to a new pod.
    pub fn with_default_limits(&mut self, shape: ShapeId) -> ShapeId {
        let old = &self.shapes[shape].blueprint;
        let mut items = self.quotas.ranges(old.namespace).filter(|(_, item)| item.kind == "Container").peekable();
        if items.peek().is_none() {
            return shape;
        }
        let mut new = Blueprint::clone(old);
        for (_, item) in items {
            let limits = || item.default.iter().chain(item.max.iter());
            for container in new.spec.containers.iter_mut().chain(&mut new.spec.init_containers) {
                let requests = item.default_request.iter().chain(limits()).chain(item.min.iter());
                requests.for_each(|(name, amount)| container.resources.requests.insert_if_absent(name, amount));
                limits().for_each(|(name, amount)| container.resources.limits.insert_if_absent(name, amount));
            }
        }
        self.intern_shape(new)
    }
}
