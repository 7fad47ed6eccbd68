//! Is there a cheaper fleet? Plans that a replay has measured, the gap to a lower bound, and what holds it open.

mod bounds;
mod commitment;
mod edits;
mod group_ideas;
mod idea;
mod ideas;
mod plans;
mod replays;
mod right_sizing;
mod search;
mod survey;
mod trials;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Serialize;

pub use bounds::{Flaw, Judge, WAITING_SLACK};
pub use commitment::SavingsPlanAdvice;
pub use edits::{Edit, PatchType};
pub use plans::{Estimate, Plan};
pub use right_sizing::SizingRule;
pub use survey::{Blocker, Survey};
pub use trials::Trial;

use self::replays::{Baseline, Replays};
use super::finished::Finished;
use crate::cluster::Price;
use crate::diagnostics::{Progress, Task, Unwatched, Warning};
use crate::input::{self, Loaded, ONE_CLUSTER_ONLY, Request};
use crate::objects::{Span, Sym};
use crate::sim::Simulation;

#[derive(Clone, Copy)]
pub struct SearchOptions {
    /// So many tell a saving from chance, and as many others confirm each plan.
    pub seeds: usize,
    /// The most combinations to try.
    pub runs: usize,
    pub sizing: SizingRule,
    /// What a savings plan takes off, as a share.
    pub plan_discount: Option<f64>,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self { seeds: 3, runs: 60, sizing: SizingRule::default(), plan_discount: None }
    }
}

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

pub struct Advice {
    /// At the end of the run.
    pub simulation: Simulation,
    pub gap: Gap,
    /// The run without any change.
    pub today: Finished,
    pub survey: Survey,
    pub plans: Vec<Plan>,
    /// For the cluster as it is.
    pub commitment: Option<SavingsPlanAdvice>,
    /// Those that save, the best first, and those that do not.
    pub recommended: Vec<Trial>,
    pub rejected: Vec<Trial>,
    /// `None` where the scenario's expectations are the bounds.
    pub kept: Option<KeptService>,
    pub seeds: usize,
    pub runs: usize,
    pub warnings: Vec<Warning>,
}

/// What of today's service every plan keeps.
pub struct KeptService {
    pub transition: Span,
    pub zones: Vec<Sym>,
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

/// `loaded` is what `request` loads to.
pub fn advise(
    request: &Request,
    loaded: Loaded,
    options: SearchOptions,
    judge: Judge,
    progress: &dyn Progress,
) -> Result<Advice> {
    ensure!(loaded.fleet.single().is_some(), ONE_CLUSTER_ONLY);
    let (first_seed, has_expectations) = (loaded.spec.settings.seed, !loaded.spec.expect.is_empty());
    let usage = Vec::from_iter(loaded.spec.members.values().flat_map(|member| member.usage.clone()));
    let (first, mut simulation) = Baseline::replay(request.clone(), loaded, judge)?;
    let today = first.today.finished.clone();
    let (gap, survey, mut warnings) = (Gap::of(&mut simulation), Survey::of(&mut simulation), today.warnings.clone());
    let mut ideas = ideas::all(&simulation, &survey);
    ideas.extend(right_sizing::idea(simulation.script().origin(), &usage, options.sizing, &mut warnings));

    progress.begin(Task::Advising, ((3 * ideas.len() + 2) * options.seeds + options.runs) as u64);
    let by_seed = |offset: usize| -> Result<Baseline> {
        let request = Request { seed: Some(first_seed.wrapping_add(offset as u64)), ..request.clone() };
        let loaded = input::load(&request, &Unwatched)?;
        Ok(Baseline::replay(request, loaded, judge).inspect(|_| progress.advance(1))?.0)
    };
    let kept = KeptService { transition: first.bounds.transition, zones: first.bounds.survived_zones.clone() };
    let further = 1..if ideas.is_empty() { 1 } else { 2 * options.seeds };
    let further = further.into_par_iter().map(by_seed).collect::<Result<Vec<_>>>()?;
    let mut replays = Replays::new(ideas, [first].into_iter().chain(further).collect(), progress);
    let (recommended, rejected) =
        trials::all(&mut replays, options.seeds, &mut warnings).into_iter().partition(Trial::is_recommended);
    Ok(Advice {
        plans: plans::all(&mut replays, simulation.script().origin(), options),
        commitment: SavingsPlanAdvice::size(&today, options.plan_discount),
        kept: (!has_expectations).then_some(kept),
        seeds: options.seeds,
        runs: replays.count(),
        simulation,
        gap,
        today,
        survey,
        recommended,
        rejected,
        warnings,
    })
}
