//! The answer of `sweep`.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::Answer;
use super::figures::{FigureTable, PRICING_COLUMNS, column, pricing_cells, qualified, range, shown, time};
use super::text::{Page, printable};
use crate::diagnostics::counted;
use crate::input::{as_text, spelled};
use crate::study::summary::Figure;
use crate::study::sweep::{Done, Shard, Sweep, SweepOutline, SweepPoint};

impl Sweep {
    /// The best trade-offs first, then the rest; each from the cheapest on.
    pub(super) fn ranked(&self) -> Vec<&SweepPoint> {
        let mut points = Vec::from_iter(&self.points);
        if self.costs_compare {
            points.sort_by(|a, b| b.best.cmp(&a.best).then(a.mean(self.cost).total_cmp(&b.mean(self.cost))));
        }
        points
    }

    /// The headline first.
    pub(super) fn findings(&self) -> Vec<String> {
        let mut findings = self.trade_offs();
        if !self.costs_compare {
            let cause = if self.pricing.is_complete() {
                "their prices are in different currencies"
            } else {
                "nodes are unpriced"
            };
            findings.push(format!("No point can be called cheaper than another, as {cause}."));
        }
        [findings, self.pricing.caveats()].concat()
    }

    fn trade_offs(&self) -> Vec<String> {
        let best: Vec<_> = self.ranked().into_iter().filter(|point| point.best).collect();
        let (Some(cheapest), Some(calmest)) = (best.first(), best.last()) else { return Vec::new() };
        let told = |point: &SweepPoint| {
            let [cost, evictions] = [self.cost, Figure::Evictions].map(|figure| shown(figure, point.mean(figure)));
            format!("{}, which costs {} with {evictions} evictions.", point.name, point.pricing.amount(cost))
        };
        let [saving, churn] = [self.cost, Figure::Evictions].map(|it| (calmest.mean(it) - cheapest.mean(it)).abs());
        if saving == 0.0 {
            let ties = (best.len() > 1).then(|| format!("It ties with {}.", counted(best.len() - 1, "other point")));
            return [format!("The cheapest is also the calmest: {}", told(cheapest))].into_iter().chain(ties).collect();
        }
        let share = format!(", or {:.1}%", 100.0 * saving / calmest.mean(self.cost));
        let headline = format!(
            "From the calmest choice to the cheapest, {} more evictions save {} {} in {}{}.",
            shown(Figure::Evictions, churn),
            shown(self.cost, saving),
            self.pricing.currency,
            time(self.outline.seconds),
            if self.pricing.is_complete() { &share } else { "" }
        );
        vec![headline, format!("The cheapest is {}", told(cheapest)), format!("The calmest is {}", told(calmest))]
    }

    pub(super) fn method(&self) -> String {
        let (points, seeds) = (counted(self.points.len(), "point"), self.outline.grid.seeds);
        let noise = match seeds {
            1 => "With one seed the noise is unknown.",
            _ => "Points whose ranges overlap may change places with other seeds.",
        };
        if !self.costs_compare {
            return format!("{points}, as means over {}.", counted(seeds, "seed"));
        }
        let marks = "The best trade-offs are marked: no other point beats them in cost or evictions without losing in the other.";
        format!("{points}, as means over {}. {marks} {noise}", counted(seeds, "seed"))
    }

    /// The best are numbered.
    pub(super) fn sheet(&self) -> FigureTable {
        let figures = [self.cost, Figure::Evictions, Figure::Launches, Figure::MissingPodSeconds];
        let mut headings = Vec::from_iter([">best"].into_iter().chain(self.outline.grid.titles()).map(String::from));
        headings.extend(figures.map(|figure| format!(">{}", figure.label())));
        headings.insert(headings.len() - 3, ">range".into());
        let is_above_zero =
            |point: &SweepPoint, figure| point.figures.get(figure).is_some_and(|spread| spread.high > 0.0);
        let if_any = [&[Figure::FailedJobs, Figure::LostPodSeconds][..], &Figure::OF_SERVICE].concat();
        let if_any = Vec::from_iter(
            if_any.iter().filter(|figure| self.points.iter().any(|point| is_above_zero(point, *figure))),
        );
        headings.extend(if_any.iter().map(|figure| format!(">{}", figure.label())));
        let row = |(rank, point): (usize, &SweepPoint)| {
            let mut row = vec![if point.best { (rank + 1).to_string() } else { String::new() }];
            row.extend(
                point
                    .values
                    .values()
                    .map(spelled)
                    .chain(figures.map(|it| qualified(it, point.mean(it), &point.pricing))),
            );
            row.insert(row.len() - 3, range(self.cost, point.figures[&self.cost]));
            for &figure in &if_any {
                row.push(point.figures.get(figure).map_or("unknown".into(), |spread| shown(*figure, spread.mean)));
            }
            row
        };
        FigureTable { headings, rows: self.ranked().into_iter().enumerate().map(row).collect() }
    }
}

impl Answer for Sweep {
    fn render(&self, page: &mut Page) {
        self.findings().iter().for_each(|finding| page.say(finding));
        self.sheet().render(page);
        page.say(self.method());
    }
}

/// A shard alone has too little to rank.
#[derive(Serialize)]
pub struct ShardDone {
    shard: String,
    finished: usize,
    runs: usize,
}

impl ShardDone {
    pub fn new(shard: Shard, outline: &SweepOutline, done: &Done) -> Self {
        let finished = done.keys().filter(|&&run| shard.has(run)).count();
        Self { shard: shard.to_string(), finished, runs: outline.grid.runs() }
    }
}

impl Answer for ShardDone {
    fn render(&self, page: &mut Page) {
        let Self { shard, finished, runs } = self;
        page.say(format_args!(
            "Shard {shard} is done: {finished} of {runs} runs. `sweep --merge FILE...` joins the shards."
        ));
    }
}

pub fn write_csv(sweep: &Sweep, to: impl Write) -> Result<()> {
    let (mut writer, text) = (csv::Writer::from_writer(to), |cell: &str| as_text(&printable(cell)));
    let of_figure = |&figure| ["", "_low", "_high"].map(|ending| column(figure) + ending);
    let keys = sweep.outline.grid.axes.iter().map(|axis| text(&axis.key));
    writer.write_record(
        keys.chain(["best".into()])
            .chain(Figure::ALL.iter().flat_map(of_figure))
            .chain(PRICING_COLUMNS.map(String::from)),
    )?;
    for point in &sweep.points {
        let values = point.values.values().map(|value| text(&spelled(value)));
        let figures = Figure::ALL.iter().flat_map(|figure| match point.figures.get(figure) {
            Some(spread) => [spread.mean, spread.low, spread.high].map(|value| value.to_string()),
            None => Default::default(),
        });
        writer
            .write_record(values.chain([point.best.to_string()]).chain(figures).chain(pricing_cells(&point.pricing)))?;
    }
    Ok(writer.flush()?)
}
