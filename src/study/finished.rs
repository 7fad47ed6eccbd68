//! What a run comes to.

use std::collections::BTreeMap;

use super::bill::{Bill, BillHistory};
use super::measures::Measures;
use super::measures::bindings::BindingMeasures;
use super::outcome::Outcome;
use crate::diagnostics::Warning;
use crate::objects::{Span, Sym};
use crate::sim::fleet::picture::FleetState;
use crate::sim::pricing::Pricing;
use crate::sim::stuck::MissingNodes;

/// A fleet's figures are those of its members taken as one cluster, but its shortfalls are those of its bindings.
#[derive(Clone, Debug, Default)]
pub struct Finished {
    pub outcome: Outcome,
    pub measures: Measures,
    pub bill: Bill,
    /// One for each cluster that has a snapshot.
    pub bill_histories: Vec<BillHistory>,
    pub pricing: Pricing,
    /// At the end.
    pub stuck: StuckPods,
    /// For those pods.
    pub missing_nodes: Vec<MissingNodes>,
    /// `None` if the load changes after the beginning, and for a fleet.
    pub settling_time: Option<Span>,
    pub events: Events,
    /// Those of loading, then those of the run.
    pub warnings: Vec<Warning>,
    /// `None` for a single cluster.
    pub fleet: Option<FleetResults>,
}

/// How many, by the name of their workload, or their own if they have none.
#[derive(Clone, Debug, Default)]
pub struct StuckPods {
    /// Those that the snapshot already had pending.
    pub of_dump: BTreeMap<String, usize>,
    pub of_run: BTreeMap<String, usize>,
}

impl StuckPods {
    pub fn count(&self) -> usize {
        self.of_dump.values().chain(self.of_run.values()).sum()
    }
}

/// The scenario's events.
#[derive(Clone, Debug, Default)]
pub struct Events {
    /// Each with its seconds, in words.
    pub first: Vec<(f64, String)>,
    pub count: usize,
}

#[derive(Clone, Debug, Default)]
pub struct FleetResults {
    pub start: FleetState,
    pub end: FleetState,
    pub series: Vec<FleetState>,
    /// Those that have a snapshot, without their series.
    pub members: BTreeMap<Sym, Finished>,
    pub bindings: BTreeMap<Sym, BindingMeasures>,
    pub failovers: u64,
}
