//! KubeSchedulerConfiguration.

use super::{List, NodeAffinity, SpreadConstraint, Sym, record};

record! {
    pub struct SchedulerConfiguration {
        pub percentage_of_nodes_to_score: u8,
        pub pod_initial_backoff_seconds: Option<u32>,
        pub pod_max_backoff_seconds: Option<u32>,
        pub profiles: List<ProfileConfiguration>,
        pub extenders: List<super::Present>,
    }

    pub struct ProfileConfiguration {
        pub scheduler_name: Sym,
        pub percentage_of_nodes_to_score: Option<u8>,
        pub plugins: ExtensionPoints,
        pub plugin_config: List<PluginConfiguration>,
    }

    pub struct ExtensionPoints {
        pub multi_point: PluginChanges,
        pub filter: PluginChanges,
        pub post_filter: PluginChanges,
        pub score: PluginChanges,
    }

    pub struct PluginChanges {
        pub enabled: List<Weighted>,
        pub disabled: List<Weighted>,
    }

    pub struct Weighted {
        pub name: Sym,
        pub weight: u16,
    }

    pub struct PluginConfiguration {
        pub name: Sym,
        pub args: PluginArguments,
    }

    /// Those of all plugins together; their names do not clash.
    pub struct PluginArguments {
        pub scoring_strategy: Option<ScoringStrategy>,
        pub ignored_resources: List<Sym>,
        pub ignored_resource_groups: List<Sym>,
        pub resources: List<Weighted>,
        pub defaulting_type: Sym,
        pub default_constraints: List<SpreadConstraint>,
        pub hard_pod_affinity_weight: Option<u8>,
        pub ignore_preferred_terms_of_existing_pods: bool,
        pub added_affinity: Option<NodeAffinity>,
    }

    pub struct ScoringStrategy {
        #[serde(rename = "type")]
        pub kind: StrategyKind,
        pub resources: List<Weighted>,
        pub requested_to_capacity_ratio: RatioArguments,
    }

    pub struct RatioArguments {
        pub shape: List<RatioPoint>,
    }

    pub struct RatioPoint {
        pub utilization: u8,
        pub score: u8,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum StrategyKind {
    #[default]
    LeastAllocated,
    MostAllocated,
    RequestedToCapacityRatio,
}
