//! The demand on each workload over time: what the scenario gives, and else what was observed.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::curve::{Curve, Factor};
use super::{Target, WorkloadScope};
use crate::cluster::Workload;
use crate::controllers::hpa::{Resource, Signal};
use crate::objects::Span;

#[derive(Clone, Debug)]
pub struct Observed {
    pub total: Curve,
    /// How many pods shared it.
    pub pods: Curve,
    /// If not, it is one moment's reading.
    pub is_history: bool,
}

#[derive(Clone, Debug, Default)]
pub struct WorkloadTraffic {
    pub given: BTreeMap<Signal, Curve>,
    pub observed: BTreeMap<Signal, Observed>,
    /// These leave the given curves alone.
    pub of_observed: Vec<Factor>,
    pub of_all: Vec<Factor>,
    /// An entry of `demand` names it, so its autoscaler may undo a `scale` event.
    pub is_named: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub workloads: FxHashMap<Target, Arc<WorkloadTraffic>>,
    /// For a namespace, or for all.
    pub factors: Vec<(WorkloadScope, Factor)>,
}

/// The demand on one workload.
#[derive(Clone, Debug)]
pub struct WorkloadDemand {
    own: Arc<WorkloadTraffic>,
    factors: Arc<[Factor]>,
    /// The products of the `multiply` events so far.
    pub multiplied_demand: f64,
    pub multiplied_replicas: f64,
}

/// What decides whether a workload's pods share a total, or each use their own amount.
#[derive(Clone, Copy)]
pub struct Sharing {
    pub follows_demand: bool,
    pub scales_on_memory: bool,
    pub wanted: u32,
    pub running: u32,
}

impl Traffic {
    pub fn knows(&self, workload: &Workload) -> bool {
        !self.workloads.is_empty() && self.workloads.contains_key(&Target::of(workload))
    }

    pub fn on(&self, workload: &Workload) -> WorkloadDemand {
        let factors =
            self.factors.iter().filter(|(scope, _)| scope.has(workload.kind, workload.namespace, workload.name));
        WorkloadDemand {
            own: self.workloads.get(&Target::of(workload)).cloned().unwrap_or_default(),
            factors: factors.map(|(_, factor)| factor.clone()).collect(),
            multiplied_demand: 1.0,
            multiplied_replicas: 1.0,
        }
    }
}

fn product(factors: &[Factor], elapsed: Span) -> f64 {
    factors.iter().map(|factor| factor.at(elapsed)).product()
}

fn is_part_of(part: Signal, whole: Signal) -> bool {
    matches!((part, whole), (Signal::Resource(own, Some(_)), Signal::Resource(other, None)) if own == other)
}

impl WorkloadDemand {
    pub fn is_named(&self) -> bool {
        self.own.is_named
    }

    /// Whether the scenario scales it.
    pub fn has_factors(&self) -> bool {
        !(self.factors.is_empty() && self.own.of_observed.is_empty() && self.own.of_all.is_empty())
    }

    pub fn knows(&self, signal: Signal) -> bool {
        self.own.observed.contains_key(&signal)
            || self.own.given.keys().any(|&own| own == signal || is_part_of(own, signal))
    }

    /// In thousandths.
    pub fn total(&self, signal: Signal, elapsed: Span, sharing: Sharing) -> Option<f64> {
        let own = &self.own;
        let is_given = |signal| own.given.get(&signal).is_some_and(|curve| curve.at(elapsed).is_some());
        if is_given(signal) || !own.given.keys().any(|&part| is_part_of(part, signal) && is_given(part)) {
            return self.part(signal, elapsed, sharing);
        }
        let parts = own.given.keys().chain(own.observed.keys().filter(|part| !own.given.contains_key(part)));
        Some(
            parts.filter(|&&part| is_part_of(part, signal)).filter_map(|&part| self.part(part, elapsed, sharing)).sum(),
        )
    }

    fn part(&self, signal: Signal, elapsed: Span, sharing: Sharing) -> Option<f64> {
        let factor = product(&self.factors, elapsed) * product(&self.own.of_all, elapsed) * self.multiplied_demand;
        if let Some(given) = self.own.given.get(&signal).and_then(|curve| curve.at(elapsed)) {
            return Some(given * factor * self.multiplied_replicas);
        }
        let (observed, factor) = (self.own.observed.get(&signal)?, factor * product(&self.own.of_observed, elapsed));
        let total = observed.total.at(elapsed).unwrap_or(0.0);
        let each = total / observed.pods.at(elapsed).unwrap_or(1.0).max(1.0);
        Some(match signal {
            // More pods do not share out a heap, and more traffic seldom grows it much.
            Signal::Resource(Resource::Memory, _) if !sharing.scales_on_memory => each * f64::from(sharing.running),
            // Whoever else sets the replicas is taken to follow the load.
            _ if !sharing.follows_demand && !observed.is_history => each * f64::from(sharing.wanted) * factor,
            _ => total * factor * self.multiplied_replicas,
        })
    }

    pub fn next_step(&self, elapsed: Span) -> Option<Span> {
        let own = &self.own;
        let curves = own.given.values().chain(own.observed.values().flat_map(|seen| [&seen.total, &seen.pods]));
        let factors = self.factors.iter().chain(&own.of_observed).chain(&own.of_all);
        curves
            .filter_map(|curve| curve.next_step(elapsed))
            .chain(factors.filter_map(|own| own.next_step(elapsed)))
            .min()
    }
}
