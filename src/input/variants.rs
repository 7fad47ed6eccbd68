//! A variant: what differs from the scenario. Studies and forks make their own in the same form.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::events::{Patch, WrittenEvent};
use super::request::Recall;
use super::yaml::{self, Yaml};
use super::{Source, limits};
use crate::objects::Span;
use crate::sim::settings::{Settings, Tunables};

/// The lists of a scenario, whose items have no dotted path.
pub const UNSETTABLE: [&str; 2] = ["events", "arrivals"];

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
        let variant = Yaml::from(&value).read().with_context(|| origin.to_owned())?;
        Ok(Self { origin: origin.into(), written: value, ..variant })
    }

    /// A file with one variant, or only its list of patches.
    pub(super) fn read(source: &Source, recall: &Recall) -> Result<Self> {
        let text = recall.text(source)?;
        let value = yaml::parse(&text).and_then(|document| Ok(document.read()?));
        Self::new(&source.to_string(), value.with_context(|| source.to_string())?)
    }

    pub(super) fn overrides(&self) -> impl Iterator<Item = Override> {
        let settings = self.set.iter().flat_map(|(path, value)| leaves(path.clone(), value));
        settings.map(|(path, value)| Override {
            origin: format!("{}: set: {path}={value}", self.origin),
            path,
            value: Yaml::as_if_typed(value),
        })
    }
}

/// One setting, which takes the place of the scenario's.
pub struct Override {
    /// What a message calls it.
    pub origin: String,
    /// Such as `karpenter.nodeStartup`.
    pub path: String,
    pub value: Yaml,
}

impl Override {
    /// Those of `--set`, then those of the variants, which so have the last word.
    pub fn all(flags: &[String], variants: &[Variant]) -> Result<Vec<Self>> {
        let of_flag = |flag: &String| {
            let origin = format!("--set {flag}");
            let (path, value) = flag.split_once('=').context("expected KEY=VALUE").context(origin.clone())?;
            Ok(Self { origin, path: path.into(), value: yaml::parse_flag(value) })
        };
        flags.iter().map(of_flag).chain(variants.iter().flat_map(Variant::overrides).map(Ok)).collect()
    }

    pub fn apply(&self, document: &mut Yaml) -> Result<()> {
        let keys: Vec<_> = self.path.trim().split('.').collect();
        ensure!(!UNSETTABLE.contains(&keys[0]), "{} are set in the scenario's file", keys[0]);
        ensure!(keys.len() <= limits::DEPTH, limits::too_deep());
        document.set(&keys, self.value.clone())
    }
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
    let new: Tunables = Yaml::from(&settings.merged(&patches)?).read().context("set")?;
    ensure!(new.karpenter.version == settings.karpenter.version, "set: karpenter.version cannot change during a run");
    ensure!(new.descheduler.interval >= Span::seconds(1), "set: descheduler.interval must be 1s or more");
    Ok(patches)
}
