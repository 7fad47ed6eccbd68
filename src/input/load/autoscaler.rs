//! Whether Cluster Autoscaler runs, on which groups, and with which settings.

use anyhow::{Context, Result, anyhow};

use crate::cluster::{BoundsSource, Cluster};
use crate::controllers::autoscaler::AutoscalerSettings;
use crate::diagnostics::{Code, Warning};
use crate::input::node_groups;
use crate::input::request::{Files, Resolved};
use crate::input::yaml;
use crate::objects::{Sighting, Snapshot};

/// The scenario's, with what the snapshot and the files add.
pub fn settings(Resolved { scenario, .. }: &Resolved, files: &Files, snapshot: &Snapshot, warnings: &mut Vec<Warning>) -> AutoscalerSettings {
    let mut settings = scenario.autoscaler.clone();
    settings.enabled = settings.enabled.or(Some(!files.node_groups.is_empty()));
    let mut priorities = snapshot.sightings.iter().filter_map(|seen| if let Sighting::AutoscalerPriorities(text) = seen { Some(text) } else { None });
    if let Some(text) = priorities.next().filter(|_| !scenario.sets("autoscaler", "priorities")) {
        match yaml::parse(text).and_then(|document| Ok(document.read()?)) {
            Ok(priorities) => settings.priorities = priorities,
            Err(cause) => warnings.push(Warning::new(
                Code::AutoscalerOptionsIgnored,
                format!("The priority expander's ConfigMap cannot be read, so all groups rank alike: {cause:#}."),
            )),
        }
    }
    settings
}

pub fn describe_groups(Resolved { request, scenario, .. }: &Resolved, files: &Files, cluster: &mut Cluster) -> Result<()> {
    for file in &files.node_groups {
        for group in request.inputs.parsed(file, node_groups::parse)? {
            cluster.describe_group(&group).map_err(|cause| anyhow!("{file}: group {}: {cause}", group.name))?;
        }
    }
    for (&name, change) in &scenario.groups {
        let change = change.of_group(name, BoundsSource::Scenario).with_context(|| format!("groups.{name}"))?;
        let id = cluster.find_group(name).with_context(|| format!("groups: there is no node group {name}"))?;
        cluster.bound_group(id, change.min, change.max, change.source);
    }
    Ok(())
}
