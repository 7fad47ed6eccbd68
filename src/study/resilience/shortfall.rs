//! What one workload lacks in a failure, beyond what it lacks in the calm run.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::FailureTiming;
use super::causes::{Affected, Cause, Evidence};
use super::watch::{Lack, Steps};
use crate::objects::Span;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shortfall {
    pub workload: String,
    pub kind: &'static str,
    pub most_missing: i64,
    /// At that time.
    pub still_running: i64,
    pub seconds_short: f64,
    /// With no pod running at all.
    pub seconds_down: f64,
    /// From the beginning of the failure.
    pub recovered_after_seconds: Option<f64>,
    pub reasons: Vec<Reason>,
}

#[derive(Serialize)]
pub struct Reason {
    pub cause: Cause,
    pub pods: Vec<String>,
    pub detail: Option<String>,
}

/// From `from`, until nothing is missing once the failure is `over`. What comes later is the usual churn.
pub fn excess(own: &[(Span, Lack)], calm: &[(Span, Lack)], from: Span, over: Span) -> Steps {
    let lack_at = |steps: &[(Span, Lack)], at| {
        steps[..steps.partition_point(|step| step.0 <= at)].last().map_or(Lack::default(), |step| step.1)
    };
    let times: BTreeSet<_> = own.iter().chain(calm).map(|step| step.0).chain([over]).filter(|&at| at >= from).collect();
    let mut excess = Steps::new();
    for at in times {
        let lack = lack_at(own, at);
        let missing = (lack.missing - lack_at(calm, at).missing).max(0);
        excess.push((at, Lack { missing, ..lack }));
        if at >= over && missing == 0 {
            break;
        }
    }
    excess
}

impl Shortfall {
    pub fn new(
        subject: &Affected,
        excess: &Steps,
        evidence: Option<&BTreeMap<Cause, Evidence>>,
        timing: FailureTiming,
    ) -> Option<Self> {
        let ends = excess.iter().skip(1).map(|step| step.0).chain([timing.duration]);
        let spells: Vec<_> = excess.iter().zip(ends).filter(|(step, _)| step.1.missing > 0).collect();
        let (last, worst) =
            (spells.last()?.1, spells.iter().map(|it| it.0.1).max_by_key(|it| (it.missing, -it.running))?);
        let seconds = |counts: fn(Lack) -> bool| {
            let spells = spells.iter().filter(|spell| counts(spell.0.1));
            Span::micros(spells.map(|(step, end)| end.as_micros() - step.0.as_micros()).sum()).as_seconds_f64()
        };
        let reason = |(&cause, evidence): (&Cause, &Evidence)| {
            let pods: Vec<_> = evidence.pods.iter().filter(|pod| *pod.1 < last).map(|pod| pod.0.clone()).collect();
            (!pods.is_empty()).then(|| Reason { cause, pods, detail: evidence.detail.clone() })
        };
        let mut reasons: Vec<_> = evidence.into_iter().flatten().filter_map(reason).collect();
        // Every pod that moves starts again, which is worth saying only if nothing else held it up.
        if reasons.len() > 1 {
            reasons.retain(|reason| reason.cause != Cause::Restart);
        }
        let is_back = excess.last()?.1.missing == 0;
        Some(Self {
            workload: format!("{}/{}", subject.namespace, subject.name),
            kind: subject.kind,
            most_missing: worst.missing,
            still_running: worst.running,
            seconds_short: seconds(|_| true),
            seconds_down: seconds(|lack| lack.running == 0),
            recovered_after_seconds: is_back
                .then(|| Span::micros(last.as_micros() - timing.at.as_micros()).as_seconds_f64()),
            reasons,
        })
    }
}
