//! The answer of `recommend`.

use serde::Serialize;

use super::plans::NewNode;
use super::text::Page;
use super::{Answer, words};
use crate::cluster::{Cluster, Price};
use crate::diagnostics::{Warning, counted};
use crate::objects::{Span, Sym};
use crate::sim::picture::as_seconds;
use crate::sim::pricing::{CostStatus, Pricing};
use crate::study::recommend::{Advice, Blocker, Gap, Trial};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recommendations<'a> {
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    duration: Span,
    #[serde(flatten)]
    gap: Gap,
    #[serde(flatten)]
    pricing: Pricing,
    holds: Vec<Holding>,
    missed_merges: Vec<Merge>,
    recommendations: &'a [Trial],
    rejected: &'a [Trial],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Holding {
    cause: String,
    nodes: Vec<Sym>,
    cost_per_hour: Price,
    idle_per_hour: Price,
    cost_status: CostStatus,
}

#[derive(Serialize)]
struct Merge {
    nodes: Vec<Sym>,
    launch: Vec<NewNode>,
    saving: Price,
}

fn cause(cluster: &Cluster, blocker: Blocker) -> String {
    let of_pool = |pool, what| format!("pool {}: {what}", cluster.pools[pool].name);
    match blocker {
        Blocker::Unmanaged(Some(group)) => format!("node group {group} is not Karpenter's"),
        Blocker::Unmanaged(None) => "Karpenter does not manage them".into(),
        Blocker::Threshold(group) => {
            format!("group {}: more is requested than the threshold", cluster.groups[group].name)
        }
        Blocker::GroupMinimum(group) => format!("group {}: it is at its minimum", cluster.groups[group].name),
        Blocker::NoRoom(group) => format!("group {}: no other node takes the pods", cluster.groups[group].name),
        Blocker::ScaleDownDisabled(node) => format!("scale-down-disabled on node {}", cluster.nodes[node].name),
        Blocker::UnsafePod(pod) => format!("pod {} is not safe to evict", cluster.pod_name(pod)),
        Blocker::UnsafeWorkload(id) => format!("{} is not safe to evict", cluster.workloads[id].full_name()),
        Blocker::ConsolidationOff => "consolidation is off".into(),
        Blocker::NodeAnnotation(node) => format!("do-not-disrupt on node {}", cluster.nodes[node].name),
        Blocker::PodAnnotation(pod) => format!("do-not-disrupt on pod {}", cluster.pod_name(pod)),
        Blocker::WorkloadAnnotation(id) => format!("do-not-disrupt on {}", cluster.workloads[id].full_name()),
        Blocker::Pdb(pdb) => format!("PDB {} allows no eviction", cluster.pdb_name(pdb)),
        Blocker::SpotToSpotOff => "spot-to-spot consolidation is off".into(),
        Blocker::OnlyWhenEmpty(pool) => of_pool(pool, "consolidationPolicy is WhenEmpty"),
        Blocker::Delay(pool) => of_pool(pool, "consolidateAfter has not passed"),
        Blocker::Budget(pool) => of_pool(pool, "its budget is used up"),
        Blocker::TooFewSpotTypes(pool) => of_pool(pool, "fewer than 15 cheaper spot types"),
        Blocker::Constraints(pool) => of_pool(pool, "spread, affinity or volumes keep the pods apart"),
        Blocker::NothingCheaper(pool) => of_pool(pool, "no cheaper node holds what the others cannot"),
    }
}

impl<'a> From<&'a Advice> for Recommendations<'a> {
    fn from(Advice { simulation, gap, pricing, survey, recommended, rejected, .. }: &'a Advice) -> Self {
        let cluster = simulation.cluster();
        let names = |nodes: &[_]| nodes.iter().map(|&node| cluster.nodes[node].name).collect();
        let holds = survey.held.iter().map(|held| Holding {
            cause: cause(cluster, held.blocker),
            nodes: names(&held.nodes),
            cost_per_hour: held.nodes.iter().map(|&node| cluster.nodes[node].price()).sum(),
            idle_per_hour: held.idle,
            cost_status: Pricing::of_nodes(
                held.nodes.iter().map(|&node| cluster.nodes[node].purchase),
                pricing.currency,
            )
            .status,
        });
        let merges =
            survey.merges.iter().filter(|merge| words::pricing(cluster, Some(merge)).is_complete()).map(|it| Merge {
                nodes: names(&it.nodes),
                launch: NewNode::all_of(cluster, Some(it)),
                saving: it.saving(cluster),
            });
        Self {
            duration: simulation.now() - simulation.start(),
            gap: *gap,
            pricing: *pricing,
            holds: holds.collect(),
            missed_merges: merges.collect(),
            recommendations: recommended,
            rejected,
        }
    }
}

impl Answer for Recommendations<'_> {
    fn render(&self, page: &mut Page) {
        let Gap { settled, fresh_packing, lower_bound, is_repackable } = self.gap;
        let fresh = fresh_packing.map_or("Karpenter could not place every pod afresh".into(), |it| {
            format!("Packed afresh by Karpenter it would cost {}", self.pricing.status.cell(it))
        });
        let gap = match is_repackable {
            true => format!("{fresh}, and with these pools no packing can cost less than {lower_bound}"),
            false => "No priced node belongs to a NodePool of the snapshot, so there is nothing to pack afresh".into(),
        };
        let (settled, currency) = (self.pricing.amount(settled), self.pricing.currency);
        page.say(
            self.pricing.qualify(format_args!("After {} the fleet costs {settled} an hour. {gap}.", self.duration)),
        );
        let rows = self.holds.iter().map(|it| {
            [
                it.cost_status.cell(format_args!("{:.0}", it.idle_per_hour.monthly())),
                it.cost_status.cell(format_args!("{:.0}", it.cost_per_hour.monthly())),
                it.nodes.len().to_string(),
                it.cause.clone(),
            ]
        });
        page.table([">idle a month", ">of", ">nodes", "held as"], rows);
        let merges = self.missed_merges.iter().map(|it| {
            let (nodes, new) =
                (it.nodes.iter().map(|node| node.as_str()).collect::<Vec<_>>().join(" and "), it.launch.first());
            format!(
                "{nodes} could give way to {}, which saves {} {currency} an hour",
                new.map_or("nothing".into(), NewNode::to_string),
                it.saving
            )
        });
        page.list("Merges that Karpenter misses, as it tries only the first nodes of one order together", merges);

        if self.recommendations.is_empty() && self.rejected.is_empty() {
            page.say("There is no change to try. An event resizeGroup shows how a node group does with fewer nodes.");
        } else if self.recommendations.is_empty() {
            let saves =
                if self.rejected.iter().all(|trial| trial.costs_compare) { "saves" } else { "is known to save" };
            page.say(format_args!("Of the {} tried, none {saves} money.", counted(self.rejected.len(), "change")));
        }
        let rows = (1..).zip(self.recommendations).map(|(number, it): (u32, _)| {
            let luck = if it.is_sure() { "" } else { " (within the noise)" };
            let (monthly, evictions) =
                (format!("{:.0}", it.saving_per_hour.monthly()), format!("{:+}", it.more_evictions));
            [number.to_string(), it.saving.to_string(), monthly, evictions, format!("{}{luck}", it.idea.title)]
        });
        page.table([">#", ">saved in the run", ">then a month", ">evictions", "change"], rows);
        for (number, Trial { idea, warnings, .. }) in (1..).zip(self.recommendations) {
            let condition = idea.condition.iter().map(|it| format!("Only if {it}."));
            page.list(
                &format!("Change {number}"),
                condition
                    .chain(warnings.iter().map(Warning::to_string))
                    .chain([serde_json::json!(idea.variant).to_string()]),
            );
        }
        if !self.recommendations.is_empty() {
            page.say("Each was replayed by itself, so the savings do not add up. --patches DIR writes them as files for run --patch.");
        }
        let strands = |trial: &Trial| match (trial.more_pending_pods, trial.more_failed_jobs) {
            (1.., _) => ", which leaves pods pending",
            (_, 1..) => ", which makes Jobs fail",
            _ if !trial.costs_compare => ", whose saving is unknown as nodes are unpriced",
            _ => "",
        };
        page.list("Tried, without gain", self.rejected.iter().map(|it| format!("{}{}", it.idea.title, strands(it))));
    }
}
