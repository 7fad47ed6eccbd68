//! A node's life: launched, initialised, tainted, deleted and removed.

use std::sync::Arc;

use rand::Rng;

use super::World;
use super::new_pods::suffix;
use crate::cluster::{ClassId, Departure, EquivalenceClass, Node, NodeId, Owner, Stage};
use crate::controllers::dice::Purpose;
use crate::objects::{Effect, Sym, Taint, Time, fingerprint, keys, stir};
use crate::sim::journal::{Change, NodeCause, NodeFacts, Origin};
use crate::sim::notice::Notice;

#[derive(Clone, Copy, Debug)]
pub struct Deletion {
    pub cause: NodeCause,
    pub since: Time,
}

impl World {
    /// The name of an owner's next node, and the stream of chance from which the rest of it is drawn.
    pub fn next_node_identity(&mut self, owner: Owner, owner_name: Sym) -> (Sym, impl Rng + use<>) {
        let count = self.nodes_launched.entry(owner).or_default();
        *count += 1;
        let mut chance = self.dice.stream(Purpose::NodeIdentity, stir(fingerprint(&owner_name), *count));
        loop {
            let name = Sym::new(&format!("{owner_name}-{}", suffix(chance.next_u64())));
            if self.cluster.find_node(name).is_none() {
                return (name, chance);
            }
        }
    }

    pub fn add_node(&mut self, node: Node, origin: Origin) -> NodeId {
        let id = self.cluster.add_node(node);
        self.announce_node(id, origin);
        self.notify(Notice::NodeAdded(id));
        id
    }

    /// Adds a node that has yet to boot. It is paid for from now.
    pub fn launch_node(&mut self, node: Node, origin: Origin, ready_at: Time) -> NodeId {
        debug_assert!(!node.is_registered());
        let has_claim = node.node_claim.is_some();
        let node = self.add_node(Node { created: self.now, ..node }, origin);
        self.notify(Notice::NodeLaunched { node, ready_at });
        if has_claim {
            self.notify(Notice::NodeClaimCreated(node));
        }
        node
    }

    pub(super) fn announce_node(&mut self, id: NodeId, origin: Origin) {
        self.record(Change::NodeAdded(id, self.node_facts(id), origin));
    }

    /// After a change of its owner, price or size.
    pub fn announce_revision(&mut self, id: NodeId) {
        self.record(Change::NodeRevised(id, self.node_facts(id)));
    }

    fn node_facts(&self, id: NodeId) -> Arc<NodeFacts> {
        let (node, owner) = (&self.cluster.nodes[id], self.cluster.owner_name(id));
        let allocatable = (&node.allocatable).into();
        let (disks, claimed) =
            (self.cluster.disks_of(node), node.node_claim.as_ref().map(|node_claim| node_claim.created));
        Arc::new(NodeFacts {
            name: node.name,
            owner,
            purchase: node.purchase,
            disks,
            claimed,
            allocatable,
            status: node.into(),
        })
    }

    pub fn change_node(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) {
        let class = self.cluster.nodes[id].class;
        self.cluster.change_node(id, change);
        let node = &self.cluster.nodes[id];
        if node.class != class {
            node.allocated.pods.iter().for_each(|&pod| self.skew.touch(&self.cluster, self.cluster.pods[pod].shape));
        }
        self.record(Change::NodeChanged(id, node.into()));
    }

    /// The class that the node would have with other labels or taints.
    pub fn changed_class(&mut self, id: NodeId, change: impl FnOnce(&mut EquivalenceClass)) -> ClassId {
        let mut class = self.cluster.class_of(id).clone();
        change(&mut class);
        self.cluster.intern_class(class)
    }

    pub fn change_class(&mut self, id: NodeId, change: impl FnOnce(&mut EquivalenceClass)) {
        let class = self.changed_class(id, change);
        self.change_node(id, |node| node.class = class);
    }

    pub fn cordon(&mut self, id: NodeId, cordoned: bool) {
        self.change_class(id, |class| class.cordon(cordoned));
        self.notify(Notice::NodeCordonChanged);
    }

    /// Registers the node and makes it ready, unless it is that already or on its way out.
    pub fn initialize_node(&mut self, id: NodeId) {
        let node = self.cluster.nodes[id].clone();
        if node.stage >= Stage::Initialized || !node.is_staying() {
            return;
        }
        let class = self.changed_class(id, |class| {
            class.taints.retain(|taint| !node.is_passing_taint(taint));
            let marks = [*keys::REGISTERED, *keys::INITIALIZED].map(|key| (key, "true".into()));
            class.labels.extend(marks.into_iter().filter(|_| node.node_claim.is_some()));
        });
        let limits = match &node.storage.attach_limits[..] {
            [] => self.cluster.attach_limits_of(node.pool(), node.purchase.instance_type),
            own => own.to_vec(),
        };
        let (now, surprise) = (self.now, self.cluster.unexpected_size(id));
        self.change_node(id, |node| {
            (node.stage, node.ready, node.ready_since, node.class) = (Stage::Initialized, true, now, class);
            if let Some(real) = &surprise {
                (node.capacity, node.allocatable) = (real.capacity.clone(), real.allocatable.clone());
            }
            node.storage.attach_limits = limits;
            if let Some(node_claim) = &mut node.node_claim {
                node_claim.quiet_since = now;
            }
        });
        if surprise.is_some() {
            self.announce_revision(id);
        }
        self.cluster.learn_memory(id);
        self.notices.extend(node.allocated.pods.into_iter().map(Notice::PodStartable));
        self.notices.extend([Notice::NodeOpened(id), Notice::NodeInitialized]);
    }

    /// Keeps new pods off a node that is to go, or lets them back on.
    pub fn set_departure(&mut self, id: NodeId, departure: Departure) {
        let (taint, is_leaving) = (Taint::new(*keys::DISRUPTED, Effect::NoSchedule), departure != Departure::Staying);
        let cordons = !self.settings.karpenter.rules().commands_overlap;
        let class = self.changed_class(id, |class| {
            class.taints.retain(|own| own.key != taint.key);
            if cordons { class.cordoned = is_leaving } else { class.taints.extend(is_leaving.then_some(taint)) }
        });
        self.change_node(id, |node| (node.departure, node.class) = (departure, class));
        self.notify(if is_leaving { Notice::NodeLeaving } else { Notice::NodeStaying(id) });
    }

    pub fn deletion(&self, id: NodeId) -> Option<Deletion> {
        self.deletions.get(&id).copied()
    }

    /// The node is drained, and removed after that. One that is being deleted already is left alone.
    pub fn delete_node(&mut self, id: NodeId, cause: NodeCause) {
        self.resume_deletion(id, Deletion { cause, since: self.now });
    }

    pub fn resume_deletion(&mut self, id: NodeId, deletion: Deletion) {
        if self.cluster.nodes[id].stage == Stage::Gone || self.deletions.contains_key(&id) {
            return;
        }
        self.deletions.insert(id, deletion);
        self.record(Change::DrainBegun(id, deletion.cause));
        self.set_departure(id, Departure::Draining);
        self.notify(Notice::NodeDeleting(id));
    }

    /// Deletes the node, and takes the blame for its end even if it was being deleted already.
    pub fn interrupt_spot_node(&mut self, id: NodeId) {
        let was_staying = self.cluster.nodes[id].is_staying();
        self.delete_node(id, NodeCause::Reclaimed);
        self.deletions.entry(id).and_modify(|deletion| deletion.cause = NodeCause::Reclaimed);
        self.notify(Notice::SpotInterrupted(id));
        if was_staying {
            self.notify(Notice::NodeLost(id));
        }
    }

    /// Ends the instance of a node that is being deleted, with whatever still runs on it, as soon as the cloud can.
    pub fn remove_node(&mut self, id: NodeId) {
        let Some(Deletion { cause, .. }) = self.deletion(id) else { return };
        if self.is_api_down_for(id) {
            self.outages.unended.insert(id);
            return;
        }
        self.end_instance(id, cause);
    }

    /// With whatever still runs on it.
    pub fn end_instance(&mut self, id: NodeId, cause: NodeCause) {
        if self.dead_since(id).is_none() {
            for pod in self.cluster.nodes[id].allocated.pods.clone() {
                self.remove_with_node(pod, cause);
            }
        }
        self.drop_node(id, cause);
    }

    /// The Node goes at once, with no drain. Its pods are left for the garbage collector.
    pub fn drop_node(&mut self, id: NodeId, cause: NodeCause) {
        if self.cluster.nodes[id].stage == Stage::Gone {
            return;
        }
        for pod in self.cluster.nodes[id].allocated.pinned.clone() {
            self.remove_with_node(pod, cause);
        }
        for pod in self.cluster.nodes[id].allocated.pods.clone() {
            self.orphan_pod(pod, cause);
        }
        self.delete_finished_pods_on(id);
        self.deletions.remove(&id);
        self.outages.dead.remove(&id);
        self.clear_nominees(id, i32::MAX);
        self.cluster.change_node(id, |node| node.stage = Stage::Gone);
        self.record(Change::NodeGone(id, cause));
        self.notify(Notice::NodeRemoved(id));
    }
}
