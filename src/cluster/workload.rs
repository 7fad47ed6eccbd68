//! Workloads: whatever keeps a number of pods alive.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use super::admission::{tolerate_as_daemon, tolerate_failures};
use smallvec::SmallVec;

use super::{Batch, Blueprint, Cluster, Limit, PodId, Revision, ShapeId, WorkloadId, WorkloadKind};
use crate::objects::{Controller, List, OwnerReference, PodSpec, RollingUpdate, Span, Sym};

/// What a new pod is made from.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub shape: ShapeId,
    /// Claims that all its pods share.
    pub claims: List<Sym>,
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub kind: WorkloadKind,
    pub namespace: Sym,
    pub name: Sym,
    /// `None` if the snapshot has only its pods, each of which is then its own template.
    pub object: Option<Arc<Controller>>,
    pub template: Option<Template>,
    pub batch: Option<Box<Batch>>,
    pub replicas: u32,
    /// What multipliers made of `replicas` before rounding, so that small steps add up.
    pub unrounded: Option<f64>,
    /// Empty for a kind without rollouts.
    pub revisions: Vec<Revision>,
    /// The one that its template has.
    pub revision: u32,
    /// The last that all of a StatefulSet's pods had, and that those below its partition keep.
    pub settled_revision: u32,
    /// For this revision only, in place of its strategy's.
    pub rollout_limits: RollingUpdate,
    /// A trace decides which pods it has.
    pub traced: bool,
    /// An autoscaler sets its replicas by a demand that is known.
    pub follows_demand: bool,
    /// Why the API server refused its last pod. It makes none until something changes.
    pub refusal: Option<Limit>,
    /// From binding to ready, as its pods in the snapshot took.
    pub startup: Span,
    /// A Fargate profile selects its pods, as far as the snapshot's pods tell.
    pub is_on_fargate: bool,
    pub deleted: bool,
    /// The snapshot lacks its object, though it has others of that kind.
    pub is_missing: bool,
    /// Lost pods whose replacements will be copies of them.
    pub vacancies: VecDeque<PodId>,
    /// Pending, running and terminating.
    pub pods: BTreeSet<PodId>,
    pub active: u32,
    /// Active pods that a rollout has yet to replace.
    pub outdated: u32,
    /// It may end before the last revision.
    pub by_revision: SmallVec<[PodCounts; 1]>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PodCounts {
    /// Terminating ones too.
    pub present: u32,
    pub active: u32,
    pub ready: u32,
}

impl Workload {
    pub fn new(kind: WorkloadKind, namespace: Sym, name: Sym) -> Self {
        Self {
            kind,
            namespace,
            name,
            object: None,
            template: None,
            batch: kind.runs_to_completion().then(Box::default),
            replicas: 0,
            unrounded: None,
            revisions: Vec::new(),
            revision: 0,
            settled_revision: 0,
            rollout_limits: RollingUpdate::default(),
            traced: false,
            follows_demand: false,
            refusal: None,
            startup: Span::ZERO,
            is_on_fargate: false,
            deleted: false,
            is_missing: false,
            vacancies: VecDeque::new(),
            pods: BTreeSet::new(),
            active: 0,
            outdated: 0,
            by_revision: SmallVec::new(),
        }
    }

    pub fn desired(&self) -> Option<u32> {
        (!self.kind.is_one_per_node()).then_some(self.replicas)
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// Takes the names of claims out of a spec, so that pods which differ only in them share a shape.
pub fn take_claims(spec: &mut PodSpec) -> List<Sym> {
    let claims =
        spec.volumes.iter().filter_map(|volume| Some(volume.persistent_volume_claim.as_ref()?.claim_name)).collect();
    let mut volumes = std::mem::take(&mut spec.volumes).into_vec();
    volumes
        .retain(|volume| volume.ephemeral.is_some() || volume.aws_elastic_block_store.is_some() || volume.is_local());
    spec.volumes = volumes.into();
    claims
}

impl Cluster {
    pub fn add_workload(&mut self, workload: Workload) -> WorkloadId {
        let id = self.workloads.next_id();
        self.workload_ids.entry((workload.namespace, workload.name)).or_default().push(id);
        if workload.kind.is_one_per_node() {
            self.daemon_sets.push(id);
            self.reconfigured();
        }
        self.workloads.push(workload)
    }

    /// Kinds may share a name.
    pub fn workloads_named(&self, namespace: Sym, name: Sym) -> impl Iterator<Item = WorkloadId> + '_ {
        self.workload_ids
            .get(&(namespace, name))
            .into_iter()
            .flatten()
            .copied()
            .filter(|&id| !self.workloads[id].deleted)
    }

    pub fn find_workload(&self, kind: WorkloadKind, namespace: Sym, name: Sym) -> Option<WorkloadId> {
        self.workloads_named(namespace, name).find(|&id| self.workloads[id].kind == kind)
    }

    /// The DaemonSets, each with the shape of its pods.
    pub fn daemons(&self) -> impl Iterator<Item = (WorkloadId, ShapeId)> + '_ {
        let alive = self.daemon_sets.iter().filter(|&&id| !self.workloads[id].deleted);
        alive.filter_map(|&id| Some((id, self.workloads[id].template.as_ref()?.shape)))
    }

    pub fn change_workload<T>(&mut self, id: WorkloadId, change: impl FnOnce(&mut Workload) -> T) -> T {
        let outcome = change(&mut self.workloads[id]);
        self.version += 1;
        self.changes_off_nodes += 1;
        self.changed_workloads.push(id);
        if self.workloads[id].kind.is_one_per_node() {
            self.reconfigured();
        }
        outcome
    }

    /// The template of `object`. `running` is the spec of one of its pods, which also shows what webhooks added.
    pub(super) fn template_of(
        &mut self,
        kind: WorkloadKind,
        object: &Controller,
        running: Option<&PodSpec>,
    ) -> Template {
        let written = &object.spec.template;
        let mut spec = written.spec.clone();
        let claims = take_claims(&mut spec);
        if let Some(running) = running {
            let node_affinity = spec.affinity.take().and_then(|affinity| affinity.node_affinity);
            spec = running.clone();
            if kind.is_one_per_node() && node_affinity.is_some() {
                spec.affinity.get_or_insert_default().node_affinity = node_affinity;
            }
        } else if kind.is_one_per_node() {
            tolerate_as_daemon(&mut spec);
        } else {
            tolerate_failures(&mut spec);
        }
        let mut blueprint = Blueprint::from_template(object.metadata.namespace(), &written.metadata, spec);
        blueprint.owner = Some(OwnerReference {
            kind: kind.pod_owner().name().into(),
            name: object.metadata.sym(),
            controller: true,
        });
        blueprint.owner_selector = object.spec.selector.clone().filter(|_| !kind.is_one_per_node());
        Template { shape: self.intern_shape(blueprint), claims }
    }
}
