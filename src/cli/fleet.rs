//! `plan fleet`, and `run` for a fleet.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::Value;

use super::args::{Moment, Written};
use super::progress::{Bar, Replaying};
use crate::cluster::{BindingId, MemberId};
use crate::diagnostics::{Warning, did_you_mean};
use crate::input::{self, LoadedFleet, Request};
use crate::objects::{Span, Sym};
use crate::report::fleet::log::FleetLog;
use crate::report::fleet::plan::{BindingExplanation, FleetPlan};
use crate::report::fleet::run::{FleetAnswer, document, write_csv};
use crate::report::html;
use crate::report::output::Output;
use crate::sim::check::Checker;
use crate::sim::karmada::FleetSimulation;
use crate::sim::karmada::picture::FleetState;
use crate::sim::karmada::replay::FleetObserver;
use crate::sim::replay::Observer;
use crate::study::expect;
use crate::study::fleet::{FinishedFleet, finish};

/// Unless asked, this many bindings are explained.
const EXPLAINED: usize = 10;

#[derive(Args)]
#[command(mut_arg("member", |it| it.hide(true)))]
pub struct PlanFleet {
    /// Explain this binding, or that of this workload; repeatable [default: the first ten]
    #[arg(long, value_name = "NAMESPACE/NAME")]
    binding: Vec<String>,
    #[command(flatten)]
    moment: Moment,
}

pub fn advance(fleet: &mut FleetSimulation, elapsed: Span) {
    let mut progress = Replaying::new(elapsed);
    while fleet.step(fleet.start + elapsed) {
        fleet.clear_journals();
        progress.reach(fleet.plane.now - fleet.start);
    }
}

fn find_binding(fleet: &FleetSimulation, name: &str) -> Result<BindingId> {
    let fleet = &fleet.plane.fleet;
    let of_workload =
        || fleet.by_resource.iter().find(|(key, _)| format!("{}/{}", key.1, key.2) == name).map(|it| it.1);
    fleet.by_name.get(&name.into()).or_else(of_workload).copied().with_context(|| {
        format!("there is no binding {name}{}", did_you_mean(name, fleet.by_name.keys().map(|known| known.as_str())))
    })
}

pub fn plan(PlanFleet { binding, moment: Moment { at, question, .. } }: PlanFleet) -> Result<()> {
    let request = Request { duration: at.and_then(|at| at.duration()), ..question.inputs.into() };
    let loaded = Box::leak(Box::new(input::load_fleet(&request, &Bar::default())?));
    let fleet = &mut loaded.fleet;
    match at.map(|at| at.within(fleet.start, loaded.duration)).transpose()? {
        Some(elapsed) => advance(fleet, elapsed),
        None => fleet.collect_statuses(),
    }
    let asked = binding.iter().map(|name| find_binding(fleet, name)).collect::<Result<Vec<_>>>()?;
    let first = fleet.plane.fleet.by_name.values().take(if asked.is_empty() { EXPLAINED } else { 0 });
    let explanations = asked.iter().chain(first).map(|&id| BindingExplanation::of(&fleet.plane, id)).collect();
    fleet.plane.run_scheduler();
    let warnings = if at.is_some() { &loaded.warnings } else { &loaded.placement_warnings };
    super::print(FleetPlan::of(&fleet.plane, explanations), warnings, question.json)
}

/// One for each member.
#[derive(Default)]
struct Checkers(BTreeMap<MemberId, Checker>);

impl FleetObserver for Checkers {
    fn of_member(&mut self, site: MemberId) -> Vec<&mut dyn Observer> {
        vec![self.0.entry(site).or_default()]
    }
}

impl FleetObserver for Replaying {
    fn sample(&mut self, state: &FleetState) -> Result<()> {
        self.reach(state.total.elapsed);
        Ok(())
    }
}

pub fn run(loaded: &mut LoadedFleet, options: &Written, origin: String) -> Result<()> {
    ensure!(options.save_snapshot.is_none(), "--save-snapshot: a snapshot holds one cluster, and this is a fleet");
    expect::rehearse(&loaded.expect, &document(&FinishedFleet::default())?).context(origin.clone())?;
    let [mut csv, mut page, log] = Output::each([&options.csv, &options.html, &options.log], &loaded.files)?;
    let names: Vec<Sym> = loaded.fleet.sites.values().map(|site| site.name).collect();
    let mut log = log.map(|file| FleetLog::new(file, names));
    let (mut checkers, mut progress) = (options.check.then(Checkers::default), Replaying::new(loaded.duration));

    let mut observers: Vec<&mut dyn FleetObserver> = vec![&mut progress];
    observers.extend(log.as_mut().map(|log| log as &mut dyn FleetObserver));
    observers.extend(checkers.as_mut().map(|checkers| checkers as &mut dyn FleetObserver));
    let mut finished = finish(loaded, &mut observers)?;
    drop(progress);
    let sites = &loaded.fleet.sites;
    let inherited = checkers
        .into_iter()
        .flat_map(|it| it.0)
        .flat_map(|(id, it)| it.inherited.into_iter().map(move |it| (sites[id].name, it)));
    finished.total.warnings.extend(Warning::of_members(inherited));
    let whole = if loaded.expect.is_empty() { Value::Null } else { document(&finished)? };
    let checked = expect::check(&loaded.expect, &whole).context(origin)?;

    let (answer, warnings) = (FleetAnswer::new(&finished, &checked), &finished.total.warnings);
    page.iter_mut().try_for_each(|file| html::write(&answer, loaded.description.as_deref(), warnings, file))?;
    csv.iter_mut().try_for_each(|file| write_csv(&finished, file))?;
    Output::commit_all([csv, page, log.map(|log| log.to)])?;
    let printed = super::print(answer, warnings, options.json);
    expect::ensure_met(&checked)?;
    printed
}
