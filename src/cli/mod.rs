//! Wires the command line to the layers below.

mod args;
mod command;
mod console;
pub(crate) mod demo;
mod history;
mod lookup;
mod prices;
mod progress;
mod questions;
mod recommend;
mod run;
mod sharing;
mod studies;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use self::command::{Cli, dispatch};
use crate::report::text::printable;
use crate::sim::check::Breach;
use crate::study::expect::Unmet;

pub fn main() -> ExitCode {
    let Err(error) = dispatch(Cli::parse()) else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    _ = writeln!(io::stderr(), "error: {}", printable(&format!("{error:#}")));
    ExitCode::from(if error.is::<Breach>() || error.is::<Unmet>() { 1 } else { 2 })
}
