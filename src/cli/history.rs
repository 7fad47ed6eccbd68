//! The commands about the past: `import` and `backtest`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::args::ReplayOptions;
use super::console::{load, print};
use super::progress::{Bar, Replaying};
use crate::input::{self, ONE_CLUSTER_ONLY, Request, Source};
use crate::report::output::Output;
use crate::report::text::printable;
use crate::study::run::Run;
use crate::{report, study};

#[derive(Args)]
pub struct ImportOptions {
    /// Prometheus range replies, SimKube traces, a folder of dumps, or trace CSVs
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write the CSV here [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Fit the CSV to this snapshot's workloads, as a replay would; repeatable
    #[arg(long, value_name = "PATH")]
    snapshot: Vec<PathBuf>,
}

#[derive(Args)]
#[command(mut_arg("scenario", |it| it.value_name("DUMPS").help("A folder of periodic dumps, or a scenario file")))]
#[command(mut_arg("duration", |it| it.help("How long to replay [default: to the last observation]")))]
#[command(mut_arg("step", |it| it.hide(true)))]
pub struct BacktestOptions {
    /// What really happened: later dumps, or Prometheus replies or a CSV with nodes or cost; repeatable [default: the trace's dumps]
    #[arg(long, value_name = "PATH")]
    observed: Vec<PathBuf>,
    /// Write both curves as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    replay: ReplayOptions,
}

fn sources(paths: &[PathBuf]) -> Vec<Source> {
    paths.iter().map(|path| path.as_path().into()).collect()
}

pub fn import(options: &ImportOptions) -> Result<()> {
    let flat = input::import(&sources(&options.files), &sources(&options.snapshot), &Bar::default())?;
    for warning in &flat.warnings {
        _ = writeln!(io::stderr(), "warning: {}", printable(&warning.to_string()));
    }
    let Some(path) = options.output.as_ref().filter(|path| path.as_os_str() != "-") else {
        return Ok(report::trace::write(&flat, io::stdout().lock())?);
    };
    let mut file = Output::create(path, &flat.files)?;
    report::trace::write(&flat, &mut file)?;
    file.commit()
}

pub fn backtest(options: BacktestOptions) -> Result<()> {
    let mut request = Request { observed: Some(sources(&options.observed)), ..options.replay.into() };
    if let Some(Source::Path(folder)) =
        request.scenario.take_if(|source| source.path().is_some_and(|path| path.is_dir()))
    {
        // Beside a trace of their own, the dumps only give the start and what to compare with.
        match (request.trace.is_empty(), &mut request.observed) {
            (false, Some(observed)) if observed.is_empty() => observed.push(Source::Path(folder)),
            _ => request.trace.push(folder),
        }
    }
    let run = Box::leak(Box::new(Run::new(load(request)?)));
    ensure!(run.fleet().single().is_some(), ONE_CLUSTER_ONLY);
    let mut csv = options.csv.map(|path| Output::create(&path, &run.spec().files)).transpose()?;
    let mut progress = Replaying::new(run.spec().duration);
    let mut backtest = study::backtest::Backtest::of(run, &mut progress)?;
    drop(progress);
    csv.iter_mut().try_for_each(|file| report::backtest::write_csv(&backtest, file))?;
    csv.into_iter().try_for_each(Output::commit)?;
    let warnings = std::mem::take(&mut backtest.warnings);
    print(backtest, &warnings, options.json)
}
