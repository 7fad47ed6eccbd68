//! What a cloud's auto-scaling groups do, for the nodes that are not Karpenter's.

mod drain;
mod size;

pub use drain::GroupDrains;
pub use size::NodeGroups;
