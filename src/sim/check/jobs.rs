//! No Job has more pods than it may, outlives its deadline or its failures, or cuts its back-off short.

use std::collections::BTreeMap;

use super::books::Books;
use super::{CheckResult, Invariant, require};
use crate::cluster::{Contact, JobId, JobRun, PodId};
use crate::objects::{Span, Time};
use crate::sim::Simulation;
use crate::sim::journal::{Change, Entry, PodCause};

/// What the journal has told of one Job. The snapshot may add failures to these, and never takes any away.
#[derive(Default)]
struct Failures {
    all: u32,
    in_a_row: u32,
    latest: Time,
}

#[derive(Default)]
pub struct JobBooks(BTreeMap<JobId, Failures>);

impl JobBooks {
    pub fn enter(&mut self, simulation: &Simulation, entry: &Entry) -> CheckResult {
        let cluster = simulation.cluster();
        let (Change::PodAdded(pod, _) | Change::PodStopping(pod, _)) = entry.change else { return Ok(()) };
        let Some((id, job)) = cluster.job_of(pod).and_then(|(id, _)| Some((id, cluster.job(id)?))) else {
            return Ok(());
        };
        let failures = self.0.entry(id).or_default();
        match entry.change {
            Change::PodStopping(_, PodCause::Finished) => failures.in_a_row = 0,
            Change::PodStopping(_, PodCause::ScaledDown | PodCause::RolledOut | PodCause::JobEnded) => {}
            // Such a pod counts later, and a policy may spare it.
            Change::PodStopping(..) if job.spec.awaits_stopping_pods() => {}
            Change::PodStopping(..) => {
                failures.all += 1;
                failures.in_a_row += u32::from(!job.spec.has_backoff_per_index());
                failures.latest = earliest_end(simulation, pod, entry.at);
            }
            _ => {
                let wait = (1..failures.in_a_row).fold(10, |seconds, _| (2 * seconds).min(600));
                let has_waited = failures.in_a_row == 0 || entry.at >= failures.latest + Span::seconds(wait);
                require(has_waited && failures.all <= job.spec.failures_allowed(), Invariant::Job, || {
                    format!(
                        "Job {} made a pod after {} failures, {} in a row",
                        job.name, failures.all, failures.in_a_row
                    )
                })?;
            }
        }
        Ok(())
    }
}

fn earliest_end(simulation: &Simulation, pod: PodId, deleted: Time) -> Time {
    let pod = &simulation.cluster().pods[pod];
    // Once a dead node has gone, nothing tells when it died.
    let unknown = (pod.contact == Contact::NodeDeleted).then_some(Time::EARLIEST);
    pod.node.and_then(|node| simulation.world.dead_since(node)).or(unknown).unwrap_or(deleted)
}

pub fn check(books: &Books, simulation: &Simulation) -> CheckResult {
    let cluster = simulation.cluster();
    let mut indexes = BTreeMap::<JobId, Vec<u32>>::new();
    for &pod in books.present.iter().filter(|&&pod| books.pods[pod].is_active()) {
        if let Some((id, index)) = cluster.job_of(pod) {
            indexes.entry(id).or_default().push(index);
        }
    }
    for (workload, batch) in cluster.workloads.ids().filter_map(|id| Some((id, cluster.batch(id)?))) {
        require(cluster.workloads[workload].replicas == batch.wanted(), Invariant::Replicas, || {
            format!("{} wants other pods than its Jobs do", cluster.workloads[workload].full_name())
        })?;
        for (&serial, job) in batch.jobs.iter().filter(|(_, job)| !job.spec.is_managed_elsewhere()) {
            let indexes = indexes.remove(&JobId { workload, serial }).unwrap_or_default();
            let may_lack_pods = cluster.quotas.quotas.contains_key(&cluster.workloads[workload].namespace)
                || cluster.workloads[workload].refusal.is_some();
            if let Some(fault) = fault_of(job, indexes, may_lack_pods, simulation.now()) {
                return Err((Invariant::Job, format!("Job {} {fault}", job.name)));
            }
        }
    }
    Ok(())
}

/// `indexes` are those of its active pods.
fn fault_of(job: &JobRun, mut indexes: Vec<u32>, may_lack_pods: bool, now: Time) -> Option<&'static str> {
    let (spec, pods) = (&job.spec, indexes.len() as u32);
    let most = match spec.completions {
        _ if spec.suspend || job.outcome.is_some() => 0,
        Some(all) => spec.width().min(all.saturating_sub(job.succeeded)),
        None if job.succeeded > 0 => u32::MAX,
        None => spec.width(),
    };
    let is_at_rest = job.outcome.is_none() && job.next_sync > now + Span::seconds(1);
    let has_no_excuse = job.stopping.is_empty() && job.backoff.ends() <= now && job.indexes.failures.is_empty();
    indexes.sort_unstable();
    indexes.dedup();
    let faults = [
        (pods as usize != job.active.len(), "has lost count of its pods"),
        (pods > most, "has too many pods"),
        (spec.is_indexed() && indexes.len() < job.active.len(), "has two pods of one index"),
        (job.outcome.is_none() && job.deadline() <= now, "has outlived its deadline"),
        (is_at_rest && job.failed > spec.failures_allowed(), "has outlived its backoffLimit"),
        (is_at_rest && has_no_excuse && !may_lack_pods && pods < job.wanted(), "lacks a pod"),
    ];
    faults.into_iter().find(|&(holds, _)| holds).map(|(_, fault)| fault)
}
