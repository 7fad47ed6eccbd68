//! Counts what becomes of each Job's pods, and syncs the Job. `controllers::jobs` decides what that takes.
//!
//! Upstream: kubernetes/kubernetes, pkg/controller/job/job_controller.go and pkg/controller/ttlafterfinished/.

use super::node_lifecycle::MONITOR_GRACE_PERIOD;
use super::{Actor, ActorSetup};
use crate::cluster::{JobId, JobOutcome, JobPod, KILLED, Phase, PodId, Stage, TERMINATED, WorkloadId};
use crate::controllers::jobs;
use crate::diagnostics::Code;
use crate::objects::{FailureAction, Span, Time};
use crate::sim::journal::PodCause;
use crate::sim::notice::Notice;
use crate::sim::timers::Timers;
use crate::sim::world::{NewPod, World};

/// The controller gathers what happens to a Job's pods for this long.
const BATCH_PERIOD: Span = Span::seconds(1);

/// The longest that it waits after the API server has refused a pod.
const REFUSAL_RETRY: Span = Span::minutes(1);

#[derive(Clone, Debug, Default)]
pub struct Jobs {
    syncs: Timers<JobId>,
}

impl Actor for Jobs {
    fn new(_: &mut ActorSetup) -> Self {
        Self::default()
    }

    fn observe(&mut self, notice: &Notice, world: &mut World) {
        match *notice {
            Notice::Started => world.cluster.workloads.ids().for_each(|id| self.take_up(id, world)),
            Notice::JobWritten(id) => self.syncs.set(world, world.now, id),
            Notice::PodStopping(pod, cause) => self.count_stopping(pod, cause, world),
            Notice::PodRemoved(pod) => self.count_stopped(pod, world),
            _ => {}
        }
    }

    fn due(&self, _: &World) -> Time {
        self.syncs.next()
    }

    fn act(&mut self, world: &mut World) {
        let is_due = |&id: &JobId| world.cluster.job(id).is_some_and(|job| job.next_sync <= world.now);
        if let Some(id) = self.syncs.pop().filter(is_due) {
            let next = sync(id, world);
            world.cluster.change_job(id, |job| job.next_sync = next);
            self.syncs.set(world, next, id);
        }
    }
}

impl Jobs {
    fn take_up(&mut self, workload: WorkloadId, world: &World) {
        for (&serial, job) in world.cluster.batch(workload).into_iter().flat_map(|batch| &batch.jobs) {
            self.syncs.set(world, job.next_sync, JobId { workload, serial });
        }
    }

    fn sync_soon(&mut self, id: JobId, world: &mut World) {
        let Some(job) = world.cluster.job(id) else { return };
        // A Job's status cannot hold that it is doomed, so no snapshot may be saved in between.
        let soon = if job.is_doomed && job.outcome.is_none() { world.now } else { world.now + BATCH_PERIOD };
        if soon < job.next_sync {
            world.cluster.change_job(id, |job| job.next_sync = soon);
            self.syncs.set(world, soon, id);
        }
    }

    fn count_stopping(&mut self, pod: PodId, cause: PodCause, world: &mut World) {
        let Some((id, index)) = world.cluster.job_of(pod) else { return };
        if cause == PodCause::Finished {
            let is_kept = world.cluster.pods[pod].phase == Phase::Finished;
            world.cluster.change_job(id, |job| {
                job.count_success(pod, index);
                job.finished_pods.extend(is_kept.then_some(pod));
            });
        } else {
            let (failure, end) = (failure_action(id, pod, cause, world), end_of(pod, world));
            world.cluster.change_job(id, |job| job.note_stopping(pod, index, failure, end));
        }
        self.sync_soon(id, world);
    }

    fn count_stopped(&mut self, pod: PodId, world: &mut World) {
        if let Some((id, index)) = world.cluster.job_of(pod) {
            let end = end_of(pod, world);
            world.cluster.change_job(id, |job| job.note_stopped(pod, index, end));
            self.sync_soon(id, world);
        }
    }
}

/// The moment from which the back-off for a pod runs. On a dead node, that is when it was marked unready.
fn end_of(id: PodId, world: &World) -> Time {
    let pod = &world.cluster.pods[id];
    match pod.node.and_then(|node| world.dead_since(node)) {
        Some(death) => world.now.min(death + MONITOR_GRACE_PERIOD),
        None if pod.phase == Phase::Terminating => world.now + world.stopping_time(id),
        None => world.now,
    }
}

/// `None` for a pod that its own controller has deleted.
fn failure_action(job: JobId, id: PodId, cause: PodCause, world: &mut World) -> Option<FailureAction> {
    if matches!(cause, PodCause::ScaledDown | PodCause::RolledOut | PodCause::JobEnded) {
        return None;
    }
    let (spec, pod) = (&world.cluster.job(job)?.spec, &world.cluster.pods[id]);
    let has_kubelet =
        pod.node.is_some_and(|node| world.cluster.nodes[node].stage != Stage::Gone && world.dead_since(node).is_none());
    // Karpenter forces a pod out by a plain deletion, which sets no condition. The pod garbage collector sets one.
    let is_disrupted = cause.is_eviction() && !(matches!(cause, PodCause::Forced(_)) && has_kubelet);
    if !has_kubelet || pod.ready_since.is_none() {
        return Some(spec.failure_action(is_disrupted, None));
    }
    let [terminated, killed] = [TERMINATED, KILLED].map(|code| spec.failure_action(is_disrupted, Some(code)));
    if terminated != killed {
        let name = world.cluster.workloads[job.workload].full_name();
        let message = format!(
            "The podFailurePolicy of {name} goes by exit codes. A pod is taken to exit with {KILLED} if it uses up its grace period, else with {TERMINATED}."
        );
        world.warn(Code::JobExitCodeAssumed, message);
    }
    Some(if world.stopping_time(id) < world.cluster.shape_of(id).grace_period() { terminated } else { killed })
}

/// Returns when the next is due, if nothing happens to its pods.
fn sync(id: JobId, world: &mut World) -> Time {
    let now = world.now;
    let Some(job) = world.cluster.job(id).filter(|job| !job.spec.is_managed_elsewhere()) else { return Time::NEVER };
    if job.outcome.is_some() {
        return wind_up(id, world);
    }
    if let Some(outcome) = jobs::outcome(job, now) {
        world.end_job(id, outcome);
        return wind_up(id, world);
    }
    let (surplus, missing) = (jobs::surplus(&world.cluster, job), jobs::missing(job, now));
    let (shape, deadline) = (job.shape, job.deadline());
    surplus.into_iter().for_each(|pod| world.stop_pod(pod, PodCause::ScaledDown));
    for index in missing.indexes {
        let new = NewPod { shape, job: Some(JobPod { serial: id.serial, index }), ..NewPod::default() };
        match world.create_pod_or_warn(id.workload, new) {
            Some(pod) => world.cluster.change_job(id, |job| job.add_pod(pod, index)),
            None if world.cluster.workloads[id.workload].refusal.is_some() => return deadline.min(now + REFUSAL_RETRY),
            None => {}
        }
    }
    deadline.min(missing.retry)
}

/// A Job is finished once its pods have stopped, and goes when its time to live is over.
fn wind_up(id: JobId, world: &mut World) -> Time {
    let (now, Some(job)) = (world.now, world.cluster.job(id)) else { return Time::NEVER };
    if !job.active.is_empty() || !job.stopping.is_empty() {
        job.active.clone().into_iter().for_each(|pod| world.stop_pod(pod, PodCause::JobEnded));
        return Time::NEVER;
    }
    let expiry = match (job.outcome, job.spec.ttl_seconds_after_finished) {
        (Some(JobOutcome::Deleted), _) => now,
        (_, Some(seconds)) => job.finished.unwrap_or(now) + Span::seconds(seconds.into()),
        (_, None) => Time::NEVER,
    };
    if job.finished.is_none() {
        world.cluster.change_job(id, |job| job.finished = Some(now));
        world.notify(Notice::JobFinished(id));
    }
    if expiry > now {
        return expiry;
    }
    world.remove_job(id);
    Time::NEVER
}
