//! Nodes that are billed by their pods, and not as machines.

use super::audit::Audit;
use crate::cluster::{Cluster, NodeId};
use crate::diagnostics::{Code, Warning};

/// Nothing but its name tells such a node.
fn is_autopilots(cluster: &Cluster, id: NodeId) -> bool {
    cluster.nodes[id].name.starts_with("gk3-")
        && cluster.class_of(id).labels.has("cloud.google.com/gke-nodepool".into())
}

fn is_virtual(cluster: &Cluster, id: NodeId) -> bool {
    let class = cluster.class_of(id);
    class.labels.get("type".into()).is_some_and(|value| value == "virtual-kubelet")
        || class.taints.iter().any(|taint| taint.key == "virtual-kubelet.io/provider")
}

impl Audit<'_> {
    pub(super) fn billed_by_pod(&mut self) {
        let cluster = self.cluster;
        let names = |is_one: fn(&Cluster, NodeId) -> bool| {
            cluster.registered_nodes().filter(move |&id| is_one(cluster, id)).map(|id| cluster.nodes[id].name)
        };
        self.about(
            Code::NodeBilledByPod,
            "node",
            names(is_autopilots),
            "GKE Autopilot bills most pods by their requests and resizes its own pools, so its bill is not the price of these machines",
        );
        self.about(
            Code::NodeBilledByPod,
            "node",
            names(is_virtual),
            "A virtual node's pods are billed one by one, and no cost here includes them",
        );
        if cluster.shapes.values().any(|shape| shape.is_on_fargate) {
            self.warnings.push(Warning::new(
                Code::FargateAssumed,
                "No dump shows Fargate's profiles, so a workload is taken to run there if its newest pod does, in any zone. \
                 A pod that finishes during a run ends its node at once, where a real one is billed until it is deleted.",
            ));
        }
    }
}
