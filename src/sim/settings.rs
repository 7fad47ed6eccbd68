//! The settings of a scenario, which `--set` overrides.

use serde::{Deserialize, Serialize};

use crate::controllers::karpenter::KarpenterSettings;
use crate::objects::Span;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub seed: u64,
    pub karpenter: KarpenterSettings,
    pub pods: PodSettings,
    pub rebalance_interval: Span,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PodSettings {
    /// From binding to running: pulling images, starting, passing probes.
    pub startup: Span,
}
