//! Asks one controller what it would do now. The same code decides in a replay.

use super::actors::karpenter::nominate;
use super::{ReplicaReview, Simulation};
use crate::cluster::{FargateRefusal, NodeId, PodId, Price, Purchase, Requirements, WorkloadId};
use crate::controllers::autoscaler::{self, Pass, PodFate};
use crate::controllers::descheduler::Eviction;
use crate::controllers::karpenter::disruption::{Assessment, Command, Detail};
use crate::controllers::karpenter::provisioning::{Launch, Packing, PackingRequest};
use crate::controllers::scheduler::{Rejection, Review};
use crate::diagnostics::Warning;
use crate::objects::Time;

pub struct ProvisioningPass {
    pub packing: Packing,
    /// For each planned node.
    pub launches: Vec<Option<Launch>>,
}

pub struct Consolidation {
    pub command: Option<Command>,
    /// Of every node outside the command.
    pub others: Vec<Assessment>,
}

impl Simulation {
    /// Takes a pod off its node, if it has one, to ask where it would go. The replay cannot go on afterwards.
    pub fn suppose_pending(&mut self, pod: PodId) {
        self.world.cluster.unbind_pod(pod);
    }

    pub fn review_pod(&self, pod: PodId) -> Review {
        self.actors.scheduler.model.review(&self.world.cluster, pod)
    }

    pub fn review_replicas(&self, workload: WorkloadId) -> ReplicaReview {
        self.actors.pod_autoscalers.review(workload, &self.world)
    }

    /// The node that Fargate would make for the pod.
    pub fn fargate_purchase(&self, pod: PodId) -> Result<Purchase, FargateRefusal> {
        Ok(self.world.fargate_offer(pod)?.purchase)
    }

    /// Why kube-scheduler would refuse the pod on the node that the plan launches for it.
    pub fn rejection_on_new_node(&self, plan: &ProvisioningPass, pod: PodId) -> Option<Rejection> {
        plan.packing.rejection_on_new_node(&self.world.cluster, &self.actors.scheduler.model, &plan.launches, pod)
    }

    /// With `explained`, it notes why existing nodes refuse that pod.
    pub fn plan_provisioning(&mut self, explained: Option<PodId>) -> ProvisioningPass {
        let is_explained = |pod| Some(pod) == explained;
        let packing = self.actors.provisioning.provisioner.pack(
            &self.world.cluster,
            &PackingRequest { explains: Some(&is_explained), ..PackingRequest::at(self.world.now) },
        );
        let launches = packing
            .planned
            .iter()
            .map(|planned| self.actors.provisioning.provisioner.launch(&self.world.cluster, planned))
            .collect();
        ProvisioningPass { packing, launches }
    }

    pub fn find_unschedulable(&mut self) -> Packing {
        self.actors.provisioning.provisioner.find_unschedulable(&self.world.cluster, self.world.now)
    }

    /// What a pod that Karpenter has looked at requires of a node, without its preferences.
    pub fn requirements_of(&self, pod: PodId) -> Option<&Requirements> {
        self.actors.provisioning.provisioner.bare_requirements(self.world.cluster.pods[pod].shape)
    }

    pub fn plan_consolidation(&mut self) -> Consolidation {
        self.nominate_as_provisioning_would();
        let command = self.actors.disruption.disruptor.next_command(
            &self.world.cluster,
            &mut self.actors.provisioning.provisioner,
            self.world.now,
        );
        let others = self
            .world
            .cluster
            .live_nodes()
            .map(|(id, _)| id)
            .filter(|id| command.as_ref().is_none_or(|it| !it.nodes.contains(id)));
        let others = others
            .map(|node| {
                self.actors.disruption.disruptor.assess(
                    &self.world.cluster,
                    &mut self.actors.provisioning.provisioner,
                    node,
                    self.world.now,
                    Detail::Brief,
                )
            })
            .collect();
        Consolidation { command, others }
    }

    pub fn assess_node(&mut self, node: NodeId) -> Assessment {
        self.nominate_as_provisioning_would();
        self.actors.disruption.disruptor.assess(
            &self.world.cluster,
            &mut self.actors.provisioning.provisioner,
            node,
            self.world.now,
            Detail::Full,
        )
    }

    pub fn assess_together(&mut self, nodes: &[NodeId]) -> Option<Command> {
        self.actors.disruption.disruptor.assess_together(
            &self.world.cluster,
            &mut self.actors.provisioning.provisioner,
            nodes,
            self.world.now,
        )
    }

    /// The priced nodes of Karpenter's that are staying, in the order of their ids.
    pub fn repackable_nodes(&self) -> Vec<NodeId> {
        let nodes = self.world.cluster.live_nodes().filter(|(_, it)| it.pool().is_some() && it.is_staying());
        nodes.filter(|(_, node)| node.purchase.price.is_some()).map(|(id, _)| id).collect()
    }

    /// What Karpenter would launch for their pods if those nodes were not there; `None` if some pod finds no place.
    pub fn pack_afresh(&mut self, nodes: &[NodeId]) -> Option<Vec<Launch>> {
        let packing = self
            .actors
            .provisioning
            .provisioner
            .pack(&self.world.cluster, &PackingRequest { without: nodes, ..PackingRequest::at(self.world.now) });
        let is_running = |pod: &PodId| self.world.cluster.pods[*pod].node.is_some();
        let needed = packing.planned.iter().filter(|planned| planned.pods.iter().any(is_running));
        let launches = needed
            .map(|planned| self.actors.provisioning.provisioner.launch(&self.world.cluster, planned))
            .collect::<Option<_>>();
        launches.filter(|_| !packing.failed.iter().any(|failed| is_running(&failed.0)))
    }

    pub fn lower_bound(&mut self, nodes: &[NodeId]) -> Price {
        self.actors.provisioning.provisioner.lower_bound(&self.world.cluster, nodes)
    }

    /// The warnings that the replay has given so far.
    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        self.world.warnings.iter().map(|warning| Warning::clone(warning))
    }

    /// Cluster Autoscaler's next loop, as if it ran now.
    pub fn plan_autoscaling(&self) -> Pass {
        self.actors.autoscaler.clone().run_loop(&self.world)
    }

    /// What the next loop does for a pending pod, however new it is.
    pub fn fate_of(&self, pod: PodId) -> Option<PodFate> {
        let mut twin = self.world.settings.autoscaler.is_on().then(|| self.clone())?;
        twin.world.cluster.change_pod(pod, |pod| (pod.unschedulable, pod.created) = (true, Time::EARLIEST));
        twin.plan_autoscaling().fates.into_iter().find(|&(own, _)| own == pod).map(|(_, fate)| fate)
    }

    pub fn assess_group_node(&self, node: NodeId) -> autoscaler::Assessment {
        self.actors.autoscaler.assess(node, &self.world)
    }

    pub fn plan_rebalancing(&self) -> Vec<Eviction> {
        self.actors.descheduler.plan(&self.world)
    }

    /// A snapshot does not show nominations. Once a replay has begun, they are kept.
    fn nominate_as_provisioning_would(&mut self) {
        if !self.is_started() {
            let packing =
                self.actors.provisioning.provisioner.pack(&self.world.cluster, &PackingRequest::at(self.world.now));
            nominate(&packing.destinations(), &mut self.world);
        }
    }
}
