//! Keeps one pod on each node that suits it, and replaces them so many nodes at a time.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/daemon/daemon_controller.go and update.go.

use rustc_hash::FxHashMap;

use super::{PodAction, Reconciliation, next_available};
use crate::cluster::{Cluster, NodeId, Pod, PodId, Shape, Workload, WorkloadId};
use crate::objects::{ControllerSpec, Effect, Portion, RollingUpdate, Taint, Time};

/// A DaemonSet either surges or makes room, so an event's limits take the place of both of its own.
fn limits<'a>(workload: &'a Workload, spec: &'a ControllerSpec) -> &'a RollingUpdate {
    if workload.rollout_limits == RollingUpdate::default() {
        &spec.strategy.rolling_update
    } else {
        &workload.rollout_limits
    }
}

fn max_surge(workload: &Workload) -> Option<Portion> {
    let spec = &workload.object.as_ref()?.spec;
    limits(workload, spec).max_surge.filter(|surge| surge.rounded_up(1) > 0 && !spec.waits_for_deletion())
}

/// Whether it may have two pods on a node.
pub fn is_surging(workload: &Workload) -> bool {
    max_surge(workload).is_some()
}

fn node_of(pod: &Pod) -> Option<NodeId> {
    pod.node.or(pod.pinned)
}

fn should_run(cluster: &Cluster, shape: &Shape, id: NodeId) -> bool {
    let (node, verdict) = (&cluster.nodes[id], cluster.verdicts(shape.placement).on(id));
    let is_welcome = node.is_registered() && (node.is_staying() || shape.stays_through_drain());
    verdict.affinity_met && verdict.taints_tolerated && is_welcome
}

/// What a DaemonSet does about one node, apart from rolling out.
pub fn reconcile_daemon(cluster: &Cluster, id: WorkloadId, node_id: NodeId) -> Vec<PodAction> {
    let (workload, node) = (&cluster.workloads[id], &cluster.nodes[node_id]);
    let Some(template) = workload.template.as_ref().filter(|_| !workload.deleted && node.is_registered()) else {
        return Vec::new();
    };
    let shape = &cluster.shapes[template.shape];
    let pods = node.allocated.pods.iter().chain(&node.allocated.pinned).copied();
    let mut own = Vec::from_iter(pods.filter(|&pod| cluster.pods[pod].workload == Some(id)));
    let is_vacant = own.is_empty();
    own.retain(|&pod| cluster.pods[pod].is_active());
    if own.is_empty() {
        // Only one that surges does not wait until its last pod is gone.
        let creates = (is_vacant || is_surging(workload)) && should_run(cluster, shape, node_id);
        return Vec::from_iter(creates.then_some(PodAction::CreateOn(node_id)));
    }
    let expels = |taint: &Taint| taint.effect == Effect::NoExecute && !taint.is_tolerated_by(&shape.spec().tolerations);
    let may_stay = cluster.verdicts(shape.placement).on(node_id).affinity_met
        && !cluster.class_of(node_id).taints.iter().any(expels);
    if may_stay {
        // The oldest stays; in a surge, the oldest of the latest revision and the oldest of the others.
        own.sort_by_key(|&pod| (cluster.pods[pod].node.is_none(), cluster.pods[pod].created, pod));
        let mut has_kept = [false; 2];
        own.retain(|&pod| {
            let is_successor = is_surging(workload) && cluster.pods[pod].revision == workload.revision;
            std::mem::replace(&mut has_kept[usize::from(is_successor)], true)
        });
    }
    own.into_iter().map(PodAction::ScaleDown).collect()
}

pub fn roll(cluster: &Cluster, workload: &Workload, spec: &ControllerSpec, now: Time) -> Reconciliation {
    if workload.outdated == 0 || spec.waits_for_deletion() {
        return Reconciliation::default();
    }
    let rollout = Rollout { cluster, workload, spec, now };
    let actions = max_surge(workload).map_or_else(|| rollout.make_room(), |limit| rollout.surge(limit));
    let again_at =
        if actions.is_empty() { next_available(cluster, workload, spec.min_ready(), now) } else { Some(now) };
    Reconciliation { again_at, ..actions.into() }
}

struct Rollout<'a> {
    cluster: &'a Cluster,
    workload: &'a Workload,
    spec: &'a ControllerSpec,
    now: Time,
}

impl Rollout<'_> {
    fn is_available(&self, pod: &Pod) -> bool {
        pod.is_available(self.spec.min_ready(), self.now)
    }

    fn pods(&self) -> impl Iterator<Item = (PodId, &Pod)> {
        self.workload.pods.iter().map(|&id| (id, &self.cluster.pods[id]))
    }

    fn is_outdated(&self, pod: &Pod) -> bool {
        pod.is_active() && pod.revision != self.workload.revision
    }

    /// An old pod that is unavailable goes at once, and counts against the limit like any other.
    fn make_room(&self) -> Vec<PodAction> {
        let allowed = limits(self.workload, self.spec).max_unavailable;
        let allowed = allowed.map_or(1, |portion| portion.rounded_up(self.workload.pods.len() as u32).max(1));
        let (mut actions, mut room) = (Vec::new(), allowed);
        for (id, pod) in self.pods().filter(|(_, pod)| !self.is_available(pod)) {
            room = room.saturating_sub(1);
            actions.extend(self.is_outdated(pod).then_some(PodAction::Retire(id)));
        }
        let candidates = self.pods().filter(|(_, pod)| self.is_outdated(pod) && self.is_available(pod));
        let candidates = candidates.filter_map(|(id, pod)| Some((pod.node?, PodAction::Retire(id))));
        actions.extend(self.first_by_node(candidates, room));
        actions
    }

    /// Upstream takes any. The nodes' order is one that a saved snapshot keeps.
    fn first_by_node(&self, candidates: impl Iterator<Item = (NodeId, PodAction)>, count: u32) -> Vec<PodAction> {
        if count == 0 {
            return Vec::new();
        }
        let mut ranked = Vec::from_iter(candidates.map(|(node, action)| (self.cluster.nodes[node].rank, action)));
        if ranked.len() > count as usize {
            ranked.select_nth_unstable_by_key(count as usize, |candidate| candidate.0);
            ranked.truncate(count as usize);
        }
        ranked.sort_by_key(|candidate| candidate.0);
        ranked.into_iter().map(|candidate| candidate.1).collect()
    }

    /// An old pod that is unavailable gets its successor at once, whatever the limit.
    fn surge(&self, limit: Portion) -> Vec<PodAction> {
        let Some(shape) = self.workload.template.as_ref().map(|template| &self.cluster.shapes[template.shape]) else {
            return Vec::new();
        };
        let latest = self.pods().filter(|(_, pod)| pod.is_active() && pod.revision == self.workload.revision);
        let successors = FxHashMap::from_iter(latest.filter_map(|(_, pod)| Some((node_of(pod)?, pod))));
        let (mut actions, mut waiting, mut surging, mut nodes) = (Vec::new(), Vec::new(), 0, successors.len());
        for (id, old) in self.pods().filter(|(_, pod)| self.is_outdated(pod)) {
            let Some(node) = node_of(old) else { continue };
            match successors.get(&node) {
                Some(new) if self.is_available(new) || !old.is_ready() => actions.push(PodAction::Retire(id)),
                Some(_) => surging += 1,
                None if should_run(self.cluster, shape, node) => {
                    nodes += 1;
                    if self.is_available(old) {
                        waiting.push((node, PodAction::CreateOn(node)));
                    } else {
                        actions.push(PodAction::CreateOn(node));
                    }
                }
                None => {}
            }
        }
        let room = limit.rounded_up(nodes as u32).saturating_sub(surging);
        actions.extend(self.first_by_node(waiting.into_iter(), room));
        actions
    }
}
