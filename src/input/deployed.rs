//! What the snapshot's own Karpenter and descheduler are set to. It holds wherever the scenario is silent.
//!
//! Upstream: `pkg/operator/options/options.go` of kubernetes-sigs/karpenter and of aws/karpenter-provider-aws, and
//! `charts/descheduler/` of kubernetes-sigs/descheduler.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::autoscaling::FoundAutoscaler;
use super::configs;
use super::documents::programs::{DESCHEDULER, KARPENTER, TERMINATION_HANDLER, UNSEEN, options_of};
use super::scenario::Scenario;
use crate::controllers::descheduler::Policy;
use crate::controllers::karpenter::{KarpenterSettings, Version};
use crate::diagnostics::{Code, Warning};
use crate::objects::{Meta, Schedule, Snapshot, Span, Time};
use crate::sim::settings::Settings;

/// Karpenter's options and gates, and the settings that they become.
const OPTIONS: [(&str, &str); 8] = [
    ("version", "version"),
    ("batch-idle-duration", "batchIdleDuration"),
    ("batch-max-duration", "batchMaxDuration"),
    ("preference-policy", "preferencePolicy"),
    ("min-values-policy", "minValuesPolicy"),
    ("vm-memory-overhead-percent", "vmMemoryOverheadPercent"),
    ("reserved-enis", "reservedENIs"),
    ("interruption-queue", "interruptionQueue"),
];
const GATES: [(&str, &str); 3] =
    [("SpotToSpotConsolidation", "spotToSpotConsolidation"), ("NodeOverlay", "nodeOverlay"), ("Drift", "drift")];

/// A Deployment without an interval exits after each pass, and the kubelet's back-off settles at this.
const RESTART_BACKOFF: Span = Span::minutes(5);

/// What `inspect` tells of them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Controllers {
    pub karpenter: FoundKarpenter,
    pub autoscaler: Option<FoundAutoscaler>,
    pub descheduler: Option<FoundDescheduler>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundKarpenter {
    pub deployment: Option<String>,
    /// Those in force.
    pub settings: KarpenterSettings,
    /// The names of those that the Deployment gave.
    pub from_deployment: Vec<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundDescheduler {
    pub workload: String,
    pub interval: Span,
    pub schedule: Option<Schedule>,
    /// It is suspended, scaled to zero or in a dry run.
    pub is_idle: bool,
    pub has_policy: bool,
}

pub struct Deployed {
    pub settings: Settings,
    pub policy: Option<Policy>,
    pub controllers: Controllers,
    pub warnings: Vec<Warning>,
}

impl Deployed {
    /// `settings` and `policy` are the scenario's.
    pub fn read(
        snapshot: &Snapshot,
        scenario: &Scenario,
        settings: Settings,
        policy: Option<Policy>,
        now: Time,
    ) -> Self {
        let mut deployed = Self { settings, policy, controllers: Controllers::default(), warnings: Vec::new() };
        deployed.karpenter(snapshot, scenario);
        deployed.descheduler(snapshot, scenario, now);
        let karpenter = deployed.settings.karpenter;
        deployed.controllers.karpenter.settings = karpenter;
        let (version, modelled) = (karpenter.version, karpenter.version.modelled());
        if version != modelled {
            let message = format!("Karpenter {version} provisions and disrupts by the rules of {modelled} here.");
            deployed.warnings.push(Warning::new(Code::KarpenterVersionApproximated, message));
        }
        deployed
    }

    fn karpenter(&mut self, snapshot: &Snapshot, scenario: &Scenario) {
        let found = snapshot.deployments.iter().filter_map(|own| Some((own, options_of(&own.metadata, KARPENTER)?)));
        let Some((deployment, options)) = found.max_by_key(|(own, _)| own.spec.replicas != Some(0)) else { return };
        let name = full_name(&deployment.metadata);
        let mut unread = Vec::new();
        let mut stated = stated_settings(&options, &mut unread);
        let workloads = snapshot.daemon_sets.iter().chain(&snapshot.deployments);
        if workloads.into_iter().any(|workload| options_of(&workload.metadata, TERMINATION_HANDLER).is_some()) {
            stated.insert("interruptionQueue", "true");
        }
        for (key, text) in stated.into_iter().filter(|(key, _)| !scenario.sets("karpenter", key)) {
            let mut written = json!(self.settings.karpenter);
            written[key] = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
            match serde_json::from_value(written) {
                Ok(settings) => {
                    self.settings.karpenter = settings;
                    self.controllers.karpenter.from_deployment.push(key);
                }
                Err(_) => unread.push(key),
            }
        }
        if deployment.spec.replicas == Some(0) {
            unread.push("replicas: 0");
        }
        let what = format!(
            "These parts of Karpenter's Deployment {name} cannot be read or are not modelled, so the settings of karpenter hold"
        );
        self.warnings.extend(Warning::naming(Code::KarpenterOptionsIgnored, &what, unread));
        self.controllers.karpenter.deployment = Some(name);
    }

    fn descheduler(&mut self, snapshot: &Snapshot, scenario: &Scenario, now: Time) {
        let mut found = Vec::new();
        for cron in &snapshot.cron_jobs {
            let Some(options) = options_of(&cron.metadata, DESCHEDULER) else { continue };
            let zone = cron.spec.time_zone.non_empty().map(|zone| format!("TZ={zone} ")).unwrap_or_default();
            let schedule = format!("{zone}{}", cron.spec.schedule).parse::<Schedule>().ok();
            found.push(("CronJob", &cron.metadata, options, cron.spec.suspend || schedule.is_none(), schedule));
        }
        for deployment in &snapshot.deployments {
            let Some(options) = options_of(&deployment.metadata, DESCHEDULER) else { continue };
            found.push(("Deployment", &deployment.metadata, options, deployment.spec.replicas == Some(0), None));
        }
        for (_, _, options, is_idle, _) in &mut found {
            *is_idle |= options.contains_key("dry-run");
        }
        found.sort_by_key(|&(_, _, _, is_idle, _)| is_idle);
        let others = found.iter().skip(1).filter(|other| !other.3).map(|other| full_name(other.1));
        let what = "Only one descheduler is modelled, so these are left out";
        self.warnings.extend(Warning::naming(Code::DeschedulerPolicyIgnored, what, others));
        let Some((kind, metadata, options, is_idle, schedule)) = found.into_iter().next() else { return };

        let workload = format!("{kind} {}", full_name(metadata));
        if !scenario.sets("descheduler", "interval") {
            let own =
                options.get("interval").and_then(|text| text.parse().ok()).filter(|&span| span >= Span::seconds(1));
            let schedule = schedule.filter(|_| own.is_none());
            let between_firings = schedule.as_ref().and_then(|schedule| {
                let first = schedule.next_after(now)?;
                Some(schedule.next_after(first)? - first)
            });
            self.settings.descheduler_interval = own.or(between_firings).unwrap_or(RESTART_BACKOFF);
            self.settings.descheduler_schedule = schedule;
        }
        let is_open = self.policy.is_none() && !is_idle && !scenario.sets("descheduler", "policy");
        match metadata.annotations().descheduler_policy.filter(|_| is_open).map(|text| configs::policy(&text)) {
            Some(Ok(policy)) => self.policy = Some(policy),
            Some(Err(cause)) => self.warnings.push(Warning::new(
                Code::DeschedulerPolicyIgnored,
                format!("The policy of {workload} cannot be read, so it evicts nothing: {cause:#}."),
            )),
            None => {}
        }
        self.controllers.descheduler = Some(FoundDescheduler {
            workload,
            interval: self.settings.descheduler_interval,
            schedule: self.settings.descheduler_schedule.clone(),
            is_idle,
            has_policy: self.policy.is_some(),
        });
    }
}

fn full_name(metadata: &Meta) -> String {
    format!("{}/{}", metadata.namespace(), metadata.name)
}

/// By the names of the settings. `unread` gets the parts of the Deployment that may hold more.
fn stated_settings(
    options: &BTreeMap<&'static str, &'static str>,
    unread: &mut Vec<&'static str>,
) -> BTreeMap<&'static str, &'static str> {
    let mut stated = BTreeMap::new();
    let version = options.get("version").and_then(|tag| Version::of_tag(tag));
    let gates = options.get("feature-gates").copied().unwrap_or_default();
    if version.is_some_and(|version| version.modelled() == Version::V0_29) {
        unread.push("the ConfigMap karpenter-global-settings");
    } else if options.contains_key("env-from") {
        unread.push("envFrom");
    } else {
        // Karpenter's own defaults, where ours differ.
        stated.insert("interruptionQueue", "false");
        stated.extend((gates != UNSEEN).then_some(("nodeOverlay", "false")));
    }
    stated.extend(OPTIONS.iter().filter_map(|&(option, key)| Some((key, *options.get(option)?))));
    unread.extend((gates == UNSEEN).then_some("FEATURE_GATES"));
    for (gate, value) in gates.split(',').filter_map(|gate| gate.split_once('=')) {
        let is_on = ["true", "t", "1"].iter().any(|word| value.eq_ignore_ascii_case(word));
        if let Some(&(_, key)) = GATES.iter().find(|(known, _)| *known == gate) {
            stated.insert(key, if is_on { "true" } else { "false" });
        } else if is_on && gate == "NodeRepair" {
            unread.push("the gate NodeRepair");
        }
    }
    stated
}
