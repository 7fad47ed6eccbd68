//! What all objects share: metadata and conditions.

use std::sync::Arc;

use super::{JobMemoryText, Labels, List, Name, Portion, Span, Sym, Time, record};

record! {
    pub struct Meta {
        pub name: Name,
        pub namespace: Sym,
        pub uid: Uid,
        pub generation: u32,
        pub creation_timestamp: Option<Time>,
        pub deletion_timestamp: Option<Time>,
        pub labels: Labels,
        pub annotations: Option<Arc<Annotations>>,
        pub owner_references: List<OwnerReference>,
    }

    /// The annotations that some controller reads. All others are dropped as they pass.
    pub struct Annotations {
        #[serde(rename = "karpenter.sh/do-not-disrupt")]
        pub do_not_disrupt: Option<Sym>,
        #[serde(rename = "karpenter.sh/do-not-evict")]
        pub do_not_evict: Option<Sym>,
        #[serde(rename = "karpenter.sh/do-not-consolidate")]
        pub do_not_consolidate: Option<Sym>,
        #[serde(rename = "karpenter.sh/nodepool-hash")]
        pub pool_hash: Option<Sym>,
        #[serde(rename = "karpenter.sh/nodepool-hash-version")]
        pub pool_hash_version: Option<Sym>,
        #[serde(rename = "karpenter.k8s.aws/ec2nodeclass-hash")]
        pub class_hash: Option<Sym>,
        #[serde(rename = "karpenter.k8s.aws/ec2nodeclass-hash-version")]
        pub class_hash_version: Option<Sym>,
        #[serde(rename = "karpenter.azure.com/aksnodeclass-hash")]
        pub aks_class_hash: Option<Sym>,
        #[serde(rename = "karpenter.azure.com/aksnodeclass-hash-version")]
        pub aks_class_hash_version: Option<Sym>,
        #[serde(rename = "controller.kubernetes.io/pod-deletion-cost")]
        pub deletion_cost: Option<Sym>,
        /// Of a pod on Fargate: the size that it is billed for.
        #[serde(rename = "CapacityProvisioned")]
        pub capacity_provisioned: Option<Sym>,
        #[serde(rename = "kubernetes.io/config.mirror")]
        pub mirror: Option<Sym>,
        #[serde(rename = "kubernetes.io/config.source")]
        pub config_source: Option<Sym>,
        #[serde(rename = "descheduler.alpha.kubernetes.io/evict")]
        pub evict: Option<Sym>,
        #[serde(rename = "descheduler.alpha.kubernetes.io/prefer-no-eviction")]
        pub prefer_no_eviction: Option<Sym>,
        #[serde(rename = "cluster-autoscaler.kubernetes.io/scale-down-disabled")]
        pub scale_down_disabled: Option<Sym>,
        #[serde(rename = "cluster-autoscaler.kubernetes.io/safe-to-evict")]
        pub safe_to_evict: Option<Sym>,
        #[serde(rename = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes")]
        pub safe_to_evict_local_volumes: Option<Sym>,
        #[serde(rename = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay")]
        pub pod_scale_up_delay: Option<Sym>,
        #[serde(rename = "cluster-autoscaler.kubernetes.io/daemonset-pod")]
        pub daemon_set_pod: Option<Sym>,
        #[serde(rename = "deployment.kubernetes.io/revision")]
        pub revision: Option<Sym>,
        #[serde(rename = "deployment.kubernetes.io/desired-replicas")]
        pub desired_replicas: Option<Sym>,
        #[serde(rename = "deployment.kubernetes.io/max-replicas")]
        pub max_replicas: Option<Sym>,
        #[serde(rename = "deprecated.daemonset.template.generation")]
        pub template_generation: Option<Sym>,
        #[serde(rename = "kubectl.kubernetes.io/restartedAt")]
        pub restarted_at: Option<Sym>,
        /// Of a pod template: the digest of all in it that is dropped.
        #[serde(rename = "sandtable/unread-fields")]
        pub unread_fields: Option<Sym>,
        /// The limits that an event gave to a workload's rollout. Saved snapshots keep them here.
        #[serde(rename = "sandtable/max-surge")]
        pub max_surge: Option<Portion>,
        #[serde(rename = "sandtable/max-unavailable")]
        pub max_unavailable: Option<Portion>,
        #[serde(rename = "pv.kubernetes.io/bind-completed")]
        pub bind_completed: Option<Sym>,
        #[serde(rename = "volume.kubernetes.io/selected-node")]
        pub selected_node: Option<Sym>,
        #[serde(rename = "volume.beta.kubernetes.io/storage-class")]
        pub storage_class: Option<Sym>,
        #[serde(rename = "storageclass.kubernetes.io/is-default-class")]
        pub is_default_class: Option<Sym>,
        #[serde(rename = "storage.alpha.kubernetes.io/migrated-plugins")]
        pub migrated_plugins: Option<Sym>,
        #[serde(rename = "policy.karmada.io/applied-placement")]
        pub applied_placement: Option<Sym>,
        #[serde(rename = "propagationpolicy.karmada.io/name")]
        pub claiming_policy: Option<Sym>,
        #[serde(rename = "clusterpropagationpolicy.karmada.io/name")]
        pub claiming_cluster_policy: Option<Sym>,
        /// Of a workload that runs a controller which we model: its name, and then its options as `name=value`.
        /// They are gathered from its arguments and environment as it is read.
        #[serde(rename = "sandtable/program")]
        pub program: Option<Sym>,
        /// Of the descheduler's workload: the policy in its ConfigMap.
        #[serde(rename = "sandtable/descheduler-policy")]
        pub descheduler_policy: Option<Sym>,
        /// Of a node in a scrubbed dump: what Cluster Autoscaler's ConfigMaps and flags said of its group.
        #[serde(rename = "sandtable/group-min")]
        pub group_min: Option<Sym>,
        #[serde(rename = "sandtable/group-max")]
        pub group_max: Option<Sym>,
        #[serde(rename = "sandtable/group-priority")]
        pub group_priority: Option<Sym>,
        /// Of a saved NodeClaim: its subnet and its security groups, which only EC2 knows of a real one.
        #[serde(rename = "sandtable/network")]
        pub network: Option<Sym>,
        /// Of a saved NodePool: what its nodes have shown, as JSON.
        #[serde(rename = "sandtable/evidence")]
        pub evidence: Option<Sym>,
        /// Of each pod of a Job or CronJob. Saved snapshots keep it here.
        #[serde(rename = "sandtable/run-time")]
        pub run_time: Option<Span>,
        /// Of a saved Job or CronJob: the moment from which an assumed run time counts for older pods.
        #[serde(rename = "sandtable/timed-from")]
        pub timed_from: Option<Time>,
        /// Of the namespace that dates a saved snapshot: what was under way in its run, as JSON.
        #[serde(rename = "sandtable/underway")]
        pub underway: Option<Sym>,
        /// Of a pod: a trace's `max_per_node`.
        #[serde(rename = "sandtable/max-per-node")]
        pub max_per_node: Option<Sym>,
        /// Of a Deployment that stands for an operator's workload: the kind of that.
        #[serde(rename = "sandtable/kind")]
        pub own_kind: Option<Sym>,
        #[serde(rename = "autoscaling.alpha.kubernetes.io/metrics")]
        pub hpa_metrics: Option<Sym>,
        #[serde(rename = "autoscaling.alpha.kubernetes.io/behavior")]
        pub hpa_behavior: Option<Sym>,
        #[serde(rename = "autoscaling.alpha.kubernetes.io/current-metrics")]
        pub hpa_readings: Option<Sym>,
        #[serde(rename = "autoscaling.keda.sh/paused")]
        pub keda_paused: Option<Sym>,
        #[serde(rename = "autoscaling.keda.sh/paused-replicas")]
        pub keda_paused_replicas: Option<Sym>,
        #[serde(rename = "autoscaling.keda.sh/paused-scale-in")]
        pub keda_paused_scale_in: Option<Sym>,
        #[serde(rename = "autoscaling.keda.sh/paused-scale-out")]
        pub keda_paused_scale_out: Option<Sym>,
        #[serde(rename = "sandtable/job-state")]
        pub job_state: Option<JobMemoryText>,
        #[serde(rename = "batch.kubernetes.io/job-index-failure-count")]
        pub index_failures: Option<Sym>,
    }

    pub struct OwnerReference {
        pub kind: Sym,
        pub name: Sym,
        pub controller: bool,
    }

    pub struct Condition {
        #[serde(rename = "type")]
        pub kind: Sym,
        pub status: Sym,
        pub reason: Sym,
        pub last_transition_time: Option<Time>,
        pub last_heartbeat_time: Option<Time>,
    }

    /// An object of which only the metadata matters.
    pub struct Namespace {
        pub metadata: Meta,
    }
}

static NO_ANNOTATIONS: std::sync::LazyLock<Annotations> = std::sync::LazyLock::new(Annotations::default);

impl Meta {
    pub fn named(namespace: Sym, name: &str) -> Self {
        Self { name: name.into(), namespace, ..Self::default() }
    }

    /// Manifests that were never applied leave the namespace out.
    pub fn namespace(&self) -> Sym {
        self.namespace.non_empty().unwrap_or_else(|| Sym::new("default"))
    }

    pub fn sym(&self) -> Sym {
        Sym::new(&self.name)
    }

    pub fn annotations(&self) -> &Annotations {
        self.annotations.as_deref().unwrap_or(&NO_ANNOTATIONS)
    }

    pub fn annotations_mut(&mut self) -> &mut Annotations {
        Arc::make_mut(self.annotations.get_or_insert_default())
    }

    pub fn owner(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller).or(self.owner_references.first())
    }
}

impl Annotations {
    /// The hash of a node class and its version, under either provider's keys.
    pub fn hash_of_class(&self) -> (Option<Sym>, Option<Sym>) {
        (self.class_hash.or(self.aks_class_hash), self.class_hash_version.or(self.aks_class_hash_version))
    }
}

impl Condition {
    pub fn new(kind: &str, holds: bool, since: Option<Time>) -> Self {
        let status = if holds { "True" } else { "False" }.into();
        Self { kind: kind.into(), status, last_transition_time: since, ..Self::default() }
    }

    pub fn find<'a>(conditions: &'a [Self], kind: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.kind == kind)
    }

    /// When the condition became true, if it is.
    pub fn true_since(conditions: &[Self], kind: &str) -> Option<Time> {
        let condition = Self::find(conditions, kind).filter(|condition| condition.holds())?;
        Some(condition.last_transition_time.unwrap_or(Time::EARLIEST))
    }

    pub fn holds(&self) -> bool {
        self.status.eq_ignore_ascii_case("true")
    }
}

/// Controllers break ties by the order of uids, which their first 64 bits keep. Karmada goes by whether the FNV-1a hash
/// of the whole is odd, and that is the second field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Uid(pub u64, pub bool);

/// FNV-1a starts odd and multiplies by an odd prime, so only the bytes' last bits change that.
fn hashes_odd(text: &str) -> bool {
    !text.is_empty() && text.bytes().fold(1, |hash, byte| hash ^ byte) & 1 == 1
}

impl std::str::FromStr for Uid {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut digits = text.chars().filter(|&c| c != '-').map(|c| c.to_digit(16));
        let leading = (0..16).try_fold(0, |bits, _| Some(bits << 4 | u64::from(digits.next()??)));
        Ok(Self(leading.unwrap_or_else(|| super::fingerprint(text)), hashes_odd(text)))
    }
}

impl std::fmt::Display for Uid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (high, low) = (self.0 >> 32, self.0 & 0xffff_ffff);
        let start = format!("{high:08x}-{:04x}-{:04x}-8000-00000000000", low >> 16, low & 0xffff);
        write!(f, "{start}{}", u8::from(hashes_odd(&start) != self.1))
    }
}

super::scalar_serde!(Uid, "a uid");
