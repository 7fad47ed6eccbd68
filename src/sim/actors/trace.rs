//! The rows of a trace, and random arrivals: each is a pod that is wanted for a while.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Actor, ActorSetup};
use crate::cluster::{Blueprint, DemandId, PodId, ShapeId, Workload, WorkloadId};
use crate::controllers::workloads::first_to_go;
use crate::objects::{Name, Span, Time};
use crate::sim::journal::PodCause;
use crate::sim::notice::Notice;
use crate::sim::script::{Copies, Demand, Factors, Transition};
use crate::sim::world::{NewPod, World};

#[derive(Clone, Debug, Default)]
pub struct TracePlayer {
    transitions_done: usize,
    copies: Copies,
    /// The pods of the rows that are live. A multiplier makes several copies of a row, or none.
    pods: FxHashMap<DemandId, SmallVec<[Option<PodId>; 1]>>,
    /// Shapes with multiplied requests, by the bits of the factors for CPU and memory.
    resized: FxHashMap<(ShapeId, [u64; 2]), ShapeId>,
}

fn name_of_copy(demand: &Demand, copy: usize) -> Name {
    if copy == 0 { demand.name.clone() } else { format!("{}-x{copy}", demand.name).into() }
}

impl Actor for TracePlayer {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::Started => self.adopt_pods(world),
            Notice::PodCreated(id) => self.follow_replacement(id, world),
            _ => {
                if let Some(lost) = super::workloads::lost_pod(notice, &world.cluster) {
                    self.note_vacancy(lost, world);
                }
            }
        }
    }

    fn due(&self, world: &World) -> Time {
        world.script.demands.transitions.get(self.transitions_done).map_or(Time::NEVER, |next| world.start + next.0)
    }

    fn act(&mut self, world: &mut World) {
        let (at, transition) = world.script.demands.transitions[self.transitions_done];
        self.transitions_done += 1;
        match transition {
            Transition::Start(id) => self.start(id, at, world),
            Transition::End(id) => self.end(id, world),
        }
    }
}

impl TracePlayer {
    /// A traced workload's pods in the snapshot stand for the rows that are live at the beginning; the rest go.
    fn adopt_pods(&mut self, world: &mut World) {
        let (script, mut copies) = (world.script.clone(), Copies::default());
        let mut rows = BTreeMap::<WorkloadId, Vec<(DemandId, usize)>>::new();
        for &(at, transition) in script.demands.transitions.iter().take_while(|next| next.0 == Span::ZERO) {
            if let Transition::Start(id) = transition {
                let workload = script.demands.all[id].workload;
                let count = copies.next(workload, script.factors_at(at, &world.cluster.workloads[workload]));
                rows.entry(workload).or_default().extend((0..count).map(|copy| (id, copy)));
            }
        }
        for id in Vec::from_iter(world.cluster.workloads.iter().filter(|(_, own)| own.traced).map(|(id, _)| id)) {
            let (mut rows, workload) = (rows.remove(&id).unwrap_or_default(), &world.cluster.workloads[id]);
            let mut pods = Vec::from_iter(first_to_go(&world.cluster, workload, workload.active, |_| true, world.now));
            world.cluster.change_workload(id, |workload| workload.replicas = 0);

            // A pod stands for the row of its own name if there is one, and otherwise for any.
            let mut by_name = FxHashMap::from_iter(pods.iter().map(|&pod| (world.cluster.pods[pod].name.clone(), pod)));
            let mut pairs = Vec::new();
            rows.retain(|&(row, copy)| {
                let namesake = by_name.remove(&name_of_copy(&script.demands.all[row], copy));
                pairs.extend(namesake.map(|pod| ((row, copy), pod)));
                namesake.is_none()
            });
            pods.retain(|&pod| by_name.contains_key(&world.cluster.pods[pod].name));
            pairs.extend(rows.into_iter().map_while(|row| Some((row, pods.pop()?))));
            for ((row, copy), pod) in pairs {
                world.cluster.change_pod(pod, |pod| pod.demand = Some(row));
                *self.slot(row, copy) = Some(pod);
            }
            pods.into_iter().for_each(|pod| world.stop_pod(pod, PodCause::DemandEnded));
        }
    }

    fn slot(&mut self, row: DemandId, copy: usize) -> &mut Option<PodId> {
        let slots = self.pods.entry(row).or_default();
        slots.resize(slots.len().max(copy + 1), None);
        &mut slots[copy]
    }

    fn start(&mut self, id: DemandId, at: Span, world: &mut World) {
        let script = world.script.clone();
        let demand = &script.demands.all[id];
        let factors = script.factors_at(at, &world.cluster.workloads[demand.workload]);
        let count = self.copies.next(demand.workload, factors);
        if world.cluster.workloads[demand.workload].deleted {
            return;
        }
        for copy in 0..count {
            world.cluster.change_workload(demand.workload, |workload| workload.replicas += 1);
            if self.slot(id, copy).is_none() {
                let new = NewPod {
                    name: Some(name_of_copy(demand, copy)),
                    shape: Some(self.shape(demand.shape, factors, world)),
                    ordinal: free_ordinal(&world.cluster.workloads[demand.workload], world),
                    demand: Some(id),
                    ..NewPod::default()
                };
                *self.slot(id, copy) = world.create_pod_or_warn(demand.workload, new);
            }
        }
    }

    fn shape(&mut self, written: ShapeId, factors: Factors, world: &mut World) -> ShapeId {
        if !factors.changes_requests() {
            return written;
        }
        *self.resized.entry((written, [factors.cpu, factors.memory].map(f64::to_bits))).or_insert_with(|| {
            let mut blueprint = Blueprint::clone(&world.cluster.shapes[written].blueprint);
            factors.resize(&mut blueprint.spec);
            world.cluster.intern_shape(blueprint)
        })
    }

    fn end(&mut self, id: DemandId, world: &mut World) {
        for pod in self.pods.remove(&id).into_iter().flatten().flatten() {
            world.cluster.change_workload(world.script.demands.all[id].workload, |workload| {
                workload.replicas = workload.replicas.saturating_sub(1);
                workload.vacancies.retain(|&lost| lost != pod);
            });
            world.stop_pod(pod, PodCause::DemandEnded);
        }
    }

    /// A row's pod that is lost while the row lasts is made again, under its name.
    fn note_vacancy(&self, lost: PodId, world: &mut World) {
        let pod = &world.cluster.pods[lost];
        let is_wanted = pod.demand.and_then(|row| self.pods.get(&row)).is_some_and(|pods| pods.contains(&Some(lost)));
        if let Some(id) = pod.workload.filter(|&id| is_wanted && !world.cluster.workloads[id].deleted) {
            world.cluster.change_workload(id, |workload| workload.vacancies.push_back(lost));
        }
    }

    fn follow_replacement(&mut self, id: PodId, world: &World) {
        let pod = &world.cluster.pods[id];
        let Some(slots) = pod.demand.and_then(|row| self.pods.get_mut(&row)) else { return };
        if let Some(slot) = slots.iter_mut().flatten().find(|old| world.cluster.pods[**old].name == pod.name) {
            *slot = id;
        }
    }
}

/// The lowest that no pod has, in a workload whose pods have ordinals.
fn free_ordinal(workload: &Workload, world: &World) -> Option<u32> {
    if !workload.kind.has_stable_identity() {
        return None;
    }
    let mut taken = Vec::from_iter(workload.pods.iter().filter_map(|&pod| world.cluster.pods[pod].ordinal));
    taken.sort_unstable();
    (0..).find(|ordinal| taken.binary_search(ordinal).is_err())
}
