//! All that a run keeps as it goes, in order to give its measures and its bill at the end.

use std::collections::BTreeMap;

use anyhow::Result;

use super::bill::{Bill, BillHistory, Billing};
use super::finished::{Events, Finished, FleetResults};
use super::measures::Measuring;
use super::measures::bindings::Bindings;
use super::measures::fleet::FleetLevels;
use super::outcome::Outcome;
use crate::cluster::{MemberId, PodId};
use crate::diagnostics::Warning;
use crate::input::RunSpec;
use crate::objects::{Span, Sym, Time};
use crate::sim::Simulation;
use crate::sim::fleet::Fleet;
use crate::sim::fleet::picture::{FleetPicture, FleetState};
use crate::sim::journal::{Change, Entry};
use crate::sim::karmada::journal as karmada;
use crate::sim::observer::Observer;
use crate::sim::picture::Picture;
use crate::sim::pricing::Pricing;

/// Of a scenario's events, so many are kept for the page.
const MOST_EVENTS: usize = 500;

#[derive(Clone)]
struct MemberMeters {
    measuring: Measuring,
    billing: Billing,
    history: BillHistory,
}

#[derive(Clone, Default)]
struct FleetMeters {
    bindings: Bindings,
    levels: FleetLevels,
}

#[derive(Clone)]
pub struct Meters {
    /// For those that have a snapshot.
    members: BTreeMap<MemberId, MemberMeters>,
    /// `None` for a single cluster.
    fleet: Option<FleetMeters>,
    events: Events,
}

impl Observer for Meters {
    fn karmada_entry(&mut self, entry: &karmada::Entry, picture: &FleetPicture) -> Result<()> {
        self.fleet.iter_mut().for_each(|fleet| fleet.bindings.note(entry, picture));
        if let karmada::Change::Event(words) = &entry.change {
            self.note_event(entry.at - picture.start, words);
        }
        Ok(())
    }

    fn entry(&mut self, member: MemberId, entry: &Entry, picture: &Picture) -> Result<()> {
        if let Some(MemberMeters { measuring, billing, history }) = self.members.get_mut(&member) {
            measuring.note(entry, picture);
            billing.note(entry);
            history.note(entry);
        }
        // Most events of a fleet's members are only Karmada's doing.
        if let (Change::Event(event), None) = (&entry.change, &self.fleet) {
            self.note_event(entry.at - picture.start, &event.words);
        }
        Ok(())
    }

    fn member_instant(&mut self, member: MemberId, simulation: &Simulation, picture: &Picture) -> Result<()> {
        if let Some(meters) = self.members.get_mut(&member) {
            meters.measuring.end_instant(simulation, picture);
        }
        Ok(())
    }

    fn instant(&mut self, fleet: &Fleet, picture: &FleetPicture) -> Result<()> {
        if let Some(meters) = &mut self.fleet {
            meters.levels.set(fleet.now(), picture, self.members.values().map(|member| &member.measuring));
        }
        Ok(())
    }
}

impl MemberMeters {
    /// Without a start and a series.
    fn read(&self, picture: &Picture, end: Time, currency: Sym) -> Finished {
        let outcome = Outcome {
            began: picture.start,
            end: picture.state(end),
            churn: picture.churn,
            warnings: picture.warnings.clone(),
            ..Outcome::default()
        };
        let (measures, bill) = (self.measuring.read(&outcome.end), self.billing.bill(end, outcome.end.total_status()));
        let warnings = outcome.warnings.iter().cloned().chain(self.billing.warnings(&bill)).collect();
        let pricing = Pricing::of_run(&outcome.end, currency);
        Finished { outcome, measures, bill, pricing, warnings, ..Finished::default() }
    }
}

impl Meters {
    pub fn new(fleet: &Fleet, spec: &RunSpec) -> Self {
        let of_member = |(id, _): (MemberId, &Simulation)| {
            let tariff = spec.members[&id].tariff.clone();
            let history = BillHistory::new(tariff.clone(), fleet.start());
            let (measuring, billing) = (Measuring::new(fleet.start()), Billing::new(tariff, fleet.start()));
            (id, MemberMeters { measuring, billing, history })
        };
        Self {
            members: fleet.simulations().map(of_member).collect(),
            fleet: fleet.karmada.as_ref().map(|_| FleetMeters::default()),
            events: Events::default(),
        }
    }

    /// For a pod that the snapshot had pending, and that is stuck at the end. The run is not to blame for it.
    pub fn excuse(&mut self, member: MemberId, pod: PodId) {
        self.members.get_mut(&member).into_iter().for_each(|meters| meters.measuring.excuse(pod));
    }

    pub fn waiting_until(&self, end: Time, starting: Span) -> [f64; 2] {
        let each = self.members.values().map(|meters| meters.measuring.waiting_until(end, starting));
        each.fold([0.0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]])
    }

    fn note_event(&mut self, elapsed: Span, words: &str) {
        self.events.count += 1;
        if self.events.count <= MOST_EVENTS {
            self.events.first.push((elapsed.as_seconds_f64(), words.into()));
        }
    }

    /// At the end of the run.
    pub fn read(
        &self,
        spec: &RunSpec,
        picture: &FleetPicture,
        start: FleetState,
        mut series: Vec<FleetState>,
    ) -> Finished {
        let ended = picture.start + spec.duration;
        let end = picture.state(ended);
        for row in series.iter_mut().filter(|row| row.total.zones.len() < end.total.zones.len()) {
            end.total.zones.keys().for_each(|&zone| _ = row.total.zones.entry(zone).or_default());
        }
        let mut members = BTreeMap::new();
        for (&id, meters) in &self.members {
            let view = &picture.members[id];
            members.extend(view.picture.as_ref().map(|own| (view.name, meters.read(own, ended, spec.currency()))));
        }
        let mut finished = match &self.fleet {
            None => {
                let mut only = members.into_values().next().unwrap_or_default();
                (only.outcome.start, only.outcome.series) =
                    (start.total, series.into_iter().map(|row| row.total).collect());
                only
            }
            Some(FleetMeters { bindings, .. }) => {
                let bindings = bindings.read(picture, ended);
                self.sum(
                    FleetResults { start, end, series, members, bindings, failovers: picture.failovers },
                    picture,
                    spec.currency(),
                )
            }
        };
        finished.bill_histories = self.members.values().map(|member| member.history.clone()).collect();
        finished.events = self.events.clone();
        finished.warnings.splice(..0, spec.warnings());
        finished
    }

    fn sum(&self, fleet: FleetResults, picture: &FleetPicture, currency: Sym) -> Finished {
        let of_members = |of: fn(&Finished) -> &Vec<Warning>| {
            let each = fleet.members.iter().flat_map(|(name, own)| of(own).iter().map(move |it| (name, it.clone())));
            [picture.warnings.clone(), Warning::of_members(each)].concat()
        };
        let outcome = Outcome {
            began: picture.start,
            start: fleet.start.total.clone(),
            end: fleet.end.total.clone(),
            series: fleet.series.iter().map(|row| row.total.clone()).collect(),
            churn: fleet.members.values().map(|member| member.outcome.churn).sum(),
            warnings: of_members(|member| &member.outcome.warnings),
        };
        let measures = self.fleet.as_ref().map(|FleetMeters { bindings, levels }| {
            let named = fleet.members.iter().map(|(&name, member)| (name, &member.measures));
            let measurings = self.members.values().map(|member| &member.measuring);
            levels.read(&outcome, named, measurings, bindings.missing)
        });
        let bill = Bill::sum(&outcome.end, fleet.members.iter().map(|(&name, member)| (name, &member.bill)));
        let warnings = of_members(|member| &member.warnings);
        Finished {
            pricing: Pricing::of_run(&outcome.end, currency),
            outcome,
            measures: measures.unwrap_or_default(),
            bill,
            warnings,
            fleet: Some(fleet),
            ..Finished::default()
        }
    }
}
