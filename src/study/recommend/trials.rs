//! Each idea by itself.

use std::cmp::Reverse;

use serde::Serialize;

use super::bounds::Flaw;
use super::idea::Idea;
use super::replays::{Choice, Replayed, Replays};
use crate::cluster::{Cost, Price};
use crate::diagnostics::{Code, Warning};

/// An idea against the run without it, by the request's own seed.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    #[serde(flatten)]
    pub idea: Idea,
    /// Of the bill.
    pub monthly_saving: Cost,
    /// In `totalCost`.
    pub saving: Cost,
    /// At the end.
    pub saving_per_hour: Price,
    /// The least and the most over all the seeds.
    pub saving_range: [Cost; 2],
    /// If not, the savings mean nothing: it changes what runs on unpriced nodes.
    pub costs_compare: bool,
    /// Some seed undoes its saving.
    pub within_noise: bool,
    /// By any seed.
    pub flaw: Option<Flaw>,
    /// The titles of the changes that have just the same effect.
    pub same_as: Vec<String>,
    /// On average over the run.
    pub fewer_nodes: f64,
    pub more_evictions: i64,
    pub more_launches: i64,
    /// Of those that are stuck at the end.
    pub more_pending_pods: i64,
    pub more_failed_jobs: i64,
    /// Those that only the changed run gives.
    #[serde(flatten, with = "crate::diagnostics::sentences_and_codes")]
    pub warnings: Vec<Warning>,
}

impl Trial {
    pub fn is_recommended(&self) -> bool {
        self.monthly_saving > Cost::ZERO && !self.within_noise && self.flaw.is_none()
    }

    fn effect(&self) -> (Cost, Price, i64, i64) {
        (self.saving, self.saving_per_hour, self.more_evictions, self.more_launches)
    }

    fn new(replays: &Replays, idea: usize, changed: &Replayed, seeds: usize) -> Self {
        let pair = |seed: usize| Some((&*replays.baselines[seed].today, replays.get(&[idea].into(), seed).ok()?));
        let (pairs, today) = (Vec::from_iter((0..seeds).filter_map(pair)), &*replays.baselines[0].today);
        let saved = |today: &Replayed, own: &Replayed| {
            today.finished.outcome.end.total_cost - own.finished.outcome.end.total_cost
        };
        let (saving, [before, after]) = (saved(today, changed), [&today.finished, &changed.finished]);
        let savings = pairs.iter().map(|(today, own)| saved(today, own));
        // An expectation that is missed today is not this idea's fault.
        let mut flaws =
            pairs.iter().flat_map(|(today, own)| own.flaws.iter().filter(|flaw| !today.flaws.contains(flaw)));
        Self {
            idea: replays.ideas[idea].clone(),
            monthly_saving: today.monthly - changed.monthly,
            saving,
            saving_per_hour: before.outcome.end.cost_per_hour - after.outcome.end.cost_per_hour,
            saving_range: savings.fold([saving; 2], |[least, most], own| [least.min(own), most.max(own)]),
            costs_compare: after.pricing.compares_with(&before.pricing),
            within_noise: changed.monthly < today.monthly
                && pairs.iter().any(|(today, own)| own.monthly >= today.monthly),
            flaw: flaws.next().cloned(),
            same_as: Vec::new(),
            fewer_nodes: before.measures.mean_nodes - after.measures.mean_nodes,
            more_evictions: after.outcome.churn.evictions as i64 - before.outcome.churn.evictions as i64,
            more_launches: after.outcome.churn.launches as i64 - before.outcome.churn.launches as i64,
            more_pending_pods: after.stuck.count() as i64 - before.stuck.count() as i64,
            more_failed_jobs: after.measures.batch.failed_jobs as i64 - before.measures.batch.failed_jobs as i64,
            warnings: changed.new_warnings(today),
        }
    }
}

/// The greatest saving first. Only those that save by the first seed are replayed by the others.
pub fn all(replays: &mut Replays, seeds: usize, warnings: &mut Vec<Warning>) -> Vec<Trial> {
    let singles = Vec::from_iter((0..replays.ideas.len()).map(|idea| Choice::from([idea])));
    replays.run(&singles, 0..1);
    let today = replays.baselines[0].today.clone();
    let promises = |own: &Replayed| own.monthly < today.monthly && own.flaws.len() <= today.flaws.len();
    let promising = Vec::from_iter(singles.iter().filter(|own| replays.get(own, 0).is_ok_and(promises)).cloned());
    replays.run(&promising, 1..seeds);

    let mut all = Vec::new();
    for (idea, choice) in singles.iter().enumerate() {
        match replays.get(choice, 0) {
            Ok(changed) => all.push(Trial::new(replays, idea, changed, seeds)),
            Err(cause) => {
                let message = format!("\"{}\" could not be tried: {cause}.", replays.ideas[idea].title);
                warnings.push(Warning::new(Code::ChangeNotTried, message));
            }
        }
    }
    all.sort_by_key(|trial| (Reverse(trial.monthly_saving), trial.effect(), trial.idea.risk));
    all.dedup_by(|later, first| {
        let is_same = first.is_recommended() && later.effect() == first.effect();
        first.same_as.extend(is_same.then(|| later.idea.title.clone()));
        is_same
    });
    all
}
