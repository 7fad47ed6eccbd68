//! All that is slow. The state asks for it with a `Job` and hears of it as `News`, and knows nothing of threads.

pub mod answers;
pub mod bookmarks;
pub mod files;
mod fleet;
mod recorder;

use std::sync::{Arc, Weak};

use anyhow::Result;

use self::answers::{Answer, Question};
use self::bookmarks::{Bookmarks, Past};
use self::files::{Order, Written};
use super::counter::Counter;
use super::recording::Stretch;
use super::run::{Outline, Report, RunId};
use crate::diagnostics::Unwatched;
use crate::input::{self, Loaded, LoadedFleet, Request};
use crate::sim::karmada::{FleetSimulation, journal};
use crate::study::recommend::{Trial, advise};

/// As `recommend` has it by default.
const SEEDS: u64 = 3;

pub enum Job {
    Simulate(Box<Loaded>, Weak<Bookmarks>),
    SimulateFleet(Box<LoadedFleet>, Weak<Bookmarks<FleetSimulation>>),
    Fork(Box<Request>, Weak<Bookmarks>),
    Ask(Question, Past),
    Advise(Box<Request>, Arc<Counter>),
    Write(Box<Order>),
}

pub enum News {
    Loaded(Outline),
    Recorded(Stretch),
    OfFleet(Vec<journal::Entry>),
    Finished(Arc<Report>),
    Failed(String),
    Answered(Answer),
    Advised(Result<Vec<Trial>>),
    Written(Box<Order>, Result<Written>),
}

/// A job or its news, with the run that it is about.
pub type About<T> = (RunId, T);

impl Job {
    pub fn work(self, run: RunId, tell_about: &dyn Fn(About<News>)) {
        let tell: &dyn Fn(News) = &|news| tell_about((run, news));
        let load = |request| input::load(request, &Unwatched);
        let failed = |error| tell(News::Failed(format!("{error:#}")));
        match self {
            Self::Simulate(loaded, bookmarks) => recorder::record(*loaded, &bookmarks, tell).unwrap_or_else(failed),
            Self::SimulateFleet(loaded, bookmarks) => {
                fleet::record(*loaded, &bookmarks, tell_about).unwrap_or_else(failed)
            }
            Self::Fork(ref request, ref bookmarks) => {
                load(request).and_then(|loaded| recorder::record(loaded, bookmarks, tell)).unwrap_or_else(failed)
            }
            Self::Ask(question, past) => tell(News::Answered(question.answer(&past))),
            Self::Advise(ref request, ref progress) => {
                let advice = load(request).and_then(|loaded| advise(request, loaded, SEEDS, &**progress));
                tell(News::Advised(advice.map(|advice| advice.recommended)));
            }
            Self::Write(order) => {
                let written = order.carry_out();
                tell(News::Written(order, written));
            }
        }
    }
}
