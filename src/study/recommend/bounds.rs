//! What a change must not break: the scenario's expectations, or else today's service.

use anyhow::{Context, Result};
use serde::Serialize;

use crate::input::{ONE_CLUSTER_ONLY, RunSpec};
use crate::objects::{Span, Sym};
use crate::sim::Simulation;
use crate::study::expect::Checked;
use crate::study::finished::Finished;
use crate::study::harm::Harm;
use crate::study::run::Run;
use crate::study::summary::Figure;

/// Seeds alone move the waiting by about this share of the pods' time.
pub const WAITING_SLACK: f64 = 0.0001;
/// Under a changing load, a change is given so long to take effect.
const TRANSITION: Span = Span::hours(1);

/// A pod that is this young as the run ends is merely starting, unless it is stuck.
const STARTING: Span = Span::minutes(2);

/// Holds a run against the expectations, which name fields of an answer that this layer does not know.
pub type Judge = fn(&Finished, &RunSpec) -> Result<Vec<Checked>>;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Flaw {
    RunsLess(Harm),
    /// It changes what runs on unpriced nodes.
    CostUnknown,
    /// The metric of an expectation.
    Misses(String),
    /// Pod seconds beyond today's, after the transition.
    Waits(f64),
    LosesZone(Sym),
}

pub struct Bounds {
    judge: Judge,
    /// The pod seconds of today's run that were pending, and those that were missing, after the transition.
    waiting: [f64; 2],
    pub survived_zones: Vec<Sym>,
    /// Moving every pod once is no lasting harm, so waiting counts from here on.
    pub transition: Span,
}

impl Bounds {
    /// Finishes the run without any change.
    pub fn set_by(run: &mut Run, judge: Judge) -> Result<(Self, Finished, Vec<Flaw>)> {
        let (script, duration) = (run.fleet().single().context(ONE_CLUSTER_ONLY)?.script(), run.spec().duration);
        let transition =
            script.settling_time(duration).unwrap_or(TRANSITION.min(Span::micros(duration.as_micros() / 2)));
        let mut bounds = Self { judge, waiting: [0.0; 2], survived_zones: Vec::new(), transition };
        let (finished, peak, waiting) = bounds.finish(run)?;
        bounds.waiting = waiting;
        if run.spec().expect.is_empty() {
            bounds.survived_zones = peak.survivable_zones();
        }
        let flaws = bounds.missed(&finished, run.spec())?;
        Ok((bounds, finished, flaws))
    }

    fn finish(&self, run: &mut Run) -> Result<(Finished, Simulation, [f64; 2])> {
        run.advance(run.fleet().start() + self.transition, &mut [])?;
        let early = run.waiting_so_far(Span::ZERO);
        let (finished, peak) = run.finish_with_peak()?;
        let all = run.waiting_so_far(STARTING);
        Ok((finished, peak, [all[0] - early[0], all[1] - early[1]]))
    }

    fn missed(&self, finished: &Finished, spec: &RunSpec) -> Result<Vec<Flaw>> {
        let missed = (self.judge)(finished, spec)?.into_iter().filter(|own| !own.met);
        Ok(missed.map(|own| Flaw::Misses(own.expectation.metric)).collect())
    }

    /// Finishes a changed run.
    pub fn check(&self, run: &mut Run, today: &Finished) -> Result<(Finished, Vec<Flaw>)> {
        let (finished, peak, waiting) = self.finish(run)?;
        let duration = run.spec().duration.as_seconds_f64();
        let harm =
            Harm::of(|figure: Figure| Some(figure.of(&finished)), |figure: Figure| Some(figure.of(today)), duration);
        let mut flaws = Vec::from_iter(harm.map(Flaw::RunsLess));
        flaws.extend((!finished.pricing.compares_with(&today.pricing)).then_some(Flaw::CostUnknown));
        flaws.extend(self.missed(&finished, run.spec())?);
        if run.spec().expect.is_empty() && flaws.is_empty() {
            let pod_time = today.outcome.end.running_pods as f64 * (duration - self.transition.as_seconds_f64());
            let more = (waiting[0] - self.waiting[0]).max(waiting[1] - self.waiting[1]);
            let lost = || self.survived_zones.iter().copied().find(|&zone| !peak.survives_loss_of(zone));
            flaws.extend(
                (more > WAITING_SLACK * pod_time + 1e-3)
                    .then_some(Flaw::Waits(more))
                    .or_else(|| lost().map(Flaw::LosesZone)),
            );
        }
        Ok((finished, flaws))
    }
}
