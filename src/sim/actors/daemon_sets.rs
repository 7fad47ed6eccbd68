//! Gives each node the pods of the DaemonSets that suit it.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/daemon/daemon_controller.go.

use std::collections::BTreeSet;

use super::{Actor, ActorSetup};
use crate::cluster::{NodeId, WorkloadId};
use crate::controllers::workloads::{is_surging, reconcile_daemon};
use crate::objects::Time;
use crate::sim::notice::Notice;
use crate::sim::world::World;

#[derive(Clone, Debug, Default)]
pub struct DaemonSets {
    queue: BTreeSet<(WorkloadId, NodeId)>,
}

fn reconcile(set: WorkloadId, node: NodeId, world: &mut World) {
    for action in reconcile_daemon(&world.cluster, set, node) {
        world.perform(set, action);
    }
}

impl Actor for DaemonSets {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        let cluster = &world.cluster;
        let is_daemon_set = |id: &WorkloadId| cluster.workloads[*id].kind.is_one_per_node();
        match *notice {
            Notice::Started => {
                // Where a DaemonSet is known only from its pods, we cannot tell which other nodes it would want.
                for (set, _) in cluster.daemons().filter(|&(set, _)| cluster.workloads[set].object.is_some()) {
                    self.queue.extend(cluster.registered_nodes().map(|node| (set, node)));
                }
            }
            // These pods are made at once, so that they get their room before the pods that wait for the node.
            Notice::NodeOpened(node) => {
                Vec::from_iter(cluster.daemons()).into_iter().for_each(|(set, _)| reconcile(set, node, world))
            }
            Notice::WorkloadApplied(set) if is_daemon_set(&set) => {
                Vec::from_iter(cluster.registered_nodes()).into_iter().for_each(|node| reconcile(set, node, world))
            }
            Notice::NodeStaying(node) => self.queue.extend(cluster.daemons().map(|(set, _)| (set, node))),
            Notice::PodRemoved(pod) => {
                let pod = &cluster.pods[pod];
                self.queue.extend(pod.workload.filter(is_daemon_set).zip(pod.node.or(pod.pinned)));
            }
            Notice::PodStopping(pod, _) => {
                let pod = &cluster.pods[pod];
                let surging = pod.workload.filter(|set| is_daemon_set(set) && is_surging(&cluster.workloads[*set]));
                self.queue.extend(surging.zip(pod.node));
            }
            _ => {}
        }
    }

    fn due(&self, world: &World) -> Time {
        if self.queue.is_empty() { Time::NEVER } else { world.now }
    }

    fn act(&mut self, world: &mut World) {
        if let Some((set, node)) = self.queue.pop_first() {
            reconcile(set, node, world);
        }
    }
}
