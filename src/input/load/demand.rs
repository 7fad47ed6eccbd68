//! Gives a cluster's script the demand that its files and its scenario tell of.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use crate::cluster::Cluster;
use crate::diagnostics::Warning;
use crate::input::demand::{self, Demands};
use crate::input::request::{Files, Resolved};
use crate::input::source::Source;
use crate::input::usage::{self, ContainerUsage, UsageFiles, WorkloadUsage};
use crate::objects::{Snapshot, Time};
use crate::sim::script::Script;

pub struct Observations<'a> {
    pub usage: Arc<UsageFiles>,
    pub snapshot: &'a Snapshot,
    pub now: Time,
    /// That of the trace.
    pub beginning: Option<Time>,
}

/// Returns what each container has used, by the source that has watched it longest.
pub fn load(
    Resolved { request, scenario, .. }: &Resolved,
    files: &Files,
    Observations { usage, snapshot, now, beginning }: Observations,
    cluster: &Cluster,
    script: &mut Script,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<ContainerUsage>> {
    let sources = files.usage.iter().chain(&files.snapshots).chain(&files.trace);
    let of_files =
        request.inputs.read_once(sources, now.to_string(), || Ok(WorkloadUsage::of(&usage, cluster, beginning)))?;
    let of_vpas = WorkloadUsage::of_vpas(&snapshot.vpas, cluster, now);
    let of_dump = WorkloadUsage::of(&usage::of_pod_metrics(&snapshot.pod_metrics), cluster, None);
    let layers = [&of_vpas, &of_dump, &of_files];
    warnings.extend(layers.iter().flat_map(|layer| layer.warnings.clone()));
    let file = &request.scenario.as_ref().map_or("--set".into(), Source::to_string);
    let written = Demands { file, entries: &scenario.demand, factor: scenario.demand_factor };
    demand::describe(written, &layers, cluster, script)?;

    let mut containers = IndexMap::<_, ContainerUsage>::new();
    for own in layers.iter().flat_map(|layer| &layer.containers) {
        let known = containers.entry((own.workload, own.container)).or_insert_with(|| own.clone());
        let peak_memory = known.peak_memory.into_iter().chain(own.peak_memory).reduce(f64::max);
        let longest = if own.span >= known.span { own } else { &*known };
        // One sample of memory may raise a peak, and cannot stand for one.
        *known = ContainerUsage { peak_memory: longest.peak_memory.and(peak_memory), ..longest.clone() };
    }
    Ok(containers.into_values().collect())
}
