//! Whatever affects an answer and is missing, guessed or not modelled, in words.

use std::collections::BTreeSet;
use std::fmt::Display;

use crate::cluster::{BuildNotes, CapacityType, Cluster, Phase, PodId, Pool, Role, WorkloadKind};
use crate::controllers::scheduler::Profiles;
use crate::objects::{ConsolidationPolicy, DisruptionReason, Object, Snapshot, Span, Sym, Time, keys};
use crate::sim::settings::Settings;

/// Kinds that would act on the cluster, and what follows from our not modelling them.
const UNMODELLED: [(&str, &str); 11] = [
    ("HorizontalPodAutoscaler", "replicas change only by events or a trace"),
    ("ScaledObject", "replicas change only by events or a trace"),
    ("VerticalPodAutoscaler", "requests stay as they are"),
    ("Job", "its running pods never finish"),
    ("CronJob", "it never fires"),
    ("ResourceQuota", "no pod is refused for it"),
    ("LimitRange", "its defaults reach new pods only through running ones of the same workload"),
    ("CSIStorageCapacity", "storage never runs out"),
    ("EC2NodeClass", "new nodes have the default kubelet settings and root volume"),
    ("NodeOverlay", "prices and sizes are the catalog's"),
    ("CapacityBuffer", "no spare room is kept"),
];

/// Label domains of providers, whose keys only a catalog can give a meaning.
const PROVIDER_DOMAINS: [&str; 4] =
    ["karpenter.k8s.aws/instance-", "karpenter.azure.com/sku-", "eks.amazonaws.com/instance-", "karpenter.k8s.gcp/"];

/// The first few, and how many more.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let named: Vec<_> = items.by_ref().take(4).map(|item| item.to_string()).collect();
    match items.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub struct Audit<'a> {
    pub snapshot: &'a Snapshot,
    pub cluster: &'a Cluster,
    pub notes: &'a BuildNotes,
    pub settings: &'a Settings,
    pub profiles: &'a Profiles,
    pub now: Time,
    pub warnings: &'a mut Vec<String>,
}

impl Audit<'_> {
    pub fn run(mut self) {
        self.prices();
        self.missing_kinds();
        self.pods();
        self.pools();
        for (kind, effect) in UNMODELLED.into_iter().filter(|entry| self.snapshot.count(entry.0) > 0) {
            self.warnings
                .push(format!("{kind} is not modelled ({} in the snapshot): {effect}.", self.snapshot.count(kind)));
        }
        let is_namesake = |kind: &&Sym| kind.split_once('.').is_some_and(|(name, _)| Object::is_read(name));
        let namesakes = self.snapshot.kinds.keys().filter(is_namesake);
        self.about("kind", namesakes, "Left out, as their apiVersion is not that of the kind that sandtable reads");
        if !self.profiles.unmodelled.is_empty() {
            self.warnings.push(format!(
                "These parts of the scheduler's configuration have no effect: {}.",
                self.profiles.unmodelled.join(", ")
            ));
        }
    }

    /// Warns if there are any `items`: how many `noun`s, what of them, and which.
    fn about<T: Display>(&mut self, noun: &str, items: impl IntoIterator<Item = T>, what: &str) {
        let items: Vec<_> = items.into_iter().collect();
        if !items.is_empty() {
            self.warnings.push(format!("{what} ({}): {}.", counted(items.len(), noun), some_of(&items)));
        }
    }

    fn prices(&mut self) {
        let unpriced =
            self.cluster.live_nodes().map(|(_, node)| node.purchase).filter(|purchase| purchase.price.is_none());
        let describe = |purchase: crate::cluster::Purchase| match purchase.instance_type {
            Some(name) if self.cluster.catalog.find(name).is_some() => {
                format!("{name} {} in {}", purchase.capacity_type.name(), purchase.zone.unwrap_or("any zone".into()))
            }
            Some(name) => name.to_string(),
            None => "no instance type label".into(),
        };
        let kinds: Vec<_> = unpriced.map(describe).collect();
        if !kinds.is_empty() {
            let (nodes, kinds) = (counted(kinds.len(), "node"), some_of(BTreeSet::from_iter(kinds)));
            self.warnings.push(format!(
                "Unpriced, and so missing from every cost ({nodes}): {kinds}. Give their prices with --prices."
            ));
        }
    }

    fn missing_kinds(&mut self) {
        let (snapshot, cluster) = (self.snapshot, self.cluster);
        let lacks_owner =
            |kind| cluster.workloads.values().any(|workload| workload.kind == kind && workload.object.is_none());
        let has_pods = !snapshot.pods.is_empty();
        let is_bare = has_pods && snapshot.deployments.is_empty() && snapshot.replica_sets.is_empty();
        let missing = [
            (snapshot.nodes.is_empty() && has_pods, "Nodes", "the cluster starts empty"),
            (!has_pods && !snapshot.nodes.is_empty(), "Pods", "its nodes start empty"),
            (snapshot.pools.is_empty(), "NodePools", "Karpenter neither adds nor removes a node"),
            (
                self.notes.guessed_leases > 0,
                "NodeClaims",
                "each of Karpenter's nodes takes its pool's expiry, and none has drifted by its template",
            ),
            (
                lacks_owner(WorkloadKind::Deployment) || lacks_owner(WorkloadKind::ReplicaSet),
                "Deployments or ReplicaSets for some pods",
                "each of those is its own template, and kube-scheduler's default spreading does not apply to it",
            ),
            (
                lacks_owner(WorkloadKind::StatefulSet),
                "StatefulSets for some pods",
                "each of those is its own template, and they start in no order",
            ),
            (
                lacks_owner(WorkloadKind::DaemonSet),
                "DaemonSets for some pods",
                "every new node that their selector and tolerations allow gets one",
            ),
            (snapshot.pdbs.is_empty() && is_bare, "PodDisruptionBudgets", "none holds a node or slows a drain"),
            (
                snapshot.csi_nodes.is_empty() && !cluster.storage.claims.is_empty(),
                "CSINodes",
                "its nodes have no limit on attached volumes",
            ),
        ];
        let effects = missing
            .into_iter()
            .filter(|entry| entry.0)
            .map(|(_, kinds, effect)| format!("The snapshot has no {kinds}: {effect}."));
        self.warnings.extend(effects);
        let guessed = "The snapshot has no PersistentVolumeClaims or PersistentVolumes: each claim is taken to be a volume in its pod's zone";
        self.about("claim", &self.notes.guessed_claims, guessed);
        self.about("NodeClaim", &self.notes.unlaunched_claims, "Not launched yet, and left out");
    }

    fn pods(&mut self) {
        let (cluster, profiles) = (self.cluster, self.profiles);
        let pods_where = |keep: &dyn Fn(PodId) -> bool| {
            let active = cluster.pods.iter().filter(|(id, pod)| pod.is_active() && keep(*id));
            active.map(|(id, _)| cluster.pod_name(id)).collect::<Vec<_>>()
        };
        let spec = |pod| cluster.shape_of(pod).spec();
        let homeless = self.notes.homeless_pods.iter().map(|(pod, node)| format!("{pod} on {node}"));
        self.about("pod", homeless, "Bound to a node that the snapshot lacks, and left out");
        let foreign = pods_where(&|pod| profiles.named(spec(pod).scheduler_name).is_none());
        self.about("pod", foreign, "Meant for another scheduler, and placed here as by the default one");
        self.about(
            "pod",
            pods_where(&|pod| !spec(pod).resource_claims.is_empty()),
            "Dynamic resource claims are not modelled, and never hold a pod back",
        );
        self.about(
            "pod",
            pods_where(&|pod| cluster.shape_of(pod).is_gated()),
            "Held by scheduling gates that nothing here lifts",
        );
        let is_bare = |pod| {
            cluster.pods[pod].workload.is_none()
                && cluster.shape_of(pod).role == Role::Ordinary
                && cluster.pods[pod].phase == Phase::Running
        };
        self.about("pod", pods_where(&is_bare), "Without an owner, and so gone for good if evicted");
        let lost = cluster.storage.claims.iter().filter(|(_, claim)| claim.object.is_none()).map(|(id, _)| id);
        let in_use: BTreeSet<_> =
            cluster.pods.values().filter(|pod| pod.is_active()).flat_map(|pod| pod.claims.iter().copied()).collect();
        let lost = lost.filter(|claim| in_use.contains(claim)).map(|claim| cluster.claim_name(claim));
        self.about("claim", lost, "Named by a pod and missing from the snapshot, so that the pod cannot be placed");
        let specs = cluster.shapes.values().map(|shape| shape.spec().priority_class_name);
        let unknown = specs.filter(|&class| {
            !class.is_empty() && cluster.admission.priority_of(class).is_none() && self.snapshot.pods.is_empty()
        });
        self.about("name", BTreeSet::from_iter(unknown), "PriorityClasses that the snapshot lacks count as priority 0");
    }

    fn pools(&mut self) {
        let (cluster, rules) = (self.cluster, self.settings.karpenter.rules());
        let pools_where = |keep: &dyn Fn(&Pool) -> bool| {
            cluster.pools.values().filter(|pool| keep(pool)).map(|pool| pool.name).collect::<Vec<_>>()
        };
        self.about(
            "NodePool",
            pools_where(&Pool::is_static),
            "A fixed number of replicas is not modelled: the nodes stay as they are",
        );
        self.about("NodePool", pools_where(&|pool| !pool.is_ready()), "Not ready, and so never launching a node");
        let is_balanced = |pool: &Pool| pool.policy() == ConsolidationPolicy::Balanced && !rules.balanced_policy;
        self.about(
            "NodePool",
            pools_where(&is_balanced),
            "The Balanced policy needs karpenter.version v1.14, and acts as WhenEmptyOrUnderutilized",
        );
        let may_reserve = |pool: &Pool| {
            pool.requirements
                .get(*keys::CAPACITY_TYPE)
                .and_then(|it| it.listed())
                .is_some_and(|it| it.contains(&CapacityType::Reserved.sym()))
        };
        self.about(
            "NodePool",
            pools_where(&may_reserve),
            "Capacity reservations are not modelled: a reserved offering, if priced, never runs out",
        );
        for pool in cluster.pools.values() {
            let is_unknown = |key: &Sym| {
                PROVIDER_DOMAINS.iter().any(|domain| key.starts_with(domain)) && !cluster.catalog.is_well_known(*key)
            };
            let unknown = pool.requirements.iter().map(|(key, _)| key).filter(is_unknown);
            self.about(
                "label",
                unknown,
                &format!(
                    "NodePool {} requires labels that no type in the catalog has, so they rule out none",
                    pool.name
                ),
            );
            if rules.budgets {
                self.budget_holes(pool);
            }
        }
    }

    /// Looks a week ahead, a quarter of an hour at a time.
    fn budget_holes(&mut self, pool: &Pool) {
        let lists =
            |reason| pool.budgets().iter().any(|budget| budget.reasons.is_empty() || budget.reasons.contains(&reason));
        for reason in [DisruptionReason::Empty, DisruptionReason::Underutilized, DisruptionReason::Drifted]
            .into_iter()
            .filter(|&it| lists(it))
        {
            let mut times = (0..7 * 96).map(|quarter| self.now.floor(Span::hours(1)) + Span::minutes(15) * quarter);
            if let Some(hole) = times.find(|&time| !pool.budgets().iter().any(|budget| budget.applies(reason, time))) {
                let name = pool.name;
                self.warnings.push(format!("NodePool {name} has a hole between its budgets: at times such as {hole}, none limits {reason:?} disruptions."));
            }
        }
    }
}
