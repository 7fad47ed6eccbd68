//! Launches the nodes of node groups, as the cloud does when a group is asked for more.

use rand::Rng;

use super::World;
use crate::cluster::{GroupId, GroupTemplate, Node, NodeId, Owner};
use crate::objects::{Span, Sym};
use crate::sim::journal::Origin;

impl World {
    pub fn startup_of(&self, group: GroupId) -> Span {
        let is_autoscaled = self.settings.autoscaler.is_on() && self.cluster.autoscaled_groups.contains(&group);
        if is_autoscaled { self.settings.autoscaler.node_startup } else { self.settings.karpenter.node_startup }
    }

    pub fn launch_in_group(&mut self, group: GroupId, template: &GroupTemplate, origin: Origin) -> NodeId {
        let (name, mut chance) = self.next_node_identity(Owner::Group(group), self.cluster.groups[group].name);
        let node = Node { rank: chance.next_u64(), ..self.cluster.node_of_group(group, template, name) };
        self.launch_node(node, origin, self.now + self.startup_of(group))
    }

    /// Each node goes to the zone with the fewest that is not sold out, the first listed on a tie. Returns those that
    /// could be launched.
    pub fn grow_group(&mut self, id: GroupId, only_in: Option<Sym>, nodes: usize, origin: Origin) -> Vec<NodeId> {
        let group = &self.cluster.groups[id];
        let templates = group
            .zones
            .iter()
            .filter(|&&zone| only_in.is_none() || zone == only_in)
            .filter_map(|zone| group.templates.get(zone));
        let size = |template: &GroupTemplate| {
            self.cluster.staying_in_group(id).filter(|(_, node)| node.purchase.zone == template.purchase.zone).count()
        };
        let mut zones =
            Vec::from_iter(templates.filter(|own| !self.is_sold_out(own.purchase)).map(|own| (size(own), own.clone())));
        let mut launch = || {
            let (size, template) = zones.iter_mut().min_by_key(|(size, _)| *size)?;
            *size += 1;
            Some(self.launch_in_group(id, template, origin))
        };
        std::iter::from_fn(&mut launch).take(nodes).collect()
    }
}
