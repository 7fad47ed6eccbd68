//! Makes the pods that workloads ask for, as the API server does: each gets its name, uid and claims, or is refused.

use std::fmt;

use super::World;
use crate::cluster::{Blueprint, DemandId, JobPod, Limit, NodeId, Pod, PodId, ShapeId, WorkloadId};
use crate::controllers::dice::Purpose;
use crate::controllers::workloads::PodAction;
use crate::diagnostics::Code;
use crate::objects::{Name, Sym, Uid, fingerprint, keys, stir};
use crate::sim::journal::PodCause;
use crate::sim::notice::Notice;

/// Five characters, from the alphabet that Kubernetes makes names of.
pub(super) fn suffix(chance: u64) -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let base = ALPHABET.len() as u64;
    (0..5).map(|place| char::from(ALPHABET[(chance / base.pow(place) % base) as usize])).collect()
}

/// Where a new pod differs from its workload's template.
#[derive(Default)]
pub struct NewPod {
    pub name: Option<Name>,
    pub shape: Option<ShapeId>,
    pub revision: Option<u32>,
    pub ordinal: Option<u32>,
    pub demand: Option<DemandId>,
    pub job: Option<JobPod>,
    pub pinned: Option<NodeId>,
    /// The claims of the pod that it replaces.
    pub claims: Option<Vec<Sym>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CreateError {
    NoTemplate,
    Refused(Limit),
}

impl fmt::Display for CreateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoTemplate => f.write_str("the snapshot has neither its template nor a live pod to copy"),
            Self::Refused(limit) => write!(f, "{limit} refuses it"),
        }
    }
}

impl World {
    /// Carries out what a workload's controller has decided.
    pub fn perform(&mut self, workload: WorkloadId, action: PodAction) {
        let new = match action {
            PodAction::ScaleDown(pod) => return self.stop_pod(pod, PodCause::ScaledDown),
            PodAction::Retire(pod) => return self.stop_pod(pod, PodCause::RolledOut),
            PodAction::Create => NewPod::default(),
            PodAction::CreateOrdinal(ordinal) => NewPod { ordinal: Some(ordinal), ..NewPod::default() },
            PodAction::CreateFrom { revision, ordinal } => {
                NewPod { revision: Some(revision), ordinal, ..NewPod::default() }
            }
            PodAction::CreateOn(node) => NewPod { pinned: Some(node), ..NewPod::default() },
            PodAction::Recreate(lost) => self.copy_of(lost),
        };
        self.create_pod_or_warn(workload, new);
    }

    fn copy_of(&mut self, lost: PodId) -> NewPod {
        let shape = self.cluster.without_resize(self.cluster.pods[lost].shape);
        let pod = &self.cluster.pods[lost];
        let claims = self.cluster.named_claims(pod).iter().map(|&claim| self.cluster.storage.claims[claim].name);
        NewPod {
            name: (pod.ordinal.is_some() || pod.demand.is_some()).then(|| pod.name.clone()),
            shape: Some(shape),
            revision: Some(pod.revision),
            ordinal: pod.ordinal,
            demand: pod.demand,
            job: None,
            pinned: None,
            claims: Some(claims.collect()),
        }
    }

    pub fn create_pod_or_warn(&mut self, workload: WorkloadId, new: NewPod) -> Option<PodId> {
        let created = self.create_pod(workload, new);
        if let Err(cause @ CreateError::NoTemplate) = created {
            let name = self.cluster.workloads[workload].full_name();
            self.warn(Code::PodNotCreated, format!("{name} could not make a pod: {cause}."));
        }
        created.ok()
    }

    fn admit(&mut self, id: WorkloadId, shape: ShapeId) -> Result<ShapeId, Limit> {
        let shape = self.cluster.with_default_limits(shape);
        let refusal = self.cluster.quotas.refusal(&self.cluster.shapes[shape]);
        if refusal != self.cluster.workloads[id].refusal {
            self.cluster.set_refusal(id, refusal);
        }
        let Some(limit) = refusal else { return Ok(shape) };
        self.hold_back(id, limit);
        self.notify(Notice::PodRefused(id));
        Err(limit)
    }

    pub fn create_pod(&mut self, id: WorkloadId, new: NewPod) -> Result<PodId, CreateError> {
        let NewPod { name, shape, revision, ordinal, demand, job, pinned, claims } = new;
        let workload = &self.cluster.workloads[id];
        let revision = revision.unwrap_or(workload.revision);
        let template = match workload.revisions.get(revision as usize) {
            Some(earlier) if revision != workload.revision => earlier.template.clone(),
            _ => workload.template.clone(),
        };
        let of_template = template.as_ref().map(|template| template.shape);
        let mut shape = shape.or(of_template).ok_or(CreateError::NoTemplate)?;
        // A trace tells of pods that the real cluster has admitted.
        if !workload.traced {
            shape = self.admit(id, shape).map_err(CreateError::Refused)?;
        }
        let workload = &self.cluster.workloads[id];
        let (namespace, count) = (workload.namespace, self.pods_created.entry(id));
        *count += 1;
        let identity = stir(fingerprint(&namespace) ^ fingerprint(&workload.name).rotate_left(1), *count);
        let uid = self.dice.draw(Purpose::PodIdentity, identity);
        let owner = self.cluster.shapes[shape].blueprint.owner.as_ref().map_or(workload.name, |owner| owner.name);
        let ending = || ordinal.map_or_else(|| suffix(uid), |ordinal| ordinal.to_string());
        let name = name.unwrap_or_else(|| compact_str::format_compact!("{owner}-{}", ending()));

        let named_claims = claims.unwrap_or_else(|| self.claims_for(id, template, ordinal));
        if let Some(ordinal) = ordinal {
            let mut blueprint = Blueprint::clone(&self.cluster.shapes[shape].blueprint);
            blueprint
                .labels
                .extend([(*keys::POD_NAME, Sym::new(&name)), (*keys::POD_INDEX, Sym::new(&ordinal.to_string()))]);
            shape = self.cluster.intern_shape(blueprint);
        }
        if self.cluster.workloads[id].is_on_fargate {
            shape = self.cluster.moved_to_fargate(shape);
        }
        let blueprint = self.cluster.shapes[shape].blueprint.clone();
        let claims = self.cluster.claims_of(namespace, &name, &named_claims, &blueprint.spec);
        let bare = Pod::new(name, Uid(uid, false), shape, self.now);
        Ok(self.add_pod(Pod { workload: Some(id), claims, revision, ordinal, demand, job, pinned, ..bare }))
    }
}
