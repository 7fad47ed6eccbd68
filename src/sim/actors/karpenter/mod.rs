//! Karpenter's controllers over time. `controllers::karpenter` makes their decisions.

mod disruption;
mod expiration;
mod instance_status;
mod node_claims;
mod orchestration;
mod pod_events;
mod provisioning;
mod termination;

pub use disruption::Disruption;
pub use expiration::Expiration;
pub use instance_status::InstanceStatus;
pub use node_claims::{launch, nominate};
pub use orchestration::Orchestration;
pub use pod_events::PodEvents;
pub use provisioning::Provisioning;
pub use termination::Termination;
