//! Makes room for a pod at the expense of pods of lower priority.
//!
//! Upstream: kubernetes/kubernetes, `pkg/scheduler/framework/preemption/preemption.go` and
//! `pkg/scheduler/framework/plugins/defaultpreemption/default_preemption.go`.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::filter::{Filter, Rejection};
use super::overlay::Overlay;
use super::profile::Plugin;
use crate::cluster::{NodeId, Phase, PodId};
use crate::objects::Time;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preemption {
    pub node: NodeId,
    pub victims: Vec<PodId>,
    /// Victims whose PDB has no disruption to spare.
    pub violations: usize,
}

pub fn is_possible(filter: &Filter) -> bool {
    let cluster = filter.cluster;
    let is_leaving_victim = |&pod: &PodId| {
        cluster.pods[pod].phase == Phase::Terminating && cluster.shape_of(pod).priority < filter.shape.priority
    };
    let is_waiting = cluster.pods[filter.pod].nominated.is_some_and(|node| {
        filter.check(node).is_err_and(Rejection::eviction_may_cure)
            && cluster.nodes[node].allocated.pods.iter().any(is_leaving_victim)
    });
    filter.profile.enabled.has(Plugin::DefaultPreemption)
        && filter.shape.spec().preemption_policy != "Never"
        && cluster.bound_by_priority.first_key_value().is_some_and(|(&lowest, _)| lowest < filter.shape.priority)
        && !is_waiting
}

/// With `sample_from`, only a tenth of the nodes is looked at, as upstream does in a large cluster.
pub fn find(filter: &Filter, nodes: &[NodeId], sample_from: Option<u64>) -> Option<Preemption> {
    let mut hopeful: Vec<_> =
        nodes.iter().copied().filter(|&node| filter.check(node).is_err_and(Rejection::eviction_may_cure)).collect();
    let enough = sample_from.map_or(usize::MAX, |_| (hopeful.len() / 10).max(100));
    let start = sample_from.unwrap_or(0) % hopeful.len().max(1) as u64;
    hopeful.rotate_left(start as usize);
    let mut found: Vec<Preemption> = Vec::new();
    for node in hopeful {
        found.extend(victims_on(filter, node));
        if found.len() >= enough && found.iter().any(|option| option.violations == 0) {
            break;
        }
    }
    found.into_iter().min_by_key(|option| {
        let priorities = || option.victims.iter().map(|&pod| filter.cluster.shape_of(pod).priority);
        let (Reverse(top), earliest) =
            option.victims.iter().map(|&pod| importance(filter, pod)).min().unwrap_or((Reverse(0), Time::NEVER));
        let sum: i64 = priorities().map(|priority| i64::from(priority) + (1 << 31)).sum();
        (option.violations, top, sum, option.victims.len(), Reverse(earliest))
    })
}

/// The most important pod sorts first.
fn importance(filter: &Filter, pod: PodId) -> (Reverse<i32>, Time) {
    (Reverse(filter.cluster.shape_of(pod).priority), filter.cluster.pods[pod].started.unwrap_or(Time::NEVER))
}

fn victims_on(filter: &Filter, node: NodeId) -> Option<Preemption> {
    let cluster = filter.cluster;
    let residents = cluster.nodes[node].allocated.pods.iter().copied();
    let mut victims: Vec<_> = residents.filter(|&pod| cluster.shape_of(pod).priority < filter.shape.priority).collect();
    let mut overlay = Overlay::new(cluster);
    for &victim in &victims {
        overlay.remove_pod(victim);
    }
    if victims.is_empty() || filter.check_in(&overlay, node).is_err() {
        return None;
    }
    victims.sort_by_key(|&pod| importance(filter, pod));

    let mut allowed = FxHashMap::default();
    let mut is_violating = |pod: PodId| {
        let selective =
            |&pdb: &_| !cluster.topology.selections[cluster.pdbs[pdb].selection].query.expressions.is_empty();
        let budgets = cluster.pdbs_of(cluster.pods[pod].shape).filter(selective);
        budgets.fold(false, |violating, pdb| {
            let left = allowed.entry(pdb).or_insert_with(|| i64::from(cluster.pdb_status(pdb).disruptions_allowed));
            *left -= 1;
            violating || *left < 0
        })
    };
    let mut reprieves: Vec<_> = victims.iter().map(|&pod| (is_violating(pod), pod)).collect();
    reprieves.sort_by_key(|&(violating, _)| !violating);

    // Each victim is put back if the pod fits even so, first those that a PDB protects.
    let mut violations = 0;
    for (violating, pod) in reprieves {
        victims.retain(|&other| other != pod);
        overlay.add_pod(pod, node);
        if filter.check_in(&overlay, node).is_err() {
            overlay.remove_pod(pod);
            victims.push(pod);
            violations += usize::from(violating);
        }
    }
    (!victims.is_empty()).then_some(Preemption { node, victims, violations })
}
