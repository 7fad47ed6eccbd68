//! Builds a fleet: Karmada's control plane, and each member as a scenario of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::timing::Timing;
use super::{cluster, events};
use crate::diagnostics::{Progress, Warning, some_of};
use crate::input::limits;
use crate::input::members::MemberEntry;
use crate::input::request::{Files, Request, Resolved};
use crate::input::source::Source;
use crate::input::spec::Loaded;
use crate::input::warnings::fleet as warnings;
use crate::objects::karmada::Strategy;
use crate::objects::{Snapshot, Span, Time};
use crate::sim::fleet::Member;
use crate::sim::karmada::{ControlPlane, Karmada};

/// `snapshot` is the dump of the control plane.
pub fn load(mut resolved: Resolved, snapshot: &Snapshot, progress: &dyn Progress) -> Result<Loaded> {
    // Members often have their prices, and even their dumps, in common.
    let own_inputs = resolved.request.inputs.clone();
    resolved.request = resolved.request.sharing_inputs();
    let Resolved { request, scenario, .. } = &resolved;
    let (files, origin) =
        (Files::choose(request, scenario), request.scenario.as_ref().map_or("--set".into(), Source::to_string));
    let place = |name: &str| format!("{origin}: members.{name}");
    let entries = MemberEntry::all(scenario, &origin)?;
    check_control_plane(&resolved, &files, snapshot, &origin)?;

    let (of_member, mut dumps) = (request.for_member(), BTreeMap::new());
    for (name, own) in entries.iter().filter_map(|entry| Some((entry.name, entry.scenario.as_ref()?))) {
        let dump = request.inputs.dump(&Files::choose(&of_member, own).snapshots, progress);
        dumps.insert(name, dump.with_context(|| place(&name))?);
    }
    let newest = dumps.values().map(|dump| &dump.snapshot).chain([snapshot]).filter_map(Snapshot::newest_timestamp);
    let now = request.now.or(scenario.now).or(newest.max()).unwrap_or(Time::Y2K);
    let (mut spec, written) =
        events::read(&resolved, scenario.settings(request.seed), Timing::new(&resolved, Span::ZERO)?)?;
    let settings = scenario.fleet.unwrap_or_default();
    let plane = ControlPlane::new(snapshot.clone().into_objects(), settings.scheduler_name, now);
    check_pods(&plane, dumps.len() as u64)?;

    let (seed, duration, step) = (Some(spec.settings.seed), Some(spec.duration), Some(spec.step));
    let of_member = Request { now: Some(now), seed, duration, step, ..of_member };
    let (mut listed, mut inputs, mut of_members) = (Vec::new(), BTreeMap::new(), Vec::new());
    for entry in entries {
        let (name, known) = (entry.name, plane.api.clusters.get(&entry.name).map(|joined| &joined.object));
        let object = entry.cluster(known).with_context(|| place(&name))?;
        let mut member = Member { name, simulation: None, price: entry.price().with_context(|| place(&name))? };
        if let Some((scenario, dump)) = entry.scenario.zip(dumps.remove(&name)) {
            let own = Resolved { request: of_member.clone(), scenario, variants: Vec::new() };
            let (built, own_spec) = cluster::build(&own, dump, progress).with_context(|| place(&name))?;
            of_members.extend(own_spec.warnings().into_iter().map(|warning| (name, warning)));
            spec.files.extend(own_spec.files);
            inputs.insert(name, Arc::new(built.inputs));
            member.simulation = Some(built.simulation);
        }
        listed.push((member, object));
    }
    spec.warnings.of_placement = warnings::of_placement(snapshot, &plane.api);
    let fleet = Karmada::fleet(plane, listed, settings, written.own).map_err(|cause| anyhow!(cause))?;
    spec.warnings
        .of_inputs
        .extend(warnings::of_replay(snapshot, &fleet).into_iter().chain(Warning::of_members(of_members)));
    spec.members = fleet.members.iter().filter_map(|(id, member)| Some((id, inputs.remove(&member.name)?))).collect();
    for (&id, member) in &spec.members {
        let (own, first) = (member.tariff.catalog.listing.currency, spec.currency());
        let place = place(&fleet.members[id].name);
        ensure!(
            own == first,
            "{place}: its prices are in {own} and another member's in {first}, so they do not add up"
        );
    }
    spec.files.extend(files.all()?);
    spec.inputs = own_inputs;
    events::complete(fleet, spec, written.of_members)
}

fn check_control_plane(
    Resolved { scenario, .. }: &Resolved,
    files: &Files,
    snapshot: &Snapshot,
    origin: &str,
) -> Result<()> {
    ensure!(
        !files.snapshots.is_empty(),
        "there is no fleet to look at: give a dump of Karmada's control plane as --snapshot FILE"
    );
    let strays = [
        ("trace", !files.trace.is_empty()),
        ("arrivals", !scenario.arrivals.is_empty()),
        ("bill", scenario.bill.is_some()),
    ];
    if let Some((key, _)) = strays.into_iter().find(|&(_, is_given)| is_given) {
        bail!("{origin}: {key}: in a fleet, this belongs to one of the members");
    }
    let clusters = {
        let registered = snapshot.clusters.iter().map(|cluster| cluster.metadata.name.as_str());
        BTreeSet::from_iter(registered.chain(scenario.members.keys().map(|name| name.as_str()))).len()
    };
    let bindings = snapshot.bindings.len() + snapshot.cluster_bindings.len();
    let has_policies = !snapshot.policies.is_empty() || !snapshot.cluster_policies.is_empty();
    ensure!(
        !snapshot.clusters.is_empty() || bindings > 0 || has_policies,
        "{}: it holds no Cluster, binding or policy of Karmada's",
        some_of(&files.snapshots)
    );
    ensure!(clusters <= limits::CLUSTERS, "{clusters} clusters are over the limit of {}", limits::CLUSTERS);
    let placings = clusters * bindings.max(snapshot.deployments.len() + snapshot.stateful_sets.len());
    ensure!(
        placings <= limits::PLACINGS,
        "bindings times clusters are {placings}, and the limit is {}",
        limits::PLACINGS
    );
    Ok(())
}

/// `simulated` members have a snapshot.
fn check_pods(plane: &ControlPlane, simulated: u64) -> Result<()> {
    let pods = plane.api.bindings.values().map(|bound| &bound.object.spec).map(|spec| {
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
