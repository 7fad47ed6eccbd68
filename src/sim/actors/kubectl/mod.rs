//! The scenario's user: the events that a person or a pipeline would carry out with kubectl.
//!
//! Upstream, for `drain`: kubernetes/kubectl, pkg/drain/drain.go.

mod apply;
mod delete;
mod jobs;
mod patch;
mod rollout;

use super::{Actor, ActorSetup};
use crate::cluster::{NodeId, Role};
use crate::objects::{Span, Time};
use crate::sim::journal::PodCause;
use crate::sim::notice::Notice;
use crate::sim::script::{Action, NodeOperation};
use crate::sim::timers::Timers;
use crate::sim::world::World;

/// The wait after a PDB has refused an eviction.
const RETRY: Span = Span::seconds(5);

#[derive(Clone, Debug, Default)]
pub struct Kubectl {
    drains: Timers<NodeId>,
}

impl Actor for Kubectl {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        let Notice::Event(action) = notice else { return };
        match &**action {
            Action::Scale(target, replicas) => {
                if let Some(id) = target.workload(&world.cluster) {
                    world.change_workload(id, |workload| (workload.replicas, workload.unrounded) = (*replicas, None));
                }
            }
            Action::Apply(objects) => objects.iter().for_each(|object| apply::apply(object.clone(), world)),
            Action::Delete(target) => delete::delete(*target, world),
            Action::Patch(target, merge) => patch::patch(*target, merge, world),
            Action::Rollout(target, limits) => {
                if let Some(id) = target.workload(&world.cluster) {
                    rollout::restart(id, limits, world);
                }
            }
            Action::Multiply(scope, factors) => rollout::multiply(*scope, *factors, world),
            Action::OnNodes(choice, operation) if !matches!(operation, NodeOperation::Reclaim(_)) => {
                for node in world.choose_nodes(choice, *operation) {
                    world.cordon(node, *operation != NodeOperation::Uncordon);
                    if *operation == NodeOperation::Drain {
                        self.drains.set(world, world.now, node);
                    }
                }
            }
            _ => {}
        }
    }

    fn due(&self, _: &World) -> Time {
        self.drains.next()
    }

    /// PDBs hold a drain up, and `do-not-disrupt` does not. The node stays, cordoned, until something removes it.
    fn act(&mut self, world: &mut World) {
        let Some(node) = self.drains.pop().filter(|&node| world.cluster.class_of(node).cordoned) else { return };
        let mut was_refused = false;
        for pod in world.cluster.nodes[node].allocated.pods.clone() {
            if world.cluster.pods[pod].is_active() && world.cluster.shape_of(pod).role == Role::Ordinary {
                match world.cluster.may_evict(pod, |_| 0) {
                    Ok(_) => world.stop_pod(pod, PodCause::Evacuated),
                    Err(_) => was_refused = true,
                }
            }
        }
        if was_refused {
            self.drains.set(world, world.now + RETRY, node);
        }
    }
}
