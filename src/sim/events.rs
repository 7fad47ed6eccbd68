//! Carries out a script's events.

use std::sync::Arc;

use super::journal::{Change, NodeCause, Origin, PodCause};
use super::script::{Action, NewPrice, NodeChoice, NodeOperation, Target, workload_kind};
use super::settings::Settings;
use super::{Simulation, Timer, disrupting};
use crate::cluster::{EquivalenceClass, OfferingSelector, Workload, WorkloadId, WorkloadKind};
use crate::controllers::karpenter::disruption::Disruptor;
use crate::controllers::karpenter::provisioning::Planner;
use crate::controllers::scheduler::PluginSet;
use crate::diagnostics::Code;
use crate::objects::{self, Controller, Object, PodTemplate, Sym};

impl Simulation {
    pub(super) fn carry_out(&mut self, action: &Action) {
        action.in_words().into_iter().for_each(|words| self.record(Change::Event(words.into())));
        match action {
            Action::Scale(target, replicas) => {
                if let Some(id) = self.cluster.targeted(*target) {
                    self.cluster.change_workload(id, |it| (it.replicas, it.unrounded) = (*replicas, None));
                    self.dirty.insert(id);
                }
            }
            Action::Apply(objects) => objects.iter().for_each(|object| self.apply(object.clone())),
            Action::Delete(target) => self.delete(*target),
            Action::Patch(target, merge) => self.patch(*target, merge),
            Action::Rollout(target, limits) => {
                self.cluster.targeted(*target).into_iter().for_each(|id| self.roll_out(id, limits, |_| {}))
            }
            Action::Multiply(scope, factors) => {
                let reached = self.cluster.workloads.iter().filter(|(_, it)| scope.has(it.kind, it.namespace, it.name));
                reached.map(|it| it.0).collect::<Vec<_>>().into_iter().for_each(|id| self.multiply(id, *factors));
            }
            Action::ResizeGroup(group, nodes) => self.resize_group(*group, *nodes as usize),
            Action::HandOver(group, pool) => self.hand_over(*group, *pool),
            Action::Outage { zone, lasts, kills_nodes } => self.fail_zone(*zone, *lasts, *kills_nodes),
            Action::StockOut(offerings, lasts) => self.sell_out(*offerings, *lasts),
            Action::Reprice(offerings, NewPrice::Fixed(price)) => self.change_prices(*offerings, |_| *price),
            Action::Reprice(offerings, NewPrice::Times(factor)) => {
                self.change_prices(*offerings, |it| it.scaled(*factor))
            }
            Action::OnNodes(choice, operation) => self.do_to_nodes(choice, *operation),
            Action::Set(settings) => self.change_settings(settings),
            Action::ToMember(..) | Action::Rebalance(_) => {}
            Action::StartDemand(demand) => self.start_demand(*demand),
            Action::EndDemand(demand) => self.end_demand(*demand),
        }
    }

    fn do_to_nodes(&mut self, choice: &NodeChoice, operation: NodeOperation) {
        let nodes = self.choose_nodes(choice);
        if nodes.is_empty() {
            self.warn(Code::EventMatchedNothing, format!("The event \"{operation} {choice}\" found no such node."));
        }
        match operation {
            NodeOperation::Reclaim(lasts) => {
                let sold_out = match choice.node.or(choice.owner).is_some() || choice.count.is_some() {
                    true => nodes.iter().map(|&node| OfferingSelector::of(self.cluster.nodes[node].purchase)).collect(),
                    false => vec![choice.offerings],
                };
                sold_out.into_iter().filter(|_| lasts.is_some()).for_each(|it| self.sell_out(it, lasts));
                nodes.into_iter().for_each(|node| self.reclaim(node));
            }
            _ => nodes.iter().for_each(|&node| {
                self.cordon(node, operation != NodeOperation::Uncordon);
                if operation == NodeOperation::Drain {
                    self.set_timer(self.now, Timer::Evacuate(node));
                }
            }),
        }
    }

    /// As after a restart of Karpenter, which forgets what it has tried.
    fn change_settings(&mut self, settings: &Settings) {
        self.settings = settings.clone();
        self.planner = Planner::new(settings.karpenter, self.dice);
        self.planner.reshuffles = true;
        self.disruptor = Disruptor::new(settings.karpenter, self.dice);
        self.disruption = disrupting::Loop::new(self.now);
        self.batcher.trigger(self.now);
    }

    pub(super) fn apply(&mut self, object: Object) {
        let kind = workload_kind(&object);
        match (self.cluster.put_reference(object), kind) {
            (
                Some(Object::Deployment(it) | Object::ReplicaSet(it) | Object::StatefulSet(it) | Object::DaemonSet(it)),
                Some(kind),
            ) => {
                self.apply_workload(kind, *it);
            }
            (Some(Object::Job(job)), _) => self.apply_job(*job),
            (Some(Object::CronJob(cron)), _) => self.apply_cron_job(*cron),
            (Some(Object::NodePool(pool)), _) => {
                self.cluster.put_pool(*pool, self.now);
                self.disruption.unconsolidated(self.now);
            }
            (Some(Object::PodDisruptionBudget(pdb)), _) => {
                self.cluster.put_pdb(&objects::Pdb { status: None, ..*pdb });
                self.disruption.unconsolidated(self.now);
            }
            (Some(Object::Pod(pod)), _) => self.apply_pod(*pod),
            (Some(Object::Node(node)), _) => self.apply_node(&node),
            _ => self.queue.wake(PluginSet::ALL, self.now),
        }
    }

    pub(super) fn apply_workload(&mut self, kind: WorkloadKind, mut object: Controller) -> WorkloadId {
        let (namespace, name) = (object.metadata.namespace(), object.metadata.sym());
        let known = self.cluster.find_workload(kind, namespace, name);
        let id = known.unwrap_or_else(|| {
            self.cluster.add_workload(Workload { replicas: 1, ..Workload::new(kind, namespace, name) })
        });
        let workload = &self.cluster.workloads[id];
        let is_same = workload
            .object
            .as_ref()
            .is_some_and(|old| with_defaults(&old.spec.template) == with_defaults(&object.spec.template));
        let revision = workload.revision + u32::from(!is_same && workload.rolls());
        let keeps_spec =
            workload.object.as_ref().is_some_and(|old| old.spec.template.spec == object.spec.template.spec);
        let running = self.running_spec(workload).filter(|_| keeps_spec);
        let admitted = self.with_injections(workload, &object);
        let template = (!is_same).then(|| self.cluster.template_of(kind, &admitted, revision, running.as_ref()));
        self.cluster.change_workload(id, |workload| {
            if let Some(new) = object.spec.replicas.take().filter(|&it| !workload.traced && it != workload.replicas) {
                (workload.replicas, workload.unrounded) = (new, None);
            }
            if !is_same {
                workload.rollout_limits = Default::default();
            }
            (workload.revision, workload.template) = (revision, template.or(workload.template.take()));
            workload.object = Some(Arc::new(object));
            workload.vacancies.retain(|_| workload.traced);
        });
        self.dirty.insert(id);
        if kind == WorkloadKind::DaemonSet {
            self.cluster
                .registered_nodes()
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|node| self.reconcile_daemon(id, node));
        }
        id
    }

    fn apply_pod(&mut self, mut object: objects::Pod) {
        let namespace = object.metadata.namespace();
        if self.cluster.find_pod(namespace, &object.metadata.name).is_some_and(|pod| self.cluster.pods[pod].is_active())
        {
            return;
        }
        let node = std::mem::take(&mut object.spec.node_name);
        (object.status, object.metadata.creation_timestamp, object.metadata.deletion_timestamp) =
            (Default::default(), None, None);
        let mut pod = self.cluster.pod_from(&object, None, None, self.now);
        (pod.pinned, pod.unschedulable) = (self.cluster.find_node(node), false);
        self.make_ephemeral_claims(&pod);
        self.add_pod(pod);
    }

    fn apply_node(&mut self, object: &objects::Node) {
        let mut node = self.cluster.node_from(Some(object), None, self.now);
        match self.cluster.find_node(node.name).filter(|&id| self.cluster.nodes[id].is_registered()) {
            Some(id) => {
                let mut written = EquivalenceClass::clone(&self.cluster.classes[node.class]);
                self.cluster
                    .class_of(id)
                    .labels
                    .iter()
                    .for_each(|(key, value)| written.labels.insert_if_absent(key, value));
                self.reclass(id, written);
            }
            None => {
                node.rank = objects::fingerprint(&node.name);
                let id = self.add_node(node, Origin::Scenario);
                self.node_appeared(id);
            }
        }
    }

    fn delete(&mut self, target: Target) {
        let (namespace, name) = (target.namespace(), target.name);
        match target.kind.unwrap_or_default().as_str() {
            "Pod" => self
                .cluster
                .find_pod(namespace, &name)
                .into_iter()
                .for_each(|pod| self.stop_pod(pod, PodCause::Deleted)),
            "Node" | "NodeClaim" => {
                self.cluster.find_node(name).into_iter().for_each(|node| self.drain(node, NodeCause::Deleted))
            }
            "PodDisruptionBudget" => drop(self.cluster.delete_pdb(namespace, name)),
            "NodePool" => {
                let Some(pool) = self.cluster.find_pool(name) else { return };
                self.cluster.delete_pool(pool);
                self.cluster.nodes_of_pool(pool).into_iter().for_each(|node| self.drain(node, NodeCause::Deleted));
            }
            "Namespace" => self.delete_namespace(name),
            _ => self.cluster.targeted(target).into_iter().for_each(|id| self.delete_workload(id)),
        }
    }

    fn delete_namespace(&mut self, namespace: Sym) {
        let workloads: Vec<_> =
            self.cluster.workloads.iter().filter(|it| it.1.namespace == namespace).map(|it| it.0).collect();
        workloads.into_iter().for_each(|id| self.delete_workload(id));
        let bare: Vec<_> = self
            .cluster
            .pods
            .ids()
            .filter(|&pod| self.cluster.shape_of(pod).blueprint.namespace == namespace)
            .collect();
        bare.into_iter().for_each(|pod| self.stop_pod(pod, PodCause::Deleted));
    }

    fn delete_workload(&mut self, id: WorkloadId) {
        let pods = self.cluster.change_workload(id, |workload| {
            (workload.deleted, workload.replicas) = (true, 0);
            workload.pods.clone()
        });
        pods.into_iter().for_each(|pod| self.stop_pod(pod, PodCause::Deleted));
    }
}

/// A stored template has these filled in, and a manifest need not; that is no reason for a rollout.
fn with_defaults(template: &PodTemplate) -> PodTemplate {
    let mut template = template.clone();
    let spec = &mut template.spec;
    spec.scheduler_name = spec.scheduler_name.non_empty().unwrap_or("default-scheduler".into());
    spec.termination_grace_period_seconds.get_or_insert(30);
    for port in spec.containers.iter_mut().chain(&mut spec.init_containers).flat_map(|container| &mut container.ports) {
        port.protocol = port.protocol.non_empty().unwrap_or("TCP".into());
    }
    template
}
