//! The answer of `run` for one cluster.

use serde::Serialize;

use super::text::Page;
use super::{Answer, measures, services, verdicts};
use crate::cluster::Cost;
use crate::diagnostics::counted;
use crate::objects::Span;
use crate::sim::picture::{Churn, State};
use crate::sim::pricing::Pricing;
use crate::sim::stuck::MissingNodes;
use crate::study::bill::Bill;
use crate::study::expect::Checked;
use crate::study::finished::Finished;
use crate::study::measures::Measures;
use crate::study::month::Settled;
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
    settled: Option<Settled>,
    stuck_pods: usize,
    /// Of those, the ones that the snapshot already had pending.
    stuck_in_dump: usize,
    #[serde(skip)]
    finished: &'a Finished,
    missing_nodes: &'a [MissingNodes],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    expect: &'a [Checked],
}

impl<'a> ClusterAnswer<'a> {
    pub fn new(finished: &'a Finished, expect: &'a [Checked]) -> Self {
        let Finished { outcome, measures, bill, pricing, stuck, missing_nodes, .. } = finished;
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
            settled: finished.settled(),
            stuck_pods: stuck.count(),
            stuck_in_dump: stuck.of_dump.values().sum(),
            finished,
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
        let month = match self.settled {
            Some(Settled { since, .. }) => {
                let after = if since > Span::ZERO { format!(" after {}", since.rough()) } else { String::new() };
                format!("It is settled{after}, at {} a month.", last.amount(format_args!("{:.0}", to.monthly())))
            }
            None => format!(
                "At its mean that is {} a month.",
                pricing.amount(format_args!("{:.0}", self.measures.monthly_cost))
            ),
        };
        page.say(pricing.qualify(match pricing.is_unknown() {
            true => format!("Replayed {}.", end.elapsed),
            false => format!(
                "{} cost {}. The cost an hour went from {} to {}. {month}",
                end.elapsed,
                pricing.amount(self.total_cost),
                start.hourly_status().cell(from),
                last.status.cell(to),
            ),
        }));
        verdicts::stuck(self.finished).into_iter().for_each(|words| page.say(words));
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
