//! Sparse clones of a simulation, from which it is taken up again to any moment that it has passed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::cluster::MemberId;
use crate::objects::{Span, Time};
use crate::sim::Simulation;
use crate::sim::karmada::FleetSimulation;

/// The clones of a baseline hold about this many pods and nodes between them, and those of a fork a third.
const OBJECTS: usize = 900_000;
const MOST: usize = 24;

pub trait Resumable: Clone {
    fn now(&self) -> Time;
    fn weight(&self) -> usize;
    fn step_to(&mut self, limit: Time) -> bool;
    fn forget(&mut self);
}

impl Resumable for Simulation {
    fn now(&self) -> Time {
        self.now()
    }

    fn weight(&self) -> usize {
        self.cluster().pods.len() + self.cluster().nodes.len()
    }

    fn step_to(&mut self, limit: Time) -> bool {
        self.step(limit)
    }

    fn forget(&mut self) {
        self.clear_journal();
    }
}

impl Resumable for FleetSimulation {
    fn now(&self) -> Time {
        self.plane.now
    }

    fn weight(&self) -> usize {
        let members = self.sites.values().filter_map(|site| site.simulation.as_ref());
        4 * self.plane.fleet.bindings.len() + members.map(Resumable::weight).sum::<usize>()
    }

    fn step_to(&mut self, limit: Time) -> bool {
        self.step(limit)
    }

    fn forget(&mut self) {
        self.clear_journals();
    }
}

/// Where a run is taken up again. A member cannot go on without its fleet.
#[derive(Clone)]
pub enum Past {
    Alone(Arc<Bookmarks<Simulation>>),
    InFleet(Arc<Bookmarks<FleetSimulation>>, Option<MemberId>),
}

impl Past {
    pub fn cluster(&self, time: Time) -> Option<Simulation> {
        match self {
            Self::Alone(bookmarks) => bookmarks.resume(time),
            Self::InFleet(bookmarks, site) => site.and_then(|it| bookmarks.resume(time)?.sites[it].simulation.take()),
        }
    }

    pub fn fleet(&self, time: Time) -> Option<FleetSimulation> {
        let Self::InFleet(bookmarks, _) = self else { return None };
        bookmarks.resume(time)
    }
}

pub struct Bookmarks<S = Simulation> {
    objects: usize,
    shelf: Mutex<Shelf<S>>,
}

struct Shelf<S> {
    gap: Span,
    /// By time.
    kept: Vec<S>,
    /// Where the last question was, as the next is often near it.
    recent: Option<S>,
}

fn copy<S: Resumable>(simulation: &S) -> S {
    let mut copy = simulation.clone();
    copy.forget();
    copy
}

impl<S: Resumable> Bookmarks<S> {
    pub fn new(is_fork: bool) -> Arc<Self> {
        let shelf = Shelf { gap: Span::ZERO, kept: Vec::new(), recent: None }.into();
        Arc::new(Self { objects: if is_fork { OBJECTS / 3 } else { OBJECTS }, shelf })
    }

    fn shelf(&self) -> MutexGuard<'_, Shelf<S>> {
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin(&self, simulation: &S, duration: Span) {
        let gap = Span::micros(duration.as_micros() / MOST as i64 + 1);
        *self.shelf() = Shelf { gap, kept: vec![copy(simulation)], recent: None };
    }

    /// When they grow too heavy, every second one goes.
    pub fn offer(&self, simulation: &S) {
        let Shelf { gap, kept, .. } = &mut *self.shelf();
        let is_due = |kept: &[S], gap| kept.last().is_some_and(|last| simulation.now() >= last.now() + gap);
        if !is_due(kept, *gap) {
            return;
        }
        if kept.iter().chain([simulation]).map(S::weight).sum::<usize>() > self.objects {
            *kept = std::mem::take(kept).into_iter().step_by(2).collect();
            *gap = *gap * 2;
        }
        if is_due(kept, *gap) {
            kept.push(copy(simulation));
        }
    }

    /// After all that happens up to and at `time`; before the beginning, the snapshot as loaded.
    fn resume(&self, time: Time) -> Option<S> {
        let shelf = self.shelf();
        let earlier = shelf.kept.iter().chain(&shelf.recent).filter(|it| it.now() <= time);
        let mut simulation = earlier.max_by_key(|it| it.now()).or(shelf.kept.first())?.clone();
        drop(shelf);
        let mut has_moved = false;
        while simulation.step_to(time) {
            simulation.forget();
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
