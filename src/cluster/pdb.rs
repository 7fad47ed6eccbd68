//! PodDisruptionBudgets, and the eviction API that obeys them.

use smallvec::SmallVec;

use super::mutate::adjust;
use super::{Cluster, PdbId, Phase, Pod, PodId, Query, SelectionId, ShapeId, WorkloadId};
use crate::objects::{self, PdbSpec, PdbStatus, Portion, Sym};

#[derive(Clone, Debug)]
pub struct Pdb {
    pub namespace: Sym,
    pub name: Sym,
    pub spec: PdbSpec,
    pub selection: SelectionId,
    /// The snapshot's status, which holds until time moves.
    pub recorded: Option<PdbStatus>,
    pub deleted: bool,
    healthy: u32,
    /// The selected pods, by owner.
    members: SmallVec<[(Option<WorkloadId>, i32); 1]>,
}

/// Why the API server refuses an eviction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PdbRefusal {
    Exhausted(PdbId),
    Overlapping(PdbId, PdbId),
}

impl Pdb {
    pub(super) fn count(&mut self, pod: &Pod, sign: i32) {
        adjust(&mut self.healthy, sign * i32::from(pod.is_ready()));
        match self.members.iter().position(|member| member.0 == pod.workload) {
            Some(at) if self.members[at].1 + sign == 0 => drop(self.members.remove(at)),
            Some(at) => self.members[at].1 += sign,
            None => self.members.push((pod.workload, sign)),
        }
    }

    pub fn always_allows_unhealthy(&self) -> bool {
        self.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
    }

    /// Whether its spec rules out every eviction, however healthy its pods are.
    pub fn forbids_all(&self) -> bool {
        matches!(self.spec.max_unavailable, Some(Portion::Count(0) | Portion::Percent(0)))
            || self.spec.min_available == Some(Portion::Percent(100))
    }
}

impl Cluster {
    pub fn put_pdb(&mut self, object: &objects::Pdb) {
        let (namespace, name) = (object.metadata.namespace(), object.metadata.sym());
        self.delete_pdb(namespace, name);
        let selection = self.select(Query::within(namespace, object.spec.selector.as_ref()));
        let (spec, recorded) = (object.spec.clone(), object.status);
        let mut pdb =
            Pdb { namespace, name, spec, selection, recorded, deleted: false, healthy: 0, members: SmallVec::new() };
        let counted = self.pods.values().filter(|pod| !matches!(pod.phase, Phase::Finished | Phase::Gone));
        counted.filter(|pod| self.topology.selects(selection, pod.shape)).for_each(|pod| pdb.count(pod, 1));
        let id = self.pdbs.push(pdb);
        self.topology.selections[selection].pdbs.push(id);
        self.reconfigured();
    }

    pub fn delete_pdb(&mut self, namespace: Sym, name: Sym) -> bool {
        let is_it = |pdb: &Pdb| !pdb.deleted && (pdb.namespace, pdb.name) == (namespace, name);
        let Some(id) = self.pdbs.ids().find(|&id| is_it(&self.pdbs[id])) else { return false };
        self.pdbs[id].deleted = true;
        self.topology.selections[self.pdbs[id].selection].pdbs.retain(|&other| other != id);
        self.reconfigured();
        true
    }

    /// From now on every status follows the pods.
    pub fn forget_recorded_pdb_status(&mut self) {
        self.pdbs.values_mut().for_each(|pdb| pdb.recorded = None);
        self.reconfigured();
    }

    pub fn pdbs_of(&self, shape: ShapeId) -> impl Iterator<Item = PdbId> + '_ {
        self.topology.selecting(shape).iter().flat_map(|&selection| &self.topology.selections[selection].pdbs).copied()
    }

    pub fn pdb_status(&self, id: PdbId) -> PdbStatus {
        let pdb = &self.pdbs[id];
        if let Some(recorded) = pdb.recorded {
            return recorded;
        }
        let desired_healthy = self.wanted_by(pdb).1;
        let current_healthy = pdb.healthy;
        PdbStatus {
            disruptions_allowed: current_healthy.saturating_sub(desired_healthy),
            current_healthy,
            desired_healthy,
        }
    }

    /// How many pods a budget expects, and how many of them it wants healthy.
    pub fn wanted_by(&self, pdb: &Pdb) -> (u32, u32) {
        let replicas = |&(owner, pods): &(Option<WorkloadId>, i32)| {
            owner.and_then(|owner| self.workloads[owner].desired()).unwrap_or(pods as u32)
        };
        let expected = pdb.members.iter().map(replicas).fold(0, u32::saturating_add);
        let healthy = match (pdb.spec.max_unavailable, pdb.spec.min_available) {
            (Some(unavailable), _) => expected.saturating_sub(unavailable.rounded_up(expected)),
            (None, Some(available)) => available.rounded_up(expected),
            (None, None) => 0,
        };
        (expected, healthy)
    }

    /// The API server's answer to an eviction: the budget that it would use one of, if any.
    /// `spent` tells how many of a budget's disruptions are used and not yet seen in the cluster.
    pub fn may_evict(&self, id: PodId, spent: impl Fn(PdbId) -> u32) -> Result<Option<PdbId>, PdbRefusal> {
        let pod = &self.pods[id];
        let mut budgets = self.pdbs_of(pod.shape).filter(|_| pod.phase == Phase::Running);
        let pdb = match (budgets.next(), budgets.next()) {
            (None, _) => return Ok(None),
            (Some(one), Some(other)) => return Err(PdbRefusal::Overlapping(one, other)),
            (Some(pdb), None) => pdb,
        };
        let status = self.pdb_status(pdb);
        let is_whole = status.current_healthy >= status.desired_healthy && status.desired_healthy > 0;
        if !pod.is_ready() && (is_whole || self.pdbs[pdb].always_allows_unhealthy()) {
            Ok(None)
        } else if status.disruptions_allowed > spent(pdb) {
            Ok(Some(pdb))
        } else {
            Err(PdbRefusal::Exhausted(pdb))
        }
    }
}
