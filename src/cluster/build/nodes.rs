//! Joins Nodes, NodeClaims, CSINodes and VolumeAttachments into the cluster's nodes.

use rustc_hash::FxHashMap;

use super::BuildNotes;
use crate::cloud;
use crate::cluster::{
    ClassMarks, Cluster, Departure, EquivalenceClass, Node, NodeClaim, NodeId, Owner, Purchase, Resources, Stage,
};
use crate::objects::{self, Condition, Effect, Meta, Snapshot, Sym, Taint, Time, keys};

impl Cluster {
    pub(super) fn load_nodes(&mut self, snapshot: &Snapshot, now: Time, notes: &mut BuildNotes) {
        let mut by_provider = FxHashMap::default();
        let mut by_node = FxHashMap::default();
        for (index, claim) in snapshot.node_claims.iter().enumerate() {
            by_provider.extend(claim.status.provider_id.non_empty().map(|id| (id, index)));
            by_node.extend(claim.status.node_name.non_empty().map(|name| (name, index)));
        }
        let mut unpaired: Vec<_> = snapshot.node_claims.iter().map(Some).collect();
        let mut pairs = Vec::new();
        for node in &snapshot.nodes {
            let index = by_provider.get(&node.spec.provider_id).or(by_node.get(&node.metadata.sym()));
            pairs.push((node.metadata.sym(), Some(node), index.and_then(|&index| unpaired[index].take())));
        }
        for claim in unpaired.into_iter().flatten() {
            if claim.status.provider_id.is_empty() {
                notes.unlaunched_claims.push(claim.metadata.sym());
            } else {
                pairs.push((claim.metadata.sym(), None, Some(claim)));
            }
        }
        pairs.sort_by_key(|pair| pair.0);

        let spacing = u64::MAX / (pairs.len() as u64 + 1);
        for (place, (_, object, claim)) in (1..).zip(pairs) {
            let mut node = self.node_from(object, claim, now);
            node.rank = place * spacing;
            let is_karpenters = self.classes[node.class].labels.has(*keys::INITIALIZED);
            if let Some(pool) = node.pool().filter(|_| snapshot.node_claims.is_empty() && is_karpenters) {
                let created = object.and_then(|node| node.metadata.creation_timestamp).unwrap_or(now);
                node.node_claim = Some(self.pools[pool].node_claim(created));
                notes.guessed_node_claims += 1;
            }
            let deleted = [object.map(|node| &node.metadata), claim.map(|claim| &claim.metadata)];
            let deleted = deleted.into_iter().flatten().find_map(|meta| meta.deletion_timestamp);
            node.departure = if deleted.is_some() { Departure::Draining } else { Departure::Staying };
            let id = self.add_node(node);
            notes.draining.extend(deleted.map(|since| (id, since)));
            if let Some(object) = object.filter(|_| self.nodes[id].stage == Stage::Initialized) {
                note_health(id, object, now, notes);
            }
            self.load_drift(id, now);
        }
        self.load_attachments(snapshot);
    }

    /// A node as its Node, its NodeClaim or both describe it.
    pub fn node_from(&mut self, object: Option<&objects::Node>, claim: Option<&objects::NodeClaim>, now: Time) -> Node {
        let metas: Vec<&Meta> =
            [claim.map(|claim| &claim.metadata), object.map(|node| &node.metadata)].into_iter().flatten().collect();
        let mut class = EquivalenceClass {
            labels: metas.iter().flat_map(|meta| meta.labels.iter()).collect(),
            taints: match (object, claim) {
                (Some(node), _) => node.spec.taints.iter().map(Taint::from).collect(),
                (None, claim) => claim.map(|claim| claim.spec.taints.to_vec()).unwrap_or_default(),
            },
            cordoned: object.is_some_and(|node| node.spec.unschedulable),
        };
        let hostname = class.labels.remove(*keys::HOSTNAME);
        let pool_name = class.labels.get(*keys::NODE_POOL).or(class.labels.get(*keys::PROVISIONER));
        let owner = match (pool_name.and_then(|name| self.find_pool(name)), pool_name.or(class.group_name())) {
            (Some(pool), _) => Owner::Pool(pool),
            (None, Some(group)) => Owner::Group(self.intern_group(group)),
            (None, None) => Owner::Nobody,
        };
        let kind = class.label_or_beta(*keys::INSTANCE_TYPE).and_then(|name| self.catalog.find(name));
        let initialized = claim.is_none() || class.labels.has(*keys::INITIALIZED);

        let name = metas.last().map(|meta| meta.sym()).unwrap_or_default();
        let mut node = Node::new(name, self.intern_class(class), Purchase::default());
        let marked = |read: fn(&objects::Annotations) -> Option<Sym>| {
            metas.iter().any(|meta| read(meta.annotations()) == Some("true".into()))
        };
        (node.do_not_disrupt, node.do_not_consolidate) =
            (marked(|all| all.do_not_disrupt), marked(|all| all.do_not_consolidate));
        node.scale_down_disabled = marked(|all| all.scale_down_disabled);
        node.created = metas.last().and_then(|meta| meta.creation_timestamp).unwrap_or(Time::EARLIEST);
        (node.hostname, node.owner) = (hostname.or(object.is_none().then_some(name)), owner);
        if let Some(objects::Node { status, .. }) = object {
            node.stage = if initialized { Stage::Initialized } else { Stage::Registered };
            node.ready = Condition::find(&status.conditions, "Ready").is_none_or(Condition::holds);
            node.ready_since = Condition::true_since(&status.conditions, "Ready").unwrap_or(Time::EARLIEST);
            node.capacity = (&status.capacity).into();
            node.allocatable =
                if status.allocatable.is_empty() { &status.capacity } else { &status.allocatable }.into();
            node.images = status
                .images
                .iter()
                .flat_map(|image| image.names.iter().map(|&name| (name, image.size_bytes)))
                .collect();
        }
        if let Some(claim) = claim {
            if node.stage != Stage::Initialized {
                fill_in(&mut node.capacity, &(&claim.status.capacity).into());
                fill_in(&mut node.allocatable, &(&claim.status.allocatable).into());
            }
            node.node_claim = Some(self.node_claim_from(claim, node.owner, now));
        }
        // KWOK's nodes report their claim's requests as their capacity.
        if node.capacity.cpu < node.allocatable.cpu || node.capacity.memory < node.allocatable.memory {
            node.capacity = kind.map_or(&node.allocatable, |kind| &self.catalog.types[kind].capacity).clone();
        }
        let size = if node.capacity.cpu > 0 { &node.capacity } else { &node.allocatable };
        node.purchase = self.catalog.purchase(name, &self.classes[node.class], size);
        node
    }

    fn node_claim_from(&self, claim: &objects::NodeClaim, owner: Owner, now: Time) -> NodeClaim {
        let created = claim.metadata.creation_timestamp.unwrap_or(now);
        let pool = if let Owner::Pool(pool) = owner { Some(&self.pools[pool]) } else { None };
        let inherited = pool.map(|pool| objects::SpanOrNever(pool.node_claim(created).expire_after));
        let (own, pools) = (claim.metadata.annotations(), pool.map(|pool| pool.object.metadata.annotations()));
        let comparable =
            pools.is_some_and(|pools| pools.pool_hash.is_some() && pools.pool_hash_version == own.pool_hash_version);
        let class =
            pool.and_then(|pool| self.node_config.node_class(pool)).map(|class| class.object().metadata.annotations());
        let (class_hash, hash_version) = own.hash_of_class();
        let is_class_comparable = class
            .map(|class| class.hash_of_class())
            .is_some_and(|(hash, version)| hash.is_some() && version == hash_version);
        let network = own.network.and_then(|both| both.as_str().split_once(' '));
        let class_marks = ClassMarks {
            hash: class_hash.filter(|_| is_class_comparable),
            image: claim.status.image_id.non_empty(),
            subnet: network.and_then(|(subnet, _)| Sym::new(subnet).non_empty()),
            security_groups: network.map(|(_, groups)| groups.into()),
        };
        let initialized = Condition::true_since(&claim.status.conditions, "Initialized");
        NodeClaim {
            quiet_since: claim.status.last_pod_event_time.or(initialized).unwrap_or(created),
            drifted_since: Condition::true_since(&claim.status.conditions, "Drifted"),
            pool_hash: own.pool_hash.filter(|_| comparable).or(pool.and_then(|pool| pool.hash())),
            class_marks,
            ..NodeClaim::new(created, &claim.spec, claim.spec.expire_after.or(inherited))
        }
    }

    fn load_drift(&mut self, id: NodeId, now: Time) {
        self.complete_class_marks(id);
        let Some(node_claim) = &self.nodes[id].node_claim else { return };
        match (node_claim.drifted_since, self.drift_of(id)) {
            (Some(_), None) => {
                self.nodes[id].node_claim.iter_mut().for_each(|node_claim| node_claim.provider_drift = true)
            }
            (None, Some(_)) => self.review_drift(id, now),
            _ => {}
        }
    }

    fn load_attachments(&mut self, snapshot: &Snapshot) {
        for csi in &snapshot.csi_nodes {
            let Some(id) = self.find_node(csi.metadata.sym()) else { continue };
            let storage = &mut self.nodes[id].storage;
            storage.attach_limits =
                csi.spec.drivers.iter().filter_map(|driver| Some((driver.name, driver.allocatable.count?))).collect();
            let migrated = csi.metadata.annotations().migrated_plugins.unwrap_or_default();
            storage.migrated = cloud::migrated_plugin(&migrated, self.catalog.cloud);
            self.refresh_group_template(id);
        }
        for attachment in snapshot.attachments.iter().map(|attachment| &attachment.spec) {
            self.storage.attachers.insert(attachment.attacher);
            let volume = self.storage.volumes.get(&attachment.source.persistent_volume_name);
            let handle = volume.and_then(|volume| Some(volume.spec.csi.as_ref()?.volume_handle));
            if let (Some(id), Some(handle)) = (self.find_node(attachment.node_name), handle) {
                self.nodes[id].storage.attached.push((attachment.attacher, handle));
            }
        }
    }
}

fn note_health(id: NodeId, node: &objects::Node, now: Time, notes: &mut BuildNotes) {
    let failed = Condition::find(&node.status.conditions, "Ready").filter(|ready| !ready.holds());
    let noticed = failed.and_then(|ready| ready.last_transition_time);
    let expelling = node.spec.taints.iter().filter(|taint| taint.effect == Effect::NoExecute);
    let tainted = expelling.map(|taint| taint.time_added.or(noticed).unwrap_or(now)).min();
    notes.tainted.extend(tainted.map(|since| (id, since)));
    if failed.is_some_and(|ready| ready.status == "Unknown")
        || node.spec.taints.iter().any(|taint| taint.key == *keys::UNREACHABLE)
    {
        notes.unreachable.push((id, noticed.or(tainted).unwrap_or(now).min(now)));
    }
}

/// A starting node does not report all its resources yet; its claim knows what to expect.
fn fill_in(reported: &mut Resources, expected: &Resources) {
    for (name, amount) in expected.iter() {
        if reported.get(name) == 0 {
            reported.set(name, amount);
        }
    }
}
