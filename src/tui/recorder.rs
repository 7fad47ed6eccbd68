//! The simulation's side of a recording: it gathers entries, peaks and checkpoints, and hands them over in stretches.

use std::mem;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::recording::{Checkpoint, Peaks, SLICES, Stretch};
use crate::objects::Span;
use crate::sim::Simulation;
use crate::sim::journal::Entry;
use crate::sim::picture::{Picture, State};
use crate::sim::replay::{Observer, replay};

/// Fewer entries than this replay in no time.
const LEAST_GAP: usize = 4096;
const HANDOVER: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Recorder {
    pub stretch: Stretch,
    entries: usize,
    checkpointed: usize,
    peaks: Peaks,
}

impl Recorder {
    /// `picture` has taken in the entries of one instant.
    pub fn note(&mut self, entries: &[Entry], picture: &Picture) {
        let Some(last) = entries.last() else { return };
        self.peaks = self.peaks.max(Peaks::of(&picture.state(last.at)));
        self.stretch.entries.extend_from_slice(entries);
        self.entries += entries.len();
        // With an entry between checkpoints for each object in one, they weigh about as much as the journal.
        if self.entries - self.checkpointed >= LEAST_GAP.max(picture.pods.len() + picture.nodes.len()) {
            self.checkpointed = self.entries;
            self.stretch.checkpoints.push(Checkpoint { entries: self.entries, picture: picture.clone() });
        }
    }

    pub fn end_slice(&mut self, state: &State) {
        self.stretch.peaks.push((state.elapsed, mem::replace(&mut self.peaks, Peaks::of(state))));
    }
}

struct Feed<F> {
    recorder: Recorder,
    deliver: F,
    delivered: Option<Instant>,
}

impl<F: FnMut(Stretch) -> bool> Feed<F> {
    fn hand_over(&mut self) -> Result<()> {
        self.delivered = Some(Instant::now());
        ensure!((self.deliver)(mem::take(&mut self.recorder.stretch)), "nobody is watching");
        Ok(())
    }

    /// The snapshot goes at once.
    fn hand_over_if_due(&mut self) -> Result<()> {
        if self.delivered.is_none_or(|last| last.elapsed() >= HANDOVER) { self.hand_over() } else { Ok(()) }
    }
}

impl<F: FnMut(Stretch) -> bool> Observer for Feed<F> {
    fn instant(&mut self, _: &Simulation, entries: &[Entry], picture: &Picture) -> Result<()> {
        self.recorder.note(entries, picture);
        self.hand_over_if_due()
    }

    fn sample(&mut self, state: &State) -> Result<()> {
        self.recorder.end_slice(state);
        self.hand_over_if_due()
    }
}

pub fn slice_of(duration: Span) -> Span {
    Span::micros((duration.as_micros() / SLICES).max(1))
}

/// Simulates to the end, or until `deliver` answers false.
pub fn record(mut simulation: Simulation, duration: Span, deliver: impl FnMut(Stretch) -> bool) {
    let mut feed = Feed { recorder: Recorder::default(), deliver, delivered: None };
    _ = replay(&mut simulation, duration, slice_of(duration), &mut [&mut feed]).and_then(|_| feed.hand_over());
}
