//! The first place that Karpenter tries for a pod: the nodes that exist, in their order.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/controllers/provisioning/scheduling/existingnode.go`.

use smallvec::SmallVec;

use super::scheduler::{FullPrefix, PodAttempt, SchedulingPass};
use super::topology::TopologyNode;
use super::{Destination, Refusal, TopologyType, volumes};
use crate::cluster::{
    ClaimId, Cluster, DomainId, HostPort, NodeId, Position, Requirement, Requirements, Resources, Room, Stage,
    TopologyKeyId,
};
use crate::objects::{Sym, Taint, keys};

/// What the pods that the pass has put on a node take from it.
#[derive(Clone, Debug, Default)]
pub struct Reserved {
    requests: Resources,
    ports: Vec<HostPort>,
    claims: Vec<ClaimId>,
    /// What pods have required of labels that the node lacks.
    narrowed: Requirements,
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
}

pub(super) fn lasting_taints(cluster: &Cluster, id: NodeId) -> impl Iterator<Item = &Taint> + Clone {
    cluster.class_of(id).taints.iter().filter(move |taint| !cluster.nodes[id].is_passing_taint(taint))
}

impl<'a> SchedulingPass<'a> {
    /// The shortcuts rest on this: room only shrinks during a pass, and a zone that a group bars is barred for
    /// every node in it.
    pub(super) fn place_on_existing(&mut self, attempt: &PodAttempt) -> Option<NodeId> {
        let (cluster, requests) = (self.cluster, &attempt.shape.requests);
        let need = (!cluster.plain).then(|| Room::of(requests));
        let mut from = if self.full_prefix.size == attempt.size && !cluster.plain {
            self.full_prefix.end
        } else {
            Position::default()
        };
        let kind = (attempt.shape_id, attempt.step);
        let is_like_its_shape = cluster.pods[attempt.pod].claims.is_empty() && !cluster.plain;
        let refusing = self.refusing_prefixes.get(&kind).copied().filter(|&end| is_like_its_shape && end > from);
        let (mut all_were_full, mut all_refuse_for_good) = (refusing.is_none(), is_like_its_shape);
        from = refusing.unwrap_or(from);
        let mut refusing_end = None;
        let mut barred_zones = SmallVec::<[DomainId; 4]>::new();
        let zones = &cluster.topology.keys[TopologyKeyId::ZONE];
        let chosen = loop {
            let found = cluster.order().find(need, from);
            let end = found.map_or(Position::END, |(at, _)| at);
            if all_were_full {
                self.full_prefix = FullPrefix { size: attempt.size, end };
            } else if all_refuse_for_good {
                refusing_end = Some(end);
            }
            let Some((position, id)) = found else { break None };
            from = position.next();
            if barred_zones.contains(&zones.of_node[id]) || self.is_removed(id) {
                continue;
            }
            match self.can_add(id, attempt) {
                Ok(existing) => break Some(existing),
                Err(Refusal::Resource(_) | Refusal::AttachLimit(_)) => continue,
                Err(Refusal::Topology(_, key) | Refusal::Volume(key))
                    if key == zones.key && attempt.volumes.len() < 2 =>
                {
                    barred_zones
                        .extend(Some(zones.of_node[id]).filter(|&zone| zone != DomainId::NONE && !cluster.plain));
                    all_refuse_for_good = false;
                }
                Err(refusal) => all_refuse_for_good &= self.is_for_good(id, refusal),
            }
            all_were_full = false;
        };
        self.refusing_prefixes.extend(refusing_end.map(|end| (kind, end)));
        let chosen = chosen?;
        self.groups.record(attempt.shape_id, &chosen);
        let reserved = self.reserved.entry(chosen.id).or_default();
        reserved.requests += requests;
        reserved.ports.extend(&attempt.shape.ports);
        reserved.claims.extend(&cluster.pods[attempt.pod].claims);
        reserved.narrowed = chosen.narrowed;
        Some(chosen.id)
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
        let (cluster, node, reserved) = (self.cluster, &self.cluster.nodes[id], self.reserved.get(&id));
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

        let mut room = node.free();
        if let Some(reserved) = reserved {
            room -= &reserved.requests;
        }
        self.leave_room_for_daemons(id, &mut room);
        if let Some(resource) = attempt.shape.requests.lacking_in(&room).or_else(|| room.overdrawn()) {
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
        let claims = [&*cluster.pods[attempt.pod].claims, reserved.map_or(&[], |reserved| &reserved.claims)];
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

    /// Takes off what the DaemonSets that suit the node ask beyond what its daemon pods already do.
    fn leave_room_for_daemons(&self, id: NodeId, room: &mut Resources) {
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
        if *expected != node.allocated.daemons {
            *room -= &expected.minus(&node.allocated.daemons).at_least_zero();
        }
    }

    fn is_unsettled(&self, id: NodeId) -> bool {
        let (Some(now), node) = (self.request.settled_by, &self.cluster.nodes[id]) else { return false };
        let wait = node.pool().and_then(|pool| self.cluster.pools[pool].consolidate_after());
        node.node_claim.as_ref().zip(wait).is_some_and(|(node_claim, wait)| now < node_claim.quiet_since + wait)
    }
}
