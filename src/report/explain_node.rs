//! The answer of `explain node`: why it will or will not go away.

use std::collections::BTreeMap;

use serde::Serialize;

use super::explain_group_node::GroupNodeVerdict;
use super::plans::NewNode;
use super::prose::{Prose, prose};
use super::text::{Page, sentence};
use super::{Answer, words};
use crate::cluster::{NodeId, PodId, Price};
use crate::controllers::karpenter::disruption::Command;
use crate::controllers::karpenter::provisioning::{Destination, Packing};
use crate::diagnostics::counted;

use crate::sim::Simulation;
use crate::sim::pricing::Pricing;
use crate::study::recommend::Blocker;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Delete,
    Replace,
    Keep,
}

#[derive(Serialize)]
pub struct NodeExplanation {
    node: Prose,
    verdict: Verdict,
    reason: Prose,
    /// All that keeps it, `reason` first.
    obstacles: Vec<Prose>,
    /// The movable pods.
    pods: BTreeMap<String, Move>,
    launch: Vec<NewNode>,
    saving: Price,
    #[serde(flatten)]
    pricing: Pricing,
    /// Cluster Autoscaler's own name for `reason`.
    #[serde(rename = "autoscalerReason", skip_serializing_if = "Option::is_none")]
    autoscaler_reason: Option<String>,
    /// `reason` in a few words, for a node that stays.
    #[serde(skip)]
    cause: Option<String>,
    #[serde(skip)]
    description: String,
    /// What Karpenter would do if nothing blocked the node.
    #[serde(skip)]
    otherwise: Option<String>,
}

#[derive(Serialize)]
struct Move {
    #[serde(skip)]
    pod: Prose,
    to: MoveTo,
    reason: String,
}

/// In JSON it is `null`, `new` or the node's name.
enum MoveTo {
    Nowhere,
    NewNode,
    Node(Prose),
}

impl Serialize for MoveTo {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Nowhere => serializer.serialize_none(),
            Self::NewNode => serializer.serialize_str("new"),
            Self::Node(node) => node.serialize(serializer),
        }
    }
}

impl NodeExplanation {
    fn by_autoscaler(
        simulation: &Simulation,
        id: NodeId,
        GroupNodeVerdict { code, obstacles, removal, moves }: GroupNodeVerdict,
    ) -> Self {
        let (cluster, goes) = (simulation.cluster(), obstacles.is_empty());
        let pods = moves.into_iter().map(|(pod, to)| {
            let (to, reason) = to.map_or((MoveTo::Nowhere, "no other node takes it"), |node| {
                (MoveTo::Node(Prose::node(cluster, node)), "it passes the scheduler's filters there")
            });
            (cluster.pod_name(pod), Move { pod: Prose::pod(cluster, pod), to, reason: reason.into() })
        });
        Self {
            node: Prose::node(cluster, id),
            verdict: if goes { Verdict::Delete } else { Verdict::Keep },
            reason: obstacles.first().cloned().unwrap_or(removal.into()),
            obstacles,
            pods: pods.collect(),
            launch: Vec::new(),
            saving: if goes { cluster.nodes[id].price() } else { Price::ZERO },
            pricing: Pricing::of_nodes(goes.then_some(cluster.nodes[id].purchase), cluster.catalog.listing.currency),
            autoscaler_reason: code,
            cause: Blocker::of_autoscaler(simulation, id).first().map(|&first| words::blocker(cluster, first)),
            description: words::node(cluster, id),
            otherwise: None,
        }
    }

    pub fn of(simulation: &mut Simulation, id: NodeId) -> Self {
        if let Some(verdict) = GroupNodeVerdict::of(simulation, id) {
            return Self::by_autoscaler(simulation, id, verdict);
        }
        let assessment = simulation.assess_node(id);
        let simulation = &*simulation;
        let (cluster, command) = (simulation.cluster(), assessment.command());
        let (node, obstacles) = (&cluster.nodes[id], words::obstacles(simulation, &assessment));
        let moves = assessment.packing.iter().flat_map(|packing| {
            let pods = node.allocated.pods.iter();
            pods.filter_map(move |&pod| Some((cluster.pod_name(pod), Move::of(simulation, packing, pod)?)))
        });
        let pods: BTreeMap<_, _> = moves.collect();
        let plan = |command: &Command| {
            let (reason, saving) = (
                command.method.reason(),
                words::saving(command.saving(cluster), &words::pricing(cluster, Some(command))),
            );
            match &NewNode::all_of(cluster, Some(command))[..] {
                [] if pods.is_empty() => {
                    format!("it has no pod that must move, so Karpenter deletes it as {reason:?}, which {saving}")
                }
                [] => format!(
                    "other nodes have room for its {}, so Karpenter deletes it as {reason:?}, which {saving}",
                    counted(pods.len(), "movable pod")
                ),
                [one] => format!("Karpenter replaces it as {reason:?} by {one}, which {saving}"),
                several => {
                    format!("Karpenter replaces it as {reason:?} by {} new nodes, which {saving}", several.len())
                }
            }
        };
        Self {
            node: Prose::node(cluster, id),
            verdict: command.map_or(Verdict::Keep, |command| {
                if command.launches.is_empty() { Verdict::Delete } else { Verdict::Replace }
            }),
            reason: command.map(|command| plan(command).into()).or(obstacles.first().cloned()).unwrap_or_default(),
            launch: NewNode::all_of(cluster, command),
            saving: command.map(|command| command.saving(cluster)).unwrap_or_default(),
            pricing: words::pricing(cluster, command),
            autoscaler_reason: None,
            cause: Blocker::of_karpenter(cluster, &assessment).first().map(|&first| words::blocker(cluster, first)),
            description: words::node(cluster, id),
            otherwise: assessment
                .outcome
                .as_ref()
                .filter(|_| command.is_none() && node.pool().is_some())
                .and_then(|outcome| outcome.as_ref().ok())
                .map(plan),
            obstacles,
            pods,
        }
    }
}

impl Move {
    fn of(simulation: &Simulation, packing: &Packing, pod: PodId) -> Option<Self> {
        let existing_refusals = || {
            words::existing_refusals(simulation, pod, packing.existing_refusals.get(&pod).map_or(&[], Vec::as_slice))
        };
        let cluster = simulation.cluster();
        let (to, reason) = match packing.placed.iter().find(|placed| placed.0 == pod).map(|placed| placed.1) {
            Some(Destination::ExistingNode(node)) => {
                (MoveTo::Node(Prose::node(cluster, node)), "the first node by name that takes it".into())
            }
            Some(Destination::NewNodeClaim(_)) => (MoveTo::NewNode, existing_refusals()),
            None => {
                let (_, failure) = packing.failed.iter().find(|failed| failed.0 == pod)?;
                (MoveTo::Nowhere, format!("{}; and {}", existing_refusals(), words::failure(simulation, pod, failure)))
            }
        };
        Some(Self { pod: Prose::pod(cluster, pod), to, reason })
    }
}

impl Answer for NodeExplanation {
    fn render(&self, page: &mut Page) {
        // A sentence that begins with a name keeps its small letter.
        let is_name = self.reason.mentions.first().is_some_and(|first| self.reason.text.starts_with(&first.name));
        let text = if is_name { format!("{}.", self.reason.text) } else { sentence(&self.reason.text) };
        let detail = Prose { text, mentions: self.reason.mentions.clone() };
        match (self.verdict, &self.cause) {
            (Verdict::Keep, None) => page.say_prose(&prose!("{} stays: {}.", self.node, self.reason)),
            (Verdict::Keep, Some(cause)) => page.say_prose(&prose!("{} stays: {cause}. {}", self.node, detail)),
            _ => page.say_prose(&prose!("{} can go. {}", self.node, detail)),
        }
        page.say(&self.description);
        page.list_prose("Also in the way", self.obstacles.iter().skip(1));
        if let Some(plan) = &self.otherwise {
            page.say(format_args!("Were it not held: {plan}."));
        }
        let mut moves: Vec<_> = self.pods.values().collect();
        moves.sort_by_key(|moved| match moved.to {
            MoveTo::Nowhere => 0,
            MoveTo::NewNode => 1,
            MoveTo::Node(_) => 2,
        });
        let rows = moves.into_iter().map(|Move { pod, to, reason }| match to {
            MoveTo::Nowhere => [pod.clone(), "nowhere".into(), reason.as_str().into()],
            MoveTo::NewNode => [pod.clone(), "a new node".into(), reason.as_str().into()],
            MoveTo::Node(node) => [pod.clone(), node.clone(), Prose::default()],
        });
        page.table_prose(["pod", "would go to", "why"], rows);
    }
}
