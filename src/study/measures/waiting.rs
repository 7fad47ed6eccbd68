//! How long pods wait, from their creation to their start.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::cluster::{Phase, PodId, Role, SharedTable};
use crate::objects::{Span, Time};
use crate::sim::journal::{Change, Entry};

/// Over all pods but those of DaemonSets that were pending at some time. One that never starts counts as long as it waited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    pub pods: usize,
    pub never_started: usize,
    pub mean_seconds: f64,
    pub p50_seconds: f64,
    pub p90_seconds: f64,
    pub p95_seconds: f64,
    pub p99_seconds: f64,
    pub max_seconds: f64,
}

#[derive(Clone, Default)]
pub struct Waits {
    since: FxHashMap<PodId, Time>,
    over: SharedTable<usize, Span>,
    given_up: usize,
}

impl Waits {
    pub fn forget(&mut self, pod: PodId) {
        self.since.remove(&pod);
    }

    /// The seconds of the waits that began after `from` and still go on.
    pub fn begun_after(&self, from: Time, end: Time) -> f64 {
        let waits = self.since.values().filter(|&&since| since > from);
        waits.fold(Span::ZERO, |sum, &since| sum + (end - since)).as_seconds_f64()
    }

    pub fn note(&mut self, &Entry { at, ref change }: &Entry) {
        match change {
            Change::PodAdded(id, pod) if pod.phase == Phase::Pending && pod.role != Role::Daemon => {
                self.since.insert(*id, at);
            }
            Change::PodStarted(id) => {
                if let Some(since) = self.since.remove(id) {
                    self.over.push(at - since);
                }
            }
            Change::PodStopping(id, _) => {
                if let Some(since) = self.since.remove(id).filter(|&since| since < at) {
                    self.given_up += 1;
                    self.over.push(at - since);
                }
            }
            _ => {}
        }
    }
}

impl Waiting {
    /// Over the pods of all these clusters.
    pub fn of<'a>(clusters: impl IntoIterator<Item = &'a Waits>, end: Time) -> Self {
        let (mut all, mut never_started) = (Vec::<Span>::new(), 0);
        for waits in clusters {
            all.extend(waits.over.values());
            all.extend(waits.since.values().map(|&since| end - since));
            never_started += waits.given_up + waits.since.len();
        }
        all.sort_unstable();
        let percentile = |percent: usize| {
            all.get((all.len() * percent).div_ceil(100).saturating_sub(1)).map_or(0.0, |span| span.as_seconds_f64())
        };
        Self {
            pods: all.len(),
            never_started,
            mean_seconds: all.iter().fold(0.0, |sum, span| sum + span.as_seconds_f64()) / all.len().max(1) as f64,
            p50_seconds: percentile(50),
            p90_seconds: percentile(90),
            p95_seconds: percentile(95),
            p99_seconds: percentile(99),
            max_seconds: percentile(100),
        }
    }
}
