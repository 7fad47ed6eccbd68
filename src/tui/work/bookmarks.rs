//! Sparse clones of a simulation, from which it is taken up again to any moment that it has passed.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::objects::{Span, Time};
use crate::sim::Simulation;

/// The clones of a baseline hold about this many pods and nodes between them, and those of a fork a third.
const OBJECTS: usize = 900_000;
const MOST: usize = 24;

pub struct Bookmarks {
    objects: usize,
    shelf: Mutex<Shelf>,
}

#[derive(Default)]
struct Shelf {
    gap: Span,
    /// By time.
    kept: Vec<Simulation>,
    /// Where the last question was, as the next is often near it.
    recent: Option<Simulation>,
}

fn copy(simulation: &Simulation) -> Simulation {
    let mut copy = simulation.clone();
    copy.journal = Vec::new();
    copy
}

impl Bookmarks {
    pub fn new(is_fork: bool) -> Self {
        Self { objects: if is_fork { OBJECTS / 3 } else { OBJECTS }, shelf: Mutex::default() }
    }

    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin(&self, simulation: &Simulation, duration: Span) {
        let gap = Span::micros(duration.as_micros() / MOST as i64 + 1);
        *self.shelf() = Shelf { gap, kept: vec![copy(simulation)], recent: None };
    }

    /// When they grow too heavy, every second one goes.
    pub fn offer(&self, simulation: &Simulation) {
        let weight = |it: &Simulation| it.cluster.pods.len() + it.cluster.nodes.len();
        let Shelf { gap, kept, .. } = &mut *self.shelf();
        let is_due = |kept: &[Simulation], gap| kept.last().is_some_and(|last| simulation.now >= last.now + gap);
        if !is_due(kept, *gap) {
            return;
        }
        if kept.iter().chain([simulation]).map(weight).sum::<usize>() > self.objects {
            *kept = std::mem::take(kept).into_iter().step_by(2).collect();
            *gap = *gap * 2;
        }
        if is_due(kept, *gap) {
            kept.push(copy(simulation));
        }
    }

    /// After all that happens up to and at `time`; before the beginning, the snapshot as loaded.
    pub fn resume(&self, time: Time) -> Option<Simulation> {
        let shelf = self.shelf();
        let earlier = shelf.kept.iter().chain(&shelf.recent).filter(|it| it.now <= time);
        let mut simulation = earlier.max_by_key(|it| it.now).or(shelf.kept.first())?.clone();
        drop(shelf);
        let mut has_moved = false;
        while simulation.step(time) {
            simulation.journal.clear();
            has_moved = true;
        }
        if has_moved {
            self.shelf().recent.take();
            let recent = Some(simulation.clone());
            self.shelf().recent = recent;
        }
        Some(simulation)
    }
}
