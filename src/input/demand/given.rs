//! Lays the entries of a scenario's `demand` over what was observed.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::written::{WrittenDemand, checked_factor};
use crate::cluster::{Cluster, Scaler};
use crate::controllers::hpa::{Resource, Signal, keda, metric_key};
use crate::objects::{Quantity, Sym};
use crate::sim::script::{Factor, Target, Traffic, WorkloadScope};

fn factors(entry: &WrittenDemand) -> Result<(Option<Factor>, Option<Factor>)> {
    let steps = entry.factor.as_ref().map(|steps| steps.curve(entry.repeat, checked_factor)).transpose();
    Ok((steps.context("factor")?.map(Factor::Steps), entry.growth.map(|growth| growth.factor())))
}

/// A trigger of KEDA may go by its own name.
fn metric(name: &str, workload: Target, cluster: &Cluster) -> Sym {
    let objects = cluster.scalers.scaled_objects.values().map(|object| (Scaler::Keda(object.clone(), None), object));
    let mut own =
        objects.filter(|(own, _)| (own.namespace(), own.target().name) == (workload.namespace(), workload.name));
    let position = own.find_map(|(_, object)| object.spec.triggers.iter().position(|trigger| trigger.name == name));
    position.map_or_else(|| metric_key(name), keda::metric_name)
}

pub(super) fn add(
    entry: &WrittenDemand,
    find: &dyn Fn(Target) -> Result<Target, String>,
    cluster: &Cluster,
    traffic: &mut Traffic,
) -> Result<()> {
    let has_curves = entry.cpu.is_some() || entry.memory.is_some() || !entry.metrics.is_empty();
    let (factor, growth) = factors(entry)?;
    ensure!(has_curves || factor.is_some() || growth.is_some(), "give cpu, memory, metrics, factor or growth");
    ensure!(
        entry.container.is_none() || (has_curves && factor.is_none()),
        "container: it goes with cpu or memory alone"
    );
    let Some(name) = &entry.workload else {
        ensure!(!has_curves, "cpu, memory and metrics are totals of one workload; name it, or give a factor");
        if let Some(name) = entry.namespace.filter(|&name| cluster.workloads.values().all(|own| own.namespace != name))
        {
            bail!("namespace {name} has no workload");
        }
        let scope = entry.namespace.map_or(WorkloadScope::All, WorkloadScope::Namespace);
        traffic.factors.extend(factor.into_iter().chain(growth).map(|own| (scope, own)));
        return Ok(());
    };
    let written = Target::parse(name, entry.kind);
    let target =
        find(Target { namespace: written.namespace.or(entry.namespace), ..written }).map_err(|cause| anyhow!(cause))?;
    let spec = target.workload(cluster).and_then(|id| cluster.running_spec(&cluster.workloads[id]));
    if let Some((name, spec)) = entry.container.zip(spec) {
        ensure!(spec.all_containers().any(|own| own.name == name), "container: {target} has no container {name}");
    }
    let own = Arc::make_mut(traffic.workloads.entry(target).or_default());
    own.is_named = true;
    own.of_observed.extend(factor);
    own.of_all.extend(growth);
    let resources = [(Resource::Cpu, &entry.cpu), (Resource::Memory, &entry.memory)];
    let resources = resources
        .into_iter()
        .filter_map(|(own, steps)| Some((Signal::Resource(own, entry.container), steps.as_ref()?)));
    let metrics = entry.metrics.iter().map(|(name, steps)| (Signal::Metric(metric(name, target, cluster)), steps));
    for (signal, steps) in resources.chain(metrics) {
        let curve =
            steps.curve(entry.repeat, |amount: Quantity| Ok(amount.milli_f64())).with_context(|| signal.to_string())?;
        ensure!(own.given.insert(signal, curve).is_none(), "an earlier entry gives the {signal} of {target} too");
    }
    Ok(())
}
