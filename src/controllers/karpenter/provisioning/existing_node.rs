//! The first place that Karpenter tries for a pod: the nodes that exist, in their order.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/existingnode.go`.

use smallvec::SmallVec;

use super::scheduler::{PodAttempt, SchedulingPass};
use super::topology::TopologyNode;
use super::{Destination, Refusal, TopologyType, volumes};
use crate::cluster::{
    ClaimId, Cluster, DomainId, HostPort, Id, NodeId, Position, Requirement, Requirements, Resources, Room, Stage,
    TopologyKeyId,
};
use crate::objects::{Sym, Taint, keys};

/// A node on which the pass has put pods.
#[derive(Debug, Default)]
pub struct Reserved {
    /// What they leave free.
    room: Resources,
    ports: Vec<HostPort>,
    claims: Vec<ClaimId>,
    /// What pods have required of labels that the node lacks.
    narrowed: Requirements,
}

/// The nodes that may still have room for a pod of `size`, in their order, as far as they have been looked for.
#[derive(Debug, Default)]
pub struct RoomyNodes {
    size: u32,
    found: Vec<RoomyNode>,
    unsearched: Position,
}

impl RoomyNodes {
    pub fn begin(&mut self, size: u32) {
        self.found.clear();
        (self.size, self.unsearched) = (size, Position::default());
    }
}

#[derive(Clone, Copy, Debug)]
struct RoomyNode {
    position: Position,
    id: NodeId,
    zone: DomainId,
}

struct ExistingNode<'a> {
    cluster: &'a Cluster,
    id: NodeId,
    narrowed: Requirements,
}

impl ExistingNode<'_> {
    fn narrow(&mut self, key: Sym, wanted: &Requirement) -> bool {
        if let Some(value) = self.cluster.karpenter_label(self.id, key) {
            return wanted.has(value);
        }
        let can_meet = self.narrowed.can_meet(key, wanted, |_| false);
        self.narrowed.narrow(key, wanted);
        can_meet
    }

    fn narrow_all(&mut self, wanted: &Requirements) -> Result<(), Sym> {
        wanted.iter().try_for_each(|(key, requirement)| if self.narrow(key, requirement) { Ok(()) } else { Err(key) })
    }
}

impl TopologyNode for ExistingNode<'_> {
    fn destination(&self) -> Destination {
        Destination::ExistingNode(self.id)
    }

    fn taints(&self) -> impl Iterator<Item = &Taint> {
        lasting_taints(self.cluster, self.id)
    }

    fn meets(&self, wanted: &Requirements) -> bool {
        wanted.iter().all(|(key, wanted)| match self.cluster.karpenter_label(self.id, key) {
            Some(value) => wanted.has(value),
            None => self.narrowed.can_meet(key, wanted, |_| false),
        })
    }

    fn domains(&self, key: Sym) -> Requirement {
        match self.cluster.karpenter_label(self.id, key) {
            Some(value) => Requirement::one_of([value]),
            None => self.narrowed.get(key).cloned().unwrap_or(Requirement::ANY),
        }
    }

    fn label(&self, key: Sym) -> Option<Sym> {
        self.cluster.karpenter_label(self.id, key).filter(|_| !self.cluster.plain)
    }
}

pub(super) fn lasting_taints(cluster: &Cluster, id: NodeId) -> impl Iterator<Item = &Taint> + Clone {
    cluster.class_of(id).taints.iter().filter(move |taint| !cluster.nodes[id].is_passing_taint(taint))
}

impl<'a> SchedulingPass<'a> {
    pub(super) fn place_on_existing(&mut self, attempt: &PodAttempt) -> Option<NodeId> {
        let (cluster, requests) = (self.cluster, &attempt.shape.requests);
        let chosen = if cluster.plain {
            let after = |&(at, _): &(Position, NodeId)| cluster.order().find(None, at.next());
            let all = std::iter::successors(cluster.order().find(None, Position::default()), after);
            all.filter(|&(_, id)| !self.is_removed(id)).find_map(|(_, id)| self.can_add(id, attempt).ok())?
        } else {
            self.first_taker(attempt)?
        };
        self.groups.record(attempt.shape_id, &chosen);
        let at = self.nodes.receiving.first(chosen.id.index()).unwrap_or_else(|| {
            let reserved = Reserved { room: self.room_at_first(chosen.id), ..Reserved::default() };
            self.nodes.receiving.push(chosen.id.index(), self.nodes.reserved.len());
            self.nodes.reserved.push(reserved);
            self.nodes.reserved.len() - 1
        });
        let reserved = &mut self.nodes.reserved[at];
        reserved.room -= requests;
        reserved.ports.extend(&attempt.shape.ports);
        reserved.claims.extend(attempt.claims);
        reserved.narrowed = chosen.narrowed;
        Some(chosen.id)
    }

    /// This rests on two things: room only shrinks during a pass, and a zone that a group bars is barred for every
    /// node in it.
    fn first_taker(&mut self, attempt: &PodAttempt) -> Option<ExistingNode<'a>> {
        let zones = &self.cluster.topology.keys[TopologyKeyId::ZONE];
        if self.nodes.roomy.size != attempt.size {
            self.nodes.roomy.begin(attempt.size);
        }
        let (kind, is_like_its_shape) = ((attempt.shape_id, attempt.step), attempt.claims.is_empty());
        let first = self.refusing_prefixes.get(&kind).copied().filter(|_| is_like_its_shape).unwrap_or_default();
        let (mut refusing_end, mut all_refuse_for_good) = (first, is_like_its_shape);
        let mut barred_zones = SmallVec::<[DomainId; 4]>::new();
        let mut at = self.nodes.roomy.found.partition_point(|node| node.position < first);
        let taker = loop {
            let Some(RoomyNode { position, id, zone }) = self.roomy_node(at, attempt) else { break None };
            at += 1;
            if position < first || barred_zones.contains(&zone) {
                continue;
            }
            if zones.value(zone).is_some_and(|value| self.bars(zones.key, value, attempt)) {
                barred_zones.push(zone);
                all_refuse_for_good = false;
                continue;
            }
            match self.can_add(id, attempt) {
                Ok(existing) => break Some(existing),
                Err(Refusal::Resource(_) | Refusal::AttachLimit(_)) => {
                    at -= 1;
                    self.nodes.roomy.found.remove(at);
                }
                Err(Refusal::Volume(key)) if key == zones.key && attempt.volumes.len() < 2 => {
                    barred_zones.extend((zone != DomainId::NONE).then_some(zone));
                    all_refuse_for_good = false;
                }
                Err(refusal) if all_refuse_for_good && self.is_for_good(id, refusal) => refusing_end = position.next(),
                Err(_) => all_refuse_for_good = false,
            }
        };
        if refusing_end > first {
            self.refusing_prefixes.insert(kind, refusing_end);
        }
        taker
    }

    /// `at` is at most one past those that are found.
    #[inline]
    fn roomy_node(&mut self, at: usize, attempt: &PodAttempt) -> Option<RoomyNode> {
        while at == self.nodes.roomy.found.len() {
            let need = Room::of(&attempt.shape.requests);
            let found = self.cluster.order().find(Some(need), self.nodes.roomy.unsearched);
            self.nodes.roomy.unsearched = found.map_or(Position::END, |(position, _)| position.next());
            let (position, id) = found?;
            let has_room = !self.is_removed(id) && self.reserved(id).is_none_or(|own| Room::of(&own.room).covers(need));
            let rules = self.provisioner.settings.rules();
            let can_attach = |driver| !self.nodes.exhausted.on(self.cluster, rules, id).contains(driver);
            if has_room && attempt.new_attachments.iter().all(can_attach) {
                let zone = self.cluster.topology.keys[TopologyKeyId::ZONE].of_node[id];
                self.nodes.roomy.found.push(RoomyNode { position, id, zone });
            }
        }
        Some(self.nodes.roomy.found[at])
    }

    /// Whether the node will refuse every like pod for the rest of the pass.
    fn is_for_good(&self, id: NodeId, refusal: Refusal) -> bool {
        match refusal {
            Refusal::Taint(_) | Refusal::Port(_) => true,
            Refusal::Requirement(key) => self.cluster.karpenter_label(id, key).is_some(),
            Refusal::Topology(kind, key) => key == *keys::HOSTNAME && kind != TopologyType::Affinity,
            _ => false,
        }
    }

    /// How many nodes refuse the pod for each reason, the commonest first.
    pub(super) fn refusals_of_existing(&self, attempt: &PodAttempt) -> Vec<(Refusal, u32)> {
        let mut tally: Vec<(Refusal, u32)> = Vec::new();
        let nodes = self.cluster.live_nodes().filter(|&(id, node)| node.is_staying() && !self.is_removed(id));
        for refusal in nodes.filter_map(|(id, _)| self.can_add(id, attempt).err()) {
            match tally.iter_mut().find(|known| known.0 == refusal) {
                Some(known) => known.1 += 1,
                None => tally.push((refusal, 1)),
            }
        }
        tally.sort_by_key(|entry| std::cmp::Reverse(entry.1));
        tally
    }

    fn can_add(&self, id: NodeId, attempt: &PodAttempt) -> Result<ExistingNode<'a>, Refusal> {
        let (cluster, node, reserved) = (self.cluster, &self.cluster.nodes[id], self.reserved(id));
        if let Some(taint) =
            lasting_taints(cluster, id).find(|taint| !taint.is_tolerated_by(&attempt.constraints.tolerations))
        {
            return Err(Refusal::Taint(*taint));
        }
        let mut existing = ExistingNode {
            cluster,
            id,
            narrowed: reserved.map(|reserved| reserved.narrowed.clone()).unwrap_or_default(),
        };
        existing.narrow_all(&attempt.constraints.requirements).map_err(Refusal::Requirement)?;

        let untouched;
        let room = match reserved {
            Some(reserved) => &reserved.room,
            None => {
                untouched = self.room_at_first(id);
                &untouched
            }
        };
        if let Some(resource) = attempt.shape.requests.lacking_in(room).or_else(|| room.overdrawn()) {
            return Err(Refusal::Resource(resource));
        }
        if !attempt.shape.ports.is_empty() {
            let held = node
                .allocated
                .pods
                .iter()
                .map(|&pod| &cluster.shape_of(pod).ports)
                .chain(reserved.map(|reserved| &reserved.ports));
            for held in held {
                if let Some(port) = HostPort::first_clash(&attempt.shape.ports, held) {
                    return Err(Refusal::Port(port));
                }
            }
        }
        let claims = [attempt.claims, reserved.map_or(&[], |reserved| &reserved.claims)];
        if let Some(driver) = volumes::over_limit(cluster, self.provisioner.settings.rules(), id, claims) {
            return Err(Refusal::AttachLimit(driver));
        }
        if self.is_unsettled(id) && cluster.pods[attempt.pod].node.is_some_and(|home| self.is_removed(home)) {
            return Err(Refusal::Unsettled);
        }
        self.check_hosts(Destination::ExistingNode(id), attempt)?;
        attempt.with_each_volume(|volume| {
            let mut existing = ExistingNode { narrowed: existing.narrowed.clone(), ..existing };
            existing.narrow_all(volume).map_err(Refusal::Volume)?;
            for (group, domains) in self.choose_domains(&existing, attempt)? {
                if !existing.narrow(group.key, &domains) {
                    return Err(Refusal::Topology(group.kind, group.key));
                }
            }
            Ok(existing)
        })
    }

    fn reserved(&self, id: NodeId) -> Option<&Reserved> {
        Some(&self.nodes.reserved[self.nodes.receiving.first(id.index())?])
    }

    /// What is free, less what the DaemonSets that suit the node ask beyond what its daemon pods already do.
    fn room_at_first(&self, id: NodeId) -> Resources {
        let (cluster, node) = (self.cluster, &self.cluster.nodes[id]);
        let is_typical = node.stage == Stage::Initialized || cluster.class_of(id).taints.is_empty();
        let own;
        let expected = match self.provisioner.daemons_by_class.get(node.class).filter(|_| is_typical && !cluster.plain)
        {
            Some(expected) => expected,
            None => {
                own = self
                    .provisioner
                    .daemon_requests(cluster, lasting_taints(cluster, id), |key| cluster.karpenter_label(id, key));
                &own
            }
        };
        let mut room = node.free();
        if *expected != node.allocated.daemons {
            room -= &expected.minus(&node.allocated.daemons).at_least_zero();
        }
        room
    }

    fn is_unsettled(&self, id: NodeId) -> bool {
        let (Some(now), node) = (self.request.settled_by, &self.cluster.nodes[id]) else { return false };
        let wait = node.pool().and_then(|pool| self.cluster.pools[pool].consolidate_after());
        node.node_claim.as_ref().zip(wait).is_some_and(|(node_claim, wait)| now < node_claim.quiet_since + wait)
    }
}
