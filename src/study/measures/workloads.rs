//! How each workload fared: evictions, missing replicas and skew.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::batch::{BatchMeasures, BatchRecords};
use super::level::Level;
use super::service::{ServiceMeasures, ServiceRecords};
use crate::cluster::{Cost, Phase, PodId, SharedTable, WorkloadId};
use crate::controllers::descheduler::{BALANCE, DESCHEDULE};
use crate::objects::DisruptionReason::{Drifted, Empty, Expired, Underutilized};
use crate::objects::{Span, Time};
use crate::sim::journal::{Change, Entry, NodeCause, PodCause, WorkloadFacts};
use crate::sim::picture::Picture;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadMeasures {
    #[serde(skip)]
    pub id: WorkloadId,
    /// As `namespace/name`.
    pub name: String,
    pub kind: &'static str,
    pub cost: Cost,
    pub evictions: u64,
    pub evictions_by_cause: BTreeMap<String, u64>,
    /// With fewer running pods than it wants.
    pub seconds_below_desired: f64,
    /// Missing replicas times the seconds.
    pub missing_pod_seconds: f64,
    /// Without the pods that were stuck in the snapshot.
    #[serde(skip)]
    pub missing_by_the_run: f64,
    pub largest_shortfall: i64,
    pub shortfall_at_end: i64,
    /// When it first fell short, and when it last was, from the beginning.
    pub first_short_seconds: Option<f64>,
    pub last_short_seconds: Option<f64>,
    pub peak_skew: i64,
    pub seconds_over_skew_limit: f64,
    #[serde(flatten)]
    pub batch: BatchMeasures,
    #[serde(flatten)]
    pub service: ServiceMeasures,
}

#[derive(Clone, Default)]
struct WorkloadRecord {
    facts: Option<Arc<WorkloadFacts>>,
    shortfall: Level,
    /// Its pods that have been pending since the snapshot.
    inherited: i64,
    is_short_beyond_those: bool,
    /// Those of them that are stuck at the end.
    excused: u32,
    fixed_pods: i64,
    evictions: BTreeMap<PodCause, u64>,
}

/// The zonal constraints that one workload declares.
#[derive(Clone, Default)]
struct ZonalSpreads {
    /// The skew and the limit of each.
    constraints: BTreeMap<usize, (u32, u32)>,
    skew: Level,
    over: Level,
}

#[derive(Clone, Default)]
pub struct WorkloadRecords {
    records: SharedTable<WorkloadId, WorkloadRecord>,
    spreads: FxHashMap<Arc<str>, ZonalSpreads>,
    declarers: FxHashMap<usize, Arc<str>>,
    pub evictions: BTreeMap<PodCause, u64>,
    /// How many are short of replicas, and how many over a limit of skew.
    short: Level,
    pub skewed: Level,
    pub fixed_pods: Level,
    /// The snapshot has been taken in.
    pub is_loaded: bool,
    inherited: FxHashMap<PodId, WorkloadId>,
    /// As `short`, if none of the pods that are still `inherited` counted.
    short_beyond_inherited: Level,
}

/// In upstream's words, where it has some.
pub fn cause_name(cause: PodCause) -> String {
    match cause {
        PodCause::Descheduled(strategy) => format!("{strategy:?}"),
        PodCause::Drained(cause) | PodCause::Forced(cause) => match cause {
            NodeCause::Disrupted(reason) => format!("{reason:?}"),
            NodeCause::Deleted => "NodeDeleted".into(),
            NodeCause::ScaledDown => "Unneeded".into(),
            NodeCause::Reclaimed | NodeCause::LaunchFailed | NodeCause::Unhealthy | NodeCause::Vacated => {
                format!("{cause:?}")
            }
        },
        PodCause::Evacuated => "Drained".into(),
        PodCause::Expelled => "NoExecuteTaint".into(),
        _ => format!("{cause:?}"),
    }
}

/// Every cause that an eviction may have.
pub fn cause_names() -> Vec<String> {
    let disrupted = [Empty, Underutilized, Drifted, Expired].map(NodeCause::Disrupted);
    let drains = disrupted
        .into_iter()
        .chain([NodeCause::Deleted, NodeCause::Reclaimed, NodeCause::Unhealthy, NodeCause::ScaledDown])
        .map(PodCause::Drained);
    let descheduled = BALANCE.into_iter().chain(DESCHEDULE).map(PodCause::Descheduled);
    drains
        .chain(descheduled)
        .chain([PodCause::Preempted, PodCause::Evacuated, PodCause::Expelled])
        .map(cause_name)
        .collect()
}

pub fn by_name(counts: &BTreeMap<PodCause, u64>) -> BTreeMap<String, u64> {
    let mut named = BTreeMap::new();
    counts.iter().for_each(|(&cause, count)| *named.entry(cause_name(cause)).or_default() += count);
    named
}

impl WorkloadRecords {
    pub fn note(&mut self, &Entry { at, ref change }: &Entry, picture: &Picture) {
        let owner = |pod| picture.pods[pod].facts.workload;
        match *change {
            Change::PodAdded(pod, ref facts)
                if !self.is_loaded && facts.node.is_none() && facts.phase == Phase::Pending =>
            {
                self.inherited.extend(facts.workload.map(|id| (pod, id)));
                facts.workload.into_iter().for_each(|id| self.records[id].inherited += 1);
            }
            Change::PodBound(pod, _) | Change::PodStopping(pod, _) if !self.inherited.is_empty() => {
                if let Some(id) = self.inherited.remove(&pod) {
                    // It was not stuck after all, so all the time until now counts.
                    self.short_beyond_inherited.add(at, 0);
                    self.short_beyond_inherited.above_zero = self.short.closed(at).above_zero;
                    self.records[id].inherited -= 1;
                    self.recount(Some(id), at, picture);
                }
            }
            _ => {}
        }
        match *change {
            Change::WorkloadAdded(id, _) => self.records.entry(id).facts = Some(picture.workloads[id].facts.clone()),
            Change::Desired(id, _) | Change::Load(id, _) => self.recount(Some(id), at, picture),
            Change::PodAdded(pod, _) | Change::PodStarted(pod) | Change::PodStalled(pod) => {
                self.recount(owner(pod), at, picture)
            }
            Change::PodStopping(pod, cause) => {
                if cause.is_eviction() {
                    *self.evictions.entry(cause).or_default() += 1;
                    owner(pod).into_iter().for_each(|id| *self.records[id].evictions.entry(cause).or_default() += 1);
                }
                self.recount(owner(pod), at, picture);
            }
            Change::Skew(index, ref facts) => {
                let name = self.declarers.entry(index);
                let name = name.or_insert_with(|| facts.as_ref().map(|it| it.declared_by.clone()).unwrap_or_default());
                let spread = self.spreads.entry(name.clone()).or_default();
                match facts {
                    Some(facts) => spread.constraints.insert(index, (facts.skew(), facts.limit)),
                    None => spread.constraints.remove(&index),
                };
                let is_over = i64::from(spread.constraints.values().any(|(skew, limit)| skew > limit));
                self.skewed.add(at, is_over - spread.over.value);
                spread.over.set(at, is_over);
                spread.skew.set(at, spread.constraints.values().map(|it| it.0).max().unwrap_or(0).into());
            }
            _ => {}
        }
    }

    fn recount(&mut self, id: Option<WorkloadId>, at: Time, picture: &Picture) {
        let Some(id) = id else { return };
        let (workload, record) = (&picture.workloads[id], &mut self.records[id]);
        let missing = (i64::from(workload.desired.unwrap_or(0)) - workload.running).max(0);
        if missing != record.shortfall.value {
            self.short.add(at, missing.signum() - record.shortfall.value.signum());
            record.shortfall.set(at, missing);
        }
        let is_short = missing > record.inherited;
        if std::mem::replace(&mut record.is_short_beyond_those, is_short) != is_short {
            self.short_beyond_inherited.add(at, if is_short { 1 } else { -1 });
        }
        let is_autoscaled = workload.load.as_ref().is_some_and(|load| load.bounds.is_some());
        let is_fixed = workload.desired.is_some() && !is_autoscaled && !workload.facts.kind.is_batch();
        let fixed_pods = if is_fixed { workload.running } else { 0 };
        self.fixed_pods.add(at, fixed_pods - std::mem::replace(&mut record.fixed_pods, fixed_pods));
    }

    pub fn missing_until(&self, end: Time) -> f64 {
        self.records.values().map(|record| record.shortfall.closed(end).seconds()).sum()
    }

    pub fn excuse(&mut self, pod: PodId) {
        self.inherited.remove(&pod).into_iter().for_each(|id| self.records[id].excused += 1);
    }

    /// While any workload was short of more than its excused pods.
    pub fn time_short(&self, end: Time) -> Span {
        if self.inherited.is_empty() { self.short_beyond_inherited } else { self.short }.closed(end).above_zero
    }

    pub fn peak_skew(&self, end: Time) -> i64 {
        self.spreads.values().map(|spread| spread.skew.closed(end).peak).max().unwrap_or(0)
    }

    /// By name.
    pub fn list(
        &self,
        start: Time,
        end: Time,
        costs: &BTreeMap<WorkloadId, Cost>,
        batch: &BatchRecords,
        services: &ServiceRecords,
    ) -> Vec<WorkloadMeasures> {
        let elapsed = |time: Time| (time - start).as_seconds_f64();
        let measure = |(id, record): (WorkloadId, &WorkloadRecord)| {
            let (facts, short) = (record.facts.as_ref()?, record.shortfall.closed(end));
            let name = format!("{}/{}", facts.namespace, facts.name);
            let (skew, over) = self.spreads.get(name.as_str()).map(|it| (it.skew, it.over)).unwrap_or_default();
            Some(WorkloadMeasures {
                id,
                name,
                kind: facts.kind.name(),
                cost: costs.get(&id).copied().unwrap_or_default(),
                evictions: record.evictions.values().sum(),
                evictions_by_cause: by_name(&record.evictions),
                seconds_below_desired: short.above_zero.as_seconds_f64(),
                missing_pod_seconds: short.seconds(),
                missing_by_the_run: (short.seconds() - f64::from(record.excused) * elapsed(end)).max(0.0),
                largest_shortfall: short.peak,
                shortfall_at_end: short.value,
                first_short_seconds: short.first_above_zero.map(elapsed),
                last_short_seconds: short.last_above_zero.map(elapsed),
                peak_skew: skew.closed(end).peak,
                seconds_over_skew_limit: over.closed(end).above_zero.as_seconds_f64(),
                batch: batch.of(id),
                service: services.of(id, end),
            })
        };
        let mut all: Vec<_> = self.records.iter().filter_map(measure).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }
}
