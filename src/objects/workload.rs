//! What owns, ranks, selects and guards pods.

use std::ops::Range;

use super::{
    ClaimTemplate, Condition, LabelSelector, Labels, List, Meta, PodTemplate, Portion, ResourceList, Span, Sym,
    Toleration, record,
};

record! {
    /// A Deployment, ReplicaSet, StatefulSet or DaemonSet: the fields that we read do not clash.
    pub struct Controller {
        pub metadata: Meta,
        pub spec: ControllerSpec,
        pub status: ControllerStatus,
    }

    pub struct ControllerSpec {
        pub replicas: Option<u32>,
        pub selector: Option<LabelSelector>,
        #[serde(deserialize_with = "PodTemplate::with_digest")]
        pub template: PodTemplate,
        #[serde(alias = "updateStrategy")]
        pub strategy: Strategy,
        pub pod_management_policy: Sym,
        pub volume_claim_templates: List<ClaimTemplate>,
        pub ordinals: Ordinals,
        pub min_ready_seconds: u32,
        pub paused: bool,
        #[serde(rename = "persistentVolumeClaimRetentionPolicy")]
        pub claim_retention: ClaimRetention,
    }

    pub struct ClaimRetention {
        pub when_deleted: Sym,
        pub when_scaled: Sym,
    }

    /// What tells how far a rollout has come.
    pub struct ControllerStatus {
        pub current_revision: Sym,
        /// A saved DaemonSet has it too.
        pub update_revision: Sym,
        pub updated_number_scheduled: u32,
    }

    pub struct Ordinals {
        pub start: u16,
    }

    pub struct Strategy {
        #[serde(rename = "type")]
        pub kind: Sym,
        pub rolling_update: RollingUpdate,
    }

    pub struct RollingUpdate {
        pub max_surge: Option<Portion>,
        pub max_unavailable: Option<Portion>,
        pub partition: Option<u32>,
    }

    pub struct Pdb {
        pub metadata: Meta,
        pub spec: PdbSpec,
        pub status: Option<PdbStatus>,
    }

    pub struct PdbSpec {
        pub selector: Option<LabelSelector>,
        pub min_available: Option<Portion>,
        pub max_unavailable: Option<Portion>,
        pub unhealthy_pod_eviction_policy: Sym,
    }

    pub struct PdbStatus {
        pub disruptions_allowed: u32,
        pub current_healthy: u32,
        pub desired_healthy: u32,
        pub expected_pods: Option<u32>,
        pub conditions: List<Condition>,
    }

    pub struct PriorityClass {
        pub metadata: Meta,
        pub value: i32,
        pub global_default: bool,
        pub preemption_policy: Sym,
    }

    pub struct RuntimeClass {
        pub metadata: Meta,
        pub overhead: RuntimeOverhead,
        pub scheduling: RuntimeScheduling,
    }

    pub struct RuntimeOverhead {
        pub pod_fixed: ResourceList,
    }

    pub struct RuntimeScheduling {
        pub node_selector: Labels,
        pub tolerations: List<Toleration>,
    }

    pub struct Service {
        pub metadata: Meta,
        pub spec: ServiceSpec,
    }

    pub struct ServiceSpec {
        pub selector: Labels,
    }
}

impl ControllerSpec {
    pub fn min_ready(&self) -> Span {
        Span::seconds(self.min_ready_seconds.into())
    }

    pub fn recreates(&self) -> bool {
        self.strategy.kind == "Recreate"
    }

    pub fn waits_for_deletion(&self) -> bool {
        self.strategy.kind == "OnDelete"
    }

    /// A StatefulSet's first `count`.
    pub fn ordinals(&self, count: u32) -> Range<u32> {
        let first = u32::from(self.ordinals.start);
        first..first.saturating_add(count)
    }
}
