//! Whether Cluster Autoscaler runs, with which settings, and on which groups within which bounds.

mod bounds;
mod files;
mod flags;
mod groups;
mod replies;
mod status;

pub use bounds::mark_nodes;
pub use files::write_groups;
pub use flags::{FoundAutoscaler, find};
pub use groups::{describe, new_types};
