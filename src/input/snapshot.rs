//! Reads snapshots and manifests.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

use super::documents::{self, InputObject, WatchEvent};
use super::source::Source;
use super::{autoscaling, limits};
use crate::diagnostics::{Progress, Task};
use crate::objects::{Object, Sighting, Snapshot, Sym};

pub fn read(sources: &[Source], progress: &dyn Progress) -> Result<Snapshot> {
    let files = sources.iter().map(Source::files).collect::<Result<Vec<_>>>()?;
    progress.begin(Task::Reading, files.iter().flatten().map(Source::size).sum());
    read_further(sources, progress)
}

/// The objects of a snapshot, by themselves. They carry what its ConfigMaps said.
pub fn objects(sources: &[Source], progress: &dyn Progress) -> Result<Vec<Object>> {
    let mut snapshot = read(sources, progress)?;
    snapshot.drop_repeats();
    autoscaling::mark_nodes(&mut snapshot);
    Ok(snapshot.into_objects())
}

/// As one part of a reading whose length `progress` has been told.
pub fn read_further(sources: &[Source], progress: &dyn Progress) -> Result<Snapshot> {
    let mut snapshot = Snapshot::default();
    for source in sources {
        for file in source.files()? {
            let mut watch = WatchedObjects::default();
            let mut take = |mut item: InputObject| match item.watched.take() {
                Some(watched) => watch.note(&watched, item),
                None => add(&mut snapshot, item),
            };
            let documents = file.open_output(progress).and_then(|bytes| documents::read(bytes, &mut take));
            ensure!(documents.with_context(|| file.to_string())? > 0, "{file}: the file is empty");
            watch.finish(&mut snapshot).with_context(|| file.to_string())?;
        }
    }
    if !sources.is_empty() {
        let names = sources.iter().map(Source::to_string).collect::<Vec<_>>().join(", ");
        let kinds = snapshot.kinds.keys().map(|kind| kind.as_str()).collect::<Vec<_>>().join(", ");
        let is_empty = snapshot.metadata().next().is_none();
        let saw = |sighting| is_empty && snapshot.sightings.contains(&sighting);
        ensure!(
            !saw(Sighting::WatchEvents),
            "{names}: no object is left at the end of the watch: all that it adds, it deletes"
        );
        let hint = if snapshot.has_descheduler_policy() { "; pass a policy with --descheduler" } else { "" };
        ensure!(!kinds.is_empty(), "{names}: there is no object in it");
        ensure!(!is_empty, "{names}: it holds only {kinds}, and sandtable reads {}{hint}", Object::KINDS.join(", "));
    }
    documents::programs::attach_policies(&mut snapshot);
    Ok(snapshot)
}

/// The last state of each object of a watch, by kind, namespace and name; `None` once it is deleted.
#[derive(Default)]
struct WatchedObjects(IndexMap<[Sym; 3], Option<InputObject>>);

impl WatchedObjects {
    fn note(&mut self, watched: &WatchEvent, item: InputObject) -> Result<()> {
        self.0.insert([item.kind, watched.namespace, watched.name], (!watched.is_deleted).then_some(item));
        ensure!(self.0.len() as u64 <= limits::OBJECTS, "the watch is over the limit of {} objects", limits::OBJECTS);
        Ok(())
    }

    /// A watch also changes and deletes what an earlier list held.
    fn finish(self, snapshot: &mut Snapshot) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        snapshot.sightings.insert(Sighting::WatchEvents);
        let mut kinds = std::mem::take(&mut snapshot.kinds);
        snapshot.retain(|kind, meta| {
            let is_watched = self.0.contains_key(&[Sym::new(kind), meta.namespace(), meta.sym()]);
            kinds.entry(Sym::new(kind)).and_modify(|count| *count = count.saturating_sub(is_watched.into()));
            !is_watched
        });
        kinds.retain(|_, count| *count > 0);
        snapshot.kinds = kinds;
        self.0.into_values().flatten().try_for_each(|item| add(snapshot, item))
    }
}

pub fn add(snapshot: &mut Snapshot, InputObject { kind, mut object, sighting, .. }: InputObject) -> Result<()> {
    if let Some(Sighting::PolicyConfigMap { namespace, name, .. }) = sighting {
        snapshot.sightings.retain(|seen| {
            !matches!(*seen, Sighting::PolicyConfigMap { namespace: within, name: earlier, .. } if (within, earlier) == (namespace, name))
        });
    }
    snapshot.sightings.extend(sighting);
    let count = snapshot.kinds.entry(kind).or_default();
    *count += 1;
    ensure!(*count <= limits::OBJECTS, "there are over {} objects of kind {kind}, which is the limit", limits::OBJECTS);
    if let (Some(Object::Pod(pod)), Some(last)) = (&mut object, snapshot.pods.last()) {
        pod.share_parts_with(last);
    }
    object.into_iter().for_each(|object| snapshot.push(object));
    Ok(())
}

/// The kinds that the input held and nothing reads.
pub fn unread_kinds(snapshot: &Snapshot) -> impl Iterator<Item = (Sym, u64)> {
    snapshot.kinds.iter().filter(|(kind, _)| !Object::is_read(kind)).map(|(&kind, &count)| (kind, count))
}
