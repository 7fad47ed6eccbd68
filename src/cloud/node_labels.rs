//! What a node's labels tell about it, in the words of any cloud or installer. A dump is read before its cloud is known.

use super::Cloud;
use super::aws;
use crate::cluster::{CapacityType, EquivalenceClass};
use crate::objects::{Labels, Span, Sym, keys};

/// Labels that mark capacity as spot, with the value that does, in any letter case. An empty one may also be `true`.
pub const SPOT_LABELS: [(&str, &str); 22] = [
    ("eks.amazonaws.com/capacityType", "spot"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("cloud.google.com/gke-provisioning", "spot"),
    ("cloud.google.com/gke-provisioning", "preemptible"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
    ("kubernetes.azure.com/priority", "spot"),
    ("node.kubernetes.io/lifecycle", "spot"),
    ("node-lifecycle", "spot"),
    ("lifecycle", "spot"),
    ("lifecycle", "Ec2Spot"),
    ("node-role.kubernetes.io/spot-worker", "true"),
    ("spotinst.io/node-lifecycle", "spot"),
    ("machine.openshift.io/interruptible-instance", ""),
    ("cluster.x-k8s.io/interruptible", ""),
    ("node-role.kubernetes.io/spot", ""),
    ("kubernetes.io/lifecycle", "spot"),
    ("node.kubernetes.io/instance-lifecycle", "spot"),
    ("aws.amazon.com/spot", "true"),
    ("scheduling.cast.ai/spot", "true"),
    ("oci.oraclecloud.com/oke-is-preemptible", "true"),
    ("yandex.cloud/preemptible", "true"),
];

/// CAST AI marks the on-demand nodes that stand in for spot as spot too, and with this.
pub const SPOT_FALLBACK: &str = "scheduling.cast.ai/spot-fallback";

/// Labels that name a node group. The first that a node has counts.
pub const GROUP_LABELS: [&str; 11] = [
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "hypershift.openshift.io/nodePool",
    "machine.openshift.io/cluster-api-machineset",
    "doks.digitalocean.com/node-pool",
    OWN_GROUP_LABEL,
];

/// For nodes that came without any of the others.
pub const OWN_GROUP_LABEL: &str = "sandtable/node-group";

/// Whether a cloud, an installer or the kubelet puts such a label on, and not the cluster's owner.
pub fn is_of_platform(key: Sym) -> bool {
    let domains = [
        "kubernetes.io",
        "k8s.io",
        "amazonaws.com",
        "aws.com",
        "k8s.aws",
        "eksctl.io",
        "google.com",
        "gke.io",
        "azure.com",
    ];
    let is_within = |domain: &str| {
        domains.iter().any(|own| domain.strip_suffix(own).is_some_and(|start| start.is_empty() || start.ends_with('.')))
    };
    key.split_once('/').is_some_and(|(domain, _)| is_within(domain))
        || ["agentpool", "storageprofile", "storagetier", OWN_GROUP_LABEL].contains(&key.as_str())
}

impl EquivalenceClass {
    /// A label, the beta label that it succeeded, or its twin of EKS Auto Mode.
    pub fn label_or_beta(&self, key: Sym) -> Option<Sym> {
        Self::label_in(&self.labels, key).or_else(|| aws::auto_mode_value(&self.labels, key))
    }

    pub fn label_in(labels: &Labels, key: Sym) -> Option<Sym> {
        labels.get(key).or_else(|| labels.get(keys::beta_labels().into_iter().find(|pair| pair.1 == key)?.0))
    }

    pub fn capacity_type(&self) -> CapacityType {
        let marks_spot = |(key, value): (Sym, Sym)| {
            let says = |mark: &str| value.eq_ignore_ascii_case(mark) || (mark.is_empty() && value == "true");
            SPOT_LABELS.iter().any(|&(spot_key, mark)| key == spot_key && says(mark))
        };
        let is_spot =
            self.labels.iter().chain(self.taints.iter().map(|taint| (taint.key, taint.value))).any(marks_spot)
                && !self.labels.has(SPOT_FALLBACK.into());
        let stated = self.labels.get(*keys::CAPACITY_TYPE).and_then(|value| CapacityType::named(&value));
        stated.unwrap_or(if is_spot { CapacityType::Spot } else { CapacityType::OnDemand })
    }

    pub fn group_name(&self) -> Option<Sym> {
        GROUP_LABELS.iter().find_map(|key| self.labels.get(Sym::new(key))).or_else(|| self.openshift_role())
    }

    /// How long a node group waits for PDBs before it ends a node anyway, by the guides of GKE, AKS and EKS.
    pub fn group_drain_timeout(&self) -> Span {
        if self.labels.has("cloud.google.com/gke-nodepool".into()) {
            Span::hours(1)
        } else if self.labels.has("kubernetes.azure.com/agentpool".into()) {
            Span::minutes(30)
        } else {
            Span::minutes(15)
        }
    }

    /// OpenShift's nodes do not name their machine set. Those with a special role are often workers too.
    fn openshift_role(&self) -> Option<Sym> {
        self.labels.get("node.openshift.io/os_id".into())?;
        let roles = self.labels.iter().filter_map(|label| label.0.as_str().strip_prefix("node-role.kubernetes.io/"));
        roles.min_by_key(|&role| role == "worker").map(Sym::new)
    }
}

/// The labels by which a cloud's managed nodes tell their group and their capacity type.
pub fn of_group(cloud: Cloud, name: Sym, capacity_type: CapacityType) -> impl Iterator<Item = (Sym, Sym)> {
    let keys: &[&str] = match cloud {
        Cloud::Gcp => &["cloud.google.com/gke-nodepool"],
        Cloud::Azure => &["kubernetes.azure.com/agentpool", "agentpool"],
        _ => &["eks.amazonaws.com/nodegroup"],
    };
    keys.iter().map(move |&key| (key.into(), name)).chain(of_capacity_type(cloud, capacity_type))
}

fn of_capacity_type(cloud: Cloud, capacity_type: CapacityType) -> Option<(Sym, Sym)> {
    let (key, value) = match (cloud, capacity_type == CapacityType::Spot) {
        (Cloud::Gcp, true) => ("cloud.google.com/gke-spot", "true"),
        (Cloud::Azure, true) => ("kubernetes.azure.com/scalesetpriority", "spot"),
        (Cloud::Gcp | Cloud::Azure, false) => return None,
        (_, is_spot) => ("eks.amazonaws.com/capacityType", if is_spot { "SPOT" } else { "ON_DEMAND" }),
    };
    Some((key.into(), value.into()))
}

pub fn set_capacity_type(class: &mut EquivalenceClass, cloud: Cloud, capacity_type: CapacityType) {
    let is_mark = |key: Sym| key == *keys::CAPACITY_TYPE || SPOT_LABELS.iter().any(|&(own, _)| key == own);
    class.labels =
        class.labels.iter().filter(|&(key, _)| !is_mark(key)).chain(of_capacity_type(cloud, capacity_type)).collect();
    class.taints.retain(|taint| !is_mark(taint.key));
}

/// Whether the API refuses a NodePool that sets it.
pub fn is_restricted_by_karpenter(key: Sym) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    ["karpenter.sh", "karpenter.k8s.aws", "karpenter.azure.com", "kubernetes.azure.com"].contains(&domain)
        || key == "agentpool"
}
