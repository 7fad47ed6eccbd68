//! The answer of `explain workload`: why it has its count of replicas.

use serde::Serialize;

use super::Answer;
use super::text::{Page, amount, percent};
use crate::cluster::{Limit, PodCount, WorkloadId};
use crate::controllers::hpa::{Autoscaler, Gauge, Goal, Limiter, Proposal, Resource, Signal, Unreadable};
use crate::diagnostics::counted;
use crate::objects::{Quantity, Span, Sym};
use crate::sim::picture::as_seconds;
use crate::sim::usage::Used;
use crate::sim::{ReplicaReview, Simulation};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadExplanation {
    workload: String,
    kind: Sym,
    replicas: Option<u32>,
    running: usize,
    cause: String,
    autoscaler: Option<AutoscalerFacts>,
    /// What refused its last pod.
    refused: Option<Limit>,
    #[serde(skip_serializing_if = "Used::is_unknown")]
    used: Used,
    #[serde(serialize_with = "as_seconds")]
    startup_seconds: Span,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AutoscalerFacts {
    name: String,
    min_replicas: u32,
    max_replicas: u32,
    metrics: Vec<MetricFacts>,
    recommendation: Option<u32>,
    /// What a sync would leave now.
    next: Option<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MetricFacts {
    name: String,
    target: String,
    /// What is measured, over the target.
    ratio: Option<f64>,
    proposes: Option<u32>,
    unreadable: Option<&'static str>,
}

impl MetricFacts {
    fn new(gauge: Option<Gauge>, proposal: Result<Proposal, Unreadable>) -> Self {
        let quantity = Quantity::from_milli;
        let target = gauge.map(|gauge| match gauge.goal {
            Goal::Utilization(share) => format!("{share}% of its request"),
            Goal::PerPod(milli) | Goal::PerReplica(milli) => format!("{} a pod", quantity(milli)),
            Goal::Value(milli) => quantity(milli).to_string(),
        });
        Self {
            name: gauge.map_or("unknown".into(), |gauge| gauge.signal.to_string()),
            target: target.unwrap_or_default(),
            ratio: proposal.ok().map(|own| own.ratio).filter(|ratio| ratio.is_finite()),
            proposes: proposal.ok().map(|own| own.replicas),
            unreadable: proposal.err().map(|why| match why {
                Unreadable::TargetInvalid => "it has no target",
                Unreadable::DemandUnknown => "nothing gives its demand",
                Unreadable::RequestMissing => "a container has no request",
                Unreadable::NoPodReady => "no pod is ready",
            }),
        }
    }
}

pub fn of_target(signal: Signal, ratio: f64) -> String {
    match ratio.is_finite() {
        true => format!("{signal} is at {:.0}% of its target", 100.0 * ratio),
        false => format!("{signal} has no replica to take it"),
    }
}

fn by_autoscaler(autoscaler: &Autoscaler, review: &ReplicaReview, current: u32) -> String {
    let title = autoscaler.scaler.title();
    let read = review.recommendation.iter().flat_map(|own| own.proposals.iter().zip(&autoscaler.gauges));
    let leading = read.filter_map(|(own, gauge)| own.ok().zip(*gauge)).max_by_key(|(own, _)| own.replicas);
    let recommended = review.recommendation.as_ref().and_then(|own| own.replicas);
    match (review.next, leading.zip(recommended)) {
        _ if review.autoscalers > 1 => format!("it has {} autoscalers, so none acts", review.autoscalers),
        _ if review.is_overruled => format!("a trace or a scale event sets them, in place of {title}"),
        (None, _) => format!("{title} is paused"),
        _ if autoscaler.is_asleep(current) => match review.activity {
            Some((true, _)) => format!("a trigger of {title} is active, and its next poll switches it on"),
            Some((false, _)) => format!("no trigger of {title} is active"),
            None => format!("{title} sleeps at zero"),
        },
        (Some((next, _)), None) if next != current => {
            format!("it is outside the bounds of {title}, which will set {next}")
        }
        (_, None) => format!("{title} cannot read a metric, and leaves the count"),
        (Some((next, limiter)), Some(((proposal, gauge), wanted))) => {
            let reading = of_target(gauge.signal, proposal.ratio);
            match limiter {
                None if next == current => format!("{reading}, so {title} keeps the count"),
                None => format!("{reading}, so {title} will set {next}"),
                Some(limiter) => format!("{reading}, which asks for {wanted}, but {}", held(limiter, next, &title)),
            }
        }
    }
}

fn held(limiter: Limiter, next: u32, title: &str) -> String {
    match limiter {
        Limiter::MaxReplicas => format!("{title} has maxReplicas {next}"),
        Limiter::MinReplicas => format!("{title} has minReplicas {next}"),
        Limiter::Window(span) => format!("the window of {span} of {title} holds it at {next}"),
        Limiter::Rate => format!("{title} may go no further than {next} in this step"),
    }
}

impl WorkloadExplanation {
    pub fn of(simulation: &Simulation, id: WorkloadId) -> Self {
        let (cluster, review) = (simulation.cluster(), simulation.review_replicas(id));
        let workload = &cluster.workloads[id];
        let cause = match (&review.autoscaler, workload.kind.pod_count()) {
            _ if workload.traced => "a trace or a stream of arrivals says which pods it has".into(),
            (Some(autoscaler), _) => by_autoscaler(autoscaler, &review, workload.replicas),
            (_, PodCount::OnePerNode) => "it has a pod on each node that suits it".into(),
            (_, PodCount::WorkLeft) => "its Jobs have that much work left".into(),
            _ => "no autoscaler scales it, so only events change the count".into(),
        };
        let autoscaler = review.autoscaler.as_ref().map(|own| {
            let proposals = review.recommendation.iter().flat_map(|found| found.proposals.iter().copied());
            AutoscalerFacts {
                name: own.scaler.title(),
                min_replicas: own.min,
                max_replicas: own.max,
                metrics: own.gauges.iter().zip(proposals).map(|(&gauge, own)| MetricFacts::new(gauge, own)).collect(),
                recommendation: review.recommendation.as_ref().and_then(|found| found.replicas),
                next: review.next.map(|(count, _)| count),
            }
        });
        Self {
            workload: workload.full_name(),
            kind: workload.own_kind(),
            replicas: workload.desired(),
            running: workload.pods.iter().filter(|&&pod| cluster.pods[pod].really_runs()).count(),
            cause,
            autoscaler,
            refused: workload.refusal,
            used: Used::of(&review.load),
            startup_seconds: simulation.settings().pods.startup.unwrap_or(workload.startup),
        }
    }

    /// Whether it has more to tell than that nothing scales the workload.
    pub fn is_of_interest(&self) -> bool {
        self.autoscaler.is_some() || self.refused.is_some() || !self.used.is_unknown()
    }
}

impl Answer for WorkloadExplanation {
    fn render(&self, page: &mut Page) {
        let count = counted(self.replicas.map_or(self.running, |count| count as usize), "replica");
        page.say(format_args!("{} wants {count}: {}.", self.workload, self.cause));
        if let Some(limit) = self.refused {
            page.say(format_args!("It runs {}, as {limit} refuses further pods.", self.running));
        }
        let rows = self.autoscaler.iter().flat_map(|own| &own.metrics).map(|metric| {
            let share = metric.ratio.map(|ratio| format!("{:.0}%", 100.0 * ratio)).unwrap_or_default();
            let proposes =
                metric.proposes.map(|count| count.to_string()).or(metric.unreadable.map(|why| format!("none: {why}")));
            [metric.name.clone(), metric.target.clone(), share, proposes.unwrap_or_default()]
        });
        page.table(["metric", "target", ">of the target", "proposes"], rows);
        let [cpu, of_cpu, memory, of_memory] = self.used.amounts();
        let known = [(Resource::Cpu, cpu, of_cpu), (Resource::Memory, memory, of_memory)]
            .into_iter()
            .filter(|own| own.1 + own.2 > 0);
        let used = known.map(|(resource, used, requested)| {
            format!(
                "{} {} ({} of their requests)",
                amount(resource.name(), used),
                resource.name(),
                percent(used, requested)
            )
        });
        let used = Some(Vec::from_iter(used).join(" and ")).filter(|words| !words.is_empty());
        let sentences = [
            self.autoscaler.as_ref().map(|own| format!("Its bounds are {} to {}.", own.min_replicas, own.max_replicas)),
            used.map(|used| format!("Its {} running pods use {used}.", self.running)),
            (self.startup_seconds > Span::ZERO).then(|| format!("A new pod takes {} to start.", self.startup_seconds)),
        ];
        let details = Vec::from_iter(sentences.into_iter().flatten()).join(" ");
        if !details.is_empty() {
            page.say(details);
        }
    }
}
