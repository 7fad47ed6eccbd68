//! The answers of `plan`: one decision of one controller.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::fargate::FargateNode;
use super::text::Page;
use super::{Answer, words};
use crate::cluster::{CapacityType, Cluster, NodeId, Price};
use crate::controllers::descheduler::DeschedulerPlugin;
use crate::controllers::karpenter::disruption::Command;
use crate::controllers::karpenter::provisioning::{Destination, Launch};
use crate::diagnostics::{counted, some_of};
use crate::objects::{DisruptionReason, Sym};
use crate::sim::Simulation;
use crate::sim::pricing::Pricing;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewNode {
    node_pool: Sym,
    instance_type: Sym,
    zone: Sym,
    capacity_type: CapacityType,
    price: Price,
    #[serde(skip)]
    currency: Sym,
    pods: Vec<String>,
}

impl NewNode {
    pub fn of(cluster: &Cluster, launch: &Launch) -> Self {
        let zonal = &cluster.catalog.zonal_offerings[launch.zonal];
        Self {
            node_pool: cluster.pools[launch.pool].name,
            instance_type: cluster.catalog.types[launch.kind].name,
            zone: zonal.zone,
            capacity_type: zonal.capacity_type,
            price: launch.price,
            currency: cluster.catalog.listing.currency,
            pods: launch.pods.iter().map(|&pod| cluster.pod_name(pod)).collect(),
        }
    }

    pub fn all_of(cluster: &Cluster, command: Option<&Command>) -> Vec<Self> {
        command.iter().flat_map(|command| &command.launches).map(|launch| Self::of(cluster, launch)).collect()
    }

    pub fn tabulate(nodes: &[Self], page: &mut Page) {
        let mut nodes = Vec::from_iter(nodes);
        nodes.sort_by_key(|node| Reverse(node.price));
        let rows = nodes.into_iter().map(|node| {
            let [pool, kind, zone] = [node.node_pool, node.instance_type, node.zone].map(|name| name.to_string());
            [pool, kind, zone, node.capacity_type.name().into(), node.price.to_string(), some_of(&node.pods)]
        });
        page.table(["pool", "type", "zone", "capacity", ">cost/h", "planned for"], rows);
    }
}

impl std::fmt::Display for NewNode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { node_pool, instance_type, zone, capacity_type, price, currency, .. } = self;
        write!(
            f,
            "a new {instance_type} ({}, {zone}, pool {node_pool}) at {price} {currency} an hour",
            capacity_type.name()
        )
    }
}

#[derive(Serialize)]
pub struct ProvisionPlan {
    launch: Vec<NewNode>,
    unschedulable: BTreeMap<String, String>,
    /// Pods that Karpenter expects on nodes that exist.
    existing: BTreeMap<String, Sym>,
    #[serde(flatten)]
    pricing: Pricing,
    /// By pod.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    fargate: BTreeMap<String, FargateNode>,
}

impl ProvisionPlan {
    pub fn of(simulation: &mut Simulation) -> Self {
        let plan = simulation.plan_provisioning(None);
        let cluster = simulation.cluster();
        let mut shortages = BTreeMap::new();
        let on_existing = |&(pod, to)| {
            if let Destination::ExistingNode(node) = to {
                Some((cluster.pod_name(pod), cluster.nodes[node].name))
            } else {
                None
            }
        };
        let mut answer = Self {
            fargate: BTreeMap::new(),
            launch: plan.launches.iter().flatten().map(|launch| NewNode::of(cluster, launch)).collect(),
            unschedulable: plan
                .packing
                .failed
                .iter()
                .map(|(pod, why)| {
                    let shortage = shortages.entry(cluster.pods[*pod].shape).or_insert_with(|| {
                        words::gpu_shortage(cluster, *pod).map(|words| words + "; ").unwrap_or_default()
                    });
                    (cluster.pod_name(*pod), format!("{shortage}{}", words::failure(simulation, *pod, why)))
                })
                .collect(),
            pricing: Pricing::of_nodes(
                plan.launches.iter().flatten().map(|launch| launch.purchase(cluster)),
                cluster.catalog.listing.currency,
            ),
            existing: plan.packing.placed.iter().filter_map(on_existing).collect(),
        };
        for &pod in cluster
            .unbound
            .iter()
            .filter(|&&pod| cluster.shape_of(pod).is_on_fargate && !cluster.shape_of(pod).is_gated())
        {
            match FargateNode::of(simulation, pod) {
                Ok(node) => _ = answer.fargate.insert(cluster.pod_name(pod), node),
                Err(refusal) => _ = answer.unschedulable.insert(cluster.pod_name(pod), refusal.to_string()),
            }
        }
        answer
    }
}

impl Answer for ProvisionPlan {
    fn render(&self, page: &mut Page) {
        let (price, pods): (Price, usize) =
            (self.launch.iter().map(|node| node.price).sum(), self.launch.iter().map(|node| node.pods.len()).sum());
        match (pods, self.unschedulable.len() + self.existing.len() + self.fargate.len()) {
            (0, 0) => page.say("Karpenter launches nothing: no pod waits for a node."),
            (0, _) => page.say("Karpenter launches nothing."),
            _ => page.say(self.pricing.qualify(format_args!(
                "Karpenter launches {} at {} an hour, for {}.",
                counted(self.launch.len(), "node"),
                self.pricing.amount(price),
                counted(pods, "pod")
            ))),
        }
        NewNode::tabulate(&self.launch, page);
        page.table(
            ["pod", "gets from Fargate"],
            self.fargate.iter().map(|(pod, node)| [pod.clone(), node.to_string()]),
        );
        page.table(["pod", "fits on"], self.existing.iter().map(|(pod, node)| [pod.clone(), node.to_string()]));
        page.table(["unschedulable", "why"], self.unschedulable.iter().map(|(pod, why)| [pod.clone(), why.clone()]));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum PlannedAction {
    None,
    Delete,
    Replace,
}

#[derive(Serialize)]
pub struct ConsolidationPlan {
    action: PlannedAction,
    reason: Option<DisruptionReason>,
    nodes: Vec<Sym>,
    launch: Vec<NewNode>,
    saving: Price,
    #[serde(flatten)]
    pricing: Pricing,
    blocked: BTreeMap<Sym, String>,
    /// The nodes that stay, the dearest first.
    #[serde(skip)]
    prices: Vec<(Option<Price>, Sym)>,
    /// Nodes that could go too, in a later command.
    later: Vec<Sym>,
}

impl ConsolidationPlan {
    pub fn of(simulation: &mut Simulation) -> Self {
        let plan = simulation.plan_consolidation();
        let (cluster, command) = (simulation.cluster(), plan.command.as_ref());
        let name = |node: NodeId| cluster.nodes[node].name;
        let (later, blocked): (Vec<_>, Vec<_>) = plan.others.iter().partition(|other| other.command().is_some());
        let mut prices =
            Vec::from_iter(blocked.iter().map(|own| (cluster.nodes[own.node].purchase.price, name(own.node))));
        prices.sort_by_key(|&(price, name)| (Reverse(price), name));
        Self {
            prices,
            action: command.map_or(PlannedAction::None, |command| {
                if command.launches.is_empty() { PlannedAction::Delete } else { PlannedAction::Replace }
            }),
            reason: command.map(|command| command.method.reason()),
            nodes: command.iter().flat_map(|command| &command.nodes).map(|&node| name(node)).collect(),
            launch: NewNode::all_of(cluster, command),
            saving: command.map(|command| command.saving(cluster)).unwrap_or_default(),
            pricing: words::pricing(cluster, command),
            blocked: blocked
                .iter()
                .filter_map(|other| {
                    Some((name(other.node), words::obstacles(simulation, other).into_iter().next()?.text))
                })
                .collect(),
            later: later.iter().map(|other| name(other.node)).collect(),
        }
    }
}

impl Answer for ConsolidationPlan {
    fn render(&self, page: &mut Page) {
        match self.reason {
            None => page.say("Karpenter disrupts no node now."),
            Some(reason) => {
                let (verb, nodes) = (
                    if self.action == PlannedAction::Delete { "deletes" } else { "replaces" },
                    counted(self.nodes.len(), "node"),
                );
                let saving = words::saving(self.saving, &self.pricing);
                page.say(
                    self.pricing.qualify(format_args!("Karpenter next {verb} {nodes} as {reason:?}, which {saving}.")),
                );
            }
        }
        page.table(["node"], self.nodes.iter().map(|node| [node.to_string()]));
        NewNode::tabulate(&self.launch, page);
        if !self.later.is_empty() {
            page.say(format_args!("{} more could each go in its stead: {}.", self.later.len(), some_of(&self.later)));
        }
        let row = |&(price, node): &(Option<Price>, Sym)| {
            Some([
                node.to_string(),
                price.map_or("unknown".into(), |own| own.to_string()),
                self.blocked.get(&node)?.clone(),
            ])
        };
        page.table(["stays", ">cost/h", "why"], self.prices.iter().filter_map(row));
    }
}

#[derive(Serialize)]
pub struct RebalancePlan {
    evict: Vec<Evicted>,
}

#[derive(Serialize)]
struct Evicted {
    pod: String,
    node: Sym,
    plugin: DeschedulerPlugin,
}

impl RebalancePlan {
    pub fn of(simulation: &Simulation) -> Self {
        let (cluster, evictions) = (simulation.cluster(), simulation.plan_rebalancing().into_iter());
        Self {
            evict: evictions
                .map(|eviction| Evicted {
                    pod: cluster.pod_name(eviction.pod),
                    node: cluster.nodes[eviction.node].name,
                    plugin: eviction.strategy,
                })
                .collect(),
        }
    }
}

impl Answer for RebalancePlan {
    fn render(&self, page: &mut Page) {
        page.say(format_args!("One pass of the descheduler evicts {}.", counted(self.evict.len(), "pod")));
        page.table(
            ["pod", "node", "plugin"],
            self.evict
                .iter()
                .map(|eviction| [eviction.pod.clone(), eviction.node.to_string(), format!("{:?}", eviction.plugin)]),
        );
    }
}
