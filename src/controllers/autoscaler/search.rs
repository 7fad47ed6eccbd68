//! Finds a pod any node that passes the filters, going round the nodes from the last success. It scores nothing.
//!
//! Upstream: kubernetes/autoscaler, `cluster-autoscaler/simulator/clustersnapshot/predicate/plugin_runner.go` and
//! `cluster-autoscaler/simulator/scheduling/hinting_simulator.go`.

use super::Context;
use super::census::Census;
use crate::cluster::{NodeId, PodId};
use crate::controllers::scheduler::Overlay;

#[derive(Clone, Default)]
pub(super) struct Search {
    pub nodes: Vec<NodeId>,
    next: usize,
    /// Whether some pod got a node that another order of the nodes might not have given it.
    pub has_used_chance: bool,
}

impl Search {
    /// Over the real nodes that are not cordoned.
    pub fn new(context: &Context, census: &Census) -> Self {
        let open = census.nodes.iter().map(|node| node.id).filter(|&id| !context.cluster.class_of(id).cordoned);
        let nodes = Vec::from_iter(open);
        Self { next: (context.draw(u64::MAX) % nodes.len().max(1) as u64) as usize, nodes, has_used_chance: false }
    }

    /// Puts the pod on the node that it finds. It tries `hint` first.
    pub fn place(
        &mut self,
        context: &Context,
        overlay: &mut Overlay,
        pod: PodId,
        hint: Option<NodeId>,
        is_allowed: impl Fn(NodeId) -> bool,
    ) -> Option<NodeId> {
        let feasibility = context.scheduler.feasibility(overlay, pod);
        let takes = |node: NodeId| overlay.has_node(node) && is_allowed(node) && feasibility.check(node).is_ok();
        let found = hint.filter(|&node| takes(node)).or_else(|| {
            let count = self.nodes.len();
            let place = (0..count).map(|step| (self.next + step) % count).find(|&place| takes(self.nodes[place]))?;
            (self.next, self.has_used_chance) = (place + 1, true);
            Some(self.nodes[place])
        })?;
        overlay.bind(pod, found);
        Some(found)
    }
}
