//! The baseline and each variant over the same seeds, side by side.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::harm::Harm;
use super::measures::HeldBack;
use super::month::MonthBasis;
use super::runs;
use super::spread::{self, Difference, Distribution};
use super::summary::{self, Figure, Summary};
use crate::diagnostics::{Progress, Task, Unwatched, Warning};
use crate::input::{self, BASELINE, Request, RunSpec, Source, Subject, check_runs};
use crate::objects::Span;
use crate::sim::picture::as_seconds;
use crate::sim::pricing::Pricing;
use crate::sim::stuck::MissingNodes;

pub struct Plan {
    names: Vec<String>,
    requests: Vec<Request>,
    specs: Vec<RunSpec>,
    seeds: usize,
}

#[derive(Serialize)]
pub struct Comparison {
    pub description: Option<String>,
    #[serde(skip)]
    pub subject: Subject,
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    pub duration: Span,
    pub seeds: usize,
    #[serde(flatten)]
    pub pricing: Pricing,
    /// The baseline first.
    pub variants: Vec<Compared>,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Compared {
    pub name: String,
    #[serde(flatten)]
    pub figures: BTreeMap<Figure, Distribution>,
    #[serde(flatten)]
    pub pricing: Pricing,
    /// If not, its differences in cost mean nothing: its unpriced nodes or its currency are not the baseline's.
    pub costs_compare: bool,
    /// How it runs less of the workload than the baseline, if it does.
    pub harm: Option<Harm>,
    /// From the baseline.
    pub differences: BTreeMap<Figure, Difference>,
    pub month: TypicalMonth,
    /// What its node groups would have to add for the pods that are stuck at the end, by the first seed.
    pub missing_nodes: Vec<MissingNodes>,
    /// Where a limit holds a workload back that it does not in the baseline, by the first seed.
    pub held_back: Vec<HeldBack>,
    /// Means.
    #[serde(skip)]
    pub evictions_by_cause: BTreeMap<String, f64>,
    /// Nodes of the snapshot that drift replaces here and not in the baseline, with the number of seeds in which.
    pub replaced_nodes: BTreeMap<String, usize>,
    /// Likewise those that have drifted and are still there at the end.
    pub drifted_nodes_left: BTreeMap<String, usize>,
    /// Seconds, and the mean cost an hour.
    #[serde(skip)]
    pub cost_series: Vec<(f64, f64)>,
}

#[derive(Serialize)]
pub struct TypicalMonth {
    pub basis: MonthBasis,
    pub bill: Distribution,
    /// From the baseline.
    pub difference: Difference,
}

impl Plan {
    /// A request that names a variant is for that one alone.
    pub fn new(request: &Request, seeds: usize, progress: &dyn Progress) -> Result<Self> {
        let of = |name: &String| Request { variant: Some(name.clone()), ..request.clone() };
        let mut names = vec![BASELINE.to_owned()];
        let all = input::load(&of(&names[0]), &Unwatched)?.spec.variants.into_keys().collect();
        names.extend(request.variant.clone().map_or(all, |only| vec![only]).into_iter().filter(|it| it != BASELINE));
        let requests = names.iter().map(of).collect();
        Self::of(names, requests, seeds, progress)
    }

    /// The first is the baseline.
    pub fn of(names: Vec<String>, requests: Vec<Request>, seeds: usize, progress: &dyn Progress) -> Result<Self> {
        check_runs(names.len(), seeds)?;
        Ok(Self { specs: runs::check_all(&requests, progress)?, names, requests, seeds })
    }

    pub fn files(&self) -> Vec<Source> {
        self.specs.iter().flat_map(|spec| spec.files.clone()).collect()
    }

    pub fn run(self, progress: &dyn Progress) -> Result<Comparison> {
        let Self { names, requests, specs, seeds } = self;
        let all = runs::each(Task::Studying, progress, &Vec::from_iter(0..names.len() * seeds), |run| {
            summary::of(&runs::seeded(&requests[run / seeds], &specs[run / seeds], run % seeds))
        })?;
        let named = || names.iter().cloned().zip(all.chunks(seeds));
        let mut warnings = spread::warnings(all.iter().enumerate().map(|(run, it)| (names[run / seeds].clone(), it)));
        warnings.extend(runs::unequal_lengths(&specs));
        Ok(Comparison {
            description: specs[0].description.clone(),
            subject: specs[0].subject.clone(),
            duration: specs[0].duration,
            seeds,
            pricing: Pricing::worst(all.iter().map(|run| run.pricing)),
            variants: named().map(|(name, runs)| Compared::new(name, runs, &all[..seeds], specs[0].duration)).collect(),
            warnings,
        })
    }
}

impl Compared {
    fn new(name: String, runs: &[Summary], baseline: &[Summary], duration: Span) -> Self {
        let pairs = || runs.iter().zip(baseline);
        let difference = |figure| {
            Difference::paired(&Vec::from_iter(pairs().map(|(own, base)| own.figure(figure) - base.figure(figure))))
        };
        // A node that drifts in the baseline too is not this variant's doing.
        let beyond = |nodes: fn(&Summary) -> &std::collections::BTreeSet<String>| {
            let mut seeds = BTreeMap::new();
            for (own, base) in pairs() {
                let is_new = |node: &&String| !base.replaced.contains(*node) && !base.drifted.contains(*node);
                nodes(own).iter().filter(is_new).for_each(|node| *seeds.entry(node.clone()).or_default() += 1);
            }
            seeds
        };
        let mean_at = |row: usize| {
            runs.iter().filter_map(|run| run.cost_series.get(row)).map(|it| it.1).sum::<f64>() / runs.len() as f64
        };
        let is_old = |held: &HeldBack| {
            baseline[0].held_back.iter().any(|old| (old.workload, old.limit) == (held.workload, held.limit))
        };
        let mut evictions_by_cause = BTreeMap::new();
        for (cause, &count) in runs.iter().flat_map(|run| &run.evictions_by_cause) {
            *evictions_by_cause.entry(cause.clone()).or_default() += count as f64 / runs.len() as f64;
        }
        let mean =
            |runs: &[Summary], figure| Some(runs.iter().map(|run| run.figure(figure)).sum::<f64>() / runs.len() as f64);
        Self {
            name,
            harm: Harm::of(|figure| mean(runs, figure), |figure| mean(baseline, figure), duration.as_seconds_f64()),
            missing_nodes: runs[0].missing_nodes.clone(),
            held_back: runs[0].held_back.iter().filter(|held| !is_old(held)).copied().collect(),
            evictions_by_cause,
            pricing: Pricing::worst(runs.iter().map(|run| run.pricing)),
            costs_compare: pairs().all(|(own, base)| own.pricing.compares_with(&base.pricing)),
            figures: Distribution::of_each_figure(runs),
            differences: Figure::ALL.iter().map(|&figure| (figure, difference(figure))).collect(),
            month: TypicalMonth {
                basis: runs[0].month_basis,
                bill: Distribution::of(&Vec::from_iter(runs.iter().map(|run| run.monthly_bill))),
                difference: Difference::paired(&Vec::from_iter(
                    pairs().map(|(own, base)| own.monthly_bill - base.monthly_bill),
                )),
            },
            replaced_nodes: beyond(|run| &run.replaced),
            drifted_nodes_left: beyond(|run| &run.drifted),
            cost_series: runs[0].cost_series.iter().enumerate().map(|(row, it)| (it.0, mean_at(row))).collect(),
        }
    }
}
