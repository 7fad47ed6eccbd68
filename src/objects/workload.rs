//! What owns, ranks, selects and guards pods.

use super::{
    ClaimTemplate, Condition, LabelSelector, Labels, List, Meta, PodTemplate, Portion, ResourceList, Sym, Toleration,
    record,
};

record! {
    /// A Deployment, ReplicaSet, StatefulSet or DaemonSet: the fields that we read do not clash.
    pub struct Controller {
        pub metadata: Meta,
        pub spec: ControllerSpec,
    }

    pub struct ControllerSpec {
        pub replicas: Option<u32>,
        pub selector: Option<LabelSelector>,
        pub template: PodTemplate,
        #[serde(alias = "updateStrategy")]
        pub strategy: Strategy,
        pub pod_management_policy: Sym,
        pub volume_claim_templates: List<ClaimTemplate>,
        pub ordinals: Ordinals,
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
