//! Gives a run its events: those of its scenario as it is built, and further ones while it runs.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::timing::Timing;
use crate::diagnostics::{Code, Warning, counted};
use crate::input::event_reader::{Addressed, EventReader};
use crate::input::request::Resolved;
use crate::input::source::Source;
use crate::input::spec::{LoadWarnings, Loaded, RunSpec};
use crate::input::subject::Subject;
use crate::input::variants::Variant;
use crate::input::warnings::fleet::of_failover;
use crate::input::{demand, jobs, limits};
use crate::objects::{Span, Sym};
use crate::sim::Simulation;
use crate::sim::fleet::{Fleet, InjectError};
use crate::sim::script::Event;
use crate::sim::settings::Settings;

/// The events of a scenario and its variants.
pub struct ScenarioEvents {
    /// For its one cluster, or for Karmada.
    pub own: Vec<Event>,
    /// Those that name a member.
    pub of_members: Vec<Addressed>,
}

/// The run's spec, without what its clusters' files add, and its events.
pub fn read(
    resolved: &Resolved,
    settings: Settings,
    Timing { duration, step }: Timing,
) -> Result<(RunSpec, ScenarioEvents)> {
    let Resolved { request, scenario, variants } = resolved;
    let patch_files = request.patch_files.iter().map(|path| Source::from(path.as_path()));
    let mut spec = RunSpec {
        duration,
        step,
        settings,
        description: scenario.description.clone(),
        variants: scenario.variants.iter().map(|(name, own)| (name.clone(), own.clone().unwrap_or_default())).collect(),
        subject: Subject::default(),
        expect: scenario.expect.clone(),
        members: BTreeMap::new(),
        files: request.scenario.iter().cloned().chain(patch_files).collect(),
        scenario: request.scenario.clone(),
        inputs: request.inputs.clone(),
        warnings: LoadWarnings::default(),
    };
    let file = Sym::new(&request.scenario.as_ref().unwrap_or(&Source::Stdin).to_string());
    let mut reader = EventReader::new(&mut spec);
    variants.iter().try_for_each(|variant| reader.patches(variant))?;
    reader.events(file, &scenario.events)?;
    variants.iter().try_for_each(|variant| reader.events(Sym::new(&variant.origin), &variant.events))?;
    let (of_members, own): (Vec<_>, Vec<_>) = reader.finish().into_iter().partition(|event| event.member.is_some());

    // To stop early by a flag is a choice; an event past the scenario's own end is a slip.
    let written = scenario.events.iter().chain(variants.iter().flat_map(|variant| &variant.events));
    let late = written.filter(|event| event.at > duration).count();
    if late > 0 && request.duration.is_none() {
        let message = format!("The run ends at {duration}, before {} of the scenario.", counted(late, "event"));
        spec.warnings.of_inputs.push(Warning::new(Code::EventAfterEnd, message));
    }
    Ok((spec, ScenarioEvents { own: own.into_iter().map(|addressed| addressed.event).collect(), of_members }))
}

/// The clusters and the spec that there would be by now if the scenario had had this variant too.
pub fn inject(fleet: &Fleet, spec: &RunSpec, variant: &Variant) -> Result<Loaded> {
    let (mut spec, origin) = (spec.clone(), &variant.origin);
    ensure!(variant.set.is_empty(), "{origin}: set: {}", InjectError::ChangesThePast);
    if let Some(late) = variant.events.iter().find(|event| event.at > spec.duration) {
        bail!("{origin}: {} is after the end of the run, at {}", late.at, spec.duration);
    }
    let mut reader = EventReader::new(&mut spec);
    reader.patches(variant)?;
    reader.events(Sym::new(origin), &variant.events)?;
    let events = reader.finish();
    complete(fleet.clone(), spec, events)
}

/// Adds these events to those that the clusters have, and checks all of them together.
pub fn complete(mut fleet: Fleet, mut spec: RunSpec, events: Vec<Addressed>) -> Result<Loaded> {
    let mut routed = Vec::new();
    for Addressed { member, event } in events {
        let found = member.map(|name| fleet.find_member(Some(&name))).transpose();
        routed.push((found.map_err(|cause| anyhow!("{}: member: {cause}", event.place))?, event));
    }
    fleet.inject(routed)?;

    let mut warnings = Vec::new();
    (spec.subject.began, spec.subject.duration) = (fleet.start(), spec.duration);
    if fleet.karmada.is_some() {
        spec.subject.clusters = fleet.members.values().map(|member| member.name.to_string()).collect();
    }
    for (id, simulation) in fleet.simulations() {
        spec.subject.add_prices_of(simulation.script().origin());
        let (name, checked) = (fleet.members[id].name, check_script(simulation, spec.duration));
        let checked = match fleet.karmada {
            Some(_) => checked.with_context(|| format!("{}: members.{name}", spec.origin()))?,
            None => checked?,
        };
        warnings.extend(checked.into_iter().map(|warning| (name, warning)));
    }
    spec.warnings.of_scripts = match &fleet.karmada {
        Some(karmada) => of_failover(karmada).into_iter().chain(Warning::of_members(warnings)).collect(),
        None => warnings.into_iter().map(|(_, warning)| warning).collect(),
    };
    Ok(Loaded { fleet, spec })
}

fn check_script(simulation: &Simulation, duration: Span) -> Result<Vec<Warning>> {
    let script = simulation.script();
    if let Some(place) = script.first_row_over(limits::EVENTS) {
        bail!("{place}: multiplied, the rows are over the limit of {}", limits::EVENTS);
    }
    let (most, limit) = (script.most_pods(), limits::PODS);
    ensure!(most <= limit, "the workloads want {most} pods at one time, and the limit is {limit}");
    let of_jobs = jobs::audit(script.origin(), script, &simulation.settings().jobs, simulation.start(), duration)?;
    Ok([of_jobs, demand::audit(script)].concat())
}
