//! The library's whole public surface: load, run, read the outcome.

use std::fmt;
use std::path::Path;

use crate::diagnostics::Unwatched;
use crate::input::{self, Request};
use crate::sim::replay;

/// The inputs of a replay, as `sandtable run` takes them.
#[derive(Clone, Debug)]
pub struct Replay(Request);

/// What a replay cost, and how the cluster fared.
#[derive(Clone, Debug)]
pub struct Outcome {
    outcome: replay::Outcome,
    warnings: Vec<String>,
    warning_codes: Vec<String>,
}

/// The cluster at one step of a replay.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    pub seconds: f64,
    pub cost_per_hour: f64,
    pub nodes: u64,
    pub running_pods: u64,
    pub pending_pods: u64,
    pub max_skew: u64,
}

/// Bad input. Its message has the file, the place and the cause.
#[derive(Debug)]
pub struct Error(anyhow::Error);

impl Replay {
    pub fn of_scenario(path: impl AsRef<Path>) -> Self {
        Self(Request { scenario: Some(path.as_ref().into()), ..Request::default() })
    }

    pub fn of_snapshot(path: impl AsRef<Path>) -> Self {
        Self(Request { snapshots: vec![path.as_ref().into()], ..Request::default() })
    }

    /// Overrides a key of the scenario, as `--set` does: `prices`, `duration`, `karpenter.nodeStartup`.
    #[must_use]
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.0.overrides.push(format!("{key}={value}"));
        self
    }

    pub fn run(&self) -> Result<Outcome, Error> {
        let mut loaded = input::load(&self.0, &Unwatched).map_err(Error)?;
        let outcome = replay::replay(&mut loaded.simulation, loaded.duration, loaded.step, &mut []).map_err(Error)?;
        let all = loaded.warnings.iter().chain(&outcome.warnings);
        let (warnings, warning_codes) = all.map(|warning| (warning.to_string(), warning.code.to_string())).unzip();
        Ok(Outcome { outcome, warnings, warning_codes })
    }
}

impl Outcome {
    pub fn total_cost(&self) -> f64 {
        self.outcome.end.total_cost.as_f64()
    }

    /// One for each step, first and last instant included.
    pub fn samples(&self) -> impl Iterator<Item = Sample> + '_ {
        self.outcome.series.iter().map(|state| Sample {
            seconds: state.elapsed.as_seconds_f64(),
            cost_per_hour: state.cost_per_hour.as_f64(),
            nodes: state.nodes as u64,
            running_pods: state.running_pods as u64,
            pending_pods: state.pending_pods as u64,
            max_skew: state.max_skew.into(),
        })
    }

    /// All that was missing, guessed or not modelled.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The stable code of each of [`warnings`](Self::warnings), in the same order, such as `node-unpriced`.
    pub fn warning_codes(&self) -> &[String] {
        &self.warning_codes
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for Error {}
