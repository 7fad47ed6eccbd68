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
    /// It is free to choose the instance type, among AWS's general categories and the group's own.
    pub fn pool_like_group(&self, group: Sym) -> NodePool {
        let nodes: Vec<_> = self.nodes_of_group(group).collect();
        let values = |key| nodes.iter().filter_map(|&node| self.karpenter_label(node, key)).collect::<BTreeSet<_>>();
        let bought = || nodes.iter().map(|&node| self.nodes[node].purchase);
        let category = Sym::new("karpenter.k8s.aws/instance-category");
        let kinds =
            bought().filter_map(|it| self.catalog.find(it.instance_type?)).map(|kind| &self.catalog.types[kind]);
        let own_categories =
            kinds.flat_map(|kind| &kind.labels).filter(|label| label.0 == category).flat_map(|it| &it.1);
        let categories = ["c", "m", "r"].map(Sym::new).into_iter().chain(own_categories.copied());
        let requirements = [*keys::ARCH, *keys::OS, *keys::ZONE].map(|key| (key, values(key))).into_iter().chain([
            (*keys::CAPACITY_TYPE, bought().map(|it| it.capacity_type.sym()).collect()),
            (category, categories.filter(|_| self.catalog.is_well_known(category)).collect()),
        ]);

        let mut pool = NodePool { metadata: Meta::named(Sym::default(), &group), ..NodePool::default() };
        let template = &mut pool.spec.template;
        template.spec.requirements = requirements
            .filter(|it| !it.1.is_empty())
            .map(|(key, all)| Expression::new(key, Operator::In, all))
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
