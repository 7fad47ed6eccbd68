//! Whatever affects a fleet's answer and is missing, assumed or not modelled.

use std::collections::BTreeSet;

use crate::cluster::karmada::{BindingState, Fleet};
use crate::controllers::karmada::triggers::{self, Ignored};
use crate::diagnostics::{Code, Warning};
use crate::objects::{Effect, Snapshot};
use crate::sim::karmada::{FleetSettings, FleetSimulation};
use crate::sim::script::{Action, Event, MemberChange};

/// Kinds that would act on the fleet, and what follows from our not modelling them.
const UNMODELLED: [(&str, &str); 6] = [
    ("OverridePolicy", "each member gets a workload as the control plane has it"),
    ("ClusterOverridePolicy", "each member gets a workload as the control plane has it"),
    ("FederatedHPA", "replicas change only by events"),
    ("CronFederatedHPA", "replicas change only by events"),
    ("FederatedResourceQuota", "no binding is refused for it"),
    ("WorkloadRebalancer", "only a rebalance event asks for one"),
];

fn bindings(code: Code, fleet: &Fleet, what: &str, keep: impl Fn(&BindingState) -> bool) -> Option<Warning> {
    Warning::about(code, "binding", fleet.bindings.values().filter(|bound| keep(bound)).map(|bound| bound.name), what)
}

pub fn of_placement(snapshot: &Snapshot, fleet: &Fleet) -> Vec<Warning> {
    let claims = fleet.bindings.values().map(|bound| bound.object.metadata.annotations());
    let claims: BTreeSet<_> =
        claims.flat_map(|marks| [marks.claiming_policy, marks.claiming_cluster_policy]).flatten().collect();
    let idle = fleet.policies.keys().map(|key| key.1).filter(|name| !claims.contains(name));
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
        bindings(Code::WorkloadAffinityNotModelled, fleet, "Affinity between workloads is not modelled", has_affinity),
        bindings(
            Code::ComponentsNotSized,
            fleet,
            "Several components are not sized, as with the default feature gates",
            |it| it.object.spec.components.len() > 1,
        ),
        Warning::about(Code::KindOfOtherGroup, "kind", repeats, "Left out, as these Clusters are not Karmada's"),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn of_events(events: &[Event], fleet: &Fleet, settings: FleetSettings) -> Vec<Warning> {
    let fails = events.iter().any(|event| matches!(event.action, Action::ToMember(_, MemberChange::Fails(_))));
    let taints = events.iter().filter_map(|it| {
        if let Action::ToMember(_, MemberChange::Tainted(taint)) = &it.action { Some(taint) } else { None }
    });
    let expels = taints
        .chain(fleet.clusters.values().flat_map(|it| &it.object.spec.taints))
        .any(|it| it.effect == Effect::NoExecute);
    let policy =
        if fails && fleet.taint_policies.is_empty() { ", and a failed cluster to get a NoExecute taint" } else { "" };
    let assumed = Warning::new(
        Code::FailoverAssumed,
        format!("Failover is assumed to be on{policy}. Karmada has it off by default; the setting is fleet.failover."),
    );
    Vec::from_iter((settings.failover && (fails || expels)).then_some(assumed))
}

pub fn of_replay(snapshot: &Snapshot, simulation: &FleetSimulation) -> Vec<Warning> {
    let (fleet, summaries) =
        (&simulation.plane.fleet, || simulation.sites.values().filter(|site| site.simulation.is_none()));
    let has_nodes = simulation.sites.values().any(|site| site.simulation.is_some());
    let is_made_up = |it: &BindingState| {
        has_nodes && it.object.spec.is_workload() && !fleet.workloads.contains_key(&it.object.spec.resource.key())
    };
    let is_foreign = |it: &BindingState| {
        matches!(triggers::ignored(it, simulation.plane.scheduler), Some(Ignored::OtherScheduler(_)))
    };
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
            summaries().map(|site| site.name),
            "Known only by a resource summary, so that pods start at once where it has room, and no node is added",
        ),
        Warning::about(
            Code::MemberUnpriced,
            "cluster",
            summaries().filter(|site| site.price.is_none()).map(|site| site.name),
            "Without a snapshot or costPerHour, and so missing from every cost",
        ),
        bindings(
            Code::BindingWorkloadMissing,
            fleet,
            "The dump lacks the workload, so a member that does not run it gets plain pods with the binding's requests",
            is_made_up,
        ),
        bindings(Code::ApplicationFailoverNotModelled, fleet, "Application failover is not modelled", |it| {
            it.object.spec.failover.application.is_some()
        }),
        bindings(
            Code::BindingOfOtherScheduler,
            fleet,
            "Meant for another scheduler, and so never placed anew",
            is_foreign,
        ),
    ]
    .into_iter()
    .flatten()
    .chain(unmodelled)
    .collect()
}
