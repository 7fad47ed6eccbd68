//! One replay to its end, measured.

use anyhow::Result;

use super::measures::{Measures, Measuring};
use crate::input::Loaded;
use crate::sim::replay::{Observer, Outcome, replay};

#[derive(Clone, Debug)]
pub struct Finished {
    pub outcome: Outcome,
    pub measures: Measures,
    /// Those of loading, then those of the run.
    pub warnings: Vec<String>,
}

pub fn finish(loaded: &mut Loaded, observers: &mut [&mut dyn Observer]) -> Result<Finished> {
    let mut measuring = Measuring::new(loaded.simulation.start);
    let mut all: Vec<&mut dyn Observer> = vec![&mut measuring];
    all.extend(observers.iter_mut().map(|observer| &mut **observer as &mut dyn Observer));
    let outcome = replay(&mut loaded.simulation, loaded.duration, loaded.step, &mut all)?;
    let measures = measuring.finish(&outcome);
    Ok(Finished { warnings: [&loaded.warnings[..], &outcome.remarks].concat(), outcome, measures })
}
