//! Requests cut to what a history of usage shows, with each HPA's target moved so that it asks for the same replicas.

use serde::Serialize;
use serde_json::json;

use super::idea::{Idea, Risk};
use crate::cluster::{Cluster, Scaler, WorkloadId};
use crate::controllers::hpa::{Gauge, Goal, Resource, Signal, metrics_of};
use crate::diagnostics::{Code, Warning, counted};
use crate::input::events::{Patch, SetRequests, WrittenEvent};
use crate::input::{ContainerUsage, Variant};
use crate::objects::{Container, MetricValue, PodSpec, Quantity, Span};

/// Less misses the daily peak.
const SHORTEST_HISTORY: Span = Span::hours(24);
/// An HPA with a higher target has no time left to add pods.
const HIGHEST_TARGET: f64 = 90.0;
/// A smaller cut is not worth a rollout.
const LARGEST_SHARE: f64 = 0.9;
/// Requests are whole multiples of 10m and of 16Mi.
const GRAINS: [f64; 2] = [10.0, 16_777_216_000.0];

#[derive(Clone, Copy, Debug, Serialize)]
pub struct SizingRule {
    /// Of the CPU that a pod uses. Memory goes by its peak.
    pub percentile: u8,
    /// A share on top of both.
    pub headroom: f64,
}

impl Default for SizingRule {
    fn default() -> Self {
        Self { percentile: 95, headroom: 0.15 }
    }
}

impl SizingRule {
    /// In thousandths. `None` where the request stays.
    fn request(self, usage: &ContainerUsage, container: &Container, resource: Resource) -> Option<Quantity> {
        let used = match resource {
            Resource::Cpu => *usage.cpu_percentiles.get(usize::from(self.percentile))?,
            Resource::Memory => usage.peak_memory?,
        };
        let (grain, old) = (GRAINS[resource as usize], container.resources.requests.get(resource.name())?.milli_f64());
        let new = (used * (1.0 + self.headroom) / grain - 1e-9).ceil().max(1.0) * grain;
        (new <= LARGEST_SHARE * old).then(|| Quantity::from_milli(new as i64))
    }
}

fn requested(spec: &PodSpec, signal: Signal) -> f64 {
    let Signal::Resource(resource, name) = signal else { return 0.0 };
    let running = spec.containers.iter().chain(spec.init_containers.iter().filter(|own| own.is_sidecar()));
    let concerned = running.filter(|own| name.is_none_or(|name| name == own.name));
    concerned.filter_map(|own| own.resources.requests.get(resource.name())).map(Quantity::milli_f64).sum()
}

/// A smaller request under the same target would only add replicas.
fn matching_target(scaler: &Scaler, before: &PodSpec, after: &PodSpec) -> Option<Patch> {
    let Scaler::Hpa(hpa) = scaler else { return None };
    let mut metrics = metrics_of(hpa);
    for metric in &mut metrics {
        let Some(Gauge { signal, goal: Goal::Utilization(old) }) = Gauge::of(metric) else { continue };
        let same = f64::from(old) * requested(before, signal) / requested(after, signal).max(1.0);
        metric.source_mut()?.target = MetricValue::utilization((same.min(HIGHEST_TARGET).round() as u32).max(old));
    }
    (metrics != metrics_of(hpa)).then(|| Patch {
        kind: "HorizontalPodAutoscaler".into(),
        name: format!("{}/{}", hpa.metadata.namespace(), hpa.metadata.name),
        merge: json!({"spec": {"metrics": metrics}}),
    })
}

fn of_workload(
    id: WorkloadId,
    usage: &[&ContainerUsage],
    rule: SizingRule,
    scaler: Option<&Scaler>,
    cluster: &Cluster,
) -> Option<Variant> {
    let workload = Some(&cluster.workloads[id]).filter(|own| own.kind.rollout_style().is_some() && !own.traced)?;
    let written = &workload.object.as_ref().filter(|object| !object.spec.paused)?.spec.template.spec;
    let before = cluster.running_spec(workload).filter(|spec| spec.resources.is_none())?;
    let (mut after, mut variant) = (before.clone(), Variant::default());
    // A trigger of KEDA cannot be patched without its secrets, so the request that it goes by stays.
    let is_of_trigger = |resource: Resource| matches!(scaler, Some(Scaler::Keda(object, _)) if object.spec.triggers.iter().any(|own| own.kind == resource.name()));
    for container in
        after.containers.iter_mut().filter(|own| written.containers.iter().any(|other| other.name == own.name))
    {
        let Some(usage) = usage.iter().find(|own| own.container == container.name) else { continue };
        let [cpu, memory] = Resource::BOTH.map(|resource| {
            let new = rule.request(usage, container, resource).filter(|_| !is_of_trigger(resource))?;
            container.resources.requests.insert(resource.name(), new);
            Some(new)
        });
        if cpu.or(memory).is_some() {
            let (kind, container) = (Some(workload.own_kind()), container.name.non_empty());
            let change = SetRequests { workload: workload.full_name(), kind, container, cpu, memory };
            variant.events.push(WrittenEvent { set_requests: Some(change.into()), ..WrittenEvent::default() });
        }
    }
    variant.patch.extend(scaler.and_then(|scaler| matching_target(scaler, &before, &after)));
    (!variant.events.is_empty()).then_some(variant)
}

/// One idea for all workloads, as only many smaller pods together free a node.
pub fn idea(
    cluster: &Cluster,
    usage: &[ContainerUsage],
    rule: SizingRule,
    warnings: &mut Vec<Warning>,
) -> Option<Idea> {
    let (long, short): (Vec<_>, Vec<_>) = usage.iter().partition(|own| own.span >= SHORTEST_HISTORY);
    let what = format!(
        "Too little is known of the usage of these to cut their requests; that needs a history of {SHORTEST_HISTORY}, and better of a week"
    );
    let short = indexmap::IndexSet::<String>::from_iter(short.iter().map(|own| own.workload.to_string()));
    warnings.extend(Warning::about(Code::UsageTooShort, "workload", short, &what));

    let mut by_workload = std::collections::BTreeMap::<_, Vec<_>>::new();
    long.into_iter().for_each(|own| by_workload.entry(own.workload.workload(cluster)).or_default().push(own));
    let scalers =
        cluster.all_scalers().into_iter().map(|own| (cluster.scale_target(own.namespace(), own.target()), own));
    let scalers = std::collections::BTreeMap::from_iter(scalers);
    let each = by_workload.iter().filter_map(|(id, usage)| of_workload((*id)?, usage, rule, scalers.get(id), cluster));
    let (mut all, mut count) = (Variant::default(), 0);
    for Variant { patch, events, .. } in each {
        all.patch.extend(patch);
        all.events.extend(events);
        count += 1;
    }
    let SizingRule { percentile, headroom } = rule;
    let title = format!("Right-size {}", counted(count, "workload"));
    let condition = format!(
        "they go on using what they did: CPU is sized to its {percentile}th percentile and memory to its peak, each with {:.0}% on top",
        100.0 * headroom
    );
    (count > 0).then(|| Idea::new(title, all).risking(Risk::Balanced).provided(condition))
}
