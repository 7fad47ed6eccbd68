//! Karpenter: it launches nodes for pending pods, and removes or replaces nodes.

pub mod disruption;
pub mod provisioning;
mod settings;
mod version;

pub use settings::*;
pub use version::Version;
