//! The few ways in which nodes and pods change. Each keeps every index right.

use std::sync::Arc;

use super::order::{OrderKey, Room};
use super::{
    ClassId, Cluster, Count, DomainId, EquivalenceClass, Node, NodeId, Phase, Pod, PodId, Query, Role, SelectionId,
    Stage, TopologyKey, TopologyKeyId,
};
use crate::objects::{Sym, Time, stir};

impl Cluster {
    pub(super) fn changed_for_good(&mut self) {
        self.version += 1;
        self.digest_add([0, self.version, 0], 1);
    }

    fn digest_add(&mut self, facts: [u64; 3], sign: i32) {
        let hash = facts.into_iter().fold(0, stir);
        self.digest = self.digest.wrapping_add(hash.wrapping_mul(i64::from(sign) as u64));
    }

    pub(super) fn reconfigured(&mut self) {
        self.changed_for_good();
        self.config_version += 1;
    }

    /// For changes to claims, volumes and classes, which no index depends on.
    pub fn change_storage<T>(&mut self, change: impl FnOnce(&mut super::Storage) -> T) -> T {
        self.changed_for_good();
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
        for &node in self.live.iter().filter(|_| has_pods) {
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
        self.loads.push(node.load());
        self.node_ids.insert(node.name, self.nodes.next_id());
        node.images.iter().for_each(|image| *self.image_spread.entry(image.0).or_default() += 1);
        self.topology.keys.values_mut().for_each(|topology_key| _ = topology_key.of_node.push(DomainId::NONE));
        let id = self.nodes.push(node);
        self.live.push(id);
        self.place_on_axes(id);
        self.count_node(id, 1);
        self.layout_version += 1;
        id
    }

    /// For any change to a node but that of its pods. A node that goes must be empty.
    pub fn change_node(&mut self, id: NodeId, change: impl FnOnce(&mut Node)) {
        let (class, was_registered) = (self.nodes[id].class, self.nodes[id].is_registered());
        self.count_node(id, -1);
        change(&mut self.nodes[id]);
        let node = &self.nodes[id];
        if (node.class, node.is_registered()) != (class, was_registered) {
            self.layout_version += 1;
        }
        if node.stage == Stage::Gone {
            node.images.iter().for_each(|image| *self.image_spread.entry(image.0).or_default() -= 1);
            self.live.retain(|&other| other != id);
        } else if node.class != class {
            let pods = node.allocated.pods.clone();
            pods.iter().for_each(|&pod| self.tally(pod, id, -1));
            self.place_on_axes(id);
            pods.iter().for_each(|&pod| self.tally(pod, id, 1));
        }
        self.count_node(id, 1);
    }

    /// Keeps Karpenter's hands off a node that it expects pods on.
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

    fn place_on_axes(&mut self, id: NodeId) {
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
            let add = |count: &mut u32| *count = count.wrapping_add_signed(sign);
            add(&mut self.class_nodes[node.class]);
            self.topology
                .keys
                .values_mut()
                .for_each(|topology_key| add(&mut topology_key.nodes[topology_key.of_node[id]]));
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
        self.node_versions.note(id, self.version);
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
        let (node, phase) = (pod.node, pod.phase);
        let id = self.pods.push(pod);
        match node {
            Some(node) if phase == Phase::Finished => self.nodes[node].allocated.finished.push(id),
            Some(node) => self.occupy(id, node, 1),
            None => {}
        }
        self.count_pod(id, 1);
        id
    }

    /// For any change to a pod: binding it, starting it, deleting it.
    pub fn change_pod(&mut self, id: PodId, change: impl FnOnce(&mut Pod)) {
        let before = host_of(&self.pods[id]);
        self.count_pod(id, -1);
        change(&mut self.pods[id]);
        let after = host_of(&self.pods[id]);
        if before != after {
            before.into_iter().for_each(|node| self.occupy(id, node, -1));
            after.into_iter().for_each(|node| self.occupy(id, node, 1));
        }
        self.count_pod(id, 1);
    }

    /// For a shape that differs from the pod's own only in its labels and annotations.
    pub fn relabel_pod(&mut self, id: PodId, shape: super::ShapeId) {
        self.change_pod(id, |pod| pod.shape = shape);
        self.changed_for_good();
    }

    fn count_pod(&mut self, id: PodId, sign: i32) {
        self.version += 1;
        let pod = &self.pods[id];
        if matches!(pod.phase, Phase::Finished | Phase::Gone) {
            return;
        }
        let state =
            2 + ((pod.phase as u64) << 8 | u64::from(pod.unschedulable) << 16 | u64::from(pod.node.is_some()) << 24);
        self.digest_add([state, id.0.into(), pod.node.or(pod.nominated).map_or(u64::MAX, |node| node.0.into())], sign);
        let pod = &self.pods[id];
        let keep =
            |set: &mut std::collections::BTreeSet<PodId>| if sign > 0 { set.insert(id) } else { set.remove(&id) };
        if pod.is_unbound() {
            keep(&mut self.unbound);
            if let Some(pinned) = pod.pinned.map(|node| &mut self.nodes[node].allocated.pinned) {
                if sign > 0 { pinned.push(id) } else { pinned.retain(|&other| other != id) }
            }
        }
        if let Some(workload) = pod.workload.map(|workload| &mut self.workloads[workload]) {
            keep(&mut workload.pods);
            let active = sign * i32::from(pod.is_active());
            workload.active = workload.active.wrapping_add_signed(active);
            workload.outdated =
                workload.outdated.wrapping_add_signed(active * i32::from(pod.revision != workload.revision));
        }
        self.topology.members[pod.shape].pods += sign;
        for &selection in self.topology.selecting(pod.shape) {
            self.topology.selections[selection].pdbs.iter().for_each(|&pdb| self.pdbs[pdb].count(pod, sign));
        }
        match (pod.node, pod.nominated) {
            (Some(node), _) => {
                self.tally(id, node, sign);
                self.touch(node);
            }
            (None, Some(node)) => {
                let nominees = &mut self.nodes[node].allocated.nominees;
                if sign > 0 {
                    nominees.push(id)
                } else {
                    nominees.retain(|&other| other != id)
                }
                self.nominees += sign;
            }
            (None, None) => {}
        }
    }

    fn tally(&mut self, id: PodId, node: NodeId, sign: i32) {
        let (pod, topology) = (&self.pods[id], &mut self.topology);
        let (zone, change) = (topology.keys[TopologyKeyId::ZONE].of_node[node], count_of(pod, sign));
        for &selection in &topology.members[pod.shape].selections {
            topology.selections[selection].pods.add(node, zone, change);
        }
        for &carried in &self.shapes[pod.shape].carried {
            topology.carried[carried].carriers.add(node, zone, change);
        }
    }

    fn occupy(&mut self, id: PodId, node_id: NodeId, sign: i32) {
        let (pod, node) = (&self.pods[id], &mut self.nodes[node_id]);
        let (shape, allocated) = (&self.shapes[pod.shape], &mut node.allocated);
        if sign > 0 {
            allocated.pods.push(id)
        } else {
            allocated.pods.retain(|&other| other != id)
        }
        for total in [Some(&mut allocated.requested), (shape.role == Role::Daemon).then_some(&mut allocated.daemons)]
            .into_iter()
            .flatten()
        {
            if sign > 0 { *total += &shape.requests } else { *total -= &shape.requests }
        }
        for (total, own) in allocated.scored.iter_mut().zip(shape.scored) {
            *total = total.saturating_add(i64::from(sign) * own);
        }
        allocated.inline_disk_users =
            allocated.inline_disk_users.wrapping_add_signed(sign * i32::from(shape.has_inline_disks));
        for &claim in &pod.claims {
            let users = &mut self.storage.claims[claim].users;
            *users = users.wrapping_add_signed(sign);
            let claims = &mut node.storage.claims;
            match claims.iter_mut().find(|entry| entry.0 == claim) {
                Some(entry) => entry.1 = entry.1.wrapping_add_signed(sign),
                None => claims.push((claim, 1)),
            }
            claims.retain(|entry| entry.1 > 0);
        }
        let at_priority = self.bound_by_priority.entry(shape.priority).or_default();
        *at_priority += sign;
        if *at_priority == 0 {
            self.bound_by_priority.remove(&shape.priority);
        }
        self.refresh_room(node_id);
    }
}

/// The node whose room the pod holds.
fn host_of(pod: &Pod) -> Option<NodeId> {
    pod.node.filter(|_| !matches!(pod.phase, Phase::Finished | Phase::Gone))
}

fn count_of(pod: &Pod, sign: i32) -> Count {
    if pod.phase == Phase::Terminating {
        Count { live: 0, terminating: sign }
    } else {
        Count { live: sign, terminating: 0 }
    }
}
