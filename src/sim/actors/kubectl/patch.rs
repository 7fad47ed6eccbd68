//! `kubectl patch --type merge`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::apply::{edit_node, replace};
use super::jobs::patch_job;
use crate::cluster::{Blueprint, EquivalenceClass, Pool, Widening};
use crate::diagnostics::{Code, some_of};
use crate::objects::{NodePool, Object, PodSpec, Sym, Taint, keys};
use crate::sim::saving;
use crate::sim::script::Target;
use crate::sim::world::World;

pub fn patch(target: Target, merge: &Value, world: &mut World) {
    let what = format!("{} {target}", target.kind.unwrap_or_default());
    let Some(old) = saving::live_object(world, target) else {
        return world.warn(Code::EventMatchedNothing, format!("A patch found no {what}, and changed nothing."));
    };
    match old.patched(merge) {
        Err(cause) => world.warn(Code::PatchNotApplied, format!("A patch to {what} changed nothing: {cause}.")),
        Ok(Object::Pod(pod)) => {
            let Some(id) = world.cluster.find_pod(target.namespace(), &target.name) else { return };
            let (labels, annotations) = (pod.metadata.labels, pod.metadata.annotations);
            let blueprint =
                Blueprint { labels, annotations, ..Blueprint::clone(&world.cluster.shape_of(id).blueprint) };
            let shape = world.cluster.intern_shape(blueprint);
            world.relabel_pod(id, shape);
        }
        Ok(Object::Node(mut object)) => {
            let Some(id) = world.cluster.find_node(target.name) else { return };
            object.metadata.labels.remove(*keys::HOSTNAME);
            let annotations = object.metadata.annotations();
            world.change_node(id, |node| {
                node.do_not_disrupt = annotations.do_not_disrupt == Some("true".into());
                node.scale_down_disabled = annotations.scale_down_disabled == Some("true".into());
                node.do_not_consolidate = annotations.do_not_consolidate == Some("true".into());
            });
            let (labels, taints) = (object.metadata.labels, object.spec.taints.iter().map(Taint::from).collect());
            edit_node(id, EquivalenceClass { labels, taints, cordoned: object.spec.unschedulable }, world);
        }
        Ok(new) => {
            if let Some(lost) = left_out(&old, &new) {
                let message = format!("The patch to {what} replaces a list of containers whole, and drops {lost}.");
                world.warn(Code::PatchDropsContainers, message);
            }
            for list in shortened_lists("", &old.to_value(), merge) {
                world.warn(Code::PatchShortensList, format!("The patch to {what} replaces {list}."));
            }
            match new {
                Object::Job(job) => patch_job(*job, world),
                other => replace(other, world),
            }
        }
    }
}

pub fn allow(pool: Option<Sym>, widening: Widening, world: &mut World) {
    let is_meant = |own: &Pool| !own.deleted && pool.is_none_or(|name| name == own.name);
    let pools = Vec::from_iter(world.cluster.pools.iter().filter(|(_, own)| is_meant(own)).map(|(id, _)| id));
    if pools.is_empty() {
        world.warn(Code::EventMatchedNothing, format!("There is no NodePool in which to allow {widening}."));
    }
    for id in pools {
        let mut object = NodePool::clone(&world.cluster.pools[id].object);
        let requirements = &mut object.spec.template.spec.requirements;
        *requirements = widening.widen(requirements, &world.cluster.catalog).into();
        replace(Object::NodePool(object.into()), world);
        let pool = &world.cluster.pools[id];
        if let Some(key) = widening.ruled_out_by(pool, &world.cluster.catalog) {
            let message =
                format!("Pool {} still launches no {widening}, as its requirement of {key} rules that out.", pool.name);
            world.warn(Code::EventMatchedNothing, message);
        }
    }
}

/// Each list that the patch replaces by one with fewer items or without some keys, and what it loses.
fn shortened_lists(path: &str, old: &Value, merge: &Value) -> Vec<String> {
    match (old, merge) {
        (_, Value::Object(fields)) => {
            let below = |(name, own): (&String, _)| shortened_lists(&format!("{path}.{name}"), &old[name], own);
            fields.iter().filter(|(name, _)| !name.ends_with("ontainers")).flat_map(below).collect()
        }
        (Value::Array(old), Value::Array(new)) => {
            let keys = |items: &[Value]| {
                BTreeSet::from_iter(items.iter().filter_map(|own| own["key"].as_str().map(String::from)))
            };
            let lost = match some_of(keys(old).difference(&keys(new))) {
                keys if !keys.is_empty() => Some(keys),
                _ => (new.len() < old.len()).then(|| format!("{} of its {} items", old.len() - new.len(), old.len())),
            };
            let hint = if path.ends_with(".requirements") { "; the event `allow` keeps them" } else { "" };
            Vec::from_iter(lost.map(|lost| format!("the list {} whole, and drops {lost}{hint}", &path[1..])))
        }
        _ => Vec::new(),
    }
}

/// Those who know kubectl's strategic merge expect a list of containers to keep what a patch does not name.
fn left_out(old: &Object, new: &Object) -> Option<String> {
    let (old, new) = (&old.pod_template()?.spec, &new.pod_template()?.spec);
    let asked = |spec: &PodSpec| {
        let lists = spec.all_containers().flat_map(|own| [&own.resources.requests, &own.resources.limits]);
        BTreeSet::from_iter(lists.flat_map(|list| list.iter().map(|(name, _)| format!("the request of {name}"))))
    };
    let mut lost: Vec<_> = asked(old).difference(&asked(new)).cloned().collect();
    let (before, after) = (old.all_containers().count(), new.all_containers().count());
    lost.extend((after < before).then(|| format!("{} of {before} containers", before - after)));
    (!lost.is_empty()).then(|| lost.join(" and "))
}
