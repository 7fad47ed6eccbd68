//! Carries out a script's events.

use std::sync::Arc;

use super::Simulation;
use super::journal::{Change, NodeCause, Origin, PodCause};
use super::script::{Action, Target, workload_kind};
use crate::cluster::{DemandId, Phase, PodId, Workload, WorkloadId, WorkloadKind};
use crate::controllers::scheduler::PluginSet;
use crate::controllers::workloads::first_to_go;
use crate::objects::{self, Controller, Object, PodTemplate, Span, Sym, keys};

impl Simulation {
    pub(super) fn carry_out(&mut self, action: &Action) {
        match action {
            Action::Scale(target, replicas) => {
                self.record(Change::Event(format!("scale {target} to {replicas}").into()));
                if let Some(id) = self.cluster.targeted(*target) {
                    self.cluster.change_workload(id, |workload| workload.replicas = *replicas);
                    self.dirty.insert(id);
                }
            }
            Action::Apply(objects) => {
                for object in objects.iter() {
                    self.record(Change::Event(format!("apply {} {}", object.kind(), object.metadata().name).into()));
                    self.apply(object.clone());
                }
            }
            Action::Delete(target) => {
                self.record(Change::Event(format!("delete {} {target}", target.kind.unwrap_or_default()).into()));
                self.delete(*target);
            }
            Action::ResizeGroup(group, nodes) => {
                self.record(Change::Event(format!("resize node group {group} to {nodes}").into()));
                self.resize_group(*group, *nodes as usize);
            }
            Action::HandOver(group, pool) => {
                self.record(Change::Event(format!("hand node group {group} over to Karpenter").into()));
                self.hand_over(*group, *pool);
            }
            Action::StartDemand(demand) => self.start_demand(*demand),
            Action::EndDemand(demand) => self.end_demand(*demand),
        }
    }

    fn apply(&mut self, object: Object) {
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
            (Some(Object::PodDisruptionBudget(pdb)), _) => self.cluster.put_pdb(&objects::Pdb { status: None, ..*pdb }),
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
        // ReplicaSets and Jobs leave the pods that they have alone.
        let rolls = kind != WorkloadKind::ReplicaSet && workload.batch.is_none();
        let revision = workload.revision + u32::from(!is_same && rolls);
        let template = (!is_same).then(|| self.cluster.template_of(kind, &object, revision, None));
        self.cluster.change_workload(id, |workload| {
            workload.replicas = object.spec.replicas.take().filter(|_| !workload.traced).unwrap_or(workload.replicas);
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
                let written = self.cluster.classes[node.class].clone();
                self.change_class(id, |class| {
                    // A machine cannot move, or become another.
                    let is_fixed = |key| [*keys::ZONE, *keys::INSTANCE_TYPE].contains(&keys::successor(key));
                    class.labels.extend(written.labels.iter().filter(|label| !is_fixed(label.0)));
                    (class.taints, class.cordoned) = (written.taints.clone(), written.cordoned);
                });
                self.node_appeared(id);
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

    /// A traced workload's pods in the snapshot stand for the rows that are live at the beginning; the rest go.
    pub(super) fn adopt_traced_pods(&mut self) {
        let script = self.script.clone();
        let mut rows = std::collections::BTreeMap::<WorkloadId, Vec<DemandId>>::new();
        for event in script.events.iter().take_while(|event| event.at == Span::ZERO) {
            if let Action::StartDemand(demand) = event.action {
                rows.entry(script.demands[demand].workload).or_default().push(demand);
            }
        }
        for id in self.cluster.workloads.ids().filter(|&id| self.cluster.workloads[id].traced).collect::<Vec<_>>() {
            let (mut rows, workload) = (rows.remove(&id).unwrap_or_default(), &self.cluster.workloads[id]);
            let mut pods: Vec<PodId> =
                first_to_go(&self.cluster, workload, workload.active, |_| true, self.now).collect();
            self.cluster.change_workload(id, |workload| workload.replicas = 0);
            let mut by_name: rustc_hash::FxHashMap<_, _> =
                pods.iter().map(|&pod| (self.cluster.pods[pod].name.clone(), pod)).collect();
            let mut pairs = Vec::new();
            rows.retain(|&row| by_name.remove(&script.demands[row].name).map(|pod| pairs.push((row, pod))).is_none());
            pods.retain(|&pod| by_name.contains_key(&self.cluster.pods[pod].name));
            pairs.extend(rows.into_iter().map_while(|row| Some((row, pods.pop()?))));
            for (row, pod) in pairs {
                self.cluster.change_pod(pod, |pod| pod.demand = Some(row));
                *self.demand_pods.entry(row) = Some(pod);
            }
            pods.into_iter().for_each(|pod| self.stop_pod(pod, PodCause::DemandEnded));
        }
    }

    fn start_demand(&mut self, id: DemandId) {
        let workload = self.script.demands[id].workload;
        if !self.cluster.workloads[workload].deleted {
            self.cluster.change_workload(workload, |workload| workload.replicas += 1);
            if self.demand_pods.entry(id).is_none() {
                self.create_for_demand(id);
            }
        }
    }

    fn end_demand(&mut self, id: DemandId) {
        let Some(pod) = self.demand_pods.entry(id).take() else { return };
        self.cluster.change_workload(self.script.demands[id].workload, |workload| {
            workload.replicas = workload.replicas.saturating_sub(1);
            workload.vacancies.retain(|&lost| lost != pod);
        });
        if self.cluster.pods[pod].phase != Phase::Terminating {
            self.stop_pod(pod, PodCause::DemandEnded);
        }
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
