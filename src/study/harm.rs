//! Whether one option runs less of the workload than another. Such an option is cheap for the wrong reason.

use serde::Serialize;

use super::summary::Figure;

/// Restarts alone take less than this share of the pods' time.
const POD_TIME_SLACK: f64 = 0.01;
/// A cold start alone strains a service for less than this share of the run.
const STRAIN_SLACK: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "by", content = "amount", rename_all = "camelCase")]
pub enum Harm {
    StuckPods(f64),
    FailedJobs(f64),
    /// The share of the pods' running time that it lacks.
    PodTime(f64),
    /// The seconds more in which autoscaled workloads fall behind their demand.
    Demand(f64),
}

impl Harm {
    /// Stored results may lack a figure. `seconds` is the length of the run.
    pub fn of(
        own: impl Fn(Figure) -> Option<f64>,
        other: impl Fn(Figure) -> Option<f64>,
        seconds: f64,
    ) -> Option<Self> {
        let more = |figure| Some(own(figure)? - other(figure)?);
        let stuck = more(Figure::StuckPods).or(more(Figure::EndPendingPods));
        let lacking = more(Figure::FixedPodSeconds).zip(other(Figure::FixedPodSeconds));
        let usual_strain = STRAIN_SLACK * seconds + 0.1 * other(Figure::SecondsOverTarget).unwrap_or(0.0);
        [
            stuck.filter(|&pods| pods >= 0.5).map(Self::StuckPods),
            more(Figure::FailedJobs).filter(|&jobs| jobs >= 0.5).map(Self::FailedJobs),
            lacking.map(|(more, all)| -more / all.max(1.0)).filter(|&share| share > POD_TIME_SLACK).map(Self::PodTime),
            more(Figure::SecondsOverTarget).filter(|&longer| longer > usual_strain).map(Self::Demand),
        ]
        .into_iter()
        .flatten()
        .next()
    }
}
