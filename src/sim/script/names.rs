//! Checks each name in a script against what exists by then.

use std::collections::BTreeSet;

use super::{Action, NodeChoice, Target, WorkloadScope, workload_kind};
use crate::cluster::{Cluster, OfferingSelector, Workload, WorkloadKind};
use crate::objects::{Object, Sym};

const FOR_FLEETS: &str = "this event is for a fleet, and belongs beside the scenario's `members`";
/// The kinds, other than workloads, that a scenario can delete.
const DELETABLE: [&str; 6] = ["Pod", "Node", "NodeClaim", "NodePool", "PodDisruptionBudget", "Namespace"];

/// The workloads that exist as a script goes on: namespace, name and kind, by name first.
pub struct Directory(pub BTreeSet<(Sym, Sym, Sym)>);

impl Directory {
    pub fn find(&self, target: Target) -> Result<Option<Target>, String> {
        let named =
            self.0.range((target.name, Sym::default(), Sym::default())..).take_while(|known| known.0 == target.name);
        let suits = |known: &&(Sym, Sym, Sym)| {
            target.namespace.is_none_or(|namespace| namespace == known.1)
                && target.kind.is_none_or(|kind| kind.eq_ignore_ascii_case(&known.2))
        };
        match named.filter(suits).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [&(name, namespace, kind)] => Ok(Some(Target { kind: Some(kind), namespace: Some(namespace), name })),
            ref several => {
                let all: Vec<_> =
                    several.iter().map(|(name, namespace, kind)| format!("{kind} {namespace}/{name}")).collect();
                Err(format!("workload {target} is ambiguous: give the namespace or kind of one of {}", all.join(", ")))
            }
        }
    }

    pub fn expect(&self, target: Target) -> Result<Target, String> {
        self.find(target)?.ok_or_else(|| {
            let (written, names) = (
                target.to_string(),
                self.0.iter().map(|(name, namespace, kind)| (format!("{namespace}/{name}"), kind)),
            );
            let likeness = |name: &String| (strsim::jaro_winkler(name, &written) * 1000.0) as u32;
            let nearest = names.max_by_key(|known| likeness(&known.0)).filter(|known| likeness(&known.0) > 800);
            let hint = nearest.map(|(name, kind)| format!("; did you mean {kind} {name}?")).unwrap_or_default();
            format!("there is no {} {target} at that time{hint}", target.kind.map_or("workload", Sym::as_str))
        })
    }
}

/// `applied` holds the kind, namespace and name of the other objects that events have brought so far.
pub fn resolve(
    cluster: &Cluster,
    directory: &mut Directory,
    applied: &mut BTreeSet<(Sym, Sym, Sym)>,
    action: &mut Action,
) -> Result<(), String> {
    match action {
        Action::Scale(target, _) => {
            *target = directory.expect(*target)?;
            if let Some(kind @ ("DaemonSet" | "Job" | "CronJob")) = target.kind.map(Sym::as_str) {
                return Err(format!("{target} is a {kind}, which has no replicas to scale"));
            }
            if cluster.targeted(*target).is_some_and(|id| cluster.workloads[id].traced) {
                return Err(format!("{target} cannot be scaled, as the trace alone drives it"));
            }
        }
        Action::Apply(objects) if objects.iter().any(Object::is_karmadas) => return Err(FOR_FLEETS.into()),
        Action::Apply(objects) => {
            for (object, meta) in objects.iter().map(|object| (object, object.metadata())) {
                applied.insert(changed(object.kind(), meta.namespace(), meta.sym()));
                match workload_kind(object) {
                    Some(_) => directory.0.insert((meta.sym(), meta.namespace(), object.kind().into())),
                    None => applied.insert((object.kind().into(), meta.namespace(), meta.sym())),
                };
            }
        }
        Action::Delete(target) => {
            match DELETABLE.into_iter().find(|kind| target.kind.is_some_and(|own| own.eq_ignore_ascii_case(kind))) {
                Some(kind) => {
                    target.kind = Some(kind.into());
                    if !applied.remove(&(kind.into(), target.namespace(), target.name))
                        && !exists(cluster, directory, kind, *target)
                    {
                        return Err(format!("there is no {kind} {target}"));
                    }
                    directory.0.retain(|known| kind != "Namespace" || known.1 != target.name);
                }
                None => {
                    *target = directory.expect(*target)?;
                    directory.0.remove(&(target.name, target.namespace(), target.kind.unwrap_or_default()));
                }
            }
        }
        Action::ResizeGroup(group, _) | Action::HandOver(group, _) => {
            let (group, groups) = (*group, cluster.groups());
            let pool = |name| (Sym::new("NodePool"), Sym::new("default"), name);
            if !groups.contains(&group) {
                let known = groups.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
                return Err(format!("there is no node group {group}; the snapshot's labels show [{known}]"));
            }
            if applied.contains(&("NodeGroup".into(), Sym::default(), group)) {
                return Err(format!("node group {group} has been handed over by then"));
            }
            if let Action::HandOver(_, to) = *action {
                if let Some(name) = to.filter(|&it| cluster.find_pool(it).is_none() && !applied.contains(&pool(it))) {
                    return Err(format!("there is no NodePool {name}; leave nodePool out to have one made"));
                }
                applied.extend([pool(to.unwrap_or(group)), ("NodeGroup".into(), Sym::default(), group)]);
            }
        }
        Action::Rollout(target, _) => {
            *target = directory.expect(*target)?;
            if !matches!(target.kind.map(Sym::as_str), Some("Deployment" | "StatefulSet" | "DaemonSet")) {
                return Err(format!("{target} is no Deployment, StatefulSet or DaemonSet, and has no rollouts"));
            }
            if cluster.targeted(*target).is_some_and(|id| cluster.workloads[id].traced) {
                return Err(format!("{target} cannot be rolled out, as the trace alone drives it"));
            }
        }
        Action::Patch(target, merge) => {
            resolve_patched(cluster, directory, applied, target)?;
            // Once an event has changed the object, only the run can tell.
            let kind = target.kind.unwrap_or_default();
            if applied.insert(changed(&kind, target.namespace(), target.name)) {
                let patched = cluster.object(*target).map(|object| object.patched(merge));
                patched.transpose().map_err(|cause| format!("the patch to {kind} {target} is not valid: {cause}"))?;
            }
        }
        Action::Multiply(WorkloadScope::Workload(target), factors) => {
            let is_rows =
                |it: &Workload| it.traced && WorkloadScope::Workload(*target).has(it.kind, it.namespace, it.name);
            if directory.find(*target)?.is_none() && cluster.workloads.values().any(is_rows) {
                return Ok(());
            }
            let found = directory.expect(*target)?;
            let kind = WorkloadKind::named(found.kind.unwrap_or_default());
            let is_traced = cluster.targeted(found).is_some_and(|id| cluster.workloads[id].traced);
            if factors.replicas != 1.0 && !kind.has_replicas() && !is_traced {
                return Err(format!("{found} is a {}, which has no replicas to multiply", kind.name()));
            }
        }
        Action::Multiply(WorkloadScope::Namespace(name), _) => {
            let known = cluster.workloads.values().map(|it| it.namespace).chain(directory.0.iter().map(|it| it.1));
            if !known.into_iter().any(|it| it == *name) {
                return Err(format!("namespace {name} has no workload"));
            }
        }
        Action::Outage { zone, .. } => {
            check_offerings(cluster, OfferingSelector { zone: Some(*zone), ..OfferingSelector::default() })?
        }
        Action::StockOut(offerings, _) | Action::Reprice(offerings, _) => check_offerings(cluster, *offerings)?,
        Action::OnNodes(choice, _) => check_choice(cluster, applied, choice)?,
        Action::ToMember(..) | Action::Rebalance(_) => return Err(FOR_FLEETS.into()),
        Action::Multiply(WorkloadScope::All, _) | Action::Set(_) | Action::StartDemand(_) | Action::EndDemand(_) => {}
    }
    Ok(())
}

fn exists(cluster: &Cluster, directory: &Directory, kind: &str, target: Target) -> bool {
    let (namespace, name) = (target.namespace(), target.name);
    match kind {
        "Pod" => cluster.find_pod(namespace, &name).is_some(),
        "NodePool" => cluster.find_pool(name).is_some(),
        "PodDisruptionBudget" => cluster.pdbs.values().any(|pdb| (pdb.namespace, pdb.name) == (namespace, name)),
        "Namespace" => {
            cluster.topology.namespaces.contains_key(&name) || directory.0.iter().any(|known| known.1 == name)
        }
        _ => cluster.find_node(name).is_some(),
    }
}

type Applied = BTreeSet<(Sym, Sym, Sym)>;

fn changed(kind: &str, namespace: Sym, name: Sym) -> (Sym, Sym, Sym) {
    (Sym::new(&format!("changed {kind}")), namespace, name)
}

fn resolve_patched(
    cluster: &Cluster,
    directory: &Directory,
    applied: &Applied,
    target: &mut Target,
) -> Result<(), String> {
    let kind = target.kind.unwrap_or_default();
    if !matches!(WorkloadKind::named(kind), WorkloadKind::Other(_)) {
        *target = directory.expect(*target)?;
        return match cluster.targeted(*target).is_some_and(|id| cluster.workloads[id].object.is_none()) {
            true => Err(format!("the snapshot has only the pods of {kind} {target}, and not the object to patch")),
            false => Ok(()),
        };
    }
    let is_there = match kind.as_str() {
        "Pod" => cluster.find_pod(target.namespace(), &target.name).is_some(),
        "Node" => may_be_node(cluster, applied, target.name),
        "NodeClaim" | "CSINode" | "VolumeAttachment" => {
            return Err(format!("a {kind} cannot be patched; patch its Node"));
        }
        _ => false,
    };
    if is_there || applied.contains(&(kind, target.namespace(), target.name)) {
        return Ok(());
    }
    let mut objects = cluster.references().into_objects();
    objects.retain(|object| object.kind() == kind.as_str());
    let is_it = |it: &&Object| {
        it.metadata().name == *target.name && target.namespace.is_none_or(|own| own == it.metadata().namespace())
    };
    match objects.iter().filter(is_it).collect::<Vec<_>>()[..] {
        [only] => target.namespace = only.metadata().namespace.non_empty(),
        [] => {
            let names: BTreeSet<_> = objects.iter().map(|it| it.metadata().name.as_str()).collect();
            return Err(format!(
                "there is no {kind} {target}; there are [{}]",
                Vec::from_iter(names.into_iter().take(8)).join(", ")
            ));
        }
        _ => return Err(format!("{kind} {target} is ambiguous: give its namespace")),
    }
    Ok(())
}

fn is_owner(cluster: &Cluster, applied: &Applied, name: Sym) -> bool {
    cluster.find_pool(name).is_some()
        || applied.contains(&("NodePool".into(), "default".into(), name))
        || cluster.groups().contains(&name)
}

/// One that is launched during the run is named after its pool or group.
fn may_be_node(cluster: &Cluster, applied: &Applied, name: Sym) -> bool {
    cluster.find_node(name).is_some()
        || applied.contains(&("Node".into(), "default".into(), name))
        || name
            .rsplit_once('-')
            .is_some_and(|(owner, suffix)| suffix.len() == 5 && is_owner(cluster, applied, owner.into()))
}

fn check_choice(cluster: &Cluster, applied: &Applied, choice: &NodeChoice) -> Result<(), String> {
    if let Some(name) = choice.node.filter(|&name| !may_be_node(cluster, applied, name)) {
        return Err(format!("there is no node {name}"));
    }
    if let Some(name) = choice.owner.filter(|&name| !is_owner(cluster, applied, name)) {
        return Err(format!("there is no NodePool or node group {name}"));
    }
    check_offerings(cluster, OfferingSelector { capacity_type: None, ..choice.offerings })
}

fn check_offerings(cluster: &Cluster, offerings: OfferingSelector) -> Result<(), String> {
    if offerings.within(&cluster.catalog).next().is_some()
        || cluster.nodes.values().any(|it| offerings.cover(it.purchase))
    {
        return Ok(());
    }
    let zones = cluster.zones();
    match offerings.zone.filter(|zone| !zones.contains(zone)) {
        Some(zone) => Err(format!("there is no zone {zone}; there are {zones:?}")),
        None => Err(format!("neither the prices nor a node have {offerings}")),
    }
}
