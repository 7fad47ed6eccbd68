//! Node groups: the nodes that something other than Karpenter keeps.

use std::collections::BTreeSet;

use super::{Cluster, NodeId, Owner};
use crate::objects::{Expression, Meta, NodePool, Operator, Sym, keys};

impl Cluster {
    /// Also those that are gone, which show what the group launches.
    pub fn nodes_of_group(&self, group: Sym) -> impl Iterator<Item = NodeId> + '_ {
        self.nodes.iter().filter(move |(_, node)| node.owner == Owner::Group(group)).map(|(id, _)| id)
    }

    pub fn groups(&self) -> BTreeSet<Sym> {
        self.nodes
            .values()
            .filter_map(|node| if let Owner::Group(name) = node.owner { Some(name) } else { None })
            .collect()
    }

    /// A NodePool for the same pods: the group's own labels and taints, architecture, zones and capacity types.
    /// It is free to choose the instance type, among the cloud's general categories and the group's own.
    pub fn pool_like_group(&self, group: Sym) -> NodePool {
        let nodes: Vec<_> = self.nodes_of_group(group).collect();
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

        let mut pool = NodePool { metadata: Meta::named(Sym::default(), &group), ..NodePool::default() };
        let template = &mut pool.spec.template;
        template.spec.requirements = requirements
            .filter(|it| !it.1.is_empty())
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
        let is_passing = |key: Sym| key.starts_with("node.kubernetes.io/") || key == *keys::DISRUPTED;
        template.spec.taints = taints.filter(|taint| !is_passing(taint.key)).copied().collect();
        pool
    }
}
