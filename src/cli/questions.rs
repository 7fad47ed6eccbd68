//! The commands about one moment: `inspect`, `plan` and `explain`.

use anyhow::{Context, Result, anyhow, ensure};

use super::args::{At, Explain, InspectOptions, MomentOptions, Plan, PlanFleet, QuestionOptions};
use super::console::print;
use super::lookup;
use super::progress::{Bar, Replaying};
use crate::diagnostics::Progress;
use crate::input::{self, Loaded, Request};
use crate::report::Answer;
use crate::report::autoscale::AutoscalePlan;
use crate::report::explain_node::NodeExplanation;
use crate::report::explain_pod::PodExplanation;
use crate::report::explain_workload::WorkloadExplanation;
use crate::report::fit::Fit;
use crate::report::fleet::inspect::FleetInspection;
use crate::report::fleet::plan::{BindingExplanation, FleetPlan};
use crate::report::inspect::Inspection;
use crate::report::output::Output;
use crate::report::plans::{ConsolidationPlan, ProvisionPlan, RebalancePlan};
use crate::sim::Simulation;

/// Unless asked, this many bindings are explained.
const EXPLAINED: usize = 10;

type Loader = fn(&Request, &dyn Progress) -> Result<Loaded>;

/// It lives as long as the process: freeing a large cluster piece by piece would only delay the exit.
fn load(loader: Loader, request: Request, at: Option<At>) -> Result<&'static mut Loaded> {
    let request = Request { duration: at.and_then(At::duration), ..request };
    Ok(Box::leak(Box::new(loader(&request, &Bar::default())?)))
}

/// Without `--at`, the question is about the snapshot as loaded.
fn go_to(at: Option<At>, Loaded { fleet, spec }: &mut Loaded) -> Result<()> {
    if let Some(at) = at {
        let (start, elapsed) = (fleet.start(), at.within(fleet.start(), spec.duration)?);
        let mut progress = Replaying::new(elapsed);
        fleet.skip_to(start + elapsed, |now| progress.reach(now - start));
    }
    Ok(())
}

pub fn inspect(
    InspectOptions { save_groups, question: QuestionOptions { inputs, json } }: InspectOptions,
) -> Result<()> {
    let loaded = load(input::load, inputs.into(), None)?;
    let warnings = loaded.spec.warnings();
    if let [Some(mut file)] = Output::each([&save_groups], &loaded.spec.files)? {
        input::write_groups(
            loaded.fleet.single().context("--save-groups is for one cluster, and this is a fleet")?.cluster(),
            &mut file,
        )?;
        file.commit()?;
    }
    let single = loaded.fleet.find_member(None).ok();
    match single.and_then(|id| Some((id, loaded.fleet.members[id].simulation.as_mut()?))) {
        Some((id, simulation)) => print(Inspection::of(simulation, &loaded.spec.members[&id]), &warnings, json),
        None => print(FleetInspection::of(loaded)?, &warnings, json),
    }
}

pub fn plan(plan: Plan) -> Result<()> {
    match plan {
        Plan::Fleet(options) => plan_fleet(options),
        Plan::Provision(moment) => ask(moment, |simulation| Ok(ProvisionPlan::of(simulation))),
        Plan::Consolidate(moment) => ask(moment, |simulation| Ok(ConsolidationPlan::of(simulation))),
        Plan::Autoscale(moment) => ask(moment, |simulation| {
            let is_on = simulation.settings().autoscaler.is_on();
            ensure!(
                is_on,
                "nothing shows Cluster Autoscaler: give --node-groups FILE, or --set autoscaler.enabled=true"
            );
            Ok(AutoscalePlan::of(simulation))
        }),
        Plan::Rebalance(moment) => ask(moment, |simulation| {
            let policy = simulation.descheduler_policy();
            ensure!(policy.is_some(), "there is no policy to rebalance by: give --descheduler FILE");
            Ok(RebalancePlan::of(simulation))
        }),
        Plan::Fit { name, up_to, moment } => ask(moment, |simulation| {
            Ok(Fit::of(simulation, lookup::workload(simulation.cluster(), &name)?, input::MOST_REPLICAS, up_to))
        }),
    }
}

pub fn explain(explain: Explain) -> Result<()> {
    match explain {
        Explain::Pod { name, moment } => {
            ask(moment, |simulation| Ok(PodExplanation::of(simulation, lookup::pod(simulation.cluster(), &name)?)))
        }
        Explain::Workload { name, moment } => ask(moment, |simulation| {
            Ok(WorkloadExplanation::of(simulation, lookup::any_workload(simulation.cluster(), &name)?))
        }),
        Explain::Node { name, moment } => {
            ask(moment, |simulation| Ok(NodeExplanation::of(simulation, lookup::node(simulation.cluster(), &name)?)))
        }
    }
}

fn ask<A: Answer>(moment: MomentOptions, answer: impl FnOnce(&mut Simulation) -> Result<A>) -> Result<()> {
    let MomentOptions { at, member, question } = moment;
    let loaded = load(input::load, question.inputs.into(), at)?;
    let lead = if member.is_some() { "--member" } else { "this is a fleet, so --member is needed" };
    let member = loaded.fleet.find_member(member.as_deref()).map_err(|cause| anyhow!("{lead}: {cause}"))?;
    go_to(at, loaded)?;
    let simulation = loaded.fleet.members[member].simulation.as_mut().context("that member has no snapshot")?;
    let answer = answer(simulation)?;
    let warnings = Vec::from_iter(loaded.spec.warnings().into_iter().chain(simulation.warnings()));
    print(answer, &warnings, question.json)
}

fn plan_fleet(PlanFleet { binding, moment: MomentOptions { at, question, .. } }: PlanFleet) -> Result<()> {
    let loaded = load(input::load_fleet, question.inputs.into(), at)?;
    go_to(at, loaded)?;
    let warnings = if at.is_some() {
        loaded.spec.warnings()
    } else {
        loaded.fleet.collect_statuses();
        loaded.spec.placement_warnings()
    };
    let plane = &mut loaded.fleet.karmada.as_mut().context("there is no fleet to look at")?.plane;
    let asked = binding.iter().map(|name| lookup::binding(&plane.api, name)).collect::<Result<Vec<_>>>()?;
    let first = plane.api.by_name.values().take(if asked.is_empty() { EXPLAINED } else { 0 });
    let explanations = asked.iter().chain(first).map(|&id| BindingExplanation::of(plane, id)).collect();
    plane.run_scheduler();
    print(FleetPlan::of(plane, explanations), &warnings, question.json)
}
