//! One pass of Karpenter's scheduler: the order in which places are tried.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/scheduler.go`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::node_claim::{NodeClaimSlot, PlannedNodeClaim};
use super::preferences::PodConstraints;
use super::queue::{Queue, QueuedPod, Turn};
use super::scratch::{NodeIndex, Scratch};
use super::topology::{MatchingGroup, TopologyGroup, TopologyGroups, TopologyNode};
use super::{Destination, Packing, PackingRequest, PodError, Provisioner, Refusal, volumes};
use crate::cluster::{
    ClaimId, Cluster, Id, NodeId, PodId, Position, Requirement, Requirements, Resources, Shape, ShapeId, Stage,
};
use crate::objects::{Sym, keys};

type Headroom = SmallVec<[(Sym, i64); 2]>;

/// One pod at one step of its relaxation.
pub struct PodAttempt<'a> {
    pub pod: PodId,
    pub shape_id: ShapeId,
    pub shape: &'a Shape,
    pub size: u32,
    pub new_attachments: &'a [Sym],
    /// How far it is relaxed.
    pub step: usize,
    pub constraints: &'a PodConstraints,
    pub claims: &'a [ClaimId],
    pub volumes: &'a [Requirements],
    matching_groups: SmallVec<[MatchingGroup; 4]>,
}

impl PodAttempt<'_> {
    /// The outcome with the first volume alternative that works.
    pub fn with_each_volume<T>(
        &self,
        mut attempt: impl FnMut(&Requirements) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let Some((first, others)) = self.volumes.split_first() else { return attempt(&Requirements::default()) };
        others.iter().fold(attempt(first), |outcome, volume| outcome.or_else(|_| attempt(volume)))
    }
}

pub struct SchedulingPass<'a> {
    pub cluster: &'a Cluster,
    pub provisioner: &'a Provisioner,
    pub request: &'a PackingRequest<'a>,
    pub groups: TopologyGroups<'a>,
    pub nodes: &'a mut NodeIndex,
    /// By shape and step, the first node that has not refused such a pod for good.
    pub refusing_prefixes: FxHashMap<(ShapeId, usize), Position>,
    pub planned: Vec<PlannedNodeClaim>,
    pub slots: Vec<NodeClaimSlot>,
    /// What is left of the limits of each usable pool.
    pub headroom: SmallVec<[Headroom; 4]>,
}

/// Whether the first `count` pods alone make a trial fail. Only their topology groups have to be set up for that.
pub fn opening_fails(
    cluster: &Cluster,
    provisioner: &Provisioner,
    turns: &[Turn],
    count: usize,
    request: &PackingRequest,
    scratch: &mut Scratch,
) -> bool {
    let mut pass = SchedulingPass::new(cluster, provisioner, turns, count, request, scratch);
    let mut queue = Queue::new(cluster, provisioner.settings.rules(), &turns[..count]);
    while let Some(next) = queue.pop() {
        // A relaxed pod may share a group with a later pod, which would have counted from the beginning.
        let Ok(destination) = pass.place(&next, 1, &mut Packing::default()) else {
            return false;
        };
        if pass.dooms(next.turn, destination) || pass.planned.len() > request.most_new_nodes {
            return true;
        }
    }
    false
}

pub fn pack(
    cluster: &Cluster,
    provisioner: &Provisioner,
    turns: &[Turn],
    request: &PackingRequest,
    scratch: &mut Scratch,
) -> Packing {
    let mut queue = Queue::new(cluster, provisioner.settings.rules(), turns);
    let mut pass = SchedulingPass::new(cluster, provisioner, turns, turns.len(), request, scratch);
    let mut packing = Packing { placed: Vec::with_capacity(turns.len()), ..Packing::default() };
    // By shape, with how many pods had a place by then.
    let mut failures = FxHashMap::<ShapeId, (usize, PodError)>::default();
    while pass.planned.len() <= request.most_new_nodes
        && let Some(next) = queue.pop()
    {
        let pod = next.turn;
        let is_like_its_shape = !pod.has_claims && pod.node.is_none() && request.explains.is_none() && !cluster.plain;
        let known = failures.get(&pod.shape).filter(|(placed, _)| is_like_its_shape && *placed == packing.placed.len());
        let outcome = match known {
            Some((_, error)) => Err(error.clone()),
            None => pass.place(&next, usize::MAX, &mut packing).inspect_err(|error| {
                failures.extend(is_like_its_shape.then(|| (pod.shape, (packing.placed.len(), error.clone()))));
            }),
        };
        match outcome {
            Ok(destination) => {
                packing.placed.push((pod.pod, destination));
                if pass.dooms(pod, destination) {
                    break;
                }
            }
            Err(error) => queue.requeue(pod, error),
        }
    }
    packing.failed = queue.into_failures();
    packing.planned = pass.planned;
    packing
}

impl<'a> SchedulingPass<'a> {
    /// It will place the first `count` of the pods.
    fn new(
        cluster: &'a Cluster,
        provisioner: &'a Provisioner,
        turns: &'a [Turn],
        count: usize,
        request: &'a PackingRequest<'a>,
        scratch: &'a mut Scratch,
    ) -> Self {
        let headroom = provisioner.templates.usable.iter().map(|template| {
            let pool = &cluster.pools[template.pool];
            let removed = || {
                request
                    .without
                    .iter()
                    .map(|&node| &cluster.nodes[node])
                    .filter(|node| node.pool() == Some(template.pool))
            };
            let used = |name| match name == *keys::NODES {
                true => pool.totals.staying - removed().count() as i64,
                false => pool.totals.capacity.get(name) - removed().map(|node| node.capacity.get(name)).sum::<i64>(),
            };
            pool.object
                .spec
                .limits
                .iter()
                .map(|(name, limit)| (name, Resources::amount_of(name, limit) - used(name)))
                .collect()
        });
        let (groups, nodes) = scratch.emptied();
        request.without.iter().enumerate().for_each(|(at, node)| nodes.removed.push(node.index(), at));
        Self {
            cluster,
            provisioner,
            request,
            groups: TopologyGroups::new(cluster, provisioner, turns, count, request.without, groups),
            nodes,
            refusing_prefixes: FxHashMap::default(),
            planned: Vec::new(),
            slots: Vec::new(),
            headroom: headroom.collect(),
        }
    }

    pub fn is_removed(&self, node: NodeId) -> bool {
        self.nodes.removed.first(node.index()).is_some()
    }

    /// Whether the trial has failed with this placement, whatever becomes of the other pods.
    fn dooms(&self, turn: &Turn, destination: Destination) -> bool {
        let Some(ceiling) = self.request.ceiling else { return false };
        match destination {
            Destination::ExistingNode(node) => {
                self.cluster.nodes[node].stage != Stage::Initialized
                    && turn.node.is_some_and(|home| self.is_removed(home))
            }
            Destination::NewNodeClaim(at) => {
                self.provisioner.is_too_dear(ceiling, self.planned[at].pool, &self.planned[at].types)
            }
        }
    }

    /// Tries the pod, relaxed one step at a time.
    fn place(&mut self, queued: &QueuedPod, most_steps: usize, packing: &mut Packing) -> Result<Destination, PodError> {
        let &Turn { pod, shape: shape_id, has_claims, .. } = queued.turn;
        let rules = self.provisioner.settings.rules();
        let volumes = if has_claims { volumes::alternatives(self.cluster, rules, pod) } else { Vec::new() };
        let claims = if has_claims { &self.cluster.pods[pod].claims[..] } else { &[] };
        let mut refusals = Vec::new();
        for (step, constraints) in self.provisioner.relaxations(shape_id).steps.iter().enumerate().take(most_steps) {
            let matching_groups = self.groups.matching_groups(shape_id, &constraints.groups);
            let attempt = PodAttempt {
                pod,
                shape_id,
                shape: &self.cluster.shapes[shape_id],
                size: queued.size,
                new_attachments: &queued.new_attachments,
                step,
                constraints,
                claims,
                volumes: &volumes,
                matching_groups,
            };
            if let Some(node) = self.place_on_existing(&attempt) {
                packing.existing_refusals.remove(&pod);
                return Ok(Destination::ExistingNode(node));
            }
            if self.request.explains.is_some_and(|explains| explains(pod)) {
                packing.existing_refusals.insert(pod, self.refusals_of_existing(&attempt));
            }
            match self.place_on_planned(&attempt).map_or_else(|| self.place_on_new(&attempt), Ok) {
                Ok(index) => return Ok(Destination::NewNodeClaim(index)),
                Err(latest) => refusals = latest,
            }
        }
        refusals.extend(&self.provisioner.templates.unusable);
        Err(PodError::NoPool(refusals.into()))
    }

    pub fn check_hosts(&self, host: Destination, attempt: &PodAttempt) -> Result<(), Refusal> {
        attempt.matching_groups.iter().try_for_each(|&matching| {
            let group = &self.groups.all[matching.group];
            let allowed = !group.is_by_host() || group.allows_host(self.cluster, host, matching);
            if allowed { Ok(()) } else { Err(Refusal::Topology(group.kind, group.key)) }
        })
    }

    /// Each group chooses among the node's domains without seeing what the other groups chose.
    pub fn choose_domains(
        &self,
        node: &impl TopologyNode,
        attempt: &PodAttempt,
    ) -> Result<SmallVec<[(&TopologyGroup<'a>, Requirement); 2]>, Refusal> {
        let mut chosen = SmallVec::new();
        for &matching in &attempt.matching_groups {
            let group = &self.groups.all[matching.group];
            let (strict, refusal) = (&attempt.constraints.strict, Refusal::Topology(group.kind, group.key));
            if group.is_by_host() {
                continue;
            }
            match node.label(group.key) {
                Some(domain) if group.allows(domain, strict, matching) => {}
                Some(_) => return Err(refusal),
                None => chosen.push((group, group.choose(&node.domains(group.key), strict, matching).ok_or(refusal)?)),
            }
        }
        Ok(chosen)
    }

    /// Whether the pod may ask anything of a new node's labels.
    pub fn may_narrow(&self, attempt: &PodAttempt) -> bool {
        let chooses_domain = |matching: &MatchingGroup| !self.groups.all[matching.group].is_by_host();
        !(attempt.constraints.requirements.is_empty() && attempt.volumes.is_empty())
            || attempt.matching_groups.iter().any(chooses_domain)
            || self.cluster.plain
    }

    /// Whether some group keeps the pod off every node with this label.
    pub fn bars(&self, key: Sym, value: Sym, attempt: &PodAttempt) -> bool {
        attempt.matching_groups.iter().any(|&matching| {
            let group = &self.groups.all[matching.group];
            group.key == key && !group.allows(value, &attempt.constraints.strict, matching)
        })
    }
}
