//! Reads snapshots and manifests.

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;

use super::documents::{self, Item};
use super::limits;
use super::source::Source;
use crate::objects::{Object, Snapshot, Sym};

pub fn read(sources: &[Source], progress: &ProgressBar) -> Result<Snapshot> {
    let mut snapshot = Snapshot::default();
    for source in sources {
        for file in source.files()? {
            let documents =
                file.open(progress).and_then(|bytes| documents::read(bytes, &mut |item| add(&mut snapshot, item)));
            ensure!(documents.with_context(|| file.to_string())? > 0, "{file}: the file is empty");
        }
    }
    if !sources.is_empty() {
        let names = sources.iter().map(Source::to_string).collect::<Vec<_>>().join(", ");
        let kinds = snapshot.kinds.keys().map(|kind| kind.as_str()).collect::<Vec<_>>().join(", ");
        ensure!(!kinds.is_empty(), "{names}: there is no object in it");
        ensure!(
            snapshot.metadata().next().is_some(),
            "{names}: it holds only {kinds}, and sandtable reads {}",
            Object::KINDS.join(", ")
        );
    }
    Ok(snapshot)
}

pub fn add(snapshot: &mut Snapshot, Item { kind, object }: Item) -> Result<()> {
    let count = snapshot.kinds.entry(kind).or_default();
    *count += 1;
    ensure!(*count <= limits::OBJECTS, "there are over {} objects of kind {kind}, which is the limit", limits::OBJECTS);
    object.into_iter().for_each(|object| snapshot.push(object));
    Ok(())
}

/// The kinds that the input held and nothing reads.
pub fn unread_kinds(snapshot: &Snapshot) -> impl Iterator<Item = (Sym, u64)> {
    snapshot.kinds.iter().filter(|(kind, _)| !Object::is_read(kind)).map(|(&kind, &count)| (kind, count))
}
