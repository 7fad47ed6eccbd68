//! From a request to the plain figures of its run. The studies of many runs know no more of a run than this.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::finished::Finished;
use super::measures::HeldBack;
use super::month::MonthBasis;
use super::run::Run;
use crate::cluster::{MemberId, Stage};
use crate::diagnostics::{Unwatched, Warning};
use crate::input::{self, Request};
use crate::objects::DisruptionReason;
use crate::sim::journal::{Change, Entry, NodeCause};
use crate::sim::observer::Observer;
use crate::sim::picture::Picture;
use crate::sim::pricing::Pricing;
use crate::sim::stuck::MissingNodes;

/// A longer cost series is thinned.
const MOST_POINTS: usize = 1500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Money,
    Count,
    Seconds,
    Share,
}

macro_rules! figures {
    ($($name:ident $label:literal $unit:ident |$run:ident| $value:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub enum Figure { $($name),* }

        impl Figure {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn label(self) -> &'static str {
                match self { $(Self::$name => $label),* }
            }

            pub fn unit(self) -> Unit {
                match self { $(Self::$name => Unit::$unit),* }
            }

            pub fn of(self, run: &Finished) -> f64 {
                match self { $(Self::$name => { let $run = run; $value }),* }
            }
        }
    };
}

figures! {
    TotalCost "cost" Money |run| run.outcome.end.total_cost.as_f64();
    BilledCost "billed cost" Money |run| run.bill.total.as_f64();
    MonthlyCost "a month at the mean" Money |run| run.measures.monthly_cost.as_f64();
    EndMonthlyCost "a month as it ends" Money |run| run.outcome.end.cost_per_hour.monthly().as_f64();
    Evictions "evictions" Count |run| run.outcome.churn.evictions as f64;
    Launches "launches" Count |run| run.outcome.churn.launches as f64;
    Terminations "terminations" Count |run| run.outcome.churn.terminations as f64;
    MeanNodes "mean nodes" Count |run| run.measures.mean_nodes;
    CpuShare "CPU requested" Share |run| run.measures.cpu.share;
    MemoryShare "memory requested" Share |run| run.measures.memory.share;
    WaitingP50Seconds "median wait" Seconds |run| run.measures.waiting.p50_seconds;
    WaitingP95Seconds "p95 wait" Seconds |run| run.measures.waiting.p95_seconds;
    WaitingP99Seconds "p99 wait" Seconds |run| run.measures.waiting.p99_seconds;
    SecondsBelowDesired "time below desired" Seconds |run| run.measures.seconds_below_desired;
    MissingPodSeconds "missing pod time" Seconds |run| run.measures.missing_pod_seconds;
    EndPendingPods "pending at the end" Count |run| run.outcome.end.pending_pods as f64;
    PeakSkew "peak skew" Count |run| run.measures.peak_skew as f64;
    EndSkew "skew at the end" Count |run| run.outcome.end.max_skew.into();
    SecondsOverSkewLimit "time over skew limit" Seconds |run| run.measures.seconds_over_skew_limit;
    FailedJobs "failed Jobs" Count |run| run.measures.batch.failed_jobs as f64;
    LostPodSeconds "lost pod time" Seconds |run| run.measures.batch.lost_pod_seconds;
    LostCpuSeconds "lost CPU time" Seconds |run| run.measures.batch.lost_cpu_seconds;
    SecondsAtMaxReplicas "time at maxReplicas" Seconds |run| run.measures.service.seconds_at_max_replicas;
    SecondsOverTarget "time over target" Seconds |run| run.measures.service.seconds_over_target;
    SecondsOverRequests "time over requests" Seconds |run| run.measures.service.seconds_over_requests;
    StuckPods "stuck pods" Count |run| run.stuck.count() as f64;
    FixedPodSeconds "pod time run" Seconds |run| run.measures.fixed_pod_seconds;
}

impl Figure {
    pub const OF_SERVICE: [Self; 3] = [Self::SecondsAtMaxReplicas, Self::SecondsOverTarget, Self::SecondsOverRequests];

    /// Stored results of the first release lack the others.
    pub fn is_always_stored(self) -> bool {
        self < Self::FailedJobs
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub figures: BTreeMap<Figure, f64>,
    #[serde(default)]
    pub pricing: Pricing,
    #[serde(default, rename = "missingNodes", skip_serializing_if = "Vec::is_empty")]
    pub missing_nodes: Vec<MissingNodes>,
    /// At the rate that `month_basis` names.
    #[serde(skip)]
    pub monthly_bill: f64,
    #[serde(skip)]
    pub month_basis: MonthBasis,
    #[serde(skip)]
    pub held_back: Vec<HeldBack>,
    #[serde(skip)]
    pub evictions_by_cause: BTreeMap<String, u64>,
    /// Seconds, and the cost an hour.
    #[serde(skip)]
    pub cost_series: Vec<(f64, f64)>,
    /// Nodes of the snapshot that went for drift, and those that have drifted and are left at the end.
    #[serde(skip)]
    pub replaced: BTreeSet<String>,
    #[serde(skip)]
    pub drifted: BTreeSet<String>,
    #[serde(flatten, with = "crate::diagnostics::sentences_and_codes")]
    pub warnings: Vec<Warning>,
}

impl Summary {
    pub fn figure(&self, figure: Figure) -> f64 {
        self.figures[&figure]
    }
}

/// The names of the nodes that went for drift.
struct Replaced(BTreeSet<String>);

impl Observer for Replaced {
    fn entry(&mut self, _: MemberId, entry: &Entry, picture: &Picture) -> Result<()> {
        if let Change::NodeGone(id, NodeCause::Disrupted(DisruptionReason::Drifted)) = entry.change {
            self.0.insert(picture.nodes[id].facts.name.to_string());
        }
        Ok(())
    }
}

pub fn of(request: &Request) -> Result<Summary> {
    let (mut run, mut replaced) = (Run::new(input::load(request, &Unwatched)?), Replaced(BTreeSet::new()));
    let mut summary = Summary::from(run.finish(&mut [&mut replaced])?);
    for (_, simulation) in run.fleet().simulations() {
        let cluster = simulation.cluster();
        for id in simulation.script().origin().nodes.ids() {
            let (name, is_live) = (cluster.nodes[id].name.to_string(), cluster.nodes[id].stage != Stage::Gone);
            if is_live && cluster.drift_of(id).is_some() {
                summary.drifted.insert(name);
            } else if !is_live && replaced.0.contains(&name) {
                summary.replaced.insert(name);
            }
        }
    }
    Ok(summary)
}

impl From<Finished> for Summary {
    fn from(run: Finished) -> Self {
        let series = &run.outcome.series;
        let rows = series.iter().step_by(series.len().div_ceil(MOST_POINTS)).chain([&run.outcome.end]);
        Self {
            figures: Figure::ALL.iter().map(|&figure| (figure, figure.of(&run))).collect(),
            cost_series: rows.map(|row| (row.elapsed.as_seconds_f64(), row.cost_per_hour.as_f64())).collect(),
            monthly_bill: run.monthly_bill().as_f64(),
            month_basis: run.month_basis(),
            pricing: run.pricing,
            missing_nodes: run.missing_nodes,
            held_back: run.measures.held_back,
            evictions_by_cause: run.measures.evictions_by_cause,
            warnings: run.warnings,
            ..Self::default()
        }
    }
}
