//! The journal of a fleet's control plane so far, and the fleet at the cursor. Each member has a recording of its own.

use super::run::Run;
use crate::cluster::{BindingId, MemberId};
use crate::objects::Span;
use crate::report::fleet::log::decision;
use crate::report::log::Decision;
use crate::sim::karmada::FleetSimulation;
use crate::sim::karmada::journal::Entry;
use crate::sim::karmada::picture::{FleetPicture, FleetState};
use crate::sim::picture::Churn;

pub struct FleetRecording {
    /// Those that have a snapshot, in the order of their runs.
    pub members: Vec<MemberId>,
    pub log: Vec<(Option<BindingId>, Decision)>,
    pub latest: FleetPicture,
    entries: Vec<Entry>,
    blank: FleetPicture,
    /// At the cursor, having taken in so many entries.
    pub picture: FleetPicture,
    taken: usize,
    pub state: FleetState,
    pub churn: Churn,
}

impl FleetRecording {
    pub fn new(fleet: &FleetSimulation) -> Self {
        let members = fleet.sites.iter().filter(|(_, site)| site.simulation.is_some()).map(|(id, _)| id).collect();
        let (blank, (log, entries, taken, state, churn)) = (FleetPicture::new(fleet), Default::default());
        Self { members, log, latest: blank.clone(), entries, picture: blank.clone(), blank, taken, state, churn }
    }

    pub fn extend(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.latest.apply(entry);
            self.log.extend(decision(entry, &self.latest).map(|it| (entry.change.binding(), it)));
        }
        self.entries.extend_from_slice(entries);
    }

    /// Its place among the runs.
    pub fn run_of(&self, site: MemberId) -> Option<usize> {
        self.members.binary_search(&site).ok().map(|index| index + 1)
    }

    pub fn seek(&mut self, runs: &mut [Run], at: Span) {
        let time = self.blank.start + at;
        let wanted = self.entries.partition_point(|entry| entry.at <= time);
        if self.taken > wanted {
            (self.taken, self.picture) = (0, self.blank.clone());
        }
        self.entries[self.taken..wanted].iter().for_each(|entry| self.picture.apply(entry));
        runs.iter_mut().for_each(|run| run.recording.seek(&mut run.moment, at));
        self.taken = wanted;
        self.state = self.picture.state_with(time, |site| Some(runs[self.run_of(site)?].moment.state()));
        self.churn = runs.iter().map(|run| run.moment.picture.churn).sum();
    }
}
