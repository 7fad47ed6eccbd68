//! One replay of a fleet to its end, measured: each member as a cluster, and each binding across them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::bill::{Bill, Billing};
use super::measures::level::Level;
use super::measures::{Measures, Measuring, Utilization, Waiting};
use super::run::Finished;
use crate::cluster::{BindingId, Cost, MemberId, Table};
use crate::diagnostics::Warning;
use crate::input::LoadedFleet;
use crate::objects::Sym;
use crate::sim::karmada::journal::{BindingFacts, Change, Entry};
use crate::sim::karmada::picture::{FleetPicture, FleetState};
use crate::sim::karmada::replay::{FleetObserver, FleetOutcome, replay};
use crate::sim::replay::{Observer, Outcome};

#[derive(Default)]
pub struct FinishedFleet {
    /// The members as one cluster. Its shortfalls are those of the bindings; its waits and skews the worst member's.
    pub total: Finished,
    pub start: FleetState,
    pub end: FleetState,
    pub series: Vec<FleetState>,
    /// Those that have a snapshot, without their series.
    pub members: BTreeMap<Sym, Finished>,
    pub bindings: BTreeMap<Sym, BindingMeasures>,
    pub failovers: u64,
    /// The scenario's, by their seconds.
    pub events: Vec<(f64, String)>,
}

/// Where a binding is.
#[derive(Serialize)]
pub struct Placed {
    pub clusters: BTreeMap<Sym, u32>,
    pub affinity: Option<Sym>,
    pub error: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BindingMeasures {
    #[serde(flatten)]
    pub placed: Placed,
    pub desired_replicas: u64,
    pub running_replicas: u64,
    pub seconds_below_desired: f64,
    pub largest_shortfall: u64,
    /// Its clusters after the first instant.
    pub clusters_at_start: BTreeMap<Sym, u32>,
}

impl From<&BindingFacts> for Placed {
    fn from(facts: &BindingFacts) -> Self {
        let clusters = facts.clusters.iter().map(|share| (share.name, share.replicas)).collect();
        Self { clusters, affinity: facts.affinity, error: facts.failure.map(|failure| failure.to_string()) }
    }
}

#[derive(Default)]
struct Watching {
    members: BTreeMap<MemberId, (Measuring, Billing)>,
    shortfalls: Table<BindingId, u64>,
    missing: Level,
    at_start: Table<BindingId, BTreeMap<Sym, u32>>,
    events: Vec<(f64, String)>,
}

impl FleetObserver for Watching {
    fn of_member(&mut self, site: MemberId) -> Vec<&mut dyn Observer> {
        self.members.get_mut(&site).map_or(Vec::new(), |(measuring, billing)| vec![measuring, billing])
    }

    fn entry(&mut self, Entry { at, change }: &Entry, picture: &FleetPicture) -> Result<()> {
        match change {
            Change::Binding(id, _) | Change::Work(id, ..) => {
                let short = picture.bindings[*id].shortfall();
                self.missing.add(*at, short as i64 - std::mem::replace(self.shortfalls.entry(*id), short) as i64);
                if *at == picture.start && matches!(change, Change::Binding(..)) {
                    *self.at_start.entry(*id) = Placed::from(&*picture.bindings[*id].facts).clusters;
                }
            }
            Change::Event(words) => self.events.push(((*at - picture.start).as_seconds_f64(), words.to_string())),
            _ => {}
        }
        Ok(())
    }
}

pub fn finish(loaded: &mut LoadedFleet, observers: &mut [&mut dyn FleetObserver]) -> Result<FinishedFleet> {
    let (began, mut watching) = (loaded.fleet.start, Watching::default());
    for (id, site) in loaded.fleet.sites.iter() {
        let Some(simulation) = &site.simulation else { continue };
        let terms = loaded.bills.iter().find(|bill| bill.0 == site.name).map(|bill| &bill.1);
        watching
            .members
            .insert(id, (Measuring::new(began), Billing::new(terms, simulation.cluster().catalog.cloud, began)));
    }
    let mut all: Vec<&mut dyn FleetObserver> = vec![&mut watching];
    all.extend(observers.iter_mut().map(|observer| &mut **observer as &mut dyn FleetObserver));
    let FleetOutcome { start, end, series, picture } =
        replay(&mut loaded.fleet, loaded.duration, loaded.step, &mut all)?;
    let ended = began + loaded.duration;

    let mut members = BTreeMap::new();
    for (id, (measuring, billing)) in watching.members {
        let Some(own) = &picture.sites[id].picture else { continue };
        let outcome = Outcome { began, end: own.state(ended), churn: own.churn, ..Outcome::default() };
        let (measures, bill) = (measuring.finish(&outcome), billing.finish(&outcome));
        let warnings = own.warnings.iter().cloned().chain(bill.warning()).collect();
        members.insert(picture.sites[id].name, Finished { outcome, measures, bill, warnings });
    }
    let bindings = picture.bindings.iter().map(|(id, view)| {
        let (below, largest_shortfall) = view.below(ended);
        let measures = BindingMeasures {
            placed: (&*view.facts).into(),
            desired_replicas: view.facts.desired,
            running_replicas: view.running,
            seconds_below_desired: below.as_seconds_f64(),
            largest_shortfall,
            clusters_at_start: std::mem::take(watching.at_start.entry(id)),
        };
        (view.facts.name, measures)
    });
    let (bindings, missing) = (bindings.collect(), watching.missing.closed(ended));

    let totals = series.iter().map(|row| row.total.clone()).collect();
    let outcome =
        Outcome { began, start: start.total.clone(), end: end.total.clone(), series: totals, ..Outcome::default() };
    let mut total = sum(outcome, &members);
    (total.measures.seconds_below_desired, total.measures.missing_pod_seconds) =
        (missing.above_zero.as_seconds_f64(), missing.seconds());
    let of_members =
        members.iter().flat_map(|(&name, member)| member.warnings.iter().map(move |it| (name, it.clone())));
    total.warnings = [loaded.warnings.clone(), picture.warnings.clone(), Warning::of_members(of_members)].concat();
    Ok(FinishedFleet {
        total,
        start,
        end,
        series,
        members,
        bindings,
        failovers: picture.failovers,
        events: watching.events,
    })
}

fn sum(mut outcome: Outcome, members: &BTreeMap<Sym, Finished>) -> Finished {
    outcome.churn = members.values().map(|member| member.outcome.churn).sum();
    let each = |figure: fn(&Measures) -> f64| members.values().map(move |member| figure(&member.measures));
    let worst = |figure| each(figure).fold(0.0, f64::max);
    let usage = |of: fn(&Measures) -> Utilization| {
        let all = || members.values().map(|member| of(&member.measures));
        let (requested, allocatable) = all().fold((0.0, 0.0), |sum, it| (sum.0 + it.requested, sum.1 + it.allocatable));
        Utilization { requested, allocatable, share: if allocatable > 0.0 { requested / allocatable } else { 0.0 } }
    };
    let (list_cost, duration) = (outcome.end.total_cost, outcome.end.elapsed);
    let mean = |cost: Cost| cost.over(duration).unwrap_or(outcome.end.cost_per_hour);
    let billed = list_cost + members.values().map(|member| member.bill.total - member.bill.list_cost).sum();
    let measures = Measures {
        mean_cost_per_hour: mean(list_cost),
        monthly_cost: mean(list_cost).monthly(),
        cpu: usage(|it| it.cpu),
        memory: usage(|it| it.memory),
        mean_nodes: each(|it| it.mean_nodes).fold(0.0, |sum, nodes| sum + nodes),
        waiting: Waiting {
            p50_seconds: worst(|it| it.waiting.p50_seconds),
            p95_seconds: worst(|it| it.waiting.p95_seconds),
            p99_seconds: worst(|it| it.waiting.p99_seconds),
            ..Waiting::default()
        },
        peak_skew: worst(|it| it.peak_skew as f64) as i64,
        seconds_over_skew_limit: worst(|it| it.seconds_over_skew_limit),
        ..Measures::default()
    };
    let has_terms = members.values().any(|member| member.bill.has_terms);
    let bill = Bill { total: billed, monthly: mean(billed).monthly(), list_cost, has_terms, ..Bill::default() };
    Finished { outcome, measures, bill, warnings: Vec::new() }
}
