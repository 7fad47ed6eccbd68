//! The answer of `backtest`.

use std::io::Write;

use anyhow::Result;

use super::Answer;
use super::figures::currency_cell;
use super::text::Page;
use crate::diagnostics::counted;
use crate::sim::pricing::CostStatus;
use crate::study::backtest::{Backtest, Score};

/// A person is shown about this many observations.
const SHOWN_ROWS: usize = 12;

fn or_dash(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or("-".into(), show)
}

impl Answer for Backtest {
    fn render(&self, page: &mut Page) {
        let observations = counted(self.series.len(), "observation");
        page.say(self.pricing.qualify(format_args!(
            "Replayed {} from {}, against {observations}. Costs are in {}.",
            (self.to - self.from).rough(),
            self.from,
            self.pricing.currency
        )));
        let row = |measure: &str, score: Score, gap: String| {
            let error = or_dash(score.error, |share| format!("{:+.1}%", share * 100.0));
            let mean = or_dash(score.mean_error, |share| format!("{:.1}%", share * 100.0));
            [measure.into(), format!("{:.2}", score.simulated), format!("{:.2}", score.observed), error, mean, gap]
        };
        let nodes =
            self.nodes.map(|score| row("node-hours", score, counted(score.largest_gap.round() as usize, "node")));
        let cost = self.cost.map(|score| {
            row(
                if self.pricing.is_complete() { "cost" } else { "cost of priced nodes" },
                score,
                format!("{:.4}/h", score.largest_gap),
            )
        });
        page.table(
            ["total", ">ours", ">observed", ">error", ">mean error", ">largest gap"],
            nodes.into_iter().chain(cost),
        );

        let stride = (self.series.len() - 1).div_ceil(SHOWN_ROWS).max(1);
        let shown = self.series.iter().enumerate().filter(|(at, _)| at % stride == 0 || at + 1 == self.series.len());
        let rows = shown.map(|(_, point)| {
            [
                point.elapsed.rough().to_string(),
                point.nodes.to_string(),
                or_dash(point.observed_nodes, |count| count.to_string()),
                CostStatus::new(point.unpriced_nodes > 0, point.cost_per_hour > 0.0)
                    .cell(format_args!("{:.4}", point.cost_per_hour)),
                or_dash(point.observed_cost_per_hour, |price| format!("{price:.4}")),
            ]
        });
        page.table([">time", ">nodes", ">observed", ">cost/h", ">observed"], rows);
    }
}

pub fn write_csv(backtest: &Backtest, to: impl Write) -> Result<()> {
    let mut writer = csv::Writer::from_writer(to);
    writer.write_record([
        "time",
        "seconds",
        "nodes",
        "observed_nodes",
        "cost_per_hour",
        "observed_cost_per_hour",
        "unpriced_nodes",
        "currency",
    ])?;
    for point in &backtest.series {
        let seconds = point.elapsed.as_seconds_f64();
        let figures = [
            Some(seconds),
            Some(point.nodes),
            point.observed_nodes,
            Some(point.cost_per_hour),
            point.observed_cost_per_hour,
            Some(point.unpriced_nodes as f64),
        ];
        let cells = figures.map(|figure| figure.map(|it| it.to_string()).unwrap_or_default());
        writer.write_record(
            [point.time.to_string()].into_iter().chain(cells).chain([currency_cell(&backtest.pricing)]),
        )?;
    }
    Ok(writer.flush()?)
}
