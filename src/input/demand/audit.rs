//! The autoscalers that cannot act, and the demand that moves no replica.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::Scaler;
use crate::controllers::hpa::{Autoscaler, Signal};
use crate::diagnostics::{Code, Warning};
use crate::sim::script::{Action, Script, Target, Traffic};

pub fn audit(script: &Script) -> Vec<Warning> {
    let (cluster, mut autoscalers, mut homeless) = (script.origin(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for scaler in cluster.all_scalers() {
        match cluster.scale_target(scaler.namespace(), scaler.target()) {
            Some(id) => autoscalers.entry(id).or_default().push(Autoscaler::new(scaler)),
            None => homeless.push(scaler),
        }
    }
    let Traffic { workloads, factors } = &*script.traffic;
    if autoscalers.is_empty() && homeless.is_empty() && workloads.is_empty() && factors.is_empty() {
        return Vec::new();
    }
    let scaled = script.events.iter().filter_map(|event| match event.action {
        Action::Scale(target, _) => target.workload(cluster),
        _ => None,
    });
    let (scaled, traced) = (
        BTreeSet::from_iter(scaled),
        BTreeSet::from_iter(script.traced_replicas().filter_map(|own| own.workload(cluster))),
    );
    let (mut unread, mut shared, mut advanced, mut unused) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut followers = BTreeSet::new();
    for (&id, all) in &autoscalers {
        let (workload, [autoscaler]) = (&cluster.workloads[id], &all[..]) else {
            shared.push(cluster.workloads[id].full_name());
            continue;
        };
        let demand = script.traffic.on(workload);
        if workload.traced || traced.contains(&id) || (scaled.contains(&id) && !demand.is_named()) {
            continue;
        }
        let switches = autoscaler.keda.iter().flat_map(|keda| &keda.switches);
        let is_known =
            |signal| demand.knows(signal) || switches.clone().any(|own| own.signal == signal && own.cron.is_some());
        let known = autoscaler.gauges.iter().filter(|gauge| gauge.is_some_and(|own| is_known(own.signal))).count();
        unread.extend((known < autoscaler.gauges.len()).then(|| workload.full_name()));
        followers.extend((known > 0).then_some(id));
        let given = script.traffic.workloads.get(&Target::of(workload)).into_iter().flat_map(|own| own.given.keys());
        let is_read = |signal| autoscaler.gauges.iter().flatten().any(|gauge| gauge.signal == signal);
        let idle = given.filter(|&&signal| matches!(signal, Signal::Metric(_)) && !is_read(signal));
        unused.extend(idle.map(|signal| format!("{signal} of {}", workload.full_name())));
        if let Scaler::Keda(object, _) = &autoscaler.scaler {
            advanced.extend((!object.spec.advanced.scaling_modifiers.formula.is_empty()).then(|| workload.full_name()));
        }
    }
    let unmoved = cluster.workloads.iter().filter(|(id, own)| {
        let is_changed =
            || Some(script.traffic.on(own)).is_some_and(|demand| demand.has_factors() || demand.is_named());
        own.kind.has_replicas() && own.replicas > 0 && !followers.contains(id) && is_changed()
    });
    let unmoved = unmoved.map(|(_, own)| own.full_name());
    let find = script.finder();
    let homeless = homeless
        .iter()
        .filter(|own| find(Target { kind: None, namespace: Some(own.namespace()), name: own.target().name }).is_err());
    [
        Warning::about(Code::DemandUnknown, "workload", unread, "Neither its HPA's status, --usage nor `demand` gives a metric of each of these, so it never scales down, nor up by that metric"),
        Warning::about(Code::DemandNotFollowed, "workload", unmoved, "No autoscaler turns the demand on these into replicas, so they keep theirs; `multiply: {replicas: …}` grows them too"),
        Warning::naming(Code::DemandNotFollowed, "No autoscaler reads these metrics of `demand`", unused),
        Warning::about(Code::HpaInactive, "workload", shared, "These have more than one autoscaler, so none acts"),
        Warning::naming(Code::HpaInactive, "The snapshot lacks the workloads of these autoscalers", homeless.map(Scaler::title)),
        Warning::about(Code::KedaOptionsIgnored, "workload", advanced, "KEDA's scalingModifiers are not modelled, so each trigger of these counts by itself"),
    ]
    .into_iter()
    .flatten()
    .collect()
}
