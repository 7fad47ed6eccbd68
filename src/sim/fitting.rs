//! How many more pods of a workload fit. Time stands still, nothing is preempted, and the replay cannot go on afterwards.

use super::Simulation;
use super::actors::karpenter::launch;
use super::journal::{Origin, PodCause};
use crate::cluster::{NodeId, PodId, WorkloadId};
use crate::controllers::karpenter::provisioning::{PackingRequest, PodError};
use crate::controllers::scheduler::ScheduleResult;
use crate::controllers::workloads::PodAction;

pub struct Growth {
    pub pods: u32,
    pub nodes: Vec<NodeId>,
    /// The first pod that is left over, with Karpenter's reason if it has one.
    pub stuck: Option<(PodId, Option<PodError>)>,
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

    fn one_more(&mut self, id: WorkloadId) -> PodId {
        let (workload, pod) = (&self.world.cluster.workloads[id], self.world.cluster.pods.next_id());
        let highest = || workload.pods.iter().filter_map(|&it| self.world.cluster.pods[it].ordinal).max();
        let action = if workload.kind.has_stable_identity() {
            PodAction::CreateOrdinal(highest().map_or(0, |ordinal| ordinal + 1))
        } else {
            PodAction::Create
        };
        self.change(|world| world.perform(id, action));
        pod
    }

    /// Pods that wait already go first. Returns how many fit, and the first that does not. The workload has a template.
    pub fn fill_existing_nodes(&mut self, id: WorkloadId, most: u32) -> (u32, Option<PodId>) {
        for pod in self.world.cluster.unbound.clone() {
            if self.world.cluster.shape_of(pod).is_gated() || !self.try_to_bind(pod) {
                self.change(|world| world.stop_pod(pod, PodCause::Deleted));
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
        if self.world.cluster.shape_of(first).is_on_fargate {
            let place = |&pod: &PodId| self.change(|world| world.place_on_fargate(pod)).ok();
            let nodes = Vec::from_iter(waiting.iter().map_while(place));
            return Growth { pods: nodes.len() as u32, stuck: waiting.get(nodes.len()).map(|&pod| (pod, None)), nodes };
        }
        waiting.iter().for_each(|&pod| self.world.cluster.change_pod(pod, |pod| pod.unschedulable = true));
        let mut nodes = Vec::new();
        loop {
            let packing =
                self.actors.provisioning.provisioner.pack(&self.world.cluster, &PackingRequest::at(self.world.now));
            let launches: Vec<_> = packing
                .planned
                .iter()
                .filter_map(|it| self.actors.provisioning.provisioner.launch(&self.world.cluster, it))
                .collect();
            nodes.extend(
                launches
                    .iter()
                    .map(|new| self.change(|world| launch(new, Origin::Provisioned(new.pods.len() as u32), world))),
            );
            self.world.cluster.nodes.ids().for_each(|node| self.change(|world| world.initialize_node(node)));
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
