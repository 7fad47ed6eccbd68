//! The arguments that several commands share.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::input::Request;
use crate::objects::{Span, Sym, Time};
use crate::study::itemized::{Detail, Dimension};

#[derive(Subcommand)]
pub enum Plan {
    /// What one pass of Karpenter launches for the pending pods
    Provision(MomentOptions),
    /// Karpenter's next voluntary disruption, and what holds the other nodes
    Consolidate(MomentOptions),
    /// What one loop of Cluster Autoscaler adds, and which nodes it finds unneeded
    Autoscale(MomentOptions),
    /// What one pass of the descheduler evicts
    Rebalance(MomentOptions),
    /// Where Karmada's scheduler leaves each binding, and why
    Fleet(PlanFleet),
    /// How many more pods of a workload fit, with and without new nodes, and what stops the next
    Fit {
        #[arg(value_name = "NAMESPACE/WORKLOAD")]
        name: String,
        /// Try new nodes for this many pods beyond those that the existing ones take
        #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=20_000))]
        up_to: u32,
        #[command(flatten)]
        moment: MomentOptions,
    },
}

#[derive(Subcommand)]
pub enum Explain {
    /// What kube-scheduler does with a pod and, if it fits nowhere, what Karpenter or Cluster Autoscaler does
    Pod {
        /// The pod, or a workload, which stands for one of its pods
        #[arg(value_name = "NAMESPACE/NAME")]
        name: String,
        #[command(flatten)]
        moment: MomentOptions,
    },
    /// Why a workload has its count of replicas
    Workload {
        #[arg(value_name = "NAMESPACE/NAME")]
        name: String,
        #[command(flatten)]
        moment: MomentOptions,
    },
    /// Whether Karpenter or Cluster Autoscaler could remove a node, and where each pod would go
    Node {
        /// The node, or NAMESPACE/NAME of a pod or workload on it
        name: String,
        #[command(flatten)]
        moment: MomentOptions,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Inputs")]
pub struct InputOptions {
    /// A scenario file; flags override what it says
    #[arg(help_heading = "Arguments")]
    scenario: Option<PathBuf>,
    /// Kubernetes objects in YAML or JSON: a file (also .gz), a folder or -; repeatable
    #[arg(long, value_name = "PATH")]
    snapshot: Vec<PathBuf>,
    /// Instance types and prices, as CSV or as a cloud lists them; repeatable, later files win [default: builtin]
    #[arg(long, value_name = "FILE")]
    prices: Vec<PathBuf>,
    /// The load over time: a CSV, Prometheus range replies, a SimKube trace or a folder of dumps; repeatable
    #[arg(long, value_name = "PATH")]
    trace: Vec<PathBuf>,
    /// What pods use: PodMetrics, `kubectl top pods`, a CSV or Prometheus range replies; repeatable
    #[arg(long, value_name = "PATH")]
    usage: Vec<PathBuf>,
    /// Multiply the demand that the pod autoscalers follow
    #[arg(long, value_name = "FACTOR")]
    demand: Option<f64>,
    /// Node groups: a list, an eksctl config, or a reply of aws, gcloud or az; it turns Cluster Autoscaler on; repeatable
    #[arg(long, value_name = "FILE")]
    node_groups: Vec<PathBuf>,
    /// A DeschedulerPolicy; it turns rebalancing on
    #[arg(long, value_name = "FILE")]
    descheduler: Option<PathBuf>,
    /// A KubeSchedulerConfiguration
    #[arg(long, value_name = "FILE")]
    scheduler_config: Option<PathBuf>,
    /// When the snapshot was taken, in RFC 3339 [default: the newest timestamp in it]
    #[arg(long, value_name = "TIME")]
    now: Option<Time>,
    /// Override a setting, such as karpenter.nodeStartup=2m; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Run this one of the scenario's variants
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// A list of patches, or a whole variant, to lay over the scenario; repeatable
    #[arg(long, value_name = "FILE")]
    patch: Vec<PathBuf>,
    /// Breaks ties; the same inputs and seed give the same bytes
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

#[derive(Args)]
pub struct QuestionOptions {
    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub inputs: InputOptions,
}

#[derive(Args)]
pub struct InspectOptions {
    /// Write the node groups with their bounds, to edit and give as --node-groups
    #[arg(long, value_name = "FILE")]
    pub save_groups: Option<PathBuf>,
    #[command(flatten)]
    pub question: QuestionOptions,
}

#[derive(Args)]
pub struct MomentOptions {
    /// Ask about this moment of the replay: a duration from its start, or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_moment, help_heading = "Options")]
    pub at: Option<At>,
    /// In a fleet, the cluster to ask about
    #[arg(long, value_name = "NAME", help_heading = "Options")]
    pub member: Option<String>,
    #[command(flatten)]
    pub question: QuestionOptions,
}

#[derive(Args)]
#[command(mut_arg("member", |it| it.hide(true)))]
pub struct PlanFleet {
    /// Explain this binding, or that of this workload; repeatable [default: the first ten]
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub binding: Vec<String>,
    #[command(flatten)]
    pub moment: MomentOptions,
}

#[derive(Clone, Copy)]
pub enum At {
    Elapsed(Span),
    Dated(Time),
}

impl At {
    pub fn duration(self) -> Option<Span> {
        if let Self::Elapsed(span) = self { Some(span) } else { None }
    }

    /// From the start of a replay.
    pub fn within(self, start: Time, duration: Span) -> anyhow::Result<Span> {
        let (time, end) = match self {
            Self::Elapsed(span) => return Ok(span),
            Self::Dated(time) => (time, start + duration),
        };
        anyhow::ensure!(
            (start..=end).contains(&time),
            "--at {time} is outside the replay, which runs from {start} to {end}"
        );
        Ok(time - start)
    }
}

fn parse_moment(text: &str) -> Result<At, String> {
    let either = text.parse().map(At::Elapsed).or_else(|_| text.parse().map(At::Dated));
    either.map_err(|_| "expected a duration such as 90m, or a time such as 2026-01-05T08:00:00Z".into())
}

#[derive(Args)]
pub struct ReplayOptions {
    /// How long to replay [default: the trace's length, else 24h]
    #[arg(long)]
    duration: Option<Span>,
    /// The time between rows of the series [default: 1m, longer on a long run]
    #[arg(long)]
    step: Option<Span>,
    #[command(flatten)]
    inputs: InputOptions,
}

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    pub written: OutputOptions,
    #[command(flatten)]
    pub detail: DetailOptions,
    #[command(flatten)]
    pub replay: ReplayOptions,
}

#[derive(Args)]
pub struct OutputOptions {
    /// Write the series as CSV
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Write the bill in long form, for a pivot table: a row for each period and item
    #[arg(long, value_name = "FILE")]
    pub bill_csv: Option<PathBuf>,
    /// Write one self-contained page with the verdict, charts and warnings
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write every decision as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// Write the end state as Kubernetes objects: JSON, or YAML if named so; packed if it ends in .gz
    #[arg(long, value_name = "FILE")]
    pub save_snapshot: Option<PathBuf>,
    /// Recount every step with a slow, plain checker; exit 1 if a rule is broken
    #[arg(long)]
    pub check: bool,
    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct DetailOptions {
    /// The length of --bill-csv's periods, in whole hours; they are counted from midnight UTC
    #[arg(long, default_value = "1d", value_parser = parse_period, requires = "bill_csv")]
    period: Span,
    /// What tells the rows of --bill-csv apart; fewer make a smaller file
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_dimension, requires = "bill_csv")]
    #[arg(default_value = "pool,type,capacity-type,zone,namespace")]
    by: Vec<Dimension>,
    /// Give --bill-csv a column for this label of each pod, or else of its namespace; repeatable
    #[arg(long, value_name = "KEY", value_delimiter = ',', value_parser = parse_label, requires = "bill_csv")]
    label: Vec<Sym>,
}

fn parse_period(text: &str) -> Result<Span, String> {
    let (period, hour) = (text.parse::<Span>()?, Span::hours(1));
    let is_whole = period >= hour && period.as_micros() % hour.as_micros() == 0;
    if is_whole { Ok(period) } else { Err("expected whole hours, such as 1h, 1d or 30d".into()) }
}

fn parse_dimension(text: &str) -> Result<Dimension, String> {
    match text {
        "pool" => Ok(Dimension::Pool),
        "type" => Ok(Dimension::Type),
        "capacity-type" => Ok(Dimension::CapacityType),
        "zone" => Ok(Dimension::Zone),
        "namespace" => Ok(Dimension::Namespace),
        _ => Err("expected pool, type, capacity-type, zone or namespace; a label is named as in --label team".into()),
    }
}

fn parse_label(text: &str) -> Result<Sym, String> {
    let is_key =
        !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./".contains(letter));
    if is_key { Ok(Sym::new(text)) } else { Err("expected the key of a label, such as team".into()) }
}

impl From<DetailOptions> for Detail {
    fn from(DetailOptions { period, by, label }: DetailOptions) -> Self {
        Self { period, dimensions: by, labels: indexmap::IndexSet::<Sym>::from_iter(label).into_iter().collect() }
    }
}

impl From<InputOptions> for Request {
    fn from(inputs: InputOptions) -> Self {
        let InputOptions {
            scenario,
            snapshot,
            prices,
            trace,
            usage,
            demand,
            node_groups,
            descheduler,
            scheduler_config,
            now,
            set,
            variant,
            patch,
            seed,
        } = inputs;
        let scenario = scenario.as_deref().map(Into::into);
        Self {
            scenario,
            snapshots: snapshot,
            prices,
            trace,
            usage,
            node_groups,
            descheduler,
            scheduler_config,
            now,
            seed,
            overrides: set.into_iter().chain(demand.map(|factor| format!("demandFactor={factor}"))).collect(),
            variant,
            patch_files: patch,
            ..Self::default()
        }
    }
}

impl From<ReplayOptions> for Request {
    fn from(ReplayOptions { duration, step, inputs }: ReplayOptions) -> Self {
        Self { duration, step, ..inputs.into() }
    }
}
