//! A request as one scenario file, which `run` takes with no flag and from any folder.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_yaml::{Mapping, Value, to_value};

use super::request::Files;
use super::request::Request;
use super::scenario::Scenario;
use super::source::Source;
use super::variants::Override;
use super::{export, prices, yaml};
use crate::diagnostics::Unwatched;
use crate::objects::{Object, Snapshot};

/// Standard input or a pipe, which can be read only once.
fn is_stream(source: &Source) -> bool {
    let is_special = |path: &Path| path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    matches!(source, Source::Stdin) || source.path().is_some_and(is_special)
}

/// For a request that remembers, and whose first load read these files.
pub fn ensure_repeatable(request: &Request, files: &[Source]) -> Result<()> {
    match files.iter().find(|file| is_stream(file) && !request.recall.has(file)) {
        Some(pipe) => bail!("{pipe}: this has to be read again, so it must be a file and not a pipe"),
        None => Ok(()),
    }
}

struct Saving<'a> {
    path: &'a Path,
    /// The data that lies nowhere else.
    beside: Vec<(PathBuf, Vec<u8>)>,
}

impl Saving<'_> {
    fn put_beside(&mut self, name: &str, bytes: Vec<u8>) -> Value {
        let name = format!("{}-{name}", self.path.file_stem().unwrap_or_default().display());
        let path = self.path.with_file_name(&name);
        self.beside.retain(|file| file.0 != path);
        self.beside.push((path, bytes));
        name.into()
    }

    /// What lies in the scenario's folder is named from there, so that the folder can be moved.
    fn name(&mut self, source: &Source) -> Result<Value> {
        match source {
            Source::Embedded(bundle, name) => {
                let file = bundle.iter().find(|file| file.0 == name).context("no such built-in file")?;
                Ok(self.put_beside(name.rsplit('/').next().unwrap_or(name), file.1.into()))
            }
            Source::Path(path) if !is_stream(source) => {
                let real = path.canonicalize().with_context(|| source.to_string())?;
                let folder = path::absolute(self.path)?.parent().and_then(|folder| folder.canonicalize().ok());
                let within = folder.and_then(|folder| Some(Path::new(".").join(real.strip_prefix(folder).ok()?)));
                Ok(to_value(within.unwrap_or(real))?)
            }
            _ => bail!("{source}: a scenario cannot name a pipe; give this input as a file"),
        }
    }

    fn names<'s>(&mut self, sources: impl IntoIterator<Item = &'s Source>) -> Result<Value> {
        sources.into_iter().map(|source| self.name(source)).collect()
    }

    fn snapshots(&mut self, request: &Request, sources: &[Source]) -> Result<Value> {
        if !sources.iter().any(is_stream) {
            return self.names(sources);
        }
        let (name, mut bytes) = ("snapshot.json.gz", Vec::new());
        let objects = Snapshot::clone(&request.recall.snapshot(sources, &Unwatched)?.0).into_objects();
        export::write(objects.iter().map(Object::to_value), Path::new(name), &mut bytes)?;
        Ok(self.put_beside(name, bytes))
    }
}

/// The files to write: the scenario at `path`, and then any data that it needs beside it.
pub fn standalone(request: &Request, description: Option<&str>, path: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let (scenario, variants) = Scenario::read(request)?;
    let request = &request.yielding_to(&variants);
    let text = request.scenario.as_ref().map(|source| request.recall.text(source)).transpose()?.unwrap_or_default();
    let mut written = yaml::parse(&text)?;
    let named = request.variant.iter().filter_map(|name| written.get("variants")?.get(name));
    let mut layers = named.map(to_value).collect::<Result<Vec<_>, _>>()?;
    for setting in Override::all(&request.overrides, &variants)? {
        setting.apply(&mut written)?;
    }
    let mut document = to_value(&written)?;
    layers.extend(variants.iter().map(|it| to_value(&it.written)).collect::<Result<Vec<_>, _>>()?);
    let list = |of: &Value, key: &str| of[key].as_sequence().cloned().unwrap_or_default();
    let at_first = |patch| Mapping::from_iter([("at".into(), "0s".into()), ("patch".into(), patch)]).into();
    let mut events = Vec::from_iter(layers.iter().flat_map(|it| list(it, "patch")).map(at_first));
    events.extend([&document].into_iter().chain(&layers).flat_map(|it| list(it, "events")));

    let (mut saving, files) = (Saving { path, beside: Vec::new() }, Files::choose(request, &scenario));
    for file in events.iter_mut().filter_map(|event: &mut Value| event.get_mut("apply")?.get_mut("file")) {
        let Some(written) = file.as_str().map(Path::new) else { continue };
        *file = saving.name(&request.scenario.as_ref().unwrap_or(&Source::Stdin).neighbour(written))?;
    }
    if let Some(policy) = &files.policy {
        document["descheduler"]["policy"] = saving.name(policy)?;
    }
    let prices = files.prices.iter().map(|it| it.as_ref().map_or(Ok(prices::BUILT_IN.into()), |it| saving.name(it)));
    let first = [
        ("prices", prices.collect::<Result<_>>()?),
        ("snapshot", saving.snapshots(request, &files.snapshots)?),
        ("trace", saving.names(&files.trace)?),
        ("schedulerConfig", files.scheduler_config.map(|it| saving.name(&it)).transpose()?.unwrap_or_default()),
        ("description", to_value(description)?),
        ("now", to_value(request.now)?),
        ("seed", to_value(request.seed)?),
        ("duration", to_value(request.duration)?),
        ("step", to_value(request.step)?),
    ];
    let mut keys = Mapping::from_iter([("version".into(), 1.into())]);
    keys.extend(document.as_mapping().cloned().unwrap_or_default());
    let is_given = |value: &Value| !value.is_null() && value.as_sequence().is_none_or(|list| !list.is_empty());
    keys.extend(first.into_iter().filter(|it| is_given(&it.1)).map(|(key, value)| (key.into(), value)));
    // The variants and the sweep were written for another baseline, and for another folder.
    keys.retain(|key, _| !matches!(key.as_str(), Some("variants" | "sweep" | "events")));
    keys.insert("events".into(), events.into());
    Ok([(path.into(), serde_yaml::to_string(&keys)?.into_bytes())].into_iter().chain(saving.beside).collect())
}
