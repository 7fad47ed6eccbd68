//! PodDisruptionBudgets, and the eviction API that obeys them.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/disruption/disruption.go and
//! pkg/registry/core/pod/storage/eviction.go.

use smallvec::SmallVec;

use super::mutate::{adjust, host_of};
use super::pdb_count::Members;
use super::{Cluster, PdbFault, PdbId, PdbWitness, Phase, Pod, PodId, PodOwner, Query, Role, SelectionId, ShapeId};
use crate::objects::{self, PdbSpec, PdbStatus, Portion, Sym};

#[derive(Clone, Debug)]
pub struct Pdb {
    pub namespace: Sym,
    pub name: Sym,
    pub spec: PdbSpec,
    pub selection: SelectionId,
    /// The snapshot's status.
    pub recorded: Option<PdbStatus>,
    /// That status holds until time moves.
    pub(super) is_recorded_current: bool,
    pub witness: PdbWitness,
    pub deleted: bool,
    pub(super) healthy: u32,
    pub(super) members: SmallVec<[Members; 1]>,
}

/// A budget's status, and what pins it at 0.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub disruptions_allowed: u32,
    pub current_healthy: u32,
    pub desired_healthy: u32,
    pub fault: Option<PdbFault>,
}

/// Why the API server refuses an eviction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PdbRefusal {
    Exhausted(PdbId),
    Overlapping(PdbId, PdbId),
}

impl Pdb {
    pub(super) fn count(&mut self, pod: &Pod, role: Role, sign: i32) {
        adjust(&mut self.healthy, sign * i32::from(pod.is_ready()));
        let owner = PodOwner::of(pod, role);
        let at = self.members.binary_search_by_key(&owner, |members| members.owner).unwrap_or_else(|at| {
            self.members.insert(at, Members { owner, live: 0, finished: 0 });
            at
        });
        let members = &mut self.members[at];
        adjust(if pod.phase == Phase::Finished { &mut members.finished } else { &mut members.live }, sign);
        if members.live + members.finished == 0 {
            self.members.remove(at);
        }
    }

    pub fn guards_live_pods(&self) -> bool {
        self.members.iter().any(|members| members.live > 0)
    }

    pub fn desired_healthy(&self, expected: u32) -> u32 {
        match (self.spec.max_unavailable, self.spec.min_available) {
            (Some(unavailable), _) => expected.saturating_sub(unavailable.rounded_up(expected)),
            (None, Some(available)) => available.rounded_up(expected),
            (None, None) => 0,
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
        let selection = self.select(Query::within(namespace, object.spec.selector.as_ref()));
        // Other terms for the same pods meet the same owners.
        let mut earlier = self.topology.selections[selection].pdbs.iter().map(|&id| self.pdbs[id].witness);
        let witness = earlier.next().unwrap_or_default();
        self.delete_pdb(namespace, name);
        let mut pdb = Pdb {
            namespace,
            name,
            spec: object.spec.clone(),
            selection,
            recorded: object.status.clone(),
            is_recorded_current: true,
            witness,
            deleted: false,
            healthy: 0,
            members: SmallVec::new(),
        };
        for (id, pod) in self.pods.iter() {
            if pod.phase != Phase::Gone && self.topology.selects(selection, pod.shape) {
                pdb.count(pod, self.shapes[pod.shape].role, 1);
                if let Some(budgeted) = host_of(pod).map(|node| &mut self.nodes[node].allocated.budgeted) {
                    budgeted.extend((!budgeted.contains(&id)).then_some(id));
                }
            }
        }
        let id = self.pdbs.push(pdb);
        self.pdb_ids.insert((namespace, name), id);
        self.topology.selections[selection].pdbs.push(id);
        self.reconfigured();
    }

    pub fn delete_pdb(&mut self, namespace: Sym, name: Sym) -> bool {
        let Some(id) = self.pdb_ids.remove(&(namespace, name)) else { return false };
        self.pdbs[id].deleted = true;
        self.topology.selections[self.pdbs[id].selection].pdbs.retain(|&other| other != id);
        self.reconfigured();
        true
    }

    /// From now on every status follows the pods.
    pub fn forget_recorded_pdb_status(&mut self) {
        self.pdbs.values_mut().for_each(|pdb| pdb.is_recorded_current = false);
        self.reconfigured();
    }

    pub fn pdbs_of(&self, shape: ShapeId) -> impl Iterator<Item = PdbId> + '_ {
        self.topology.selecting(shape).iter().flat_map(|&selection| &self.topology.selections[selection].pdbs).copied()
    }

    pub fn pdb_status(&self, id: PdbId) -> Allowance {
        let pdb = &self.pdbs[id];
        let expected = self.expected_pods(pdb);
        let (disruptions_allowed, current_healthy, desired_healthy) = match (&pdb.recorded, expected) {
            (Some(status), _) if pdb.is_recorded_current => {
                (status.disruptions_allowed, status.current_healthy, status.desired_healthy)
            }
            (_, Ok(expected)) => {
                let desired = pdb.desired_healthy(expected);
                (pdb.healthy.saturating_sub(desired), pdb.healthy, desired)
            }
            // A sync that fails leaves the counts as they were.
            (Some(status), Err(PdbFault::NoScale(_) | PdbFault::SyncFailed)) => {
                (0, status.current_healthy, status.desired_healthy)
            }
            (_, Err(_)) => (0, pdb.healthy, 0),
        };
        Allowance { disruptions_allowed, current_healthy, desired_healthy, fault: expected.err() }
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
