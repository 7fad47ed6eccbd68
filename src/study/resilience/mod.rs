//! Loses each zone in turn, and all spot, or each cluster of a fleet, and holds each of those runs against a calm one.

mod causes;
mod shortfall;
mod watch;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Serialize;

pub use causes::{Cause, Wording};
pub use shortfall::{Reason, Shortfall};

use self::causes::Inquiry;
use self::watch::Watch;
use super::finished::Finished;
use super::run::Run;
use super::runs;
use super::spread::{self, tidy};
use super::summary::{Figure, Summary};
use crate::diagnostics::{Code, Progress, Task, Warning, counted};
use crate::input::Variant;
use crate::input::events::{ClusterFails, Nodes, WrittenEvent, ZoneOutage};
use crate::objects::{Span, Sym};
use crate::sim::karmada::journal::Readiness;
use crate::sim::picture::as_seconds;
use crate::sim::pricing::Pricing;

/// How long a run goes on after the failure, unless told.
const AFTERMATH: Span = Span::hours(1);
/// A reclaimed node lives on through its notice, however soon spot is on sale again.
const NOTICE: Span = Span::minutes(2);

#[derive(Clone, Copy, Serialize)]
pub struct FailureTiming {
    #[serde(rename = "atSeconds", serialize_with = "as_seconds")]
    pub at: Span,
    #[serde(rename = "forSeconds", serialize_with = "as_seconds")]
    pub lasts: Span,
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    pub duration: Span,
}

#[derive(Serialize)]
pub struct Resilience {
    #[serde(skip)]
    pub is_fleet: bool,
    /// The text lists each failure's workloads.
    #[serde(skip)]
    pub is_detailed: bool,
    #[serde(flatten)]
    pub timing: FailureTiming,
    /// The worst of all cases.
    pub verdict: Verdict,
    #[serde(flatten)]
    pub pricing: Pricing,
    pub calm: BTreeMap<Figure, f64>,
    pub cases: Vec<Case>,
    #[serde(skip)]
    pub calm_cost_series: Vec<(f64, f64)>,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Unharmed,
    /// All is back while the failure still lasts.
    Heals,
    /// Some pods wait for its end.
    Waits,
    /// Some are still missing when the run ends.
    Stuck,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Case {
    /// A zone, `spot`, or a fleet's cluster.
    pub lost: String,
    pub nodes: i64,
    pub verdict: Verdict,
    pub most_missing_pods: i64,
    /// From the beginning of the failure; `None` if not all are back by the end of the run.
    pub recovered_after_seconds: Option<f64>,
    /// Beyond the calm run.
    pub extra: BTreeMap<Figure, f64>,
    /// Likewise, in the zones that have more.
    pub launches_by_zone: BTreeMap<Sym, i64>,
    /// If not, its extra costs mean nothing: its unpriced nodes are not the calm run's.
    pub costs_compare: bool,
    /// The worst first.
    pub workloads: Vec<Shortfall>,
    #[serde(skip)]
    pub missing_series: Vec<(f64, f64)>,
    #[serde(skip)]
    pub cost_series: Vec<(f64, f64)>,
}

impl FailureTiming {
    pub fn new(at: Span, lasts: Span, duration: Option<Span>) -> Result<Self> {
        ensure!(lasts > Span::ZERO, "--for: it must be more than 0s");
        let (end, duration) = (at + lasts, duration.unwrap_or(at + lasts + AFTERMATH));
        ensure!(duration > end, "--duration: {duration} leaves no time to recover, as the failure ends at {end}");
        Ok(Self { at, lasts, duration })
    }
}

/// What fails in one case.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Loss {
    Zone(Sym),
    Spot,
    Cluster(Sym),
}

impl Loss {
    fn event(self, FailureTiming { at, lasts, .. }: FailureTiming) -> WrittenEvent {
        let (mut event, lasts) = (WrittenEvent { at, ..WrittenEvent::default() }, Some(lasts));
        match self {
            Self::Zone(zone) => {
                event.zone_outage = Some(ZoneOutage { zone, lasts, launches_only: false, api_down: false }.into())
            }
            Self::Spot => event.spot_reclaim = Some(Nodes { lasts, ..Nodes::default() }.into()),
            Self::Cluster(cluster) => event.cluster_fails = Some(ClusterFails { cluster, lasts }.into()),
        }
        event
    }

    /// Each with its nodes, from the calm run. A fleet loses whole clusters.
    fn all(calm: &Watch, finished: &Finished) -> Result<Vec<(Self, i64)>> {
        let (losses, lack): (Vec<_>, _) = match &finished.fleet {
            Some(fleet) => {
                let then = fleet.series.iter().rfind(|row| row.total.elapsed <= calm.at).unwrap_or(&fleet.start);
                let ready = then.clusters.iter().filter(|(_, member)| member.status == Readiness::Ready);
                (ready.map(|(&name, member)| (Self::Cluster(name), member.nodes)).collect(), "no cluster is ready")
            }
            None => {
                let zones = calm.zones.iter().filter_map(|(&zone, &nodes)| Some((Self::Zone(zone?), nodes)));
                let losses = zones.chain([(Self::Spot, calm.spot_nodes)]).filter(|&(_, nodes)| nodes > 0);
                (losses.collect(), "no node has a zone label or is spot")
            }
        };
        ensure!(!losses.is_empty(), "there is nothing to lose at {}: {lack}", calm.at);
        Ok(losses)
    }
}

impl Resilience {
    /// Every case is a fork of the calm run, from just before the failure.
    pub fn of(mut run: Run, timing: FailureTiming, wording: Wording, progress: &dyn Progress) -> Result<Self> {
        progress.begin(Task::Studying, 1);
        let is_fleet = run.fleet().karmada.is_some();
        let mut calm = Watch::new(timing.at, is_fleet);
        if timing.at > Span::ZERO {
            run.advance(run.fleet().start() + timing.at + Span::micros(-1), &mut [&mut calm])?;
        }
        let checkpoint = (run.clone(), calm.clone());
        let finished = run.finish(&mut [&mut calm])?;
        drop(run);
        let (losses, calm_run) = (Loss::all(&calm, &finished)?, Summary::from(finished));

        let cases = runs::each(Task::Studying, progress, &losses, |&(loss, nodes)| {
            let (mut run, mut watch) = checkpoint.clone();
            run.inject(&Variant::of_events([loss.event(timing)]).named("resilience"))?;
            watch.inquiry = match loss {
                Loss::Zone(zone) => Some(Inquiry::new(Some(zone), wording)),
                Loss::Spot => Some(Inquiry::new(None, wording)),
                Loss::Cluster(_) => None,
            };
            let summary = Summary::from(run.finish(&mut [&mut watch])?);
            Ok((Case::new(loss, nodes, timing, (&watch, &summary), (&calm, &calm_run)), summary))
        })?;

        let named = cases.iter().map(|(case, run)| (format!("{} lost", case.lost), run));
        let mut warnings = spread::warnings([("calm".into(), &calm_run)].into_iter().chain(named));
        if let Some(&nodes) = calm.zones.get(&None).filter(|&&nodes| nodes > 0) {
            let message =
                format!("No zone's loss touches the {} without a zone label.", counted(nodes as usize, "node"));
            warnings.push(Warning::new(Code::NodesWithoutZone, message));
        }
        Ok(Self {
            is_fleet,
            is_detailed: false,
            timing,
            warnings,
            verdict: cases.iter().map(|(case, _)| case.verdict).max().unwrap_or(Verdict::Unharmed),
            pricing: Pricing::worst(cases.iter().map(|(_, run)| run.pricing).chain([calm_run.pricing])),
            calm: calm_run.figures,
            cases: cases.into_iter().map(|(case, _)| case).collect(),
            calm_cost_series: calm_run.cost_series,
        })
    }
}

impl Case {
    fn new(loss: Loss, nodes: i64, timing: FailureTiming, own: (&Watch, &Summary), calm: (&Watch, &Summary)) -> Self {
        let over = timing.at + if loss == Loss::Spot { timing.lasts.max(NOTICE) } else { timing.lasts };
        let (mut workloads, mut changes) = (Vec::new(), BTreeMap::from([(Span::ZERO, 0), (timing.duration, 0)]));
        for (subject, steps) in &own.0.lacks {
            let excess =
                shortfall::excess(steps, calm.0.lacks.get(subject).map_or(&[], Vec::as_slice), timing.at, over);
            let mut before = 0;
            for &(at, lack) in &excess {
                *changes.entry(at).or_default() += lack.missing - std::mem::replace(&mut before, lack.missing);
            }
            let evidence = own.0.inquiry.as_ref().map_or(&own.0.found, |inquiry| &inquiry.found).get(subject);
            workloads.extend(Shortfall::new(subject, &excess, evidence, timing));
        }
        let gravity =
            |it: &Shortfall| (it.recovered_after_seconds.is_none(), it.seconds_down > 0.0, it.seconds_short as u64);
        workloads.sort_by_key(|it| std::cmp::Reverse(gravity(it)));
        let mut missing = 0;
        let total = |(at, change): (Span, i64)| {
            missing += change;
            (at.as_seconds_f64(), missing as f64)
        };
        let missing_series: Vec<_> = changes.into_iter().map(total).collect();
        let recovered = workloads.iter().try_fold(0.0, |last, it| Some(it.recovered_after_seconds?.max(last)));
        Self {
            lost: match loss {
                Loss::Zone(name) | Loss::Cluster(name) => name.to_string(),
                Loss::Spot => "spot".into(),
            },
            nodes,
            verdict: match recovered {
                _ if workloads.is_empty() => Verdict::Unharmed,
                Some(after) if after < timing.lasts.as_seconds_f64() => Verdict::Heals,
                Some(_) => Verdict::Waits,
                None => Verdict::Stuck,
            },
            most_missing_pods: missing_series.iter().map(|it| it.1 as i64).max().unwrap_or(0),
            recovered_after_seconds: recovered,
            extra: Figure::ALL.iter().map(|&it| (it, tidy(own.1.figure(it) - calm.1.figure(it)))).collect(),
            launches_by_zone: (own.0.launches.iter())
                .map(|(&zone, nodes)| (zone, nodes - calm.0.launches.get(&zone).unwrap_or(&0)))
                .filter(|&(_, nodes)| nodes > 0)
                .collect(),
            costs_compare: own.1.pricing.compares_with(&calm.1.pricing),
            workloads,
            missing_series,
            cost_series: own.1.cost_series.clone(),
        }
    }
}
