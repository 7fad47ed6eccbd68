//! Every point of a grid over several seeds, and the best trade-offs of cost against churn.

mod results;
mod shard;

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use results::{Results, merge};
pub use shard::Shard;

use super::harm::Harm;
use super::runs;
use super::spread::{self, Distribution};
use super::summary::{self, Figure, Summary};
use crate::diagnostics::{Code, Progress, Task, Warning};
use crate::input::{self, Grid, Request, RunSpec, Source, Subject};
use crate::sim::pricing::Pricing;

pub struct Plan {
    pub outline: SweepOutline,
    base: Request,
    requests: Vec<Request>,
    specs: Vec<RunSpec>,
}

/// All that an answer needs beside the runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SweepOutline {
    pub description: Option<String>,
    pub seconds: f64,
    #[serde(flatten)]
    pub grid: Grid,
    /// The warning that the runs differ in duration, if they do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    caveat: Option<String>,
}

/// By the run's number, which counts through the seeds of each point in turn.
pub type Done = BTreeMap<usize, Summary>;

#[derive(Serialize)]
pub struct Sweep {
    #[serde(flatten)]
    pub outline: SweepOutline,
    /// What is traded against evictions: the bill, where that is not the list price.
    pub cost: Figure,
    #[serde(flatten)]
    pub pricing: Pricing,
    /// If not, no point is best: unpriced nodes or currencies differ among them.
    #[serde(rename = "costsCompare")]
    pub costs_compare: bool,
    pub points: Vec<SweepPoint>,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

#[derive(Serialize)]
pub struct SweepPoint {
    pub name: String,
    pub values: IndexMap<String, Value>,
    /// No other point has less of cost or evictions without more of the other.
    pub best: bool,
    /// How it runs less of the workload than some other point, if it does.
    pub harm: Option<Harm>,
    #[serde(flatten)]
    pub pricing: Pricing,
    #[serde(flatten)]
    pub figures: BTreeMap<Figure, Distribution>,
}

impl Plan {
    pub fn new(base: Request, grid: Grid, progress: &dyn Progress) -> Result<Self> {
        let requests = (0..grid.points()).map(|point| grid.request(&base, point)).collect::<Result<Vec<_>>>()?;
        let specs = runs::check_all(&requests, progress)?;
        let (description, seconds) = (specs[0].description.clone(), specs[0].duration.as_seconds_f64());
        let caveat = runs::unequal_lengths(&specs).map(|warning| warning.message);
        let outline = SweepOutline { description, seconds, grid, caveat };
        Ok(Self { outline, base, requests, specs })
    }

    pub fn subject(&self) -> &Subject {
        &self.specs[0].subject
    }

    pub fn files(&self) -> impl Iterator<Item = &Source> {
        self.specs.iter().flat_map(|spec| &spec.files)
    }

    pub fn fingerprint(&self) -> Result<String> {
        input::digest(&self.base, self.files())
    }

    /// Adds the shard's runs that `done` lacks, each to `results` as soon as it ends.
    pub fn run(&self, shard: Shard, done: &mut Done, results: Option<&Results>, progress: &dyn Progress) -> Result<()> {
        let SweepOutline { grid, .. } = &self.outline;
        let left: Vec<_> = (0..grid.runs()).filter(|run| shard.has(*run) && !done.contains_key(run)).collect();
        done.extend(runs::each(Task::Studying, progress, &left, |&run| {
            let point = run / grid.seeds;
            let request = runs::seeded(&self.requests[point], &self.specs[point], run % grid.seeds);
            let Summary { figures, pricing, warnings, .. } = summary::of(&request)?;
            // A fresh run has to equal the same run read back from a file of results.
            let warnings = warnings.iter().map(Warning::as_stored).collect();
            let summary = Summary { figures, pricing, warnings, ..Summary::default() };
            results.iter().try_for_each(|results| results.append(run, &summary))?;
            Ok((run, summary))
        })?);
        Ok(())
    }
}

impl SweepOutline {
    pub fn warnings(&self, done: &Done) -> Vec<Warning> {
        let named = done.iter().map(|(run, summary)| (self.grid.name(run / self.grid.seeds), summary));
        let caveat = self.caveat.iter().map(|message| Warning::new(Code::DurationsDiffer, message));
        spread::warnings(named).into_iter().chain(caveat).collect()
    }
}

impl Sweep {
    /// `done` has every run.
    pub fn new(outline: SweepOutline, done: Done) -> Self {
        let (mut warnings, grid, all) = (outline.warnings(&done), &outline.grid, Vec::from_iter(done.into_values()));
        let is_billed = all.iter().any(|run| run.figure(Figure::BilledCost) != run.figure(Figure::TotalCost));
        let cost = if is_billed { Figure::BilledCost } else { Figure::TotalCost };
        let point = |(point, runs): (usize, &[Summary])| SweepPoint {
            pricing: Pricing::worst(runs.iter().map(|run| run.pricing)),
            name: grid.name(point),
            values: grid.axes.iter().map(|it| it.key.clone()).zip(grid.values(point).into_iter().cloned()).collect(),
            best: false,
            harm: None,
            figures: Distribution::of_each_figure(runs),
        };
        let mut points: Vec<_> = all.chunks(grid.seeds).enumerate().map(point).collect();
        let harm = |own: &SweepPoint| {
            let mean = |point: &SweepPoint, figure| Some(point.figures.get(&figure)?.mean);
            points
                .iter()
                .find_map(|other| Harm::of(|figure| mean(own, figure), |figure| mean(other, figure), outline.seconds))
        };
        let harms = Vec::from_iter(points.iter().map(harm));
        points.iter_mut().zip(harms).for_each(|(point, harm)| point.harm = harm);
        let place =
            |point: &SweepPoint| point.harm.is_none().then(|| (point.mean(cost), point.mean(Figure::Evictions)));
        let places = Vec::from_iter(points.iter().map(place));
        let costs_compare = all
            .iter()
            .zip(all[..grid.seeds].iter().cycle())
            .all(|(run, first)| run.pricing.compares_with(&first.pricing));
        for (point, own) in points.iter_mut().zip(&places) {
            let is_beaten = |own: (f64, f64)| {
                places.iter().flatten().any(|&other| other != own && other.0 <= own.0 && other.1 <= own.1)
            };
            point.best = costs_compare && own.is_some_and(|own| !is_beaten(own));
        }
        warnings.extend(false_economies(&points));
        Self {
            outline,
            cost,
            pricing: Pricing::worst(all.iter().map(|run| run.pricing)),
            costs_compare,
            points,
            warnings,
        }
    }
}

impl SweepPoint {
    pub fn mean(&self, figure: Figure) -> f64 {
        self.figures[&figure].mean
    }
}

/// Pods that never run, and the work that a failed Job leaves, cost nothing and are never evicted.
fn false_economies(points: &[SweepPoint]) -> impl Iterator<Item = Warning> {
    let kinds = [
        (false, Code::TradeOffLeavesPodsPending, "run less of the workload"),
        (true, Code::TradeOffFailsJobs, "fail more Jobs"),
    ];
    kinds.into_iter().filter_map(|(is_of_jobs, code, words)| {
        let harmed = points
            .iter()
            .filter(|point| point.harm.is_some_and(|harm| matches!(harm, Harm::FailedJobs(_)) == is_of_jobs));
        let what = format!("These points {words} than others do, so none of them counts as best");
        Warning::naming(code, &what, harmed.map(|point| format!("\"{}\"", point.name)))
    })
}
