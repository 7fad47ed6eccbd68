//! Usage as the files have it.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::controllers::hpa::Resource;
use crate::diagnostics::Warning;
use crate::objects::{Name, Span, Sym, Time};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    pub namespace: Option<Sym>,
    pub name: Name,
    /// If not, it is a whole workload.
    pub is_pod: bool,
    pub container: Option<Sym>,
}

/// In thousandths.
pub type Samples = Vec<(Time, f64)>;

#[derive(Clone, Default)]
pub struct UsageFiles {
    /// Of CPU and of memory.
    pub series: IndexMap<Subject, [Samples; 2], FxBuildHasher>,
    pub warnings: Vec<Warning>,
}

/// When a history begins and ends, and how far apart its samples are.
#[derive(Clone, Copy)]
pub struct Extent {
    pub first: Time,
    pub last: Time,
    pub step: Span,
}

impl UsageFiles {
    pub(super) fn samples(&mut self, subject: Subject, resource: Resource) -> &mut Samples {
        &mut self.series.entry(subject).or_default()[resource as usize]
    }

    /// Of samples at one time, the highest counts.
    pub(super) fn sort(&mut self) {
        for samples in self.series.values_mut().flatten() {
            samples.sort_by(|one, other| one.0.cmp(&other.0).then(other.1.total_cmp(&one.1)));
            samples.dedup_by_key(|sample| sample.0);
        }
    }

    /// `None` if nothing was sampled twice.
    pub fn extent(&self) -> Option<Extent> {
        let all = || self.series.values().flatten().filter(|samples| !samples.is_empty());
        let mut gaps = Vec::from_iter(all().flat_map(|own| own.windows(2).take(50)).map(|pair| pair[1].0 - pair[0].0));
        gaps.sort_unstable();
        Some(Extent {
            step: *gaps.get(gaps.len() / 2)?,
            first: all().map(|own| own[0].0).min()?,
            last: all().filter_map(|own| own.last()).map(|sample| sample.0).max()?,
        })
    }
}
