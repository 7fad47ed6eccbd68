//! What one metric of an HPA measures, and what it aims for.

use std::fmt;

use crate::objects::{Metric, MetricValue, Sym, keys};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Cpu,
    Memory,
}

/// One side of a workload's demand. Its amounts are in thousandths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    /// Of all its pods, or of one container in them.
    Resource(Resource, Option<Sym>),
    Metric(Sym),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    /// A percentage of each pod's request.
    Utilization(u32),
    /// For each pod, of what the running pods share.
    PerPod(i64),
    /// For each replica, of a value that ignores the pods.
    PerReplica(i64),
    Value(i64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gauge {
    pub signal: Signal,
    pub goal: Goal,
}

impl Resource {
    pub const BOTH: [Self; 2] = [Self::Cpu, Self::Memory];

    pub fn name(self) -> Sym {
        if self == Self::Cpu { *keys::CPU } else { *keys::MEMORY }
    }

    pub fn named(name: Sym) -> Option<Self> {
        Self::BOTH.into_iter().find(|own| own.name() == name)
    }

    /// From thousandths to the unit of requests: millicores or bytes.
    pub fn in_request_units(self, milli: f64) -> i64 {
        (if self == Self::Cpu { milli } else { milli / 1000.0 }).round() as i64
    }
}

/// KEDA names a trigger's metric by its position and then by its queue or topic. The position alone tells it.
pub fn metric_key(name: &str) -> Sym {
    let first = name.split('-').next().unwrap_or_default();
    let is_position = first.strip_prefix('s').is_some_and(|number| number.parse::<u8>().is_ok());
    Sym::new(if is_position { first } else { name })
}

impl Signal {
    pub fn of(metric: &Metric) -> Option<Self> {
        let source = metric.source()?;
        Some(match metric.resource.is_some() || metric.container_resource.is_some() {
            true => Self::Resource(Resource::named(source.name)?, source.container.non_empty()),
            false => Self::Metric(metric_key(&source.metric.name)),
        })
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(resource, None) => resource.name().fmt(f),
            Self::Resource(resource, Some(container)) => write!(f, "{} of container {container}", resource.name()),
            Self::Metric(name) => name.fmt(f),
        }
    }
}

impl Gauge {
    pub fn of(metric: &Metric) -> Option<Self> {
        let (signal, MetricValue { value, average_value, average_utilization, .. }) =
            (Signal::of(metric)?, &metric.source()?.target);
        let [value, average] =
            [value, average_value].map(|own| own.map(|own| own.0.milli()).filter(|&milli| milli > 0));
        let goal = match signal {
            Signal::Resource(..) => {
                average.map(Goal::PerPod).or(average_utilization.filter(|&share| share > 0).map(Goal::Utilization))
            }
            Signal::Metric(_) if metric.pods.is_some() => average.map(Goal::PerPod),
            Signal::Metric(_) => average.map(Goal::PerReplica).or(value.map(Goal::Value)),
        };
        Some(Self { signal, goal: goal? })
    }
}
