//! The scenario's user: the events that a person or a pipeline would carry out with kubectl.

mod apply;
mod delete;
mod drain;
mod jobs;
mod patch;
mod rollout;

use self::drain::Drain;
use super::{Actor, ActorSetup};
use crate::objects::{Sym, Time};
use crate::sim::notice::Notice;
use crate::sim::script::{Action, NodeOperation};
use crate::sim::underway::Underway;
use crate::sim::world::World;

#[derive(Clone, Debug)]
pub struct Kubectl {
    drains: Vec<Drain>,
}

impl Actor for Kubectl {
    fn new(ActorSetup { world, underway, .. }: &mut ActorSetup) -> Self {
        let drain = |names: &Vec<Sym>| {
            Drain::new(names.iter().filter_map(|&name| world.cluster.find_node(name)).collect(), world)
        };
        Self { drains: underway.drains.iter().map(drain).collect() }
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        if let Notice::PodRemoved(pod) = *notice {
            self.drains.iter_mut().for_each(|drain| drain.note_removal(pod, world.now));
        }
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
            Action::SetRequests(target, container, requests) => {
                if let Some(id) = target.workload(&world.cluster) {
                    rollout::set_requests(id, *container, requests, world);
                }
            }
            Action::Allow(pool, widening) => patch::allow(*pool, *widening, world),
            Action::Multiply(scope, factors) => rollout::multiply(*scope, *factors, world),
            Action::OnNodes(choice, operation) if !matches!(operation, NodeOperation::Reclaim(_)) => {
                let nodes = world.choose_nodes(choice, *operation);
                for &node in &nodes {
                    world.cordon(node, *operation != NodeOperation::Uncordon);
                    if *operation == NodeOperation::Uncordon {
                        self.drains.iter_mut().for_each(|drain| drain.leave_out(node, world.now));
                    }
                }
                // A repeated drain that is held up would otherwise pile up.
                let drain = Drain::new(nodes, world);
                if *operation == NodeOperation::Drain && self.drains.iter().all(|other| other.nodes != drain.nodes) {
                    self.drains.push(drain);
                }
            }
            _ => {}
        }
    }

    fn save(&self, world: &World, underway: &mut Underway) {
        let names = |drain: &Drain| drain.nodes.iter().map(|&node| world.cluster.nodes[node].name).collect();
        underway.drains = self.drains.iter().map(names).collect();
    }

    fn due(&self, _: &World) -> Time {
        self.drains.iter().map(|drain| drain.due).min().unwrap_or(Time::NEVER)
    }

    fn act(&mut self, world: &mut World) {
        if let Some(drain) = self.drains.iter_mut().find(|drain| drain.due <= world.now) {
            drain.go_on(world);
        }
        self.drains.retain(|drain| !drain.nodes.is_empty());
    }
}
