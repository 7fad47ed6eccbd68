//! The answer of `explain pod`: what kube-scheduler does with it, and failing that, Karpenter and Cluster Autoscaler.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::fargate::FargateNode;
use super::plans::NewNode;
use super::prose::{Prose, prose};
use super::text::{Page, sentence};
use super::{Answer, words};
use crate::cluster::{NodeId, ObjectRef, PodId, Role};
use crate::controllers::autoscaler::PodFate;
use crate::controllers::karpenter::provisioning::Destination;
use crate::controllers::scheduler::{Plugin, Rejection};
use crate::diagnostics::counted;
use crate::objects::Sym;
use crate::sim::Simulation;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodExplanation {
    pod: Prose,
    summary: Prose,
    /// A bound pod is explained as if it had to be placed anew.
    bound_to: Option<Prose>,
    chosen: Option<Prose>,
    nodes: BTreeMap<Sym, JudgedNode>,
    preemption: Option<Preempted>,
    /// For a pod that no node takes.
    karpenter: Option<Prospect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    autoscaler: Option<GroupProspect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fargate: Option<FargateNode>,
}

#[derive(Serialize)]
#[serde(transparent)]
struct JudgedNode {
    #[serde(skip)]
    id: NodeId,
    verdict: NodeVerdict,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum NodeVerdict {
    Feasible { feasible: bool, scores: BTreeMap<Plugin, i64>, total: i64 },
    Rejected { feasible: bool, rejected_by: Plugin, reason: String },
}

#[derive(Serialize)]
struct Preempted {
    node: Prose,
    victims: Vec<Prose>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Prospect {
    launch: Option<NewNode>,
    /// The plugin by which kube-scheduler would refuse the pod on that node.
    launch_rejected_by: Option<Plugin>,
    /// An existing node on which it expects the pod.
    node: Option<Prose>,
    reason: Prose,
}

#[derive(Serialize)]
struct GroupProspect {
    /// The one that grows for the pod, or has.
    group: Option<Sym>,
    reason: Prose,
}

impl GroupProspect {
    fn of(simulation: &Simulation, pod: PodId) -> Option<Self> {
        let fate = simulation.fate_of(pod)?;
        let part = if let PodFate::Grows(part) | PodFate::FitsUpcoming(part) = fate { Some(part) } else { None };
        Some(Self {
            group: part.map(|part| simulation.cluster().groups[part.group].name),
            reason: words::fate(simulation, pod, &fate),
        })
    }
}

impl PodExplanation {
    pub fn of(simulation: &mut Simulation, pod: PodId) -> Self {
        let bound_to = simulation.cluster().pods[pod].node.map(|node| Prose::node(simulation.cluster(), node));
        simulation.suppose_pending(pod);
        let shape = simulation.cluster().shape_of(pod);
        if shape.is_on_fargate {
            let mut explanation = Self { pod: Prose::pod(simulation.cluster(), pod), bound_to, ..Self::default() };
            let subject = explanation.subject();
            explanation.summary = match FargateNode::of(simulation, pod) {
                _ if shape.is_gated() => explanation.summarize(None),
                Ok(node) => {
                    let node = explanation.fargate.insert(node);
                    prose!("{} is left to Fargate, which gives it {node}.", subject)
                }
                Err(refusal) => prose!("{} is left to Fargate, and stays pending: {refusal}.", subject),
            };
            return explanation;
        }
        let review = simulation.review_pod(pod);
        let is_stuck =
            review.chosen.is_none() && review.preemption.is_none() && !simulation.cluster().shape_of(pod).is_gated();
        let autoscaler = is_stuck.then(|| GroupProspect::of(simulation, pod)).flatten();
        let has_karpenter = autoscaler.is_none() || !simulation.cluster().pools.is_empty();
        let karpenter = (is_stuck && has_karpenter).then(|| Prospect::of(simulation, pod));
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
            (cluster.nodes[node].name, JudgedNode { id: node, verdict })
        });
        let victims = |pods: &[PodId]| pods.iter().map(|&victim| Prose::pod(cluster, victim)).collect();
        let mut explanation = Self {
            pod: Prose::pod(cluster, pod),
            summary: Prose::default(),
            bound_to,
            chosen: review.chosen.map(|node| Prose::node(cluster, node)),
            nodes: verdicts.collect(),
            preemption: review.preemption.map(|preemption| Preempted {
                node: Prose::node(cluster, preemption.node),
                victims: victims(&preemption.victims),
            }),
            karpenter,
            autoscaler,
            fargate: None,
        };
        explanation.summary = explanation.summarize(words::gpu_shortage(cluster, pod));
        explanation
    }

    fn subject(&self) -> Prose {
        match &self.bound_to {
            Some(node) => prose!("{} is on {}. Were it pending, it", self.pod, node),
            None => self.pod.clone(),
        }
    }

    /// What stops the nodes that pass most filters.
    fn last_obstacle(&self) -> Option<&'static str> {
        let plugins = self.nodes.values().filter_map(|node| match node.verdict {
            NodeVerdict::Rejected { rejected_by, .. } => Some(rejected_by),
            NodeVerdict::Feasible { .. } => None,
        });
        Some(match plugins.max()? {
            Plugin::NodeUnschedulable => "all are cordoned",
            Plugin::TaintToleration => "it tolerates none of their taints",
            Plugin::NodeAffinity => "none that it tolerates has the labels that it asks for",
            Plugin::NodePorts => "its host port is taken",
            Plugin::NodeResourcesFit => "those that suit it lack room",
            Plugin::VolumeRestrictions => "its volume is in use",
            Plugin::NodeVolumeLimits => "those with room can attach no more volumes",
            Plugin::VolumeBinding | Plugin::VolumeZone => "none with room reaches its volume",
            Plugin::PodTopologySpread => "its spread constraint rules out those with room",
            Plugin::InterPodAffinity => "pod affinity or anti-affinity rules out those with room",
            _ => return None,
        })
    }

    fn summarize(&self, gpu_shortage: Option<String>) -> Prose {
        let subject = self.subject();
        let feasible = self.nodes.values().filter(|node| matches!(node.verdict, NodeVerdict::Feasible { .. })).count();
        let cause = gpu_shortage.or_else(|| self.last_obstacle().map(String::from));
        let cause = cause.map(|words| format!(": {words}")).unwrap_or_default();
        let reasons = self.autoscaler.iter().map(|own| &own.reason).chain(self.karpenter.iter().map(|own| &own.reason));
        let reasons = Vec::from_iter(
            reasons.map(|reason| Prose { text: sentence(&reason.text), mentions: reason.mentions.clone() }),
        );
        match (&self.chosen, &self.preemption, reasons.first()) {
            (Some(node), ..) if feasible == 1 => prose!("{} goes to {}, the only node that takes it.", subject, node),
            (Some(node), ..) => {
                prose!("{} goes to {}, which scores highest of the {feasible} nodes that take it.", subject, node)
            }
            (_, Some(Preempted { node, victims }), _) => {
                let victims = Prose::some_of(victims);
                let so = if cause.is_empty() { ", so" } else { ". So" };
                prose!("{} fits no node as things stand{cause}{so} it preempts {} on {}.", subject, victims, node)
            }
            (.., Some(_)) => prose!("{} fits no node{cause}. {}", subject, Prose::join(&reasons, " ")),
            _ => prose!("{} is not tried while it has scheduling gates.", subject),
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
                    )
                    .into(),
                    launch,
                    launch_rejected_by: simulation.rejection_on_new_node(&plan, pod).map(Rejection::plugin),
                    ..none
                }
            }
            (Some(Destination::ExistingNode(node)), _) => {
                let (name, is_starting) = (Prose::node(cluster, node), !cluster.nodes[node].is_registered());
                let why = if is_starting {
                    "is still starting"
                } else {
                    "suits it by Karpenter's rules, though not by kube-scheduler's"
                };
                Self {
                    reason: prose!("Karpenter launches nothing, as it expects the pod on {}, which {why}", name),
                    node: Some(name),
                    ..none
                }
            }
            (None, Some((_, why))) => Self {
                reason: format!("Karpenter launches none for it: {}", words::failure(simulation, pod, why)).into(),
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
        page.say_prose(&self.summary);
        if let Some(plugin) = self.karpenter.as_ref().and_then(|prospect| prospect.launch_rejected_by) {
            page.say(format_args!(
                "With the other pods where Karpenter plans them, {plugin:?} would reject the new node too."
            ));
        }
        let (mut feasible, mut rejected) = (Vec::new(), BTreeMap::<Plugin, BTreeMap<&str, Vec<Prose>>>::new());
        for (name, JudgedNode { id, verdict }) in &self.nodes {
            let node = Prose::naming(ObjectRef::Node(*id), name);
            match verdict {
                NodeVerdict::Feasible { scores, total, .. } => feasible.push((node, *total, scores)),
                NodeVerdict::Rejected { rejected_by, reason, .. } => {
                    rejected.entry(*rejected_by).or_default().entry(reason).or_default().push(node)
                }
            }
        }
        let is_chosen = |node: &Prose| self.chosen.as_ref().is_some_and(|chosen| chosen.text == node.text);
        feasible.sort_by_key(|(node, total, _)| (!is_chosen(node), Reverse(*total)));
        let rows = feasible.into_iter().filter(|(.., scores)| !scores.is_empty()).map(|(node, total, scores)| {
            let scored = scores.iter().filter(|&(_, &score)| score != 0);
            let parts: Vec<_> = scored.map(|(plugin, score)| format!("{plugin:?} {score}")).collect();
            [node, total.to_string().into(), parts.join(", ").into()]
        });
        page.table_prose(["feasible", ">score", "made of"], rows);
        let rows = rejected.iter().flat_map(|(plugin, reasons)| {
            reasons.iter().map(move |(&reason, nodes)| {
                let which = if let [only] = &nodes[..] { only.clone() } else { counted(nodes.len(), "node").into() };
                [which, format!("{plugin:?}").into(), reason.into()]
            })
        });
        page.table_prose(["rejected", "by", "why"], rows);
    }
}
