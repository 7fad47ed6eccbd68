//! What each service feels of its demand, what held it back, and each change by an autoscaler.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::Serialize;

use super::level::Level;
use crate::cluster::{Limit, SharedTable, WorkloadId};
use crate::objects::{Span, Sym, Time};
use crate::sim::journal::{Change, Entry};
use crate::sim::picture::{Picture, as_seconds};

/// Of several workloads, their sums.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceMeasures {
    pub seconds_at_max_replicas: f64,
    /// With a metric beyond its tolerance.
    pub seconds_over_target: f64,
    /// With more demand for CPU or memory than its running pods request.
    pub seconds_over_requests: f64,
}

impl AddAssign for ServiceMeasures {
    fn add_assign(&mut self, more: Self) {
        self.seconds_at_max_replicas += more.seconds_at_max_replicas;
        self.seconds_over_target += more.seconds_over_target;
        self.seconds_over_requests += more.seconds_over_requests;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Scaling {
    #[serde(serialize_with = "as_seconds")]
    pub seconds: Span,
    pub workload: Sym,
    pub from: u32,
    pub to: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct HeldBack {
    /// The first time.
    #[serde(serialize_with = "as_seconds")]
    pub seconds: Span,
    pub workload: Sym,
    #[serde(flatten)]
    pub limit: Limit,
}

#[derive(Clone, Default)]
pub struct ServiceRecords {
    /// In the order of the measures.
    levels: BTreeMap<WorkloadId, [Level; 3]>,
    pub scalings: SharedTable<usize, Scaling>,
    pub held_back: Vec<HeldBack>,
}

impl ServiceRecords {
    pub fn note(&mut self, &Entry { at, ref change }: &Entry, picture: &Picture) {
        let name = |id: WorkloadId| {
            let facts = &picture.workloads[id].facts;
            Sym::new(&format!("{}/{}", facts.namespace, facts.name))
        };
        let seconds = at - picture.start;
        match *change {
            Change::Load(id, ref facts) => {
                let states = [facts.is_at_max, facts.is_over_target, facts.is_over_requests()];
                self.levels
                    .entry(id)
                    .or_default()
                    .iter_mut()
                    .zip(states)
                    .for_each(|(level, holds)| level.set(at, holds.into()));
            }
            Change::Scaled(id, ref facts) => {
                self.scalings.push(Scaling { seconds, workload: name(id), from: facts.from, to: facts.to });
            }
            Change::HeldBack(id, limit) => self.held_back.push(HeldBack { seconds, workload: name(id), limit }),
            _ => {}
        }
    }

    pub fn of(&self, id: WorkloadId, end: Time) -> ServiceMeasures {
        let [seconds_at_max_replicas, seconds_over_target, seconds_over_requests] =
            self.levels.get(&id).copied().unwrap_or_default().map(|level| level.closed(end).seconds());
        ServiceMeasures { seconds_at_max_replicas, seconds_over_target, seconds_over_requests }
    }

    pub fn total(&self, end: Time) -> ServiceMeasures {
        let mut total = ServiceMeasures::default();
        self.levels.keys().for_each(|&id| total += self.of(id, end));
        total
    }
}
