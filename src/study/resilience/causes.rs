//! Why pods do not run during a failure, as kube-scheduler and the autoscalers give it at the time.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::cluster::{Cluster, PodId, Role, WorkloadId};
use crate::controllers::autoscaler::{GroupRefusal, PodFate};
use crate::controllers::dice::Dice;
use crate::controllers::karpenter::provisioning::{
    Destination, PackingRequest, PodError, Provisioner, Refusal, TopologyType,
};
use crate::controllers::scheduler::Rejection;
use crate::objects::{Name, Span, Sym, Time, keys};
use crate::sim::Simulation;
use crate::sim::journal::{Change, Entry};

/// Pods that go on waiting are asked about again after this long.
const AGAIN: Span = Span::minutes(1);

/// Puts each autoscaler's refusal of a pod into words.
#[derive(Clone, Copy)]
pub struct Wording {
    pub of_karpenter: fn(&Simulation, PodId, &PodError) -> String,
    pub of_autoscaler: fn(&Simulation, PodId, &PodFate) -> String,
}

/// A workload or a bare pod, by what stays the same from run to run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Affected {
    pub namespace: Sym,
    pub name: Name,
    pub kind: &'static str,
}

/// What lasts as long as the failure comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    ZonalVolume,
    HardSpread,
    Affinity,
    PoolLimit,
    GroupMaximum,
    NoCapacity,
    /// A StatefulSet replaces no pod before its node confirms that it has stopped.
    Unconfirmed,
    NoOwner,
    /// Karmada finds no other cluster for it.
    Unplaced,
    DeadNode,
    DeadCluster,
    Launch,
    Restart,
}

#[derive(Clone, Default)]
pub struct Evidence {
    /// With the time at which each was first seen so.
    pub pods: BTreeMap<String, Span>,
    /// Karpenter's words on the first of them.
    pub detail: Option<String>,
}

#[derive(Clone)]
pub struct Inquiry {
    /// `None` if it is spot that is lost.
    zone: Option<Sym>,
    wording: Wording,
    /// Of our own, so that asking changes nothing in the run.
    provisioner: Option<Provisioner>,
    asked: Time,
    pub found: BTreeMap<Affected, BTreeMap<Cause, Evidence>>,
}

impl Affected {
    pub fn of_workload(cluster: &Cluster, id: WorkloadId) -> Self {
        let workload = &cluster.workloads[id];
        Self { namespace: workload.namespace, name: workload.name.as_str().into(), kind: workload.kind.name() }
    }

    pub fn of_pod(cluster: &Cluster, id: PodId) -> Self {
        let (pod, namespace) = (&cluster.pods[id], cluster.shape_of(id).blueprint.namespace);
        pod.workload.map_or_else(
            || Self { namespace, name: pod.name.clone(), kind: "Pod" },
            |it| Self::of_workload(cluster, it),
        )
    }
}

impl Inquiry {
    pub fn new(zone: Option<Sym>, wording: Wording) -> Self {
        Self { zone, wording, provisioner: None, asked: Time::EARLIEST, found: BTreeMap::new() }
    }

    pub fn look(&mut self, simulation: &Simulation, entries: &[Entry]) {
        let (cluster, mut is_due) = (simulation.cluster(), simulation.now() >= self.asked + AGAIN);
        for entry in entries {
            let (pod, cause) = match entry.change {
                Change::PodStalled(pod) => (pod, self.on_dead_node(cluster, pod)),
                Change::PodStopping(pod, _) if cluster.pods[pod].workload.is_none() => (pod, Cause::NoOwner),
                Change::PodStopping(pod, why) if why.is_eviction() => (pod, Cause::Restart),
                Change::PodUnschedulable(_) => {
                    is_due = true;
                    continue;
                }
                _ => continue,
            };
            if cluster.shape_of(pod).role == Role::Ordinary {
                self.note(simulation, pod, cause);
            }
        }
        if is_due && !cluster.unbound.is_empty() {
            self.ask(simulation);
        }
    }

    fn ask(&mut self, simulation: &Simulation) {
        let (cluster, settings) = (simulation.cluster(), simulation.settings());
        let provisioner =
            self.provisioner.get_or_insert_with(|| Provisioner::new(settings.karpenter, Dice { seed: settings.seed }));
        let packing = provisioner.pack(cluster, &PackingRequest::at(simulation.now()));
        self.asked = simulation.now();

        let fates = FxHashMap::from_iter(
            settings.autoscaler.is_on().then(|| simulation.plan_autoscaling().fates).into_iter().flatten(),
        );
        let (mut verdicts, mut twin) = (FxHashMap::default(), None);
        let mut is_skewed = |pod: PodId| {
            *verdicts.entry(cluster.pods[pod].shape).or_insert_with(|| {
                let review = simulation.review_pod(pod);
                review.chosen.is_none() && review.nodes.iter().any(|node| matches!(node.1, Err(Rejection::Skew { .. })))
            })
        };
        for &(pod, to) in packing.placed.iter().filter(|placed| cluster.pods[placed.0].is_unbound()) {
            // Karpenter may expect a pod on a node that kube-scheduler refuses it, and launch nothing.
            let is_there = matches!(to, Destination::ExistingNode(node) if cluster.nodes[node].ready);
            self.note(simulation, pod, if is_there && is_skewed(pod) { Cause::HardSpread } else { Cause::Launch });
        }
        for (pod, failure) in packing.failed.iter().filter(|failed| cluster.pods[failed.0].is_unbound()) {
            let (cause, wording) = (self.cause_of(cluster, *pod, failure, || is_skewed(*pod)), self.wording);
            match fates.get(pod) {
                Some(fate @ PodFate::FitsNoGroup(refusals)) if cluster.pools.is_empty() => {
                    let is_at_max = refusals.iter().any(|(_, why)| matches!(why, GroupRefusal::AtMax));
                    let cause = if is_at_max && cause == Cause::NoCapacity { Cause::GroupMaximum } else { cause };
                    self.note(simulation, *pod, cause)
                        .detail
                        .get_or_insert_with(|| (wording.of_autoscaler)(simulation, *pod, fate));
                    continue;
                }
                Some(PodFate::Grows(_) | PodFate::FitsUpcoming(_) | PodFate::Later(_) | PodFate::TooNew)
                    if cause != Cause::ZonalVolume =>
                {
                    self.note(simulation, *pod, Cause::Launch);
                    continue;
                }
                _ => {}
            }
            self.note(simulation, *pod, cause).detail.get_or_insert_with(|| {
                // The words draw on what the simulation's own planner knows of the pod.
                let twin = twin.get_or_insert_with(|| {
                    let mut twin = simulation.clone();
                    twin.plan_provisioning(None);
                    twin
                });
                (wording.of_karpenter)(twin, *pod, failure)
            });
        }
    }

    fn cause_of(&self, cluster: &Cluster, pod: PodId, failure: &PodError, is_skewed: impl FnOnce() -> bool) -> Cause {
        let refusals = if let PodError::NoPool(refusals) = failure { &refusals[..] } else { &[] };
        let has = |test: fn(&Refusal) -> bool| refusals.iter().any(|refusal| test(&refusal.1));
        let is_zonal = |topology_key| keys::successor(cluster.topology.keys[topology_key].key) == *keys::ZONE;
        let is_spread_by_zone =
            cluster.shape_of(pod).spreads.iter().any(|it| it.hard && is_zonal(it.term.topology_key));
        // Its spread sends it to the lost zone, where nothing is on offer.
        let is_sent_there = self.zone.is_some() && is_spread_by_zone && has(|it| matches!(it, Refusal::NoOffering));
        if self.is_tied(cluster, pod) {
            Cause::ZonalVolume
        } else if has(|it| matches!(it, Refusal::Limit(_))) {
            Cause::PoolLimit
        } else if is_sent_there
            || has(|it| matches!(it, Refusal::Topology(TopologyType::Spread { .. }, _)))
            || is_skewed()
        {
            Cause::HardSpread
        } else if has(|it| matches!(it, Refusal::Topology(..))) {
            Cause::Affinity
        } else {
            Cause::NoCapacity
        }
    }

    fn on_dead_node(&self, cluster: &Cluster, pod: PodId) -> Cause {
        if self.is_tied(cluster, pod) {
            Cause::ZonalVolume
        } else if cluster.shape_of(pod).has_stable_identity {
            Cause::Unconfirmed
        } else {
            Cause::DeadNode
        }
    }

    /// Whether one of its volumes is in the lost zone and nowhere else.
    fn is_tied(&self, cluster: &Cluster, pod: PodId) -> bool {
        cluster.named_claims(&cluster.pods[pod]).iter().any(|&claim| {
            let zones = cluster.storage.zones_of(claim);
            !zones.is_empty() && zones.iter().all(|&zone| Some(zone) == self.zone)
        })
    }

    fn note(&mut self, simulation: &Simulation, pod: PodId, cause: Cause) -> &mut Evidence {
        let evidence =
            self.found.entry(Affected::of_pod(simulation.cluster(), pod)).or_default().entry(cause).or_default();
        evidence.pods.entry(simulation.cluster().pod_name(pod)).or_insert(simulation.now() - simulation.start());
        evidence
    }
}
