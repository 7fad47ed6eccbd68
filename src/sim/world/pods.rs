//! A pod's life: added, bound, started, stopped and removed.

use std::sync::Arc;

use super::World;
use crate::cluster::{NodeId, Phase, Pod, PodId, ShapeId};
use crate::controllers::scheduler;
use crate::objects::{Span, keys};
use crate::sim::journal::{Change, PodCause, PodFacts};
use crate::sim::notice::Notice;

impl World {
    pub fn add_pod(&mut self, pod: Pod) -> PodId {
        debug_assert!(pod.is_unbound(), "only kube-scheduler gives a pod its node");
        self.make_ephemeral_claims(&pod);
        let id = self.cluster.add_pod(pod);
        self.announce_pod(id);
        self.notify(Notice::PodCreated(id));
        id
    }

    pub(super) fn announce_pod(&mut self, id: PodId) {
        self.announce_workloads();
        let (pod, shape) = (&self.cluster.pods[id], self.cluster.shape_of(id));
        let facts = PodFacts {
            namespace: shape.blueprint.namespace,
            name: pod.name.clone(),
            workload: pod.workload,
            role: shape.role,
            requests: (&shape.requests).into(),
            node: pod.node,
            phase: pod.phase,
            ready: pod.is_ready(),
        };
        if pod.is_active() {
            self.skew.declare(&self.cluster, id, 1);
        }
        self.record(Change::PodAdded(id, Arc::new(facts)));
        self.announce_volumes_of(id);
    }

    /// The pod also loses its nomination.
    pub fn mark_unschedulable(&mut self, id: PodId) {
        let is_new = !self.cluster.pods[id].unschedulable;
        self.cluster.change_pod(id, |pod| (pod.unschedulable, pod.nominated) = (true, None));
        if is_new {
            self.record(Change::PodUnschedulable(id));
        }
        self.notify(Notice::PodUnschedulable);
    }

    /// Pods of lower priority lose their nomination to the node.
    pub fn nominate_pod(&mut self, id: PodId, node: NodeId) {
        self.clear_nominees(node, self.cluster.shape_of(id).priority);
        self.cluster.change_pod(id, |pod| pod.nominated = Some(node));
    }

    pub(super) fn clear_nominees(&mut self, node: NodeId, below_priority: i32) {
        for nominee in self.cluster.nodes[node].allocated.nominees.clone() {
            if self.cluster.shape_of(nominee).priority < below_priority {
                self.cluster.change_pod(nominee, |pod| pod.nominated = None);
                self.notify(Notice::PodUnschedulable);
            }
        }
    }

    pub fn bind(&mut self, id: PodId, node: NodeId) {
        debug_assert!(self.cluster.pods[id].is_unbound() && self.cluster.nodes[node].is_registered());
        for (claim, volume) in scheduler::volumes_to_bind(&self.cluster, id, node) {
            let zone = self.cluster.label(node, *keys::ZONE).map(|zone| (*keys::ZONE, zone));
            self.cluster.change_storage(|storage| match volume {
                Some(volume) => storage.bind(claim, volume),
                None => storage.provision(claim, zone),
            });
        }
        let now = self.now;
        self.cluster.change_pod(id, |pod| {
            (pod.node, pod.nominated, pod.unschedulable, pod.started) = (Some(node), None, false, Some(now))
        });
        self.skew.touch(&self.cluster, self.cluster.pods[id].shape);
        self.record(Change::PodBound(id, node));
        self.announce_volumes_of(id);
        self.notify(Notice::PodBound(id));
    }

    /// Does nothing unless the pod waits on a node that is ready.
    pub fn start_pod(&mut self, id: PodId) {
        let (pod, now) = (&self.cluster.pods[id], self.now);
        if pod.phase == Phase::Pending && pod.node.is_some_and(|node| self.cluster.nodes[node].ready) {
            self.cluster.change_pod(id, |pod| (pod.phase, pod.ready_since) = (Phase::Running, Some(now)));
            self.record(Change::PodStarted(id));
            self.notify(Notice::PodStarted(id));
        }
    }

    /// For a shape that differs from the pod's own only in its labels and annotations.
    pub fn relabel_pod(&mut self, id: PodId, shape: ShapeId) {
        self.skew.declare(&self.cluster, id, -1);
        self.skew.touch(&self.cluster, self.cluster.pods[id].shape);
        self.cluster.relabel_pod(id, shape);
        self.skew.declare(&self.cluster, id, 1);
        self.skew.touch(&self.cluster, shape);
        self.record(Change::PodRevised(id));
        self.notify(Notice::PodRelabelled(id));
    }

    /// A bound pod holds its room until it is removed; an unbound one goes at once. One that is stopping is left alone.
    pub fn stop_pod(&mut self, id: PodId, cause: PodCause) {
        if !self.cluster.pods[id].is_active() {
            return;
        }
        self.record(Change::PodStopping(id, cause));
        if cause.is_eviction() {
            self.record_lost_work(id);
        }
        self.skew.declare(&self.cluster, id, -1);
        self.cluster.change_pod(id, |pod| (pod.phase, pod.nominated) = (Phase::Terminating, None));
        self.notify(Notice::PodStopping(id, cause));
        match self.cluster.pods[id].node {
            Some(_) => self.skew.touch(&self.cluster, self.cluster.pods[id].shape),
            None => self.remove_pod(id),
        }
    }

    pub fn stopping_time(&self, id: PodId) -> Span {
        self.cluster.shape_of(id).stopping_time(self.settings.pods.shutdown)
    }

    /// Does nothing unless the pod is terminating.
    pub fn remove_pod(&mut self, id: PodId) {
        self.vacate(id, Phase::Gone);
    }

    /// For a Job's pod that has done its work. Its object is kept only where a PDB counts it.
    pub fn finish_pod(&mut self, id: PodId) {
        self.stop_pod(id, PodCause::Finished);
        let is_counted = self.cluster.pdbs_of(self.cluster.pods[id].shape).next().is_some();
        self.vacate(id, if is_counted { Phase::Finished } else { Phase::Gone });
    }

    /// Does nothing unless the pod has finished.
    pub fn delete_finished_pod(&mut self, id: PodId) {
        if self.cluster.pods[id].phase == Phase::Finished {
            self.cluster.change_pod(id, |pod| pod.phase = Phase::Gone);
        }
    }

    pub fn delete_finished_pods_on(&mut self, node: NodeId) {
        for pod in self.cluster.nodes[node].allocated.finished.clone() {
            self.delete_finished_pod(pod);
        }
    }

    fn vacate(&mut self, id: PodId, next: Phase) {
        if self.cluster.pods[id].phase == Phase::Terminating {
            self.cluster.change_pod(id, |pod| pod.phase = next);
            self.record(Change::PodGone(id));
            self.end_ephemeral_volumes(id);
            self.release_claims(id);
            self.notify(Notice::PodRemoved(id));
        }
    }

    /// No kubelet confirms that the pod has stopped. The deletion of its node does not wait for that.
    pub fn is_stuck_on_dead_node(&self, id: PodId) -> bool {
        let node = self.cluster.pods[id].node;
        node.is_some_and(|node| self.dead.contains_key(&node) && !self.deletions.contains_key(&node))
    }
}
