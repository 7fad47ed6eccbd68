//! How far the work on another thread has got.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::diagnostics::{Progress, Task};

#[derive(Default)]
pub struct Counter {
    done: AtomicU64,
    steps: AtomicU64,
}

impl Counter {
    pub fn done(&self) -> u64 {
        self.done.load(Ordering::Relaxed)
    }

    /// Zero until the work has begun.
    pub fn steps(&self) -> u64 {
        self.steps.load(Ordering::Relaxed)
    }
}

impl Progress for Counter {
    fn begin(&self, _: Task, steps: u64) {
        self.done.store(0, Ordering::Relaxed);
        self.steps.store(steps, Ordering::Relaxed);
    }

    fn advance(&self, steps: u64) {
        self.done.fetch_add(steps, Ordering::Relaxed);
    }
}
