//! Whether a dump shows Cluster Autoscaler, and what it is set to. That holds wherever the scenario is silent.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/config/flags/flags.go`. AKS's defaults are from its guide to the
//! autoscaler's profile.

use serde::Serialize;
use serde_json::{Value, json};

use super::bounds;
use super::status::Status;
use crate::cloud::billing::ManagedService;
use crate::controllers::autoscaler::AutoscalerSettings;
use crate::diagnostics::{Code, Warning, some_of};
use crate::input::documents::programs::{AUTOSCALER, options_of, runs};
use crate::input::scenario::Scenario;
use crate::objects::{Snapshot, Span, keys};
use crate::sim::underway::Underway;

const OF_AKS: [(&str, &str); 4] = [
    ("expander", "random"),
    ("skipNodesWithLocalStorage", "false"),
    ("scaleDownDelayAfterDelete", "10s"),
    ("enforceNodeGroupMinSize", "true"),
];
const OF_GKE: [(&str, &str); 2] = [("expander", "price"), ("skipNodesWithLocalStorage", "false")];
/// The first release with today's default expander, and whose old pods of kube-system hold no node.
const TODAYS_DEFAULTS: u32 = 33;
const PACKING_SCHEDULER: &str = "gke.io/optimize-utilization-scheduler";

/// What `inspect` tells of it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundAutoscaler {
    /// What shows that it runs. There is nothing if that is assumed.
    pub shown_by: Vec<String>,
    /// Those in force. They hold from when an event turns it on, if it does not run.
    pub settings: AutoscalerSettings,
    /// The names of those that its Deployment or the cloud's defaults gave.
    pub from_cluster: Vec<String>,
}

fn marks(snapshot: &Snapshot) -> Vec<String> {
    let mut taints = snapshot.nodes.iter().flat_map(|node| &node.spec.taints);
    let mut annotations = snapshot.nodes.iter().map(|node| node.metadata.annotations());
    let signs = [
        (snapshot.pods.iter().any(|pod| runs(&pod.spec, AUTOSCALER)), "its pods"),
        (Status::of(snapshot).is_some(), "its status ConfigMap"),
        (taints.any(|taint| [*keys::DELETION_CANDIDATE, *keys::TO_BE_DELETED].contains(&taint.key)), "its taints"),
        (annotations.any(|own| own.scale_down_disabled.or(own.group_max).is_some()), "its annotations"),
    ];
    signs.into_iter().filter(|&(is_seen, _)| is_seen).map(|(_, sign)| sign.into()).collect()
}

pub fn find(
    snapshot: &Snapshot,
    scenario: &Scenario,
    has_files: bool,
    saved: &Underway,
    warnings: &mut Vec<Warning>,
) -> FoundAutoscaler {
    let deployments = snapshot.deployments.iter().filter_map(|own| Some((own, options_of(&own.metadata, AUTOSCALER)?)));
    let deployment = deployments.max_by_key(|(own, _)| own.spec.replicas != Some(0));
    let service = saved.managed_by.or_else(|| ManagedService::of(snapshot));
    let hidden = service.filter(|&service| service != ManagedService::Eks && deployment.is_none());
    let mut shown_by = match &deployment {
        _ if !saved.groups.is_empty() => Vec::from_iter(saved.autoscaler.as_ref().map(|_| "the saved snapshot".into())),
        Some((own, _)) if own.spec.replicas == Some(0) => Vec::new(),
        Some((own, _)) => vec![format!("the Deployment {}/{}", own.metadata.namespace(), own.metadata.name)],
        None => marks(snapshot),
    };
    let lacks_flags = !shown_by.is_empty() && deployment.is_none() && hidden.is_none() && saved.groups.is_empty();
    shown_by.extend(has_files.then(|| "the file of node groups".into()));
    shown_by.extend((scenario.autoscaler.enabled == Some(true)).then(|| "the setting".into()));
    // AKS does not run it beside node auto-provisioning.
    let may_be_hidden = shown_by.is_empty() && hidden.is_some() && snapshot.pools.is_empty() && saved.groups.is_empty();
    // A dump of the nodes alone asks what these cost, and not how soon they would go if they were empty.
    let lacks_pods = snapshot.pods.is_empty() && snapshot.deployments.is_empty() && snapshot.stateful_sets.is_empty();
    let is_idle = lacks_pods && scenario.arrivals.is_empty() && scenario.trace.all().is_empty();
    let is_assumed = may_be_hidden && !is_idle;
    let mut settings = scenario.autoscaler.clone();
    settings.enabled = settings.enabled.or(Some(is_assumed || !shown_by.is_empty()));
    let (mut found, mut own) = (FoundAutoscaler { shown_by, settings, from_cluster: Vec::new() }, Vec::new());

    let options = deployment.map(|(_, options)| options).unwrap_or_default();
    let minor = options.get("version").and_then(|version| version.strip_prefix("v1.")?.parse::<u32>().ok());
    let never = Span::LONGEST.to_string();
    let defaults = match hidden {
        Some(ManagedService::Aks) => &OF_AKS[..],
        Some(_) => &OF_GKE,
        None if minor.is_some_and(|minor| minor < TODAYS_DEFAULTS) => {
            &[("expander", "random"), ("blockingSystemPodDistruptionTimeout", &never)]
        }
        None => &[],
    };
    defaults.iter().for_each(|(key, text)| _ = found.take(scenario, key, text));
    let flags = options.iter().filter(|(flag, _)| !["version", "nodes", "node-group-auto-discovery"].contains(flag));
    let unread = Vec::from_iter(
        flags
            .filter(|(flag, text)| !found.take(scenario, &AutoscalerSettings::key_of(flag), text))
            .map(|(flag, _)| format!("--{flag}")),
    );
    own.extend(Warning::naming(
        Code::AutoscalerOptionsIgnored,
        "These flags of Cluster Autoscaler cannot be read or are not modelled",
        unread,
    ));
    match bounds::priorities(snapshot) {
        _ if scenario.sets("autoscaler", "priorities") => {}
        Ok(priorities) => {
            found.settings.priorities = saved.autoscaler.as_ref().map_or(priorities, |saved| saved.priorities.clone())
        }
        Err(cause) => own.push(Warning::new(
            Code::AutoscalerOptionsIgnored,
            format!("The priority expander's ConfigMap cannot be read, so all groups rank alike: {cause:#}."),
        )),
    }

    let turn_off = "If it does not, give --set autoscaler.enabled=false.";
    if let Some(service) = hidden.filter(|_| is_assumed) {
        let message = format!(
            "Cluster Autoscaler is assumed to run, as {} hides it in the control plane. {turn_off}",
            service.name()
        );
        own.push(Warning::new(Code::AutoscalerAssumed, message));
    } else if lacks_flags && !has_files {
        let signs = some_of(&found.shown_by);
        let message = format!(
            "Cluster Autoscaler runs here, by {signs}, and its flags are assumed to be the defaults. {turn_off}"
        );
        own.push(Warning::new(Code::AutoscalerAssumed, message));
    }
    own.extend((hidden == Some(ManagedService::Gke)).then(|| of_gke(snapshot)));
    warnings.extend(own.into_iter().filter(|_| found.settings.is_on()));
    found
}

fn of_gke(snapshot: &Snapshot) -> Warning {
    let packs = snapshot.pods.iter().any(|pod| pod.spec.scheduler_name == PACKING_SCHEDULER);
    let profile = if packs { " Its profile optimize-utilization removes nodes sooner than this." } else { "" };
    let message = "GKE's autoscaler is a private fork. It is approximated by Cluster Autoscaler with the price expander and each pool's zones kept even.";
    Warning::new(Code::AutoscalerApproximated, format!("{message}{profile}"))
}

impl FoundAutoscaler {
    /// Returns whether there is such a setting, and the text suits it.
    fn take(&mut self, scenario: &Scenario, key: &str, text: &str) -> bool {
        if scenario.sets("autoscaler", key) {
            return true;
        }
        let mut written = json!(self.settings);
        written[key] = match written[key] {
            Value::Array(_) => text.split(',').collect(),
            Value::Bool(_) => ["true", "t", "1"].contains(&text.to_lowercase().as_str()).into(),
            _ => serde_json::from_str(text).unwrap_or_else(|_| Value::from(text)),
        };
        let Some(settings) =
            serde_json::from_value(written).ok().filter(|new: &AutoscalerSettings| new.check().is_ok())
        else {
            return false;
        };
        self.settings = settings;
        self.from_cluster.retain(|earlier| earlier != key);
        self.from_cluster.push(key.into());
        true
    }
}
