//! A pod's life: added, bound, started, stopped and removed.

use std::sync::Arc;

use super::World;
use crate::cluster::{Contact, NodeId, PdbRefusal, Phase, Pod, PodId, Role, ShapeId};
use crate::controllers::scheduler;
use crate::objects::Span;
use crate::sim::journal::{Change, NodeCause, PodCause, PodFacts};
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
        if self.cluster.pods[id].contact == Contact::Lost {
            self.announce_stall(id);
        }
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
            match volume {
                Some(_) => self.cluster.bind_claim(claim, volume, Some(node)),
                None => self.provision_volume(claim, Some(node)),
            }
        }
        let now = self.now;
        self.cluster.change_pod(id, |pod| {
            (pod.node, pod.nominated, pod.unschedulable, pod.started) = (Some(node), None, false, Some(now))
        });
        self.skew.touch(&self.cluster, self.cluster.pods[id].shape);
        self.record(Change::PodBound(id, node));
        if self.dead_since(node).is_some() {
            self.stall_pod(id);
        }
        self.announce_volumes_of(id);
        self.notify(Notice::PodBound(id));
    }

    /// Does nothing unless the pod waits on a node that is ready.
    pub fn start_pod(&mut self, id: PodId) {
        let (pod, now) = (&self.cluster.pods[id], self.now);
        let has_kubelet =
            pod.node.is_some_and(|node| self.cluster.nodes[node].ready) && !self.is_stuck_on_dead_node(id);
        if pod.is_active() && !pod.really_runs() && has_kubelet {
            self.cluster.change_pod(id, |pod| {
                (pod.phase, pod.ready_since, pod.contact) = (Phase::Running, Some(now), Contact::Kept)
            });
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
        if self.cluster.pods[id].node.is_some_and(|node| self.dead_since(node).is_some()) {
            self.announce_stall(id);
        }
        self.notify(Notice::PodStopping(id, cause));
        match self.cluster.pods[id].node {
            Some(_) => self.skew.touch(&self.cluster, self.cluster.pods[id].shape),
            None => self.remove_pod(id),
        }
    }

    pub fn startup_time(&self, id: PodId) -> Span {
        let observed = self.cluster.pods[id].workload.map(|own| self.cluster.workloads[own].startup);
        self.settings.pods.startup.or(observed).unwrap_or_default()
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
            self.removed.push(id);
            self.record(Change::PodGone(id));
            self.end_ephemeral_volumes(id);
            self.release_claims(id);
            self.notify(Notice::PodRemoved(id));
        }
    }

    /// Asks the eviction API for each of these pods that a drain moves. The error is the last refusal.
    pub fn evict(&mut self, pods: &[PodId], cause: PodCause) -> Result<(), PdbRefusal> {
        let mut outcome = Ok(());
        for &pod in pods {
            if self.cluster.pods[pod].is_active() && self.cluster.shape_of(pod).role == Role::Ordinary {
                match self.cluster.may_evict(pod, |_| 0) {
                    Ok(_) => self.stop_pod(pod, cause),
                    Err(refusal) => outcome = Err(refusal),
                }
            }
        }
        outcome
    }

    /// The pod goes at once, as its node has ended.
    pub fn remove_with_node(&mut self, id: PodId, cause: NodeCause) {
        let is_lost = self.cluster.shape_of(id).role == Role::Ordinary;
        self.stop_pod(id, if is_lost { PodCause::Forced(cause) } else { PodCause::NodeEnded });
        self.remove_pod(id);
    }

    /// The pod holds no room from here on, and still counts for its owner and its PDB.
    pub(super) fn orphan_pod(&mut self, id: PodId, cause: NodeCause) {
        if self.cluster.pods[id].really_runs() {
            self.record_lost_work(id);
            self.record(Change::PodStalled(id));
        }
        self.cluster.change_pod(id, |pod| pod.contact = Contact::NodeDeleted);
        self.skew.touch(&self.cluster, self.cluster.pods[id].shape);
        self.notify(Notice::PodOrphaned(id, cause));
    }
}
