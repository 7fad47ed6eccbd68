//! How many more pods fit, and on which new nodes. The replay's time stands still, nothing is preempted, and it cannot
//! go on afterwards.

use std::sync::Arc;

use super::Simulation;
use super::actors::karpenter::launch;
use super::journal::{Origin, PodCause};
use crate::cluster::{NodeId, PodId, WorkloadId};
use crate::controllers::autoscaler::PodFate;
use crate::controllers::karpenter::provisioning::{PackingRequest, PodError};
use crate::controllers::scheduler::ScheduleResult;
use crate::controllers::workloads::PodAction;
use crate::objects::Time;

/// Cluster Autoscaler judges a group by one of its nodes, by chance, so a loop that helps no pod does not settle it.
const FRUITLESS_LOOPS: u32 = 12;

pub struct Growth {
    /// The new ones that got a pod.
    pub nodes: Vec<NodeId>,
    pub placed: usize,
    pub left: Vec<PodId>,
    /// Why Karpenter, and why Cluster Autoscaler, adds nothing for the first of those.
    pub failure: Option<PodError>,
    pub fate: Option<PodFate>,
}

impl Simulation {
    fn try_to_bind(&mut self, pod: PodId) -> bool {
        if self.world.cluster.shape_of(pod).is_on_fargate {
            return false;
        }
        let ScheduleResult::Bind(node) = self.actors.scheduler.model.decide(&self.world.cluster, pod) else {
            return false;
        };
        self.change(|world| world.bind(pod, node));
        true
    }

    /// `None` if the API server refuses it.
    fn one_more(&mut self, id: WorkloadId) -> Option<PodId> {
        let (workload, pod) = (&self.world.cluster.workloads[id], self.world.cluster.pods.next_id());
        let highest = || workload.pods.iter().filter_map(|&it| self.world.cluster.pods[it].ordinal).max();
        let action = if workload.kind.has_stable_identity() {
            PodAction::CreateOrdinal(highest().map_or(0, |ordinal| ordinal + 1))
        } else {
            PodAction::Create
        };
        self.change(|world| world.perform(id, action));
        self.world.cluster.pods.get(pod).map(|_| pod)
    }

    /// Pods that wait already go first. Returns how many fit, and the first that does not. The workload has a template.
    pub fn fill_existing_nodes(&mut self, id: WorkloadId, most: u32) -> (u32, Option<PodId>) {
        for pod in self.world.cluster.unbound.clone() {
            if self.world.cluster.shape_of(pod).is_gated() || !self.try_to_bind(pod) {
                self.change(|world| world.stop_pod(pod, PodCause::Deleted));
            }
        }
        for count in 0..most {
            let Some(pod) = self.one_more(id) else { return (count, None) };
            if !self.try_to_bind(pod) {
                return (count, Some(pod));
            }
        }
        (most, None)
    }

    /// For `most` pods, from the one that found no room.
    pub fn fill_new_nodes(&mut self, id: WorkloadId, first: PodId, most: u32) -> Growth {
        let mut waiting: Vec<_> = [first].into_iter().chain((1..most).map_while(|_| self.one_more(id))).collect();
        if self.world.cluster.shape_of(first).is_on_fargate {
            let place = |&pod: &PodId| self.change(|world| world.place_on_fargate(pod)).ok();
            let nodes = Vec::from_iter(waiting.iter().map_while(place));
            return Growth {
                placed: nodes.len(),
                left: waiting.split_off(nodes.len()),
                nodes,
                failure: None,
                fate: None,
            };
        }
        self.grow_for(waiting)
    }

    /// Both autoscalers launch and kube-scheduler binds, in turn, until that helps no further pod.
    pub(super) fn grow_for(&mut self, mut waiting: Vec<PodId>) -> Growth {
        Arc::make_mut(&mut self.world.settings.autoscaler).scale_down_enabled = false;
        for &pod in &waiting {
            self.world.cluster.change_pod(pod, |pod| (pod.unschedulable, pod.created) = (true, Time::EARLIEST));
        }
        let (all, first_new, mut fruitless) = (waiting.clone(), self.world.cluster.nodes.next_id(), 0);
        let (mut failures, mut fates) = (Vec::new(), Vec::new());
        self.open_nodes_for(&mut waiting);
        while !waiting.is_empty() && fruitless < FRUITLESS_LOOPS {
            let before = waiting.len();
            failures = self.launch_by_karpenter();
            self.open_nodes_for(&mut waiting);
            let mut may_differ = false;
            if self.world.settings.autoscaler.is_on() && !waiting.is_empty() {
                self.world.now = self.world.now + self.world.settings.autoscaler.scan_interval;
                let pass = self.actors.autoscaler.run_loop(&self.world);
                pass.increases.iter().for_each(|&increase| _ = self.actors.autoscaler.grow(increase, &mut self.world));
                self.open_nodes_for(&mut waiting);
                (may_differ, fates) = (pass.rests_until.is_none(), pass.fates);
            }
            fruitless = if waiting.len() < before {
                0
            } else if may_differ {
                fruitless + 1
            } else {
                FRUITLESS_LOOPS
            };
        }
        let hosts = all.iter().filter_map(|&pod| self.world.cluster.pods[pod].node).filter(|&node| node >= first_new);
        let is_first = |pod: &PodId| waiting.first() == Some(pod);
        Growth {
            nodes: std::collections::BTreeSet::from_iter(hosts).into_iter().collect(),
            failure: failures.into_iter().find(|(pod, _)| is_first(pod)).map(|(_, failure)| failure),
            fate: fates.into_iter().find(|(pod, _)| is_first(pod)).map(|(_, fate)| fate),
            placed: all.len() - waiting.len(),
            left: waiting,
        }
    }

    fn launch_by_karpenter(&mut self) -> Vec<(PodId, PodError)> {
        let (provisioner, cluster) = (&mut self.actors.provisioning.provisioner, &self.world.cluster);
        let packing = provisioner.pack(cluster, &PackingRequest::at(self.world.now));
        for new in Vec::from_iter(packing.planned.iter().filter_map(|planned| provisioner.launch(cluster, planned))) {
            self.change(|world| launch(&new, Origin::Provisioned(new.pods.len() as u32), world));
        }
        packing.failed
    }

    /// Every node that is starting becomes ready, and its DaemonSets' pods get their room first.
    fn open_nodes_for(&mut self, waiting: &mut Vec<PodId>) {
        for node in Vec::from_iter(self.world.cluster.live_nodes().map(|(id, _)| id)) {
            self.change(|world| world.initialize_node(node));
        }
        let cluster = &self.world.cluster;
        for pod in Vec::from_iter(cluster.unbound.iter().copied().filter(|&pod| cluster.pods[pod].pinned.is_some())) {
            self.try_to_bind(pod);
        }
        waiting.retain(|&pod| self.world.cluster.pods[pod].is_unbound() && !self.try_to_bind(pod));
    }
}
