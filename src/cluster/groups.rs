//! Node groups: the nodes that something other than Karpenter keeps.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::{ClassId, Cluster, GroupId, Node, NodeId, NodeStorage, Owner, Purchase, Resources};
use crate::objects::{Expression, Meta, NodePool, Operator, Sym, keys};

#[derive(Clone, Debug)]
pub struct NodeGroup {
    pub name: Sym,
    /// How many nodes it may have. A dump does not tell, so they are open until a scenario sets them.
    pub bounds: RangeInclusive<usize>,
    /// By zone. A template outlives the group's nodes, so that the group can grow from zero.
    pub templates: BTreeMap<Option<Sym>, GroupTemplate>,
}

/// What a group makes a new node from.
#[derive(Clone, Debug)]
pub struct GroupTemplate {
    /// The node that it was taken from. A group's template follows the changes to that node.
    source: NodeId,
    class: ClassId,
    pub purchase: Purchase,
    capacity: Resources,
    allocatable: Resources,
    attach_limits: Vec<(Sym, u32)>,
}

impl GroupTemplate {
    pub fn of(source: NodeId, node: &Node) -> Self {
        Self {
            source,
            class: node.class,
            purchase: node.purchase,
            capacity: node.capacity.clone(),
            allocatable: node.allocatable.clone(),
            attach_limits: node.storage.attach_limits.clone(),
        }
    }
}

/// Whether a taint tells of one node's state, and not of what its group is for.
fn is_of_state(key: Sym) -> bool {
    key.starts_with("node.kubernetes.io/") || key == *keys::DISRUPTED
}

impl Cluster {
    pub fn find_group(&self, name: Sym) -> Option<GroupId> {
        self.groups.iter().find(|(_, group)| group.name == name).map(|(id, _)| id)
    }

    pub(super) fn intern_group(&mut self, name: Sym) -> GroupId {
        let new = NodeGroup { name, bounds: 0..=usize::MAX, templates: BTreeMap::new() };
        self.find_group(name).unwrap_or_else(|| self.groups.push(new))
    }

    pub fn set_group_bounds(&mut self, id: GroupId, bounds: RangeInclusive<usize>) {
        debug_assert!(!bounds.is_empty());
        self.groups[id].bounds = bounds;
    }

    /// For a node that is new or has changed. A group's first node in a zone gives it its template for that zone.
    pub(super) fn refresh_group_template(&mut self, id: NodeId) {
        let node = &self.nodes[id];
        let Owner::Group(group) = node.owner else { return };
        let templates = &mut self.groups[group].templates;
        if templates.get(&node.purchase.zone).is_none_or(|template| template.source == id) {
            templates.insert(node.purchase.zone, GroupTemplate::of(id, node));
        }
    }

    /// A new node of the group at today's price, not yet in the cluster.
    pub fn node_of_group(&mut self, group: GroupId, template: &GroupTemplate, name: Sym) -> Node {
        let mut class = (*self.classes[template.class]).clone();
        class.cordoned = false;
        class.taints.retain(|taint| !is_of_state(taint.key));
        let purchase = Purchase { price: self.list_price(template.purchase), ..template.purchase };
        Node {
            owner: Owner::Group(group),
            capacity: template.capacity.clone(),
            allocatable: template.allocatable.clone(),
            storage: NodeStorage { attach_limits: template.attach_limits.clone(), ..NodeStorage::default() },
            ..Node::new(name, self.intern_class(class), purchase)
        }
    }

    /// The nodes that count towards its size, oldest first.
    pub fn staying_in_group(&self, group: GroupId) -> impl Iterator<Item = (NodeId, &Node)> {
        self.live_nodes().filter(move |(_, node)| node.owner == Owner::Group(group) && node.is_staying())
    }

    /// A NodePool for the same pods: the group's own labels and taints, architecture, zones and capacity types.
    /// It is free to choose the instance type, among the cloud's general categories and the group's own.
    pub fn pool_like_group(&self, group: GroupId) -> NodePool {
        // A group may mix types within a zone, so all the nodes that it has ever had tell more than its templates.
        let nodes = Vec::from_iter(self.nodes.ids().filter(|&id| self.nodes[id].owner == Owner::Group(group)));
        let values = |key| nodes.iter().filter_map(|&node| self.karpenter_label(node, key)).collect::<BTreeSet<_>>();
        let bought = || nodes.iter().map(|&node| self.nodes[node].purchase);
        let types = bought().filter_map(|purchase| self.catalog.find(purchase.instance_type?));
        let type_labels = types.flat_map(|id| &self.catalog.types[id].labels);
        let categories = self.catalog.general_purpose(|category| {
            type_labels.filter(move |(key, _)| *key == category).flat_map(|(_, values)| values.iter().copied())
        });
        let capacity_types = (*keys::CAPACITY_TYPE, bought().map(|purchase| purchase.capacity_type.sym()).collect());
        let requirements =
            [*keys::ARCH, *keys::OS, *keys::ZONE].map(|key| (key, values(key))).into_iter().chain([capacity_types]);

        let mut pool =
            NodePool { metadata: Meta::named(Sym::default(), &self.groups[group].name), ..NodePool::default() };
        let template = &mut pool.spec.template;
        template.spec.requirements = requirements
            .filter(|(_, all)| !all.is_empty())
            .map(|(key, all)| Expression::new(key, Operator::In, all))
            .chain(categories)
            .collect();
        let classes = || nodes.iter().map(|&node| self.class_of(node));
        let Some(first) = classes().next() else { return pool };
        let is_own =
            |key| !self.catalog.is_well_known(self.catalog.normalize(key)) && !keys::csi_zone_labels().contains(&key);
        let is_shared = |&(key, value): &(Sym, Sym)| classes().all(|class| class.labels.get(key) == Some(value));
        template.metadata.labels = first.labels.iter().filter(|label| is_own(label.0)).filter(is_shared).collect();
        let taints = first.taints.iter().filter(|taint| classes().all(|class| class.taints.contains(taint)));
        template.spec.taints = taints.filter(|taint| !is_of_state(taint.key)).copied().collect();
        pool
    }
}
