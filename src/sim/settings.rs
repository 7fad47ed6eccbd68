//! The settings of a scenario, which `--set` overrides.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::run_once::RunOnceRule;
use crate::cluster::{Catalog, Purchase, Workload};
use crate::controllers::autoscaler::AutoscalerSettings;
use crate::controllers::karpenter::KarpenterSettings;
use crate::objects::{Schedule, Span, merge, scalar_serde};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub seed: u64,
    pub autoscaler: Arc<AutoscalerSettings>,
    pub karpenter: KarpenterSettings,
    pub pods: PodSettings,
    pub jobs: JobSettings,
    pub spot: SpotSettings,
    pub descheduler_interval: Span,
    /// That of its CronJob, which holds until an interval is set.
    pub descheduler_schedule: Option<Schedule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PodSettings {
    /// From binding to running: pulling images, starting, passing probes. By default, as each workload's pods took.
    pub startup: Option<Span>,
    /// From deletion to its end, unless its preStop hook sleeps longer or its grace period is shorter.
    pub shutdown: Span,
    /// From the making of a pod on Fargate to its node.
    pub fargate_startup: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct JobSettings {
    /// Of a Job's pod, where the snapshot has no finished one to go by.
    pub run_time: Span,
    /// By the namespace/name of a Job or CronJob, whatever the snapshot shows.
    pub run_times: BTreeMap<String, Span>,
    /// Run times of other owners' pods that run once, such as Spark's.
    pub run_once: Vec<RunOnceRule>,
    /// Whether CronJobs fire.
    pub cron: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SpotSettings {
    /// The cloud reclaims each spot node after this long, on average. By default it never does.
    pub mean_lifetime: Option<SpotLifetime>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SpotLifetime {
    Mean(Span),
    /// By each type's published rate of interruption.
    Published,
}

impl SpotLifetime {
    /// `None` if no rate is published for the type.
    pub fn of(self, bought: Purchase, catalog: &Catalog) -> Option<Span> {
        let Self::Mean(mean) = self else {
            let reclaimed = catalog.types[catalog.find(bought.instance_type?)?].terms.reclaimed_a_month?;
            return Some(Span::from_seconds_f64(730.0 * 3600.0 / -libm::log(1.0 - reclaimed)));
        };
        Some(mean)
    }
}

impl FromStr for SpotLifetime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("published") { Ok(Self::Published) } else { text.parse().map(Self::Mean) }
    }
}

impl fmt::Display for SpotLifetime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mean(mean) => mean.fmt(f),
            Self::Published => f.write_str("published"),
        }
    }
}

scalar_serde!(SpotLifetime, "a duration such as 12h, or the word published");

/// The settings that an event can change while the cluster runs, as a scenario spells them.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Tunables {
    pub autoscaler: AutoscalerSettings,
    pub karpenter: KarpenterSettings,
    pub pods: PodSettings,
    pub descheduler: DeschedulerTunables,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct DeschedulerTunables {
    pub interval: Span,
}

impl Settings {
    /// The tunables with merge patches laid over them, not yet read back.
    pub fn merged(&self, patches: &[Value]) -> serde_json::Result<Value> {
        let descheduler = DeschedulerTunables { interval: self.descheduler_interval };
        let mut document = serde_json::to_value(Tunables {
            autoscaler: (*self.autoscaler).clone(),
            karpenter: self.karpenter,
            pods: self.pods,
            descheduler,
        })?;
        patches.iter().for_each(|patch| merge(&mut document, patch));
        Ok(document)
    }

    pub fn patched(&self, patches: &[Value]) -> anyhow::Result<Self> {
        let Tunables { autoscaler, karpenter, pods, descheduler } = serde_json::from_value(self.merged(patches)?)?;
        anyhow::ensure!(karpenter.version == self.karpenter.version, "karpenter.version cannot change during a run");
        autoscaler.check().map_err(anyhow::Error::msg)?;
        let keeps_schedule = patches.iter().all(|patch| patch.get("descheduler").is_none());
        let descheduler_schedule = self.descheduler_schedule.clone().filter(|_| keeps_schedule);
        Ok(Self {
            autoscaler: autoscaler.into(),
            karpenter,
            pods,
            descheduler_interval: descheduler.interval,
            descheduler_schedule,
            ..self.clone()
        })
    }
}

impl Default for PodSettings {
    fn default() -> Self {
        Self { startup: None, shutdown: Span::seconds(30), fargate_startup: Span::minutes(1) }
    }
}

impl Default for JobSettings {
    fn default() -> Self {
        Self { run_time: Span::minutes(10), run_times: BTreeMap::new(), run_once: Vec::new(), cron: true }
    }
}

impl JobSettings {
    /// `None` where it has to be assumed.
    pub fn known_run_time(&self, job: &Workload) -> Option<Span> {
        let set = (!self.run_times.is_empty()).then(|| self.run_times.get(&job.full_name())).flatten();
        set.copied().or(job.batch.as_ref()?.run_time)
    }
}
