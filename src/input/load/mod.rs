//! Builds a run from a request: one cluster, or Karmada's control plane and each member as a scenario of its own.

mod backdating;
mod cluster;
mod events;
mod fleet;
mod timing;

use std::sync::Arc;

use anyhow::Result;

pub use self::events::inject;

use super::inputs::Dump;
use super::request::{Files, Request, Resolved};
use super::spec::Loaded;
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

fn begin(request: &Request, progress: &dyn Progress) -> Result<(Resolved, Arc<Dump>)> {
    let resolved = request.resolve()?;
    let files = Files::choose(&resolved.request, &resolved.scenario);
    let dump = request.inputs.dump(&files.snapshots, progress)?;
    Ok((resolved, dump))
}
