//! A plan for each level of risk: found by some seeds, and measured by others.

use std::ops::Range;

use serde::Serialize;

use super::commitment::SavingsPlanAdvice;
use super::edits::{Edit, Editor};
use super::idea::{Idea, Risk};
use super::replays::{Choice, Replayed, Replays};
use super::{SearchOptions, search};
use crate::cluster::{Cluster, Cost};
use crate::diagnostics::Warning;
use crate::input::Variant;
use crate::study::spread::{Difference, tidy};
use crate::study::summary::Figure;

/// A mean over the seeds that the search did not use.
#[derive(Clone, Copy, Serialize)]
pub struct Estimate {
    pub mean: f64,
    /// One more run falls this close to the mean 19 times in 20. One seed gives none.
    pub margin: Option<f64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub name: Risk,
    /// Of the bill.
    pub monthly_saving: Estimate,
    /// In `totalCost`, with the transition.
    pub saving: Estimate,
    pub more_evictions: f64,
    pub more_missing_pod_seconds: f64,
    pub steps: Vec<Step>,
    /// On top of the steps, and not in the savings.
    pub commitment: Option<SavingsPlanAdvice>,
    pub variant: Variant,
    #[serde(flatten, with = "crate::diagnostics::sentences_and_codes")]
    pub warnings: Vec<Warning>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    #[serde(flatten)]
    pub idea: Idea,
    /// Beyond the steps before it.
    pub monthly_saving: f64,
    pub edits: Vec<Edit>,
}

impl Estimate {
    fn of(values: &[f64]) -> Self {
        let Difference { mean, margin, .. } = Difference::paired(values);
        Self { mean, margin: margin.map(|of_mean| tidy(of_mean * (values.len() as f64 + 1.0).sqrt())) }
    }
}

fn monthly(run: &Replayed) -> f64 {
    run.monthly.as_f64()
}

/// By each seed, how much less `after` has of a figure than `before`.
fn drops(replays: &Replays, [before, after]: [&Choice; 2], seeds: &Range<usize>, of: fn(&Replayed) -> f64) -> Vec<f64> {
    let drop = |seed| Some(of(replays.get(before, seed).ok()?) - of(replays.get(after, seed).ok()?));
    seeds.clone().map(|seed| drop(seed).unwrap_or(0.0)).collect()
}

fn is_sound(replays: &Replays, choice: &Choice, seeds: &Range<usize>) -> bool {
    seeds.clone().all(|seed| replays.sound(choice, seed).is_some())
}

/// Without the steps whose gain some seed undoes.
fn pruned(replays: &mut Replays, mut choice: Choice, seeds: &Range<usize>) -> Choice {
    loop {
        let smaller = Vec::from_iter(choice.iter().map(|&idea| &choice - &[idea].into()));
        replays.run(&[&smaller[..], std::slice::from_ref(&choice)].concat(), seeds.clone());
        let is_needless = |own: &Choice| {
            is_sound(replays, own, seeds)
                && (!is_sound(replays, &choice, seeds)
                    || drops(replays, [own, &choice], seeds, monthly).iter().any(|&gain| gain <= 0.0))
        };
        let bill =
            |own: &Choice| seeds.clone().filter_map(|seed| Some(replays.get(own, seed).ok()?.monthly)).sum::<Cost>();
        match smaller.into_iter().filter(is_needless).min_by_key(bill) {
            Some(better) => choice = better,
            None => return choice,
        }
    }
}

/// The safest first, and of equals the one that saves most alone.
fn in_order(replays: &Replays, choice: &Choice) -> Vec<usize> {
    let mut steps = Vec::from_iter(choice.iter().copied());
    steps.sort_by_key(|&idea| (replays.ideas[idea].risk, replays.get(&[idea].into(), 0).ok().map(|own| own.monthly)));
    steps
}

/// The longest beginning of the steps that keeps the bounds and beats `rival` by every one of these seeds.
fn confirmed(replays: &mut Replays, steps: &[usize], rival: &Choice, seeds: &Range<usize>) -> Option<Vec<Choice>> {
    let mut stages = Vec::from_iter((0..=steps.len()).map(|count| Choice::from_iter(steps[..count].iter().copied())));
    replays.run(&stages, seeds.clone());
    let holds = |stage: &Choice| {
        is_sound(replays, stage, seeds) && drops(replays, [rival, stage], seeds, monthly).iter().all(|&gain| gain > 0.0)
    };
    stages.truncate(stages.iter().rposition(holds)? + 1);
    Some(stages)
}

/// From safe to bold. Each saves more than the one before. `cluster` is the snapshot's.
pub fn all(replays: &mut Replays, cluster: &Cluster, options: SearchOptions) -> Vec<Plan> {
    let (own_seeds, fresh) = (0..options.seeds, options.seeds..2 * options.seeds);
    let (mut plans, mut found, mut rival, mut budget) = (Vec::new(), Choice::new(), Choice::new(), options.runs);
    let risks =
        Vec::from_iter(Risk::ALL.into_iter().filter(|&risk| replays.ideas.iter().any(|idea| idea.risk == risk)));
    for (tier, &risk) in risks.iter().enumerate() {
        let offered = Vec::from_iter((0..replays.ideas.len()).filter(|&at| replays.ideas[at].risk <= risk));
        let before = replays.count();
        found = search::descend(replays, found, &offered, budget / (risks.len() - tier));
        budget -= replays.count() - before;
        found = pruned(replays, found, &own_seeds);
        let order = in_order(replays, &found);
        let Some(stages) = confirmed(replays, &order, &rival, &fresh) else { continue };
        rival = stages[stages.len() - 1].clone();

        let mut editor = Editor::new(cluster);
        let step = |(pair, &idea): (&[Choice], &usize)| Step {
            idea: replays.ideas[idea].clone(),
            monthly_saving: Estimate::of(&drops(replays, [&pair[0], &pair[1]], &fresh, monthly)).mean,
            edits: editor.edits(&replays.ideas[idea].variant),
        };
        let whole = |of| Estimate::of(&drops(replays, [&stages[0], &rival], &fresh, of));
        let Ok(first) = replays.get(&rival, fresh.start) else { continue };
        plans.push(Plan {
            name: risk,
            monthly_saving: whole(monthly),
            saving: whole(|run| Figure::TotalCost.of(&run.finished)),
            more_evictions: tidy(-whole(|run| Figure::Evictions.of(&run.finished)).mean),
            more_missing_pod_seconds: tidy(-whole(|run| Figure::MissingPodSeconds.of(&run.finished)).mean),
            steps: stages.windows(2).zip(&order).map(step).collect(),
            commitment: SavingsPlanAdvice::size(&first.finished, options.plan_discount),
            variant: replays.variant(&rival),
            warnings: first.new_warnings(&replays.baselines[fresh.start].today),
        });
    }
    plans
}
