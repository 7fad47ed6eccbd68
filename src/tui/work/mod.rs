//! All that is slow. The state asks for it with a `WorkItem` and hears of it as `News`, and knows nothing of threads.

pub mod answers;
pub mod files;
pub mod past;
mod recorder;

use std::sync::{Arc, Weak};

use anyhow::Result;

pub use self::recorder::Delivery;

use self::answers::{Answer, WhyQuestion};
use self::files::{Order, WriteOutcome};
use self::past::Past;
use super::counter::Counter;
use super::suggestion::Suggestion;
use super::track::RunId;
use crate::diagnostics::Unwatched;
use crate::input::{self, Request};
use crate::report::outputs::judge;
use crate::study::checkpoints::Checkpoints;
use crate::study::finished::Finished;
use crate::study::recommend::{SearchOptions, advise};
use crate::study::run::Run;

pub enum WorkItem {
    /// It goes on to the end, or until nobody holds the token any more.
    Simulate(Arc<Checkpoints>, Weak<()>),
    Ask(WhyQuestion, Past),
    Advise(Box<Request>, Arc<Counter>),
    Write(Box<Order>),
}

pub enum News {
    /// The run as it is taken up. For a fork, all before this is as in its parent.
    Began(Box<Run>),
    Recorded(Delivery),
    Finished(Arc<Finished>),
    Failed(String),
    Answered(Answer),
    Advised(Result<Vec<Suggestion>>),
    WriteOutcome(Box<Order>, Result<WriteOutcome>),
}

/// A job or its news, with the run that it is about.
pub type About<T> = (RunId, T);

impl WorkItem {
    pub fn work(self, run: RunId, tell_about: &dyn Fn(About<News>)) {
        let tell = |news| tell_about((run, news));
        match self {
            Self::Simulate(checkpoints, wanted) => {
                let recorded = checkpoints.begin().and_then(|mut run| {
                    tell(News::Began(run.clone().into()));
                    recorder::record(&mut run, &checkpoints, &wanted, &|batch| tell(News::Recorded(batch)))
                });
                tell(recorded.map_or_else(|error| News::Failed(format!("{error:#}")), |it| News::Finished(it.into())));
            }
            Self::Ask(question, past) => tell(News::Answered(question.answer(&past))),
            Self::Advise(request, progress) => {
                let loaded = input::load(&request, &Unwatched);
                let advice =
                    loaded.and_then(|loaded| advise(&request, loaded, SearchOptions::default(), judge, &*progress));
                tell(News::Advised(advice.map(|advice| Suggestion::all(&advice))));
            }
            Self::Write(order) => {
                let written = order.carry_out();
                tell(News::WriteOutcome(order, written));
            }
        }
    }
}
