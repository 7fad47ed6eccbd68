//! The only place that knows file formats. It turns flags and files into a simulation that is ready to run.

mod arrivals;
pub mod bill;
mod configs;
mod digest;
mod discount;
mod documents;
mod events;
pub mod expect;
pub mod export;
mod fleet;
mod hints;
mod history;
mod jobs;
mod limits;
mod prices;
mod request;
mod scenario;
pub mod scrub;
mod snapshot;
mod source;
mod standalone;
mod sweep;
mod table;
mod trace;
mod variants;
mod warnings;
mod written_sweep;
mod yaml;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

pub use digest::digest;
#[cfg(test)]
pub use documents::drop_nulls;
pub use fleet::LoadedFleet;
pub use history::{Flat, Observation, Scaling, import};
pub use limits::REPLICAS as MOST_REPLICAS;
pub use request::Request;
pub use scenario::{BASELINE, schema};
pub use source::{Bundle, Source};
pub use standalone::{ensure_repeatable, standalone};
pub use sweep::{Grid, check_runs, spelled};
pub use table::as_text;
pub use trace::NO_WORKLOAD;
pub use variants::Variant;
pub use warnings::Findings;

use self::history::History;
use self::request::Files;
use self::scenario::Scenario;
use self::trace::Trace;
use crate::cluster::{CapacityType, Cluster};
use crate::diagnostics::{Code, Progress, Warning, counted};
use crate::objects::{Snapshot, Span, Sym, Time, keys};
use crate::sim::replay::default_step;
use crate::sim::script::Script;
use crate::sim::{Setup, Simulation};

const TRACE_CLUSTER: Bundle = &[("the built-in NodePool", include_bytes!("../../assets/trace-cluster.yaml"))];

pub struct Loaded {
    pub simulation: Simulation,
    pub duration: Span,
    pub step: Span,
    pub description: Option<String>,
    /// The names of the scenario's variants.
    pub variants: Vec<String>,
    pub bill: Option<bill::Terms>,
    pub expect: Vec<expect::Expectation>,
    pub kinds: BTreeMap<Sym, u64>,
    pub unread_kinds: Vec<Sym>,
    pub warnings: Vec<Warning>,
    pub observed: Vec<Observation>,
    pub findings: Findings,
    /// All that was read, so that no output overwrites it.
    pub files: Vec<Source>,
}

fn timing(request: &Request, scenario: &Scenario, length: Span) -> Result<(Span, Span)> {
    let of_trace = Some(length).filter(|&length| length > Span::ZERO);
    let duration = request.duration.or(scenario.duration).or(of_trace).unwrap_or(Span::hours(24));
    ensure!(duration <= limits::DURATION, "duration: {duration} is over the limit of ten years");
    let step = request.step.or(scenario.step).unwrap_or(default_step(duration));
    ensure!(step > Span::ZERO, "step: it must be more than 0s");
    let rows = duration.as_micros() / step.as_micros();
    ensure!(rows <= limits::ROWS, "step: {step} over {duration} makes {rows} rows, and the limit is {}", limits::ROWS);
    Ok((duration, step))
}

pub enum Any {
    Cluster(Box<Loaded>),
    Fleet(Box<LoadedFleet>),
}

/// A fleet, if the scenario is one or the dump is that of Karmada's control plane.
pub fn load_any(request: &Request, progress: &dyn Progress) -> Result<Any> {
    let (scenario, variants) = Scenario::read(request)?;
    let request = request.yielding_to(&variants).remembering();
    let snapshots = Files::choose(&request, &scenario).snapshots;
    let is_plane = |snapshot: &Snapshot| snapshot.nodes.is_empty() && !snapshot.clusters.is_empty();
    Ok(match scenario.is_fleet() || is_plane(&request.recall.snapshot(&snapshots, progress)?.0) {
        true => Any::Fleet(fleet::load(&request, scenario, &variants, progress)?.into()),
        false => Any::Cluster(load_cluster(request, scenario, &variants, progress)?.into()),
    })
}

pub fn load_fleet(request: &Request, progress: &dyn Progress) -> Result<LoadedFleet> {
    let (scenario, variants) = Scenario::read(request)?;
    fleet::load(&request.yielding_to(&variants).remembering(), scenario, &variants, progress)
}

pub fn load(request: &Request, progress: &dyn Progress) -> Result<Loaded> {
    let (scenario, variants) = Scenario::read(request)?;
    ensure!(!scenario.is_fleet(), "this scenario is a fleet, and this command is for one cluster");
    load_cluster(request.yielding_to(&variants), scenario, &variants, progress)
}

fn load_cluster(owned: Request, scenario: Scenario, variants: &[Variant], progress: &dyn Progress) -> Result<Loaded> {
    let (request, settings) = (&owned, scenario.settings(&owned));
    let mut files = Files::choose(request, &scenario);
    let (mut warnings, mut read) = (Vec::new(), Vec::from_iter(request.scenario.clone()));

    // The small files come first, so that a slip in one shows before a large dump is read.
    let policy = files.policy.as_ref().map(|file| file.parse(configs::policy)).transpose()?;
    let profiles =
        files.scheduler_config.as_ref().map(|file| file.parse(configs::profiles)).transpose()?.unwrap_or_default();
    let mut history = History::read(&files.trace, progress)?;
    let is_idle = scenario.events.is_empty() && scenario.arrivals.is_empty();
    request.observed.iter().try_for_each(|sources| history.observe(sources, is_idle, progress))?;
    let (mut duration, mut step) = timing(request, &scenario, history.trace.length())?;
    let (events, rows) = events::Reading {
        scenario: request.scenario.as_ref().unwrap_or(&Source::Stdin),
        duration,
        settings: &settings,
        files: &mut read,
        warnings: &mut warnings,
    }
    .script(&scenario, variants, request.duration.is_some())?;
    read.extend(request.patch_files.iter().map(|path| path.as_path().into()));
    let first_dump = history.first_dump.take().filter(|_| files.snapshots.is_empty());
    let taken = first_dump.as_ref().map(|dump| dump.1);
    files.snapshots.extend(first_dump.into_iter().flat_map(|dump| dump.0));
    if files.snapshots.is_empty() {
        ensure!(
            request.observed.is_none(),
            "a backtest starts from a dump: give --snapshot FILE, or a folder of dumps"
        );
        ensure!(
            !rows.is_empty() || !events.is_empty() || !files.trace.is_empty(),
            "there is no cluster to look at: give --snapshot FILE, --trace FILE or a scenario"
        );
        files.snapshots.push(Source::Embedded(TRACE_CLUSTER, TRACE_CLUSTER[0].0.into()));
    }

    let (mut snapshot, repeats) = request.recall.snapshot(&files.snapshots, progress)?;
    let now = request.now.or(scenario.now).or(taken).or_else(|| snapshot.newest_timestamp());
    let now = now.or(history.trace.beginning).unwrap_or(Time::Y2K);
    if let Some(last) = history.observed.last().filter(|_| request.observed.is_some()) {
        let (planned, length) = (duration, last.at.max(now) - now);
        (duration, step) = timing(request, &scenario, length)?;
        // Repeats and arrivals were drawn for a shorter run.
        if duration > planned && !is_idle {
            return load(&Request { duration: Some(duration), ..request.clone() }, progress);
        }
        history.begin_at(now);
    }
    if !history.files.is_empty() {
        history.fit(Arc::make_mut(&mut snapshot), now)?;
    }
    let Trace { rows: traced_rows, events: traced_events, warnings: of_trace, .. } = history.trace;
    let traced = traced_rows.len();
    let (rows, events) = (joined(traced_rows, rows), joined(traced_events, events));
    let prices = prices::load(&files.prices, &snapshot, scenario.spot_discount)?;
    let (mut cluster, notes) = Cluster::build(&snapshot, Arc::new(prices.catalog), now);
    warnings.extend(trace::strangers(&rows[..traced], &cluster));
    let script = Script::new(&mut cluster, events, &rows).map_err(|cause| anyhow!(cause))?;
    if let Some(place) = script.first_row_over(limits::EVENTS) {
        anyhow::bail!("{place}: multiplied, the rows are over the limit of {}", limits::EVENTS);
    }
    let most_pods = script.most_pods();
    ensure!(
        most_pods <= limits::PODS,
        "the workloads want {most_pods} pods at one time, and the limit is {}",
        limits::PODS
    );

    warnings.extend(prices.warnings);
    warnings.extend(jobs::audit(&cluster, &script, &settings.jobs, now, duration)?);
    if prices.guesses_spot && uses_spot(&cluster) {
        let percent = (scenario.spot_discount.0 * 1e4).round() / 100.0;
        warnings.push(Warning::new(Code::SpotPriceAssumed, format!("Where no spot price is given, spot is assumed to cost {percent}% less than on-demand; the setting is spotDiscount.")));
    }
    let mut findings = Findings::default();
    warnings::Audit {
        snapshot: &snapshot,
        cluster: &cluster,
        notes: &notes,
        settings: &settings,
        profiles: &profiles,
        now,
        has_policy: policy.is_some(),
        warnings: &mut warnings,
        findings: &mut findings,
    }
    .run();
    let unmodelled = policy.as_ref().map(|policy| policy.unmodelled.join(", ")).filter(|parts| !parts.is_empty());
    warnings.extend(unmodelled.map(|parts| {
        Warning::new(
            Code::DeschedulerPolicyIgnored,
            format!("These parts of the descheduler's policy are not modelled: {parts}."),
        )
    }));
    warnings.extend(of_trace);
    if !snapshot.clusters.is_empty() || !snapshot.bindings.is_empty() {
        warnings.push(Warning::new(
            Code::KarmadaObjectsIgnored,
            "Karmada's objects have no effect on one cluster; `plan fleet` and a scenario with `members` use them.",
        ));
    }
    warnings.extend((repeats > 0).then(|| {
        Warning::new(
            Code::ObjectRepeated,
            format!("{} came more than once; the last of each counts.", counted(repeats, "object")),
        )
    }));

    read.extend(files.all().chain(history.files));
    let unread_kinds = snapshot::unread_kinds(&snapshot).map(|unread| unread.0).collect();
    let kinds = snapshot.kinds.clone();
    // Freeing a large dump takes a tenth as long as reading it.
    drop(std::thread::Builder::new().spawn(move || drop((snapshot, owned))));
    Ok(Loaded {
        simulation: Simulation::new(Setup { cluster, notes, now, settings, profiles, policy, script }),
        duration,
        step,
        description: scenario.description,
        variants: scenario.variants.into_keys().collect(),
        bill: scenario.bill,
        expect: scenario.expect,
        unread_kinds,
        kinds,
        warnings,
        observed: history.observed,
        findings,
        files: read,
    })
}

fn joined<T>(mut first: Vec<T>, second: Vec<T>) -> Vec<T> {
    first.extend(second);
    first
}

/// The objects of a snapshot, by themselves.
pub fn objects(sources: &[Source], progress: &dyn Progress) -> Result<Vec<crate::objects::Object>> {
    let mut snapshot = snapshot::read(sources, progress)?;
    snapshot.drop_repeats();
    Ok(snapshot.into_objects())
}

fn uses_spot(cluster: &Cluster) -> bool {
    cluster.live_nodes().any(|(_, node)| node.purchase.capacity_type == CapacityType::Spot)
        || cluster.pools.values().any(|pool| pool.requirements.allows(*keys::CAPACITY_TYPE, CapacityType::Spot.sym()))
}
