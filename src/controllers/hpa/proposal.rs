//! The count of replicas that each metric asks for.
//!
//! Upstream: kubernetes/kubernetes, `pkg/controller/podautoscaler/replica_calculator.go`.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::pods::{Alike, whole};
use super::{Autoscaler, Gauge, Goal, Pods, Signal};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Proposal {
    pub replicas: u32,
    /// What is measured, over the target.
    pub ratio: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    TargetInvalid,
    DemandUnknown,
    RequestMissing,
    NoPodReady,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recommendation {
    /// For each metric.
    pub proposals: SmallVec<[Result<Proposal, Unreadable>; 2]>,
    /// `None` if the HPA does nothing for want of metrics.
    pub replicas: Option<u32>,
    /// Beyond the tolerance, or without a ready pod to take the demand.
    pub is_over_target: bool,
}

impl Autoscaler {
    /// `demand` gives the workload's totals.
    pub fn recommend(&self, pods: &Pods, current: u32, demand: impl Fn(Signal) -> Option<f64>) -> Recommendation {
        let (tolerated, mut is_over_target) = (self.rules.tolerated(), false);
        let mut propose = |gauge: &Option<Gauge>| {
            let gauge = gauge.ok_or(Unreadable::TargetInvalid)?;
            let total = demand(gauge.signal).ok_or(Unreadable::DemandUnknown)?;
            let proposal = Calculator { pods, current, tolerated: &tolerated }.propose(gauge, total);
            is_over_target |= match proposal {
                Ok(own) => own.ratio > *tolerated.end(),
                Err(why) => why == Unreadable::NoPodReady && total > 0.0 && current > 0,
            };
            proposal
        };
        let proposals = SmallVec::<[_; 2]>::from_iter(self.gauges.iter().map(&mut propose));
        let highest = proposals.iter().flatten().map(|own| own.replicas).max();
        let replicas = highest.filter(|&count| count >= current || proposals.iter().all(Result::is_ok));
        Recommendation { proposals, replicas, is_over_target }
    }
}

struct Calculator<'a, 'b> {
    pods: &'a Pods<'b>,
    current: u32,
    tolerated: &'a RangeInclusive<f64>,
}

/// Some pods, with what they use and request.
#[derive(Clone, Copy, Default)]
struct Sum {
    pods: u32,
    usage: i128,
    requests: i128,
}

impl Sum {
    fn add(&mut self, pods: u32, usage: i128, request: i128) {
        self.pods += pods;
        self.usage += i128::from(pods) * usage;
        self.requests += i128::from(pods) * request;
    }

    fn ratio(self, goal: Goal) -> f64 {
        match goal {
            Goal::Utilization(percent) => (100 * self.usage / self.requests.max(1)) as f64 / f64::from(percent),
            Goal::PerPod(target) | Goal::PerReplica(target) | Goal::Value(target) => {
                (self.usage / i128::from(self.pods.max(1))) as f64 / target as f64
            }
        }
    }
}

impl Calculator<'_, '_> {
    fn propose(&self, gauge: Gauge, total: f64) -> Result<Proposal, Unreadable> {
        let (value, active) = (whole(total) as f64, self.pods.active);
        let (ratio, unchanged, exact) = match gauge.goal {
            Goal::Utilization(_) | Goal::PerPod(_) => return self.of_pods(gauge, total),
            Goal::PerReplica(target) => (value / (target as f64 * f64::from(active)), active, value / target as f64),
            Goal::Value(target) if self.current == 0 => {
                return Ok(Proposal { replicas: (value / target as f64).ceil() as u32, ratio: value / target as f64 });
            }
            Goal::Value(_) if active == 0 => return Err(Unreadable::NoPodReady),
            Goal::Value(target) => {
                (value / target as f64, self.current, value / target as f64 * f64::from(self.pods.ready))
            }
        };
        let replicas = if self.tolerated.contains(&ratio) { unchanged } else { exact.ceil() as u32 };
        Ok(Proposal { replicas, ratio: if ratio.is_nan() { 0.0 } else { ratio } })
    }

    fn of_pods(&self, Gauge { signal, goal }: Gauge, total: f64) -> Result<Proposal, Unreadable> {
        let request = |group: &Alike| match goal {
            Goal::Utilization(_) => group.request(signal).ok_or(Unreadable::RequestMissing),
            _ => Ok(0),
        };
        let (share, mut measured) = (self.pods.share(total), Sum::default());
        for group in &self.pods.groups {
            measured.add(group.measured, group.usage(signal, share), request(group)?);
        }
        if measured.pods == 0 {
            return Err(Unreadable::NoPodReady);
        } else if matches!(goal, Goal::Utilization(_)) && measured.requests == 0 {
            return Err(Unreadable::RequestMissing);
        }
        // The pods that are not measured count in whichever way damps the change.
        let (ratio, mut all) = (measured.ratio(goal), measured);
        for group in &self.pods.groups {
            let request = request(group)?;
            match goal {
                _ if ratio > 1.0 => all.add(group.unready + group.missing, 0, request),
                _ if ratio == 1.0 => {}
                Goal::Utilization(percent) => {
                    all.add(group.missing, request * i128::from(percent.max(100)) / 100, request)
                }
                Goal::PerPod(target) | Goal::PerReplica(target) | Goal::Value(target) => {
                    all.add(group.missing, target.into(), 0)
                }
            }
        }
        let damped = all.ratio(goal);
        let count = (damped * f64::from(all.pods)).ceil() as u32;
        let has_crossed = (ratio < 1.0 && damped > 1.0) || (ratio > 1.0 && damped < 1.0);
        let goes_against = (damped < 1.0 && count > self.current) || (damped > 1.0 && count < self.current);
        let holds = self.tolerated.contains(&damped) || has_crossed || (all.pods > measured.pods && goes_against);
        Ok(Proposal { replicas: if holds { self.current } else { count }, ratio })
    }
}
