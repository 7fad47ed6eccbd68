//! Karmada's side of each member: the works that it is sent, the replicas that it runs, and the room that it reports.
//!
//! Upstream: karmada-io/karmada, pkg/controllers/execution/execution_controller.go and
//! pkg/controllers/status/cluster_status_controller.go.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::journal::{Change, Readiness, Work};
use super::{Karmada, STATUS_PERIOD};
use crate::cluster::karmada::{BindingState, SpareCapacity, models};
use crate::cluster::{BindingId, Cluster, MemberId, Resources, WorkloadId, WorkloadKind};
use crate::objects::karmada::MemberCluster;
use crate::objects::{Container, Controller, LabelSelector, Meta, Object, Sym, Time};
use crate::sim::Simulation;
use crate::sim::fleet::{Member, Members};
use crate::sim::journal::Change as Local;
use crate::sim::script::{Action, Target};

#[derive(Clone, Debug)]
pub struct Agent {
    pub name: Sym,
    /// False for a member that is known only by its resource summary.
    pub has_nodes: bool,
    /// Its Cluster object, while it is not joined.
    pub outside: Option<MemberCluster>,
    pub is_down: bool,
    /// Whether Karmada takes it to be ready, and so sends it changes.
    pub is_connected: bool,
    /// Without nodes: what its running pods leave free.
    pub free: Resources,
    works: BTreeMap<BindingId, Work>,
    /// Works that it has yet to hear of.
    unsent: BTreeMap<BindingId, Update>,
    by_workload: FxHashMap<WorkloadId, BindingId>,
    /// Its room has changed since its last status.
    pub status_is_stale: bool,
    pub status_updated: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Update {
    #[default]
    Replicas,
    Template,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Propagation {
    /// The binding is the dump's, so that members without nodes are taken to run it.
    AlreadyRunning,
    ToDispatch,
}

impl Agent {
    pub fn new(member: &Member, outside: Option<MemberCluster>) -> Self {
        Self {
            name: member.name,
            has_nodes: member.simulation.is_some(),
            outside,
            is_down: false,
            is_connected: true,
            free: Resources::default(),
            works: BTreeMap::new(),
            unsent: BTreeMap::new(),
            by_workload: FxHashMap::default(),
            status_is_stale: false,
            status_updated: Time::EARLIEST,
        }
    }

    pub(super) fn is_healthy(&self, id: BindingId) -> bool {
        !self.is_down && self.works.get(&id).is_some_and(|work| work.running >= work.wanted)
    }
}

/// The workload that stands for a binding's resource in a member.
fn counterpart(cluster: &Cluster, bound: &BindingState) -> Option<WorkloadId> {
    let resource = bound.object.spec.resource;
    let named = || cluster.workloads_named(resource.namespace, resource.name);
    let of_kind = |kind| named().find(|&id| cluster.workloads[id].kind == kind);
    of_kind(WorkloadKind::named(resource.kind))
        .or_else(|| of_kind(WorkloadKind::Deployment).filter(|_| bound.object.spec.is_workload()))
}

/// Where the control plane's dump lacks the workload, a Deployment of pods with the binding's requirements.
fn stand_in(bound: &BindingState) -> Object {
    let (resource, needs) =
        (bound.object.spec.resource, bound.object.spec.replica_requirements.clone().unwrap_or_default());
    let mut object = Controller { metadata: Meta::named(resource.namespace, &resource.name), ..Controller::default() };
    let (mut container, template) = (Container::default(), &mut object.spec.template);
    container.resources.requests = needs.resource_request;
    template.metadata.labels.insert("app".into(), resource.name);
    let (pod, needs) = (&mut template.spec, needs.node_claim);
    (pod.containers, pod.node_selector, pod.tolerations) = ([container].into(), needs.node_selector, needs.tolerations);
    pod.affinity.get_or_insert_default().node_affinity.get_or_insert_default().required = needs.hard_node_affinity;
    object.spec.selector = Some(LabelSelector::of(template.metadata.labels.clone()));
    Object::Deployment(object.into())
}

impl Karmada {
    fn set_work(&mut self, member_id: MemberId, id: BindingId, work: Work) {
        if self.agents[member_id].works.insert(id, work) != Some(work) {
            self.plane.record(Change::Work(id, member_id, work));
            self.reviewed.insert(id);
        }
    }

    pub(super) fn report_readiness(&mut self, id: MemberId) {
        let agent = &self.agents[id];
        let up = if agent.outside.is_some() { Readiness::Outside } else { Readiness::Ready };
        self.plane.record(Change::Readiness(id, if agent.is_down { Readiness::Down } else { up }));
    }

    /// Brings each member's work in line with the binding. A cluster that is being left gracefully keeps what it has.
    pub(super) fn propagate(&mut self, id: BindingId, propagation: Propagation, members: &Members) {
        let is_running = propagation == Propagation::AlreadyRunning;
        let (bound, mut wanted) = (&self.plane.api.bindings[id], BTreeMap::new());
        let spec = &bound.object.spec;
        if spec.suspension.dispatching && !is_running {
            return;
        }
        let lingering = spec
            .graceful_eviction_tasks
            .iter()
            .filter(|task| !matches!(task.purge_mode.as_str(), "Directly" | "Immediately"));
        let shares = lingering
            .map(|task| (task.from_cluster, task.replicas))
            .chain(spec.clusters.iter().map(|it| (it.name, it.replicas)));
        wanted.extend(shares.filter_map(|(name, replicas)| Some((*self.member_ids.get(&name)?, replicas))));
        let before = std::mem::replace(self.homes.entry(id), wanted.keys().copied().collect());
        for member_id in before.iter().chain(wanted.keys()).copied().collect::<BTreeSet<_>>() {
            let (replicas, own) = (wanted.get(&member_id).copied().unwrap_or(0), &mut self.agents[member_id]);
            let old = own.works.get(&id).copied();
            if old.is_none_or(|old| old.wanted != replicas)
                || before.contains(&member_id) != wanted.contains_key(&member_id)
            {
                let running = if is_running && !own.has_nodes { replicas } else { old.map_or(0, |it| it.running) };
                own.unsent.entry(id).or_default();
                self.set_work(member_id, id, Work { wanted: replicas, running });
                if is_running {
                    self.count_running(member_id, id, members);
                }
            }
        }
    }

    pub(super) fn template_changed(&mut self, id: BindingId) {
        self.homes
            .entry(id)
            .clone()
            .into_iter()
            .for_each(|member_id| _ = self.agents[member_id].unsent.insert(id, Update::Template));
    }

    /// Sends a member what it has missed. Returns whether there was any.
    pub(super) fn dispatch(&mut self, member_id: MemberId, members: &mut Members) -> bool {
        let agent = &mut self.agents[member_id];
        if agent.unsent.is_empty() || agent.is_down || !agent.is_connected || agent.outside.is_some() {
            return false;
        }
        let unsent = std::mem::take(&mut agent.unsent);
        if !agent.has_nodes {
            self.fill_summary(member_id);
            return true;
        }
        for (id, update) in unsent {
            let (bound, is_wanted) = (&self.plane.api.bindings[id], self.homes.entry(id).contains(&member_id));
            let (agent, template) =
                (&self.agents[member_id], self.plane.api.workloads.get(&bound.object.spec.resource.key()));
            let Some(simulation) = &mut members[member_id].simulation else { continue };
            let (replicas, there) = (agent.works[&id].wanted, counterpart(simulation.cluster(), bound));
            let there = there.map(|it| &simulation.cluster().workloads[it]);
            let target = there.map(|it| Target {
                kind: Some(it.kind.name().into()),
                namespace: Some(it.namespace),
                name: it.name,
            });
            let action = match (there.zip(target), template) {
                (Some((it, _)), _) if it.traced => None,
                (Some((it, target)), _) if !is_wanted && !it.kind.has_replicas() => Some(Action::Delete(target)),
                (Some((it, target)), _) if update != Update::Template || !is_wanted => {
                    (it.kind.has_replicas() && it.replicas != replicas).then_some(Action::Scale(target, replicas))
                }
                _ if !is_wanted => None,
                (_, Some(template)) => Some(Action::Apply([with_replicas(Object::clone(template), replicas)].into())),
                (_, None) => bound
                    .object
                    .spec
                    .is_workload()
                    .then(|| Action::Apply([with_replicas(stand_in(bound), replicas)].into())),
            };
            action.iter().for_each(|action| simulation.intervene(action));
            self.count_running(member_id, id, members);
        }
        true
    }

    fn count_running(&mut self, member_id: MemberId, id: BindingId, members: &Members) {
        let (agent, bound) = (&mut self.agents[member_id], &self.plane.api.bindings[id]);
        let Some(cluster) = members[member_id].simulation.as_ref().map(Simulation::cluster) else { return };
        let workload = counterpart(cluster, bound).filter(|_| bound.object.spec.is_workload() || bound.deleted);
        agent.by_workload.extend(workload.map(|workload| (workload, id)));
        let (pods, mut work) = (workload.into_iter().flat_map(|it| &cluster.workloads[it].pods), agent.works[&id]);
        work.running = pods.filter(|&&pod| cluster.pods[pod].really_runs()).count() as u32;
        // A Job that is done lacks nothing.
        if let Some(job) = workload.map(|it| &cluster.workloads[it]).filter(|it| it.kind == WorkloadKind::Job) {
            work.running += work.wanted.saturating_sub(job.replicas);
        }
        self.set_work(member_id, id, work);
    }

    /// Without a simulation, pods start at once as far as the summary has room.
    pub(super) fn fill_summary(&mut self, member_id: MemberId) {
        let (agent, mut changes) = (&mut self.agents[member_id], Vec::new());
        let is_short = |work: &Work| work.running < work.wanted;
        let (short, others): (Vec<_>, Vec<_>) = agent.works.iter().partition(|it| is_short(it.1));
        for (&id, work) in others.into_iter().chain(short).filter(|it| agent.is_down || it.1.running != it.1.wanted) {
            let request = self.plane.api.bindings[id].request();
            let most = if agent.is_down { 0 } else { agent.free.holds(&request).saturating_add(work.running.into()) };
            let running = most.min(work.wanted.into());
            agent.free -= &request.times(running - i64::from(work.running));
            changes.push((id, Work { running: running as u32, ..*work }));
        }
        agent.status_is_stale |= !changes.is_empty();
        changes.into_iter().for_each(|(id, work)| self.set_work(member_id, id, work));
    }

    /// Runs a member's own controllers up to now, after `act`, and counts the replicas that have started or stopped.
    pub(super) fn run_member(&mut self, member_id: MemberId, act: impl FnOnce(&mut Simulation), members: &mut Members) {
        let (now, agent) = (self.plane.now, &mut self.agents[member_id]);
        let Some(simulation) = &mut members[member_id].simulation else { return };
        let seen = simulation.journal().len();
        while simulation.step(now) {}
        act(simulation);
        while simulation.step(now) {}
        let workloads = simulation.journal()[seen..].iter().filter_map(|entry| match entry.change {
            Local::PodStarted(pod) | Local::PodStalled(pod) | Local::PodStopping(pod, _) => {
                simulation.cluster().pods[pod].workload
            }
            Local::JobEnded(workload, _) => Some(workload),
            _ => None,
        });
        let touched: BTreeSet<_> = workloads.filter_map(|workload| agent.by_workload.get(&workload).copied()).collect();
        agent.status_is_stale |= simulation.journal().len() > seen;
        touched.into_iter().for_each(|id| self.count_running(member_id, id, members));
    }

    /// The scheduler sees each member's room as of its last status, so bindings of one moment never compete.
    pub(in crate::sim) fn collect_statuses(&mut self, members: &Members) {
        let (now, api) = (self.plane.now, &mut self.plane.api);
        for (id, agent) in members.ids().zip(self.agents.values_mut()) {
            if !agent.status_is_stale || now < agent.status_updated + STATUS_PERIOD || agent.is_down {
                continue;
            }
            let Some(member) = api.clusters.get_mut(&agent.name) else { continue };
            (agent.status_is_stale, agent.status_updated) = (false, now);
            member.room = match &members[id].simulation {
                Some(simulation) => room_of(simulation.cluster(), &member.object, self.settings.estimator),
                None => {
                    let waiting = |(&id, work): (_, &Work)| {
                        api.bindings[id].request().times(work.wanted.saturating_sub(work.running).into())
                    };
                    SpareCapacity {
                        free: agent.works.iter().map(waiting).fold(agent.free.clone(), |free, it| free.minus(&it)),
                        ..SpareCapacity::default()
                    }
                }
            };
        }
    }
}

pub fn with_replicas(mut object: Object, replicas: u32) -> Object {
    match &mut object {
        Object::Deployment(it) | Object::StatefulSet(it) | Object::ReplicaSet(it) => it.spec.replicas = Some(replicas),
        Object::Job(job) => {
            let share =
                |all: u32| (u64::from(all) * u64::from(replicas)).div_ceil(job.spec.width().max(1).into()) as u32;
            (job.spec.completions, job.spec.parallelism) = (job.spec.completions.map(share), Some(replicas));
        }
        _ => {}
    }
    object
}

fn room_of(cluster: &Cluster, object: &MemberCluster, for_estimator: bool) -> SpareCapacity {
    let nodes = cluster.registered_nodes().map(|id| &cluster.nodes[id]);
    let nodes: Vec<_> = nodes.map(|node| (node.name, cluster.classes[node.class].clone(), node.free())).collect();
    let mut free = nodes.iter().fold(Resources::default(), |sum, node| sum.plus(&node.2));
    cluster.unbound.iter().for_each(|&pod| free -= &cluster.shape_of(pod).requests);
    let mut grades: Vec<_> = models(object).map(|(_, least)| (least, 0)).collect();
    for (.., room) in &nodes {
        let reaches = |least: &Resources| least.iter().all(|(name, amount)| name == "pods" || room.get(name) >= amount);
        grades.iter_mut().rfind(|grade| reaches(&grade.0)).into_iter().for_each(|grade| grade.1 += 1);
    }
    SpareCapacity { free, grades, nodes: for_estimator.then_some(nodes) }
}
