//! Reconciles each workload whose pods or wishes have changed. `controllers::workloads` decides what that takes.

use std::collections::{BTreeMap, BTreeSet};

use super::{Actor, ActorSetup};
use crate::cluster::{Cluster, PodId, WorkloadId};
use crate::controllers::workloads::{self, PodAction, Reconciliation};
use crate::objects::{Sym, Time};
use crate::sim::journal::PodCause;
use crate::sim::notice::Notice;
use crate::sim::world::World;

#[derive(Clone, Debug, Default)]
pub struct Workloads {
    queue: BTreeSet<WorkloadId>,
    /// Those that wait for a pod to become available.
    waiting: BTreeSet<(Time, WorkloadId)>,
    /// By namespace. The real controllers try again after a back-off; these do when there may be room.
    refused: BTreeMap<Sym, BTreeSet<WorkloadId>>,
}

/// The pod that this notice leaves its workload to replace. A StatefulSet waits until the old pod is gone.
pub fn lost_pod(notice: &Notice, cluster: &Cluster) -> Option<PodId> {
    let waits = |pod: PodId| Some(cluster.workloads[cluster.pods[pod].workload?].kind.has_stable_identity());
    match *notice {
        Notice::PodStopping(_, PodCause::ScaledDown | PodCause::RolledOut) => None,
        Notice::PodStopping(_, PodCause::DemandEnded | PodCause::Finished) => None,
        Notice::PodStopping(pod, _) if !waits(pod)? => Some(pod),
        Notice::PodRemoved(pod) if waits(pod)? => Some(pod),
        _ => None,
    }
}

impl Actor for Workloads {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::PodRefused(id) if world.cluster.workloads[id].batch.is_none() => {
                self.refused.entry(world.cluster.workloads[id].namespace).or_default().insert(id);
            }
            Notice::OtherObjectApplied => try_again(std::mem::take(&mut self.refused).into_values().flatten(), world),
            Notice::PodRemoved(pod) => try_again(
                self.refused.remove(&world.cluster.shape_of(pod).blueprint.namespace).into_iter().flatten(),
                world,
            ),
            Notice::WorkloadChanged(id) if world.cluster.workloads[id].refusal.is_some() => {
                world.cluster.set_refusal(id, None)
            }
            _ => {}
        }
        match *notice {
            Notice::Started => self.queue.extend(world.cluster.workloads.ids()),
            Notice::WorkloadChanged(id) => _ = self.queue.insert(id),
            Notice::PodStarted(pod)
            | Notice::PodUnready(pod)
            | Notice::PodStopping(pod, _)
            | Notice::PodRemoved(pod) => {
                self.queue.extend(world.cluster.pods[pod].workload);
                if lost_pod(notice, &world.cluster).is_some() {
                    note_vacancy(pod, world);
                }
            }
            _ => {}
        }
    }

    fn due(&self, world: &World) -> Time {
        if self.queue.is_empty() { self.waiting.first().map_or(Time::NEVER, |next| next.0) } else { world.now }
    }

    fn act(&mut self, world: &mut World) {
        let Some(id) = self.queue.pop_first().or_else(|| Some(self.waiting.pop_first()?.1)) else { return };
        let Reconciliation { actions, sets, has_settled, again_at } =
            workloads::reconcile(&world.cluster, id, world.now);
        let is_barred =
            |action: &PodAction, world: &World| action.makes_a_pod() && world.cluster.workloads[id].refusal.is_some();
        let is_stalled = sets.is_none() && !actions.is_empty() && actions.iter().all(|action| is_barred(action, world));
        if sets.is_some() || has_settled || !world.cluster.workloads[id].vacancies.is_empty() {
            world.cluster.change_workload(id, |workload| {
                workload.vacancies.clear();
                for (revision, set) in workload.revisions.iter_mut().zip(sets.unwrap_or_default()) {
                    revision.set = set;
                }
                if has_settled {
                    workload.settled_revision = workload.revision;
                }
            });
        }
        match again_at {
            Some(at) if at > world.now => _ = self.waiting.insert((at, id)),
            Some(_) if !is_stalled => _ = self.queue.insert(id),
            _ => {}
        }
        for action in actions {
            if !is_barred(&action, world) {
                world.perform(id, action);
            }
        }
    }
}

fn try_again(refused: impl Iterator<Item = WorkloadId>, world: &mut World) {
    for id in refused {
        world.notify(Notice::WorkloadChanged(id));
        if world.cluster.workloads[id].kind.is_one_per_node() {
            world.notify(Notice::WorkloadApplied(id));
        }
    }
}

/// Where the snapshot has only a workload's pods, a lost one is replaced by a copy of itself.
fn note_vacancy(lost: PodId, world: &mut World) {
    let Some(id) = world.cluster.pods[lost].workload else { return };
    let workload = &world.cluster.workloads[id];
    if workload.object.is_none() && !workload.kind.is_one_per_node() && !workload.traced && !workload.deleted {
        world.cluster.change_workload(id, |workload| workload.vacancies.push_back(lost));
    }
}
