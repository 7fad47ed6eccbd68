//! A variant: what differs from the scenario. Studies and forks make their own in the same form.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::events::{Patch, WrittenEvent};
use super::request::Recall;
use super::{Source, documents, hints};
use crate::objects::Span;
use crate::sim::settings::{Settings, Tunables};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a variant: a map with set, patch or events")]
pub struct Variant {
    /// Settings by their dotted paths, as `--set` takes them.
    #[schemars(with = "BTreeMap<String, Value>")]
    pub(super) set: IndexMap<String, Value>,
    /// Applied at the beginning.
    pub(super) patch: Vec<Patch>,
    /// Beside the scenario's own.
    pub(super) events: Vec<WrittenEvent>,
    /// What a message calls it.
    #[serde(skip)]
    pub(super) origin: String,
    /// What it was made from; nothing for one of a scenario's own.
    #[serde(skip)]
    pub(super) written: Value,
}

impl Variant {
    pub fn new(origin: &str, value: Value) -> Result<Self> {
        let value = if value.is_array() { json!({"patch": value}) } else { value };
        let variant =
            serde_path_to_error::deserialize(&value).map_err(hints::plain).with_context(|| origin.to_owned())?;
        Ok(Self { origin: origin.into(), written: value, ..variant })
    }

    /// A file with one variant, or only its list of patches.
    pub(super) fn read(source: &Source, recall: &Recall) -> Result<Self> {
        let text = recall.text(source)?;
        let value =
            documents::vet(&text).and_then(|()| serde_yaml::from_str(&text).map_err(|it| hints::in_yaml(it, &text)));
        Self::new(&source.to_string(), value.with_context(|| source.to_string())?)
    }

    pub(super) fn overrides(&self) -> impl Iterator<Item = String> {
        as_overrides(&self.set)
    }
}

fn as_overrides(set: &IndexMap<String, Value>) -> impl Iterator<Item = String> {
    set.iter().flat_map(|(key, value)| leaves(key.clone(), value)).map(|(key, value)| format!("{key}={value}"))
}

/// A section in place of a dotted path changes only the settings that it names.
fn leaves(path: String, value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, it)| leaves(format!("{path}.{key}"), it)).collect(),
        _ => vec![(path, value)],
    }
}

/// The merge patches of a `set` event, once they are known to suit the settings.
pub fn settings_patches(set: &IndexMap<String, Value>, settings: &Settings) -> Result<Vec<Value>> {
    let nested =
        |(path, value): (&String, &Value)| path.rsplit('.').fold(value.clone(), |inner, key| json!({key: inner}));
    let patches = Vec::from_iter(set.iter().map(nested));
    let new: Tunables =
        serde_path_to_error::deserialize(settings.merged(&patches)?).map_err(hints::plain).context("set")?;
    ensure!(new.karpenter.version == settings.karpenter.version, "set: karpenter.version cannot change during a run");
    ensure!(new.descheduler.interval >= Span::seconds(1), "set: descheduler.interval must be 1s or more");
    Ok(patches)
}
