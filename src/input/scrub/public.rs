//! What a scrubbed dump keeps as it is: the words of Kubernetes and the clouds. All other text is replaced.

use crate::objects::keys;

/// Fields that hold a term of the API, an amount or a time. So does all that is below them.
const FIELDS: &str = "apiVersion kind group uid creationTimestamp deletionTimestamp operator effect type phase \
    lastScheduleTime completedIndexes failedIndexes succeededIndexes uncountedTerminatedPods action completionMode podReplacementPolicy finishedAt allocatedResources resize startTime completionTime lastPodEventTime requests limits capacity allocatable \
    overhead podFixed restartPolicy protocol preemptionPolicy whenUnsatisfiable nodeAffinityPolicy nodeTaintsPolicy \
    strategy updateStrategy podManagementPolicy minAvailable maxUnavailable unhealthyPodEvictionPolicy accessModes \
    volumeMode reclaimPolicy persistentVolumeReclaimPolicy persistentVolumeClaimRetentionPolicy \
    volumeBindingMode driver drivers attacher provisioner disruption expireAfter terminationGracePeriod \
    schedule timeZone concurrencyPolicy kubelet price priceAdjustment amiFamily alias blockDeviceMappings \
    instanceStorePolicy apiEnablements resourceSummary resourceModels resourceRequest provider region zones fieldSelector \
    replicaSchedulingType replicaDivisionPreference dynamicWeight spreadByField purgeMode activationPreference \
    lastScheduledTime rescheduleTriggeredAt addOnConditions removeOnConditions";

/// Whole values that a controller looks for.
const VALUES: [&str; 6] =
    ["kube-system", "default-scheduler", "system-cluster-critical", "system-node-critical", "true", "0.0.0.0"];

const KEYS: [&str; 7] = [
    "pod-template-generation",
    "pod-template-hash",
    "controller-revision-hash",
    "metadata.name",
    "node-lifecycle",
    "agentpool",
    "CriticalAddonsOnly",
];

const DOMAINS: [&str; 13] = [
    "karmada.io",
    "kubernetes.io",
    "k8s.io",
    "k8s.aws",
    "karpenter.sh",
    "kwok.sh",
    "amazonaws.com",
    "csi.aws.com",
    "eksctl.io",
    "cloud.google.com",
    "gke.io",
    "azure.com",
    "openshift.io",
];

/// In these, users choose what follows the slash.
const OPEN_DOMAINS: [&str; 3] = ["node-role.kubernetes.io", "node-restriction.kubernetes.io", "kubernetes.io/cluster"];

/// The last parts of label keys whose values describe the machine and where it is sold.
const FACTS: &str = "zone zone-id region arch os windows-build capacity-type capacityType gke-spot gke-preemptible \
    gke-provisioning scalesetpriority priority lifecycle node-lifecycle compute-type";

pub fn is_field(name: &str) -> bool {
    FIELDS.split_whitespace().any(|field| field == name)
}

pub fn is_value(text: &str) -> bool {
    VALUES.contains(&text)
}

/// A default, or a small number such as a pod's ordinal.
pub fn is_word(word: &str) -> bool {
    word == "default" || (word.len() <= 5 && word.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The types and the reason that we read. Others, such as a load balancer's readiness gates, can hold names.
pub fn is_condition(term: &str) -> bool {
    "Ready PodScheduled Unschedulable Initialized Drifted Complete Failed ValidationSucceeded PodResizePending Infeasible DisruptionAllowed SyncFailed"
        .split(' ')
        .any(|known| known == term)
}

pub fn is_key(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |parts| parts.0);
    let is_within =
        |known: &&str| domain.strip_suffix(known).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    KEYS.contains(&key) || (DOMAINS.iter().any(is_within) && !OPEN_DOMAINS.iter().any(|open| key.starts_with(open)))
}

pub fn has_public_values(key: &str) -> bool {
    let last = key.rsplit('/').next().unwrap_or_default();
    let identifies = ["-id", "-name", "-group", "-profile"].iter().any(|ending| last.ends_with(ending));
    let describes_machine = (last.starts_with("instance-") && !identifies) || last.starts_with("sku-");
    is_key(key)
        && !key.starts_with("app.kubernetes.io/")
        && (describes_machine || FACTS.split_whitespace().any(|fact| fact == last))
}

/// Of the annotations that we read, those that name another object or hold a digest of it.
pub fn is_annotation(key: &str) -> bool {
    !["selected-node", "storage-class", "config.mirror", "karmada.io/name", "applied-placement", "unread-fields"]
        .iter()
        .any(|ending| key.ends_with(ending))
}

pub fn names_a_node(key: &str) -> bool {
    key == keys::HOSTNAME.as_str()
}
