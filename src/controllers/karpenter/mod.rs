//! Karpenter: it launches nodes for pending pods, and removes or replaces nodes.

pub mod disruption;
pub mod provisioning;
mod settings;

pub use settings::*;
