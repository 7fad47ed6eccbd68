//! Loads a fleet: Karmada's control plane, and each member as a scenario of its own.

mod warnings;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::request::Files;
use super::scenario::Scenario;
use super::{Request, Source, Variant, bill, documents, events, expect, limits, load_cluster, timing};
use crate::cluster::Price;
use crate::diagnostics::{Progress, Warning, some_of};
use crate::objects::karmada::{MemberCluster, ResourceSummary, Strategy};
use crate::objects::{Labels, List, Meta, Span, Sym, Time, merge};
use crate::sim::karmada::{ControlPlane, FleetSimulation, Member};
use crate::sim::settings::Settings;

/// The keys of a fleet's scenario that hold for each member that does not give its own.
const INHERITED: [&str; 8] =
    ["prices", "spotDiscount", "karpenter", "pods", "jobs", "spot", "descheduler", "schedulerConfig"];
const OF_CLUSTER: [&str; 6] = ["labels", "provider", "region", "zones", "summary", "costPerHour"];
const OF_FLEET: [&str; 9] = ["now", "seed", "duration", "step", "variants", "expect", "sweep", "fleet", "members"];

pub struct LoadedFleet {
    pub fleet: FleetSimulation,
    pub duration: Span,
    pub step: Span,
    /// Those of a member that gives none of its own.
    pub settings: Settings,
    pub description: Option<String>,
    pub variants: Vec<String>,
    pub expect: Vec<expect::Expectation>,
    /// By member.
    pub bills: Vec<(Sym, bill::Terms)>,
    /// Those that bear on where bindings go, and all.
    pub placement_warnings: Vec<Warning>,
    pub warnings: Vec<Warning>,
    pub files: Vec<Source>,
}

/// What a member's entry says of its Cluster object, over what the dump says.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Traits {
    labels: Labels,
    provider: Option<Sym>,
    region: Option<Sym>,
    zones: Option<List<Sym>>,
    summary: Option<ResourceSummary>,
    cost_per_hour: Option<f64>,
}

struct Entry {
    name: Sym,
    traits: Traits,
    /// `None` if it has no snapshot.
    scenario: Option<Scenario>,
}

impl Entry {
    fn read(name: &str, written: &Value, inherited: &Value) -> Result<Self> {
        ensure!(written.is_object() || written.is_null(), "expected a map with a snapshot or a summary");
        let fields = written.as_object().cloned().unwrap_or_default();
        let (traits, own): (Map<_, _>, Map<_, _>) =
            fields.into_iter().partition(|it| OF_CLUSTER.contains(&it.0.as_str()));
        if let Some(key) = own.keys().find(|key| OF_FLEET.contains(&key.as_str())) {
            return Err(anyhow!("{key} holds for the whole fleet, and cannot be set for one member"));
        }
        let (traits, mut document): (Traits, _) = (documents::typed(traits.into())?, inherited.clone());
        merge(&mut document, &own.clone().into());
        let scenario = Some(Scenario::of_document(&document)?).filter(|it| !it.snapshot.all().is_empty());
        match &scenario {
            Some(_) => ensure!(
                traits.summary.is_none() && traits.cost_per_hour.is_none(),
                "its snapshot gives its summary and its cost"
            ),
            None => own.keys().next().map_or(Ok(()), |key| Err(anyhow!("{key} needs a snapshot of that cluster")))?,
        }
        ensure!(
            traits.summary.as_ref().is_none_or(|it| it.allocatable.has("pods".into())),
            "summary.allocatable: it needs pods"
        );
        Ok(Self { name: name.into(), traits, scenario })
    }

    fn cluster(&self, known: Option<&MemberCluster>) -> Result<MemberCluster> {
        let (traits, is_described) = (&self.traits, self.scenario.is_some() || self.traits.summary.is_some());
        ensure!(
            known.is_some() || is_described,
            "the control plane has no such Cluster, so it needs a snapshot or a summary"
        );
        let blank = || MemberCluster { metadata: Meta::named(Sym::default(), &self.name), ..MemberCluster::default() };
        let mut cluster = known.cloned().unwrap_or_else(blank);
        cluster.metadata.labels.extend(traits.labels.iter());
        let spec = &mut cluster.spec;
        (spec.provider, spec.region) = (traits.provider.unwrap_or(spec.provider), traits.region.unwrap_or(spec.region));
        spec.zones = traits.zones.clone().unwrap_or(spec.zones.clone());
        cluster.status.resource_summary = traits.summary.clone().or(cluster.status.resource_summary);
        Ok(cluster)
    }
}

/// `request` remembers what it reads.
pub fn load(
    request: &Request,
    scenario: Scenario,
    variants: &[Variant],
    progress: &dyn Progress,
) -> Result<LoadedFleet> {
    let (files, origin) =
        (Files::choose(request, &scenario), request.scenario.as_ref().map_or("--set".into(), Source::to_string));
    ensure!(
        !files.snapshots.is_empty(),
        "there is no fleet to look at: give a dump of Karmada's control plane as --snapshot FILE"
    );
    let strays = [
        ("trace", !files.trace.is_empty()),
        ("arrivals", !scenario.arrivals.is_empty()),
        ("bill", scenario.bill.is_some()),
    ];
    if let Some((key, _)) = strays.into_iter().find(|stray| stray.1) {
        return Err(anyhow!("{origin}: {key}: in a fleet, this belongs to one of the members"));
    }
    let place = |name: &str| format!("{origin}: members.{name}");
    let inherited = INHERITED.iter().filter_map(|&key| Some((key, scenario.document.get(key)?)));
    let inherited = serde_json::to_value(std::collections::BTreeMap::from_iter(inherited))?;
    let entries =
        scenario.members.iter().map(|(name, it)| Entry::read(name, it, &inherited).with_context(|| place(name)));
    let entries = entries.collect::<Result<Vec<_>>>()?;

    let (snapshot, _) = request.recall.snapshot(&files.snapshots, progress)?;
    let sizes = [snapshot.clusters.len() + entries.len(), snapshot.bindings.len() + snapshot.cluster_bindings.len()];
    let has_policies = !snapshot.policies.is_empty() || !snapshot.cluster_policies.is_empty();
    ensure!(
        !snapshot.clusters.is_empty() || sizes[1] > 0 || has_policies,
        "{}: it holds no Cluster, binding or policy of Karmada's",
        some_of(&files.snapshots)
    );
    ensure!(sizes[0] <= limits::CLUSTERS, "{} clusters are over the limit of {}", sizes[0], limits::CLUSTERS);
    let of_member =
        Request { snapshots: Vec::new(), overrides: Vec::new(), patch_files: Vec::new(), ..request.clone() };
    let mut newest = snapshot.newest_timestamp();
    for (entry, own) in entries.iter().filter_map(|entry| Some((entry, entry.scenario.as_ref()?))) {
        let dump = request.recall.snapshot(&Files::choose(&of_member, own).snapshots, progress);
        newest = newest.max(dump.with_context(|| place(&entry.name))?.0.newest_timestamp());
    }
    let now = request.now.or(scenario.now).or(newest).unwrap_or(Time::Y2K);
    let ((duration, step), settings) = (timing(request, &scenario, Span::ZERO)?, scenario.settings(request));
    let (seed, fleet_settings) = (settings.seed, scenario.fleet.unwrap_or_default());

    let (mut read, mut warnings) = (Vec::from_iter(request.scenario.clone()), Vec::new());
    let source = request.scenario.as_ref().unwrap_or(&Source::Stdin);
    let reading =
        events::Reading { scenario: source, duration, settings: &settings, files: &mut read, warnings: &mut warnings };
    let (events, _) = reading.script(&scenario, variants, request.duration.is_some())?;
    let workloads = snapshot.deployments.len() + snapshot.stateful_sets.len();
    let placings = sizes[0] * sizes[1].max(workloads);
    ensure!(
        placings <= limits::PLACINGS,
        "bindings times clusters are {placings}, and the limit is {}",
        limits::PLACINGS
    );
    let plane = ControlPlane::new(
        crate::objects::Snapshot::clone(&snapshot).into_objects(),
        fleet_settings.scheduler_name,
        now,
    );

    let of_member =
        Request { now: Some(now), seed: Some(seed), duration: Some(duration), step: Some(step), ..of_member };
    let (mut sites, mut bills, mut of_members) = (Vec::new(), Vec::new(), Vec::new());
    for entry in entries {
        let (name, known) = (entry.name, plane.fleet.clusters.get(&entry.name).map(|member| &member.object));
        let mut site = Member::outside(entry.cluster(known).with_context(|| place(&name))?);
        let price = entry.traits.cost_per_hour.map(Price::per_hour).transpose();
        site.price = price.map_err(|cause| anyhow!("{}: costPerHour: {cause}", place(&name)))?;
        if let Some(own) = entry.scenario {
            let loaded = load_cluster(of_member.clone(), own, &[], progress).with_context(|| place(&name))?;
            of_members.extend(loaded.warnings.into_iter().map(|warning| (name, warning)));
            bills.extend(loaded.bill.map(|terms| (name, terms)));
            read.extend(loaded.files);
            site.simulation = Some(loaded.simulation);
        }
        sites.push(site);
    }
    check_pods(&plane, &sites)?;
    let placement_warnings = [warnings, warnings::of_placement(&snapshot, &plane.fleet)].concat();
    let of_events = warnings::of_events(&events, &plane.fleet, fleet_settings);
    let fleet = FleetSimulation::new(plane, sites, fleet_settings, events).map_err(|cause| anyhow!(cause))?;
    read.extend(files.all().chain(request.patch_files.iter().map(|path| path.as_path().into())));
    Ok(LoadedFleet {
        warnings: [
            placement_warnings.clone(),
            of_events,
            warnings::of_replay(&snapshot, &fleet),
            Warning::of_members(of_members),
        ]
        .concat(),
        placement_warnings,
        fleet,
        duration,
        step,
        settings,
        description: scenario.description,
        variants: scenario.variants.into_keys().collect(),
        expect: scenario.expect,
        bills,
        files: read,
    })
}

fn check_pods(plane: &ControlPlane, sites: &[Member]) -> Result<()> {
    let simulated = sites.iter().filter(|site| site.simulation.is_some()).count() as u64;
    let pods = plane.fleet.bindings.values().map(|bound| &bound.object.spec).map(|spec| {
        let is_duplicated = spec.placement.as_ref().is_some_and(|it| it.strategy() == Strategy::Duplicated);
        u64::from(spec.replicas) * if is_duplicated { simulated } else { simulated.min(1) }
    });
    let pods: u64 = pods.sum();
    ensure!(
        pods <= limits::PODS,
        "the bindings may want {pods} pods in the members, and the limit is {}",
        limits::PODS
    );
    Ok(())
}
