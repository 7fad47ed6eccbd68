//! The few ways in which nodes and pods change. Each keeps every index right.
//!
//! A change takes the object out of the indexes with a `sign` of -1, and puts it back with a `sign` of 1.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::order::{OrderKey, Room};
use super::{
    ClassId, Cluster, Contact, Count, DomainId, EquivalenceClass, Node, NodeId, Phase, Pod, PodCounts, PodId, Query,
    Role, SelectionId, Stage, TopologyKey, TopologyKeyId, WorkloadId,
};
use crate::objects::{Name, Sym, Time, stir};

impl Cluster {
    /// For a change that the digest cannot follow: it takes a value that it has never had.
    pub(super) fn invalidate_digest(&mut self) {
        self.version += 1;
        self.digest_add([0, self.version, 0], 1);
    }

    fn digest_add(&mut self, facts: [u64; 3], sign: i32) {
        let hash = facts.into_iter().fold(0, stir);
        self.digest = self.digest.wrapping_add(hash.wrapping_mul(i64::from(sign) as u64));
    }

    pub(super) fn reconfigured(&mut self) {
        self.invalidate_digest();
        self.config_version += 1;
    }

    /// For changes to claims, volumes and classes, which no index depends on.
    pub fn change_storage<T>(&mut self, change: impl FnOnce(&mut super::Storage) -> T) -> T {
        self.invalidate_digest();
        change(&mut self.storage)
    }

    pub fn topology_key(&mut self, key: Sym) -> TopologyKeyId {
        if let Some((known, _)) = self.topology.keys.iter().find(|(_, topology_key)| topology_key.key == key) {
            return known;
        }
        let mut topology_key = TopologyKey::new(key);
        for (id, node) in self.nodes.iter() {
            let domain = topology_key.domain(self.label(id, key));
            topology_key.of_node.push(domain);
            topology_key.nodes[domain] += u32::from(node.is_registered());
        }
        self.topology.keys.push(topology_key)
    }

    pub fn select(&mut self, query: Query) -> SelectionId {
        let (id, has_pods) = self.topology.intern(query);
        if !has_pods {
            return id;
        }
        for &node in &self.live {
            for pod in self.nodes[node].allocated.pods.iter().map(|&pod| &self.pods[pod]) {
                if self.topology.selects(id, pod.shape) {
                    let zone = self.topology.keys[TopologyKeyId::ZONE].of_node[node];
                    self.topology.selections[id].pods.add(node, zone, count_of(pod, 1));
                }
            }
        }
        id
    }

    pub fn intern_class(&mut self, class: EquivalenceClass) -> ClassId {
        if let Some(&known) = self.class_ids.get(&class) {
            return known;
        }
        for (placement, verdicts) in self.placements.values().zip(self.verdicts.values_mut()) {
            if let Some(verdicts) = verdicts {
                verdicts.push(placement.judge(&class, Sym::default(), None));
            }
        }
        self.has_soft_taints |= class.taints.iter().any(|taint| !taint.is_hard());
        let class = Arc::new(class);
        self.class_nodes.push(0);
        let id = self.classes.push(class.clone());
        self.class_ids.insert(class, id);
        id
    }

    pub fn add_node(&mut self, node: Node) -> NodeId {
        debug_assert!(node.stage != Stage::Gone && node.allocated.pods.is_empty(), "{} is not new", node.name);
        self.loads.push(node.load());
        self.node_ids.insert(node.name, self.nodes.next_id());
        for &(image, _) in &node.images {
            *self.image_spread.entry(image).or_default() += 1;
        }
        for topology_key in self.topology.keys.values_mut() {
            topology_key.of_node.push(DomainId::NONE);
        }
        let id = self.nodes.push(node);
        self.live.push(id);
        self.assign_domains(id);
        self.count_node(id, 1);
        self.refresh_group_template(id);
        self.layout_version += 1;
        id
    }

    /// For any change to a node but that of its pods. A node that goes must be empty.
    pub fn change_node(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) {
        let Node { name, class, stage, .. } = self.nodes[id];
        let was_registered = self.nodes[id].is_registered();
        debug_assert!(stage != Stage::Gone, "{name} changes after it has gone");
        self.count_node(id, -1);
        change(&mut self.nodes[id]);
        self.nodes[id].allocated.version += 1;
        let node = &self.nodes[id];
        debug_assert!(node.stage >= stage, "{name} goes back from {stage:?} to {:?}", node.stage);
        if (node.class, node.is_registered()) != (class, was_registered) {
            self.layout_version += 1;
        }
        if node.stage == Stage::Gone {
            debug_assert!(node.allocated.pods.is_empty(), "{name} goes with pods on it");
            for &(image, _) in &node.images {
                *self.image_spread.entry(image).or_default() -= 1;
            }
            self.live.retain(|&other| other != id);
        } else if node.class != class {
            let pods = node.allocated.pods.clone();
            pods.iter().for_each(|&pod| self.tally(pod, id, -1));
            self.assign_domains(id);
            pods.iter().for_each(|&pod| self.tally(pod, id, 1));
        }
        self.count_node(id, 1);
        self.refresh_group_template(id);
    }

    /// Karpenter does not disrupt a node on which it expects pods.
    pub fn nominate_node(&mut self, id: NodeId, until: Time) {
        if self.nodes[id].nominated_until < until {
            self.nodes[id].nominated_until = until;
            self.touch(id);
        }
    }

    pub fn note_pod_event(&mut self, id: NodeId, at: Time) {
        if let Some(node_claim) = &mut self.nodes[id].node_claim {
            node_claim.quiet_since = at;
            self.touch(id);
        }
    }

    fn assign_domains(&mut self, id: NodeId) {
        for topology_key in self.topology.keys.ids() {
            let value = self.label(id, self.topology.keys[topology_key].key);
            let topology_key = &mut self.topology.keys[topology_key];
            topology_key.of_node[id] = topology_key.domain(value);
        }
    }

    fn count_node(&mut self, id: NodeId, sign: i32) {
        let Node { class, stage, departure, .. } = self.nodes[id];
        self.digest_add([1 + ((stage as u64) << 8 | (departure as u64) << 16), id.0.into(), class.0.into()], sign);
        let node = &self.nodes[id];
        if let Some(pool) = node.pool() {
            self.pools[pool].totals.count(node, sign);
        }
        if node.is_registered() {
            adjust(&mut self.class_nodes[node.class], sign);
            for topology_key in self.topology.keys.values_mut() {
                adjust(&mut topology_key.nodes[topology_key.of_node[id]], sign);
            }
        }
        if sign < 0 {
            self.order.remove(OrderKey::of(id, node));
            self.departing.remove(&id);
        } else {
            if node.stage != Stage::Gone && !node.is_staying() {
                self.departing.insert(id);
            }
            self.refresh_room(id);
        }
    }

    fn touch(&mut self, id: NodeId) {
        self.version += 1;
        self.node_changes.note(id, self.version);
    }

    fn refresh_room(&mut self, id: NodeId) {
        self.touch(id);
        let node = &self.nodes[id];
        self.loads[id] = node.load();
        // Karpenter learns of a node that it has not launched only when that registers.
        if node.is_staying() && (node.node_claim.is_some() || node.is_registered()) {
            self.order.put(OrderKey::of(id, node), Room::of(&node.free()));
        }
    }

    pub fn add_pod(&mut self, pod: Pod) -> PodId {
        let host = host_of(&pod);
        self.count_in_quotas(pod.shape, pod.takes_quota().into());
        let id = self.pods.push(pod);
        if let Some(node) = host {
            self.occupy(id, node, 1);
        }
        self.count_pod(id, 1);
        self.list_in_workload(id, None);
        id
    }

    /// For any change to a pod: binding it, starting it, deleting it.
    pub fn change_pod(&mut self, id: PodId, change: impl FnOnce(&mut Pod)) {
        let Pod { phase, node, .. } = self.pods[id];
        self.recount_pod(id, change);
        let pod = &self.pods[id];
        debug_assert!(phase.may_become(pod.phase), "{} goes from {phase:?} to {:?}", pod.name, pod.phase);
        debug_assert!(pod.node == node || (node.is_none() && pod.is_active()), "{} changes its node", pod.name);
        debug_assert!(pod.node.is_some() || pod.phase != Phase::Running, "{} runs without a node", pod.name);
    }

    /// Makes a pod wait again, which no real pod does. It is for asking where the pod would go.
    pub fn unbind_pod(&mut self, id: PodId) {
        self.recount_pod(id, |pod| (pod.node, pod.phase, pod.unschedulable) = (None, Phase::Pending, true));
    }

    fn recount_pod(&mut self, id: PodId, change: impl FnOnce(&mut Pod)) {
        let (before, took_quota) = (host_of(&self.pods[id]), self.pods[id].takes_quota());
        let owner = listing_workload(&self.pods[id]);
        self.count_pod(id, -1);
        change(&mut self.pods[id]);
        self.count_in_quotas(self.pods[id].shape, i64::from(self.pods[id].takes_quota()) - i64::from(took_quota));
        let after = host_of(&self.pods[id]);
        if before != after {
            if let Some(node) = before {
                self.occupy(id, node, -1);
            }
            if let Some(node) = after {
                self.occupy(id, node, 1);
            }
        }
        self.count_pod(id, 1);
        self.list_in_workload(id, owner);
    }

    fn list_in_workload(&mut self, id: PodId, before: Option<WorkloadId>) {
        let after = listing_workload(&self.pods[id]);
        if before != after {
            before.into_iter().for_each(|workload| mark(&mut self.workloads[workload].pods, id, -1));
            after.into_iter().for_each(|workload| mark(&mut self.workloads[workload].pods, id, 1));
        }
    }

    /// Lets go of all that is known of a pod that has gone, once its neighbours in the table have gone too. A Job
    /// remembers its pods for longer.
    pub fn forget_pod(&mut self, id: PodId) {
        let is_over = |pod: &Pod| pod.phase == Phase::Gone && pod.job.is_none() && !self.plain;
        let blank =
            |pod: &Pod| Pod { phase: Phase::Gone, ..Pod::new(Name::default(), pod.uid, pod.shape, pod.created) };
        self.pods.blank_chunk(id, is_over, blank);
    }

    fn count_in_quotas(&mut self, shape: super::ShapeId, sign: i64) {
        if sign != 0 && self.quotas.quotas.contains_key(&self.shapes[shape].blueprint.namespace) {
            self.quotas.count(&self.shapes[shape], sign);
        }
    }

    /// For a shape that differs from the pod's own only in its labels and annotations.
    pub fn relabel_pod(&mut self, id: PodId, shape: super::ShapeId) {
        self.change_pod(id, |pod| pod.shape = shape);
        self.invalidate_digest();
    }

    fn count_pod(&mut self, id: PodId, sign: i32) {
        self.version += 1;
        let pod = &self.pods[id];
        self.changes_off_nodes += u64::from(pod.node.is_none() && pod.nominated.is_none());
        if pod.phase == Phase::Gone {
            return;
        }
        let (shape, mut has_pdb) = (&*self.shapes[pod.shape], false);
        for &selection in self.topology.selecting(pod.shape) {
            for &pdb in &self.topology.selections[selection].pdbs {
                self.pdbs[pdb].count(pod, shape.role, sign);
                has_pdb = true;
            }
        }
        if let Some(node) = host_of(pod) {
            let allocated = &mut self.nodes[node].allocated;
            allocated.version += 1;
            allocated.eviction_costs.count(pod, shape, sign);
            if pod.is_movable(shape) {
                count_among(&mut allocated.movable_sizes, shape.size, sign);
            }
            if shape.is_marked {
                list(&mut allocated.marked, id, sign);
            }
            match sign > 0 {
                true => allocated.budgeted.extend(has_pdb.then_some(id)),
                false => allocated.budgeted.retain(|&other| other != id),
            }
        }
        if pod.phase == Phase::Finished {
            if let Some(node) = pod.node {
                list(&mut self.nodes[node].allocated.finished, id, sign);
                self.nodes[node].allocated.eviction_costs.count(pod, shape, sign);
                self.touch(node);
            }
            return;
        }
        let state = 2
            + ((pod.phase as u64) << 8
                | u64::from(pod.unschedulable) << 16
                | u64::from(pod.node.is_some()) << 24
                | (pod.contact as u64) << 25);
        self.digest_add([state, id.0.into(), pod.node.or(pod.nominated).map_or(u64::MAX, |node| node.0.into())], sign);
        let pod = &self.pods[id];
        if pod.is_unbound() {
            mark(&mut self.unbound, id, sign);
            if let Some(node) = pod.pinned {
                list(&mut self.nodes[node].allocated.pinned, id, sign);
            }
        }
        if let Some(workload) = pod.workload.map(|workload| &mut self.workloads[workload]) {
            let revision = pod.revision as usize;
            if workload.by_revision.len() <= revision {
                workload.by_revision.resize(revision + 1, PodCounts::default());
            }
            let counts = &mut workload.by_revision[revision];
            adjust(&mut counts.present, sign);
            adjust(&mut counts.active, sign * i32::from(pod.is_active()));
            adjust(&mut counts.ready, sign * i32::from(pod.is_ready()));
            if pod.is_active() {
                adjust(&mut workload.active, sign);
                adjust(&mut workload.outdated, sign * i32::from(pod.revision != workload.revision));
            }
        }
        adjust(&mut self.topology.shapes[pod.shape].pods, sign);
        if let Some(node) = host_of(pod) {
            self.tally(id, node, sign);
            self.touch(node);
        } else if let Some(node) = pod.nominated {
            list(&mut self.nodes[node].allocated.nominees, id, sign);
            self.nominees += sign;
        }
    }

    fn tally(&mut self, id: PodId, node: NodeId, sign: i32) {
        let (pod, topology) = (&self.pods[id], &mut self.topology);
        let (zone, change) = (topology.keys[TopologyKeyId::ZONE].of_node[node], count_of(pod, sign));
        for &selection in &topology.shapes[pod.shape].selections {
            topology.selections[selection].pods.add(node, zone, change);
        }
        for &carried in &self.shapes[pod.shape].carried {
            topology.carried[carried].carriers.add(node, zone, change);
        }
    }

    fn occupy(&mut self, id: PodId, node_id: NodeId, sign: i32) {
        let (pod, node) = (&self.pods[id], &mut self.nodes[node_id]);
        debug_assert!(node.stage != Stage::Gone, "{} is on {}, which has gone", pod.name, node.name);
        let (shape, allocated) = (&self.shapes[pod.shape], &mut node.allocated);
        list(&mut allocated.pods, id, sign);
        allocated.requested.add_signed(&shape.requests, sign);
        if shape.role == Role::Daemon {
            allocated.daemons.add_signed(&shape.requests, sign);
        }
        for (total, own) in allocated.scored.iter_mut().zip(shape.scored) {
            *total = total.saturating_add(i64::from(sign) * own);
        }
        adjust(&mut allocated.inline_disk_users, sign * i32::from(shape.has_inline_disks));
        for &claim in &pod.claims {
            adjust(&mut self.storage.claims[claim].users, sign);
            count_among(&mut node.storage.claims, claim, sign);
            node.storage.in_use.take();
        }
        let at_priority = self.bound_by_priority.entry(shape.priority).or_default();
        *at_priority += sign;
        if *at_priority == 0 {
            self.bound_by_priority.remove(&shape.priority);
        }
        self.refresh_room(node_id);
    }
}

pub(super) fn adjust(count: &mut u32, by: i32) {
    debug_assert!(count.checked_add_signed(by).is_some(), "a count of {count} changes by {by}");
    *count = count.saturating_add_signed(by);
}

fn count_among<T: PartialEq>(counts: &mut Vec<(T, u32)>, key: T, sign: i32) {
    let Some(at) = counts.iter().position(|(known, _)| *known == key) else { return counts.push((key, 1)) };
    adjust(&mut counts[at].1, sign);
    if counts[at].1 == 0 {
        counts.remove(at);
    }
}

fn mark(set: &mut BTreeSet<PodId>, pod: PodId, sign: i32) {
    let is_changed = if sign > 0 { set.insert(pod) } else { set.remove(&pod) };
    debug_assert!(is_changed, "{pod:?} is counted twice or not at all");
}

fn list(pods: &mut Vec<PodId>, pod: PodId, sign: i32) {
    debug_assert!(pods.contains(&pod) == (sign < 0), "{pod:?} is listed twice or not at all");
    if sign > 0 { pods.push(pod) } else { pods.retain(|&other| other != pod) }
}

fn listing_workload(pod: &Pod) -> Option<WorkloadId> {
    pod.workload.filter(|_| !matches!(pod.phase, Phase::Finished | Phase::Gone))
}

/// The node whose room the pod holds.
pub(super) fn host_of(pod: &Pod) -> Option<NodeId> {
    pod.node.filter(|_| !matches!(pod.phase, Phase::Finished | Phase::Gone) && pod.contact != Contact::NodeDeleted)
}

fn count_of(pod: &Pod, sign: i32) -> Count {
    if pod.phase == Phase::Terminating {
        Count { live: 0, terminating: sign }
    } else {
        Count { live: sign, terminating: 0 }
    }
}
