//! A pod's life: added, bound, started, stopped and gone. Each step is journalled and wakes whom it concerns.

use std::sync::Arc;

use super::journal::{Change, PodCause, PodFacts};
use super::queue::FREED_BY_DELETION;
use super::{Simulation, Timer};
use crate::cluster::{NodeId, Phase, Pod, PodId, Role, WorkloadKind};
use crate::controllers::scheduler::{self, Decision, Preemption};
use crate::objects::{Span, keys};

/// Karpenter notes a node's pod events at most this often.
const POD_EVENT_GAP: Span = Span::seconds(10);

impl Simulation {
    pub(super) fn add_pod(&mut self, pod: Pod) -> PodId {
        let id = self.cluster.add_pod(pod);
        self.announce_pod(id);
        self.queue.add(&self.cluster, id, self.now);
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
    }

    pub(super) fn schedule(&mut self, pod: PodId) {
        let decision = match self.queue.known_obstacles(&self.cluster, pod) {
            Some(obstacles) => Decision::Wait { obstacles, preemption: None },
            None => self.scheduler.decide(&self.cluster, pod),
        };
        let (obstacles, preemption) = match decision {
            Decision::Bind(node) => return self.bind(pod, node),
            Decision::Wait { obstacles, preemption } => (obstacles, preemption),
        };
        let is_new = !self.cluster.pods[pod].unschedulable;
        let has_victims = |node: NodeId| {
            self.cluster.nodes[node].allocated.pods.iter().any(|&it| self.cluster.pods[it].phase == Phase::Terminating)
        };
        let gives_up = self.cluster.pods[pod].nominated.is_some_and(|node| !has_victims(node));
        if preemption.is_none() {
            self.queue.remember_failure(&self.cluster, pod, obstacles);
        }
        if is_new || gives_up {
            self.cluster.change_pod(pod, |pod| (pod.unschedulable, pod.nominated) = (true, None));
            self.batcher.trigger(self.now);
        }
        if is_new {
            self.record(Change::PodUnschedulable(pod));
        }
        self.queue.park(&self.cluster, pod, obstacles, &self.scheduler.profiles, self.now);
        preemption.into_iter().for_each(|preemption| self.preempt(pod, preemption));
    }

    fn preempt(&mut self, pod: PodId, Preemption { node, victims, .. }: Preemption) {
        let priority = self.cluster.shape_of(pod).priority;
        self.clear_nominees(node, priority);
        self.cluster.change_pod(pod, |pod| pod.nominated = Some(node));
        victims.into_iter().for_each(|victim| self.stop_pod(victim, PodCause::Preempted));
    }

    /// Pods below `priority` lose their claim on the node.
    pub(super) fn clear_nominees(&mut self, node: NodeId, priority: i32) {
        for nominee in self.cluster.nodes[node].allocated.nominees.clone() {
            if self.cluster.shape_of(nominee).priority < priority {
                self.cluster.change_pod(nominee, |pod| pod.nominated = None);
                self.batcher.trigger(self.now);
            }
        }
    }

    pub(super) fn bind(&mut self, id: PodId, node: NodeId) {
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
        self.record(Change::PodBound(id, node));
        self.queue.forget(id);
        self.disruption.unconsolidated(now);
        self.note_movement(id, node);
        self.start_soon(id);
    }

    /// What follows when a pod joins or leaves the counts of its node.
    pub(super) fn note_movement(&mut self, id: PodId, node: NodeId) {
        let shape = self.cluster.pods[id].shape;
        self.skew.touch(&self.cluster, shape);
        self.queue.wake_watchers_of(&self.cluster, shape, self.now);
        let is_due = self.cluster.nodes[node]
            .node_claim
            .as_ref()
            .is_some_and(|node_claim| self.now >= node_claim.quiet_since + POD_EVENT_GAP);
        if is_due && self.cluster.shapes[shape].role != Role::Daemon {
            self.cluster.note_pod_event(node, self.now);
        }
    }

    pub(super) fn start_soon(&mut self, id: PodId) {
        match self.settings.pods.startup {
            Span::ZERO => self.start_pod(id),
            delay => self.set_timer(self.now + delay, Timer::PodStarts(id)),
        }
    }

    pub(super) fn start_pod(&mut self, id: PodId) {
        let (pod, now) = (&self.cluster.pods[id], self.now);
        if pod.phase == Phase::Pending && pod.node.is_some_and(|node| self.cluster.nodes[node].ready) {
            self.cluster.change_pod(id, |pod| (pod.phase, pod.ready_since) = (Phase::Running, Some(now)));
            self.record(Change::PodStarted(id));
            self.await_finish(id);
            self.dirty.extend(self.cluster.pods[id].workload);
        }
    }

    /// A bound pod holds its room for its whole grace period.
    pub(super) fn stop_pod(&mut self, id: PodId, cause: PodCause) {
        if !self.cluster.pods[id].is_active() {
            return;
        }
        self.record(Change::PodStopping(id, cause));
        self.skew.declare(&self.cluster, id, -1);
        self.cluster.change_pod(id, |pod| (pod.phase, pod.nominated) = (Phase::Terminating, None));
        let is_wanted =
            !matches!(cause, PodCause::ScaledDown | PodCause::RolledOut | PodCause::DemandEnded | PodCause::Finished);
        if let Some(workload) = self.cluster.pods[id].workload {
            self.dirty.insert(workload);
            if is_wanted && self.cluster.workloads[workload].kind != WorkloadKind::StatefulSet {
                self.note_vacancy(id);
            }
        }
        match self.cluster.pods[id].node {
            Some(node) => {
                self.note_movement(id, node);
                if cause != PodCause::Finished {
                    self.set_timer(self.now + self.cluster.shape_of(id).grace_period(), Timer::PodEnds(id));
                }
            }
            None => self.remove_pod(id),
        }
    }

    /// A pod without a template behind it is replaced by a copy of itself.
    fn note_vacancy(&mut self, id: PodId) {
        let pod = &self.cluster.pods[id];
        let Some((owner, workload)) = pod.workload.map(|owner| (owner, &self.cluster.workloads[owner])) else { return };
        let is_copied = match workload.traced {
            true => pod.demand.is_some_and(|demand| self.demand_pods.get(demand) == Some(&Some(id))),
            false => workload.object.is_none() && workload.kind != WorkloadKind::DaemonSet,
        };
        if is_copied && !workload.deleted {
            self.cluster.change_workload(owner, |workload| workload.vacancies.push_back(id));
        }
    }

    pub(super) fn remove_pod(&mut self, id: PodId) {
        if self.cluster.pods[id].phase != Phase::Terminating {
            return;
        }
        self.cluster.change_pod(id, |pod| pod.phase = Phase::Gone);
        self.record(Change::PodGone(id));
        self.queue.forget(id);
        let (node, workload) = (self.cluster.pods[id].node, self.cluster.pods[id].workload);
        self.dirty.extend(workload);
        match workload.map(|workload| (workload, self.cluster.workloads[workload].kind)) {
            Some((_, WorkloadKind::StatefulSet)) => self.note_vacancy(id),
            Some((set, WorkloadKind::DaemonSet)) => {
                self.dirty_daemons.extend(node.or(self.cluster.pods[id].pinned).map(|node| (set, node)))
            }
            _ => {}
        }
        if let Some(node) = node {
            self.queue.wake(FREED_BY_DELETION, self.now);
            self.disruption.unconsolidated(self.now);
            self.nudge_drain(node);
        }
    }
}
