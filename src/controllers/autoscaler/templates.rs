//! What the autoscaler takes a group's next node to be.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/simulator/node_info_utils.go` and
//! `cluster-autoscaler/processors/nodeinfosprovider/mixed_nodeinfos_processor.go`.

use std::sync::Arc;

use super::Context;
use super::census::{Census, Tally};
use super::memory::Memory;
use crate::cloud::Cloud;
use crate::cluster::{
    Cluster, EquivalenceClass, GroupTemplate, NodeId, NodeStorage, Phase, Purchase, Resources, Role, Shape, ShapeId,
    WorkloadId,
};
use crate::controllers::scheduler::TemplateNode;
use crate::objects::{Span, Sym};

/// A node is an example once it has been ready for this long.
const SETTLED: Span = Span::minutes(1);

#[derive(Clone, Debug)]
pub struct Template {
    pub node: TemplateNode,
    pub capacity: Resources,
    pub purchase: Purchase,
}

/// By the place of each group's part. `None` for a group that has had no node, and that nothing describes.
pub(super) type Templates = Vec<Option<Arc<Template>>>;

impl Template {
    /// `place` tells it from the other nodes that do not exist yet.
    pub(super) fn copy(&self, kind: &str, place: usize) -> TemplateNode {
        TemplateNode { name: Sym::new(&format!("{kind} {place}")), ..self.node.clone() }
    }

    /// What its DaemonSets and mirror pods leave.
    pub fn free(&self, cluster: &Cluster) -> Resources {
        self.node
            .daemons
            .iter()
            .fold(self.node.allocatable.clone(), |free, &shape| free.minus(&cluster.shapes[shape].requests))
    }
}

pub(super) fn examples<'a>(context: &'a Context, tally: &'a Tally) -> impl Iterator<Item = NodeId> + 'a {
    let cluster = context.cluster;
    let is_example =
        |&id: &NodeId| !cluster.class_of(id).cordoned && context.has_come(cluster.nodes[id].ready_since + SETTLED);
    tally.ready.iter().copied().filter(is_example)
}

pub(super) fn of_groups(context: &Context, census: &Census, memory: &mut Memory) -> Templates {
    let is_needed = !context.cluster.unbound.is_empty()
        || census.upcoming() > 0
        || !memory.leaving.is_empty()
        || census.parts.iter().any(|tally| tally.size < tally.min);
    let of_part = |(place, tally): (usize, &Tally)| {
        if !is_needed && memory.templates.contains_key(&tally.part) {
            return None;
        }
        let examples = Vec::from_iter(examples(context, tally));
        // The first is kept for when the group has no node, so that no later loop hangs on the chance of this one.
        if let Some(&first) = examples.first() {
            memory.templates.entry(tally.part).or_insert_with(|| of_node(context, first).into());
            return Some(
                of_node(context, examples[(context.draw(place as u64) % examples.len() as u64) as usize]).into(),
            );
        }
        memory.templates.get(&tally.part).cloned().or_else(|| from_nothing(context, tally).map(Arc::new))
    };
    census.parts.iter().enumerate().map(of_part).collect()
}

/// The DaemonSets that would run on such a node.
fn suiting<'a>(context: &'a Context, class: &'a EquivalenceClass) -> impl Iterator<Item = (WorkloadId, ShapeId)> + 'a {
    let (cluster, name) = (context.cluster, Sym::new("template"));
    cluster.daemons().filter(move |&(_, shape)| {
        cluster.placements[cluster.shapes[shape].placement].judge(class, name, Some(name)).admits()
    })
}

pub(super) fn of_node(context: &Context, id: NodeId) -> Template {
    let (cluster, node) = (context.cluster, &context.cluster.nodes[id]);
    let class = cluster.class_of(id).as_new();
    let is_of_node = |shape: &Shape| shape.role == Role::Daemon || shape.is_mirror();
    let pods = node.allocated.pods.iter().map(|&pod| &cluster.pods[pod]);
    let own =
        Vec::from_iter(pods.filter(|pod| pod.phase != Phase::Terminating && is_of_node(&cluster.shapes[pod.shape])));
    let missing = suiting(context, &class).filter(|&(set, shape)| {
        let is_forced =
            context.settings.force_ds || cluster.shapes[shape].spec().priority_class_name == "system-node-critical";
        is_forced && own.iter().all(|pod| pod.workload != Some(set))
    });
    let daemons = own.iter().map(|pod| pod.shape).chain(missing.map(|(_, shape)| shape)).collect();
    let storage = NodeStorage {
        attach_limits: node.storage.attach_limits.clone(),
        migrated: node.storage.migrated,
        ..NodeStorage::default()
    };
    let template =
        TemplateNode { name: Sym::default(), class, allocatable: node.allocatable.clone(), storage, daemons };
    Template { node: template, capacity: node.capacity.clone(), purchase: node.purchase }
}

fn from_nothing(context: &Context, tally: &Tally) -> Option<Template> {
    let (cluster, group) = (context.cluster, &context.cluster.groups[tally.part.group]);
    let in_first_zone =
        || group.templates.get(tally.part.zone.as_ref().map_or(group.zones.first()?, |_| &tally.part.zone));
    let described = group.described.as_ref().filter(|_| !group.is_zonal);
    let GroupTemplate { class, purchase, capacity, allocatable, .. } = described.or_else(in_first_zone)?;
    let (class, mut capacity, mut allocatable) =
        (cluster.classes[*class].as_new(), capacity.clone(), allocatable.clone());
    let kind =
        purchase.instance_type.and_then(|name| cluster.catalog.find(name)).map(|kind| &cluster.catalog.types[kind]);
    // AWS's provider knows only what is advertised, and reserves 100m for kube-proxy.
    if let Some(mib) = kind.and_then(|kind| kind.advertised_memory_mib).filter(|_| cluster.catalog.cloud == Cloud::Aws)
    {
        (capacity.memory, capacity.pods) = (mib << 20, 110);
        (allocatable.cpu, allocatable.memory, allocatable.pods) = (capacity.cpu - 100, capacity.memory, capacity.pods);
    }
    let daemons = suiting(context, &class).map(|(_, shape)| shape).collect();
    let node = TemplateNode { name: Sym::default(), class, allocatable, storage: NodeStorage::default(), daemons };
    Some(Template { node, capacity, purchase: *purchase })
}
