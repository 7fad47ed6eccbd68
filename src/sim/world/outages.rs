//! Machines that fail and come back, and zones whose API is down.
//!
//! The journal tells what is so: a dead node's pods stop at once. The cluster tells what controllers see, and to them
//! the node and its pods are ready until the control plane misses it.

use std::collections::{BTreeMap, BTreeSet};

use super::World;
use crate::cluster::{Contact, NodeId, PodId, Role};
use crate::objects::{Span, Sym, Time, keys};
use crate::sim::journal::Change;
use crate::sim::notice::Notice;

#[derive(Clone, Copy, Debug)]
pub struct Death {
    pub since: Time,
    pub recovery: Recovery,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// When its zone or its cluster is back.
    WithOutage,
    /// Such as a node that the snapshot shows as unreachable, for a reason that we cannot know.
    Never,
}

#[derive(Clone, Debug, Default)]
pub struct Outages {
    pub(super) dead: BTreeMap<NodeId, Death>,
    /// The zones in which no instance can be looked at or ended, and until when.
    pub(super) api_down: BTreeMap<Sym, Time>,
    /// The nodes that would have ended by now if their zone's API were up.
    pub(super) unended: BTreeSet<NodeId>,
}

impl World {
    pub fn dead_since(&self, id: NodeId) -> Option<Time> {
        self.outages.dead.get(&id).map(|death| death.since)
    }

    /// Each with the time of its failure.
    pub fn dead_nodes(&self) -> impl Iterator<Item = (NodeId, Time)> {
        self.outages.dead.iter().map(|(&id, death)| (id, death.since))
    }

    /// Whether the cloud can tell that the machine has been down for so long.
    pub fn is_seen_dead_for(&self, id: NodeId, span: Span) -> bool {
        self.dead_since(id).is_some_and(|since| since + span <= self.now) && !self.is_api_down_for(id)
    }

    /// No kubelet confirms that the pod has stopped.
    pub fn is_stuck_on_dead_node(&self, id: PodId) -> bool {
        let pod = &self.cluster.pods[id];
        pod.contact == Contact::NodeDeleted || pod.node.is_some_and(|node| self.outages.dead.contains_key(&node))
    }

    /// Its machine fails, and its pods stop running. The control plane has yet to notice.
    pub fn kill_node(&mut self, id: NodeId, recovery: Recovery) {
        self.cluster.nodes[id].allocated.pods.clone().into_iter().for_each(|pod| self.record_lost_work(pod));
        let since = self.dead_since(id).unwrap_or(self.now);
        self.outages.dead.insert(id, Death { since, recovery });
        for pod in self.cluster.nodes[id].allocated.pods.clone() {
            self.stall_pod(pod);
        }
    }

    /// For a node that was dead before the snapshot was taken. Its pods are announced as stalled.
    pub fn adopt_dead_node(&mut self, id: NodeId, death: Death) {
        self.outages.dead.entry(id).or_insert(death);
        for pod in self.cluster.nodes[id].allocated.pods.clone() {
            self.cluster.change_pod(pod, |pod| pod.contact = Contact::Lost);
        }
    }

    pub(super) fn stall_pod(&mut self, id: PodId) {
        self.cluster.change_pod(id, |pod| pod.contact = Contact::Lost);
        self.announce_stall(id);
    }

    /// A deleted pod is still missed if nothing replaces it before it is gone.
    pub(super) fn announce_stall(&mut self, id: PodId) {
        let shape = self.cluster.shape_of(id);
        if self.cluster.pods[id].is_active() || shape.has_stable_identity || shape.role == Role::Daemon {
            self.record(Change::PodStalled(id));
        }
    }

    /// The control plane has missed the node.
    pub fn mark_not_ready(&mut self, id: NodeId) {
        if self.cluster.nodes[id].ready {
            self.change_node(id, |node| node.ready = false);
        }
        for pod in self.cluster.nodes[id].allocated.pods.clone() {
            if self.cluster.pods[pod].ready_since.is_some() {
                self.cluster.change_pod(pod, |pod| pod.ready_since = None);
                self.notify(Notice::PodUnready(pod));
            }
        }
    }

    /// Brings back the nodes that an outage took, in the zones that are up. Each starts its pods anew.
    pub fn revive_nodes(&mut self, is_up: impl Fn(Sym) -> bool) {
        let revived = self.outages.dead.extract_if(.., |&id, death| {
            death.recovery == Recovery::WithOutage && self.cluster.nodes[id].purchase.zone.is_none_or(&is_up)
        });
        for id in Vec::from_iter(revived.map(|(id, _)| id)) {
            let class = self.changed_class(id, |class| class.taints.retain(|taint| taint.key != *keys::UNREACHABLE));
            self.change_node(id, |node| (node.ready, node.class) = (true, class));
            for pod in self.cluster.nodes[id].allocated.pods.clone() {
                self.remove_pod(pod);
                self.notify(Notice::PodStartable(pod));
            }
            self.notify(Notice::NodeOpened(id));
        }
    }

    pub fn take_api_down(&mut self, zone: Sym, until: Time) {
        self.outages.api_down.entry(zone).and_modify(|known| *known = until.max(*known)).or_insert(until);
    }

    pub fn is_api_down_for(&self, id: NodeId) -> bool {
        self.cluster.nodes[id].purchase.zone.is_some_and(|zone| self.outages.api_down.contains_key(&zone))
    }

    /// Ends the API's outages whose time is up, and then the instances that waited for that.
    pub fn restore_api(&mut self) {
        if self.outages.api_down.extract_if(.., |_, until| *until <= self.now).count() > 0 {
            for id in std::mem::take(&mut self.outages.unended) {
                self.remove_node(id);
            }
            self.notify(Notice::CloudApiRecovered);
        }
    }
}
