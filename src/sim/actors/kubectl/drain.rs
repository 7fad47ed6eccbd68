//! `kubectl drain`: one node after another, each until its last pod is gone.
//!
//! Upstream: kubernetes/kubectl, pkg/cmd/drain/drain.go and pkg/drain/drain.go.

use std::collections::VecDeque;

use crate::cluster::{NodeId, Phase, PodId, Role};
use crate::objects::{Span, Time};
use crate::sim::journal::PodCause;
use crate::sim::world::World;

/// The wait after a PDB has refused an eviction.
const RETRY: Span = Span::seconds(5);

/// One command. PDBs hold it up, and `do-not-disrupt` does not. Its nodes stay, cordoned, until something removes them.
#[derive(Clone, Debug)]
pub struct Drain {
    /// The first is being drained.
    pub nodes: VecDeque<NodeId>,
    /// The pods that the first had when its turn came. It does not wait for those that come later.
    pods: Option<Vec<PodId>>,
    pub due: Time,
}

impl Drain {
    pub fn new(mut nodes: Vec<NodeId>, world: &World) -> Self {
        nodes.sort_by_key(|&node| world.cluster.nodes[node].name);
        Self { nodes: nodes.into(), pods: None, due: world.now }
    }

    pub fn note_removal(&mut self, pod: PodId, now: Time) {
        let Some(pods) = &mut self.pods else { return };
        pods.retain(|&other| other != pod);
        if pods.is_empty() {
            self.due = now;
        }
    }

    /// An uncordon calls off the drain of that node.
    pub fn leave_out(&mut self, node: NodeId, now: Time) {
        if self.nodes.front() == Some(&node) {
            (self.pods, self.due) = (None, now);
        }
        self.nodes.retain(|&other| other != node);
    }

    pub fn go_on(&mut self, world: &mut World) {
        let Some(&node) = self.nodes.front() else { return };
        if self.pods.is_none() {
            world.delete_finished_pods_on(node);
        }
        let cluster = &world.cluster;
        let pods = self.pods.get_or_insert_with(|| cluster.nodes[node].allocated.pods.clone());
        pods.retain(|&pod| cluster.pods[pod].phase != Phase::Gone && cluster.shape_of(pod).role == Role::Ordinary);
        if pods.is_empty() {
            self.nodes.pop_front();
            self.pods = None;
        } else {
            let was_refused = world.evict(pods, PodCause::Evacuated).is_err();
            self.due = if was_refused { world.now + RETRY } else { Time::NEVER };
        }
    }
}
