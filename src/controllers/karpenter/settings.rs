//! Karpenter's settings, and all that differs between its versions.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/operator/options/options.go`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Version;
use crate::cloud::{MemoryOverhead, ProviderOptions};
use crate::objects::Span;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct KarpenterSettings {
    pub version: Version,
    pub consolidation: bool,
    /// On by default, except in v0.29.
    pub drift: Option<bool>,
    pub spot_to_spot_consolidation: bool,
    pub preference_policy: PreferencePolicy,
    pub min_values_policy: MinValuesPolicy,
    pub batch_idle_duration: Span,
    pub batch_max_duration: Span,
    /// Whether a spot node is drained on its notice. It is assumed to be, if nothing tells.
    pub interruption_queue: Option<bool>,
    /// The feature gate. It is assumed to be on, if nothing tells.
    pub node_overlay: Option<bool>,
    pub vm_memory_overhead_percent: MemoryOverhead,
    #[serde(rename = "reservedENIs")]
    pub reserved_enis: u8,
    pub node_startup: Span,
    pub trial_time_per_node: Span,
}

impl Default for KarpenterSettings {
    fn default() -> Self {
        Self {
            version: Version::V1_13,
            consolidation: true,
            drift: None,
            spot_to_spot_consolidation: false,
            preference_policy: PreferencePolicy::Respect,
            min_values_policy: MinValuesPolicy::Strict,
            batch_idle_duration: Span::seconds(1),
            batch_max_duration: Span::seconds(10),
            interruption_queue: None,
            node_overlay: None,
            vm_memory_overhead_percent: MemoryOverhead::default(),
            reserved_enis: 0,
            node_startup: Span::seconds(60),
            trial_time_per_node: Span::micros(900),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PreferencePolicy {
    #[serde(alias = "respect")]
    Respect,
    #[serde(alias = "ignore")]
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MinValuesPolicy {
    #[serde(alias = "strict")]
    Strict,
    #[serde(alias = "bestEffort", alias = "besteffort")]
    BestEffort,
}

/// A way of finding nodes to disrupt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Expiration,
    Drift,
    EmptinessTtl,
    Emptiness,
    MultiNodeConsolidation,
    SingleNodeConsolidation,
}

/// The order in which consolidation takes its candidates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    /// By the rising cost of all its pods, times the share of the node's life that is left.
    AllPods,
    /// The same, over movable pods only.
    MovablePods,
    /// By falling price for each unit of disruption.
    SavingRatio,
}

#[derive(Debug)]
pub struct Rules {
    pub empty_nodes_add_domains: bool,
    /// `matchLabelKeys`, `nodeAffinityPolicy` and `nodeTaintsPolicy`.
    pub newer_spread_fields: bool,
    pub preference_policy: bool,
    pub min_values: bool,
    /// In-tree volumes count under their CSI driver. Without this a claim falls back on its class, or the default.
    pub csi_migration: bool,
    /// Whether a DaemonSet counts only against the instance types that it would run on, and not against the whole pool.
    pub daemon_overhead_by_type: bool,

    pub methods: &'static [Method],
    pub ranking: Ranking,
    pub drift_by_default: bool,
    pub budgets: bool,
    /// Whether `consolidateAfter` delays consolidation, and not only the removal of empty nodes by TTL.
    pub consolidate_after: bool,
    pub spot_to_spot: bool,
    pub most_nodes_at_once: usize,
    pub time_outs: bool,
    pub pools_take_turns: bool,
    pub commands_overlap: bool,
    /// Drift and expiry take all their empty nodes at once, and go ahead even if pods will not fit.
    pub forced_rotation: bool,
    /// `do-not-evict` and `do-not-consolidate`.
    pub legacy_annotations: bool,
    pub needs_known_price: bool,
    /// Whether a node inside its `consolidateAfter` takes pods from a candidate.
    pub unsettled_nodes_receive: bool,
    pub balanced_policy: bool,
}

const V1_13: Rules = Rules {
    empty_nodes_add_domains: true,
    newer_spread_fields: true,
    preference_policy: true,
    min_values: true,
    csi_migration: true,
    daemon_overhead_by_type: false,
    methods: &[Method::Emptiness, Method::Drift, Method::MultiNodeConsolidation, Method::SingleNodeConsolidation],
    ranking: Ranking::AllPods,
    drift_by_default: true,
    budgets: true,
    consolidate_after: true,
    spot_to_spot: true,
    most_nodes_at_once: 101,
    time_outs: true,
    pools_take_turns: true,
    commands_overlap: true,
    forced_rotation: false,
    legacy_annotations: false,
    needs_known_price: false,
    unsettled_nodes_receive: true,
    balanced_policy: false,
};

const V1_14: Rules = Rules {
    daemon_overhead_by_type: true,
    ranking: Ranking::SavingRatio,
    unsettled_nodes_receive: false,
    balanced_policy: true,
    ..V1_13
};

const V0_29: Rules = Rules {
    empty_nodes_add_domains: false,
    newer_spread_fields: false,
    preference_policy: false,
    min_values: false,
    csi_migration: false,
    methods: &[
        Method::Expiration,
        Method::Drift,
        Method::EmptinessTtl,
        Method::Emptiness,
        Method::MultiNodeConsolidation,
        Method::SingleNodeConsolidation,
    ],
    ranking: Ranking::MovablePods,
    drift_by_default: false,
    budgets: false,
    consolidate_after: false,
    spot_to_spot: false,
    most_nodes_at_once: usize::MAX,
    time_outs: false,
    pools_take_turns: false,
    commands_overlap: false,
    forced_rotation: true,
    legacy_annotations: true,
    needs_known_price: true,
    ..V1_13
};

impl KarpenterSettings {
    pub fn rules(&self) -> &'static Rules {
        match self.version.modelled() {
            Version::V0_29 => &V0_29,
            Version::V1_13 => &V1_13,
            _ => &V1_14,
        }
    }

    pub fn provider_options(&self) -> ProviderOptions {
        ProviderOptions {
            memory_overhead: self.vm_memory_overhead_percent,
            reserved_enis: self.reserved_enis,
            ignores_overlays: self.node_overlay == Some(false),
        }
    }

    /// How long pods are expected on a node that a pass has put them on.
    pub fn nomination_window(&self) -> Span {
        (self.batch_max_duration * 2).max(Span::seconds(10))
    }

    pub fn respects_preferences(&self) -> bool {
        self.preference_policy == PreferencePolicy::Respect || !self.rules().preference_policy
    }

    pub fn acts_on_drift(&self) -> bool {
        self.drift.unwrap_or(self.rules().drift_by_default)
    }

    pub fn polls_instance_status(&self) -> bool {
        self.version >= Version::new(1, 12)
    }

    /// Whether a claim is deleted the moment it expires, with no budget or simulation.
    pub fn expires_outright(&self) -> bool {
        !self.rules().methods.contains(&Method::Expiration)
    }
}
