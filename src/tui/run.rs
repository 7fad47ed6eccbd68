//! One future of the cluster: the baseline, or a fork.

use std::sync::Arc;

use indicatif::ProgressBar;

use super::recording::{Moment, Recording};
use super::work::bookmarks::Bookmarks;
use crate::input::expect::Expectation;
use crate::input::{Loaded, Request, Source};
use crate::objects::{Span, Sym, Time};
use crate::report::html::run::Events;
use crate::sim::settings::Settings;
use crate::study::recommend::Trial;
use crate::study::run::Finished;

/// The baseline is 0, and forks count on from there.
pub type RunId = usize;

/// What is known once the inputs are read.
pub struct Outline {
    pub description: Option<String>,
    pub warnings: Vec<String>,
    pub settings: Settings,
    pub pools: Vec<Sym>,
    pub files: Vec<Source>,
}

/// What is known at the end.
pub struct Report {
    pub finished: Finished,
    pub events: Events,
    pub expect: Vec<Expectation>,
}

pub enum Advice {
    Unasked,
    Sought(ProgressBar),
    Given(Vec<Trial>),
}

pub struct Run {
    pub id: RunId,
    /// How it differs from the baseline: when, and in words.
    pub changes: Vec<(Span, String)>,
    pub request: Request,
    pub recording: Recording,
    pub moment: Moment,
    pub bookmarks: Arc<Bookmarks>,
    pub outline: Option<Outline>,
    pub report: Option<Arc<Report>>,
    pub advice: Advice,
    pub is_saved: bool,
}

impl Outline {
    pub fn of(Loaded { simulation, description, warnings, files, .. }: &Loaded) -> Self {
        Self {
            description: description.clone(),
            warnings: warnings.clone(),
            settings: simulation.settings.clone(),
            pools: simulation.cluster.pools.values().map(|pool| pool.name).collect(),
            files: files.clone(),
        }
    }
}

impl Run {
    pub fn new(id: RunId, request: Request, start: Time, changes: Vec<(Span, String)>) -> Self {
        Self {
            id,
            request,
            recording: Recording::new(start),
            moment: Moment::new(start),
            bookmarks: Arc::new(Bookmarks::new(id > 0)),
            outline: None,
            report: None,
            advice: Advice::Unasked,
            is_saved: id == 0,
            changes,
        }
    }

    pub fn is_fork(&self) -> bool {
        self.id > 0
    }

    pub fn name(&self) -> String {
        if self.is_fork() { format!("fork {}", self.id) } else { "baseline".into() }
    }

    pub fn changes_in_words(&self) -> String {
        Vec::from_iter(self.changes.iter().map(|(at, what)| format!("{what} at {}", at.rough()))).join("; ")
    }

    /// All so far.
    pub fn warnings(&self) -> Vec<&str> {
        let of_inputs = self.outline.iter().flat_map(|it| &it.warnings).map(String::as_str);
        match &self.report {
            Some(report) => report.finished.warnings.iter().map(String::as_str).collect(),
            None => of_inputs.chain(self.recording.latest.remarks.iter().map(|it| &**it)).collect(),
        }
    }
}
