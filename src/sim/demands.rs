//! The rows of a trace, and random arrivals: each is a pod that is wanted for a while.

use super::Simulation;
use super::journal::PodCause;
use super::script::Action;
use crate::cluster::{DemandId, Phase, PodId, WorkloadId};
use crate::controllers::workloads::first_to_go;
use crate::objects::Span;

impl Simulation {
    /// A traced workload's pods in the snapshot stand for the rows that are live at the beginning; the rest go.
    pub(super) fn adopt_traced_pods(&mut self) {
        let script = self.script.clone();
        let mut rows = std::collections::BTreeMap::<WorkloadId, Vec<DemandId>>::new();
        for event in script.events.iter().take_while(|event| event.at == Span::ZERO) {
            if let Action::StartDemand(demand) = event.action {
                rows.entry(script.demands[demand].workload).or_default().push(demand);
            }
        }
        for id in self.cluster.workloads.ids().filter(|&id| self.cluster.workloads[id].traced).collect::<Vec<_>>() {
            let (mut rows, workload) = (rows.remove(&id).unwrap_or_default(), &self.cluster.workloads[id]);
            let mut pods: Vec<PodId> =
                first_to_go(&self.cluster, workload, workload.active, |_| true, self.now).collect();
            self.cluster.change_workload(id, |workload| workload.replicas = 0);
            let mut by_name: rustc_hash::FxHashMap<_, _> =
                pods.iter().map(|&pod| (self.cluster.pods[pod].name.clone(), pod)).collect();
            let mut pairs = Vec::new();
            rows.retain(|&row| by_name.remove(&script.demands[row].name).map(|pod| pairs.push((row, pod))).is_none());
            pods.retain(|&pod| by_name.contains_key(&self.cluster.pods[pod].name));
            pairs.extend(rows.into_iter().map_while(|row| Some((row, pods.pop()?))));
            for (row, pod) in pairs {
                self.cluster.change_pod(pod, |pod| pod.demand = Some(row));
                *self.demand_pods.entry(row) = Some(pod);
            }
            pods.into_iter().for_each(|pod| self.stop_pod(pod, PodCause::DemandEnded));
        }
    }

    pub(super) fn start_demand(&mut self, id: DemandId) {
        let workload = self.script.demands[id].workload;
        if !self.cluster.workloads[workload].deleted {
            self.cluster.change_workload(workload, |workload| workload.replicas += 1);
            if self.demand_pods.entry(id).is_none() {
                self.create_for_demand(id);
            }
        }
    }

    pub(super) fn end_demand(&mut self, id: DemandId) {
        let Some(pod) = self.demand_pods.entry(id).take() else { return };
        self.cluster.change_workload(self.script.demands[id].workload, |workload| {
            workload.replicas = workload.replicas.saturating_sub(1);
            workload.vacancies.retain(|&lost| lost != pod);
        });
        if self.cluster.pods[pod].phase != Phase::Terminating {
            self.stop_pod(pod, PodCause::DemandEnded);
        }
    }
}
