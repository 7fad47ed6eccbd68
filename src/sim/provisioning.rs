//! When Karpenter provisions: a batch after new pods, and another pass every ten seconds while any wait.

use super::Simulation;
use super::journal::Origin;
use crate::cluster::NodeId;
use crate::controllers::karpenter::provisioning::{PackingRequest, pending_pods};
use crate::objects::{Span, Time};

const BATCH_IDLE: Span = Span::seconds(1);
const BATCH_LONGEST: Span = Span::seconds(10);
const RETRY: Span = Span::seconds(10);
const NOMINATION: Span = Span::seconds(20);

#[derive(Clone, Copy, Debug)]
enum Phase {
    Idle,
    Batching {
        opened: Time,
    },
    /// The last pass did nothing, and nor will another before the cluster changes.
    Dormant {
        since: Time,
        version: u64,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Batcher {
    phase: Phase,
    pub next: Time,
}

impl Default for Batcher {
    fn default() -> Self {
        Self { phase: Phase::Idle, next: Time::NEVER }
    }
}

impl Batcher {
    pub fn trigger(&mut self, now: Time) {
        let opened = if let Phase::Batching { opened } = self.phase { opened } else { now };
        *self = Self { phase: Phase::Batching { opened }, next: (now + BATCH_IDLE).min(opened + BATCH_LONGEST) };
    }

    /// A pass comes first at its instant, so it is the next one that sees a change.
    pub fn notice(&mut self, current_version: u64, now: Time) {
        if let Phase::Dormant { since, version } = self.phase
            && version != current_version
        {
            *self = Self { phase: Phase::Idle, next: since.next_tick(RETRY, now + Span::micros(1)) };
        }
    }
}

impl Simulation {
    pub(super) fn provision(&mut self) {
        let version = self.cluster.version;
        let packing = self.planner.pack(&self.cluster, &PackingRequest::default());
        self.nominate(&packing.destinations());
        for planned in &packing.planned {
            if let Some(launch) = self.planner.launch(&self.cluster, planned) {
                self.launch(&launch, Origin::Provisioned(planned.pods.len() as u32));
            }
        }
        self.batcher = match () {
            () if pending_pods(&self.cluster).next().is_none() && self.cluster.departing.is_empty() => {
                Batcher::default()
            }
            () if version == self.cluster.version && !self.cluster.plain => {
                Batcher { phase: Phase::Dormant { since: self.now, version }, next: Time::NEVER }
            }
            () => Batcher { phase: Phase::Idle, next: self.now + RETRY },
        };
    }

    pub(super) fn nominate(&mut self, nodes: &[NodeId]) {
        for &node in nodes {
            if self.cluster.nodes[node].is_staying() {
                self.cluster.nominate_node(node, self.now + NOMINATION);
            }
        }
    }
}
