//! Follows what each workload lacks through one run.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::causes::{Cause, Evidence, Inquiry, Subject};
use crate::cluster::{CapacityType, Phase, PodCount, PodId, Role, WorkloadId};
use crate::objects::{Span, Sym};
use crate::sim::Simulation;
use crate::sim::journal::{Change, Entry, PodCause};
use crate::sim::picture::Picture;
use crate::sim::replay::Observer;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lack {
    pub missing: i64,
    pub running: i64,
}

/// Each holds until the next. Before the first, nothing is missing.
pub type Steps = Vec<(Span, Lack)>;

#[derive(Default)]
pub struct Watch {
    /// When the failure begins, or would.
    pub at: Span,
    /// The nodes of each zone at that time, and how many of all are spot.
    pub zones: BTreeMap<Option<Sym>, i64>,
    pub spot_nodes: i64,
    pub lacks: BTreeMap<Subject, Steps>,
    pub inquiry: Option<Inquiry>,
    /// In a fleet, whose journal tells the causes without any inquiry.
    pub found: BTreeMap<Subject, BTreeMap<Cause, Evidence>>,
    touched: BTreeSet<WorkloadId>,
    /// Pods that nothing owns, and whether they were driven off, so that nothing will replace them.
    touched_bare: BTreeSet<PodId>,
    lost_bare: BTreeSet<PodId>,
}

impl Watch {
    pub fn new(at: Span, inquiry: Option<Inquiry>) -> Self {
        Self { at, inquiry, ..Self::default() }
    }

    pub fn note(&mut self, subject: Subject, at: Span, lack: Lack) {
        let last = self.lacks.get(&subject).and_then(|steps| steps.last()).map_or(Lack::default(), |step| step.1);
        if lack != last && (lack.missing > 0 || last.missing > 0) {
            self.lacks.entry(subject).or_default().push((at, lack));
        }
    }
}

impl Observer for Watch {
    fn entry(&mut self, Entry { at, change }: &Entry, picture: &Picture) -> Result<()> {
        match *change {
            Change::NodeAdded(id, ..) | Change::NodeGone(id, _) if *at - picture.start <= self.at => {
                let (bought, sign) = (picture.nodes[id].facts.purchase, picture.nodes[id].until.map_or(1, |_| -1));
                *self.zones.entry(bought.zone).or_default() += sign;
                self.spot_nodes += sign * i64::from(bought.capacity_type == CapacityType::Spot);
            }
            Change::Desired(id, _) => _ = self.touched.insert(id),
            Change::PodAdded(id, _)
            | Change::PodStarted(id)
            | Change::PodStalled(id)
            | Change::PodStopping(id, _)
            | Change::PodGone(id) => {
                let facts = &picture.pods[id].facts;
                self.touched.extend(facts.workload);
                if facts.workload.is_none() && facts.role == Role::Ordinary {
                    self.touched_bare.insert(id);
                    if matches!(*change, Change::PodStopping(_, why) if why.is_eviction() || why == PodCause::NodeEnded)
                    {
                        self.lost_bare.insert(id);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn instant(&mut self, simulation: &Simulation, entries: &[Entry], picture: &Picture) -> Result<()> {
        let (cluster, elapsed) = (simulation.cluster(), simulation.now() - simulation.start());
        for id in std::mem::take(&mut self.touched) {
            let view = &picture.workloads[id];
            let missing = match view.facts.kind.pod_count() {
                // Its pods are wanted only on nodes that live.
                PodCount::OnePerNode => continue,
                PodCount::WorkLeft | PodCount::Rows => view.pending,
                PodCount::Replicas => (i64::from(view.desired.unwrap_or(0)) - view.running).max(0),
            };
            self.note(Subject::of_workload(cluster, id), elapsed, Lack { missing, running: view.running });
        }
        for id in std::mem::take(&mut self.touched_bare) {
            let phase = picture.pods[id].phase;
            let missing = (phase == Phase::Pending || self.lost_bare.contains(&id)).into();
            self.note(
                Subject::of_pod(cluster, id),
                elapsed,
                Lack { missing, running: (phase == Phase::Running).into() },
            );
        }
        self.inquiry.iter_mut().filter(|_| elapsed >= self.at).for_each(|it| it.look(simulation, entries));
        Ok(())
    }
}
