//! What keeps a node, in a few words.

use crate::cluster::Cluster;
use crate::study::recommend::Blocker;

pub fn blocker(cluster: &Cluster, blocker: Blocker) -> String {
    let of_pool = |pool, what| format!("in pool {}, {what}", cluster.pools[pool].name);
    match blocker {
        Blocker::Unmanaged(Some(group)) => format!("node group {group} is not Karpenter's"),
        Blocker::Unmanaged(None) => "no autoscaler manages it".into(),
        Blocker::Threshold(group) => {
            format!("in group {}, more is requested than the threshold", cluster.groups[group].name)
        }
        Blocker::GroupMinimum(group) => format!("group {} is at its minimum", cluster.groups[group].name),
        Blocker::NoRoom(group) => format!("in group {}, no other node takes the pods", cluster.groups[group].name),
        Blocker::ScaleDownDisabled(node) => format!("node {} has scale-down-disabled", cluster.nodes[node].name),
        Blocker::UnsafePod(pod) => format!("pod {} is not safe to evict", cluster.pod_name(pod)),
        Blocker::UnsafeWorkload(id) => format!("{} is not safe to evict", cluster.workloads[id].full_name()),
        Blocker::ConsolidationOff => "consolidation is off".into(),
        Blocker::NodeAnnotation(node) => format!("node {} has do-not-disrupt", cluster.nodes[node].name),
        Blocker::PodAnnotation(pod) => format!("pod {} has do-not-disrupt", cluster.pod_name(pod)),
        Blocker::WorkloadAnnotation(id) => format!("{} has do-not-disrupt", cluster.workloads[id].full_name()),
        Blocker::Pdb(pdb) => format!("PDB {} allows no eviction", cluster.pdb_name(pdb)),
        Blocker::SpotToSpotOff => "spot-to-spot consolidation is off".into(),
        Blocker::OnlyWhenEmpty(pool) => of_pool(pool, "consolidationPolicy is WhenEmpty"),
        Blocker::Delay(pool) => of_pool(pool, "consolidateAfter has not passed"),
        Blocker::Budget(pool) => of_pool(pool, "the budget is used up"),
        Blocker::TooFewSpotTypes(pool) => of_pool(pool, "fewer than 15 spot types are cheaper"),
        Blocker::Constraints(pool) => of_pool(pool, "spread, affinity or volumes keep the pods apart"),
        Blocker::NothingCheaper(pool) => of_pool(pool, "no cheaper node holds what the others cannot"),
    }
}
