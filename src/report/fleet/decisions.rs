//! Karmada's decisions, as lines of the decision log.

use super::shares;
use crate::cluster::{BindingId, Price};
use crate::report::log::{Decider, Decision};
use crate::sim::fleet::picture::FleetPicture;
use crate::sim::karmada::journal::{Change, Entry, Purge, QueueCause};
use crate::study::measures::bindings::Placed;

fn why_queued(cause: QueueCause) -> String {
    match cause {
        QueueCause::StartUp => "the scheduler starts".into(),
        QueueCause::Created => "it is new".into(),
        QueueCause::Replicas => "its replicas changed".into(),
        QueueCause::Spec => "its policy or workload changed".into(),
        QueueCause::Rebalance => "a rebalance was asked for".into(),
        QueueCause::Evicted(name) => format!("it was evicted from {name}"),
        QueueCause::EvictionOver(name) => format!("its eviction from {name} is over"),
        QueueCause::OwnResult => "its result was written".into(),
        QueueCause::Retry => "a retry is due".into(),
        QueueCause::ClusterLabels(name) => format!("the labels of cluster {name} changed"),
        QueueCause::ClusterSpec(name) => format!("the spec of cluster {name} changed"),
        QueueCause::ClusterDeletion(name) => format!("cluster {name} is being removed"),
    }
}

/// `None` for an entry that only follows from a decision. `picture` has taken the entry in.
pub fn decision(entry: &Entry, picture: &FleetPicture) -> Option<Decision> {
    let facts = |id: &BindingId| &*picture.bindings[*id].facts;
    let (controller, action, binding, cluster, reason) = match &entry.change {
        Change::Event(words) => (Decider::Scenario, "event", None, None, words.to_string()),
        Change::Queued(id, cause) => (Decider::KarmadaScheduler, "queue", Some(id), None, why_queued(*cause)),
        Change::Scheduled(id) => {
            let Placed { clusters, affinity, error } = facts(id).into();
            let by = affinity.map(|name| format!(", by the affinity {name}")).unwrap_or_default();
            let action = if error.is_some() { "unschedulable" } else { "place" };
            (Decider::KarmadaScheduler, action, Some(id), None, error.unwrap_or(shares(&clusters) + &by))
        }
        Change::Evicted(id, cluster) => (
            Decider::KarmadaFailover,
            "evict",
            Some(id),
            Some(cluster),
            "a NoExecute taint that it does not tolerate for this long".into(),
        ),
        Change::Purged(id, cluster, purge) => {
            let why = match purge {
                Purge::Confirmed => "its deletion was confirmed",
                Purge::TimedOut => "the time for a graceful eviction ran out",
                Purge::Moved => "it is healthy in its other clusters",
            };
            (Decider::KarmadaFailover, "purge", Some(id), Some(cluster), why.into())
        }
        _ => return None,
    };
    let objects =
        [binding.map(|id| format!("binding/{}", facts(id).name)), cluster.map(|name| format!("cluster/{name}"))];
    let (seconds, objects) = (entry.at - picture.start, objects.into_iter().flatten().collect());
    Some(Decision {
        time: entry.at,
        seconds,
        controller,
        action,
        objects,
        reason,
        cost_change: Price::ZERO,
        saving: None,
    })
}
