//! What a command asks to have loaded, and the files that this comes to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};

use super::scenario::Scenario;
use super::{Source, Variant, prices, snapshot};
use crate::diagnostics::Progress;
use crate::objects::{Snapshot, Span, Time};

/// What the command line gives. Each part overrides the scenario's.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub scenario: Option<Source>,
    pub snapshots: Vec<PathBuf>,
    pub prices: Vec<PathBuf>,
    pub trace: Vec<PathBuf>,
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
    pub recall: Recall,
}

impl Request {
    /// For many runs: its clones read each dump once between them.
    pub fn remembering(self) -> Self {
        Self { recall: Recall(self.recall.0.or_else(|| Some(Arc::default()))), ..self }
    }

    /// What a variant sets would change nothing beneath a flag.
    pub(super) fn yielding_to(&self, variants: &[Variant]) -> Self {
        let mut request = self.clone();
        for setting in variants.iter().flat_map(Variant::overrides) {
            match setting.path.as_str() {
                "snapshot" => request.snapshots.clear(),
                "prices" => request.prices.clear(),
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

/// What has been read already, if anything is remembered.
#[derive(Clone, Debug, Default)]
pub struct Recall(Option<Arc<Mutex<Remembered>>>);

#[derive(Debug, Default)]
struct Remembered {
    texts: BTreeMap<String, String>,
    snapshots: BTreeMap<String, (Arc<Snapshot>, usize)>,
}

impl Recall {
    fn or_read<T: Clone>(
        &self,
        shelf: fn(&mut Remembered) -> &mut BTreeMap<String, T>,
        key: String,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(remembered) = &self.0 else { return read() };
        let mut remembered = remembered.lock().unwrap_or_else(PoisonError::into_inner);
        let shelf = shelf(&mut remembered);
        let value = shelf.get(&key).cloned().map_or_else(read, Ok)?;
        Ok(shelf.entry(key).or_insert(value).clone())
    }

    pub(super) fn has(&self, source: &Source) -> bool {
        let (name, quoted) = (source.to_string(), format!("{:?}", source.to_string()));
        let remembered = self.0.as_ref().map(|it| it.lock().unwrap_or_else(PoisonError::into_inner));
        remembered
            .is_some_and(|it| it.texts.contains_key(&name) || it.snapshots.keys().any(|key| key.contains(&quoted)))
    }

    pub fn text(&self, source: &Source) -> Result<String> {
        self.or_read(|it| &mut it.texts, source.to_string(), || source.text().with_context(|| source.to_string()))
    }

    /// With the number of objects that came twice.
    pub(super) fn snapshot(&self, sources: &[Source], progress: &dyn Progress) -> Result<(Arc<Snapshot>, usize)> {
        self.or_read(
            |it| &mut it.snapshots,
            format!("{:?}", Vec::from_iter(sources.iter().map(Source::to_string))),
            || {
                let mut snapshot = snapshot::read(sources, progress)?;
                let repeats = snapshot.drop_repeats();
                Ok((Arc::new(snapshot), repeats))
            },
        )
    }
}

/// The files that the flags name, or else the scenario.
pub struct Files {
    pub snapshots: Vec<Source>,
    /// `None` is the built-in catalog.
    pub prices: Vec<Option<Source>>,
    pub trace: Vec<Source>,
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
            policy: one(&request.descheduler, &scenario.descheduler.policy),
            scheduler_config: one(&request.scheduler_config, &scenario.scheduler_config),
        }
    }

    pub fn all(self) -> impl Iterator<Item = Source> {
        let snapshots = self.snapshots.into_iter().flat_map(|source| source.files().unwrap_or_default());
        snapshots.chain(self.prices.into_iter().chain([self.policy, self.scheduler_config]).flatten())
    }
}
