//! The HorizontalPodAutoscaler, in the form of `autoscaling/v2`. Older versions are brought into that form.

use std::fmt;
use std::str::FromStr;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use super::{LabelSelector, List, Meta, Quantity, Snapshot, Sym, keys, record, scalar_serde};

record! {
    pub struct Hpa {
        pub metadata: Meta,
        pub spec: HpaSpec,
        pub status: HpaStatus,
    }

    pub struct HpaSpec {
        pub scale_target_ref: ObjectReference,
        pub min_replicas: Option<u32>,
        pub max_replicas: u32,
        pub metrics: Option<List<Metric>>,
        pub behavior: Option<Behavior>,
        #[serde(rename = "targetCPUUtilizationPercentage")]
        pub v1_target: Option<u32>,
    }

    pub struct HpaStatus {
        pub current_replicas: Option<u32>,
        pub current_metrics: Option<List<Metric>>,
        #[serde(rename = "currentCPUUtilizationPercentage")]
        pub v1_reading: Option<u32>,
    }

    pub struct ObjectReference {
        pub api_version: Sym,
        pub kind: Sym,
        pub name: Sym,
    }

    /// Of a spec or of a status. It has the one source that its type names.
    pub struct Metric {
        #[serde(rename = "type")]
        pub kind: Sym,
        pub resource: Option<MetricSource>,
        pub container_resource: Option<MetricSource>,
        pub pods: Option<MetricSource>,
        pub object: Option<MetricSource>,
        pub external: Option<MetricSource>,
    }

    pub struct MetricSource {
        /// Of a resource.
        pub name: Sym,
        pub container: Sym,
        pub metric: MetricName,
        pub described_object: ObjectReference,
        pub target: MetricValue,
        pub current: MetricValue,
        /// The rest are those of `v2beta1`, and of the annotations of `v1`.
        pub metric_name: Sym,
        pub target_average_utilization: Option<u32>,
        pub target_average_value: Option<MetricAmount>,
        pub target_value: Option<MetricAmount>,
        pub current_average_utilization: Option<u32>,
        pub current_average_value: Option<MetricAmount>,
        pub current_value: Option<MetricAmount>,
        pub average_value: Option<MetricAmount>,
    }

    pub struct MetricName {
        pub name: Sym,
        pub selector: Option<LabelSelector>,
    }

    pub struct MetricValue {
        #[serde(rename = "type")]
        pub kind: Sym,
        pub value: Option<MetricAmount>,
        pub average_value: Option<MetricAmount>,
        pub average_utilization: Option<u32>,
    }

    /// The annotation of `v1` spells these fields with capitals.
    pub struct Behavior {
        #[serde(alias = "ScaleUp")]
        pub scale_up: Option<ScalingRules>,
        #[serde(alias = "ScaleDown")]
        pub scale_down: Option<ScalingRules>,
    }

    pub struct ScalingRules {
        #[serde(alias = "StabilizationWindowSeconds")]
        pub stabilization_window_seconds: Option<u16>,
        #[serde(alias = "SelectPolicy")]
        pub select_policy: Option<Sym>,
        #[serde(alias = "Policies")]
        pub policies: Option<List<ScalingPolicy>>,
        #[serde(alias = "Tolerance")]
        pub tolerance: Option<Quantity>,
    }

    pub struct ScalingPolicy {
        #[serde(rename = "type", alias = "Type")]
        pub kind: Sym,
        #[serde(alias = "Value")]
        pub value: u32,
        #[serde(alias = "PeriodSeconds")]
        pub period_seconds: u16,
    }
}

/// An adapter may report a negative one, which asks for no replica, as zero does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MetricAmount(pub Quantity);

impl FromStr for MetricAmount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().strip_prefix('-') {
            Some(size) => size.parse::<Quantity>().map(|_| Self::default()),
            None => text.parse().map(Self),
        }
    }
}

impl fmt::Display for MetricAmount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

scalar_serde!(MetricAmount, "a quantity such as 2, 500m or 1.5Gi");

impl MetricValue {
    pub fn utilization(percent: u32) -> Self {
        Self { kind: "Utilization".into(), average_utilization: Some(percent), ..Self::default() }
    }
}

impl Metric {
    pub fn of_cpu(target: MetricValue, current: MetricValue) -> Self {
        let source = MetricSource { name: *keys::CPU, target, current, ..MetricSource::default() };
        Self { kind: "Resource".into(), resource: Some(source), ..Self::default() }
    }

    pub fn source(&self) -> Option<&MetricSource> {
        [&self.resource, &self.container_resource, &self.pods, &self.object, &self.external]
            .into_iter()
            .flatten()
            .next()
    }

    pub fn source_mut(&mut self) -> Option<&mut MetricSource> {
        let Self { resource, container_resource, pods, object, external, .. } = self;
        [resource, container_resource, pods, object, external].into_iter().flatten().next()
    }

    fn bring_up_to_date(&mut self, is_status: bool) {
        let Some(old) = self.source_mut() else { return };
        let average = old.average_value.take();
        old.metric.name = std::mem::take(&mut old.metric_name).non_empty().unwrap_or(old.metric.name);
        let target = (old.target_value.take(), old.target_average_value.take(), old.target_average_utilization.take());
        let current =
            (old.current_value.take(), old.current_average_value.take(), old.current_average_utilization.take());
        let (own, (value, average_value, utilization)) =
            if is_status { (&mut old.current, current) } else { (&mut old.target, target) };
        own.value = own.value.or(value);
        own.average_value = own.average_value.or(average_value).or(average);
        own.average_utilization = own.average_utilization.or(utilization);
    }
}

fn from_annotation<T: DeserializeOwned>(text: &mut Option<Sym>, name: &str) -> Result<Option<T>, String> {
    let read = text.take().map(|text| serde_json::from_str(&text)).transpose();
    read.map_err(|cause| format!("the annotation autoscaling.alpha.kubernetes.io/{name} is damaged: {cause}"))
}

/// The field of `v1` for CPU takes the place of a metric of that kind.
fn with_cpu(all: Option<List<Metric>>, cpu: Option<Metric>) -> Option<List<Metric>> {
    let Some(cpu) = cpu else { return all };
    let is_cpu = |metric: &Metric| metric.resource.as_ref().is_some_and(|source| source.name == *keys::CPU);
    Some(all.into_iter().flatten().filter(|metric| !is_cpu(metric)).chain([cpu]).collect())
}

impl Hpa {
    /// Doing it twice changes nothing.
    pub fn bring_up_to_date(&mut self) -> Result<(), String> {
        let Self { metadata, spec, status } = self;
        if let Some(marks) = metadata.annotations.as_mut().map(std::sync::Arc::make_mut) {
            spec.metrics = from_annotation(&mut marks.hpa_metrics, "metrics")?.or(spec.metrics.take());
            spec.behavior = from_annotation(&mut marks.hpa_behavior, "behavior")?.or(spec.behavior.take());
            status.current_metrics =
                from_annotation(&mut marks.hpa_readings, "current-metrics")?.or(status.current_metrics.take());
        }
        let target = spec.v1_target.take().map(MetricValue::utilization);
        spec.metrics = with_cpu(spec.metrics.take(), target.map(|own| Metric::of_cpu(own, MetricValue::default())));
        let reading =
            status.v1_reading.take().filter(|_| status.current_metrics.is_none()).map(MetricValue::utilization);
        status.current_metrics =
            with_cpu(status.current_metrics.take(), reading.map(|own| Metric::of_cpu(MetricValue::default(), own)));
        spec.metrics.iter_mut().flatten().for_each(|metric| metric.bring_up_to_date(false));
        status.current_metrics.iter_mut().flatten().for_each(|metric| metric.bring_up_to_date(true));
        Ok(())
    }

    /// Why the API server would refuse it.
    pub fn flaw(&self) -> Option<&'static str> {
        match self.spec.max_replicas {
            0 => Some("its maxReplicas must be 1 or more"),
            most if most < self.spec.min_replicas.unwrap_or(1) => Some("its minReplicas is above its maxReplicas"),
            _ => None,
        }
    }
}

impl Snapshot {
    /// A manifest that follows a dump changes an HPA's spec, and leaves its status.
    pub(super) fn keep_readings(&mut self) {
        let mut known = FxHashMap::<_, HpaStatus>::default();
        for Hpa { metadata, status, .. } in &mut self.hpas {
            let earlier = known.entry((metadata.namespace(), metadata.sym())).or_default();
            match status.current_metrics {
                Some(_) => *earlier = status.clone(),
                None => *status = earlier.clone(),
            }
        }
    }
}
