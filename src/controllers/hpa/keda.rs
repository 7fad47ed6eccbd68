//! KEDA writes an HPA for a ScaledObject, and itself only switches the workload on and off.
//!
//! Upstream: kedacore/keda, `controllers/keda/hpa.go`, `pkg/scaling/executor/scale_scaledobjects.go` and
//! `pkg/scalers/cron_scaler.go`.

use super::Signal;
use crate::objects::{
    Hpa, HpaSpec, Meta, Metric, MetricAmount, MetricName, MetricSource, MetricValue, Quantity, ScaledObject, Schedule,
    Span, Sym, Time, Trigger, owned_by,
};

const POLLING_SECONDS: u32 = 30;
const COOLDOWN_SECONDS: u32 = 300;
const MOST_REPLICAS: u32 = 100;

#[derive(Clone, Debug)]
pub struct Cron {
    start: Schedule,
    end: Schedule,
    replicas: u32,
}

/// A trigger that can activate the workload.
#[derive(Clone, Debug)]
pub struct Switch {
    pub signal: Signal,
    /// In thousandths.
    threshold: f64,
    pub cron: Option<Cron>,
}

#[derive(Clone, Debug)]
pub struct Keda {
    pub interval: Span,
    pub switches: Vec<Switch>,
    /// While it is paused, neither KEDA nor its HPA acts.
    pub is_paused: bool,
    pub paused_replicas: Option<u32>,
    cooldown: Span,
    /// Until when it is left alone if it was never active.
    first_cooldown_ends: Time,
    min: u32,
    idle: Option<u32>,
    may_scale_in: bool,
    may_scale_out: bool,
}

/// The name of the metric of the trigger at this position.
pub fn metric_name(position: usize) -> Sym {
    Sym::new(&format!("s{position}"))
}

fn is_set(annotation: Option<Sym>) -> bool {
    annotation.is_some_and(|text| ["true", "t", "1"].contains(&text.to_lowercase().as_str()))
}

fn metric(position: usize, trigger: &Trigger, dumped: Option<&MetricSource>) -> Metric {
    let amount = trigger.metadata.threshold.and_then(|text| text.parse::<MetricAmount>().ok());
    let kind = trigger.metric_type.non_empty().or(trigger.metadata.metric_type).unwrap_or("AverageValue".into());
    let target = match kind.as_str() {
        _ if amount.is_none() => dumped.map(|source| source.target.clone()).unwrap_or_default(),
        "Utilization" => MetricValue::utilization(amount.unwrap_or_default().0.units().try_into().unwrap_or(u32::MAX)),
        "Value" => MetricValue { kind, value: amount, ..MetricValue::default() },
        _ => MetricValue { kind, average_value: amount, ..MetricValue::default() },
    };
    let mut source = MetricSource { target, ..MetricSource::default() };
    if !trigger.is_of_resource() {
        source.metric = MetricName { name: metric_name(position), selector: None };
        return Metric { kind: "External".into(), external: Some(source), ..Metric::default() };
    }
    (source.name, source.container) = (trigger.kind, trigger.metadata.container_name.unwrap_or_default());
    match trigger.metadata.container_name {
        Some(_) => Metric { kind: "ContainerResource".into(), container_resource: Some(source), ..Metric::default() },
        None => Metric { kind: "Resource".into(), resource: Some(source), ..Metric::default() },
    }
}

/// `dumped` lends its readings, and the target of a scaler whose metadata we do not know.
pub(super) fn hpa_of(object: &ScaledObject, dumped: Option<&Hpa>) -> Hpa {
    let (spec, marks) = (&object.spec, object.metadata.annotations());
    let mut externals =
        dumped.into_iter().flat_map(|hpa| hpa.spec.metrics.iter().flatten()).flat_map(|own| &own.external);
    let (mut metrics, mut status) = (Vec::new(), dumped.map(|hpa| hpa.status.clone()).unwrap_or_default());
    for (position, trigger) in spec.triggers.iter().enumerate() {
        let theirs = if trigger.is_of_resource() { None } else { externals.next() };
        for reading in status.current_metrics.iter_mut().flatten().flat_map(|own| &mut own.external) {
            if theirs.is_some_and(|source| source.metric.name == reading.metric.name) {
                reading.metric.name = metric_name(position);
            }
        }
        metrics.push(metric(position, trigger, theirs));
    }
    let mut behavior = spec.advanced.hpa.behavior.clone();
    if is_set(marks.keda_paused_scale_in) {
        behavior.get_or_insert_default().scale_down.get_or_insert_default().select_policy = Some("Disabled".into());
    }
    if is_set(marks.keda_paused_scale_out) {
        behavior.get_or_insert_default().scale_up.get_or_insert_default().select_policy = Some("Disabled".into());
    }
    let least = spec.min_replica_count.max(1);
    let spec = HpaSpec {
        scale_target_ref: spec.scale_target_ref.clone(),
        min_replicas: Some(least),
        max_replicas: spec.max_replica_count.unwrap_or(MOST_REPLICAS).max(least),
        metrics: Some(metrics.into()),
        behavior,
        v1_target: None,
    };
    let named = Meta::named(object.metadata.namespace(), &object.hpa_name());
    Hpa { metadata: Meta { owner_references: owned_by("ScaledObject", object.metadata.sym()), ..named }, spec, status }
}

impl Cron {
    fn of(trigger: &Trigger) -> Option<Self> {
        let own = &trigger.metadata;
        let zone = own.timezone.unwrap_or("UTC".into());
        let schedule = |text: Option<Sym>| format!("CRON_TZ={zone} {}", text?).parse().ok();
        Some(Self {
            start: schedule(own.start)?,
            end: schedule(own.end)?,
            replicas: own.desired_replicas?.parse().ok()?,
        })
    }

    /// Its value in thousandths, and when that may change next.
    pub fn at(&self, now: Time) -> (f64, Time) {
        let [start, end] = [&self.start, &self.end].map(|own| own.next_after(now).unwrap_or(Time::NEVER));
        (if end < start { f64::from(self.replicas) * 1000.0 } else { 0.0 }, start.min(end))
    }
}

impl Keda {
    pub(super) fn new(object: &ScaledObject) -> Self {
        let (spec, marks) = (&object.spec, object.metadata.annotations());
        let switch = |(position, trigger): (usize, &Trigger)| {
            let threshold = trigger.metadata.activation_threshold.and_then(|text| text.parse::<Quantity>().ok());
            let (signal, threshold) =
                (Signal::Metric(metric_name(position)), threshold.unwrap_or_default().milli() as f64);
            Switch { signal, threshold, cron: Cron::of(trigger) }
        };
        let (paused_replicas, seconds) =
            (marks.keda_paused_replicas.and_then(|text| text.parse().ok()), |count: u32| Span::seconds(count.into()));
        let created = object.metadata.creation_timestamp;
        Self {
            interval: seconds(spec.polling_interval.unwrap_or(POLLING_SECONDS).max(1)),
            switches: spec.triggers.iter().enumerate().filter(|(_, own)| !own.is_of_resource()).map(switch).collect(),
            is_paused: is_set(marks.keda_paused) || paused_replicas.is_some(),
            paused_replicas,
            cooldown: seconds(spec.cooldown_period.unwrap_or(COOLDOWN_SECONDS)),
            first_cooldown_ends: created
                .map_or(Time::EARLIEST, |created| created + seconds(spec.initial_cooldown_period)),
            min: spec.min_replica_count,
            idle: spec.idle_replica_count,
            may_scale_in: !is_set(marks.keda_paused_scale_in),
            may_scale_out: !is_set(marks.keda_paused_scale_out),
        }
    }

    /// `None` if no trigger is active and one cannot be read. KEDA then leaves the workload alone.
    pub fn is_active(&self, demand: impl Fn(Signal) -> Option<f64>) -> Option<bool> {
        let each = Vec::from_iter(self.switches.iter().map(|own| Some(demand(own.signal)? > own.threshold)));
        if each.is_empty() || each.contains(&Some(true)) { Some(true) } else { each.into_iter().min().flatten() }
    }

    /// A poll after this moment may switch the workload off.
    pub fn cooldown_ends(&self, last_active: Option<Time>) -> Time {
        last_active.map_or(self.first_cooldown_ends, |last| last + self.cooldown)
    }

    /// The count that one poll leaves.
    pub fn poll(&self, is_active: bool, current: u32, last_active: Option<Time>, now: Time) -> u32 {
        let is_off = current == 0 || (self.idle.is_some() && current < self.min);
        let may_go_off = self.idle.map_or(current > 0 && self.min == 0, |idle| current > idle);
        match is_active {
            true if is_off && self.may_scale_out => self.min.max(1),
            false if may_go_off && self.may_scale_in && now > self.cooldown_ends(last_active) => self.idle.unwrap_or(0),
            false if self.idle.is_none() => current.max(self.min),
            _ => current,
        }
    }
}
