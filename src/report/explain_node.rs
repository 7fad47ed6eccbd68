//! The answer of `explain node`: why it will or will not go away.

use std::collections::BTreeMap;

use serde::Serialize;

use super::plans::NewNode;
use super::text::Page;
use super::{Answer, words};
use crate::cluster::{NodeId, PodId, Price};
use crate::controllers::karpenter::disruption::Command;
use crate::controllers::karpenter::provisioning::{Destination, Packing};
use crate::diagnostics::counted;
use crate::objects::Sym;
use crate::sim::Simulation;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Delete,
    Replace,
    Keep,
}

#[derive(Serialize)]
pub struct NodeExplanation {
    node: Sym,
    verdict: Verdict,
    reason: String,
    /// All that holds it, `reason` first.
    obstacles: Vec<String>,
    /// The movable pods.
    pods: BTreeMap<String, Move>,
    launch: Vec<NewNode>,
    saving: Price,
    #[serde(skip)]
    description: String,
    /// What Karpenter would do if nothing held the node.
    #[serde(skip)]
    otherwise: Option<String>,
}

#[derive(Serialize)]
struct Move {
    /// A node, `new`, or nowhere.
    to: Option<Sym>,
    reason: String,
}

impl NodeExplanation {
    pub fn of(simulation: &mut Simulation, id: NodeId) -> Self {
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
            let (reason, saving) = (command.method.reason(), words::saving(command.saving(cluster)));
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
            node: node.name,
            verdict: command.map_or(Verdict::Keep, |command| {
                if command.launches.is_empty() { Verdict::Delete } else { Verdict::Replace }
            }),
            reason: command.map(plan).or(obstacles.first().cloned()).unwrap_or_default(),
            launch: NewNode::all_of(cluster, command),
            saving: command.map(|command| command.saving(cluster)).unwrap_or_default(),
            description: words::node(cluster, id),
            otherwise: assessment
                .outcome
                .as_ref()
                .filter(|_| command.is_none() && node.pool().is_some())
                .and_then(|it| it.as_ref().ok())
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
        Some(match packing.placed.iter().find(|placed| placed.0 == pod).map(|placed| placed.1) {
            Some(Destination::ExistingNode(node)) => Self {
                to: Some(simulation.cluster().nodes[node].name),
                reason: "the first node by name that takes it".into(),
            },
            Some(Destination::NewNodeClaim(_)) => Self { to: Some("new".into()), reason: existing_refusals() },
            None => {
                let failure = &packing.failed.iter().find(|failed| failed.0 == pod)?.1;
                Self {
                    to: None,
                    reason: format!("{}; and {}", existing_refusals(), words::failure(simulation, pod, failure)),
                }
            }
        })
    }
}

impl Answer for NodeExplanation {
    fn render(&self, page: &mut Page) {
        page.say(format_args!(
            "{} {}: {}.",
            self.node,
            if self.verdict == Verdict::Keep { "stays" } else { "can go" },
            self.reason
        ));
        page.say(&self.description);
        page.list("Also in the way", self.obstacles.iter().skip(1));
        self.otherwise.iter().for_each(|plan| page.say(format_args!("Were it not held: {plan}.")));
        let mut moves: Vec<_> = self.pods.iter().collect();
        moves.sort_by_key(|(_, it)| (it.to.is_some(), it.to != Some("new".into())));
        let rows = moves.into_iter().map(|(pod, it)| match it.to {
            Some(node) if node != "new" => [pod.clone(), node.to_string(), String::new()],
            to => [pod.clone(), to.map_or("nowhere", |_| "a new node").into(), it.reason.clone()],
        });
        page.table(["pod", "would go to", "why"], rows);
    }
}
