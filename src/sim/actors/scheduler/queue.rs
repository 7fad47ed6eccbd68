//! kube-scheduler's queue: pods to try now, pods that back off, and pods that wait for an event that could help.
//!
//! Upstream: kubernetes/kubernetes, pkg/scheduler/backend/queue/scheduling_queue.go.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

use crate::cluster::{Cluster, PodId, ShapeId};
use crate::controllers::scheduler::Plugin::*;
use crate::controllers::scheduler::{PluginSet, Profiles};
use crate::objects::{Span, Time};

pub const FREED_BY_DELETION: PluginSet = PluginSet::of(&[
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    NodeVolumeLimits,
    PodTopologySpread,
    InterPodAffinity,
    MaxPerNode,
]);
pub const BY_TOPOLOGY: PluginSet = PluginSet::of(&[PodTopologySpread, InterPodAffinity, MaxPerNode]);

/// A waiting pod is tried after this long in any case.
const LONGEST_WAIT: Span = Span::minutes(5);

#[derive(Clone, Copy, Debug)]
struct Failed {
    backoff: Span,
    at: Time,
}

#[derive(Clone, Debug)]
pub struct Queue {
    /// By priority, then by time of entry.
    active: BinaryHeap<(i32, Reverse<(Time, PodId)>)>,
    backing_off: BinaryHeap<Reverse<(Time, PodId)>>,
    waiting: BTreeMap<(PluginSet, ShapeId), Vec<PodId>>,
    flush_at: Time,
    failed: FxHashMap<PodId, Failed>,
    /// The cluster's version when a pod of each shape last failed, and what stopped it.
    last_failure: FxHashMap<ShapeId, (u64, PluginSet)>,
}

impl Default for Queue {
    fn default() -> Self {
        let (active, backing_off, waiting, failed, last_failure) = Default::default();
        Self { active, backing_off, waiting, flush_at: Time::NEVER, failed, last_failure }
    }
}

/// Whether kube-scheduler sees nothing in the pod but its shape.
fn is_like_its_shape(cluster: &Cluster, pod: PodId) -> bool {
    let pod = &cluster.pods[pod];
    pod.claims.is_empty() && pod.pinned.is_none() && pod.nominated.is_none() && !cluster.plain
}

impl Queue {
    pub fn add(&mut self, cluster: &Cluster, pod: PodId, entered: Time) {
        let shape = cluster.shape_of(pod);
        if !shape.is_gated() && !shape.is_on_fargate {
            self.active.push((shape.priority, Reverse((entered, pod))));
        }
    }

    pub fn next_time(&self, now: Time) -> Time {
        if !self.active.is_empty() {
            return now;
        }
        self.backing_off.peek().map_or(Time::NEVER, |next| next.0.0).min(self.flush_at)
    }

    pub fn pop(&mut self, cluster: &Cluster, now: Time) -> Option<PodId> {
        if self.flush_at <= now {
            self.wake(PluginSet::ALL, now);
        }
        while let Some(&Reverse((_, pod))) = self.backing_off.peek().filter(|next| next.0.0 <= now) {
            self.backing_off.pop();
            self.add(cluster, pod, self.failed.get(&pod).map_or(now, |failed| failed.at));
        }
        std::iter::from_fn(|| self.active.pop()).map(|next| next.1.0.1).find(|&pod| cluster.pods[pod].is_unbound())
    }

    pub fn known_obstacles(&self, cluster: &Cluster, pod: PodId) -> Option<PluginSet> {
        let &(version, obstacles) = self.last_failure.get(&cluster.pods[pod].shape)?;
        (version == cluster.version() && is_like_its_shape(cluster, pod)).then_some(obstacles)
    }

    pub fn remember_failure(&mut self, cluster: &Cluster, pod: PodId, obstacles: PluginSet) {
        if is_like_its_shape(cluster, pod) {
            self.last_failure.insert(cluster.pods[pod].shape, (cluster.version(), obstacles));
        }
    }

    pub fn park(&mut self, cluster: &Cluster, pod: PodId, obstacles: PluginSet, profiles: &Profiles, now: Time) {
        let backoff = self.failed.get(&pod).map_or(profiles.first_backoff, |failed| failed.backoff * 2);
        self.failed.insert(pod, Failed { backoff: backoff.min(profiles.longest_backoff), at: now });
        self.waiting.entry((obstacles, cluster.pods[pod].shape)).or_default().push(pod);
        self.flush_at = self.flush_at.min(now + LONGEST_WAIT);
    }

    pub fn forget(&mut self, pod: PodId) {
        self.failed.remove(&pod);
    }

    /// Wakes the pods that one of these plugins stopped; `ALL` wakes every pod.
    pub fn wake(&mut self, helped: PluginSet, now: Time) {
        self.wake_where(now, |obstacles, _| helped == PluginSet::ALL || obstacles.meets(helped));
    }

    /// Wakes the pods whose constraints count pods of this shape.
    pub fn wake_watchers_of(&mut self, cluster: &Cluster, moved: ShapeId, now: Time) {
        self.wake_where(now, |obstacles, waiting| {
            let shape = &cluster.shapes[waiting];
            let terms =
                shape.spreads.iter().map(|spread| &spread.term).chain(&shape.affinity).map(|term| term.selection);
            let mut counted = terms.chain(shape.default_selection).chain(shape.per_node_cap.map(|cap| cap.1));
            obstacles.meets(BY_TOPOLOGY) && counted.any(|selection| cluster.topology.selects(selection, moved))
        });
    }

    fn wake_where(&mut self, now: Time, is_helped: impl Fn(PluginSet, ShapeId) -> bool) {
        for (_, pods) in self.waiting.extract_if(.., |&(obstacles, shape), _| is_helped(obstacles, shape)) {
            let retry =
                |pod| Some(Reverse((self.failed.get(&pod).map(|failed| failed.at + failed.backoff)?.max(now), pod)));
            self.backing_off.extend(pods.into_iter().filter_map(retry));
        }
        if self.waiting.is_empty() {
            self.flush_at = Time::NEVER;
        }
    }
}
