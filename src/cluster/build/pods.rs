//! Loads workloads and pods, and ties each pod to the workload that would replace it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::BuildNotes;
use crate::cluster::{
    Blueprint, ClaimId, Cluster, Phase, Pod, PodId, Role, Workload, WorkloadId, WorkloadKind, take_claims,
};
use crate::objects::{
    self, Condition, Controller, LabelSelector, List, PodSpec, RollingUpdate, Snapshot, Sym, Time, Uid, fingerprint,
    stir,
};

/// What an owner reference leads to.
#[derive(Clone, Copy)]
pub struct Lineage<'a> {
    pub workload: WorkloadId,
    pub selector: Option<&'a LabelSelector>,
}

pub type Lineages<'a> = FxHashMap<(Sym, Sym, Sym), Lineage<'a>>;

impl Cluster {
    pub(super) fn load_pods(&mut self, snapshot: &Snapshot, now: Time, notes: &mut BuildNotes) {
        let (mut lineages, sets) = self.load_workloads(snapshot, notes);
        self.load_jobs(snapshot, &mut lineages, now);
        let first_made_up = self.workloads.len();
        // Shapes come first, so that no selector has to count pods that are already there.
        let mut pods = Vec::with_capacity(snapshot.pods.len());
        for object in &snapshot.pods {
            let node = object.spec.node_name.non_empty();
            if let Some(missing) = node.filter(|&name| self.find_node(name).is_none() && !object.is_finished()) {
                notes
                    .pods_on_missing_nodes
                    .push((format!("{}/{}", object.metadata.namespace(), object.metadata.name), missing));
                continue;
            }
            let lineage = self.lineage(object, &mut lineages);
            let is_twin = |(pod, other): &&(Pod, &objects::Pod)| pod.claims.is_empty() && object.is_twin_of(other);
            let twin = pods.last().filter(is_twin).map(|(pod, _)| pod);
            let mut pod = self.pod_from(object, lineage.and_then(|lineage| lineage.selector), twin, now);
            pod.workload = lineage.map(|lineage| lineage.workload);
            pods.push((pod, object));
        }
        for workload in self.workloads.values_mut().skip(first_made_up) {
            workload.is_missing = snapshot.kinds.contains_key(&workload.kind.pod_owner().name().into());
        }
        self.load_revisions(snapshot, &sets, &mut pods, now);
        self.load_startups(&pods);
        let (mut of_jobs, mut of_fargate) = (Vec::new(), Vec::new());
        for (mut pod, object) in pods {
            if pod.node.is_some_and(|node| self.class_of(node).is_fargate())
                && self.shapes[pod.shape].role == Role::Ordinary
            {
                pod.shape = self.moved_to_fargate(pod.shape);
            }
            let id = self.add_pod(pod);
            of_fargate.extend(self.shape_of(id).is_on_fargate.then_some((id, object)));
            let terminating = object.metadata.deletion_timestamp.filter(|_| self.pods[id].phase == Phase::Terminating);
            notes.terminating.extend(terminating.map(|end| (id, end)));
            self.guess_volumes(id, snapshot, notes);
            if self.pods[id].workload.is_some_and(|workload| self.workloads[workload].batch.is_some()) {
                of_jobs.push((id, object));
            }
        }
        for workload in self.workloads.values_mut().filter(|workload| workload.object.is_none()) {
            let counts_terminating = workload.kind.has_stable_identity();
            workload.replicas = if counts_terminating { workload.pods.len() as u32 } else { workload.active };
        }
        self.load_fargate(&of_fargate);
        self.settle_jobs(snapshot, &lineages, &of_jobs, now);
    }

    /// Also returns the Deployments' ReplicaSets, the latest last.
    fn load_workloads<'a>(
        &mut self,
        snapshot: &'a Snapshot,
        notes: &mut BuildNotes,
    ) -> (Lineages<'a>, Vec<(WorkloadId, &'a Controller)>) {
        // A StatefulSet that an API server has stored with the field shows that its gate is on.
        self.admission.allows_stateful_max_unavailable =
            (snapshot.stateful_sets.iter().chain(snapshot.rewritten.values())).any(|set| {
                !set.status.current_revision.is_empty() && set.spec.strategy.rolling_update.max_unavailable.is_some()
            });
        let mut lineages = Lineages::default();
        let mut add = |cluster: &mut Self, kind: WorkloadKind, object: &'a Controller| {
            let (namespace, name) = (object.metadata.namespace(), object.metadata.sym());
            let mut stored = object.clone();
            if cluster.drop_gated_limit(kind, &mut stored) {
                notes.gated_limits.push(format!("{namespace}/{name}"));
            }
            let mut rollout_limits = RollingUpdate::default();
            if object.metadata.annotations().max_surge.or(object.metadata.annotations().max_unavailable).is_some() {
                let saved = stored.metadata.annotations_mut();
                (rollout_limits.max_surge, rollout_limits.max_unavailable) =
                    (saved.max_surge.take(), saved.max_unavailable.take());
            }
            let is_deleted = object.metadata.deletion_timestamp.is_some();
            let workload = cluster.add_workload(Workload {
                object: Some(Arc::new(stored)),
                replicas: if is_deleted { 0 } else { object.spec.replicas.unwrap_or(1) },
                rollout_limits,
                ..Workload::new(kind, namespace, name)
            });
            let selector = object.spec.selector.as_ref().filter(|_| !kind.is_one_per_node());
            lineages.insert((namespace, kind.name().into(), name), Lineage { workload, selector });
        };
        snapshot.daemon_sets.iter().for_each(|object| add(self, WorkloadKind::DaemonSet, object));
        snapshot.deployments.iter().for_each(|object| add(self, WorkloadKind::Deployment, object));
        snapshot.stateful_sets.iter().for_each(|object| add(self, WorkloadKind::StatefulSet, object));

        let mut owned = Vec::new();
        for set in &snapshot.replica_sets {
            let owner = set.metadata.owner().filter(|owner| owner.kind == "Deployment");
            match owner
                .and_then(|owner| self.find_workload(WorkloadKind::Deployment, set.metadata.namespace(), owner.name))
            {
                Some(deployment) => owned.push((deployment, set)),
                None => add(self, WorkloadKind::ReplicaSet, set),
            }
        }
        owned.sort_by_key(|(_, set)| {
            let revision = set.metadata.annotations().revision.and_then(|revision| revision.parse::<u64>().ok());
            (revision, set.spec.replicas != Some(0), set.metadata.creation_timestamp)
        });
        for &(workload, set) in &owned {
            let lineage = Lineage { workload, selector: set.spec.selector.as_ref() };
            lineages.insert((set.metadata.namespace(), "ReplicaSet".into(), set.metadata.sym()), lineage);
        }
        (lineages, owned)
    }

    /// Makes up the owner if the snapshot lacks it. A ReplicaSet's name tells that of its Deployment.
    fn lineage<'a>(&mut self, pod: &objects::Pod, lineages: &mut Lineages<'a>) -> Option<Lineage<'a>> {
        let (namespace, owner) = (pod.metadata.namespace(), pod.metadata.owner().filter(|owner| owner.kind != "Node")?);
        let lineage = lineages.entry((namespace, owner.kind, owner.name)).or_insert_with(|| {
            let (kind, name) = match pod.metadata.deployment_name() {
                Some(deployment) => (WorkloadKind::Deployment, Sym::new(deployment)),
                None => (WorkloadKind::named(owner.kind), owner.name),
            };
            let made_up = Workload::new(kind, namespace, name);
            let workload = self.find_workload(kind, namespace, name).unwrap_or_else(|| self.add_workload(made_up));
            Lineage { workload, selector: None }
        });
        Some(*lineage)
    }

    /// A pod as its object describes it, not yet in the cluster. `twin` is one made from the same template.
    pub fn pod_from(
        &mut self,
        object: &objects::Pod,
        owner_selector: Option<&LabelSelector>,
        twin: Option<&Pod>,
        now: Time,
    ) -> Pod {
        let objects::Pod { metadata, status, .. } = object;
        let (namespace, node) =
            (metadata.namespace(), object.spec.node_name.non_empty().and_then(|name| self.find_node(name)));
        let (shape, pinned, claims) = match twin {
            Some(twin) => (twin.shape, twin.pinned, twin.claims.clone()),
            None => {
                let mut spec = PodSpec { node_name: Sym::default(), ..object.spec.clone() };
                let named = take_claims(&mut spec);
                let claims = self.claims_of(namespace, &metadata.name, &named, &spec);
                let mut blueprint = Blueprint::from_template(namespace, metadata, spec);
                (blueprint.owner, blueprint.owner_selector) = (metadata.owner().cloned(), owner_selector.cloned());
                let pinned = if blueprint.role() == Role::Daemon { self.unpin(&mut blueprint.spec) } else { None };
                (self.intern_shape(blueprint), pinned, claims)
            }
        };
        let shape = self.with_resize(shape, status);
        let has_ordinal = self.shapes[shape].has_stable_identity;
        let uid = if metadata.uid == Uid::default() {
            Uid(stir(fingerprint(&namespace), fingerprint(&metadata.name)), false)
        } else {
            metadata.uid
        };
        let created = metadata.creation_timestamp.unwrap_or(now);
        let mut pod = Pod::new(metadata.name.clone(), uid, shape, created);
        pod.phase = match (node, metadata.deletion_timestamp) {
            _ if object.is_finished() => Phase::Finished,
            (None, Some(_)) => Phase::Gone,
            (Some(_), Some(_)) => Phase::Terminating,
            (Some(_), None) if status.phase != "Pending" => Phase::Running,
            _ => Phase::Pending,
        };
        pod.ready_since = match Condition::find(&status.conditions, "Ready") {
            Some(ready) => ready.holds().then(|| ready.last_transition_time.unwrap_or(created)),
            None => (pod.phase == Phase::Running).then_some(created),
        };
        (pod.node, pod.pinned, pod.claims, pod.started) = (node, pinned, claims, status.start_time);
        pod.restarts = status.container_statuses.iter().map(|status| status.restart_count).max().unwrap_or(0);
        pod.ordinal = metadata
            .name
            .rsplit('-')
            .next()
            .filter(|_| has_ordinal)
            .and_then(|last| last.parse::<u16>().ok())
            .map(u32::from);
        if pod.is_unbound() {
            pod.nominated = self.find_node(status.nominated_node_name);
            let tried = Condition::find(&status.conditions, "PodScheduled")
                .is_some_and(|scheduled| scheduled.reason == "Unschedulable");
            let waits_on_lost_node = pod.nominated.is_none() && !status.nominated_node_name.is_empty();
            // A manifest has no status; it is put to Karpenter as if no node had taken it.
            pod.unschedulable = (tried || status.phase.is_empty()) && !waits_on_lost_node;
        }
        pod
    }

    /// The claims that a pod names, then those of its ephemeral volumes.
    pub fn claims_of(&mut self, namespace: Sym, pod: &str, named: &[Sym], spec: &PodSpec) -> List<ClaimId> {
        let ephemeral = spec.volumes.iter().filter(|volume| volume.ephemeral.is_some());
        let names = named.iter().copied().chain(ephemeral.map(|volume| Sym::new(&format!("{pod}-{}", volume.name))));
        names.map(|name| self.storage.claim_id(namespace, name)).collect()
    }

    /// Takes out the term that ties a DaemonSet's pod to its node, so that all its pods share a shape.
    fn unpin(&self, spec: &mut PodSpec) -> Option<crate::cluster::NodeId> {
        let required = &mut spec.affinity.as_mut()?.node_affinity.as_mut()?.required;
        let [term] = &*required.as_ref()?.node_selector_terms else { return None };
        let ([], [field]) = (&*term.match_expressions, &*term.match_fields) else { return None };
        let node = self.find_node(*field.values.first().filter(|_| field.values.len() == 1)?)?;
        *required = None;
        Some(node)
    }

    fn guess_volumes(&mut self, id: PodId, snapshot: &Snapshot, notes: &mut BuildNotes) {
        let Some(node) = self.pods[id].node.filter(|_| self.pods[id].phase != Phase::Finished) else { return };
        for claim in self.pods[id].claims.clone() {
            let is_missing = match self.storage.claim(claim) {
                None => snapshot.claims.is_empty(),
                Some(claim) => {
                    claim.is_bound() && snapshot.volumes.is_empty() && self.storage.volume_of(claim).is_none()
                }
            };
            if is_missing {
                self.bind_claim(claim, None, Some(node));
                notes.guessed_claims.push(self.claim_name(claim));
            }
        }
    }
}
