//! The commands, and the one that does each.

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use super::args::{Explain, InspectOptions, Plan, ReplayOptions, RunOptions};
use super::{demo, history, prices, questions, recommend, run, sharing, studies};
use crate::input::Request;
use crate::tui;

const EXAMPLES: &str = "\
Examples:
  sandtable                                      open the demo
  sandtable inspect --snapshot cluster.yaml      what was read, assumed and left unpriced
  sandtable run --snapshot cluster.yaml --duration 2h --csv cost.csv
  sandtable explain node NAME --snapshot cluster.yaml

Exit status: 0 answered, 1 a check failed, 2 bad input or usage.";

/// Replays a Kubernetes cluster in virtual time, through models of kube-scheduler, Karpenter, Cluster Autoscaler, the HPA and the descheduler.
#[derive(Parser)]
#[command(name = "sandtable", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the snapshot as understood, and all that was ignored, assumed or unpriced
    Inspect(InspectOptions),
    /// Show the next decision of one controller
    #[command(subcommand)]
    Plan(Plan),
    /// Say why a pod goes where it goes, why a node stays, or why a workload has its replicas
    #[command(subcommand)]
    Explain(Explain),
    /// Replay a scenario or a trace: cost, nodes, pending pods and skew over time
    Run(RunOptions),
    /// Search for the cheapest configuration: plans from safe to bold, with their measured savings and patches
    Recommend(recommend::RecommendOptions),
    /// Run the scenario and each of its variants over several seeds, and say what differs beyond the noise
    Compare(studies::CompareOptions),
    /// Would Karpenter be cheaper? Compare the node groups as they are, tuned, and handed over to it
    Migrate(studies::MigrateOptions),
    /// Run a grid of settings and patches, and mark the best trade-offs of cost against churn
    Sweep(studies::SweepOptions),
    /// Lose each zone in turn, and all spot: what falls short, for how long and why
    Resilience(studies::ResilienceOptions),
    /// Give each of the next twelve months its bill at a rate of growth, and name what breaks first
    Forecast(studies::ForecastOptions),
    /// Watch a replay in the terminal; with no inputs, the demo
    Tui(ReplayOptions),
    /// Replay a past period, and lay its nodes and cost beside the observed ones
    Backtest(history::BacktestOptions),
    /// Turn a history from Prometheus, SimKube or periodic dumps into a trace CSV
    Import(history::ImportOptions),
    /// Write a dump that is safe to share: only the fields in use, with names and labels replaced
    Scrub(sharing::ScrubOptions),
    /// Show the prices in use, with their date, or write them as a CSV to edit
    Prices(prices::PricesOptions),
    /// Print the JSON Schema of a scenario, for editors
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn dispatch(Cli { command }: Cli) -> Result<()> {
    let Some(command) = command else { return watch(Request::default()) };
    match command {
        Command::Tui(replay) => watch(replay.into()),
        Command::Inspect(question) => questions::inspect(question),
        Command::Plan(plan) => questions::plan(plan),
        Command::Explain(explain) => questions::explain(explain),
        Command::Run(options) => run::run(options),
        Command::Compare(options) => studies::compare(options),
        Command::Migrate(options) => studies::migrate(options),
        Command::Sweep(options) => studies::sweep(options),
        Command::Resilience(options) => studies::resilience(options),
        Command::Forecast(options) => studies::forecast(options),
        Command::Recommend(options) => recommend::recommend(options),
        Command::Backtest(options) => history::backtest(options),
        Command::Import(options) => history::import(&options),
        Command::Scrub(options) => sharing::scrub(options),
        Command::Prices(options) => prices::show(options),
        Command::Schema => sharing::schema(),
        Command::Completions { shell } => sharing::completions(shell, Cli::command()),
    }
}

fn watch(request: Request) -> Result<()> {
    tui::ensure_terminal()?;
    tui::run(demo::or_demo(request))
}
