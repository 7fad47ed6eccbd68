//! The objects that tell what pods use.

use super::{List, Meta, ObjectReference, ResourceList, Sym, Time, record};

record! {
    pub struct PodMetrics {
        pub metadata: Meta,
        pub timestamp: Option<Time>,
        pub containers: List<ContainerMetrics>,
    }

    pub struct ContainerMetrics {
        pub name: Sym,
        pub usage: ResourceList,
    }

    /// A VerticalPodAutoscaler.
    pub struct Vpa {
        pub metadata: Meta,
        pub spec: VpaSpec,
        pub status: VpaStatus,
    }

    pub struct VpaSpec {
        pub target_ref: ObjectReference,
        pub update_policy: UpdatePolicy,
    }

    pub struct UpdatePolicy {
        pub update_mode: Sym,
    }

    pub struct VpaStatus {
        pub recommendation: VpaRecommendation,
    }

    pub struct VpaRecommendation {
        pub container_recommendations: List<ContainerRecommendation>,
    }

    pub struct ContainerRecommendation {
        pub container_name: Sym,
        pub target: ResourceList,
        /// Before the bounds of its policy.
        pub uncapped_target: ResourceList,
        pub upper_bound: ResourceList,
    }
}
