//! The journal of a fleet's control plane so far, and the fleet at the cursor. Each member has a recording of its own.

use super::recording::Moment;
use std::collections::BTreeMap;

use crate::cluster::{BindingId, MemberId};
use crate::objects::Span;
use crate::report::fleet::decisions::decision;
use crate::report::log::Decision;
use crate::sim::fleet::Fleet;
use crate::sim::fleet::picture::{FleetPicture, FleetState};
use crate::sim::karmada::journal::Entry;
use crate::sim::picture::Churn;

#[derive(Clone)]
pub struct FleetRecording {
    pub log: Vec<(Option<BindingId>, Decision)>,
    pub latest: FleetPicture,
    entries: Vec<Entry>,
    blank: FleetPicture,
    /// At the cursor.
    pub picture: FleetPicture,
    pub state: FleetState,
    pub churn: Churn,
}

impl FleetRecording {
    pub fn new(fleet: &Fleet) -> Self {
        let (blank, (log, entries, state, churn)) = (FleetPicture::new(fleet), Default::default());
        Self { log, latest: blank.clone(), entries, picture: blank.clone(), blank, state, churn }
    }

    pub fn extend(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.latest.apply(entry);
            self.log.extend(decision(entry, &self.latest).map(|it| (entry.change.binding(), it)));
        }
        self.entries.extend_from_slice(entries);
    }

    /// Forgets all that `picture` has not taken in, which is all after `reached`.
    pub fn cut_back(&mut self, picture: &FleetPicture, reached: Option<Span>) {
        self.entries.truncate(picture.entries);
        self.log.retain(|(_, decision)| Some(decision.seconds) <= reached);
        (self.latest, self.picture) = (picture.clone(), self.blank.clone());
    }

    /// `members` are at that time already.
    pub fn seek(&mut self, members: &BTreeMap<MemberId, &Moment>, at: Span) {
        let time = self.blank.start + at;
        let wanted = self.entries.partition_point(|entry| entry.at <= time);
        if self.picture.entries > wanted {
            self.picture = self.blank.clone();
        }
        self.entries[self.picture.entries..wanted].iter().for_each(|entry| self.picture.apply(entry));
        self.state = self.picture.state_with(time, |id| members.get(&id).map(|moment| moment.state()));
        self.churn = members.values().map(|moment| moment.picture.churn).sum();
    }
}
