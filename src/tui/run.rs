//! One future of the cluster: the baseline, or a fork. A fleet is a run, and so is each of its members.

use std::sync::Arc;

use super::counter::Counter;
use super::recording::{Moment, Recording};
use super::work::bookmarks::Past;
use crate::diagnostics::Warning;
use crate::input::expect::Expectation;
use crate::input::{Loaded, Request, Source};
use crate::objects::{Span, Sym, Time};
use crate::report::html::run::Events;
use crate::sim::settings::Settings;
use crate::study::fleet::FinishedFleet;
use crate::study::recommend::Trial;
use crate::study::run::Finished;

/// The baseline is 0, and forks count on from there.
pub type RunId = usize;

/// What is known once the inputs are read.
pub struct Outline {
    pub description: Option<String>,
    pub warnings: Vec<Warning>,
    pub settings: Settings,
    pub pools: Vec<Sym>,
    pub files: Vec<Source>,
}

/// What is known at the end.
pub struct Report {
    pub finished: Finished,
    pub events: Events,
    pub expect: Vec<Expectation>,
    /// Of which this run is the sum, or a member.
    pub fleet: Option<Arc<FinishedFleet>>,
}

pub enum Advice {
    Unasked,
    Sought(Arc<Counter>),
    Given(Vec<Trial>),
}

pub struct Run {
    pub id: RunId,
    /// How it differs from the baseline: when, and in words.
    pub changes: Vec<(Span, String)>,
    pub request: Request,
    pub recording: Recording,
    pub moment: Moment,
    pub past: Past,
    /// Its name, if it is one of a fleet.
    pub member: Option<Sym>,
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
            settings: simulation.settings().clone(),
            pools: simulation.cluster().pools.values().map(|pool| pool.name).collect(),
            files: files.clone(),
        }
    }
}

impl Run {
    pub fn new(id: RunId, request: Request, start: Time, past: Past) -> Self {
        Self {
            id,
            request,
            recording: Recording::new(start),
            moment: Moment::new(start),
            past,
            member: None,
            outline: None,
            report: None,
            advice: Advice::Unasked,
            is_saved: true,
            changes: Vec::new(),
        }
    }

    pub fn is_fork(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn is_in_fleet(&self) -> bool {
        matches!(self.past, Past::InFleet(..))
    }

    pub fn name(&self) -> String {
        match self.member {
            Some(name) => name.to_string(),
            None if self.is_in_fleet() => "fleet".into(),
            None if self.is_fork() => format!("fork {}", self.id),
            None => "baseline".into(),
        }
    }

    pub fn changes_in_words(&self) -> String {
        Vec::from_iter(self.changes.iter().map(|(at, what)| format!("{what} at {}", at.rough()))).join("; ")
    }

    /// All so far.
    pub fn warnings(&self) -> Vec<&Warning> {
        let of_inputs = self.outline.iter().flat_map(|outline| &outline.warnings);
        match &self.report {
            Some(report) => report.finished.warnings.iter().collect(),
            None => of_inputs.chain(&self.recording.latest.warnings).collect(),
        }
    }
}
