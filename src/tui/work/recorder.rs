//! The simulation's side of a recording: it gathers entries, levels and pictures, and hands them over in batches.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Weak;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::cluster::MemberId;
use crate::objects::Span;
use crate::sim::Simulation;
use crate::sim::fleet::Fleet;
use crate::sim::fleet::picture::{FleetPicture, FleetState};
use crate::sim::journal::{Change, Entry};
use crate::sim::karmada::journal as karmada;
use crate::sim::observer::Observer;
use crate::sim::picture::{Picture, State};
use crate::study::checkpoints::Checkpoints;
use crate::study::finished::Finished;
use crate::study::run::Run;
use crate::tui::recording::{Levels, Stretch};

/// Fewer entries than this replay in no time.
const LEAST_GAP: usize = 4096;
const HANDOVER: Duration = Duration::from_millis(100);

/// What has happened since the last batch.
#[derive(Default)]
pub struct Delivery {
    /// All up to and at this time is recorded.
    pub reached: Option<Span>,
    /// By member. Under `None` is a fleet as a whole, whose only entries are the scenario's events.
    pub stretches: BTreeMap<Option<MemberId>, Stretch>,
    pub of_karmada: Vec<karmada::Entry>,
}

struct Recorder<'a> {
    batch: Delivery,
    levels: BTreeMap<Option<MemberId>, Levels>,
    /// How many entries each member's last kept picture had taken in.
    pictured: BTreeMap<MemberId, usize>,
    wanted: &'a Weak<()>,
    tell: &'a dyn Fn(Delivery),
    handed_over: Option<Instant>,
}

impl Recorder<'_> {
    fn stretch(&mut self, of: Option<MemberId>) -> &mut Stretch {
        self.batch.stretches.entry(of).or_default()
    }

    fn note_levels(&mut self, of: Option<MemberId>, state: &State) {
        let levels = Levels::of(state);
        if self.levels.insert(of, levels) != Some(levels) {
            self.stretch(of).levels.push((state.elapsed, levels));
        }
    }

    fn hand_over(&mut self) {
        self.handed_over = Some(Instant::now());
        (self.tell)(mem::take(&mut self.batch));
    }

    /// The first batch goes at once.
    fn reach(&mut self, elapsed: Span) -> Result<()> {
        self.batch.reached = self.batch.reached.max(Some(elapsed));
        if self.handed_over.is_none_or(|last| last.elapsed() >= HANDOVER) {
            ensure!(self.wanted.strong_count() > 0, "the run was dropped");
            self.hand_over();
        }
        Ok(())
    }
}

impl Observer for Recorder<'_> {
    fn karmada_entry(&mut self, entry: &karmada::Entry, _: &FleetPicture) -> Result<()> {
        if let karmada::Change::Event(words) = &entry.change {
            self.stretch(None).entries.push(Entry { at: entry.at, change: Change::event(words.to_string(), None) });
        }
        self.batch.of_karmada.push(entry.clone());
        Ok(())
    }

    fn member_instant(&mut self, member: MemberId, simulation: &Simulation, picture: &Picture) -> Result<()> {
        self.note_levels(Some(member), &picture.state(simulation.now()));
        self.stretch(Some(member)).entries.extend_from_slice(simulation.journal());
        // With an entry between two pictures for each object in one, they weigh no more than the journal.
        let pictured = self.pictured.entry(member).or_default();
        if picture.entries - *pictured >= LEAST_GAP.max(picture.pods.len() + picture.nodes.len()) {
            *pictured = picture.entries;
            self.stretch(Some(member)).pictures.push(picture.clone());
        }
        Ok(())
    }

    fn instant(&mut self, fleet: &Fleet, picture: &FleetPicture) -> Result<()> {
        if fleet.karmada.is_some() {
            self.note_levels(None, &picture.state(fleet.now()).total);
        }
        // The snapshot comes in at the very time of the first instant, so only the time before is sure to be whole.
        let elapsed = fleet.now() - fleet.start();
        if elapsed > Span::ZERO { self.reach(elapsed + Span::micros(-1)) } else { Ok(()) }
    }

    fn sample(&mut self, state: &FleetState) -> Result<()> {
        self.reach(state.total.elapsed)
    }
}

/// Simulates to the end, or until nobody wants the run any more.
pub fn record(
    run: &mut Run,
    checkpoints: &Checkpoints,
    wanted: &Weak<()>,
    tell: &dyn Fn(Delivery),
) -> Result<Finished> {
    let (batch, levels, pictured) = Default::default();
    let mut recorder = Recorder { batch, levels, pictured, wanted, tell, handed_over: None };
    let finished = checkpoints.record(run, &mut [&mut recorder])?;
    recorder.batch.reached = Some(run.spec().duration);
    recorder.hand_over();
    Ok(finished)
}
