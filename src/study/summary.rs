//! From a request to the plain figures of its run. The studies of many runs know no more of a run than this.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::run::{Finished, finish};
use crate::diagnostics::{Unwatched, Warning};
use crate::input::{self, Any, Loaded, LoadedFleet, Request, Source};
use crate::objects::{DisruptionReason, Span};
use crate::sim::journal::{Change, Entry, NodeCause};
use crate::sim::picture::Picture;
use crate::sim::replay::Observer;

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

            fn of(self, run: &Finished) -> f64 {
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
}

/// What a request loads to, without running it.
pub struct Survey {
    pub seed: u64,
    pub duration: Span,
    pub description: Option<String>,
    pub variants: Vec<String>,
    pub files: Vec<Source>,
    pub is_fleet: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub figures: BTreeMap<Figure, f64>,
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

impl Survey {
    pub fn of(request: &Request) -> Result<Self> {
        Ok(match input::load_any(request, &Unwatched)? {
            Any::Cluster(loaded) => {
                let Loaded { simulation, duration, description, variants, files, .. } = *loaded;
                Self { seed: simulation.settings().seed, duration, description, variants, files, is_fleet: false }
            }
            Any::Fleet(loaded) => {
                let LoadedFleet { settings, duration, description, variants, files, .. } = *loaded;
                Self { seed: settings.seed, duration, description, variants, files, is_fleet: true }
            }
        })
    }
}

impl Summary {
    pub fn figure(&self, figure: Figure) -> f64 {
        self.figures[&figure]
    }
}

/// The names of the nodes that went for drift.
struct Replaced(BTreeSet<String>);

impl Observer for Replaced {
    fn entry(&mut self, entry: &Entry, picture: &Picture) -> Result<()> {
        if let Change::NodeGone(id, NodeCause::Disrupted(DisruptionReason::Drifted)) = entry.change {
            self.0.insert(picture.nodes[id].facts.name.to_string());
        }
        Ok(())
    }
}

pub fn of(request: &Request, observer: Option<&mut dyn Observer>) -> Result<Summary> {
    let (mut loaded, mut replaced) = match input::load_any(request, &Unwatched)? {
        Any::Cluster(loaded) => (loaded, Replaced(BTreeSet::new())),
        Any::Fleet(mut loaded) => return Ok(super::fleet::finish(&mut loaded, &mut [])?.total.into()),
    };
    let first_nodes = loaded.simulation.cluster().nodes.ids();
    let mut observers: Vec<&mut dyn Observer> = vec![&mut replaced];
    observers.extend(observer.map(|observer| observer as &mut dyn Observer));
    let run = finish(&mut loaded, &mut observers)?;

    let cluster = loaded.simulation.cluster();
    let first_nodes: BTreeSet<_> = first_nodes.map(|id| cluster.nodes[id].name.to_string()).collect();
    let drifted = cluster.live_nodes().filter(|it| cluster.drift_of(it.0).is_some()).map(|it| it.1.name.to_string());
    Ok(Summary { replaced: &replaced.0 & &first_nodes, drifted: &drifted.collect() & &first_nodes, ..run.into() })
}

impl From<Finished> for Summary {
    fn from(run: Finished) -> Self {
        let series = &run.outcome.series;
        let rows = series.iter().step_by(series.len().div_ceil(MOST_POINTS)).chain([&run.outcome.end]);
        Self {
            figures: Figure::ALL.iter().map(|&figure| (figure, figure.of(&run))).collect(),
            cost_series: rows.map(|row| (row.elapsed.as_seconds_f64(), row.cost_per_hour.as_f64())).collect(),
            warnings: run.warnings,
            ..Self::default()
        }
    }
}
