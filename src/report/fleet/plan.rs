//! The answer of `plan fleet`: where Karmada's scheduler leaves each binding, and why.

use std::collections::BTreeMap;

use serde::Serialize;

use super::shares;
use crate::cluster::BindingId;
use crate::cluster::karmada::BindingState;
use crate::controllers::karmada::triggers::{self, Ignored, ScheduleReason};
use crate::controllers::karmada::{AffinityAttempt, FeasibleCluster, Unfit, attempts};
use crate::diagnostics::counted;
use crate::objects::karmada::{Mismatch, Strategy};
use crate::objects::{Sym, Time};
use crate::report::Answer;
use crate::report::text::Page;
use crate::sim::karmada::ControlPlane;
use crate::study::measures::bindings::Placed;

#[derive(Serialize)]
pub struct FleetPlan {
    bindings: BTreeMap<Sym, Placed>,
    /// Of a few bindings, or of those that were asked about.
    explanations: Vec<BindingExplanation>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BindingExplanation {
    binding: Sym,
    summary: String,
    /// One for each affinity term that is tried.
    attempts: Vec<Tried>,
    /// For one that stays as it is.
    if_rebalanced: Vec<Tried>,
}

#[derive(Serialize)]
struct Tried {
    affinity: Option<Sym>,
    error: Option<String>,
    clusters: Vec<Verdict>,
}

#[derive(Serialize)]
struct Verdict {
    cluster: Sym,
    replicas: Option<u32>,
    reason: String,
}

impl FleetPlan {
    pub fn of(plane: &ControlPlane, explanations: Vec<BindingExplanation>) -> Self {
        let bindings = plane.api.by_name.iter().map(|(&name, &id)| (name, (&plane.facts(id)).into())).collect();
        Self { bindings, explanations }
    }
}

fn unfit(why: Unfit, bound: &BindingState) -> String {
    match why {
        Unfit::Terminating => "it is being removed from the fleet".into(),
        Unfit::BeingLeft => "the binding is being evicted from it".into(),
        Unfit::Lacks(field) => {
            format!("the spread goes by {}, and it states none", format!("{field:?}").to_lowercase())
        }
        Unfit::Affinity(Mismatch::Excluded) => "the affinity excludes it".into(),
        Unfit::Affinity(Mismatch::NotNamed) => "it is not among the affinity's clusterNames".into(),
        Unfit::Affinity(Mismatch::Labels) => "its labels do not meet the affinity's selector".into(),
        Unfit::Affinity(Mismatch::Field(field)) => format!("its {field} does not meet the affinity's selector"),
        Unfit::NoApi => {
            let resource = bound.object.spec.resource;
            format!("its apiEnablements lack {} {}", resource.api_version, resource.kind)
        }
        Unfit::Taint(taint) => format!("the binding does not tolerate its taint {taint}"),
    }
}

fn verdict(candidate: &FeasibleCluster, attempt: &AffinityAttempt, bound: &BindingState) -> Verdict {
    let (spec, cluster) = (&bound.object.spec, candidate.member.name);
    let replicas = attempt.result.iter().flatten().find(|share| share.name == cluster).map(|share| share.replicas);
    let strategy = spec.placement.as_ref().map(|placement| placement.strategy());
    let is_selected = attempt.selected.iter().any(|it| it.member.name == cluster);
    let why = match (replicas, strategy) {
        _ if attempt.result.is_err() => "it passes the filter",
        (None, _) if !is_selected => "the spread constraints take others first",
        (None, _) if spec.replicas == 0 => "there are no replicas to give",
        (None, _) if candidate.tier > 0 => "it is for overflow, and earlier clusters suffice",
        (None, Some(Strategy::StaticWeights)) => "its weight earns it no replica",
        (None, Some(Strategy::Aggregated)) => "fewer clusters suffice",
        (None, _) => "its room earns it no replica",
        _ if !spec.is_workload() => "each selected cluster gets the resource",
        (_, Some(Strategy::Duplicated)) => "each selected cluster gets all replicas, whatever its room",
        (_, Some(Strategy::StaticWeights)) => "by its weight, whatever its room",
        (_, Some(Strategy::Aggregated)) => "as few clusters as possible are filled",
        _ => "by its room",
    };
    let room = (spec.replicas > 0).then(|| format!("; it has room for {} more", candidate.room));
    let present = candidate.present.filter(|&it| it > 0).map(|present| format!(", beside {present}"));
    Verdict { cluster, replicas, reason: format!("{why}{}{}", room.unwrap_or_default(), present.unwrap_or_default()) }
}

impl BindingExplanation {
    /// What the scheduler does with it if it is queued now.
    pub fn of(plane: &ControlPlane, id: BindingId) -> Self {
        let bound = &plane.api.bindings[id];
        let (ignored, need) = (triggers::ignored(bound, plane.scheduler), triggers::need(&plane.api, bound));
        let summary = match (ignored, need) {
            (Some(Ignored::OtherScheduler(name)), _) => &format!("is left alone, as it is for the scheduler {name}"),
            (Some(Ignored::Suspended), _) => "is left alone, as its scheduling is suspended",
            (Some(Ignored::Unlabelled), _) => "is left alone, as no label shows that a policy has claimed it",
            (Some(Ignored::NoPlacement), _) => "is left alone, as it has no placement",
            (Some(Ignored::Deleted), _) => "is left alone, as it is being deleted",
            (_, None) => {
                "stays as it is: all its replicas are assigned, and its placement has not changed. Only a rebalance divides them anew"
            }
            (_, Some(ScheduleReason::NewPlacement)) => "is scheduled, as its placement is new",
            (_, Some(ScheduleReason::Replicas)) => "is scheduled, as its clusters' replicas do not add up to its own",
            (_, Some(ScheduleReason::Rebalance)) => "is scheduled afresh, as a rebalance was asked for",
            (_, Some(ScheduleReason::Always)) => "is scheduled whenever it is queued, as it is not divided",
            (_, Some(ScheduleReason::TerminatingCluster)) => "is scheduled, as one of its clusters is being removed",
        };
        let tried = |attempt: AffinityAttempt| {
            let passed_over = attempt.unfit.iter().map(|&(cluster, why)| Verdict {
                cluster,
                replicas: None,
                reason: unfit(why, bound),
            });
            let mut clusters: Vec<_> =
                attempt.candidates.iter().map(|it| verdict(it, &attempt, bound)).chain(passed_over).collect();
            clusters.sort_by_key(|verdict| verdict.replicas.is_none());
            Tried { affinity: attempt.term, error: attempt.result.err().map(|failure| failure.to_string()), clusters }
        };
        let (mut fresh, summary) = (bound.clone(), format!("{} {summary}.", bound.name));
        (fresh.object.status.last_scheduled_time, fresh.object.spec.reschedule_triggered_at) =
            (Some(Time::EARLIEST), Some(plane.now));
        let try_if = |is_due: bool, bound| match is_due && ignored.is_none() {
            true => attempts(&plane.api, bound).into_iter().map(tried).collect(),
            false => Vec::new(),
        };
        let (attempts, if_rebalanced) = (try_if(need.is_some(), bound), try_if(need.is_none(), &fresh));
        Self { binding: bound.name, summary, attempts, if_rebalanced }
    }
}

impl Answer for BindingExplanation {
    fn render(&self, page: &mut Page) {
        page.say(&self.summary);
        if !self.if_rebalanced.is_empty() {
            page.say("A rebalance now would give:");
        }
        for Tried { affinity, error, clusters } in self.attempts.iter().chain(&self.if_rebalanced) {
            match (affinity, error) {
                (Some(name), Some(error)) => page.say(format_args!("The affinity {name} fails. {error}.")),
                (Some(name), None) => page.say(format_args!("By the affinity {name}:")),
                (None, error) => error.iter().for_each(|error| page.say(format_args!("{error}."))),
            }
            let replicas = |it: &Verdict| it.replicas.map_or("-".into(), |replicas| replicas.to_string());
            page.table(
                ["cluster", ">replicas", "why"],
                clusters.iter().map(|it| [it.cluster.to_string(), replicas(it), it.reason.clone()]),
            );
        }
    }
}

impl Answer for FleetPlan {
    fn render(&self, page: &mut Page) {
        let failed = self.bindings.values().filter(|placed| placed.error.is_some()).count();
        page.say(format_args!("{}, of which {failed} cannot be scheduled.", counted(self.bindings.len(), "binding")));
        let mut bindings: Vec<_> = self.bindings.iter().collect();
        bindings.sort_by_key(|(_, placed)| placed.error.is_none());
        let rows = bindings.into_iter().map(|(name, it)| {
            [
                name.to_string(),
                shares(&it.clusters),
                it.affinity.unwrap_or_default().to_string(),
                it.error.clone().unwrap_or_default(),
            ]
        });
        page.table(["binding", "clusters", "affinity", "error"], rows);
        self.explanations.iter().for_each(|explanation| explanation.render(page));
        if self.explanations.len() < self.bindings.len() {
            page.say("--binding NAME explains any other.");
        }
    }
}
