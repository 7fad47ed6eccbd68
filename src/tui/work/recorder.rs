//! The simulation's side of a recording: it gathers entries, levels and checkpoints, and hands them over in stretches.

use std::mem;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::News;
use super::bookmarks::Bookmarks;
use crate::input::Loaded;
use crate::objects::Span;
use crate::report::html::run::Events;
use crate::sim::Simulation;
use crate::sim::journal::Entry;
use crate::sim::picture::{Picture, State};
use crate::sim::replay::Observer;
use crate::study::run::finish;
use crate::tui::recording::{Checkpoint, Levels, Stretch};
use crate::tui::run::{Outline, Report};

/// Fewer entries than this replay in no time.
const LEAST_GAP: usize = 4096;
pub const HANDOVER: Duration = Duration::from_millis(100);

/// Turns the instants of one cluster into stretches.
#[derive(Default)]
pub struct Recorder {
    pub stretch: Stretch,
    entries: usize,
    checkpointed: usize,
    levels: Levels,
}

impl Recorder {
    /// `picture` has taken in the entries of one instant.
    pub fn note(&mut self, entries: &[Entry], picture: &Picture) {
        let Some(last) = entries.last() else { return };
        let (at, levels) = (last.at - picture.start, Levels::of(&picture.state(last.at)));
        if mem::replace(&mut self.levels, levels) != levels {
            self.stretch.levels.push((at, levels));
        }
        // More may yet happen at this very time.
        self.stretch.reached = self.stretch.reached.max((at > Span::ZERO).then(|| at + Span::micros(-1)));
        self.stretch.entries.extend_from_slice(entries);
        self.entries += entries.len();
        // With an entry between checkpoints for each object in one, they weigh about as much as the journal.
        if self.entries - self.checkpointed >= LEAST_GAP.max(picture.pods.len() + picture.nodes.len()) {
            self.checkpointed = self.entries;
            self.stretch.checkpoints.push(Checkpoint { entries: self.entries, picture: picture.clone() });
        }
    }
}

struct Feed<'a> {
    recorder: Recorder,
    bookmarks: &'a Weak<Bookmarks>,
    tell: &'a dyn Fn(News),
    delivered: Option<Instant>,
}

impl Feed<'_> {
    fn hand_over(&mut self) {
        self.delivered = Some(Instant::now());
        (self.tell)(News::Recorded(mem::take(&mut self.recorder.stretch)));
    }

    fn bookmarks(&self) -> Result<Arc<Bookmarks>> {
        self.bookmarks.upgrade().context("the run was dropped")
    }
}

impl Observer for Feed<'_> {
    fn instant(&mut self, simulation: &Simulation, entries: &[Entry], picture: &Picture) -> Result<()> {
        self.recorder.note(entries, picture);
        self.bookmarks()?.offer(simulation);
        if self.delivered.is_some_and(|last| last.elapsed() >= HANDOVER) {
            self.hand_over();
        }
        Ok(())
    }

    /// The first goes at once.
    fn sample(&mut self, state: &State) -> Result<()> {
        self.recorder.stretch.reached = Some(state.elapsed);
        if self.delivered.is_none_or(|last| last.elapsed() >= HANDOVER) {
            self.hand_over();
        }
        Ok(())
    }
}

/// Simulates to the end, or until the owner of the bookmarks lets go of them.
pub fn record(mut loaded: Loaded, bookmarks: &Weak<Bookmarks>, tell: &dyn Fn(News)) -> Result<()> {
    let (mut feed, mut events) =
        (Feed { recorder: Recorder::default(), bookmarks, tell, delivered: None }, Events::default());
    feed.bookmarks()?.begin(&loaded.simulation, loaded.duration);
    tell(News::Loaded(Outline::of(&loaded)));
    let finished = finish(&mut loaded, &mut [&mut feed, &mut events])?;
    feed.hand_over();
    tell(News::Finished(Arc::new(Report { finished, events, expect: loaded.expect, fleet: None })));
    Ok(())
}
