//! Simulates a fleet, and records it as one run for the whole and one for each member.

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, Weak};
use std::time::Instant;

use anyhow::{Context, Result};

use super::bookmarks::Bookmarks;
use super::recorder::{HANDOVER, Recorder};
use super::{About, News};
use crate::cluster::MemberId;
use crate::input::LoadedFleet;
use crate::sim::Simulation;
use crate::sim::journal::{Change, Entry};
use crate::sim::karmada::picture::{FleetPicture, FleetState};
use crate::sim::karmada::replay::FleetObserver;
use crate::sim::karmada::{FleetSimulation, journal};
use crate::sim::picture::Picture;
use crate::sim::replay::Observer;
use crate::study::fleet::finish;
use crate::study::run::Finished;
use crate::tui::recording::{Levels, Stretch};
use crate::tui::run::{Outline, Report};

impl Observer for Recorder {
    fn instant(&mut self, _: &Simulation, entries: &[Entry], picture: &Picture) -> Result<()> {
        self.note(entries, picture);
        Ok(())
    }
}

struct Feed<'a> {
    /// Its only entries are the scenario's events.
    whole: Stretch,
    levels: Levels,
    entries: Vec<journal::Entry>,
    members: BTreeMap<MemberId, Recorder>,
    bookmarks: &'a Weak<Bookmarks<FleetSimulation>>,
    tell: &'a dyn Fn(About<News>),
    delivered: Option<Instant>,
}

impl Feed<'_> {
    /// The whole comes last, as it says how far all is known.
    fn hand_over(&mut self) {
        self.delivered = Some(Instant::now());
        for (run, member) in (1..).zip(self.members.values_mut()) {
            let stretch = Stretch { reached: self.whole.reached, ..mem::take(&mut member.stretch) };
            (self.tell)((run, News::Recorded(stretch)));
        }
        (self.tell)((0, News::OfFleet(mem::take(&mut self.entries))));
        (self.tell)((0, News::Recorded(mem::take(&mut self.whole))));
    }

    fn bookmarks(&self) -> Result<Arc<Bookmarks<FleetSimulation>>> {
        self.bookmarks.upgrade().context("the run was dropped")
    }
}

impl FleetObserver for Feed<'_> {
    fn of_member(&mut self, site: MemberId) -> Vec<&mut dyn Observer> {
        self.members.get_mut(&site).map_or(Vec::new(), |recorder| vec![recorder])
    }

    fn entry(&mut self, entry: &journal::Entry, _: &FleetPicture) -> Result<()> {
        if let journal::Change::Event(words) = &entry.change {
            self.whole.entries.push(Entry { at: entry.at, change: Change::Event(words.clone()) });
        }
        self.entries.push(entry.clone());
        Ok(())
    }

    fn instant(&mut self, fleet: &FleetSimulation, picture: &FleetPicture) -> Result<()> {
        let state = picture.state(fleet.plane.now).total;
        let levels = Levels::of(&state);
        if mem::replace(&mut self.levels, levels) != levels {
            self.whole.levels.push((state.elapsed, levels));
        }
        self.bookmarks()?.offer(fleet);
        Ok(())
    }

    fn sample(&mut self, state: &FleetState) -> Result<()> {
        self.whole.reached = Some(state.total.elapsed);
        if self.delivered.is_none_or(|last| last.elapsed() >= HANDOVER) {
            self.hand_over();
        }
        Ok(())
    }
}

pub fn record(
    mut loaded: LoadedFleet,
    bookmarks: &Weak<Bookmarks<FleetSimulation>>,
    tell: &dyn Fn(About<News>),
) -> Result<()> {
    let sites = loaded.fleet.sites.iter().filter_map(|(id, site)| Some((id, site.name, site.simulation.as_ref()?)));
    let sites = Vec::from_iter(sites.map(|(id, name, simulation)| (id, name, simulation.settings().clone())));
    let settings = [loaded.settings.clone()].into_iter().chain(sites.iter().map(|site| site.2.clone()));
    for (run, settings) in settings.enumerate() {
        let (description, warnings, files) =
            (loaded.description.clone(), loaded.warnings.clone(), loaded.files.clone());
        tell((run, News::Loaded(Outline { description, warnings, settings, pools: Vec::new(), files })));
    }
    let (members, (whole, levels, entries)) =
        (sites.iter().map(|site| (site.0, Recorder::default())).collect(), Default::default());
    let mut feed = Feed { whole, levels, entries, members, bookmarks, tell, delivered: None };
    feed.bookmarks()?.begin(&loaded.fleet, loaded.duration);
    let fleet = Arc::new(finish(&mut loaded, &mut [&mut feed])?);
    feed.hand_over();
    for (run, own) in [&fleet.total].into_iter().chain(sites.iter().map(|site| &fleet.members[&site.1])).enumerate() {
        let finished = Finished { warnings: fleet.total.warnings.clone(), ..own.clone() };
        let (events, expect) = (Default::default(), loaded.expect.clone());
        tell((run, News::Finished(Arc::new(Report { finished, events, expect, fleet: Some(fleet.clone()) }))));
    }
    Ok(())
}
