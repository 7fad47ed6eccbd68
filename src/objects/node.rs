//! Nodes.

use super::{Condition, DatedTaint, List, Meta, ResourceList, Sym, record};

record! {
    pub struct Node {
        pub metadata: Meta,
        pub spec: NodeSpec,
        pub status: NodeStatus,
    }

    pub struct NodeSpec {
        #[serde(rename = "providerID")]
        pub provider_id: Sym,
        pub unschedulable: bool,
        pub taints: List<DatedTaint>,
    }

    pub struct NodeStatus {
        pub capacity: ResourceList,
        pub allocatable: ResourceList,
        pub conditions: List<Condition>,
        pub images: List<Image>,
        pub node_info: NodeInfo,
    }

    pub struct NodeInfo {
        pub kubelet_version: Sym,
    }

    pub struct Image {
        pub names: List<Sym>,
        pub size_bytes: i64,
    }
}
