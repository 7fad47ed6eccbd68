//! The answer of `run` for a fleet: tables, JSON and the page.

use std::collections::BTreeMap;

use serde::Serialize;

use super::shares;
use crate::cluster::Cost;
use crate::diagnostics::counted;
use crate::objects::{Sym, Time};
use crate::report::Answer;
use crate::report::figures::FigureTable;
use crate::report::html::run::RunPage;
use crate::report::html::{
    Chart, Markup, Report, Series, Tone, columns, cost_chart, figures, html, money, number, section, table, verdict,
};
use crate::report::measures::{self, EXPECT_HEADINGS, lasting};
use crate::report::text::Page;
use crate::sim::fleet::picture::{FleetState, MemberState};
use crate::sim::picture::Churn;
use crate::sim::pricing::{CostStatus, Pricing};
use crate::study::bill::Bill;
use crate::study::expect::Checked;
use crate::study::finished::{Finished, FleetResults};
use crate::study::measures::Measures;
use crate::study::measures::bindings::BindingMeasures;

/// A person is shown about this many rows of the series.
const SHOWN_ROWS: usize = 12;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FleetAnswer<'a> {
    total_cost: Cost,
    #[serde(flatten)]
    pricing: &'a Pricing,
    #[serde(flatten)]
    churn: Churn,
    failovers: u64,
    start: &'a FleetState,
    end: &'a FleetState,
    series: &'a [FleetState],
    billed_cost: Cost,
    #[serde(flatten)]
    measures: &'a Measures,
    bill: &'a Bill,
    clusters: BTreeMap<Sym, MemberAnswer<'a>>,
    bindings: &'a BTreeMap<Sym, BindingMeasures>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    expect: &'a [Checked],
    #[serde(skip)]
    finished: &'a Finished,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MemberAnswer<'a> {
    total_cost: Cost,
    #[serde(flatten)]
    pricing: Pricing,
    #[serde(flatten)]
    churn: Churn,
    /// Only with a snapshot.
    #[serde(flatten)]
    measures: Option<&'a Measures>,
    bill: Option<&'a Bill>,
}

impl<'a> FleetAnswer<'a> {
    pub fn new(finished: &'a Finished, fleet: &'a FleetResults, expect: &'a [Checked]) -> Self {
        let FleetResults { start, end, series, members, bindings, failovers } = fleet;
        let member = |(name, state): (&Sym, &MemberState)| {
            let own = members.get(name);
            let (churn, measures) = (own.map(|it| it.outcome.churn).unwrap_or_default(), own.map(|it| &it.measures));
            let (currency, status) = (finished.pricing.currency, state.total_status);
            let by_summary = Pricing {
                currency,
                status,
                unpriced_clusters: (status == CostStatus::Unknown).into(),
                ..Pricing::default()
            };
            let pricing = own.map_or(by_summary, |own| own.pricing);
            (
                *name,
                MemberAnswer { total_cost: state.total_cost, pricing, churn, measures, bill: own.map(|it| &it.bill) },
            )
        };
        Self {
            total_cost: end.total.total_cost,
            pricing: &finished.pricing,
            churn: finished.outcome.churn,
            failovers: *failovers,
            start,
            end,
            series,
            billed_cost: finished.bill.total,
            measures: &finished.measures,
            bill: &finished.bill,
            clusters: end.clusters.iter().map(member).collect(),
            bindings,
            expect,
            finished,
        }
    }

    fn headline(&self) -> String {
        let (start, end) = (&self.start.total, &self.end.total);
        let (pricing, clusters) = (self.pricing, counted(self.clusters.len(), "cluster"));
        if pricing.is_unknown() {
            return pricing.qualify(format_args!("Replayed {} of {clusters}.", end.elapsed));
        }
        let billed = if self.billed_cost == self.total_cost {
            String::new()
        } else {
            format!(", billed as {}", self.bill.pricing(pricing).amount(self.billed_cost))
        };
        let [from, to] = [start, end].map(|state| state.hourly_status().cell(state.cost_per_hour));
        let cost = pricing.amount(self.total_cost);
        pricing.qualify(format_args!(
            "{} of {clusters} cost {cost}{billed}. The cost an hour went from {from} to {to}.",
            end.elapsed
        ))
    }

    fn details(&self) -> Vec<String> {
        let short = self.bindings.values().filter(|it| it.seconds_below_desired > 0.0).count();
        let below = match short {
            0 => "Every binding had its desired replicas throughout.".into(),
            _ => format!(
                "{} fell below desired replicas, for {} in all.",
                counted(short, "binding"),
                lasting(self.measures.seconds_below_desired)
            ),
        };
        let churn = format!(
            "{} off a cluster; {} launched, {} terminated.",
            counted(self.failovers as usize, "failover"),
            counted(self.churn.launches as usize, "node"),
            self.churn.terminations
        );
        [vec![below, churn], crate::report::verdicts::stuck(self.finished)].concat()
    }

    fn members(&self) -> FigureTable {
        let row = |(name, end): (&Sym, &MemberState)| {
            let (mut start, churn) = (self.start.clusters[name], self.clusters[name].churn);
            // A dump may hold policies and no bindings yet.
            start.replicas = self.series[0].clusters[name].replicas;
            let change = |of: &dyn Fn(&MemberState) -> String| format!("{} -> {}", of(&start), of(end));
            [
                name.to_string(),
                end.status.name().into(),
                end.total_status.cell(end.total_cost),
                change(&|it| it.hourly_status.cell(it.cost_per_hour)),
                change(&|it| it.nodes.to_string()),
                change(&|it| it.replicas.to_string()),
                end.pending_pods.to_string(),
                churn.launches.to_string(),
            ]
        };
        let headings = ["cluster", "ends", ">cost", ">cost/h", ">nodes", ">replicas", ">pending", ">launches"];
        FigureTable::new(headings, self.end.clusters.iter().map(row))
    }

    /// The longest short first, then those that have moved.
    fn placements(&self) -> FigureTable {
        let mut bindings: Vec<_> = self.bindings.iter().collect();
        bindings.sort_by_key(|(_, it)| (-it.seconds_below_desired as i64, it.clusters_at_start == it.placed.clusters));
        let row = |(name, it): (&Sym, &BindingMeasures)| {
            let ends = it.placed.error.as_ref().map_or(String::new(), |error| format!(" ({error})"));
            let (from, to) = (shares(&it.clusters_at_start), shares(&it.placed.clusters) + &ends);
            [name.to_string(), lasting(it.seconds_below_desired), it.largest_shortfall.to_string(), from, to]
        };
        FigureTable::new(
            ["binding", ">short for", ">short by", "at the start", "at the end"],
            bindings.into_iter().map(row),
        )
    }
}

impl Answer for FleetAnswer<'_> {
    fn render(&self, page: &mut Page) {
        page.say(self.headline());
        page.say(self.details().join(" "));
        let stride = (self.series.len() - 1).div_ceil(SHOWN_ROWS).max(1);
        let shown = self.series.iter().enumerate().filter(|(at, _)| at % stride == 0 || at + 1 == self.series.len());
        let rows = shown.map(|(_, row)| {
            let (total, replicas) =
                (&row.total, row.clusters.iter().map(|(&name, it)| (name, it.running_replicas as u32)));
            [
                total.elapsed.to_string(),
                total.hourly_status().cell(total.cost_per_hour),
                total.nodes.to_string(),
                total.pending_pods.to_string(),
                format!("{} of {}", row.running_replicas, row.desired_replicas),
                shares(&replicas.filter(|it| it.1 > 0).collect()),
            ]
        });
        page.table([">time", ">cost/h", ">nodes", ">pending", ">replicas", "running in"], rows);
        self.members().render(page);
        self.placements().render(page);
        measures::render(self.measures, self.pricing, "fleet", page);
        measures::render_bill(self.bill, self.pricing, page);
        page.table(EXPECT_HEADINGS, self.expect.iter().map(measures::expect_row));
    }
}

impl Report for FleetAnswer<'_> {
    fn title(&self) -> String {
        format!("The fleet over {}", self.end.total.elapsed)
    }

    fn html(&self, began: Option<Time>) -> Markup {
        let (events, page) = (&self.finished.events.first, RunPage { finished: self.finished, expect: self.expect });
        let line = |name: &str, value: &dyn Fn(&FleetState) -> f64| Series {
            name: name.into(),
            points: self.series.iter().map(|row| (row.total.elapsed.as_seconds_f64(), value(row))).collect(),
        };
        let each = |value: fn(&MemberState) -> f64| {
            self.clusters.keys().map(|name| line(name, &|row| value(&row.clusters[name]))).collect()
        };
        let chart = |title, series| Chart { title, series, marks: events, began, ..Chart::default() }.html();
        let replicas = vec![
            line("running", &|row| row.running_replicas as f64),
            line("desired", &|row| row.desired_replicas as f64),
        ];
        let details = [self.details(), self.measures.loops.iter().map(measures::tell_loop).collect()].concat();
        // Replicas that are merely starting are pending, and not stuck.
        let starting = (self.end.total.pending_pods as u64).saturating_sub(self.finished.stuck.count() as u64);
        let is_short = self.end.running_replicas + starting < self.end.desired_replicas;
        let is_bad = is_short || self.expect.iter().any(|it| !it.met);
        html! {
            (verdict(if is_bad { Tone::Bad } else { Tone::Plain }, &self.headline(), &details))
            (figures(&[
                ("Cost of the run", self.pricing.figure(money(self.total_cost.as_f64())), format!("{} a month at the mean", self.pricing.status.cell(number(self.measures.monthly_cost.as_f64(), 0)))),
                ("Below desired replicas", lasting(self.measures.seconds_below_desired), "for any workload".into()),
                ("Failovers", number(self.failovers as f64, 0), "workloads moved off a cluster".into()),
                ("Nodes at the end", number(self.end.total.nodes as f64, 0), format!("{} launched", self.churn.launches)),
            ]))
            @if !self.expect.is_empty() {
                (section("Expectations", table(&EXPECT_HEADINGS, self.expect.iter().map(measures::expect_row))))
            }
            (page.money())
            (section("Over time", html! {
                (chart("Replicas in the whole fleet", replicas))
                (columns([
                    chart("Running replicas in each cluster", each(|it| it.running_replicas as f64)),
                    cost_chart(self.pricing, "Cost an hour of each cluster", Chart { series: each(|it| it.cost_per_hour.as_f64()), marks: events, began, is_stacked: true, ..Chart::default() }),
                    chart("Nodes in each cluster", each(|it| it.nodes as f64)),
                    chart("Pods waiting to run", each(|it| it.pending_pods as f64)),
                ]))
                (page.gpu_chart())
                (table(&["after", "event"], events.iter().map(|it| [lasting(it.0), it.1.clone()])))
            }))
            (section("Clusters", self.members().html()))
            (section("Workloads", self.placements().html()))
            (page.workloads())
        }
    }
}
