//! The decision log: the journal's decisions, with names and reasons.

use serde::Serialize;

use super::explain_workload::of_target;
use crate::cloud::fargate;
use crate::cluster::{JobOutcome, NodeId, PodId, Price, WorkloadId};
use crate::diagnostics::counted;
use crate::objects::{DisruptionReason, Span, Time};
use crate::sim::journal::{Change, Entry, NodeCause, Origin, PodCause, ScalingCause, ScalingFacts};
use crate::sim::picture::{Picture, as_seconds};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decider {
    Scenario,
    Workloads,
    Scheduler,
    Provisioner,
    Disruption,
    ClusterAutoscaler,
    Hpa,
    Keda,
    Descheduler,
    /// Karpenter's or a node group's watch over the cloud's status checks.
    Health,
    Fargate,
    KarmadaScheduler,
    KarmadaFailover,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub time: Time,
    #[serde(serialize_with = "as_seconds")]
    pub seconds: Span,
    pub controller: Decider,
    pub action: &'static str,
    /// As `pod/NAMESPACE/NAME`, `workload/NAMESPACE/NAME`, `job/NAMESPACE/NAME` and `node/NAME`.
    pub objects: Vec<String>,
    pub reason: String,
    /// In the cost an hour, at this moment.
    pub cost_change: Price,
    /// Of a command, once it is through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saving: Option<Price>,
}

fn why_node_goes(cause: NodeCause) -> (Decider, String) {
    match cause {
        NodeCause::Disrupted(reason) => (Decider::Disruption, format!("{reason:?}")),
        NodeCause::ScaledDown => (Decider::ClusterAutoscaler, "Unneeded".into()),
        NodeCause::Unhealthy => (Decider::Health, "Unhealthy".into()),
        NodeCause::Vacated => (Decider::Fargate, "Vacated".into()),
        NodeCause::Deleted | NodeCause::Reclaimed | NodeCause::LaunchFailed => {
            (Decider::Scenario, format!("{cause:?}"))
        }
    }
}

fn why_pod_stops(cause: PodCause) -> (Decider, String) {
    let for_node = |cause, how: &str| (why_node_goes(cause).0, format!("{}{how}", why_node_goes(cause).1));
    match cause {
        PodCause::ScaledDown
        | PodCause::RolledOut
        | PodCause::Finished
        | PodCause::JobEnded
        | PodCause::DeadlineExceeded
        | PodCause::NodeEnded
        | PodCause::Unsuited
        | PodCause::Expelled => (Decider::Workloads, format!("{cause:?}")),
        PodCause::Deleted | PodCause::DemandEnded | PodCause::Evacuated => (Decider::Scenario, format!("{cause:?}")),
        PodCause::Preempted => (Decider::Scheduler, "Preempted".into()),
        PodCause::Descheduled(strategy) => (Decider::Descheduler, format!("{strategy:?}")),
        PodCause::Drained(cause) => for_node(cause, ""),
        PodCause::Forced(cause) => for_node(cause, ", without regard to PDBs"),
    }
}

fn why_scaled(&ScalingFacts { from, to, cause }: &ScalingFacts) -> (Decider, String) {
    let (decider, why) = match cause {
        ScalingCause::Metric(signal, ratio) => (Decider::Hpa, of_target(signal, ratio)),
        ScalingCause::Bounds => (Decider::Hpa, "it was outside the bounds".into()),
        ScalingCause::Activated => (Decider::Keda, "a trigger is active".into()),
        ScalingCause::Inactive => (Decider::Keda, "no trigger is active".into()),
        ScalingCause::Paused => (Decider::Keda, "it is paused at that count".into()),
    };
    (decider, format!("{from} to {to}, as {why}"))
}

impl Decision {
    /// `None` for an entry that only follows from a decision. `picture` has taken the entry in.
    pub fn of(entry: &Entry, picture: &Picture) -> Option<Self> {
        let node = |id: &NodeId| format!("node/{}", picture.nodes[*id].facts.name);
        let pod = |id: &PodId| {
            [format!("pod/{}", picture.pod_name(*id))]
                .into_iter()
                .chain(picture.pods[*id].node.as_ref().map(node))
                .collect()
        };
        let workload = |id: &WorkloadId| {
            let facts = &picture.workloads[*id].facts;
            format!("workload/{}/{}", facts.namespace, facts.name)
        };
        let price = |id: &NodeId| picture.nodes[*id].facts.purchase.price.unwrap_or_default();
        let is_fargates = |id: &NodeId| {
            picture.nodes[*id].facts.purchase.instance_type.is_some_and(|name| fargate::Size::named(&name).is_some())
        };
        let (mut cost_change, mut saving) = (Price::ZERO, None);
        let ((controller, reason), action, objects) = match &entry.change {
            Change::Event(event) => ((Decider::Scenario, event.words.clone()), "event", Vec::new()),
            Change::PodBound(id, node) if is_fargates(node) => {
                ((Decider::Fargate, "the node was made for it".into()), "bind", pod(id))
            }
            Change::PodBound(id, _) => {
                ((Decider::Scheduler, "the highest score among the feasible nodes".into()), "bind", pod(id))
            }
            Change::PodUnschedulable(id) => {
                ((Decider::Scheduler, "no node is feasible".into()), "unschedulable", pod(id))
            }
            Change::PodStopping(id, cause) => {
                (why_pod_stops(*cause), if cause.is_eviction() { "evict" } else { "delete-pod" }, pod(id))
            }
            Change::WorkLost(id, work) => {
                ((Decider::Workloads, format!("{} of work has to be done again", work.rough())), "lose-work", pod(id))
            }
            Change::JobEnded(workload, job) => {
                let (action, reason) = match job.outcome {
                    JobOutcome::Complete => ("complete-job", "Complete"),
                    JobOutcome::Failed(failure) => ("fail-job", failure.name()),
                    JobOutcome::Deleted => ("delete-job", "Replaced"),
                };
                let name = format!("job/{}/{}", picture.workloads[*workload].facts.namespace, job.name);
                ((Decider::Workloads, reason.into()), action, vec![name])
            }
            Change::NodeAdded(id, facts, origin) => {
                let (actor, why) = match *origin {
                    Origin::Snapshot => return None,
                    Origin::Scenario => (Decider::Scenario, "applied".into()),
                    Origin::Fargate => (Decider::Fargate, "for 1 pod".into()),
                    Origin::Provisioned(pods) => {
                        (Decider::Provisioner, format!("for {}", counted(pods as usize, "pod")))
                    }
                    Origin::ScaledUp(0) => (Decider::ClusterAutoscaler, "to reach its group's minimum".into()),
                    Origin::ScaledUp(pods) => {
                        (Decider::ClusterAutoscaler, format!("in a scale-up for {}", counted(pods as usize, "pod")))
                    }
                    Origin::Replacement(reason) => (Decider::Disruption, replacing(reason)),
                };
                let (bought, none) = (facts.purchase, Default::default());
                let (kind, zone) = (bought.instance_type.unwrap_or(none), bought.zone.unwrap_or(none));
                cost_change = price(id);
                ((actor, format!("{kind} {} in {zone}, {why}", bought.capacity_type.name())), "launch", vec![node(id)])
            }
            Change::NodeGone(id, cause) => {
                cost_change = -price(id);
                (why_node_goes(*cause), "terminate", vec![node(id)])
            }
            Change::Command(command) => {
                saving = Some(command.saving);
                let action = if command.replacements.is_empty() { "delete" } else { "replace" };
                (why_node_goes(NodeCause::Disrupted(command.reason)), action, command.nodes.iter().map(node).collect())
            }
            Change::Scaled(id, facts) => (why_scaled(facts), "scale", vec![workload(id)]),
            Change::HeldBack(id, limit) => {
                ((Decider::Workloads, format!("by {limit}")), "hold-back", vec![workload(id)])
            }
            Change::DrainBegun(id, cause) => (why_node_goes(*cause), "drain", vec![node(id)]),
            _ => return None,
        };
        Some(Self {
            time: entry.at,
            seconds: entry.at - picture.start,
            controller,
            action,
            objects,
            reason,
            cost_change,
            saving,
        })
    }
}

fn replacing(reason: DisruptionReason) -> String {
    format!("to replace what is {}", format!("{reason:?}").to_lowercase())
}
