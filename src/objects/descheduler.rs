//! The descheduler's policy, `descheduler/v1alpha2`.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{LabelSelector, List, Span, Sym, SymMap, WhenUnsatisfiable, record};

/// Keys that we do not read, kept so that they can be reported.
pub type Unread = BTreeMap<String, IgnoredAny>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeschedulerPolicy {
    pub api_version: Sym,
    pub kind: Sym,
    pub node_selector: Option<String>,
    pub max_no_of_pods_to_evict_total: Option<u32>,
    pub max_no_of_pods_to_evict_per_node: Option<u32>,
    pub max_no_of_pods_to_evict_per_namespace: Option<u32>,
    pub profiles: Vec<PolicyProfile>,
    #[serde(flatten, skip_serializing)]
    pub unread: Unread,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicyProfile {
    pub plugin_config: Vec<PluginEntry>,
    pub plugins: PolicyPlugins,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PluginEntry {
    pub name: Sym,
    pub args: Arguments,
}

/// Those of all plugins together; where names clash, so do their meanings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Arguments {
    pub namespaces: Inclusions,
    pub label_selector: Option<LabelSelector>,

    pub node_selector: Option<String>,
    pub namespace_label_selector: Option<LabelSelector>,
    pub node_fit: bool,
    pub evict_local_storage_pods: bool,
    pub evict_daemon_set_pods: bool,
    pub evict_system_critical_pods: bool,
    /// Failed pods take no room, so evicting them changes nothing.
    #[serde(rename = "evictFailedBarePods")]
    pub _evict_failed_bare_pods: bool,
    pub ignore_pvc_pods: bool,
    #[serde(rename = "ignorePodsWithoutPDB")]
    pub ignore_pods_without_pdb: bool,
    pub pod_protections: Protections,
    pub priority_threshold: PriorityThreshold,
    pub min_replicas: u32,
    pub min_pod_age: Option<Span>,
    pub no_eviction_policy: Sym,

    pub constraints: List<WhenUnsatisfiable>,
    pub topology_balance_node_fit: Option<bool>,

    pub thresholds: SymMap<f64>,
    pub target_thresholds: SymMap<f64>,
    pub use_deviation_thresholds: bool,
    pub number_of_nodes: usize,
    pub evictable_namespaces: Inclusions,
    pub eviction_limits: EvictionLimits,
    pub eviction_modes: List<Sym>,

    pub exclude_owner_kinds: List<Sym>,
    pub node_affinity_type: List<Sym>,
    pub include_prefer_no_schedule: bool,
    pub excluded_taints: List<Sym>,
    pub included_taints: Option<List<Sym>>,
    pub max_pod_life_time_seconds: Option<u32>,
    pub states: List<Sym>,
    pub owner_kinds: Inclusions,

    #[serde(flatten, skip_serializing)]
    pub unread: Unread,
}

record! {
    pub struct PolicyPlugins {
        pub deschedule: EnabledPlugins,
        pub balance: EnabledPlugins,
    }

    pub struct EnabledPlugins {
        pub enabled: List<Sym>,
    }

    pub struct Inclusions {
        pub include: List<Sym>,
        pub exclude: List<Sym>,
    }

    pub struct Protections {
        pub default_disabled: List<Sym>,
        pub extra_enabled: List<Sym>,
        pub config: ProtectionConfig,
    }

    pub struct ProtectionConfig {
        #[serde(rename = "PodsWithPVC")]
        pub pods_with_pvc: ProtectedClasses,
    }

    pub struct ProtectedClasses {
        pub protected_storage_classes: List<super::Named>,
    }

    pub struct PriorityThreshold {
        pub value: Option<i32>,
        pub name: Sym,
    }

    pub struct EvictionLimits {
        pub node: Option<u32>,
    }
}

impl Inclusions {
    pub fn admits(&self, name: Sym) -> bool {
        (self.include.is_empty() || self.include.contains(&name)) && !self.exclude.contains(&name)
    }
}
