//! Loses each zone in turn, and all spot, and holds each of those runs against a calm one.

mod causes;
mod fleet;
mod shortfall;
mod watch;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;

pub use causes::{Cause, Wording};
pub use shortfall::{Reason, Shortfall};

use self::causes::Inquiry;
use self::watch::Watch;
use super::runs;
use super::spread::{self, tidy};
use super::summary::{self, Figure, Summary};
use crate::diagnostics::{Code, Progress, Task, Warning, counted};
use crate::input::{Request, Variant};
use crate::objects::{Span, Sym};
use crate::sim::picture::as_seconds;

/// How long a run goes on after the failure, unless told.
const AFTERMATH: Span = Span::hours(1);
/// A reclaimed node lives on through its notice, however soon spot is on sale again.
const NOTICE: Span = Span::minutes(2);

#[derive(Clone, Copy, Serialize)]
pub struct Timing {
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
    #[serde(flatten)]
    pub timing: Timing,
    /// The worst of all cases.
    pub verdict: Verdict,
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
    /// The worst first.
    pub workloads: Vec<Shortfall>,
    #[serde(skip)]
    pub missing_series: Vec<(f64, f64)>,
    #[serde(skip)]
    pub cost_series: Vec<(f64, f64)>,
}

impl Timing {
    pub fn new(at: Span, lasts: Span, duration: Option<Span>) -> Result<Self> {
        ensure!(lasts > Span::ZERO, "--for: it must be more than 0s");
        let (end, duration) = (at + lasts, duration.unwrap_or(at + lasts + AFTERMATH));
        ensure!(duration > end, "--duration: {duration} leaves no time to recover, as the failure ends at {end}");
        Ok(Self { at, lasts, duration })
    }
}

impl Resilience {
    pub fn run(request: &Request, timing: Timing, wording: Wording, progress: &dyn Progress) -> Result<Self> {
        progress.begin(Task::Studying, 1);
        let mut calm = Watch::new(timing.at, None);
        let calm_run = summary::of(request, Some(&mut calm))?;
        let zones = calm.zones.iter().filter(|(zone, _)| zone.is_some()).map(|(&zone, &nodes)| (zone, nodes));
        let losses: Vec<_> = zones.chain([(None, calm.spot_nodes)]).filter(|loss| loss.1 > 0).collect();
        ensure!(!losses.is_empty(), "there is nothing to lose at {}: no node has a zone label or is spot", timing.at);

        let cases = runs::each(Task::Studying, progress, &losses, |&(zone, nodes)| {
            let (at, lasts, mut request) = (timing.at.to_string(), timing.lasts.to_string(), request.clone());
            let event = match zone {
                Some(zone) => json!({"at": at, "zoneOutage": {"zone": zone, "for": lasts}}),
                None => json!({"at": at, "spotReclaim": {"for": lasts}}),
            };
            request.changes.push(Variant::new("resilience", json!({"events": [event]}))?);
            let mut watch = Watch::new(timing.at, Some(Inquiry::new(zone, wording)));
            let run = summary::of(&request, Some(&mut watch))?;
            Ok((Case::new((zone, nodes), timing, (&watch, &run), (&calm, &calm_run)), run))
        })?;

        let mut answer = Self::new(timing, calm_run, cases);
        if let Some(&nodes) = calm.zones.get(&None).filter(|&&nodes| nodes > 0) {
            let nodes = counted(nodes as usize, "node");
            answer.warnings.push(Warning::new(
                Code::NodesWithoutZone,
                format!("No zone's loss touches the {nodes} without a zone label."),
            ));
        }
        Ok(answer)
    }

    fn new(timing: Timing, calm: Summary, cases: Vec<(Case, Summary)>) -> Self {
        let named = cases.iter().map(|(case, run)| (format!("{} lost", case.lost), run));
        Self {
            is_fleet: false,
            timing,
            warnings: spread::warnings([("calm".into(), &calm)].into_iter().chain(named)),
            verdict: cases.iter().map(|case| case.0.verdict).max().unwrap_or(Verdict::Unharmed),
            calm: calm.figures,
            cases: cases.into_iter().map(|case| case.0).collect(),
            calm_cost_series: calm.cost_series,
        }
    }
}

impl Case {
    fn new(loss: (Option<Sym>, i64), timing: Timing, own: (&Watch, &Summary), calm: (&Watch, &Summary)) -> Self {
        let over = timing.at + if loss.0.is_some() { timing.lasts } else { timing.lasts.max(NOTICE) };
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
            lost: loss.0.map_or("spot".into(), |zone| zone.to_string()),
            nodes: loss.1,
            verdict: match recovered {
                _ if workloads.is_empty() => Verdict::Unharmed,
                Some(after) if after < timing.lasts.as_seconds_f64() => Verdict::Heals,
                Some(_) => Verdict::Waits,
                None => Verdict::Stuck,
            },
            most_missing_pods: missing_series.iter().map(|it| it.1 as i64).max().unwrap_or(0),
            recovered_after_seconds: recovered,
            extra: Figure::ALL.iter().map(|&it| (it, tidy(own.1.figure(it) - calm.1.figure(it)))).collect(),
            workloads,
            missing_series,
            cost_series: own.1.cost_series.clone(),
        }
    }
}
