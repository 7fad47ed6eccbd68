//! The page of `run`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{
    Chart, Markup, Report, Series, Tone, columns, cost_chart, figures, html, money, number, parts, section, table,
    verdict,
};
use crate::cluster::{Cost, Gpus, Price};
use crate::diagnostics::{counted, some_of};
use crate::objects::{Sym, Time};
use crate::report::measures::{self, BILL_HEADINGS, EXPECT_HEADINGS, WORKLOAD_HEADINGS, lasting, share};
use crate::report::{services, usage, verdicts};
use crate::sim::journal::NodeFacts;
use crate::sim::picture::{State, ZoneState};
use crate::study::bill::BillHistory;
use crate::study::expect::Checked;
use crate::study::finished::Finished;

/// As many as there are colours.
const MOST_LAYERS: usize = 8;

pub struct RunPage<'a> {
    pub finished: &'a Finished,
    pub expect: &'a [Checked],
}

impl RunPage<'_> {
    fn verdict(&self) -> Markup {
        let Finished { outcome, measures, bill, pricing, .. } = self.finished;
        let (start, end) = (&outcome.start, &outcome.end);
        let settled = self.finished.settled();
        let (list, billed) = match settled {
            Some(settled) => (settled.cost_per_hour.monthly(), self.finished.monthly_bill()),
            None => (measures.monthly_cost, bill.monthly),
        };
        let headline = match pricing.is_unknown() {
            true => "The cost of the cluster is unknown.".into(),
            false => format!(
                "{} the cluster costs {} a month at list prices, and is billed {}.",
                if settled.is_some() { "Once settled," } else { "At its mean," },
                pricing.amount(number(list.as_f64(), 0)),
                bill.pricing(pricing).amount(number(billed.as_f64(), 0))
            ),
        };
        let mut details = pricing.caveats();
        let [from, to] =
            [start, end].map(|state| state.hourly_status().cell(format_args!("{:.2}", state.cost_per_hour)));
        details.push(match pricing.is_unknown() {
            true => format!("In {} the nodes went from {} to {}.", end.elapsed, start.nodes, end.nodes),
            false => format!(
                "In {} the cost an hour went from {from} to {to} and the nodes from {} to {}.",
                end.elapsed, start.nodes, end.nodes
            ),
        });
        details.extend(verdicts::stuck(self.finished));
        details.extend(
            services::held_back(&measures.held_back).iter().take(5).map(|words| format!("Held back: {words}.")),
        );
        if measures.batch.failed_jobs > 0 {
            details.push(format!("{} failed.", counted(measures.batch.failed_jobs as usize, "Job")));
        }
        if !measures.loops.is_empty() {
            let names = some_of(measures.loops.iter().map(|it| &it.name));
            details.push(format!(
                "Controllers undo each other's work in {}: {names}.",
                counted(measures.loops.len(), "loop")
            ));
        }
        let missed = self.expect.iter().filter(|it| !it.met).count();
        if !self.expect.is_empty() {
            details.push(format!(
                "It meets {} of {}.",
                self.expect.len() - missed,
                counted(self.expect.len(), "expectation")
            ));
        }
        let calm = if self.expect.is_empty() { Tone::Plain } else { Tone::Good };
        let tone = if missed > 0 || !measures.loops.is_empty() || !self.finished.stuck.of_run.is_empty() {
            Tone::Bad
        } else {
            calm
        };
        verdict(tone, &headline, &details)
    }

    fn figures(&self) -> Markup {
        let Finished { outcome, measures, pricing, .. } = self.finished;
        let (total, churn, waiting) = (outcome.end.total_cost, outcome.churn, measures.waiting);
        let percent = |share: f64| format!("{:.0}%", 100.0 * share);
        let mut all = vec![
            (
                "Cost of the run",
                pricing.figure(money(total.as_f64())),
                format!("{} an hour", pricing.status.cell(format_args!("{:.2}", measures.mean_cost_per_hour))),
            ),
            (
                "Idle",
                if pricing.is_unknown() { "unknown".into() } else { share(measures.cost.idle, total) },
                "of the cost".into(),
            ),
            ("CPU requested", percent(measures.cpu.share), format!("memory {}", percent(measures.memory.share))),
            ("Nodes, on average", number(measures.mean_nodes, 0), format!("{} launched", churn.launches)),
            ("Evictions", number(churn.evictions as f64, 0), "pods made to move".into()),
            match (waiting.pods, self.finished.stuck.of_run.values().sum::<usize>()) {
                (0, _) => ("Wait to start", "none".into(), "no pod had to start".into()),
                (_, 0) => ("Wait to start", lasting(waiting.p95_seconds), "or less, for 95%".into()),
                (_, stuck) => ("Stuck pods", number(stuck as f64, 0), "never start".into()),
            },
        ];
        if measures.involves_gpus() {
            let (share, detail) = match measures.gpu.allocatable > 0.0 {
                true => (percent(measures.gpu.share), usage::mean_gpus(measures)),
                false => ("-".into(), "pods ask for some, and no node has any".into()),
            };
            all.insert(3, ("GPUs requested", share, detail));
        }
        figures(&all)
    }

    fn chart(&self) -> Chart<'_> {
        Chart { marks: &self.finished.events.first, began: Some(self.finished.outcome.began), ..Chart::default() }
    }

    /// The dearest at the bottom, and the cheapest taken together.
    fn stacked_cost(&self, by: &str, totals: &BTreeMap<Sym, Cost>, part: fn(&NodeFacts) -> Sym) -> Markup {
        let Finished { outcome, bill_histories, pricing, .. } = self.finished;
        let mut names = Vec::from_iter(totals.keys().copied().filter(|name| totals[name] > Cost::ZERO));
        names.sort_by_key(|name| Reverse(totals[name]));
        let others = (names.len() > MOST_LAYERS).then(|| names.split_off(MOST_LAYERS - 1));
        let mut series = Vec::from_iter(
            names
                .iter()
                .map(Sym::to_string)
                .chain(others.map(|rest| format!("{} others", rest.len())))
                .map(|name| Series { name, points: Vec::new() }),
        );
        let mut changes = Vec::from_iter(bill_histories.iter().flat_map(BillHistory::price_changes));
        changes.sort_by_key(|&(at, ..)| at);
        let (mut changes, mut rates) = (changes.into_iter().peekable(), vec![Price::ZERO; names.len() + 1]);
        for elapsed in outcome.series.iter().map(|row| row.elapsed) {
            while let Some((_, node, change)) = changes.next_if(|&(at, ..)| at <= outcome.began + elapsed) {
                rates[names.iter().position(|&name| name == part(node)).unwrap_or(names.len())] += change;
            }
            series
                .iter_mut()
                .zip(&rates)
                .for_each(|(own, rate)| own.points.push((elapsed.as_seconds_f64(), rate.as_f64())));
        }
        cost_chart(pricing, &format!("Cost an hour by {by}"), Chart { series, is_stacked: true, ..self.chart() })
    }

    fn charts(&self) -> Markup {
        let outcome = &self.finished.outcome;
        let line = |name: &str, value: &dyn Fn(&State) -> f64| {
            let rows = [&outcome.start].into_iter().chain(&outcome.series);
            Series { name: name.into(), points: rows.map(|row| (row.elapsed.as_seconds_f64(), value(row))).collect() }
        };
        let zones = |value: fn(&ZoneState) -> i64| {
            let of = |zone| move |row: &State| row.zones.get(zone).map_or(0, value) as f64;
            outcome.end.zones.keys().map(|zone| line(zone, &of(zone))).collect()
        };
        let chart = |title, series| Chart { title, series, ..self.chart() }.html();
        html! {
            (columns([
                chart("Nodes in each zone", zones(|zone| zone.nodes)),
                chart("Running pods in each zone", zones(|zone| zone.pods)),
                chart("Pods waiting to run", vec![line("pending", &|row| row.pending_pods as f64)]),
                chart("Worst skew between zones, in pods", vec![line("skew", &|row| row.max_skew.into())]),
            ]))
            (self.usage_charts())
            (self.gpu_chart())
            @if self.finished.events.count > 0 { details {
                summary { "What was made to happen: " (counted(self.finished.events.count, "event")) }
                (table(&["after", "event"], self.finished.events.first.iter().map(|it| [lasting(it.0), it.1.clone()])))
            } }
        }
    }

    /// Empty unless some usage is known.
    fn usage_charts(&self) -> Markup {
        let rows = &self.finished.outcome.series;
        let chart = |title, resource: usize, unit: f64| {
            let line = |name: &str, value: &dyn Fn(&State) -> i64| {
                let points = rows.iter().map(|row| (row.elapsed.as_seconds_f64(), value(row) as f64 / unit));
                Series { name: name.into(), points: points.collect() }
            };
            let series = vec![
                line("allocatable", &|row| row.usage.allocatable.amounts()[resource]),
                line("requested", &|row| row.usage.requested.amounts()[resource]),
                line("requested where usage is known", &|row| row.used.amounts()[2 * resource + 1]),
                line("used by those", &|row| row.used.amounts()[2 * resource]),
            ];
            rows.iter()
                .any(|row| row.used.amounts()[2 * resource] > 0)
                .then(|| Chart { title, series, ..self.chart() }.html())
        };
        columns([chart("CPUs", 0, 1000.0), chart("Memory, in GiB", 1, f64::from(1 << 30))].into_iter().flatten())
    }

    /// Empty unless the cluster has GPUs or asks for some.
    pub fn gpu_chart(&self) -> Markup {
        let Finished { outcome, measures, .. } = self.finished;
        let line = |name: &str, value: fn(&State) -> Gpus| {
            let points = outcome.series.iter().map(|row| (row.elapsed.as_seconds_f64(), value(row).as_f64()));
            Series { name: name.into(), points: points.collect() }
        };
        html! { @if measures.involves_gpus() {
            @let series = vec![
                line("allocatable", |row| row.usage.allocatable.gpus),
                line("requested", |row| row.usage.requested.gpus),
                line("waited for", |row| row.pending_gpus),
            ];
            (Chart { title: "GPUs", series, ..self.chart() }.html())
        } }
    }

    /// A fleet's page has these sections too.
    pub fn money(&self) -> Markup {
        let Finished { bill, pricing, .. } = self.finished;
        html! {
            @if !pricing.is_unknown() { (section("Where the money goes", self.costs())) }
            (section("The bill", html! {
                (table(&BILL_HEADINGS, measures::bill_rows(bill, pricing)))
                @if !pricing.is_unknown() { p { (measures::tell_floor(bill, pricing)) " No hour used less." } }
            }))
        }
    }

    fn costs(&self) -> Markup {
        let (Finished { measures, pricing, .. }, cost) = (self.finished, &self.finished.measures.cost);
        let part = |name: &str, cost: &Cost| (name.to_owned(), cost.as_f64());
        let namespaces = cost.by_namespace.iter().map(|(name, cost)| part(name, cost));
        let users = namespaces.chain([part("(DaemonSets)", &cost.daemon_sets), part("(idle)", &cost.idle)]);
        let of_pods = [
            parts("By namespace", users, money),
            parts("By workload, without idle", measures.workloads.iter().map(|it| part(&it.name, &it.cost)), money),
        ];
        let of_nodes = measures::breakdowns(measures)
            .map(|(by, costs)| parts(&format!("By {by}"), costs.iter().map(|(name, cost)| part(name, cost)), money));
        html! {
            (columns([
                self.stacked_cost("pool", &cost.by_pool, |node| node.owner.unwrap_or("none".into())),
                self.stacked_cost("capacity type", &cost.by_capacity_type, |node| node.purchase.capacity_type.sym()),
            ]))
            p.note { (pricing.qualify(format_args!("Over the whole run, at list prices in {}.", pricing.currency))) }
            (columns(of_pods.into_iter().chain(of_nodes)))
            p.note {
                "Half of a node's price is shared out by the CPU that its pods request, and half by memory. "
                @if measures.involves_gpus() { "If it has GPUs, 90% goes by them, and 5% each by CPU and memory. " }
                "What no pod requests is idle."
            }
        }
    }

    pub fn workloads(&self) -> Markup {
        let measures = &self.finished.measures;
        let causes = measures.evictions_by_cause.iter().map(|(cause, &count)| (cause.clone(), count as f64));
        let troubled = measures::troubled(measures);
        let body = html! {
            @if let Some(words) = measures::tell_waiting(&measures.waiting) { p { (words) } }
            @for words in measures::tell_batch(measures) { p { (words) } }
            @if let Some(words) = services::tell_scalings(measures) { p { (words) } }
            (services::strained(measures, usize::MAX).html())
            (parts("Evictions by cause", causes, |count| number(count, 0)))
            @if troubled.is_empty() { p { "No workload was evicted, short of replicas or over its limit of skew." } } @else {
                (table(&WORKLOAD_HEADINGS, troubled.into_iter().map(|workload| measures::workload_row(workload, self.finished.pricing.status))))
                p.note {
                    "A workload is short while it runs fewer pods than it wants, and skewed while they are spread over the zones less evenly than it asks."
                }
            }
        };
        section("How the workloads fared", body)
    }
}

impl Report for RunPage<'_> {
    fn title(&self) -> String {
        format!("The cluster over {}", self.finished.outcome.end.elapsed)
    }

    fn html(&self, _: Option<Time>) -> Markup {
        let measures = &self.finished.measures;
        html! {
            (self.verdict())
            (self.figures())
            @if !self.expect.is_empty() {
                (section("Expectations", table(&EXPECT_HEADINGS, self.expect.iter().map(measures::expect_row))))
            }
            (self.money())
            @if !measures.loops.is_empty() {
                (section("Loops", html! { ul.notes { @for it in &measures.loops { li { (measures::tell_loop(it)) } } } }))
            }
            (section("Over time", self.charts()))
            (self.workloads())
        }
    }
}
