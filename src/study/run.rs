//! One replay to its end, measured.

use anyhow::Result;

use super::bill::{Bill, Billing};
use super::measures::{Measures, Measuring};
use crate::diagnostics::Warning;
use crate::input::Loaded;
use crate::sim::replay::{Observer, Outcome, replay};

#[derive(Clone, Debug, Default)]
pub struct Finished {
    pub outcome: Outcome,
    pub measures: Measures,
    pub bill: Bill,
    /// Those of loading, then those of the run.
    pub warnings: Vec<Warning>,
}

pub fn finish(loaded: &mut Loaded, observers: &mut [&mut dyn Observer]) -> Result<Finished> {
    let mut measuring = Measuring::new(loaded.simulation.start());
    let mut billing =
        Billing::new(loaded.bill.as_ref(), loaded.simulation.cluster().catalog.cloud, loaded.simulation.start());
    let mut all: Vec<&mut dyn Observer> = vec![&mut measuring, &mut billing];
    all.extend(observers.iter_mut().map(|observer| &mut **observer as &mut dyn Observer));
    let outcome = replay(&mut loaded.simulation, loaded.duration, loaded.step, &mut all)?;
    let (measures, bill) = (measuring.finish(&outcome), billing.finish(&outcome));
    let warnings =
        loaded.warnings.iter().cloned().chain(outcome.warnings.iter().cloned()).chain(bill.warning()).collect();
    Ok(Finished { outcome, measures, bill, warnings })
}
