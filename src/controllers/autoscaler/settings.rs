//! Cluster Autoscaler's flags, in camel case.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/config/flags/flags.go`.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::objects::{Span, scalar_serde};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct AutoscalerSettings {
    /// By default it runs if `nodeGroups` is given, if the snapshot shows it, or on GKE and AKS.
    pub enabled: Option<bool>,
    pub scan_interval: Span,
    /// From launch to ready.
    pub node_startup: Span,
    pub expendable_pods_priority_cutoff: i32,
    pub ok_total_unready_count: u32,
    pub max_total_unready_percentage: f64,

    pub expander: Expanders,
    /// The priority expander's ConfigMap: patterns of groups' names by their priority.
    pub priorities: BTreeMap<Priority, Vec<NamePattern>>,
    pub balance_similar_node_groups: bool,
    pub balancing_ignore_label: Vec<String>,
    /// If any are given, groups are similar if they agree in these alone.
    pub balancing_label: Vec<String>,
    pub new_pod_scale_up_delay: Span,
    pub enforce_node_group_min_size: bool,
    pub force_ds: bool,
    /// 0 for no limit.
    pub max_nodes_total: u32,
    pub max_nodes_per_scaleup: u32,
    pub cores_total: Totals,
    /// In GiB.
    pub memory_total: Totals,
    pub max_node_provision_time: Span,
    pub initial_node_group_backoff_duration: Span,
    pub max_node_group_backoff_duration: Span,
    pub node_group_backoff_reset_timeout: Span,

    pub scale_down_enabled: bool,
    pub scale_down_unready_enabled: bool,
    pub scale_down_utilization_threshold: f64,
    pub scale_down_gpu_utilization_threshold: f64,
    pub ignore_daemonsets_utilization: bool,
    pub ignore_mirror_pods_utilization: bool,
    pub skip_nodes_with_custom_controller_pods: bool,
    pub skip_nodes_with_system_pods: bool,
    pub skip_nodes_with_local_storage: bool,
    /// The age from which a pod of kube-system holds no node.
    pub blocking_system_pod_distruption_timeout: Span,
    pub min_replica_count: u32,
    pub scale_down_unneeded_time: Span,
    pub scale_down_unready_time: Span,
    pub scale_down_delay_after_add: Span,
    pub scale_down_delay_after_delete: Span,
    pub scale_down_delay_after_failure: Span,
    pub unremovable_node_recheck_timeout: Span,
    pub max_scale_down_parallelism: u32,
    pub max_drain_parallelism: u32,
    pub max_bulk_soft_taint_count: u32,
    pub node_delete_delay_after_taint: Span,
    pub max_pod_eviction_time: Span,
    pub max_graceful_termination_sec: u32,
}

impl Default for AutoscalerSettings {
    fn default() -> Self {
        Self {
            enabled: None,
            scan_interval: Span::seconds(10),
            node_startup: Span::seconds(60),
            expendable_pods_priority_cutoff: -10,
            ok_total_unready_count: 3,
            max_total_unready_percentage: 45.0,
            expander: Expanders(vec![Expander::LeastWaste]),
            priorities: BTreeMap::new(),
            balance_similar_node_groups: false,
            balancing_ignore_label: Vec::new(),
            balancing_label: Vec::new(),
            new_pod_scale_up_delay: Span::ZERO,
            enforce_node_group_min_size: false,
            force_ds: false,
            max_nodes_total: 0,
            max_nodes_per_scaleup: 1000,
            cores_total: Totals { least: 0, most: 320_000 },
            memory_total: Totals { least: 0, most: 6_400_000 },
            max_node_provision_time: Span::minutes(15),
            initial_node_group_backoff_duration: Span::minutes(5),
            max_node_group_backoff_duration: Span::minutes(30),
            node_group_backoff_reset_timeout: Span::hours(3),
            scale_down_enabled: true,
            scale_down_unready_enabled: true,
            scale_down_utilization_threshold: 0.5,
            scale_down_gpu_utilization_threshold: 0.5,
            ignore_daemonsets_utilization: false,
            ignore_mirror_pods_utilization: false,
            skip_nodes_with_custom_controller_pods: true,
            skip_nodes_with_system_pods: true,
            skip_nodes_with_local_storage: true,
            blocking_system_pod_distruption_timeout: Span::hours(1),
            min_replica_count: 0,
            scale_down_unneeded_time: Span::minutes(10),
            scale_down_unready_time: Span::minutes(20),
            scale_down_delay_after_add: Span::minutes(10),
            scale_down_delay_after_delete: Span::ZERO,
            scale_down_delay_after_failure: Span::minutes(3),
            unremovable_node_recheck_timeout: Span::minutes(5),
            max_scale_down_parallelism: 10,
            max_drain_parallelism: 1,
            max_bulk_soft_taint_count: 10,
            node_delete_delay_after_taint: Span::seconds(5),
            max_pod_eviction_time: Span::minutes(2),
            max_graceful_termination_sec: 600,
        }
    }
}

impl AutoscalerSettings {
    pub fn is_on(&self) -> bool {
        self.enabled == Some(true)
    }

    /// The setting that stands for one of upstream's flags.
    pub fn key_of(flag: &str) -> String {
        let flag = if flag == "max-empty-bulk-delete" { "max-scale-down-parallelism" } else { flag };
        let capital = |word: &str| word.get(..1).unwrap_or_default().to_uppercase() + word.get(1..).unwrap_or_default();
        flag.split('-').enumerate().map(|(at, word)| if at == 0 { word.into() } else { capital(word) }).collect()
    }

    pub fn has_flag(flag: &str) -> bool {
        serde_json::json!(Self::default()).get(Self::key_of(flag)).is_some()
    }

    pub fn check(&self) -> Result<(), String> {
        let thresholds = [self.scale_down_utilization_threshold, self.scale_down_gpu_utilization_threshold];
        if self.scan_interval < Span::seconds(1) {
            Err("autoscaler.scanInterval: it must be 1s or more".into())
        } else if !thresholds.iter().all(|share| (0.0..=1.0).contains(share)) {
            Err("autoscaler: a threshold of utilisation is a share from 0 to 1, such as 0.5".into())
        } else if !(0.0..=100.0).contains(&self.max_total_unready_percentage) {
            Err("autoscaler.maxTotalUnreadyPercentage: it must be from 0 to 100".into())
        } else {
            Ok(())
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expander {
    LeastWaste,
    MostPods,
    LeastNodes,
    Random,
    Priority,
    Price,
}

const EXPANDERS: [(&str, Expander); 6] = [
    ("least-waste", Expander::LeastWaste),
    ("most-pods", Expander::MostPods),
    ("least-nodes", Expander::LeastNodes),
    ("random", Expander::Random),
    ("priority", Expander::Priority),
    ("price", Expander::Price),
];

/// Each keeps its best options for the next, and chance settles the rest.
#[derive(Clone, Debug, PartialEq)]
pub struct Expanders(pub Vec<Expander>);

impl FromStr for Expanders {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = |word: &str| match EXPANDERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim())) {
            Some(&(_, expander)) => Ok(expander),
            None => Err(format!("{word:?} is none of {}", EXPANDERS.map(|(name, _)| name).join(", "))),
        };
        text.split(',').map(named).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Expanders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.0.iter().filter_map(|expander| EXPANDERS.iter().find(|(_, own)| own == expander));
        f.write_str(&Vec::from_iter(names.map(|&(name, _)| name)).join(","))
    }
}

scalar_serde!(Expanders, "expanders such as priority,least-waste");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Priority(pub i32);

impl FromStr for Priority {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("{text:?} is not a whole number"))
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

scalar_serde!(Priority, "a whole number");

/// A regular expression, which may match anywhere in a name.
#[derive(Clone, Debug)]
pub struct NamePattern(pub Regex);

impl PartialEq for NamePattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl FromStr for NamePattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Regex::new(text).map(Self).map_err(|cause| format!("{text:?} is not a regular expression: {cause}"))
    }
}

impl fmt::Display for NamePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

scalar_serde!(NamePattern, "a regular expression");

/// `MIN:MAX`, over all nodes of the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Totals {
    pub least: u32,
    pub most: u32,
}

impl FromStr for Totals {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let both =
            text.split_once(':').and_then(|(least, most)| least.trim().parse().ok().zip(most.trim().parse().ok()));
        let both = both.filter(|(least, most)| least <= most).ok_or(format!("{text:?} is not MIN:MAX, such as 0:320"));
        both.map(|(least, most)| Self { least, most })
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.least, self.most)
    }
}

scalar_serde!(Totals, "MIN:MAX, such as 0:320");
