//! One pass of Karpenter's scheduler: the queue, and the order in which places are tried.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::existing::Taken;
use super::groups::{Binding, Group, Groups, Site};
use super::ladder::Rung;
use super::planned::{PlannedNodeClaim, Slot};
use super::{Destination, Packing, PackingRequest, Planner, PodError, Refusal, volumes};
use crate::cluster::{Cluster, NodeId, PodId, Position, Requirement, Requirements, Resources, Shape, ShapeId};
use crate::objects::{Sym, keys};

/// One pod at one rung of its ladder.
pub struct Attempt<'a> {
    pub pod: PodId,
    pub shape_id: ShapeId,
    pub shape: &'a Shape,
    /// Equal only for pods with equal requests.
    pub size: u32,
    pub rung: &'a Rung,
    pub volumes: &'a [Requirements],
    bindings: SmallVec<[Binding; 4]>,
}

impl Attempt<'_> {
    /// The outcome with the first volume alternative that works.
    pub fn with_each_volume<T>(
        &self,
        mut attempt: impl FnMut(&Requirements) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let Some((first, others)) = self.volumes.split_first() else { return attempt(&Requirements::default()) };
        others.iter().fold(attempt(first), |outcome, volume| outcome.or_else(|_| attempt(volume)))
    }
}

pub struct Pass<'a> {
    pub cluster: &'a Cluster,
    pub planner: &'a Planner,
    pub request: &'a PackingRequest<'a>,
    pub groups: Groups<'a>,
    pub taken: FxHashMap<NodeId, Taken>,
    /// For pods of this size, every node before this position is full.
    pub no_room_before: (u32, Position),
    pub planned: Vec<PlannedNodeClaim>,
    pub slots: Vec<Slot>,
    /// What is left of the limits of each usable pool.
    pub headroom: Vec<SmallVec<[(Sym, i64); 2]>>,
    removed: Vec<NodeId>,
}

struct Queued {
    pod: PodId,
    size: u32,
    /// The queue's length when the pod was last put back, and why it was.
    setback: Option<(usize, PodError)>,
}

pub fn pack(cluster: &Cluster, planner: &Planner, mut pods: Vec<PodId>, request: &PackingRequest) -> Packing {
    pods.sort_by_cached_key(|&id| {
        let (pod, requests) = (&cluster.pods[id], &cluster.shape_of(id).requests);
        (Reverse(requests.cpu), Reverse(requests.memory), pod.created, pod.uid)
    });
    let (mut size, mut last) = (0, None);
    let sized = |&pod: &PodId| {
        let requests = &cluster.shape_of(pod).requests;
        size += u32::from(last.replace(requests) != Some(requests));
        Queued { pod, size, setback: None }
    };
    let mut queue: VecDeque<_> = pods.iter().map(sized).collect();

    let mut pass = Pass::new(cluster, planner, &pods, request);
    let mut packing = Packing::default();
    while queue.front().is_some_and(|next| next.setback.as_ref().is_none_or(|setback| setback.0 != queue.len()))
        && pass.planned.len() <= request.most_new_nodes
        && let Some(mut next) = queue.pop_front()
    {
        match pass.place(&next, &pods, &mut packing) {
            Ok(destination) => packing.placed.push((next.pod, destination)),
            Err(failure) => {
                next.setback = Some((queue.len() + 1, failure));
                queue.push_back(next);
            }
        }
    }
    packing.failed = queue.into_iter().filter_map(|left| Some((left.pod, left.setback?.1))).collect();
    packing.planned = pass.planned;
    packing
}

impl<'a> Pass<'a> {
    fn new(cluster: &'a Cluster, planner: &'a Planner, pods: &[PodId], request: &'a PackingRequest<'a>) -> Self {
        let headroom = planner.templates.usable.iter().map(|template| {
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
        let mut removed = request.without.to_vec();
        removed.sort_unstable();
        Self {
            cluster,
            planner,
            request,
            groups: Groups::new(cluster, planner, pods, request.without, planner.rotation(cluster)),
            taken: FxHashMap::default(),
            no_room_before: (0, Position::default()),
            planned: Vec::new(),
            slots: Vec::new(),
            headroom: headroom.collect(),
            removed,
        }
    }

    pub fn is_removed(&self, node: NodeId) -> bool {
        self.removed.binary_search(&node).is_ok()
    }

    /// Tries the pod, relaxed one step at a time.
    fn place(&mut self, queued: &Queued, pods: &[PodId], packing: &mut Packing) -> Result<Destination, PodError> {
        let (pod, shape_id) = (queued.pod, self.cluster.pods[queued.pod].shape);
        let volumes = volumes::alternatives(self.cluster, self.planner.settings.rules(), pod);
        let mut refusals = Vec::new();
        for rung in &self.planner.ladder(shape_id).rungs {
            let bindings = self.groups.bindings(shape_id, &rung.groups, pods);
            let attempt = Attempt {
                pod,
                shape_id,
                shape: &self.cluster.shapes[shape_id],
                size: queued.size,
                rung,
                volumes: &volumes,
                bindings,
            };
            if let Some(node) = self.place_on_existing(&attempt) {
                packing.shut_out.remove(&pod);
                return Ok(Destination::Node(node));
            }
            if self.request.explains.is_some_and(|explains| explains(pod)) {
                packing.shut_out.insert(pod, self.refusals_of_existing(&attempt));
            }
            match self.place_on_planned(&attempt).map_or_else(|| self.place_on_new(&attempt), Ok) {
                Ok(index) => return Ok(Destination::PlannedNodeClaim(index)),
                Err(latest) => refusals = latest,
            }
        }
        refusals.extend(&self.planner.templates.unusable);
        Err(PodError::NoPool(refusals))
    }

    pub fn check_hosts(&self, host: Destination, attempt: &Attempt) -> Result<(), Refusal> {
        attempt.bindings.iter().try_for_each(|&binding| {
            let group = &self.groups.all[binding.group];
            let allowed = !group.is_by_host() || group.allows_host(self.cluster, host, binding);
            if allowed { Ok(()) } else { Err(Refusal::Topology(group.kind, group.key)) }
        })
    }

    /// Every group sees the node as it was before any of them spoke.
    pub fn choose_domains(
        &self,
        site: &impl Site,
        attempt: &Attempt,
    ) -> Result<SmallVec<[(&Group<'a>, Requirement); 2]>, Refusal> {
        let mut chosen = SmallVec::new();
        for &binding in &attempt.bindings {
            let group = &self.groups.all[binding.group];
            if !group.is_by_host() {
                let domains = group.choose(&site.domains(group.key), &attempt.rung.strict, binding);
                chosen.push((group, domains.ok_or(Refusal::Topology(group.kind, group.key))?));
            }
        }
        Ok(chosen)
    }
}
