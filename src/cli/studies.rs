//! The commands that take many runs: `compare`, `migrate`, `sweep`, `resilience` and `forecast`.

use std::io::Write;
use std::mem::take;
use std::num::NonZeroU8;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::args::ReplayOptions;
use super::console::print;
use super::progress::Bar;
use crate::diagnostics::Warning;
use crate::input::{self, Grid, Growth, Request, RunSpec, Source, Subject};
use crate::objects::{Span, Sym};
use crate::report::output::Output;
use crate::report::sweep::ShardDone;
use crate::report::{self, Answer, html, words};
use crate::study::compare;
use crate::study::forecast::{Forecast, Outlook};
use crate::study::migration::{Migration, Steps};
use crate::study::resilience::{self, FailureTiming, Wording};
use crate::study::run::Run;
use crate::study::sweep::{self, Done, Results, Shard};

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

#[derive(Args)]
pub(super) struct StudyOptions {
    /// Runs at one time [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroU8>,
    /// Write the answer as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    replay: ReplayOptions,
}

#[derive(Args)]
#[command(mut_arg("variant", |it| it.help("Compare only this variant with the baseline")))]
pub struct CompareOptions {
    /// Runs of each variant, with seeds that count up from --seed
    #[arg(long, value_name = "N", default_value_t = 5)]
    seeds: usize,
    /// Write a row for each variant and figure
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    study: StudyOptions,
}

#[derive(Args)]
pub struct MigrateOptions {
    /// Runs of each option, with seeds that count up from --seed
    #[arg(long, value_name = "N", default_value_t = 3)]
    seeds: usize,
    /// Leave this node group as it is; repeatable [default: a small system group, for Karpenter itself]
    #[arg(long, value_name = "GROUP")]
    keep: Vec<Sym>,
    /// Write the NodePools that were used, for kubectl apply
    #[arg(long, value_name = "FILE")]
    node_pools: Option<PathBuf>,
    #[command(flatten)]
    study: StudyOptions,
}

#[derive(Args)]
pub struct SweepOptions {
    /// An axis: karpenter.nodeStartup=30s,2m, NodePool/NAME:spec.weight=1,50 or variant=A,B; repeatable
    #[arg(long, value_name = "KEY=A,B")]
    vary: Vec<String>,
    /// Runs of each point [default: sweep.seeds, else 3]
    #[arg(long, value_name = "N")]
    seeds: Option<usize>,
    /// Keep each finished run here, and resume from what it holds
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
    /// Do only this share of the runs; count I from 0, as an Indexed Job does, or from 1
    #[arg(long, value_name = "I/N", requires = "results", conflicts_with_all = ["csv", "html"])]
    shard: Option<Shard>,
    /// Run nothing, and answer from the shards' --results files
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["results", "shard"])]
    merge: Vec<PathBuf>,
    /// Write a row for each point
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    study: StudyOptions,
}

#[derive(Args)]
#[command(mut_arg("duration", |it| it.help("How long to replay [default: until an hour after the failure]")))]
pub struct ResilienceOptions {
    /// When each failure begins, from the start of the replay
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    at: Span,
    /// How long it lasts
    #[arg(long = "for", value_name = "DURATION", default_value = "30m")]
    lasts: Span,
    /// List the workloads that fall short in each failure
    #[arg(long)]
    details: bool,
    #[command(flatten)]
    study: StudyOptions,
}

#[derive(Args)]
#[command(mut_arg("step", |it| it.hide(true)))]
pub struct ForecastOptions {
    /// How fast replicas and demand grow: 5% is for a month; also 60%/year
    #[arg(long, value_name = "RATE", allow_hyphen_values = true)]
    growth: Growth,
    /// Only this namespace grows; repeatable [default: all]
    #[arg(long, value_name = "NAME")]
    namespace: Vec<Sym>,
    /// How many months to look ahead
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(u8).range(1..=60))]
    months: u8,
    /// Runs of each month, with seeds that count up from --seed
    #[arg(long, value_name = "N", default_value_t = 3)]
    seeds: usize,
    /// Write a row for each month
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    study: StudyOptions,
}

impl StudyOptions {
    /// Starts the threads, and gives the request, the page's path and whether to print JSON.
    pub(super) fn begin(self) -> Result<(Request, Option<PathBuf>, bool)> {
        let threads = self.jobs.map_or(0, |jobs| jobs.get().into());
        rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build_global()?;
        let request = Request::from(self.replay).sharing_inputs();
        for path in &request.prices {
            let is_pipe = path.as_os_str() == "-" || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
            ensure!(!is_pipe, "{}: runs may read this again, so it must be a file and not a pipe", path.display());
        }
        Ok((request, self.html, self.json))
    }
}

pub fn compare(options: CompareOptions) -> Result<()> {
    let ((request, page, json), progress) = (options.study.begin()?, Bar::default());
    let plan = compare::Plan::new(&request, options.seeds, &progress)?;
    let [mut csv, page] = Output::each([&options.csv, &page], &plan.files())?;
    let mut comparison = plan.run(&progress)?;
    drop(progress);
    csv.iter_mut().try_for_each(|file| report::compare::write_csv(&comparison, file))?;
    let (heading, warnings) = (Heading::from(&comparison), take(&mut comparison.warnings));
    deliver(comparison, heading, &warnings, [csv], page, json)
}

pub fn migrate(options: MigrateOptions) -> Result<()> {
    let ((request, page, json), progress) = (options.study.begin()?, Bar::default());
    let steps = Steps::new(&input::load(&request, &progress)?, &options.keep)?;
    let plan = steps.plan(&request, options.seeds, &progress)?;
    let [mut pools, page] = Output::each([&options.node_pools, &page], &plan.files())?;
    let mut comparison = plan.run(&progress)?;
    drop(progress);
    if let Some(file) = &mut pools {
        steps
            .node_pools
            .iter()
            .try_for_each(|pool| anyhow::Ok(write!(file, "---\n{}", serde_yaml::to_string(pool)?)?))?;
    }
    let (heading, warnings) =
        (Heading::from(&comparison), [steps.warnings.clone(), take(&mut comparison.warnings)].concat());
    deliver(Migration { steps, comparison }, heading, &warnings, [pools], page, json)
}

pub fn sweep(options: SweepOptions) -> Result<()> {
    let ((request, page, json), progress) = (options.study.begin()?, Bar::default());
    let has_inputs = request.scenario.is_some() || !request.snapshots.is_empty() || !request.trace.is_empty();
    let plan = (options.merge.is_empty() || has_inputs || !options.vary.is_empty())
        .then(|| sweep::Plan::new(request.clone(), Grid::read(&request, &options.vary, options.seeds)?, &progress));
    let plan = plan.transpose()?;
    let kept = options.results.as_ref().zip(plan.as_ref()).map(|(path, plan)| Results::open(path, plan));
    let (results, done) = kept.transpose()?.unzip();
    let files = options.results.iter().chain(&options.merge).map(|path| Source::Path(path.clone()));
    let files: Vec<_> = files.chain(plan.iter().flat_map(sweep::Plan::files).cloned()).collect();
    let [mut csv, page] = Output::each([&options.csv, &page], &files)?;

    let subject = plan.as_ref().map(|plan| plan.subject().clone());
    let (outline, done) = match plan {
        Some(plan) if options.merge.is_empty() => {
            let mut done: Done = done.unwrap_or_default();
            plan.run(options.shard.unwrap_or(Shard::WHOLE), &mut done, results.as_ref(), &progress)?;
            (plan.outline, done)
        }
        plan => sweep::merge(&options.merge, plan.as_ref())?,
    };
    drop(progress);
    if let Some(shard) = options.shard {
        let warnings = outline.warnings(&done);
        return print(ShardDone::new(shard, &outline, &done), &warnings, json);
    }
    let mut sweep = sweep::Sweep::new(outline, done);
    csv.iter_mut().try_for_each(|file| report::sweep::write_csv(&sweep, file))?;
    let (description, warnings) = (sweep.outline.description.clone(), take(&mut sweep.warnings));
    deliver(sweep, Heading { subject, description }, &warnings, [csv], page, json)
}

pub fn resilience(options: ResilienceOptions) -> Result<()> {
    let ((request, page, json), progress) = (options.study.begin()?, Bar::default());
    let timing = FailureTiming::new(options.at, options.lasts, request.duration)?;
    let request = Request { duration: Some(timing.duration), ..request };
    let run = Run::new(input::load(&request, &progress)?);
    let (heading, [page]) = (Heading::of(run.spec()), Output::each([&page], &run.spec().files)?);
    let wording = Wording {
        of_karpenter: words::failure,
        of_autoscaler: |simulation, pod, fate| words::fate(simulation, pod, fate).text,
    };
    let mut answer = resilience::Resilience::of(run, timing, wording, &progress)?;
    drop(progress);
    answer.is_detailed = options.details;
    let warnings = take(&mut answer.warnings);
    deliver(answer, heading, &warnings, [None], page, json)
}

pub fn forecast(options: ForecastOptions) -> Result<()> {
    let ((request, page, json), progress) = (options.study.begin()?, Bar::default());
    let spec = input::load(&request, &progress)?.spec;
    let [mut csv, page] = Output::each([&options.csv, &page], &spec.files)?;
    let outlook = Outlook {
        growth: options.growth,
        namespaces: options.namespace,
        months: options.months.into(),
        seeds: options.seeds,
    };
    let mut forecast = Forecast::of(&request, &spec, outlook, &progress)?;
    drop(progress);
    csv.iter_mut().try_for_each(|file| report::forecast::write_csv(&forecast, file))?;
    let warnings = take(&mut forecast.warnings);
    deliver(forecast, Heading::of(&spec), &warnings, [csv], page, json)
}

/// What a page says before its answer.
pub(super) struct Heading {
    subject: Option<Subject>,
    description: Option<String>,
}

impl Heading {
    pub fn of(spec: &RunSpec) -> Self {
        Self { subject: Some(spec.subject.clone()), description: spec.description.clone() }
    }
}

impl From<&compare::Comparison> for Heading {
    fn from(comparison: &compare::Comparison) -> Self {
        Self { subject: Some(comparison.subject.clone()), description: comparison.description.clone() }
    }
}

pub(super) fn deliver(
    answer: impl Answer + html::Report,
    Heading { subject, description }: Heading,
    warnings: &[Warning],
    others: impl IntoIterator<Item = Option<Output>>,
    mut page: Option<Output>,
    json: bool,
) -> Result<()> {
    page.iter_mut()
        .try_for_each(|file| html::write(&answer, subject.as_ref(), description.as_deref(), warnings, file))?;
    Output::commit_all(others.into_iter().chain([page]))?;
    print(answer, warnings, json)
}
