//! Node groups: the nodes that something other than Karpenter keeps.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::{ClassId, Cluster, EquivalenceClass, GroupId, Node, NodeId, NodeStorage, Owner, Purchase, Resources};
use crate::cloud::Cloud;
use crate::cloud::node_labels::{self, OWN_GROUP_LABEL};
use crate::objects::{Expression, Labels, Meta, NodePool, Operator, Sym, Taint, keys};

/// No group has more nodes, so this is its maximum until one is given.
pub const MOST_IN_GROUP: usize = 20_000;

#[derive(Clone, Debug)]
pub struct NodeGroup {
    pub name: Sym,
    /// That by which Cluster Autoscaler knows it, such as an auto-scaling group's.
    pub cloud_name: Option<Sym>,
    /// How many nodes it may have.
    pub bounds: RangeInclusive<usize>,
    /// Of the minimum and of the maximum.
    pub bounds_sources: [BoundsSource; 2],
    /// Where it launches, the preferred first.
    pub zones: Vec<Option<Sym>>,
    /// As on GKE, it is a group of its own in each zone.
    pub is_zonal: bool,
    /// By zone. A template outlives the group's nodes, so that the group can grow from zero.
    pub templates: BTreeMap<Option<Sym>, GroupTemplate>,
    /// Its node in its first zone, by its description alone.
    pub described: Option<GroupTemplate>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum BoundsSource {
    #[default]
    Assumed,
    /// The autoscaler's status ConfigMap, or its flag `--nodes`.
    Status,
    Deployment,
    /// A file of `--node-groups`.
    File,
    Scenario,
}

/// What a group makes a new node from.
#[derive(Clone, Debug)]
pub struct GroupTemplate {
    /// The node that it was taken from. A group's template follows the changes to that node.
    pub(super) source: Option<NodeId>,
    pub class: ClassId,
    pub purchase: Purchase,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub attach_limits: Vec<(Sym, u32)>,
}

impl GroupTemplate {
    pub fn of(source: NodeId, node: &Node) -> Self {
        Self {
            source: Some(source),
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
    let starts =
        ["node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "status-taint.cluster-autoscaler.kubernetes.io/"];
    [*keys::DISRUPTED, *keys::DELETION_CANDIDATE, *keys::TO_BE_DELETED].contains(&key)
        || starts.iter().any(|start| key.starts_with(start))
        || keys::is_startup_taint(key)
        || key == "cloud.google.com/impending-node-termination"
}

impl EquivalenceClass {
    /// That of a new node of the same group.
    pub fn as_new(&self) -> Self {
        let taints = self.taints.iter().filter(|taint| !is_of_state(taint.key)).copied().collect();
        Self { labels: self.labels.clone(), taints, cordoned: false }
    }
}

impl Cluster {
    pub fn find_group(&self, name: Sym) -> Option<GroupId> {
        self.groups.iter().find(|(_, group)| group.name == name).map(|(id, _)| id)
    }

    pub(super) fn intern_group(&mut self, name: Sym) -> GroupId {
        let new = || NodeGroup {
            name,
            cloud_name: None,
            bounds: 0..=MOST_IN_GROUP,
            bounds_sources: Default::default(),
            zones: Vec::new(),
            is_zonal: self.catalog.cloud == Cloud::Gcp,
            templates: BTreeMap::new(),
            described: None,
        };
        match self.find_group(name) {
            Some(id) => id,
            None => self.groups.push(new()),
        }
    }

    /// A bound that is given pushes the other along, where the two would cross.
    pub fn bound_group(&mut self, id: GroupId, min: Option<u32>, max: Option<u32>, source: BoundsSource) {
        let (group, [min, max]) =
            (&mut self.groups[id], [min, max].map(|bound| Some((bound? as usize).min(MOST_IN_GROUP))));
        let most = max.unwrap_or(*group.bounds.end().max(&min.unwrap_or(0)));
        group.bounds = min.unwrap_or(*group.bounds.start()).min(most)..=most;
        for (own, bound) in group.bounds_sources.iter_mut().zip([min, max]) {
            *own = if bound.is_some() { source } else { *own };
        }
        self.reconfigured();
    }

    pub fn set_autoscaled(&mut self, id: GroupId, is_autoscaled: bool) {
        self.autoscaled_groups.retain(|&other| other != id);
        self.autoscaled_groups.extend(is_autoscaled.then_some(id));
        self.reconfigured();
    }

    /// For a node whose labels name no group.
    pub fn put_in_group(&mut self, node: NodeId, name: Sym) {
        let (group, mut class) = (self.intern_group(name), self.class_of(node).clone());
        class.labels.extend([(OWN_GROUP_LABEL.into(), name)]);
        let class = self.intern_class(class);
        self.change_node(node, |node| (node.owner, node.class) = (Owner::Group(group), class));
    }

    /// Whether it is Cluster Autoscaler's to remove, if that runs.
    pub fn is_autoscaled(&self, node: NodeId) -> bool {
        matches!(self.nodes[node].owner, Owner::Group(group) if self.autoscaled_groups.contains(&group))
    }

    /// For a node that is new or has changed. A group's first node in a zone gives it its template for that zone.
    pub(super) fn refresh_group_template(&mut self, id: NodeId) {
        let node = &self.nodes[id];
        let Owner::Group(group) = node.owner else { return };
        let (NodeGroup { templates, zones, .. }, zone) = (&mut self.groups[group], node.purchase.zone);
        if !templates.contains_key(&zone) && !zones.contains(&zone) {
            zones.insert(zones.partition_point(|&other| other < zone), zone);
        }
        if templates.get(&zone).is_none_or(|template| template.source == Some(id)) {
            templates.insert(zone, GroupTemplate::of(id, node));
        }
    }

    /// A new node of the group at today's price, not yet in the cluster.
    pub fn node_of_group(&mut self, group: GroupId, template: &GroupTemplate, name: Sym) -> Node {
        let class = self.classes[template.class].as_new();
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

    /// Those that all its nodes have, but for what their type or zone gives them. Of the labels that a cloud or the kubelet
    /// puts on, only those stay that some pod goes by.
    pub fn own_labels_and_taints(&self, group: GroupId) -> (Labels, Vec<Taint>) {
        let of_nodes = self.nodes.values().filter(|node| node.owner == Owner::Group(group)).map(|node| node.class);
        let ids =
            BTreeSet::from_iter(of_nodes.chain(self.groups[group].templates.values().map(|template| template.class)));
        let classes = || ids.iter().map(|&id| &self.classes[id]);
        let Some(first) = classes().next() else { return Default::default() };
        let is_used = |key| {
            self.placements.values().any(|placement| placement.goes_by(key))
                || self.topology.keys.values().any(|own| own.key == key)
        };
        let is_own = |key| {
            let is_derived =
                self.catalog.is_well_known(self.catalog.normalize(key)) || keys::csi_zone_labels().contains(&key);
            !is_derived && (!node_labels::is_of_platform(key) || is_used(key))
        };
        let labels = first
            .labels
            .iter()
            .filter(|&(key, value)| is_own(key) && classes().all(|class| class.labels.get(key) == Some(value)));
        let taints = first
            .taints
            .iter()
            .filter(|taint| !is_of_state(taint.key) && classes().all(|class| class.taints.contains(taint)));
        (labels.collect(), taints.copied().collect())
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
        let (labels, taints) = self.own_labels_and_taints(group);
        (template.metadata.labels, template.spec.taints) = (labels, taints.into());
        pool
    }
}

impl Cluster {
    /// Whether a new node of the group has the labels, taints and size for such a pod.
    pub fn group_would_suit(&self, group: GroupId, shape: super::ShapeId) -> bool {
        let shape = &self.shapes[shape];
        self.groups[group].templates.values().any(|template| {
            self.placements[shape.placement]
                .judge(&self.classes[template.class].as_new(), Sym::default(), None)
                .admits()
                && shape.requests.lacking_in(&template.allocatable).is_none()
        })
    }
}
