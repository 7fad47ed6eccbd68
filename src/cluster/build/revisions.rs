//! Tells which revision each pod of a dump has, and which one its workload is rolling towards.

use std::sync::Arc;

use crate::cluster::{Cluster, Phase, Pod, ReplicaSet, Revision, Table, Template, Workload, WorkloadId};
use crate::objects::{self, Controller, Snapshot, Sym, Time, keys};

/// A pod as loaded, and as the dump has it.
pub type DumpedPod<'a> = (Pod, &'a objects::Pod);

/// What a dump shows of one revision.
#[derive(Clone, Copy, Default)]
struct Traces<'a> {
    /// Empty for pods that name no revision, which count as up to date.
    name: Sym,
    set: Option<&'a Controller>,
    active: u32,
    /// Its newest active pod, which shows what webhooks add.
    exemplar: Option<&'a DumpedPod<'a>>,
    first_pod: Option<Time>,
    /// One of its pods was made from the DaemonSet's template as it is.
    has_latest_generation: bool,
}

fn revision_name(workload: &Workload, pod: &objects::Pod) -> Sym {
    let name = if workload.kind.owns_replica_sets() {
        pod.metadata.owner().map(|owner| owner.name)
    } else if workload.kind.rollout_style().is_some() && workload.object.is_some() {
        pod.metadata.labels.get(*keys::REVISION_HASH)
    } else {
        None
    };
    name.unwrap_or_default()
}

fn template_generation(workload: &Workload) -> Option<Sym> {
    workload.object.as_ref()?.metadata.annotations().template_generation
}

impl<'a> Traces<'a> {
    fn note(&mut self, workload: &Workload, dumped: &'a DumpedPod<'a>) {
        let (pod, object) = dumped;
        self.first_pod = Some(self.first_pod.map_or(pod.created, |first| first.min(pod.created)));
        self.has_latest_generation |= template_generation(workload)
            .is_some_and(|latest| object.metadata.labels.get(*keys::TEMPLATE_GENERATION) == Some(latest));
        if pod.is_active() {
            self.active += 1;
            if self.exemplar.is_none_or(|known| known.0.created < pod.created) {
                self.exemplar = Some(dumped);
            }
        }
    }

    fn runs_images_of(&self, object: &Controller) -> bool {
        let Some((_, pod)) = self.exemplar else { return false };
        let is_run = |image| pod.spec.containers.iter().any(|container| container.image == image);
        object.spec.template.spec.containers.iter().all(|container| is_run(container.image))
    }
}

/// For want of any record, the revision whose pods have the template's images, or else began last.
fn likeliest(workload: &Workload, all: &[Traces]) -> Option<usize> {
    let named = (0..all.len()).filter(|&at| !all[at].name.is_empty() && all[at].set.is_none());
    named.max_by_key(|&at| {
        let looks_right = workload.object.as_ref().is_some_and(|object| all[at].runs_images_of(object));
        (all[at].active > 0, looks_right, all[at].first_pod)
    })
}

/// The revision that the workload's controller last worked towards; `None` if the dump has no trace of it.
fn latest(workload: &Workload, all: &[Traces]) -> Option<usize> {
    let Some(object) = &workload.object else { return likeliest(workload, all) };
    if let Some(name) = object.status.update_revision.non_empty() {
        return all.iter().position(|traces| traces.name == name);
    }
    if let Some(at) = all.iter().position(|traces| traces.has_latest_generation) {
        return Some(at);
    }
    let has_generation =
        |traces: &Traces| traces.exemplar.is_some_and(|(_, pod)| pod.metadata.labels.has(*keys::TEMPLATE_GENERATION));
    let is_all_old = object.status.updated_number_scheduled == 0 && all.iter().any(has_generation);
    if template_generation(workload).is_some() && is_all_old {
        return None;
    }
    // A ReplicaSet that was trimmed of its template cannot be told from its Deployment.
    let has_template = |set: &Controller| {
        set.spec.template.spec.containers.is_empty() || set.spec.template.is_same_as(&object.spec.template)
    };
    (all.iter().rposition(|traces| traces.set.is_some_and(has_template)))
        .or_else(|| likeliest(workload, all))
        .or_else(|| all.iter().rposition(|traces| traces.set.is_some()))
}

impl Cluster {
    /// Gives each workload its template and each pod its revision. `sets` are the Deployments' ReplicaSets, the
    /// latest last.
    pub(super) fn load_revisions(
        &mut self,
        snapshot: &Snapshot,
        sets: &[(WorkloadId, &Controller)],
        pods: &mut [DumpedPod],
        now: Time,
    ) {
        let mut later = Vec::new();
        for id in self.workloads.ids().filter(|_| !snapshot.rewritten.is_empty()) {
            let workload = &mut self.workloads[id];
            let key = (workload.kind.name().into(), workload.namespace, workload.name);
            if let Some(dumped) = snapshot.rewritten.get(&key) {
                later.extend(workload.object.replace(Arc::new(dumped.clone())).map(|written| (id, written)));
            }
        }
        let mut traces = Table::<WorkloadId, Vec<Traces>>::default();
        for &(id, set) in sets {
            traces.entry(id).push(Traces { name: set.metadata.sym(), set: Some(set), ..Traces::default() });
        }
        for dumped in pods.iter().filter(|(pod, _)| !matches!(pod.phase, Phase::Finished | Phase::Gone)) {
            let Some(id) = dumped.0.workload else { continue };
            let (all, name) = (traces.entry(id), revision_name(&self.workloads[id], dumped.1));
            let at = all.iter().rposition(|traces| traces.name == name).unwrap_or(all.len());
            if at == all.len() {
                all.push(Traces { name, ..Traces::default() });
            }
            all[at].note(&self.workloads[id], dumped);
        }
        let mut edited = Vec::new();
        for id in self.workloads.ids() {
            let all = std::mem::take(traces.entry(id));
            if self.workloads[id].kind.rollout_style().is_some() {
                edited.extend(self.load_history(id, all, now).map(|written| (id, written)));
            } else {
                self.workloads[id].template = self.load_template(id, all.first().and_then(|only| only.exemplar));
            }
        }
        for (pod, object) in pods {
            let Some(workload) = pod.workload.map(|id| &self.workloads[id]) else { continue };
            let name = revision_name(workload, object);
            let at = workload.revisions.iter().rposition(|revision| revision.name == name);
            pod.revision = at.map_or(workload.revision, |at| at as u32);
        }
        for (id, written) in edited.into_iter().chain(later) {
            self.write_workload(id, Arc::unwrap_or_clone(written), None);
        }
    }

    fn load_template(&mut self, id: WorkloadId, exemplar: Option<&DumpedPod>) -> Option<Template> {
        match self.workloads[id].object.clone() {
            Some(object) => Some(self.template_like(id, &object, exemplar)),
            None => Some(self.copy_of(&exemplar?.0)),
        }
    }

    fn template_like(&mut self, id: WorkloadId, object: &Controller, exemplar: Option<&DumpedPod>) -> Template {
        let running =
            exemplar.map(|(pod, _)| self.shapes[pod.shape].blueprint.spec_before_resize(&object.spec.template.spec));
        self.template_of(self.workloads[id].kind, object, running.as_ref())
    }

    fn copy_of(&mut self, pod: &Pod) -> Template {
        let shape = self.without_resize(pod.shape);
        let claims = self.named_claims(pod).iter().map(|&claim| self.storage.claims[claim].name);
        Template { shape, claims: claims.collect() }
    }

    /// A Deployment whose template none of its ReplicaSets has is loaded as it was before. Its object is returned, to be
    /// written afterwards.
    fn load_history(&mut self, id: WorkloadId, mut all: Vec<Traces>, now: Time) -> Option<Arc<Controller>> {
        let unnamed = all.iter().position(|traces| traces.name.is_empty()).map(|at| all.remove(at));
        let workload = &self.workloads[id];
        let (kind, object) = (workload.kind, workload.object.clone());
        let current = latest(workload, &all).unwrap_or(all.len());
        if current == all.len() {
            let name = object.as_ref().map(|object| object.status.update_revision).unwrap_or_default();
            all.push(Traces { name, ..Traces::default() });
        }
        all[current].exemplar = all[current].exemplar.or(unnamed.and_then(|traces| traces.exemplar));

        let mut revisions = Vec::with_capacity(all.len());
        for (index, traces) in all.iter().enumerate() {
            let mut revision = match (traces.set, &object) {
                (Some(set), _) => {
                    Revision { name: traces.name, written: Some(Arc::new(set.clone())), ..Revision::default() }
                }
                (None, Some(object)) if index == current => Revision::of(kind, object, traces.name.non_empty()),
                _ => Revision { name: traces.name, ..Revision::default() },
            };
            revision.set = self.load_set(id, traces, now);
            revision.template = match (&revision.written, traces.exemplar) {
                (_, Some((pod, _))) if kind.owns_replica_sets() && traces.set.is_none() => Some(self.copy_of(pod)),
                (Some(written), exemplar) if index == current || revision.set.replicas > 0 => {
                    Some(self.template_like(id, written, exemplar))
                }
                (None, Some((pod, _))) => {
                    let mut template = self.copy_of(pod);
                    // With its object, a StatefulSet makes each pod's own claims from their templates.
                    let is_shared = |claim: &Sym| object.is_none() || !claim.ends_with(&format!("-{}", pod.name));
                    template.claims = template.claims.iter().copied().filter(is_shared).collect();
                    Some(template)
                }
                _ => None,
            };
            revisions.push(revision);
        }

        let named = object.as_ref().and_then(|object| object.status.current_revision.non_empty());
        let settled = revisions.iter().enumerate().position(|(index, revision)| {
            revision.template.is_some() && named.map_or(index != current, |name| name == revision.name)
        });
        let workload = &mut self.workloads[id];
        (workload.revision, workload.settled_revision) = (current as u32, settled.unwrap_or(current) as u32);
        (workload.template, workload.revisions) = (revisions[current].template.clone(), revisions);

        let (object, template) = (object?, &all[current].set?.spec.template);
        if template.spec.containers.is_empty() || template.is_same_as(&object.spec.template) {
            workload.revisions[current].set.min_ready = object.spec.min_ready();
            return None;
        }
        let mut before = Controller::clone(&object);
        before.spec.template = template.clone();
        workload.object.replace(Arc::new(before))
    }

    /// A set that the dump lacks is as large as its pods show.
    fn load_set(&self, id: WorkloadId, traces: &Traces, now: Time) -> ReplicaSet {
        let workload = &self.workloads[id];
        let annotations = traces.set.map(|set| set.metadata.annotations());
        let count = |text: Option<Sym>| text?.parse::<u32>().ok();
        let spec = traces.set.or(workload.object.as_deref()).map(|object| &object.spec);
        ReplicaSet {
            created: traces.set.and_then(|set| set.metadata.creation_timestamp).or(traces.first_pod).or(Some(now)),
            replicas: traces.set.map_or(traces.active, |set| set.spec.replicas.unwrap_or(1)),
            desired_replicas: annotations.and_then(|all| count(all.desired_replicas)).unwrap_or(workload.replicas),
            max_replicas: annotations.and_then(|all| count(all.max_replicas)).unwrap_or(workload.max_replicas()),
            min_ready: spec.map(|spec| spec.min_ready()).unwrap_or_default(),
        }
    }
}
