//! Checks each name in a script against what exists by then.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::action::{Action, NodeChoice, WorkloadScope};
use super::target::Target;
use super::workload_kind;
use crate::cluster::{Cluster, OfferingSelector, Workload};
use crate::diagnostics::{did_you_mean, nearest};
use crate::objects::{Object, Sym};
use crate::sim::saving;

const FOR_FLEETS: &str = "this event is for a fleet, and belongs beside the scenario's `members`";
/// The kinds, other than workloads, that a scenario can delete.
const DELETABLE: [&str; 6] = ["Pod", "Node", "NodeClaim", "NodePool", "PodDisruptionBudget", "Namespace"];
pub const POLICY_KINDS: [&str; 4] = ["HorizontalPodAutoscaler", "ScaledObject", "ResourceQuota", "LimitRange"];

/// Ordered by name first, so that namesakes lie together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct ObjectKey {
    name: Sym,
    namespace: Sym,
    kind: Sym,
}

impl From<Target> for ObjectKey {
    fn from(target: Target) -> Self {
        Self { name: target.name, namespace: target.namespace(), kind: target.kind.unwrap_or_default() }
    }
}

impl ObjectKey {
    fn of(object: &Object) -> Self {
        Self { name: object.metadata().sym(), namespace: object.metadata().namespace(), kind: object.kind().into() }
    }

    fn unscoped(kind: &str, name: Sym) -> Self {
        Target { kind: Some(kind.into()), namespace: None, name }.into()
    }
}

/// The workloads that exist at some point of a script.
#[derive(Clone, Debug)]
pub struct Directory(BTreeSet<ObjectKey>, Aliases);

/// The workloads of each object of an operator, which stands for its only one.
type Aliases = BTreeMap<ObjectKey, BTreeSet<ObjectKey>>;

impl Directory {
    pub fn of(cluster: &Cluster) -> Self {
        let key = |&Workload { name, namespace, kind, .. }| ObjectKey { name, namespace, kind: kind.name().into() };
        let mut aliases = Aliases::new();
        for workload in cluster.workloads.values() {
            if let Some((kind, name)) = workload.operators_object() {
                aliases
                    .entry(ObjectKey { name, namespace: workload.namespace, kind })
                    .or_default()
                    .insert(key(workload));
            }
        }
        Self(cluster.workloads.values().map(key).collect(), aliases)
    }

    /// Returns false for an object that is no workload.
    pub fn add(&mut self, object: &Object) -> bool {
        let (key, is_workload) = (ObjectKey::of(object), workload_kind(object).is_some());
        self.0.extend(is_workload.then_some(key));
        if let Some(kind) = object.metadata().annotations().own_kind {
            self.1.entry(ObjectKey { kind, ..key }).or_default().insert(key);
        }
        is_workload
    }

    pub fn find(&self, target: Target) -> Result<Option<Target>, String> {
        let first = ObjectKey { name: target.name, ..ObjectKey::default() };
        let named = self.0.range(first..).take_while(|known| known.name == target.name);
        let suits = |known: &&ObjectKey| {
            target.namespace.is_none_or(|namespace| namespace == known.namespace)
                && target.kind.is_none_or(|kind| kind.eq_ignore_ascii_case(&known.kind))
        };
        let mut found = Vec::from_iter(named.filter(suits));
        if found.is_empty() {
            let aliases = self.1.range(first..).take_while(|(alias, _)| alias.name == target.name);
            found.extend(
                aliases.filter(|(alias, _)| suits(alias)).flat_map(|(_, own)| own).filter(|own| self.0.contains(own)),
            );
        }
        match found[..] {
            [] => Ok(None),
            [only] => Ok(Some(Target { kind: Some(only.kind), namespace: Some(only.namespace), name: only.name })),
            ref several => {
                let all =
                    Vec::from_iter(several.iter().map(|key| format!("{} {}/{}", key.kind, key.namespace, key.name)));
                Err(format!("workload {target} is ambiguous: give the namespace or kind of one of {}", all.join(", ")))
            }
        }
    }

    pub fn expect(&self, target: Target) -> Result<Target, String> {
        self.find(target)?.ok_or_else(|| {
            let meant = nearest(&target.name, self.0.iter().map(|known| known.name.as_str()));
            let namesakes = self.0.iter().filter(|known| Some(known.name.as_str()) == meant);
            let hint = namesakes.min_by_key(|known| known.namespace != target.namespace());
            let hint = hint.map(|key| format!("; did you mean {} {}/{}?", key.kind, key.namespace, key.name));
            let kind = target.kind.map_or("workload", Sym::as_str);
            format!("there is no {kind} {target} at that time{}", hint.unwrap_or_default())
        })
    }

    fn has_namespace(&self, namespace: Sym) -> bool {
        self.0.iter().any(|known| known.namespace == namespace)
    }
}

/// Goes through a script's events in order, and keeps what they have made and deleted so far.
pub struct Resolver<'a> {
    cluster: &'a Cluster,
    workloads: Directory,
    /// The other objects that events have brought.
    applied: BTreeSet<ObjectKey>,
    /// The objects that are no longer as the snapshot has them.
    changed: BTreeSet<ObjectKey>,
    handed_over: BTreeSet<Sym>,
}

impl<'a> Resolver<'a> {
    pub fn new(cluster: &'a Cluster, workloads: Directory) -> Self {
        Self { cluster, workloads, applied: BTreeSet::new(), changed: BTreeSet::new(), handed_over: BTreeSet::new() }
    }

    /// Gives the action's target its kind and namespace.
    pub fn resolve(&mut self, action: &mut Action) -> Result<(), String> {
        match action {
            Action::Scale(target, _) => {
                *target = self.workloads.expect(*target)?;
                let kind = target.workload_kind();
                if !kind.has_replicas() {
                    return Err(format!("{target} is a {}, which has no replicas to scale", kind.name()));
                }
                self.ensure_untraced(*target, "scaled")
            }
            Action::Rollout(target, _) => {
                *target = self.workloads.expect(*target)?;
                if target.workload_kind().rollout_style().is_none() {
                    return Err(format!("{target} is no Deployment, StatefulSet or DaemonSet, and has no rollouts"));
                }
                self.ensure_untraced(*target, "rolled out")
            }
            Action::SetRequests(target, container, _) => {
                *target = self.workloads.expect(*target)?;
                self.ensure_untraced(*target, "given other requests")?;
                self.check_container(*target, *container)
            }
            Action::Apply(objects) => objects.iter().try_for_each(|object| self.apply(object)),
            Action::Delete(target) => self.delete(target),
            Action::Patch(target, merge) => self.patch(target, merge),
            Action::Allow(Some(pool), _) if !self.is_pool(*pool) => {
                let known = self.cluster.pools.values().map(|pool| pool.name.as_str());
                Err(format!("there is no NodePool {pool}{}", did_you_mean(pool, known)))
            }
            Action::Allow(_, widening) => match widening.types(&self.cluster.catalog).next() {
                Some(_) => Ok(()),
                None => Err(format!("the prices have no instance type of {widening}")),
            },
            Action::ResizeGroup(group, _) => self.check_group(*group),
            Action::ChangeGroup(change) => {
                self.check_group(change.name)?;
                if change.instance_type.is_some_and(|name| name.ends_with('*')) {
                    return Err("instanceType: a group needs one type, and not a pattern".into());
                }
                self.check_offerings(OfferingSelector {
                    instance_type: change.instance_type,
                    ..OfferingSelector::default()
                })
            }
            Action::HandOver(group, pool) => self.hand_over(*group, *pool),
            Action::Multiply(scope, factors) => self.check_multiplied(*scope, factors.replicas),
            Action::Outage { zone, .. } => {
                self.check_offerings(OfferingSelector { zone: Some(*zone), ..OfferingSelector::default() })
            }
            Action::StockOut(offerings, _) | Action::Reprice(offerings, _) => self.check_offerings(*offerings),
            Action::OnNodes(choice, _) => self.check_choice(choice),
            Action::ToMember(..) | Action::Rebalance(_) => Err(FOR_FLEETS.into()),
            Action::Set(_) => Ok(()),
        }
    }

    fn in_snapshot(&self, target: Target) -> Option<&Workload> {
        target.workload(self.cluster).map(|id| &self.cluster.workloads[id])
    }

    fn check_container(&self, target: Target, container: Option<Sym>) -> Result<(), String> {
        let unchanged = self.in_snapshot(target).filter(|_| !self.changed.contains(&target.into()));
        let Some(spec) = unchanged.and_then(|workload| self.cluster.running_spec(workload)) else { return Ok(()) };
        let names = Vec::from_iter(spec.all_containers().map(|own| own.name.as_str()));
        match container {
            Some(name) if names.contains(&name.as_str()) => Ok(()),
            None if spec.containers.len() == 1 => Ok(()),
            _ => Err(format!("container: name one of those of {target}: {}", names.join(", "))),
        }
    }

    fn ensure_untraced(&self, target: Target, done: &str) -> Result<(), String> {
        match self.in_snapshot(target) {
            Some(workload) if workload.traced => {
                Err(format!("{target} cannot be {done}, as the trace alone drives it"))
            }
            _ => Ok(()),
        }
    }

    fn apply(&mut self, object: &Object) -> Result<(), String> {
        if object.is_karmadas() {
            return Err(FOR_FLEETS.into());
        }
        self.changed.insert(ObjectKey::of(object));
        if !self.workloads.add(object) {
            self.applied.insert(ObjectKey::of(object));
        }
        Ok(())
    }

    fn delete(&mut self, target: &mut Target) -> Result<(), String> {
        let Some(kind) = DELETABLE
            .into_iter()
            .chain(POLICY_KINDS)
            .find(|kind| target.kind.is_some_and(|own| own.eq_ignore_ascii_case(kind)))
        else {
            *target = self.workloads.expect(*target)?;
            self.workloads.0.remove(&(*target).into());
            return Ok(());
        };
        target.kind = Some(kind.into());
        if POLICY_KINDS.contains(&kind) {
            *target = self.patched_object(*target)?;
            return Ok(());
        }
        let (cluster, namespace, name) = (self.cluster, target.namespace(), target.name);
        let exists = match kind {
            _ if self.applied.remove(&(*target).into()) => true,
            "Pod" => cluster.find_pod(namespace, &name).is_some(),
            "NodePool" => cluster.find_pool(name).is_some(),
            "PodDisruptionBudget" => cluster.pdbs.values().any(|pdb| (pdb.namespace, pdb.name) == (namespace, name)),
            "Namespace" => cluster.topology.namespaces.contains_key(&name) || self.workloads.has_namespace(name),
            _ => cluster.find_node(name).is_some(),
        };
        if kind == "Namespace" {
            self.workloads.0.retain(|known| known.namespace != name);
        }
        if exists { Ok(()) } else { Err(format!("there is no {kind} {target}")) }
    }

    fn patch(&mut self, target: &mut Target, merge: &Value) -> Result<(), String> {
        *target = self.patched_object(*target)?;
        // Once an event has changed the object, only the run can tell whether the patch suits it.
        if self.changed.insert((*target).into())
            && let Some(Err(cause)) = saving::object(self.cluster, *target).map(|object| object.patched(merge))
        {
            return Err(format!("the patch to {} {target} is not valid: {cause}", target.kind.unwrap_or_default()));
        }
        Ok(())
    }

    fn patched_object(&self, target: Target) -> Result<Target, String> {
        let kind = target.kind.unwrap_or_default();
        if target.workload_kind().is_built_in() || kind == "Rollout" || kind == "DeploymentConfig" {
            let target = self.workloads.expect(target)?;
            if self.in_snapshot(target).is_some_and(|workload| workload.object.is_none()) {
                return Err(format!("the snapshot has only the pods of {kind} {target}, and not the object to patch"));
            }
            return Ok(target);
        }
        let is_there = match kind.as_str() {
            "Pod" => self.cluster.find_pod(target.namespace(), &target.name).is_some(),
            "Node" => self.may_be_node(target.name),
            "NodeClaim" | "CSINode" | "VolumeAttachment" => {
                return Err(format!("a {kind} cannot be patched; patch its Node"));
            }
            _ => false,
        };
        if is_there || self.applied.contains(&target.into()) {
            return Ok(target);
        }
        let objects = saving::references(self.cluster).into_objects();
        let of_kind = || objects.iter().filter(|object| object.kind() == kind.as_str()).map(Object::metadata);
        let named = of_kind().filter(|meta| meta.name == *target.name);
        match named.filter(|meta| target.namespace.is_none_or(|own| own == meta.namespace())).collect::<Vec<_>>()[..] {
            [only] => Ok(Target { namespace: only.namespace.non_empty(), ..target }),
            [] => {
                let names = BTreeSet::from_iter(of_kind().map(|meta| meta.name.as_str()));
                Err(format!(
                    "there is no {kind} {target}; there are [{}]",
                    Vec::from_iter(names.into_iter().take(8)).join(", ")
                ))
            }
            _ => Err(format!("{kind} {target} is ambiguous: give its namespace")),
        }
    }

    fn check_group(&self, group: Sym) -> Result<(), String> {
        if self.cluster.find_group(group).is_none() {
            let mut known = Vec::from_iter(self.cluster.groups.values().map(|group| group.name.as_str()));
            known.sort_unstable();
            let known = known.join(", ");
            return Err(format!("there is no node group {group}; the snapshot's labels show [{known}]"));
        }
        if self.handed_over.contains(&group) {
            return Err(format!("node group {group} has been handed over by then"));
        }
        Ok(())
    }

    fn hand_over(&mut self, group: Sym, pool: Option<Sym>) -> Result<(), String> {
        self.check_group(group)?;
        if let Some(name) = pool.filter(|&name| !self.is_pool(name)) {
            return Err(format!("there is no NodePool {name}; leave nodePool out to have one made"));
        }
        self.applied.insert(ObjectKey::unscoped("NodePool", pool.unwrap_or(group)));
        self.handed_over.insert(group);
        Ok(())
    }

    fn check_multiplied(&self, scope: WorkloadScope, replicas: f64) -> Result<(), String> {
        let mut in_snapshot = self.cluster.workloads.values();
        match scope {
            WorkloadScope::Workload(target) => {
                let is_rows = |workload: &Workload| {
                    workload.traced && scope.has(workload.kind, workload.namespace, workload.name)
                };
                if self.workloads.find(target)?.is_none() && in_snapshot.any(is_rows) {
                    return Ok(());
                }
                let found = self.workloads.expect(target)?;
                let kind = found.workload_kind();
                if replicas != 1.0 && !kind.has_replicas() && !self.in_snapshot(found).is_some_and(|own| own.traced) {
                    return Err(format!("{found} is a {}, which has no replicas to multiply", kind.name()));
                }
            }
            WorkloadScope::Namespace(name) => {
                if !in_snapshot.any(|workload| workload.namespace == name) && !self.workloads.has_namespace(name) {
                    return Err(format!("namespace {name} has no workload"));
                }
            }
            WorkloadScope::All => {}
        }
        Ok(())
    }

    fn is_pool(&self, name: Sym) -> bool {
        self.cluster.find_pool(name).is_some() || self.applied.contains(&ObjectKey::unscoped("NodePool", name))
    }

    fn is_owner(&self, name: Sym) -> bool {
        self.is_pool(name) || self.cluster.find_group(name).is_some()
    }

    /// One that is launched during the run is named after its pool or group.
    fn may_be_node(&self, name: Sym) -> bool {
        self.cluster.find_node(name).is_some()
            || self.applied.contains(&ObjectKey::unscoped("Node", name))
            || name.rsplit_once('-').is_some_and(|(owner, suffix)| suffix.len() == 5 && self.is_owner(owner.into()))
    }

    fn check_choice(&self, choice: &NodeChoice) -> Result<(), String> {
        if let Some(name) = choice.node.filter(|&name| !self.may_be_node(name)) {
            return Err(format!("there is no node {name}"));
        }
        if let Some(name) = choice.owner.filter(|&name| !self.is_owner(name)) {
            return Err(format!("there is no NodePool or node group {name}"));
        }
        self.check_offerings(OfferingSelector { capacity_type: None, ..choice.offerings })
    }

    fn check_offerings(&self, offerings: OfferingSelector) -> Result<(), String> {
        let cluster = self.cluster;
        if offerings.within(&cluster.catalog).next().is_some()
            || cluster.nodes.values().any(|node| offerings.cover(node.purchase))
        {
            return Ok(());
        }
        let zones = cluster.zones();
        match offerings.zone.filter(|zone| !zones.contains(zone)) {
            Some(zone) => Err(format!("there is no zone {zone}; there are {zones:?}")),
            None => Err(format!("neither the prices nor a node have {offerings}")),
        }
    }
}
