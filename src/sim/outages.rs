//! A zone fails and recovers, and NoExecute taints expel pods.

use std::collections::{BTreeMap, BTreeSet};

use super::journal::{Change, NodeCause, PodCause};
use super::queue::BY_TOPOLOGY;
use super::{Simulation, Timer};
use crate::cluster::{NodeId, OfferingSelector, Phase, PodId, Role, Stage};
use crate::objects::{Effect, Span, Sym, Taint, Time, keys};

/// kube-controller-manager's `--node-monitor-grace-period` and `--node-eviction-rate`.
const GRACE: Span = Span::seconds(50);
const BETWEEN_NODES: Span = Span::seconds(10);
/// The API server gives every pod this toleration of an unreachable node.
const USUAL_TOLERATION: Span = Span::minutes(5);

#[derive(Clone, Debug, Default)]
pub struct Outages {
    /// The whole cluster is down, its controllers too.
    pub is_dark: bool,
    zones: BTreeMap<Sym, Time>,
    /// With the time of death.
    dead: BTreeMap<NodeId, Time>,
    expulsions: BTreeMap<PodId, Time>,
    /// StatefulSet pods that were deleted on a dead node. Nothing replaces them before they are gone, so they count
    /// as pending until then.
    doomed: BTreeSet<PodId>,
}

impl Simulation {
    pub(super) fn fail_zone(&mut self, zone: Sym, lasts: Option<Span>, kills_nodes: bool) {
        self.sell_out(OfferingSelector { zone: Some(zone), ..OfferingSelector::default() }, lasts);
        if !kills_nodes {
            return;
        }
        let end = lasts.map_or(Time::NEVER, |lasts| self.now + lasts);
        self.outages.zones.entry(zone).and_modify(|known| *known = end.max(*known)).or_insert(end);
        self.set_timer(end, Timer::ZoneRecovers(zone));
        let there = self.cluster.live_nodes().filter(|(_, node)| node.purchase.zone == Some(zone));
        let mut evictions = self.now + GRACE;
        for (id, stage, ready) in there.map(|(id, node)| (id, node.stage, node.ready)).collect::<Vec<_>>() {
            if stage < Stage::Initialized {
                self.drain(id, NodeCause::LaunchFailed);
                self.end_node(id);
                self.set_timer(self.now, Timer::Replace(id));
            } else if ready {
                self.kill(id);
                self.set_timer(self.now + GRACE, Timer::NodeMissed(id, false));
                self.set_timer(evictions, Timer::NodeMissed(id, true));
                evictions = evictions + BETWEEN_NODES;
            }
        }
    }

    pub(super) fn go_dark(&mut self) {
        let ready: Vec<_> = self.cluster.live_nodes().filter(|(_, node)| node.ready).map(|(id, _)| id).collect();
        ready.into_iter().for_each(|id| self.kill(id));
        self.outages.is_dark = true;
        self.report_counts();
    }

    pub(super) fn come_back(&mut self) {
        self.outages.is_dark = false;
        self.revive();
        self.set_timer(self.now, Timer::Nudge);
    }

    fn kill(&mut self, id: NodeId) {
        self.outages.dead.insert(id, self.now);
        self.change_node(id, |node| node.ready = false);
        for pod in self.cluster.nodes[id].allocated.pods.clone() {
            if self.cluster.pods[pod].phase == Phase::Running {
                self.cluster.change_pod(pod, |pod| (pod.phase, pod.ready_since) = (Phase::Pending, None));
                self.record(Change::PodStalled(pod));
            }
        }
    }

    /// With every node dead, the control plane suspects itself and evicts nothing.
    pub(super) fn miss(&mut self, id: NodeId, evicts: bool) {
        let is_missed = self.outages.dead.get(&id).is_some_and(|&since| since + GRACE <= self.now);
        if !is_missed || !self.cluster.nodes[id].is_registered() {
            return;
        }
        if evicts && !self.cluster.live_nodes().any(|(_, node)| node.ready) {
            return self.set_timer(self.now + GRACE, Timer::NodeMissed(id, true));
        }
        let taint = Taint::new(*keys::UNREACHABLE, if evicts { Effect::NoExecute } else { Effect::NoSchedule });
        self.change_class(id, |class| class.taints.extend((!class.taints.contains(&taint)).then_some(taint)));
        self.queue.wake(BY_TOPOLOGY, self.now);
        self.enforce_taints(id);
    }

    pub(super) fn recover(&mut self, zone: Sym) {
        if self.outages.zones.get(&zone).is_none_or(|&end| end > self.now) {
            return;
        }
        self.outages.zones.remove(&zone);
        self.record(Change::Event(format!("zone {zone} recovers").into()));
        self.revive();
    }

    /// The dead nodes outside the zones that are still down.
    fn revive(&mut self) {
        let zones = &self.outages.zones;
        let is_there =
            |id: &NodeId, _: &mut Time| self.cluster.nodes[*id].purchase.zone.is_none_or(|it| !zones.contains_key(&it));
        for (id, _) in self.outages.dead.extract_if(.., is_there).collect::<Vec<_>>() {
            if self.cluster.nodes[id].stage == Stage::Gone {
                continue;
            }
            let class = self.changed_class(id, |class| class.taints.retain(|taint| taint.key != *keys::UNREACHABLE));
            self.change_node(id, |node| (node.ready, node.class) = (true, class));
            self.enforce_taints(id);
            for pod in self.cluster.nodes[id].allocated.pods.clone() {
                if self.outages.doomed.remove(&pod) {
                    self.stop_pod(pod, PodCause::Expelled);
                }
                self.remove_pod(pod);
                self.start_soon(pod);
            }
            self.node_appeared(id);
        }
    }

    /// No kubelet confirms that it has stopped. A drain does not wait for that.
    pub(super) fn is_stuck_on_dead_node(&self, pod: PodId) -> bool {
        self.cluster.pods[pod]
            .node
            .is_some_and(|it| self.outages.dead.contains_key(&it) && !self.drains.contains_key(&it))
    }

    pub(super) fn release_stuck_pods(&mut self, id: NodeId) {
        if self.outages.dead.contains_key(&id) {
            self.cluster.nodes[id].allocated.pods.clone().into_iter().for_each(|pod| self.remove_pod(pod));
        }
    }

    /// After a change of the node's taints.
    pub(super) fn enforce_taints(&mut self, id: NodeId) {
        for pod in self.cluster.nodes[id].allocated.pods.clone() {
            match self.patience(pod, id) {
                Some(patience) => {
                    let due = *self.outages.expulsions.entry(pod).or_insert(self.now + patience);
                    self.set_timer(due, Timer::TolerationEnds(pod));
                }
                None => drop(self.outages.expulsions.remove(&pod)),
            }
        }
    }

    /// How long the pod may stay; `None` is for good.
    fn patience(&self, pod: PodId, node: NodeId) -> Option<Span> {
        let shape = self.cluster.shape_of(pod);
        let of = |taint: &Taint| match shape.spec().tolerations.iter().find(|it| it.tolerates(taint)) {
            Some(toleration) => toleration.toleration_seconds.map(|it| Span::from_seconds_f64(it as f64)),
            None if taint.key == *keys::UNREACHABLE => (shape.role == Role::Ordinary).then_some(USUAL_TOLERATION),
            None => (shape.role != Role::Static).then_some(Span::ZERO),
        };
        self.cluster.class_of(node).taints.iter().filter(|taint| taint.effect == Effect::NoExecute).filter_map(of).min()
    }

    pub(super) fn expel_if_due(&mut self, pod: PodId) {
        if self.outages.expulsions.get(&pod).is_none_or(|&due| due > self.now) {
            return;
        }
        self.outages.expulsions.remove(&pod);
        match self.is_stuck_on_dead_node(pod) && self.cluster.shape_of(pod).blueprint.is_owned_by("StatefulSet") {
            true => drop(self.outages.doomed.insert(pod)),
            false => self.stop_pod(pod, PodCause::Expelled),
        }
    }
}
