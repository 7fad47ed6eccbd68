//! Progress bars. They show on a terminal, and only once the work has taken a moment.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::objects::Span;
use crate::sim::picture::State;
use crate::sim::replay::Observer;
use crate::study::runs::Progress;

fn bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length).with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear)
}

pub fn loading() -> ProgressBar {
    bar(0, "reading [{bar:30}] {bytes} of {total_bytes}")
}

pub fn counting() -> ProgressBar {
    bar(0, "replaying [{bar:30}] {pos} of up to {len} runs")
}

pub struct Replaying(ProgressBar);

impl Replaying {
    pub fn new(duration: Span) -> Self {
        Self(bar(duration.as_micros() as u64, "replaying [{bar:30}] {percent}%, {eta} to go"))
    }

    pub fn reach(&self, elapsed: Span) {
        if !self.0.is_hidden() && self.0.elapsed() > Duration::from_millis(200) {
            self.0.set_position(elapsed.as_micros() as u64);
        }
    }
}

impl Observer for Replaying {
    fn sample(&mut self, state: &State) -> anyhow::Result<()> {
        self.reach(state.elapsed);
        Ok(())
    }
}

/// Counts the runs of a study. Off a terminal, as in a Job's log, a long one writes a line at each tenth.
pub struct Counting(ProgressBar);

impl Counting {
    pub fn new() -> Self {
        Self(bar(0, "{msg} [{bar:30}] {pos} of {len}, {eta} to go"))
    }
}

impl Progress for Counting {
    fn begin(&self, doing: &'static str, steps: usize) {
        self.0.set_length(steps as u64);
        self.0.set_message(doing);
        self.0.reset();
    }

    fn advance(&self) {
        self.0.inc(1);
        let (done, all) = (self.0.position(), self.0.length().unwrap_or(0));
        if self.0.is_hidden() && self.0.elapsed() > Duration::from_secs(2) && done.is_multiple_of(all.div_ceil(10)) {
            _ = writeln!(io::stderr(), "{}: {done} of {all}", self.0.message());
        }
    }
}
