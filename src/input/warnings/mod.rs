//! Whatever affects an answer and is missing, guessed or not modelled, in words.

mod gaps;
mod neighbours;
mod pools;

use std::collections::BTreeSet;
use std::fmt::Display;

use serde::Serialize;

use crate::cluster::{BuildNotes, Cluster, Phase, PodId, Role, Stage};
use crate::controllers::scheduler::Profiles;
use crate::diagnostics::{Code, Warning};
use crate::objects::{Object, Snapshot, Sym, Time};
use crate::sim::settings::Settings;

/// Kinds that would act on the cluster, and what follows from our not modelling them.
const UNMODELLED: &[(&str, &str)] = &[
    ("HorizontalPodAutoscaler", "replicas change only by events or a trace"),
    ("ScaledObject", "replicas change only by events or a trace"),
    ("VerticalPodAutoscaler", "requests stay as they are"),
    ("ResourceQuota", "no pod is refused for it"),
    ("LimitRange", "its defaults reach new pods only through running ones of the same workload"),
    ("CSIStorageCapacity", "storage never runs out"),
    ("AKSNodeClass", "new nodes have the size that the prices give"),
    ("NodeClass", "its storage and network settings change no node"),
    ("DeploymentConfig", "its running pods are their own template, and a manifest of it starts none"),
    ("Rollout", "its ReplicaSets stay as they are, and a manifest of it starts no pod"),
    ("MachineAutoscaler", "Cluster Autoscaler resizes no machine set"),
    ("CapacityBuffer", "no spare room is kept"),
];

/// The warnings that `inspect` lists apart.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    pub missing_kinds: Vec<gaps::MissingKinds>,
    pub unpriced: Vec<gaps::Unpriced>,
    #[serde(skip)]
    pub budget_holes: Vec<(Sym, String)>,
}

pub struct Audit<'a> {
    pub snapshot: &'a Snapshot,
    pub cluster: &'a Cluster,
    pub notes: &'a BuildNotes,
    pub settings: &'a Settings,
    pub profiles: &'a Profiles,
    pub now: Time,
    pub has_policy: bool,
    pub warnings: &'a mut Vec<Warning>,
    pub findings: &'a mut Findings,
}

impl Audit<'_> {
    pub fn run(mut self) {
        self.prices();
        self.missing_kinds();
        self.pods();
        let down = self.cluster.live_nodes().filter(|(_, it)| it.stage == Stage::Initialized && !it.ready);
        self.about(
            Code::NodeNotReady,
            "node",
            down.map(|it| it.1.name),
            "Not ready, and taken to stay so with their pods, which nothing expels",
        );
        self.pools();
        self.node_config();
        self.neighbours();
        for (kind, effect) in UNMODELLED.iter().filter(|entry| self.snapshot.count(entry.0) > 0) {
            self.warnings.push(Warning::new(
                Code::KindNotModelled,
                format!("{kind} is not modelled ({} in the snapshot): {effect}.", self.snapshot.count(kind)),
            ));
        }
        let is_namesake = |kind: &&Sym| kind.split_once('.').is_some_and(|(name, _)| Object::is_read(name));
        let namesakes = self.snapshot.kinds.keys().filter(is_namesake);
        self.about(
            Code::KindOfOtherGroup,
            "kind",
            namesakes,
            "Left out, as their apiVersion is not that of the kind that sandtable reads",
        );
        let is_idle = |name: &Sym| self.cluster.shapes.values().all(|shape| shape.spec().scheduler_name != *name);
        let idle: Vec<_> = self.profiles.all[1..].iter().map(|profile| profile.name).filter(is_idle).collect();
        self.about(
            Code::SchedulerProfileUnused,
            "profile",
            idle,
            "A second scheduler places only pods that name it in schedulerName, and none does",
        );
        if !self.profiles.unmodelled.is_empty() {
            self.warnings.push(Warning::new(
                Code::SchedulerConfigIgnored,
                format!(
                    "These parts of the scheduler's configuration have no effect: {}.",
                    self.profiles.unmodelled.join(", ")
                ),
            ));
        }
    }

    fn about<T: Display>(&mut self, code: Code, noun: &str, items: impl IntoIterator<Item = T>, what: &str) {
        self.warnings.extend(Warning::about(code, noun, items, what));
    }

    fn pods(&mut self) {
        let (cluster, profiles) = (self.cluster, self.profiles);
        let pods_where = |keep: &dyn Fn(PodId) -> bool| {
            let active = cluster.pods.iter().filter(|(id, pod)| pod.is_active() && keep(*id));
            active.map(|(id, _)| cluster.pod_name(id)).collect::<Vec<_>>()
        };
        let spec = |pod| cluster.shape_of(pod).spec();
        let homeless = self.notes.pods_on_missing_nodes.iter().map(|(pod, node)| format!("{pod} on {node}"));
        self.about(Code::PodNodeMissing, "pod", homeless, "Bound to a node that the snapshot lacks, and left out");
        let foreign = pods_where(&|pod| profiles.named(spec(pod).scheduler_name).is_none());
        self.about(
            Code::PodOfOtherScheduler,
            "pod",
            foreign,
            "Meant for another scheduler, and placed here as by the default one",
        );
        self.about(
            Code::ResourceClaimsNotModelled,
            "pod",
            pods_where(&|pod| !spec(pod).resource_claims.is_empty()),
            "Dynamic resource claims are not modelled, and never hold a pod back",
        );
        self.about(
            Code::PodGated,
            "pod",
            pods_where(&|pod| cluster.shape_of(pod).is_gated()),
            "Held by scheduling gates that nothing here lifts",
        );
        let is_bare = |pod| {
            cluster.pods[pod].workload.is_none()
                && cluster.shape_of(pod).role == Role::Ordinary
                && cluster.pods[pod].phase == Phase::Running
        };
        self.about(
            Code::PodWithoutOwner,
            "pod",
            pods_where(&is_bare),
            "Without an owner, and so gone for good if evicted",
        );
        let lost = cluster.storage.claims.iter().filter(|(_, claim)| claim.object.is_none()).map(|(id, _)| id);
        let in_use: BTreeSet<_> =
            cluster.pods.values().filter(|pod| pod.is_active()).flat_map(|pod| pod.claims.iter().copied()).collect();
        let lost = lost.filter(|claim| in_use.contains(claim)).map(|claim| cluster.claim_name(claim));
        self.about(
            Code::VolumeClaimMissing,
            "claim",
            lost,
            "Named by a pod and missing from the snapshot, so that the pod cannot be placed",
        );
        let specs = cluster.shapes.values().map(|shape| shape.spec().priority_class_name);
        let unknown = specs.filter(|&class| {
            !class.is_empty() && cluster.admission.priority_of(class).is_none() && self.snapshot.pods.is_empty()
        });
        self.about(
            Code::PriorityClassMissing,
            "name",
            BTreeSet::from_iter(unknown),
            "PriorityClasses that the snapshot lacks count as priority 0",
        );
    }
}
