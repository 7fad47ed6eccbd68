//! The demand on each workload: the scenario's curves, over a history of usage, over the HPAs' readings, over one sample.

mod audit;
mod given;
mod readings;
mod written;

use std::sync::Arc;

use anyhow::{Context, Result};

pub use self::audit::audit;
pub use self::written::{Growth, MONTH, WrittenDemand, checked_factor};
use super::usage::WorkloadUsage;
use crate::cluster::Cluster;
use crate::controllers::hpa::{Autoscaler, Signal};
use crate::sim::script::{Curve, Factor, Observed, Script, Target, Traffic, WorkloadScope};

/// What a scenario says of demand.
pub struct Demands<'a> {
    pub file: &'a str,
    pub entries: &'a [WrittenDemand],
    pub factor: Option<f64>,
}

fn lay(traffic: &mut Traffic, (workload, signal, observed): (Target, Signal, Observed)) {
    Arc::make_mut(traffic.workloads.entry(workload).or_default()).observed.insert(signal, observed);
}

/// Gives the script its traffic. Of `usage`, the later ones win.
pub fn describe(written: Demands, usage: &[&WorkloadUsage], cluster: &Cluster, script: &mut Script) -> Result<()> {
    let mut traffic = Traffic::default();
    let observed =
        |is_history| usage.iter().flat_map(|own| &own.observed).filter(move |own| own.2.is_history == is_history);
    observed(false).for_each(|own| lay(&mut traffic, own.clone()));
    for scaler in cluster.all_scalers() {
        let Some(id) = cluster.scale_target(scaler.namespace(), scaler.target()) else { continue };
        let autoscaler = Autoscaler::new(scaler);
        for (signal, observed) in readings::of(&autoscaler, id, cluster) {
            lay(&mut traffic, (Target::of(&cluster.workloads[id]), signal, observed));
        }
    }
    observed(true).for_each(|own| lay(&mut traffic, own.clone()));
    let factor = written.factor.filter(|&factor| factor != 1.0);
    traffic.factors.extend(factor.map(|factor| (WorkloadScope::All, Factor::Steps(Curve::flat(factor)))));
    if written.entries.is_empty() {
        script.traffic = traffic.into();
        return Ok(());
    }
    let find = script.finder();
    for (index, entry) in written.entries.iter().enumerate() {
        given::add(entry, &find, cluster, &mut traffic)
            .with_context(|| format!("{}: demand[{index}]", written.file))?;
    }
    script.traffic = traffic.into();
    Ok(())
}
