//! Follows what each workload lacks through one run.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::causes::{Affected, Cause, Evidence, Inquiry};
use crate::cluster::{CapacityType, MemberId, Phase, PodCount, PodId, Role, WorkloadId};
use crate::objects::{Span, Sym};
use crate::sim::Simulation;
use crate::sim::fleet::picture::FleetPicture;
use crate::sim::journal::{Change, Entry, Origin, PodCause};
use crate::sim::karmada::journal::{self as karmada, Readiness};
use crate::sim::observer::Observer;
use crate::sim::picture::Picture;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lack {
    pub missing: i64,
    pub running: i64,
}

/// Each holds until the next. Before the first, nothing is missing.
pub type Steps = Vec<(Span, Lack)>;

#[derive(Clone, Default)]
pub struct Watch {
    /// In a fleet what falls short is a binding, over all its clusters.
    is_fleet: bool,
    /// When the failure begins, or would.
    pub at: Span,
    /// The nodes of each zone at that time, and how many of all are spot.
    pub zones: BTreeMap<Option<Sym>, i64>,
    pub spot_nodes: i64,
    /// From then on, by zone.
    pub launches: BTreeMap<Sym, i64>,
    pub lacks: BTreeMap<Affected, Steps>,
    pub inquiry: Option<Inquiry>,
    /// In a fleet, whose journal tells the causes without any inquiry.
    pub found: BTreeMap<Affected, BTreeMap<Cause, Evidence>>,
    touched: BTreeSet<WorkloadId>,
    /// Pods that nothing owns, and whether they were driven off, so that nothing will replace them.
    touched_bare: BTreeSet<PodId>,
    lost_bare: BTreeSet<PodId>,
}

impl Watch {
    pub fn new(at: Span, is_fleet: bool) -> Self {
        Self { at, is_fleet, ..Self::default() }
    }

    fn note(&mut self, subject: Affected, at: Span, lack: Lack) {
        let last = self.lacks.get(&subject).and_then(|steps| steps.last()).map_or(Lack::default(), |step| step.1);
        if lack != last && (lack.missing > 0 || last.missing > 0) {
            self.lacks.entry(subject).or_default().push((at, lack));
        }
    }
}

impl Observer for Watch {
    fn karmada_entry(&mut self, karmada::Entry { at, change }: &karmada::Entry, picture: &FleetPicture) -> Result<()> {
        let (karmada::Change::Binding(id, _) | karmada::Change::Work(id, ..)) = change else { return Ok(()) };
        let (binding, elapsed) = (&picture.bindings[*id], *at - picture.start);
        let (namespace, name) = binding.facts.name.split_once('/').unwrap_or(("", &binding.facts.name));
        let subject = Affected { namespace: namespace.into(), name: name.into(), kind: "ResourceBinding" };
        let lack = Lack { missing: binding.shortfall() as i64, running: binding.running as i64 };
        // Of all that happens at one instant, only the outcome lasts.
        self.lacks.entry(subject.clone()).and_modify(|steps| _ = steps.pop_if(|step| step.0 == elapsed));
        self.note(subject.clone(), elapsed, lack);
        let cause = match change {
            _ if elapsed < self.at => return Ok(()),
            karmada::Change::Binding(_, facts) if facts.failure.is_some() => Cause::Unplaced,
            karmada::Change::Work(_, member, _) if picture.members[*member].readiness == Readiness::Down => {
                Cause::DeadCluster
            }
            karmada::Change::Work(_, _, work) if work.running < work.wanted => Cause::Launch,
            _ => return Ok(()),
        };
        let evidence = self.found.entry(subject).or_default().entry(cause).or_default();
        evidence.pods.entry(binding.facts.name.to_string()).or_insert(elapsed);
        evidence.detail = evidence.detail.take().or(binding
            .facts
            .failure
            .map(|it| it.to_string())
            .filter(|_| cause == Cause::Unplaced));
        Ok(())
    }

    fn entry(&mut self, _: MemberId, Entry { at, change }: &Entry, picture: &Picture) -> Result<()> {
        if let Change::NodeAdded(_, facts, origin) = change
            && *origin != Origin::Snapshot
            && *at - picture.start >= self.at
        {
            facts.purchase.zone.into_iter().for_each(|zone| *self.launches.entry(zone).or_default() += 1);
        }
        match *change {
            _ if self.is_fleet => {}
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

    fn member_instant(&mut self, _: MemberId, simulation: &Simulation, picture: &Picture) -> Result<()> {
        let (cluster, elapsed) = (simulation.cluster(), simulation.now() - simulation.start());
        for id in std::mem::take(&mut self.touched) {
            let view = &picture.workloads[id];
            let missing = match view.facts.kind.pod_count() {
                // Its pods are wanted only on nodes that live.
                PodCount::OnePerNode => continue,
                PodCount::WorkLeft | PodCount::Rows => view.pending,
                PodCount::Replicas => (i64::from(view.desired.unwrap_or(0)) - view.running).max(0),
            };
            self.note(Affected::of_workload(cluster, id), elapsed, Lack { missing, running: view.running });
        }
        for id in std::mem::take(&mut self.touched_bare) {
            let phase = picture.pods[id].phase;
            let missing = (phase == Phase::Pending || self.lost_bare.contains(&id)).into();
            self.note(
                Affected::of_pod(cluster, id),
                elapsed,
                Lack { missing, running: (phase == Phase::Running).into() },
            );
        }
        self.inquiry.iter_mut().filter(|_| elapsed >= self.at).for_each(|it| it.look(simulation, simulation.journal()));
        Ok(())
    }
}
