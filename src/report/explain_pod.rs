//! The answer of `explain pod`: what kube-scheduler does with it, and failing that, Karpenter.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::plans::NewNode;
use super::text::{Page, sentence};
use super::{Answer, words};
use crate::cluster::{PodId, Role};
use crate::controllers::karpenter::provisioning::Destination;
use crate::controllers::scheduler::Plugin;
use crate::diagnostics::{counted, some_of};
use crate::objects::Sym;
use crate::sim::Simulation;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodExplanation {
    pod: String,
    summary: String,
    /// A bound pod is explained as if it had to be placed anew.
    bound_to: Option<Sym>,
    chosen: Option<Sym>,
    nodes: BTreeMap<Sym, NodeVerdict>,
    preemption: Option<Preempted>,
    /// For a pod that no node takes.
    karpenter: Option<Prospect>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum NodeVerdict {
    Feasible { feasible: bool, scores: BTreeMap<Plugin, i64>, total: i64 },
    Rejected { feasible: bool, rejected_by: Plugin, reason: String },
}

#[derive(Serialize)]
struct Preempted {
    node: Sym,
    victims: Vec<String>,
}

#[derive(Default, Serialize)]
struct Prospect {
    launch: Option<NewNode>,
    /// An existing node on which it expects the pod.
    node: Option<Sym>,
    reason: String,
}

impl PodExplanation {
    pub fn of(simulation: &mut Simulation, pod: PodId) -> Self {
        let bound_to = simulation.cluster().pods[pod].node.map(|node| simulation.cluster().nodes[node].name);
        simulation.suppose_pending(pod);
        let review = simulation.review_pod(pod);
        let is_stuck =
            review.chosen.is_none() && review.preemption.is_none() && !simulation.cluster().shape_of(pod).is_gated();
        let karpenter = is_stuck.then(|| Prospect::of(simulation, pod));
        let cluster = simulation.cluster();
        let verdicts = review.nodes.into_iter().map(|(node, verdict)| {
            let verdict = match verdict {
                Ok(scores) => NodeVerdict::Feasible {
                    feasible: true,
                    scores: scores.by_plugin.into_iter().collect(),
                    total: scores.total,
                },
                Err(why) => NodeVerdict::Rejected {
                    feasible: false,
                    rejected_by: why.plugin(),
                    reason: words::rejection(cluster, pod, node, why),
                },
            };
            (cluster.nodes[node].name, verdict)
        });
        let victims = |pods: &[PodId]| pods.iter().map(|&victim| cluster.pod_name(victim)).collect();
        let mut explanation = Self {
            pod: cluster.pod_name(pod),
            summary: String::new(),
            bound_to,
            chosen: review.chosen.map(|node| cluster.nodes[node].name),
            nodes: verdicts.collect(),
            preemption: review
                .preemption
                .map(|it| Preempted { node: cluster.nodes[it.node].name, victims: victims(&it.victims) }),
            karpenter,
        };
        explanation.summary = explanation.summarize();
        explanation
    }

    fn summarize(&self) -> String {
        let subject = self
            .bound_to
            .map_or_else(|| self.pod.clone(), |node| format!("{} is on {node}. Were it pending, it", self.pod));
        let feasible = self.nodes.values().filter(|verdict| matches!(verdict, NodeVerdict::Feasible { .. })).count();
        match (self.chosen, &self.preemption, &self.karpenter) {
            (Some(node), ..) if feasible == 1 => format!("{subject} goes to {node}, the only node that takes it."),
            (Some(node), ..) => {
                format!("{subject} goes to {node}, which scores highest of the {feasible} nodes that take it.")
            }
            (_, Some(it), _) => format!(
                "{subject} fits no node as things stand, so it preempts {} on {}.",
                some_of(&it.victims),
                it.node
            ),
            (.., Some(prospect)) => format!("{subject} fits no node. {}", sentence(&prospect.reason)),
            _ => format!("{subject} is not tried while it has scheduling gates."),
        }
    }
}

impl Prospect {
    fn of(simulation: &mut Simulation, pod: PodId) -> Self {
        let plan = simulation.plan_provisioning(Some(pod));
        let (cluster, none) = (simulation.cluster(), Self::default());
        let place = plan.packing.placed.iter().find(|placed| placed.0 == pod).map(|placed| placed.1);
        match (place, plan.packing.failed.iter().find(|failed| failed.0 == pod)) {
            (Some(Destination::NewNodeClaim(index)), _) => {
                let launch = plan.launches[index].as_ref().map(|launch| NewNode::of(cluster, launch));
                Self {
                    reason: format!(
                        "Karpenter launches {}",
                        launch.as_ref().map_or("a node".into(), NewNode::to_string)
                    ),
                    launch,
                    ..none
                }
            }
            (Some(Destination::ExistingNode(node)), _) => {
                let (name, is_starting) = (cluster.nodes[node].name, !cluster.nodes[node].is_registered());
                let why = if is_starting {
                    "is still starting"
                } else {
                    "suits it by Karpenter's rules, though not by kube-scheduler's"
                };
                Self {
                    node: Some(name),
                    reason: format!("Karpenter launches nothing, as it expects the pod on {name}, which {why}"),
                    ..none
                }
            }
            (None, Some((_, why))) => Self {
                reason: format!("Karpenter launches none for it: {}", words::failure(simulation, pod, why)),
                ..none
            },
            (None, None) if cluster.shape_of(pod).role == Role::Ordinary => {
                Self { reason: "it waits for the pods that it preempted to go".into(), ..none }
            }
            (None, None) => {
                Self { reason: "Karpenter launches nothing for the pod of a DaemonSet or a node".into(), ..none }
            }
        }
    }
}

impl Answer for PodExplanation {
    fn render(&self, page: &mut Page) {
        page.say(&self.summary);
        let (mut feasible, mut rejected) = (Vec::new(), BTreeMap::<Plugin, BTreeMap<&str, Vec<Sym>>>::new());
        for (&node, verdict) in &self.nodes {
            match verdict {
                NodeVerdict::Feasible { scores, total, .. } => feasible.push((node, *total, scores)),
                NodeVerdict::Rejected { rejected_by, reason, .. } => {
                    rejected.entry(*rejected_by).or_default().entry(reason).or_default().push(node)
                }
            }
        }
        feasible.sort_by_key(|&(node, total, _)| (Some(node) != self.chosen, Reverse(total)));
        let rows = feasible.iter().filter(|entry| !entry.2.is_empty()).map(|(node, total, scores)| {
            let parts: Vec<_> = scores
                .iter()
                .filter(|score| *score.1 != 0)
                .map(|(plugin, score)| format!("{plugin:?} {score}"))
                .collect();
            [node.to_string(), total.to_string(), parts.join(", ")]
        });
        page.table(["feasible", ">score", "made of"], rows);
        let rows = rejected.iter().flat_map(|(plugin, reasons)| {
            reasons.iter().map(move |(reason, nodes)| {
                let which = if let [only] = nodes[..] { only.to_string() } else { counted(nodes.len(), "node") };
                [which, format!("{plugin:?}"), reason.to_string()]
            })
        });
        page.table(["rejected", "by", "why"], rows);
    }
}
