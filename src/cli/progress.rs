//! Progress bars. They show only on a terminal, and only once the work has taken a moment.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::objects::Span;
use crate::sim::picture::State;
use crate::sim::replay::Observer;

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
