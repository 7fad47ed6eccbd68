//! What held workloads back and what they felt of their demand, for the terminal and the page alike.

use indexmap::IndexMap;

use super::figures::FigureTable;
use super::measures::lasting;
use crate::diagnostics::counted;
use crate::study::measures::{HeldBack, Measures, ServiceMeasures};

/// A sentence for each workload, the first to be held first.
pub fn held_back(all: &[HeldBack]) -> Vec<String> {
    let mut by_workload = IndexMap::<_, Vec<String>>::new();
    for HeldBack { seconds, workload, limit } in all {
        by_workload.entry(*workload).or_default().push(format!("{limit} after {}", seconds.rough()));
    }
    by_workload.into_iter().map(|(name, limits)| format!("{name}, by {}", limits.join(" and by "))).collect()
}

pub fn tell_scalings(measures: &Measures) -> Option<String> {
    let workloads = std::collections::BTreeSet::from_iter(measures.scalings.iter().map(|own| own.workload));
    let (times, whom) = (counted(measures.scalings.len(), "time"), counted(workloads.len(), "workload"));
    (!workloads.is_empty()).then(|| format!("Pod autoscalers changed the replicas of {whom} {times}."))
}

/// The worst first.
pub fn strained(measures: &Measures, most: usize) -> FigureTable {
    let mut all = Vec::from_iter(measures.workloads.iter().filter(|own| own.service != ServiceMeasures::default()));
    let strain = |own: ServiceMeasures| own.seconds_over_requests + own.seconds_over_target;
    all.sort_by(|one, other| strain(other.service).total_cmp(&strain(one.service)));
    let rows = all.into_iter().take(most).map(|own| {
        let ServiceMeasures { seconds_at_max_replicas, seconds_over_target, seconds_over_requests } = own.service;
        [
            own.name.clone(),
            lasting(seconds_at_max_replicas),
            lasting(seconds_over_target),
            lasting(seconds_over_requests),
        ]
    });
    FigureTable::new(["workload", ">at maxReplicas", ">over its target", ">over its requests"], rows)
}
