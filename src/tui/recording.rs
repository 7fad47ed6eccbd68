//! The journal so far, with enough pictures along it to show any moment quickly.

use std::sync::Arc;

use crate::cluster::Price;
use crate::objects::{Span, Time};
use crate::sim::journal::{Change, Entry};
use crate::sim::picture::{Picture, State};

/// The charts know a run as this many slices of time.
pub const SLICES: i64 = 1440;

/// The highest of each figure within a slice, so that a short spike still shows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Peaks {
    pub cost_per_hour: Price,
    pub nodes: i64,
    pub pending_pods: i64,
    pub max_skew: u32,
}

/// A picture that has taken in so many entries.
#[derive(Clone)]
pub struct Checkpoint {
    pub entries: usize,
    pub picture: Picture,
}

/// What the simulation adds to a recording at one time.
#[derive(Default)]
pub struct Stretch {
    pub entries: Vec<Entry>,
    pub checkpoints: Vec<Checkpoint>,
    /// Each with the end of its slice.
    pub peaks: Vec<(Span, Peaks)>,
}

pub struct Recording {
    pub start: Time,
    pub duration: Span,
    pub peaks: Vec<(Span, Peaks)>,
    /// The scenario's, in words.
    pub events: Vec<(Span, Arc<str>)>,
    entries: Vec<Entry>,
    checkpoints: Vec<Checkpoint>,
}

impl Peaks {
    pub fn of(&State { cost_per_hour, nodes, pending_pods, max_skew, .. }: &State) -> Self {
        Self { cost_per_hour, nodes, pending_pods, max_skew }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            cost_per_hour: self.cost_per_hour.max(other.cost_per_hour),
            nodes: self.nodes.max(other.nodes),
            pending_pods: self.pending_pods.max(other.pending_pods),
            max_skew: self.max_skew.max(other.max_skew),
        }
    }
}

impl Recording {
    pub fn new(start: Time, duration: Span) -> Self {
        let checkpoints = vec![Checkpoint { entries: 0, picture: Picture::new(start) }];
        Self { start, duration, peaks: Vec::new(), events: Vec::new(), entries: Vec::new(), checkpoints }
    }

    pub fn extend(&mut self, Stretch { entries, checkpoints, peaks }: Stretch) {
        for entry in &entries {
            if let Change::Event(words) = &entry.change {
                self.events.push((entry.at - self.start, words.clone()));
            }
        }
        self.entries.extend(entries);
        self.checkpoints.extend(checkpoints);
        self.peaks.extend(peaks);
    }

    /// How far the simulation has come.
    pub fn reached(&self) -> Span {
        self.peaks.last().map_or(Span::ZERO, |slice| slice.0)
    }

    pub fn is_complete(&self) -> bool {
        !self.peaks.is_empty() && self.reached() >= self.duration
    }

    pub fn beginning(&self) -> Checkpoint {
        self.checkpoints[0].clone()
    }

    /// Makes `shown` the cluster after all that happened up to and at `elapsed`.
    pub fn seek(&self, shown: &mut Checkpoint, elapsed: Span) {
        let wanted = self.entries.partition_point(|entry| entry.at <= self.start + elapsed);
        let nearest = &self.checkpoints[self.checkpoints.partition_point(|it| it.entries <= wanted) - 1];
        if shown.entries > wanted || shown.entries + nearest.picture.pods.len() < nearest.entries {
            *shown = nearest.clone();
        }
        self.entries[shown.entries..wanted].iter().for_each(|entry| shown.picture.apply(entry));
        shown.entries = wanted;
    }
}
