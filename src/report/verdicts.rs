//! The sentences that every command uses for stuck pods, for a false saving, and for what a month goes by.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::figures::{shown, time};
use crate::diagnostics::{counted, some_of};
use crate::study::finished::Finished;
use crate::study::harm::Harm;
use crate::study::month::MonthBasis;
use crate::study::summary::Figure;

/// It follows a subject.
impl fmt::Display for Harm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = |count: f64, noun: &str| {
            format!("{} more {noun}{}", shown(Figure::StuckPods, count), if count == 1.0 { "" } else { "s" })
        };
        match *self {
            Self::StuckPods(pods) => write!(f, "leaves {} stuck", more(pods, "pod")),
            Self::FailedJobs(jobs) => write!(f, "fails {}", more(jobs, "Job")),
            Self::PodTime(share) => write!(f, "runs {:.0}% less of the workload", 100.0 * share),
            Self::Demand(seconds) => write!(f, "falls behind demand for {} more", time(seconds)),
        }
    }
}

impl fmt::Display for MonthBasis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mean => write!(f, "the mean of the run"),
            Self::Last { lasting } => write!(f, "the rate of the run's last {}", lasting.rough()),
        }
    }
}

/// What the run has broken, and then what the dump already had.
pub fn stuck(Finished { stuck, missing_nodes, pricing, .. }: &Finished) -> Vec<String> {
    let told = |pods: &BTreeMap<String, usize>, verbs: [&str; 2], rest: &str| {
        let (count, mut names) = (pods.values().sum(), Vec::from_iter(pods));
        names.sort_by_key(|&(_, pods)| Reverse(pods));
        let (verb, names) = (verbs[usize::from(count > 1)], some_of(names.into_iter().map(|(name, _)| name)));
        (count > 0).then(|| format!("{} {verb} {rest}: {names}.", counted(count, "pod")))
    };
    let needed = (!missing_nodes.is_empty()).then(|| {
        format!("To run what is stuck, the node groups need {}.", super::groups::missing(missing_nodes, pricing))
    });
    [
        told(&stuck.of_run, ["is", "are"], "stuck at the end, and not in the cost"),
        told(&stuck.of_dump, ["was", "were"], "already pending in the dump, and never found a node"),
        needed,
    ]
    .into_iter()
    .flatten()
    .collect()
}
