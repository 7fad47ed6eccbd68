//! A `multiply` event goes on acting: on the replicas that later events set, and on the rows that start later.

use rustc_hash::FxHashMap;

use super::action::{Action, Factors, WorkloadScope};
use super::{Event, Target};
use crate::cluster::{Table, WorkloadId};
use crate::objects::Sym;

/// For each scope, the index of each of its events, with the product of its factors up to there.
#[derive(Clone, Debug)]
pub struct Multipliers(FxHashMap<WorkloadScope, Vec<(usize, Factors)>>);

impl Multipliers {
    pub fn of(events: &[Event]) -> Self {
        let mut by_scope = FxHashMap::<_, Vec<(usize, Factors)>>::default();
        for (index, event) in events.iter().enumerate() {
            if let Action::Multiply(scope, factors) = event.action {
                let steps = by_scope.entry(scope).or_default();
                steps.push((index, steps.last().map_or(factors, |(_, so_far)| so_far.and(factors))));
            }
        }
        Self(by_scope)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The product of those that reach this workload, among the events before `index`.
    pub fn before(&self, index: usize, namespace: Sym, name: Sym) -> Factors {
        let named = |namespace| WorkloadScope::Workload(Target { kind: None, namespace, name });
        let scopes = [WorkloadScope::All, WorkloadScope::Namespace(namespace), named(Some(namespace)), named(None)];
        let steps = scopes.iter().filter_map(|scope| self.0.get(scope));
        let in_force = steps.filter_map(|steps| steps[..steps.partition_point(|(own, _)| *own < index)].last());
        in_force.fold(Factors::ONE, |all, (_, factors)| all.and(*factors))
    }
}

/// Whole rows are copied or left out, so that their number grows by the factor. This keeps each workload's remainder.
#[derive(Clone, Debug, Default)]
pub struct Copies(Table<WorkloadId, f64>);

impl Copies {
    /// How many pods the workload's next row becomes.
    pub fn next(&mut self, workload: WorkloadId, factors: Factors) -> usize {
        let owed = self.0.entry(workload);
        let copies = (*owed + factors.replicas).round().max(0.0);
        *owed += factors.replicas - copies;
        copies as usize
    }
}
