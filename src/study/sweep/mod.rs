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

use super::runs;
use super::spread::{self, Distribution};
use super::summary::{self, Figure, Summary};
use crate::diagnostics::{Code, Progress, Task, Warning, some_of};
use crate::input::{self, Grid, Request, RunSpec, Source};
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
            figures: Distribution::of_each_figure(runs),
        };
        let mut points: Vec<_> = all.chunks(grid.seeds).enumerate().map(point).collect();
        let places: Vec<_> = points.iter().map(|it| (it.mean(cost), it.mean(Figure::Evictions))).collect();
        let costs_compare = all
            .iter()
            .zip(all[..grid.seeds].iter().cycle())
            .all(|(run, first)| run.pricing.compares_with(&first.pricing));
        for (point, own) in points.iter_mut().zip(&places) {
            point.best =
                costs_compare && !places.iter().any(|other| other != own && other.0 <= own.0 && other.1 <= own.1);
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
    let harms = [
        (Figure::EndPendingPods, Code::TradeOffLeavesPodsPending, "leave more pods pending at the end"),
        (Figure::FailedJobs, Code::TradeOffFailsJobs, "fail more Jobs"),
    ];
    harms.into_iter().filter_map(|(figure, code, harm)| {
        let fewest = points.iter().filter_map(|point| Some(point.figures.get(&figure)?.high)).reduce(f64::min)?;
        let is_worse =
            |point: &&SweepPoint| point.best && point.figures.get(&figure).is_some_and(|own| own.low > fewest);
        let names = some_of(points.iter().filter(is_worse).map(|point| format!("\"{}\"", point.name)));
        let message = format!("Some best trade-offs {harm} than other points do: {names}.");
        (!names.is_empty()).then(|| Warning::new(code, message))
    })
}
