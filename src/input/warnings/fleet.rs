//! Whatever affects a fleet's answer and is missing, assumed or not modelled.

use std::collections::BTreeSet;

use crate::cluster::karmada::{ApiObjects, BindingState};
use crate::controllers::karmada::triggers::{self, Ignored};
use crate::diagnostics::{Code, Warning};
use crate::objects::{Effect, Snapshot};
use crate::sim::fleet::Fleet;
use crate::sim::karmada::{FailoverMode, Karmada};
use crate::sim::script::{Action, MemberChange};

/// Kinds that would act on the fleet, and what follows from our not modelling them.
const UNMODELLED: [(&str, &str); 6] = [
    ("OverridePolicy", "each member gets a workload as the control plane has it"),
    ("ClusterOverridePolicy", "each member gets a workload as the control plane has it"),
    ("FederatedHPA", "replicas change only by events"),
    ("CronFederatedHPA", "replicas change only by events"),
    ("FederatedResourceQuota", "no binding is refused for it"),
    ("WorkloadRebalancer", "only a rebalance event asks for one"),
];

fn bindings(code: Code, api: &ApiObjects, what: &str, keep: impl Fn(&BindingState) -> bool) -> Option<Warning> {
    Warning::about(code, "binding", api.bindings.values().filter(|bound| keep(bound)).map(|bound| bound.name), what)
}

pub fn of_placement(snapshot: &Snapshot, api: &ApiObjects) -> Vec<Warning> {
    let claims = api.bindings.values().map(|bound| bound.object.metadata.annotations());
    let claims: BTreeSet<_> =
        claims.flat_map(|marks| [marks.claiming_policy, marks.claiming_cluster_policy]).flatten().collect();
    let idle = api.policies.keys().map(|key| key.1).filter(|name| !claims.contains(name));
    let has_affinity =
        |it: &BindingState| it.object.spec.placement.as_ref().is_some_and(|it| it.workload_affinity.is_some());
    let repeats = snapshot.kinds.keys().filter(|kind| kind.starts_with("Cluster."));
    [
        Warning::about(
            Code::PropagationPolicyUnused,
            "name",
            idle,
            "These policies claim no binding, Deployment, StatefulSet, DaemonSet, Job or CronJob of the dump",
        ),
        bindings(Code::WorkloadAffinityNotModelled, api, "Affinity between workloads is not modelled", has_affinity),
        bindings(
            Code::ComponentsNotSized,
            api,
            "Several components are not sized, as with the default feature gates",
            |it| it.object.spec.components.len() > 1,
        ),
        Warning::about(Code::KindOfOtherGroup, "kind", repeats, "Left out, as these Clusters are not Karmada's"),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// If failover matters to a run with these events, and the scenario has not settled it.
pub fn of_failover(karmada: &Karmada) -> Option<Warning> {
    let changes = || {
        karmada.events().iter().filter_map(|event| match event.action {
            Action::ToMember(_, change) => Some(change),
            _ => None,
        })
    };
    let fails = changes().any(|change| matches!(change, MemberChange::Fails(_)));
    let expels =
        changes().any(|change| matches!(change, MemberChange::Tainted(taint) if taint.effect == Effect::NoExecute));
    let (code, message) = match karmada.failover {
        FailoverMode::Off if karmada.settings.failover.is_none() && (fails || expels) => (
            Code::FailoverOff,
            "Failover is off, as it is in Karmada by default, so nothing moves off a failed or tainted cluster. If yours has it on, set fleet.failover.",
        ),
        FailoverMode::ShownByDump => (
            Code::FailoverAssumed,
            "Failover is taken to be on, as the dump has a NoExecute taint or a policy for one; the setting is fleet.failover.",
        ),
        FailoverMode::Asked { assumes_taint: true } if fails => (
            Code::FailoverAssumed,
            "The dump has no ClusterTaintPolicy, so a failed cluster is assumed to get a NoExecute taint.",
        ),
        _ => return None,
    };
    Some(Warning::new(code, message))
}

pub fn of_replay(snapshot: &Snapshot, whole: &Fleet) -> Vec<Warning> {
    let Some(plane) = whole.karmada.as_ref().map(|karmada| &karmada.plane) else { return Vec::new() };
    let (api, summaries) = (&plane.api, || whole.members.values().filter(|member| member.simulation.is_none()));
    let has_nodes = whole.simulations().next().is_some();
    let is_made_up = |it: &BindingState| {
        has_nodes && it.object.spec.is_workload() && !api.workloads.contains_key(&it.object.spec.resource.key())
    };
    let is_foreign =
        |it: &BindingState| matches!(triggers::ignored(it, plane.scheduler), Some(Ignored::OtherScheduler(_)));
    let present = UNMODELLED.into_iter().filter(|entry| snapshot.count(entry.0) > 0);
    let unmodelled = present.map(|(kind, effect)| {
        Warning::new(
            Code::KindNotModelled,
            format!("{kind} is not modelled ({} in the dump): {effect}.", snapshot.count(kind)),
        )
    });
    [
        Warning::about(
            Code::MemberSummaryOnly,
            "cluster",
            summaries().map(|member| member.name),
            "Known only by a resource summary, so that pods start at once where it has room, and no node is added",
        ),
        Warning::about(
            Code::MemberUnpriced,
            "cluster",
            summaries().filter(|member| member.price.is_none()).map(|member| member.name),
            "Without a snapshot or costPerHour, and so missing from every cost",
        ),
        bindings(
            Code::BindingWorkloadMissing,
            api,
            "The dump lacks the workload, so a member that does not run it gets plain pods with the binding's requests",
            is_made_up,
        ),
        bindings(Code::ApplicationFailoverNotModelled, api, "Application failover is not modelled", |it| {
            it.object.spec.failover.application.is_some()
        }),
        bindings(
            Code::BindingOfOtherScheduler,
            api,
            "Meant for another scheduler, and so never placed anew",
            is_foreign,
        ),
    ]
    .into_iter()
    .flatten()
    .chain(unmodelled)
    .collect()
}
