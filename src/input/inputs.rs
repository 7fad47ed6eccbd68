//! What has been read from files, so that many runs can be built from one reading.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};

use super::snapshot;
use super::source::Source;
use crate::diagnostics::Progress;
use crate::objects::Snapshot;

/// The objects of some files.
#[derive(Clone)]
pub struct Dump {
    pub snapshot: Snapshot,
    /// How many objects came more than once.
    pub repeats: usize,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ReadingKey {
    read_as: TypeId,
    sources: Vec<String>,
    /// Whatever else the reading depends on.
    context: String,
}

type Store = Mutex<BTreeMap<ReadingKey, Arc<dyn Any + Send + Sync>>>;

/// By default it keeps nothing, so that a single run can free a large dump as soon as its cluster is built.
#[derive(Clone, Debug, Default)]
pub struct Inputs(Option<Arc<Store>>);

impl Inputs {
    /// One that keeps what is read, for itself and its clones.
    pub fn shared(self) -> Self {
        Self(Some(self.0.unwrap_or_default()))
    }

    /// Other threads wait for the reading rather than repeat it, so `read` must not come back here.
    pub(super) fn read_once<'a, T: Any + Send + Sync>(
        &self,
        sources: impl IntoIterator<Item = &'a Source>,
        context: String,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let Some(store) = &self.0 else { return read().map(Arc::new) };
        let key = ReadingKey {
            read_as: TypeId::of::<T>(),
            sources: sources.into_iter().map(Source::to_string).collect(),
            context,
        };
        let mut store = store.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = store.get(&key).and_then(|known| known.clone().downcast().ok()) {
            return Ok(known);
        }
        let value = Arc::new(read()?);
        store.insert(key, value.clone());
        Ok(value)
    }

    /// Whether a further run can do without reading this again.
    pub(super) fn has(&self, source: &Source) -> bool {
        let store = self.0.as_ref().map(|store| store.lock().unwrap_or_else(PoisonError::into_inner));
        store.is_some_and(|store| store.keys().any(|key| key.sources.contains(&source.to_string())))
    }

    pub(super) fn text(&self, source: &Source) -> Result<Arc<String>> {
        self.read_once([source], String::new(), || source.text().with_context(|| source.to_string()))
    }

    /// A small file, by a parser that needs nothing else.
    pub(super) fn parsed<T: Any + Clone + Send + Sync>(
        &self,
        source: &Source,
        parse: fn(&str) -> Result<T>,
    ) -> Result<T> {
        let text = self.text(source)?;
        self.read_once([source], String::new(), || parse(&text).with_context(|| source.to_string()))
            .map(Arc::unwrap_or_clone)
    }

    pub(super) fn dump(&self, sources: &[Source], progress: &dyn Progress) -> Result<Arc<Dump>> {
        self.read_once(sources, String::new(), || {
            let mut snapshot = snapshot::read(sources, progress)?;
            snapshot.note_earlier_versions();
            let repeats = snapshot.drop_repeats();
            // Karmada's control plane goes by the kinds as they are.
            if snapshot.clusters.is_empty() {
                snapshot.adopt_operators_workloads();
            }
            Ok(Dump { repeats, snapshot })
        })
    }
}
