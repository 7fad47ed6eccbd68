//! Where a run is taken up again, to ask about a moment of it.

use std::sync::Arc;

use crate::cluster::MemberId;
use crate::objects::Time;
use crate::sim::Simulation;
use crate::sim::fleet::Fleet;
use crate::study::checkpoints::Checkpoints;

#[derive(Clone)]
pub struct Past {
    pub checkpoints: Arc<Checkpoints>,
    /// The cluster that is asked about. It cannot go on without its fleet.
    pub member: Option<MemberId>,
}

impl Past {
    pub fn cluster(&self, time: Time) -> Option<Simulation> {
        self.member.and_then(|id| self.fleet(time)?.members[id].simulation.take())
    }

    /// `None` only for a fork whose change was refused, which is dropped anyway.
    pub fn fleet(&self, time: Time) -> Option<Fleet> {
        self.checkpoints.fleet_at(time).ok()
    }
}
