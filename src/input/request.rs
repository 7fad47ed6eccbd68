//! What a command asks to have loaded, and the files that this comes to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::inputs::Inputs;
use super::prices;
use super::scenario::{BASELINE, Scenario};
use super::source::Source;
use super::variants::{Override, Variant};
use crate::objects::{Span, Time};

/// What the command line gives. Each part overrides the scenario's.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub scenario: Option<Source>,
    pub snapshots: Vec<PathBuf>,
    pub prices: Vec<PathBuf>,
    pub trace: Vec<PathBuf>,
    pub usage: Vec<PathBuf>,
    pub node_groups: Vec<PathBuf>,
    /// Given for a backtest, which keeps to the clock. If empty, the trace's dumps are what was observed.
    pub observed: Option<Vec<Source>>,
    pub descheduler: Option<PathBuf>,
    pub scheduler_config: Option<PathBuf>,
    pub now: Option<Time>,
    pub seed: Option<u64>,
    pub duration: Option<Span>,
    pub step: Option<Span>,
    pub overrides: Vec<String>,
    /// One of the scenario's.
    pub variant: Option<String>,
    /// Further variants, laid over it in this order: from files, then those of a study or a fork.
    pub patch_files: Vec<PathBuf>,
    pub changes: Vec<Variant>,
    pub inputs: Inputs,
}

/// A request with its scenario read, and its variants' settings applied.
pub struct Resolved {
    pub request: Request,
    pub scenario: Scenario,
    /// In the order in which they are laid over the scenario.
    pub variants: Vec<Variant>,
}

impl Request {
    /// For many runs: its clones read each file once between them.
    pub fn sharing_inputs(self) -> Self {
        Self { inputs: self.inputs.shared(), ..self }
    }

    pub fn with(&self, change: Variant) -> Self {
        let mut request = self.clone();
        request.changes.push(change);
        request
    }

    /// What of it holds for each member of a fleet.
    pub(super) fn for_member(&self) -> Self {
        Self {
            snapshots: Vec::new(),
            usage: Vec::new(),
            node_groups: Vec::new(),
            overrides: Vec::new(),
            patch_files: Vec::new(),
            ..self.clone()
        }
    }

    pub(super) fn resolve(&self) -> Result<Resolved> {
        let scenario = self.scenario.as_ref().map(|source| self.inputs.parsed(source, Scenario::parse));
        let (scenario, mut variants) = (scenario.transpose()?.unwrap_or_default(), Vec::new());
        if let Some(wanted) = self.variant.as_ref().filter(|&name| name != BASELINE) {
            let known = || Vec::from_iter(scenario.variants.keys().cloned()).join(", ");
            let variant = scenario.variants.get(wanted);
            let variant =
                variant.with_context(|| format!("there is no variant {wanted}; the scenario has [{}]", known()))?;
            let file = self.scenario.as_ref().map(Source::to_string).unwrap_or_default();
            variants.push(variant.clone().unwrap_or_default().named(&format!("{file}: variants.{wanted}")));
        }
        for source in self.patch_files.iter().map(|path| Source::from(path.as_path())) {
            variants.push(self.inputs.parsed(&source, Variant::parse)?.named(&source.to_string()));
        }
        variants.extend(self.changes.iter().cloned());
        let scenario = scenario.overridden(&Override::all(&self.overrides, &variants)?)?;
        Ok(Resolved { request: self.yielding_to(&variants), scenario, variants })
    }

    /// What a variant sets would change nothing beneath a flag.
    fn yielding_to(&self, variants: &[Variant]) -> Self {
        let mut request = self.clone();
        for setting in variants.iter().flat_map(Variant::overrides) {
            match setting.path.as_str() {
                "snapshot" => request.snapshots.clear(),
                "prices" => request.prices.clear(),
                "nodeGroups" => request.node_groups.clear(),
                "usage" => request.usage.clear(),
                "trace" => request.trace.clear(),
                "descheduler.policy" => request.descheduler = None,
                "schedulerConfig" => request.scheduler_config = None,
                "now" => request.now = None,
                _ => {}
            }
        }
        request
    }
}

/// The files that the flags name, or else the scenario.
pub struct Files {
    pub snapshots: Vec<Source>,
    /// `None` is the built-in catalog.
    pub prices: Vec<Option<Source>>,
    pub trace: Vec<Source>,
    pub usage: Vec<Source>,
    pub node_groups: Vec<Source>,
    pub policy: Option<Source>,
    pub scheduler_config: Option<Source>,
}

impl Files {
    pub fn choose(request: &Request, scenario: &Scenario) -> Self {
        let of_scenario =
            |path: &Path| request.scenario.as_ref().map_or_else(|| path.into(), |file| file.neighbour(path));
        let sources = |flagged: &[PathBuf], written: &[PathBuf]| -> Vec<(bool, Source)> {
            let locate = |path: &PathBuf| if flagged.is_empty() { of_scenario(path) } else { path.as_path().into() };
            if flagged.is_empty() { written } else { flagged }
                .iter()
                .map(|path| (path == Path::new(prices::BUILT_IN), locate(path)))
                .collect()
        };
        let one = |flagged: &Option<PathBuf>, written: &Option<PathBuf>| {
            sources(flagged.as_slice(), written.as_slice()).pop().map(|it| it.1)
        };
        Self {
            snapshots: sources(&request.snapshots, scenario.snapshot.all()).into_iter().map(|it| it.1).collect(),
            prices: sources(&request.prices, scenario.prices.all())
                .into_iter()
                .map(|(built_in, file)| (!built_in).then_some(file))
                .collect(),
            trace: sources(&request.trace, scenario.trace.all()).into_iter().map(|it| it.1).collect(),
            usage: sources(&request.usage, scenario.usage.all()).into_iter().map(|(_, file)| file).collect(),
            node_groups: sources(&request.node_groups, scenario.node_groups.all())
                .into_iter()
                .map(|(_, file)| file)
                .collect(),
            policy: one(&request.descheduler, &scenario.descheduler.policy),
            scheduler_config: one(&request.scheduler_config, &scenario.scheduler_config),
        }
    }

    pub fn all(self) -> Result<Vec<Source>> {
        let mut all = Vec::new();
        for source in self.snapshots.iter().chain(&self.usage) {
            all.extend(source.files()?);
        }
        all.extend(self.prices.into_iter().chain([self.policy, self.scheduler_config]).flatten());
        all.extend(self.node_groups);
        Ok(all)
    }
}
