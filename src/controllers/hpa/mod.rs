//! The HorizontalPodAutoscaler, and KEDA on top of it.
//!
//! Upstream: kubernetes/kubernetes, `pkg/controller/podautoscaler/`.

mod behavior;
mod gauge;
pub mod keda;
mod pods;
mod proposal;

pub use self::behavior::{Limiter, Memory};
pub use self::gauge::{Gauge, Goal, Resource, Signal, metric_key};
pub use self::pods::Pods;
pub use self::proposal::{Proposal, Recommendation, Unreadable};

use std::sync::Arc;

use self::behavior::Rules;
use self::keda::Keda;
use crate::cluster::Scaler;
use crate::objects::{Hpa, Metric, MetricValue, Span};

pub const SYNC_PERIOD: Span = Span::seconds(15);
/// That of an HPA which lists no metric.
const USUAL_UTILIZATION: u32 = 80;

/// An HPA or a ScaledObject, with its defaults filled in.
#[derive(Clone, Debug)]
pub struct Autoscaler {
    pub scaler: Scaler,
    /// For a ScaledObject, the one that KEDA writes.
    pub hpa: Arc<Hpa>,
    pub min: u32,
    pub max: u32,
    /// `None` for a metric that lacks its source or its target.
    pub gauges: Vec<Option<Gauge>>,
    pub keda: Option<Keda>,
    rules: Rules,
}

impl Autoscaler {
    pub fn new(scaler: Scaler) -> Self {
        let (hpa, keda) = match &scaler {
            Scaler::Hpa(hpa) => (hpa.clone(), None),
            Scaler::Keda(object, dumped) => (keda::hpa_of(object, dumped.as_deref()).into(), Some(Keda::new(object))),
        };
        let min = hpa.spec.min_replicas.unwrap_or(1);
        Self {
            min,
            max: hpa.spec.max_replicas.max(min),
            gauges: metrics_of(&hpa).iter().map(Gauge::of).collect(),
            rules: Rules::of(hpa.spec.behavior.as_ref()),
            scaler,
            hpa,
            keda,
        }
    }
}

pub fn metrics_of(hpa: &Hpa) -> Vec<Metric> {
    let usual = || vec![Metric::of_cpu(MetricValue::utilization(USUAL_UTILIZATION), MetricValue::default())];
    hpa.spec.metrics.as_deref().filter(|all| !all.is_empty()).map_or_else(usual, <[_]>::to_vec)
}
