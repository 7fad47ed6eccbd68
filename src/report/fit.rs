//! The answer of `plan fit`: how many more pods of a workload fit, and what stops the next.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::text::{Page, sentence};
use super::{Answer, words};
use crate::cluster::{PodId, Price, WorkloadId};
use crate::controllers::autoscaler::PodFate;
use crate::controllers::scheduler::Plugin;
use crate::diagnostics::counted;
use crate::sim::Simulation;
use crate::sim::pricing::Pricing;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fit {
    workload: String,
    replicas: u32,
    without_new_nodes: RoomAnswer,
    with_new_nodes: GrowthAnswer,
    /// Of the new nodes.
    #[serde(flatten)]
    pricing: Pricing,
    /// Who makes the new nodes.
    #[serde(skip)]
    maker: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RoomAnswer {
    more: u32,
    /// Why the nodes refuse the next pod, the commonest first; empty if the search ended first.
    stopped_by: Vec<Refused>,
}

#[derive(Serialize)]
struct Refused {
    plugin: Plugin,
    nodes: usize,
    example: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GrowthAnswer {
    /// Those on existing nodes included.
    more: u32,
    nodes: usize,
    cost_per_hour: Price,
    /// `None` if the search ended first.
    stopped_by: Option<String>,
}

fn refusals(simulation: &Simulation, pod: PodId) -> Vec<Refused> {
    let (cluster, mut by_plugin) = (simulation.cluster(), BTreeMap::new());
    for (node, why) in
        simulation.review_pod(pod).nodes.into_iter().filter_map(|(node, verdict)| Some((node, verdict.err()?)))
    {
        let example = || format!("{}: {}", cluster.nodes[node].name, words::rejection(cluster, pod, node, why));
        let plugin = why.plugin();
        by_plugin.entry(plugin).or_insert_with(|| Refused { plugin, nodes: 0, example: example() }).nodes += 1;
    }
    let mut refused: Vec<_> = by_plugin.into_values().collect();
    refused.sort_by_key(|refused| Reverse(refused.nodes));
    refused
}

impl Fit {
    /// New nodes are tried for `beyond` more pods than the existing ones take.
    pub fn of(simulation: &mut Simulation, id: WorkloadId, most: u32, beyond: u32) -> Self {
        let (workload, replicas) =
            (simulation.cluster().workloads[id].full_name(), simulation.cluster().workloads[id].active);
        let (more, next) = simulation.fill_existing_nodes(id, most);
        let is_on_fargate = next.is_some_and(|pod| simulation.cluster().shape_of(pod).is_on_fargate);
        let stopped_by = next.filter(|_| !is_on_fargate).map(|pod| refusals(simulation, pod)).unwrap_or_default();
        let mut growth = GrowthAnswer { more, nodes: 0, cost_per_hour: Price::ZERO, stopped_by: None };
        let (has_pools, has_groups) =
            (!simulation.cluster().pools.is_empty(), simulation.settings().autoscaler.is_on());
        let maker = match (has_pools, has_groups) {
            _ if is_on_fargate => "Fargate",
            (true, true) => "Karpenter or Cluster Autoscaler",
            (false, true) => "Cluster Autoscaler",
            (_, false) => "Karpenter",
        };
        let mut bought = Vec::new();
        if let Some(grown) = next.map(|pod| simulation.fill_new_nodes(id, pod, beyond)) {
            (growth.more, growth.nodes) = (more + grown.placed as u32, grown.nodes.len());
            growth.cost_per_hour = grown.nodes.iter().map(|&node| simulation.cluster().nodes[node].price()).sum();
            bought.extend(grown.nodes.iter().map(|&node| simulation.cluster().nodes[node].purchase));
            growth.stopped_by = grown.left.first().map(|&pod| {
                match (grown.failure.filter(|_| has_pools || !has_groups), grown.fate.filter(PodFate::is_unschedulable))
                {
                    (Some(failure), Some(fate)) => format!(
                        "{}. {}",
                        words::failure(simulation, pod, &failure),
                        words::fate(simulation, pod, &fate).text
                    ),
                    (Some(failure), None) => words::failure(simulation, pod, &failure),
                    (None, Some(fate)) => words::fate(simulation, pod, &fate).text,
                    _ if is_on_fargate => {
                        simulation.fargate_purchase(pod).err().map(|why| why.to_string()).unwrap_or_default()
                    }
                    _ => {
                        let example = refusals(simulation, pod)
                            .into_iter()
                            .next()
                            .map(|refused| format!(" ({})", refused.example));
                        format!("kube-scheduler refuses the places that {maker} plans{}", example.unwrap_or_default())
                    }
                }
            });
        }
        let refusal = simulation.cluster().workloads[id].refusal.map(|limit| format!("{limit} refuses the next"));
        growth.stopped_by = growth.stopped_by.or(refusal);
        let pricing = Pricing::of_nodes(bought, simulation.cluster().catalog.listing.currency);
        Self {
            maker,
            workload,
            replicas,
            pricing,
            without_new_nodes: RoomAnswer { more, stopped_by },
            with_new_nodes: growth,
        }
    }
}

impl Answer for Fit {
    fn render(&self, page: &mut Page) {
        let (room, growth, maker) = (&self.without_new_nodes, &self.with_new_nodes, self.maker);
        page.say(format_args!(
            "Beside its {}, {} more of {} fit on the nodes that are there, without preempting any pod.",
            self.replicas, room.more, self.workload
        ));
        let rows = room
            .stopped_by
            .iter()
            .map(|refused| [refused.nodes.to_string(), format!("{:?}", refused.plugin), refused.example.clone()]);
        page.table([">nodes", "refuse the next by", "such as"], rows);
        let bought = format!(
            "on {} for {} an hour",
            counted(growth.nodes, "new node"),
            self.pricing.amount(growth.cost_per_hour)
        );
        match &growth.stopped_by {
            Some(why) if growth.more == room.more => page.say(format_args!("New nodes take none. {}", sentence(why))),
            Some(why) => page.say(format_args!("With {maker} {} more fit, {bought}. Then: {why}.", growth.more)),
            None => page.say(format_args!(
                "With {maker} at least {} more fit, {bought}. Nothing stopped the next; --up-to looks further.",
                growth.more
            )),
        }
        self.pricing.caveats().into_iter().for_each(|caveat| page.say(caveat));
    }
}
