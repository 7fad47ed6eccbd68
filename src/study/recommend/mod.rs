//! Is there a cheaper fleet? The gap to a lower bound, what holds it open, and changes that a replay has measured.

mod group_ideas;
mod idea;
mod ideas;
mod right_sizing;
mod survey;

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::Serialize;

pub use idea::Idea;
pub use right_sizing::SizingRule;
pub use survey::{Blocker, Survey};

use super::checkpoints::{Checkpoints, MemoryLimit};
use super::finished::Finished;
use super::outcome::Outcome;
use super::run::Run;
use crate::cluster::{Cost, Price};
use crate::diagnostics::{Code, Progress, Task, Unwatched, Warning};
use crate::input::{self, Loaded, ONE_CLUSTER_ONLY, Request};
use crate::sim::Simulation;
use crate::sim::pricing::Pricing;

/// The costs an hour of the whole cluster, with the nodes that Karpenter does not own as they are.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gap {
    pub settled: Price,
    /// `None` if Karpenter could not place every pod anew.
    pub fresh_packing: Option<Price>,
    pub lower_bound: Price,
    #[serde(skip)]
    pub is_repackable: bool,
}

/// An idea against the run without it, by the request's own seed.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    #[serde(flatten)]
    pub idea: Idea,
    /// In `totalCost`.
    pub saving: Cost,
    /// At the end.
    pub saving_per_hour: Price,
    /// The least and the most over all the seeds.
    pub saving_range: [Cost; 2],
    /// If not, the savings mean nothing: it changes what runs on unpriced nodes.
    pub costs_compare: bool,
    /// On average over the run.
    pub fewer_nodes: f64,
    pub more_evictions: i64,
    pub more_launches: i64,
    pub more_pending_pods: i64,
    pub more_failed_jobs: i64,
    /// Those that only the changed run gives.
    #[serde(flatten, with = "crate::diagnostics::sentences_and_codes")]
    pub warnings: Vec<Warning>,
}

pub struct Advice {
    /// At the end of the run.
    pub simulation: Simulation,
    pub gap: Gap,
    /// Of the run without any change.
    pub pricing: Pricing,
    pub survey: Survey,
    /// Those that save, the best first, and those that do not.
    pub recommended: Vec<Trial>,
    pub rejected: Vec<Trial>,
    pub warnings: Vec<Warning>,
}

impl Gap {
    fn of(simulation: &mut Simulation) -> Self {
        let (nodes, cluster) = (simulation.repackable_nodes(), simulation.cluster());
        let settled: Price = cluster.live_nodes().filter(|it| it.1.is_staying()).map(|it| it.1.price()).sum();
        let fixed = settled - nodes.iter().map(|&node| cluster.nodes[node].price()).sum();
        let fresh = simulation.pack_afresh(&nodes).map(|launches| fixed + launches.iter().map(|it| it.price).sum());
        let lower_bound = fixed + simulation.lower_bound(&nodes);
        Self { settled, fresh_packing: fresh, lower_bound, is_repackable: !nodes.is_empty() }
    }
}

impl Trial {
    /// Chance alone moves a run's cost, so a saving that some seed undoes may be luck.
    pub fn is_sure(&self) -> bool {
        self.saving_range[0] > Cost::default()
    }
}

/// The run without any change, by one seed.
struct Baseline {
    request: Request,
    checkpoints: Arc<Checkpoints>,
    outcome: Outcome,
    pricing: Pricing,
    failed_jobs: u64,
    mean_nodes: f64,
}

impl Baseline {
    /// With the run at its end.
    fn replay(request: Request, mut loaded: Loaded) -> Result<(Self, Run)> {
        only_first_and_last_row(&mut loaded);
        let checkpoints = Checkpoints::new(Run::new(loaded), MemoryLimit::SMALL);
        let mut run = checkpoints.begin()?;
        let Finished { outcome, measures, pricing, .. } = checkpoints.record(&mut run, &mut [])?;
        Ok((
            Self {
                request,
                checkpoints,
                outcome,
                pricing,
                failed_jobs: measures.batch.failed_jobs,
                mean_nodes: measures.mean_nodes,
            },
            run,
        ))
    }

    /// Settings hold from the beginning, so an idea that changes them needs a run of its own.
    fn with(&self, idea: &Idea) -> Result<Run> {
        if idea.variant.set.is_empty() {
            return self.checkpoints.fork(&idea.variant);
        }
        let mut loaded = input::load(&self.request.with(idea.variant.clone()), &Unwatched)?;
        only_first_and_last_row(&mut loaded);
        Ok(Run::new(loaded))
    }
}

fn only_first_and_last_row(Loaded { spec, .. }: &mut Loaded) {
    spec.step = spec.step.max(spec.duration);
}

/// `loaded` is what `request` loads to.
pub fn advise(
    request: &Request,
    loaded: Loaded,
    seeds: u64,
    rule: SizingRule,
    progress: &dyn Progress,
) -> Result<Advice> {
    ensure!(loaded.fleet.single().is_some(), ONE_CLUSTER_ONLY);
    let (first_seed, mut warnings) = (loaded.spec.settings.seed, loaded.spec.warnings());
    let usage = Vec::from_iter(loaded.spec.members.values().flat_map(|member| member.usage.clone()));
    let (first, run) = Baseline::replay(request.clone(), loaded)?;
    let (own, mut simulation) = (&first.outcome, run.into_fleet().into_single().context(ONE_CLUSTER_ONLY)?);
    warnings.extend(own.warnings.iter().cloned());
    let (gap, survey) = (Gap::of(&mut simulation), Survey::of(&mut simulation));
    let mut ideas = ideas::all(&simulation, &survey);
    ideas.extend(right_sizing::idea(simulation.script().origin(), &usage, rule, &mut warnings));

    progress.begin(Task::Advising, (ideas.len() as u64 + 1) * seeds - 1);
    let by_seed = |offset| -> Result<Baseline> {
        let request = Request { seed: Some(first_seed.wrapping_add(offset)), ..request.clone() };
        let loaded = input::load(&request, &Unwatched)?;
        Ok(Baseline::replay(request, loaded).inspect(|_| progress.advance(1))?.0)
    };
    let further = (1..seeds).into_par_iter().map(by_seed).collect::<Result<Vec<_>>>()?;
    let try_on = |baseline: &Baseline, idea: &Idea| -> Result<(Finished, Vec<Warning>)> {
        let mut run = baseline.with(idea)?;
        let finished = run.finish(&mut [])?;
        progress.advance(1);
        Ok((finished, run.spec().warnings()))
    };
    let measure = |idea: Idea| -> Result<Trial> {
        let (Finished { outcome, measures, pricing, .. }, mut news) = try_on(&first, &idea)?;
        let saving = own.end.total_cost - outcome.end.total_cost;
        let mut range = [saving; 2];
        // A node that the run launches has its name by one seed only.
        for baseline in further.iter().filter(|_| saving > Cost::default()) {
            let (plain, changed) = (&baseline.outcome, try_on(baseline, &idea)?.0.outcome);
            if changed.warnings.len() == plain.warnings.len() {
                let saving = plain.end.total_cost - changed.end.total_cost;
                range = [range[0].min(saving), range[1].max(saving)];
            }
        }
        news.retain(|warning| !warnings.contains(warning));
        Ok(Trial {
            idea,
            saving,
            saving_per_hour: own.end.cost_per_hour - outcome.end.cost_per_hour,
            saving_range: range,
            costs_compare: pricing.compares_with(&first.pricing),
            fewer_nodes: first.mean_nodes - measures.mean_nodes,
            more_evictions: outcome.churn.evictions as i64 - own.churn.evictions as i64,
            more_launches: outcome.churn.launches as i64 - own.churn.launches as i64,
            more_pending_pods: outcome.end.pending_pods - own.end.pending_pods,
            more_failed_jobs: measures.batch.failed_jobs as i64 - first.failed_jobs as i64,
            warnings: news,
        })
    };
    let (mut trials, mut untried) = (Vec::new(), Vec::new());
    for trial in ideas.into_par_iter().map(measure).collect::<Vec<_>>() {
        match trial {
            Ok(trial) => trials.push(trial),
            Err(cause) => {
                untried.push(Warning::new(Code::ChangeNotTried, format!("One change could not be tried: {cause:#}.")))
            }
        }
    }
    warnings.extend(untried);
    trials.sort_by_key(|trial| Reverse((trial.is_sure(), trial.saving)));
    let (recommended, rejected) = trials.into_iter().partition(|it| {
        it.costs_compare && it.saving > Cost::default() && it.more_pending_pods <= 0 && it.more_failed_jobs <= 0
    });
    Ok(Advice { simulation, gap, pricing: first.pricing, survey, recommended, rejected, warnings })
}
