//! What a replay comes to, beyond its curve. All of it is exact, whatever the step.

pub mod costs;
pub mod level;
mod loops;
mod waiting;
mod workloads;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

pub use self::loops::{Loop, Looping};
pub use self::waiting::Waiting;
pub use self::workloads::{WorkloadMeasures, cause_names};

use self::costs::{Breakdown, Costs};
use self::level::Level;
use self::loops::Loops;
use self::waiting::Waits;
use self::workloads::{Workloads, by_name};
use crate::cluster::{Cost, Price};
use crate::objects::Time;
use crate::sim::Simulation;
use crate::sim::journal::Entry;
use crate::sim::picture::Picture;
use crate::sim::replay::{Observer, Outcome};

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
    /// Of all workloads.
    pub missing_pod_seconds: f64,
    pub loops: Vec<Loop>,
    pub workloads: Vec<WorkloadMeasures>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Utilization {
    pub requested: f64,
    pub allocatable: f64,
    /// The first over the second.
    pub share: f64,
}

#[derive(Default)]
pub struct Measuring {
    start: Time,
    costs: Costs,
    waits: Waits,
    loops: Loops,
    workloads: Workloads,
    nodes: Level,
    pending: Level,
}

impl Observer for Measuring {
    fn entry(&mut self, entry: &Entry, picture: &Picture) -> Result<()> {
        self.costs.note(entry, picture);
        self.waits.note(entry);
        self.loops.note(entry, picture);
        self.workloads.note(entry, picture);
        Ok(())
    }

    fn instant(&mut self, simulation: &Simulation, _: &[Entry], picture: &Picture) -> Result<()> {
        self.loops.interval = simulation.settings().descheduler_interval;
        self.nodes.set(simulation.now(), picture.counts().nodes);
        self.pending.set(simulation.now(), picture.counts().pending_pods);
        Ok(())
    }
}

impl Measuring {
    pub fn new(start: Time) -> Self {
        Self { start, ..Self::default() }
    }

    pub fn finish(self, outcome: &Outcome) -> Measures {
        let (duration, end) = (outcome.end.elapsed, self.start + outcome.end.elapsed);
        let usage = |resource: usize, unit: f64| {
            let [requested, allocatable] =
                [self.costs.requested, self.costs.allocatable].map(|it| it[resource].closed(end).mean(duration) / unit);
            Utilization { requested, allocatable, share: if allocatable > 0.0 { requested / allocatable } else { 0.0 } }
        };
        let (cost, nodes, pending) = (self.costs.until(end), self.nodes.closed(end), self.pending.closed(end));
        let mean_cost_per_hour = outcome.end.total_cost.over(duration).unwrap_or(outcome.end.cost_per_hour);
        let workloads = self.workloads.list(self.start, end, &cost.by_workload);
        Measures {
            mean_cost_per_hour,
            monthly_cost: mean_cost_per_hour.monthly(),
            cost,
            cpu: usage(0, 1000.0),
            memory: usage(1, 1.0),
            mean_nodes: nodes.mean(duration),
            peak_nodes: nodes.peak,
            mean_pending_pods: pending.mean(duration),
            peak_pending_pods: pending.peak,
            pending_pod_seconds: pending.seconds(),
            waiting: self.waits.until(outcome.began, end),
            evictions_by_cause: by_name(&self.workloads.evictions),
            peak_skew: self.workloads.peak_skew(end),
            seconds_over_skew_limit: self.workloads.skewed.closed(end).above_zero.as_seconds_f64(),
            seconds_below_desired: self.workloads.short.closed(end).above_zero.as_seconds_f64(),
            missing_pod_seconds: workloads.iter().fold(0.0, |sum, it| sum + it.missing_pod_seconds),
            loops: self.loops.found(self.start),
            workloads,
        }
    }
}
