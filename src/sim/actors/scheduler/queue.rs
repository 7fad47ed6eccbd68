//! kube-scheduler's queue: pods to try now, pods that back off, and pods that wait for an event that could help.
//!
//! Upstream: kubernetes/kubernetes, pkg/scheduler/backend/queue/scheduling_queue.go.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use rustc_hash::FxHashMap;

use crate::cluster::{Cluster, PodId, SelectionId, ShapeId};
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
    /// Woken after their back-off had passed.
    woken: Vec<PodId>,
    waiting: BTreeMap<PluginSet, BTreeMap<ShapeId, Vec<PodId>>>,
    /// Those of `waiting` whose constraints count the pods of a selection, and some that have been woken.
    watchers: FxHashMap<SelectionId, BTreeSet<(PluginSet, ShapeId)>>,
    flush_at: Time,
    failed: FxHashMap<PodId, Failed>,
    /// The cluster's version when a pod of each shape last failed, and what stopped it.
    last_failure: FxHashMap<ShapeId, (u64, PluginSet)>,
}

impl Default for Queue {
    fn default() -> Self {
        let (active, backing_off, woken, waiting, watchers, failed, last_failure) = Default::default();
        Self { active, backing_off, woken, waiting, watchers, flush_at: Time::NEVER, failed, last_failure }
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
        if !self.active.is_empty() || !self.woken.is_empty() {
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
            self.woken.push(pod);
        }
        for pod in std::mem::take(&mut self.woken) {
            self.add(cluster, pod, self.failed.get(&pod).map_or(now, |failed| failed.at));
        }
        std::iter::from_fn(|| self.active.pop()).map(|next| next.1.0.1).find(|&pod| cluster.pods[pod].is_unbound())
    }

    pub fn known_obstacles(&self, cluster: &Cluster, pod: PodId) -> Option<PluginSet> {
        let &(version, obstacles) = self.last_failure.get(&cluster.pods[pod].shape)?;
        (version == cluster.placement_version() && is_like_its_shape(cluster, pod)).then_some(obstacles)
    }

    pub fn remember_failure(&mut self, cluster: &Cluster, pod: PodId, obstacles: PluginSet) {
        if is_like_its_shape(cluster, pod) {
            self.last_failure.insert(cluster.pods[pod].shape, (cluster.placement_version(), obstacles));
        }
    }

    pub fn park(&mut self, cluster: &Cluster, pod: PodId, obstacles: PluginSet, profiles: &Profiles, now: Time) {
        let backoff = self.failed.get(&pod).map_or(profiles.first_backoff, |failed| failed.backoff * 2);
        self.failed.insert(pod, Failed { backoff: backoff.min(profiles.longest_backoff), at: now });
        let (id, shape) = (cluster.pods[pod].shape, cluster.shape_of(pod));
        let alike = self.waiting.entry(obstacles).or_default().entry(id).or_default();
        alike.push(pod);
        if alike.len() == 1 && obstacles.meets(BY_TOPOLOGY) {
            let terms = shape.spreads.iter().map(|spread| &spread.term).chain(&shape.affinity);
            let counted = terms.map(|term| term.selection).chain(shape.default_selection);
            for selection in counted.chain(shape.per_node_cap.map(|cap| cap.1)) {
                self.watchers.entry(selection).or_default().insert((obstacles, id));
            }
        }
        self.flush_at = self.flush_at.min(now + LONGEST_WAIT);
    }

    pub fn forget(&mut self, pod: PodId) {
        self.failed.remove(&pod);
    }

    /// Wakes the pods that one of these plugins stopped; `ALL` wakes every pod.
    pub fn wake(&mut self, helped: PluginSet, now: Time) {
        let woken = self.waiting.extract_if(.., |obstacles, _| helped == PluginSet::ALL || obstacles.meets(helped));
        let pods = Vec::from_iter(woken.flat_map(|(_, by_shape)| by_shape.into_values()));
        self.back_off(pods, now);
    }

    /// Wakes the pods whose constraints count pods of this shape.
    pub fn wake_watchers_of(&mut self, cluster: &Cluster, moved: ShapeId, now: Time) {
        if self.watchers.is_empty() {
            return;
        }
        let selections = cluster.topology.selecting(moved).iter();
        let watchers = selections.filter_map(|selection| self.watchers.remove(selection)).flatten();
        let pods = watchers.filter_map(|(obstacles, shape)| self.waiting.get_mut(&obstacles)?.remove(&shape)).collect();
        self.waiting.retain(|_, by_shape| !by_shape.is_empty());
        self.back_off(pods, now);
    }

    fn back_off(&mut self, pods: Vec<Vec<PodId>>, now: Time) {
        for pod in pods.into_iter().flatten() {
            match self.failed.get(&pod).map(|failed| failed.at + failed.backoff) {
                Some(retry) if retry > now => self.backing_off.push(Reverse((retry, pod))),
                Some(_) => self.woken.push(pod),
                None => {}
            }
        }
        if self.waiting.is_empty() {
            self.flush_at = Time::NEVER;
            self.watchers.clear();
        }
    }
}
