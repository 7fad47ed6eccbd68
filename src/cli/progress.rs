//! The progress bar, which shows on a terminal.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::diagnostics::{Progress, Task};
use crate::objects::Span;
use crate::sim::fleet::picture::FleetState;
use crate::sim::observer::Observer;

/// Reading and replaying that end sooner show no bar.
const UNNOTICED: Duration = Duration::from_millis(200);
/// Off a terminal, as in a Job's log, a study that takes longer writes a line at each tenth.
const UNLOGGED: Duration = Duration::from_secs(2);

/// Shows the latest task, until it is dropped.
#[derive(Default)]
pub struct Bar(Mutex<Option<Shown>>);

struct Shown {
    task: Task,
    bar: ProgressBar,
    done: u64,
    steps: u64,
}

fn verb(task: Task) -> &'static str {
    match task {
        Task::Reading => "reading",
        Task::Checking => "checking",
        Task::Replaying | Task::Studying | Task::Advising => "replaying",
    }
}

fn style(task: Task) -> ProgressStyle {
    let figures = match task {
        Task::Reading => "{bytes} of {total_bytes}",
        Task::Replaying => "{percent}%, {eta} to go",
        Task::Checking | Task::Studying => "{pos} of {len}, {eta} to go",
        Task::Advising => "{pos} of up to {len} runs",
    };
    let style = ProgressStyle::with_template(&format!("{} [{{bar:30}}] {figures}", verb(task)));
    style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ")
}

impl Progress for Bar {
    fn begin(&self, task: Task, steps: u64) {
        let mut shown = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = ProgressBar::new(steps).with_style(style(task)).with_finish(ProgressFinish::AndClear);
        let bar = &shown.insert(Shown { task, bar, done: 0, steps }).bar;
        // The first of many runs may take long to end.
        if !matches!(task, Task::Reading | Task::Replaying) {
            bar.tick();
        }
    }

    fn advance(&self, steps: u64) {
        let mut shown = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(Shown { task, bar, done, steps: all }) = &mut *shown else { return };
        *done += steps;
        if !bar.is_hidden() {
            if !matches!(task, Task::Reading | Task::Replaying) || bar.elapsed() > UNNOTICED {
                bar.set_position(*done);
            }
        } else if matches!(task, Task::Checking | Task::Studying)
            && bar.elapsed() > UNLOGGED
            && done.is_multiple_of(all.div_ceil(10))
        {
            _ = writeln!(io::stderr(), "{}: {done} of {all}", verb(*task));
        }
    }
}

/// Moves a bar along with a run's clock.
pub struct Replaying {
    bar: Bar,
    reached: Span,
}

impl Replaying {
    pub fn new(duration: Span) -> Self {
        let bar = Bar::default();
        bar.begin(Task::Replaying, duration.as_micros() as u64);
        Self { bar, reached: Span::ZERO }
    }

    pub fn reach(&mut self, elapsed: Span) {
        if elapsed > self.reached {
            self.bar.advance(elapsed.as_micros().abs_diff(self.reached.as_micros()));
            self.reached = elapsed;
        }
    }
}

impl Observer for Replaying {
    fn sample(&mut self, state: &FleetState) -> anyhow::Result<()> {
        self.reach(state.total.elapsed);
        Ok(())
    }
}
