//! An offline what-if simulator for Kubernetes clusters.
//!
//! ```
//! let replay = sandtable::Replay::of_scenario("scenarios/daily-wave.yaml").set("duration", "2h");
//! let outcome = replay.run()?;
//! assert!(outcome.total_cost() > 0.0);
//! assert_eq!(outcome.samples().count(), 121);
//! # Ok::<(), sandtable::Error>(())
//! ```

mod api;
mod cli;
mod cloud;
mod cluster;
mod controllers;
mod diagnostics;
mod input;
mod objects;
mod report;
mod sim;
mod study;
#[cfg(test)]
mod tests;
mod tui;

pub use api::{Error, Event, Outcome, Replay, Run, Sample};

/// The `sandtable` command, on this process's arguments.
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    cli::main()
}
