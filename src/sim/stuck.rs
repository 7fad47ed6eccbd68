//! The pods that no controller will find a node for, and the nodes that node groups would have to add for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Simulation;
use super::script::Action;
use crate::cluster::{BoundsSource, MOST_IN_GROUP, Phase, PodId, Price, Role};
use crate::controllers::autoscaler::AutoscalerSettings;
use crate::controllers::karpenter::provisioning::is_movable;
use crate::objects::{Span, Sym};

/// Time enough for the pods of dead nodes to be evicted, and for nodes to start in their place.
const OUTAGE: Span = Span::minutes(30);

#[derive(Clone, Debug, Default)]
pub struct Stuck {
    pub pods: Vec<PodId>,
    pub missing_nodes: Vec<MissingNodes>,
}

/// Beyond a group's fixed size or its maximum.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MissingNodes {
    pub group: Sym,
    pub nodes: usize,
    /// `None` if they are unpriced.
    pub cost_per_hour: Option<f64>,
}

impl MissingNodes {
    /// `None` if some are unpriced.
    pub fn price(all: &[Self]) -> Option<Price> {
        Price::per_hour(all.iter().map(|own| own.cost_per_hour).sum::<Option<f64>>()?).ok()
    }
}

impl Simulation {
    /// Whether the snapshot already had this pod, without a node.
    pub fn was_unbound_in_snapshot(&self, pod: PodId) -> bool {
        self.script().origin().pods.get(pod).is_some_and(|own| own.node.is_none())
    }

    /// Of the zones that have nodes.
    pub fn survivable_zones(&self) -> Vec<Sym> {
        let zones = BTreeSet::from_iter(self.cluster().live_nodes().filter_map(|(_, node)| node.purchase.zone));
        zones.into_iter().filter(|&zone| self.survives_loss_of(zone)).collect()
    }

    /// Whether losing the zone now would leave no more pods without a place than keeping it, once the controllers have acted.
    pub fn survives_loss_of(&self, zone: Sym) -> bool {
        let placeless = |action: Option<Action>| {
            let mut twin = self.clone();
            action.iter().for_each(|action| twin.intervene(action));
            while twin.step(self.now() + OUTAGE) {
                twin.clear_journal();
            }
            // Nothing evicts pods while all nodes are down, and a StatefulSet waits for its old pod to be gone.
            let cluster = twin.cluster();
            let is_unreplaced = |&&pod: &&PodId| is_movable(cluster, pod);
            let dead = cluster.live_nodes().filter(|&(id, _)| twin.world.dead_since(id).is_some());
            dead.flat_map(|(_, node)| &node.allocated.pods).filter(is_unreplaced).count() + twin.stuck().pods.len()
        };
        let left = placeless(Some(Action::Outage { zone, lasts: None, kills_nodes: true, api_down: false }));
        left == 0 || left <= placeless(None)
    }

    /// A pod is stuck if it still has no node once all that is starting has started, all that is stopping has stopped, and
    /// the autoscalers have added what they would.
    pub fn stuck(&self) -> Stuck {
        let cluster = &self.world.cluster;
        let is_served = |&pod: &PodId| cluster.shape_of(pod).is_on_fargate && self.fargate_purchase(pod).is_ok();
        let (gated, waiting): (Vec<_>, Vec<_>) = cluster
            .unbound
            .iter()
            .copied()
            .filter(|pod| !is_served(pod))
            .partition(|&pod| cluster.shape_of(pod).is_gated());
        if waiting.is_empty() {
            return Stuck { pods: gated, missing_nodes: Vec::new() };
        }
        let mut twin = self.clone();
        for (_, own) in cluster.live_nodes().filter(|&(id, _)| self.world.dead_since(id).is_none()) {
            let stopping = own.allocated.pods.iter().filter(|&&pod| cluster.pods[pod].phase == Phase::Terminating);
            stopping.for_each(|&pod| twin.change(|world| world.remove_pod(pod)));
        }
        let mut pods = twin.grow_for(waiting).left;
        let missing_nodes = twin.nodes_missing_for(&pods);
        pods.extend(gated);
        Stuck { pods, missing_nodes }
    }

    fn nodes_missing_for(&mut self, pods: &[PodId]) -> Vec<MissingNodes> {
        let cluster = &mut self.world.cluster;
        let is_in_use =
            |&id: &_| cluster.autoscaled_groups.contains(&id) || cluster.staying_in_group(id).next().is_some();
        let groups = Vec::from_iter(cluster.groups.ids().filter(is_in_use));
        let pods = Vec::from_iter(pods.iter().copied().filter(|&pod| cluster.shape_of(pod).role == Role::Ordinary));
        if groups.is_empty() || pods.is_empty() {
            return Vec::new();
        }
        for id in groups {
            cluster.bound_group(id, None, Some(MOST_IN_GROUP as u32), BoundsSource::Assumed);
            cluster.set_autoscaled(id, true);
        }
        self.world.settings.autoscaler =
            Arc::new(AutoscalerSettings { enabled: Some(true), ..AutoscalerSettings::default() });
        let mut by_group = BTreeMap::new();
        for id in self.grow_for(pods).nodes {
            let (node, group) = (&self.world.cluster.nodes[id], self.world.cluster.owner_name(id).unwrap_or_default());
            let (nodes, price) = by_group.entry(group).or_insert((0, Some(Price::ZERO)));
            (*nodes, *price) = (*nodes + 1, price.zip(node.purchase.price).map(|(sum, own)| sum + own));
        }
        let missing = |(group, (nodes, price)): (_, (_, Option<Price>))| MissingNodes {
            group,
            nodes,
            cost_per_hour: price.map(Price::as_f64),
        };
        by_group.into_iter().map(missing).collect()
    }
}
