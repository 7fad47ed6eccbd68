//! What evicting a node's pods costs by Karpenter's measure, kept as pods come and go.
//!
//! Upstream: kubernetes-sigs/karpenter, `pkg/utils/disruption/disruption.go`.

use super::{Cluster, NodeId, Phase, Pod, PodId, Role, Shape};

/// Upstream's costs are whole multiples of one part in this many, so these sums equal its own in any order.
const ONE: i64 = 1 << 27;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EvictionCosts {
    pub movable_pods: i32,
    all: i64,
    movable: i64,
    positive: i64,
}

impl Pod {
    /// Whether it has to find another place when its node goes.
    pub fn is_movable(&self, shape: &Shape) -> bool {
        shape.role == Role::Ordinary
            && (self.is_active() || (self.phase == Phase::Terminating && shape.has_stable_identity))
    }
}

impl EvictionCosts {
    pub(super) fn count(&mut self, pod: &Pod, shape: &Shape, sign: i32) {
        let cost = (ONE + 4 * i64::from(shape.priority) + i64::from(shape.deletion_cost)).clamp(-10 * ONE, 10 * ONE);
        self.all += i64::from(sign) * cost;
        if pod.is_movable(shape) {
            self.movable_pods += sign;
            self.movable += i64::from(sign) * cost;
            self.positive += i64::from(sign) * cost.max(0);
        }
    }

    /// Finished pods and those of DaemonSets too.
    pub fn of_all(self) -> f64 {
        self.all as f64 / ONE as f64
    }

    pub fn of_movable(self) -> f64 {
        self.movable as f64 / ONE as f64
    }

    /// With a negative cost counted as none.
    pub fn of_movable_above_zero(self) -> f64 {
        self.positive as f64 / ONE as f64
    }
}

impl Cluster {
    pub fn eviction_costs(&self, node: NodeId) -> EvictionCosts {
        let allocated = &self.nodes[node].allocated;
        if !self.plain {
            return allocated.eviction_costs;
        }
        let mut costs = EvictionCosts::default();
        allocated
            .pods
            .iter()
            .chain(&allocated.finished)
            .for_each(|&pod| costs.count(&self.pods[pod], self.shape_of(pod), 1));
        costs
    }

    /// At least those of a node's pods that have `do-not-disrupt`.
    pub fn marked_pods(&self, node: NodeId) -> &[PodId] {
        let allocated = &self.nodes[node].allocated;
        if self.plain { &allocated.pods } else { &allocated.marked }
    }
}
