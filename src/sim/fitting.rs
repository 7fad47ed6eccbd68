//! How many more pods of a workload fit. Time stands still, nothing is preempted, and the replay cannot go on afterwards.

use super::Simulation;
use super::journal::{Origin, PodCause};
use crate::cluster::{NodeId, PodId, WorkloadId, WorkloadKind};
use crate::controllers::karpenter::provisioning::{PackingRequest, PodError};
use crate::controllers::scheduler::Decision;
use crate::controllers::workloads::PodAction;

pub struct Growth {
    pub pods: u32,
    pub nodes: Vec<NodeId>,
    /// The first pod that is left over, with Karpenter's reason if it has one.
    pub stuck: Option<(PodId, Option<PodError>)>,
}

impl Simulation {
    fn try_to_bind(&mut self, pod: PodId) -> bool {
        let Decision::Bind(node) = self.scheduler.decide(&self.cluster, pod) else { return false };
        self.bind(pod, node);
        true
    }

    fn one_more(&mut self, id: WorkloadId) -> PodId {
        let (workload, pod) = (&self.cluster.workloads[id], self.cluster.pods.next_id());
        let highest = || workload.pods.iter().filter_map(|&it| self.cluster.pods[it].ordinal).max();
        let action = match workload.kind {
            WorkloadKind::StatefulSet => PodAction::CreateOrdinal(highest().map_or(0, |it| it + 1)),
            _ => PodAction::Create,
        };
        self.act(id, action);
        pod
    }

    /// Pods that wait already go first. Returns how many fit, and the first that does not. The workload has a template.
    pub fn fill_existing_nodes(&mut self, id: WorkloadId, most: u32) -> (u32, Option<PodId>) {
        for pod in self.cluster.unbound.clone() {
            if self.cluster.shape_of(pod).is_gated() || !self.try_to_bind(pod) {
                self.stop_pod(pod, PodCause::Deleted);
            }
        }
        for count in 0..most {
            let pod = self.one_more(id);
            if !self.try_to_bind(pod) {
                return (count, Some(pod));
            }
        }
        (most, None)
    }

    /// From the pod that found no room, Karpenter launches and kube-scheduler binds in turn, for `most` pods.
    pub fn fill_new_nodes(&mut self, id: WorkloadId, first: PodId, most: u32) -> Growth {
        let mut waiting: Vec<_> = [first].into_iter().chain((1..most).map(|_| self.one_more(id))).collect();
        waiting.iter().for_each(|&pod| self.cluster.change_pod(pod, |pod| pod.unschedulable = true));
        let mut nodes = Vec::new();
        loop {
            let packing = self.planner.pack(&self.cluster, &PackingRequest::default());
            let launches: Vec<_> =
                packing.planned.iter().filter_map(|it| self.planner.launch(&self.cluster, it)).collect();
            nodes.extend(launches.iter().map(|it| self.launch(it, Origin::Provisioned(it.pods.len() as u32))));
            self.cluster
                .live_nodes()
                .map(|it| it.0)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|node| self.initialize(node));
            let before = waiting.len();
            waiting.retain(|&pod| !self.try_to_bind(pod));
            if waiting.is_empty() || waiting.len() == before {
                let failure = |pod| packing.failed.iter().find(|it| it.0 == pod).map(|it| it.1.clone());
                return Growth {
                    pods: most - waiting.len() as u32,
                    nodes,
                    stuck: waiting.first().map(|&it| (it, failure(it))),
                };
            }
        }
    }
}
