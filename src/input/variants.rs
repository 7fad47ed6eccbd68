//! A variant: what differs from the scenario. Studies and forks make their own in the same form.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::events::{Patch, WrittenEvent};
use super::limits;
use super::yaml::{self, Yaml};
use crate::objects::Span;
use crate::sim::settings::{Settings, Tunables};

/// The lists of a scenario, whose items have no dotted path.
pub const UNSETTABLE: [&str; 2] = ["events", "arrivals"];

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a variant: a map with set, patch or events")]
pub struct Variant {
    /// Settings by their dotted paths, as `--set` takes them.
    #[schemars(with = "BTreeMap<String, Value>")]
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub set: IndexMap<String, Value>,
    /// Applied at the beginning.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patch: Vec<Patch>,
    /// Beside the scenario's own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<WrittenEvent>,
    /// What a message calls it.
    #[serde(skip)]
    pub(crate) origin: String,
}

impl Variant {
    pub fn setting(path: &str, value: Value) -> Self {
        Self { set: [(path.into(), value)].into(), ..Self::default() }
    }

    pub fn patching(patch: Patch) -> Self {
        Self { patch: vec![patch], ..Self::default() }
    }

    pub fn of_events(events: impl IntoIterator<Item = WrittenEvent>) -> Self {
        Self { events: events.into_iter().collect(), ..Self::default() }
    }

    pub fn named(self, origin: &str) -> Self {
        Self { origin: origin.into(), ..self }
    }

    /// A file with one variant, or only its list of patches.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let value: Value = yaml::parse(text)?.read()?;
        Ok(Yaml::from(&if value.is_array() { json!({"patch": value}) } else { value }).read()?)
    }

    /// From the beginning of the run.
    pub fn first_change(&self) -> Span {
        let first_event = self.events.iter().map(|event| event.at).min();
        first_event.filter(|_| self.set.is_empty() && self.patch.is_empty()).unwrap_or_default()
    }

    /// Its patches as events at the beginning.
    pub(super) fn patch_events(&self) -> impl Iterator<Item = WrittenEvent> {
        self.patch.iter().map(|patch| WrittenEvent { patch: Some(patch.clone().into()), ..WrittenEvent::default() })
    }

    /// All of it as events, which can be moved to a later time.
    pub fn as_events(&self) -> Vec<WrittenEvent> {
        let set = Some(Box::new(self.set.clone())).filter(|set| !set.is_empty());
        let set = set.map(|set| WrittenEvent { set: Some(set), ..WrittenEvent::default() });
        self.patch_events().chain(set).chain(self.events.iter().cloned()).collect()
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
    new.autoscaler.check().map_err(anyhow::Error::msg).context("set")?;
    Ok(patches)
}
