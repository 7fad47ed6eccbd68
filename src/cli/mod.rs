//! Wires the command line to the layers below.

mod args;
pub(crate) mod demo;
mod fleet;
mod history;
mod lookup;
mod progress;
mod recommend;
mod run;
mod sharing;
mod studies;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use self::args::{At, Cli, Command, Explain, Moment, Plan};
use self::progress::{Bar, Replaying};
use crate::diagnostics::Warning;
use crate::input::{self, Any, Loaded, Request};
use crate::objects::Span;
use crate::report::explain_node::NodeExplanation;
use crate::report::explain_pod::PodExplanation;
use crate::report::fit::Fit;
use crate::report::inspect::Inspection;
use crate::report::plans::{ConsolidationPlan, ProvisionPlan, RebalancePlan};
use crate::report::text::printable;
use crate::report::{Answer, WithWarnings};
use crate::sim::Simulation;
use crate::sim::check::Breach;
use crate::study::expect::Unmet;
use crate::tui;

pub fn main() -> ExitCode {
    let Err(error) = dispatch(Cli::parse().command) else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    _ = writeln!(io::stderr(), "error: {}", printable(&format!("{error:#}")));
    ExitCode::from(if error.is::<Breach>() || error.is::<Unmet>() { 1 } else { 2 })
}

fn dispatch(command: Option<Command>) -> Result<()> {
    match command {
        None => watch(Request::default()),
        Some(Command::Tui(replay)) => watch(replay.into()),
        Some(Command::Run(options)) => run::run(options),
        Some(Command::Compare(options)) => studies::compare(options),
        Some(Command::Sweep(options)) => studies::sweep(options),
        Some(Command::Resilience(options)) => studies::resilience(options),
        Some(Command::Backtest(options)) => history::backtest(options),
        Some(Command::Import(options)) => history::import(&options),
        Some(Command::Scrub(options)) => sharing::scrub(options),
        Some(Command::Recommend(options)) => recommend::recommend(options),
        Some(Command::Schema) => sharing::schema(),
        Some(Command::Completions { shell }) => sharing::completions(shell),
        Some(Command::Inspect(question)) => {
            let loaded = load(&question.inputs.into())?;
            print(Inspection::of(loaded), &loaded.warnings, question.json)
        }
        Some(Command::Plan(Plan::Fleet(options))) => fleet::plan(options),
        Some(Command::Plan(Plan::Provision(moment))) => ask(moment, |simulation| Ok(ProvisionPlan::of(simulation))),
        Some(Command::Plan(Plan::Consolidate(moment))) => {
            ask(moment, |simulation| Ok(ConsolidationPlan::of(simulation)))
        }
        Some(Command::Plan(Plan::Rebalance(moment))) => ask(moment, |simulation| {
            ensure!(
                simulation.descheduler_policy().is_some(),
                "there is no policy to rebalance by: give --descheduler FILE"
            );
            Ok(RebalancePlan::of(simulation))
        }),
        Some(Command::Plan(Plan::Fit { name, up_to, moment })) => ask(moment, |simulation| {
            Ok(Fit::of(simulation, lookup::workload(simulation.cluster(), &name)?, input::MOST_REPLICAS, up_to))
        }),
        Some(Command::Explain(Explain::Pod { name, moment })) => {
            ask(moment, |simulation| Ok(PodExplanation::of(simulation, lookup::pod(simulation.cluster(), &name)?)))
        }
        Some(Command::Explain(Explain::Node { name, moment })) => {
            ask(moment, |simulation| Ok(NodeExplanation::of(simulation, lookup::node(simulation.cluster(), &name)?)))
        }
    }
}

/// It lives as long as the process: freeing a large cluster piece by piece would only delay the exit.
fn load(request: &Request) -> Result<&'static mut Loaded> {
    Ok(Box::leak(Box::new(input::load(request, &Bar::default())?)))
}

fn load_any(request: &Request) -> Result<&'static mut Any> {
    Ok(Box::leak(Box::new(input::load_any(request, &Bar::default())?)))
}

fn watch(request: Request) -> Result<()> {
    tui::ensure_terminal()?;
    tui::run(demo::or_demo(request))
}

fn print(answer: impl Answer, warnings: &[Warning], json: bool) -> Result<()> {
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
fn ask<A: Answer>(moment: Moment, answer: impl FnOnce(&mut Simulation) -> Result<A>) -> Result<()> {
    let Moment { at, member, question } = moment;
    let request = Request { duration: at.and_then(At::duration), ..question.inputs.into() };
    let (simulation, warnings) = match load_any(&request)? {
        Any::Cluster(loaded) => {
            ensure!(member.is_none(), "--member: this is one cluster, and not a fleet");
            if let Some(at) = at {
                let elapsed = at.within(loaded.simulation.start(), loaded.duration)?;
                advance(&mut loaded.simulation, elapsed);
            }
            (&mut loaded.simulation, &mut loaded.warnings)
        }
        Any::Fleet(loaded) => {
            let sites = loaded.fleet.sites.iter().filter(|(_, site)| site.simulation.is_some());
            let names: Vec<_> = sites.map(|(id, site)| (id, site.name.as_str())).collect();
            let wrong = || {
                format!("this is a fleet: give --member and one of {:?}", Vec::from_iter(names.iter().map(|it| it.1)))
            };
            let site = names.iter().find(|it| Some(it.1) == member.as_deref()).with_context(wrong)?.0;
            if let Some(at) = at {
                let elapsed = at.within(loaded.fleet.start, loaded.duration)?;
                fleet::advance(&mut loaded.fleet, elapsed);
            }
            (loaded.fleet.sites[site].simulation.as_mut().with_context(wrong)?, &mut loaded.warnings)
        }
    };
    let answer = answer(simulation)?;
    warnings.extend(simulation.warnings());
    print(answer, warnings, question.json)
}

fn advance(simulation: &mut Simulation, elapsed: Span) {
    let mut progress = Replaying::new(elapsed);
    while simulation.step(simulation.start() + elapsed) {
        simulation.clear_journal();
        progress.reach(simulation.now() - simulation.start());
    }
}
