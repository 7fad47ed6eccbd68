//! Notes on each NodeClaim when a pod last came or went. `consolidateAfter` counts from then.
//!
//! Upstream: kubernetes-sigs/karpenter, pkg/controllers/nodeclaim/podevents/controller.go.

use crate::cluster::Role;
use crate::objects::Span;
use crate::sim::actors::{Actor, ActorSetup};
use crate::sim::notice::Notice;
use crate::sim::world::World;

/// A node's pod events are noted at most this often.
const DEDUPE_TIMEOUT: Span = Span::seconds(10);

#[derive(Clone, Debug)]
pub struct PodEvents;

impl Actor for PodEvents {
    fn new(_: &mut ActorSetup) -> Self {
        Self
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        let (Notice::PodBound(pod) | Notice::PodStopping(pod, _) | Notice::PodRelabelled(pod)) = *notice else {
            return;
        };
        let Some(node) = world.cluster.pods[pod].node else { return };
        let node_claim = world.cluster.nodes[node].node_claim.as_ref();
        let is_due = node_claim.is_some_and(|node_claim| world.now >= node_claim.quiet_since + DEDUPE_TIMEOUT);
        if is_due && world.cluster.shape_of(pod).role != Role::Daemon {
            world.cluster.note_pod_event(node, world.now);
        }
    }
}
