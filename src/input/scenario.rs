//! The scenario file, and `--set` on top of it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arrivals::Arrivals;
use super::demand::{WrittenDemand, checked_factor};
use super::discount::Discount;
use super::events::WrittenEvent;
use super::group_change::GroupChange;
use super::hints;
use super::prices::Pricing;
use super::variants::{Override, UNSETTABLE, Variant};
use super::written_sweep::WrittenSweep;
use super::yaml::{self, Yaml};
use crate::cloud::Cloud;
use crate::controllers::autoscaler::AutoscalerSettings;
use crate::controllers::karpenter::KarpenterSettings;
use crate::objects::{Span, Sym, Time};
use crate::sim::karmada::FleetSettings;
use crate::sim::settings::{JobSettings, PodSettings, Settings, SpotLifetime, SpotSettings};

const VERSION: u32 = 1;
/// The scenario as it stands, among its variants.
pub const BASELINE: &str = "baseline";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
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
    /// Later files win; `builtin` is the list of the cluster's cloud and region.
    pub prices: Paths,
    pub trace: Paths,
    /// What pods use: PodMetrics, the output of `kubectl top pods`, a CSV or Prometheus replies.
    pub usage: Paths,
    /// Curves and factors of demand, which the pod autoscalers follow.
    pub demand: Vec<WrittenDemand>,
    /// Multiplies all demand.
    pub demand_factor: Option<f64>,
    /// A KubeSchedulerConfiguration.
    pub scheduler_config: Option<PathBuf>,
    /// When the replay begins; by default the snapshot's newest timestamp.
    pub now: Option<Time>,
    /// Breaks ties and draws arrivals.
    pub seed: u64,
    pub duration: Option<Span>,
    /// The time between rows of the series.
    pub step: Option<Span>,
    /// These two say whose prices hold. By default the snapshot tells.
    pub cloud: Option<Cloud>,
    pub region: Option<Sym>,
    /// That of the price files, such as EUR, if they do not tell it.
    pub currency: Option<Sym>,
    /// Taken off on-demand where no file gives a spot price, in place of each type's published saving.
    pub spot_discount: Option<Discount>,
    pub karpenter: KarpenterSettings,
    /// Descriptions of node groups. They turn Cluster Autoscaler on.
    pub node_groups: Paths,
    /// Other bounds or another type for a node group, by its name.
    pub groups: BTreeMap<Sym, GroupChange>,
    /// Cluster Autoscaler's flags.
    pub autoscaler: AutoscalerSettings,
    pub pods: PodSettings,
    pub jobs: JobSettings,
    pub spot: SpotSettings,
    pub descheduler: Descheduler,
    pub events: Arc<[WrittenEvent]>,
    pub arrivals: Vec<Arrivals>,
    /// Discounts, commitments and the prices of volumes.
    pub bill: Option<super::bill::Terms>,
    /// Bounds on the answer of `run`, which exits with 1 if one is missed.
    pub expect: Vec<super::expect::Expectation>,
    /// By name, for `compare` and `run --variant`.
    #[schemars(with = "std::collections::BTreeMap<String, Variant>")]
    pub variants: IndexMap<String, Option<Variant>>,
    /// The grid of `sweep`.
    pub sweep: WrittenSweep,
    pub fleet: Option<FleetSettings>,
    /// A fleet's clusters by name, each with the keys of a scenario. `snapshot` is then Karmada's control plane.
    #[schemars(with = "std::collections::BTreeMap<String, serde_json::Value>")]
    pub members: IndexMap<String, serde_json::Value>,
    /// What it was read from, with the overrides and without events and arrivals. Members of a fleet inherit from it.
    #[serde(skip)]
    pub document: Yaml,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Descheduler {
    pub policy: Option<PathBuf>,
    pub interval: Span,
}

impl Default for Descheduler {
    fn default() -> Self {
        Self { policy: None, interval: Span::minutes(2) }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "snapshot, prices, trace, usage and nodeGroups each take a path, or a list of paths")]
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

/// For editors.
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(Scenario)
}

impl Scenario {
    pub fn parse(text: &str) -> Result<Self> {
        let mut document = yaml::parse(text)?;
        ensure!(!document.is_null(), "the file is empty but for comments");
        let scenario: Self = document.read().map_err(|misfit| {
            // A later version may have keys that this one does not know, and a dump has quite other ones.
            match document.get("version").and_then(|version| version.read::<u64>().ok()) {
                _ if document.get("apiVersion").is_some() => {
                    anyhow!("this is a Kubernetes object and not a scenario; pass it with --snapshot")
                }
                Some(version) if version > VERSION.into() => unknown_version(version),
                _ => anyhow!("{misfit}{}", hints::unseen_slip(text)),
            }
        })?;
        // A day's events would be slow to read again for each override.
        UNSETTABLE.iter().for_each(|list| document.remove(list));
        Self { document, ..scenario }.checked()
    }

    fn checked(self) -> Result<Self> {
        if let Some(version) = self.version.filter(|&version| version != VERSION) {
            return Err(unknown_version(version.into()));
        }
        ensure!(self.descheduler.interval >= Span::seconds(1), "descheduler.interval: it must be 1s or more");
        if let Some(SpotLifetime::Mean(lifetime)) = self.spot.mean_lifetime {
            ensure!(lifetime >= Span::minutes(5), "spot.meanLifetime: it must be 5m or more");
        }
        let is_code = |code: Sym| code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_alphabetic());
        ensure!(self.currency.is_none_or(is_code), "currency: it must be a code of three letters, such as EUR");
        ensure!(!self.variants.contains_key(BASELINE), "variants: {BASELINE} is the name of the scenario as it stands");
        self.autoscaler.check().map_err(anyhow::Error::msg)?;
        self.demand_factor.map(checked_factor).transpose().context("demandFactor")?;
        super::expect::vet(&self.expect)?;
        Ok(self)
    }

    /// Each is checked by itself, so that a message can name the one at fault.
    pub fn overridden(mut self, overrides: &[Override]) -> Result<Self> {
        for setting in overrides {
            let Self { mut document, events, arrivals, .. } = self;
            let changed = setting.apply(&mut document).and_then(|()| document.read::<Self>()?.checked());
            self = Self { document, events, arrivals, ..changed.with_context(|| setting.origin.clone())? };
        }
        Ok(self)
    }

    /// Its values are read by the same rules as in a file.
    pub fn of_document(document: &serde_json::Value) -> Result<Self> {
        let document = Yaml::as_if_typed(document);
        let scenario: Self = document.read()?;
        Self { document, ..scenario }.checked()
    }

    /// Whether it gives a setting itself, and does not leave it to the snapshot or the default.
    pub fn sets(&self, section: &str, key: &str) -> bool {
        self.document.get(section).is_some_and(|section| section.get(key).is_some())
    }

    pub fn is_fleet(&self) -> bool {
        self.fleet.is_some() || !self.members.is_empty()
    }

    pub fn pricing(&self) -> Pricing {
        Pricing {
            cloud: self.cloud,
            region: self.region.map(|name| Sym::new(&name.to_lowercase().replace(' ', ""))),
            currency: self.currency.map(|code| Sym::new(&code.to_uppercase())),
            spot_discount: self.spot_discount,
        }
    }

    /// `seed` takes the place of its own.
    pub fn settings(&self, seed: Option<u64>) -> Settings {
        Settings {
            seed: seed.unwrap_or(self.seed),
            autoscaler: self.autoscaler.clone().into(),
            karpenter: self.karpenter,
            pods: self.pods,
            jobs: self.jobs.clone(),
            spot: self.spot,
            descheduler_interval: self.descheduler.interval,
            descheduler_schedule: None,
        }
    }
}

fn unknown_version(version: u64) -> anyhow::Error {
    anyhow!("version: this sandtable reads scenarios of version {VERSION}, not {version}")
}
