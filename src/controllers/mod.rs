//! Each controller reads the cluster and returns decisions, each with its reason. None changes it.

pub mod dice;
pub mod disruption;
pub mod fleet;
pub mod karpenter;
pub mod provisioner;
pub mod rebalancer;
pub mod scheduler;
pub mod workloads;
