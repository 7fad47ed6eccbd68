//! The answer of `run` for one cluster.

use serde::Serialize;

use super::text::Page;
use super::{Answer, groups, measures, services};
use crate::cluster::Cost;
use crate::diagnostics::counted;
use crate::sim::picture::{Churn, State};
use crate::sim::pricing::Pricing;
use crate::sim::stuck::MissingNodes;
use crate::study::bill::Bill;
use crate::study::expect::Checked;
use crate::study::finished::Finished;
use crate::study::measures::Measures;
use crate::study::outcome::Outcome;

/// A person is shown about this many rows of the series.
const SHOWN_ROWS: usize = 12;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterAnswer<'a> {
    total_cost: Cost,
    #[serde(flatten)]
    pricing: &'a Pricing,
    #[serde(flatten)]
    churn: Churn,
    start: &'a State,
    end: &'a State,
    series: &'a [State],
    #[serde(flatten)]
    measures: &'a Measures,
    bill: &'a Bill,
    stuck_pods: usize,
    missing_nodes: &'a [MissingNodes],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    expect: &'a [Checked],
}

impl<'a> ClusterAnswer<'a> {
    pub fn new(
        Finished { outcome, measures, bill, pricing, stuck_pods, missing_nodes, .. }: &'a Finished,
        expect: &'a [Checked],
    ) -> Self {
        let Outcome { start, end, series, churn, .. } = outcome;
        Self {
            total_cost: end.total_cost,
            pricing,
            churn: *churn,
            start,
            end,
            series,
            measures,
            bill,
            stuck_pods: *stuck_pods,
            missing_nodes,
            expect,
        }
    }
}

impl Answer for ClusterAnswer<'_> {
    fn render(&self, page: &mut Page) {
        let (start, end, Churn { launches, terminations, evictions }) = (self.start, self.end, self.churn);
        let (from, to) = (start.cost_per_hour, end.cost_per_hour);
        let (pricing, last) = (self.pricing, Pricing::of_moment(end, self.pricing.currency));
        page.say(pricing.qualify(match pricing.is_unknown() {
            true => format!("Replayed {}.", end.elapsed),
            false => format!(
                "{} cost {}. The cost an hour went from {} to {}, which is {} a month.",
                end.elapsed,
                pricing.amount(self.total_cost),
                start.hourly_status().cell(from),
                last.status.cell(to),
                last.amount(format_args!("{:.0}", to.monthly()))
            ),
        }));
        if !self.missing_nodes.is_empty() {
            page.say(format_args!(
                "Pods are stuck at the end. To run them, the node groups need {}.",
                groups::missing(self.missing_nodes, pricing)
            ));
        }
        page.list("Held back", services::held_back(&self.measures.held_back));
        let launched = counted(launches as usize, "node");
        page.say(format_args!(
            "{launched} launched, {terminations} terminated; {} evicted.",
            counted(evictions as usize, "pod")
        ));

        let stride = (self.series.len() - 1).div_ceil(SHOWN_ROWS).max(1);
        let later =
            self.series.iter().enumerate().skip(1).filter(|(at, _)| at % stride == 0 || at + 1 == self.series.len());
        let rows = [start].into_iter().chain(later.map(|row| row.1)).map(|row| {
            let [nodes, running, pending] =
                [row.nodes, row.running_pods, row.pending_pods].map(|count| count.to_string());
            [
                row.elapsed.to_string(),
                row.hourly_status().cell(row.cost_per_hour),
                row.total_status().cell(row.total_cost),
                nodes,
                running,
                pending,
                row.max_skew.to_string(),
            ]
        });
        page.table([">time", ">cost/h", ">total", ">nodes", ">running", ">pending", ">max skew"], rows);

        let zones = end.zones.iter().map(|(name, end)| {
            let start = start.zones.get(name).copied().unwrap_or_default();
            let (nodes, pods) =
                (format!("{} -> {}", start.nodes, end.nodes), format!("{} -> {}", start.pods, end.pods));
            [
                name.to_string(),
                nodes,
                pods,
                format!("{} -> {}", start.status().cell(start.cost_per_hour), end.status().cell(end.cost_per_hour)),
            ]
        });
        page.table(["zone", ">nodes", ">pods", ">cost/h"], zones);
        measures::render(self.measures, self.pricing, "cluster", page);
        measures::render_bill(self.bill, self.pricing, page);
        page.table(measures::EXPECT_HEADINGS, self.expect.iter().map(measures::expect_row));
    }
}
