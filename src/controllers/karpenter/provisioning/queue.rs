//! The order in which a pass takes its pods: the largest first, then the oldest.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/queue.go`.

use std::cmp::{Ordering, Reverse};
use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{PodError, movable_pods, volumes};
use crate::cluster::{ClaimId, Cluster, NodeId, PodId, ShapeId, SizeId};
use crate::controllers::karpenter::Rules;
use crate::objects::{Sym, Time, Uid};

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
    /// The drivers of its claims, unless another pod may have brought one of those to a node.
    pub new_attachments: SmallVec<[Sym; 2]>,
}

struct Requeued<'a> {
    turn: &'a Turn,
    /// If the queue is as long when the pod comes up again, no pod was placed meanwhile and the pass ends.
    queue_length: usize,
    error: PodError,
}

/// It looks at a pod only in its turn, as most trials end after a few.
pub struct Queue<'a> {
    cluster: &'a Cluster,
    rules: &'a Rules,
    untried: &'a [Turn],
    requeued: VecDeque<Requeued<'a>>,
    /// The pod that has named each claim so far, or `None` if several have.
    namers: FxHashMap<ClaimId, Option<PodId>>,
    size: u32,
    last_size: Option<(SizeId, SmallVec<[Sym; 2]>)>,
}

impl<'a> Queue<'a> {
    pub fn new(cluster: &'a Cluster, rules: &'a Rules, untried: &'a [Turn]) -> Self {
        let (requeued, namers) = Default::default();
        Self { cluster, rules, untried, requeued, namers, size: 0, last_size: None }
    }

    pub fn pop(&mut self) -> Option<QueuedPod<'a>> {
        let length = self.requeued.len();
        let again = || Some(self.requeued.pop_front_if(|next| next.queue_length != length)?.turn);
        let turn = self.untried.split_off_first().or_else(again)?;
        let (mut drivers, mut shares_claims) = (SmallVec::new(), false);
        for &claim in if turn.has_claims { &self.cluster.pods[turn.pod].claims[..] } else { &[] } {
            let namer = self.namers.entry(claim).or_insert(Some(turn.pod));
            namer.take_if(|first| *first != turn.pod);
            let is_in_use = self.cluster.storage.claims[claim].users != u32::from(turn.node.is_some());
            shares_claims |= namer.is_none() || is_in_use;
            drivers.extend(volumes::driver(self.cluster, self.rules, claim));
        }
        if shares_claims {
            drivers.clear();
            (self.size, self.last_size) = (self.size + 1, None);
        } else if self.last_size.as_ref().is_none_or(|last| last.0 != turn.size || last.1 != drivers) {
            (self.size, self.last_size) = (self.size + 1, Some((turn.size, SmallVec::from_slice(&drivers))));
        }
        Some(QueuedPod { turn, size: self.size, new_attachments: drivers })
    }

    pub fn requeue(&mut self, turn: &'a Turn, error: PodError) {
        let queue_length = self.untried.len() + self.requeued.len() + 1;
        self.requeued.push_back(Requeued { turn, queue_length, error });
    }

    pub fn into_failures(self) -> Vec<(PodId, PodError)> {
        self.requeued.into_iter().map(|left| (left.turn.pod, left.error)).collect()
    }
}

impl Turn {
    #[inline]
    fn order(&self, other: &Self) -> Ordering {
        self.requests.cmp(&other.requests).then_with(|| (self.created, self.uid).cmp(&(other.created, other.uid)))
    }
}

/// Equal ones keep their order. Parts that are sorted already are only merged.
pub fn sort(turns: &mut [Turn]) {
    turns.sort_by(Turn::order);
}

/// Of equal ones, those of `first` come first.
pub fn merged(mut first: &[Turn], second: &[Turn]) -> Vec<Turn> {
    let mut turns = Vec::with_capacity(first.len() + second.len());
    for turn in second {
        let before;
        (before, first) = first.split_at(first.iter().take_while(|own| own.order(turn).is_le()).count());
        turns.extend_from_slice(before);
        turns.push(*turn);
    }
    turns.extend_from_slice(first);
    turns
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

/// What every pass has to place, whatever its candidates: the pending pods and those of departing nodes.
#[derive(Debug)]
pub struct Backlog {
    /// The cluster's version and digest.
    pub state: [u64; 2],
    pub holds: Range<Time>,
    pub turns: Vec<Turn>,
    /// The pending pods that Karpenter ignores.
    pub refused: Vec<(PodId, PodError)>,
}

/// A cache of the pods that recent passes have sorted.
#[derive(Debug, Default)]
pub struct SortedPods {
    pending_pods: Vec<(PodId, ShapeId, Time)>,
    pending: Vec<Turn>,
    /// With the version of each node's pods.
    movable: FxHashMap<NodeId, (u64, Vec<Turn>)>,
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
