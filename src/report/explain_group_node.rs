//! Why Cluster Autoscaler keeps one of its nodes, or when it removes it.

use super::prose::Prose;
use super::words;
use crate::cluster::{NodeId, PodId};
use crate::controllers::autoscaler::{Assessment, Kept, Verdict};
use crate::diagnostics::counted;
use crate::sim::Simulation;

pub struct GroupNodeVerdict {
    /// Upstream's name for the first obstacle.
    pub code: Option<String>,
    pub obstacles: Vec<Prose>,
    /// What happens if there is none.
    pub removal: String,
    pub moves: Vec<(PodId, Option<NodeId>)>,
}

impl GroupNodeVerdict {
    /// `None` for a node that is not the autoscaler's to judge.
    pub fn of(simulation: &Simulation, id: NodeId) -> Option<Self> {
        let (settings, cluster, now) = (&simulation.settings().autoscaler, simulation.cluster(), simulation.now());
        if !settings.is_on() || !cluster.is_autoscaled(id) {
            return None;
        }
        let (pass, Assessment { mut obstacles, mut moves }) =
            (simulation.plan_autoscaling(), simulation.assess_group_node(id));
        let (mut ripe_at, mut is_leaving) = (now + settings.scale_down_unneeded_time, false);
        let verdict = pass.verdicts.into_iter().find(|&(node, _)| node == id).map(|(_, verdict)| verdict);
        let is_unseen = verdict.is_none();
        match verdict {
            Some(Verdict::Unneeded { ripe_at: at, moves: planned, .. }) => {
                (ripe_at, obstacles) = (at, Vec::new());
                moves = planned
                    .into_iter()
                    .filter(|&(pod, _)| cluster.pods[pod].node == Some(id))
                    .map(|(pod, to)| (pod, Some(to)))
                    .collect();
            }
            Some(Verdict::Kept(why)) => {
                obstacles.retain(|&other| {
                    other != why && !matches!((other, why), (Kept::NoPlaceToMovePods(_), Kept::NoPlaceToMovePods(_)))
                });
                obstacles.insert(0, why);
            }
            Some(Verdict::Leaving) => (is_leaving, obstacles) = (true, Vec::new()),
            None => {}
        }
        let general = match () {
            _ if pass.is_unhealthy => Some("so many nodes are unready that Cluster Autoscaler does nothing"),
            _ if !settings.scale_down_enabled => Some("autoscaler.scaleDownEnabled is off"),
            _ if is_unseen && !cluster.nodes[id].ready => Some("it is still starting"),
            _ => None,
        };
        let wait = ripe_at.max(pass.cooldown_until.unwrap_or(now)) - now;
        let why = match moves.len() {
            0 => "it has no pod that must move".into(),
            pods => format!("other nodes have room for its {}", counted(pods, "movable pod")),
        };
        let removal = match () {
            _ if is_leaving => "it is on its way out".into(),
            _ if wait <= settings.scan_interval => {
                format!("{why}, and its time as an unneeded node is up, so Cluster Autoscaler removes it")
            }
            _ => format!("{why}, so Cluster Autoscaler removes it in {} at the earliest", wait.rough()),
        };
        let code = obstacles.first().map(|why| why.name());
        let obstacles = general
            .map(Prose::from)
            .into_iter()
            .chain(obstacles.into_iter().map(|why| words::kept(simulation, id, why)));
        Some(Self { code, obstacles: obstacles.collect(), removal, moves })
    }
}
