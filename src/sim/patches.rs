//! Merge patches to the objects of a running cluster.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Simulation;
use super::journal::Change;
use super::script::Target;
use crate::cluster::{Blueprint, Cluster, EquivalenceClass};
use crate::diagnostics::Code;
use crate::objects::{Object, PodSpec, Snapshot, keys};

impl Cluster {
    /// Any but a node or a pod.
    pub fn object(&self, target: Target) -> Option<Object> {
        match self.targeted(target) {
            Some(workload) => self.workloads[workload].to_object(),
            None => self.references().into_objects().into_iter().find(|object| target.names(object)),
        }
    }
}

/// Those who know kubectl's strategic merge expect a list of containers to keep what a patch does not name.
fn left_out(old: &Object, new: &Object) -> Option<String> {
    let (old, new) = (&old.pod_template()?.spec, &new.pod_template()?.spec);
    let asked = |spec: &PodSpec| {
        let lists = spec.all_containers().flat_map(|it| [&it.resources.requests, &it.resources.limits]);
        lists.flat_map(|list| list.iter().map(|it| format!("the request of {}", it.0))).collect::<BTreeSet<_>>()
    };
    let mut lost: Vec<_> = asked(old).difference(&asked(new)).cloned().collect();
    let (before, after) = (old.all_containers().count(), new.all_containers().count());
    lost.extend((after < before).then(|| format!("{} of {before} containers", before - after)));
    (!lost.is_empty()).then(|| lost.join(" and "))
}

impl Simulation {
    pub fn object(&self, target: Target) -> Option<Object> {
        let cluster = &self.cluster;
        match target.kind?.as_str() {
            "Pod" => {
                let pod =
                    cluster.find_pod(target.namespace(), &target.name).filter(|&it| cluster.pods[it].is_active())?;
                Some(Object::Pod(super::saving::pod_object(cluster, pod, self.now).into()))
            }
            "Node" => {
                let mut saved = Snapshot::default();
                self.save_node(cluster.find_node(target.name)?, &mut saved);
                Some(Object::Node(saved.nodes.pop()?.into()))
            }
            _ => cluster.object(target),
        }
    }

    pub(super) fn patch(&mut self, target: Target, merge: &Value) {
        let what = format!("{} {target}", target.kind.unwrap_or_default());
        let old = self.object(target);
        match old.as_ref().map(|object| object.patched(merge)) {
            None => self.warn(Code::EventMatchedNothing, format!("A patch found no {what}, and changed nothing.")),
            Some(Err(cause)) => {
                self.warn(Code::PatchNotApplied, format!("A patch to {what} changed nothing: {cause}."))
            }
            Some(Ok(Object::Pod(pod))) => {
                let Some(id) = self.cluster.find_pod(target.namespace(), &target.name) else { return };
                let (labels, annotations) = (pod.metadata.labels, pod.metadata.annotations);
                let blueprint =
                    Blueprint { labels, annotations, ..Blueprint::clone(&self.cluster.shape_of(id).blueprint) };
                let shape = self.cluster.intern_shape(blueprint);
                self.skew.declare(&self.cluster, id, -1);
                self.skew.touch(&self.cluster, self.cluster.pods[id].shape);
                self.cluster.relabel_pod(id, shape);
                self.skew.declare(&self.cluster, id, 1);
                self.record(Change::PodRevised(id));
                self.cluster.pods[id].node.into_iter().for_each(|node| self.note_movement(id, node));
                self.disruption.unconsolidated(self.now);
            }
            Some(Ok(Object::Node(mut node))) => {
                let Some(id) = self.cluster.find_node(target.name) else { return };
                node.metadata.labels.remove(*keys::HOSTNAME);
                let marks = node.metadata.annotations();
                let marks = [marks.do_not_disrupt, marks.do_not_consolidate].map(|mark| mark == Some("true".into()));
                self.change_node(id, |node| [node.do_not_disrupt, node.do_not_consolidate] = marks);
                let (labels, taints) = (node.metadata.labels, node.spec.taints.into());
                self.reclass(id, EquivalenceClass { labels, taints, cordoned: node.spec.unschedulable });
            }
            Some(Ok(object)) => {
                if let Some(lost) = old.and_then(|old| left_out(&old, &object)) {
                    self.warn(
                        Code::PatchDropsContainers,
                        format!("The patch to {what} replaces a list of containers whole, and drops {lost}."),
                    );
                }
                self.apply(object)
            }
        }
    }

    /// A machine cannot move or become another, so its zone and type stay.
    pub(super) fn reclass(&mut self, id: crate::cluster::NodeId, written: EquivalenceClass) {
        self.change_class(id, |class| {
            let is_fixed = |key| [*keys::ZONE, *keys::INSTANCE_TYPE].contains(&keys::successor(key));
            let free = written.labels.iter().filter(|label| !is_fixed(label.0));
            let labels = free.chain(class.labels.iter().filter(|label| is_fixed(label.0))).collect();
            *class = EquivalenceClass { labels, ..written };
            class.cordon(class.cordoned);
        });
        self.cluster.review_drift(id, self.now);
        self.enforce_taints(id);
        self.node_appeared(id);
    }
}
