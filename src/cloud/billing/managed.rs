//! Whether a cloud runs the control plane, and charges for that.

use serde::{Deserialize, Serialize};

use crate::objects::{Labels, Snapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ManagedService {
    Eks,
    Gke,
    Aks,
}

/// How the keys of the labels begin that each service puts on its nodes and its own pods.
const LABELS: [(&str, ManagedService); 4] = [
    ("eks.amazonaws.com/", ManagedService::Eks),
    ("alpha.eksctl.io/", ManagedService::Eks),
    ("cloud.google.com/gke-", ManagedService::Gke),
    ("kubernetes.azure.com/", ManagedService::Aks),
];

impl ManagedService {
    pub fn of(snapshot: &Snapshot) -> Option<Self> {
        let of_nodes = snapshot.nodes.iter().find_map(|node| {
            let (labels, version) = (&node.metadata.labels, node.status.node_info.kubelet_version);
            let by_version =
                [("-eks-", Self::Eks), ("-gke.", Self::Gke)].into_iter().find(|(mark, _)| version.contains(mark));
            Self::labelling(labels).or(by_version.map(|(_, service)| service))
        });
        // Clusters that others run on these clouds have their own control plane among their nodes.
        let has_own = snapshot.nodes.iter().any(|node| {
            ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"]
                .iter()
                .any(|key| node.metadata.labels.iter().any(|(own, _)| own == *key))
        });
        let mut system =
            snapshot.deployments.iter().filter(|deployment| deployment.metadata.namespace == "kube-system");
        of_nodes
            .or_else(|| system.find_map(|deployment| Self::labelling(&deployment.metadata.labels)))
            .filter(|_| !has_own)
    }

    fn labelling(labels: &Labels) -> Option<Self> {
        labels
            .iter()
            .find_map(|(key, _)| LABELS.iter().find(|(start, _)| key.starts_with(start)))
            .map(|&(_, service)| service)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Eks => "EKS",
            Self::Gke => "GKE",
            Self::Aks => "AKS",
        }
    }
}
