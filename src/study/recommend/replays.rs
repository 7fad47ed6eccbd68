//! Replays a set of ideas by a seed, once, and holds it against the run without them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use rayon::prelude::*;

use super::bounds::{Bounds, Flaw, Judge};
use super::idea::Idea;
use crate::cluster::Cost;
use crate::diagnostics::{Code, Progress, Unwatched, Warning};
use crate::input::{self, Loaded, ONE_CLUSTER_ONLY, Request, Variant};
use crate::sim::Simulation;
use crate::study::finished::Finished;
use crate::study::run::Run;

/// Places in the list of ideas.
pub type Choice = BTreeSet<usize>;

pub struct Replayed {
    pub finished: Finished,
    pub monthly: Cost,
    pub flaws: Vec<Flaw>,
}

impl Replayed {
    /// An idea replaces lists on purpose.
    pub fn new_warnings(&self, today: &Self) -> Vec<Warning> {
        let is_new = |own: &&Warning| own.code != Code::PatchShortensList && !today.finished.warnings.contains(own);
        self.finished.warnings.iter().filter(is_new).cloned().collect()
    }
}

/// The run without any change, by one seed.
pub struct Baseline {
    request: Request,
    /// The checkpoint from which every idea forks.
    begun: Run,
    pub today: Arc<Replayed>,
    pub bounds: Bounds,
}

/// Expectations may name the series. Nothing else needs its rows.
fn begin(mut loaded: Loaded) -> Run {
    if loaded.spec.expect.is_empty() {
        loaded.spec.step = loaded.spec.step.max(loaded.spec.duration);
    }
    Run::new(loaded)
}

impl Baseline {
    /// With the cluster at the end. `loaded` is what `request` loads to.
    pub fn replay(request: Request, loaded: Loaded, judge: Judge) -> Result<(Self, Simulation)> {
        let begun = begin(loaded);
        let mut run = begun.clone();
        let (bounds, finished, flaws) = Bounds::set_by(&mut run, judge)?;
        let today = Replayed { monthly: finished.monthly_bill(), finished, flaws }.into();
        Ok((Self { request, begun, today, bounds }, run.into_fleet().into_single().context(ONE_CLUSTER_ONLY)?))
    }

    fn with(&self, variant: Variant) -> Result<Replayed> {
        // Settings hold from the beginning, so a change to them needs a load of its own.
        let mut run = self.begun.clone();
        match variant.set.is_empty() {
            true => run.inject(&variant)?,
            false => run = begin(input::load(&self.request.with(variant), &Unwatched)?),
        }
        let (mut finished, flaws) = self.bounds.check(&mut run, &self.today.finished)?;
        // Hundreds of runs are kept.
        (finished.outcome.series, finished.measures.workloads, finished.measures.scalings) = Default::default();
        finished.measures.cost = Default::default();
        Ok(Replayed { monthly: finished.monthly_bill(), finished, flaws })
    }
}

pub struct Replays<'a> {
    pub ideas: Vec<Idea>,
    /// By the offset of their seed.
    pub baselines: Vec<Baseline>,
    /// An error is kept as its message.
    done: BTreeMap<(Choice, usize), Result<Arc<Replayed>, String>>,
    progress: &'a dyn Progress,
}

impl<'a> Replays<'a> {
    pub fn new(ideas: Vec<Idea>, baselines: Vec<Baseline>, progress: &'a dyn Progress) -> Self {
        let unchanged = baselines.iter().enumerate().map(|(seed, own)| ((Choice::new(), seed), Ok(own.today.clone())));
        Self { done: unchanged.collect(), ideas, baselines, progress }
    }

    pub fn count(&self) -> usize {
        self.done.len()
    }

    pub fn has(&self, choice: &Choice, seed: usize) -> bool {
        self.done.contains_key(&(choice.clone(), seed))
    }

    pub fn variant(&self, choice: &Choice) -> Variant {
        let mut all = Variant::default().named("the change");
        for Variant { set, patch, events, .. } in choice.iter().map(|&at| self.ideas[at].variant.clone()) {
            all.set.extend(set);
            let new = Vec::from_iter(patch.into_iter().filter(|own| !all.patch.contains(own)));
            all.patch.extend(new);
            all.events.extend(events);
        }
        all
    }

    /// Each choice by each seed, on all cores.
    pub fn run(&mut self, choices: &[Choice], seeds: impl Iterator<Item = usize>) {
        let all = seeds.flat_map(|seed| choices.iter().map(move |choice| (choice.clone(), seed)));
        let new = Vec::from_iter(IndexSet::<_>::from_iter(all.filter(|key| !self.done.contains_key(key))));
        let replay = |(choice, seed): (Choice, usize)| {
            let replayed = self.baselines[seed].with(self.variant(&choice));
            self.progress.advance(1);
            ((choice, seed), replayed.map(Arc::new).map_err(|cause| format!("{cause:#}")))
        };
        let new: Vec<_> = new.into_par_iter().with_max_len(1).map(replay).collect();
        self.done.extend(new);
    }

    pub fn get(&self, choice: &Choice, seed: usize) -> Result<&Replayed, &str> {
        let known = self.done.get(&(choice.clone(), seed)).ok_or("it was not replayed")?;
        known.as_deref().map_err(String::as_str)
    }

    /// `None` unless it keeps the bounds.
    pub fn sound(&self, choice: &Choice, seed: usize) -> Option<&Replayed> {
        self.get(choice, seed).ok().filter(|own| own.flaws.is_empty())
    }
}
