//! Reasons are data until someone asks. Here they become words, with names and figures.

mod autoscaling;
mod blockers;
mod disruption;
mod provisioning;
mod scheduling;

pub use autoscaling::*;
pub use blockers::blocker;
pub use disruption::{node, obstacles, pdb_fault, pricing, saving};
pub use provisioning::{existing_refusals, failure};
pub use scheduling::{gpu_shortage, rejection};

use crate::cluster::{ClaimId, Cluster};
use crate::objects::{Sym, keys};

/// "zone" for the zone's label, "node" for the hostname's, and any other key as it is.
fn domain(key: Sym) -> &'static str {
    match keys::successor(key) {
        key if key == *keys::ZONE => "zone",
        key if key == *keys::HOSTNAME => "node",
        key => key.as_str(),
    }
}

/// A claim, and where its volume is.
fn volume(cluster: &Cluster, claim: ClaimId) -> String {
    let zones: Vec<_> = cluster.storage.zones_of(claim).into_iter().map(Sym::as_str).collect();
    let place =
        if zones.is_empty() { "is tied to other nodes".into() } else { format!("is in {}", zones.join(" or ")) };
    format!("the volume of claim {} {place}", cluster.claim_name(claim))
}
