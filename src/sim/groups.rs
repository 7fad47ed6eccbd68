//! A scenario resizes a node group, or hands it over to Karpenter.

use std::collections::BTreeMap;

use rand::Rng;

use super::journal::{Change, NodeCause, Origin};
use super::{Simulation, Timer};
use crate::cluster::{Node, NodeClaim, NodeId, NodeStorage, Owner, Purchase};
use crate::controllers::dice::Purpose;
use crate::diagnostics::Code;
use crate::objects::{Span, Sym, fingerprint, keys, stir};

impl Simulation {
    /// As an auto-scaling group keeps its zones even: it grows in the smallest, and the oldest of the largest goes.
    pub(super) fn resize_group(&mut self, group: Sym, wanted: usize) {
        self.forget_replacements(group);
        let mut zones = BTreeMap::<Option<Sym>, (NodeId, Vec<NodeId>)>::new();
        for id in self.cluster.nodes_of_group(group) {
            let node = &self.cluster.nodes[id];
            zones.entry(node.purchase.zone).or_insert((id, Vec::new())).1.extend(node.is_staying().then_some(id));
        }
        let present: usize = zones.values().map(|zone| zone.1.len()).sum();
        for _ in present..wanted {
            let open = zones.values_mut().filter(|zone| !self.is_sold_out(self.cluster.nodes[zone.0].purchase));
            let Some((model, nodes)) = open.min_by_key(|zone| zone.1.len()) else {
                return self.warn(
                    Code::NodeGroupSoldOut,
                    format!("Node group {group} could not grow, as its capacity was sold out."),
                );
            };
            nodes.push(self.launch_like(*model, group));
        }
        for _ in wanted..present {
            let Some((_, nodes)) = zones.values_mut().max_by_key(|zone| zone.1.len()) else { return };
            self.drain(nodes.remove(0), NodeCause::Deleted);
        }
    }

    /// A group makes up for a node that the cloud took, and keeps trying while its capacity is sold out.
    pub(super) fn replace_in_group(&mut self, lost: NodeId) {
        let Node { owner: Owner::Group(group), purchase, .. } = self.cluster.nodes[lost] else { return };
        match self.is_sold_out(purchase) {
            true => self.set_timer(self.now + Span::minutes(1), Timer::Replace(lost)),
            false => drop(self.launch_like(lost, group)),
        }
    }

    /// A new size, or a new owner, settles what the group still had to make up for.
    fn forget_replacements(&mut self, group: Sym) {
        let nodes = &self.cluster.nodes;
        self.timers
            .retain(|timer| !matches!(timer.0.1, Timer::Replace(lost) if nodes[lost].owner == Owner::Group(group)));
    }

    fn launch_like(&mut self, model: NodeId, group: Sym) -> NodeId {
        let class = self.changed_class(model, |class| {
            class.cordoned = false;
            class.taints.retain(|taint| !taint.key.starts_with("node.kubernetes.io/") && taint.key != *keys::DISRUPTED);
        });
        let count = self.group_launches.entry(group).or_default();
        *count += 1;
        let mut chance = self.dice.stream(Purpose::NodeIdentity, stir(fingerprint(&group), *count));
        let model = &self.cluster.nodes[model];
        let node = Node {
            owner: Owner::Group(group),
            capacity: model.capacity.clone(),
            allocatable: model.allocatable.clone(),
            storage: NodeStorage { attach_limits: model.storage.attach_limits.clone(), ..NodeStorage::default() },
            ..Node::new(
                self.unused_name(group, &mut chance),
                class,
                Purchase { price: self.cluster.list_price(model.purchase), ..model.purchase },
            )
        };
        let id = self.add_node(Node { rank: chance.next_u64(), ..node }, Origin::Scenario);
        self.set_timer(self.now + self.settings.karpenter.node_startup, Timer::NodeReady(id));
        id
    }

    /// A pool that exists finds the nodes drifted, and replaces them within its budgets. Without one, a pool is made
    /// after the group, and consolidates them like its own.
    pub(super) fn hand_over(&mut self, group: Sym, to: Option<Sym>) {
        self.forget_replacements(group);
        let existing = self.cluster.find_pool(to.unwrap_or(group));
        let nodes: Vec<_> =
            self.cluster.nodes_of_group(group).filter(|&id| self.cluster.nodes[id].is_staying()).collect();
        let pool = existing.unwrap_or_else(|| self.cluster.put_pool(self.cluster.pool_like_group(group), self.now));
        let (name, node_claim) = (self.cluster.pools[pool].name, self.cluster.pools[pool].node_claim(self.now));
        let node_claim = NodeClaim { pool_hash: node_claim.pool_hash.filter(|_| existing.is_none()), ..node_claim };
        for id in nodes {
            let purchase = self.cluster.nodes[id].purchase;
            let kind = purchase.instance_type.and_then(|name| self.cluster.catalog.find(name));
            let of_type = kind.into_iter().flat_map(|kind| &self.cluster.catalog.types[kind].labels);
            let of_type: Vec<_> = of_type.filter(|it| it.1.len() == 1).map(|(key, values)| (*key, values[0])).collect();
            let class = self.changed_class(id, |class| {
                of_type.into_iter().for_each(|(key, value)| class.labels.insert_if_absent(key, value));
                class.labels.extend([(*keys::NODE_POOL, name), (*keys::CAPACITY_TYPE, purchase.capacity_type.sym())]);
                class.labels.extend([*keys::REGISTERED, *keys::INITIALIZED].map(|key| (key, "true".into())));
            });
            self.change_node(id, |node| {
                (node.owner, node.node_claim, node.class) = (Owner::Pool(pool), Some(node_claim.clone()), class)
            });
            self.record(Change::NodeRevised(id, self.node_facts(id)));
            self.cluster.review_drift(id, self.now);
            self.await_expiry(id);
            self.node_appeared(id);
        }
        self.batcher.trigger(self.now);
    }
}
