//! Spreads runs over the cores. Results come in the order of the input, whatever the threads do.

use anyhow::Result;
use rayon::prelude::*;

use super::summary::Survey;
use crate::diagnostics::{Code, Progress, Task, Warning};
use crate::input::Request;

/// After a failure no more work is begun.
pub fn each<T: Sync, R: Send>(
    task: Task,
    progress: &dyn Progress,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    progress.begin(task, items.len() as u64);
    items.par_iter().with_max_len(1).map(|item| work(item).inspect(|_| progress.advance(1))).collect()
}

/// Loads every request, so that a slip shows before the long work. The first one's error is the one told.
pub fn survey(requests: &[Request], progress: &dyn Progress) -> Result<Vec<Survey>> {
    each(Task::Checking, progress, requests, |request| Ok(Survey::of(request)))?.into_iter().collect()
}

/// Seeds count up from the one that a single run would have.
pub fn seeded(request: &Request, survey: &Survey, nth: usize) -> Request {
    Request { seed: Some(survey.seed.wrapping_add(nth as u64)), ..request.clone() }
}

/// A total over another length of time is another thing.
pub fn unequal_lengths(surveys: &[Survey]) -> Option<Warning> {
    let differ = surveys.iter().any(|survey| survey.duration != surveys[0].duration);
    differ.then(|| {
        Warning::new(Code::DurationsDiffer, "The runs differ in duration, so their totals cannot be compared.")
    })
}
