//! What one container has used, for sizing its requests.

use crate::objects::{Span, Sym};
use crate::sim::script::Target;

/// Of any one pod of a workload, in thousandths.
#[derive(Clone, Debug)]
pub struct ContainerUsage {
    pub workload: Target,
    pub container: Sym,
    /// From the 0th percentile to the 100th, or empty.
    pub cpu_percentiles: Vec<f64>,
    pub peak_memory: Option<f64>,
    /// For how long it was watched.
    pub span: Span,
}

pub(super) fn percentiles(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    (0..=100)
        .filter_map(|percent| values.get((values.len() * percent).div_ceil(100).saturating_sub(1)).copied())
        .collect()
}
