//! What is under way in a run and that no Kubernetes object can tell. A saved snapshot carries it as JSON.
//!
//! It is a stored format: a field may be added, and none may change. A name that the snapshot lacks is passed over.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::actors::autoscaler::SavedAutoscaler;
use super::journal::NodeCause;
use crate::cloud::billing::ManagedService;
use crate::cluster::{Cluster, NodeId, OfferingSelector, PodId, Price, SavedGroup};
use crate::objects::{DisruptionReason, Span, Sym, Time, Uid};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Underway {
    /// When the first run began. Random reclaims keep to its clock.
    pub began: Option<Time>,
    /// The nodes that showed it may be gone.
    pub managed_by: Option<ManagedService>,
    /// Those that events have changed.
    pub prices: Vec<ChangedPrice>,
    pub shortages: Vec<SavedShortage>,
    pub outages: Vec<ZoneDown>,
    pub api_outages: Vec<ZoneDown>,
    pub dead_nodes: Vec<DeadNode>,
    pub deletions: Vec<(Sym, NodeCause)>,
    /// The group and zone of each node that is yet to be replaced, and when that is tried next.
    pub vacancies: Vec<(Sym, Option<Sym>, Time)>,
    /// The nodes that each `kubectl drain` has left.
    pub drains: Vec<Vec<Sym>>,
    pub commands: Vec<SavedCommand>,
    pub descheduler_pass: Option<Time>,
    /// By kind, namespace and name. One may have no pod left to show it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fargate_workloads: Vec<(Sym, Sym, Sym)>,
    /// How long the pods of these workloads take to start.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub startups: Vec<((Sym, Sym, Sym), Span)>,
    pub groups: Vec<SavedGroup>,
    pub autoscaler: Option<SavedAutoscaler>,
    node_timers: Vec<(NodeTimer, Sym, Time)>,
    pod_timers: Vec<(PodTimer, Uid, Time)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ChangedPrice {
    pub offering: OfferingSelector,
    #[serde(deserialize_with = "price")]
    pub price: Price,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedShortage {
    pub offerings: OfferingSelector,
    pub until: Option<Time>,
    /// It is on sale, and only Karpenter avoids it.
    pub is_avoided: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ZoneDown {
    pub zone: Sym,
    pub until: Option<Time>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeadNode {
    pub name: Sym,
    pub since: Time,
    pub comes_back: bool,
}

/// One of Karpenter's that waits for its replacements.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedCommand {
    pub reason: DisruptionReason,
    pub nodes: Vec<Sym>,
    pub replacements: Vec<Sym>,
    pub deadline: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum NodeTimer {
    Ready,
    InstanceEnds,
    BeginEvicting,
    /// These two are for a spot node whose notice nobody hears.
    EndsUnannounced,
    FoundGone,
    /// Its group has nodes of a new type by then.
    Superseded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PodTimer {
    Starts,
    TolerationEnds,
    /// From Fargate.
    GetsNode,
    /// Its Node is gone, and it is saved without one.
    Collected(NodeCause),
    /// Of a pod that runs once, and is no Job's.
    Finishes,
}

fn price<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Price, D::Error> {
    Price::per_hour(f64::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl ZoneDown {
    pub fn new(zone: Sym, until: Time) -> Self {
        Self { zone, until: (until != Time::NEVER).then_some(until) }
    }

    pub fn end(self) -> Time {
        self.until.unwrap_or(Time::NEVER)
    }
}

impl Underway {
    pub fn save_node_timer(&mut self, timer: NodeTimer, cluster: &Cluster, node: NodeId, at: Time) {
        self.node_timers.push((timer, cluster.nodes[node].name, at));
    }

    pub fn save_pod_timer(&mut self, timer: PodTimer, cluster: &Cluster, pod: PodId, at: Time) {
        self.pod_timers.push((timer, cluster.pods[pod].uid, at));
    }

    /// A heap gives its timers in no particular order.
    pub fn sort(&mut self) {
        self.node_timers.sort();
        self.pod_timers.sort();
        self.deletions.sort();
        self.vacancies.sort();
        self.fargate_workloads.sort();
        self.startups.sort();
    }

    pub fn node_timers(&self, wanted: NodeTimer, cluster: &Cluster) -> Vec<(NodeId, Time)> {
        let timers = self.node_timers.iter().filter(|(timer, ..)| *timer == wanted);
        timers.filter_map(|&(_, name, at)| Some((cluster.find_node(name)?, at))).collect()
    }

    pub fn pod_timers(&self, cluster: &Cluster) -> Vec<(PodTimer, PodId, Time)> {
        if self.pod_timers.is_empty() {
            return Vec::new();
        }
        let pods = FxHashMap::from_iter(cluster.pods.iter().map(|(id, pod)| (pod.uid, id)));
        self.pod_timers.iter().filter_map(|&(timer, uid, at)| Some((timer, *pods.get(&uid)?, at))).collect()
    }
}
