//! Builds a run from a request: one cluster, or Karmada's control plane and each member as a scenario of its own.

mod backdating;
mod cluster;
mod demand;
mod events;
mod fleet;
mod timing;

use std::sync::Arc;

use anyhow::{Result, ensure};

pub use self::events::inject;

use super::inputs::Dump;
use super::prices::Prices;
use super::request::{Files, Request, Resolved};
use super::source::Source;
use super::spec::{Loaded, ONE_CLUSTER_ONLY};
use crate::diagnostics::Progress;

/// A fleet, if the scenario is one or the dump is that of Karmada's control plane.
pub fn load(request: &Request, progress: &dyn Progress) -> Result<Loaded> {
    let (resolved, dump) = begin(request, progress)?;
    let is_control_plane = dump.snapshot.nodes.is_empty() && !dump.snapshot.clusters.is_empty();
    if resolved.scenario.is_fleet() || is_control_plane {
        fleet::load(resolved, &dump.snapshot, progress)
    } else {
        cluster::load(&resolved, dump, progress)
    }
}

/// The dump is taken for that of Karmada's control plane, whatever it holds.
pub fn load_fleet(request: &Request, progress: &dyn Progress) -> Result<Loaded> {
    let (resolved, dump) = begin(request, progress)?;
    fleet::load(resolved, &dump.snapshot, progress)
}

/// The prices of one cluster, with the files that were read for them. It needs no snapshot.
pub fn load_prices(request: &Request, progress: &dyn Progress) -> Result<(Arc<Prices>, Vec<Source>)> {
    let (resolved, dump) = begin(request, progress)?;
    ensure!(!resolved.scenario.is_fleet(), "{ONE_CLUSTER_ONLY}");
    let files = Files::choose(&resolved.request, &resolved.scenario);
    let prices = cluster::prices(&resolved, &files, &dump.snapshot)?;
    Ok((prices, files.all()?.into_iter().chain(request.scenario.clone()).collect()))
}

fn begin(request: &Request, progress: &dyn Progress) -> Result<(Resolved, Arc<Dump>)> {
    let resolved = request.resolve()?;
    let files = Files::choose(&resolved.request, &resolved.scenario);
    let dump = request.inputs.dump(&files.snapshots, progress)?;
    Ok((resolved, dump))
}
