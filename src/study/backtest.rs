//! A replay of a past period, beside what was observed in it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::run::Run;
use crate::cluster::{Catalog, MemberId, Price};
use crate::diagnostics::{Code, Warning, some_of};
use crate::input::{ONE_CLUSTER_ONLY, Observation};
use crate::objects::{Span, Time};
use crate::sim::Simulation;
use crate::sim::observer::Observer;
use crate::sim::picture::{Picture, as_seconds};
use crate::sim::pricing::{CostStatus, Pricing};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Backtest {
    pub from: Time,
    pub to: Time,
    /// Its totals are node-hours.
    pub nodes: Option<Score>,
    /// `None` if no cost was observed, or ours is unknown.
    pub cost: Option<Score>,
    #[serde(flatten)]
    pub pricing: Pricing,
    pub series: Vec<Point>,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

/// One observation.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Point {
    pub time: Time,
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    pub elapsed: Span,
    pub nodes: f64,
    pub observed_nodes: Option<f64>,
    pub cost_per_hour: f64,
    pub unpriced_nodes: i64,
    pub observed_cost_per_hour: Option<f64>,
}

/// Errors are shares of what was observed, and `None` where that is nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Score {
    /// Both totals join the observed instants by straight lines, so that they are measured alike.
    pub simulated: f64,
    pub observed: f64,
    /// Of the total; above zero if ours is higher.
    pub error: Option<f64>,
    /// At the observations after the beginning, whatever its sign.
    pub mean_error: Option<f64>,
    /// In nodes, or in cost an hour.
    pub largest_gap: f64,
}

impl Score {
    /// From the time, our value and the observed one at each point.
    fn of(points: impl Iterator<Item = (Span, f64, Option<f64>)>) -> Option<Self> {
        let points: Vec<_> =
            points.filter_map(|(at, ours, seen)| Some((at.as_seconds_f64() / 3600.0, [ours, seen?]))).collect();
        let total = |side: usize| {
            let areas =
                points.windows(2).map(|pair| (pair[1].0 - pair[0].0) * (pair[0].1[side] + pair[1].1[side]) / 2.0);
            areas.fold(0.0, |sum, area| sum + area)
        };
        let later = points.iter().filter(|point| point.0 > 0.0).map(|point| point.1);
        let gaps = later.clone().map(|[ours, seen]| (ours - seen).abs());
        let share = |part: f64, whole: f64| (whole > 0.0).then(|| part / whole);
        let (simulated, observed) = (total(0), total(1));
        Some(Self {
            simulated,
            observed,
            error: share(simulated - observed, observed),
            mean_error: share(gaps.clone().sum(), later.map(|sides| sides[1]).sum()),
            largest_gap: gaps.reduce(f64::max)?,
        })
    }
}

/// Nodes, cost an hour and unpriced nodes, from each moment at which they change.
#[derive(Default)]
struct Curve(Vec<(Time, i64, Price, i64)>);

impl Observer for Curve {
    fn member_instant(&mut self, _: MemberId, simulation: &Simulation, picture: &Picture) -> Result<()> {
        let state = picture.state(simulation.now());
        if self
            .0
            .last()
            .is_none_or(|last| (last.1, last.2, last.3) != (state.nodes, state.cost_per_hour, state.unpriced_nodes))
        {
            self.0.push((simulation.now(), state.nodes, state.cost_per_hour, state.unpriced_nodes));
        }
        Ok(())
    }
}

impl Curve {
    fn at(&self, time: Time) -> (i64, Price, i64) {
        let past = &self.0[..self.0.partition_point(|change| change.0 <= time)];
        past.last().map(|change| (change.1, change.2, change.3)).unwrap_or_default()
    }
}

/// As recorded, or else by our catalog. Nodes without a price are missing from it, as they are from ours.
fn cost(seen: &Observation, catalog: &Catalog, unpriced: &mut BTreeSet<&'static str>) -> Option<Price> {
    if seen.cost_per_hour.is_some() || seen.fleet.is_empty() {
        return seen.cost_per_hour.or((seen.nodes == Some(0.0)).then_some(Price::ZERO));
    }
    let prices = seen.fleet.iter().filter_map(|(bought, &count)| {
        let (kind, zone, capacity_type) = (bought.instance_type, bought.zone, bought.capacity_type);
        let price = catalog.purchase_of_type(kind, zone, capacity_type, bought.extras).price;
        unpriced.extend(price.is_none().then(|| kind.map_or("no instance type", |name| name.as_str())));
        Some(price?.scaled(count.into()))
    });
    prices.reduce(|sum, price| sum + price)
}

impl Backtest {
    pub fn of(run: &mut Run, progress: &mut dyn Observer) -> Result<Self> {
        let spec = run.spec().clone();
        let (from, to) = (run.fleet().start(), run.fleet().start() + spec.duration);
        let observed = Vec::from_iter(spec.members.values().flat_map(|member| &member.observed));
        let within: Vec<_> = observed.iter().copied().filter(|seen| (from..=to).contains(&seen.at)).collect();
        ensure!(
            within.iter().any(|seen| seen.at > from),
            "nothing was observed after the snapshot, taken at {from}, and within the replay; the last observation is from {}",
            observed.last().map_or(from, |seen| seen.at)
        );
        let mut curve = Curve::default();
        run.advance(to, &mut [&mut curve, progress])?;
        let simulation = run.fleet().single().context(ONE_CLUSTER_ONLY)?;
        let mut warnings = spec.warnings();
        let (catalog, mut unpriced) = (&simulation.cluster().catalog, BTreeSet::new());
        let point = |seen: &Observation| Point {
            time: seen.at,
            elapsed: seen.at - from,
            nodes: curve.at(seen.at).0 as f64,
            observed_nodes: seen.nodes,
            cost_per_hour: curve.at(seen.at).1.as_f64(),
            unpriced_nodes: curve.at(seen.at).2,
            observed_cost_per_hour: cost(seen, catalog, &mut unpriced).map(Price::as_f64),
        };
        let series: Vec<_> = within.into_iter().map(point).collect();
        if !unpriced.is_empty() {
            let types = some_of(unpriced);
            warnings.push(Warning::new(
                Code::ObservedNodeUnpriced,
                format!("Observed nodes without a price are missing from the observed cost: {types}."),
            ));
        }
        let nodes = Score::of(series.iter().map(|it| (it.elapsed, it.nodes, it.observed_nodes)));
        let cost = Score::of(series.iter().map(|it| (it.elapsed, it.cost_per_hour, it.observed_cost_per_hour)));
        warnings.extend(simulation.warnings());
        let pricing = Pricing::of_run(&run.picture().state(to).total, spec.currency());
        let cost = cost.filter(|_| pricing.status != CostStatus::Unknown);
        Ok(Self { from, to, nodes, cost, pricing, series, warnings })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_that_cancel_in_the_total_stay_in_the_mean() {
        let points =
            [(0, 10.0, Some(10.0)), (1, 12.0, Some(10.0)), (2, 8.0, Some(10.0)), (3, 9.0, None), (3, 10.0, Some(10.0))];
        let score = Score::of(points.into_iter().map(|(hours, ours, seen)| (Span::hours(hours), ours, seen)));
        let expected =
            Score { simulated: 30.0, observed: 30.0, error: Some(0.0), mean_error: Some(4.0 / 30.0), largest_gap: 2.0 };
        assert_eq!(score, Some(expected));
    }
}
