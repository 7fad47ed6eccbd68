//! The answer of `plan autoscale`: one loop of Cluster Autoscaler.

use std::collections::BTreeMap;

use serde::Serialize;

use super::text::Page;
use super::{Answer, words};
use crate::controllers::autoscaler::Verdict;
use crate::diagnostics::{counted, some_of};
use crate::objects::Sym;
use crate::sim::Simulation;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AutoscalePlan {
    scale_up: Vec<Growth>,
    /// The pods that need a node, and fit no group that may grow.
    unschedulable: Vec<String>,
    unneeded: Vec<Sym>,
    blocked: Vec<Blocked>,
    /// The unneeded nodes that go in this loop.
    remove: Vec<Sym>,
    /// So many nodes are unready that it does nothing.
    unhealthy: bool,
    #[serde(skip)]
    stuck: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize)]
struct Growth {
    group: Sym,
    nodes: usize,
}

#[derive(Serialize)]
struct Blocked {
    node: Sym,
    reason: String,
    message: String,
}

impl AutoscalePlan {
    pub fn of(simulation: &Simulation) -> Self {
        let (cluster, pass) = (simulation.cluster(), simulation.plan_autoscaling());
        let remove = pass.removals.iter().map(|removal| cluster.nodes[removal.node].name).collect();
        let mut plan = Self { unhealthy: pass.is_unhealthy, remove, ..Self::default() };
        let mut increases = BTreeMap::new();
        for increase in &pass.increases {
            *increases.entry(cluster.groups[increase.part.group].name).or_default() += increase.nodes;
        }
        plan.scale_up.extend(increases.into_iter().map(|(group, nodes)| Growth { group, nodes }));
        for (pod, fate) in
            pass.fates.iter().filter(|(pod, fate)| fate.is_unschedulable() && cluster.pods[*pod].is_unbound())
        {
            plan.unschedulable.push(cluster.pod_name(*pod));
            plan.stuck.entry(words::fate(simulation, *pod, fate).text).or_default().push(cluster.pod_name(*pod));
        }
        for (id, verdict) in &pass.verdicts {
            let node = cluster.nodes[*id].name;
            match *verdict {
                Verdict::Unneeded { .. } => plan.unneeded.push(node),
                Verdict::Kept(why) => plan.blocked.push(Blocked {
                    node,
                    reason: why.name(),
                    message: words::kept(simulation, *id, why).text,
                }),
                Verdict::Leaving => {}
            }
        }
        plan
    }
}

impl Answer for AutoscalePlan {
    fn render(&self, page: &mut Page) {
        let growth = some_of(
            self.scale_up.iter().map(|growth| format!("{} to {}", counted(growth.nodes, "node"), growth.group)),
        );
        match growth.as_str() {
            _ if self.unhealthy => page.say("So many nodes are unready that Cluster Autoscaler does nothing."),
            "" => page.say("Cluster Autoscaler adds no node."),
            _ => page.say(format_args!("Cluster Autoscaler adds {growth}.")),
        }
        page.table(["no group grows for", "why"], self.stuck.iter().map(|(why, pods)| [some_of(pods), why.clone()]));
        for (nodes, what) in [(&self.remove, "It removes"), (&self.unneeded, "It finds unneeded")] {
            if !nodes.is_empty() {
                page.say(format_args!("{what} {}: {}.", counted(nodes.len(), "node"), some_of(nodes)));
            }
        }
        let mut reasons = BTreeMap::<&str, (usize, &Blocked)>::new();
        self.blocked.iter().for_each(|blocked| reasons.entry(&blocked.reason).or_insert((0, blocked)).0 += 1);
        let rows = reasons
            .into_values()
            .map(|(nodes, one)| [nodes.to_string(), one.reason.clone(), format!("{}: {}", one.node, one.message)]);
        page.table([">nodes", "stay by", "such as"], rows);
    }
}
