//! Spreads runs over the cores. Results come in the order of the input, whatever the threads do.

use anyhow::Result;
use rayon::prelude::*;

use crate::diagnostics::{Code, Progress, Task, Unwatched, Warning};
use crate::input::{self, Request, RunSpec};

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
pub fn check_all(requests: &[Request], progress: &dyn Progress) -> Result<Vec<RunSpec>> {
    each(Task::Checking, progress, requests, |request| Ok(input::load(request, &Unwatched).map(|loaded| loaded.spec)))?
        .into_iter()
        .collect()
}

/// Seeds count up from the one that a single run would have.
pub fn seeded(request: &Request, spec: &RunSpec, nth: usize) -> Request {
    Request { seed: Some(spec.settings.seed.wrapping_add(nth as u64)), ..request.clone() }
}

/// A total over another length of time is another thing.
pub fn unequal_lengths(specs: &[RunSpec]) -> Option<Warning> {
    let differ = specs.iter().any(|spec| spec.duration != specs[0].duration);
    differ.then(|| {
        Warning::new(Code::DurationsDiffer, "The runs differ in duration, so their totals cannot be compared.")
    })
}
