//! A request as one scenario file, which `run` takes with no flag and from any folder.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_yaml::{Mapping, Value, to_value};

use super::members::MemberEntry;
use super::request::{Files, Request, Resolved};
use super::scenario::Scenario;
use super::source::Source;
use super::variants::{Override, Variant};
use super::{export, prices, yaml};
use crate::diagnostics::Unwatched;
use crate::objects::Object;

/// Standard input or a pipe, which can be read only once.
fn is_stream(source: &Source) -> bool {
    let is_special = |path: &Path| path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    matches!(source, Source::Stdin) || source.path().is_some_and(is_special)
}

/// For a request that shares its inputs, and whose first load read these files.
pub fn ensure_repeatable(request: &Request, files: &[Source]) -> Result<()> {
    match files.iter().find(|file| is_stream(file) && !request.inputs.has(file)) {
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
        let objects = request.inputs.dump(sources, &Unwatched)?.snapshot.clone().into_objects();
        export::write(objects.iter().map(Object::to_value).map(Ok), Path::new(name), &mut bytes)?;
        Ok(self.put_beside(name, bytes))
    }

    /// `document` is where `scenario` was read from: the whole file, or a member's entry.
    fn name_files(&mut self, document: &mut Value, request: &Request, scenario: &Scenario) -> Result<()> {
        let files = Files::choose(request, scenario);
        if let Some(policy) = &files.policy {
            document["descheduler"]["policy"] = self.name(policy)?;
        }
        let prices =
            files.prices.iter().map(|file| file.as_ref().map_or(Ok(prices::BUILT_IN.into()), |it| self.name(it)));
        let named: [(_, Value); 6] = [
            ("prices", prices.collect::<Result<_>>()?),
            ("snapshot", self.snapshots(request, &files.snapshots)?),
            ("trace", self.names(&files.trace)?),
            ("usage", self.names(&files.usage)?),
            ("nodeGroups", self.names(&files.node_groups)?),
            ("schedulerConfig", files.scheduler_config.map(|file| self.name(&file)).transpose()?.unwrap_or_default()),
        ];
        let is_given = |value: &Value| !value.is_null() && value.as_sequence().is_none_or(|list| !list.is_empty());
        named.into_iter().filter(|(_, value)| is_given(value)).for_each(|(key, value)| document[key] = value);
        Ok(())
    }

    fn name_applied_files(&mut self, document: &mut Value, request: &Request) -> Result<()> {
        let events = document.get_mut("events").and_then(Value::as_sequence_mut).into_iter().flatten();
        for file in events.filter_map(|event| event.get_mut("apply")?.get_mut("file")) {
            let Some(written) = file.as_str().map(Path::new) else { continue };
            *file = self.name(&request.scenario.as_ref().unwrap_or(&Source::Stdin).neighbour(written))?;
        }
        Ok(())
    }
}

/// The files to write: the scenario at `path`, and then any data that it needs beside it.
pub fn standalone(request: &Request, description: Option<&str>, path: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let Resolved { request, scenario, variants } = &request.resolve()?;
    let text = request.scenario.as_ref().map(|source| request.inputs.text(source)).transpose()?.unwrap_or_default();
    let mut written = yaml::parse(&text)?;
    for setting in Override::all(&request.overrides, variants)? {
        setting.apply(&mut written)?;
    }
    let mut keys = Mapping::from_iter([("version".into(), 1.into())]);
    keys.extend(to_value(&written)?.as_mapping().cloned().unwrap_or_default());
    // The variants and the sweep were written for another baseline, and for another folder.
    keys.retain(|key, _| !matches!(key.as_str(), Some("variants" | "sweep")));

    let mut events = variants.iter().flat_map(Variant::patch_events).map(to_value).collect::<Result<Vec<_>, _>>()?;
    events.extend(keys.shift_remove("events").and_then(|own| own.as_sequence().cloned()).unwrap_or_default());
    for event in variants.iter().flat_map(|variant| &variant.events) {
        events.push(to_value(event)?);
    }
    let mut document = Value::from(keys);
    let of_flags = [
        ("description", to_value(description)?),
        ("now", to_value(request.now)?),
        ("seed", to_value(request.seed)?),
        ("duration", to_value(request.duration)?),
        ("step", to_value(request.step)?),
    ];
    let mut saving = Saving { path, beside: Vec::new() };
    saving.name_files(&mut document, request, scenario)?;
    for member in MemberEntry::all(scenario, &path.display().to_string())? {
        if let Some(own) = &member.scenario {
            let entry = &mut document["members"][member.name.as_str()];
            saving.name_files(entry, &request.for_member(), own)?;
            saving.name_applied_files(entry, request)?;
        }
    }
    of_flags.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(key, value)| document[key] = value);
    document["events"] = events.into();
    saving.name_applied_files(&mut document, request)?;
    Ok([(path.into(), serde_yaml::to_string(&document)?.into_bytes())].into_iter().chain(saving.beside).collect())
}
