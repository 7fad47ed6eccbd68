//! The NodeClaims that a pass plans, each with its requirements, requests and the instance types that remain.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/nodeclaim.go`.

use super::daemon_overhead::DaemonGroups;
use super::scheduler::{PodAttempt, SchedulingPass};
use super::templates::NodeClaimTemplate;
use super::topology::TopologyNode;
use super::{Destination, Refusal};
use crate::cluster::{Catalog, HostPort, PodId, PoolId, Requirement, Requirements, Resources, TypeSet};
use crate::controllers::karpenter::MinValuesPolicy;
use crate::objects::{Sym, Taint, keys};

#[derive(Clone, Debug)]
pub struct PlannedNodeClaim {
    pub pool: PoolId,
    pub requirements: Requirements,
    pub types: TypeSet,
    /// These include the requests of the DaemonSets that count against all its types.
    pub requests: Resources,
    pub pods: Vec<PodId>,
    ports: Vec<HostPort>,
    daemon_groups: DaemonGroups,
}

/// A planned node's place in the order in which they are tried.
#[derive(Clone, Copy)]
pub struct NodeClaimSlot {
    index: u32,
    pods: u32,
    /// The last size of pod for which none of its types had room.
    too_small_for: Option<u32>,
}

/// What is left of a NodeClaim's choices with one more pod.
struct Fit {
    /// `None` if they stay as they are.
    requirements: Option<Requirements>,
    types: TypeSet,
}

/// A NodeClaim's requirements as they would be with one more pod.
struct NodeClaimDraft<'a> {
    index: usize,
    taints: &'a [Taint],
    requirements: Requirements,
}

impl TopologyNode for NodeClaimDraft<'_> {
    fn destination(&self) -> Destination {
        Destination::NewNodeClaim(self.index)
    }

    fn taints(&self) -> impl Iterator<Item = &Taint> {
        self.taints.iter()
    }

    fn meets(&self, wanted: &Requirements) -> bool {
        self.requirements.conflict(wanted, |_| false).is_none()
    }

    fn domains(&self, key: Sym) -> Requirement {
        self.requirements.get(key).cloned().unwrap_or(Requirement::ANY)
    }
}

impl NodeClaimDraft<'_> {
    fn narrow(&mut self, catalog: &Catalog, key: Sym, wanted: &Requirement) -> Result<(), Sym> {
        if !self.requirements.can_meet(key, wanted, |key| catalog.is_well_known(key)) {
            return Err(key);
        }
        self.requirements.narrow(key, wanted);
        Ok(())
    }

    fn narrow_all(&mut self, catalog: &Catalog, wanted: &Requirements) -> Result<(), Sym> {
        wanted.iter().try_for_each(|(key, requirement)| self.narrow(catalog, key, requirement))
    }
}

pub fn check_min_values(catalog: &Catalog, requirements: &Requirements, types: &TypeSet) -> Result<(), Refusal> {
    for (key, requirement) in requirements.iter().filter(|entry| entry.1.min_values > 0) {
        let (needed, found) = (requirement.min_values, catalog.distinct_values(types, key));
        if found < needed {
            return Err(Refusal::MinValues { key, needed, found });
        }
    }
    Ok(())
}

impl SchedulingPass<'_> {
    /// Nodes with fewer pods are tried first. One that gains a pod goes to the front of those with as many.
    pub(super) fn place_on_planned(&mut self, attempt: &PodAttempt) -> Option<usize> {
        for at in 0..self.slots.len() {
            let NodeClaimSlot { index, pods, too_small_for } = self.slots[at];
            if too_small_for == Some(attempt.size) && !self.cluster.plain {
                continue;
            }
            let (index, node) = (index as usize, &self.planned[index as usize]);
            if !self.cluster.plain && self.check_hosts(Destination::NewNodeClaim(index), attempt).is_err() {
                continue;
            }
            let types = self.holding(node, attempt);
            if types.is_empty() {
                self.slots[at].too_small_for = Some(attempt.size);
            } else if let Ok(fit) = self.fit(index, node, types, attempt) {
                self.commit(index, fit, attempt);
                self.slots[at].pods += 1;
                let last_with_fewer = at + self.slots[at + 1..].partition_point(|slot| slot.pods <= pods);
                self.slots[at..=last_with_fewer].rotate_left(1);
                return Some(index);
            }
        }
        None
    }

    /// The error says why each pool refuses.
    pub(super) fn place_on_new(&mut self, attempt: &PodAttempt) -> Result<usize, Vec<(PoolId, Refusal)>> {
        let (index, mut refusals) = (self.planned.len(), Vec::new());
        for (at, template) in self.provisioner.templates.usable.iter().enumerate() {
            let tried = self
                .start(at, template)
                .and_then(|node| Ok((self.fit(index, &node, self.holding(&node, attempt), attempt)?, node)));
            match tried {
                Ok((fit, node)) => {
                    self.charge(at, &fit.types);
                    self.planned.push(node);
                    self.commit(index, fit, attempt);
                    let slot = NodeClaimSlot { index: index as u32, pods: 1, too_small_for: None };
                    self.slots.insert(self.slots.partition_point(|other| other.pods <= 1), slot);
                    return Ok(index);
                }
                Err(refusal) => refusals.push((template.pool, refusal)),
            }
        }
        Err(refusals)
    }

    /// An empty node of a pool, with the types that its limits leave room for.
    fn start(&self, at: usize, template: &NodeClaimTemplate) -> Result<PlannedNodeClaim, Refusal> {
        let mut types = template.types.clone();
        for &(resource, left) in &self.headroom[at] {
            if resource == *keys::NODES && left <= 0 {
                return Err(Refusal::Limit(resource));
            }
            if template.largest.get(resource) > left {
                types = types
                    .filtered(|kind| self.cluster.catalog_of(template.pool).types[kind].capacity.get(resource) <= left);
            }
            if types.is_empty() {
                return Err(Refusal::Limit(resource));
            }
        }
        let NodeClaimTemplate { pool, requirements, daemon_requests, daemon_ports, daemon_groups, .. } = template;
        let (requests, ports) = (daemon_requests.clone(), daemon_ports.clone());
        Ok(PlannedNodeClaim {
            pool: *pool,
            requirements: requirements.clone(),
            types,
            requests,
            pods: Vec::new(),
            ports,
            daemon_groups: daemon_groups.clone(),
        })
    }

    /// A new node is charged as the largest that it may yet become.
    fn charge(&mut self, at: usize, types: &TypeSet) {
        let catalog = self.cluster.catalog_of(self.provisioner.templates.usable[at].pool);
        for (resource, left) in &mut self.headroom[at] {
            *left -= types.iter().map(|kind| catalog.types[kind].capacity.get(*resource)).max().unwrap_or(0);
        }
    }

    fn holding(&self, node: &PlannedNodeClaim, attempt: &PodAttempt) -> TypeSet {
        let mut types = node.types.clone();
        let requests = node.requests.plus(&attempt.shape.requests);
        node.daemon_groups.keep_holding(self.cluster.catalog_of(node.pool), &mut types, &requests);
        types
    }

    /// `roomy` are the node's types that have room for the pod.
    fn fit(
        &self,
        index: usize,
        node: &PlannedNodeClaim,
        mut roomy: TypeSet,
        attempt: &PodAttempt,
    ) -> Result<Fit, Refusal> {
        let (catalog, taints) = (self.cluster.catalog_of(node.pool), self.cluster.pools[node.pool].taints());
        if let Some(taint) = taints.iter().find(|taint| !taint.is_tolerated_by(&attempt.constraints.tolerations)) {
            return Err(Refusal::Taint(*taint));
        }
        if let Some(port) = HostPort::first_clash(&attempt.shape.ports, &node.ports) {
            return Err(Refusal::Port(port));
        }
        node.daemon_groups.keep_free(&mut roomy, &attempt.shape.ports).map_err(Refusal::Port)?;
        if let Some(key) =
            node.requirements.conflict(&attempt.constraints.requirements, |key| catalog.is_well_known(key))
        {
            return Err(Refusal::Requirement(key));
        }
        self.check_hosts(Destination::NewNodeClaim(index), attempt)?;
        if !self.may_narrow(attempt)
            && !roomy.is_empty()
            && check_min_values(catalog, &node.requirements, &roomy).is_ok()
        {
            return Ok(Fit { requirements: None, types: roomy });
        }
        attempt.with_each_volume(|volume| {
            let mut draft = NodeClaimDraft { index, taints, requirements: node.requirements.clone() };
            draft.requirements.narrow_all(&attempt.constraints.requirements);
            draft.narrow_all(catalog, volume).map_err(Refusal::Volume)?;
            for (group, domains) in self.choose_domains(&draft, attempt)? {
                draft.narrow(catalog, group.key, &domains).map_err(|key| Refusal::Topology(group.kind, key))?;
            }
            let types = self.types_for(node, &mut draft.requirements, roomy.clone(), attempt)?;
            Ok(Fit { requirements: Some(draft.requirements), types })
        })
    }

    fn types_for(
        &self,
        node: &PlannedNodeClaim,
        requirements: &mut Requirements,
        mut types: TypeSet,
        attempt: &PodAttempt,
    ) -> Result<TypeSet, Refusal> {
        let catalog = self.cluster.catalog_of(node.pool);
        if types.is_empty() {
            return Err(self.why_too_small(node, attempt));
        }
        let mut narrowed = false;
        for (key, requirement) in
            requirements.iter().filter(|&(key, now)| self.cluster.plain || node.requirements.get(key) != Some(now))
        {
            catalog.keep_meeting(&mut types, key, requirement);
            narrowed = true;
            if types.is_empty() {
                return Err(Refusal::NoTypeWith(key));
            }
        }
        if narrowed {
            catalog.keep_offered(&mut types, requirements);
            if types.is_empty() {
                return Err(Refusal::NoOffering);
            }
        }
        let lenient =
            node.pods.is_empty() && self.provisioner.settings.min_values_policy == MinValuesPolicy::BestEffort;
        loop {
            match check_min_values(catalog, requirements, &types) {
                Err(Refusal::MinValues { key, found, .. }) if lenient => requirements.lower_min_values(key, found),
                outcome => return outcome.map(|()| types),
            }
        }
    }

    fn why_too_small(&self, node: &PlannedNodeClaim, attempt: &PodAttempt) -> Refusal {
        let catalog = self.cluster.catalog_of(node.pool);
        let total = node.requests.plus(&attempt.shape.requests);
        let of_pool = self.provisioner.templates.usable.iter().position(|template| template.pool == node.pool);
        let unlimited = of_pool.map(|at| {
            (at, PlannedNodeClaim { types: self.provisioner.templates.usable[at].types.clone(), ..node.clone() })
        });
        if let Some((at, unlimited)) = unlimited.filter(|(_, unlimited)| !self.holding(unlimited, attempt).is_empty()) {
            let smallest = |resource| {
                self.holding(&unlimited, attempt).iter().map(|kind| catalog.types[kind].capacity.get(resource)).min()
            };
            let exceeded = self.headroom[at].iter().find(|&&(resource, left)| smallest(resource) > Some(left));
            return Refusal::Limit(exceeded.or(self.headroom[at].first()).map_or(*keys::CPU, |limit| limit.0));
        }
        let no_type_has = |&(name, amount): &(Sym, i64)| {
            node.types.iter().all(|kind| catalog.types[kind].allocatable.get(name) < amount)
        };
        Refusal::TooLarge(total.scarcest_first().find(no_type_has).map(|lacking| lacking.0))
    }

    fn commit(&mut self, index: usize, Fit { requirements, types }: Fit, attempt: &PodAttempt) {
        let node = &mut self.planned[index];
        let requirements = requirements.unwrap_or_else(|| std::mem::take(&mut node.requirements));
        let draft = NodeClaimDraft { index, taints: self.cluster.pools[node.pool].taints(), requirements };
        self.groups.record(attempt.shape_id, &draft);
        (node.requirements, node.types) = (draft.requirements, types);
        node.requests += &attempt.shape.requests;
        node.ports.extend(&attempt.shape.ports);
        node.pods.push(attempt.pod);
    }
}
