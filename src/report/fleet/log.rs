//! A fleet's decision log: Karmada's decisions, and each member's own with its name.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::shares;
use crate::cluster::{BindingId, MemberId, Price};
use crate::objects::Sym;
use crate::report::log::{Actor, Decision};
use crate::sim::journal;
use crate::sim::karmada::journal::{Cause, Change, Entry};
use crate::sim::karmada::picture::FleetPicture;
use crate::sim::karmada::replay::FleetObserver;
use crate::sim::picture::Picture;
use crate::sim::replay::Observer;
use crate::study::fleet::Placed;

fn why_queued(cause: Cause) -> String {
    match cause {
        Cause::StartUp => "the scheduler starts".into(),
        Cause::Created => "it is new".into(),
        Cause::Replicas => "its replicas changed".into(),
        Cause::Spec => "its policy or workload changed".into(),
        Cause::Rebalance => "a rebalance was asked for".into(),
        Cause::Evicted(name) => format!("it was evicted from {name}"),
        Cause::EvictionOver(name) => format!("its eviction from {name} is over"),
        Cause::OwnResult => "its result was written".into(),
        Cause::Retry => "a retry is due".into(),
        Cause::ClusterLabels(name) => format!("the labels of cluster {name} changed"),
        Cause::ClusterSpec(name) => format!("the spec of cluster {name} changed"),
        Cause::ClusterDeletion(name) => format!("cluster {name} is being removed"),
    }
}

/// `None` for an entry that only follows from a decision. `picture` has taken the entry in.
pub fn decision(entry: &Entry, picture: &FleetPicture) -> Option<Decision> {
    let facts = |id: &BindingId| &*picture.bindings[*id].facts;
    let (controller, action, binding, cluster, reason) = match &entry.change {
        Change::Event(words) => (Actor::Scenario, "event", None, None, words.to_string()),
        Change::Queued(id, cause) => (Actor::KarmadaScheduler, "queue", Some(id), None, why_queued(*cause)),
        Change::Scheduled(id) => {
            let Placed { clusters, affinity, error } = facts(id).into();
            let by = affinity.map(|name| format!(", by the affinity {name}")).unwrap_or_default();
            let action = if error.is_some() { "unschedulable" } else { "place" };
            (Actor::KarmadaScheduler, action, Some(id), None, error.unwrap_or(shares(&clusters) + &by))
        }
        Change::Evicted(id, cluster) => (
            Actor::KarmadaFailover,
            "evict",
            Some(id),
            Some(cluster),
            "a NoExecute taint that it does not tolerate for this long".into(),
        ),
        Change::Purged(id, cluster, timed_out) => {
            let why = if *timed_out {
                "the time for a graceful eviction ran out"
            } else {
                "it is healthy in its other clusters"
            };
            (Actor::KarmadaFailover, "purge", Some(id), Some(cluster), why.into())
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

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    decision: Decision,
    cluster: Option<Sym>,
}

/// Writes JSON Lines.
pub struct FleetLog<W> {
    pub to: W,
    names: Vec<Sym>,
    member: Option<Sym>,
}

impl<W: Write> FleetLog<W> {
    pub fn new(to: W, names: Vec<Sym>) -> Self {
        Self { to, names, member: None }
    }

    fn write(&mut self, decision: Option<Decision>, cluster: Option<Sym>) -> Result<()> {
        let Some(decision) = decision else { return Ok(()) };
        serde_json::to_writer(&mut self.to, &Line { decision, cluster })?;
        Ok(self.to.write_all(b"\n")?)
    }
}

impl<W: Write> FleetObserver for FleetLog<W> {
    fn of_member(&mut self, site: MemberId) -> Vec<&mut dyn Observer> {
        self.member = Some(self.names[crate::cluster::Id::index(site)]);
        vec![self]
    }

    fn entry(&mut self, entry: &Entry, picture: &FleetPicture) -> Result<()> {
        self.write(decision(entry, picture), None)
    }
}

impl<W: Write> Observer for FleetLog<W> {
    fn entry(&mut self, entry: &journal::Entry, picture: &Picture) -> Result<()> {
        self.write(Decision::of(entry, picture), self.member)
    }
}
