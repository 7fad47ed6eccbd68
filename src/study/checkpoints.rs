//! Clones of a run along its way, from which it is taken up again: to fork it, or to ask about a moment of it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::finished::Finished;
use super::run::Run;
use crate::input::Variant;
use crate::objects::{Span, Time};
use crate::sim::fleet::Fleet;
use crate::sim::observer::Observer;

/// Checkpoints are spaced by the work between them, which is what taking one up again costs. No result depends on it.
const FIRST_GAP: Duration = Duration::from_millis(25);
/// A few checkpoints are enough while they lie closer than this.
const QUICK_GAP: Duration = Duration::from_millis(700);
const FEW: usize = 24;
/// Up to `QUICK_GAP`, a gap is at least so many times as long as making a checkpoint takes.
const LEAST_WORK: u32 = 100;

/// How many pods, nodes and bindings all the checkpoints of a run may hold, if they share none.
const MOST_OBJECTS: usize = 16_000_000;

pub struct Checkpoints {
    /// For a fork: the run that it left, and how it differs. The time before it left is known only from there.
    parent: Option<(Arc<Self>, Variant)>,
    shelf: Mutex<Shelf>,
}

#[derive(Default)]
struct Shelf {
    /// By time.
    kept: Vec<Arc<Run>>,
    /// Where the last question was, as the next is often near it.
    recent: Option<Arc<Fleet>>,
}

fn weight(fleet: &Fleet) -> usize {
    let of_members = fleet.simulations().map(|(_, own)| own.cluster().live_pods() + own.cluster().live_nodes().len());
    of_members.sum::<usize>() + fleet.karmada.as_ref().map_or(0, |karmada| 16 * karmada.plane.api.bindings.len())
}

impl Checkpoints {
    /// For a run that has not begun.
    pub fn new(run: Run) -> Arc<Self> {
        Arc::new(Self { parent: None, shelf: Shelf { kept: vec![run.into()], recent: None }.into() })
    }

    pub fn of_fork(parent: Arc<Self>, variant: Variant) -> Arc<Self> {
        Arc::new(Self { parent: Some((parent, variant)), shelf: Mutex::default() })
    }

    fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The run from where it begins: as loaded, or as a fork has just left its parent.
    pub fn begin(&self) -> Result<Run> {
        let Some((parent, variant)) = &self.parent else { return self.before(Time::EARLIEST) };
        let run = parent.fork(variant)?;
        self.keep(&run);
        Ok(run)
    }

    /// `run` is no earlier than any checkpoint so far.
    pub fn keep(&self, run: &Run) {
        let clone = Arc::new(run.clone());
        self.shelf().kept.push(clone);
    }

    /// Finishes the run that `begin` gave, and keeps checkpoints on the way.
    pub fn record(&self, run: &mut Run, observers: &mut [&mut dyn Observer]) -> Result<Finished> {
        let (mut gap, mut last) = (FIRST_GAP, Instant::now());
        while run.step(Time::NEVER, observers)? {
            if last.elapsed() < gap {
                continue;
            }
            let began = Instant::now();
            self.keep(run);
            gap = gap.max(QUICK_GAP.min(LEAST_WORK * began.elapsed()));
            let mut shelf = self.shelf();
            let count = shelf.kept.len();
            if (count > FEW && gap < QUICK_GAP) || count * weight(run.fleet()) > MOST_OBJECTS {
                let mut goes = [false, true].into_iter().cycle();
                let dropped = Vec::from_iter(shelf.kept.extract_if(.., |_| goes.next() == Some(true)));
                // Freeing them takes a while, in which a question need not wait.
                drop((shelf, dropped));
                gap = if gap < QUICK_GAP { QUICK_GAP.min(2 * gap) } else { 2 * gap };
            }
            last = Instant::now();
        }
        run.finish(observers)
    }

    /// The run with a variant's patches and events, taken up as late as they allow.
    pub fn fork(&self, variant: &Variant) -> Result<Run> {
        let mut run = self.before(self.start() + variant.first_change())?;
        run.inject(variant)?;
        Ok(run)
    }

    fn start(&self) -> Time {
        match &self.parent {
            Some((parent, _)) => parent.start(),
            None => self.shelf().kept[0].fleet().start(),
        }
    }

    /// The latest checkpoint at which nothing has happened at or after this time.
    fn before(&self, time: Time) -> Result<Run> {
        let own = self.shelf().kept.iter().rfind(|run| run.fleet().is_before(time)).cloned();
        match (own, &self.parent) {
            (Some(run), _) => Ok(Run::clone(&run)),
            (None, Some((parent, variant))) => {
                let mut run = parent.before(time.min(self.start() + variant.first_change()))?;
                run.inject(variant)?;
                Ok(run)
            }
            (None, None) => unreachable!("the first checkpoint is a run that has not begun"),
        }
    }

    /// The clusters after all that happens up to and at `time`. Before the beginning, they are as loaded.
    pub fn fleet_at(&self, time: Time) -> Result<Fleet> {
        let checkpoint = self.before(time + Span::micros(1))?.into_fleet();
        let recent = self.shelf().recent.clone().filter(|recent| (checkpoint.now()..=time).contains(&recent.now()));
        let mut fleet = recent.map_or(checkpoint, |recent| Fleet::clone(&recent));
        if time >= fleet.start() {
            fleet.skip_to(time, |_| {});
            let recent = Arc::new(fleet.clone());
            self.shelf().recent = Some(recent);
        }
        Ok(fleet)
    }
}
