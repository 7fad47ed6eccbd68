//! A trial of consolidation fails once its replacement cannot be cheap enough. This finds that out early.
//!
//! Upstream has no such shortcut. It rests on two things: room on existing nodes only shrinks during a pass, and so do
//! the types of a planned node.

use super::{PackingRequest, Provisioner, movable_pods};
use crate::cluster::{CapacityType, Cluster, NodeId, PodId, PoolId, Position, Price, Resources, Room, TypeSet};

/// A pod is taken to have a place if so many nodes with room for it have been passed over.
const MOST_LOOKS: usize = 12;

#[derive(Clone, Copy)]
pub struct Ceiling {
    /// A replacement has to cost less.
    pub price: Price,
    pub allows_spot: bool,
}

impl Ceiling {
    /// Those that some offering sells for less.
    pub(super) fn types(self, cluster: &Cluster, pool: PoolId) -> TypeSet {
        let catalog = cluster.catalog_of(pool);
        let mut cheap = catalog.none();
        for zonal in
            catalog.zonal_offerings.values().filter(|own| self.allows_spot || own.capacity_type != CapacityType::Spot)
        {
            zonal.add_below(self.price, &mut cheap);
        }
        cheap
    }
}

impl Provisioner {
    /// Whether the candidates' pods that no other node takes are too much for any one node below the ceiling.
    pub fn is_hopeless(&mut self, cluster: &Cluster, request: &PackingRequest) -> bool {
        let Some(ceiling) = request.ceiling else { return false };
        let pods = Vec::from_iter(request.without.iter().flat_map(|&node| movable_pods(cluster, node)));
        self.prepare(cluster, &pods);
        let mut homeless = Resources::default();
        for &pod in &pods {
            let requests = &cluster.shape_of(pod).requests;
            if !self.may_have_place(cluster, pod, request.without) {
                homeless += requests;
            }
        }
        homeless.pods > 0
            && self.templates.usable.iter().all(|template| {
                let mut types = ceiling.types(cluster, template.pool);
                types.keep_only(&template.types);
                cluster.catalog_of(template.pool).keep_holding(&mut types, &homeless.plus(&template.daemon_requests));
                types.is_empty()
            })
    }

    /// By room and taints alone.
    fn may_have_place(&self, cluster: &Cluster, pod: PodId, without: &[NodeId]) -> bool {
        let shape = cluster.pods[pod].shape;
        let (need, steps) = (Room::of(&cluster.shapes[shape].requests), &self.relaxations(shape).steps);
        let mut from = Position::default();
        for _ in 0..MOST_LOOKS + without.len() {
            let Some((at, node)) = cluster.order().find(Some(need), from) else { return false };
            let taints = super::existing_node::lasting_taints(cluster, node);
            let is_tolerated = |tolerations| taints.clone().all(|taint| taint.is_tolerated_by(tolerations));
            if !without.contains(&node) && steps.iter().any(|step| is_tolerated(&step.tolerations)) {
                return true;
            }
            from = at.next();
        }
        true
    }
}
