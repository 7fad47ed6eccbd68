//! A node as its Node, NodeClaim, CSINode and VolumeAttachments.

use rustc_hash::FxHashMap;

use super::{HASH_VERSION, named};
use crate::cluster::{ClassMarks, Node, NodeClaim, NodeId, Resources, Stage};
use crate::objects::{
    self, AttachmentSource, AttachmentSpec, Condition, CsiAllocatable, CsiDriver, CsiNode, CsiNodeSpec, Image, Meta,
    NodeClaimSpec, NodeClaimStatus, NodeSpec, NodeStatus, ResourceList, Snapshot, SpanOrNever, Sym, Taint, Time,
    VolumeAttachment, keys,
};
use crate::sim::world::World;

fn listed(resources: &Resources) -> ResourceList {
    resources.iter().map(|(name, amount)| (name, Resources::quantity_of(name, amount))).collect()
}

fn dated(time: Time) -> Option<Time> {
    (time != Time::EARLIEST).then_some(time)
}

fn provider_id(node: &Node) -> Sym {
    Sym::new(&format!("sandtable://{}", node.name))
}

pub fn save_nodes(world: &World, saved: &mut Snapshot) {
    let volumes: FxHashMap<_, _> =
        saved.volumes.iter().filter_map(|volume| Some((volume.attachment()?, volume.metadata.sym()))).collect();
    for (id, node) in world.cluster.live_nodes() {
        save_node(world, id, saved);
        for (attacher, volume) in node.storage.attached.iter().filter_map(|it| Some((it.0, *volumes.get(it)?))) {
            let source = AttachmentSource { persistent_volume_name: volume };
            saved.attachments.push(VolumeAttachment {
                metadata: Meta::named(Sym::default(), &format!("{volume}-{}", node.name)),
                spec: AttachmentSpec { attacher, node_name: node.name, source },
            });
        }
    }
}

pub fn save_node(world: &World, id: NodeId, saved: &mut Snapshot) {
    let (node, class) = (&world.cluster.nodes[id], world.cluster.class_of(id));
    let mut metadata = Meta {
        labels: class.labels.iter().chain(node.hostname.map(|name| (*keys::HOSTNAME, name))).collect(),
        creation_timestamp: node.node_claim.as_ref().map(|own| own.created).or(dated(node.created)),
        deletion_timestamp: world.deletion(id).map(|deletion| deletion.since),
        ..named(node.name)
    };
    if node.do_not_disrupt || node.do_not_consolidate {
        let (marks, mark) = (metadata.annotations_mut(), |is_set: bool| is_set.then(|| "true".into()));
        (marks.do_not_disrupt, marks.do_not_consolidate) = (mark(node.do_not_disrupt), mark(node.do_not_consolidate));
    }
    if node.scale_down_disabled {
        metadata.annotations_mut().scale_down_disabled = Some("true".into());
    }
    // Only a claim can stand for a node that is paid for and has not registered.
    let starting = (!node.is_registered()).then(|| NodeClaim { created: world.now, ..NodeClaim::default() });
    let node_claim = node.node_claim.as_ref().or(starting.as_ref());
    saved.node_claims.extend(node_claim.map(|node_claim| claim(node, node_claim, metadata.clone(), &class.taints)));
    if !node.is_registered() {
        return;
    }
    let spec = NodeSpec {
        provider_id: provider_id(node),
        unschedulable: class.cordoned,
        taints: class.taints.iter().map(|&taint| taint.into()).collect(),
    };
    let status = NodeStatus {
        capacity: listed(&node.capacity),
        allocatable: listed(&node.allocatable),
        conditions: [Condition::new("Ready", node.ready, dated(node.ready_since).filter(|_| node.ready))].into(),
        images: node.images.iter().map(|&(name, size_bytes)| Image { names: [name].into(), size_bytes }).collect(),
        ..NodeStatus::default()
    };
    saved.nodes.push(objects::Node { metadata, spec, status });
    saved.csi_nodes.extend(csi_node(node));
}

fn claim(node: &Node, node_claim: &NodeClaim, mut metadata: Meta, taints: &[Taint]) -> objects::NodeClaim {
    let is_of_aks = metadata.labels.has("karpenter.azure.com/aksnodeclass".into());
    let annotations = metadata.annotations_mut();
    annotations.pool_hash = node_claim.pool_hash;
    annotations.pool_hash_version = Some(HASH_VERSION.into());
    let ClassMarks { hash, image, subnet, security_groups } = node_claim.class_marks;
    let hashed = (hash, hash.map(|_| HASH_VERSION.into()));
    if is_of_aks {
        (annotations.aks_class_hash, annotations.aks_class_hash_version) = hashed;
    } else {
        (annotations.class_hash, annotations.class_hash_version) = hashed;
    }
    annotations.network = security_groups.map(|groups| Sym::new(&format!("{} {groups}", subnet.unwrap_or_default())));
    let initialized = Condition::new("Initialized", node.stage == Stage::Initialized, None);
    let drifted = node_claim.drifted_since.map(|since| Condition::new("Drifted", true, Some(since)));
    let spec = NodeClaimSpec {
        taints: if node.is_registered() { [].into() } else { taints.into() },
        startup_taints: node_claim.startup_taints.clone(),
        expire_after: Some(SpanOrNever(node_claim.expire_after)),
        termination_grace_period: node_claim.grace_period,
        ..NodeClaimSpec::default()
    };
    let status = NodeClaimStatus {
        provider_id: provider_id(node),
        image_id: image.unwrap_or_default(),
        node_name: if node.is_registered() { node.name } else { Sym::default() },
        capacity: listed(&node.capacity),
        allocatable: listed(&node.allocatable),
        conditions: [initialized].into_iter().chain(drifted).collect(),
        last_pod_event_time: Some(node_claim.quiet_since),
    };
    objects::NodeClaim { metadata, spec, status }
}

fn csi_node(node: &Node) -> Option<CsiNode> {
    let driver = |&(name, count): &(Sym, u32)| CsiDriver { name, allocatable: CsiAllocatable { count: Some(count) } };
    let (mut metadata, storage) = (named(node.name), &node.storage);
    if let Some(plugin) = storage.migrated {
        metadata.annotations_mut().migrated_plugins = Some(plugin.name.into());
    }
    let spec = CsiNodeSpec { drivers: storage.attach_limits.iter().map(driver).collect() };
    (storage.migrated.is_some() || !spec.drivers.is_empty()).then_some(CsiNode { metadata, spec })
}
