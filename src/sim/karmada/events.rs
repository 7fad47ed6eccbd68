//! Checks a fleet's events before the run, and carries them out.

use std::collections::BTreeSet;

use super::journal::{Change, QueueCause};
use super::{Karmada, Timer};
use crate::cluster::karmada::{ApiObjects, Key, SpareCapacity};
use crate::cluster::{BindingId, MemberId};
use crate::controllers::karmada::detector::workload_key;
use crate::diagnostics::{Code, Warning};
use crate::objects::karmada::MemberCluster;
use crate::objects::{Object, Span, Sym};
use crate::sim::fleet::Members;
use crate::sim::script::{Action, Event, MemberChange, Target};

/// From its `deletionTimestamp` to the end of its Cluster object.
const UNJOINING: Span = Span::seconds(10);

fn suits(target: Target, (kind, namespace, name): Key) -> bool {
    target.name == name
        && target.namespace.is_none_or(|own| own == namespace)
        && target.kind.is_none_or(|own| own.eq_ignore_ascii_case(&kind))
}

fn key_of(object: &Object) -> Key {
    let is_scoped = !object.kind().starts_with("Cluster");
    (
        object.kind().into(),
        if is_scoped { object.metadata().namespace() } else { Sym::default() },
        object.metadata().sym(),
    )
}

/// Those that an event can patch or delete.
fn objects(api: &ApiObjects) -> impl Iterator<Item = Object> {
    let policies = api.policies.iter().map(|(key, policy)| match key.0 {
        Some(_) => Object::PropagationPolicy(Box::new((**policy).clone())),
        None => Object::ClusterPropagationPolicy(Box::new((**policy).clone())),
    });
    let bindings = api.by_name.iter().map(|(name, &id)| match name.contains('/') {
        true => Object::ResourceBinding(api.bindings[id].object.clone().into()),
        false => Object::ClusterResourceBinding(api.bindings[id].object.clone().into()),
    });
    (api.clusters.values().map(|member| Object::Cluster(member.object.clone().into())))
        .chain(policies)
        .chain(api.taint_policies.values().map(|policy| Object::ClusterTaintPolicy(policy.clone().into())))
        .chain(api.workloads.values().map(|workload| Object::clone(workload)))
        .chain(bindings)
}

fn resolve(target: &mut Target, among: &BTreeSet<Key>) -> Result<(), String> {
    match among.iter().filter(|&&key| suits(*target, key)).collect::<Vec<_>>()[..] {
        [&(kind, namespace, name)] => *target = Target { kind: Some(kind), namespace: namespace.non_empty(), name },
        [] => return Err(format!("the control plane has no {} {target}", target.kind.map_or("workload", Sym::as_str))),
        _ => return Err(format!("{target} is ambiguous: give its namespace or kind")),
    }
    Ok(())
}

/// What a fleet's events can name.
#[derive(Debug)]
pub struct EventTargets {
    workloads: BTreeSet<Key>,
    objects: BTreeSet<Key>,
    clusters: Vec<Sym>,
}

impl EventTargets {
    pub fn new(api: &ApiObjects, clusters: impl Iterator<Item = Sym>) -> Self {
        let clusters = Vec::from_iter(clusters);
        let of_clusters = clusters.iter().map(|&name| ("Cluster".into(), Sym::default(), name));
        Self {
            workloads: api.workloads.keys().chain(api.by_resource.keys()).copied().collect(),
            objects: objects(api).map(|object| key_of(&object)).chain(of_clusters).collect(),
            clusters,
        }
    }

    /// Checks the events, which are in the order of time, and gives each target its kind and namespace.
    pub fn resolve(&self, events: &mut [Event]) -> Result<(), String> {
        let (mut workloads, mut all) = (self.workloads.clone(), self.objects.clone());
        for Event { action, place, .. } in events {
            let outcome = match action {
                Action::Scale(target, _) | Action::Rebalance(Some(target)) => resolve(target, &workloads),
                Action::Patch(target, _) => resolve(target, &all),
                Action::Delete(target) => resolve(target, &all).or_else(|_| resolve(target, &workloads)),
                Action::Apply(objects) => {
                    all.extend(objects.iter().map(key_of));
                    workloads.extend(objects.iter().filter_map(workload_key));
                    match objects.iter().find(|object| !object.is_karmadas() && workload_key(object).is_none()) {
                        Some(stray) => Err(format!("a {} belongs in a member's own events", stray.kind())),
                        None => Ok(()),
                    }
                }
                Action::ToMember(name, _) if !self.clusters.contains(name) => {
                    Err(format!("there is no cluster {name}; there are {:?}", self.clusters))
                }
                Action::ToMember(..) | Action::Rebalance(None) => Ok(()),
                _ => {
                    Err("this event is for one cluster, and belongs in a member's own events; or give it a `member`"
                        .into())
                }
            };
            outcome.map_err(|cause| format!("{place}: {cause}"))?;
        }
        Ok(())
    }
}

impl Karmada {
    fn binding_of(&self, target: Target) -> Option<BindingId> {
        self.plane.api.by_resource.get(&(target.kind?, target.namespace.unwrap_or_default(), target.name)).copied()
    }

    fn object(&self, target: Target) -> Option<Object> {
        let key = (target.kind?, target.namespace.unwrap_or_default(), target.name);
        let workload = self.plane.api.workloads.get(&key).map(|workload| Object::clone(workload));
        workload.or_else(|| objects(&self.plane.api).find(|object| key_of(object) == key))
    }

    pub(super) fn carry_out(&mut self, action: &Action, members: &mut Members) {
        action.in_words().into_iter().for_each(|words| self.plane.record(Change::Event(words.into())));
        let now = self.plane.now;
        match action {
            Action::Scale(target, replicas) => {
                let key = (target.kind.unwrap_or_default(), target.namespace.unwrap_or_default(), target.name);
                let scaled = self
                    .plane
                    .api
                    .workloads
                    .get(&key)
                    .map(|it| super::agents::with_replicas(Object::clone(it), *replicas));
                scaled.into_iter().for_each(|workload| self.plane.apply(workload));
                for id in self.binding_of(*target).into_iter() {
                    self.plane.change_binding(id, QueueCause::Replicas, |binding| binding.spec.replicas = *replicas);
                }
            }
            Action::Apply(objects) => objects.iter().for_each(|object| self.apply(object.clone())),
            Action::Patch(target, merge) => match self.object(*target).map(|object| object.patched(merge)) {
                Some(Ok(object)) => self.apply(object),
                _ => {
                    let message = format!("A patch found no {target}, and changed nothing.");
                    self.plane.record(Change::Warning(Warning::new(Code::EventMatchedNothing, message).into()))
                }
            },
            Action::Delete(target) => self.delete(*target, members),
            Action::Rebalance(target) => {
                let all = self.plane.api.by_name.values().copied();
                for id in target.map_or_else(|| all.collect(), |it| Vec::from_iter(self.binding_of(it))) {
                    self.plane
                        .change_binding(id, QueueCause::Rebalance, |it| it.spec.reschedule_triggered_at = Some(now));
                }
            }
            Action::ToMember(name, change) => self.change_member(self.member_ids[name], *change, members),
            _ => {}
        }
    }

    fn apply(&mut self, object: Object) {
        match object {
            Object::Cluster(cluster) => self.put_cluster(self.member_ids[&cluster.metadata.sym()], *cluster),
            object => {
                let key = workload_key(&object);
                self.plane.apply(object);
                key.and_then(|key| self.plane.api.by_resource.get(&key).copied())
                    .into_iter()
                    .for_each(|id| self.template_changed(id));
            }
        }
    }

    pub(super) fn put_cluster(&mut self, at: MemberId, mut cluster: MemberCluster) {
        let (agent, joined) = (&mut self.agents[at], &self.plane.api.clusters);
        let (name, known) =
            (agent.name, joined.get(&agent.name).map(|member| &member.object).or(agent.outside.as_ref()));
        if let Some(known) = known.filter(|_| cluster.status == Default::default()) {
            cluster.status = known.status.clone();
        }
        let serves_all = cluster.status.api_enablements.is_empty() && (agent.has_nodes || !joined.contains_key(&name));
        if known.is_none_or(|known| known.status.resource_summary != cluster.status.resource_summary) {
            agent.free = SpareCapacity::of(&cluster).free;
        }
        agent.status_is_stale |= agent.has_nodes;
        let was_outside = agent.outside.take().is_some();
        self.plane.put_cluster(cluster);
        self.plane.api.clusters.entry(name).and_modify(|member| _ = member.apis.take_if(|_| serves_all));
        self.review_taints(name);
        if was_outside {
            self.report_readiness(at);
        }
    }

    fn delete(&mut self, target: Target, members: &mut Members) {
        let (api, name) = (&mut self.plane.api, target.name);
        match target.kind.unwrap_or_default().as_str() {
            "Cluster" => self.change_member(self.member_ids[&name], MemberChange::Unjoins, members),
            "ClusterTaintPolicy" => drop(api.taint_policies.remove(&name)),
            "PropagationPolicy" | "ClusterPropagationPolicy" => {
                // Its bindings stay as they are, and are free for another policy to claim.
                api.policies.remove(&(target.namespace, name));
                for binding in api.bindings.values_mut().map(|bound| &mut bound.object) {
                    let is_in_scope = target.namespace.is_none_or(|own| own == binding.spec.resource.namespace);
                    let marks = binding.metadata.annotations_mut();
                    let claim = if target.namespace.is_some() {
                        &mut marks.claiming_policy
                    } else {
                        &mut marks.claiming_cluster_policy
                    };
                    claim.take_if(|claim| is_in_scope && *claim == name);
                }
                self.plane.detect_all();
            }
            kind => {
                api.workloads.remove(&(kind.into(), target.namespace(), name));
                let own = api
                    .by_name
                    .get(&Sym::new(&target.to_string()))
                    .copied()
                    .filter(|_| kind.ends_with("ResourceBinding"));
                own.or(self.binding_of(target)).into_iter().for_each(|id| self.plane.delete_binding(id));
            }
        }
    }

    pub(super) fn change_member(&mut self, at: MemberId, change: MemberChange, members: &mut Members) {
        let (name, now) = (self.agents[at].name, self.plane.now);
        match change {
            MemberChange::Joins => {
                self.agents[at].outside.clone().into_iter().for_each(|cluster| self.put_cluster(at, cluster))
            }
            MemberChange::Unjoins => {
                self.plane.change_cluster(name, |cluster| cluster.metadata.deletion_timestamp = Some(now));
                self.set_timer(now + UNJOINING, Timer::Unjoined(at));
            }
            MemberChange::Vanishes => {
                if let Some(mut object) = self.plane.api.clusters.remove(&name).map(|member| member.object) {
                    object.metadata.deletion_timestamp = None;
                    self.agents[at].outside = Some(object);
                    self.report_readiness(at);
                }
            }
            MemberChange::Fails(lasts) => {
                self.set_down(at, true, members);
                lasts.into_iter().for_each(|lasts| self.set_timer(now + lasts, Timer::Recovers(at)));
            }
            MemberChange::Recovers => self.set_down(at, false, members),
            MemberChange::Tainted(_) | MemberChange::Untainted(_) => {
                self.plane.change_cluster(name, |cluster| {
                    let is_replaced = |own: &&crate::objects::DatedTaint| match change {
                        MemberChange::Tainted(taint) => (own.key, own.effect) == (taint.key, taint.effect),
                        _ => change == MemberChange::Untainted(own.key),
                    };
                    let added = if let MemberChange::Tainted(taint) = change { Some(taint.into()) } else { None };
                    cluster.spec.taints =
                        cluster.spec.taints.iter().filter(|own| !is_replaced(own)).copied().chain(added).collect();
                });
                self.review_taints(name);
            }
        }
    }
}
