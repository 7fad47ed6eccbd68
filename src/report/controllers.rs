//! What `inspect` says of the settings of Karpenter, Cluster Autoscaler and the descheduler, and of where they come from.

use serde_json::json;

use super::text::Page;
use crate::cloud::Cloud;
use crate::controllers::autoscaler::AutoscalerSettings;
use crate::controllers::karpenter::KarpenterSettings;
use crate::diagnostics::some_of;
use crate::input::{Controllers, FoundAutoscaler, FoundDescheduler, FoundKarpenter};

pub fn render(controllers: &Controllers, has_pools: bool, cloud: Cloud, page: &mut Page) {
    if has_pools || controllers.karpenter.deployment.is_some() {
        page.say(format_args!("{}", karpenter(&controllers.karpenter, cloud)));
    }
    if let Some(found) = &controllers.autoscaler {
        page.say(autoscaler(found));
    }
    if let Some(found) = &controllers.descheduler {
        page.say(format_args!("{}", descheduler(found)));
    }
}

fn karpenter(FoundKarpenter { deployment, settings, from_deployment }: &FoundKarpenter, cloud: Cloud) -> String {
    let version = settings.version;
    let Some(deployment) = deployment else {
        let queue = match settings.interruption_queue {
            _ if !cloud.rules().spot_handling().needs_queue => "",
            Some(false) => " without an interruption queue",
            _ => " with an interruption queue",
        };
        return format!("Karpenter: its Deployment is not in the snapshot, so it is taken to be {version}{queue}.");
    };
    let (own, usual) = (json!(settings), json!(KarpenterSettings::default()));
    let unusual = from_deployment.iter().filter(|&&key| key != "version" && own[key] != usual[key]);
    let unusual = unusual.map(|&key| format!(", {key} {}", own[key].to_string().trim_matches('"')));
    let source = if from_deployment.contains(&"version") { "" } else { " by the setting" };
    format!("Karpenter: Deployment {deployment}, {version}{source}{}.", String::from_iter(unusual))
}

fn autoscaler(FoundAutoscaler { shown_by, settings, from_cluster }: &FoundAutoscaler) -> String {
    let (own, usual) = (json!(settings), json!(AutoscalerSettings::default()));
    let unusual = from_cluster.iter().filter(|&key| own[key] != usual[key]);
    let unusual = unusual.map(|key| format!(", {key} {}", own[key].to_string().trim_matches('"')));
    let source = if shown_by.is_empty() { "assumed to run".into() } else { format!("by {}", some_of(shown_by)) };
    format!("Cluster Autoscaler: {source}{}.", String::from_iter(unusual))
}

fn descheduler(FoundDescheduler { workload, interval, schedule, is_idle, has_policy }: &FoundDescheduler) -> String {
    let pace = match schedule {
        _ if !has_policy && *is_idle => "suspended, scaled to zero or in a dry run".into(),
        _ if !has_policy => "without a policy".into(),
        Some(schedule) => format!("on the schedule {schedule}"),
        None => format!("every {interval}"),
    };
    format!("Descheduler: {workload}, {pace}.")
}
