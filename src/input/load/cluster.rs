//! Builds one cluster from its dump, prices, history and scenario.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::backdating::backdate;
use super::demand::{self, Observations};
use super::events;
use super::timing::Timing;
use crate::cluster::{CapacityType, Cluster};
use crate::controllers::descheduler::Policy;
use crate::controllers::dice::Dice;
use crate::diagnostics::{Code, Progress, Warning, counted, some_of};
use crate::input::bill::Tariff;
use crate::input::deployed::Deployed;
use crate::input::history::History;
use crate::input::inputs::Dump;
use crate::input::prices::Prices;
use crate::input::request::{Files, Resolved};
use crate::input::source::{Bundle, Source};
use crate::input::spec::{Loaded, MemberInputs, RunSpec};
use crate::input::subject::Subject;
use crate::input::trace::{self, Trace};
use crate::input::usage::{self, UsageFiles};
use crate::input::warnings::{Audit, Findings};
use crate::input::{autoscaling, configs, limits, prices, snapshot};
use crate::objects::{Snapshot, Sym, Time, keys};
use crate::sim::fleet::Fleet;
use crate::sim::script::{Place, Row, Script};
use crate::sim::underway::Underway;
use crate::sim::{Setup, Simulation};

const TRACE_CLUSTER: Bundle = &[("the built-in NodePool", include_bytes!("../../../assets/trace-cluster.yaml"))];

/// A cluster that is ready to run, alone or as a member.
pub struct Built {
    pub simulation: Simulation,
    pub inputs: MemberInputs,
}

pub fn load(resolved: &Resolved, dump: Arc<Dump>, progress: &dyn Progress) -> Result<Loaded> {
    let (Built { simulation, inputs }, mut spec) = build(resolved, dump, progress)?;
    let fleet = Fleet::of_one(simulation);
    spec.members = fleet.members.ids().zip([Arc::new(inputs)]).collect();
    events::complete(fleet, spec, Vec::new())
}

/// Where and when a run begins, and what its history asks of it from there.
struct Beginning {
    dump: Arc<Dump>,
    now: Time,
    history: History,
    usage: Arc<UsageFiles>,
    timing: Timing,
}

/// Without a snapshot, the cluster is the first dump of the history, or else a NodePool for the trace to fill.
fn begin(resolved: &Resolved, files: &mut Files, mut dump: Arc<Dump>, progress: &dyn Progress) -> Result<Beginning> {
    let Resolved { request, scenario, variants } = resolved;
    let history = request.inputs.read_once(&files.trace, String::new(), || History::read(&files.trace, progress))?;
    let mut history = Arc::unwrap_or_clone(history);
    let is_idle = scenario.events.is_empty() && scenario.arrivals.is_empty();
    if let Some(sources) = &request.observed {
        history.observe(sources, is_idle, progress)?;
    }
    let mut taken = None;
    if files.snapshots.is_empty() {
        if let Some((sources, time)) = history.first_dump.take() {
            (files.snapshots, taken) = (sources, Some(time));
        } else {
            ensure!(
                request.observed.is_none(),
                "a backtest starts from a dump: give --snapshot FILE, or a folder of dumps"
            );
            let has_events = variants.iter().any(|variant| !variant.events.is_empty() || !variant.patch.is_empty());
            ensure!(
                !is_idle || has_events || !files.trace.is_empty(),
                "there is no cluster to look at: give --snapshot FILE, --trace FILE or a scenario"
            );
            files.snapshots.push(Source::Embedded(TRACE_CLUSTER, TRACE_CLUSTER[0].0.into()));
        }
        dump = request.inputs.dump(&files.snapshots, progress)?;
    }
    let now = request.now.or(scenario.now).or(taken).or_else(|| dump.snapshot.newest_timestamp());
    let now = now.or(history.trace.beginning).unwrap_or(Time::Y2K);
    if dump.snapshot.last_change().is_some_and(|last| last > now) {
        history.trace.warnings.push(backdate(&mut Arc::make_mut(&mut dump).snapshot, now)?);
    }
    history.date_observations(now);
    let usage = request.inputs.read_once(&files.usage, String::new(), || usage::read(&files.usage))?;
    let of_usage = usage.extent().filter(|_| files.trace.is_empty()).map(|own| own.last + own.step - own.first);
    let mut length = of_usage.unwrap_or(history.trace.length());
    if let Some(last) = history.observed.last().filter(|_| request.observed.is_some()) {
        length = last.at.max(now) - now;
        history.begin_at(now);
    }
    let timing = Timing::new(resolved, length)?;
    if !history.files.is_empty() {
        history.fit(&mut Arc::make_mut(&mut dump).snapshot, now)?;
    }
    Ok(Beginning { dump, now, history, usage, timing })
}

/// `dump` holds the snapshots that the request or the scenario names, if any.
pub fn build(resolved: &Resolved, dump: Arc<Dump>, progress: &dyn Progress) -> Result<(Built, RunSpec)> {
    let Resolved { request, scenario, .. } = resolved;
    let (mut files, inputs) = (Files::choose(request, scenario), &request.inputs);
    let policy = files.policy.as_ref().map(|file| inputs.parsed(file, configs::policy)).transpose()?;
    let profiles = files.scheduler_config.as_ref().map(|file| inputs.parsed(file, configs::profiles));
    let profiles = profiles.transpose()?.unwrap_or_default();
    let Beginning { dump, now, history, usage, timing } = begin(resolved, &mut files, dump, progress)?;
    let saved = dump.snapshot.namespaces.iter().find_map(|namespace| namespace.metadata.annotations().underway);
    let underway = saved.map(|text| serde_json::from_str(&text)).transpose().map_err(|cause| {
        anyhow!("{}: the annotation sandtable/underway is damaged: {cause}", some_of(&files.snapshots))
    })?;
    let underway: Underway = underway.unwrap_or_default();
    let Deployed { mut settings, policy, mut controllers, warnings: mut of_controllers } =
        Deployed::read(&dump.snapshot, scenario, scenario.settings(request.seed), policy, now);
    let found =
        autoscaling::find(&dump.snapshot, scenario, !files.node_groups.is_empty(), &underway, &mut of_controllers);
    settings.autoscaler = found.settings.clone().into();
    controllers.autoscaler = found.settings.is_on().then_some(found);
    let (mut spec, written) = events::read(resolved, settings, timing)?;
    if let Some(stray) = written.of_members.first() {
        return Err(anyhow!("{}: member: this is one cluster, and not a fleet", stray.event.place));
    }

    let (snapshot, settings) = (&dump.snapshot, spec.settings.clone());
    let prices = prices(resolved, &files, snapshot)?;
    let (mut cluster, notes) = Cluster::build(snapshot, prices.catalog.clone(), now);
    cluster.set_provider_options(settings.karpenter.provider_options());
    let is_on = settings.autoscaler.is_on();
    of_controllers.extend(autoscaling::describe(resolved, &files, snapshot, &underway.groups, is_on, &mut cluster)?);
    let Trace { rows, mut events, warnings: of_trace, beginning, .. } = history.trace;
    let mut warnings = Vec::from_iter(trace::strangers(&rows, &cluster));
    let rows = rows.into_iter().chain(arrivals(resolved, &spec, &cluster, &mut warnings)?);
    events.extend(autoscaling::new_types(resolved)?);
    events.extend(written.own);
    let mut script = Script::new(&mut cluster, events, rows).map_err(|cause| anyhow!(cause))?;
    let observations = Observations { usage, snapshot, now, beginning };
    let usage = demand::load(resolved, &files, observations, &cluster, &mut script, &mut warnings)?;

    warnings
        .extend(prices.warnings.iter().chain(prices.spot_warning.as_ref().filter(|_| uses_spot(&cluster))).cloned());
    warnings.extend(of_controllers);
    let is_descheduler_off =
        scenario.sets("descheduler", "policy") || controllers.descheduler.as_ref().is_some_and(|found| found.is_idle);
    let mut findings = Findings { controllers, ..Findings::default() };
    Audit {
        snapshot,
        cluster: &cluster,
        notes: &notes,
        settings: &settings,
        profiles: &profiles,
        now,
        lacks_policy: policy.is_none() && !is_descheduler_off,
        warnings: &mut warnings,
        findings: &mut findings,
    }
    .run();
    warnings.extend(policy.as_ref().and_then(unmodelled_policy).into_iter().chain(of_trace).chain(oddities(&dump)));
    spec.warnings.of_inputs.extend(warnings);
    let of_file = || files.snapshots.first()?.to_string().rsplit('/').next().map(String::from);
    spec.subject.clusters.extend(Subject::cluster_name(&cluster).map(|name| name.to_string()).or_else(of_file));
    spec.files.extend(files.all()?.into_iter().chain(history.files));

    let (kinds, unread_kinds) =
        (snapshot.kinds.clone(), snapshot::unread_kinds(snapshot).map(|unread| unread.0).collect());
    // Freeing a large dump takes a tenth as long as reading it.
    if let Some(last) = Arc::into_inner(dump) {
        drop(std::thread::Builder::new().spawn(move || drop(last)));
    }
    let simulation = Simulation::new(Setup { cluster, notes, now, settings, profiles, policy, script, underway });
    let tariff =
        Tariff::new(scenario.bill.clone().unwrap_or_default(), simulation.cluster()).with_context(|| spec.origin())?;
    let inputs =
        MemberInputs { tariff: Arc::new(tariff), kinds, unread_kinds, findings, usage, observed: history.observed };
    Ok((Built { simulation, inputs }, spec))
}

fn arrivals(
    Resolved { request, scenario, .. }: &Resolved,
    spec: &RunSpec,
    cluster: &Cluster,
    warnings: &mut Vec<Warning>,
) -> Result<impl Iterator<Item = Row> + use<>> {
    let file = Sym::new(&request.scenario.as_ref().unwrap_or(&Source::Stdin).to_string());
    let (mut streams, mut expected, mut names) = (Vec::new(), 0.0, BTreeSet::new());
    for (index, arrivals) in scenario.arrivals.iter().enumerate() {
        let (place, limit) = (Place::Item { file, list: "arrivals", index }, limits::EVENTS);
        ensure!(names.insert(&arrivals.name), "{place}: name: an earlier stream is named {} too", arrivals.name);
        let dice = Dice { seed: spec.settings.seed };
        streams.push(arrivals.beside_workloads_of(cluster, warnings).rows(dice, spec.duration, place)?);
        expected += arrivals.expected(spec.duration);
        ensure!(expected <= limit as f64, "{place}: some {expected:.0} arrivals are over the limit of {limit}");
    }
    Ok(streams.into_iter().flatten())
}

/// All runs of one cluster share them.
pub fn prices(
    Resolved { request, scenario, .. }: &Resolved,
    files: &Files,
    snapshot: &Snapshot,
) -> Result<Arc<Prices>> {
    let sources = files.prices.iter().flatten().chain(&files.snapshots).chain(&files.trace);
    let layers = files.prices.iter().map(|file| if file.is_some() { "file" } else { prices::BUILT_IN });
    let context = format!("{} {:?}", Vec::from_iter(layers).join(" "), scenario.pricing());
    request.inputs.read_once(sources, context, || prices::load(&files.prices, snapshot, scenario.pricing()))
}

fn uses_spot(cluster: &Cluster) -> bool {
    let spot = CapacityType::Spot;
    cluster.live_nodes().any(|(_, node)| node.purchase.capacity_type == spot)
        || cluster.pools.values().any(|pool| pool.requirements.allows(*keys::CAPACITY_TYPE, spot.sym()))
}

fn unmodelled_policy(policy: &Policy) -> Option<Warning> {
    let message =
        format!("These parts of the descheduler's policy are not modelled: {}.", policy.unmodelled.join(", "));
    (!policy.unmodelled.is_empty()).then(|| Warning::new(Code::DeschedulerPolicyIgnored, message))
}

fn oddities(Dump { snapshot, repeats }: &Dump) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if !snapshot.clusters.is_empty() || !snapshot.bindings.is_empty() {
        let message =
            "Karmada's objects have no effect on one cluster; `plan fleet` and a scenario with `members` use them.";
        warnings.push(Warning::new(Code::KarmadaObjectsIgnored, message));
    }
    if *repeats > 0 {
        let message = format!("{} came more than once; the last of each counts.", counted(*repeats, "object"));
        warnings.push(Warning::new(Code::ObjectRepeated, message));
    }
    warnings
}
