//! The descheduler v0.36. It only evicts: the owner makes a new pod and kube-scheduler places it, maybe back.
//!
//! Upstream: kubernetes-sigs/descheduler, `pkg/descheduler/descheduler.go` and `pkg/framework/profile/profile.go`.

mod duplicates;
mod evictor;
mod policy;
mod spread;
mod utilization;
mod violations;

pub use policy::{BALANCE, DESCHEDULE, DeschedulerPlugin, Policy, parse_selector};

use self::evictor::{EvictionTotals, Evictor, ready_nodes};
use crate::cluster::{Cluster, NodeId, PodId};
use crate::objects::{Time, stir};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Eviction {
    pub pod: PodId,
    pub node: NodeId,
    pub strategy: DeschedulerPlugin,
}

/// Upstream takes nodes and victims in the order of hash maps, which `chance` stands for. Without it they go by name.
pub fn pass(cluster: &Cluster, policy: &Policy, now: Time, chance: Option<u64>) -> Vec<Eviction> {
    let (mut nodes, mut totals) = (ready_nodes(cluster, &policy.nodes), EvictionTotals::default());
    totals.chance = chance;
    if let Some(chance) = chance {
        nodes.sort_by_key(|&node| stir(chance, cluster.nodes[node].rank));
    }
    for plugin in policy.plugins.iter().filter(|_| nodes.len() >= 2) {
        let run = match plugin.strategy {
            DeschedulerPlugin::RemovePodsViolatingTopologySpreadConstraint => spread::run,
            DeschedulerPlugin::LowNodeUtilization | DeschedulerPlugin::HighNodeUtilization => utilization::run,
            DeschedulerPlugin::RemoveDuplicates => duplicates::run,
            DeschedulerPlugin::RemovePodsViolatingNodeAffinity => violations::node_affinity,
            DeschedulerPlugin::RemovePodsViolatingNodeTaints => violations::node_taints,
            DeschedulerPlugin::RemovePodsViolatingInterPodAntiAffinity => violations::anti_affinity,
            DeschedulerPlugin::PodLifeTime => violations::lifetime,
        };
        run(&mut Evictor::new(cluster, policy, plugin, &nodes, &mut totals, now));
    }
    totals.evictions
}
