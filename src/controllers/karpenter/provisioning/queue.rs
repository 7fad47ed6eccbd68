//! The order in which a pass takes its pods: the largest first, then the oldest.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/queue.go`.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{PodError, volumes};
use crate::cluster::{ClaimId, Cluster, PodId, ShapeId};
use crate::controllers::karpenter::Rules;
use crate::objects::{Time, Uid};

pub struct QueuedPod {
    pub pod: PodId,
    /// Equal only for pods that take the same room on a node, with their requests and their attachments.
    pub size: u32,
    pub last_failure: Option<Requeued>,
}

pub struct Requeued {
    /// If the queue is as long when the pod comes up again, no pod was placed meanwhile and the pass ends.
    pub queue_length: usize,
    pub error: PodError,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    requests: Reverse<[i64; 2]>,
    created: Time,
    uid: Uid,
    /// Among the pods as they were given.
    place: u32,
    pod: PodId,
}

fn in_order(cluster: &Cluster, pods: &[PodId], first_place: usize) -> Vec<Turn> {
    let turn = |(&id, place): (&PodId, u32)| {
        let (pod, requests) = (&cluster.pods[id], &cluster.shape_of(id).requests);
        Turn { requests: Reverse([requests.cpu, requests.memory]), created: pod.created, uid: pod.uid, place, pod: id }
    };
    let mut turns = Vec::from_iter(pods.iter().zip(first_place as u32..).map(turn));
    turns.sort_unstable();
    turns
}

/// The pending pods of the last pass, which most passes have in common.
#[derive(Clone, Debug, Default)]
pub struct Backlog {
    pods: Vec<(PodId, ShapeId)>,
    turns: Vec<Turn>,
}

impl Backlog {
    pub fn queue(&mut self, cluster: &Cluster, rules: &Rules, pending: &[PodId], bound: &[PodId]) -> VecDeque<QueuedPod> {
        let shaped = || pending.iter().map(|&pod| (pod, cluster.pods[pod].shape));
        if !shaped().eq(self.pods.iter().copied()) || cluster.plain {
            *self = Self { turns: in_order(cluster, pending, 0), pods: shaped().collect() };
        }
        let mut turns = in_order(cluster, bound, self.pods.len());
        if !self.turns.is_empty() {
            turns.extend(&self.turns);
            // This sort merges the two runs.
            turns.sort();
        }
        let mut namings = FxHashMap::<ClaimId, u32>::default();
        for &claim in turns.iter().flat_map(|turn| &cluster.pods[turn.pod].claims) {
            *namings.entry(claim).or_default() += 1;
        }
        let (mut size, mut last) = (0, None);
        let sized = |Turn { pod, .. }| {
            let claims = &cluster.pods[pod].claims;
            let is_own = |claim: &ClaimId| {
                namings[claim] == 1 && cluster.storage.claims[*claim].users == u32::from(cluster.pods[pod].node.is_some())
            };
            let drivers = SmallVec::<[_; 2]>::from_iter(claims.iter().map(|&claim| volumes::driver(cluster, rules, claim)));
            let needs = claims.iter().all(is_own).then_some((&cluster.shape_of(pod).requests, drivers));
            size += u32::from(needs.is_none() || needs != last);
            last = needs;
            QueuedPod { pod, size, last_failure: None }
        };
        turns.into_iter().map(sized).collect()
    }
}
