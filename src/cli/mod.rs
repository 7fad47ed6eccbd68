//! Wires the command line to the layers below.

mod args;
pub(crate) mod demo;
mod history;
mod lookup;
mod progress;
mod sharing;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

use self::args::{At, Cli, Command, Explain, Moment, Plan, Run};
use self::progress::Replaying;
use crate::input::{self, Loaded, Request};
use crate::objects::{Object, Span};
use crate::report::explain_node::NodeExplanation;
use crate::report::explain_pod::PodExplanation;
use crate::report::inspect::Inspection;
use crate::report::log::Log;
use crate::report::output::Output;
use crate::report::plans::{ConsolidationPlan, ProvisionPlan, RebalancePlan};
use crate::report::run::RunAnswer;
use crate::report::text::printable;
use crate::report::{self, Answer, WithWarnings};
use crate::sim::Simulation;
use crate::sim::check::{Breach, Checker};
use crate::sim::replay::{Observer, replay};
use crate::tui;

pub fn main() -> ExitCode {
    let Err(error) = dispatch(Cli::parse().command) else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    _ = writeln!(io::stderr(), "error: {}", printable(&format!("{error:#}")));
    ExitCode::from(if error.is::<Breach>() { 1 } else { 2 })
}

fn dispatch(command: Option<Command>) -> Result<()> {
    match command {
        None => watch(Request::default()),
        Some(Command::Tui(replay)) => watch(replay.into()),
        Some(Command::Run(options)) => run(options),
        Some(Command::Backtest(options)) => history::backtest(options),
        Some(Command::Import(options)) => history::import(&options),
        Some(Command::Scrub(options)) => sharing::scrub(options),
        Some(Command::Schema) => sharing::schema(),
        Some(Command::Completions { shell }) => sharing::completions(shell),
        Some(Command::Inspect(question)) => {
            let loaded = load(&question.inputs.into())?;
            print(Inspection::of(loaded), &loaded.warnings, question.json)
        }
        Some(Command::Plan(Plan::Provision(moment))) => ask(moment, |simulation| Ok(ProvisionPlan::of(simulation))),
        Some(Command::Plan(Plan::Consolidate(moment))) => {
            ask(moment, |simulation| Ok(ConsolidationPlan::of(simulation)))
        }
        Some(Command::Plan(Plan::Rebalance(moment))) => ask(moment, |simulation| {
            ensure!(simulation.policy.is_some(), "there is no policy to rebalance by: give --descheduler FILE");
            Ok(RebalancePlan::of(simulation))
        }),
        Some(Command::Explain(Explain::Pod { name, moment })) => {
            ask(moment, |simulation| Ok(PodExplanation::of(simulation, lookup::pod(&simulation.cluster, &name)?)))
        }
        Some(Command::Explain(Explain::Node { name, moment })) => {
            ask(moment, |simulation| Ok(NodeExplanation::of(simulation, lookup::node(&simulation.cluster, &name)?)))
        }
    }
}

/// It lives as long as the process: freeing a large cluster piece by piece would only delay the exit.
fn load(request: &Request) -> Result<&'static mut Loaded> {
    Ok(Box::leak(Box::new(input::load(request, &progress::loading())?)))
}

fn watch(request: Request) -> Result<()> {
    tui::ensure_terminal()?;
    tui::run(input::load(&demo::or_demo(request), &progress::loading())?)
}

fn print(answer: impl Answer, warnings: &[String], json: bool) -> Result<()> {
    let (answer, mut out) = (WithWarnings { answer, warnings }, BufWriter::new(io::stdout().lock()));
    if json {
        serde_json::to_writer(&mut out, &answer).map_err(io::Error::from)?;
        writeln!(out)?;
    } else {
        out.write_all(answer.to_text().as_bytes())?;
    }
    Ok(out.flush()?)
}

/// Without `--at`, the question is about the snapshot as loaded.
fn ask<A: Answer>(Moment { at, question }: Moment, answer: impl FnOnce(&mut Simulation) -> Result<A>) -> Result<()> {
    let duration = if let Some(At::Elapsed(span)) = at { Some(span) } else { None };
    let loaded = load(&Request { duration, ..question.inputs.into() })?;
    let (start, end) = (loaded.simulation.start, loaded.simulation.start + loaded.duration);
    if let Some(At::Dated(time)) = at {
        ensure!((start..=end).contains(&time), "--at {time} is outside the replay, which runs from {start} to {end}");
        advance(&mut loaded.simulation, time - start);
    }
    duration.into_iter().for_each(|elapsed| advance(&mut loaded.simulation, elapsed));
    print(answer(&mut loaded.simulation)?, &loaded.warnings, question.json)
}

fn advance(simulation: &mut Simulation, elapsed: Span) {
    let progress = Replaying::new(elapsed);
    while simulation.step(simulation.start + elapsed) {
        simulation.journal.clear();
        progress.reach(simulation.now - simulation.start);
    }
}

fn run(options: Run) -> Result<()> {
    let loaded = load(&options.replay.into())?;
    let [mut csv, log, mut saved] = Output::each([&options.csv, &options.log, &options.save_snapshot], &loaded.files)?;
    let mut log = log.map(Log);
    let (mut checker, mut progress) = (options.check.then(Checker::default), Replaying::new(loaded.duration));

    let mut observers: Vec<&mut dyn Observer> = vec![&mut progress];
    observers.extend(log.as_mut().map(|log| log as &mut dyn Observer));
    observers.extend(checker.as_mut().map(|checker| checker as &mut dyn Observer));
    let outcome = replay(&mut loaded.simulation, loaded.duration, loaded.step, &mut observers)?;
    drop(progress);
    loaded.warnings.extend(outcome.remarks.iter().cloned());
    loaded.warnings.extend(checker.into_iter().flat_map(|checker| checker.inherited));

    csv.iter_mut().try_for_each(|file| report::csv::write(&outcome, file))?;
    if let Some(file) = &mut saved {
        input::export::write(loaded.simulation.objects().iter().map(Object::to_value), &file.path.clone(), file)?;
    }
    Output::commit_all([csv, log.map(|log| log.0), saved])?;
    print(RunAnswer::from(&outcome), &loaded.warnings, options.json)
}
