//! The order in which a pass takes its pods: the largest first, then the oldest.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/queue.go`.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{PodError, movable_pods, volumes};
use crate::cluster::{ClaimId, Cluster, NodeId, PodId, ShapeId, SizeId};
use crate::controllers::karpenter::Rules;
use crate::objects::{Time, Uid};

const REMEMBERED_NODES: usize = 2048;

/// What a pass needs of a pod before its turn, in one place.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    requests: Reverse<[i64; 2]>,
    created: Time,
    pub uid: Uid,
    pub pod: PodId,
    pub shape: ShapeId,
    size: SizeId,
    pub node: Option<NodeId>,
    pub is_active: bool,
    pub has_claims: bool,
}

pub struct QueuedPod<'a> {
    pub turn: &'a Turn,
    /// Equal only for pods that take the same room on a node, with their requests and their attachments.
    pub size: u32,
    pub last_failure: Option<Requeued>,
}

pub struct Requeued {
    /// If the queue is as long when the pod comes up again, no pod was placed meanwhile and the pass ends.
    pub queue_length: usize,
    pub error: PodError,
}

/// Equal ones keep their order. Parts that are sorted already are only merged.
pub fn sort(turns: &mut [Turn]) {
    turns.sort_by(|one, other| {
        one.requests.cmp(&other.requests).then_with(|| (one.created, one.uid).cmp(&(other.created, other.uid)))
    });
}

fn sorted(cluster: &Cluster, pods: impl Iterator<Item = PodId>) -> Vec<Turn> {
    let turn = |id: PodId| {
        let (pod, shape) = (&cluster.pods[id], cluster.shape_of(id));
        Turn {
            requests: Reverse([shape.requests.cpu, shape.requests.memory]),
            created: pod.created,
            uid: pod.uid,
            pod: id,
            shape: pod.shape,
            size: shape.size,
            node: pod.node,
            is_active: pod.is_active(),
            has_claims: !pod.claims.is_empty(),
        }
    };
    let mut turns = Vec::from_iter(pods.map(turn));
    sort(&mut turns);
    turns
}

/// A cache of the pods that recent passes have sorted.
#[derive(Debug, Default)]
pub struct SortedPods {
    pending_pods: Vec<(PodId, ShapeId, Time)>,
    pending: Vec<Turn>,
    /// With the version of each node's pods.
    movable: FxHashMap<NodeId, (u64, Vec<Turn>)>,
}

/// A clone begins empty, to keep checkpoints small.
impl Clone for SortedPods {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl SortedPods {
    pub fn pending(&mut self, cluster: &Cluster, pods: &[PodId]) -> &[Turn] {
        let keyed = || pods.iter().map(|&pod| (pod, cluster.pods[pod].shape, cluster.pods[pod].created));
        if !keyed().eq(self.pending_pods.iter().copied()) || cluster.plain {
            (self.pending_pods, self.pending) = (keyed().collect(), sorted(cluster, pods.iter().copied()));
        }
        &self.pending
    }

    pub fn movable_on(&mut self, cluster: &Cluster, node: NodeId) -> &[Turn] {
        if self.movable.len() > REMEMBERED_NODES {
            self.movable.clear();
        }
        let (version, known) = (cluster.nodes[node].allocated.version, self.movable.entry(node).or_default());
        if known.0 != version || cluster.plain {
            *known = (version, sorted(cluster, movable_pods(cluster, node)));
        }
        &known.1
    }
}

pub fn queue_of<'a>(cluster: &Cluster, rules: &Rules, turns: &'a [Turn]) -> VecDeque<QueuedPod<'a>> {
    let claims_of = |turn: &Turn| if turn.has_claims { &cluster.pods[turn.pod].claims[..] } else { &[] };
    let mut namings = FxHashMap::<ClaimId, u32>::default();
    turns.iter().flat_map(claims_of).for_each(|&claim| *namings.entry(claim).or_default() += 1);
    let (mut size, mut last_size, mut last_drivers) = (0, None, SmallVec::<[_; 2]>::new());
    let sized = |turn: &'a Turn| {
        let (mut drivers, mut shares_claims) = (SmallVec::new(), false);
        for &claim in claims_of(turn) {
            shares_claims |=
                namings[&claim] > 1 || cluster.storage.claims[claim].users != u32::from(turn.node.is_some());
            drivers.push(volumes::driver(cluster, rules, claim));
        }
        size += u32::from(shares_claims || last_size != Some(turn.size) || drivers != last_drivers);
        (last_size, last_drivers) = ((!shares_claims).then_some(turn.size), drivers);
        QueuedPod { turn, size, last_failure: None }
    };
    turns.iter().map(sized).collect()
}
