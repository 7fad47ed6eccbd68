//! The scenario file, and `--set` on top of it.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_yaml::Value;

use super::arrivals::Arrivals;
use super::events::WrittenEvent;
use super::hints;
use super::source::Source;
use crate::controllers::karpenter::KarpenterSettings;
use crate::objects::{Span, Time, parse_scalar, scalar_schema};
use crate::sim::settings::{JobSettings, PodSettings};

const VERSION: u32 = 1;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(
    default,
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a scenario: a map with keys such as snapshot and events"
)]
pub struct Scenario {
    /// Of this format: 1.
    pub version: Option<u32>,
    pub description: Option<String>,
    /// Kubernetes objects: files or folders, relative to this file.
    pub snapshot: Paths,
    /// Later files win; `builtin` is the AWS catalog.
    pub prices: Paths,
    pub trace: Paths,
    /// A KubeSchedulerConfiguration.
    pub scheduler_config: Option<PathBuf>,
    /// When the replay begins; by default the snapshot's newest timestamp.
    pub now: Option<Time>,
    /// Breaks ties and draws arrivals.
    pub seed: u64,
    pub duration: Option<Span>,
    /// The time between rows of the series.
    pub step: Option<Span>,
    /// Taken off on-demand where no spot price is given.
    pub spot_discount: Discount,
    pub karpenter: KarpenterSettings,
    pub pods: PodSettings,
    pub jobs: JobSettings,
    pub descheduler: Descheduler,
    pub events: Vec<WrittenEvent>,
    pub arrivals: Vec<Arrivals>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Descheduler {
    pub policy: Option<PathBuf>,
    pub interval: Span,
}

impl Default for Descheduler {
    fn default() -> Self {
        Self { policy: None, interval: Span::minutes(5) }
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "snapshot, prices and trace each take a path, or a list of paths")]
pub enum Paths {
    #[default]
    None,
    One(PathBuf),
    Several(Vec<PathBuf>),
}

impl Paths {
    pub fn all(&self) -> &[PathBuf] {
        match self {
            Self::None => &[],
            Self::One(path) => std::slice::from_ref(path),
            Self::Several(paths) => paths,
        }
    }
}

/// The share taken off a price: `0.6` or `60%`.
#[derive(Clone, Copy, Debug)]
pub struct Discount(pub f64);

impl Default for Discount {
    fn default() -> Self {
        Self(0.6)
    }
}

impl<'de> Deserialize<'de> for Discount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_scalar(deserializer, "a share such as 0.6 or 60%", |text| {
            let share =
                text.strip_suffix('%').map_or(text.parse(), |percent| percent.trim().parse().map(|it: f64| it / 100.0));
            share
                .ok()
                .filter(|share| (0.0..1.0).contains(share))
                .map(Self)
                .ok_or(format!("{text:?} is not a share below 1, such as 0.6 or 60%"))
        })
    }
}

scalar_schema!(Discount, "a share such as 0.6 or 60%");

/// For editors.
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(Scenario)
}

impl Scenario {
    pub fn read(source: Option<&Source>, overrides: &[String]) -> Result<Self> {
        let Some(source) = source else { return Self::default().overridden(Value::Null, overrides) };
        let text = source.text().with_context(|| source.to_string())?;
        let text = text.trim_end().strip_suffix("\n---").unwrap_or(&text);
        let scenario = Self::parse(text).with_context(|| source.to_string())?;
        if overrides.is_empty() { Ok(scenario) } else { scenario.overridden(serde_yaml::from_str(text)?, overrides) }
    }

    fn parse(text: &str) -> Result<Self> {
        super::documents::vet(text)?;
        let scenario = serde_yaml::from_str::<Option<Self>>(text).map_err(|error| {
            // A later version may have keys that this one does not know, and a dump has quite other ones.
            let document = serde_yaml::from_str::<Value>(text).unwrap_or_default();
            match document["version"].as_u64() {
                _ if document.get("apiVersion").is_some() => {
                    anyhow!("this is a Kubernetes object and not a scenario; pass it with --snapshot")
                }
                Some(version) if version > VERSION.into() => unknown_version(version),
                _ => hints::in_yaml(error, text),
            }
        })?;
        let scenario = scenario.context("the file is empty but for comments")?;
        scenario.checked()
    }

    fn checked(self) -> Result<Self> {
        if let Some(version) = self.version.filter(|&version| version != VERSION) {
            return Err(unknown_version(version.into()));
        }
        ensure!(self.descheduler.interval >= Span::seconds(1), "descheduler.interval: it must be 1s or more");
        Ok(self)
    }

    /// `document` is what this scenario was read from.
    fn overridden(mut self, mut document: Value, overrides: &[String]) -> Result<Self> {
        // A day's events are slow to go through again, and have no dotted path.
        let lists = ["events", "arrivals"];
        let (events, arrivals) = (std::mem::take(&mut self.events), std::mem::take(&mut self.arrivals));
        document.as_mapping_mut().into_iter().for_each(|keys| lists.iter().for_each(|&list| _ = keys.remove(list)));
        for text in overrides {
            let mut set = || {
                let (path, value) = text.split_once('=').context("expected KEY=VALUE")?;
                let keys: Vec<_> = path.trim().split('.').collect();
                ensure!(!lists.contains(&keys[0]), "{} are set in the scenario's file", keys[0]);
                *slot(&mut document, &keys)? = serde_yaml::from_str(value).unwrap_or_else(|_| value.into());
                // As text, a value is read by the same rules as in the file. That text's lines mean nothing to the user.
                serde_yaml::from_str::<Self>(&serde_yaml::to_string(&document)?)
                    .map_err(|error| hints::plain(error.to_string().split(" at line ").next().unwrap_or_default()))?
                    .checked()
            };
            self = set().with_context(|| format!("--set {text}"))?;
        }
        Ok(Self { events, arrivals, ..self })
    }
}

fn unknown_version(version: u64) -> anyhow::Error {
    anyhow!("version: this sandtable reads scenarios of version {VERSION}, not {version}")
}

fn slot<'a>(document: &'a mut Value, keys: &[&str]) -> Result<&'a mut Value> {
    let Some((&key, rest)) = keys.split_first() else { return Ok(document) };
    if document.is_null() {
        *document = Value::Mapping(Default::default());
    }
    let Some(fields) = document.as_mapping_mut() else { bail!("{key} is not a setting") };
    slot(fields.entry(key.into()).or_insert(Value::Null), rest)
}
