//! The measures of a fleet, with its members taken as one cluster.

use std::collections::BTreeMap;

use super::costs::Breakdown;
use super::level::Level;
use super::waiting::Waiting;
use super::{HeldBack, Loop, Measures, Measuring, Scaling, WorkloadMeasures};
use crate::cluster::Cost;
use crate::objects::{Sym, Time};
use crate::sim::fleet::picture::{FleetPicture, MemberView};
use crate::study::outcome::Outcome;

/// The figures that are not sums of the members' own, because their peaks and their stretches need not coincide.
#[derive(Clone, Default)]
pub struct FleetLevels {
    nodes: Level,
    pending: Level,
    /// The workloads that are over a limit of skew.
    skewed: Level,
}

fn add<K: Ord + Clone, T: Copy + Default + std::ops::AddAssign>(sums: &mut BTreeMap<K, T>, more: &BTreeMap<K, T>) {
    more.iter().for_each(|(key, &amount)| *sums.entry(key.clone()).or_default() += amount);
}

fn parts(cost: &mut Breakdown<Cost>) -> [&mut BTreeMap<Sym, Cost>; 5] {
    [&mut cost.by_pool, &mut cost.by_type, &mut cost.by_capacity_type, &mut cost.by_zone, &mut cost.by_namespace]
}

impl FleetLevels {
    pub fn set<'a>(&mut self, at: Time, picture: &FleetPicture, members: impl Iterator<Item = &'a Measuring>) {
        self.nodes.set(at, picture.members.values().map(MemberView::nodes).sum());
        self.pending.set(at, picture.members.values().map(MemberView::pending_pods).sum());
        self.skewed.set(at, members.map(|member| member.workloads.skewed.value).sum());
    }

    /// `missing` counts the replicas that bindings lack. Workloads and loops get their member's name before their own.
    pub fn read<'a>(
        &self,
        outcome: &Outcome,
        members: impl Iterator<Item = (Sym, &'a Measures)>,
        measurings: impl Iterator<Item = &'a Measuring>,
        missing: Level,
    ) -> Measures {
        let end = outcome.began + outcome.end.elapsed;
        let [skewed, missing] = [self.skewed, missing].map(|level| level.closed(end));
        let mut all = Measures {
            waiting: Waiting::of(measurings.map(|member| &member.waits), end),
            seconds_over_skew_limit: skewed.above_zero.as_seconds_f64(),
            seconds_below_desired: missing.above_zero.as_seconds_f64(),
            missing_pod_seconds: missing.seconds(),
            ..Measures::of_levels(&outcome.end, self.nodes.closed(end), self.pending.closed(end))
        };
        for (member, own) in members {
            parts(&mut all.cost).into_iter().zip(parts(&mut own.cost.clone())).for_each(|(sums, more)| add(sums, more));
            all.cost.daemon_sets += own.cost.daemon_sets;
            all.cost.idle += own.cost.idle;
            for (sum, more) in [(&mut all.cpu, own.cpu), (&mut all.memory, own.memory), (&mut all.gpu, own.gpu)] {
                *sum = sum.plus(more);
            }
            add(&mut all.evictions_by_cause, &own.evictions_by_cause);
            all.mean_pending_gpus += own.mean_pending_gpus;
            all.fixed_pod_seconds += own.fixed_pod_seconds;
            all.batch += own.batch;
            add(&mut all.failed_jobs_by_reason, &own.failed_jobs_by_reason);
            all.peak_skew = all.peak_skew.max(own.peak_skew);
            let within = |name: &str| format!("{member}/{name}");
            let of_member = |workload: Sym| Sym::new(&within(&workload));
            all.service += own.service;
            all.held_back
                .extend(own.held_back.iter().map(|&held| HeldBack { workload: of_member(held.workload), ..held }));
            all.scalings
                .extend(own.scalings.iter().map(|&step| Scaling { workload: of_member(step.workload), ..step }));
            all.loops.extend(own.loops.iter().map(|found| Loop { name: within(&found.name), ..found.clone() }));
            let renamed =
                |workload: &WorkloadMeasures| WorkloadMeasures { name: within(&workload.name), ..workload.clone() };
            all.workloads.extend(own.workloads.iter().map(renamed));
        }
        all.held_back.sort_by_key(|held| held.seconds);
        all.scalings.sort_by_key(|step| step.seconds);
        // Of a member that has only a summary, nothing is known but its price.
        let unexplained = outcome.end.total_cost - all.cost.by_zone.values().copied().sum();
        if unexplained > Cost::ZERO {
            parts(&mut all.cost).into_iter().for_each(|sums| *sums.entry("unknown".into()).or_default() += unexplained);
        }
        all
    }
}
