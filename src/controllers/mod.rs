//! Each controller reads the cluster and returns decisions, each with its reason. None changes it.

pub mod autoscaler;
pub mod descheduler;
pub mod dice;
pub mod hpa;
pub mod jobs;
pub mod karmada;
pub mod karpenter;
pub mod scheduler;
pub mod workloads;
