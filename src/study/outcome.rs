//! The curve of a run, and its counts.

use crate::diagnostics::Warning;
use crate::objects::Time;
use crate::sim::picture::{Churn, State};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub began: Time,
    /// The snapshot as loaded.
    pub start: State,
    pub end: State,
    /// Every row has every zone.
    pub series: Vec<State>,
    pub churn: Churn,
    /// Warnings that only the run could give.
    pub warnings: Vec<Warning>,
}
