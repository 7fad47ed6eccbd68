//! Clusters on one clock. A single cluster is a fleet of one, without Karmada.

pub mod picture;

use std::collections::BTreeMap;
use std::fmt;

use super::Simulation;
use super::karmada::Karmada;
use super::script::Event;
use crate::cluster::{MemberId, Price, Table};
use crate::objects::{Sym, Time};

#[derive(Clone, Debug)]
pub struct Member {
    /// Empty for a single cluster.
    pub name: Sym,
    /// `None` for one that is known only by its resource summary.
    pub simulation: Option<Simulation>,
    /// Of such a one, if the scenario says.
    pub price: Option<Price>,
}

/// In the order of their names.
pub type Members = Table<MemberId, Member>;

#[derive(Clone, Debug)]
pub struct Fleet {
    start: Time,
    now: Time,
    pub members: Members,
    pub karmada: Option<Karmada>,
}

#[derive(Debug)]
pub enum InjectError {
    /// With the place and the cause, as for an event of the scenario.
    Invalid(String),
    /// A run that had these events from the start would have come here by another way.
    ChangesThePast,
}

impl From<String> for InjectError {
    fn from(message: String) -> Self {
        Self::Invalid(message)
    }
}

impl fmt::Display for InjectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(message) => f.write_str(message),
            Self::ChangesThePast => f.write_str("this would change what has already happened in the run"),
        }
    }
}

impl std::error::Error for InjectError {}

impl Fleet {
    pub fn of_one(simulation: Simulation) -> Self {
        let start = simulation.start();
        let members = vec![Member { name: Sym::default(), simulation: Some(simulation), price: None }].into();
        Self { start, now: start, members, karmada: None }
    }

    pub fn under_karmada(karmada: Karmada, members: Members) -> Self {
        Self { start: karmada.start, now: karmada.start, members, karmada: Some(karmada) }
    }

    pub fn start(&self) -> Time {
        self.start
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// Whether nothing has happened at or after this time, so that events can still be added for it.
    pub fn is_before(&self, time: Time) -> bool {
        let is_started = self.simulations().any(|(_, simulation)| simulation.is_started())
            || self.karmada.as_ref().is_some_and(Karmada::is_started);
        !is_started || self.now < time
    }

    /// The members that have a snapshot.
    pub fn simulations(&self) -> impl Iterator<Item = (MemberId, &Simulation)> {
        self.members.iter().filter_map(|(id, member)| Some((id, member.simulation.as_ref()?)))
    }

    /// The one cluster, unless Karmada runs a fleet.
    pub fn single(&self) -> Option<&Simulation> {
        self.simulations().next().map(|(_, simulation)| simulation).filter(|_| self.karmada.is_none())
    }

    pub fn into_single(mut self) -> Option<Simulation> {
        self.members.values_mut().next()?.simulation.take().filter(|_| self.karmada.is_none())
    }

    /// The member that a name stands for. Only a single cluster needs none.
    pub fn find_member(&self, name: Option<&str>) -> Result<MemberId, String> {
        let is_named = |id: &MemberId| Some(self.members[*id].name.as_str()) == name;
        let ids = || self.simulations().map(|(id, _)| id);
        let found = if self.karmada.is_some() { ids().find(is_named) } else { ids().next().filter(|_| name.is_none()) };
        found.ok_or_else(|| match self.karmada {
            Some(_) => format!("give one of {:?}", Vec::from_iter(ids().map(|id| self.members[id].name.as_str()))),
            None => "this is one cluster, and not a fleet".into(),
        })
    }

    /// Adds events that are still ahead, each for the member that it names. After an error only some may be added.
    pub fn inject(&mut self, events: Vec<(Option<MemberId>, Event)>) -> Result<(), InjectError> {
        let mut by_member = BTreeMap::<_, Vec<Event>>::new();
        for (member, event) in events {
            if !self.is_before(self.start + event.at) {
                return Err(InjectError::ChangesThePast);
            }
            by_member.entry(member.or_else(|| self.find_member(None).ok())).or_default().push(event);
        }
        for (member, events) in by_member {
            match (member.and_then(|id| self.members[id].simulation.as_mut()), &mut self.karmada) {
                (Some(simulation), _) => simulation.inject(&events)?,
                (None, Some(karmada)) => karmada.inject(&events)?,
                (None, None) => unreachable!("a single cluster has a snapshot"),
            }
        }
        Ok(())
    }

    /// Lets Karmada find the replicas that run already, without anything happening yet.
    pub fn take_stock(&mut self) {
        self.karmada.iter_mut().for_each(|karmada| karmada.take_stock(&self.members));
    }

    /// Brings the room that Karmada knows of up to date, for a question about what it would do now.
    pub fn collect_statuses(&mut self) {
        self.karmada.iter_mut().for_each(|karmada| karmada.collect_statuses(&self.members));
    }

    /// Does all that happens at the next instant, unless that is after `limit`; then time moves to `limit`.
    pub fn step(&mut self, limit: Time) -> bool {
        let Some(karmada) = &mut self.karmada else {
            let Some(Member { simulation: Some(only), .. }) = self.members.values_mut().next() else { return false };
            let has_moved = only.step(limit);
            self.now = only.now();
            return has_moved;
        };
        let has_moved = karmada.step(limit, &mut self.members);
        self.now = karmada.plane.now;
        has_moved
    }

    /// Goes on to just after all that happens up to and at `time`, with nobody to read the journals.
    pub fn skip_to(&mut self, time: Time, mut reached: impl FnMut(Time)) {
        while self.step(time) {
            self.clear_journals();
            reached(self.now);
        }
    }

    pub fn has_journals(&self) -> bool {
        self.simulations().any(|(_, simulation)| !simulation.journal().is_empty())
            || self.karmada.as_ref().is_some_and(|karmada| !karmada.plane.journal.is_empty())
    }

    pub fn clear_journals(&mut self) {
        self.karmada.iter_mut().for_each(|karmada| karmada.plane.journal.clear());
        self.members.values_mut().filter_map(|member| member.simulation.as_mut()).for_each(Simulation::clear_journal);
    }
}
