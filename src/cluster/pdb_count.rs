//! How many pods a PodDisruptionBudget expects, or why the disruption controller cannot tell.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/disruption/disruption.go.

use super::{Cluster, Pdb, PdbId, Pod, Role, Workload, WorkloadId, WorkloadKind};
use crate::objects::{Condition, PdbSpec, PdbStatus, Portion};

const SYNC_FAILED: &str = "SyncFailed";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodOwner {
    Nobody,
    /// Of a static pod.
    Node,
    Workload(WorkloadId),
}

/// The selected pods of one owner.
#[derive(Clone, Copy, Debug)]
pub(super) struct Members {
    pub owner: PodOwner,
    pub live: u32,
    pub finished: u32,
}

/// Why a budget allows nothing, however healthy its pods are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PdbFault {
    NoTerms,
    /// No selected pod has an owner that wants any replicas.
    ExpectsNone,
    /// The owner of a selected pod has no scale, or does not exist.
    NoScale(PodOwner),
    /// The snapshot's status says so, and none of its pods explains it.
    SyncFailed,
}

/// What the snapshot's status tells of owners and pods that the snapshot lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PdbWitness {
    #[default]
    Silent,
    /// The missing owners have a scale, and want so many replicas more than they have pods.
    Counted(i64),
    OwnerLacksScale,
    FailsForUnseenPod,
}

impl PodOwner {
    pub fn of(pod: &Pod, role: Role) -> Self {
        match pod.workload {
            Some(id) => Self::Workload(id),
            None if role == Role::Static => Self::Node,
            None => Self::Nobody,
        }
    }
}

impl PdbSpec {
    /// Only a whole `minAvailable` does without the owners' replicas.
    pub fn needs_scale(&self) -> bool {
        self.max_unavailable.is_some() || matches!(self.min_available, Some(Portion::Percent(_)))
    }
}

impl Workload {
    /// Whether only a budget's status can tell that it exists and has a scale.
    pub fn is_scale_unseen(&self) -> bool {
        self.object.is_none() && self.kind.has_replicas() && self.kind != WorkloadKind::Demand
    }

    /// Its replicas, as the disruption controller finds them.
    pub fn scale(&self, witness: PdbWitness) -> Option<u32> {
        let has_scale = match witness {
            _ if !self.is_scale_unseen() => self.kind.has_replicas(),
            PdbWitness::OwnerLacksScale => false,
            PdbWitness::Counted(_) => true,
            PdbWitness::Silent | PdbWitness::FailsForUnseenPod => !self.kind.is_batch(),
        };
        (has_scale && !self.deleted).then_some(self.replicas)
    }
}

impl Cluster {
    /// The garbage collector takes the finished pods of a deleted owner.
    fn members_of<'a>(&'a self, pdb: &'a Pdb) -> impl Iterator<Item = &'a Members> {
        let is_deleted = |owner| matches!(owner, PodOwner::Workload(id) if self.workloads[id].deleted);
        pdb.members.iter().filter(move |members| members.live > 0 || !is_deleted(members.owner))
    }

    pub fn unseen_owners<'a>(&'a self, pdb: &'a Pdb) -> impl Iterator<Item = WorkloadId> {
        self.members_of(pdb).filter_map(|members| match members.owner {
            PodOwner::Workload(id) if self.workloads[id].is_scale_unseen() => Some(id),
            _ => None,
        })
    }

    /// The controller's `expectedPods`, if it is above 0.
    pub fn expected_pods(&self, pdb: &Pdb) -> Result<u32, PdbFault> {
        if !pdb.spec.needs_scale() {
            pdb.spec.min_available.ok_or(PdbFault::NoTerms)?;
            return Ok(self.members_of(pdb).map(|members| members.live + members.finished).sum());
        }
        let mut expected = 0;
        for &Members { owner, .. } in self.members_of(pdb) {
            let scale = match owner {
                PodOwner::Nobody => Some(0),
                PodOwner::Node => None,
                PodOwner::Workload(id) => self.workloads[id].scale(pdb.witness),
            };
            expected += i64::from(scale.ok_or(PdbFault::NoScale(owner))?);
        }
        match pdb.witness {
            PdbWitness::FailsForUnseenPod => return Err(PdbFault::SyncFailed),
            PdbWitness::Counted(more) if self.unseen_owners(pdb).next().is_some() => expected += more,
            _ => {}
        }
        if expected > 0 { Ok(u32::try_from(expected).unwrap_or(u32::MAX)) } else { Err(PdbFault::ExpectsNone) }
    }

    /// How many of a budget's pods are healthy when all is well.
    pub fn most_healthy(&self, pdb: &Pdb) -> u32 {
        let of = |members: &Members| match members.owner {
            PodOwner::Workload(id) => self.workloads[id].desired().unwrap_or(members.live),
            PodOwner::Nobody | PodOwner::Node => members.live,
        };
        let unseen = if let PdbWitness::Counted(more) = pdb.witness { more } else { 0 };
        let most = self.members_of(pdb).map(|members| i64::from(of(members))).sum::<i64>() + unseen;
        most.clamp(0, u32::MAX.into()) as u32
    }

    /// Once the snapshot's pods are in.
    pub(super) fn hear_pdb_witnesses(&mut self) {
        for id in self.pdbs.ids() {
            self.pdbs[id].witness = self.witness_of(&self.pdbs[id]);
        }
    }

    fn witness_of(&self, pdb: &Pdb) -> PdbWitness {
        let Some(status) = pdb.recorded.as_ref().filter(|_| pdb.spec.needs_scale()) else { return PdbWitness::Silent };
        let owners = Vec::from_iter(self.unseen_owners(pdb));
        // Before conditions, a sync that had never succeeded showed only as a count of 0.
        let is_custom = |&id: &WorkloadId| !self.workloads[id].kind.is_built_in();
        let has_failed = match Condition::find(&status.conditions, "DisruptionAllowed") {
            Some(condition) => condition.reason == SYNC_FAILED,
            None => status.expected_pods == Some(0) && owners.iter().any(is_custom),
        };
        if has_failed {
            return match self.expected_pods(pdb) {
                Err(PdbFault::NoScale(_)) => PdbWitness::Silent,
                _ if owners.is_empty() => PdbWitness::FailsForUnseenPod,
                _ => PdbWitness::OwnerLacksScale,
            };
        }
        let counted = self.expected_pods(&Pdb { witness: PdbWitness::Counted(0), ..pdb.clone() });
        match status.expected_pods {
            Some(expected) if expected > 0 && !owners.is_empty() => match counted {
                Ok(counted) => PdbWitness::Counted(i64::from(expected) - i64::from(counted)),
                Err(_) => PdbWitness::Counted(0),
            },
            _ => PdbWitness::Silent,
        }
    }

    /// The status to save, where the other objects do not tell it.
    pub fn status_as_witness(&self, id: PdbId) -> Option<PdbStatus> {
        let (pdb, allowance) = (&self.pdbs[id], self.pdb_status(id));
        let has_failed = matches!(allowance.fault, Some(PdbFault::NoScale(_) | PdbFault::SyncFailed));
        let reason = match allowance.disruptions_allowed {
            _ if has_failed => SYNC_FAILED,
            0 => "InsufficientPods",
            _ => "SufficientPods",
        };
        let allows = Condition::new("DisruptionAllowed", allowance.disruptions_allowed > 0, None);
        (pdb.witness != PdbWitness::Silent || has_failed).then(|| PdbStatus {
            disruptions_allowed: allowance.disruptions_allowed,
            current_healthy: allowance.current_healthy,
            desired_healthy: allowance.desired_healthy,
            expected_pods: self.expected_pods(pdb).ok(),
            conditions: [Condition { reason: reason.into(), ..allows }].into(),
        })
    }
}
