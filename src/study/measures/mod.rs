//! What a replay comes to, beyond its curve. All of it is exact, whatever the step.

mod batch;
pub mod bindings;
pub mod costs;
pub mod fleet;
pub mod level;
mod loops;
mod service;
mod waiting;
mod workloads;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::batch::BatchMeasures;
pub use self::loops::{Loop, Looping};
pub use self::service::{HeldBack, Scaling, ServiceMeasures};
pub use self::waiting::Waiting;
pub use self::workloads::{WorkloadMeasures, cause_names};

use self::batch::BatchRecords;
use self::costs::{Breakdown, Costs};
use self::level::Level;
use self::loops::Loops;
use self::service::ServiceRecords;
use self::waiting::Waits;
use self::workloads::{WorkloadRecords, by_name};
use crate::cluster::{Cost, Gpus, PodId, Price};
use crate::objects::{Span, Time};
use crate::sim::Simulation;
use crate::sim::journal::Entry;
use crate::sim::picture::{Picture, State};

/// Means are over time.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Measures {
    pub mean_cost_per_hour: Price,
    /// 730 hours at the mean.
    pub monthly_cost: Cost,
    pub cost: Breakdown<Cost>,
    /// In CPUs.
    pub cpu: Utilization,
    /// In bytes.
    pub memory: Utilization,
    pub gpu: Utilization,
    /// What pods without a node ask for.
    pub mean_pending_gpus: f64,
    pub mean_nodes: f64,
    pub peak_nodes: i64,
    pub mean_pending_pods: f64,
    pub peak_pending_pods: i64,
    pub pending_pod_seconds: f64,
    pub waiting: Waiting,
    pub evictions_by_cause: BTreeMap<String, u64>,
    pub peak_skew: i64,
    /// While any constraint was over its limit.
    pub seconds_over_skew_limit: f64,
    /// While any workload had fewer running pods than it wants.
    pub seconds_below_desired: f64,
    /// Of all workloads. Both leave out the pods that were stuck in the snapshot.
    pub missing_pod_seconds: f64,
    /// The running time of the pods that no autoscaler, Job or DaemonSet decides on.
    pub fixed_pod_seconds: f64,
    #[serde(flatten)]
    pub batch: BatchMeasures,
    pub failed_jobs_by_reason: BTreeMap<&'static str, u64>,
    #[serde(flatten)]
    pub service: ServiceMeasures,
    pub held_back: Vec<HeldBack>,
    pub scalings: Vec<Scaling>,
    pub loops: Vec<Loop>,
    pub workloads: Vec<WorkloadMeasures>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Utilization {
    pub requested: f64,
    pub allocatable: f64,
    /// The first over the second.
    pub share: f64,
    /// By the pods whose usage is known, and what those request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_by_measured: Option<f64>,
}

impl Utilization {
    fn new(requested: f64, allocatable: f64) -> Self {
        let share = if allocatable > 0.0 { requested / allocatable } else { 0.0 };
        Self { requested, allocatable, share, used: None, requested_by_measured: None }
    }

    fn using(self, used: f64, requested: f64) -> Self {
        let is_known = used + requested > 0.0;
        Self { used: is_known.then_some(used), requested_by_measured: is_known.then_some(requested), ..self }
    }

    fn plus(self, more: Self) -> Self {
        let sum = |part: fn(Self) -> Option<f64>| part(self).unwrap_or(0.0) + part(more).unwrap_or(0.0);
        Self::new(self.requested + more.requested, self.allocatable + more.allocatable)
            .using(sum(|own| own.used), sum(|own| own.requested_by_measured))
    }
}

impl Measures {
    pub fn involves_gpus(&self) -> bool {
        self.gpu.allocatable + self.gpu.requested + self.mean_pending_gpus > 0.0
    }

    /// Those that follow from the cost and from the counts of nodes and pending pods, all up to `end`.
    fn of_levels(end: &State, nodes: Level, pending: Level) -> Self {
        let mean_cost_per_hour = end.total_cost.over(end.elapsed).unwrap_or(end.cost_per_hour);
        Self {
            mean_cost_per_hour,
            monthly_cost: mean_cost_per_hour.monthly(),
            mean_nodes: nodes.mean(end.elapsed),
            peak_nodes: nodes.peak,
            mean_pending_pods: pending.mean(end.elapsed),
            peak_pending_pods: pending.peak,
            pending_pod_seconds: pending.seconds(),
            ..Self::default()
        }
    }
}

/// Follows one cluster's journal.
#[derive(Clone, Default)]
pub struct Measuring {
    start: Time,
    costs: Costs,
    waits: Waits,
    loops: Loops,
    batch: BatchRecords,
    services: ServiceRecords,
    workloads: WorkloadRecords,
    nodes: Level,
    pending: Level,
    /// CPU, memory and GPUs.
    requested: [Level; 3],
    allocatable: [Level; 3],
    /// In the order of `Used::amounts`.
    used: [Level; 4],
    pending_gpus: Level,
}

impl Measuring {
    pub fn new(start: Time) -> Self {
        Self { start, ..Self::default() }
    }

    /// `picture` has just taken the entry in.
    pub fn note(&mut self, entry: &Entry, picture: &Picture) {
        self.costs.note(entry, picture);
        self.waits.note(entry);
        self.loops.note(entry, picture);
        self.batch.note(entry, picture);
        self.services.note(entry, picture);
        self.workloads.note(entry, picture);
    }

    pub fn waiting_until(&self, end: Time, starting: Span) -> [f64; 2] {
        let excused = self.waits.begun_after(end - starting, end);
        [self.pending.closed(end).seconds() - excused, self.workloads.missing_until(end) - excused]
    }

    pub fn excuse(&mut self, pod: PodId) {
        self.waits.forget(pod);
        self.workloads.excuse(pod);
    }

    pub fn end_instant(&mut self, simulation: &Simulation, picture: &Picture) {
        self.workloads.is_loaded = true;
        self.loops.interval = simulation.settings().descheduler_interval;
        self.nodes.set(simulation.now(), picture.counts().nodes);
        self.pending.set(simulation.now(), picture.counts().pending_pods);
        let State { usage, used, pending_gpus, .. } = picture.counts();
        for (levels, compute) in [(&mut self.requested, usage.requested), (&mut self.allocatable, usage.allocatable)] {
            levels.iter_mut().zip(compute.amounts()).for_each(|(level, amount)| level.set(simulation.now(), amount));
        }
        self.used.iter_mut().zip(used.amounts()).for_each(|(level, amount)| level.set(simulation.now(), amount));
        self.pending_gpus.set(simulation.now(), pending_gpus.parts());
    }

    /// `last` is the state at the end of the run.
    pub fn read(&self, last: &State) -> Measures {
        let (duration, end) = (last.elapsed, self.start + last.elapsed);
        let utilization = |resource: usize, in_units: fn(f64) -> f64| {
            let mean = |levels: [Level; 3]| in_units(levels[resource].closed(end).mean(duration));
            Utilization::new(mean(self.requested), mean(self.allocatable))
        };
        let cost = self.costs.until(end);
        let workloads = self.workloads.list(self.start, end, &cost.by_workload, &self.batch, &self.services);
        let [cpu, of_cpu, memory, of_memory] = self.used.map(|level| level.closed(end).mean(duration));
        Measures {
            cost,
            cpu: utilization(0, |milli| milli / 1000.0).using(cpu / 1000.0, of_cpu / 1000.0),
            memory: utilization(1, |bytes| bytes).using(memory, of_memory),
            gpu: utilization(2, Gpus::count),
            mean_pending_gpus: Gpus::count(self.pending_gpus.closed(end).mean(duration)),
            waiting: Waiting::of([&self.waits], end),
            evictions_by_cause: by_name(&self.workloads.evictions),
            peak_skew: self.workloads.peak_skew(end),
            seconds_over_skew_limit: self.workloads.skewed.closed(end).above_zero.as_seconds_f64(),
            seconds_below_desired: self.workloads.time_short(end).as_seconds_f64(),
            missing_pod_seconds: workloads.iter().fold(0.0, |sum, own| sum + own.missing_by_the_run),
            fixed_pod_seconds: self.workloads.fixed_pods.closed(end).seconds(),
            batch: self.batch.total(),
            failed_jobs_by_reason: self.batch.failures_by_reason(),
            service: self.services.total(end),
            held_back: self.services.held_back.clone(),
            scalings: self.services.scalings.values().copied().collect(),
            loops: self.loops.clone().found(self.start),
            workloads,
            ..Measures::of_levels(last, self.nodes.closed(end), self.pending.closed(end))
        }
    }
}
